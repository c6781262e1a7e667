"""An endless shuffled stream of training samples, straight from the videos.

A video file is cheap to read in order and costly to read at random. So each visit decodes one
short span and takes many samples from it, and a buffer mixes the visits.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from detectron2.data.transforms import Augmentation

from ...data.motion import GreyFrame, with_motion
from ...errors import InputError
from ...inference.references import TrainingReferences
from ...structures import BoxTable, Video
from ...video.frames import FrameSource
from ...video.video_file import VideoFile
from .augmenting import augmented
from .crops import Cropper, Sample, overlaid, shrunk

_SPAN = 256  # frames a visit; about one group of pictures
_FRAMES_PER_VISIT = 32
_MAX_CROPS_PER_FRAME = 32
_MIN_CROPS_WITH_MOTION = 16  # aligning a frame costs as much as several crops
_MIN_VISITS_IN_BUFFER = 16
_STILL_FRACTION = 0.15  # of frames shown without motion, as first frames and still images are
# Their objects teach a lower score: what does not move is found, but ranks below what does.
_STILL_SCORE = 0.7


class _Span(NamedTuple):
    name: str
    frames: FrameSource
    labels: BoxTable
    labelled: np.ndarray  # positions in frames.indices


class _Frame(NamedTuple):
    image: np.ndarray
    scale: np.ndarray  # (2,) by which it was shrunk


class SampleStream:
    """Every labelled frame is about equally likely. The others give motion and references."""

    def __init__(
        self,
        videos: Sequence[Video],
        cropper: Cropper,
        buffer_bytes: int,
        references: TrainingReferences | None = None,
        motion_lags: Sequence[int] = (),
        overlay_fraction: float = 0.0,
        max_side: int = 0,
        augmentations: Sequence[Augmentation] = (),
    ) -> None:
        self.spans = [span for video in videos for span in _spans(video)]
        if not self.spans:
            raise InputError("the training data has no labelled frame")
        self.cropper = cropper
        self.references = references
        self.motion_lags = np.array(motion_lags)
        self.overlay_fraction = overlay_fraction
        self.max_side = max_side
        self.augmentations = augmentations
        width, height = self.spans[0].frames.size
        pixels = min(cropper.size**2 or width * height, width * height)
        least = _MIN_CROPS_WITH_MOTION if len(motion_lags) and cropper.size else 1
        self.crops_per_frame = int(np.clip(width * height / pixels, least, _MAX_CROPS_PER_FRAME))

        lengths = np.array([len(span.labelled) for span in self.spans])
        images = 1 + (references.short + references.long if references else 0)
        sample_bytes = (3 + len(motion_lags)) * pixels * images
        room = buffer_bytes // sample_bytes
        per_visit = np.clip(
            room // (_MIN_VISITS_IN_BUFFER * self.crops_per_frame), 1, _FRAMES_PER_VISIT
        )
        is_file = [isinstance(span.frames, VideoFile) for span in self.spans]
        self.frames_per_visit = np.where(is_file, np.minimum(per_visit, lengths), 1)
        visits = lengths / self.frames_per_visit
        self.chance = visits / visits.sum()
        # A buffer needs a few crops of each frame, or a few hundred visits. Filling it takes time.
        visit = int(self.frames_per_visit.max()) * self.crops_per_frame
        enough = min(lengths.sum() * min(self.crops_per_frame, 8), 256 * visit) if visit > 1 else 1
        self.capacity = int(np.clip(room, 1, enough))
        # The rest of the memory keeps decoded frames, so a small dataset is decoded only once.
        self._spare_bytes = buffer_bytes - self.capacity * sample_bytes
        self._kept: dict[tuple[FrameSource, int], _Frame] = {}

    def __call__(self, rng: np.random.Generator) -> Iterator[Sample]:
        arrivals = self._visits(rng)
        buffer = list(islice(arrivals, self.capacity))
        for arrival in arrivals:
            slot = rng.integers(len(buffer))
            if self.overlay_fraction and rng.random() < self.overlay_fraction:
                yield overlaid(buffer[slot], buffer[rng.integers(len(buffer))], rng)
            else:
                yield buffer[slot]
            buffer[slot] = arrival

    def _visits(self, rng: np.random.Generator) -> Iterator[Sample]:
        while True:
            for chosen in rng.choice(len(self.spans), 1024, p=self.chance):
                yield from self._visit(self.spans[chosen], self.frames_per_visit[chosen], rng)

    def _visit(self, span: _Span, count: int, rng: np.random.Generator) -> Iterator[Sample]:
        last = len(span.frames.indices) - 1
        clips = [
            [at, *self._companions(at, last, rng)]
            for at in np.sort(rng.choice(span.labelled, count, replace=False))
        ]
        arriving = self._read(span.frames, sorted({at for clip in clips for at in clip}))
        decoded: dict[int, _Frame] = {}
        for number, clip in enumerate(clips):
            while max(clip) not in decoded:
                decoded.update([next(arriving)])
            yield from self._samples(span, clip, [decoded[at] for at in clip], rng)
            still_needed = {at for later in clips[number + 1 :] for at in later}
            decoded = {at: frame for at, frame in decoded.items() if at in still_needed}

    def _read(self, frames: FrameSource, positions: list[int]) -> Iterator[tuple[int, _Frame]]:
        fresh = frames.read([frames.indices[p] for p in positions if (frames, p) not in self._kept])
        for position in positions:
            if (frame := self._kept.get((frames, position))) is None:
                _, whole = next(fresh)
                image = shrunk(whole, self.max_side)
                frame = _Frame(image, np.divide(image.shape[1::-1], whole.shape[1::-1]))
                if image.nbytes <= self._spare_bytes:
                    self._spare_bytes -= image.nbytes
                    self._kept[frames, position] = frame
            yield position, frame

    def _samples(
        self, span: _Span, clip: list[int], frames: list[_Frame], rng: np.random.Generator
    ) -> Iterator[Sample]:
        index, images = span.frames.indices[clip[0]], [frame.image for frame in frames]
        labels = span.labels[np.flatnonzero(span.labels.frame == index)]
        labels = replace(labels, xywh=labels.xywh * np.tile(frames[0].scale, 2))
        if self.augmentations:
            images, labels = augmented(self.augmentations, images, labels)
        distances = tuple(int(position - clip[0]) for position in clip[1:])
        if len(self.motion_lags):
            if len(span.frames.indices) > 1 and not any(distances):
                labels = replace(labels, score=labels.score * _STILL_SCORE)
            grey = {at: GreyFrame(image) for at, image in zip(clip, images, strict=True)}
            images = [with_motion(images[0], grey[clip[0]], [grey[at] for at in clip[1:]])]
        for _ in range(self.crops_per_frame):
            sample = self.cropper(images, labels, rng)
            yield sample._replace(distances=distances, source=f"{span.name} frame {index + 1}")

    def _companions(self, at: int, last: int, rng: np.random.Generator) -> Iterable[int]:
        """The other frames that a sample needs: LSTT's references, or those of its motion."""
        if self.references:
            return self.references(at, last, rng)
        if not len(self.motion_lags):
            return ()
        # Other frame rates, and time run backwards.
        pace = (
            0 if rng.random() < _STILL_FRACTION else rng.choice([-1, 1]) * 2 ** rng.uniform(-1, 0.5)
        )
        return (at - pace * self.motion_lags).round().astype(int).clip(0, last)


def _spans(video: Video) -> Iterator[_Span]:
    if video.frames is None:
        return
    indices = video.frames.indices
    labelled = np.arange(len(indices))
    if video.labelled is not None:
        labelled = np.flatnonzero(np.isin(indices, video.labelled))
    part = labelled * max(len(indices) // _SPAN, 1) // len(indices)
    for positions in np.split(labelled, np.flatnonzero(np.diff(part)) + 1):
        if len(positions):
            yield _Span(video.name, video.frames, video.labels, positions)
