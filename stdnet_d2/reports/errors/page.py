"""The report's sections and their words."""

from collections.abc import Sequence

import numpy as np

from ...evaluation.matching import SIZE_BINS, ClassMatcher
from ...evaluation.pooling import Pool
from ...evaluation.scores import PER_CLASS_KEYS, Scores
from ...evaluation.tables import class_rows, describe_protocol, format_score, overall_keys
from .analysis import Analysis
from .charts import COLOURS, line_chart, score_bar
from .crops import gallery
from .markup import Markup, table, tag

MOST_VIDEOS = 200
MOST_CROPS = 18
RECALLS = np.linspace(0, 1, 101)

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 64rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { margin-bottom: 0 }
h2 { margin: 2.2rem 0 .4rem; border-bottom: 1px solid #d8dde4 }
h3 { font-size: 1rem; margin: .4rem 0 }
small { display: block; color: #5a6472 }
figure { margin: 0 }
.scroll { overflow: auto; width: fit-content; max-width: 100%; max-height: 36rem; margin: .8rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .15rem .8rem; text-align: right }
th { position: sticky; top: 0; background: #fff }
th:first-child, td:first-child { text-align: left }
tbody tr:nth-child(odd) { background: #f3f5f8 }
.tiles { display: flex; flex-wrap: wrap; gap: .5rem }
.tiles div { background: #f3f5f8; padding: .4rem .7rem; border-radius: 6px; font-size: 1.15rem }
.bar { display: inline-block; width: 12rem; height: .7rem; margin-left: .6rem; background: #dfe4ea }
.bar i { display: block; height: 100%; background: #0072b2 }
.charts { display: flex; flex-wrap: wrap; gap: 1rem 2rem }
.chart { width: 30rem; max-width: 100% }
.chart text { font-size: 12px; fill: #5a6472 }
.chart polyline { fill: none; stroke-width: 2; stroke-linejoin: round }
.chart span { display: inline-block; margin-right: 1rem; font-size: .9rem }
.chart i { display: inline-block; width: 1rem; height: 3px; margin: 0 .3rem .25rem 0 }
.grid { stroke: #e4e8ed }
.mark { stroke: #1c2430; stroke-dasharray: 4 3 }
.crops { display: grid; grid-template-columns: repeat(auto-fill, minmax(9.5rem, 1fr)); gap: .8rem;
         font-size: .8rem }
.crops svg { display: block; background: #222; image-rendering: pixelated }
.crops rect { fill: none; vector-effect: non-scaling-stroke }
.label { stroke: #2ee6ff }
.detection { stroke: #ff9d1e }
.subject { stroke-width: 2.5 }
"""
HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
"""


def render_report(pool: Pool, matchers: Sequence[ClassMatcher], scores: Scores, title: str) -> str:
    analysis = Analysis(pool, matchers)
    body = [tag("h1", title), *_scores(pool, scores)]
    for heading, section in {
        "Precision and recall": _curves,
        "Best score threshold": _threshold,
        "AP by object size": _sizes,
        "AP by video": _videos,
        "Worst misses": _misses,
        "Worst false alarms": _false_alarms,
    }.items():
        body.append(tag("section", tag("h2", heading), *section(analysis)))
    head = tag("head", Markup(HEAD), tag("title", title), tag("style", Markup(STYLE)))
    return "<!doctype html>\n" + tag("html", head, tag("body", *body), lang="en")


def _scores(pool: Pool, scores: Scores) -> list[Markup]:
    counts = (
        f"Videos: {len(pool.dataset.videos):,}. After the ignore rule, labels: "
        f"{np.count_nonzero(~pool.labels.ignore):,}, detections: {len(pool.detections):,}."
    )
    tiles = (tag("div", tag("small", k), format_score(scores[k])) for k in overall_keys(scores))
    parts = [
        tag("p", f"{describe_protocol(pool.protocol.name)}.", tag("small", counts)),
        tag("div", *tiles, class_="tiles"),
    ]
    if classes := class_rows(scores):
        parts.append(table(["class", *PER_CLASS_KEYS], classes))
    return parts


def _curves(analysis: Analysis) -> list[Markup]:
    iou, classes = analysis.iou, analysis.pool.dataset.classes
    means = {f"IoU {value}": analysis.mean_curve(value) for value in sorted({0.5, iou, 0.75})}
    means[f"xs objects, IoU {iou}"] = analysis.mean_curve(iou, SIZE_BINS["xs"])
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
    rows = [[name, f"{labels:,}", score_bar(ap)] for name, labels, ap in analysis.by_size()]
    return [
        tag("p", "Size is the square root of a box's area. Up to 16 px is xs."),
        table(["size in px", "labels", f"AP at IoU {analysis.iou}"], rows),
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


def _misses(analysis: Analysis) -> list[Markup]:
    order = "first those that no score finds, from the largest down"
    return _mistakes(analysis, True, order)


def _false_alarms(analysis: Analysis) -> list[Markup]:
    return _mistakes(analysis, False, "the most confident first")


def _mistakes(analysis: Analysis, are_labels: bool, order: str) -> list[Markup]:
    mistakes = analysis.misses() if are_labels else analysis.false_alarms()
    if not len(mistakes):
        return [tag("p", "None.")]
    shown = analysis.spread(mistakes, MOST_CROPS)
    words = f"{len(shown)} of {len(mistakes):,}, spread over the videos: {order}."
    return [tag("p", f"{words} Frames count from 1."), *gallery(analysis, shown, are_labels)]
