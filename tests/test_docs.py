"""The examples in the docs and the docstrings run, and the docs' links lead somewhere."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCE = ROOT / "src"


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = python_blocks(page)
    names = {"viewer": request.getfixturevalue("viewer")} if "viewer" in "".join(blocks) else {}
    for number, block in enumerate(blocks, 1):
        exec(compile(block, f"{page.name}, example {number}", "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.parametrize(
    "module", ["assay", "core", "core.metrics", "core.regions", "files", "pipeline", "tiled"]
)
def test_the_api_page_lists_every_public_name(module):
    listed = re.findall(r"`(\w+)[`(]", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert set(importlib.import_module(f"napari_superpixels.{module}").__all__) <= set(listed)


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
