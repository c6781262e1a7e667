"""Every kind of model that 0.2.0 could train gives the detections that it gave there.

detections_of_0_2_0.json holds what `detections` returned when run with that version.
"""

import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from detectron2.modeling import build_model

from stdnet_d2 import load_config

SWITCHES = {
    "cells": "MODEL.STDNET.HEAD cells",
    "coarse": "MODEL.STDNET.COARSE_CHANNELS 8",
    "crowds": "MODEL.STDNET.CROWDS True MODEL.STDNET.MAX_REGIONS 2",
    "light": "MODEL.STDNET.LIGHT_STEM True",
    "motion": "INPUT.MOTION_LAGS [2]",
    "contrast": "INPUT.LOCAL_CONTRAST True",
}
SOME = [(), *((name,) for name in SWITCHES), (*SWITCHES,), (*SWITCHES,)[1:]]
CASES = {
    "+".join(["stdnet", *names]): ("stdnet_st_pp_narrow.yaml", " ".join(map(SWITCHES.get, names)))
    for names in SOME
} | {
    f"lstt, selection {on}": ("lstt_lite.yaml", f"MODEL.LSTT.QUERY_SELECTION {on}")
    for on in (True, False)
}


def detections(config, settings):
    """The best five boxes and scores, under weights that follow from their names in 0.2.0."""
    fixed = "MODEL.DEVICE cpu MODEL.ROI_HEADS.NUM_CLASSES 2 MODEL.ROI_HEADS.SCORE_THRESH_TEST 0.0"
    model = build_model(load_config(config, f"{fixed} {settings}".split())).eval()
    weights = {}
    for name, value in model.state_dict().items():
        name = re.sub(r"^aggregation\.layers\.0", "aggregation", name)
        noise = np.random.RandomState(zlib.crc32(name.encode())).normal(size=value.shape)
        if name.endswith(("anchor_sizes", "num_batches_tracked")):
            weights[name] = value
        elif value.dim() > 1:
            weights[name] = torch.tensor(noise / value[0].numel() ** 0.5)
        else:
            weights[name] = torch.tensor(noise / 10 + name.endswith(("weight", "running_var")))
    model.load_state_dict(weights)
    pixels = np.random.RandomState(0).randint(256, size=(len(model.normalizer.scale), 64, 96))
    with torch.no_grad():
        found = model([{"image": torch.tensor(pixels, dtype=torch.uint8)}])[0]["instances"]
    return len(found), torch.column_stack([found.pred_boxes.tensor, 100 * found.scores])[:5]


@pytest.mark.parametrize("case", CASES)
def test_the_detections_are_unchanged(case):
    stored = json.loads(Path(__file__).with_name("detections_of_0_2_0.json").read_text())[case]
    count, rows = detections(*CASES[case])
    assert count == stored["count"]
    torch.testing.assert_close(rows, torch.tensor(stored["rows"]), atol=5e-3, rtol=0)
