"""The boxes in CVAT's <track> and <image> elements."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from ...structures import BoxTable
from ..keyframes import Keyframe, filled
from ..parsing.shapes import around_box, around_ellipse, around_point, around_points
from ..parsing.values import Box, frame_index, integer, number, table_of
from ..parsing.xml_tree import reading

_CUBOID_CORNERS = [f"{side}{face}" for side in ("tl", "tr", "bl", "br") for face in (1, 2)]


def image_boxes(path: Path, image: Element, class_ids: dict[str, int]) -> BoxTable:
    """New class names are added to `class_ids`."""
    boxes = []
    for shape in _shapes(image):
        with reading(path, shape):
            if not _is_outside(shape):
                class_id = class_ids.setdefault(shape.attrib["label"].strip(), len(class_ids))
                boxes += [Box(0, box, class_id, _score(shape)) for box in _upright_boxes(shape)]
    return table_of(boxes)


def track_keyframes(path: Path, track: Element) -> list[list[Keyframe]]:
    """A list of keyframes for each object: a track of points may follow several at once."""
    objects: list[list[Keyframe]] = []
    for shape in _shapes(track):
        with reading(path, shape):
            frame, visible = frame_index(shape.attrib["frame"]), not _is_outside(shape)
            for index, box in enumerate(_upright_boxes(shape)):
                objects += [[]] * (index == len(objects))
                objects[index].append(Keyframe(frame, box, _score(shape), visible))
    return objects


def track_boxes(
    path: Path, track: Element, objects: list[list[Keyframe]], step: int, class_ids: dict[str, int]
) -> Iterator[BoxTable]:
    with reading(path, track):
        class_id = class_ids.setdefault(track.attrib["label"].strip(), len(class_ids))
        track_id = (
            max(integer(track.get("id", -1), "the track id"), -1) if len(objects) == 1 else -1
        )
    for keyframes in objects:
        frames, boxes, scores = filled(keyframes, step)
        yield BoxTable.of(frames, boxes, class_id, scores, track_id)


def _shapes(parent: Element) -> Iterator[Element]:
    return (shape for shape in parent if shape.tag not in ("tag", "attribute", "track"))


def _is_outside(shape: Element) -> bool:
    return bool(number(shape.get("outside", 0), "outside"))


def _score(shape: Element) -> float:
    return number(shape.findtext("attribute[@name='score']") or 1, "score")


def _upright_boxes(shape: Element) -> list[list[float]]:
    def values(*keys: str) -> list[float]:
        return [number(shape.attrib[key], key) for key in keys]

    degrees = number(shape.get("rotation", 0), "rotation")
    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        return [around_box(left, top, right - left, bottom - top, degrees)]
    if shape.tag == "points":
        return [around_point(x, y) for x, y in _points(shape)]
    if shape.tag in ("polygon", "polyline"):
        return [around_points(_points(shape))]
    if shape.tag == "ellipse":
        x, y, radius_x, radius_y = values("cx", "cy", "rx", "ry")
        return [around_ellipse(x, y, radius_x, radius_y, degrees)]
    if shape.tag == "mask":
        return [around_box(*values("left", "top", "width", "height"))]
    if shape.tag == "cuboid":
        return [around_points([values(f"x{corner}", f"y{corner}") for corner in _CUBOID_CORNERS])]
    if shape.tag == "skeleton":
        parts = (part for part in shape.iter() if part.get("points"))
        joints = [p for joint in parts if not _is_outside(joint) for p in _points(joint)]
        return [around_points(joints)] if joints else []
    raise ValueError(f"a <{shape.tag}> is no shape that has a box; convert or remove it")


def _points(shape: Element) -> list[tuple[float, float]]:
    pairs = (pair.partition(",") for pair in shape.attrib["points"].split(";"))
    return [(number(x, "a point's x"), number(y, "a point's y")) for x, _, y in pairs]
