"""Takes generating units out of service, and has the others pick up their power."""

from collections.abc import Collection

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import SettingError, listing
from wam.grid.andes_adapter.system import empty_system
from wam.grid.case import Case, system_mva
from wam.grid.dispatch import Source, find_sources, redispatch, rows_by_idx, with_slack
from wam.grid.inventory import Unit, label
from wam.grid.records import Records, Row
from wam.grid.simulation.device_names import Devices
from wam.grid.transfer import move_load
from wam.grid.validation.dead_buses import remove_dependants
from wam.grid.validation.findings import Findings


def take_units_out(
    records: Records, intact: Case, out: Collection[Unit], transfer: float | None, findings: Findings
) -> Records:
    """The records less these units, with the other units of each island redispatched.

    `intact` is the solved case with every unit in service. With a `transfer` to come, load is moved so that the
    ties carry about that already, since the flows that the redispatch alone would give may have no solution.
    """
    sources, slacks = find_sources(intact), rows_by_idx(intact, "Slack")
    if unknown := [unit.name for unit in out if unit.static not in rows_by_idx(intact, "PV", "Slack")]:
        raise SettingError(
            "outages", f"the generator of {listing(unknown)} has no idx. Give it one in the case."
        )
    for unit in out:
        findings.add("switched off", "These units are out of service, as asked", unit.name)
    # A unit with no ID of its own is numbered within its bus, and must keep that number.
    changes: dict[object, Row] = {
        unit.static: {"subidx": unit.name.removeprefix(prefix)}
        for unit in intact.units
        if unit.name.startswith(prefix := f"{label(unit.bus)}_")
    }
    rises = {source.unit: -source.output for source in sources if source.unit in out}
    for island in Devices(intact).islands():
        here = [source for source in sources if source.unit.bus in island]
        lost, left = ([source for source in here if (source.unit in out) == gone] for gone in (True, False))
        if not lost:
            continue
        if not (leaders := [source for source in left if source.unit.converter is None]):
            names = listing(source.unit.name for source in lost)
            raise SettingError(
                "outages", f"without {names}, no machine would be left running. Take fewer out."
            )
        outputs = _pick_up(left, sum(source.output for source in lost), findings)
        for source, output in zip(left, outputs.tolist(), strict=True):
            rises[source.unit] = output - source.output
            changes.setdefault(source.unit.static, {})["p0"] = output / system_mva(intact)
        if not any(source.unit.static in slacks for source in left):
            # The slack unit takes the change in the losses, so it needs room.
            slack = max(leaders, key=lambda source: (source.capacity - source.output, source.capacity)).unit
            records = with_slack(records, slack)
            findings.add("power flow", "The slack unit is out, and its place is taken by", slack.name)
    if transfer is not None and intact.areas and intact.transfer_mw is not None:
        area_of = {row["idx"]: row.get("area") for row in records["Bus"]}
        sent, received = (sum(mw for u, mw in rises.items() if area_of[u.bus] == a) for a in intact.areas)
        expected = intact.transfer_mw + (sent - received) / 2
        records = move_load(records, intact.areas, (transfer - expected) / system_mva(intact))
    statics = {unit.static for unit in out}
    records = records | {
        model: [row | changes.get(row.get("idx"), {}) for row in rows if row.get("idx") not in statics]
        for model, rows in records.items()
        if model in ("PV", "Slack")
    }
    return remove_dependants(records, {("StaticGen", idx) for idx in statics}, empty_system(records))[0]


def _pick_up(sources: list[Source], lost: float, findings: Findings) -> Floats:
    """Share lost power in proportion to headroom. What no headroom covers goes to the machines by their size."""
    output, capacity = np.array([(source.output, source.capacity) for source in sources]).T
    short = max(lost - (capacity - output).sum(), 0.0)
    outputs = redispatch(sources, output.sum() + lost - short)
    how = "headroom" if lost >= 0 else "output"
    findings.add(
        "power flow", f"The other units make up the change, in proportion to their {how}", f"{lost:,.0f} MW"
    )
    if short:
        sizes = capacity.clip(0) * [source.unit.converter is None for source in sources]
        outputs += short * sizes / (sizes.sum() or 1.0)
        findings.add(
            "power flow",
            "The reserve falls short, so the machines pass their capacity by",
            f"{short:,.0f} MW",
        )
    return outputs
