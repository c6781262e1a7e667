"""Results as a file a frame, of `class cx cy w h score [id]`: ours and Ultralytics'."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...files import GrowingFile
from ...limits import MAX_CLASS, MAX_FRAME
from ...structures import ANY_CLASS, AddBoxes, BoxTable, Dataset, Video
from ...video.decoding import image_size
from ...video.frame_files import number_frames
from ..parsing.folders import files
from ..parsing.yolo_rows import Shapes, read_shapes
from .notes import Note
from .pairing import frames_by_image_name, image_files
from .rows import format_rows
from .torn import whole_lines

_FRACTION = r"[ \t]+-?(\d?\.\d+|\d\.\d*|[01]|\d(\.\d+)?e-\d+)"
_ROW = re.compile(rf"\s*-?\d+(\.0)?({_FRACTION}){{4}}(\s|$)")


def is_result_folder(folder: Path) -> bool:
    return all(path.suffix.lower() == ".txt" or path.name[0] == "." for path in folder.iterdir())


def holds_fractions(paths: Sequence[Path]) -> bool:
    """Whether the first of these files that has a row is YOLO's, and not rows of pixels."""
    for path in paths:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if (start := file.read(200)).strip("\0 \t\r\n"):
                return bool(_ROW.match(start))
    return False


def read_video(folder: Path, video: Video | None, note: Note) -> BoxTable:
    """One video's folder."""
    if not (paths := [path for path in files(folder, ".txt") if path.name != "classes.txt"]):
        return BoxTable.of()
    images = image_files(video) if video else {}
    size = note.size or _size_for(folder, video)
    return _read_frames(_frames_of(paths, images), images, size, note)


def read_predictions(paths: Sequence[Path], dataset: Dataset | None) -> dict[str, BoxTable]:
    """Ultralytics' labels/ folder: <image>.txt, or <video>_<frame>.txt with frames from 1."""
    videos = {video.name: video for video in dataset.videos} if dataset else {}
    by_name = frames_by_image_name(dataset) if dataset else {}
    frames: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in paths:
        name, _, number = path.stem.rpartition("_")
        if path.stem in by_name or path.stem in videos:
            name, frame = by_name.get(path.stem, (path.stem, 0))
        elif name in videos and number.isdecimal() and 0 < int(number) <= MAX_FRAME:
            frame = int(number) - 1
        elif dataset:
            raise InputError(f"{path}: {dataset.name} has no image or video frame of this name")
        else:
            raise _needs_frames(path.parent)
        frames[name][frame] = path
    # Ultralytics writes nothing where it finds nothing.
    tables = dict.fromkeys(videos, BoxTable.of())
    for name, own in frames.items():
        size = _size_for(paths[0].parent, videos[name])
        tables[name] = _read_frames(own, image_files(videos[name]), size, Note())
    return tables


def require_writable(target: Path, size: tuple[int, int] | None) -> None:
    if size is None:
        raise InputError(f"{target.name}: YOLO rows need the frame size, and there are no frames")
    if target.exists() and not (target.is_dir() and is_result_folder(target)):
        raise InputError(f"{target}: holds other things than results; choose another output folder")


@contextmanager
def writer(folder: Path, video: Video) -> Iterator[AddBoxes]:
    images, usual = image_files(video), _size_for(folder, video)

    def add(boxes: BoxTable, size: tuple[int, int] | None = None) -> None:
        centred = np.hstack([boxes.xywh[:, :2] + boxes.xywh[:, 2:] / 2, boxes.xywh[:, 2:]])
        values = np.column_stack([boxes.class_id, centred, boxes.score, boxes.track])
        for frame, rows in boxes.rows_by_frame():
            has_ids = bool((boxes.track[rows] >= 0).any())
            block, image = values[rows, : 6 + has_ids], images.get(frame)
            block[:, 1:5] /= np.tile(size or _size_of(image, usual), 2)
            text = "".join(format_rows(f"%d %.8f %.8f %.8f %.8f %.9g{' %d' * has_ids}\n", block))
            name = f"{image.stem}.txt" if image else f"{frame + 1:06}.txt"
            # Unlike a Path, a plain string is not interned, which would add up over the frames.
            GrowingFile(f"{folder}/{name}", text).close()

    folder.mkdir()
    yield add


def _read_frames(
    paths: dict[int, Path], images: dict[int, Path], size: tuple[int, int], note: Note
) -> BoxTable:
    tables = []
    for frame, path in paths.items():
        for shapes in read_shapes(
            path, ("score", "id"), lines=whole_lines(path, path.parent, " ", 6)
        ):
            rows = shapes.rows
            class_id = rows.integers(0, "class")
            unknown = (class_id < ANY_CLASS) | (class_id >= MAX_CLASS)
            rows.refuse(unknown, 0, f"class {{}}, but classes count from 0 to {MAX_CLASS - 1:,}")
            xywh = shapes.pixels(_size_of(images.get(frame), note.size_at(frame) or size), 4)
            tables.append(BoxTable.of(frame, xywh, class_id, *_scores_and_ids(shapes)))
    return BoxTable.concat(tables)


def _scores_and_ids(shapes: Shapes) -> tuple[np.ndarray | float, np.ndarray | int]:
    """Ultralytics leaves the score out unless it is asked for, even before an id."""
    rest = shapes.rest
    has_ids = rest.shape[1] == 2 or (
        rest.shape[1] == 1 and (rest > 1).any() and not (rest % 1).any()
    )
    ids = np.maximum(shapes.rows.integers(shapes.rows.width - 1, "id"), -1) if has_ids else -1
    return rest[:, 0] if rest.shape[1] > has_ids else 1.0, ids


def _size_for(folder: Path, video: Video | None) -> tuple[int, int]:
    if video is None or (size := video.size) is None:
        raise _needs_frames(folder)
    return size


def _needs_frames(folder: Path) -> InputError:
    return InputError(
        f"{folder}: YOLO rows are fractions of the frame, so they can be read only with a "
        "dataset that has their frames"
    )


def _size_of(image: Path | None, usual: tuple[int, int]) -> tuple[int, int]:
    """The images of one folder may differ in size."""
    return image_size(image) if image and image.is_file() else usual


def _frames_of(paths: Sequence[Path], images: dict[int, Path]) -> dict[int, Path]:
    """The frame of each result file: that of the image of its name, or else its number."""
    frame_of = {image.stem: frame for frame, image in images.items()}
    if all(path.stem in frame_of for path in paths):
        return {frame_of[path.stem]: path for path in paths}
    numbered = number_frames(paths)
    # Frames without detections have no file, so counting the files in order would shift them.
    for frame, path in numbered.items():
        if frame >= MAX_FRAME or not {frame, frame + 1} & {
            *map(int, re.findall(r"\d+", path.stem))
        }:
            stray = next(other for other in [path, *paths] if other.stem not in frame_of)
            raise InputError(f"{stray}: named neither like a frame's image nor by its number")
    return numbered
