import json
import os
import pickle

import pytest
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import get_cfg
from detectron2.evaluation import inference_on_dataset
from detectron2.modeling import build_model
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import stdnet_d2
from stdnet_d2.cli import main
from stdnet_d2.engine.checkpoints.checkpointer import Checkpointer, read_checkpoint, stored_config
from stdnet_d2.engine.checkpoints.imagenet import detectron2_name
from stdnet_d2.errors import InputError
from stdnet_d2.model_zoo import find_checkpoint, zoo_names

NO_TEST = "DATASETS.TEST", "()"
NARROW_R50 = "MODEL.RESNETS.RES2_OUT_CHANNELS", 16, "MODEL.RESNETS.WIDTH_PER_GROUP", 4


NARROW = "stdnet_st_pp_narrow.yaml"


@pytest.fixture(scope="module")
def with_anchors(train, tmp_path_factory):
    """A checkpoint of the paper's form."""
    folder = tmp_path_factory.mktemp("with_anchors")
    return train(folder, "SOLVER.MAX_ITER", 2, *NO_TEST, config=NARROW)


def scores(folder):
    return json.loads((folder / "inference/scores.json").read_text())


def test_training_learns_and_logs(train, tmp_path):
    mild = "INPUT.COLOR_JITTER", 0.1, "INPUT.OVERLAY_FRACTION", 0.0, "SOLVER.WEIGHT_DECAY", 0.05
    train(
        tmp_path,
        "SOLVER.MAX_ITER",
        150,
        "TEST.RUNTIME",
        "torch",
        "INPUT.OBJECT_CROP_FRACTION",
        0.8,
        *mild,
    )
    assert scores(tmp_path)["bbox"]["APc"] > 30
    events = EventAccumulator(str(tmp_path)).Reload()
    assert events.Scalars("bbox/APc")[-1].value == pytest.approx(scores(tmp_path)["bbox"]["APc"])


def test_a_checkpoint_carries_its_config_classes_and_anchors(with_anchors):
    checkpoint = read_checkpoint(with_anchors / "model_final.pth")
    assert (checkpoint["format_version"], checkpoint["classes"]) == (1, ["vehicle", "bird"])
    anchors = torch.tensor(checkpoint["anchors"])
    assert anchors.min() > 3 and anchors.max() < 16
    cfg = stored_config(with_anchors / "model_final.pth")
    assert (cfg.MODEL.META_ARCHITECTURE, cfg.INPUT.TRAINED_FRAME_SIZE) == ("STDnet", [192, 160])


def score(weights, dataset, folder, *settings):
    named = "MODEL.WEIGHTS", weights, "DATASETS.TEST", dataset, "OUTPUT_DIR", folder
    main(["train", "--eval-only", *map(str, [*named, "TEST.CLASS_AGNOSTIC", True, *settings])])
    return scores(folder)["bbox"]


def test_a_second_scoring_never_mixes_with_the_first(fixed_weights, tiny, tmp_path):
    for dataset in "three", "one":
        score(fixed_weights, tiny / dataset, tmp_path, "TEST.RUNTIME", "torch")
    for folder, videos in ("inference", 1), ("inference_1", 3):
        assert len(list((tmp_path / folder).glob("results/clip*"))) == videos


def test_stock_detectron2_calls_give_the_same_score(fixed_weights, clips, tmp_path):
    weights, val = str(fixed_weights), str(clips / "val")
    assert score(weights, val, tmp_path, "TEST.PRECISION", "plain")["APc"] > 20
    (tmp_path / "config.yaml").write_text(stored_config(weights).dump())
    cfg = get_cfg()
    stdnet_d2.add_stdnet_config(cfg)
    cfg.merge_from_file(str(tmp_path / "config.yaml"))
    cfg.TEST.CLASS_AGNOSTIC = True
    model = build_model(cfg)
    DetectionCheckpointer(model).load(weights)
    loader, evaluator = (
        stdnet_d2.build_video_test_loader(cfg, val),
        stdnet_d2.VideoEvaluator(cfg, val),
    )
    assert (
        inference_on_dataset(model, loader, evaluator)["bbox"]["APc"]
        == scores(tmp_path)["bbox"]["APc"]
    )
    with pytest.raises(InputError, match="out of order"):
        inference_on_dataset(model, list(loader)[::-1], evaluator)


def test_periodic_evaluation_links_and_leaves_the_model_training(run, tiny, tmp_path):
    run("TEST.EVAL_PERIOD", 2, "DATASETS.TEST", tiny / "one", "TEST.RUNTIME", "torch")
    lines = map(json.loads, (tmp_path / "run/metrics.json").read_text().splitlines())
    assert [line["iteration"] for line in lines if "bbox_unlinked/APxs" in line] == [1, 4]


def test_fine_tuning_takes_new_classes_and_anchors(train, with_anchors, tmp_path):
    start = with_anchors / "model_final.pth"
    settings = (
        "DATASETS.MERGE_CLASSES",
        True,
        "MODEL.STDNET.ANCHOR_SIZES",
        [[4, 4], [8, 8], [9, 16]],
    )
    train(
        tmp_path, "MODEL.WEIGHTS", start, "SOLVER.MAX_ITER", 1, *settings, *NO_TEST, config=NARROW
    )
    before, after = read_checkpoint(start), read_checkpoint(tmp_path / "model_final.pth")
    assert (after["classes"], after["anchors"]) == (["object"], [[4, 4], [8, 8], [9, 16]])
    key = "backbone.stem.conv1.weight"
    torch.testing.assert_close(after["model"][key], before["model"][key], atol=0.01, rtol=0)


def test_fine_tuning_from_a_checkpoint_alone_is_a_run_of_its_own(
    with_anchors, clips, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    start = with_anchors / "model_final.pth"
    main(
        [
            "train",
            "MODEL.WEIGHTS",
            str(start),
            "DATASETS.TRAIN",
            str(clips / "val"),
            "SOLVER.MAX_ITER",
            "1",
        ]
    )
    assert (
        read_checkpoint("output/fine_tuned/model_final.pth")["anchors"]
        != read_checkpoint(start)["anchors"]
    )


@pytest.mark.parametrize("name", zoo_names())
def test_a_zoo_model_fine_tunes_onto_other_classes_in_one_command(name, tiny, tmp_path):
    settings = "MODEL.WEIGHTS", name, "DATASETS.TRAIN", tiny / "train", "OUTPUT_DIR", tmp_path
    main(["train", *map(str, settings), "SOLVER.MAX_ITER", "1", "SOLVER.IMS_PER_BATCH", "2"])
    before, after = map(read_checkpoint, (find_checkpoint(name), tmp_path / "model_final.pth"))
    assert after["classes"] == ["vehicle", "bird"] != before["classes"]
    key = next(name for name in before["model"] if name.startswith("backbone."))
    torch.testing.assert_close(after["model"][key], before["model"][key], atol=0.01, rtol=0)


def test_faster_rcnn_pretraining_starts_every_header(train, tmp_path):
    short = "SOLVER.MAX_ITER", 1, "SOLVER.BASE_LR", 0.0, "MODEL.RESNETS.NORM", "BN", *NO_TEST
    train(
        tmp_path / "a",
        "MODEL.WEIGHTS",
        "",
        *short,
        *NARROW_R50,
        config="UAVDT/faster_rcnn_pretrain.yaml",
    )
    start = tmp_path / "a/model_final.pth"
    narrow = "MODEL.RESNETS.STAGE_CHANNELS", [16, 32, 64, 128], "MODEL.STDNET.TRAIN_REGIONS", 1
    train(tmp_path / "b", "MODEL.WEIGHTS", start, *short, *narrow, config="UAVDT/stdnet_st_pp.yaml")
    before, after = (read_checkpoint(tmp_path / f"{run}/model_final.pth")["model"] for run in "ab")
    for stage in range(3):
        conv5 = after[f"roi_heads.headers.{stage}.conv5.2.conv2.weight"]
        assert torch.equal(conv5, before["roi_heads.res5.2.conv2.weight"])


@pytest.mark.parametrize("config", ["UAVDT/fpn_t.yaml", "UAVDT/cascade_fpn_t.yaml"])
def test_the_linker_wraps_stock_detectors(train, tmp_path, val_frames, config):
    small = (
        "MODEL.FPN.OUT_CHANNELS",
        16,
        "MODEL.ROI_BOX_HEAD.FC_DIM",
        16,
        "MODEL.RPN.POST_NMS_TOPK_TEST",
        20,
    )
    settings = "MODEL.WEIGHTS", "", "MODEL.RESNETS.NORM", "BN", "TEST.MAX_FRAMES_PER_VIDEO", 2
    train(tmp_path, "SOLVER.MAX_ITER", 1, *settings, *small, *NARROW_R50, config=config)
    assert "bbox_unlinked" in scores(tmp_path)
    predictor = stdnet_d2.VideoPredictor(tmp_path / "model_final.pth")
    alone = predictor(val_frames[1]).scores
    predictor(val_frames[0])
    assert len(alone) and not torch.equal(predictor(val_frames[1]).scores, alone)


def test_lstts_second_stage_starts_from_its_first_in_mixed_precision(run, tmp_path):
    run("OUTPUT_DIR", tmp_path / "a", "SOLVER.MAX_ITER", 1, config="lstt_lite_images.yaml")
    start = tmp_path / "a/model_final.pth"
    settings = "MODEL.WEIGHTS", start, "SOLVER.AMP.ENABLED", True, "SOLVER.BASE_LR", 1e-4
    run(*settings, "SOLVER.MAX_ITER", 1, config="lstt_lite.yaml")
    before, after = (read_checkpoint(p)["model"] for p in (start, tmp_path / "run/model_final.pth"))
    key = "backbone.stem.conv1.weight"
    assert 0 < (after[key] - before[key]).abs().max() < 1e-3 and len(after) > len(before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (("MODEL.STDNET.REGION_SIZ", 48), "REGION_SIZ"),
        (("MODEL.STDNET.PADDING", "zero"), "choose from batch, strip"),
        (
            ("MODEL.LINKING.METHOD", "tubelets", "MODEL.LINKING.SUPPRESSION", True),
            "SUPPRESSION needs",
        ),
        (("INPUT.MOTION_LAGS", [4, 0]), "whole numbers above 0"),
        (("DATASETS.TEST", "nowhere"), "no such file, folder or dataset"),
        (("DATASETS.TRAIN", "()"), "set DATASETS.TRAIN"),
        (("MODEL.WEIGHTS", "missing.pth"), "neither a checkpoint"),
        (("SOLVER.BASE_LR", 1e30, "SOLVER.MAX_ITER", 9, *NO_TEST), "diverged"),
    ],
)
def test_bad_settings_stop_with_their_cause(train, tmp_path, settings, message):
    with pytest.raises(SystemExit, match=message):
        train(tmp_path, *settings)
    assert not list(tmp_path.glob("*.pth"))


def test_weights_that_do_not_fit_are_refused(train, fixed_weights, tmp_path):
    settings = "MODEL.WEIGHTS", fixed_weights, "TEST.CLASS_AGNOSTIC", True
    with pytest.raises(SystemExit, match="does not fit"):
        train(tmp_path, *settings, "MODEL.STDNET.RPN_CHANNELS", 8, flags=["--eval-only"])
    with pytest.raises(SystemExit, match=r"does not fit.* another form of it"):
        train(tmp_path, *settings, "MODEL.RESNETS.STEM_OUT_CHANNELS", 4)
    advice = "holds STDnetLite, and the config asks for STDnetDense.* without a config file"
    with pytest.raises(SystemExit, match=advice):
        train(tmp_path, *settings, config="stdnet_st_dense.yaml")


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_checkpoints_and_configs_run_no_code(tmp_path):
    marker = tmp_path / "ran"
    torch.save({"model": MakesFolder(marker)}, tmp_path / "a.pth")
    (tmp_path / "a.yaml").write_text(f"SEED: !!python/object/apply:os.mkdir ['{marker}']")
    with pytest.raises(InputError, match=r"a\.pth"):
        stdnet_d2.VideoPredictor(tmp_path / "a.pth")
    with pytest.raises(InputError, match=r"a\.yaml"):
        stdnet_d2.load_config(tmp_path / "a.yaml")
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"model": MakesFolder(marker)}))
    cfg = stdnet_d2.load_config("stdnet_st_lite.yaml", ["MODEL.WEIGHTS", str(tmp_path / "a.pkl")])
    with pytest.raises(InputError, match=r"a\.pkl"):
        stdnet_d2.VideoPredictor(cfg)
    assert not marker.exists()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_weights_in_detectron2s_zoo_format_load(fixed_weights, tmp_path, protocol):
    weights = read_checkpoint(fixed_weights)["model"]
    arrays = {name: tensor.numpy() for name, tensor in weights.items()}
    zoo = {"model": arrays, "__author__": "a zoo"}
    (tmp_path / "zoo.pkl").write_bytes(pickle.dumps(zoo, protocol))
    cfg = stored_config(fixed_weights)
    model = build_model(cfg)
    Checkpointer(model, cfg).load(str(tmp_path / "zoo.pkl"))
    torch.testing.assert_close(dict(model.state_dict()), dict(weights), atol=0, rtol=0)


def test_a_newer_format_is_refused(tmp_path):
    torch.save({"format_version": 2, "model": {}}, tmp_path / "a.pth")
    with pytest.raises(InputError, match="format 2"):
        read_checkpoint(tmp_path / "a.pth")


def test_imagenet_weights_give_torchvisions_features(tmp_path):
    from torchvision.models import resnet50
    from torchvision.models.feature_extraction import create_feature_extractor

    source = resnet50().eval()
    weights = {detectron2_name(k): v for k, v in source.state_dict().items() if "fc." not in k}
    torch.save({"model": weights, "matching_heuristics": True}, tmp_path / "r50.pth")
    cfg = stdnet_d2.load_config("USC-GRAD-STDdb/stdnet_pp.yaml", ["MODEL.DEVICE", "cpu"])
    model = build_model(cfg).eval()
    Checkpointer(model, cfg).start_from(str(tmp_path / "r50.pth"))
    image = torch.randn(1, 3, 32, 32)
    expected = create_feature_extractor(source, ["layer1"])(image)["layer1"]
    torch.testing.assert_close(
        model.backbone.res2(model.backbone.stem(image)), expected, atol=1e-4, rtol=1e-4
    )
    assert torch.equal(
        model.roi_heads.headers[2].conv5[0].shortcut.weight, source.layer4[0].downsample[0].weight
    )
