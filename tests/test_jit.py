import os
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from stdnet_d2.jit import jit

@jit
def double(x):
    return 2 * x

@jit(inline="always")
def add_one(x):
    return x + 1

@jit
def both(x):
    return np.full(1, add_one(double(x)))

assert "numba" not in sys.modules
if sys.argv[1:]:
    import numba
    numba.__version__ = sys.argv[1]
print(*both(20), len(both.dispatcher.stats.cache_hits), "numba.np.linalg" in sys.modules)
"""


def run(folder, *numba_version):
    homeless = {**os.environ, "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    homeless.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, folder / "program.py", *numba_version]
    return subprocess.run(command, env=homeless, capture_output=True, text=True, check=True).stdout


def test_code_is_cached_where_it_can_be_and_runs_where_it_cannot(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    assert [run(tmp_path), run(tmp_path)] == ["41 0 True\n", "41 1 False\n"], "no compiler"
    later = [run(tmp_path, "9.0.0") for _ in range(2)][-1]
    assert later == "41 1 True\n", "an unknown Numba reads its cache in its own way"
    (tmp_path / "__pycache__").rename(tmp_path / "moved")
    (tmp_path / "__pycache__").touch()  # stops root too, which permissions would not
    assert run(tmp_path) == "41 0 True\n"
