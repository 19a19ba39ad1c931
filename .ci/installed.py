"""Checks of an install outside the checkout: `base` with no extras, then `plugin` with napari."""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path


def base() -> None:
    found = [name for name in ("napari", "qtpy", "PyQt5", "PyQt6", "PySide6") if find_spec(name)]
    assert not found, f"the base install brings {found}"
    with tempfile.TemporaryDirectory() as folder:
        command = Path(sys.executable).with_name("superpixels")
        subprocess.run([command, "demo", "--output", folder], check=True)
        assert sorted(path.suffix for path in Path(folder).iterdir()) == [".png", ".tif"]


def plugin() -> None:
    from napari.components import ViewerModel
    from npe2 import PluginManager

    plugins = PluginManager.instance()
    plugins.discover()
    contributions = plugins.get_manifest("napari-superpixels").contributions
    assert "Segment" in [widget.display_name for widget in contributions.widgets]
    assert ViewerModel().open_sample("napari-superpixels", contributions.sample_data[0].key)


if __name__ == "__main__":
    {"base": base, "plugin": plugin}[sys.argv[1]]()
