"""What instruments and converters write, in files built after real ones."""

import gzip
import zipfile

import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from pylibCZIrw.czi import create_czi
from rasterio.transform import Affine
from scanner_files import noise, write_lif
from skimage import data

from napari_superpixels.files import list_images, read_image, read_raw, source_files
from napari_superpixels.files.formats import geotiff
from napari_superpixels.files.vectors import drawing_stem, read_vectors, write_vectors
from napari_superpixels.pipeline import Reading, Recipe, open_picture, segment

VALID = np.hypot(*(np.indices((40, 48)) - 20)) < 15
PLACE = {"driver": "GTiff", "width": 48, "height": 40, "transform": Affine(10, 0, 7, 0, -10, 9)}


def labels_of(path, **reading):
    [(_, labels)] = segment(open_picture(path, Reading(**reading)), Recipe(n_segments=4))
    return labels


@pytest.mark.parametrize(("count", "dtype"), [(1, "f4"), (3, "u1"), (5, "u2")])
def test_a_mask_page(tmp_path, count, dtype):
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(tmp_path / "a.tif", "w", count=count, dtype=np.dtype(dtype), **PLACE) as file,
    ):
        file.write(noise(count, 40, 48).astype(dtype))
        file.write_mask(VALID)
        file.build_overviews([2])
    np.testing.assert_array_equal(labels_of(tmp_path / "a.tif") > 0, VALID)
    coarse = labels_of(tmp_path / "a.tif", pixel_size=20)
    np.testing.assert_array_equal(coarse > 0, VALID[1::2, 1::2])
    assert len(open_picture(tmp_path / "a.tif").channel_names) == count


@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize("opaque", [255, 65535])
def test_an_alpha_band_beside_any_bands(tmp_path, count, opaque):
    bands = np.dstack([noise(40, 48, count), opaque * VALID]).astype(np.uint16)
    tags = {"photometric": "minisblack", "planarconfig": "contig"}
    tifffile.imwrite(tmp_path / "a.tif", bands, extrasamples=[0] * (count - 1) + [2], **tags)
    np.testing.assert_array_equal(labels_of(tmp_path / "a.tif") > 0, VALID)
    assert len(open_picture(tmp_path / "a.tif").channel_names) == count
    tifffile.imwrite(tmp_path / "b.tif", bands, **tags)
    assert open_picture(tmp_path / "b.tif").mask is None


def test_a_unit_that_only_the_projection_implies(tmp_path, monkeypatch):
    monkeypatch.setenv("OSR_USE_NON_DEPRECATED", "NO")

    def unit(code):
        keys = (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, code)
        tags = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (0,) * 6), (34735, "H", 12, keys)]
        tifffile.imwrite(tmp_path / "a.tif", noise(8, 9), extratags=tags)
        return read_image(tmp_path / "a.tif").unit

    assert [unit(code) for code in (26716, 3857, 27700, 2263)] == ["m", "m", "m", None]
    for run in geotiff._IN_METRES.split():
        for code in run.split("-"):
            assert rasterio.CRS.from_epsg(code).linear_units == "metre"


def save_zarr(path, array, axes, channels):
    listed = [{"name": axis, "type": "space", "unit": "micrometer"} for axis in axes]
    listed[:-2] = [{"name": axis} for axis in axes[:-2]]
    scale = [{"type": "scale", "scale": [1] * (len(axes) - 2) + [0.5, 0.25]}]
    pyramid = {"axes": listed, "datasets": [{"path": "0", "coordinateTransformations": scale}]}
    attributes = {"multiscales": [pyramid], "omero": {"channels": channels}}
    zarr.create_group(path, zarr_format=2, attributes=attributes).create_array("0", data=array)


def test_channels_labelled_by_numbers(tmp_path):
    save_zarr(tmp_path / "a.zarr", noise(3, 16, 16) / 255, "cyx", [{"label": i} for i in range(3)])
    assert open_picture(tmp_path / "a.zarr").channel_names == ("0", "1", "2")
    assert labels_of(tmp_path / "a.zarr").max() == 4


@pytest.mark.parametrize(
    ("kind", "is_colour"), [("slide", True), ("dark field", False), ("named", False)]
)
def test_a_slide_whose_colours_were_split_into_channels(tmp_path, kind, is_colour):
    planes = np.moveaxis(data.immunohistochemistry()[:90, :120], -1, 0)
    planes = planes * (noise(90, 120) < 60) + 5 if kind == "dark field" else planes
    names = ["DAPI", "GFP", "Cy5"] if kind == "named" else [f"Channel {i}" for i in range(3)]
    tints = ["FF0000", "00FF00", "0000FF"]
    zarr.create_group(tmp_path / "a.zarr", zarr_format=2, attributes={"bioformats2raw.layout": 3})
    channels = [{"label": name, "color": tint} for name, tint in zip(names, tints, strict=True)]
    save_zarr(tmp_path / "a.zarr/0", planes[None, :, None], "tczyx", channels)
    metadata = {"axes": "CYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}
    metadata["Channel"] = {"Name": names, "Color": [-16776961, 16711935, 65535]}
    tifffile.imwrite(tmp_path / "b.ome.tif", planes, photometric="minisblack", metadata=metadata)
    for path in list_images(tmp_path):
        picture = open_picture(path)
        assert (picture.colour, picture.spacing[-2:]) == (is_colour, (0.5, 0.25))
        np.testing.assert_array_equal(picture.pixels.squeeze(), np.moveaxis(planes, 0, -1))


def test_czi_names_and_times_in_other_places(tmp_path):
    with create_czi(str(path := tmp_path / "a.czi")) as file:
        for t, c in np.ndindex(3, 2):
            file.write(noise(8, 9), plane={"T": t, "C": c})
        file.write_metadata(document_name="~" * 400)
    more = (
        b"<Information><Image><Dimensions><T><Positions><List><Offsets>0 60.5 120</Offsets></List>"
        b"</Positions></T></Dimensions></Image></Information><DisplaySetting><Channels><Channel "
        b'Name="DAPI"/><Channel Name="GFP"/></Channels></DisplaySetting>'
    )
    content = path.read_bytes().replace(b"~" * len(more), b"", 1)
    path.write_bytes(content.replace(b"</Metadata>", more + b"</Metadata>"))
    image = read_image(path)
    assert (image.channel_names, image.time_step) == (("DAPI", "GFP"), (60, "s"))


def test_ome_times_of_planes(tmp_path):
    planes = {"DeltaT": [0, 1, 30, 31, 60, 61], "DeltaTUnit": ["ms"] * 6}
    metadata = {"axes": "TCYX", "Plane": planes}
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(3, 2, 8, 9), metadata=metadata)
    assert read_image(tmp_path / "a.ome.tif").time_step == (30, "ms")


@pytest.mark.parametrize("holder", ["set.companion.ome", "z1.ome.tif"])
def test_a_set_that_one_file_describes(tmp_path, read_both, holder):
    stack, names = noise(3, 8, 9), [f"z{z}.ome.tif" for z in range(3)]
    planes = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{name}">{z}</UUID></TiffData>'
        for z, name in enumerate(names)
    )
    head = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
    whole = (
        f'{head}><Image><Pixels DimensionOrder="XYCTZ" Type="uint8" SizeC="1" SizeT="1" SizeX="9" '
        f'SizeY="8" SizeZ="3">{planes}</Pixels></Image></OME>'
    )
    (tmp_path / holder).write_text(whole + "\n")
    for name, plane in zip(names, stack, strict=True):
        xml = whole if name == holder else f'{head}><BinaryOnly MetadataFile="{holder}"/></OME>'
        tifffile.imwrite(tmp_path / name, plane, description=xml, metadata=None)
    [listed] = list_images(tmp_path)
    assert listed.name in (holder, "z0.ome.tif") and (listed.suffix == ".ome") == ("set" in holder)
    for path in tmp_path.iterdir():
        raw = read_both(path)
        np.testing.assert_array_equal(raw.data, stack)
        assert (raw.axes, set(source_files(path))) == ("ZYX", set(tmp_path.iterdir()))
    (tmp_path / names[2]).unlink()
    with pytest.raises(ValueError, match="planes are missing"):
        read_raw(listed)


def metaseries(state):
    said = {"state": state, "x": 1.3668, "y": 1.5, "units": "um"}
    props = (f'<prop id="spatial-calibration-{k}" type="" value="{v}"/>' for k, v in said.items())
    text = f"<MetaData><PlaneInfo>{''.join(props)}</PlaneInfo></MetaData>"
    return {"software": "MetaSeries", "description": text}


def fei(text):
    return {"extratags": [(34682, "s", 0, f"[Scan]\r\n{text}\r\n")]}


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [
        (metaseries("on"), (1.5, 1.3668)),
        (metaseries("off"), None),
        (fei("PixelWidth=2e-009\r\nPixelHeight=4e-009"), (0.004, 0.002)),
        (fei("PixelWidth=1\r\nPixelHeight=1"), None),
        (fei("Dwelltime=1"), None),
    ],
)
def test_a_pixel_size_in_a_makers_metadata(tmp_path, tags, spacing):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 9), metadata=None, **tags)
    image = read_image(tmp_path / "a.tif")
    assert (image.spacing, image.unit) == (spacing and pytest.approx(spacing), spacing and "µm")


def test_an_upright_scan_keeps_its_planes(tmp_path):
    write_lif(tmp_path / "a.lif", {"xzy": ("YCZX", scan := noise(5, 2, 9, 11))})
    picture = open_picture(tmp_path / "a.lif")
    np.testing.assert_array_equal(picture.pixels, np.moveaxis(scan, 1, -1))
    assert picture.spacing == (0.25, 2, 0.25)


@pytest.mark.parametrize(
    ("step", "first", "count"),
    [
        (1, {"compression": "jpeg"}, 1),
        (2, {"compression": "jpeg"}, 1),
        (3, {"subfiletype": 1}, 1),
        (1, {}, 2),
    ],
)
def test_a_preview_is_no_image(tmp_path, step, first, count):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(noise(42, 54, 3)[::step, ::step], metadata=None, **first)
        file.write(noise(42, 54, dtype=np.uint16), metadata=None)
    assert len(read_raw(tmp_path / "a.tif").series_names) == count
    assert read_raw(tmp_path / "a.tif", series=count - 1).data.dtype == np.uint16


@pytest.mark.parametrize("name", ["a.b.zip", "a.b.geojson.gz"])
def test_qupaths_compressed_exports(tmp_path, name):
    write_vectors(plain := tmp_path / "a.geojson", np.uint8(VALID))
    if name.endswith("gz"):
        (tmp_path / name).write_bytes(gzip.compress(plain.read_bytes()))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(plain, plain.name)
    np.save(tmp_path / "a.npy", noise(40, 48))
    np.testing.assert_array_equal(
        open_picture(tmp_path / "a.npy", mask=tmp_path / name).mask, VALID
    )
    assert drawing_stem(name) == "a.b"
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:60])
    with pytest.raises(ValueError, match="damaged"):
        read_vectors(tmp_path / name, VALID.shape)
