import json
import os
from pathlib import Path

import pytest
from PIL import Image

from stdnet_d2.data import ANY_CLASS, load_dataset
from stdnet_d2.data.parsing.folders import video_names
from stdnet_d2.errors import InputError
from stdnet_d2.video.frame_files import number_frames


def coco(**changes):
    images = [
        {"id": 9, "video_id": 0, "frame_id": 2, "file_name": "clip/3.jpg"},
        {"id": 0, "video_id": 0, "frame_id": 0, "file_name": "clip/1.jpg"},
    ]
    document = {
        "videos": [{"id": 0, "name": "clip"}],
        "images": images,
        "annotations": [{"image_id": 9, "category_id": 7, "bbox": [8, 12, 16, 6]}],
        "categories": [{"id": 7, "name": "drone"}, {"id": 3, "name": "bird"}],
    }
    return json.dumps(document | changes)


def cvat(body, meta=""):
    labels = "<label><name>bird</name></label><label><name>drone</name></label>"
    task = f"<task>{meta}<labels>{labels}</labels></task>"
    return f"<annotations><meta>{task}</meta>\n{body}</annotations>"


def images(pattern):
    """The first and the third frame, as bright as in a generated video."""
    return {pattern.format(1): 0, pattern.format(3): 40}


CORNERS = 'xtl="8" ytl="12" xbr="24" ybr="18"'
TRACK = (
    f'<track id="4" label="drone"><box frame="2" {CORNERS} outside="0"/>'
    f'<box frame="3" {CORNERS} outside="1"/></track>'
)
ROW, NAMES = "3,4,8,12,16,6,1,2,1\n", "bird\ndrone\n"
LAB_IMAGES = [{"id": 9, "video": "clip", "frame_number": 2, "file_name": "3.jpg"}]
FOLDER = {"annotations/clip.txt": ROW, "labels.txt": NAMES}
YOLO = {"data.yaml": "names: [bird, no]", "labels/clip/3.txt": "1 0.25 0.3125 0.25 0.125"}

# Each holds the video "clip", with one box of the second class on its third frame.
LAYOUTS = {
    "video-folder": FOLDER | {"videos/clip.mp4": 4},
    "video-folder upper case": {"Annotations/clip.TXT": ROW, "LABELS.TXT": NAMES}
    | images("Videos/clip/{}.JPG"),
    "mot": {"clip/gt/gt.txt": ROW, "clip/seqinfo.ini": "[Sequence]\nimDir=frames\n"}
    | images("clip/frames/{:06}.jpg"),
    "visdrone": {"annotations/clip.txt": "3,4,8,12,16,6,1,2,0,0"}
    | images("sequences/clip/{:07}.jpg"),
    "uavdt": {
        "UAV-benchmark-MOTD_v1.0/GT/clip_gt_whole.txt": "3,4,8,12,16,6,1,1,2",
        "UAV-benchmark-MOTD_v1.0/GT/clip_gt_ignore.txt": "",
        "UAV-benchmark-MOTD_v1.0/GT/clip_gt.txt": "1,1,1,1,1,1,1,1,-1",
    }
    | images("UAV-benchmark-M/clip/img{:06}.jpg"),
    "coco": {"annotations/instances_val.json": coco()} | images("val/clip/{}.jpg"),
    "coco on a video": {"a.json": coco(), "videos/clip.mp4": 4},
    "coco of the authors' lab": {"a.json": coco(images=LAB_IMAGES), "images/clip/3.jpg": 40},
    "cvat": {"annotations.xml": cvat(TRACK, "<source>clip.mp4</source>"), "clip.mp4": 4},
    "cvat on images": {"clip.XML": cvat(TRACK), "images/frame_000002.PNG": 40},
    "yolo": YOLO | images("images/clip/{}.jpg"),
}


@pytest.mark.parametrize("case", LAYOUTS)
def test_every_layout_puts_the_box_on_its_frame(make_files, case):
    dataset = load_dataset(make_files(LAYOUTS[case]))
    (video,) = dataset.videos
    assert (dataset.layout, video.name, video.size) == (case.split()[0], "clip", (64, 48))
    assert video.labels.xywh.tolist() == [[8, 12, 16, 6]]
    assert (video.labels.frame.tolist(), video.labels.class_id.tolist()) == ([2], [1])
    assert dict(video.frames.read())[2].mean() == pytest.approx(40, abs=4)


@pytest.mark.parametrize(
    ("names", "indices"),
    [
        ("1 2 4 10", [0, 1, 3, 9]),
        ("0 1 3", [0, 1, 3]),
        ("cam2_005", [4]),
        ("cam2_1 cam2_3", [0, 2]),
        ("1700000000 1700000040", [0, 1]),
        ("cat dog", [0, 1]),
    ],
)
def test_frames_keep_the_numbers_in_their_names(names, indices):
    assert list(number_frames([Path(f"{name}.jpg") for name in names.split()])) == indices


def test_videos_are_found_whatever_their_suffix(make_files):
    root = make_files(FOLDER | {"videos/clip.mp4": 4, "annotations/stack.txt": ROW})
    (root / "videos/clip.mp4").rename(root / "videos/clip.rec")
    first, *rest = (Image.new("L", (64, 48), level) for level in range(3))
    first.save(root / "videos/stack.tif", save_all=True, append_images=rest)
    assert [len(video.frames.indices) for video in load_dataset(root).videos] == [4, 3]


def test_frames_sort_by_number(make_files):
    root = make_files(FOLDER | {f"videos/clip/{n}.png": n for n in range(1, 11)})
    frames = load_dataset(root).videos[0].frames
    assert [image[0, 0, 0] for _, image in frames.read()] == list(range(1, 11))


def test_visdrone_tells_its_three_kinds_of_ignored_row_apart(make_files):
    rows = "1,1,1,1,9,9,0,0,0,0\n1,2,1,1,9,9,0,11,0,0\n1,3,1,1,9,9,0,4,0,0\n1,4,1,1,9,0,1,4,0,0"
    (video,) = load_dataset(make_files({"annotations/a.txt": rows})).videos
    assert video.frames is None
    assert video.labels.class_id.tolist() == [ANY_CLASS, ANY_CLASS, 3, 3]
    assert video.labels.score.tolist() == [0, 1, 0, 1]
    assert video.labels.ignore.tolist() == [True, True, True, False]


def test_mot15_world_coordinates_are_no_class(make_files):
    dataset = load_dataset(make_files({"gt/gt.txt": "1,1,5,5,9,9,1,4.48,5.5,0"}))
    assert (dataset.classes, dataset.videos[0].labels.class_id.tolist()) == (("object",), [0])


def test_coco_stills_crowds_and_sparse_category_ids(make_files):
    document = coco(
        images=[{"id": n, "video_id": -1, "file_name": f"day{n}/a.jpg"} for n in (1, 2)],
        annotations=[{"image_id": 2, "category_id": 7, "bbox": [1, 2, 3, 4], "iscrowd": 1}],
        categories=[{"id": n, "name": f"c{n}"} for n in (7, 1, 3)],
    )
    dataset = load_dataset(make_files({"a.json": document}) / "a.json")
    assert (dataset.classes, dataset.category_ids) == (("c1", "c3", "c7"), (1, 3, 7))
    assert [video.name for video in dataset.videos] == ["day1_a", "day2_a"]
    labels = dataset.videos[1].labels
    assert (labels.class_id.tolist(), labels.ignore.tolist()) == ([2], [True])


@pytest.mark.parametrize(
    "labels",
    [
        {"a.json": coco()},
        {"clip.xml": cvat(TRACK, "<stop_frame>3</stop_frame><frame_filter>step=2</frame_filter>")},
    ],
)
def test_frames_that_nobody_labelled_still_give_motion(make_files, labels):
    (video,) = load_dataset(make_files(labels | {"clip.mp4": 5})).videos
    assert (list(video.labelled), [index for index, _ in video.frames.read()]) == (
        [0, 2],
        [*range(5)],
    )


def test_cvat_images_are_stills_and_rotated_boxes_are_enclosed(make_files):
    image = f'<image id="5" name="a.jpg"><box label="bird" {CORNERS} rotation="90"/></image>'
    (video,) = load_dataset(make_files({"x.xml": cvat(image), "images/a.jpg": 0})).videos
    assert (video.name, video.labels.frame.tolist(), video.size) == ("a", [0], (64, 48))
    assert video.labels.xywh.tolist() == [[13, 7, 6, 16]]


@pytest.mark.parametrize("pattern", ["{kind}/{split}", "{split}/{kind}"])
def test_yolo_splits_are_read_one_at_a_time(make_files, pattern):
    contents = {"data.yaml": "names: {0: bird}"}
    for split in ("train", "val"):
        contents[pattern.format(kind="images", split=split) + f"/{split}.jpg"] = 0
        contents[pattern.format(kind="labels", split=split) + f"/{split}.txt"] = "0 .5 .5 .5 .5"
    root = make_files(contents)
    with pytest.raises(InputError, match="several splits"):
        load_dataset(root / "data.yaml")
    (video,) = load_dataset(root / pattern.format(kind="images", split="val")).videos
    assert (video.name, video.labels.xywh.tolist()) == ("val", [[16, 12, 32, 24]])


def test_names_are_unique_and_stay_in_their_folder():
    names = video_names(["../../x.jpg", "X.png", "x.jpg", "..", "", "a\\b:c.mp4", "é" * 300])
    assert len({name.lower() for name in names}) == 7
    assert all(Path(n).name == n and n[0] != "." and len(n.encode()) < 250 for n in names)


BAD_BOX = {"image_id": 9, "category_id": 7, "bbox": [1, 2, float("nan"), 4]}
ONE_IMAGE = {"images/clip/3.jpg": 0}


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"notes.md": "x"}, "not a dataset in a known layout"),
        ({f"train/{name}": text for name, text in FOLDER.items()}, "name one of .*train"),
        (FOLDER | {"videos/other.mp4": "x"}, "has no video or frame folder named 'clip'"),
        (FOLDER | {"videos/clip.mp4": "x", "videos/b.mp4": "x"}, "create an empty .*b.txt"),
        (FOLDER | {"videos/clip.mp4": "x", "videos/clip.avi": "x"}, "the same video"),
        (FOLDER | {f"videos/clip/{n}.jpg": "x" for n in ("f1", "f2", "f3", "a")}, "a.jpg: not"),
        (FOLDER | {"labels.txt": "bird\nbird"}, "listed 2 times"),
        ({"annotations/a.txt": "684,8,273,116,0,0,0,0"}, "a.txt:1: .*still-image"),
        ({"a.json": "{\n,"}, "a.json:2: not valid JSON"),
        ({"a.json": "[" * 10**6}, "nested too deeply"),
        ({"a.json": coco(annotations=[BAD_BOX])}, r"annotations\[0\]: a value of bbox is nan"),
        ({"a.json": coco(images=[])}, "image_id 9 is not defined"),
        ({"a.json": coco(images=LAB_IMAGES * 2)}, r"images\[1\]: id 9 is used twice"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><annotations/>'}, "declares an entity"),
        ({"a.json": coco(images=[{"id": 9, "width": 10**9, "height": 1}])}, "past the limit"),
        ({"a.xml": "<a>" * 1000}, "nested deeper"),
        ({"a.xml": cvat(TRACK.replace('"2"', '"-2"'))}, "a.xml:2: frame -2"),
        ({"a.xml": cvat(TRACK.replace("<box", "<blob"))}, "no shape that has a box"),
        (YOLO | ONE_IMAGE | {"labels/clip/3.txt": "0 30 20 8 8"}, "3.txt:1: .*fractions"),
        (YOLO | ONE_IMAGE | {"labels/clip/3.txt": "2 .5 .5 .1 .1"}, "class 2"),
        (YOLO | {"images/clip/1.jpg": 0}, "has no image of that name"),
        (YOLO | ONE_IMAGE | {"data.yaml": "names: !!python/name:len"}, "must list the classes"),
    ],
)
def test_faults_are_explained(make_files, contents, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(make_files(contents))


@pytest.mark.parametrize("case", LAYOUTS)
def test_damaged_files_give_sound_labels_or_an_explanation(survives_damage, case):
    survives_damage(LAYOUTS[case], 100)


@pytest.mark.parametrize("absolute", [False, True])
def test_labels_cannot_point_at_pictures_elsewhere(make_files, absolute):
    root = make_files({"private/1.jpg": 0, "private/a.mp4": 2, "data/near/1.jpg": 0})

    def frames(name, text):
        make_files({f"data/set/{name}": text})
        return load_dataset(root / "data/set" / name).videos[0].frames

    for folder, is_read in (("../../private", False), ("../near", True)):
        place = (root / "data/set" / folder).resolve() if absolute else folder
        still = coco(images=[{"id": 9, "file_name": f"{place}/1.jpg"}])
        assert bool(frames("a.json", still)) == is_read
        assert bool(frames("a.xml", cvat(f'<image name="{place}/1.jpg"/>'))) == is_read
    place = root / "private" if absolute else "../../private"
    assert frames("a.json", coco(videos=[{"id": 0, "file_name": f"{place}/a.mp4"}])) is None
    make_files({"data/seq/gt/gt.txt": ROW, "data/seq/seqinfo.ini": f"[Sequence]\nimDir={place}"})
    with pytest.raises(InputError, match=r"seqinfo\.ini: imDir"):
        load_dataset(root / "data/seq")


def test_an_oversized_label_file_is_refused_unread(make_files):
    root = make_files(FOLDER)
    os.truncate(root / "annotations/clip.txt", 3 << 30)  # sparse
    with pytest.raises(InputError, match=r"clip\.txt: larger than the limit"):
        load_dataset(root)
