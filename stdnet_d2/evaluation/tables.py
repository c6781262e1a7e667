"""Scores as text."""

from collections.abc import Mapping

from .protocols import PROTOCOLS
from .scores import PER_CLASS_KEYS


def format_scores(columns: Mapping[str, Mapping[str, float | None]], protocol: str) -> str:
    """A table of named score sets side by side, then one of each set's classes."""
    from tabulate import tabulate

    def table(header: list[str], rows: list[list[str]]) -> str:
        alignment = ["left"] + ["right"] * (len(header) - 1)
        return tabulate(rows, header, disable_numparse=True, colalign=alignment)

    keys = dict.fromkeys(key for scores in columns.values() for key in overall_keys(scores))
    rows = [[key, *(format_score(s.get(key)) for s in columns.values())] for key in keys]
    parts = [describe_protocol(protocol), table(["", *columns], rows)]
    for name, scores in columns.items():
        if classes := class_rows(scores):
            parts.append(table([name if len(columns) > 1 else "class", *PER_CLASS_KEYS], classes))
    return "\n\n".join(parts)


def describe_protocol(protocol: str) -> str:
    return f"Protocol {protocol} ({PROTOCOLS[protocol].summary}), in percent"


def format_score(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:,}" if isinstance(value, int) else f"{value:.2f}"  # a count, such as IDSW


def overall_keys(scores: Mapping[str, float | None]) -> list[str]:
    of_a_class = tuple(f"{key}-" for key in PER_CLASS_KEYS)
    return [key for key in scores if not key.startswith(of_a_class)]


def class_rows(scores: Mapping[str, float | None]) -> list[list[str]]:
    """For each class, its name and its PER_CLASS_KEYS."""
    names = [key.removeprefix("AP-") for key in scores if key.startswith("AP-")]
    return [[n, *(format_score(scores.get(f"{k}-{n}")) for k in PER_CLASS_KEYS)] for n in names]
