"""The power flow, and moving load between two areas until the ties carry a chosen transfer."""

import numpy as np

from wam.arrays import Bools, Floats
from wam.errors import WamError, listing
from wam.grid.andes_system import System
from wam.grid.case import PowerFlow
from wam.grid.findings import Findings
from wam.grid.inventory import Unit, in_service, label, plain
from wam.grid.records import Idx, Records

_TOLERANCE_MW = 1e-4
_MOST_STEPS = 30
_ROUNDING_MISMATCH = 1e-6
_SAME_PU, _SAME_DEGREES = 1e-3, 0.1
_COLLAPSED_PU = 0.4
_SANE_PU = (0.8, 1.2)


def solve_power_flow(system: System, source: str) -> None:
    if not in_service(system.Slack):
        raise WamError(f"{source}: no slack generator is in service. Put one on a swing bus.")
    for flat_start in (system.Bus.config.flat_start, 1):
        system.Bus.config.flat_start = flat_start
        if _converges(system):
            return
    if system.Bus.nosw_island:
        buses = [system.Bus.idx.v[i] for i in system.Bus.island_sets[system.Bus.nosw_island[0]]]
        raise WamError(
            f"{source}: the power flow does not converge, since buses {listing(buses)} are an island with no "
            "slack generator. Connect them, or take them out of service."
        )
    raise WamError(f"{source}: the power flow does not converge. Check the loads, dispatch and impedances.")


def _converges(system: System) -> bool:
    """The equations also have roots at which the voltage has collapsed."""
    return _finds_root(system) and bool((system.Bus.v.v > _COLLAPSED_PU).all())


def _finds_root(system: System) -> bool:
    flow = system.PFlow
    try:
        if flow.run():
            return True
    except IndexError:  # ANDES fails so in reporting a first mismatch that is not a number.
        return False
    # Very small impedances put a floor under the mismatch.
    if not min(flow.mis) < _ROUNDING_MISMATCH:
        return False
    flow.config.tol = 2 * min(flow.mis)
    return bool(flow.run())


def check_power_flow(
    system: System, stored: tuple[Floats, Floats] | None, findings: Findings
) -> tuple[float, float] | None:
    """How far, in pu and degrees, the solution lies from the voltages and angles that the file holds."""
    if stored is None or not np.ptp(stored[1]):
        return None
    volts = np.abs(system.Bus.v.v - stored[0])
    degrees = np.abs(np.angle(np.exp(1j * (system.Bus.a.v - stored[1])), deg=True))
    what = (
        f"The power flow is up to {volts.max():.2g} pu and {degrees.max():.2g}° from the file's voltages, so "
        "the file was not saved solved, or holds something that wam models otherwise. Furthest are buses"
    )
    distance = np.maximum(volts / _SAME_PU, degrees / _SAME_DEGREES)
    for i in np.argsort(-distance)[: min(5, np.count_nonzero(distance > 1))]:
        findings.add("power flow", what, system.Bus.idx.v[i])
    return float(volts.max()), float(degrees.max())


def summarise_power_flow(
    system: System, units: tuple[Unit, ...], from_file: tuple[float, float] | None, findings: Findings
) -> PowerFlow:
    volts, mva = system.Bus.v.v, float(system.config.mva)
    for i in np.flatnonzero((volts < _SANE_PU[0]) | (volts > _SANE_PU[1])):
        what = f"Voltages lie outside {_SANE_PU[0]} to {_SANE_PU[1]} pu at buses"
        findings.add("power flow", what, f"{system.Bus.idx.v[i]} ({volts[i]:.3f})")
    generation = 0.0
    for unit in units:
        p, q, least, most = (
            system.StaticGen.get(name, unit.static, "v") for name in ("p", "q", "qmin", "qmax")
        )
        generation += float(p) * mva
        if not least - 0.01 <= q <= most + 0.01:
            what = "Generators hold their voltage by passing their reactive limits"
            findings.add("power flow", what, f"{unit.name} ({q * mva:.0f} Mvar)")
    load = float(system.PQ.a.e.sum()) * mva
    return PowerFlow(generation, load, float(volts.min()), float(volts.max()), *(from_file or (None, None)))


def choose_areas(
    system: System, asked: tuple[str, str] | None, needed: bool, source: str
) -> tuple[Idx, Idx] | None:
    """The sending and receiving areas: those asked for by number or name, or else the only two."""
    areas = sorted({plain(a) for a in system.Bus.area.v if a is not None}, key=lambda a: label(a).zfill(9))
    if asked is None:
        if needed and len(areas) < 2:
            raise WamError(f"{source}: a transfer needs two areas, and the case has {len(areas)}.")
        if needed and len(areas) > 2:
            raise WamError(f"{source}: the case has areas {listing(areas)}. Choose two with --areas FROM,TO.")
        return (areas[0], areas[1]) if len(areas) == 2 else None
    named = [(label(name).lower(), idx) for idx, name in in_service(system.Area, "name") if idx in areas]
    pair = []
    for name in (text.strip() for text in asked):
        matches = [a for a in areas if label(a) == name] or [a for n, a in named if n == name.lower()]
        if len(matches) != 1:
            raise WamError(f"{source}: no one area is called '{name}'. The areas are {listing(areas)}.")
        pair += matches
    if pair[0] == pair[1]:
        raise WamError(f"{source}: a transfer needs two different areas.")
    return pair[0], pair[1]


def transfer_mw(system: System, sending: object, receiving: object) -> float:
    """What enters the ties between two areas at the sending ends. With no tie, all that the sender exports."""
    line, ends = system.Line, (system.Line.bus1.v, system.Line.bus2.v)
    sends = [_in_area(system, buses, sending) for buses in ends]
    takes = [_in_area(system, buses, receiving) for buses in ends]
    if not (((sends[0] & takes[1]) | (sends[1] & takes[0])) & (line.u.v != 0)).any():
        takes = [~end for end in sends]
    flow = line.a1.e[sends[0] & takes[1]].sum() + line.a2.e[sends[1] & takes[0]].sum()
    return float(flow) * float(system.config.mva)


def hold_voltages(records: Records, voltage: float) -> Records:
    """The case with every generator's voltage at one set point."""
    held = {
        model: [row | {"v0": voltage} for row in records[model]]
        for model in ("PV", "Slack")
        if model in records
    }
    return records | held


def set_transfer(system: System, target_mw: float, sending: object, receiving: object, source: str) -> None:
    """Move active load from the sending area to the receiving one, in proportion, and solve the power flow."""
    loads = system.PQ
    before = loads.p0.v.copy()
    pattern = np.zeros(loads.n)
    for area, sign in ((sending, -1), (receiving, 1)):
        share = _in_area(system, loads.bus.v, area) * loads.u.v * np.maximum(before, 0)
        if not share.any():
            raise WamError(f"{source}: area {area} has no load to move, so the transfer cannot be set.")
        pattern += sign * share / share.sum() / system.config.mva

    # Losses aside, the ties carry one more megawatt for each one moved; the secant method allows for them.
    moved, slope = 0.0, 1.0
    own = transfer_mw(system, sending, receiving)
    error = own - target_mw
    for _ in range(_MOST_STEPS):
        if abs(error) < _TOLERANCE_MW:
            return
        step = -error / slope
        moved += step
        loads.p0.v[:] = before + moved * pattern
        if (loads.p0.v[pattern != 0] < 0).any() or not _converges(system):
            break
        previous, error = error, transfer_mw(system, sending, receiving) - target_mw
        slope = (error - previous) / step
        if slope <= 0:
            break
    raise WamError(
        f"{source}: no power flow carries {target_mw:g} MW from area {sending} to area {receiving}. "
        f"Choose a transfer nearer to the case's own, {own:.0f} MW."
    )


def _in_area(system: System, buses: list[object], area: object) -> Bools:
    area_of = dict(zip(system.Bus.idx.v, system.Bus.area.v, strict=True))
    return np.array([area_of[bus] == area for bus in buses], dtype=bool)
