import cv2
import numpy as np
import pytest

from stdnet_d2.inference import Pipeline, Settings
from stdnet_d2.linking import FrameDetections


def find_squares(inputs, live):
    """A detector of white squares, which is surest of those with a side of 8 px."""
    for prepared in inputs:
        bright = (prepared.make_pixels()[..., 0] > 200).astype(np.uint8)
        blobs = cv2.connectedComponentsWithStats(bright)[2][1:, :4].astype(np.float32)
        scores = 0.9 * np.exp(-abs(np.log(blobs[:, 2] / 8)))
        boxes = np.hstack([blobs[:, :2], blobs[:, :2] + blobs[:, 2:]])
        yield prepared.found(FrameDetections(boxes, scores, np.zeros(len(blobs), np.int64)))


@pytest.fixture
def squares():
    """Makes pipelines around that detector, from values of `Settings`."""
    return lambda **values: Pipeline(Settings(**{"classes": ("square",), **values}), find_squares)


@pytest.fixture
def film():
    """Makes frames in which a white square moves right by a quarter of its side."""

    def frames(count, size=(160, 120), side=8):
        video = np.full((count, size[1], size[0], 3), 40, np.uint8)
        for t, frame in enumerate(video):
            left = (8 + t % 40) * side // 4
            frame[2 * side : 3 * side, left : left + side] = 255
        return list(video)

    return frames


@pytest.fixture(scope="session")
def dense(tmp_path_factory):
    """A checkpoint of STDnetDense with two classes and seeded weights, and its ONNX file."""
    import torch
    from detectron2.modeling import build_model

    from stdnet_d2 import load_config
    from stdnet_d2.cli import main
    from stdnet_d2.data.scenes import Chance
    from stdnet_d2.engine.checkpoints.checkpointer import Checkpointer
    from stdnet_d2.engine.data.dense.generated import generated_sample

    folder = tmp_path_factory.mktemp("dense")
    classes = "MODEL.ROI_HEADS.NUM_CLASSES", "2", "DATASETS.CLASSES", "['bird', 'drône']"
    place = "OUTPUT_DIR", str(folder), "MODEL.DEVICE", "cpu"
    cfg = load_config("stdnet_st_dense.yaml", [*classes, *place, "TEST.SCORE_THRESHOLD", "0.3"])
    torch.manual_seed(0)
    model = build_model(cfg)
    samples = [generated_sample(Chance(seed), 64, model.distances).planes for seed in range(8)]
    with torch.no_grad():
        for _ in range(25):  # so that each norm has its layer's statistics
            logits = model.maps(torch.from_numpy(np.stack(samples)))[:, 0]
        model.head.locate.weight[0] /= logits.std()
        model.head.locate.bias[0] = -3 - (logits.mean() - model.head.locate.bias[0]) / logits.std()
    Checkpointer(model, cfg).save("model")
    main(["export", "--model", str(folder / "model.pth"), "--output", str(folder / "model.onnx")])
    return folder / "model.pth", folder / "model.onnx"
