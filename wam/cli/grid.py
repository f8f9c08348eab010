"""Commands on grid cases."""

from pathlib import Path
from typing import Annotated

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import AsJson, Seed

commands = typer.Typer()

CaseName = Annotated[str, typer.Argument(metavar="CASE", help="kundur, or a case file.")]
Transfer = Annotated[float | None, typer.Option(metavar="MW", help="Move load until the ties carry this.")]


@commands.command()
def check(case: CaseName, transfer: Transfer = None, as_json: AsJson = False) -> None:
    """Solve a case's power flow, and show its stability and modes."""
    with progress_bars() as progress:
        checked = wam.load_case(case, transfer=transfer, progress=progress)
    if as_json:
        print_json(checked.to_dict())
        return
    say(f"{case}: {len(checked.machines)} machines, {'stable' if checked.stable else 'UNSTABLE'}.")
    if checked.transfer_mw is not None:
        say(f"Transfer: {checked.transfer_mw:.1f} MW")
    say()
    rows = [
        (mode.describe(), f"{mode.frequency_hz:.3f}", f"{mode.damping_ratio:.1%}") for mode in checked.modes
    ]
    print_table(("Mode", "Hz", "Damping"), rows)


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
