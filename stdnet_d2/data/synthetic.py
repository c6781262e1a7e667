"""Generated clips: a moving camera over textured ground, with clutter and 4-16 px objects."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ..video.video_writer import video_writer

CLASSES = ("vehicle", "bird")
_PAN = 48  # pixels that the camera strays from the middle of the scene
_OPACITY = (0.35, 1.0)  # drawn anew in each frame
_SUPERSAMPLING = 4


def generate_dataset(
    folder: Path,
    clips: int,
    frames: int,
    seed: int,
    size: tuple[int, int] = (320, 240),
    decoys: bool = False,
) -> None:
    """Write clips of `size` (width, height) in the video folder layout."""
    (folder / "annotations").mkdir(parents=True, exist_ok=True)
    (folder / "labels.txt").write_text("".join(f"{name}\n" for name in CLASSES))
    for clip in range(clips):
        name, rows = f"clip{clip + 1:02d}", []
        with video_writer(folder / "videos" / f"{name}.mp4", size, 30) as write:
            scene = generate_clip(np.random.default_rng([seed, clip]), frames, size, decoys)
            for number, (image, objects) in enumerate(scene, 1):
                write(image)
                rows += [
                    f"{number},{track:.0f},{x:.2f},{y:.2f},{w:.2f},{h:.2f},1,{kind + 1:.0f},1\n"
                    for track, x, y, w, h, kind in objects
                ]
        (folder / "annotations" / f"{name}.txt").write_text("".join(rows))


def generate_clip(
    rng: np.random.Generator, frames: int, size: tuple[int, int], decoys: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame's BGR image and its (G, 6) objects: track, left, top, width, height, class.

    With `decoys`, each frame also gets twice as many unlabelled look-alikes as objects, for that
    frame only. No single image tells the two apart.
    """
    world = np.array(size) + 2 * _PAN
    scenery = ground(rng, *world)
    count = int(world.prod() // 4500)
    sides, kinds = _shapes(rng, count)
    position, velocity = rng.uniform(0, world, (count, 2)), rng.normal(0, 0.8, (count, 2))
    phase, pace = rng.uniform(0, 2 * np.pi, 2), rng.uniform(0.02, 0.05, 2)
    # Some small objects travel in pairs that almost touch. Decoys do not, so then none do.
    leaders = np.argsort(sides.max(axis=1))[: 0 if decoys else count // 4]
    followers = rng.choice(np.setdiff1d(np.arange(count), leaders), len(leaders), replace=False)
    sides[followers], kinds[followers] = sides[leaders], kinds[leaders]
    spacing = sides[leaders] + rng.uniform(0.5, 2, (len(leaders), 1))
    spacing *= np.eye(2)[rng.integers(2, size=len(leaders))]

    for frame in range(frames):
        camera = (_PAN * (1 + np.sin(phase + pace * frame))).round().astype(int)
        image = scenery[camera[1] : camera[1] + size[1], camera[0] : camera[0] + size[0]].copy()
        velocity = 0.98 * velocity + rng.normal(0, 0.15, velocity.shape)
        position = (position + velocity) % world
        position[followers] = position[leaders] + spacing
        # Glints look like faint objects but last one frame, so only time tells them apart.
        for _ in range(rng.poisson(count / 15)):
            glint = np.array([*rng.uniform(0, size), *rng.uniform(4, 9, 2)])
            draw_object(image, glint, int(rng.integers(len(CLASSES))), rng.uniform(0.3, 0.7))
        if decoys:
            for side, kind in zip(*_shapes(rng, 2 * count), strict=True):
                box = np.r_[rng.uniform(0, world) - camera, side]
                draw_object(image, box, kind, rng.uniform(*_OPACITY))
        objects = []
        for track, box in enumerate(np.hstack([position - camera, sides])):
            draw_object(image, box, kinds[track], rng.uniform(*_OPACITY))
            low, high = box[:2].clip(0, size), (box[:2] + box[2:]).clip(0, size)
            if (high - low).min() >= 2:
                objects.append([track + 1, *low, *(high - low), kinds[track]])
        image += 4 * rng.standard_normal(image.shape, np.float32)
        yield image.clip(0, 255).astype(np.uint8), np.array(objects).reshape(-1, 6)


def _shapes(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    sides = rng.uniform(4, 16, (count, 1)) * rng.uniform(0.7, 1.3, (count, 2))
    return sides.clip(4, 16), rng.integers(len(CLASSES), size=count)


def ground(rng: np.random.Generator, width: int, height: int) -> np.ndarray:
    """(H, W, 3) float32 fields, with roads, bushes and stones."""
    image = np.zeros((height, width, 3), np.float32) + rng.uniform((70, 100, 85), (100, 135, 125))
    image = image.astype(np.float32)
    for cell, strength in ((96, 16), (32, 10), (8, 6), (3, 5)):
        noise = rng.normal(0, strength, (height // cell + 2, width // cell + 2, 1))
        noise = noise + rng.normal(0, strength / 3, (*noise.shape[:2], 3))
        image += cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(3):
        start, end = (rng.uniform(-0.3, 1.3, (2, 2)) * (width, height)).astype(int).tolist()
        cv2.line(image, start, end, [rng.uniform(95, 150)] * 3, int(rng.integers(3, 10)))
    for _ in range(width * height // 1200):
        x, y = int(rng.integers(width)), int(rng.integers(height))
        color = (image[y, x] * rng.uniform(0.55, 1.45)).tolist()
        axes = rng.integers(1, 7, 2).tolist()
        cv2.ellipse(image, (x, y), axes, rng.uniform(0, 180), 0, 360, color, cv2.FILLED)
    return cv2.GaussianBlur(image, (0, 0), 0.7)


def draw_object(image: np.ndarray, box: np.ndarray, kind: int, opacity: float) -> None:
    """Blend a pale vehicle with a dark roof, or a dark bird, into a float image at `box` (xywh)."""
    low = np.floor(box[:2]).astype(int).clip(0, image.shape[1::-1])
    high = np.ceil(box[:2] + box[2:]).astype(int).clip(0, image.shape[1::-1])
    if (high <= low).any():
        return
    # u and v run from -1 to 1 across the box.
    u, v = (
        2
        * ((np.arange(a * _SUPERSAMPLING, b * _SUPERSAMPLING) + 0.5) / _SUPERSAMPLING - start)
        / side
        - 1
        for a, b, start, side in zip(low, high, box[:2], box[2:], strict=True)
    )
    u, v = np.abs(u[None, :]), v[:, None]
    inside = (u <= 1) & (np.abs(v) <= 1)
    if kind == 0:
        shade = np.where((u < 0.4) & (np.abs(v) < 0.5), 90.0, 240.0)
    else:
        inside &= np.abs(v - (0.5 - u)) < 0.55
        shade = np.full(inside.shape, 10.0)
    patch = image[low[1] : high[1], low[0] : high[0]]
    alpha, paint = (
        cv2.resize(layer * opacity, patch.shape[1::-1], interpolation=cv2.INTER_AREA)[..., None]
        for layer in (inside.astype(float), inside * shade)
    )
    patch[:] = patch * (1 - alpha) + paint
