"""A survey as rows, CSV, JSON and text."""

import csv
import io
import json
from collections import Counter
from typing import Any

from .survey import Survey, Track

_COLUMNS = (
    *("video", "id", "class", "first_frame", "last_frame", "first_seconds", "last_seconds"),
    *("path_px", "speed_px_s", "score"),
)
_CLOCK_COLUMNS = "first_time", "last_time"
_FORMULA_SIGNS = ("=", "+", "-", "@")
_MOST_PRINTED = 40


def as_csv(survey: Survey) -> str:
    """With a byte order mark, by which spreadsheets know UTF-8."""
    text = io.StringIO()
    rows = ([_as_text(cell) for cell in _row(survey, track)] for track in survey.tracks)
    csv.writer(text).writerows([_header(survey), *rows])
    return "\ufeff" + text.getvalue()


def as_json(survey: Survey) -> str:
    header, counts = _header(survey), survey.counts()
    tracks = [
        dict(zip(header, _row(survey, track), strict=True))
        | {"crossings": [crossing._asdict() for crossing in track.crossings]}
        for track in survey.tracks
    ]
    lines = []
    for number, line in enumerate(survey.lines, 1):
        by_class = survey.crossings_of(number)
        totals = {direction: names.total() for direction, names in by_class.items()}
        lines.append({"points": line.points.tolist(), "crossings": totals, "by_class": by_class})
    zones = [
        {"points": zone.points.tolist(), **survey.visits_to(number)}
        for number, zone in enumerate(survey.zones, 1)
    ]
    answers = {"count": counts.total(), "by_class": counts, "lines": lines, "zones": zones}
    return json.dumps({**answers, "tracks": tracks}, indent=2) + "\n"


def as_text(survey: Survey) -> str:
    from tabulate import tabulate

    parts, left_out = [], len(survey.tracks) - _MOST_PRINTED
    rows = (_row(survey, track) for track in survey.tracks[:_MOST_PRINTED])
    if short := [[*row[:3], *row[5 : len(_COLUMNS)]] for row in rows]:
        header = "video", "id", "class", "from s", "to s", "path px", "px/s", "score"
        digits = "", "", "", ".2f", ".2f", ".0f", ".0f", ".2f"
        parts.append(tabulate(short, header, floatfmt=digits, disable_numparse=[0, 2]))
        parts += [f"... and {left_out:,} more, which --csv lists"] * (left_out > 0) + [""]
    return "\n".join([*parts, f"Tracks: {_breakdown(survey.counts())}", *place_sentences(survey)])


def place_sentences(survey: Survey) -> list[str]:
    sentences = []
    for number in range(1, len(survey.lines) + 1):
        ways = survey.crossings_of(number).items()
        counts = (f"{way.replace('_', ' ')} {_breakdown(names)}" for way, names in ways)
        sentences.append(f"Line {number}: {'; '.join(counts)}")
    for number in range(1, len(survey.zones) + 1):
        visits = survey.visits_to(number)
        sentences.append(f"Zone {number}: {visits['tracks']:,} tracks, {visits['seconds']:,.1f} s")
    return sentences


def _breakdown(counts: Counter[str]) -> str:
    names = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
    return f"{counts.total():,}" + f" ({names})" * bool(counts)


def _header(survey: Survey) -> list[str]:
    lines = enumerate(survey.lines, 1)
    return [
        *_COLUMNS,
        *(f"line{number}_{direction}" for number, line in lines for direction in line.directions),
        *(f"zone{number + 1}_seconds" for number in range(len(survey.zones))),
        *_CLOCK_COLUMNS * survey.has_wall_times,
    ]


def _row(survey: Survey, track: Track) -> list[Any]:
    ends, lines = track.boxes.frame[[0, -1]].tolist(), enumerate(survey.lines, 1)
    crossed = Counter(crossing[:2] for crossing in track.crossings)
    clock = [track.clip.wall_times.get(frame) for frame in ends] * survey.has_wall_times
    return [
        *(track.clip.name, track.id, track.class_name, ends[0] + 1, ends[1] + 1),
        *track.seconds[[0, -1]].round(3).tolist(),
        *(round(track.length, 1), round(track.speed, 1), round(track.score, 3)),
        *(crossed[number, direction] for number, line in lines for direction in line.directions),
        *(round(seconds or 0.0, 3) for seconds in track.zone_seconds),
        *(time and time.isoformat(timespec="milliseconds") for time in clock),
    ]


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula; an apostrophe keeps it text."""
    is_risky = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_SIGNS)
    return f"'{cell}" if is_risky else cell
