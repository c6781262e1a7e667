import subprocess
import sys

import pytest

from stdnet_d2.data import XS_AREA, BoxTable, load_dataset
from stdnet_d2.errors import InputError


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("uavdt_test", (20, 375_884, 76_215)),
        ("uavdt_train", (30, 422_911, 41_325)),
        ("halmstad_thermal_val", (68, 23_517, 17_829)),
    ],
)
def test_real_datasets_have_their_published_counts(shared_data, monkeypatch, name, counts):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(shared_data))
    videos = load_dataset(name).videos
    labels = BoxTable.concat([video.labels for video in videos])
    areas = labels.area[~labels.ignore]
    assert (len(videos), len(areas), (areas <= XS_AREA).sum()) == counts


def test_missing_datasets_say_what_is_expected(make_files, monkeypatch):
    root = make_files({"uavdt/GT/M0203_gt_whole.txt": "", "uavdt/GT/M0203_gt_ignore.txt": ""})
    monkeypatch.setenv("DETECTRON2_DATASETS", str(root))
    with pytest.raises(InputError, match=f"{root}/VisDrone2019-VID-test-dev.*sequences/<seq>"):
        load_dataset("visdrone_vid_test_dev")
    with pytest.raises(InputError, match="no labels for M0205"):
        load_dataset("uavdt_test")
    with pytest.raises(InputError, match="The names are uavdt_train"):
        load_dataset("uavdt_tset")


def test_reading_imports_no_model_and_no_codec():
    code = (
        "import sys, stdnet_d2.data; print({'torch', 'detectron2', 'cv2', 'av'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_names_pass_through_detectron2s_catalog_both_ways(make_files, monkeypatch, request):
    from detectron2.data import DatasetCatalog, MetadataCatalog

    from stdnet_d2.engine.catalog import register_datasets

    contents = {
        "labels.txt": "bird\ndrone",
        "annotations/a.txt": "2,5,1,2,3,4,1,2,1",
        "videos/a/1.png": 0,
        "videos/a/2.png": 0,
    }
    root = make_files({f"usc-grad-stddb/test/{name}": item for name, item in contents.items()})
    monkeypatch.setenv("DETECTRON2_DATASETS", str(root))
    register_datasets()
    register_datasets()
    empty, labelled = records = DatasetCatalog.get("usc_grad_stddb_test")
    assert (empty["annotations"], labelled["annotations"][0]["bbox"]) == ([], [1, 2, 3, 4])
    assert MetadataCatalog.pop("usc_grad_stddb_test").thing_classes == ["bird", "drone"]

    DatasetCatalog.register("users_own", lambda: records)
    request.addfinalizer(lambda: DatasetCatalog.remove("users_own"))
    MetadataCatalog.get("users_own").thing_classes = ["bird", "drone"]
    (video,) = load_dataset("users_own").videos
    assert (video.labels.frame.tolist(), video.labels.class_id.tolist()) == ([1], [1])
    assert list(video.frames.indices) == [0, 1]


def test_registered_coco_files_use_their_image_root(make_files, request):
    from detectron2.data import DatasetCatalog
    from detectron2.data.datasets import register_coco_instances

    labels = '{"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 3, "name": "x"}]}'
    root = make_files({"a.json": labels, "far/away/a.png": 0})
    register_coco_instances("users_coco", {}, str(root / "a.json"), str(root / "far/away"))
    request.addfinalizer(lambda: DatasetCatalog.remove("users_coco"))
    assert load_dataset("users_coco").videos[0].size == (64, 48)
