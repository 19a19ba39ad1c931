"""The ``superpixels`` command. Each command imports what it needs, so that help is quick."""

from typing import Any

import typer
from typer.core import TyperGroup

from .benchmark import benchmark
from .classify import classify, measure
from .demo import demo
from .segment import segment
from .train import train


class PlainErrors(TyperGroup):
    """Reports bad input to any command as its message, with no traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # typer exits quietly when the reader of a pipe has gone
        except (ValueError, TypeError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from error


app = typer.Typer(
    cls=PlainErrors,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback()
def superpixels() -> None:
    """Superpixels and supervoxels for scientific images."""


app.command(no_args_is_help=True)(segment)
app.command(no_args_is_help=True)(train)
app.command(no_args_is_help=True)(classify)
app.command(no_args_is_help=True)(measure)
app.command()(benchmark)
app.command()(demo)
