"""The pipeline's source and inputs for a whole dataset, as a Detectron2 test loader."""

from collections.abc import Iterator, Sequence

from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import nn

from ..data.selection import load_with_frames
from ..inference import Settings
from ..inference.inputs import prepare
from ..inference.records import Prepared
from ..structures import Dataset, Video
from ..video.frames import FrameSource
from .data.batches import ModelInput
from .detector import as_detector
from .model_io import model_inputs


class VideoTestLoader:
    """Every frame of each video, labelled or not, in order, one a batch.

    An input has Detectron2's "image", "height" and "width", and "video" and "frame_id".
    Set `model` to let it choose the scale of footage that is not of INPUT.TRAINED_FRAME_SIZE.
    """

    def __init__(self, cfg: CfgNode, videos: Sequence[Video]) -> None:
        self.cfg, self.settings = cfg, Settings.of_config(cfg)
        self.videos = {video.name: video.frames for video in videos if video.frames is not None}
        self.model: nn.Module | None = None

    def __len__(self) -> int:
        return sum(len(self._indices(frames)) for frames in self.videos.values())

    def __iter__(self) -> Iterator[list[ModelInput]]:
        for name in self.videos:
            inputs, again = self._prepared(name), self._prepared(name)
            for given in model_inputs(inputs, self.cfg, self.cfg.TEST.LIVE, again):
                yield [{**given, "video": name}]

    def _indices(self, frames: FrameSource) -> Sequence[int]:
        return frames.indices[: self.cfg.TEST.MAX_FRAMES_PER_VIDEO or None]

    def _prepared(self, name: str) -> Iterator[Prepared]:
        frames = self.videos[name].read(self._indices(self.videos[name]))
        detector = None if self.model is None else as_detector(self.cfg, self.model)
        yield from prepare(frames, self.settings, detector, live=self.cfg.TEST.LIVE, name=name)


def build_video_test_loader(cfg: CfgNode, dataset: str | Dataset) -> VideoTestLoader:
    """This process's share of a dataset: whole videos, because linking needs every frame."""
    videos = (dataset if isinstance(dataset, Dataset) else load_with_frames(dataset)).videos
    return VideoTestLoader(cfg, videos[comm.get_rank() :: comm.get_world_size()])
