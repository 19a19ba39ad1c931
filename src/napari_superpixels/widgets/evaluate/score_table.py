"""Scores with their meaning in plain words, laid out for a narrow dock."""

from collections.abc import Mapping
from typing import Any

from qtpy.QtWidgets import QTextBrowser

from ...core.metrics import METRICS


def score_columns(scores: Mapping[str, float]) -> dict[str, list[Any]]:
    """The table as columns for `write_csv`."""
    return {
        "key": list(scores),
        "metric": [METRICS[key].title for key in scores],
        "value": list(scores.values()),
        "better": [METRICS[key].better for key in scores],
        "meaning": [METRICS[key].meaning for key in scores],
    }


class ScoreTable(QTextBrowser):
    def show_scores(self, scores: Mapping[str, float]) -> None:
        rows = "".join(_row(key, value) for key, value in scores.items())
        self.setHtml(f'<table width="100%">{rows}</table>')


def _row(key: str, value: float) -> str:
    title, better, meaning = METRICS[key]
    figure = str(value) if key == "count" else f"{value:.4f}"
    direction = f" {better.capitalize()} is better." if better else ""
    return (
        f'<tr><td width="80%"><b>{title}</b></td><td align="right"><b>{figure}</b></td></tr>'
        f'<tr><td colspan="2" style="padding-bottom: 6px">{meaning}{direction}</td></tr>'
    )
