"""The Segment widget: choose a layer, a method and a count, and press Run."""

import inspect
import time
from contextlib import suppress
from functools import partial

from magicgui.widgets import Container, Widget
from napari.components import ViewerModel

from ... import core
from ...pipeline import Recipe
from ..common import BackgroundTask
from ..common.forms import Fold, Form, Note, scrolling
from ..common.jobs import USER_ERRORS, on_close
from ..layers.metadata import unwrapped
from .export import ExportForm
from .forms import COUNT, InputsForm, MethodForm
from .request import FinishedFrame, Request, compute, make_request
from .results import Output, Results
from .slider import CountSlider


class SegmentWidget(Container[Widget]):
    """Superpixels of image layers."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        self._viewer = viewer = unwrapped(napari_viewer)
        self.results = Results(viewer)
        self._output: Output | None = None
        self._is_stale = False  # whether the settings have changed since Run
        self.job = BackgroundTask(viewer)
        self.source, self.how = InputsForm(viewer), MethodForm()
        self.live = CountSlider(viewer, self.results)
        self.export = ExportForm(viewer, self.job, self.request)
        self.summary = Note()
        self.run_button = self.job.button("Run", self.run)
        self.folds = [
            Fold("Channels, depth, mask, seeds", self.source.more),
            Fold("Options", self.how.more),
            self.how.published,
            Fold("Extra layers", self.how.extras_form),
            Fold("Code and files", self.export),
        ]
        rows = [self.source, self.how, self.live, self.summary, self.run_button, self.job]
        self._body = Form([*rows, *self.folds, self.live.job], labels=False)
        self._body.native.layout().addStretch()
        super().__init__(labels=False)
        self.native.layout().addWidget(scrolling(self._body.native), stretch=1)

        self.job.running_changed.connect(self._on_running)
        self.source.edited.connect(self._on_edit)
        self.how.edited.connect(self._on_edit)
        self.how.size_by.changed.connect(self._convert_size)
        self.how.n_segments.changed.connect(self._describe)
        self.how.diameter.changed.connect(self._describe)
        self.live.count_changed.connect(self._show_count)
        viewer.layers.events.renamed.connect(self._describe)
        on_close(self, self._release)
        self._on_edit()

    def request(self, recipe: Recipe | None = None) -> Request:
        """What the forms say now."""
        return make_request(
            self.source.chosen(),
            recipe or self.how.recipe(),
            self._viewer.dims,
            tissue=self.source.tissue.value,
            extras=self.how.chosen_extras(),
            folder=self.export.chosen_folder(),
        )

    def run(self) -> None:
        """Start to segment, in the background."""
        request = self.request()
        self.job.cancel()
        self.live.discard()
        self._output = output = self.results.begin(request)
        self._is_stale, started = False, time.perf_counter()
        prepared: list[Request] = []

        def show(done: FinishedFrame) -> None:
            if output.deleted:
                self.job.cancel("Cancelled: the result was deleted.")
                return
            output.add(done)
            prepared[:] = [done.request]
            if (total := request.picture.frame_count) > 1:
                self.job.say(f"{output.frames_done} of {total} frames are done.")

        def finish() -> None:
            where = f" The labels are in {output.path}" if output.path else ""
            self.job.say(f"Done in {time.perf_counter() - started:.1f} s.{where}")
            if not self._is_stale:
                self.live.prepare(prepared[0])

        work, layers = partial(compute, request), request.image.inputs()
        self.job.start(work, show, on_end=finish, message="Segmenting…", layers=layers)

    def _on_running(self, running: bool) -> None:
        self.run_button.enabled = not running
        if not running and self._output is not None:
            output, self._output = self._output, None
            output.close()

    def _release(self) -> None:
        self.job.cancel()
        self.live.discard()

    def _on_edit(self) -> None:
        method = core.METHODS[self.how.method.value]
        self._is_stale = True
        self.live.discard()
        self.live.visible = method is core.adaptive
        self.source.boundaries.enabled = "boundaries" in inspect.signature(method).parameters
        self.how.size_row.enabled = self.source.seeds.value is None
        self._describe()

    def _describe(self) -> None:
        try:
            request = self.request()
        except USER_ERRORS as error:
            self.summary.value = str(error)
        else:
            self.summary.value = request.summary()
            self.how.diameter.native.setSuffix(f" {request.picture.unit or 'px'}")

    def _convert_size(self) -> None:
        """Start the diameter at the size that the count gives."""
        with suppress(*USER_ERRORS):  # the summary says what is wrong
            recipe = Recipe(self.how.method.value, self.how.n_segments.value)
            self.how.diameter.value = self.request(recipe).diameter()
        self._describe()

    def _show_count(self, count: int) -> None:
        self.how.size_by.value = COUNT
        self.how.n_segments.value = count
