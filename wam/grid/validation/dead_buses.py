"""Removes disconnected buses. ANDES would keep their devices running on a frozen voltage."""

from typing import Any

from wam.core.errors import CaseError
from wam.grid.andes_adapter.library import PREFIX
from wam.grid.andes_adapter.system import System
from wam.grid.inventory import label
from wam.grid.records import Records, Row
from wam.grid.validation.findings import Findings

BRANCH_ENDS = {
    "Line": ("bus1", "bus2"),
    "Jumper": ("bus1", "bus2"),
    "Fortescue": ("bus", "busa", "busb", "busc"),
}
_UNDECLARED_OWNERS = {
    "bus": "Bus",
    "rego": "RenGovernor",
    "rea": "RenAerodynamics",
    "rep": "RenPitch",
    "dev": "DG",
}
"""The model or group that a parameter refers to, where ANDES does not declare it."""


def remove_dead_buses(records: Records, catalogue: System, findings: Findings, source: str) -> Records:
    """Remove the buses that are off or have no branch in service, and every device that depends on them."""
    buses = records.get("Bus", [])
    if not all(isinstance(row.get("idx"), int | float | str) for row in buses):
        return records  # ANDES numbers such buses itself.
    off = {row["idx"] for row in buses if not row.get("u", 1)}
    connected: set[Any] = set()
    for name, keys in BRANCH_ENDS.items():
        for row in records.get(name, ()):
            ends = {_hashable(row.get(key)) for key in keys}
            if row.get("u", 1) and not ends & off:
                connected |= ends
    if not connected <= {row["idx"] for row in buses}:
        return records  # Building it will name the branch whose bus is missing.
    dead = [row["idx"] for row in buses if row["idx"] not in connected]
    if len(dead) == len(buses):
        raise CaseError(f"{source}: no branch is in service. A case needs at least two connected buses.")
    for bus in dead:
        findings.add(
            "switched off", "Buses that are out of service, or have no branch in service", label(bus)
        )

    kept = records | {"Bus": [row for row in buses if row["idx"] in connected]}
    kept, removed = remove_dependants(
        kept, {(owner, bus) for bus in dead for owner in ("Bus", "ACNode")}, catalogue
    )
    for name, row in removed:
        if row.get("u", 1):
            # A library model's idx holds its name already.
            device = f"{'' if name.startswith(PREFIX) else name} {label(row.get('idx', ''))}".strip()
            findings.add("switched off", "The devices on those buses", device)
    return kept


def remove_dependants(
    records: Records, gone: set[tuple[str, Any]], catalogue: System
) -> tuple[Records, list[tuple[str, Row]]]:
    """Remove all that depends on some devices, each given by its model or group and its idx.

    Returns the records that are left, and each removed row with its model.
    """
    kept, removed = dict(records), []
    while gone:
        parents, gone = gone, set()
        for name in [name for name in kept if name in catalogue.models]:
            model, rows, kept[name] = catalogue.models[name], kept[name], []
            for row in rows:
                if _needs(model, row, parents):
                    removed.append((name, row))
                    if "idx" in row:
                        gone |= {(owner, _hashable(row["idx"])) for owner in (name, model.group)}
                elif ("SynGen", _hashable(row.get("syn2"))) in parents:
                    # A cross-compound turbine goes on driving its first machine.
                    kept[name].append({key: value for key, value in row.items() if key != "syn2"})
                else:
                    kept[name].append(row)
    return {name: rows for name, rows in kept.items() if rows}, removed


def _needs(model: Any, row: Row, parents: set[tuple[str, Any]]) -> bool:
    return any(
        (link.model or _UNDECLARED_OWNERS.get(key), _hashable(row.get(key))) in parents
        for key, link in model.idx_params.items()
        if link.status_parent or link.get_property("mandatory")
    )


def _hashable(idx: Any) -> Any:
    return str(idx) if isinstance(idx, list) else idx
