"""The live count slider: cuts of the adaptive method's hierarchy."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from magicgui.widgets import Slider
from napari.components import ViewerModel
from psygnal import Signal
from qtpy.QtWidgets import QAbstractSlider

from ... import core
from ...core.progress import Progress
from ...pipeline.segmenting.recipe import method_arguments
from ..common import BackgroundTask
from ..common.forms import Form, single_shot
from .request import FinishedFrame, Request, with_extras
from .results import Output, Results

_STEPS = 400
_REACH = 4  # the slider ends at this many times the count of the run
_RANGE = 100  # and starts at this many times fewer than it ends at
_MOST_LIVE_PIXELS = 2**23  # cutting and drawing more would stall the window


class CountSlider(Form):
    """After a run on one frame, redraws it at any count. Borders are refined on release.

    Its `job` is for the owner to place.
    """

    count_changed = Signal(int)

    def __init__(self, viewer: ViewerModel, results: Results) -> None:
        self._results = results
        self._ready: tuple[Request, core.Hierarchy] | None = None
        self._draft: Output | None = None  # of the drag in hand
        self._counts = np.ones(1, int)
        self.slider = Slider(
            readout=False,
            tooltip="Drag to change the count. It works after a run on one frame, without seeds",
        )
        self.job = BackgroundTask(viewer)
        super().__init__([self.slider], labels=False)
        self.handle = self.slider.native.findChild(QAbstractSlider)
        # Moves that arrive while a step is drawn make one step, so the picture never lags.
        self._timer = single_shot(self.native, self.job.guard(self._step))
        self.handle.valueChanged.connect(lambda _: self._on_move())
        self.handle.sliderReleased.connect(lambda: self._timer.start())
        self.discard()

    @property
    def n_segments(self) -> int:
        return int(self._counts[self.handle.value()])

    def discard(self) -> None:
        """Forget the hierarchy, as the settings are no longer those that it was made with."""
        self.job.cancel("")
        self._timer.stop()
        self._ready, self._draft, self.slider.enabled = None, None, False

    def prepare(self, request: Request) -> None:
        """Build the hierarchy for a run that has just finished, if that run can have one."""
        picture, recipe = request.picture, request.recipe
        is_single = request.folder is None and picture.frame_count == 1
        if recipe.function is not core.adaptive or picture.seeds is not None or not is_single:
            return

        def work(progress: Progress) -> tuple[core.Hierarchy, int]:
            arguments = method_arguments(request.first_frame().loaded(), recipe)
            count = arguments.pop("n_segments")
            tree = core.hierarchy(max_segments=_REACH * count, **arguments, progress=progress)
            tree.cut(count, refine=False)  # so that a drag never waits for the compiler
            return tree, count

        def enable(prepared: Any) -> None:
            tree, count = prepared
            fewest = max(tree.min_segments, tree.max_segments // _RANGE, 1)
            counts = np.geomspace(fewest, tree.max_segments, _STEPS)
            self._counts = np.unique(np.rint([*counts, min(count, tree.max_segments)]).astype(int))
            self.handle.setRange(0, len(self._counts) - 1)
            self.handle.setValue(int(np.abs(self._counts - count).argmin()))
            self._ready, self.slider.enabled = (request, tree), True

        layers = request.image.inputs()
        self.job.start(work, enable, message="Preparing the slider…", layers=layers)

    def _on_move(self) -> None:
        if self._ready is not None:
            self.job.cancel("")
            self.count_changed.emit(self.n_segments)
            self._timer.start()

    def _step(self) -> None:
        if self._ready is None:
            return
        request, tree = self._ready
        count, frame = self.n_segments, request.picture.frames()[0]
        dragging = self.handle.isSliderDown()
        record = {name: value for name, value in request.record.items() if name != "diameter"}
        record |= {"n_segments": count, "max_segments": tree.max_segments, "refine": not dragging}
        request = replace(request, record=record)
        if not dragging:
            output, self._draft = self._results.begin(request), None
            self.job.start(
                lambda progress: with_extras(request, frame, tree.cut(count, progress=progress)),
                output.add,
                on_end=output.close,
                message="Refining…",
                layers=request.image.inputs(),
            )
        elif math.prod(request.picture.frame_shape) <= _MOST_LIVE_PIXELS:
            done = FinishedFrame(request, frame, tree.cut(count, refine=False))
            if self._draft is None:
                self._draft = self._results.begin(request)
                self._draft.add(done)
            else:
                self._draft.redraw(done)
