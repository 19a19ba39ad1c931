"""The public function: checks its arguments, and feeds the frames to a tracker one by one."""

from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from .. import options
from ..grid.pool import Pool
from ..image.axes import spatial_shape
from ..image.boundaries import boundary_strengths
from ..image.scaling import Scaling, fit_source
from ..image.source import Source, open_source
from ..methods.call import check_roundness
from ..methods.imslic.method import imslic
from ..progress import Progress, reporter, stage
from ..typing import Array
from .flow import default_flow
from .motion import Flow
from .tracker import Tracker, TrackerInput


def segment_sequence(
    frames: Iterable[Any],
    n_segments: int = options.N_SEGMENTS.default,
    method: Callable[..., Array] = imslic,
    *,
    depth: Iterable[Any] | None = None,
    mask: Any = None,
    boundaries: Iterable[Any] | None = None,
    flow: Flow | None = default_flow,
    progress: Progress | None = None,
    **method_options: Any,
) -> Iterator[Array]:
    """Superpixels for each frame, with ids that follow the content through time.

    Every frame has as many regions as `method` gives. One that leaves the view or collapses retires
    its id for good, and new ones take ids above all earlier ones. After a scene cut all ids are
    new. Frames are read one at a time, as the result is.

    Parameters
    ----------
    frames : iterable of arrays
        Images of one shape, each as for `imslic`. An array is read along its first axis.
    n_segments : int
        Regions in each frame.
    method : callable
        `imslic`, `ssgd` or `adaptive`.
    depth, boundaries : iterable of arrays, optional
        One map for each frame. Only `adaptive` takes boundaries.
    mask : array, optional
        One mask for all frames, or a stack or list with one for each.
    flow : callable or None
        ``flow(reference, moving)`` as in `skimage.registration`, given two small grey pictures.
        None assumes that little moves.
    progress : callable, optional
        Called with the fraction done: of the whole if `frames` has a length, else of the frame.
    **method_options
        For `method`. `channel_axis` and `spacing` describe one frame; `seeds` start the first.

    Yields
    ------
    labels : int32 array of a frame's spatial shape

    Examples
    --------
    >>> from skimage.data import coins
    >>> frames = [coins()[:, shift : shift + 300] for shift in (0, 5, 10)]
    >>> [len(np.unique(labels)) for labels in segment_sequence(frames, 100)]
    [100, 100, 100]
    """
    n_segments = options.N_SEGMENTS.check(n_segments)
    if not isinstance(frames, Iterable) and not hasattr(frames, "shape"):
        raise TypeError(f"frames must be an array or an iterable of images, not {frames!r}")
    if not callable(method):
        raise TypeError(f"method must be a function such as core.imslic, not {method!r}")
    if flow is not None and not callable(flow):
        raise TypeError(f"flow must be a function of two images, or None, not {flow!r}")
    maps = {"depth": depth, "boundaries": boundaries, "mask": mask}
    maps = {name: values for name, values in maps.items() if values is not None}
    return _stream(frames, n_segments, method, maps, flow, reporter(progress), method_options)


def _stream(
    frames: Iterable[Any],
    n_segments: int,
    method: Callable[..., Array],
    maps: dict[str, Any],
    flow: Flow | None,
    progress: Progress,
    given: dict[str, Any],
) -> Iterator[Array]:
    seeds, fitted = given.pop("seeds", None), given.pop("scaling", None)
    start_label = options.START_LABEL.check(given.pop("start_label", options.START_LABEL.default))
    channel_axis, workers = given.get("channel_axis", "auto"), given.get("workers")

    def fit(source: Source) -> Scaling:
        weight = given.get("depth_weight", options.DEPTH_WEIGHT.default)
        return fitted or fit_source(
            source, given.get("convert2lab"), given.get("channel_weights"), weight
        )

    pool = Pool(None if workers is None else options.WORKERS.check(workers))
    roundness = check_roundness(given.get("compactness", options.COMPACTNESS.default))
    tracker = Tracker(n_segments, roundness, fit, flow, pool)
    total = _length(frames)
    for index, frame in enumerate(frames):
        frame = np.asanyarray(frame)  # a lazy frame is read once
        if index == 0:
            shape = np.shape(frame)
            streams = _per_frame(maps, len(spatial_shape(shape, channel_axis)), total)
        elif np.shape(frame) != shape:
            raise ValueError(
                f"frames must all have one shape, but frame {index} has {np.shape(frame)} "
                f"and the first has {shape}"
            )
        frame_maps = {name: _next(name, stream, index) for name, stream in streams.items()}
        source = open_source(
            frame,
            channel_axis,
            frame_maps.get("mask"),
            frame_maps.get("depth"),
            given.get("spacing"),
        )
        span = (index / total, (index + 1) / total) if total else (0, 1)
        report = stage(progress, *span)
        edges, _ = boundary_strengths(frame_maps.get("boundaries"), source)
        segment = partial(method, frame, **frame_maps, **given)
        labels = tracker.step(TrackerInput(source, segment, edges, report), seeds)
        report(1.0)
        yield labels if start_label else labels - 1


def _length(values: Any) -> int | None:
    if hasattr(values, "shape"):
        return int(values.shape[0])
    return len(values) if isinstance(values, Sized) else None


def _per_frame(maps: dict[str, Any], ndim: int, total: int | None) -> dict[str, Iterator[Any]]:
    streams: dict[str, Iterator[Any]] = {}
    for name, values in maps.items():
        if name == "mask" and getattr(values, "ndim", None) == ndim:
            streams[name] = repeat(values)
        elif total is not None and _length(values) not in (None, total):
            raise ValueError(
                f"{name} must have one map for each of the {total} frames, not {_length(values)}"
            )
        else:
            streams[name] = iter(values)
    return streams


def _next(name: str, stream: Iterator[Any], index: int) -> Any:
    for values in stream:
        return np.asanyarray(values)
    raise ValueError(f"{name} must have one map for each frame, but ends before frame {index}")
