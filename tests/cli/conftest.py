import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

import pytest

STUB = str(Path(__file__).with_name("stub_model.py"))


@pytest.fixture
def stub_model(monkeypatch):
    stub = runpy.run_path(STUB)["Stub"]()
    monkeypatch.setattr("stdnet_d2.cli.detect.load_pipeline", stub.load_pipeline)
    monkeypatch.setattr("stdnet_d2.cli.detect.warm_up", lambda _: None)  # tests count frames
    return stub


@pytest.fixture
def start_detect():
    """Start `detect` with the stub in a process of its own."""
    processes = []

    def start(*arguments, **variables):
        command = [sys.executable, STUB, "detect", *map(str, arguments)]
        paths = os.pathsep.join([str(Path(STUB).parents[2]), *sys.path])
        variables = os.environ | {"no_proxy": "*", "PYTHONPATH": paths} | variables
        processes.append(subprocess.Popen(command, env=variables))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return wait
