"""Source -> inputs -> detector -> linker. The caller is the sink."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .linker import Linker
from .records import Detector, FrameResult
from .settings import Settings


@dataclass(frozen=True)
class Pipeline:
    """It holds nothing of any video, so threads may run it on several at once."""

    settings: Settings
    detector: Detector

    @property
    def classes(self) -> tuple[str, ...]:
        return self.settings.result_classes

    @property
    def threshold(self) -> float:
        """The score from which the model's boxes are believed."""
        return self.settings.threshold

    def run(
        self,
        numbered_frames: Iterable[tuple[int, np.ndarray]],
        *,
        live: bool,
        fps: float,
        keep_images: bool = False,
        name: str = "video",
    ) -> Iterator[FrameResult]:
        """The result of each BGR frame of one video, in order.

        With `live`, a result uses past frames alone and comes before the next frame is taken.
        Otherwise frames are read ahead in other threads, and results may trail by hundreds.
        A fault in the source is raised after the results of all frames before it.
        """
        from .inputs import prepare  # with OpenCV, which `--help` should not wait for

        source = _UpToAFault(numbered_frames)
        inputs = prepare(
            source, self.settings, self.detector, live=live, keep_images=keep_images, name=name
        )
        linker = Linker(self.settings, fps, live)
        for found in self.detector(inputs, live):
            yield from linker.push(found)
        yield from linker.finish()
        if source.fault:
            raise source.fault


class _UpToAFault:
    """A damaged video ends as a whole one does, so that the frames held back are not lost."""

    def __init__(self, frames: Iterable[tuple[int, np.ndarray]]) -> None:
        self.frames = frames
        self.fault: Exception | None = None

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        try:
            yield from self.frames
        except (InputError, OSError) as error:
            self.fault = error
