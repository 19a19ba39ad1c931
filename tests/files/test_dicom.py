from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom.dataset import Dataset, FileMetaDataset
from scanner_files import noise

from napari_superpixels.files import (
    is_image,
    list_images,
    read_image,
    read_raw,
    source_files,
    write_labels,
)

SHIPPED = Path(pydicom.__file__).parent / "data" / "test_files"
VOLUME = noise(5, 8, 9, dtype=np.uint16) // 16


def dataset(**fields):
    made = Dataset()
    made.update(fields)
    return made


def save(path, pixels, **fields):
    made = dataset(SOPClassUID=pydicom.uid.CTImageStorage, **fields)
    made.file_meta = FileMetaDataset()
    made.set_pixel_data(pixels, "MONOCHROME2", 16)
    path.parent.mkdir(exist_ok=True)
    made.save_as(path, enforce_file_format=True)


def save_series(folder, prefix="IM", series=1, shift=0, slices=(3, 0, 4, 1, 2)):
    """Sagittal slices, whose names and numbers are out of order."""
    for number, z in enumerate(slices):
        save(
            folder / f"{prefix}{number}",
            VOLUME[z] + shift,
            SeriesInstanceUID=f"1.2.{series}",
            SeriesNumber=series,
            SeriesDescription="T1 head",
            InstanceNumber=number + 10 * shift,
            ImageOrientationPatient=[0, 1, 0, 0, 0, -1],
            ImagePositionPatient=[7 - 2.5 * z, 20, 30],
            PixelSpacing=[0.5, 0.25],
            SliceThickness=5,
            RescaleSlope=2,
            RescaleIntercept=-1024,
        )


def test_a_folder_is_a_volume_in_real_units(tmp_path, read_both):
    save_series(scan := tmp_path / "scan")
    (scan / "README").write_text("notes")
    np.testing.assert_array_equal(read_both(scan).data, VOLUME * 2.0 - 1024)
    image = read_image(scan)
    assert (image.axes, image.spacing, image.unit) == ("ZYX", (2.5, 0.5, 0.25), "mm")
    assert image.origin == (-7, -30, 20)
    assert list_images(tmp_path) == list_images(scan) == [scan]
    assert not is_image(tmp_path)
    assert source_files(scan) == [scan / f"IM{i}" for i in range(5)]
    assert read_image(scan / "IM0").axes == "YX"


def test_nifti_labels_lie_on_the_patient(tmp_path):
    save_series(tmp_path / "scan")
    write_labels(tmp_path / "a.nii.gz", VOLUME, like=read_raw(tmp_path / "scan"))
    affine = nibabel.load(tmp_path / "a.nii.gz").affine
    np.testing.assert_allclose(affine @ (4, 2, 3, 1), (-(7 - 7.5), -(20 + 1), 30 - 1, 1))


def test_several_series_and_repeats_in_time(tmp_path, read_both):
    save_series(tmp_path, "A", series=1)
    save_series(tmp_path, "B", series=2, shift=1)
    save_series(tmp_path, "C", series=2)
    raw = read_both(tmp_path, "2_T1_head")
    assert (raw.axes, raw.series_names) == ("TZYX", ("1_T1_head", "2_T1_head"))
    np.testing.assert_array_equal(raw.data, np.stack([VOLUME, VOLUME + 1]) * 2.0 - 1024)


@pytest.mark.parametrize(("slices", "cause"), [((0, 1, 3, 4), "missing"), ((0, 1, 1), "copies")])
def test_a_series_that_is_not_whole_is_refused(tmp_path, slices, cause):
    save_series(tmp_path, slices=slices)
    with pytest.raises(ValueError, match=cause):
        read_raw(tmp_path)


def test_an_enhanced_file_places_each_frame(tmp_path, read_both):
    shared = dataset(
        PixelMeasuresSequence=[dataset(PixelSpacing=[0.5, 0.25])],
        PlaneOrientationSequence=[dataset(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    frames = [
        dataset(PlanePositionSequence=[dataset(ImagePositionPatient=[0, 0, -3 * z])])
        for z in range(5)
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared]}
    save(tmp_path / "a.dcm", VOLUME, PerFrameFunctionalGroupsSequence=frames, **groups)
    np.testing.assert_array_equal(read_both(tmp_path / "a.dcm").data, VOLUME[::-1])
    assert read_image(tmp_path / "a.dcm").spacing == (3, 0.5, 0.25)


@pytest.mark.parametrize("bits", [12, 16])
def test_lossless_jpeg_of_signed_values(tmp_path, read_both, bits):
    values, file = VOLUME[0].astype(np.int16) - 2048, pydicom.dcmread(SHIPPED / "MR_small.dcm")
    file.set_pixel_data(values, "MONOCHROME2", bits)
    stored = values.view(np.uint16) & (2**bits - 1)
    jpeg = imagecodecs.jpeg8_encode(stored, lossless=True, bitspersample=bits)
    file.PixelData = pydicom.encaps.encapsulate([jpeg])
    file["PixelData"].VR = "OB"
    file.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLosslessSV1
    file.save_as(tmp_path / "a.dcm")
    np.testing.assert_array_equal(read_both(tmp_path / "a.dcm").data, values, strict=True)


def test_pydicoms_scans(read_both):
    ct = read_both(SHIPPED / "CT_small.dcm")
    np.testing.assert_array_equal(ct.data, pydicom.pixel_array(SHIPPED / "CT_small.dcm") - 1024)
    assert (ct.axes, ct.lengths[0], ct.nodata) == ("YX", (0.661468, "mm"), -3024)
    series = read_both(SHIPPED / "dicomdirtests" / "98892001" / "CT5N")
    assert (series.axes, series.lengths[0]) == ("ZYX", (2.5, "mm"))
    movie = read_both(SHIPPED / "examples_ybr_color.dcm")
    assert (movie.axes, movie.rgb, movie.lengths[0]) == ("TYXC", True, (33.333, "ms"))
    assert read_both(SHIPPED / "examples_palette.dcm").rgb
    plain = read_both(SHIPPED / "MR_small.dcm").data
    for kind in ("bigendian", "RLE", "jp2klossless", "jpeg_ls_lossless"):
        np.testing.assert_array_equal(read_both(SHIPPED / f"MR_small_{kind}.dcm").data, plain)
    with pytest.raises(ValueError, match="MR_truncated"):
        read_raw(SHIPPED / "MR_truncated.dcm")
