"""Where YOLO's labels lie, given the folder of their images."""

from os.path import abspath
from pathlib import Path

from ..parsing.folders import find

_USUAL_DEPTH = 2  # as in images/train/clip; further up, an images/ folder may be none of ours


def image_folder(path: Path) -> Path:
    folder = find(settled(path), "images")
    return folder if folder.is_dir() else settled(path)


def label_folder(images: Path) -> Path:
    """labels/ for images/, labels/val for images/val, and so on. Darknet's lie with the images."""
    for depth, top in enumerate((images, *images.parents)):
        if top.name.lower() in ("images", "jpegimages") and find(top.parent, "labels").is_dir():
            labels = find(top.parent, "labels", *images.relative_to(top).parts)
            if depth <= _USUAL_DEPTH or labels.is_dir():
                return labels
    return images


def settled(path: Path) -> Path:
    """Absolute, with links followed unless that would lead images away from their labels."""
    named = Path(abspath(path))
    return named if named.is_dir() and label_folder(named) != named else path.resolve()
