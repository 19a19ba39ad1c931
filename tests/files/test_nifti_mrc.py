import io

import dask.array as da
import mrcfile
import nibabel
import numpy as np
import pytest
from nibabel.testing import data_path
from scanner_files import noise

from napari_superpixels.files import read_image, read_raw, write_labels

OBLIQUE = np.array([[0, 0.3, 1.6, 10], [-0.5, 0, 0, 20], [0, 0.4, -1.2, -30], [0, 0, 0, 1]])


def ids(*shape, top=1000):
    return np.random.default_rng(0).integers(0, top, shape, np.int32)


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("anatomical.nii", "ZYX"),
        ("functional.nii", "TZYX"),
        ("example4d.nii.gz", "TZYX"),
        ("example_nifti2.nii.gz", "TZYX"),
    ],
)
def test_nibabels_scans_and_their_labels(tmp_path, read_both, name, axes):
    theirs, raw = nibabel.load(data_path / name), read_both(data_path / name)
    np.testing.assert_allclose(raw.data, theirs.get_fdata().T, rtol=1e-6)
    image = read_image(data_path / name)
    assert (image.axes, image.unit) == (axes, "mm")
    assert image.spacing == pytest.approx(theirs.header.get_zooms()[2::-1], rel=1e-5)
    labels = ids(*raw.data.shape)
    write_labels(path := tmp_path / name, labels, like=raw, options={"n": "µ"})
    written = nibabel.load(path)
    np.testing.assert_array_equal(written.dataobj, labels.T)
    np.testing.assert_array_equal(written.affine, theirs.affine)
    np.testing.assert_allclose(written.get_qform(), theirs.get_qform(), atol=1e-4)
    assert written.header.get_zooms() == pytest.approx(theirs.header.get_zooms())
    back = read_image(path)
    assert (back.options, back.origin, back.time_step) == (
        {"n": "µ"},
        image.origin,
        image.time_step,
    )
    assert read_raw(path).is_labels


@pytest.mark.parametrize("given", ["both", "spacing", "neither"])
def test_coarse_nifti_labels_cover_the_same_space(tmp_path, given):
    nibabel.Nifti1Image(noise(12, 8, 6), OBLIQUE).to_filename(source := tmp_path / "a.nii")
    image = read_image(source)
    assert image.spacing == (2, 0.5, 0.5)
    place = {"spacing": (2, 1, 1.5), "origin": np.add(image.origin, (0, 0.25, 0.5))}
    place = {k: v for k, v in place.items() if given in ("both", k)}
    lazy = da.from_array(ids(6, 4, 4), chunks=3)
    write_labels(tmp_path / "b.nii.gz", lazy, like=read_raw(source), **place)
    affine = nibabel.load(tmp_path / "b.nii.gz").affine
    np.testing.assert_allclose(affine @ (2, 1, 5, 1), OBLIQUE @ (7, 2.5, 5, 1), atol=1e-4)


def test_labels_that_do_not_lie_on_the_image_are_refused(tmp_path):
    nibabel.Nifti1Image(noise(12, 8, 6), OBLIQUE).to_filename(source := tmp_path / "a.nii")
    with pytest.raises(ValueError, match="do not lie on"):
        write_labels(
            tmp_path / "b.nii", ids(12, 8, 6), spacing=(2, 0.5, 0.5), like=read_raw(source)
        )


def test_nifti_colour_and_a_movie_of_one_slice(tmp_path, read_both):
    colours = noise(5, 8, 9, 3)
    packed = colours.view([(name, "u1") for name in "RGB"])[..., 0].T
    nibabel.Nifti1Image(packed, OBLIQUE).to_filename(tmp_path / "a.nii")
    np.testing.assert_array_equal(read_both(tmp_path / "a.nii").data, colours)
    nibabel.Nifti1Image(noise(9, 8, 1, 5), OBLIQUE).to_filename(tmp_path / "b.nii")
    raw = read_both(tmp_path / "b.nii")
    assert raw.axes == "TYX"
    write_labels(tmp_path / "c.nii", iter(ids(5, 8, 9)), like=raw)
    written = nibabel.load(tmp_path / "c.nii")
    np.testing.assert_array_equal(written.dataobj, ids(5, 1, 8, 9).T)
    np.testing.assert_allclose(written.affine, OBLIQUE)


@pytest.mark.parametrize(("name", "unit", "factor"), [("a.nii.gz", "µm", 1e-3), ("a.mrc", "Å", 10)])
@pytest.mark.parametrize("shape", [(8, 9), (5, 8, 9), (2, 5, 8, 9)])
def test_labels_of_an_image_in_another_format(tmp_path, name, unit, factor, shape):
    spacing, origin = (np.array(v[-min(len(shape), 3) :]) for v in ((4, 2, 3), (10, -20, 30)))
    write_labels(tmp_path / name, ids(*shape), spacing=spacing, unit="nm", origin=origin)
    back = read_image(tmp_path / name, "TZYX"[-len(shape) :])
    np.testing.assert_array_equal(back.data, ids(*shape), strict=True)
    assert (back.spacing, back.unit) == (pytest.approx(spacing * factor), unit)
    assert back.origin == pytest.approx(origin * factor)


@pytest.fixture(params=["a.mrc", "a.map.gz"])
def tomogram(request, tmp_path):
    """Columns along z, rows along x and sections along y."""
    path = tmp_path / request.param
    with mrcfile.new(path, compression="gzip" if path.suffix == ".gz" else None) as file:
        file.set_data(noise(6, 8, 12, dtype=np.int16))
        file.voxel_size = (2, 3, 4)
        file.nstart = (10, 20, 30)
        file.header.mapc, file.header.mapr, file.header.maps = 3, 1, 2
    return path


def test_mrc(tomogram, read_both):
    np.testing.assert_array_equal(read_both(tomogram).data, noise(6, 8, 12, dtype=np.int16))
    image = read_image(tomogram)
    assert (image.axes, image.spacing, image.unit) == ("ZYX", (3, 2, 4), "Å")
    assert image.origin == (90, 40, 40)


@pytest.mark.parametrize(("top", "mode"), [(2**15, 1), (2**16, 6), (2**24, 2)])
def test_mrc_labels_keep_every_id_and_the_grid(tmp_path, tomogram, top, mode):
    labels = ids(6, 8, 12, top=top)
    write_labels(path := tmp_path / "b.mrc", labels, like=read_raw(tomogram), options={"n": 3})
    assert mrcfile.validate(path, log := io.StringIO()), log.getvalue()
    with mrcfile.open(path) as ours, mrcfile.open(tomogram) as theirs:
        np.testing.assert_array_equal(ours.data, labels)
        assert (ours.header.mode, ours.header.mapc) == (mode, 3)
        assert (ours.voxel_size, ours.nstart) == (theirs.voxel_size, theirs.nstart)
    np.testing.assert_array_equal(read_image(path).data, labels, strict=True)
    assert read_image(path).options == {"n": 3}


def test_coarse_mrc_labels_and_too_many_ids(tmp_path, tomogram):
    write_labels(tmp_path / "b.mrc", ids(6, 4, 4), like=read_raw(tomogram))
    back = read_image(tmp_path / "b.mrc")
    assert (back.spacing, back.origin) == ((3, 4, 12), (90, 41, 44))
    with pytest.raises(ValueError, match=r"MRC holds none.*\.tif"):
        write_labels(tmp_path / "c.mrc", ids(8, 9) + 2**24)


def test_mrc_of_unsigned_bytes_from_an_old_program(tmp_path, read_both):
    with mrcfile.new(tmp_path / "a.rec", noise(5, 8, 9).view(np.int8)) as file:
        file.header.dmin, file.header.dmax, file.header.map = 0, 255, b""
    np.testing.assert_array_equal(read_both(tmp_path / "a.rec").data, noise(5, 8, 9))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mrc"])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_cut_file_is_refused_by_name(tmp_path, name, lazy):
    write_labels(path := tmp_path / name, ids(5, 20, 20))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match=name):
        read_raw(path, lazy=lazy).data[...]
