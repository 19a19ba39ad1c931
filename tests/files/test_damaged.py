import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_superpixels.files import read_image

STACK = np.random.default_rng(0).integers(1, 255, (6, 16, 17), np.uint8)


def pillow_stack(path):
    first, *rest = map(Image.fromarray, STACK)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")


WRITERS = {
    "plain.tif": lambda path: tifffile.imwrite(path, STACK, metadata=None),
    "shaped.tif": lambda path: tifffile.imwrite(path, STACK, compression="zlib"),
    "big.tif": lambda path: tifffile.imwrite(path, STACK, bigtiff=True, byteorder=">"),
    "imagej.tif": lambda path: tifffile.imwrite(path, STACK, imagej=True),
    "one_page.tif": lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True),
    "a.ome.tif": lambda path: tifffile.imwrite(path, STACK, metadata={"axes": "TYX"}),
    "pillow.tif": pillow_stack,
    "a.png": lambda path: Image.fromarray(STACK[0]).save(path),
    "a.jpg": lambda path: Image.fromarray(STACK[0]).save(path),
    "a.npy": lambda path: np.save(path, STACK),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_is_refused_by_name_or_loses_nothing(tmp_path, name):
    WRITERS[name](tmp_path / name)
    whole, content = read_image(tmp_path / name), (tmp_path / name).read_bytes()
    for length in range(0, len(content), 41):
        cut = tmp_path / f"{length}-{name}"
        cut.write_bytes(content[:length])
        try:
            image = read_image(cut)
        except ValueError as error:
            assert cut.name in str(error)
        else:  # only padding or a trailer went
            assert image.axes == whole.axes, length
            np.testing.assert_array_equal(image.data, whole.data, err_msg=str(length))


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg", "a.npy", "a.zarr", "a.czi"])
def test_missing_files_and_other_content(tmp_path, name):
    with pytest.raises(FileNotFoundError, match=name):
        read_image(tmp_path / name)
    (tmp_path / name).write_text("not an image, though it is long enough to have a header")
    with pytest.raises(ValueError, match=name):
        read_image(tmp_path / name)


@pytest.mark.parametrize(
    "data", [np.zeros(5), np.zeros((0, 5)), np.zeros((5, 5), complex), np.full((5, 5), None)]
)
def test_arrays_that_are_not_images(tmp_path, data):
    np.save(tmp_path / "a.npy", data)
    with pytest.raises(ValueError, match=r"a\.npy"):
        read_image(tmp_path / "a.npy")


@pytest.mark.parametrize("lazy", [False, True])
def test_a_corrupt_strip_names_the_file(tmp_path, lazy):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, STACK, compression="zlib")
    with tifffile.TiffFile(path) as tiff:
        start = tiff.pages[3].dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(20))
    with pytest.raises(ValueError, match=r"a\.tif"):
        np.asarray(read_image(path, lazy=lazy).data)


def test_a_slice_saved_with_its_stacks_description_is_not_damaged(tmp_path):
    description = "ImageJ=1.54f\nimages=6\nslices=6\n"
    Image.fromarray(STACK[0]).save(tmp_path / "a.tif", description=description)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").data, STACK[0])


@pytest.mark.parametrize("lazy", [False, True])
def test_an_ome_set_needs_all_its_files(tmp_path, lazy):
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
    )
    for c in range(2):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint8" '
            f'SizeX="17" SizeY="16" SizeC="2" SizeZ="1" SizeT="1">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", STACK[c], description=xml, metadata=None)
    np.testing.assert_array_equal(read_image(tmp_path / "0.ome.tif", lazy=lazy).data, STACK[:2])
    (tmp_path / "1.ome.tif").unlink()
    with pytest.raises(ValueError, match=r"0\.ome\.tif.*missing"):
        read_image(tmp_path / "0.ome.tif", lazy=lazy)
