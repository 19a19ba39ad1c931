"""Most widget tests run offscreen on a ViewerModel; those that take `window_viewer` need a display.

What cannot run is skipped, unless SUPERPIXELS_REQUIRE_VIEWER=1 makes that a failure.
"""

import os
import subprocess
import sys
import uuid
from importlib.util import find_spec

import pytest

REQUIRED = os.environ.get("SUPERPIXELS_REQUIRE_VIEWER") == "1"
# With no file, napari keeps its settings in memory. It reads this as it is first imported.
os.environ["NAPARI_CONFIG"] = ""


def qt_runs(statements, **environment):
    """Qt aborts its process if a library or the display is missing, so another one tries first."""
    program = "from qtpy import QtGui, QtWidgets; app = QtWidgets.QApplication([]); " + statements
    command = [sys.executable, "-c", program]
    return not subprocess.run(command, env=os.environ | environment, capture_output=True).returncode


if REQUIRED or (find_spec("napari") and qt_runs("", QT_QPA_PLATFORM="offscreen")):
    pytest_plugins = ["pytestqt.plugin"]
else:
    collect_ignore = ["widgets"]

    @pytest.fixture
    def qapp():
        pytest.skip("needs napari and Qt")

    def pytest_report_header():
        return "napari or Qt cannot be loaded: the widgets' tests are left out"


@pytest.fixture(scope="session")
def qapp_args():
    # By now pytest-xvfb has made a display if it can.
    if not qt_runs("assert QtGui.QOpenGLContext().create()"):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    return ["pytest"]


@pytest.fixture(autouse=True)
def no_work_left_behind(tmp_path_factory, monkeypatch):
    """Find objects keeps unsaved work in the user's own folder."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


@pytest.fixture
def viewer(qapp):
    """A viewer without a window."""
    from napari.components import ViewerModel

    return ViewerModel()


@pytest.fixture
def window_viewer(qapp, qtbot, monkeypatch):
    """A real napari window, on screen."""
    if qapp.platformName() == "offscreen":
        (pytest.fail if REQUIRED else pytest.skip)("needs a display or Xvfb")
    import napari

    monkeypatch.setattr("napari_superpixels.widgets.common.jobs.start_compiling", lambda: None)
    viewer = napari.Viewer()
    qtbot.waitUntil(viewer.window._qt_window.isVisible)
    yield viewer
    viewer.close()
    napari.settings.get_settings().reset()  # or the next window takes this one's size


@pytest.fixture
def finish(qtbot):
    """Wait until a BackgroundTask has ended, and return its message."""

    def wait(job):
        qtbot.waitUntil(lambda: not job.running, timeout=120_000)
        return job.message

    return wait


@pytest.fixture
def plugins():
    """Readers and sample data, which only a window looks for by itself."""
    from npe2 import PluginManager

    PluginManager.instance().discover()
