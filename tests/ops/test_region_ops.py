import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import roi_align

from stdnet_d2.ops import align_in_regions, correlate_regions, describe_regions, gather_regions


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gather_equals_slicing_a_padded_map(layout, dtype):
    features = torch.randn(3, 5, 11, 7).to(dtype).contiguous(memory_format=layout)
    image, corner = torch.randint(3, (40,)), torch.randint(-8, 11, (40, 2))
    padded = F.pad(features, (20,) * 4)
    expected = [
        padded[i, :, y + 20 : y + 28, x + 20 : x + 28]
        for i, (x, y) in zip(image, corner, strict=True)
    ]
    assert torch.equal(gather_regions(features, image, corner, 8), torch.stack(expected))


def test_gather_passes_gradcheck():
    features = torch.randn(2, 2, 5, 6, dtype=torch.double, requires_grad=True)
    image, corner = torch.tensor([0, 1, 1]), torch.tensor([[-1, 2], [3, 3], [2, 1]])
    assert torch.autograd.gradcheck(lambda x: gather_regions(x, image, corner, 4), features)


def test_correlation_is_the_papers_dot_product_and_average_pooling():
    previous, current = torch.rand(5, 6, 8, 8), torch.rand(7, 6, 8, 8)
    expected = torch.zeros(5, 7)
    for i, a in enumerate(previous):
        for j, b in enumerate(current):
            # Normalised so that a region's cells have a mean squared length of 1.
            a, b = (x / x.square().sum(0).mean().sqrt() for x in (a, b))
            cells = [[torch.dot(a[:, y, x], b[:, y, x]) for x in range(8)] for y in range(8)]
            expected[i, j] = F.avg_pool2d(torch.tensor(cells)[None], 8).item()
    found = correlate_regions(describe_regions(previous), describe_regions(current))
    torch.testing.assert_close(found, expected)


def test_a_blank_region_correlates_with_nothing():
    described = describe_regions(torch.stack([torch.zeros(3, 8, 8), torch.rand(3, 8, 8)]))
    torch.testing.assert_close(
        correlate_regions(described, described), torch.diag(torch.arange(2.0))
    )


@pytest.mark.parametrize(("side", "size"), [(8, 4), (12, 7)])
def test_align_equals_torchvision_with_its_gradient(side, size):
    features = torch.randn(4, 3, side, side, requires_grad=True)
    region, corner = torch.randint(4, (60,)), torch.rand(60, 2) * (side + 4) - 3
    boxes = torch.cat([corner, corner + torch.rand(60, 2) * side], dim=1)
    found = align_in_regions(features, region, boxes, size)
    expected = roi_align(features, torch.cat([region[:, None], boxes], 1), size, 1.0, 2, True)
    torch.testing.assert_close(found, expected)
    upstream = torch.randn_like(expected)
    gradients = [torch.autograd.grad(x, features, upstream)[0] for x in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
