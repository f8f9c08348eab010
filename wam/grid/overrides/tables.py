"""Finds the parts in a case's tables, under the names that the loaded case will give their devices."""

from collections.abc import Iterator
from typing import Any

from wam.grid.andes_adapter.library import PREFIX
from wam.grid.andes_adapter.system import System
from wam.grid.inventory import identifiers, label
from wam.grid.overrides.matching import Overrides
from wam.grid.overrides.parts import USE_OUTAGE, Part, dynamic_part, power_flow_parameters
from wam.grid.records import Records, Row, setting, wam_settings

_PARENTS = {
    "gen": "StaticGen", "pq": "StaticLoad", "syn": "SynGen", "avr": "Exciter", "reg": "RenGen",
    "ree": "RenExciter", "rego": "RenGovernor", "rea": "RenAerodynamics", "rep": "RenPitch",
}  # fmt: skip
"""The links that lead from a dynamic model towards its unit or load, and the group that each points into."""
_POWER_FLOW = ("Bus", "PV", "Slack", "PQ", "Shunt", "Line")
_SLACK = "the power flow finds the slack unit's output. Change the loads or the other units."
_Names = tuple[str, tuple[str, ...]]


def override_tables(records: Records, overrides: Overrides, catalogue: System | None = None) -> None:
    """Override the rows in place. An ANDES case needs a `catalogue`, and a raw file's network has none."""
    tables = _Tables(records, catalogue)
    for part in (*tables.power_flow_parts(), *tables.dynamic_parts()):
        overrides.apply(part)
    held = overrides.held_voltages  # The units of a plant hold its voltage together.
    for row in (row for model in ("PV", "Slack") for row in records.get(model, ())):
        row |= {"v0": held[row["bus"]]} if row.get("bus") in held else {}
    if "_set_points" in records:
        records["_set_points"] = [row for row in records["_set_points"] if row["bus"] not in held]


class _Tables:
    def __init__(self, records: Records, catalogue: System | None) -> None:
        self._records, self._catalogue = records, catalogue
        self._mva = float(setting(records, "System", "mva") or 100)
        self._bus_names = {label(bus.get("idx")): label(bus.get("name", "")) for bus in records["Bus"]}
        self._models: list[tuple[str, Any]] = [
            (name, model)
            for name in records
            if catalogue
            and (model := catalogue.models.get(name, catalogue.model_aliases.get(name))) is not None
        ]
        self._rows = {(m.group, label(r.get("idx"))): r for name, m in self._models for r in records[name]}
        self._owners: dict[tuple[str, str], _Names] = {}

    def power_flow_parts(self) -> Iterator[Part]:
        for row in self._records["Bus"]:
            yield self._part("bus", row, (label(row.get("idx")), self._at(row.get("idx"))))
        yield from self._generators()
        load_ids = {row["pq"]: row["id"] for row in self._records.get("_loads", ())}
        for kind, model in (("load", "PQ"), ("shunt", "Shunt")):
            rows = self._records.get(model, [])
            ids = identifiers([(label(row.get("bus")), load_ids.get(row.get("idx"))) for row in rows])
            for row, identifier in zip(rows, ids, strict=True):
                names = f"{label(row.get('bus'))}_{identifier}", (*self._at(row.get("bus")), *_own_idx(row))
                if kind == "load":
                    self._owners["StaticLoad", label(row.get("idx"))] = names
                yield self._part(kind, row, names)
        yield from self._lines()

    def dynamic_parts(self) -> Iterator[Part]:
        """The dynamic models of an ANDES case. List the power flow's parts first, since they name these."""
        for name, model in self._models:
            defaults = {
                key: parameter.default or 0.0
                for key, parameter in model.num_params.items()
                if key not in model.params_ext and parameter.iconvert is None
            }
            for row in self._records[name] if model.class_name not in _POWER_FLOW else ():
                if owner := self._owner(row):
                    device, aliases = owner
                    kind = model.class_name.removeprefix(PREFIX)
                    yield dynamic_part(kind, model.group, defaults, row, device, (*aliases, *_own_idx(row)))

    def _generators(self) -> Iterator[Part]:
        slacks = self._records.get("Slack", [])
        rows = [row for row in (*self._records.get("PV", ()), *slacks) if row.get("u", 1)]
        machines = {
            label(row.get("gen")): idx
            for (group, idx), row in self._rows.items()
            if group == "SynGen" and wam_settings(self._records).get("unit_names") == "machines"
        }
        ids = identifiers([(label(row.get("bus")), row.get("subidx")) for row in rows])
        for row, identifier in zip(rows, ids, strict=True):
            static, usual = label(row.get("idx")), f"{label(row.get('bus'))}_{identifier}"
            names = self._owners["StaticGen", static] = machines.get(static, usual), self._at(row.get("bus"))
            parameters = power_flow_parameters("generator", self._mva, self._catalogue is None)
            fixed = dict.fromkeys(("status", "u"), USE_OUTAGE)
            if row in slacks:
                fixed |= {key: _SLACK for key, parameter in parameters.items() if parameter.field == "p0"}
                parameters = {key: parameter for key, parameter in parameters.items() if key not in fixed}
            yield Part(*names, ("generator", "gen"), parameters, row, fixed, in_power_flow=True)

    def _lines(self) -> Iterator[Part]:
        rows = self._records.get("Line", [])
        given = {row.get("idx"): row.get("circuit") for row in self._records.get("_circuits", ())}
        ends = [(label(row.get("bus1")), label(row.get("bus2"))) for row in rows]
        circuits = identifiers(
            [(frozenset(e), given.get(r.get("idx"))) for e, r in zip(ends, rows, strict=True)]
        )
        for row, (near, far), circuit in zip(rows, ends, circuits, strict=True):
            aliases = (f"{far}-{near}:{circuit}", f"{near}-{far}", f"{far}-{near}", *_own_idx(row))
            yield self._part("line", row, (f"{near}-{far}:{circuit}", aliases), "transformer", "branch")

    def _part(self, kind: str, row: Row, names: _Names, *other_kinds: str) -> Part:
        mva = row["Sn"] if kind == "shunt" and isinstance(row.get("Sn"), int | float) else self._mva
        parameters = power_flow_parameters(kind, mva, self._catalogue is None)
        return Part(*names, (kind, *other_kinds), parameters, row, in_power_flow=True)

    def _at(self, bus: object) -> tuple[str, ...]:
        """The names by which a device goes if it is the only one of its kind at its bus."""
        return label(bus), self._bus_names.get(label(bus), "")

    def _owner(self, row: Row) -> _Names | None:
        """The names of the unit or load that a row belongs to, or else its own. None if that is not in service."""
        for link, group in _PARENTS.items():
            if link in row:
                parent = group, label(row[link])
                if group.startswith("Static"):
                    return self._owners.get(parent)
                return self._owner(self._rows[parent]) if self._rows.get(parent, row) is not row else None
        return label(row.get("idx")), self._at(row.get("bus"))


def _own_idx(row: Row) -> tuple[str, ...]:
    """A row's idx is one of its names, unless it could be taken for a bus."""
    return (row["idx"],) if isinstance(row.get("idx"), str) and not row["idx"].isdigit() else ()
