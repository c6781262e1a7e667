"""The report's sections and their words."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...evaluation.matching import SIZE_BINS, ClassMatcher
from ...evaluation.pooling import Pool
from ...evaluation.scores import PER_CLASS_KEYS, Scores
from ...evaluation.tables import class_rows, describe_protocol, format_score, overall_keys
from ...evaluation.tracking import TRACKING_KEYS
from ..markup import Markup, choice, json_block, page, table, tag, tiles
from .analysis import Analysis
from .charts import COLOURS, line_chart, score_bar
from .gallery import MOST_CROPS, gallery
from .mistakes import KINDS, find_mistakes

MOST_VIDEOS = 200
MOST_FAULTS = 5
RECALLS = np.linspace(0, 1, 101)


def render_report(pool: Pool, matchers: Sequence[ClassMatcher], scores: Scores, title: str) -> str:
    analysis = Analysis(pool, matchers)
    body = _scores(pool, scores)
    for heading, section in {
        "Precision and recall": _curves,
        "Best score threshold": _threshold,
        "AP by object size": _sizes,
        "AP by video": _videos,
        "Mistakes": _mistakes,
    }.items():
        body.append(tag("section", tag("h2", heading), *section(analysis)))
    return page(title, body, Path(__file__).parent)


def _scores(pool: Pool, scores: Scores) -> list[Markup]:
    counts = (
        f"Videos: {len(pool.dataset.videos):,}. After the ignore rule, labels: "
        f"{np.count_nonzero(~pool.labels.ignore):,}, detections: {len(pool.detections):,}."
    )
    figures = {key: format_score(scores[key]) for key in overall_keys(scores)}
    of_tracks = {key: figures.pop(key) for key in TRACKING_KEYS if key in figures}
    parts = [
        tag("p", f"{describe_protocol(pool.protocol.name)}.", tag("small", counts)),
        tiles(figures),
        tiles(of_tracks),
    ]
    if classes := class_rows(scores):
        parts.append(table(["class", *PER_CLASS_KEYS], classes))
    return parts


def _curves(analysis: Analysis) -> list[Markup]:
    iou, classes = analysis.iou, analysis.pool.dataset.classes
    means = {f"IoU {value}": analysis.mean_curve(value) for value in sorted({0.5, iou, 0.75})}
    means[f"xs objects, IoU {iou}"] = analysis.mean_curve(iou, SIZE_BINS["xs"])
    means["by centres (APc)"] = analysis.mean_curve(None)
    if not (lines := {name: curve for name, curve in means.items() if curve is not None}):
        return [tag("p", "Undefined: there are no labels to find.")]
    charts = [line_chart("Precision", "recall", RECALLS, lines, None)]
    if len(classes) > 1:
        lines = {classes[c]: curve for c, curve in analysis.class_curves(iou).items()}
        which = f"the {len(COLOURS)} commonest classes" if len(lines) > len(COLOURS) else "class"
        charts.append(
            line_chart(f"Precision by {which}, IoU {iou}", "recall", RECALLS, lines, None)
        )
    return [tag("div", *charts, class_="charts")]


def _threshold(analysis: Analysis) -> list[Markup]:
    sweep, best = analysis.sweep, analysis.best
    if best is None:
        return [tag("p", f"Undefined: no detection finds a label at IoU {analysis.iou}.")]
    advice = tag(
        "p",
        "Keep detections that score at least ",
        tag("strong", _rounded_down(sweep.threshold[best:])),
        f": at IoU {analysis.iou} this gives the best F1, {sweep.f1[best]:.1%}, with precision "
        f"{sweep.precision[best]:.1%} and recall {sweep.recall[best]:.1%}. Misses and false alarms "
        "below are counted at this threshold.",
    )
    x = np.linspace(min(sweep.threshold[-1], 0), sweep.threshold[0], 200)
    rows = np.searchsorted(-sweep.threshold, -x, "right") - 1
    lines = {"F1": sweep.f1[rows], "precision": sweep.precision[rows], "recall": sweep.recall[rows]}
    return [advice, line_chart("All classes together", "threshold", x, lines, analysis.threshold)]


def _rounded_down(falling_scores: np.ndarray) -> str:
    """The first score in few digits, such that it still parts that score from the second."""
    score, below = np.append(falling_scores[:2], -np.inf)[:2]
    for digits in range(3, 10):
        if below < (short := np.floor(score * 10**digits) / 10**digits) <= score:
            return str(short)
    return str(score)


def _sizes(analysis: Analysis) -> list[Markup]:
    both = zip(analysis.by_size(analysis.iou), analysis.by_size(None), strict=True)
    rows = [[name, f"{n:,}", score_bar(ap), score_bar(apc)] for (name, n, ap), (*_, apc) in both]
    return [
        tag("p", "Size is the square root of a box's area. Up to 16 px is xs."),
        table(["size in px", "labels", f"AP at IoU {analysis.iou}", "APc"], rows),
    ]


def _videos(analysis: Analysis) -> list[Markup]:
    videos = analysis.by_video()
    rows = [
        [v.name, f"{v.labels:,}", f"{v.misses:,}", f"{v.false_alarms:,}", score_bar(v.ap)]
        for v in videos[:MOST_VIDEOS]
    ]
    cut = f" Only {len(rows)} of {len(videos):,} are shown." if len(rows) < len(videos) else ""
    return [
        tag("p", f"The lowest first.{cut}"),
        table(["video", "labels", "misses", "false alarms", f"AP at IoU {analysis.iou}"], rows),
    ]


def _mistakes(analysis: Analysis) -> list[Markup]:
    kinds = find_mistakes(analysis)
    counts = {name: len(mistakes.boxes) for name, mistakes in kinds.items()}
    data, faults = gallery(analysis, kinds)
    commonest_first = sorted(counts, key=lambda name: -counts[name])
    controls = (
        choice("Kind", "kind", {name: f"{name} ({counts[name]:,})" for name in commonest_first}),
        choice("Video", "video", {"": "all", **dict(enumerate(data["videos"]))}),
        tag("button", "Earlier", name="earlier"),
        tag("button", "Later", name="later"),
        tag("output"),
    )
    notes = [f"Some have no crop: {fault}." for fault in faults[:MOST_FAULTS]]
    notes += [f"Only the first {MOST_CROPS:,} of a kind have a crop."] * (
        max(counts.values()) > MOST_CROPS
    )
    rows = ([name, f"{count:,}", KINDS[name]] for name, count in counts.items())
    return [
        tag("div", table(["kind", "count", "meaning"], rows), id="mistakes"),
        tag(
            "p",
            "The most confident come first, and of misses the largest; near repeats come last. "
            "Labels are blue and detections orange, and the mistake has the thick outline.",
            *(tag("small", note) for note in notes),
        ),
        tag("div", *controls, class_="controls"),
        tag("div", class_="crops"),
        json_block("gallery", data),
    ]
