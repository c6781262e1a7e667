import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stdnet_d2.cli import COMMANDS
from stdnet_d2.data.scenes import write_scenes

ROOT = Path(__file__).parents[1]
USE = """
import sys, stdnet_d2
from stdnet_d2.cli import main
assert stdnet_d2.__file__.startswith(sys.argv[1]), stdnet_d2.__file__
short = "DATASETS.TRAIN clips SOLVER.MAX_ITER 1 SOLVER.IMS_PER_BATCH 2 INPUT.TRAIN_CROP_SIZE 64"
main(f"train --config-file stdnet_st_lite.yaml {short} OUTPUT_DIR run".split())
# These two make dependencies warn, if anything does.
main(f'''train --config-file Halmstad/fpn_R18.yaml {short} OUTPUT_DIR fpn SOLVER.AMP.ENABLED True
    DATASETS.TEST () MODEL.WEIGHTS '' SOLVER.LR_SCHEDULER_NAME WarmupMultiStepLR'''.split())
main("detect clips/videos --output found".split())
main("evaluate clips found --class-agnostic --json scores.json".split())
"""
WITHOUT_TRAINING = """
import sys
absent = "torch torchvision detectron2 fvcore yacs onnx tensorboard huggingface_hub safetensors"
sys.modules.update(dict.fromkeys([*absent.split(), "matplotlib", "pycocotools"]))
import stdnet_d2
from stdnet_d2.cli import main
main("detect clips/videos --output found --render".split())
main("link found --output linked".split())
main("tracks linked --csv tracks.csv".split())
main("evaluate clips linked --report page".split())
main("inspect clips".split())
assert len(list(stdnet_d2.track("clips/videos/scene01.mp4"))) == 8
"""


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_a_wheel_from_a_git_url_trains_detects_and_scores_quietly(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in "stdnet_d2", "configs":
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "setup.py", "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, source)
    for step in "init", "add .", "-c user.name=test -c user.email=test commit --message all":
        subprocess.run(["git", *step.split()], cwd=source, check=True, capture_output=True)
    # pip clones it, builds a wheel, and installs that.
    offline = "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"
    built = python("-m", "pip", "install", *offline, "--target", site, f"git+{source.as_uri()}")
    assert built.returncode == 0, built.stderr

    def files(root, pattern):
        return {path.relative_to(root) for path in root.rglob(pattern) if path.is_file()}

    assert files(source / "stdnet_d2", "*") <= files(site / "stdnet_d2", "*")
    assert files(source / "configs", "*.yaml") == files(site / "stdnet_d2/configs", "*.yaml")
    assert (site / "bin/stdnet-d2").is_file()
    shutil.rmtree(source)

    write_scenes(tmp_path / "clips", clips=1, frames=3, seed=0, size=(128, 96))
    search = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": search}
    used = python("-c", USE, site, cwd=tmp_path, env=environment)
    assert (used.returncode, used.stderr) == (0, "")
    assert "warning" not in used.stdout.lower()
    assert (tmp_path / "run/model_final.pth").is_file() and (tmp_path / "scores.json").is_file()


@pytest.mark.parametrize(
    "use",
    [
        "from stdnet_d2 import VideoPredictor",
        "from stdnet_d2.cli import main; main(['train', '--config-file', 'stdnet_st_lite.yaml'])",
    ],
)
def test_without_detectron2_it_says_how_to_get_it(use):
    done = python("-c", f"import sys; sys.modules.update(detectron2=None, torch=None); {use}")
    assert done.returncode == 1 and "conda install -c conda-forge detectron2" in done.stderr


def test_the_core_packages_import_neither_torch_nor_detectron2():
    """Read from the source, so that imports inside functions count too."""
    package = ROOT / "stdnet_d2"
    heavy = {
        "torch",
        "torchvision",
        "detectron2",
        "fvcore",
        "onnx",
        "config",
        "modeling",
        "ops",
        "engine",
    }
    core = "video", "data", "linking", "naming", "evaluation", "reports", "inference"
    found = set()
    for path in [
        *package.glob("*.py"),
        *(p for name in core for p in (package / name).rglob("*.py")),
    ]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or alias.name for alias in node.names]
                found |= {(path.name, n) for n in names if n.split(".")[0] in heavy}
    assert found == {("loading.py", "engine.detector")}  # for checkpoints alone


def test_a_plain_install_detects_links_scores_and_reports(tmp_path):
    write_scenes(tmp_path / "clips", clips=1, frames=8, size=(128, 96))
    done = python("-c", WITHOUT_TRAINING, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(ROOT)})
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "found/scene01.mp4").is_file() and (tmp_path / "page/index.html").is_file()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_imports_nothing_slow(command):
    done = python("-X", "importtime", "-m", "stdnet_d2", command, "--help")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert not imported & {"torch", "detectron2", "numba", "scipy", "cv2", "av", "matplotlib"}
