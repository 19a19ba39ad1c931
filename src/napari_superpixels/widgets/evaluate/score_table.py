"""Scores with their meaning in plain words, laid out for a narrow dock."""

import math
from collections.abc import Mapping
from typing import Any

from qtpy.QtWidgets import QTextBrowser

from ...core.metrics import Metric


class ScoreTable(QTextBrowser):
    def __init__(self, glossary: Mapping[str, Metric]) -> None:
        super().__init__()
        self._glossary = glossary

    def show_scores(self, scores: Mapping[str, float]) -> None:
        rows = "".join(_row(self._glossary[key], value) for key, value in scores.items())
        self.setHtml(f'<table width="100%">{rows}</table>')

    def columns(self, scores: Mapping[str, float]) -> dict[str, list[Any]]:
        """The table as columns for `write_csv`."""
        titles, better, meanings = map(
            list, zip(*map(self._glossary.__getitem__, scores), strict=True)
        )
        values = list(scores.values())
        return {
            "key": list(scores),
            "metric": titles,
            "value": values,
            "better": better,
            "meaning": meanings,
        }


def _row(metric: Metric, value: float) -> str:
    title, better, meaning = metric
    figure = str(value) if isinstance(value, int) else "–" if math.isnan(value) else f"{value:.4f}"
    direction = f" {better.capitalize()} is better." if better else ""
    return (
        f'<tr><td width="80%"><b>{title}</b></td><td align="right"><b>{figure}</b></td></tr>'
        f'<tr><td colspan="2" style="padding-bottom: 6px">{meaning}{direction}</td></tr>'
    )
