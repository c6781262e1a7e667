"""Both linkers behind VideoStream, on made-up detector outputs."""

import pytest
import torch
from detectron2.config import get_cfg
from detectron2.structures import Boxes, Instances

from stdnet_d2 import add_stdnet_config
from stdnet_d2.engine.stream import VideoStream, as_table


def stream(method, architecture="STDnet", affinity="correlation"):
    cfg = get_cfg()
    add_stdnet_config(cfg)
    cfg.MODEL.META_ARCHITECTURE = architecture
    cfg.MODEL.LINKING.update(ENABLED=True, METHOD=method, AFFINITY=affinity, SUPPRESSION=True)
    return VideoStream(cfg, live=True)


def output(lefts, scores, size=(60, 200), **fields):
    boxes = Boxes(torch.tensor([[x, 20, x + 8, 28] for x in lefts]).reshape(-1, 4))
    classes = torch.zeros(len(lefts), dtype=torch.int64)
    found = Instances(size, pred_boxes=boxes, scores=torch.tensor(scores), pred_classes=classes)
    for name, values in fields.items():
        found.set(name, torch.tensor(values, dtype=torch.int64))
    return {"instances": found}


def test_any_detector_gets_track_ids_best_first_and_the_table_holds_them():
    video = stream("tracks", "GeneralizedRCNN", "iou")
    for t in range(5):
        video.push(t, output([10 + 2 * t, 150 + 2 * t], [0.4, 0.9]))
    ((_, linked, unlinked),) = video.push(5, output([20], [0.4]))
    assert linked.track_ids.tolist() == as_table(linked, 5).track.tolist() == [2, 1]
    assert linked.pred_boxes.tensor.tolist() == [[160, 20, 168, 28], [20, 20, 28, 28]]
    assert linked.scores.dtype == torch.float32 and linked.image_size == (60, 200)
    assert as_table(unlinked, 5).track.tolist() == [-1]
    assert not len(video.push(6, output([], [], size=(80, 200)))[0].instances)


@pytest.mark.parametrize("method", ["tubelets", "tracks"])
def test_regions_may_be_few_or_none_and_a_box_may_have_none(method):
    video, best = stream(method), []
    for t, count in enumerate([3, 0, 0, 1, 5, 2]):
        lefts, scores, regions = [10, 150], [0.5 if t == 5 else 0.9, 0.1], [-1, count - 1]
        kept = slice(2 if count else 1)
        found = output(lefts[kept], scores[kept], pred_regions=regions[kept])
        (result,) = video.push(t, {**found, "regions": torch.eye(5)[:count]})
        best.append(result.instances[0])
    assert all(found.pred_boxes.tensor[0, 0] == 10 and found.scores > 0.6 for found in best)
