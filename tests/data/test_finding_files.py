"""Labels meet their images across spellings, links and nested folders, or an error says why not."""

import json
import shutil
import unicodedata

import pytest

from stdnet_d2.data import load_dataset, read_results
from stdnet_d2.errors import InputError

NAME = "Brücke"
SPELLINGS = [unicodedata.normalize("NFD", NAME), "BRÜCKE"]
BOX, ROW, YAML = [8, 12, 16, 6], "0 0.25 0.3125 0.25 0.125", "names: [drone]\n"
LISTED = {"data.yaml": YAML + "train: train.txt"}
CVAT = f"""<annotations><meta><task/></meta><image name="{NAME}.png">
<box label="drone" xtl="8" ytl="12" xbr="24" ybr="18"/></image></annotations>"""
VOC = """<annotation><object><name>drone</name>
<bndbox><xmin>8</xmin><ymin>12</ymin><xmax>24</xmax><ymax>18</ymax></bndbox></object></annotation>"""
REGION = {"x": 12.5, "y": 25, "width": 25, "height": 12.5, "rectanglelabels": ["drone"]}
TASK = {"image": f"{NAME}.png", "label": [REGION | {"original_width": 64, "original_height": 48}]}


def coco(**image):
    box = {"image_id": 0, "category_id": 1, "bbox": BOX}
    classes = [{"id": 1, "name": "drone"}]
    return json.dumps({"images": [{"id": 0, **image}], "annotations": [box], "categories": classes})


# The labels, and the file of their one frame, with {} for its own spelling.
LAYOUTS = {
    "coco": ({"a.json": coco(file_name=f"{NAME}.png")}, "{}.png"),
    "coco-vid": ({"a.json": coco(file_name=f"{NAME}/1.png", video="v", frame_id=0)}, "{}/1.png"),
    "cvat": ({"a.xml": CVAT}, "images/{}.png"),
    "label studio": ({"a.json": json.dumps([TASK])}, "{}.png"),
    "voc": ({f"Annotations/{NAME}.xml": VOC}, "JPEGImages/{}.png"),
    "yolo": ({"data.yaml": YAML, f"labels/{NAME}.txt": ROW}, "images/{}.png"),
    "yolo folders": ({"data.yaml": YAML, f"labels/{NAME}/1.txt": ROW}, "images/{}/1.png"),
    "yolo list": (
        LISTED | {"train.txt": f"images/{NAME}.png", f"labels/{NAME}.txt": ROW},
        "images/{}.png",
    ),
    "video folder": (
        {"labels.txt": "drone", f"annotations/{NAME}.txt": "1,1,8,12,16,6"},
        "videos/{}.mp4",
    ),
}


def assert_one_box_on_a_frame(dataset):
    (video,) = dataset.videos
    assert video.labels.xywh.tolist() == [BOX]
    assert list(dict(video.frames.read())) == [0]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_name_may_be_spelled_as_another_system_does(make_files, layout, spelling):
    labels, frame = LAYOUTS[layout]
    assert_one_box_on_a_frame(load_dataset(make_files(labels | {frame.format(spelling): 1})))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_so_may_a_results_name(make_files, spelling):
    files = LAYOUTS["video folder"][0] | {f"found/{spelling}.txt": "1,1,8,12,16,6,0.9"}
    root = make_files(files)
    assert list(read_results(root / "found", load_dataset(root))) == [NAME]


def test_names_that_differ_only_in_case_keep_their_own_labels(make_files):
    root = make_files(
        {"data.yaml": YAML, "labels/a.txt": ROW, "images/a.png": 1, "images/A.png": 1}
    )
    if len(list((root / "images").iterdir())) < 2:
        pytest.skip("this file system ignores letter case")
    boxes = {v.frames.files[0].name: len(v.labels) for v in load_dataset(root).videos}
    assert boxes == {"a.png": 1, "A.png": 0}


def test_a_zip_from_macos_keeps_its_accents(make_files, tmp_path):
    make_files({"in/a.json": LAYOUTS["coco"][0]["a.json"], "in/Br__cke.png": 1})
    shutil.make_archive(tmp_path / "export", "zip", tmp_path / "in")
    archive = tmp_path / "export.zip"
    archive.write_bytes(archive.read_bytes().replace(b"Br__cke", NAME.encode()))
    assert_one_box_on_a_frame(load_dataset(archive))


@pytest.mark.parametrize("link, target", [("images", "disk"), ("images/train", "disk/train")])
@pytest.mark.parametrize("split", ["images/train", "train.txt"])
@pytest.mark.parametrize("named", ["set", "set/images/train"])
def test_yolo_images_may_be_a_link_to_another_disk(make_files, link, target, split, named):
    files = {"set/data.yaml": f"{YAML}train: {split}", "set/train.txt": "./images/train/a.png"}
    root = make_files(files | {"set/labels/train/a.txt": ROW, "disk/train/a.png": 1})
    (root / "set" / link).parent.mkdir(exist_ok=True)
    (root / "set" / link).symlink_to(root / target)
    assert_one_box_on_a_frame(load_dataset(root / named))


@pytest.mark.parametrize("split", ["images/train", "train.txt"])
def test_yolo_folders_may_be_nested_deeply(make_files, split):
    places = ["train/site", "train/site/day/camera"]
    files = {"data.yaml": f"{YAML}train: {split}", "images/train/site/thumbnails/a.png": 1}
    files["train.txt"] = "\n".join(f"images/{place}/a.png" for place in places)
    for place in places:
        files |= {f"images/{place}/a.png": 1, f"labels/{place}/a.txt": ROW}
    videos = load_dataset(make_files(files)).videos
    assert [video.labels.xywh.tolist() for video in videos] == [[BOX], [BOX]]


@pytest.mark.parametrize(
    "splits", ["train: [images/a, images/b]", "train: images/b\nval: images/a"]
)
def test_missing_training_images_are_named(make_files, splits):
    root = make_files({"data.yaml": YAML + splits, "images/a/x.png": 1, "labels/a/x.txt": ROW})
    with pytest.raises(InputError, match=r"data\.yaml: found no images/b for `train`"):
        load_dataset(root)
    if "val" in splits:
        assert_one_box_on_a_frame(load_dataset(root / "data.yaml/val"))
