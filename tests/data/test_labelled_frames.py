"""Which frames count as labelled, and labels that cannot belong to their footage."""

import json

import numpy as np
import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import load_dataset
from stdnet_d2.data.label_fit import checked
from stdnet_d2.data.selection import load_with_frames
from stdnet_d2.errors import InputError

LENGTH = 120
SCATTERED = [2, 9, 31, 32, 47, 80, 96, 115]


def rows(frames, box="8,12,16,6"):
    return "".join(f"{frame + 1},-1,{box}\n" for frame in frames)


@pytest.fixture
def folder(make_files):
    """A video folder with boxes on the given frames of each video."""

    def make(statement=None, **videos):
        contents = {"labels.txt": "drone"} | ({"labelled.txt": statement} if statement else {})
        for name, frames in videos.items():
            contents |= {f"annotations/{name}.txt": rows(frames), f"videos/{name}.mp4": LENGTH}
        return make_files(contents)

    return make


def labelled(root):
    return [video.labelled for video in load_dataset(root).videos]


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (range(0, 120, 10), range(0, 120, 10)),
        (range(1, 120, 2), range(1, 120, 2)),
        ([18, 33, 48, 63, 108], range(3, 120, 15)),  # the object comes and goes
        ([*range(0, 120, 10), 119], [*range(0, 120, 10), 119]),
    ],
)
def test_labels_on_every_nth_frame_are_recognised(folder, frames, expected):
    assert labelled(folder(a=frames)) == [list(expected)]


def test_short_and_empty_videos_follow_the_step_of_the_others(folder):
    found = labelled(folder(a=range(0, 120, 20), b=[40], c=[]))
    assert found == [list(range(0, 120, 20))] * 3


@pytest.mark.parametrize(
    "videos",
    [
        {"a": range(50, 60)},
        {"a": [7]},
        {"a": [*range(30), *range(28), *range(25)]},  # three objects that leave in turn
        {"a": [f for f in range(120) if f % 4]},  # hidden now and then
        {"a": [*range(10, 30), 41, 55, *range(70, 90)]},
        {"a": range(120), "b": range(100), "c": [5, 50, 70, 99]},
    ],
)
def test_frames_without_objects_stay_labelled(folder, videos):
    assert labelled(folder(**videos)) == [None] * len(videos)


@pytest.mark.parametrize(
    "videos",
    [
        {"a": SCATTERED},
        {"a": [*range(30)] * 3},  # three objects, and the labelling stopped early
        {"a": [f for f in range(120) if f % 30 < 3]},
        {"a": [5, 50], "b": [70], "c": [13, 90]},
        {"a": range(120), "b": range(120), "c": SCATTERED},
    ],
)
def test_scattered_labels_stop_with_both_choices(folder, videos):
    with pytest.raises(InputError, match=r"(?s)echo boxes > .*labelled.txt.*echo all > "):
        load_dataset(folder(**videos))


def test_the_user_states_what_was_labelled(folder):
    assert labelled(folder("boxes", a=SCATTERED)) == [SCATTERED]
    assert labelled(folder("All\n", a=range(0, 120, 10))) == [None]
    root = folder("# notes\nboxes\nb: 1-3, 10 - 30/10", a=SCATTERED, b=SCATTERED)
    assert labelled(root) == [SCATTERED, [0, 1, 2, 9, 19, 29]]
    assert load_dataset(root).videos[1].labels.frame.tolist() == [2, 9]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("\nc: all", ":2: .*no video 'c'"), ("some", ":1: 'some': write all"), ("0-5", ":1: '0-5'")],
)
def test_a_faulty_statement_is_named_by_its_line(folder, statement, cause):
    with pytest.raises(InputError, match=r"labelled\.txt" + cause):
        load_dataset(folder(statement, a=SCATTERED))


@pytest.mark.parametrize("layout", ["coco", "coco-vid", "coco listing all", "yolo", "voc"])
def test_a_folder_gives_all_its_frames_when_few_are_labelled(make_files, layout):
    chosen = range(0, 12, 3)
    listed = range(12) if layout == "coco listing all" else chosen
    in_video = {"video": "a"} if layout == "coco-vid" else {}
    document = {
        "images": [
            {"id": n, "file_name": f"{n + 1}.png", "frame_id": n, **in_video} for n in listed
        ],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [1, 1, 5, 5]} for n in chosen],
        "categories": [{"id": 1, "name": "drone"}],
    }
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>6</xmax><ymax>6</ymax></bndbox>"
    voc = f"<annotation><object><name>a</name>{box}</object></annotation>"
    contents = {
        "yolo": {f"labels/{n + 1}.txt": "0 .5 .5 .1 .1" for n in chosen} | {"a.yaml": "names: [a]"},
        "voc": {f"Annotations/{n + 1}.xml": voc for n in chosen},
    }.get(layout, {"a.json": json.dumps(document)})
    root = make_files(contents | {f"images/{n + 1}.png": n for n in range(12)})
    (video,) = load_dataset(root).videos
    assert (list(video.frames.indices), video.labelled) == (list(range(12)), list(chosen))


def test_empty_yolo_files_mark_the_frames_that_were_looked_at(make_files):
    contents = {"a.yaml": "names: [a]", "labels/v/2.txt": "0 .5 .5 .1 .1", "labels/v/3.txt": ""}
    assert labelled(make_files(contents | {f"images/v/{n}.png": 0 for n in range(1, 5)})) == [
        [1, 2]
    ]


def test_only_labelled_frames_are_scored(folder, make_files):
    root = folder(a=range(0, 120, 10))
    make_files({"found/a.txt": rows(range(120), "8,12,16,6,0.5")})
    main(["evaluate", str(root), str(root / "found"), "--json", str(root / "scores.json")])
    assert json.loads((root / "scores.json").read_text())["AP"] == 100


def own(labels, numbers=range(1, 13)):
    images = {f"videos/a/{n}.png": 0 for n in numbers}
    return {"labels.txt": "drone", "annotations/a.txt": labels} | images


def mot(settings):
    images = {f"a/img1/{n}.png": 0 for n in range(1, 5)}
    return {"a/gt/gt.txt": rows([0]), "a/seqinfo.ini": f"[Sequence]\n{settings}"} | images


CVAT = """<annotations><meta><stop_frame>29</stop_frame>
<labels><label><name>a</name></label></labels></meta></annotations>"""


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (own(rows(range(8)), range(1001, 1009)), "has frames 1,001 to 1,008"),
        (own(rows(range(8)), range(3, 11)), "label on frame 1, but"),
        (own(rows(range(13))), "label on frame 13, .* ends at frame 12"),
        (own(rows([1, 6]), [1, 6, 11]), "only 0 of its 2 frames"),
        (own(rows(range(12), "100,20,8,8")), "12 of its 12 boxes lie outside the 64×48"),
        (own(rows(range(12), ".5,.5,.1,.1")), "fractions of the frame"),
        (own("".join(f"{n},1,{3 * n},20,{3 * n + 5},25\n" for n in range(1, 13))), "two corners"),
        (mot("imWidth=128\nimHeight=96"), "for 128×96 px, but the frames are 64×48"),
        (mot("imWidth=48\nimHeight=64"), "turned on its side"),
        (mot("seqLength=8"), "for 8 frames"),
        ({"a.xml": CVAT, "a.mp4": 10}, "cover frames up to 30"),
    ],
)
def test_every_command_finds_labels_that_do_not_fit(make_files, capsys, contents, cause):
    root = make_files({f"set/{name}": item for name, item in contents.items()} | {"a.txt": ""})
    with pytest.raises(InputError, match=cause):
        load_with_frames(str(root / "set"))
    with pytest.raises(SystemExit, match=cause):
        main(["evaluate", str(root / "set"), str(root / "a.txt")])
    main(["inspect", str(root / "set"), "--no-sheet"])
    assert "do not fit their footage" in capsys.readouterr().out


def test_a_missing_image_or_a_stray_box_is_no_misfit(make_files):
    contents = own(rows(range(12)) + rows([3], "100,20,8,8"), np.delete(np.arange(1, 13), 4))
    (video,) = checked(load_dataset(make_files(contents))).videos
    assert list(video.labelled) == [0, 1, 2, 3, *range(5, 12)]


def test_a_benchmarks_first_frames_do_for_scoring_but_not_for_training(make_files):
    images = {f"sequences/a/{n}.jpg": 0 for n in (1, 2)}
    root = make_files({"annotations/a.txt": "9,1,8,12,16,6,1,2,0,0"} | images)
    assert checked(load_dataset(root)).videos[0].labelled is None
    with pytest.raises(InputError, match="ends at frame 2"):
        load_with_frames(str(root))


def test_real_sets_with_empty_frames_are_labelled_throughout(shared_data):
    for path in [*shared_data.glob("wild/*/*/labels.txt"), shared_data / "halmstad-thermal/val/x"]:
        assert {video.labelled for video in checked(load_dataset(path.parent)).videos} == {None}
