"""Taking boxes to the coordinates of a stretch's first frame, where the camera stands still."""

import numpy as np

from ...jit import kernel


def poses_of(motions: list[np.ndarray]) -> np.ndarray:
    """(F, 3, 3) from the first frame to each, given the (2, 3) motion into each."""
    poses = np.tile(np.eye(3), (len(motions), 1, 1))
    poses[1:, :2] = np.reshape(motions[1:], (-1, 2, 3))
    span = 1
    while span < len(poses):
        poses[span:] = poses[span:] @ poses[:-span]
        span *= 2
    return poses


@kernel
def move(boxes: np.ndarray, frames: np.ndarray, poses: np.ndarray) -> None:
    """Each of `boxes` by the pose of its frame."""
    for i in range(len(boxes)):
        box, k = boxes[i], frames[i]
        a, b, c, d = poses[k, 0, 0], poses[k, 0, 1], poses[k, 1, 0], poses[k, 1, 1]
        box.x, box.y = (
            a * box.x + b * box.y + poses[k, 0, 2],
            c * box.x + d * box.y + poses[k, 1, 2],
        )
        zoom = np.sqrt(abs(a * d - b * c))
        box.w, box.h, box.side = zoom * box.w, zoom * box.h, zoom * box.side
        box.room *= zoom * zoom
