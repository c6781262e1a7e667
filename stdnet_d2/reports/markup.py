"""HTML elements that escape all text, so that names from a user's files stay text."""

import json
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from html import escape
from pathlib import Path
from typing import Any


class Markup(str):
    """HTML that is safe as it is."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. `class_` stands for `class`, and `text_anchor` for `text-anchor`."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    inner = "".join(c if isinstance(c, Markup) else escape(str(c)) for c in children)
    return Markup(
        f"<{name}{listed}/>" if name in ("img", "input") else f"<{name}{listed}>{inner}</{name}>"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    head = tag("tr", *(tag("th", cell, scope="col") for cell in header))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="scroll")


def page(title: str, body: Iterable[Markup], assets: Path) -> str:
    """One file that fetches nothing. `assets` is the folder with its page.css and page.js."""
    style = "".join((f / "page.css").read_text("utf-8") for f in (Path(__file__).parent, assets))
    script = (assets / "page.js").read_text("utf-8")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    policy += f"; script-src 'sha256-{digest}'"
    head = tag(
        "head",
        Markup('<meta charset="utf-8">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("title", title),
        tag("style", Markup(style)),
        tag("script", Markup(script), type="module"),
    )
    return "<!doctype html>\n" + tag("html", head, tag("body", tag("h1", title), *body), lang="en")


def tiles(figures: Mapping[str, object]) -> Markup:
    return tag("div", *(tag("div", tag("small", k), v) for k, v in figures.items()), class_="tiles")


def choice(label: str, name: str, options: Mapping[Any, str]) -> Markup:
    listed = (tag("option", text, value=value) for value, text in options.items())
    return tag("label", label, " ", tag("select", *listed, name=name))


def json_block(name: str, value: object) -> Markup:
    """Data for the page's script."""
    text = json.dumps(value, separators=(",", ":"))
    for sign in "<>&":
        text = text.replace(sign, f"\\u{ord(sign):04x}")
    return tag("script", Markup(text), type="application/json", id=name)
