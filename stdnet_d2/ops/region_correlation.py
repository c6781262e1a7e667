"""STDnet-ST's correlation module: describe each frame's regions once, then compare frames."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.library import custom_op

from . import backend
from .region_gather import gather_regions


def describe_regions(regions: Tensor) -> Tensor:
    """Turn (R, C, S, S) region features into (R, S·S·C) unit vectors, ready to correlate."""
    return F.normalize(regions.permute(0, 2, 3, 1).flatten(1).float(), dim=1)


def describe_regions_at(features: Tensor, image: Tensor, corner: Tensor, size: int) -> Tensor:
    """`describe_regions(gather_regions(...))`; on a GPU, one kernel that stores no windows."""
    if not backend.uses_triton(features):
        return describe_regions(gather_regions(features, image, corner, size))
    if image.dim() != 1 or corner.shape != (image.shape[0], 2):
        raise ValueError(f"{image.shape} images do not fit {corner.shape} corners")
    return _describe(features, image, corner, size)[0]


def correlate_regions(previous: Tensor, current: Tensor) -> Tensor:
    """ρ of Eq. 5 for every pair of described regions: (P, D), (Q, D) -> (P, Q), at most 1.

    The paper takes a dot product at each cell and averages the cells. Both are sums, so all pairs
    together are one matrix product.
    """
    if not backend.uses_triton(previous):
        return previous @ current.T
    if previous.shape[1:] != current.shape[1:]:
        raise ValueError(f"descriptors {previous.shape} do not fit {current.shape}")
    return _correlate(previous, current)


# The kernels widen what they read to fp32, so autocast has nothing to cast and passes them by.
@custom_op("stdnet_d2::describe_regions", mutates_args=())
def _describe(features: Tensor, image: Tensor, corner: Tensor, size: int) -> tuple[Tensor, Tensor]:
    from .kernels import regions

    return regions.forward(features, image, corner, size)


@_describe.register_fake
def _(features: Tensor, image: Tensor, corner: Tensor, size: int) -> tuple[Tensor, Tensor]:
    norms = features.new_empty(image.shape, dtype=torch.float32)
    return norms.new_empty(image.shape[0], size * size * features.shape[1]), norms


@custom_op("stdnet_d2::describe_regions_backward", mutates_args=())
def _describe_backward(
    shape: list[int], image: Tensor, corner: Tensor, size: int, rows: list[Tensor]
) -> Tensor:
    from .kernels import regions

    d_features = _empty_maps(shape, image).zero_()
    regions.backward(d_features, image, corner, size, *rows)
    return d_features


@_describe_backward.register_fake
def _empty_maps(shape: list[int], image: Tensor, *_: Any) -> Tensor:
    layout = torch.channels_last
    return torch.empty(shape, dtype=torch.float32, device=image.device, memory_format=layout)


def _save_descriptors(ctx: Any, inputs: tuple, output: tuple[Tensor, Tensor]) -> None:
    features, image, corner, ctx.size = inputs
    ctx.shape = features.shape
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(image, corner, *output)


def _describe_gradients(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    image, corner, *rows = ctx.saved_tensors
    return _describe_backward(ctx.shape, image, corner, ctx.size, [*rows, upstream]), *[None] * 3


_describe.register_autograd(_describe_gradients, setup_context=_save_descriptors)


@custom_op("stdnet_d2::correlate_regions", mutates_args=())
def _correlate(previous: Tensor, current: Tensor) -> Tensor:
    from .kernels import correlation

    return correlation.forward(previous, current)


@_correlate.register_fake
def _(previous: Tensor, current: Tensor) -> Tensor:
    return previous.new_empty(previous.shape[0], current.shape[0], dtype=torch.float32)


def _correlate_gradients(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
    previous, current = ctx.saved_tensors
    return _correlate(upstream, current.T), _correlate(upstream.T, previous.T)


_correlate.register_autograd(
    _correlate_gradients, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
)
