"""One self-contained HTML page that shows where a detector fails."""

from .page import render_report

__all__ = ["render_report"]
