"""A dyr file's models, joined to the generators of a raw file. Every record is loaded or accounted for."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from wam.core.errors import InputError
from wam.grid.andes_adapter.library import PREFIX
from wam.grid.models import library
from wam.grid.models.diagram import Diagram, Role
from wam.grid.models.loads.static import Load
from wam.grid.overrides import Overrides
from wam.grid.overrides.parts import Part, dynamic_part
from wam.grid.psse.loads import LoadModels
from wam.grid.psse.netting import (
    PLANT_MODEL,
    UNIT_MODEL,
    net_small_generators,
    net_user_generators,
    user_model_name,
)
from wam.grid.psse.raw import unit_name
from wam.grid.psse.text import PsseRecord, read_lines
from wam.grid.records import Records, Row, setting
from wam.grid.validation.findings import CAN_BE_NETTED, Finding, Findings

_EVENTS = {"TOGGLE": "model dev t", "TOGGLER": "model dev t", "FAULT": "bus tf tc xf rf"}
"""ANDES's additions to the format, and their fields."""
_USE_KNOWN = "Replace each lost model by one that docs/models.md lists."
_MATCH_FILES = "Check that the dyr file belongs to the raw file."


def add_dynamics(
    network: Records,
    path: Path,
    net_user_models: bool,
    overrides: Overrides | None = None,
    units_out: Collection[str] = (),
) -> tuple[Records, list[Finding]]:
    """Add a dyr file's models to a network. Those of the units in `units_out` are left out."""
    overrides = overrides or Overrides()
    findings, in_file = Findings(), list(dyr_records(path))
    if not in_file:
        raise InputError(path, "there are no dynamic models in this file.")
    network = net_small_generators(network, in_file, findings)
    if net_user_models:
        network, in_file = net_user_generators(network, in_file, findings)
    dynamics, models = _DyrReader(network, findings, overrides), library()
    dynamics.out = set(units_out)
    by_model = defaultdict(list)
    for record in in_file:
        by_model[record.text(1).upper()].append(record)
    loads = LoadModels(network, findings)
    for model, records in by_model.items():
        if model not in models:
            dynamics.leave_out(model, records)
    for model, diagram in models.items():
        for record in by_model.get(model, ()):
            if issubclass(diagram, Load):
                row, device = _values(model, diagram, record), f"{record.text(0)}_{record.text(2).upper()}"
                with overrides.checking(_part(model, diagram, row, device, (record.text(0),))):
                    _check_values(model, diagram, row, record)
                loads.add(model, diagram, record, row)
            else:
                dynamics.add(model, diagram, record)
    dynamics.link_parts()
    return network | dynamics.records | loads.records(), dynamics.findings.gathered()


def dyr_records(path: Path) -> Iterator[PsseRecord]:
    """A record runs on over lines until a slash."""
    fields: list[str] = []
    start = 0
    for line in read_lines(path):
        if not fields and line.text(0).startswith(("#", "!")):
            continue
        start = start if fields else line.line
        fields += line.fields
        if fields and line.closed:
            record = PsseRecord(path, start, fields)
            if len(fields) < 3 or not record.text(1)[:1].isalpha():
                raise record.error("a dyr record starts with a bus, a model and an ID, as in 101 'GENROU' 1")
            yield record
            fields = []
    if fields:
        raise PsseRecord(path, start, fields).error(
            "the record has no closing slash. Check that the file is whole"
        )


class Links:
    """What a model's record may refer to: its generator, and the buses, branches and units of the case."""

    def __init__(self, reader: "_DyrReader", record: PsseRecord, unit: str) -> None:
        self._reader, self.record, self.unit = reader, record, unit
        self.generator: Row = reader.generators[unit]

    def bus(self, number: float) -> int:
        """The bus of this number, or for 0 the unit's own."""
        bus = int(abs(number)) or self.generator["bus"]
        if bus not in self._reader.buses:
            raise self.record.error(
                f"{self.record.text(1)} measures bus {bus}, which is not in service in the raw file"
            )
        return int(bus)

    def line(self, start: float, end: float, circuit: str) -> Row | None:
        """The branch between two buses, or None if the record names none."""
        if not (start and end):
            return None
        key = frozenset((int(abs(start)), int(abs(end)))), circuit.upper()
        if key not in self._reader.lines:
            raise self.record.error(
                f"{self.record.text(1)} measures branch {start:g}-{end:g}:{circuit}, which the raw file lacks"
            )
        return self._reader.lines[key]

    def part(self, role: Role, unit: str | None = None) -> Row | None:
        """The values of a part of this unit or of another, if it has been read. Parents are read first."""
        return self._reader.parts[unit or self.unit].get(role)

    def note(self, what: str) -> None:
        """Report a change to the record's values."""
        self._reader.findings.add("changed", what, self.unit)


class _DyrReader:
    def __init__(self, network: Records, findings: Findings, overrides: Overrides) -> None:
        self.findings, self._overrides = findings, overrides
        self.out: set[str] = set()
        self.records: Records = {}
        self.generators = {row["idx"]: row for model in ("PV", "Slack") for row in network.get(model, ())}
        self.idle = {row["name"] for row in network.get("_idle", ())}
        self.buses = {row["idx"]: row.get("name", "") for row in network.get("Bus", ())}
        self.hertz = setting(network, "System", "freq")
        circuits = {row["idx"]: row["circuit"] for row in network.get("_circuits", ())}
        self.lines = {
            (frozenset((row["bus1"], row["bus2"])), circuits[row["idx"]]): row
            for row in network.get("Line", ())
        }
        self.parts: defaultdict[str, dict[Role, Row]] = defaultdict(dict)

    def leave_out(self, model: str, records: list[PsseRecord]) -> None:
        for record in records:
            name = f"{record.text(0)}_{record.text(2).upper()}"
            if model in _EVENTS:
                event = dict(zip(_EVENTS[model].split(), record.fields[:1] + record.fields[2:], strict=False))
                self.records.setdefault(model.title(), []).append(event | {"idx": f"(line {record.line})"})
            elif name in self.idle or name in self.out:
                continue
            elif user_model := user_model_name(record):
                place = f"bus {record.text(0)}" if model == PLANT_MODEL else name
                cure = CAN_BE_NETTED if model in (UNIT_MODEL, PLANT_MODEL) else _USE_KNOWN
                self.findings.lose(f"wam has no user model {user_model}, so it is lost from", place, cure)
            else:
                self.findings.lose(f"wam has no {model}, so it is lost from", name, _USE_KNOWN)

    def add(self, model: str, diagram: type[Diagram], record: PsseRecord) -> None:
        name = unit_name(record.whole(0, None), record.text(2))
        if name in self.out:
            return
        if name in self.idle:
            self.findings.add(
                "switched off", "The dynamic models of generators that are out of service", name
            )
            return
        if name not in self.generators:
            self.findings.lose("The raw file has no generator for the dynamic models of", name, _MATCH_FILES)
            return
        row, bus = _values(model, diagram, record), self.generators[name]["bus"]
        with self._overrides.checking(_part(model, diagram, row, name, (str(bus), self.buses[bus]))):
            _check_values(model, diagram, row, record)
            self._connect(model, diagram, row, Links(self, record, name))

    def _connect(self, model: str, diagram: type[Diagram], row: Row, links: Links) -> None:
        name, record, role, parts = links.unit, links.record, diagram.role, self.parts[links.unit]
        row |= {field[1:]: links.bus(row[field[1:]]) for field in diagram.typical() if field.startswith("@")}
        # A machine and a converter are rivals for one place.
        if role in parts or (parts and not role.parent):
            raise record.error(f"generator {name} has a second {role.name}, {model}. Remove one of them")
        if role.parent and role.parent not in parts and role.may_idle:
            what = f"{model} has no {role.parent.name} to act on, so as in PSS/E it has no effect at"
            self.findings.add("switched off", what, name)
            return
        if role.parent and role.parent not in parts:
            self.findings.lose(
                f"{model} has no {role.parent.name} to act on, so it is lost from", name, _USE_KNOWN
            )
            return
        generator = links.generator
        row |= {"idx": f"{model}_{name}", "gen": name, "bus": generator["bus"], "Sn": generator["Sn"]}
        row |= {"Vn": generator["Vn"], "fn": self.hertz}
        diagram.complete(row, links)
        parts[role] = row
        self.records.setdefault(PREFIX + model, []).append(row)

    def link_parts(self) -> None:
        """Give each part of a unit the idx of every other."""
        for parts in self.parts.values():
            for row in parts.values():
                row |= {role.link: other["idx"] for role, other in parts.items() if other is not row}


def _values(model: str, diagram: type[Diagram], record: PsseRecord) -> Row:
    names = list(diagram.typical())
    given = len(record.fields) - 3
    if given != len(names):
        hint = ". Is its closing slash missing" if given > len(names) else ""
        raise record.error(f"{model} takes {len(names)} values, and has {given}{hint}")
    row: Row = {
        name.lstrip("#@"): record.text(at) if name.startswith("#") else record.number(at, None)
        for at, name in enumerate(names, 3)
    }
    return row


def _part(model: str, diagram: type[Diagram], row: Row, device: str, aliases: tuple[str, ...]) -> Part:
    numbers = {name: 0.0 for name, value in row.items() if not isinstance(value, str)}
    return dynamic_part(model, diagram.role.group, numbers, row, device, aliases)


def _check_values(model: str, diagram: type[Diagram], row: Row, record: PsseRecord) -> None:
    for name in diagram.positive.split():
        if (value := sum(row[term] for term in name.split("+"))) <= 0:
            raise record.error(f"{model}'s {name} must be above 0, and is {value:g}")
    for low, high in (pair.split("<=") for pair in diagram.ordered.split()):
        if (row[low] if low in row else float(low)) > (row[high] if high in row else float(high)):
            name, side, bound = (low, "above", high) if low in row else (high, "below", low)
            raise record.error(f"{model}'s {name} must not be {side} {bound}, and is {row[name]:g}")
    for name, first, last in (re.split(r"=|\.\.", choice) for choice in diagram.choices.split()):
        if row[name] not in range(int(first), int(last) + 1):
            raise record.error(
                f"{model}'s {name} must be a whole number from {first} to {last}, and is {row[name]:g}"
            )
