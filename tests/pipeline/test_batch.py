"""The batch runner with a job of no consequence: names, what is due, and what may be replaced."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from napari_superpixels.files import write_csv
from napari_superpixels.pipeline import Reading, as_picture, open_picture
from napari_superpixels.pipeline.batch.inputs import Partners, find_items
from napari_superpixels.pipeline.batch.ledger import picture_record
from napari_superpixels.pipeline.batch.names import with_outputs
from napari_superpixels.pipeline.batch.resuming import Policy, Step
from napari_superpixels.pipeline.batch.workers import Batch, ImageSummary, work_through
from napari_superpixels.pipeline.outputs import save_frames, stored_labels
from napari_superpixels.pipeline.tiles import Resources

RESUME, OVERWRITE, BOTH = Policy(resume=True), Policy(overwrite=True), Policy(True, True)
LABELS, TABLE = "a_labels.tif", "a_table.csv"


@dataclass(frozen=True)
class Thresholding:
    level: float = 0.5
    factor: int | None = 1

    def steps(self, item, picture, resources):
        record = picture_record(picture, {"level": self.level})

        def label(path, *_):
            save_frames(
                path, picture, [picture.pixels[..., 0] > self.level], record, overwrite=True
            )

        def count(path, *_):
            pixels = self.factor * stored_labels(item.labels, picture).sum()
            write_csv(path, {"label": [1], "pixels": [pixels], "centre_x": [4]}, overwrite=True)

        table = Step(
            item.output("table.csv"), self.factor and count, {"x": self.factor}, [item.labels]
        )
        return [Step(item.labels, label, record, is_costly=True), table]

    def done(self, item, written):
        return ImageSummary(written)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in/a.npy")


def save(name, seed=0):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    np.save(name, np.random.default_rng(seed).random((8, 8)))


def run(policy=RESUME, inputs=("in",), **options):
    """The names of what was written for each image, or its error."""
    items = with_outputs(
        find_items(list(map(Path, inputs))), Path("out"), ["labels.tif", "table.csv"]
    )
    outcomes = work_through(items, Batch(Thresholding(**options), policy, Resources(1)))
    return [
        x.error or [path.relative_to("out").as_posix() for path in x.result.written]
        for x in outcomes
    ]


def edit_the_table():
    Path("out", TABLE).write_text("label,pixels,centre_x,note\n")


@pytest.mark.parametrize(
    ("change", "policy", "options", "expected"),
    [
        (None, Policy(), {}, "exists"),
        (None, RESUME, {}, []),
        (None, BOTH, {}, []),
        (None, OVERWRITE, {}, [LABELS, TABLE]),
        (None, RESUME, {"factor": 2}, [TABLE]),
        (None, RESUME, {"level": 0.2}, "another level"),
        (None, BOTH, {"level": 0.2}, [LABELS, TABLE]),
        (lambda: save("in/a.npy", 1), RESUME, {}, "another source"),
        (Path("out", TABLE).unlink, RESUME, {}, [TABLE]),
        (Path("out", LABELS).unlink, RESUME, {}, [LABELS, TABLE]),
        (edit_the_table, RESUME, {}, []),
        (edit_the_table, RESUME, {"factor": 2}, "discard your edits in a_table.csv"),
        (edit_the_table, BOTH, {"factor": 2}, [TABLE]),
        (edit_the_table, Policy(True, True, keep_edits=True), {"factor": 2}, "so it stays"),
        (lambda: Path("out", TABLE).write_text("mine"), OVERWRITE, {}, "no earlier result"),
        (
            lambda: Path("out/.superpixels", "a.json").write_text("["),
            RESUME,
            {},
            "may have",
        ),
    ],
)
def test_what_is_due(change, policy, options, expected):
    assert run() == [[LABELS, TABLE]]
    if change:
        change()
    before = {path: path.read_bytes() for path in Path("out").glob("a_*")}
    [result] = run(policy, **options)
    assert expected in result if isinstance(expected, str) else result == expected
    kept = [path for path in before if isinstance(expected, str) or path.name not in expected]
    assert [path.read_bytes() for path in kept] == [before[path] for path in kept]


@pytest.mark.parametrize("is_edited", [False, True])
def test_what_no_longer_applies_is_removed_unless_it_was_edited(is_edited):
    run()
    if is_edited:
        edit_the_table()
    run(factor=None)
    assert Path("out", TABLE).exists() == is_edited


@pytest.mark.parametrize("seed", range(5))
def test_in_whatever_batches_images_come_each_has_one_result(seed):
    rng = np.random.default_rng(seed)
    names = ["in/a.npy", "in/b.npy", "x/a.npy", "x/y/a.npy", "z/y/a.npy", "z/b.npy"]
    for number, name in enumerate(names):
        save(name, number)
    seen = set()
    for _ in range(4):
        chosen = rng.permutation(names)[: rng.integers(1, 5)].tolist()
        seen |= {
            name for name, x in zip(chosen, run(inputs=chosen), strict=True) if isinstance(x, list)
        }
    results = run(inputs=names)
    assert [name for name, result in zip(names, results, strict=True) if not result] == [
        x for x in names if x in seen
    ]
    assert len(list(Path("out").rglob("*_labels.tif"))) == len(names)


def test_partners_are_matched_by_the_field_or_by_a_channels_file():
    for name in ("p/A_1.npy", "p/A_2.npy", "p/B_1.npy", "p/B_2.npy", "t/A_truth.npy", "t/B_2.npy"):
        save(name)
    items = find_items([Path("p")], Reading(pattern="{well}_{channel}"))
    assert [x.fields for x in items] == [{"well": "A"}, {"well": "B"}]
    assert [Partners(Path("t"), "truth").of(x) for x in items] == [
        [Path("t/A_truth.npy")],
        [Path("t/B_2.npy")],
    ]


def test_a_movie_whose_channels_are_files():
    for name in ("t1_c1", "t1_c2", "t2_c1", "t2_c2"):
        save(f"m/A_{name}.npy")
    [item] = find_items([Path("m")], Reading(pattern="{well}_t{time}_c{channel}"), movie=True)
    assert (item.fields, item.open().pixels.shape) == ({"well": "A"}, (2, 8, 8, 2))


def test_frames_go_to_one_file_whether_they_are_lazy_or_not():
    import dask.array as da

    picture, labels = as_picture(np.zeros((3, 8, 8)), axes="TYX"), np.arange(192).reshape(3, 8, 8)
    for name, frames in (("a.tif", iter(labels)), ("b.tif", map(da.from_array, labels))):
        save_frames(name, picture, frames, {})
        np.testing.assert_array_equal(stored_labels(Path(name), picture), labels)
        assert open_picture(name).axes == "TYX"
