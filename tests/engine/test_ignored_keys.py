"""Our own keys are honoured or refused. Detectron2's are in test_extending.py."""

import pytest

from stdnet_d2 import Trainer, load_config
from stdnet_d2.engine.checkpoints.checkpointer import stored_config
from stdnet_d2.engine.detector import load_torch_pipeline
from stdnet_d2.errors import InputError

DENSE, LITE, LSTT = "stdnet_st_dense.yaml", "stdnet_st_lite.yaml", "lstt_lite_images.yaml"


@pytest.fixture
def config(tiny, tmp_path):
    places = ["DATASETS.TRAIN", str(tiny / "train"), "OUTPUT_DIR", str(tmp_path)]
    return lambda file, settings="": load_config(file, [*places, *settings.split()])


@pytest.mark.parametrize(
    ("file", "setting"),
    [
        (DENSE, "INPUT.COLOR_JITTER 0.6"),  # a value that another shipped config has
        (DENSE, "INPUT.OVERLAY_FRACTION 0.1"),
        (DENSE, "MODEL.STDNET.MAX_REGIONS 5"),
        (DENSE, "MODEL.RESNETS.STAGE_BLOCKS [1,1,1,1]"),
        (DENSE, "MODEL.LSTT.SAMPLER random"),
        (DENSE, "MODEL.LINKING.LENGTH 8"),
        (LITE, "INPUT.DENSE.ZOOM 2.0"),
        (LITE, "MODEL.DENSE.DISTANCES [1,2]"),
        (LITE, "MODEL.STDNET.NUM_ANCHORS 5"),
        (LSTT, "MODEL.STDNET.RCN_CHANNELS 4"),
    ],
)
def test_a_key_that_the_model_has_no_use_for_is_refused(config, tiny, file, setting):
    with pytest.raises(InputError, match=f"{setting.split()[0]} is .*remove it"):
        Trainer(config(file, f"{setting} DATASETS.TEST {tiny / 'one'}"))


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        (DENSE, "INPUT.DENSE.STANDING_SCORE 0.7 MODEL.LINKING.UNCLEAR_CLASS other"),
        (DENSE, "TEST.SCORE_THRESHOLD 0.3 TEST.LIVE True TEST.RUNTIME torch INPUT.SCALE 2"),
        (LITE, "INPUT.COLOR_JITTER 0.1 MODEL.LINKING.METHOD tubelets MODEL.LINKING.LENGTH 8"),
        ("lstt_lite.yaml", "MODEL.LSTT.SHORT_TERM_FRAMES 0 MODEL.LSTT.LONG_TERM_FRAMES 0"),
    ],
)
def test_keys_that_act_later_or_ask_for_nothing_are_taken(config, file, settings):
    Trainer(config(file, f"{settings} MODEL.WEIGHTS ''"))


def test_a_checkpoint_with_a_key_that_was_ignored_still_detects_and_trains(config, tmp_path):
    trainer = Trainer(config(DENSE))
    trainer.cfg.INPUT.COLOR_JITTER, trainer.cfg.MODEL.STDNET.MAX_REGIONS = 0.25, 7
    trainer.checkpointer.save("earlier")
    load_torch_pipeline(path := tmp_path / "earlier.pth")
    assert Trainer(stored_config(path)).cfg.INPUT.COLOR_JITTER == 0.25
    with pytest.raises(InputError, match="MAX_REGIONS is 8"):
        load_torch_pipeline(path, ["MODEL.STDNET.MAX_REGIONS", "8"])
