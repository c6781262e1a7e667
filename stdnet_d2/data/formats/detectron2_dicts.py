"""Datasets that a user has registered in Detectron2's catalog."""

from pathlib import Path
from types import ModuleType
from typing import Any

from ...errors import InputError
from ...structures import Dataset
from ..parsing.shapes import around_box
from . import coco
from .coco_media import Media

_XYXY_ABS, _XYWH_ABS, _XYWHA_ABS = 0, 1, 4  # Detectron2's BoxMode


def read_registered(name: str, catalogs: ModuleType) -> Dataset:
    """`catalogs` is detectron2.data, which whoever registered the name has imported."""
    metadata = catalogs.MetadataCatalog.get(name)
    if metadata.get("json_file") and metadata.get("image_root") is not None:
        # The file itself is read, since Detectron2's loader drops COCO-VID's videos.
        return coco.read_dataset(Path(metadata.json_file), Path(metadata.image_root))
    records = catalogs.DatasetCatalog.get(name)
    if not (classes := metadata.get("thing_classes")):
        raise InputError(f"{name}: set MetadataCatalog.get({name!r}).thing_classes")
    images = [{**r, "id": r.get("image_id", index)} for index, r in enumerate(records)]
    annotations = [
        {**box, "image_id": image["id"], "bbox": _xywh(box, name)}
        for image in images
        for box in image.get("annotations", ())
    ]
    categories = [{"id": index, "name": label} for index, label in enumerate(classes)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    return coco.from_document(document, name, Media([Path()]))


def _xywh(box: dict[str, Any], dataset_name: str) -> list[float]:
    x, y, third, fourth, *angle = map(float, box["bbox"])
    if box["bbox_mode"] == _XYWH_ABS:
        return [x, y, third, fourth]
    if box["bbox_mode"] == _XYXY_ABS:
        return [x, y, third - x, fourth - y]
    if box["bbox_mode"] == _XYWHA_ABS:
        return around_box(x - third / 2, y - fourth / 2, third, fourth, *angle)
    raise InputError(f"{dataset_name}: boxes must be in pixels, not {box['bbox_mode']!r}")
