import pytest
import torch
import torch.nn.functional as F

from stdnet_d2.ops.winograd import winograd_convolution, winograd_weight


@pytest.mark.parametrize("size", [(1, 1), (4, 8), (7, 13), (3, 4200), (135, 203)])
def test_equals_direct_convolution(size):
    image, weight = torch.randn(5, *size), torch.randn(3, 5, 3, 3) / 45**0.5
    found = winograd_convolution(image.permute(1, 2, 0), winograd_weight(weight))
    expected = F.conv2d(image, weight, padding=1).permute(1, 2, 0)
    torch.testing.assert_close(found, expected, atol=5e-5, rtol=0)
