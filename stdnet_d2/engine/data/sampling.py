"""An endless shuffled stream of training samples, straight from the videos.

A video file is cheap to read in order and costly to read at random. So each visit decodes one
short span and takes many samples from it, and a buffer mixes the visits.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ...data.motion import GreyFrame, with_motion
from ...inference.references import TrainingReferences
from ...structures import BoxTable, Video
from ...video.frames import FrameSource
from ...video.video_file import VideoFile
from .crops import Cropper, Sample, overlaid, shrunk

_SPAN = 256  # frames a visit; about one group of pictures
_FRAMES_PER_VISIT = 32
_MAX_CROPS_PER_FRAME = 8
_MIN_VISITS_IN_BUFFER = 32
_STILL_FRACTION = 0.15  # of frames shown without motion, as first frames and still images are
# Their objects teach a lower score: what does not move is found, but ranks below what does.
_STILL_SCORE = 0.7


class SampleStream:
    """Every frame is about equally likely, with or without objects."""

    def __init__(
        self,
        videos: Sequence[Video],
        cropper: Cropper,
        buffer_bytes: int,
        references: TrainingReferences | None = None,
        motion_lags: Sequence[int] = (),
        overlay_fraction: float = 0.0,
        max_side: int = 0,
    ) -> None:
        self.videos = [(v.name, v.frames, v.labels) for v in videos if v.frames is not None]
        self.cropper = cropper
        self.references = references
        self.motion_lags = np.array(motion_lags)
        self.overlay_fraction = overlay_fraction
        self.max_side = max_side
        width, height = self.videos[0][1].size
        pixels = min(cropper.size**2 or width * height, width * height)
        self.crops_per_frame = int(np.clip(width * height / pixels, 1, _MAX_CROPS_PER_FRAME))

        lengths = np.array([len(frames.indices) for _, frames, _ in self.videos])
        images = 1 + (references.short + references.long if references else 0)
        sample_bytes = (3 + len(motion_lags)) * pixels * images
        self.capacity = int(np.clip(buffer_bytes // sample_bytes, 1, lengths.sum()))
        affordable = self.capacity // (_MIN_VISITS_IN_BUFFER * self.crops_per_frame)
        per_visit = np.clip(affordable, 1, _FRAMES_PER_VISIT)
        is_file = [isinstance(frames, VideoFile) for _, frames, _ in self.videos]
        self.frames_per_visit = np.where(is_file, np.minimum(per_visit, lengths), 1)
        visits = lengths / self.frames_per_visit
        self.chance = visits / visits.sum()
        # A buffer needs no more than a few hundred visits, and takes time to fill.
        visit = int(self.frames_per_visit.max()) * self.crops_per_frame
        self.capacity = min(self.capacity, 256 * visit) if visit > 1 else 1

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
            for chosen in rng.choice(len(self.videos), 1024, p=self.chance):
                name, frames, labels = self.videos[chosen]
                yield from self._visit(name, frames, labels, self.frames_per_visit[chosen], rng)

    def _visit(
        self, name: str, frames: FrameSource, labels: BoxTable, count: int, rng: np.random.Generator
    ) -> Iterator[Sample]:
        length = len(frames.indices)
        spans = max(length // _SPAN, 1)
        span = int(rng.integers(spans))
        positions = np.arange(span * length // spans, (span + 1) * length // spans)
        clips = [
            [at, *self._companions(at, length - 1, rng)]
            for at in np.sort(rng.choice(positions, count, replace=False))
        ]
        needed = sorted({position for clip in clips for position in clip})
        arriving = zip(needed, frames.read([frames.indices[p] for p in needed]), strict=True)
        decoded: dict[int, np.ndarray] = {}
        for number, clip in enumerate(clips):
            while max(clip) not in decoded:
                position, (_, image) = next(arriving)
                decoded[position] = shrunk(image, self.max_side)
                scale = np.divide(decoded[position].shape[1::-1], image.shape[1::-1])
            index, images = frames.indices[clip[0]], [decoded[position] for position in clip]
            on_frame = labels[np.flatnonzero(labels.frame == index)]
            on_frame = replace(on_frame, xywh=on_frame.xywh * np.tile(scale, 2))
            distances = tuple(int(abs(position - clip[0])) for position in clip[1:])
            if len(self.motion_lags):
                if length > 1 and not any(distances):
                    on_frame = replace(on_frame, score=on_frame.score * _STILL_SCORE)
                grey = {position: GreyFrame(decoded[position]) for position in clip}
                images = [with_motion(images[0], grey[clip[0]], [grey[p] for p in clip[1:]])]
            for _ in range(self.crops_per_frame):
                sample = self.cropper(images, on_frame, rng)
                yield sample._replace(distances=distances, source=f"{name} frame {index + 1}")
            still_needed = {position for later in clips[number + 1 :] for position in later}
            decoded = {p: image for p, image in decoded.items() if p in still_needed}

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
