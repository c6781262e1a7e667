"""Labels as CVAT, Roboflow, Label Studio, Ultralytics and the VOC tools deliver them."""

import json
import shutil
import zipfile

import numpy as np
import pytest

from stdnet_d2.data import load_dataset
from stdnet_d2.data.catalog import training_splits
from stdnet_d2.data.label_fit import checked
from stdnet_d2.errors import InputError

BOX = [8, 12, 16, 6]  # on frames of 64×48
CORNERS = 'xtl="8" ytl="12" xbr="24" ybr="18"'
ROW = "0 0.25 0.3125 0.25 0.125"
PERCENT = {"x": 12.5, "y": 25, "width": 25, "height": 12.5}
CVAT_NAMES = [f"frame_{n:06}" for n in range(3)]


def frames(pattern, names=CVAT_NAMES):
    """Each 20 levels brighter than the last, as in a generated video."""
    return {pattern.format(name): 20 * index for index, name in enumerate(names)}


def cvat(body, task="", outer="{}"):
    meta = outer.format(f"<task>{task}</task>")
    return f"<annotations><meta>{meta}</meta>\n{body}</annotations>"


def track(frame, shape=f"<box {CORNERS}", more=""):
    return f'<track id="4" label="drone" {more}>{shape} frame="{frame}" outside="0"/></track>'


def coco(names, *annotations, **changes):
    document = {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(names)],
        "annotations": [{"image_id": len(names) - 1, "category_id": 1} | a for a in annotations],
        "categories": [{"id": 1, "name": "drone"}],
    }
    return json.dumps(document | changes)


def voc(*extras):
    box = "<bndbox><xmin>8</xmin><ymin>12</ymin><xmax>24</xmax><ymax>18</ymax></bndbox>"
    objects = "".join(f"<object><name>drone</name>{box}{extra}</object>" for extra in extras)
    return f"<annotation><size><width>64</width><height>48</height></size>{objects}</annotation>"


def studio_task(name, *values, **more):
    size = {"original_width": 64, "original_height": 48}
    result = [{"id": i, "value": value, **size} for i, value in enumerate(values)]
    return {"data": {"image": name}, "annotations": [{"result": result}], **more}


def studio_video(*keyframes, **more):
    sequence = [PERCENT | {"frame": frame, "enabled": on} | rest for frame, on, rest in keyframes]
    value = {"sequence": sequence, "labels": ["drone"], **more}
    return json.dumps([studio_task("/data/upload/3/0a1b2c3d-yard.mp4", value)])


PNGS = [f"{name}.png" for name in CVAT_NAMES]
LAST = "frame_000002.txt"
YAML = "names: [drone]\n"
UPLOADED = "<mode>annotation</mode><start_frame>0</start_frame><stop_frame>2</stop_frame>"
STUDIO_BOX = PERCENT | {"rectanglelabels": ["drone"]}

# Each is one video of three frames, with BOX on the third.
EXPORTS = {
    "cvat, uploaded images": {"annotations.xml": cvat(track(2), UPLOADED)}
    | frames("images/DJI_{:04}.png", (5, 6, 7)),
    "cvat, uploaded images one by one": {
        "annotations.xml": cvat(
            f'<image name="5.png"/><image name="6.png"/><image name="7.png"><box label="drone" '
            f"{CORNERS}/></image>",
            UPLOADED,
        )
    }
    | frames("images/{}.png", (5, 6, 7)),
    "cvat, project": {
        "annotations.xml": cvat(track(2), outer="<project><tasks>{}</tasks></project>")
    }
    | frames("images/default/{}.png"),
    "coco from cvat": {"annotations/instances_default.json": coco(PNGS, {"bbox": BOX})}
    | frames("images/default/{}.png"),
    "coco from cvat, no images": {"a.json": coco(PNGS, {"bbox": BOX}), "yard.mp4": 3},
    "coco from label studio": {
        "result.json": coco([f"/data/upload/1/{name}" for name in PNGS], {"bbox": BOX})
    }
    | frames("images/{}.png"),
    "yolo from cvat": {
        "data.yaml": YAML + "path: .\nTrain: Train.txt",
        "Train.txt": "\n".join(f"data/images/Train/{name}" for name in PNGS),
        f"labels/Train/{LAST}": ROW + " 4",
    }
    | frames("images/Train/{}.png"),
    "yolo from cvat, no images": {
        "data.yaml": YAML + "train: train.txt",
        "train.txt": "\n".join(f"data/images/train/{name}" for name in PNGS),
        f"labels/train/{LAST}": ROW,
        "yard.mp4": 3,
    },
    "yolo with a path": {
        "data.yaml": YAML + "path: a/b\nval: images/x",
        f"a/b/labels/x/{LAST}": ROW,
    }
    | frames("a/b/images/x/{}.png"),
    "yolo with another machine's path": {
        "data.yaml": YAML + "path: /home/kim/set\ntrain: C:\\set\\images\\x\nval: images/x",
        f"labels/x/{LAST}": ROW,
    }
    | frames("images/x/{}.png"),
    "yolo from label studio": {"classes.txt": "drone", "notes.json": "{}", f"labels/{LAST}": ROW}
    | frames("images/{}.png"),
    "yolo as darknet": {
        "obj.data": "classes = 1\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/",
        "obj.names": "drone",
        "train.txt": "\r\n".join(f"data/obj_train_data/{name}" for name in PNGS),
        f"obj_train_data/{LAST}": ROW,
    }
    | frames("obj_train_data/{}.png"),
    "yolo beside its images": {"_darknet.labels": "drone", LAST: ROW} | frames("{}.png"),
    "voc": {f"Annotations/{name}.xml": voc() for name in CVAT_NAMES}
    | {"Annotations/frame_000002.xml": voc(""), "labelmap.txt": "background:0,0,0::\ndrone:::"}
    | frames("JPEGImages/{}.jpg"),
    "voc beside its images": {"frame_000002.xml": voc("")} | frames("{}.png"),
    "voc as imagenet-vid": {"Annotations/VID/val/clip/000002.xml": voc("<trackid>0</trackid>")}
    | frames("Data/VID/val/clip/{:06}.JPEG", range(3)),
    "label-studio, images": {
        "project.json": json.dumps([studio_task("/data/local-files/?d=my%20set/3.png", STUDIO_BOX)])
    }
    | frames("images/{}.png", (1, 2, 3)),
    "label-studio, json-min": {
        "project.json": json.dumps(
            [
                {
                    "image": "3.png",
                    "label": [STUDIO_BOX | {"original_width": 64, "original_height": 48}],
                }
            ]
        )
    }
    | frames("{}.png", (1, 2, 3)),
    "label-studio, video": {"project.json": studio_video((3, True, {})), "yard.mp4": 3},
}


def assert_box_on_third_frame(dataset):
    (video,) = checked(dataset).videos
    assert (dataset.classes, video.labels.xywh.tolist()) == (("drone",), [BOX])
    images = dict(video.frames.read())
    assert len(images) == 3
    assert images[video.labels.frame[0]].mean() == pytest.approx(40, abs=4)
    assert video.labelled is None or video.labels.frame[0] in video.labelled


@pytest.mark.parametrize("case", EXPORTS)
def test_every_export_is_one_video_with_the_box_on_its_frame(make_files, case):
    dataset = load_dataset(make_files(EXPORTS[case]))
    assert case.startswith(dataset.layout)
    assert_box_on_third_frame(dataset)


@pytest.mark.parametrize("case", EXPORTS)
def test_every_export_is_read_from_its_zip(make_files, tmp_path, case):
    wrapped = len(case) % 2  # as when the folder itself is zipped
    make_files({n if n.endswith(".mp4") else f"x/in/{n}": v for n, v in EXPORTS[case].items()})
    shutil.make_archive(tmp_path / "export", "zip", tmp_path / ("x" if wrapped else "x/in"))
    shutil.rmtree(tmp_path / "x")
    assert_box_on_third_frame(load_dataset(tmp_path / "export.zip"))


@pytest.mark.parametrize("case", EXPORTS)
def test_damaged_exports_give_sound_labels_or_an_explanation(survives_damage, case):
    survives_damage(EXPORTS[case], 40)


def test_a_faulty_zip_is_named_and_writes_nothing_outside(tmp_path):
    def read(name, members):
        with zipfile.ZipFile(path := tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return load_dataset(path)

    with pytest.raises(InputError, match=rf"{tmp_path}/a\.zip/a\.json:1: not valid JSON"):
        read("a.zip", {"a.json": "{,"})
    with pytest.raises(InputError, match="past the limit"):
        read("b.zip", {"a.json": bytes(65 << 20)})
    read("c.zip", {"a.json": coco(["a.png"]), f"../../../..{tmp_path}/out.md": ""})
    assert not (tmp_path / "out.md").exists()
    (tmp_path / "d.zip").write_text("cut off")
    with pytest.raises(InputError, match="not a readable zip"):
        load_dataset(tmp_path / "d.zip")


POINT = [12, 11, 8, 8]
DIAMOND = [16, 12, 24, 15, 16, 18, 8, 15]
FRACTIONS = " ".join(str(value / (48 if i % 2 else 64)) for i, value in enumerate(DIAMOND))


def in_cvat(shape):
    labelled = shape.replace(" ", ' label="drone" ', 1)
    return {"a.xml": cvat(f'<image name="a.png">{labelled}</image>')}


def in_coco(**annotation):
    return {"a.json": coco(["a.png"], annotation)}


def in_yolo(rows, settings=""):
    return {"a.yaml": YAML + settings, "a.txt": rows}


def in_studio(**value):
    return {"a.json": json.dumps([studio_task("a.png", value)])}


@pytest.mark.parametrize(
    ("labels", "boxes"),
    [
        (in_cvat('<polygon points="16,12;24,15;16,18;8,15"/>'), [BOX]),
        (in_cvat('<ellipse cx="16" cy="15" rx="3" ry="8" rotation="90"/>'), [BOX]),
        (in_cvat('<mask rle="0, 96" left="8" top="12" width="16" height="6"/>'), [BOX]),
        (in_cvat('<points points="16,15;36,15"/>'), [POINT, [32, 11, 8, 8]]),
        (in_cvat('<skeleton ><points points="8,12"/><points points="24,18"/></skeleton>'), [BOX]),
        (in_coco(segmentation=[DIAMOND]), [BOX]),
        (in_coco(bbox=[13, 7, 6, 16], attributes={"rotation": 90}), [BOX]),
        (in_coco(bbox=[16, 15, 0, 0], keypoints=[0, 0, 0, 16, 15, 2]), [POINT]),
        (in_yolo(f"0 {FRACTIONS}\n{ROW}\n0 {FRACTIONS} .25 .3 7\n"), [BOX] * 3),
        (in_yolo(f"{ROW} .2 .3 2 .9 .9 1", "kpt_shape: [2, 3]"), [BOX]),
        (in_studio(x=37.5, y=25, width=600 / 64, height=1600 / 48, rotation=90), [BOX]),
        (in_studio(points=[[12.5, 25], [37.5, 30], [20, 37.5]]), [BOX]),
        (in_studio(x=25, y=31.25, radiusX=12.5, radiusY=6.25), [BOX]),
        (in_studio(x=25, y=31.25, width=0.3), [POINT]),
    ],
)
def test_other_shapes_become_the_boxes_around_them(make_files, labels, boxes):
    (video,) = load_dataset(make_files(labels | {"a.png": 0})).videos
    np.testing.assert_allclose(video.labels.xywh, boxes, atol=1e-6)


def test_cvat_fills_the_frames_between_keyframes(make_files):
    keyframes = "".join(
        f'<box frame="{frame}" outside="{outside}" xtl="{x}" ytl="0" xbr="{2 * x}" ybr="4"/>'
        for frame, outside, x in ((0, 0, 4), (4, 0, 8), (8, 1, 16), (12, 0, 5))
    )
    document = cvat(f'<track label="a">{keyframes}</track>', "<frame_filter>step=2</frame_filter>")
    labels = load_dataset(make_files({"a.xml": document})).videos[0].labels
    assert labels.frame.tolist() == [0, 2, 4, 6, 12]
    assert labels.xywh[:, 0].tolist() == labels.xywh[:, 2].tolist() == [4, 6, 8, 12, 5]


def test_a_few_keyframes_cannot_fill_the_memory(make_files):
    long = f'<track label="a"><box frame="0" {CORNERS}/><box frame="9999999" {CORNERS}/></track>'
    with pytest.raises(InputError, match="more than the limit"):
        load_dataset(make_files({"a.xml": cvat(long * 3)}))


def test_a_cvat_project_counts_frames_on_from_task_to_task(make_files):
    tasks = "</task><task>".join(
        f"<id>{n}</id><name>cam{n}</name><mode>interpolation</mode><stop_frame>2</stop_frame>"
        for n in (1, 2)
    )
    body = track(1, more='task_id="1"') + track(5, more='task_id="2"')
    contents = {"annotations.xml": cvat(body, tasks, "<project><tasks>{}</tasks></project>")}
    contents |= frames("images/default/frame_{:06}.png", range(6))
    videos = checked(load_dataset(make_files(contents))).videos
    found = [(v.name, v.labels.frame.tolist(), v.frames.files[2].stem) for v in videos]
    assert found == [("cam1", [1], "frame_000002"), ("cam2", [2], "frame_000005")]


def test_cvat_tracks_on_an_incomplete_set_of_images_are_refused(make_files):
    contents = {"annotations.xml": cvat(track(1), UPLOADED)} | frames("images/{}.png", (5, 7))
    with pytest.raises(InputError, match="do not fit the 2 images"):
        load_dataset(make_files(contents))


def test_label_studio_tracks_follow_its_own_frame_rate(make_files):
    keyframes = (1, True, {"x": 0}), (3, False, {"x": 50}), (5, True, {"x": 25})
    root = make_files({"a.json": studio_video(*keyframes, framesCount=6), "yard.mp4": 12})
    labels = load_dataset(root).videos[0].labels
    assert labels.frame.tolist() == [0, 1, 2, 3, 4, 8, 9, 10, 11]
    assert labels.xywh[:, 0].tolist() == [0, 8, 16, 24, 32, 16, 16, 16, 16]


def test_label_studio_tasks_that_nobody_did_are_left_out(make_files):
    skipped = [{"was_cancelled": True, "result": []}]
    tasks = [studio_task("box.png", STUDIO_BOX), studio_task("empty.png")]
    tasks += [studio_task("new.png", annotations=[]), studio_task("skip.png", annotations=skipped)]
    videos = load_dataset(make_files({"a.json": json.dumps(tasks)})).videos
    assert [(video.name, len(video.labels)) for video in videos] == [("box", 1), ("empty", 0)]


def test_roboflows_parent_category_is_no_class(make_files):
    names = ("drone", "none"), ("drone", "drone"), ("kite", "drone")
    categories = [{"id": i, "name": n, "supercategory": s} for i, (n, s) in enumerate(names)]
    images = [f"yard_mp4-{n}_jpg.rf.{n}abc.jpg" for n in range(3)]
    document = coco(images, {"bbox": BOX, "category_id": 2}, categories=categories)
    dataset = load_dataset(
        make_files({"_annotations.coco.json": document} | dict.fromkeys(images, 0))
    )
    assert (dataset.classes, dataset.category_ids) == (("drone", "kite"), (1, 2))
    assert [video.labels.class_id.tolist() for video in dataset.videos] == [[], [], [1]]


def test_numbered_photos_are_stills_unless_a_track_runs_through_them(make_files, photos):
    root = photos(*(names := [f"IMG_{n}.png" for n in range(1, 5)]))
    make_files({"a.json": coco(names, {"bbox": BOX})})
    assert len(load_dataset(root).videos) == 4
    boxes = [{"image_id": n, "bbox": BOX, "attributes": {"track_id": 0}} for n in range(4)]
    (video,) = load_dataset(make_files({"a.json": coco(names, *boxes)})).videos
    assert (video.labels.frame.tolist(), video.labels.track.tolist()) == ([0, 1, 2, 3], [0] * 4)


def test_a_yolo_subfolder_of_unrelated_photos_is_no_video(make_files, photos):
    photos(*(f"images/day/IMG_{n}.png" for n in range(1, 5)))
    root = make_files({"a.yaml": YAML, "labels/day/IMG_2.txt": ROW})
    assert [len(video.labels) for video in load_dataset(root).videos] == [0, 1, 0, 0]


def test_voc_marks_difficult_objects_as_ignored(make_files):
    root = make_files({"a.xml": voc("<difficult>1</difficult>", "<difficult>0</difficult>")})
    assert load_dataset(root).videos[0].labels.ignore.tolist() == [True, False]


@pytest.mark.parametrize(
    ("common", "own"),
    [
        (
            {"data.yaml": YAML + "train: ../train/images\nval: ../valid/images"},
            {"{}/labels/{}.txt": ROW, "{}/images/{}.png": 0},
        ),
        (
            {"data.yaml": YAML + "train: train.txt\nval: valid.txt"},
            {"{}.txt": "./images/{}.png", "images/{}.png": 0, "labels/{}.txt": ROW},
        ),
        ({}, {"{}/_annotations.coco.json": coco(["{}.png"]), "{}/{}.png": 0}),
        ({}, {"annotations/instances_{}.json": coco(["{}.png"]), "{}/{}.png": 0}),
        (
            {},
            {"ImageSets/Main/{}.txt": "{}", "Annotations/{}.xml": voc(""), "JPEGImages/{}.png": 0},
        ),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_splits_are_found_and_never_read_as_one(make_files, common, own, zipped):
    contents = dict(common)
    for split in ("train", "valid"):
        for name, item in own.items():
            contents[name.replace("{}", split)] = item and item.replace("{}", split)
    root = make_files({f"set/{name}": item for name, item in contents.items()}) / "set"
    path = shutil.make_archive(root, "zip", root) if zipped else root
    with pytest.raises(InputError, match="several splits"):
        load_dataset(path)
    splits = [load_dataset(split).videos for split in training_splits(path)]
    assert [[(v.name, v.size) for v in videos] for videos in splits] == [
        [("train", (64, 48))],
        [("valid", (64, 48))],
    ]


def test_a_list_cannot_name_unlabelled_pictures_elsewhere(make_files, tmp_path):
    contents = {"private/a.png": 0, "x/set/data.yaml": YAML + "train: train.txt"}
    root = make_files(contents | {"x/set/train.txt": f"{tmp_path}/private/a.png"})
    with pytest.raises(InputError, match="found no images"):
        load_dataset(root / "x/set")
    make_files({"private/a.txt": ROW})
    assert len(load_dataset(root / "x/set").videos) == 1


def test_a_split_that_repeats_another_can_be_named(make_files):
    settings = YAML + "train: images/all\nval: images/all"
    root = make_files({"data.yaml": settings, "images/all/a.png": 0, "labels/all/a.txt": ROW})
    for path in root, root / "data.yaml/train", root / "data.yaml/val":
        assert len(load_dataset(path).videos[0].labels) == 1


def test_a_lone_inner_folder_is_read_unless_it_is_held_out(make_files):
    root = make_files({"data/classes.txt": "drone\nbird", "data/a.png": 0, "data/a.txt": ROW})
    assert len(load_dataset(root).videos[0].labels) == 1
    (root / "data").rename(root / "test")
    with pytest.raises(InputError, match="name one of"):
        load_dataset(root)
