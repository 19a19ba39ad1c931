"""Teaches the two networks from frames that have a class for every pixel."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from ...core.grid.pool import Pool
from ...core.progress import Progress, stage
from ..features.pixels import PixelFeatures, pixel_feature_count
from ..features.regions import guide_means
from . import pixels
from .classifier import Classifier
from .drafting import Completed
from .examples import Marks, joined, rows_of
from .marks import TaughtFrame
from .network import Network, Schedule
from .pixels import UNKNOWN, PixelExamples, fit_to_examples, with_wide_objects
from .sampling import draw_sample

_FIRST, _SECOND = Schedule(2000, decay=1e-3, noise=0.4), Schedule(2500, decay=3e-4, noise=0.3)
_ROWS = 100_000  # pixels that teach
_EMPTY = 0.08  # made-up examples of an empty field, for each of those
_KEPT_ROWS = 20_000  # of those, for teaching further
_MOST_FILTERED = 16_000_000  # pixels in all views together, unless the frames alone have more


class _View(NamedTuple):
    """A frame as it might also have looked. New images differ from the taught ones in such ways."""

    zoom: float
    gain: float


_AS_IT_IS = _View(1, 1)
_OTHER_VIEWS = (_View(1.25, 0.6), _View(0.8, 1.6), _View(0.8, 0.6), _View(1.25, 1.6))


def teach_networks(
    rough: Classifier,
    frames: Sequence[TaughtFrame],
    completed: Sequence[Completed],
    older: PixelExamples,
    older_frames: int,
    pool: Pool,
    report: Progress,
) -> tuple[tuple[Network, ...], PixelExamples]:
    """The networks, and some of their examples to keep. The `older` ones are of so many frames."""
    features, tables, keys, rng = [], [], [], np.random.default_rng(0)
    for taught, known, views in zip(frames, completed, _views(frames), strict=True):
        count = _ROWS // (len(frames) + older_frames) // len(views)
        for of_view, table in _examples(rough, taught, known, views, count):
            report(0)
            features.append(of_view)
            tables.append(table)
            keys.append(taught.key)
    rows = sum(len(table.keys) for table in tables)
    empty, of_empty = _empty_field(rough, features[0], int(_EMPTY * rows) + 1)
    features, tables, keys = [*features, empty], [*tables, of_empty], [*keys, 0]
    # Fewer older rows were kept, so they are repeated until each frame counts the same.
    wanted = max(rows * older_frames // len(frames), len(older.keys)) if len(older.keys) else 0
    repeated = rows_of(older, np.resize(np.arange(len(older.keys)), wanted))

    examples = with_wide_objects(
        joined([*tables, without_context(repeated, rough)]), empty.is_level
    )
    first = fit_to_examples(examples, rough.groups, _FIRST, stage(report, 0.1, 0.4))
    for i, (of_frame, key) in enumerate(zip(features, keys, strict=True)):
        report(0.4 + 0.2 * i / len(features))
        maps = pixels.answer((first,), of_frame, len(rough.groups), pool)
        context = pixels.with_context(of_frame._replace(volumes=[]), maps)
        columns = tables[i].features, context.at(tables[i].keys - key)
        tables[i] = tables[i]._replace(features=np.hstack(columns))
    is_level = np.r_[empty.is_level, context.is_level]
    examples = with_wide_objects(joined([*tables, repeated]), is_level)
    second = fit_to_examples(examples, rough.groups, _SECOND, stage(report, 0.6, 1))

    kept = []
    for table, of_frames in ((joined(tables[:-1]), len(frames)), (older, max(older_frames, 1))):
        count = _KEPT_ROWS * of_frames // (len(frames) + older_frames)
        table = rows_of(table, np.sort(rng.permutation(len(table.keys))[:count]))
        kept.append(table._replace(features=table.features.astype(np.float16)))
    return (first, second), joined(kept)


def without_context(examples: PixelExamples, classifier: Classifier) -> PixelExamples:
    """As the first network sees them."""
    return examples._replace(features=examples.features[:, : pixel_feature_count(classifier.spec)])


def _views(frames: Sequence[TaughtFrame]) -> list[list[_View]]:
    """For each frame. Where not all views can be afforded, the frames take turns."""
    affordable = _MOST_FILTERED // sum(math.prod(taught.shape) for taught in frames)
    count, turns = min(affordable - 1, len(_OTHER_VIEWS)), cycle(_OTHER_VIEWS)
    return [[_AS_IT_IS, *islice(turns, max(count, 0))] for _ in frames]


def _examples(
    rough: Classifier, taught: TaughtFrame, known: Completed, views: Sequence[_View], count: int
) -> Iterator[tuple[PixelFeatures, PixelExamples]]:
    """For each view: its features, and about `count` of its pixels."""
    frame, spec, levels = taught.frame, rough.spec, rough.levels_of(taught.frame)
    everywhere = Marks(np.arange(known.classes.size), known.classes.ravel())
    middles = pixels.middles_of(known.objects, frame.sizes(spec))
    middles[(known.objects == 0) & (known.classes != rough.background)] = UNKNOWN
    is_guessed = np.ones(known.classes.size, bool)
    is_guessed[taught.marks.places] = False
    for seed, view in enumerate(views):
        if view == _AS_IT_IS:
            features = frame.pixel_features(spec, levels)
        else:
            guides = [guide * np.float32(view.gain) for guide in frame.guides(spec, levels)]
            features = PixelFeatures.of(guides, frame.sizes(spec) * view.zoom, spec.colour)
        places, classes, _ = draw_sample(taught, everywhere, rough.background, count, seed)
        columns = features.at(places), classes, middles.take(places), is_guessed[places]
        yield features, PixelExamples(*columns, taught.key + places)


def _empty_field(
    rough: Classifier, like: PixelFeatures, count: int
) -> tuple[PixelFeatures, PixelExamples]:
    ground = rows_of(rough.region_examples, rough.region_examples.classes == rough.background)
    levels = np.median(guide_means(ground.features, rough.spec), axis=0)
    features = pixels.empty_field(levels, like.sizes, rough.spec.colour)
    places = np.unique(np.random.default_rng(0).integers(np.prod(features.shape), size=count))
    classes, middles = np.full(len(places), rough.background), np.zeros(len(places), np.float32)
    return features, PixelExamples(features.at(places), classes, middles, classes > 0, places)
