"""Detectron2's standard dataset dicts, one a frame, in both directions."""

from pathlib import Path
from typing import Any

from ...errors import InputError
from ...structures import Dataset
from ...video.frames import ImageFiles
from . import coco


def read_registered(name: str) -> Dataset:
    from detectron2.data import DatasetCatalog, MetadataCatalog
    from detectron2.structures import BoxMode

    metadata = MetadataCatalog.get(name)
    if metadata.get("json_file") and metadata.get("image_root") is not None:
        # The file itself is read, since Detectron2's loader drops COCO-VID's videos.
        return coco.read_dataset(Path(metadata.json_file), Path(metadata.image_root))
    records = DatasetCatalog.get(name)
    if not (classes := metadata.get("thing_classes")):
        raise InputError(f"{name}: set MetadataCatalog.get({name!r}).thing_classes")
    images = [{**r, "id": r.get("image_id", index)} for index, r in enumerate(records)]
    annotations = [
        {
            **box,
            "image_id": image["id"],
            "bbox": BoxMode.convert(
                [float(value) for value in box["bbox"]], box["bbox_mode"], BoxMode.XYWH_ABS
            ),
        }
        for image in images
        for box in image.get("annotations", ())
    ]
    categories = [{"id": index, "name": label} for index, label in enumerate(classes)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    return coco.from_document(document, name, [Path()])


def frame_dicts(dataset: Dataset) -> list[dict[str, Any]]:
    """Standard dicts with `video` and `frame_id` added. Ignore regions become `iscrowd` boxes."""
    from detectron2.structures import BoxMode

    records: list[dict[str, Any]] = []
    for video in dataset.videos:
        if (frames := video.frames) is None:
            raise InputError(f"{dataset.name}: {video.name} has labels but no frames")
        labels, (width, height) = video.labels, frames.size
        boxes = [
            {
                "bbox": xywh,
                "bbox_mode": BoxMode.XYWH_ABS,
                "category_id": max(int(labels.class_id[row]), 0),
                "iscrowd": int(labels.ignore[row]),
                "instance_id": int(labels.track[row]),
            }
            for row, xywh in enumerate(labels.xywh.tolist())
        ]
        rows_of = dict(labels.rows_by_frame())
        for frame in frames.indices:
            file = frames.files[frame] if isinstance(frames, ImageFiles) else frames.path
            records.append(
                {
                    "file_name": str(file),
                    "image_id": len(records),
                    "width": width,
                    "height": height,
                    "video": video.name,
                    "frame_id": frame,
                    "annotations": [boxes[row] for row in rows_of.get(frame, ())],
                }
            )
    return records
