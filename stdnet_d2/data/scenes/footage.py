"""Scenes as a labelled dataset on disk."""

from pathlib import Path

import numpy as np

from ...video.video_writer import video_writer
from .chance import Chance
from .scene import Scene


def write_scenes(
    folder: Path,
    clips: int,
    frames: int,
    seed: int = 0,
    size: tuple[int, int] = (320, 240),
    empty: bool = False,
) -> None:
    """Write clips of `size` (width, height) as a video folder. `empty` ones hold no object."""
    (folder / "annotations").mkdir(parents=True, exist_ok=True)
    (folder / "labels.txt").write_text("object\n")
    for clip in range(clips):
        name, scene = f"scene{clip + 1:02d}", Scene(Chance([seed, clip]), size, empty=empty)
        rows: list[str] = []
        ids: dict[int, int] = {}
        with video_writer(folder / "videos" / f"{name}.mp4", size, 30) as write:
            for time in range(frames):
                image, sightings = scene.film(time, (0, frames))
                write(image)
                for sighting in sightings:
                    x1, y1, x2, y2 = np.clip(sighting.box, 0, size * 2)
                    if min(x2 - x1, y2 - y1) >= 1:
                        track = ids.setdefault(sighting.track, len(ids) + 1)
                        visible = int(sighting.evidence >= scene.sensor.floor)  # or it is ignored
                        box = f"{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f}"
                        rows.append(f"{time + 1},{track},{box},{visible},1,1\n")
        (folder / "annotations" / f"{name}.txt").write_text("".join(rows))
