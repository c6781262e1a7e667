"""The pipeline's source and inputs for a whole dataset, as a Detectron2 test loader."""

from collections.abc import Iterator, Sequence

from detectron2.config import CfgNode
from detectron2.utils import comm

from ..data.selection import load_with_frames
from ..inference import Settings
from ..inference.inputs import prepare
from ..inference.records import Prepared
from ..structures import Dataset, Video
from ..video.frames import FrameSource
from .data.batches import ModelInput
from .model_io import model_inputs


class VideoTestLoader:
    """Every frame of each video, labelled or not, in order, one a batch.

    An input has Detectron2's "image", "height" and "width", and "video" and "frame_id".
    """

    def __init__(self, cfg: CfgNode, videos: Sequence[Video]) -> None:
        self.cfg, self.settings = cfg, Settings.of_config(cfg)
        self.videos = {video.name: video.frames for video in videos if video.frames is not None}

    def __len__(self) -> int:
        return sum(len(self._indices(frames)) for frames in self.videos.values())

    def __iter__(self) -> Iterator[list[ModelInput]]:
        for name, frames in self.videos.items():
            inputs, again = self._prepared(frames), self._prepared(frames)
            for given in model_inputs(inputs, self.cfg, self.cfg.TEST.LIVE, again):
                yield [{**given, "video": name}]

    def _indices(self, frames: FrameSource) -> Sequence[int]:
        return frames.indices[: self.cfg.TEST.MAX_FRAMES_PER_VIDEO or None]

    def _prepared(self, frames: FrameSource) -> Iterator[Prepared]:
        yield from prepare(
            frames.read(self._indices(frames)), self.settings, live=self.cfg.TEST.LIVE
        )


def build_video_test_loader(cfg: CfgNode, dataset: str | Dataset) -> VideoTestLoader:
    """This process's share of a dataset: whole videos, because linking needs every frame."""
    videos = (dataset if isinstance(dataset, Dataset) else load_with_frames(dataset)).videos
    return VideoTestLoader(cfg, videos[comm.get_rank() :: comm.get_world_size()])
