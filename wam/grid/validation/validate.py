"""Validates a case: reads it, solves the power flow, initialises it and checks its stability, using ANDES."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from wam.core.errors import CaseError, SettingError, WamError, listing
from wam.core.progress import Progress
from wam.grid.andes_adapter.system import System, build_system, empty_system, quiet_andes
from wam.grid.case import Case
from wam.grid.case_files import read_case
from wam.grid.inventory import Unit, find_branches, find_loads, find_units, in_service
from wam.grid.overrides import Overrides
from wam.grid.power_flow import check_power_flow, converges, solve_power_flow, summarise_power_flow
from wam.grid.psse.loads import convert_loads
from wam.grid.reactive_limits import enforce_reactive_limits
from wam.grid.records import Idx, Records, wam_settings
from wam.grid.small_signal.eigenvalues import find_spectrum
from wam.grid.small_signal.spectrum import Spectrum
from wam.grid.transfer import choose_areas, hold_voltages, set_transfer, transfer_mw
from wam.grid.unit_outages import take_units_out
from wam.grid.validation.case_events import describe_own_events
from wam.grid.validation.dead_buses import remove_dead_buses
from wam.grid.validation.findings import NEEDS_DYR, Finding, Findings
from wam.grid.validation.initialisation import check_coverage, start_dynamics
from wam.grid.validation.normalising import describe_load_model, normalise, report_blanks
from wam.grid.wide_area.modes import check_loops, close_loops


def validate_case(
    name: str,
    files: tuple[Path, ...],
    transfer: float | None,
    areas: tuple[str, str] | None,
    load_model: str | None,
    progress: Progress,
    lines_out: dict[int, str],
    net_user_models: bool = False,
    override_texts: Sequence[str] = (),
    units_out: Sequence[Unit] = (),
    intact: Case | None = None,
    delay: float | None = None,
) -> Case:
    """Validate a case at one operating point.

    `files` holds the case's file and then its dyr file, if any. `lines_out` maps the row of each line that is
    out of service to its name. `units_out` needs `intact`, which is the case with no outage.
    """
    overrides, dyr = Overrides(override_texts), files[1] if len(files) > 1 else None
    as_read, on_reading = read_case(files[0], dyr, net_user_models, overrides, [u.name for u in units_out])
    if not units_out:  # Otherwise the intact case has shown that they all fit.
        overrides.require_all_used(name)
    on_reading += overrides.findings()
    is_moved = bool(lines_out or units_out) or overrides.moves_power_flow
    is_raw = files[0].suffix.lower() == ".raw"
    findings = Findings()
    with quiet_andes():
        if not is_raw:
            report_blanks(as_read, empty_system(as_read), findings)
        records = normalise(as_read, empty_system(as_read), load_model, findings, name)
        records = remove_dead_buses(records, empty_system(as_read), findings, name)
        if is_raw:
            records = convert_loads(records)
        for row, line in lines_out.items():
            records["Line"][row] = records["Line"][row] | {"u": 0}
            findings.add("switched off", "These lines are out of service, as asked", line)
        if intact and units_out:
            records = take_units_out(records, intact, units_out, transfer, findings)
        voltage = wam_settings(records).get("transfer_voltage") if transfer is not None else None
        if voltage:
            records = hold_voltages(records, voltage, overrides.held_voltages)
        try:
            system = build_system(records, name, progress)
            stored = (system.Bus.v0.v.copy(), system.Bus.a0.v.copy()) if is_raw and not is_moved else None
            solve_power_flow(system, name)
        except WamError as error:
            lost = [finding.text for finding in (*on_reading, *findings.gathered()) if finding.problem]
            if out := listing([*lines_out.values(), *(unit.name for unit in units_out)]):
                lost.append(
                    f"It is solvable with {out} in service. Choose a lighter transfer or another outage."
                )
            if not lost:
                raise
            raise CaseError(error, " ", " ".join(lost), problems=[str(error), *lost]) from error
        from_file = check_power_flow(system, stored, findings)
        pair = choose_areas(system, areas, transfer is not None, name)
        if transfer is not None or is_moved:
            records = _change_operating_point(system, records, transfer, pair, findings, name)
        carried = transfer_mw(system, *pair) if pair else None
        units, branches = find_units(system, records), find_branches(system, records)
        drawn = find_loads(system, records)
        power_flow = summarise_power_flow(system, units, from_file, findings)
        buses = tuple(idx for (idx,) in in_service(system.Bus))

        cure = NEEDS_DYR if is_raw and len(files) == 1 else "Give each one a model."
        check_coverage(system, units, findings, cure)
        residual = start_dynamics(system, findings, name)
        found = [*on_reading, *describe_own_events(as_read, units, branches, drawn), *findings.gathered()]
        at_rest = not any(finding.problem == "failed-initialisation" for finding in found)
        spectrum = find_spectrum(system, units, progress, branches) if at_rest else None
    case = Case(
        name=name,
        transfer_mw=carried,
        areas=pair,
        load_model=describe_load_model(records),
        power_flow=power_flow,
        residual=residual,
        spectrum=spectrum,
        findings=tuple(found),
        units=units,
        branches=branches,
        buses=buses,
        loads=drawn,
        files=files,
        records=records,
        delay=delay,
    )
    if delay is not None and not case.wide_area:
        raise SettingError("delay", f"{name} has no wide-area loop. Leave it out.")
    of_loops = Findings()
    if case.wide_area:
        check_loops(case, as_read, intact is not None, of_loops)
        with quiet_andes():
            case = close_loops(case, progress, of_loops)
    found += _stability_findings(case.spectrum, system) if at_rest else []
    return replace(case, findings=(*found, *of_loops.gathered()))


def _change_operating_point(
    system: System,
    records: Records,
    transfer: float | None,
    areas: tuple[Idx, Idx] | None,
    findings: Findings,
    name: str,
) -> Records:
    """Set the transfer, if there is one, within the reactive limits. Returns the records of that solution."""
    if transfer is None or areas is None:
        return enforce_reactive_limits(system, records, lambda: converges(system), findings, name)
    carry = partial(set_transfer, system, records, transfer, areas, name)
    own = transfer_mw(system, *areas)
    if not carry():
        raise CaseError(
            f"{name}: no power flow carries {transfer:g} MW from area {areas[0]} to area {areas[1]}. "
            f"Choose a transfer nearer to the case's own, {own:.0f} MW."
        )
    records = enforce_reactive_limits(system, records, lambda: converges(system) and carry(), findings, name)
    loads = zip(records["PQ"], system.PQ.p0.v.tolist(), strict=True)
    return records | {"PQ": [row | {"p0": power} for row, power in loads]}


def _stability_findings(spectrum: Spectrum | None, system: System) -> list[Finding]:
    if spectrum is None:
        text = "The stability cannot be judged, since the linearised equations could not be solved."
        return [Finding("stability", text, "unstable", "Look for a block whose gain and times are all 0.")]
    findings = []
    if not spectrum.complete:
        text = (
            f"With {system.dae.n:,} states, only the modes nearest to instability below 2.5 Hz were sought."
        )
        findings.append(Finding("stability", text))
    if spectrum.growth:
        cure = "Lower the transfer, or check the controllers' data; an oscillation may need stabilisers."
        text = f"The operating point is unstable: {spectrum.growth.describe()}."
        findings.append(Finding("stability", text, "unstable", cure))
    return findings
