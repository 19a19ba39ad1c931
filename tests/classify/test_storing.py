import io
import json
import zipfile

import numpy as np
import pytest
from fields import ELSEWHERE, discs, photo, scribbles, strokes

from napari_superpixels import classify

IMAGE = photo(discs(ELSEWHERE), 1)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "cells.spmodel")
    return tmp_path / "cells.spmodel"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    if name == "model.json":
        entries[name] = json.dumps(change(json.loads(entries[name])))
    else:
        np.save(data := io.BytesIO(), change(np.load(io.BytesIO(entries[name]))))
        entries[name] = data.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for entry, content in entries.items():
            archive.writestr(entry, content)


def test_a_loaded_model_is_the_same(model, path):
    loaded, stored = classify.load(path), path.read_bytes()
    assert (loaded.names, loaded.colours, loaded.spec) == (model.names, model.colours, model.spec)
    one, other = loaded.predict(IMAGE), model.predict(IMAGE)
    np.testing.assert_equal(one.uncertainty, other.uncertainty)
    np.testing.assert_equal(one.objects(1), other.objects(1))
    loaded.save(path)
    assert path.read_bytes() == stored


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((40, 40, 3), {"depth": np.ones((40, 40))}),
        ((40, 40, 9), {"channel_axis": -1}),
        ((40, 40, 8), {"channel_axis": -1, "depth": np.ones((40, 40))}),
        ((6, 40, 40), {"spacing": (2, 0.5, 0.5), "unit": "µm"}),
    ],
)
def test_every_kind_of_model_loads(tmp_path, shape, options):
    image = np.random.default_rng(0).random(shape)
    marks = np.indices(shape if shape[0] == 6 else shape[:2])[-1] // 14 + 1
    model = classify.train([image], [marks], names={2: 'β, "x"'}, **options)
    model.save(tmp_path / "m")
    loaded = classify.load(tmp_path / "m")
    assert loaded.names[2] == 'β, "x"'
    np.testing.assert_equal(*(m.predict(image, **options).classes for m in (model, loaded)))


def test_the_file_is_json_and_plain_arrays(path):
    with np.load(path, allow_pickle=False) as entries:
        assert json.loads(entries["model.json"])["version"] == 3
        assert all(entries[name].dtype.kind in "bif" for name in entries if ".json" not in name)


def test_a_loaded_model_learns_a_new_class_and_keeps_the_old(path):
    def field(centres, seed):
        truth = discs(centres)
        return photo(truth * (truth > 2), seed) + photo(truth * (truth <= 2), 0, -400, 0), truth

    image, truth = field(ELSEWHERE, 3)
    marks = strokes(np.where(truth > 2, 0, np.where(truth > 0, 3, 2)))
    model = classify.train([image], [marks], model=classify.load(path), names={3: "hole"})
    assert model.names == {1: "cell", 2: "class 2", 3: "hole"}
    assert model.predict(IMAGE).objects("cell").max() == 6
    assert model.predict(field(ELSEWHERE[::-1], 4)[0]).objects("hole").max() == 2
    with pytest.raises(ValueError, match="keeps its method"):
        classify.train([image], [marks], model=model, method="ssgd")


def test_teaching_in_two_sittings_gives_the_same_examples_and_objects(path):
    marks = scribbles(discs(ELSEWHERE))
    further = classify.train([IMAGE], [marks], model=classify.load(path))
    at_once = classify.train([photo(discs()), IMAGE], [scribbles(discs()), marks])
    marked = [x.region_examples.keys for x in (further, at_once)]
    np.testing.assert_equal(*marked)
    assert len(set(further.trials.keys)) == 2
    one, other = (x.predict(photo(discs(), 5)) for x in (further, at_once))
    assert (one.classes == other.classes).mean() > 0.995
    assert one.objects(1).max() == other.objects(1).max() == 8


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("learner/children.npy", lambda a: a * 0),
        ("learner/children.npy", lambda a: a + 10**6),
        ("learner/children.npy", lambda a: -a),
        ("learner/columns.npy", lambda a: a + 1000),
        ("learner/roots.npy", lambda a: a - 1),
        ("learner/roots.npy", lambda a: a * 1000),
        ("learner/roots.npy", lambda a: a[:0]),
        ("learner/votes.npy", lambda a: a[:-1]),
        ("learner/votes.npy", lambda a: a[:, 0]),
        ("learner/slopes.npy", lambda a: a * np.nan),
        ("learner/spread.npy", lambda a: a * 0),
        ("learner/centre.npy", lambda a: a.astype(object)),
        ("examples/features.npy", lambda a: a[:, 1:]),
        ("examples/classes.npy", lambda a: a + 1),
        ("network-0/first.npy", lambda a: a[1:]),
        ("network-1/third.npy", lambda a: a[:, :1]),
        ("network-1/spread.npy", lambda a: a * 0),
        ("pixels/features.npy", lambda a: a[:, 1:]),
        ("split_rules.npy", lambda a: -a),
        ("split_rules.npy", lambda a: a[:0]),
        ("model.json", lambda h: h | {"networks": 1}),
        ("model.json", lambda h: []),
        ("model.json", lambda h: h | {"background": 9}),
        ("model.json", lambda h: h | {"classes": h["classes"][:1]}),
        ("model.json", lambda h: h | {"clarity": []}),
        ("model.json", lambda h: h | {"plan": h["plan"] | {"grain": 1e12}}),
        ("model.json", lambda h: h | {"plan": h["plan"] | {"method": "eval"}}),
        ("model.json", lambda h: h | {"plan": h["plan"] | {"ndim": 3}}),
    ],
)
def test_damage_is_refused(path, name, change):
    rewrite(path, name, change)
    with pytest.raises(ValueError, match=r"cells\.spmodel .* damaged"):
        classify.load(path)


def test_cut_and_flipped_bytes_are_refused_or_harmless(model, path):
    stored, rng = path.read_bytes(), np.random.default_rng(0)
    for at in (0, *rng.integers(len(stored), size=20), *range(len(stored) - 200, len(stored), 3)):
        for damaged in (stored[:at], stored[:at] + bytes([stored[at] ^ 255]) + stored[at + 1 :]):
            path.write_bytes(damaged)
            try:
                np.testing.assert_equal(classify.load(path).networks, model.networks)
            except ValueError as error:
                assert "damaged" in str(error)


def test_a_newer_format_is_named(path):
    rewrite(path, "model.json", lambda header: header | {"version": 4})
    with pytest.raises(ValueError, match=r"format 4.*upgrade"):
        classify.load(path)


def test_only_a_model_is_replaced(model, path):
    with pytest.raises(FileExistsError):
        model.save(path, overwrite=False)
    path.write_text("notes")
    with pytest.raises(FileExistsError, match="no model"):
        model.save(path)
    assert path.read_text() == "notes"
