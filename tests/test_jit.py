import os
import subprocess
import sys

PROGRAM = """
import sys
from stdnet_d2.jit import jit

@jit
def double(x):
    return 2 * x

@jit(inline="always")
def add_one(x):
    return x + 1

@jit
def both(x):
    return add_one(double(x))

assert "numba" not in sys.modules
print(both(20), len(both.dispatcher.stats.cache_hits))
"""


def run(folder):
    homeless = {**os.environ, "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    homeless.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, folder / "program.py"]
    return subprocess.run(command, env=homeless, capture_output=True, text=True, check=True).stdout


def test_code_is_cached_where_it_can_be_and_runs_where_it_cannot(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    assert [run(tmp_path), run(tmp_path)] == ["41 0\n", "41 1\n"]
    (tmp_path / "__pycache__").rename(tmp_path / "moved")
    (tmp_path / "__pycache__").touch()  # stops root too, which permissions would not
    assert run(tmp_path) == "41 0\n"
