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
def flights(tmp_path_factory):
    """`train` and `val` clips of a glider and a flapper, which no single frame tells apart."""
    import cv2
    import numpy as np

    from stdnet_d2.video.video_writer import video_writer

    root, rng = tmp_path_factory.mktemp("flights"), np.random.default_rng(0)
    for split, count in ("train", 4), ("val", 2):
        (root / split / "annotations").mkdir(parents=True)
        (root / split / "labels.txt").write_text("glider\nflapper\n")
        for clip in range(count):
            rows, starts, pace = [], rng.uniform(10, 20, 2), rng.uniform(0.8, 1.4, 2)
            phases, lanes = rng.uniform(0, 6, 2), rng.permutation([20, 44])
            with video_writer(root / split / f"videos/{clip}.mp4", (96, 64), 30) as write:
                for n in range(40):
                    fine = np.full((64 * 4, 96 * 4, 3), 50, np.uint8)
                    for kind, (x, y) in enumerate(zip(starts + n * pace, lanes, strict=True)):
                        height = 4 + 2 * np.sin(phases[kind] + 1.3 * n * kind)
                        cv2.ellipse(fine, ((4 * x, 4.0 * y), (28, 4 * height), 0), (220,) * 3, -1)
                        rows.append(f"{n + 1},-1,{x - 5:.1f},{y - 4},10,8,1,{kind + 1},1\n")
                    write(cv2.resize(fine, (96, 64), interpolation=cv2.INTER_AREA))
            (root / split / f"annotations/{clip}.txt").write_text("".join(rows))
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
