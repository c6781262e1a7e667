"""Pictures of single mistakes, with the labels and detections around them drawn on top."""

from base64 import b64encode

import numpy as np

from ...errors import InputError
from ...structures import BoxTable
from .analysis import Analysis
from .markup import Markup, table, tag

LARGEST_CROP = 192  # px; a larger window is shrunk to this
MOST_OUTLINES = 20


def gallery(analysis: Analysis, mistakes: BoxTable, are_labels: bool) -> list[Markup]:
    """A crop of each mistake, or its coordinates and the reason where there can be none."""
    pool = analysis.pool
    figures, rows, reasons = [], [], {}
    for i, video_number in enumerate(pool.video_of(mistakes.frame)):
        video, box = pool.dataset.videos[video_number], mistakes.xywh[i]
        frame = int(mistakes.frame[i] - pool.first_frames[video_number])
        what = pool.dataset.classes[mistakes.class_id[i]]
        what += "" if are_labels else f", score {mistakes.score[i]:.3f}"
        try:
            if video.frames is None:
                raise InputError("the dataset has labels but no frames on disk")
            if frame not in video.frames.indices:
                raise InputError("the video has no such frame")
            image = dict(video.frames.read([frame])).get(frame)
            if image is None:
                raise InputError("the frame cannot be decoded")
        except InputError as error:
            reasons[str(error)] = True
            rows.append([video.name, frame + 1, what, *(f"{value:.5g}" for value in box)])
            continue
        picture = _picture(image, box, _outlines(analysis, mistakes.frame[i], box, are_labels))
        place = tag("small", f"frame {frame + 1}, {box[2]:.0f}×{box[3]:.0f} px")
        caption = tag("figcaption", what, tag("small", video.name), place)
        figures.append(tag("figure", picture, caption))

    legend = tag("p", "Labels are blue and detections orange. The mistake has the thick outline.")
    parts = [legend, tag("div", *figures, class_="crops")] if figures else []
    if rows:
        parts.append(tag("p", f"No crops of these: {'; '.join(reasons)}."))
        parts.append(table(["video", "frame", "class", "left", "top", "width", "height"], rows))
    return parts


def _outlines(analysis: Analysis, frame: int, box: np.ndarray, is_label: bool) -> list[Markup]:
    def outline(xywh: np.ndarray, style: str) -> Markup:
        x, y, width, height = xywh.round(1)
        return tag("rect", x=x, y=y, width=width, height=height, class_=style)

    labels, found = analysis.pool.labels, analysis.pool.detections
    outlines = []
    for style, boxes in (
        ("label", labels.xywh[(labels.frame == frame) & ~labels.ignore]),
        ("detection", found.xywh[(found.frame == frame) & (found.score >= analysis.threshold)]),
    ):
        nearest = np.argsort(abs(boxes - box).sum(axis=1))[:MOST_OUTLINES]
        outlines += [outline(xywh, style) for xywh in boxes[nearest]]
    return [*outlines, outline(box, f"{'label' if is_label else 'detection'} subject")]


def _picture(image: np.ndarray, box: np.ndarray, outlines: list[Markup]) -> Markup:
    """A square window on the box, in the frame's own coordinates."""
    import cv2

    side = int(max(48, 2.5 * box[2:].max()))
    left, top = (int(value) for value in box[:2] + box[2:] / 2 - side / 2)
    x, y = max(left, 0), max(top, 0)
    pixels = image[y : max(top + side, 0), x : max(left + side, 0)]
    height, width = pixels.shape[:2]
    if pixels.size:
        if side > LARGEST_CROP:
            shrunk = [max(1, length * LARGEST_CROP // side) for length in (width, height)]
            pixels = cv2.resize(pixels, shrunk, interpolation=cv2.INTER_AREA)
        # JPEG would smear a 4 px object, so only the large windows use it.
        kind = "png" if side <= 64 else "jpeg"
        encoded = b64encode(cv2.imencode(f".{kind}", pixels)[1].tobytes()).decode()
        source = f"data:image/{kind};base64,{encoded}"
        outlines = [tag("image", href=source, x=x, y=y, width=width, height=height), *outlines]
    return tag("svg", *outlines, viewBox=f"{left} {top} {side} {side}", role="img")
