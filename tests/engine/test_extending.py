import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from detectron2.config import get_cfg
from detectron2.engine import DefaultTrainer

import stdnet_d2
from stdnet_d2.engine.checkpoints.checkpointer import stored_config
from stdnet_d2.errors import InputError

ROOT = Path(__file__).parents[2]


def test_the_page_on_extending_runs(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny / "train", "my/train")
    page = {"__name__": "page"}
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
    exec("\n".join(blocks), page)
    assert isinstance(page["trainer"], DefaultTrainer)
    assert len(page["trainer"].data_loader.dataset.stream.augmentations) == 2
    assert json.loads(Path("output/plain/metrics.json").read_text())["weight_norm"] > 0
    assert stored_config("output/plain/model_final.pth").MODEL.PLAIN.WIDTH == 8

    resume = "--resume OUTPUT_DIR output/plain SOLVER.MAX_ITER 3 INPUT.MAX_ROTATION 5"
    monkeypatch.setattr(sys, "argv", ["script", *resume.split()])
    stdnet_d2.train_main(page["Trainer"], page["add_config"])
    assert stored_config("output/plain/model_final.pth").INPUT.MAX_ROTATION == 5
    assert "weight_norm" in Path("output/plain/metrics.json").read_text().splitlines()[-1]


def test_train_net_trains_and_scores(command, tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", command("DATASETS.TEST", tiny / "one"))
    runpy.run_path(str(ROOT / "train_net.py"), run_name="__main__")
    assert "AP50xs" in capsys.readouterr().out and (tmp_path / "run/model_final.pth").exists()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("INPUT.MIN_SIZE_TRAIN", (640,)),
        ("INPUT.MIN_SIZE_TEST", 800),  # Detectron2's default, but asked for
        ("INPUT.CROP.ENABLED", True),
        ("MODEL.ANCHOR_GENERATOR.SIZES", [[8]]),
        ("MODEL.FPN.OUT_CHANNELS", 8),
        ("MODEL.MASK_ON", True),
        ("MODEL.ROI_HEADS.NUM_CLASSES", 7),
        ("TEST.AUG.ENABLED", True),
        ("DATALOADER.SAMPLER_TRAIN", "RepeatFactorTrainingSampler"),
        ("DATALOADER.FILTER_EMPTY_ANNOTATIONS", True),
        ("SOLVER.NESTEROV", True),
        ("SOLVER.STEPS", (2,)),
    ],
)
def test_a_standard_key_without_effect_is_refused(run, key, value):
    with pytest.raises(SystemExit, match=key):
        run(key, value)


def test_scoring_refuses_them_too(run, tiny, fixed_weights):
    settings = "MODEL.WEIGHTS", fixed_weights, "DATASETS.TEST", tiny / "one"
    with pytest.raises(SystemExit, match=r"MIN_SIZE_TEST is 600.*INPUT\.SCALE"):
        run(*settings, "INPUT.MIN_SIZE_TEST", 600, flags=["--eval-only"], config=None)


def test_a_key_is_honoured_by_reading_it_and_its_checkpoint_then_trains_anywhere(tiny, tmp_path):
    class Augmenting(stdnet_d2.Trainer):
        def build_hooks(self):
            self.augments = self.cfg.TEST.AUG.ENABLED
            return super().build_hooks()

    cfg = get_cfg()
    stdnet_d2.add_stdnet_config(cfg)
    cfg.merge_from_file(str(ROOT / "configs/lstt_lite_images.yaml"))
    cfg.DATASETS.TRAIN, cfg.OUTPUT_DIR = (str(tiny / "train"),), str(tmp_path)
    cfg.TEST.AUG.ENABLED = True
    cfg.freeze()
    with pytest.raises(InputError, match=r"TEST\.AUG\.ENABLED"):
        stdnet_d2.Trainer(cfg)
    trainer = Augmenting(cfg)
    trainer.checkpointer.save("theirs")
    cfg = stored_config(tmp_path / "theirs.pth")
    cfg.OUTPUT_DIR = str(tmp_path)
    assert stdnet_d2.Trainer(cfg).cfg.TEST.AUG.ENABLED


def test_precise_batch_norm_is_honoured(run, tmp_path):
    def statistics(folder, *settings):
        run("OUTPUT_DIR", tmp_path / folder, "SOLVER.MAX_ITER", 1, *settings)
        weights = torch.load(tmp_path / folder / "model_final.pth")["model"]
        return next(value for name, value in weights.items() if "running_var" in name)

    precise = statistics("a", "TEST.PRECISE_BN.ENABLED", True, "TEST.PRECISE_BN.NUM_ITER", 2)
    assert not torch.allclose(precise, statistics("b"))


# Other packages set filters of their own as they load, so it notes who makes each call.
_USE_THE_LIBRARY = """
import logging, os, signal, sys, warnings
import numpy, torch

calls, filters = [], []

def watch(owner, name, note):
    original = getattr(owner, name)
    def watched(*arguments, **options):
        result = original(*arguments, **options)
        if sys._getframe(1).f_globals["__name__"].startswith("stdnet_d2"):
            note(name)
        return result
    setattr(owner, name, watched)

for name in "filterwarnings", "simplefilter":  # inside catch_warnings they leave nothing behind
    watch(warnings, name, lambda _: filters.append(warnings.filters[0]))
for owner, name in (logging.Logger, "addFilter"), (signal, "signal"), (torch, "set_num_threads"):
    watch(owner, name, calls.append)
sys.addaudithook(lambda event, on: event == "ctypes.dlsym" and calls.append(on[1]))

def changes():
    lasting = [each for each in filters if each in warnings.filters]
    return lasting, {"addFilter", "signal", "set_num_threads", "mallopt"} & set(calls)

import stdnet_d2
stdnet_d2.Trainer(stdnet_d2.load_config("stdnet_st_lite.yaml", sys.argv[2:])).train()
stdnet_d2.VideoPredictor(sys.argv[1], runtime="torch")(numpy.zeros((64, 64, 3), "uint8"))
assert changes() == ([], set()), changes()
stdnet_d2.host.prepare_process()
assert all(changes()) and ("mallopt" in calls or sys.platform != "linux")
"""


def test_the_library_leaves_its_host_alone(command, fixed_weights):
    settings = command("SOLVER.MAX_ITER", 1, config=None)[1:]
    program = [sys.executable, "-c", _USE_THE_LIBRARY, fixed_weights, *settings]
    done = subprocess.run(program, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
