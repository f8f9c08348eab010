"""Measures the transfer between two areas, and moves load until the ties carry a chosen one."""

from collections.abc import Mapping

import numpy as np

from wam.core.arrays import Bools
from wam.core.errors import CaseError, Setting, SettingError, listing
from wam.grid.andes_adapter.system import System
from wam.grid.inventory import in_service, label, plain
from wam.grid.power_flow import converges
from wam.grid.records import Idx, Records, dc_terminals

_TOLERANCE_MW = 1e-4
_MOST_STEPS = 30


def choose_areas(
    system: System, asked: tuple[str, str] | None, needed: bool, source: str
) -> tuple[Idx, Idx] | None:
    """The sending and receiving areas: those asked for by number or name, or else the only two."""
    areas = sorted({plain(a) for a in system.Bus.area.v if a is not None}, key=lambda a: label(a).zfill(9))
    if asked is None:
        if needed and len(areas) < 2:
            raise CaseError(f"{source}: a transfer needs two areas, and the case has {len(areas)}.")
        if needed and len(areas) > 2:
            raise CaseError(
                f"{source}: the case has areas {listing(areas)}. Choose two with ", Setting("areas"), "."
            )
        return (areas[0], areas[1]) if len(areas) == 2 else None
    named = [(label(name).lower(), idx) for idx, name in in_service(system.Area, "name") if idx in areas]
    pair = []
    for name in (text.strip() for text in asked):
        matches = [a for a in areas if label(a) == name] or [a for n, a in named if n == name.lower()]
        if len(matches) != 1:
            raise SettingError(
                "areas", f"no one area of {source} is called '{name}'. The areas are {listing(areas)}."
            )
        pair += matches
    if pair[0] == pair[1]:
        raise SettingError("areas", "a transfer needs two different areas.")
    return pair[0], pair[1]


def transfer_mw(system: System, sending: object, receiving: object) -> float:
    """The MW that enter the ties at their sending ends. With no direct tie, the sending area's whole export."""
    line, ends = system.Line, (system.Line.bus1.v, system.Line.bus2.v)
    sends = [_in_area(system, buses, sending) for buses in ends]
    takes = [_in_area(system, buses, receiving) for buses in ends]
    if not (((sends[0] & takes[1]) | (sends[1] & takes[0])) & (line.u.v != 0)).any():
        takes = [~end for end in sends]
    flow = line.a1.e[sends[0] & takes[1]].sum() + line.a2.e[sends[1] & takes[0]].sum()
    return float(flow) * float(system.config.mva)


def hold_voltages(records: Records, voltage: float, others: Mapping[Idx, float]) -> Records:
    """The case with every generator's voltage at one set point, unless its bus has its own in `others`."""
    held = {
        model: [row | {"v0": others.get(row.get("bus", ""), voltage)} for row in records[model]]
        for model in ("PV", "Slack")
        if model in records
    }
    return {name: rows for name, rows in records.items() if name != "_set_points"} | held


def set_transfer(
    system: System, records: Records, target_mw: float, areas: tuple[Idx, Idx], source: str
) -> bool:
    """Move active load from the sending area to the receiving one, in proportion, from a solved power flow.

    Returns whether a power flow was found that carries the target.
    """
    loads, (sending, receiving), terminals = system.PQ, areas, dc_terminals(records)
    movable = loads.u.v * np.array([idx not in terminals for idx in loads.idx.v])
    before = loads.p0.v.copy()
    pattern = np.zeros(loads.n)
    for area, sign in ((sending, -1), (receiving, 1)):
        share = _in_area(system, loads.bus.v, area) * movable * np.maximum(before, 0)
        if not share.any():
            raise CaseError(f"{source}: area {area} has no load to move, so the transfer cannot be set.")
        pattern += sign * share / share.sum() / system.config.mva

    # Losses aside, the ties carry one more megawatt for each one moved; the secant method allows for them.
    moved, slope = 0.0, 1.0
    error = transfer_mw(system, sending, receiving) - target_mw
    for _ in range(_MOST_STEPS):
        if abs(error) < _TOLERANCE_MW:
            return True
        step = -error / slope
        moved += step
        loads.p0.v[:] = before + moved * pattern
        if (loads.p0.v[pattern != 0] < 0).any() or not converges(system):
            break
        previous, error = error, transfer_mw(system, sending, receiving) - target_mw
        slope = (error - previous) / step
        if slope <= 0:
            break
    return False


def move_load(records: Records, areas: tuple[Idx, Idx], power: float) -> Records:
    """Move this many pu of load as `set_transfer` would, with no power flow. If there is too little, move none."""
    area_of, terminals = {row["idx"]: row.get("area") for row in records["Bus"]}, dc_terminals(records)
    loads = [dict(row) for row in records.get("PQ", ())]
    movable = [r for r in loads if r.get("u", 1) and r.get("p0", 0) > 0 and r.get("idx") not in terminals]
    for area, rise in zip(areas, (-power, power), strict=True):
        inside = [row for row in movable if area_of[row["bus"]] == area]
        total = sum(row["p0"] for row in inside)
        if not inside or total + rise <= 0:
            return records
        for row in inside:
            row["p0"] *= 1 + rise / total
    return records | {"PQ": loads}


def _in_area(system: System, buses: list[object], area: object) -> Bools:
    area_of = dict(zip(system.Bus.idx.v, system.Bus.area.v, strict=True))
    return np.array([area_of[bus] == area for bus in buses], dtype=bool)
