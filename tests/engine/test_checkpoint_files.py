import math
import pickle
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch

from stdnet_d2 import VideoPredictor
from stdnet_d2.cli import main
from stdnet_d2.engine.checkpoints import weight_files
from stdnet_d2.engine.checkpoints.checkpointer import read_checkpoint, stored_config
from stdnet_d2.errors import InputError
from stdnet_d2.model_zoo import find_checkpoint

SMALL = Path(__file__).with_name("format_1") / "model_final.pth"


@pytest.fixture
def altered(tmp_path):
    def save(**changes):
        torch.save({**read_checkpoint(SMALL), **changes}, tmp_path / "theirs.pth")
        return str(tmp_path / "theirs.pth")

    return save


def test_a_stored_config_chooses_no_folder_and_no_download(altered, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cfg = stored_config(SMALL)
    cfg.OUTPUT_DIR, cfg.MODEL.WEIGHTS = str(tmp_path / "elsewhere"), "http://127.0.0.1:0/a.pth"
    cfg.DATASETS.TRAIN = (str(tiny / "train"),)
    theirs = altered(config=cfg.dump() + "_BASE_: http://127.0.0.1:0/a.yaml\n")
    with pytest.raises(SystemExit, match="OUTPUT_DIR with the folder of the run"):
        main(["train", "--resume", "MODEL.WEIGHTS", theirs])
    for flags in [], ["--resume"]:
        main(["train", *flags, "MODEL.WEIGHTS", theirs])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["output", "theirs.pth"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"config": None}, "config is missing"),
        ({"config": "SEED: !!python/name:os.getcwd"}, "in its config"),
        ({"config": "MODEL: {LSTT: {CHANNELS: 1000000}}"}, "may be up to"),
        ({"model": {"a": 1}}, "no weights by name"),
        ({"model": {"a": torch.ones(1)}}, "does not fit"),
        ({"model": {"a": torch.tensor(math.nan)}}, "not finite"),
        ({"model": {"a": torch.ones(1).expand(2**40)}}, "the limit is 4,096 MB"),
        ({"notes": "x" * 2**24}, "the limit is 16 MB"),
    ],
)
def test_a_bad_checkpoint_is_refused_with_its_cause(altered, changes, message):
    with pytest.raises(InputError, match=message):
        VideoPredictor(altered(**changes))


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(weight_files, "MAX_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "a.pth", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/data/0", bytes(2**21))
    with pytest.raises(InputError, match="holds 2 MB where the limit is 1 MB"):
        read_checkpoint(tmp_path / "a.pth")


def test_damage_never_changes_weights_unnoticed(tmp_path):
    rng, weights = random.Random(0), torch.arange(300.0)
    torch.save({"model": {"a": weights}}, tmp_path / "a.pth")
    whole = (tmp_path / "a.pth").read_bytes()
    for _ in range(300):
        at = rng.randrange(len(whole))
        rest = rng.choice([b"", rng.randbytes(1) + whole[at + 1 :]])
        (tmp_path / "a.pth").write_bytes(whole[:at] + rest)
        with suppress(InputError):
            assert torch.equal(read_checkpoint(tmp_path / "a.pth")["model"]["a"], weights)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_zoo_pickle_gives_numbers_and_nothing_else(tmp_path, protocol):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    blobs = {"c": values, "f": values.T, "big": values.astype(">i8"), "scalar": np.float32(2)}
    path = tmp_path / "a.pkl"
    path.write_bytes(pickle.dumps({"blobs": {**blobs, "c_momentum": values}}, protocol))
    read = read_checkpoint(path)["model"]
    assert {k: v.tolist() for k, v in read.items()} == {k: v.tolist() for k, v in blobs.items()}
    path.write_bytes(pickle.dumps({"a": np.array([1], dtype=object)}, protocol))
    with pytest.raises(InputError, match="tensors alone"):
        read_checkpoint(path)


def test_a_download_cannot_leave_its_cache():
    with pytest.raises(InputError, match="not fetched"):
        find_checkpoint("http://127.0.0.1:0/../../a.pth")
