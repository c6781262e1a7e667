"""Each source's own files as clips or photos. A reader takes one split's entry in clips.yaml."""

import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from tempfile import NamedTemporaryFile
from typing import NamedTuple
from xml.etree import ElementTree

import av
import cv2
import numpy as np
from source import Site, Source

_SHUTTLECOCK_FRAME, _SHUTTLECOCK_SIDE = (1280, 720), 12
_DRONE_SIDE = 8


class Clip(NamedTuple):
    name: str
    video: bytes | list[np.ndarray]  # an MP4 file, or pictures to encode
    rows: list[tuple]  # frame, track, left, top, width, height, class; frame and class from 1


class Photo(NamedTuple):
    name: str
    image: np.ndarray
    boxes: list[tuple]  # left, top, width, height, class from 1


def halmstad(read: Source, runs: dict[str, list[list[int]]]) -> Iterator[Clip]:
    for kind, numbers in runs.items():
        for number in (n for first, last in numbers for n in range(first, last + 1)):
            name = f"{kind}_{number:03d}"
            path = f"Data/Video_{kind.partition('_')[0]}/{name}"
            yield Clip(name, read(f"{path}.mp4"), _matlab_rows(read(f"{path}_LABELS.mat")))


def _matlab_rows(content: bytes) -> list[tuple]:
    """From a groundTruth object of MATLAB's video labeller, whose pixels count from 1."""
    from matio import load_from_mat

    with NamedTemporaryFile(suffix=".mat") as file:
        file.write(content)
        file.flush()
        table = load_from_mat(file.name)["gTruth"].properties["any"]["LabelData"][0, 0]
    return [
        (frame, -1, left - 1, top - 1, width, height, kind)
        for frame, labels in enumerate(table[:, 0], 1)
        for kind, column in enumerate(("AIRPLANE", "BIRD", "DRONE", "HELICOPTER"), 1)
        for left, top, width, height in _matlab_boxes(labels[column])
    ]


def _matlab_boxes(cell: np.ndarray) -> np.ndarray:
    boxes = np.vstack(cell["Position"].ravel()) if cell.dtype.names else cell
    return boxes.reshape(-1, 4).astype(float)


def aerial_cars(read: Source, clips: dict[str, list]) -> Iterator[Clip]:
    """YOLO labels. The pictures are halved, and cut to even sides."""
    for name, (stem, first, last) in clips.items():
        images, rows = [], []
        for frame, number in enumerate(range(first, last + 1), 1):
            image = _picture(read(f"{stem}{number}.png"))
            height, width = image.shape[:2]
            half = _halved(image)
            images.append(half[: len(half) // 2 * 2, : half.shape[1] // 2 * 2])
            for kind, *box in np.loadtxt(io.BytesIO(read(f"{stem}{number}.txt")), ndmin=2):
                centre, size = np.reshape(box, (2, 2)) * (width, height) / 2
                rows.append((frame, -1, *(centre - size / 2), *size, kind + 1))
        yield Clip(name, images, rows)


def microscopy(read: Source, lengths: dict[str, int]) -> Iterator[Clip]:
    """Pascal VOC labels."""
    root = "MIaMIA-SpermVideo data set"
    for name, length in lengths.items():
        images, rows = [], []
        for frame in range(1, length + 1):
            stem = f"{name}_{frame:04d}"
            images.append(_picture(read(f"{root}/Frames from original videos/{name}/{stem}.png")))
            for found in ElementTree.fromstring(read(f"{root}/Subset-A/{stem}.xml")).iter("object"):
                corners = ("xmin", "ymin", "xmax", "ymax")
                x1, y1, x2, y2 = (float(found.findtext(f"bndbox/{key}")) for key in corners)
                kind = 1 if found.findtext("name") == "S" else 2
                rows.append((frame, -1, x1, y1, x2 - x1, y2 - y1, kind))
        yield Clip(name, images, rows)


def radar(read: Source, clips: dict[str, list[int]]) -> Iterator[Clip]:
    """Labelme rectangles. Their files are numbered one ahead of the pictures."""
    for name, (first, last) in clips.items():
        images, rows = [], []
        for frame, number in enumerate(range(first, last + 1), 1):
            images.append(_picture(read(f"data/images/{number:05d}.jpg")))
            for shape in json.loads(read(f"data/json/{number + 1:06d}.json"))["shapes"]:
                corners = np.array(shape["points"])
                rows.append((frame, -1, *corners.min(0), *np.ptp(corners, axis=0), 1))
        yield Clip(name, images, rows)


def shuttlecock(read: Source, numbers: list[int]) -> Iterator[Clip]:
    """Points, as fractions of the frame. Each becomes a square."""
    for number in numbers:
        path, side = f"raw_data/{number:05d}", _SHUTTLECOCK_SIDE
        points = np.loadtxt(io.BytesIO(read(f"{path}.csv")), delimiter=",", skiprows=1)
        rows = [
            (frame + 1, 1, *(np.multiply(point, _SHUTTLECOCK_FRAME) - side / 2), side, side, 1)
            for frame, visible, *point in points
            if visible
        ]
        yield Clip(f"train_{number:05d}", read(f"{path}.mp4"), rows)


def drone_turret(read: Source, lengths: dict[int, int]) -> Iterator[Clip]:
    """The start of each video, and a row of left, top, width and height for each frame."""
    root = "Codes/metric_uav/metric_tracker"
    for number, length in lengths.items():
        images = _pictures(read(f"{root}/crops_raw/{number}.avi"), 0, length)
        boxes = np.loadtxt(io.BytesIO(read(f"{root}/crop_gt/new_video_{number}_0.txt")))
        rows = [(frame, 1, *box, 1) for frame, box in enumerate(boxes[:length], 1)]
        yield Clip(f"clip{number:02d}", images, rows)


def drone_ground(read: Source, lengths: dict[str, int]) -> Iterator[Clip]:
    """Points, as pixels counted from 0. A sequence's pictures are spread over several folders."""
    for name, length in lengths.items():
        matches = (re.fullmatch(rf"{name}(?:_\d+)?/(\d+)\.bmp", path) for path in read.paths())
        paths = {int(found[1]): found[0] for found in matches if found}
        # The source lacks picture 289 of data15. The next stands in, so that no label shifts.
        images = [_picture(read(paths.get(i) or paths[i + 1])) for i in range(length)]
        text, side = read(f"data_label/{name}.txt").decode(), _DRONE_SIDE
        points = re.findall(r"frame:(\d+)\s+1\s+object:\d+\s+(\S+)\s+(\S+)", text)
        rows = [
            (frame + 1, 1, *np.add(point, 0.5 - side / 2), side, side, 1)
            for frame, *point in np.array(points, float)
        ]
        yield Clip(name, images, rows)


def lobby(read: Site, clips: dict[str, list]) -> Iterator[Clip]:
    """CAVIAR's XML, whose frames count from 0. The pictures are halved."""
    for name, (labels, length, expected) in clips.items():
        video, first = name[:-5], int(name[-4:])
        rows = []
        for frame in ElementTree.fromstring(read(f"{video}/{labels}.xml")).iter("frame"):
            if 0 < (number := int(frame.get("number")) - first + 1) <= length:
                for person in frame.iterfind("objectlist/object"):
                    box = [float(person.find("box").get(key)) for key in ("xc", "yc", "w", "h")]
                    centre, size = np.reshape(box, (2, 2)) / 2
                    rows.append((number, int(person.get("id")) + 1, *(centre - size / 2), *size, 1))
        if len(rows) != expected:
            raise SystemExit(f"{name}: {len(rows)} boxes, but our figures come from {expected}")
        images = _pictures(read(f"{video}/{video}.mpg"), first, length)
        yield Clip(name, [_halved(image) for image in images], rows)


def hit_uav(read: Source, splits: dict[str, list[int]]) -> Iterator[Photo]:
    """Labels much like COCO's. The pictures are halved."""
    for split, serial_numbers in splits.items():
        labels = json.loads(read(f"normal_json/annotations/instances_{split}.json"))
        by_number = {int(entry["filename"][-9:-4]): entry for entry in labels["images"]}
        for entry in (by_number[number] for number in serial_numbers):
            image = _picture(read(f"normal_json/{split}/{entry['filename']}"))
            half = _halved(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
            boxes = [
                (*(value / 2 for value in found["bbox"]), found["category_id"] + 1)
                for found in labels["annotation"]
                if found["image_id"] == entry["id"]
            ]
            yield Photo(entry["filename"].replace("_", "-"), half, boxes)


def _halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _pictures(video: bytes, first: int, count: int) -> list[np.ndarray]:
    with av.open(io.BytesIO(video)) as container:
        frames = islice(container.decode(video=0), first, first + count)
        return [frame.to_ndarray(format="bgr24") for frame in frames]


def _picture(content: bytes) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
