"""Blending an object into a frame, with its shadow, its tail and its motion blur."""

import math

import cv2
import numpy as np

from .objects import FINENESS, Thing


def draw(
    image: np.ndarray,
    thing: Thing,
    time: float,
    centre: np.ndarray,
    angle: float,
    blur: np.ndarray,
) -> float:
    """Blend one object in, and return the evidence of it."""
    style, sprite, (x, y) = thing.style, thing.sprite(time), centre
    longest, smear = thing.sides.max(), math.hypot(*blur)
    reach = longest * (0.6 if style.shadow is None else 1) + smear / 2 + 2
    left, top = max(int(x - reach), 0), max(int(y - reach), 0)
    patch = image[top : max(int(y + reach) + 1, 0), left : max(int(x + reach) + 1, 0)]
    if not patch.size:
        return 0.0
    cos, sin = math.cos(angle), math.sin(angle)
    if style.tail:
        _draw_tail(image, centre, -style.tail * longest * np.array([cos, sin]), time)

    def layer(dx: float, dy: float) -> np.ndarray:
        mx, my = (sprite.shape[1] - 1) / 2, (sprite.shape[0] - 1) / 2
        tx = (x + dx - left) * FINENESS - 0.5 - cos * mx + sin * my
        ty = (y + dy - top) * FINENESS - 0.5 - sin * mx - cos * my
        size = patch.shape[1] * FINENESS, patch.shape[0] * FINENESS
        fine = cv2.warpAffine(sprite, np.array([[cos, -sin, tx], [sin, cos, ty]]), size)
        drawn = cv2.resize(fine, patch.shape[1::-1])
        return (
            cv2.filter2D(drawn, -1, _streak(blur), borderType=cv2.BORDER_CONSTANT)
            if smear > 1.5
            else drawn
        )

    ground = patch.astype(np.float32)
    if style.shadow is not None:
        ground *= 1 - 0.4 * layer(*style.shadow * longest)[..., 3:]
    drawn = layer(0, 0)
    change = drawn[..., :3] - ground * drawn[..., 3:]
    patch[:] = (ground + change + 0.5).clip(0, 255)
    return cv2.norm(change) / math.sqrt(3)


def _streak(blur: np.ndarray) -> np.ndarray:
    """The kernel of motion blur."""
    half = int(abs(blur).max() / 2) + 1
    kernel = np.zeros((2 * half + 1, 2 * half + 1), np.uint8)
    start, end = (((half + side * blur / 2) * 16).astype(int).tolist() for side in (-1, 1))
    cv2.line(kernel, start, end, 255, 1, cv2.LINE_AA, 4)
    return kernel / np.float32(kernel.sum())


def _draw_tail(image: np.ndarray, start: np.ndarray, length: np.ndarray, time: float) -> None:
    """A faint wake, trail or flagellum. It is no part of the object's box."""
    along = np.linspace(0.1, 1, 8)[:, None]
    points = start + along * length + 0.1 * np.sin(6 * along + 2 * time) * length[::-1] * (1, -1)
    left, top = corner = (points.min(axis=0) - 2).clip(0).astype(int)
    right, bottom = (points.max(axis=0) + 3).clip(0).astype(int)
    if (patch := image[top:bottom, left:right]).size:
        line = ((points - corner) * 16).astype(np.int32)
        inked = cv2.polylines(patch.copy(), [line], False, (0, 0, 0), 1, cv2.LINE_AA, 4)
        patch[:] = cv2.addWeighted(patch, 0.92, inked, 0.08, 0)
