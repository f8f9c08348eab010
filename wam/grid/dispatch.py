"""Each unit's output and capacity, and how the units share a change in demand."""

import math
from typing import NamedTuple

import numpy as np

from wam.core.arrays import Floats
from wam.grid.andes_adapter.system import empty_system
from wam.grid.case import Case, system_mva
from wam.grid.inventory import Unit
from wam.grid.records import Idx, Records, Row


class Source(NamedTuple):
    unit: Unit
    output: float
    capacity: float
    """The output and the capacity are in MW."""


def rows_by_idx(case: Case, *models: str) -> dict[Idx, Row]:
    return {row["idx"]: row for model in models for row in case.records.get(model, ()) if "idx" in row}


def find_sources(case: Case) -> list[Source]:
    """Each unit's output and capacity.

    A machine's capacity is the lower of its rating and its Pmax. Converters and condensers have no reserve.
    """
    mva, statics, slacks = system_mva(case), rows_by_idx(case, "PV", "Slack"), rows_by_idx(case, "Slack")
    machines = rows_by_idx(case, *empty_system(case.records).SynGen.models)
    outputs = {unit: statics.get(unit.static, {}).get("p0", 0.0) * mva for unit in case.units}
    swinging = [unit for unit in case.units if unit.static in slacks]
    unscheduled = case.power_flow.generation_mw - sum(outputs.values())
    sources = []
    for unit, output in outputs.items():
        output += unscheduled / len(swinging) if unit in swinging else 0.0
        static = statics.get(unit.static, {})
        rating = (static if unit.machine is None else machines.get(unit.machine, static)).get("Sn", mva)
        capacity = min(rating, static.get("pmax", math.inf) * mva)
        if unit.infinite:
            capacity = 1e3 * case.power_flow.load_mw
        elif unit.converter is not None or (output <= 0 and unit not in swinging):
            capacity = output
        sources.append(Source(unit, output, max(capacity, output)))
    return sources


def redispatch(sources: list[Source], demand: float) -> Floats:
    """The outputs that meet a demand. A rise is shared in proportion to headroom, and a fall to output."""
    output, capacity = np.array([(source.output, source.capacity) for source in sources]).T
    change = demand - output.sum()
    room = capacity - output if change > 0 else output.clip(0)
    dispatch: Floats = output + room * change / (room.sum() or 1.0)
    return dispatch


def with_slack(records: Records, unit: Unit) -> Records:
    """The records with this unit made a slack unit, at the angle that its bus has in them."""
    angle = next(row.get("a0", 0.0) for row in records["Bus"] if row.get("idx") == unit.bus)
    promoted = [row | {"a0": angle} for row in records["PV"] if row.get("idx") == unit.static]
    others = [row for row in records["PV"] if row.get("idx") != unit.static]
    return records | {"Slack": [*records.get("Slack", ()), *promoted], "PV": others}
