"""One frame's scribbles, outlines and corrections, as examples for the learner."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.grid.pool import Pool
from ...core.typing import Array
from ..features.description import Described
from ..features.spec import FeatureSpec
from ..prepared import Prepared
from .classifier import Classifier
from .examples import Examples, Marks, examples_of, joined, rows_of
from .learner import probabilities_of
from .outlines import Outlines

# For each kind of corrected region: the least share of it that is marked, the least probability
# that the learner gives its new class already, and how many of them one frame may teach.
_MISSED, _DELETED, _WALL = (0.9, 0.4, 10), (0.4, 0.4, 20), (0.4, 0.2, 1000)


@dataclass(frozen=True, eq=False)
class TaughtFrame:
    """A frame with all that is marked on it."""

    frame: Prepared
    spec: FeatureSpec
    scribbles: Marks
    outlines: Outlines | None = None

    @cached_property
    def key(self) -> int:
        """From its pixels. Added to a flat index, it tells a place in any image from all others."""
        return int(self.frame.fingerprint(self.spec)[:15], 16)

    @cached_property
    def marks(self) -> Marks:
        """Those that the user drew."""
        return joined([self.scribbles, self._outline_marks[0]])

    @property
    def is_corrected(self) -> bool:
        return len(self._outline_marks[1].places) > 0

    def renews(self, keys: Array) -> Array:
        """Which of these older rows lie where the frame is now marked.

        The frame's key less 1 stands for all that its outlines leave open.
        """
        left_open = [-1] if self.outlines else []
        places = np.r_[self.marks.places, self._outline_marks[1].places, left_open]
        return np.isin(keys - self.key, places.astype(np.int64))

    def examples(self, described: Described) -> Examples:
        """Of what the user drew. A scribble overrules an outline."""
        scribbled = examples_of(described.rows, described.features, self.scribbles, self.key)
        return joined([scribbled, self._outlined(described, self._outline_marks[0])])

    def corrected_examples(
        self, described: Described, before: Classifier | None, pool: Pool
    ) -> Examples:
        """Of its corrections, as far as the classifier `before` them finds them plausible.

        Objects are also deleted for reasons that no pixel shows, and that must not cost the others
        that look the same. A split shows a missed wall only where walls part the objects.
        """
        examples = self._outlined(described, self._outline_marks[1])
        if not (before and self.outlines and np.isin(examples.classes, before.classes).all()):
            return examples
        places, rows = examples.keys - self.key, np.arange(len(examples.keys))
        covered = examples.pixels / described.pixels[described.rows.take(places)]
        shares = probabilities_of(before.learner.opinions(examples.features, pool))
        likely = shares[np.searchsorted(before.classes, examples.classes), rows]
        numbers, is_ground = (
            self.outlines.objects.take(places),
            examples.classes == before.background,
        )
        walled = [
            x for x in before.classes if x != before.background and before.rules(x).walled > 0.5
        ]
        kinds = (
            (_MISSED, ~is_ground & (likely < 0.5)),
            (_DELETED, is_ground & (numbers == 0)),
            (_WALL, is_ground & np.isin(self.outlines.classes[numbers], walled)),
        )
        kept = np.zeros(len(rows), bool)
        for (cover, least, most), which in kinds:
            chosen = rows[which & (covered > cover) & (likely > least)]
            kept[np.random.default_rng(0).permutation(chosen)[:most]] = True
        return rows_of(examples, kept)

    @cached_property
    def _outline_marks(self) -> tuple[Marks, Marks]:
        if self.outlines is None:
            none = rows_of(self.scribbles, np.zeros(0, int))
            return none, none
        picture = self.frame.picture
        return self.outlines.marks(self.spec.sizes(picture.spacing, picture.unit))

    def _outlined(self, described: Described, marks: Marks) -> Examples:
        """Those of the regions that no scribble touches."""
        free = np.ones(len(described.features), bool)
        free[described.rows.take(self.scribbles.places)] = False
        marks = rows_of(marks, free[described.rows.take(marks.places)])
        return examples_of(described.rows, described.features, marks, self.key, outlined=True)
