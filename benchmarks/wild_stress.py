"""The shipped model on altered copies of real clips, and on generated footage with no object.

    python benchmarks/wild_stress.py [--model NAME] [--every N]

It needs halmstad_thermal_val, of which it takes every Nth clip.
"""

import argparse
import io
from dataclasses import replace

import av
import cv2
import numpy as np

from stdnet_d2.data import BoxTable, load_dataset
from stdnet_d2.data.scenes import Chance
from stdnet_d2.evaluation import score_centres
from stdnet_d2.inference import load_pipeline

FPS, SIZE = 30, (640, 360)


def compressed(images, crf):
    stored = io.BytesIO()
    with av.open(stored, "w", format="mp4") as container:
        stream = container.add_stream("libx264", FPS, {"crf": str(crf), "preset": "veryfast"})
        for number, image in enumerate(images):
            if not number:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    stored.seek(0)
    with av.open(stored) as container:
        yield from (frame.to_ndarray(format="bgr24") for frame in container.decode(video=0))


def noisy(image, number, deviation=8):
    noise = np.random.default_rng(number).standard_normal(image.shape[:2], np.float32) * deviation
    return (image + noise[..., None]).clip(0, 255).astype(np.uint8)


def with_overlays(image, number):
    image, white = image.copy(), (255, 255, 255)
    clock = f"2027-01-04 12:{number // 1800:02d}:{number // 30 % 60:02d}.{number % 30:02d}"
    cv2.putText(image, clock, (8, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.45, white, 1, cv2.LINE_AA)
    return cv2.drawMarker(image, (image.shape[1] // 2, image.shape[0] // 2), white, markerSize=24)


def each(change):
    return lambda images: (change(image, number) for number, image in enumerate(images))


def resized(factor, method):
    return each(
        lambda image, _: cv2.resize(image, None, fx=factor, fy=factor, interpolation=method)
    )


# The change of the frames, of the labels' size, and the step from one frame to the next.
CHANGES = {
    "as is": (iter, 1, 1),
    "black-hot": (each(lambda image, _: 255 - image), 1, 1),
    "jet palette": (each(lambda image, _: cv2.applyColorMap(image, cv2.COLORMAP_JET)), 1, 1),
    "2×": (resized(2, cv2.INTER_LINEAR), 2, 1),
    "0.5×": (resized(0.5, cv2.INTER_AREA), 0.5, 1),
    "noise σ 8": (each(noisy), 1, 1),
    "CRF 35": (lambda images: compressed(images, 35), 1, 1),
    "5 fps": (iter, 1, 6),
    "overlays": (each(with_overlays), 1, 1),
}


def detect(pipeline, images, fps=FPS):
    return BoxTable.concat([r.boxes for r in pipeline.run(enumerate(images), live=False, fps=fps)])


def altered_score(pipeline, dataset, change, zoom, step):
    videos, results = [], {}
    for video in dataset.videos:
        images = (image for _, image in video.frames.read(video.frames.indices[::step]))
        found = detect(pipeline, change(images), FPS / step)
        results[video.name] = replace(found, frame=found.frame * step, xywh=found.xywh / zoom)
        videos.append(replace(video, labels=video.labels[video.labels.frame % step == 0]))
    return score_centres(replace(dataset, videos=tuple(videos)), results, class_agnostic=True).ap


def empty_footage(photo):
    """By name, a function from a frame's number to the frame."""
    chance, flat = Chance(0), np.full((*SIZE[::-1], 3), 110, np.uint8)
    leaves = 110 + sum(18 * chance.field(SIZE, cell) for cell in (40, 12, 4))
    leaves = cv2.cvtColor(leaves.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    pixels = np.dstack(np.meshgrid(*map(np.arange, SIZE))).astype(np.float32)
    gusts = chance.field(SIZE, 25, 4)

    def panned(number):
        shift = np.array([[1, 0, 60 * np.sin(number / 40)], [0, 1, 25 * np.sin(number / 23)]])
        return cv2.warpAffine(photo, shift, SIZE, borderMode=cv2.BORDER_REFLECT)

    def swaying(number):
        sway = gusts[..., :2] * np.sin(number / 5) + gusts[..., 2:] * np.sin(number / 8.3)
        return cv2.remap(leaves, (pixels + sway).astype(np.float32), None, cv2.INTER_LINEAR)

    return {
        "noise": lambda number: noisy(flat, number),
        "text": lambda number: with_overlays(noisy(flat, number, 2), number),
        "a panned photo": lambda number: noisy(panned(number), number, 2),
        "swaying texture": lambda number: noisy(swaying(number), number, 2),
    }


def photo_without_objects():
    """The first frame of a visible clip, with its labelled object painted over."""
    video = load_dataset("halmstad_visible_val").videos[0]
    _, image = next(video.frames.read([0]))
    mask = np.zeros(image.shape[:2], np.uint8)
    for box in video.labels[video.labels.frame == 0].xyxy.astype(int):
        cv2.rectangle(mask, box[:2].tolist(), box[2:].tolist(), 1, cv2.FILLED)
    return cv2.inpaint(image, mask, 5, cv2.INPAINT_TELEA)[-SIZE[1] :]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="stdnet_st_lite")
    parser.add_argument("--every", type=int, default=4)
    args = parser.parse_args()
    pipeline, dataset = load_pipeline(args.model), load_dataset("halmstad_thermal_val")
    dataset = replace(dataset, videos=dataset.videos[:: args.every])
    print(f"APc on {len(dataset.videos)} clips")
    for name, change in CHANGES.items():
        print(f"  {name:16}{altered_score(pipeline, dataset, *change):5.1f}", flush=True)
    print("Confirmed tracks in one minute without an object")
    for name, frame in empty_footage(photo_without_objects()).items():
        tracks = detect(pipeline, compressed(map(frame, range(60 * FPS)), 23)).track
        print(f"  {name:16}{len(set(tracks[tracks >= 0])):5}", flush=True)


if __name__ == "__main__":
    main()
