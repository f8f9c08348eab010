"""The command that says whether a case can be trusted."""

import typer

import wam
from wam.cli.console import print_json, print_table, progress_bars, say
from wam.cli.options import AsJson, CaseName, Transfer

commands = typer.Typer()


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
