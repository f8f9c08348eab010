"""The power flow, and moving load between two areas until the ties carry a chosen transfer."""

import numpy as np

from wam.arrays import Bools
from wam.errors import WamError
from wam.grid.andes_system import System
from wam.grid.records import Records

_TOLERANCE_MW = 1e-4
_MOST_STEPS = 30


def solve_power_flow(system: System, source: str) -> None:
    if not system.PFlow.run():
        raise WamError(
            f"{source}: the power flow does not converge. Check the loads, dispatch and impedances."
        )


def areas_of(system: System) -> list[object]:
    return sorted({area for area in system.Bus.area.v if area is not None}, key=str)


def transfer_mw(system: System, sending: object, receiving: object) -> float:
    """The power that enters the lines between two areas, at the sending area's ends."""
    line = system.Line
    forward = _in_area(system, line.bus1.v, sending) & _in_area(system, line.bus2.v, receiving)
    backward = _in_area(system, line.bus2.v, sending) & _in_area(system, line.bus1.v, receiving)
    return float(line.a1.e[forward].sum() + line.a2.e[backward].sum()) * float(system.config.mva)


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
    error = transfer_mw(system, sending, receiving) - target_mw
    for _ in range(_MOST_STEPS):
        if abs(error) < _TOLERANCE_MW:
            return
        step = -error / slope
        moved += step
        loads.p0.v[:] = before + moved * pattern
        if (loads.p0.v[pattern != 0] < 0).any() or not system.PFlow.run():
            break
        previous, error = error, transfer_mw(system, sending, receiving) - target_mw
        slope = (error - previous) / step
    raise WamError(
        f"{source}: no power flow carries {target_mw:g} MW from area {sending} to area {receiving}. "
        "Choose a smaller transfer."
    )


def _in_area(system: System, buses: list[object], area: object) -> Bools:
    area_of = dict(zip(system.Bus.idx.v, system.Bus.area.v, strict=True))
    return np.array([area_of[bus] == area for bus in buses], dtype=bool)
