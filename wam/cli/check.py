"""The command that says whether a case can be trusted."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import (
    Areas,
    AsJson,
    CaseName,
    Dyr,
    LoadModel,
    NetUserModels,
    Outages,
    Overrides,
    Transfer,
    split_areas,
)

if TYPE_CHECKING:
    from wam.grid import Case

commands = typer.Typer()

_SLOWEST_MODES, _WEAKEST_MODES = 8, 15
"""The slowest modes are those between areas, which matter to the whole grid however well they are damped."""


@commands.command()
def check(
    case: CaseName,
    dyr: Dyr = None,
    transfer: Transfer = None,
    areas: Areas = None,
    load_model: LoadModel = None,
    outage: Outages = None,
    overrides: Overrides = None,
    net_user_models: NetUserModels = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FIGURE", help="Draw the modes' shapes.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether a case can be trusted: power flow, initialisation, changes on loading, and modes."""
    if output:
        from wam.core.files import check_output
        from wam.plot.style import SUFFIXES

        check_output(output, SUFFIXES, [case, dyr])
    with progress_bars() as progress:
        checked = wam.load_case(
            case,
            dyr=dyr,
            transfer=transfer,
            areas=split_areas(areas),
            load_model=load_model,
            outages=outage,
            overrides=overrides,
            net_user_models=net_user_models,
            progress=progress,
        )
    if as_json:
        print_json(checked.to_dict())
    else:
        _print_state(checked)
        _print_findings(checked)
        _print_modes(checked)
    if output and (checked.modes or checked.trusted):
        from wam.plot.style import save_figure

        save_figure(checked.plot(), output)
        note(f"Wrote {output}.")
    checked.require_trust()
    if not as_json:
        say("\nThe case can be trusted.")


def _print_state(case: Case) -> None:
    flow = case.power_flow
    say(
        f"{case.name}: {len(case.buses)} buses, {len(case.branches)} branches, "
        f"{len(case.units)} generating units, {len(case.machines)} of them machines.\n"
    )
    lines = {
        "Power flow": f"{flow.generation_mw:,.1f} MW generated, {flow.load_mw:,.1f} MW of load, "
        f"{flow.lowest_voltage:.3f} to {flow.highest_voltage:.3f} pu"
    }
    if flow.voltage_from_file is not None:
        lines["File's solution"] = f"within {flow.voltage_from_file:.1e} pu and {flow.angle_from_file:.3f}°"
    if case.areas:
        lines["Transfer"] = f"{case.transfer_mw:.1f} MW from area {case.areas[0]} to area {case.areas[1]}"
    lines["Loads"] = case.load_model
    residual = "not a number" if case.residual is None else f"{case.residual:.1e}"
    lines["Initialisation"] = f"{'at rest' if case.initialised else 'FAILED'} (largest residual {residual})"
    lines["Stability"] = _stability(case)
    for title, text in lines.items():
        say(f"{title:<17}{text}")


def _stability(case: Case) -> str:
    if case.stable is None:
        return "not judged" if case.machines else "not judged, since no machine is loaded"
    partial = any(finding.problem == "dropped-models" for finding in case.findings)
    return ("stable" if case.stable else "UNSTABLE") + " without what was dropped" * partial


def _print_findings(case: Case) -> None:
    if not case.findings:
        say("\nNothing was dropped, substituted or changed on loading.")
    for title, stops in (("Problems", True), ("Notes", False)):
        if findings := [finding for finding in case.findings if bool(finding.problem) == stops]:
            say(f"\n{title}")
            for finding in findings:
                say(f"- [{finding.kind}] {finding.text}")


def _print_modes(case: Case) -> None:
    weakest = sorted(case.modes, key=lambda mode: mode.damping_ratio)[:_WEAKEST_MODES]
    shown = [mode for place, mode in enumerate(case.modes) if place < _SLOWEST_MODES or mode in weakest]
    if not shown:
        return
    say()
    rows = [(mode.describe(), f"{mode.frequency_hz:.3f}", f"{mode.damping_ratio:z.1%}") for mode in shown]
    print_table(("Mode", "Hz", "Damping"), rows)
    if len(case.modes) > len(shown):
        say(f"These are the slowest and the least damped of {len(case.modes)} modes; --json lists all.")
