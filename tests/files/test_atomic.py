import os
from pathlib import Path

import pytest

from napari_superpixels.files import atomic_output


@pytest.fixture(params=["", "inside"], ids=["file", "folder"])
def inner(request):
    return request.param


def fill(path, inner, text):
    (path / inner).parent.mkdir(exist_ok=True)
    (path / inner).write_text(text)


def test_the_output_appears_only_at_the_end(tmp_path, inner):
    path = tmp_path / "new" / "out"
    with atomic_output(path) as draft:
        fill(draft, inner, "new")
        assert not path.exists()
    assert (path / inner).read_text() == "new"
    assert list(path.parent.iterdir()) == [path]
    fill(tmp_path / "usual", inner, "")
    assert path.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_an_interrupt_keeps_the_old_output(tmp_path, inner):
    fill(tmp_path / "out", inner, "old")
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "out", True) as draft:
        fill(draft, inner, "new")
        raise KeyboardInterrupt
    assert (tmp_path / "out" / inner).read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 1


def test_an_output_that_appears_meanwhile_is_kept(tmp_path, inner):
    with pytest.raises(FileExistsError), atomic_output(tmp_path / "out") as draft:
        fill(draft, inner, "ours")
        fill(tmp_path / "out", inner, "theirs")
    assert (tmp_path / "out" / inner).read_text() == "theirs"


def test_a_failed_swap_puts_the_old_folder_back(tmp_path, monkeypatch):
    fill(tmp_path / "out", "inside", "old")

    def rename(self, target):
        if self == draft:
            raise OSError("disk full")
        os.replace(self, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(OSError, match="disk full"), atomic_output(tmp_path / "out", True) as draft:
        fill(draft, "inside", "new")
    assert (tmp_path / "out" / "inside").read_text() == "old"


def test_a_file_never_replaces_a_folder(tmp_path):
    fill(tmp_path / "out", "inside", "old")
    with pytest.raises(FileExistsError), atomic_output(tmp_path / "out", True) as draft:
        draft.touch()
    assert (tmp_path / "out" / "inside").read_text() == "old"


def test_file_systems_without_hard_links(tmp_path, monkeypatch):
    def link(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", link)
    with atomic_output(tmp_path / "out") as draft:
        draft.write_text("new")
    assert (tmp_path / "out").read_text() == "new"


def test_a_draft_has_ordinary_permissions(tmp_path):
    (tmp_path / "usual").mkdir()
    with atomic_output(tmp_path / "out") as draft:
        draft.touch()
        assert draft.parent.stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_file_that_is_open_elsewhere_is_named_and_kept(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    (table := tmp_path / "summary.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    with (
        pytest.raises(PermissionError, match=r"summary\.csv: close it"),
        atomic_output(table, True) as draft,
    ):
        draft.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
