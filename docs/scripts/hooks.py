"""MkDocs hooks: add the pages at the repository's root, and the command's help, to the site."""

from pathlib import Path

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from typer.testing import CliRunner

from napari_superpixels.cli import app

ROOT = Path(__file__).parents[2]
ROOT_FILES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "CITATION.cff", "LICENSE")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name in ROOT_FILES:
        text = (ROOT / name).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri != "reference/command.md":
        return markdown
    for name in typer.main.get_command(app).commands:
        result = CliRunner().invoke(
            app, [name, "--help"], prog_name="superpixels", catch_exceptions=False
        )
        markdown += f"\n## {name}\n\n```text\n{result.output}```\n"
    return markdown
