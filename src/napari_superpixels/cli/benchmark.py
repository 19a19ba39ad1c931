"""``superpixels benchmark``: compare methods on a folder of images."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from .flags import numbers

if TYPE_CHECKING:
    from ..comparison import Dataset, Plan, Row


def benchmark(
    folder: Annotated[
        Path,
        Argument(
            help="Holds images/, and optionally truth/ and depth/; or is laid out as BSDS500."
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the tables and plots.")
    ] = Path("benchmark"),
    method: Annotated[
        list[str] | None,
        Option(
            "--method",
            "-m",
            help="A method or variant, such as slic or 'imslic:compactness=5/10/20,workers=1'. "
            "Repeat it for more. By default, every installed method that takes these images.",
        ),
    ] = None,
    counts: Annotated[
        str, Option(help="The numbers of superpixels to ask for.")
    ] = "200,300,400,500,600,700",
    seeds: Annotated[
        int | None, Option(help="Repeat imslic, ssgd and adaptive with this many random seeds.")
    ] = None,
    scales: Annotated[
        str, Option(help="Factors to resize by, such as 0.5,1,2, for time against image size.")
    ] = "1",
    split: Annotated[
        list[str] | None, Option(help="A BSDS500 split. Repeat it for more. By default, all.")
    ] = None,
    limit: Annotated[int | None, Option(help="Use only this many images.")] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="0 in the truth means unlabelled: do not score it.")
    ] = False,
    semantic: Annotated[
        bool, Option("--semantic", help="The truth holds classes: score their connected pieces.")
    ] = False,
    axes: Annotated[
        str | None, Option(help="The images' axes, such as CYX or ZYX, where the files do not say.")
    ] = None,
    panels: Annotated[
        str | None,
        Option(help="The figures in overview.png, such as asa,seconds. By default, all."),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the results that are in the output folder.")
    ] = False,
) -> None:
    """Compare methods on a folder of images, and write tables and plots."""
    from .. import comparison
    from ..files import write_csv

    dataset = comparison.open_dataset(
        folder, splits=split or (), limit=limit, unlabelled=unlabelled, semantic=semantic, axes=axes
    )
    methods = method or comparison.available_methods(next(iter(dataset)))
    plan = comparison.Plan(
        comparison.parse_contenders(methods),
        list(dict.fromkeys(numbers(counts, int, "--counts") or ())),
        seeds,
        list(dict.fromkeys(numbers(scales, float, "--scales") or ())),
    )
    keys = [key.strip() for key in panels.split(",")] if panels else []
    earlier = [path for path in _output_files(output) if path.exists()]
    if earlier and not overwrite:
        raise FileExistsError(f"{earlier[0]} exists; choose another --output, or pass --overwrite")
    output.mkdir(parents=True, exist_ok=True)

    rows = _run(dataset, plan, keys, output)
    summary = comparison.summarise(rows)
    write_csv(output / "results.csv", comparison.as_columns(rows), overwrite=overwrite)
    write_csv(output / "summary.csv", comparison.as_columns(summary), overwrite=overwrite)
    for path in earlier:
        if path.suffix == ".png":  # a plot that this run does not redraw would pass for its own
            path.unlink()
    _save_plots(rows, plan, keys, output)
    typer.echo(_table(summary))
    typer.echo(f"Wrote results.csv, summary.csv and plots to {output}")


def _output_files(output: Path) -> list[Path]:
    from ..core.metrics import METRICS

    plots = ["overview", "against_compactness", "against_size", "seconds", *METRICS]
    names = ["results.csv", "summary.csv", *(f"{plot}.png" for plot in plots)]
    return [output / name for name in names]


def _run(dataset: "Dataset", plan: "Plan", keys: list[str], output: Path) -> list["Row"]:
    """Run with a progress bar. On an error or Ctrl-C, keep the rows that are done."""
    from tqdm import tqdm

    from ..comparison import as_columns, compare, plotted_keys
    from ..files import write_csv

    rows: list[Row] = []
    try:
        with tqdm(compare(dataset, plan), total=len(dataset) * len(plan), unit="run") as runs:
            for row, _ in runs:
                known = plotted_keys([row])
                if not set(keys) <= set(known):
                    raise ValueError(f"--panels must be among {','.join(known)}")
                rows.append(row)
    except BaseException:
        if rows:
            number = 1
            while (path := output / f"unfinished-{number}.csv").exists():
                number += 1
            write_csv(path, as_columns(rows))
            typer.echo(f"Kept the runs that finished in {path}", err=True)
        raise
    return rows


def _save_plots(rows: list["Row"], plan: "Plan", keys: list[str], output: Path) -> None:
    from .. import comparison

    figures = {
        key: comparison.plot_against_count(rows, [key]) for key in comparison.plotted_keys(rows)
    }
    figures["overview"] = comparison.plot_against_count(rows, keys)
    figures["against_compactness"] = comparison.plot_against_compactness(rows)
    if len(plan.scales) > 1:
        figures["against_size"] = comparison.plot_against_size(rows)
    for name, figure in figures.items():
        comparison.save_plot(figure, output / f"{name}.png", overwrite=True)


def _table(summary: list["Row"]) -> str:
    formats = {"scale": "g", "n_segments": "d", "count": ".0f", "asa": ".4f"}
    formats |= {"boundary_recall": ".3f", "compactness": ".3f", "seconds": ".3f"}
    keys = [key for key in formats if key in summary[0]]
    width = max(len("method"), *(len(row["method"]) for row in summary))
    lines = [["method".ljust(width), *(key.rjust(7) for key in keys)]]
    for row in summary:
        cells = (format(row[key], formats[key]).rjust(max(7, len(key))) for key in keys)
        lines.append([row["method"].ljust(width), *cells])
    return "\n".join("  ".join(line) for line in lines)
