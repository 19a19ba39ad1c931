"""What outlines say about the plain rules for borders, joins and specks, and what that teaches."""

from typing import NamedTuple

import numpy as np

from ...core.typing import Array
from ..objects.rules import JOIN_MEASURES, REAL_MEASURES
from .learner import fit_line
from .pixel_classes import BORDER_MEASURES


class Question(NamedTuple):
    measures: int
    stiffness: float  # how firmly the plain rule holds against the cases


QUESTIONS = {
    "borders": Question(BORDER_MEASURES, 3000),
    "joins": Question(JOIN_MEASURES, 70),
    "reals": Question(REAL_MEASURES, 20),
}


class Cases(NamedTuple):
    """A row for each pixel, pair of parts or object of which an outline tells the answer."""

    classes: Array
    plain: Array  # the log odds of yes by the plain rule
    measures: Array
    answers: Array
    weights: Array
    keys: Array  # as those of examples

    @classmethod
    def none(cls, measures: int) -> "Cases":
        whole, real = np.zeros(0, np.int64), np.zeros(0, np.float32)
        return cls(whole, real, np.zeros((0, measures), np.float32), whole > 0, real, whole)

    @classmethod
    def of(
        cls, value: int, plain: Array, measures: Array, answers: Array, weights: Array, keys: Array
    ) -> "Cases":
        """All of one class."""
        plain, measures, weights = (np.asarray(x, np.float32) for x in (plain, measures, weights))
        return cls(np.full(len(plain), value), plain, measures, answers, weights, keys)


class Evidence(NamedTuple):
    """The cases of one question, and for each class the weights that they teach."""

    cases: Cases
    weights: Array  # (classes, measures + 1), with the offset last

    @classmethod
    def none(cls, question: str, classes: int) -> "Evidence":
        measures = QUESTIONS[question].measures
        return cls(Cases.none(measures), np.zeros((classes, measures + 1), np.float32))

    @classmethod
    def of(
        cls, question: str, cases: Cases, values: tuple[int, ...], kinds: list[tuple[int, ...]]
    ) -> "Evidence":
        """Classes that are kinds of one thing share their cases."""
        weights = cls.none(question, len(values)).weights
        for group in kinds:
            own = np.isin(cases.classes, group)
            if own.any():
                known = np.column_stack([np.zeros(own.sum()), cases.plain[own]])
                answers, stiffness = cases.answers[own].astype(int), QUESTIONS[question].stiffness
                line = fit_line(cases.measures[own], answers, cases.weights[own], stiffness, known)
                slopes = np.diff(line.slopes)[:, 0] / line.spread
                offset = np.diff(line.offsets)[0] - slopes @ line.centre
                weights[np.isin(values, group)] = [*slopes, offset]
        return cls(cases, weights)
