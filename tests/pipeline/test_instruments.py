"""A plate as instruments name its files gives an image a field, and each its well."""

import itertools
import re
import uuid
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr

from napari_superpixels.pipeline import Reading, open_picture
from napari_superpixels.pipeline.batch.inputs import find_items, pattern_advice
from napari_superpixels.pipeline.picture.fields import Pattern, well_name
from napari_superpixels.pipeline.picture.instruments import suggest_pattern

# In these, r and R are the row as a number and a letter, c the column, s the site, w and dye the
# channel, z the slice and t the time. Each name may have a thumbnail after a "|".
NAMES = [
    "Plate_{R}{c:02}_s{s}_w{w}{guid}|Plate_{R}{c:02}_s{s}_w{w}_thumb{guid2}",
    "my_plate_2_{R}{c:02}_s{s}_w{w}|my_plate_2_{R}{c:02}_s{s}_w{w}_Thumb",
    "Plate_{R}{c:02}_w{w}{guid}",
    "{R}{c:02}_s{s}_w{w}_z{z}",
    "Plate_t{t}_{R}{c:02}_s{s}_w{w}_z{z}",
    "{R} - {c:02}(fld {s} wv {dye} - {dye})",
    "{R} - {c}(wv UV - {dye})",
    "{R} - {c:02}(fld {s:02} wv {dye} - Cy3)",
    "P1_{R} - {c:02}(fld {s} wv UV - {dye} z {z} time {t} - {t}{w}36ms)",
    "{R} - {c:02}(fld {s} z {z})",
    "{R}_{c:02}_f{s}_c{w}_xUV_m{dye}_z{z}_t{t}",
    "AssayPlate_Greiner_#655090_{R}{c:02}_T{t:04}F{s:03}L01A{w:02}Z{z:02}C{w:02}",
    "Plate_{R}{c:02}_T0001F{s:03}L01A01Z01C{w:02}",
    "{R}{c:02}_02_{w}_{s}_{dye}_001",
    "{R}{c}_02_{w}_{s}Z{z}_{dye} 377,447_{t:03}",
    "{R}{c}--W{r}00{c}--P{s:05}--Z{z:05}--T{t:05}--{dye}",
    "r{r:02}c{c:02}f{s:02}p{z:02}-ch{w}sk{t}fk1fl1",
    "r{r:02}c{c:02}f{s:02}p{z:02}-ch1sk1fk1fl1",
    "r{r:02}c{c:02}f{s:02}p01-ch{w:02}t{t:02}",
    "my_screen_{R}{c}_02_{w}_{s}_{dye}_001",
    "{R}{c}_0{w}_1_{s}_{dye}_001",
    "Plate_{R}{c:02}_s{s}_w{w}{dye}",
    "{R} - {c}(fld {s} wv D360_40x - HQ46{w}_40m - time {t} - {t}0 ms)",
    "r{r}c{c}f{s}p{z}-ch{w}",
    "AS_09125_{R}{c:02}f{s:02}d{w}",
    "{R}{c:02}_t{t}",
    "{R}{c:02}_{dye}",
    "exp_{R}{c:02}_f{s}_ch{w}",
    "{R}{c}ROI1_02_{w}_{s}Z{z}_{dye}_001",
    "{R}{c:02}_site{s}_channel{w}",
    "{R}{c:02}_s{s}_c{w}",
    "P_{R}{c:02}_f{s}_z{z}_c{w}",
]
WELLS = {(1, 1): "A01", (2, 11): "B11"}
VALUES = {"s": (1, 2), "w": (1, 2), "z": (9, 10, 11), "t": (1, 2)}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, value=0, shape=(6, 8)):
    tifffile.imwrite(f"{name}.tif", np.full(shape, value, np.uint16))


def write_plate(template):
    """Each pixel tells its time, slice and channel. Returns which of these vary."""
    varying = {x for x in VALUES if re.search(rf"\{{{x}[:}}]", template.replace("{dye", "{w"))}
    choices = [values if x in varying else values[:1] for x, values in VALUES.items()]
    for (r, c), s, w, z, t in itertools.product(WELLS, *choices):
        guids = {x: str(uuid.uuid5(uuid.NAMESPACE_OID, f"{x}{r}{s}{w}")).upper() for x in "12"}
        name, _, thumbnail = template.format(
            r=r, R="AB"[r - 1], c=c, s=s, w=w, z=z, t=t, dye=("DAPI", "FITC")[w - 1],
            guid=guids["1"], guid2=guids["2"],
        ).partition("|")  # fmt: skip
        save(name, 1000 * t + 10 * z + w)
        if thumbnail:
            save(thumbnail, shape=(3, 4))
    return choices


@pytest.mark.parametrize("template", NAMES)
def test_the_advised_pattern_gives_an_image_a_field(template):
    sites, channels, slices, times = write_plate(template)
    pattern = re.search(r'--pattern "(.+?)"', pattern_advice(find_items([Path()])))[1]
    said = []
    items = find_items([Path()], Reading(pattern=pattern), say=said.append)
    assert not said
    assert [item.fields["well"] for item in items] == [x for x in WELLS.values() for _ in sites]
    assert len({item.name for item in items}) == len(items)
    picture = items[-1].open()
    assert picture.axes == "T" * (len(times) > 1) + "Z" * (len(slices) > 1) + "YX"
    wanted = [1000 * t + 10 * z + w for t, z, w in itertools.product(times, slices, channels)]
    assert np.asarray(picture.pixels)[..., 0, 0, :].ravel().tolist() == wanted


@pytest.mark.parametrize(
    ("names", "images"),
    [
        ("A01_s1_w1 A01_s1_w2 B02_s2_w1 B02_s2_w2", "A01_s1 B02_s2"),
        ("A01_s1_z1_w1 A01_s1_z2_w1", "A01_s1"),
        ("e_w1DAPI_s1_t1 e_w2GFP_s1_t1 e_w1DAPI_thumb_s1_t1 e_w2GFP_thumb_s1_t1", "e_s1"),
        ("Series1_z0_ch00 Series1_z1_ch00 Series2_z0_ch00 Series2_z1_ch00", "Series1 Series2"),
        ("Channel1-01-A Channel1-12-A Channel2-01-A Channel2-12-A", "01-A 12-A"),
        ("1-16hrh2ax2 1-16hrhoe2", "1-16hr2"),
        ("egg_1_DAPI egg_1_GFP hen_2_DAPI hen_2_GFP", "egg_1 hen_2"),
        ("egg-CH1-x egg-CH2-x hen-CH1-y hen-CH2-y", "egg-x hen-y"),
        ("Channel_1-01 Channel_2-01", "01"),
        ("DAPI_egg GFP_egg DAPI_hen GFP_hen", "egg hen"),
        ("e_w1DAPI e_w2GFP f_w1DAPI f_w2GFP", "e f"),
        (
            "A1_01_1_1_GFP_001 A1_01_2_1_RFP_001 A1_02_1_1_GFP_001 A1_02_2_1_RFP_001",
            "A1_01_1 A1_02_1",
        ),
        ("Q01_w1 Q01_w2 AF48_w1 AF48_w2", "AF48 Q01"),
        (" ".join(f"img_channel00{c}_position003_time000_z000" for c in "01"), "img_position003"),
        ("mouse_w1 mouse_w2", ""),
        ("C1-egg C2-egg C1-hen C2-hen", "egg hen"),
        ("p_C01 p_C02 p_C03", ""),
        ("w1 w2 w3", ""),
        ("a_c1 a_c2 day_d1 day_d2", ""),
        ("A01_dapi A02_dapi", ""),
        ("egg_dapi hen_dapi", ""),
        ("A01_s1_w1 A02_s1_w1", ""),
        ("frame_t1 frame_t2", ""),
    ],
)
def test_a_pattern_is_offered_only_where_files_plainly_belong_together(names, images):
    paths = [Path(f"{name}.tif") for name in names.split()]
    pattern = suggest_pattern(paths)
    fields = Pattern(pattern).group(paths) if pattern else []
    assert [field.name for field in fields] == images.split()
    assert not any(field.fault for field in fields)


@pytest.mark.parametrize(
    "template", ["r{r:02}c{c:02}f{s:02}p01-ch1sk1fk1fl1", "P_{R}{c:02}_s{s}|P_{R}{c:02}_s{s}_Thumb"]
)
def test_a_plate_with_a_file_a_field_needs_no_pattern(template):
    write_plate(template)
    items = find_items(sorted(Path().iterdir()))
    assert pattern_advice(items) is None
    assert [item.fields["well"] for item in items] == ["A01", "A01", "B11", "B11"]


def test_a_file_that_is_only_called_thumb_is_an_image():
    save("left_thumb")
    assert len(find_items([Path()])) == 1


@pytest.mark.parametrize("pattern", [None, "{well}_t{time}", "{well}_t{step}"])
def test_each_well_is_its_own_movie(pattern):
    write_plate("{R}{c:02}_t{t}")
    items = find_items([Path()], Reading(pattern=pattern), movie=True)
    assert pattern_advice(items) is None
    assert [(item.name, item.fields) for item in items] == [
        (x, {"well": x}) for x in ("A01", "B11")
    ]
    assert np.asarray(items[1].open().pixels)[:, 0, 0, 0].tolist() == [1091, 2091]


def test_only_a_title_takes_more_than_the_shortest_text():
    found = Pattern("Channel {channel}-{well}-{rest}").match("Channel 1-12-A-12-00.tif")
    assert found == {"channel": "1", "well": "12", "rest": "A-12-00"}
    found = Pattern("{plate}_{well}_s{site}").match("my_screen_2_B03_s4.tif")
    assert found == {"plate": "my_screen_2", "well": "B03", "site": "4"}


def test_a_well_has_one_spelling():
    names = ["A1", "a01", "A - 01", "r01c01", "p-24", "AF48", "01", "A00", "Z99", "control"]
    assert list(map(well_name, names)) == [*["A01"] * 4, "P24", "AF48", *names[6:]]


def test_any_plane_opens_its_volume_in_order_and_in_colour():
    for z in ("-1.5", "0.25", "0.5"):
        tifffile.imwrite(f"egg_z{z}.tif", np.full((6, 8, 3), 8 + 4 * float(z), np.uint8))
    picture = open_picture("egg_z0.5.tif", Reading(pattern="egg_z{z}"))
    assert (picture.name, picture.axes, picture.colour) == ("egg", "ZYX", True)
    assert np.asarray(picture.pixels)[:, 0, 0, 0].tolist() == [2, 9, 10]


@pytest.mark.parametrize(
    ("lost", "message"), [("w2_z2", "for channel 2, z 2"), ("z2", "for the slice after z 1")]
)
def test_a_missing_plane_is_named(lost, message):
    for well, w, z in itertools.product(("A01", "A02"), (1, 2), (1, 2, 3, 4)):
        if not f"{well}_w{w}_z{z}".endswith(lost) or well == "A02":
            save(f"{well}_w{w}_z{z}")
    broken, whole = find_items([Path()], Reading(pattern="{well}_w{channel}_z{z}"))
    with pytest.raises(ValueError, match=f"A01 has no file {message}"):
        broken.open()
    assert whole.open().shape == (4, 6, 8)


def test_channels_are_named_without_their_leading_zeros():
    write_plate("{R}{c:02}_C{w:02}")
    reading = Reading(pattern="{well}_C{channel}", channels={"1": "dna"})
    assert find_items([Path()], reading)[0].open().channel_names == ("dna", "02")


def test_the_images_of_an_ome_zarr_plate_know_their_wells():
    wells, axes = ["B/3", "C/10"], [{"name": name, "type": "space"} for name in "yx"]
    plate = zarr.create_group("p.ome.zarr", zarr_format=2)
    plate.attrs["plate"] = {"wells": [{"path": well} for well in wells]}
    for well in wells:
        plate.create_group(well).attrs["well"] = {"images": [{"path": "0"}, {"path": "1"}]}
        for site in "01":
            image = plate.create_group(f"{well}/{site}")
            image.create_array("0", data=np.ones((6, 8), np.uint8))
            image.attrs["multiscales"] = [{"axes": axes, "datasets": [{"path": "0"}]}]
    wanted = [{"plate": "p", "well": x, "site": site} for x in ("B03", "C10") for site in "01"]
    for inputs in ("p.ome.zarr", "p.ome.zarr/[BC]/[0-9]*", "p.ome.zarr/[BC]/*/[01]"):
        assert [item.fields for item in find_items(sorted(Path().glob(inputs)))] == wanted
