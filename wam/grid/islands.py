"""Rebalances each island that a bus outage leaves, and finds its load shedding and its damping."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from wam.core.errors import WamError
from wam.core.progress import silent
from wam.grid.andes_adapter.system import System, build_system, empty_system, quiet_andes
from wam.grid.case import Case, system_mva
from wam.grid.dispatch import Source, find_sources, redispatch, rows_by_idx, with_slack
from wam.grid.inventory import Unit, connected_parts
from wam.grid.power_flow import SOUND_PU, solve_power_flow
from wam.grid.records import Idx, Records, dc_terminals
from wam.grid.small_signal.spectrum import Spectrum
from wam.grid.validation.dead_buses import BRANCH_ENDS, remove_dead_buses
from wam.grid.validation.findings import Findings
from wam.grid.validation.initialisation import start_dynamics

_HALVINGS = 6
"""The load that must be shed is found to 1/64 of the island's."""


@dataclass(frozen=True)
class Island:
    served_mw: float
    short_mw: float
    shed_mw: float = 0.0
    damping: float | None = None
    unjudged: bool = False
    """True if the damping was asked for but could not be found."""


def least_damping(spectrum: Spectrum | None) -> float | None:
    """The lowest damping ratio of the rotor modes. If any other mode grows, it is at most zero."""
    if spectrum is None:
        return None
    ratios = [mode.damping_ratio for mode in spectrum.modes] + ([0.0] if spectrum.growth else [])
    return min(ratios, default=None)


def islands_without(case: Case, bus: Idx, with_damping: bool) -> list[Island]:
    """Study each island with load that remains when this bus is switched off."""
    sources, remaining = find_sources(case), _block_dc_lines(case, bus)
    islands = []
    for buses in _parts_without(case, bus):
        load = sum(max(load.mw, 0.0) for load in case.loads if load.bus in buses)
        if load > 0:
            inside = [source for source in sources if source.unit.bus in buses]
            with quiet_andes():
                islands.append(_rebalance(remaining, buses, load, inside, with_damping))
    return islands


def _block_dc_lines(case: Case, bus: Idx) -> Case:
    """The case with no power on the DC lines that end at this bus."""
    terminals = dc_terminals(case.records)
    lines = {row["line"] for row in terminals.values() if row["bus"] == bus}
    blocked = {idx for idx, row in terminals.items() if row["line"] in lines}
    loads = [
        row | {"p0": 0.0, "q0": 0.0} if row.get("idx") in blocked else row
        for row in case.records.get("PQ", ())
    ]
    return replace(case, records=case.records | {"PQ": loads}) if blocked else case


def _parts_without(case: Case, without: Idx) -> list[set[Idx]]:
    live = dict.fromkeys(bus for bus in case.buses if bus != without)
    branches = [
        [row.get(key) for key in keys]
        for model, keys in BRANCH_ENDS.items()
        for row in case.records.get(model, ())
        if row.get("u", 1) and all(row.get(key) in live for key in keys)
    ]
    return connected_parts(live, [(first, end) for first, *others in branches for end in others])


def _rebalance(case: Case, buses: set[Idx], load: float, sources: list[Source], with_damping: bool) -> Island:
    # A converter follows the grid's voltage, so an island needs another kind of unit to stay alive.
    leaders = [source for source in sources if source.unit.converter is None]
    if not leaders:
        return Island(0.0, load)
    embedded = sum(min(drawn.mw, 0.0) for drawn in case.loads if drawn.bus in buses)
    terminals = dc_terminals(case.records)
    converters = [
        row for idx, row in rows_by_idx(case, "PQ").items() if idx in terminals and row["bus"] in buses
    ]
    embedded += sum(row["p0"] for row in converters) * system_mva(case)
    with_losses = max(case.power_flow.generation_mw / (case.power_flow.load_mw or 1.0), 1.0)
    capacity = sum(source.capacity for source in sources)
    supplied = min(max((capacity / with_losses - embedded) / load, 0.0), 1.0)
    short = load * (1 - supplied)
    if len(buses) == 1 or not supplied:
        return Island(load - short, short)

    slack = max(leaders, key=lambda source: source.capacity).unit
    system = build_system(_records(case, buses, slack), case.name)
    active, reactive = system.PQ.p0.v.copy(), system.PQ.q0.v.copy()
    sheddable = (active > 0) & np.array([idx not in terminals for idx in system.PQ.idx.v])
    shunts = system.Shunt.b.v.copy()
    lowest = min(SOUND_PU[0], case.power_flow.lowest_voltage - 0.05)
    highest = max(SOUND_PU[1], case.power_flow.highest_voltage + 0.05)

    def solves(part: float) -> bool:
        # Capacitors that held up a heavy load can drive a light one's voltage far too high.
        return any(sound(part, banks) for banks in ((1.0, part, 0.0) if (shunts > 0).any() else (1.0,)))

    def sound(part: float, banks: float) -> bool:
        system.Shunt.b.v[:] = np.where(shunts > 0, shunts * banks, shunts)
        kept = np.where(sheddable, part, 1.0)
        system.PQ.p0.v[:], system.PQ.q0.v[:] = active * kept, reactive * kept
        dispatch = redispatch(sources, (load * part + embedded) * with_losses) / system_mva(case)
        for source, power in zip(sources, dispatch, strict=True):
            model = system.StaticGen.idx2model(source.unit.static)
            model.p0.v[model.idx2uid(source.unit.static)] = power
        system.Bus.config.flat_start = 0
        try:
            solve_power_flow(system, case.name)
        except WamError:
            return False
        return bool(lowest <= system.Bus.v.v.min() and system.Bus.v.v.max() <= highest)

    served = supplied
    if not solves(served):
        served = 0.0
        for halving in range(1, _HALVINGS + 1):
            served += supplied / 2**halving * solves(served + supplied / 2**halving)
        with_damping = with_damping and served > 0 and solves(served)
    units = tuple(source.unit for source in sources)
    spectrum = _spectrum(system, units, case.name) if with_damping else None
    shed = load * (supplied - served)
    return Island(load * served, short, shed, least_damping(spectrum), with_damping and spectrum is None)


def _records(case: Case, buses: set[Idx], slack: Unit) -> Records:
    """The island as a case of its own. If it has no slack unit, `slack` becomes one."""
    switched = [row if row.get("idx") in buses else row | {"u": 0} for row in case.records["Bus"]]
    records = remove_dead_buses(
        case.records | {"Bus": switched}, empty_system(case.records), Findings(), case.name
    )
    if not any(row.get("u", 1) for row in records.get("Slack", ())):
        records = with_slack(records, slack)
    return records


def _spectrum(system: System, units: tuple[Unit, ...], source: str) -> Spectrum | None:
    from wam.grid.small_signal.eigenvalues import find_spectrum

    findings = Findings()
    try:
        start_dynamics(system, findings, source)
    except WamError:
        return None
    at_rest = not any(finding.problem for finding in findings.gathered())
    return find_spectrum(system, units, silent) if at_rest else None
