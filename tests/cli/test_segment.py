"""``superpixels segment`` gives what the functions give, for each kind of input and option."""

import csv

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from scipy import ndimage
from typer.testing import CliRunner

from napari_superpixels import core, tiled
from napari_superpixels.cli import app
from napari_superpixels.files import read_image

NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blobs(*shape):
    smooth = ndimage.gaussian_filter(np.random.default_rng(0).random(shape), 2, axes=(-2, -1))
    return (smooth * 60000).astype(np.uint16)


def segment(arguments, status=0):
    result = CliRunner().invoke(app, ["segment", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def assert_labels(path, expected):
    np.testing.assert_array_equal(read_image(path).data[:], expected, strict=True)


def rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("flags", "method", "options"),
    [
        ("", "imslic", {}),
        ("--init random --rng 3 --refine", "imslic", {"init": "random", "rng": 3, "refine": True}),
        ("-m ssgd --euclidean-weight 0.8", "ssgd", {"euclidean_weight": 0.8}),
        ("-m adaptive --compactness 2", "adaptive", {"compactness": 2}),
        ("--channel-weights 1,0,0", "imslic", {"channel_weights": [1, 0, 0]}),
        ("--no-convert2lab", "imslic", {"convert2lab": False}),
        ("--spacing 3,1", "imslic", {"spacing": [3, 1]}),
    ],
)
def test_options_reach_the_method_and_the_record(flags, method, options):
    image = np.moveaxis(blobs(3, 40, 50) // 256, 0, -1).astype(np.uint8)
    Image.fromarray(image).save("a.png")
    segment(f"a.png -n 20 -o a.tif {flags}")
    assert_labels("a.tif", core.METHODS[method](image, 20, **options))
    wanted = {"method": method, "n_segments": 20, **options}
    assert {key: read_image("a.tif").options[key] for key in wanted} == wanted


@pytest.mark.parametrize("name", ["out.tif", "out.ome.zarr"])
def test_axes_and_pixel_size_come_from_the_file(name):
    image = blobs(6, 3, 30, 40)
    metadata = {"axes": "ZCYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite("a.tif", image, imagej=True, resolution=(2, 2), metadata=metadata)
    segment(f"a.tif -n 25 -o {name} --table --outlines")
    assert_labels(name, core.imslic(image, 25, channel_axis=1, spacing=(4, 1, 1)))
    labels = read_image(name)
    assert (labels.axes, labels.spacing, labels.unit) == ("ZYX", (2, 0.5, 0.5), "µm")
    assert sum(float(row["volume"]) for row in rows("out_table.csv")) == 6 * 30 * 40 * 0.5
    assert read_image("out_outlines.png").data.shape == (30, 40, 3)


@pytest.mark.parametrize("flags", ["", "--tile 500"])
def test_axes_of_length_one_are_kept(flags):
    image = blobs(1, 1, 1, 30, 40)
    zarr.create_array("a.zarr", data=image)
    segment(f"a.zarr --axes TCZYX -n 9 -o out --format zarr --table --outlines {flags}")
    assert_labels("out/a_labels.ome.zarr", core.imslic(image[0, 0, 0], 9)[None, None])
    assert "area" in rows("out/a_table.csv")[0]


def test_ambiguous_axes_name_the_option():
    np.save("a.npy", blobs(3, 30, 40))
    assert "--axes CYX" in segment("a.npy -o out", status=1)
    segment("a.npy -o out --axes cyx")
    assert read_image("out/a_labels.tif").axes == "YX"


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "LA", "transparent"])
def test_mask_as_paint_programs_save_it_and_depth(mode):
    image, depth = blobs(2, 40, 50)
    mask = depth > np.median(depth)
    np.save("a.npy", image)
    Image.fromarray(depth).save("depth.png")
    picture = Image.fromarray(mask)
    if mode == "transparent":
        picture = Image.fromarray(np.uint8(mask[..., None] * [0, 0, 0, 255]))
    else:
        picture = picture.convert(mode)
    picture.save("mask.png")
    segment("a.npy -n 30 -o a.tif --mask mask.png --depth depth.png --table")
    assert_labels("a.tif", core.imslic(image, 30, mask=mask, depth=depth))
    assert "mean_depth" in rows("a_table.csv")[0]


@pytest.mark.parametrize("text", ["5,6\n30,40\n", "\ufeffindex,axis-0,axis-1\r\n0,5,6\r\n1,30,40"])
def test_seeds(tmp_path, text):
    np.save("a.npy", blobs(40, 50))
    (tmp_path / "seeds.csv").write_bytes(text.encode())
    segment("a.npy --seeds seeds.csv -o a.tif")
    assert_labels("a.tif", core.imslic(blobs(40, 50), seeds=[[5, 6], [30, 40]]))


@pytest.mark.parametrize("moving_mask", [False, True])
def test_time_series(moving_mask):
    movie = blobs(3, 2, 40, 50)
    depth, mask = movie[:, 0], movie[:, 1] > 27000
    mask = mask if moving_mask else mask[0]
    tifffile.imwrite("a.tif", movie, imagej=True, metadata={"axes": "TCYX"})
    np.save("depth.npy", depth)
    np.save("mask.npy", mask)
    segment("a.tif -n 12 -o out.tif --depth depth.npy --mask mask.npy --no-flow --table --outlines")
    options = {"channel_axis": 0, "depth": depth, "mask": mask, "flow": None}
    assert_labels("out.tif", np.stack(list(core.segment_sequence(movie, 12, **options))))
    assert read_image("out.tif").axes == "TYX"
    assert {row["frame"] for row in rows("out_table.csv")} == {"0", "1", "2"}


def test_an_image_that_does_not_fit_goes_in_tiles(monkeypatch):
    monkeypatch.setattr("napari_superpixels.tiled.segmentation._TILE_PIXELS", {2: 2**16})
    image = blobs(300, 600)
    stored = zarr.create_array("a.zarr", data=image, chunks=(256, 256))
    monkeypatch.setattr("napari_superpixels.pipeline.tiles.fits_in_memory", lambda *sizes: False)
    segment("a.zarr -n 500 -o out.ome.zarr --table --outlines")
    expected = tiled.segment(stored, 500)
    assert expected.npartitions > 1
    assert_labels("out.ome.zarr", expected.compute())
    assert len(rows("out_table.csv")) == 500


def test_frames_in_tiles_must_be_asked_for_one_by_one():
    np.save("a.npy", blobs(2, 40, 50))
    assert "--per-frame" in segment("a.npy --axes TYX -n 99 --tile 25 -o a.tif", status=1)
    segment("a.npy --axes TYX -n 99 --tile 25 -o a.tif --per-frame")
    assert_labels("a.tif", np.stack([tiled.segment(f, 99, tile=25) for f in blobs(2, 40, 50)]))


def test_scheduler():
    distributed = pytest.importorskip("distributed")
    np.save("a.npy", blobs(60, 60))
    local = {"host": "127.0.0.1", "scheduler_kwargs": NO_DASHBOARD, "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        segment(f"a.npy -n 200 --tile 30 -o a.tif --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks > 0
    assert_labels("a.tif", tiled.segment(blobs(60, 60), 200, tile=30).compute())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o a.png", "name it .tif or .ome.zarr"),
        ("-o out -n 0", "n_segments"),
        ("-o out -m slic", "method must be one of"),
        ("-o out --sigma-color 3", "takes no sigma_color: that is for ssgd"),
        ("-o out --boundaries a.npy", "takes no boundaries: that is for adaptive"),
        ("-o out --spacing 1,2,3", "spacing must be a positive size for each of Y, X"),
        ("-o out --spacing 1x2", "--spacing must be numbers"),
        ("-o out -n 5 -d 5", "give one of them"),
        ("-o out --series 3", "has no series '3'"),
        ("-o out --unit um", "--spacing"),
        ("-o out --mask none.png", "none.png does not exist"),
        ("-o out --mask small.npy", "mask small.npy has shape (5, 5)"),
        ("-o out --seeds small.npy", "small.npy"),
        ("-o a.tif --format zarr", "contradicts"),
        ("small.npy -o a.tif", "give a folder"),
    ],
)
def test_bad_options_are_named_and_write_nothing(tmp_path, flags, message):
    np.save("a.npy", blobs(30, 40))
    np.save("small.npy", blobs(5, 5))
    assert message in segment(f"a.npy {flags}", status=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npy", "small.npy"]


@pytest.mark.parametrize("frames", [(), (3,)])
def test_fill_depth_writes_each_frame_without_holes(frames):
    image, depth = blobs(2, *frames, 40, 50)
    depth[..., 10:20, 10:30] = 65_535
    np.save("a.npy", image)
    np.save("depth.npy", depth)
    segment(f"a.npy -n 20 -o out --depth depth.npy --fill-depth --axes {'TYX'[-image.ndim :]}")
    expected = [core.fill_depth(image[i], depth[i]) for i in np.ndindex(frames)]
    assert_labels("out/a_depth_filled.tif", np.reshape(expected, image.shape))


def test_fill_depth_without_depth_fails_before_any_work(tmp_path):
    np.save("a.npy", blobs(40, 50))
    assert "has no depth to fill" in segment("a.npy -o out --fill-depth", status=1)
    assert not list(tmp_path.rglob("*.tif"))


@pytest.mark.parametrize("unrelated", [True, False])
def test_a_movie_of_unrelated_scenes_gets_a_warning(unrelated, tmp_path):
    (tmp_path / "in").mkdir()
    scenes = blobs(3, 80, 80)
    for time in range(3):
        np.save(f"in/{time}.npy", scenes[time if unrelated else 0])
    assert ("unrelated scenes" in segment("in --movie -n 20 -o out.tif")) == unrelated
