"""Most widget tests run offscreen on a ViewerModel; those that take `window_viewer` need a display.

What cannot run is skipped, unless SUPERPIXELS_REQUIRE_VIEWER=1 makes that a failure.
"""

import os
import sys
from importlib.util import find_spec

import pytest

REQUIRED = os.environ.get("SUPERPIXELS_REQUIRE_VIEWER") == "1"

if not REQUIRED and not (find_spec("napari") and find_spec("pytestqt")):
    collect_ignore_glob = ["test_*.py"]


def has_display():
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


@pytest.fixture(scope="session")
def qapp_args():
    # Qt aborts the process if it finds no display. By now pytest-xvfb has made one if it can.
    if not has_display():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    return ["pytest"]


@pytest.fixture
def viewer(qapp):
    """A viewer without a window."""
    from napari.components import ViewerModel

    return ViewerModel()


@pytest.fixture
def window_viewer(qapp, qtbot):
    """A real napari window, on screen."""
    if qapp.platformName() == "offscreen":
        (pytest.fail if REQUIRED else pytest.skip)("needs a display or Xvfb")
    import napari

    viewer = napari.Viewer()
    qtbot.waitUntil(viewer.window._qt_window.isVisible)
    yield viewer
    viewer.close()


@pytest.fixture
def finish(qtbot):
    """Wait until a Job has ended, and return its message."""

    def wait(job):
        qtbot.waitUntil(lambda: not job.running, timeout=120_000)
        return job.message

    return wait


@pytest.fixture
def plugins():
    """Readers and sample data, which only a window looks for by itself."""
    from npe2 import PluginManager

    PluginManager.instance().discover()
