"""One page on which to review all tracks: paths over the scene, a timeline, and crops."""

import heapq
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ...boxes import centres
from ..colours import colour_of
from ..markup import Markup, choice, page, tag, tiles
from .clips import Clip
from .exports import place_sentences
from .strips import take_pictures
from .survey import Survey, Track

_CROPS_A_TRACK = 8
_CROPS_A_PAGE = 24_000  # beyond this, strips get shorter
_TIMELINE_WIDTH, _LANES_HEIGHT, _LANE = 1000, 160, 12
_ORDERS = {"start": "time", "duration": "duration", "speed": "speed", "score": "score"}


def render_tracks(survey: Survey, title: str) -> str:
    counts = survey.counts()
    body = [tiles({"all tracks": f"{counts.total():,}"} | {k: f"{v:,}" for k, v in counts.items()})]
    body += [tag("div", sentence) for sentence in place_sentences(survey)]
    shortest = tag("input", name="shortest", type="number", min=0, step="any", value=0)
    controls = (
        choice("Class", "class", {"": "all"} | {name: name for name in counts}),
        tag("label", "At least ", shortest, " s"),
        choice("Sort by", "order", _ORDERS),
        tag("output"),
    )
    body.append(tag("div", *controls, class_="controls"))
    crops = int(np.clip(_CROPS_A_PAGE // max(len(survey.tracks), 1), 1, _CROPS_A_TRACK))
    body += [_section(survey, clip, crops) for clip in survey.clips if survey.tracks_of[clip.name]]
    if empty := [name for name, tracks in survey.tracks_of.items() if not tracks]:
        body.append(tag("p", f"No tracks in: {', '.join(empty)}."))
    return page(title, body, Path(__file__).parent)


def _section(survey: Survey, clip: Clip, crops: int) -> Markup:
    tracks = sorted(survey.tracks_of[clip.name], key=lambda track: track.seconds[0])
    scene, strips, faults = take_pictures(clip, tracks, crops)
    notes = list(faults) if clip.frames else ["To see the scene and crops, give --videos."]
    return tag(
        "section",
        tag("h2", clip.name),
        *(tag("small", note) for note in notes),
        _scene(survey, clip, tracks, scene),
        _timeline(tracks),
        tag("ol", *(_entry(track, strips.get(track.id)) for track in tracks)),
    )


def _scene(survey: Survey, clip: Clip, tracks: Sequence[Track], picture: str | None) -> Markup:
    width, height = clip.size or clip.boxes.xyxy[:, 2:].max(axis=0).clip(1).round()
    parts = [tag("image", href=picture, width=width, height=height)] if picture else []
    for track in tracks:
        path = centres(track.boxes.xywh).astype(np.float32)
        corners = cv2.approxPolyDP(path, 0.5, False)[:, 0] if len(path) > 2 else path
        line = tag("polyline", points=_points(np.vstack([path[:1], corners, path[-1:]])))
        end = tag("polyline", points=_points(path[[-1, -1]]), class_="end")
        parts.append(_mark(track, line, end))
    for kind, places in (("Zone", survey.zones), ("Line", survey.lines)):
        for number, (points,) in enumerate(places, 1):
            x, y = points.clip(0, [0.9 * width, 0.95 * height]).mean(axis=0).round(1)
            parts.append(tag("polygon", points=_points(points), class_=kind.lower()))
            parts.append(
                tag("text", f"{kind} {number}", x=x, y=y, dx=".3em", font_size=height / 32)
            )
    shape = f"max-width:{32 * width / height:.1f}rem"
    picture_of_paths = tag(
        "svg", *parts, viewBox=f"0 0 {width} {height}", style=shape, class_="scene"
    )
    hint = "A dot marks where a track ends. Click a path or a bar to go to its crops."
    return tag("figure", picture_of_paths, tag("small", hint))


def _timeline(tracks: Sequence[Track]) -> Markup:
    """A bar for each track, in the first lane that is free when it starts."""
    end = max(max(float(track.seconds[-1]) for track in tracks), 1e-3)
    scale, busy, free, bars = _TIMELINE_WIDTH / end, list[tuple[float, int]](), list[int](), []
    for track in tracks:
        left, width = round(track.seconds[0] * scale, 1), max(round(track.duration * scale, 1), 3)
        while busy and busy[0][0] < left:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lane = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (left + width, lane))
        bars.append((track, left, width, lane))
    lanes = len(busy) + len(free)
    pitch = min(_LANE, _LANES_HEIGHT / lanes)
    parts = []
    for k in range(6):
        x, anchor = k * _TIMELINE_WIDTH / 5, {0: "start", 5: "end"}.get(k, "middle")
        parts.append(tag("path", d=f"M{x} 0V{lanes * pitch + 3:.1f}"))
        parts.append(
            tag("text", _clock(k * end / 5), x=x, y=lanes * pitch + 18, text_anchor=anchor)
        )
    for track, left, width, lane in bars:
        y, height = round(lane * pitch, 2), round(0.8 * pitch, 2)
        parts.append(_mark(track, tag("rect", x=left, y=y, width=width, height=height)))
    view = f"-1 0 {_TIMELINE_WIDTH + 5} {lanes * pitch + 24:.1f}"
    return tag("svg", *parts, viewBox=view, class_="timeline")


def _entry(track: Track, strip: str | None) -> Markup:
    wall_time = track.clip.wall_times.get(int(track.boxes.frame[0]))
    facts = [
        f"{_clock(track.seconds[0])} to {_clock(track.seconds[-1])}"
        + (f", from {wall_time:%Y-%m-%d %H:%M:%S}" if wall_time else ""),
        f"{track.length:,.0f} px at {track.speed:,.0f} px/s, score {track.score:.2f}",
    ]
    events = [f"line {c.line} {c.direction.replace('_', ' ')}" for c in track.crossings]
    stays = enumerate(track.zone_seconds, 1)
    events += [f"{stay:.1f} s in zone {number}" for number, stay in stays if stay is not None]
    lines = (tag("small", text) for text in (*facts, ", ".join(events)) if text)
    return tag(
        "li",
        tag("div", tag("strong", f"#{track.id} {track.class_name}"), *lines),
        *(
            [tag("img", src=strip, alt=f"crops of track {track.id}", loading="lazy")]
            if strip
            else []
        ),
        style=_colour(track),
        data_id=track.id,
        data_class=track.class_name,
        data_start=round(track.seconds[0], 3),
        data_duration=round(track.duration, 3),
        data_speed=round(track.speed, 1),
        data_score=round(track.score, 3),
    )


def _mark(track: Track, *shapes: Markup) -> Markup:
    name = tag("title", f"#{track.id} {track.class_name}")
    return tag("g", name, *shapes, style=_colour(track), data_id=track.id)


def _colour(track: Track) -> str:
    return "--colour:#" + bytes(colour_of(track.id)).hex()


def _points(points: np.ndarray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{hours}:{tenths / 10:04.1f}"
