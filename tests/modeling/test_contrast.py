import cv2
import numpy as np
import pytest
import torch

from stdnet_d2.modeling.contrast import with_local_contrast


@pytest.mark.parametrize("size", [(1, 5), (16, 24), (21, 43)])
def test_it_appends_the_squeezed_difference_to_block_means(size):
    batch = torch.randn(1, 5, *size, generator=torch.Generator().manual_seed(0))
    green = batch[0, 1].numpy()
    rows, columns = (range(0, side, 8) for side in size)
    padded = np.pad(green, (0, 8), "edge")
    means = np.array([[padded[y : y + 8, x : x + 8].mean() for x in columns] for y in rows])
    detail = green - cv2.resize(means, None, fx=8, fy=8)[: size[0], : size[1]]
    found = with_local_contrast(batch)
    assert torch.equal(found[:, :5], batch)
    np.testing.assert_allclose(found[0, 5], 16 * detail / (1 + 8 * abs(detail)), atol=1e-4)
