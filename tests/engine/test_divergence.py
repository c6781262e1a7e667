import math

import pytest
import torch
from detectron2.engine import HookBase

from stdnet_d2 import load_config
from stdnet_d2.engine.checkpoints.checkpointer import not_finite, read_checkpoint
from stdnet_d2.engine.trainer import Trainer


def nan_loss(model):
    model.register_forward_hook(lambda _, __, losses: {**losses, "loss_x": torch.tensor(math.nan)})


def nan_gradient(model):
    next(model.parameters()).register_hook(lambda gradient: gradient * math.nan)


def nan_pixels(model):
    def spoil(_, inputs):
        inputs[0][1]["image"] = inputs[0][1]["image"] * math.nan

    model.register_forward_pre_hook(spoil)


def nan_statistics(model):
    next(b for name, b in model.named_buffers() if "running_var" in name).fill_(math.nan)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (nan_loss, r"loss_x is nan\. The batch held clip frame 0, clip frame 1\."),
        (nan_gradient, r"the gradient of \S+ is not finite\. The batch held clip frame 0, clip"),
        (nan_pixels, r"not finite in clip frame 1\."),
        (nan_statistics, r"running_var is no longer finite"),
    ],
)
def test_a_nan_stops_training_with_its_cause_and_is_never_saved(
    run, tiny, tmp_path, monkeypatch, spoil, message
):
    def name_frames(_, inputs):
        for number, sample in enumerate(inputs[0]):
            sample["source"] = f"clip frame {number}"

    def before_step(trainer):
        if trainer.iter == 2:
            trainer.model.register_forward_pre_hook(name_frames)
            spoil(trainer.model)

    monkeypatch.setattr(Trainer, "before_step", before_step)
    with pytest.raises(SystemExit, match=f"diverged at iteration 2: .*{message}"):
        run("SOLVER.MAX_ITER", 3, "DATASETS.TEST", tiny / "one")
    (saved,) = (tmp_path / "run").glob("*.pth")
    assert not not_finite(read_checkpoint(saved)["model"])
    assert not (tmp_path / "run/inference").exists()


@pytest.mark.parametrize("bad_step", [1, 3], ids=["midway", "last"])
def test_losses_read_a_step_late_as_on_a_gpu_never_reach_the_weights(command, bad_step):
    class Spoiling(HookBase):
        def before_step(self):
            if self.trainer.iter == bad_step:
                self.weights = [p.detach().clone() for p in self.trainer.model.parameters()]
                nan_gradient(self.trainer.model)

    settings = command("SOLVER.CHECKPOINT_PERIOD", 100, config=None)[1:]
    trainer, hook = Trainer(load_config("stdnet_st_lite.yaml", settings)), Spoiling()
    start = next(trainer.model.parameters()).detach().clone()
    trainer._trainer.reads_late = True
    trainer.register_hooks([hook])
    with pytest.raises(FloatingPointError, match="gradient"):
        trainer.train()
    assert trainer.iter == min(bad_step + 1, 3) and not torch.equal(start, hook.weights[0])
    assert all(map(torch.equal, trainer.model.parameters(), hook.weights))
