import re
import shlex
import subprocess
import sys

import pytest

import stdnet_d2
from stdnet_d2.cli import COMMANDS, main
from stdnet_d2.cli.yolo_habits import advice_for


@pytest.fixture
def said(capsys):
    def call(line):
        with pytest.raises(SystemExit) as exit:
            main(shlex.split(line))
        return exit.value.code, "".join(capsys.readouterr())

    return call


def test_the_version(said):
    assert said("--version") == (0, f"stdnet-d2 {stdnet_d2.__version__}\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example_that_parses(said, monkeypatch, command):
    usage, example = said(f"{command} --help")[1].split("example:")
    assert not any(advice_for([command, flag]) for flag in re.findall(r"^  (--\S+)", usage, re.M))
    ran = []
    monkeypatch.setattr(f"stdnet_d2.cli.{command}.run", ran.append)
    main(shlex.split(example)[1:])
    assert ran[0].command == command


@pytest.mark.parametrize(
    ("line", "ours"),
    [
        ("detect a.mp4 --conf 0.3", "--score-threshold"),
        ("detect a.mp4 imgsz=1280", "--scale"),
        ("detect a.mp4 --save_txt", "--format yolo"),
        ("detect a.mp4 model=best.pth", "--model VALUE"),
        ("train --data my --epochs=100", "--minutes"),
        ("predict source=a.mp4", "stdnet-d2 detect"),
    ],
)
def test_a_habit_from_yolo_is_answered(said, line, ours):
    status, message = said(line)
    assert status == 2 and ours in message


def test_a_path_is_no_habit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "source=gate").mkdir()
    assert advice_for(["detect", "source=yard"]) and not advice_for(["detect", "source=gate"])


@pytest.mark.parametrize(
    "line",
    [
        "detect rtsp:/camera/main?password=secret",
        "detect a.mp4 --render rtsp://me:secret@camera/main",
        "detect a.mp4 --fps=rtsp://camera/secret",
        "detect a.mp4 --fps 'rtsp://me:a\\secret@camera'",
        "rtsp://me:secret@camera/main",
    ],
)
def test_a_mistake_does_not_echo_a_password(said, line):
    status, message = said(line)
    assert status and "error" in message and "secret" not in message


def test_a_reader_that_leaves_early_is_no_error_to_report():
    program = "from stdnet_d2.cli import run_command; run_command('a', lambda: print('a' * 10**6))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
