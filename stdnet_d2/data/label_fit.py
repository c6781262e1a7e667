"""Labels that cannot belong to their footage, which would spoil a model or a score in silence."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..structures import Dataset, Video
from ..video.decoding import image_size
from ..video.frames import FrameSource, ImageFiles
from .label_faults import off_frame
from .labelled_frames import BENCHMARKS

_LENGTH_SLACK = 2  # frames: decoders disagree about the last few
_OFF_FRAME_SHARE, _OFF_FRAME_BOXES = 0.1, 3  # tracks that leave the picture account for fewer
_FEWEST_FOR_CORNERS = 10


def checked(dataset: Dataset, needs_frames: bool = False) -> Dataset:
    """Refuse labels that do not fit. In the result, only frames that exist count as labelled."""
    if misfits := list(find_misfits(dataset, needs_frames)):
        more = f" ({len(misfits) - 1} more: run `stdnet-d2 inspect`)" if misfits[1:] else ""
        raise InputError(f"{dataset.name}: the labels do not fit their footage. {misfits[0]}{more}")
    if dataset.layout in BENCHMARKS:
        return dataset
    return replace(dataset, videos=tuple(map(_on_existing_frames, dataset.videos)))


def find_misfits(dataset: Dataset, needs_frames: bool = False) -> Iterator[str]:
    """The first reason, if any, why each video's labels cannot be right."""
    for video in dataset.videos:
        frames, size = _footage(video)
        # A benchmark's first frames give the frame size, which is all that scoring needs of them.
        is_sample = dataset.layout in BENCHMARKS and frames and frames.indices[0] == 0
        reasons = (
            frames and (needs_frames or not is_sample) and _frame_misfit(video, frames),
            _size_misfit(video, size),
            _column_misfit(video),
        )
        if reason := next(filter(None, reasons), None):
            yield f"{video.name}: {reason}"


def _footage(video: Video) -> tuple[FrameSource | None, tuple[int, int] | None]:
    """The frames and their true size. Those that do not open are left to whoever needs them."""
    try:
        if isinstance(video.frames, ImageFiles):
            return video.frames, image_size(next(iter(video.frames.files.values())))
        if video.frames and video.frames.indices:
            return video.frames, video.frames.size
    except InputError:
        pass
    return None, None


def _frame_misfit(video: Video, frames: FrameSource) -> str | None:
    existing, used = frames.indices, np.unique(video.labels.frame)
    first, last = existing[0] + 1, existing[-1] + 1
    has = f"{frames.path} has frames {first:,} to {last:,}"
    if len(used) and used[0] + 1 < first:
        return (
            f"it has a label on frame {used[0] + 1:,}, but {has}. Images keep the number in their "
            "name, so renumber the labels or the images"
        )
    if len(used) and used[-1] + 1 > last:
        return f"it has a label on frame {used[-1] + 1:,}, but {frames.path} ends at frame {last:,}"
    if 2 * (met := np.isin(used, existing).sum()) < min(len(used), len(existing)) and met < len(
        used
    ):
        return (
            f"only {met:,} of its {len(used):,} frames with labels have an image in {frames.path}"
        )
    if video.stated_length and abs(video.stated_length - last) > _LENGTH_SLACK:
        return f"the labels are for {video.stated_length:,} frames, but {has}"
    if (
        video.labelled
        and video.labelled[-1] + 1 > last + _LENGTH_SLACK
        and not isinstance(frames, ImageFiles)
    ):
        return f"the labels cover frames up to {video.labelled[-1] + 1:,}, but {has}"
    return None


def _size_misfit(video: Video, size: tuple[int, int] | None) -> str | None:
    stated = video.stated_size
    if size and stated and size != stated:
        turned = ", so one of them is turned on its side" if size == stated[::-1] else ""
        return (
            "the labels are for {}×{} px, but the frames are {}×{}".format(*stated, *size) + turned
        )
    if not (size := size or stated):
        return None
    objects = video.labels[~video.labels.ignore]
    count, boxes = off_frame(objects, size).sum(), len(objects)
    if count > _OFF_FRAME_SHARE * boxes and count >= _OFF_FRAME_BOXES:
        return (
            f"{count:,} of its {boxes:,} boxes lie outside the {size[0]}×{size[1]} px frame, so "
            "they were drawn at another size or with the picture turned"
        )
    return None


def _column_misfit(video: Video) -> str | None:
    boxes = video.labels.xywh[~video.labels.ignore]
    corner, sides = boxes[:, :2], boxes[:, 2:]
    if len(boxes) and (abs(boxes) <= 1).all() and (boxes % 1).any():
        return "its boxes are fractions of the frame, but this layout gives them in pixels"
    if len(boxes) < _FEWEST_FOR_CORNERS or not (sides > corner).all():
        return None
    # No object grows in step with its distance from the frame's corner.
    if np.ptp(corner, axis=0).max() > max(4 * np.ptp(sides - corner, axis=0).max(), 10):
        return "its boxes look like two corners, but must be left, top, width and height"
    return None


def _on_existing_frames(video: Video) -> Video:
    if (frames := _footage(video)[0] if video.labelled != [0] else None) is None:
        return video
    existing = frames.indices
    if video.labelled is None:
        return video if len(existing) > existing[-1] else replace(video, labelled=existing)
    return replace(video, labelled=np.intersect1d(video.labelled, existing).tolist())
