import torch.nn.functional as F
from torch import Tensor


def describe_regions(regions: Tensor) -> Tensor:
    """Turn (R, C, S, S) region features into (R, S·S·C) unit vectors, ready to correlate."""
    return F.normalize(regions.permute(0, 2, 3, 1).flatten(1).float(), dim=1)


def correlate_regions(previous: Tensor, current: Tensor) -> Tensor:
    """ρ of Eq. 5 for every pair of described regions: (P, D), (Q, D) -> (P, Q), at most 1.

    The paper takes a dot product at each cell and averages the cells. Both are sums, so all pairs
    together are one matrix product.
    """
    return previous @ current.T
