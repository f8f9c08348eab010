"""The `wam` command. Commands import the library late, so that `wam --help` answers at once."""

import sys
from typing import Annotated

import typer

from wam import __version__
from wam.cli import budget, check, inspect, modes, monitor, predictor, simulate, stream, study, sweep
from wam.cli.console import note, say
from wam.errors import WamError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for group in (study, sweep, check, simulate, inspect, predictor, modes, monitor, budget, stream):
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
        app(arguments, prog_name="wam")
    except (WamError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(1)
