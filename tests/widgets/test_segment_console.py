"""add_superpixels: layers to arguments, and results that lie on their image."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage import data

from napari_superpixels import add_superpixels, core, files, open_labels
from napari_superpixels.pipeline import tiles
from napari_superpixels.pipeline.picture.reading import guess_last_channel
from napari_superpixels.widgets.layers.pictures import guess_letters, roles_of
from napari_superpixels.widgets.layers.sources import raw_image
from napari_superpixels.widgets.layers.writer import saving

RGB = data.astronaut()[::8, ::6]
SHAPE = RGB.shape[:2]
DEPTH = np.where(np.indices(SHAPE).sum(axis=0) > 70, 3000, 900).astype(np.uint16)
DEPTH[:5, :5] = 0
SKEW = {"scale": (2, 3), "translate": (5, -7), "rotate": 30, "shear": [0.2], "units": "um"}


def blobs(*shape, seed=0):
    return ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1.5)


def guess_roles(layer):
    return roles_of(guess_letters(layer).axes)


def same(layer, expected):
    np.testing.assert_array_equal(np.asarray(layer.data), expected)


@pytest.mark.parametrize("method", core.METHODS)
def test_the_result_is_the_cores_and_records_its_making(viewer, method):
    viewer.add_image(RGB, name="photo")
    labels = add_superpixels(viewer, "photo", method, 20, compactness=5)
    same(labels, core.METHODS[method](RGB, 20, compactness=5))
    record = labels.metadata["superpixels"]
    assert (record["method"], record["n_segments"], record["compactness"]) == (method, 20, 5)
    assert labels.contour == 1


def test_importing_the_package_loads_no_gui():
    code = "import sys, napari_superpixels.core, napari_superpixels.samples\n"
    code += "assert not {'napari', 'magicgui', 'qtpy', 'dask'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("shape", "options", "roles"),
    [
        ((3, 3), {}, "space space"),
        ((9, 20, 20), {}, "space space space"),
        ((3, 20, 20), {}, "channel space space"),
        ((20, 20, 2), {}, "space space channel"),
        ((1, 20, 20), {}, "space space space"),
        ((9, 2, 20, 20), {}, "space channel space space"),
        ((5, 6, 2, 20, 20), {}, "time space channel space space"),
        ((3, 40, 40, 3), {}, "time space space"),
        ((9, 40, 40, 3), {"scale": (5, 1, 1)}, "space space space"),
        ((3, 20, 20), {"axis_labels": "zyx"}, "space space space"),
        ((9, 20, 20), {"axis_labels": ("Time", "y", "x")}, "time space space"),
        ((9, 20, 20), {"units": ("s", "um", "um")}, "time space space"),
    ],
)
def test_roles_come_from_the_layer(viewer, shape, options, roles):
    assert guess_roles(viewer.add_image(np.zeros(shape), **options)) == tuple(roles.split())


@pytest.mark.usefixtures("plugins")
def test_roles_come_from_the_file_where_napari_drops_them(viewer, tmp_path):
    movie = np.zeros((3, 5, 20, 20), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", movie, imagej=True, metadata={"axes": "TCYX"})
    [layer] = viewer.open(tmp_path / "a.tif")
    assert guess_roles(layer) == ("time", "channel", "space", "space")


def test_rgbd_as_two_layers_or_as_one(viewer):
    expected = core.imslic(RGB, 20, depth=DEPTH)
    assert (expected != core.imslic(RGB, 20)).any()
    colour, depth = viewer.add_image(RGB), viewer.add_image(DEPTH)
    same(add_superpixels(viewer, colour, n_segments=20, depth=depth), expected)
    stacked = np.dstack([RGB, DEPTH])
    planes = viewer.add_image(np.moveaxis(stacked, -1, 0), axis_labels=tuple("cyx"))
    for layer in (viewer.add_image(stacked), planes):
        same(add_superpixels(viewer, layer, n_segments=20), expected)


def test_rgbd_stacks(viewer):
    colours, depths = np.stack([RGB, RGB[::-1]]), np.stack([DEPTH, DEPTH[::-1]])
    both = viewer.add_image(np.concatenate([colours, depths[..., None]], axis=-1))
    expected = [core.imslic(c, 20, depth=d) for c, d in zip(colours, depths, strict=True)]
    same(add_superpixels(viewer, both, n_segments=20, axes=("each", "space", "space")), expected)
    expected = list(core.segment_sequence(colours, 20, depth=depths))
    same(add_superpixels(viewer, both, n_segments=20), expected)
    colour, depth = viewer.add_image(colours), viewer.add_image(depths)
    same(add_superpixels(viewer, colour, n_segments=20, depth=depth), expected)


def test_the_fourth_channel(viewer):
    alpha = np.where(DEPTH > 1000, 255, 0).astype(np.uint8)
    ramp = (np.indices(SHAPE)[0] + 50).astype(np.uint8)
    cases = [
        (alpha, "alpha"),
        (alpha * 0 + 255, "alpha"),
        (ramp, "depth"),
        (RGB[::-1, :, 0], "channel"),
    ]
    for fourth, reading in cases:
        layer = viewer.add_image(np.dstack([RGB, fourth]))
        assert guess_last_channel(raw_image(layer), "YXC") == reading
    layer = viewer.layers[0]
    same(add_superpixels(viewer, layer, n_segments=9), core.imslic(RGB, 9, mask=alpha))
    expected = core.imslic(layer.data, 9, convert2lab=False)
    same(add_superpixels(viewer, layer, n_segments=9, fourth_channel="channel"), expected)


def test_three_layers_are_channels_and_not_colour(viewer):
    layers = viewer.add_image(RGB, channel_axis=2)
    labels = add_superpixels(viewer, layers, n_segments=20, extras=["mean"])
    same(labels, core.imslic(RGB, 20, convert2lab=False))
    means = np.dstack([viewer.layers[f"{layer.name} mean"].data for layer in layers])
    np.testing.assert_array_equal(means, core.regions.mean_image(labels.data, RGB))


@pytest.mark.parametrize("axis", range(4))
def test_a_volume_lies_on_every_channel(viewer, axis):
    volume = blobs(2, 6, 20, 24)
    roles, scale, shift = ["space"] * 3, [3, 1, 1], [6, 7, 8]
    for values, value in ((roles, "channel"), (scale, 1), (shift, 0)):
        values.insert(axis, value)
    image = viewer.add_image(np.moveaxis(volume, 0, axis), scale=scale, translate=shift)
    extras = ["mean", "centres", "density"]
    labels = add_superpixels(viewer, image, n_segments=12, axes=roles, extras=extras)
    expected = core.imslic(volume, 12, channel_axis=0, spacing=(3, 1, 1))
    np.testing.assert_array_equal(labels.data.squeeze(), expected)
    assert viewer.dims.nsteps == image.data.shape
    for channel in (0, 1):
        world = image.data_to_world(np.insert([4, 15, 3], axis, channel))
        pixel = np.rint(labels.world_to_data(world)).astype(int)
        assert labels.data[tuple(pixel)] == expected[4, 15, 3]


def test_everything_lies_on_a_transformed_image(viewer):
    image = viewer.add_image(RGB, affine=[[1, 0.1, 4], [0, 2, 1], [0, 0, 1]], **SKEW)
    labels = add_superpixels(viewer, image, n_segments=9, extras=["mean", "centres", "density"])
    assert len(viewer.layers) == 5
    for layer in viewer.layers:
        np.testing.assert_allclose(layer.data_to_world((9, 31)), image.data_to_world((9, 31)))
        assert layer.units == image.units
    np.testing.assert_allclose(viewer.layers[-1].data, core.regions.centres(labels.data))


def test_diameter_is_in_the_layers_units_and_counts_only_the_mask(viewer):
    image = viewer.add_image(blobs(40, 50), scale=(0.5, 0.5), units="um")
    diameter = np.sqrt(4 * 25 / np.pi)  # of 25 µm², and the image has 500
    assert add_superpixels(viewer, image, diameter=diameter).data.max() == 20
    half = np.indices((40, 50))[0] < 20
    assert add_superpixels(viewer, image, diameter=diameter, mask=half).data.max() == 10


def test_masks_count_where_they_are_shown(viewer):
    image = viewer.add_image(blobs(40, 50), scale=(2, 2), translate=(10, 20))
    expected = np.zeros((40, 50), bool)
    expected[5:15, 10:30] = True
    corners = [image.data_to_world(corner) for corner in [(4.6, 9.6), (14.4, 29.4)]]
    masks = [
        viewer.add_labels(expected),
        viewer.add_labels(expected, scale=(2, 2), translate=(10, 20)),
        viewer.add_labels(np.ones((10, 20), int), scale=(2, 2), translate=(20, 40)),
        viewer.add_labels(np.ones((5, 10), int), scale=(4, 4), translate=(21, 41)),
        viewer.add_shapes([corners], shape_type="rectangle"),
    ]
    for mask in masks:
        labels = add_superpixels(viewer, image, n_segments=5, mask=mask)
        np.testing.assert_array_equal(labels.data > 0, expected)


def test_a_mask_in_other_units(viewer):
    image = viewer.add_image(blobs(20, 20), units="um")
    mask = viewer.add_labels(
        np.ones((5, 5), int), scale=(2e3, 2e3), translate=(500, 500), units="nm"
    )
    labels = add_superpixels(viewer, image, n_segments=3, mask=mask)
    np.testing.assert_array_equal(labels.data > 0, np.indices((20, 20)).max(axis=0) < 10)


def test_a_mask_painted_on_one_channel_serves_all(viewer):
    image, painted = viewer.add_image(blobs(2, 20, 20)), np.zeros((2, 20, 20), int)
    image.axis_labels, painted[1, :8] = tuple("cyx"), 1
    labels = add_superpixels(viewer, image, n_segments=3, mask=viewer.add_labels(painted))
    np.testing.assert_array_equal(labels.data > 0, painted[1])


def test_shapes_on_one_slice_reach_through_and_on_several_do_not(viewer):
    image = viewer.add_image(blobs(6, 30, 30))
    box = np.array([[2, 5, 5], [2, 5, 25], [2, 25, 25], [2, 25, 5]])
    shapes = viewer.add_shapes([box], shape_type="ellipse")
    areas = (add_superpixels(viewer, image, n_segments=5, mask=shapes).data > 0).sum(axis=(1, 2))
    np.testing.assert_allclose(areas, np.pi * 100, rtol=0.04)
    shapes.add_rectangles([box + np.array([2, 0, 0])])
    labels = add_superpixels(viewer, image, n_segments=5, mask=shapes)
    assert np.flatnonzero(labels.data.any(axis=(1, 2))).tolist() == [2, 4]


def test_points_are_seeds_and_a_layer_is_a_boundary_map(viewer):
    image = viewer.add_image(RGB, scale=(2, 2), rotate=30, translate=(4, 4))
    seeds = [(5, 5), (50, 20), (30, 70)]
    points = viewer.add_points([image.data_to_world(seed) for seed in seeds])
    same(add_superpixels(viewer, image, seeds=points), core.imslic(RGB, seeds=seeds))
    wall = np.eye(*SHAPE)
    labels = add_superpixels(viewer, image, "adaptive", 9, boundaries=viewer.add_image(wall))
    same(labels, core.adaptive(RGB, 9, boundaries=wall))


def test_each_slice_has_its_own_seeds(viewer):
    image, axes = viewer.add_image(blobs(2, 20, 20)), ("each", "space", "space")
    points = viewer.add_points([(0, 3, 3), (1, 3, 3), (1, 15, 15)])
    labels = add_superpixels(viewer, image, seeds=points, axes=axes)
    assert labels.data.max(axis=(1, 2)).tolist() == [1, 2]


def test_the_current_slice_of_a_lazy_layer_is_all_that_is_read(viewer):
    volume, read = blobs(8, 30, 30), set()

    def spy(block, block_id=None):
        read.add(block_id[0])
        return block

    lazy = da.from_array(volume, chunks=(1, 30, 30)).map_blocks(spy, meta=volume[:0])
    image = viewer.add_image(lazy, contrast_limits=(0, 1), scale=(4, 1, 1), cache=False)
    viewer.dims.set_point(0, 24)
    read.clear()
    labels = add_superpixels(viewer, image, n_segments=9, current_slice=True)
    assert read == {6}
    np.testing.assert_array_equal(labels.data[6], core.imslic(volume[6], 9))
    assert np.count_nonzero(labels.data) == 900


def test_multiscale_uses_the_finest_level_unless_told(viewer):
    fine = blobs(64, 64)
    image = viewer.add_image([fine, fine[::2, ::2], fine[::4, ::4]], translate=(3, 3))
    same(add_superpixels(viewer, image, n_segments=9), core.imslic(fine, 9))
    half = np.indices((64, 64))[1] < 32
    labels = add_superpixels(viewer, image, n_segments=9, level=1, mask=viewer.add_labels(half))
    same(labels, core.imslic(fine[::2, ::2], 9, mask=half[::2, ::2]))
    np.testing.assert_allclose(
        labels.data_to_world((-0.5, 31.5)), image.data_to_world((-0.5, 63.5))
    )


def test_time_gives_lasting_ids_and_tracks(viewer):
    movie = np.stack([np.roll(RGB[..., 0], t, axis=1) for t in range(3)])
    mask = np.indices(SHAPE)[0] > 9
    image = viewer.add_image(movie, axis_labels="tyx")
    labels = add_superpixels(viewer, image, n_segments=12, mask=mask, extras=["centres"])
    same(labels, list(core.segment_sequence(movie, 12, mask=mask)))
    tracks = viewer.layers[-1]
    assert type(tracks).__name__ == "Tracks"
    last = tracks.data[tracks.data[:, 1] == 2]
    np.testing.assert_array_equal(last[:, 0], np.unique(labels.data[2])[1:])
    np.testing.assert_allclose(last[:, 2:], core.regions.centres(labels.data[2]))


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr(tiles, "fits_in_memory", lambda *size: False)


@pytest.mark.parametrize("frames", [(), (2,)])
def test_a_layer_too_large_goes_by_tiles_into_zarr(viewer, too_large, tmp_path, frames):
    image = viewer.add_image(da.from_array(blobs(*frames, 90, 130), chunks=64))
    mask = np.indices((90, 130))[0] > 9
    axes = ("each",) * len(frames) + ("space", "space")
    labels = add_superpixels(
        viewer, image, diameter=np.sqrt(400 / np.pi), axes=axes, mask=mask, folder=tmp_path
    )
    fine = np.asarray(labels.data)
    np.testing.assert_array_equal(fine > 0, np.broadcast_to(mask, fine.shape))
    [path] = tmp_path.iterdir()
    stored = files.read_image(path)
    np.testing.assert_array_equal(stored.data[...], fine)
    assert fine.max() == 104
    assert stored.options == labels.metadata["superpixels"]


def test_cancelled_tiles_leave_nothing(viewer, too_large, tmp_path):
    def cancel(fraction):
        if fraction > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        add_superpixels(viewer, viewer.add_image(RGB), folder=tmp_path, progress=cancel)
    assert not list(tmp_path.iterdir())
    assert len(viewer.layers) == 1


@pytest.mark.parametrize("name", ["a.tif", "a.ome.zarr"])
def test_saved_labels_open_on_their_image_or_at_their_pixel_size(viewer, tmp_path, name):
    image = viewer.add_image(blobs(6, 2, 20, 24), scale=(3, 1, 0.5, 0.5), units="um")
    labels = add_superpixels(viewer, image, "ssgd", 12, axes=("space", "channel", "space", "space"))
    saving(viewer, labels, tmp_path / name)(lambda fraction: None)
    opened = open_labels(viewer, tmp_path / name)
    same(opened, labels.data)
    np.testing.assert_allclose(opened.extent.world, labels.extent.world)
    viewer.layers.clear()
    opened = open_labels(viewer, tmp_path / name)
    assert opened.scale.tolist() == [3, 0.5, 0.5]
    assert opened.metadata["superpixels"]["method"] == "ssgd"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"layers": "nobody"}, "no layer is named"),
        ({"layers": RGB}, "must be Image layers"),
        ({"layers": ["photo", "small"]}, "one shape"),
        ({"method": "slic"}, "method must be"),
        ({"n_segments": 0}, "n_segments"),
        ({"diameter": -1}, "diameter"),
        ({"axes": ["space"]}, "axes must"),
        ({"axes": ["time", "space"]}, "2 or 3 axes"),
        ({"level": 1}, "level"),
        ({"fourth_channel": "depth"}, "four channels"),
        ({"depth": "small"}, "depth has shape"),
        ({"depth": "photo"}, "in colour"),
        ({"mask": np.zeros(SHAPE)}, "nothing to segment"),
        ({"seeds": "small"}, "Points"),
        ({"boundaries": DEPTH}, "takes no boundaries"),
        ({"spacing": (1, 2)}, "scale"),
        ({"extras": ["all"]}, "extras"),
    ],
)
def test_bad_input_is_named_and_adds_nothing(viewer, arguments, words):
    viewer.add_image(RGB, name="photo")
    viewer.add_image(blobs(9, 9), name="small")
    with pytest.raises((ValueError, TypeError), match=words):
        add_superpixels(viewer, **{"layers": "photo", **arguments})
    assert len(viewer.layers) == 2
