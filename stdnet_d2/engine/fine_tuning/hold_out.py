"""Which labelled frames judge a run, and are therefore not trained on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from ...errors import InputError
from ...structures import Dataset, Video

_SHARE = 0.12  # of the labelled frames
_MOST_FRAMES = 1000  # more would hardly be scored in time
_VIDEOS_FOR_WHOLE = 5  # with fewer, each is too large a part of what there is to learn
_STRETCH, _GAP = 48, 16  # frames that are scored in one go at most, and without a label in them


def hold_out(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """The part to train on and the part to score on. Both have objects."""
    videos = [video for video in dataset.videos if len(labelled_frames(video))]
    with_objects = sum(len(_frames_with_objects(video)) for video in videos)
    if with_objects < 2:
        raise InputError(f"{dataset.name}: needs two or more frames with a labelled object")
    wanted = min(_SHARE * with_objects, _MOST_FRAMES)
    if whole := _whole_videos(videos, wanted):
        kept, held = [video for video in videos if video not in whole], whole
    else:
        parts = [_split_in_time(video, wanted / with_objects) for video in videos]
        kept, held = ([part for part in side if part.labelled] for side in zip(*parts, strict=True))
    return replace(dataset, videos=tuple(kept)), replace(dataset, videos=tuple(held))


def shares_a_video(kept: Dataset, held: Dataset) -> bool:
    return not {video.name for video in kept.videos}.isdisjoint(v.name for v in held.videos)


def stretches(dataset: Dataset) -> list[Video]:
    """Short runs of labelled frames, in an order in which any first few are a fair sample."""
    by_video = [_spread(list(_stretches(video))) for video in _spread(dataset.videos)]
    return [part for parts in zip_longest(*by_video) for part in parts if part is not None]


def labelled_frames(video: Video) -> np.ndarray:
    assert video.frames is not None
    return np.asarray(video.frames.indices if video.labelled is None else video.labelled, int)


def count_objects(videos: Sequence[Video]) -> int:
    return sum(int((~video.labels.ignore).sum()) for video in videos)


def _whole_videos(videos: list[Video], wanted: float) -> list[Video]:
    """Videos with about `wanted` frames of objects, which take no class away from training."""
    sizes = {video: len(_frames_with_objects(video)) for video in videos}
    are_stills = max(sizes.values()) == 1  # they cannot be split
    if sum(map(bool, sizes.values())) < _VIDEOS_FOR_WHOLE and not are_stills:
        return []
    classes = {video: set(video.labels.class_id[~video.labels.ignore].tolist()) for video in videos}
    left = Counter(number for video in videos for number in classes[video])
    chosen, frames = [], 0
    for video in _spread(videos):
        fits = frames + sizes[video] <= max(2 * wanted, 1)
        if frames < wanted and fits and all(left[number] > 1 for number in classes[video]):
            chosen.append(video)
            frames += sizes[video]
            left.subtract(classes[video])
    if are_stills and not frames:
        raise InputError("each class is in one picture alone, so none can be held out: give --val")
    return chosen if frames >= wanted / 2 or are_stills else []


def _split_in_time(video: Video, share: float) -> tuple[Video, Video]:
    """The end is held out, from where `share` of the frames with objects are left."""
    frames, with_objects = labelled_frames(video), _frames_with_objects(video)
    if len(with_objects) < 2:
        return _only(video, frames), _only(video, frames[:0])
    first_held = with_objects[-max(round(share * len(with_objects)), 1)]
    return _only(video, frames[frames < first_held]), _only(video, frames[frames >= first_held])


def _stretches(video: Video) -> Iterator[Video]:
    frames = labelled_frames(video)
    for run in np.split(frames, np.flatnonzero(np.diff(frames) > _GAP) + 1):
        part = (run - run[:1]) // _STRETCH
        for some in np.split(run, np.flatnonzero(np.diff(part)) + 1):
            if len(some):
                yield replace(_only(video, some), name=f"{video.name} from frame {some[0] + 1}")


def _only(video: Video, frames: np.ndarray) -> Video:
    labels = video.labels[np.isin(video.labels.frame, frames)]
    return replace(video, labels=labels, labelled=frames.tolist())


def _frames_with_objects(video: Video) -> np.ndarray:
    return np.unique(video.labels.frame[~video.labels.ignore])


def _spread(videos: Sequence[Video]) -> list[Video]:
    """In golden-ratio order, so that neighbours, which are often alike, come far apart."""
    return [videos[i] for i in np.argsort((np.arange(1, len(videos) + 1) * 0.618034) % 1)]
