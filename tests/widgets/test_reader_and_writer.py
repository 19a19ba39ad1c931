"""Files through napari's own Open and Save."""

from pathlib import Path

import dask.array as da
import nibabel
import numpy as np
import pytest
import tifffile
from npe2 import PluginManager
from qtpy.QtWidgets import QFileDialog
from skimage import data
from typer.testing import CliRunner

from napari_superpixels import add_superpixels, files, open_image, open_labels
from napari_superpixels.cli import app
from napari_superpixels.files.formats import SUFFIXES
from napari_superpixels.files.vectors import write_vectors
from napari_superpixels.pipeline import tiles
from napari_superpixels.widgets.segment.widget import SegmentWidget

pytestmark = pytest.mark.usefixtures("plugins")

OURS = {"plugin": "napari-superpixels"}
COINS = data.coins()[:64, :96]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_manifest_offers_every_format(suffix):
    readers = PluginManager.instance().iter_compatible_readers([f"a{suffix}"])
    assert "napari-superpixels" in [reader.plugin_name for reader in readers]


def test_channels_axes_pixel_size_levels_and_series(viewer, tmp_path):
    stack = np.broadcast_to(COINS, (3, 2, 64, 96))
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    metadata = {"axes": "ZCYX", "Name": "one", "Channel": {"Name": ["DAPI", "GFP"]}, **sizes}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(stack, subifds=1, metadata=metadata, photometric="minisblack")
        tiff.write(stack[..., ::2, ::2], subfiletype=1, photometric="minisblack")
        tiff.write(COINS.T, metadata={"Name": "two"})
    dapi, gfp, other = viewer.open(tmp_path / "a.ome.tif", **OURS)
    assert [dapi.name, gfp.name, other.name] == ["a one DAPI", "a one GFP", "a two"]
    assert (dapi.axis_labels, dapi.scale.tolist()) == (("z", "y", "x"), [2, 0.5, 0.25])
    assert (str(dapi.units[0]), dapi.multiscale, other.visible) == ("micrometer", True, False)
    np.testing.assert_array_equal(
        open_image(viewer, tmp_path / "a.ome.tif", "two")[0].data, COINS.T
    )


@pytest.mark.parametrize("name", ["a.tif", "a.ome.zarr"])
def test_any_labels_keep_their_axes_and_pixel_size(viewer, tmp_path, name):
    place = {"scale": (5, 2, 3), "translate": (0, 4, 6), "units": ("s", "nm", "nm")}
    layer = viewer.add_labels(np.stack([COINS // 50] * 2), axis_labels=("t", "y", "x"), **place)
    layer.save(str(tmp_path / name), **OURS)
    viewer.layers.clear()
    [again] = viewer.open(tmp_path / name, **OURS)
    np.testing.assert_array_equal(again.data, layer.data)
    np.testing.assert_allclose(again.extent.world, layer.extent.world)
    assert (type(again), again.units, again.axis_labels) == (type(layer), layer.units, tuple("tyx"))


def test_labels_with_more_axes_than_the_format_are_still_saved(viewer, tmp_path):
    layer = viewer.add_labels(np.arange(2 * 2 * 2 * 5 * 6).reshape(2, 2, 2, 5, 6))
    layer.save(str(tmp_path / "a.tif"), **OURS)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), layer.data)


def test_labels_of_a_nifti_image_keep_its_affine_both_ways(viewer, tmp_path):
    affine = np.array([[0, -0.5, 0, 10], [0.75, 0, 0, -3], [0, 0, 2, 5], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(COINS.reshape(32, 24, 8), affine), tmp_path / "a.nii.gz")
    words = ["segment", str(tmp_path / "a.nii.gz"), "-n", "9", "-o", str(tmp_path / "b.nii.gz")]
    assert CliRunner().invoke(app, words).exit_code == 0
    labels = add_superpixels(viewer, viewer.open(tmp_path / "a.nii.gz", **OURS), n_segments=9)
    labels.save(str(tmp_path / "c.nii.gz"), **OURS)
    one, other = (nibabel.load(tmp_path / name) for name in ("b.nii.gz", "c.nii.gz"))
    np.testing.assert_array_equal(one.get_fdata(), other.get_fdata())
    np.testing.assert_allclose([one.affine, other.affine], [affine, affine])
    assert one.shape == (32, 24, 8)


@pytest.mark.parametrize("name", ["a.geojson", "a.zip"])
def test_outlines_of_a_coarse_level_come_back_on_the_full_image(viewer, tmp_path, name):
    image = viewer.add_image([COINS, COINS[::2, ::2]], scale=(3, 3))
    labels = add_superpixels(viewer, image, n_segments=9, level=1)
    labels.save(str(tmp_path / name), **OURS)
    again = open_labels(viewer, tmp_path / name)
    np.testing.assert_array_equal(again.data, labels.data.repeat(2, 0).repeat(2, 1))
    assert again.scale.tolist() == [3, 3]


def test_drawn_shapes_serve_as_a_mask(viewer, tmp_path):
    write_vectors(tmp_path / "a.geojson", np.uint8(np.tri(64, 96)))
    image = viewer.add_image(COINS)
    labels = add_superpixels(viewer, image, mask=open_labels(viewer, tmp_path / "a.geojson"))
    np.testing.assert_array_equal(labels.data > 0, np.tri(64, 96))


def test_the_button_saves_what_is_selected(viewer, qtbot, finish, tmp_path, monkeypatch):
    widget = SegmentWidget(viewer)
    qtbot.addWidget(widget.native)
    add_superpixels(viewer, viewer.add_image(COINS))
    objects = viewer.add_labels(COINS // 100)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "a.tif"), ""))
    widget.export.save_button.native.click()
    finish(widget.job)
    np.testing.assert_array_equal(files.read_image(tmp_path / "a.tif").data, objects.data)


def test_large_results_go_to_a_lasting_place_and_replace_none(viewer, tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "fits_in_memory", lambda *size: False)
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    tifffile.imwrite(tmp_path / "a.tif", COINS)
    layers = viewer.open(tmp_path / "a.tif")
    for layer in (*layers, *layers, viewer.add_image(da.from_array(COINS), name="b")):
        add_superpixels(viewer, layer, n_segments=9)
    assert {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.zarr")} == {
        "superpixels/a_labels.ome.zarr",
        "superpixels/a-2_labels.ome.zarr",
        "home/superpixels/b_labels.ome.zarr",
    }
    movie = viewer.add_image(np.stack([COINS] * 2), axis_labels=tuple("tyx"))
    with pytest.raises(ValueError, match="one result each"):
        add_superpixels(viewer, movie)
