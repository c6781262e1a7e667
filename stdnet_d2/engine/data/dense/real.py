"""Samples cut from the labelled frames of real video, with motion from all of its frames."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from detectron2.config import CfgNode

from ....data.planes import Moment, MomentWindow, aligned
from ....data.scenes import Chance, Crowd, Photo, Sensor, smallness
from ....modeling.dense.loss import IGNORED
from ....structures import BoxTable, Video
from ....video.frames import FrameSource
from ..crops import shrunk
from .sample import STILL_SCORE, Sample, as_objects, sample_of

_SPAN = 128  # frames whose labels one visit uses: video is cheap to read only in order
_CROPS_A_FRAME = 0.5, 128  # at least and at most
_LIVE_FRACTION = 0.25  # of visits, whose references all lie in the past
_STILL_FRACTION = 0.02  # of samples, which are shown without any motion
_MAX_PHOTOS = 1500
_MAX_SLACK = 2.5  # px a side: a large object's box is no looser than a small one's


class RealSamples:
    """Each round visits every span of labelled frames once, and gives about `count` samples."""

    reach = 0  # how many earlier frames `_sample` is given

    def __init__(self, cfg: CfgNode, videos: Sequence[Video], count: int) -> None:
        self.side, self.distances = cfg.INPUT.TRAIN_CROP_SIZE, cfg.MODEL.DENSE.DISTANCES
        self.object_fraction, self.changes = cfg.INPUT.OBJECT_CROP_FRACTION, cfg.INPUT.DENSE
        self.max_side = cfg.INPUT.MAX_FRAME_SIDE
        self.spans: list[tuple[FrameSource, BoxTable, np.ndarray]] = []  # with frames' positions
        for video in videos:
            if (frames := video.frames) is not None:
                known = frames.indices if video.labelled is None else video.labelled
                positions = np.flatnonzero(np.isin(frames.indices, known))
                starts = np.flatnonzero(np.diff(positions // _SPAN)) + 1
                parts = np.split(positions, starts)
                self.spans += [(frames, video.labels, part) for part in parts if len(part)]
        labelled = sum(len(positions) for *_, positions in self.spans)
        self.crops_a_frame = float(np.clip(count / max(labelled, 1), *_CROPS_A_FRAME))

    def __call__(self, chance: Chance) -> Iterator[Sample]:
        while True:
            for span in chance.permutation(len(self.spans)):
                frames, labels, positions = self.spans[int(span)]
                yield from self._visit(frames, labels, positions, chance)

    def photos(self) -> list[Photo]:
        """Some frames, with their objects, for generated scenes to stand on."""
        photos = []
        for frames, labels, positions in self.spans[:: len(self.spans) // _MAX_PHOTOS + 1]:
            ((index, image),) = frames.read([frames.indices[positions[0]]])
            if not (own := labels[labels.frame == index]).ignore.any():
                photos.append(Photo(image, own.xyxy))
        return photos

    def _visit(
        self, frames: FrameSource, labels: BoxTable, positions: np.ndarray, chance: Chance
    ) -> Iterator[Sample]:
        step = chance.one_of([2, 3, 6]) if chance.happens(self.changes.DEGRADED_FRACTION / 2) else 1
        past, future = self.distances[-1], max(self.distances[:-1], default=0)
        first = max(positions[0] - step * past, positions[0] % step)
        indices = frames.indices[first : positions[-1] + step * future + 1 : step]
        wanted = {frames.indices[position] for position in positions}
        colour = self.changes.PAINTED_FRACTION + self.changes.DEGRADED_FRACTION > 0
        window = MomentWindow(self.distances, chance.happens(_LIVE_FRACTION), colour)
        seen: list[tuple[int, int]] = []  # each frame's number and width

        def moments() -> Iterator[Moment]:
            for index, image in frames.read(indices):
                seen.append((index, image.shape[1]))
                yield from window.push(shrunk(image, self.max_side))
            yield from window.finish()

        recent: deque[Moment] = deque(maxlen=self.reach + 1)
        for moment in moments():
            if moment.previous is None:
                recent.clear()
            recent.append(moment)
            index, width = seen[moment.frame.position]
            if index in wanted:
                own = labels[labels.frame == index]
                boxes = own.xyxy * (moment.image.shape[1] / width)
                if self.changes.TIGHT_BOXES:
                    boxes = np.reshape([_tightened(moment.image, box) for box in boxes], (-1, 4))
                objects = np.c_[
                    boxes, np.where(own.ignore, IGNORED, own.class_id), np.ones(len(own))
                ]
                busy = _busy_places(moment)
                for _ in range(math.floor(self.crops_a_frame + chance.random())):
                    yield self._sample(recent, objects, busy, chance)

    def _sample(
        self, recent: Sequence[Moment], objects: np.ndarray, busy: np.ndarray, chance: Chance
    ) -> Sample:
        return self._crop(recent[-1], objects, busy, chance)

    def _crop(
        self, moment: Moment, objects: np.ndarray, busy: np.ndarray, chance: Chance
    ) -> Sample:
        changes, frame_size = self.changes, np.array(moment.image.shape[1::-1])
        zoomed = chance.happens(changes.ZOOMED_FRACTION)
        zoom = changes.ZOOM ** chance.between(-1, 1) if zoomed else 1
        size = np.clip(frame_size * zoom, 1, self.side).astype(int)
        real = objects[objects[:, 4] >= 0]
        if len(real) and chance.happens(self.object_fraction):
            middle = real[chance.integers(len(real)), :4].reshape(2, 2).mean(axis=0)
        else:
            middle = chance.choice(busy) if chance.happens(0.6) else chance.random(2) * frame_size
        corner = middle - chance.uniform(0.1, 0.9, 2) * size / zoom
        corner = np.minimum(corner, frame_size - size / zoom).clip(0).astype(int)

        to_frame = np.diag([1 / zoom, 1 / zoom, 1])
        to_frame[:2, 2] = corner + (1 / zoom - 1) / 2  # OpenCV maps the pixels' centres
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        image, own = (
            cv2.warpAffine(pixels, to_frame[:2], size.tolist(), flags=flags, borderMode=border)
            for pixels in (moment.image, moment.frame.pixels)
        )
        objects = np.c_[(objects[:, :4] - np.tile(corner, 2)) * zoom, objects[:, 4:]]
        others, pose = moment.references, moment.frame.pose
        if chance.happens(_STILL_FRACTION):
            others, objects[:, 5] = [moment.frame] * len(others), STILL_SCORE
        views = {0: image}  # by their distance in time
        times = [other.position - moment.frame.position for other in others]
        for time, other in zip(times, others, strict=True):
            if time:
                views[time] = aligned(other.pixels, pose.to(other.pose) @ to_frame, own).copy()
        if changes.STANDING_SCORE < 1 and any(times):
            shown = [_motion_shown(views, box) for box in objects[:, :4]]
            objects[:, 5] = np.interp(shown, (0.25, 0.75), (changes.STANDING_SCORE, 1))
            objects[:, 5] *= [smallness(max(box[2:4] - box[:2])) for box in objects]
        objects = np.vstack([objects, self._alter(views, chance)])
        return sample_of(views[0], [views[time] for time in times], objects, self.side)

    def _alter(self, views: dict[int, np.ndarray], chance: Chance) -> np.ndarray:
        """Paint objects into the views, or film them anew. Returns the (G, 6) new objects."""
        sightings, floor = [], 10.0
        if chance.happens(self.changes.PAINTED_FRACTION):
            crowd, span = Crowd(chance, views[0], most=12), (min(views), max(views))
            for time, view in views.items():
                sightings += crowd.paint(view, time, np.eye(3), None if time else span)
        if chance.happens(self.changes.DEGRADED_FRACTION):
            sensor = Sensor(chance, views[0].shape[1::-1])
            views |= {time: sensor(view, time) for time, view in views.items()}
            floor += sensor.floor
        return as_objects(sightings, floor)


def _tightened(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The part of a loose box that stands out; on busy ground, simply its middle."""
    left, top, right, bottom = box.clip(0).round().astype(int)
    patch = image[top:bottom, left:right, 1].astype(np.float32)
    if min(patch.shape) < 6:
        return box
    edge = np.r_[patch[0], patch[-1], patch[:, 0], patch[:, -1]]
    contrast = abs(patch - np.median(edge))
    least = contrast.max() / 4
    if abs(edge - np.median(edge)).max() >= least:
        return box + (0.15 * (np.roll(box, 2) - box)).clip(-_MAX_SLACK, _MAX_SLACK)
    x, y, width, height = cv2.boundingRect((contrast > least).astype(np.uint8))
    return np.add((x - 0.5, y - 0.5, x + width + 0.5, y + height + 0.5), (left, top) * 2)


def _motion_shown(views: dict[int, np.ndarray], box: np.ndarray) -> float:
    """The largest change within a box, as a share of the contrast there."""
    left, top, right, bottom = box.clip(0).astype(int)
    patches = [np.atleast_3d(view[top:bottom, left:right])[..., 0] for view in views.values()]
    if not patches[0].size:
        return 0.0
    changes = np.subtract(patches, patches[0], dtype=np.int16)
    return float(np.ptp(changes, axis=(1, 2)).max() / (np.ptp(patches[0]) + 4.0))


def _busy_places(moment: Moment) -> np.ndarray:
    """(n, 2) places that changed the most. Those without a label are the hard negatives."""
    step = max(moment.image.shape) // 96 + 1
    other = moment.references[len(moment.references) // 2]
    change = cv2.absdiff(moment.frame.pixels[::step, ::step], other.pixels[::step, ::step])
    change = np.atleast_3d(change)[..., 0]
    rows, columns = np.nonzero(change >= np.quantile(change, 0.98))
    return np.c_[columns, rows] * step
