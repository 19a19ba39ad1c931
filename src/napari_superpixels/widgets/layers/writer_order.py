"""Making this plugin's writer the first that napari offers for labels."""

from contextlib import suppress

from npe2 import PluginManager


def prefer_our_writer() -> None:
    """Put our writers first: napari's own drops the pixel size, and their order is by chance.

    No public call orders the writers. If the private list changes, ours must be chosen by name.
    """
    with suppress(Exception):
        writers = PluginManager.instance()._contrib._writers
        writers.sort(key=lambda entry: not entry[-1].command.startswith("napari-superpixels."))
