import errno
import json
import math
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from stdnet_d2 import load_config
from stdnet_d2.cli import main
from stdnet_d2.engine import clock
from stdnet_d2.engine.checkpoints.checkpointer import read_checkpoint
from stdnet_d2.engine.folder import claimed
from stdnet_d2.engine.trainer import Trainer

RESUME = {"flags": ["--resume"]}


def optimizer(path):
    return read_checkpoint(path)["trainer"]["_trainer"]["optimizer"]


def assert_finished(folder, steps=4):
    assert optimizer(folder / "model_final.pth")["state"][0]["step"] == steps
    assert (folder / "last_checkpoint").read_text() == "model_final.pth"
    assert not list(folder.rglob(".*.partial*"))
    for line in (folder / "metrics.json").read_text().splitlines():
        json.loads(line)


@pytest.mark.parametrize(
    ("about_to_appear", "resumed"),
    [
        ("model_0000001.pth", "starting at the beginning"),
        ("last_checkpoint", "model_0000001.pth, after 2 steps"),
        ("model_0000003.pth", "model_0000001.pth, after 2 steps"),
        ("model_final.pth", "model_0000003.pth, after 4 steps"),
    ],
)
def test_a_killed_run_resumes_from_its_last_whole_checkpoint(
    command, in_processes, tmp_path, capsys, about_to_appear, resumed
):
    fault = f"""
        from pathlib import Path
        before(Path, "replace", lambda _, to: to.name == "{about_to_appear}" and send(9))
    """
    (killed,) = in_processes(command(), fault)
    folder = tmp_path / "run"
    assert killed.status == -signal.SIGKILL and list(folder.glob(".*.partial*"))
    with (folder / "metrics.json").open("a") as metrics:
        metrics.write('{"half a li')
    main(["train", "--resume", "OUTPUT_DIR", str(folder)])
    assert resumed in capsys.readouterr().out
    assert_finished(folder)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_after_the_step(command, in_processes, run, tmp_path, number):
    # Twice, as when a terminal sends it and a launcher passes it on.
    fault = (
        f"before(Trainer, 'run_step', lambda t: t.iter == 2 and [send({number}), send({number})])"
    )
    (stopped,) = in_processes(command(), fault)
    assert stopped.status == 128 + number
    assert "--resume" in stopped.output and "Traceback" not in stopped.output
    assert optimizer(tmp_path / "run/model_0000002.pth")["state"][0]["step"] == 3
    run(**RESUME)
    assert_finished(tmp_path / "run")


def test_a_signal_does_not_wait_for_an_evaluation(command, in_processes, tiny, tmp_path):
    fault = """
        from stdnet_d2 import VideoEvaluator
        before(VideoEvaluator, "process", lambda *_: send(signal.SIGTERM))
    """
    settings = "TEST.EVAL_PERIOD", 1, "DATASETS.TEST", tiny / "one"
    (stopped,) = in_processes(command(*settings), fault)
    assert stopped.status == 143 and (tmp_path / "run/model_0000000.pth").exists()
    assert not (tmp_path / "run/inference").exists()


def test_a_full_disk_is_named_and_costs_no_checkpoint(run, tmp_path, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, data):
        if "model_0000003" not in path.name:
            return write(path, data)
        write(path, data[:1000])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        with pytest.raises(SystemExit, match=r"disk is full.*run/model_0000003.pth.*--resume"):
            run()
    assert [path.name for path in (tmp_path / "run").glob("*.pth")] == ["model_0000001.pth"]
    run(**RESUME)
    assert_finished(tmp_path / "run")


def test_a_damaged_checkpoint_is_passed_over_but_never_started_over(run, tmp_path, capsys):
    run("SOLVER.MAX_ITER", 3)
    folder = tmp_path / "run"
    os.truncate(folder / "model_final.pth", 5000)
    run("SOLVER.MAX_ITER", 3, **RESUME)
    assert "Passing over" in capsys.readouterr().out
    assert_finished(folder, 3)
    for path in folder.glob("*.pth"):
        os.truncate(path, 5000)
    with pytest.raises(SystemExit, match="each of its checkpoints is damaged"):
        run(**RESUME)


def test_no_run_writes_over_another(run, tmp_path):
    folder = tmp_path / "run"
    with claimed(folder), pytest.raises(SystemExit, match="another run is at work"):
        run(**RESUME)
    run("SOLVER.MAX_ITER", 2)
    weights = (folder / "model_final.pth").read_bytes()
    (folder / "last_checkpoint").unlink()
    with pytest.raises(SystemExit, match="holds an earlier run"):
        run()
    with pytest.raises(SystemExit, match="has the classes"):
        run("DATASETS.MERGE_CLASSES", True, **RESUME)
    with pytest.raises(SystemExit, match="another optimizer"):
        run("SOLVER.OPTIMIZER", "SGD", **RESUME)
    with pytest.raises(SystemExit, match="has done 2 steps"):
        run("SOLVER.MAX_ITER", 1, **RESUME)
    assert (folder / "model_final.pth").read_bytes() == weights


def test_a_resumed_run_follows_the_configs_learning_rate(command, run, tmp_path):
    def next_rate(*settings):
        trainer = Trainer(load_config("stdnet_st_lite.yaml", command(*settings, config=None)[1:]))
        trainer.resume_or_load()
        return trainer.optimizer.param_groups[0]["lr"]

    run("SOLVER.BASE_LR", 0.004)
    for later in "model_0000003.pth", "model_final.pth":
        (tmp_path / "run" / later).unlink()
    saved = optimizer(tmp_path / "run/model_0000001.pth")["param_groups"][0]["lr"]
    assert next_rate("SOLVER.BASE_LR", 0.004) == saved > 0
    assert next_rate("SOLVER.BASE_LR", 0.001) == pytest.approx(saved / 4)


def test_a_run_of_the_first_release_resumes_and_scores(tiny, tmp_path):
    """format_1/ holds two steps of a narrow model, as version 0.1.0 wrote them."""
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "run")
    settings = ["OUTPUT_DIR", str(folder), "DATASETS.TEST", str(tiny / "one")]
    main(["train", "--eval-only", *settings])
    assert (folder / "inference/scores.json").is_file()
    settings += ["DATASETS.TRAIN", str(tiny / "train"), "SOLVER.MAX_ITER", "3"]
    main(["train", "--config-file", str(folder / "config.yaml"), "--resume", *settings])
    assert_finished(folder, 3)


def test_a_timed_run_follows_the_clock_and_resumes_with_the_time_left(run, tmp_path, monkeypatch):
    now, rates, step = [0.0], [], Trainer.run_step

    def ten_seconds(trainer):
        rates.append(trainer.optimizer.param_groups[0]["lr"])
        now[0] += 10
        step(trainer)

    monkeypatch.setattr(Trainer, "run_step", ten_seconds)
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now[0]))
    timed = "SOLVER.MAX_MINUTES", 1, "SOLVER.MAX_ITER", 1000, "SOLVER.WARMUP_ITERS", 0
    run(*timed, "SOLVER.BASE_LR", 0.01)
    cosine = [0.005 * (1 + math.cos(math.pi * share)) for share in (0, 0, 0.2, 0.4, 0.6, 0.8)]
    assert rates == pytest.approx(cosine, abs=1e-4)
    assert_finished(tmp_path / "run", 6)
    for later in "model_0000005.pth", "model_final.pth":
        (tmp_path / "run" / later).unlink()
    run(*timed, **RESUME)
    assert_finished(tmp_path / "run", 7)  # the time of the step before a checkpoint is given again
