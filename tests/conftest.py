from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Real datasets kept beside the checkout; they are not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real datasets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def fixed_weights():
    """The lite model that 0.2.0 shipped: bright blobs, as airplane, bird, drone or helicopter."""
    return Path(__file__).parent / "engine/format_1/stdnet_st_lite.pth"


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Generated `train` and `val` datasets."""
    from stdnet_d2.data.synthetic import generate_dataset

    root = tmp_path_factory.mktemp("clips")
    generate_dataset(root / "train", clips=12, frames=16, seed=0, size=(192, 160))
    generate_dataset(root / "val", clips=2, frames=12, seed=1, size=(192, 160))
    return root


@pytest.fixture(scope="session")
def train(clips):
    """Run the train command on the generated clips."""
    from stdnet_d2.cli import main

    def run(output, *settings, config="stdnet_st_lite.yaml", flags=()):
        defaults = ["DATASETS.TRAIN", clips / "train", "DATASETS.TEST", clips / "val", "SEED", 0]
        defaults += ["OUTPUT_DIR", output, "SOLVER.IMS_PER_BATCH", 8, "INPUT.TRAIN_CROP_SIZE", 64]
        defaults += ["DATALOADER.SHUFFLE_BUFFER_MB", 16]
        main(["train", "--config-file", config, *flags, *map(str, [*defaults, *settings])])
        return output

    return run


@pytest.fixture(scope="session")
def val_frames(clips):
    from stdnet_d2.video.frame_files import open_frames

    return [image for _, image in open_frames(clips / "val/videos/clip01.mp4").read()]
