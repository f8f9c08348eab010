"""The `wam` command. Commands import the library late, so that `wam --help` answers at once."""

import sys
import warnings
from typing import Annotated

import typer

from wam import __version__
from wam.cli import (
    budget,
    check,
    inspect,
    locate,
    modes,
    monitor,
    predictor,
    screen,
    simulate,
    stream,
    study,
    tune,
)
from wam.cli.console import note, say
from wam.cli.options import option_name
from wam.core.errors import ShortageError, WamError, shortage

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for group in (
    study,
    check,
    simulate,
    screen,
    tune,
    inspect,
    predictor,
    modes,
    locate,
    monitor,
    budget,
    stream,
):
    app.add_typer(group.commands)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"wam {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Wide-area monitoring of power systems. Start with `wam run`."""


def main(arguments: list[str] | None = None) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note(f"Note: {message}")
            app(arguments, prog_name="wam")
    except Exception as error:
        # A reader may have taken a lack of memory for a fault in its file.
        if not isinstance(error, ShortageError) and (cause := shortage(error)):
            note(f"Error: {cause}")
        elif isinstance(error, WamError):
            note(f"Error: {error.describe(option_name)}")
        elif isinstance(error, OSError):
            note(f"Error: {error}")
        else:
            raise
        sys.exit(1)
