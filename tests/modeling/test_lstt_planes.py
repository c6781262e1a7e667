"""LSTT on STDnetDense's planes, and the clips that its second stage learns from."""

import copy
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from fvcore.nn import sigmoid_focal_loss

from stdnet_d2 import load_config
from stdnet_d2.data import BoxTable, Dataset, Video
from stdnet_d2.data.planes import ZERO, PlaneWindow
from stdnet_d2.data.scenes import Chance, Scene
from stdnet_d2.engine.data.dense import build_dense_train_loader
from stdnet_d2.engine.data.dense.generated import scene_sample
from stdnet_d2.engine.detector import pipeline_for
from stdnet_d2.engine.optimizer import build_optimizer
from stdnet_d2.errors import InputError
from stdnet_d2.modeling.dense.loss import IGNORED, NAMELESS, PADDING
from stdnet_d2.modeling.lstt.set_loss import _focal_loss
from stdnet_d2.modeling.targets import Targets
from stdnet_d2.video.frame_files import open_frames

CONFIG = "lstt_planes.yaml"
SMALL = "MODEL.DEVICE cpu INPUT.TRAIN_CROP_SIZE 64 DATALOADER.SHUFFLE_BUFFER_MB 2"
STILLS = "MODEL.LSTT.SHORT_TERM_FRAMES 0 MODEL.LSTT.LONG_TERM_FRAMES 0"


@pytest.mark.parametrize("settings", ["", STILLS], ids=["clips", "single frames"])
def test_generated_samples_reach_every_weight(build, settings):
    model, cfg = build(CONFIG, *f"{SMALL} INPUT.DENSE.GENERATED_FRACTION 1 {settings}".split())
    for parameter in model.parameters():  # some parts start by passing nothing on
        parameter.data += torch.randn_like(parameter) * 0.03
    sum(model(next(iter(build_dense_train_loader(cfg, None)))).values()).backward()
    assert [name for name, p in model.named_parameters() if not 0 < p.grad.norm() < np.inf] == []


def test_a_real_clip_shows_one_place_at_the_stated_distances(tmp_path):
    boxes = [(5 + 2 * n, 30, 4, 4) for n in range(40)]
    for n, box in enumerate(boxes):
        image = cv2.rectangle(np.full((80, 120, 3), 90, np.uint8), box, (255,) * 3, -1)
        cv2.imwrite(str(tmp_path / f"{n:03d}.png"), image)
    video = Video("v", BoxTable.of(range(40), boxes)[[30]], open_frames(tmp_path), labelled=[30])
    plain = " ".join(f"INPUT.DENSE.{x}_FRACTION 0" for x in ("GENERATED", "DEGRADED", "ZOOMED"))
    cfg, seen = load_config(CONFIG, f"{SMALL} {plain} INPUT.DENSE.ANY_COLOUR True".split()), 0
    for batch in islice(build_dense_train_loader(cfg, Dataset("", ("a",), (video,), "")), 6):
        distances = batch["short_distances"].tolist()
        for clip, objects in zip(batch["planes"].numpy(), batch["objects"].numpy(), strict=True):
            box = objects[0, :4]
            if objects[0, 4] == 0 and box.min() > 9 and box.max() < 55:
                looks = np.moveaxis(clip[..., :4, 0].astype(int) - ZERO, 2, 0)
                places = np.array([np.argwhere(abs(x) > 100).mean(0)[::-1] + 0.5 for x in looks])
                np.testing.assert_allclose(places[0], (box[:2] + box[2:]) / 2, atol=0.6)
                moved = np.linalg.norm(places[1:] - places[0], axis=1)
                np.testing.assert_allclose(moved, 2 * np.array(distances), atol=0.6)
                assert len({x.max() > 100 for x in looks}) == 1  # all are recoloured alike
                seen += 1
    assert seen > 5


def test_a_later_frame_of_a_scene_has_the_labels_of_its_own_time():
    scene = Scene(Chance(1), (96, 96))
    first, later = (scene_sample(Chance(0), scene, [1, 2], now).objects for now in (0, 9))
    filmed = np.clip([sighting.box for sighting in scene.film(9, (0, 9))[1]], 0, 96)
    boxes = later[later[:, 4] != PADDING, :4]
    assert len(boxes) and not np.allclose(first, later)
    assert abs(boxes[:, None] - filmed).max(2).min(1).max() < 1e-3


def test_objects_become_targets():
    rows = [[1, 1, 5, 5, NAMELESS, 0.6], [8, 8, 9, 9, IGNORED, 1], [0, 0, 0, 0, PADDING, 0]]
    targets = Targets.of_objects(torch.tensor([rows]))
    assert targets.real.tolist() == [[True, False, False]] and targets.count == 1
    assert targets.touches_ignored(torch.tensor([rows])[:, :2, :4]).tolist() == [[False, True]]


def test_the_focal_loss_is_least_at_the_wanted_score_and_plain_at_0_and_1():
    scores = torch.linspace(0.01, 0.99, 99)
    best = _focal_loss(scores.logit(), torch.full_like(scores, 0.6)).argmin()
    assert scores[best] == pytest.approx(0.6)
    for wanted in torch.zeros(99), torch.ones(99):
        expected = sigmoid_focal_loss(scores.logit(), wanted, alpha=0.25)
        torch.testing.assert_close(_focal_loss(scores.logit(), wanted), expected)


@torch.no_grad()
def test_a_picture_is_seen_as_the_pipeline_sees_a_still(build):
    model, cfg = build(CONFIG, "MODEL.ROI_HEADS.SCORE_THRESH_TEST", 0.0, "TEST.PRECISION", "plain")
    image = Scene(Chance(1), (70, 50)).film(0)[0]
    planes = PlaneWindow(cfg.MODEL.DENSE.DISTANCES, live=True).push(image)[0].pixels[:50, :70]
    inputs = [{"image": torch.from_numpy(x).permute(2, 0, 1)} for x in (image, planes)]
    of_image, of_planes = (output["instances"] for output in model.eval()(inputs))
    torch.testing.assert_close(of_image.pred_boxes.tensor, of_planes.pred_boxes.tensor)

    given = []
    model.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0][0]["image"]))
    list(pipeline_for(cfg, model).run(enumerate([image, 255 - image]), live=True, fps=30))
    np.testing.assert_array_equal(given[0].permute(1, 2, 0), planes)


@pytest.mark.parametrize(
    "setting",
    [
        "INPUT.FORMAT RGB",
        "INPUT.LOCAL_CONTRAST True",
        "MODEL.CLASSES_COMPETE False",
        "MODEL.LSTT.SIGNED_TIME True",
    ],
)
def test_settings_that_planes_rule_out_are_refused(setting):
    with pytest.raises(InputError, match=r"MODEL\.LSTT\.PLANES needs"):
        load_config(CONFIG, setting.split())


def test_a_rate_of_0_freezes_the_backbone_and_its_statistics(build):
    frozen = "INPUT.DENSE.GENERATED_FRACTION 1 SOLVER.LR_FACTORS [['backbone',0.0]]"
    model, cfg = build(CONFIG, *f"{SMALL} {STILLS} {frozen}".split())
    before, optimizer = copy.deepcopy(model.state_dict()), build_optimizer(cfg, model)
    sum(model.train()(next(iter(build_dense_train_loader(cfg, None)))).values()).backward()
    optimizer.step()
    changed = {name for name, now in model.state_dict().items() if not now.equal(before[name])}
    assert {name.split(".")[0] for name in changed} == {"encoder", "decoder", "generator"}
