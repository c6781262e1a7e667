"""Telling which of a folder's images are frames of a video, and which are photos."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .decoding import ToBgr, image_pixels
from .frame_files import natural_key, number_frames

_PAIRS = 5  # of neighbours that are looked at
_LONG = 30  # frames
_STEADY = 0.8  # share of a long run's steps that are equal
_SIDE, _SHIFT = 64, 16  # of a thumbnail, and how far its scene may move
_SAME_LEVELS = 3.0  # mean difference under which thumbnails are alike, however featureless
_SAME_DETAIL = 0.4  # correlation from which they show one scene
_DATE = r"(19|20)\d\d\D?[01]\d\D?[0-3]\d"


class ImageSet(NamedTuple):
    name: str
    files: dict[int, Path]  # by frame index; a photo is {0: path}


def split_images(files: Sequence[Path]) -> list[ImageSet]:
    """The videos and the photos among the images of one folder.

    Frames are named alike apart from a count or a time, and neighbours show the same scene. A
    folder's only video has the folder's name, and a photo has its own.
    """
    videos, photos = {}, []
    for name, series in _named_alike(sorted(files, key=lambda path: natural_key(path.stem))):
        is_first_frame = len(files) == 1 and re.fullmatch(r"\D*0*[01]", series[0].stem)
        if is_first_frame or _is_video(series):
            videos[series[0]] = ImageSet(name, number_frames(series))
        else:
            photos += [ImageSet(path.stem, {0: path}) for path in series]
    if 2 * len(photos) > len(files):  # among photos, a few alike are a burst or a coincidence
        for first in [p for p, video in videos.items() if not _is_long_run(video)]:
            photos += [ImageSet(path.stem, {0: path}) for path in videos.pop(first).files.values()]
    if len(videos) == 1:
        videos = {p: video._replace(name=_folder_name(p)) for p, video in videos.items()}
    return [*videos.values(), *photos]


def _named_alike(files: Sequence[Path]) -> list[tuple[str, list[Path]]]:
    """Series of files, each under what its names start with."""
    by_wording = defaultdict(list)
    for path in files:
        # Roboflow shuffles, repeats and alters the images that it marks so.
        is_counted = re.search(r"\d", path.stem) and ".rf." not in path.stem
        by_wording[tuple(natural_key(path.stem)[::2]) if is_counted else (path,)].append(path)
    found = []
    for series in by_wording.values():
        by_start = defaultdict(list)
        for path in series:
            by_start[re.sub(r"[\W_]*\d+\D*$", "", path.stem)].append(path)
        parts = list(by_start.items())
        if _is_one_count(series, [part[0] for _, part in parts]):
            parts = [(parts[0][0], series)]
        found += [(start or _folder_name(part[0]), part) for start, part in parts]
    return found


def _is_one_count(series: Sequence[Path], firsts: Sequence[Path]) -> bool:
    """Whether names that differ before their last number are a clock's, and not several clips'."""
    counters = list(zip(*(natural_key(path.stem)[1::2] for path in series), strict=True))
    if len(firsts) in (1, len(series)):
        return True
    if len(counters) > 2 and max(counters[-1]) < 60 and re.search(r"\D\d\d\D*$", series[0].stem):
        return True
    restarts = all(natural_key(path.stem)[-2] <= 1 for path in firsts)
    return not restarts and bool(re.search(rf"{_DATE}|\d{{10}}", series[0].stem))


def _is_video(series: Sequence[Path]) -> bool:
    if len(series) < 2:
        return False
    starts = np.unique(np.linspace(0, len(series) - 2, _PAIRS).astype(int))
    if 2 * sum(_are_alike(series[i], series[i + 1]) for i in starts) < len(starts):
        return False
    # Pictures picked from a video here and there share its scene, but show no steady motion.
    steps = np.diff(list(number_frames(series))).tolist()
    step, uses = Counter(steps).most_common(1)[0]
    return 2 * uses >= len(steps) and (uses > 1 or step <= 2)


def _is_long_run(video: ImageSet) -> bool:
    """Among many photos picked from videos, some series keep a step now and then by chance."""
    steps = np.diff(list(video.files))
    return len(video.files) >= _LONG and (steps == np.median(steps)).mean() >= _STEADY


def _folder_name(file: Path) -> str:
    return Path(abspath(file)).parent.name


def _are_alike(*paths: Path) -> bool:
    import cv2

    try:
        images = [image_pixels(path) for path in paths]
    except InputError:  # whoever reads the file will name its fault
        return True
    if images[0].shape[:2] != images[1].shape[:2]:
        return False
    to_bgr = ToBgr(lambda: images[0])
    first, second = (
        cv2.resize(to_bgr(image), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).mean(2, np.float32)
        for image in images
    )
    change = cv2.blur(first - second, (5, 5))
    if np.abs(change - change.mean()).mean() < _SAME_LEVELS:
        return True
    first, second = (image - cv2.blur(image, (7, 7)) for image in (first, second))
    middle = first[_SHIFT:-_SHIFT, _SHIFT:-_SHIFT]
    return bool(cv2.matchTemplate(second, middle, cv2.TM_CCOEFF_NORMED).max() > _SAME_DETAIL)
