"""Two gloo processes on the loopback interface."""

import os
import subprocess
import sys

import pytest
import torch

from stdnet_d2.cli import main


@pytest.mark.parametrize("config", ["stdnet_st_lite.yaml", "lstt_lite.yaml"])
def test_steps_stay_in_sync_when_one_process_has_no_objects(
    command, in_processes, tmp_path, config
):
    fault = f"""
        def drop_objects(_, inputs):
            for sample in inputs[0]:
                sample["instances"] = sample["instances"][:0]

        def keep(trainer, when):
            torch.save(list(trainer.model.parameters()), f"{tmp_path}/{{when}}{{rank}}.pt")

        def forbid_pickled_messages(_):
            torch.distributed.all_gather = torch.distributed.all_gather_object = None

        before(Trainer, "train", forbid_pickled_messages)
        if rank == 1:
            before(Trainer, "train", lambda t: t.model.register_forward_pre_hook(drop_objects))
        before(Trainer, "train", lambda trainer: keep(trainer, "start"))
        before(Trainer, "after_train", lambda trainer: keep(trainer, "end"))
    """
    settings = "MODEL.WEIGHTS", "", "SOLVER.MAX_ITER", 3, "SOLVER.IMS_PER_BATCH", 4
    ended = in_processes(command(*settings, config=config), fault, count=2)
    assert [status for status, _ in ended] == [0, 0], ended
    start, first, second = (torch.load(tmp_path / f"{n}.pt") for n in ("start0", "end0", "end1"))
    assert all(map(torch.equal, first, second)) and not all(map(torch.equal, first, start))


def test_torchrun_gives_the_scores_of_one_process(command, fixed_weights, tiny, tmp_path):
    """Also on a test set with fewer videos than processes, and with nothing else printed."""
    settings = (
        "MODEL.WEIGHTS",
        fixed_weights,
        "TEST.RUNTIME",
        "torch",
        "MODEL.ROI_HEADS.SCORE_THRESH_TEST",
        0.0,
    )
    tests = "DATASETS.TEST", (str(tiny / "three"), str(tiny / "one"))
    torchrun = "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"
    arguments = "--nproc-per-node", "2", "-m", "stdnet_d2", *command(*settings, *tests, config=None)
    done = subprocess.run(
        [sys.executable, *torchrun, *arguments],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    two, one = tmp_path / "run", tmp_path / "alone"
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the order of a sum depends on it
    try:
        main(
            [
                "train",
                "--eval-only",
                "MODEL.WEIGHTS",
                f"{two}/model_final.pth",
                "OUTPUT_DIR",
                str(one),
            ]
        )
    finally:
        torch.set_num_threads(threads)
    files = [p.relative_to(one) for p in one.glob("inference/**/*.*") if p.name != "labels.txt"]
    assert sum(path.name == "scores.json" for path in files) == 2
    assert all((one / path).stat().st_size for path in files)
    assert all((one / path).read_text() == (two / path).read_text() for path in files)


def test_a_signal_to_one_process_stops_and_saves_all(command, in_processes, tmp_path):
    fault = "before(Trainer, 'run_step', lambda t: (t.iter, rank) == (2, 1) and send(15))"
    first, second = in_processes(command(), fault, count=2)
    assert (first.status, second.status) == (143, 143)
    assert "--resume" in first.output and (tmp_path / "run/model_0000002.pth").exists()
    first, second = in_processes(command(flags=["--resume"]), count=2)
    assert (first.status, second.status) == (0, 0) and "after 3 steps" in first.output


NAN_IN_THE_SECOND = """
    def spoil(_, inputs):
        inputs[0][0].update(source="clip07 frame 3", image=inputs[0][0]["image"] * torch.nan)

    if rank == 1:
        before(Trainer, "train", lambda t: t.model.register_forward_pre_hook(spoil))
"""
DISK_FULL_IN_THE_FIRST = """
    def fill_up(*_):
        raise OSError(28, "No space left on device")

    before(torch, "save", fill_up)
"""


@pytest.mark.parametrize(
    ("fault", "message"),
    [(NAN_IN_THE_SECOND, "clip07 frame 3"), (DISK_FULL_IN_THE_FIRST, "the disk is full")],
    ids=["nan", "disk"],
)
def test_a_fault_in_one_process_ends_all_with_its_cause(
    command, in_processes, tiny, fault, message
):
    settings = "TEST.EVAL_PERIOD", 2, "DATASETS.TEST", tiny / "one"
    for status, output in in_processes(command(*settings), fault, count=2):
        assert status == 1 and message in output and "Traceback" not in output
