"""The command that says whether a case can be trusted."""

from __future__ import annotations

import cmath
import math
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
    from wam.grid import Case, CaseMode
    from wam.grid.small_signal.spectrum import Oscillation

commands = typer.Typer()

_SLOWEST_MODES, _WEAKEST_MODES = 8, 15
"""The slowest modes are those between areas, which matter to the whole grid however well they are damped."""
_EXPLAINED_MODES, _NAMED = 3, 4


@commands.command()
def check(
    case: CaseName,
    dyr: Dyr = None,
    transfer: Transfer = None,
    areas: Areas = None,
    load_model: LoadModel = None,
    outage: Outages = None,
    overrides: Overrides = None,
    delay: Annotated[
        float | None,
        typer.Option(metavar="S", help="Of the wide-area loops. By default, the middle of their range."),
    ] = None,
    net_user_models: NetUserModels = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FIGURE", help="Draw the modes' shapes and participation."),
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
            delay=delay,
            net_user_models=net_user_models,
            progress=progress,
        )
    if as_json:
        print_json(checked.to_dict())
    else:
        _print_state(checked)
        _print_findings(checked)
        _print_modes(checked)
        _print_causes(checked)
        _print_loops(checked)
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


def _print_causes(case: Case) -> None:
    for mode in sorted(case.modes, key=lambda mode: mode.damping_ratio)[:_EXPLAINED_MODES]:
        say(f"\nThe {mode.frequency_hz:.3f} Hz mode, with {mode.damping_ratio:z.1%} damping")
        for title, text in _causes(mode).items():
            say(f"  {title:<15}{text}")


def _causes(mode: CaseMode) -> dict[str, str]:
    bus, against, flow = mode.best_signals()
    exciters = [
        f"{unit} ({abs(residue):.2g} at {math.degrees(cmath.phase(residue)):z.0f}°, "
        f"lead {mode.phase_lead(unit):z.0f}°)"
        for unit, residue in list(mode.residues.items())[: _NAMED - 1]
    ]
    states = list(mode.state_participation.items())[: _NAMED - 1]
    return {
        "Participation": ", ".join(
            f"{unit} {size:.2f}" for unit, size in list(mode.participation.items())[:_NAMED]
        ),
        "States": ", ".join(f"{state} {abs(factor):.2f}" for state, factor in states),
        "Measure": f"{bus} against {against}, or {flow}" if against else f"{bus} or {flow}",
        "Act (residue)": ", ".join(exciters) or "no machine has an exciter",
    }


def _print_loops(case: Case) -> None:
    if not case.wide_area_damping:
        return

    def words(mode: Oscillation | None) -> str:
        return f"{mode.damping_ratio:z.1%} at {mode.frequency_hz:.3f} Hz" if mode else "none"

    loops = (f"{', '.join(loop.signal)} to {loop.unit}" for loop in case.wide_area)
    say(f"\nThe least damping with the wide-area loops ({'; '.join(loops)})\n")
    rows = [
        (
            row.condition.replace("chosen delay", "as above").capitalize(),
            "" if row.delay_s is None else f"{1000 * row.delay_s:.0f} ms",
            words(row.rotor_mode),
            words(row.any_mode),
            "yes" if row.stable else "NO",
        )
        for row in case.wide_area_damping
    ]
    print_table(("Link", "Delay", "Rotor modes", "Any oscillation", "Stable"), rows)
