"""Commands on grid cases."""

from pathlib import Path
from typing import Annotated

import typer

import wam
from wam.cli.console import note, progress_bars
from wam.cli.options import CaseName, Seed, Transfer

commands = typer.Typer()


@commands.command()
def simulate(
    case: CaseName,
    output: Annotated[Path, typer.Option("--output", "-o", help="The recording: .csv or .parquet.")],
    transfer: Transfer = None,
    duration: Annotated[float, typer.Option(metavar="S", help="Length of the record.")] = 120,
    rate: Annotated[float, typer.Option(metavar="HZ", help="Samples a second.")] = 10,
    amplitude: Annotated[float, typer.Option(metavar="PU", help="Of the probing; 0 turns it off.")] = 0.05,
    bit: Annotated[float, typer.Option(metavar="S", help="Length of a PRBS bit.")] = 0.2,
    step: Annotated[float, typer.Option(metavar="S", help="Longest integration step.")] = 0.01,
    seed: Seed = 0,
) -> None:
    """Probe a case's exciters with PRBS and record the machines' speeds."""
    from wam.files import check_output
    from wam.recording import SUFFIXES

    check_output(output, SUFFIXES, [case])
    with progress_bars() as progress:
        recording = wam.simulate(
            case,
            transfer=transfer,
            duration=duration,
            rate=rate,
            amplitude=amplitude,
            bit=bit,
            step=step,
            seed=seed,
            progress=progress,
        )
    recording.save(output)
    note(f"Wrote {output}: {len(recording)} samples of {len(recording.channels)} channels.")
