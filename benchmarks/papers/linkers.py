"""The rows that need no training: linkers and oracles on a model's saved detections."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from detecting import Clips, Seen
from oracles import FALSE_ALARM, identities, link_checks, true_affinity
from training import flat

from stdnet_d2.evaluation import score
from stdnet_d2.inference import Settings
from stdnet_d2.inference.linker import Linker
from stdnet_d2.inference.records import Found, Frame
from stdnet_d2.linking import FrameDetections
from stdnet_d2.ops import correlate_regions, describe_regions
from stdnet_d2.structures import BoxTable, Dataset, Video

MEASURES = "AP50xs", "APc", "APxs"


def tubelets(affinity: str, variability: bool, suppression: bool = False) -> dict:
    switches = {"CONFIDENCE_VARIABILITY": variability, "SUPPRESSION": suppression}
    return {"METHOD": "tubelets", "AFFINITY": affinity, **switches}


# Each row's keys under MODEL.LINKING.
TABLE_1 = {
    "unlinked": {"ENABLED": False},
    "IoU": tubelets("iou", False),
    "IoU, variability": tubelets("iou", True),
    "correlation": tubelets("correlation", False),
    "correlation, variability": tubelets("correlation", True),
    "correlation, suppression": tubelets("correlation", False, True),
    "correlation, variability, suppression": tubelets("correlation", True, True),
}
TRACKS = {"METHOD": "tracks", "AFFINITY": "iou"}
# With this λ, no sum of scores outweighs a true link.
_TRUE_LINKS = tubelets("correlation", True) | {"AFFINITY_WEIGHT": 10.0}


def score_rows(clips: Clips, val: Dataset) -> dict[str, dict[str, float]]:
    rows: dict[str, dict[str, BoxTable]] = {}
    for video in val.videos:
        for row, table in _rows(clips[video.name], video):
            rows.setdefault(row, {})[video.name] = table
    scores = {row: score(val, tables, class_agnostic=True) for row, tables in rows.items()}
    return {row: {key: round(own[key], 2) for key in MEASURES} for row, own in scores.items()}


def check_links(clips: Clips, val: Dataset) -> dict[str, float]:
    """In percent. A check with no case to look at is left out."""
    outcomes: dict[str, list[bool]] = {}
    for video in val.videos:
        clip = clips[video.name]
        checks = [("offset follows", passed) for seen in clip for passed in seen.offsets_followed]
        if clip[0].regions is not None:
            checks += link_checks(clip, video.labels, _correlations(clip))
        for check, passed in checks:
            outcomes.setdefault(check, []).append(passed)
    return {check: round(100 * np.mean(own), 1) for check, own in outcomes.items()}


def _correlations(clip: list[Seen]) -> list[np.ndarray]:
    described = (describe_regions(seen.regions) for seen in clip)
    return [correlate_regions(*pair).numpy() for pair in pairwise(described)]


def _rows(clip: list[Seen], video: Video) -> Iterator[tuple[str, BoxTable]]:
    def linked(keys: dict, frames: list[FrameDetections], correlations: list = ()) -> BoxTable:
        settings = Settings().with_overrides(flat(keys, "MODEL.LINKING."))
        linker, results = Linker(settings, video.frames.fps, live=False), []
        for t, (seen, frame) in enumerate(zip(clip, frames, strict=True)):
            correlation = correlations[t - 1] if t and settings.correlate else None
            results += linker.push(Found(Frame(seen.number, video.size), frame, correlation))
        return BoxTable.concat([result.boxes for result in results + linker.finish()])

    found, has_regions = [seen.found for seen in clip], clip[0].regions is not None
    correlations = _correlations(clip) if has_regions else []
    for row, keys in (TABLE_1 | {"tracks": TRACKS}).items():
        if has_regions or keys.get("AFFINITY") != "correlation":
            yield row, linked(keys, found, correlations)
    unlinked = TABLE_1["unlinked"]
    if clip[0].with_true_offsets is not None:
        yield "true offsets", linked(unlinked, [seen.with_true_offsets for seen in clip])
    if not has_regions:
        return

    ids = identities(clip, video.labels)
    pairs = zip(pairwise(clip), pairwise(ids), strict=True)
    truth = [true_affinity(*frames, *own) for frames, own in pairs]
    apart = [frame._replace(regions=np.arange(len(frame.scores))) for frame in found]
    yield "true links", linked(_TRUE_LINKS, apart, truth)
    ranked = [
        frame._replace(scores=(frame.scores + (own != FALSE_ALARM)) / 2)
        for frame, own in zip(found, ids, strict=True)
    ]
    yield "true scores", linked(unlinked, ranked)
    yield "true regions", linked(unlinked, [seen.in_true_regions for seen in clip])
