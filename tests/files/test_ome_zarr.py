import dask.array as da
import numpy as np
import pytest
import zarr
from scanner_files import noise
from yaozarrs import validate_zarr_store

from napari_superpixels.files import (
    is_label_slot,
    read_image,
    read_raw,
    source_files,
    write_labels,
)
from napari_superpixels.files.formats import ome_zarr, writing

AXES = [
    {"name": "when", "type": "time", "unit": "minute"},
    {"name": "stain", "type": "channel"},
    {"name": "row", "type": "space", "unit": "micrometer"},
    {"name": "column", "type": "space", "unit": "micrometer"},
]
DATA = noise(2, 3, 21, 30)


@pytest.fixture(params=["0.4", "0.5"])
def version(request):
    return request.param


def group(path, version, **ome):
    attributes = ome if version == "0.4" else {"ome": {"version": version, **ome}}
    return zarr.create_group(path, zarr_format=2 if version == "0.4" else 3, attributes=attributes)


def save_image(path, version, data=DATA, **more):
    datasets = [
        {
            "path": f"s{i}",
            "coordinateTransformations": [
                {"type": "scale", "scale": [5, 1, 0.5 * 2**i, 0.25 * 2**i]},
                {"type": "translation", "translation": [0, 0, 100, -7]},
            ],
        }
        for i in range(2)
    ]
    own = {"version": version} if version == "0.4" else {}
    made = group(path, version, multiscales=[{"axes": AXES, "datasets": datasets, **own}], **more)
    names = {} if own else {"dimension_names": [axis["name"] for axis in AXES]}
    made.create_array("s0", data=data, **names)
    made.create_array("s1", data=data[..., :-1:2, ::2], **names)
    return path


def test_transforms_and_axis_types(tmp_path, version):
    image = read_image(save_image(tmp_path / "a.zarr", version))
    assert (image.axes, image.rgb, image.time_step) == ("TCYX", False, (5, "min"))
    assert (image.spacing, image.unit, image.origin) == ((0.5, 0.25), "µm", (100, -7))
    assert [level.shape for level in image.levels] == [(2, 3, 10, 15)]


@pytest.mark.parametrize(("names", "rgb"), [("RGB", True), (["Cy5", "GFP", "DAPI"], False)])
def test_only_its_names_make_three_channels_colour(tmp_path, names, rgb):
    colours = ["FF0000", "00FF00", "0000FF"]
    channels = [{"label": a, "color": b} for a, b in zip(names, colours, strict=True)]
    image = read_image(save_image(tmp_path / "a.zarr", "0.5", omero={"channels": channels}))
    assert (image.rgb, image.spacing, image.origin) == (rgb, (0.5, 0.25), (100, -7))
    np.testing.assert_array_equal(np.moveaxis(image.data[...], image.channel_axis, 1), DATA)


def test_every_field_of_a_plate_is_a_series(tmp_path, version):
    plate = tmp_path / "plate.zarr"
    group(plate, version, plate={"wells": [{"path": "A/1"}, {"path": "B/12"}]})
    for i, well in enumerate(["A/1", "B/12"]):
        group(plate / well, version, well={"images": [{"path": "0"}, {"path": "1"}]})
        for field in range(2):
            save_image(plate / well / str(field), version, DATA + 2 * i + field)
    raw = read_raw(plate, series="B12_0")
    assert (raw.series, raw.series_names) == (2, ("A1_0", "A1_1", "B12_0", "B12_1"))
    np.testing.assert_array_equal(raw.data[...], DATA + 2)
    np.testing.assert_array_equal(read_raw(plate / "A/1", series=1).data[...], DATA + 1)
    for target in (plate, plate / "A/1/0"):
        with pytest.raises((FileExistsError, ValueError)):
            write_labels(target, DATA[0, 0], overwrite=True)


def test_a_converted_slide_leaves_out_its_photographs(tmp_path, version):
    names = ["left", "right", "macro image"]
    group(path := tmp_path / "a.zarr", version, **{"bioformats2raw.layout": 3})
    group(path / "OME", version)
    images = "".join(f'<Image Name="{name}"/>' for name in names)
    (path / "OME" / "METADATA.ome.xml").write_text(f"<OME>{images}</OME>")
    for i in range(3):
        save_image(path / str(i), version, DATA + i)
    raw = read_raw(path, series="right")
    assert raw.series_names == ("left", "right")
    np.testing.assert_array_equal(raw.data[...], DATA + 1)


@pytest.mark.parametrize("waiting", [0, 10**6])
@pytest.mark.parametrize(
    ("axes", "shape", "strides"),
    [
        ("YX", (37, 61), [(2, 2), (4, 4)]),
        ("ZYX", (20, 9, 50), [(1, 2, 2), (2, 4, 4)]),
        ("TYX", (19, 20, 5), [(1, 2, 2)]),
    ],
)
def test_pyramid(tmp_path, monkeypatch, axes, shape, strides, waiting):
    monkeypatch.setattr(ome_zarr, "_COARSEST_SIDE", 16)
    monkeypatch.setattr(writing, "BLOCK_PIXELS", 1)
    monkeypatch.setattr(writing, "_WAITING_PIXELS", waiting)
    labels = noise(*shape)
    source = iter(labels) if "T" in axes else da.from_array(labels, chunks=13)
    origin = (3, 4, 5)[: len(axes.removeprefix("T"))]
    write_labels(path := tmp_path / "a.ome.zarr", source, origin=origin, time_step=(2, "s"))
    validate_zarr_store(path)
    raw = read_raw(path)
    assert raw.is_labels
    for level, steps in zip(raw.levels, strides, strict=True):
        np.testing.assert_array_equal(level[...], labels[tuple(np.s_[::s] for s in steps)])


@pytest.mark.parametrize(
    ("shape", "tile", "chunks"),
    [
        ((3000, 3100), 1536, [(768, 768), (1024, 1024), (750, 775)]),
        ((200, 250, 260), 192, [(32, 192, 192)]),
        ((2100, 2000), 1031, [(1024, 1024), (1024, 1000), (525, 500)]),
    ],
)
def test_stored_chunks_divide_the_tiles(tmp_path, shape, tile, chunks):
    write_labels(tmp_path / "a.zarr", da.zeros(shape, dtype=np.int32, chunks=tile))
    raw = read_raw(tmp_path / "a.zarr")
    assert [level.chunks for level in (raw.data, *raw.levels)] == chunks


def contents(path):
    return {file: file.read_bytes() for file in source_files(path)}


def test_labels_join_their_image(tmp_path, version):
    image = save_image(tmp_path / "a.ome.zarr", version)
    before, labels = contents(image), DATA[:, 0]
    write_labels(image / "labels" / "cells", labels // 2, axes="TYX")
    write_labels(image / "labels" / "coarse", iter(labels[:, ::3, ::3]), options={"n": 2})
    write_labels(image / "labels" / "cells", labels, axes="TYX", overwrite=True)
    validate_zarr_store(image)
    assert contents(image) == before
    assert read_raw(image / "labels").series_names == ("cells", "coarse")
    cells, coarse = (read_image(image / "labels" / name) for name in ("cells", "coarse"))
    np.testing.assert_array_equal(cells.data[...], labels)
    np.testing.assert_array_equal(cells.levels[0][...], labels[:, :-1:2, ::2])
    assert (cells.spacing, cells.origin, cells.time_step) == ((0.5, 0.25), (100, -7), (5, "min"))
    assert (coarse.spacing, coarse.origin) == ((1.5, 0.75), (100.5, -6.75))
    assert coarse.options == {"n": 2}
    assert cells.data.metadata.zarr_format == read_raw(image).data.metadata.zarr_format


def test_other_labels_and_the_image_are_safe(tmp_path, version):
    image = save_image(tmp_path / "a.ome.zarr", version)
    with pytest.raises(ValueError, match="negative"):
        write_labels(image / "labels" / "ours", -np.ones((2, 21, 30), int), axes="TYX")
    assert not (image / "labels").exists()
    group(image / "labels", version, labels=["theirs"])
    save_image(image / "labels" / "theirs", version)
    with pytest.raises(FileExistsError, match="never replaced"):
        write_labels(image / "labels" / "theirs", DATA[:, 0], axes="TYX", overwrite=True)
    write_labels(image / "labels" / "ours", DATA[:, 0], axes="TYX")
    assert read_raw(image / "labels").series_names == ("theirs", "ours")
    assert is_label_slot(image / "labels" / "new")
    others = ["s0", "labels", "labels/..", "labels/.zattrs", "labels/a/b", "../labels/a"]
    assert not any(is_label_slot(image / name) for name in others)
