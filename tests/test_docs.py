"""The examples in the docs and the docstrings run, and the docs' links lead somewhere."""

import doctest
import importlib
import re
import tomllib
from pathlib import Path

import pytest

from napari_superpixels import core

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE = ROOT / "src"


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=page_name)
def test_a_pages_examples_run_in_order(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = python_blocks(page)
    names = {"viewer": request.getfixturevalue("viewer")} if "viewer" in "".join(blocks) else {}
    for number, block in enumerate(blocks, 1):
        exec(compile(block, f"{page.name}, example {number}", "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_api_page_has_every_name_of_the_core():
    page = (ROOT / "docs" / "reference" / "api.md").read_text("utf-8")
    assert set(core.__all__) <= set(re.findall(r"\w+", page))


def test_the_names_that_the_api_page_lists_exist():
    """MkDocs leaves out a missing one without a word."""
    page = (ROOT / "docs" / "reference" / "api.md").read_text("utf-8")
    listed = re.findall(r"::: (\S+)\n +options:\n +members: \[(.*)\]", page)
    assert listed
    for module, members in listed:
        assert set(members.split(", ")) <= set(dir(importlib.import_module(module))), module


@pytest.mark.parametrize("page", ["architecture.md", "methods.md", "stored-files.md"])
def test_the_code_that_a_developers_page_names_exists(page):
    text = (ROOT / "docs" / "developers" / page).read_text("utf-8")
    named = re.findall(r"`([\w/]+(?:\.py|/))`", text)
    paths = [*SOURCE.rglob("*.py"), *(ROOT / "tests").rglob("*.py")]
    existing = " ".join(path.as_posix() for path in paths)
    assert named
    assert [name for name in named if f"/{name}" not in existing] == []


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {version}" in (ROOT / "CHANGELOG.md").read_text("utf-8")


@pytest.mark.parametrize(
    "name",
    [
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
        for path in sorted(SOURCE.rglob("*.py"))
        if ">>> " in path.read_text("utf-8")
    ],
)
def test_docstring_examples(name, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if ".widgets." in name:
        request.getfixturevalue("qapp")
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert attempted
    assert not failed
