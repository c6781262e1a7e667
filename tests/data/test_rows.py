import random

import numpy as np
import pytest

from stdnet_d2.data.formats.mot import read_labels
from stdnet_d2.data.parsing import text
from stdnet_d2.errors import InputError

CLEAN = "1,1,10.5,20,8,6.25,1,1,1\n2,2,40,50,12,9,0,2,1\n"
HEADER = "frame,id,x,y,w,h,flag,class,visibility\n"
SAVED_AS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n,,,\n"),
    "header": HEADER + CLEAN,
    "title": "Export of 3 May\n\n" + HEADER + CLEAN,
    "comments": "# made by hand\n" + CLEAN + "# end\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "tabs": (HEADER + CLEAN).replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "index column": "," + HEADER + "0," + CLEAN.replace("\n", "\n1,", 1),
    "notes": HEADER.replace("\n", ",note\n") + CLEAN.replace("\n", ",checked\n"),
    "notes for visibility": HEADER.replace("visibility", "note") + CLEAN.replace("1\n", "ok\n"),
    "reordered": "class,frame,id,w,h,x,y,flag\n1,1,1,8,6.25,10.5,20,1\n2,2,2,12,9,40,50,0\n",
}


def read(make_files, content):
    return read_labels(make_files({"a.txt": content}) / "a.txt", ["bird", "drone"])


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_read_alike(make_files, form):
    labels = read(make_files, SAVED_AS[form])
    assert labels.xywh.tolist() == [[10.5, 20, 8, 6.25], [40, 50, 12, 9]]
    assert labels.frame.tolist() == labels.class_id.tolist() == [0, 1]
    assert labels.track.tolist() == [1, 2]
    assert labels.ignore.tolist() == [False, True]


@pytest.mark.parametrize("content", ["", "\n\n", HEADER])
def test_a_file_without_rows_holds_no_boxes(make_files, content):
    assert len(read(make_files, content)) == 0


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3,1,nan,2,3,4,1,1,1", "column 3 holds nan"),
        ("3,1,1,2,3,4,#N/A,1,1", "column 7 holds '#N/A'"),
        ("#REF!,1,1,2,3,4,1,1,1", "column 1 holds '#REF!'"),
        ("3,1,1,,3,4,1,1,1", "column 4 is empty"),
        ("3,1,1,2", "4 columns; the header has 9"),
        ("0,1,1,2,3,4,1,1,1", "frames count from 1"),
        ("-3,1,1,2,3,4,1,1,1", "frame -3"),
        ("1.5,1,1,2,3,4,1,1,1", "not a whole number"),
        ("1e12,1,1,2,3,4,1,1,1", "past the limit"),
        ("3,1,1,2,-3,4,1,1,1", "width -3 is negative"),
        ("3,1,1,2,3,4,1,3,1", "class 3, but labels.txt names classes 1 to 2"),
        ("3,1,1,2,3,4,1,-1,1", "no class in column 8"),
    ],
)
def test_a_faulty_row_is_named_by_its_line(make_files, row, cause):
    with pytest.raises(InputError, match=rf"a\.txt:5: .*{cause}"):
        read(make_files, f"{HEADER}{CLEAN}\n{row}\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("684,8,273,116,0,0,0,0\n406,119,265,70,1,4,0,1,\n", ":1: .*VisDrone's still-image"),
        ("frame,id,x1,y1,x2,y2\n1,1,5,5,9,9\n", "has no column w"),
        ("frame,id,cx,cy,w,h\n1,1,5,5,9,9\n", "has no column x"),
        ("1;1;1,200;5;9;9;1;1\n", ":1: a comma here may be"),
        ('1,1,"1,200",5,9,9,1,1\n', ':1: "1,200" holds a comma'),
        (CLEAN + "3,1,1,2\n", ":3: 4 columns; line 1 has 9"),
        ("one,1,10,20,8,6,1,1,1\n" + CLEAN, ":1: column 1 holds 'one'"),
        ("Dear reader,\nthese are notes.\n", ":1: expected rows of numbers"),
        (CLEAN.encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_other_kinds_of_file_are_explained(make_files, content, cause):
    with pytest.raises(InputError, match=cause):
        read(make_files, content)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "labels.txt").open("w") as file:
        file.truncate(text.MAX_SETTINGS_BYTES + 1)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        text.read_class_names(path)


def test_random_rows_read_back_under_any_separator(make_files):
    chance, rng = random.Random(0), np.random.default_rng(0)
    for _ in range(50):
        frames = rng.integers(1, 5000, chance.randint(1, 20))
        boxes = rng.uniform(0, 2000, (len(frames), 4))
        separator = chance.choice([",", ", ", ";", "; ", " ", "\t"])
        ending = chance.choice(["", separator]) + chance.choice(["\n", "\r\n", "\r", "\n\n"])
        rows = [[f, -1, *box, 1, 2] for f, box in zip(frames, boxes, strict=True)]
        labels = read(make_files, "".join(separator.join(map(str, r)) + ending for r in rows))
        assert (labels.frame == frames - 1).all() and (labels.xywh == boxes).all()


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_point_that_may_group_thousands_is_not_guessed(make_files, separator):
    def rows(*xs):
        return "".join(f"1;1;{x};5;9;9;1;1\n" for x in xs).replace(";", separator)

    with pytest.raises(InputError, match=r":2: 1\.200 may be 1200 or a decimal"):
        read(make_files, rows("980", "1.200"))
    for proof in ("2.5", "0.125", "1234.125"):
        assert read(make_files, rows("1.200", proof)).xywh[0, 0] == 1.2
