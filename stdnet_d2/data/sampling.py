"""An endless shuffled stream of training samples, straight from the videos.

A video file is cheap to read in order and costly to read at random. So each visit decodes one
short span and takes many samples from it, and a buffer mixes the visits.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from .crops import Cropper, Sample
from .frames import FrameSource, VideoFile
from .records import BoxTable, Video
from .references import TrainingReferences

_SPAN = 256  # frames a visit; about one group of pictures
_FRAMES_PER_VISIT = 32
_MAX_CROPS_PER_FRAME = 8
_MIN_VISITS_IN_BUFFER = 32


class SampleStream:
    """Every frame is about equally likely, with or without objects."""

    def __init__(
        self,
        videos: Sequence[Video],
        cropper: Cropper,
        buffer_bytes: int,
        references: TrainingReferences | None = None,
    ) -> None:
        self.videos = [(v.frames, v.labels) for v in videos if v.frames is not None]
        self.cropper = cropper
        self.references = references
        width, height = self.videos[0][0].size
        pixels = min(cropper.size**2 or width * height, width * height)
        self.crops_per_frame = int(np.clip(width * height / pixels / 2, 1, _MAX_CROPS_PER_FRAME))

        lengths = np.array([len(frames.indices) for frames, _ in self.videos])
        images = 1 + (references.short + references.long if references else 0)
        self.capacity = int(np.clip(buffer_bytes // (3 * pixels * images), 1, lengths.sum()))
        affordable = self.capacity // (_MIN_VISITS_IN_BUFFER * self.crops_per_frame)
        per_visit = np.clip(affordable, 1, _FRAMES_PER_VISIT)
        is_file = [isinstance(frames, VideoFile) for frames, _ in self.videos]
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
            yield buffer[slot]
            buffer[slot] = arrival

    def _visits(self, rng: np.random.Generator) -> Iterator[Sample]:
        while True:
            for chosen in rng.choice(len(self.videos), 1024, p=self.chance):
                frames, labels = self.videos[chosen]
                yield from self._visit(frames, labels, self.frames_per_visit[chosen], rng)

    def _visit(
        self, frames: FrameSource, labels: BoxTable, count: int, rng: np.random.Generator
    ) -> Iterator[Sample]:
        length = len(frames.indices)
        spans = max(length // _SPAN, 1)
        span = int(rng.integers(spans))
        positions = np.arange(span * length // spans, (span + 1) * length // spans)
        clips = [
            [at, *(self.references(at, length - 1, rng) if self.references else ())]
            for at in np.sort(rng.choice(positions, count, replace=False))
        ]
        needed = sorted({position for clip in clips for position in clip})
        arriving = zip(needed, frames.read([frames.indices[p] for p in needed]), strict=True)
        decoded: dict[int, np.ndarray] = {}
        for number, clip in enumerate(clips):
            while max(clip) not in decoded:
                position, (_, image) = next(arriving)
                decoded[position] = image
            on_frame = labels[np.flatnonzero(labels.frame == frames.indices[clip[0]])]
            distances = tuple(int(abs(position - clip[0])) for position in clip[1:])
            for _ in range(self.crops_per_frame):
                sample = self.cropper([decoded[position] for position in clip], on_frame, rng)
                yield sample._replace(distances=distances)
            still_needed = {position for later in clips[number + 1 :] for position in later}
            decoded = {p: image for p, image in decoded.items() if p in still_needed}
