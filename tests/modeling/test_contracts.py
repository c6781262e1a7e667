"""What a Detectron2 user expects of registered models and parts."""

import json

import pytest
import torch
import torch.nn.functional as F
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import COCOEvaluator, inference_on_dataset
from detectron2.layers import Conv2d, ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone, ROIHeads, build_backbone, build_model
from torch import nn

from stdnet_d2 import load_config
from stdnet_d2.errors import InputError
from stdnet_d2.inference.references import ReferenceSampler
from stdnet_d2.modeling.lstt.window import with_references
from stdnet_d2.modeling.tuning import tune_for_inference

NARROW, LITE, LSTT = "stdnet_st_pp_narrow.yaml", "stdnet_st_lite.yaml", "lstt_lite.yaml"
MODELS = pytest.mark.parametrize("config", [NARROW, LITE, LSTT])
EVERY_BOX = "MODEL.ROI_HEADS.SCORE_THRESH_TEST", 0.0, "MODEL.STDNET.REGION_SCORE_THRESH", 0.0
BY_CLASS = "MODEL.STDNET.BOXES_BY_CLASS True MODEL.CLASSES_COMPETE False"
RCNN = "MODEL.META_ARCHITECTURE GeneralizedRCNN MODEL.BACKBONE.NAME build_staged_resnet_backbone"


@BACKBONE_REGISTRY.register()
class PatchBackbone(Backbone):
    """A user's own: other names, another order, and sides that must divide by 8."""

    size_divisibility = 8

    def __init__(self, cfg, input_shape):
        super().__init__()
        self.patches = Conv2d(input_shape.channels, 12, 4, 4, activation=F.relu_)
        self.merge = nn.Conv2d(12, 20, 2, 2)

    def forward(self, images):
        assert not any(side % 8 for side in images.shape[2:])
        fine = self.patches(images)
        coarse = self.merge(fine)
        return {"coarse": coarse, "fine": fine + F.interpolate(coarse[:, :12], scale_factor=2)}

    def output_shape(self):
        return {"fine": ShapeSpec(12, stride=4), "coarse": ShapeSpec(20, stride=8)}


def assert_trains_and_detects(model, sample, precision="fp32"):
    inputs = [sample([[20, 20, 31, 29], [40, 8, 48, 17]], size=61) for _ in range(2)]
    inputs[0]["instances"].gt_classes[1] = 1
    for x in inputs:
        x |= {"references": [x["image"].roll(n, 2) for n in (1, 9)], "short_distances": (1,)}
    sum(model(inputs).values()).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())
    with torch.no_grad():
        found = tune_for_inference(model.eval(), precision)(inputs)[0]["instances"]
    assert len(found) and found.image_size == (61, 61)
    return found


@MODELS
def test_the_stock_evaluator_scores_the_frames_of_a_video(build, config, tmp_path):
    model, cfg = build(config, *EVERY_BOX)
    images = torch.randint(256, (3, 3, 48, 64), dtype=torch.uint8)

    def loader():
        inputs = [{"image": x, "image_id": n, "frame_id": n} for n, x in enumerate(images)]
        if sampler := ReferenceSampler.for_config(cfg):
            inputs = with_references(inputs, sampler, live=False)
        return [[frame] for frame in inputs]

    # Each frame's one label is the model's own best box.
    with torch.no_grad():
        best = [model.eval()(batch)[0]["instances"][:1] for batch in loader()]
    labels = []
    for number, found in enumerate(best):
        x1, y1, x2, y2 = found.pred_boxes.tensor[0].tolist()
        box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": 50, "iscrowd": 0}
        kind = found.pred_classes.item()
        labels.append({"id": number + 1, "image_id": number, "category_id": kind, **box})
    coco = {"info": {}, "images": [{"id": n} for n in range(3)], "annotations": labels}
    coco["categories"] = [{"id": 0, "name": "a"}, {"id": 1, "name": "b"}]
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    name = f"own boxes of {config}"
    DatasetCatalog.register(name, list)
    MetadataCatalog.get(name).json_file = str(tmp_path / "labels.json")
    evaluator = COCOEvaluator(name, use_fast_impl=False, max_dets_per_image=100)
    assert inference_on_dataset(model, loader(), evaluator)["bbox"]["AP75"] > 10


@MODELS
def test_a_users_backbone_fits(build, sample, config):
    model, _ = build(config, *EVERY_BOX, "MODEL.BACKBONE.NAME", "PatchBackbone")
    assert_trains_and_detects(model, sample, "bf16")


@torch.no_grad()
def test_stdnet_runs_on_detectron2s_feature_pyramid(build, sample):
    stages = "['res2','res3','res4','res5']"
    fpn = f"""MODEL.BACKBONE.NAME build_resnet_fpn_backbone MODEL.RESNETS.DEPTH 18
        MODEL.RESNETS.RES2_OUT_CHANNELS 64 MODEL.FPN.OUT_CHANNELS 16
        MODEL.RESNETS.OUT_FEATURES {stages} MODEL.FPN.IN_FEATURES {stages}"""
    model = tune_for_inference(build(NARROW, *EVERY_BOX, *fpn.split())[0].eval(), "bf16")
    assert len(model([sample(size=61)])[0]["instances"])


@pytest.mark.parametrize("settings", [BY_CLASS, "MODEL.ROI_BOX_HEAD.POOLER_TYPE ROIPool"])
def test_faster_r_cnns_pooling_and_boxes_by_class(build, sample, settings):
    assert_trains_and_detects(build(NARROW, *EVERY_BOX, *settings.split())[0], sample)


@torch.no_grad()
def test_each_class_gets_its_own_box(build, sample):
    model, _ = build(NARROW, *EVERY_BOX, *BY_CLASS.split())
    model.roi_heads.headers[-1].bbox_pred.bias[6] = 15  # class 1: e times as wide
    found = model.eval().search(model.normalizer([sample()["image"]])).candidates
    widths, kind = found.boxes[:, 2] - found.boxes[:, 0], found.probabilities.argmax(1)
    assert (widths[kind == 1] / widths[kind == 0]).median() == pytest.approx(torch.e, rel=0.01)


@pytest.mark.parametrize("settings", ["", BY_CLASS])
def test_the_cascade_works_in_a_stock_r_cnn(build, sample, settings):
    stock = f"{RCNN} MODEL.PROPOSAL_GENERATOR.NAME RPN MODEL.RESNETS.STAGE_BLOCKS [1,1,1,1]"
    model, _ = build(NARROW, *f"{stock} MODEL.LINKING.ENABLED False {settings}".split())
    assert isinstance(model.roi_heads, ROIHeads)
    assert_trains_and_detects(model, sample)


def test_stdnets_backbone_gives_what_it_declares(build):
    backbone = build(NARROW)[0].backbone
    found = {name: x.shape[1:] for name, x in backbone(torch.ones(2, 3, 32, 32)).items()}
    declared = backbone.output_shape().items()
    assert found == {name: (s.channels, 32 // s.stride, 32 // s.stride) for name, s in declared}


@pytest.mark.parametrize(
    ("config", "settings", "message"),
    [
        (NARROW, "MODEL.ROI_HEADS.NAME StandardROIHeads", "not StandardROIHeads"),
        (NARROW, "MODEL.PROPOSAL_GENERATOR.NAME RPN", "needs RegionRPN, not RPN"),
        (NARROW, RCNN, "RegionRPN needs STDnet"),
        (NARROW, "MODEL.BACKBONE.NAME build_staged_resnet_backbone", "stride 4"),
        (NARROW, "MODEL.ROI_HEADS.IN_FEATURES ['p2']", "IN_FEATURES"),
        (NARROW, "MODEL.ROI_BOX_HEAD.POOLER_TYPE ROIAlignRotated", "POOLER_TYPE"),
        (NARROW, "MODEL.STDNET.BOXES_BY_CLASS True", "CLASSES_COMPETE False"),
        (LSTT, "MODEL.LSTT.LEVELS 1", "gives 2 feature maps"),
        ("UAVDT/fpn_t.yaml", "MODEL.PROPOSAL_GENERATOR.NAME RPN", "needs IgnoreAwareRPN"),
    ],
)
def test_parts_that_cannot_work_together_are_refused_by_name(build, config, settings, message):
    with pytest.raises(InputError, match=message), torch.device("meta"):
        build(config, *settings.split())


def test_the_papers_model_ignores_no_key_of_the_lite_one(build):
    model, cfg = build(NARROW, "MODEL.STDNET.CROWDS", True)
    assert type(model).__name__ == cfg.MODEL.META_ARCHITECTURE == "STDnetLite"
    cfg.MODEL.META_ARCHITECTURE = "STDnet"
    with pytest.raises(InputError, match=r"CROWDS needs MODEL\.META_ARCHITECTURE STDnetLite"):
        build_model(cfg)


@pytest.mark.parametrize("affinity", ["iou", "correlation"])
def test_regions_are_described_only_for_correlation(build, sample, affinity):
    linking = "MODEL.LINKING.AFFINITY", affinity, "MODEL.LINKING.SUPPRESSION", False
    (output,) = build(NARROW, *linking)[0].eval()([sample()])
    assert ("regions" in output) == (affinity == "correlation")


@pytest.mark.parametrize("bottleneck", ["False", "True"])
def test_a_stage_may_halve_its_map_and_keep_its_width(bottleneck):
    settings = "MODEL.RESNETS.STAGE_CHANNELS", "[16,32,32]", "MODEL.RESNETS.BOTTLENECK", bottleneck
    backbone = build_backbone(load_config(LSTT, settings), ShapeSpec(channels=3)).eval()
    assert backbone(torch.rand(1, 3, 64, 64))["res4"].shape == (1, 32, 4, 4)
