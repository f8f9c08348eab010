"""A case's units, branches and loads, under the names that users give them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wam.grid.records import Idx, Records, dc_terminals, wam_settings

if TYPE_CHECKING:
    from wam.grid.andes_adapter.system import System

INFINITE_INERTIA = 1e8
"""The M of an infinite bus, in s."""


@dataclass(frozen=True)
class Unit:
    """A generating unit in service, with the ANDES idx of each of its parts."""

    name: str
    bus: Idx
    static: Idx
    machine: Idx | None
    exciter: Idx | None
    converter: Idx | None
    infinite: bool


@dataclass(frozen=True)
class Branch:
    idx: Idx
    from_bus: Idx
    to_bus: Idx
    circuit: str
    in_service: bool


@dataclass(frozen=True)
class Load:
    idx: Idx
    bus: Idx
    mw: float


def in_service(group: Any, *fields: str) -> list[tuple[Any, ...]]:
    """For each device in service of an ANDES group or model, its idx followed by the fields asked for."""
    models = group.models.values() if hasattr(group, "models") else [group]
    return [
        tuple(plain(getattr(model, name).v[i]) for name in ("idx", *fields))
        for model in models
        for i in range(model.n)
        if model.u.v[i] and all(hasattr(model, name) for name in fields)
    ]


def plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def label(value: Any) -> str:
    """A bus number or an ID as it is written: 1, never 1.0."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def name_key(name: object) -> str:
    """A device's name less its case and spaces, which do not tell devices apart."""
    return "".join(label(name).split()).casefold().replace("–", "-")


def line_name(branch: Branch, reverse: bool = False) -> str:
    ends = (branch.to_bus, branch.from_bus) if reverse else (branch.from_bus, branch.to_bus)
    return f"{label(ends[0])}-{label(ends[1])}:{branch.circuit}"


def connected_parts(buses: Iterable[Idx], links: Iterable[tuple[Any, Any]]) -> list[set[Idx]]:
    """Group the buses into the sets that these pairs of buses connect."""
    neighbours = defaultdict(list)
    for near, far in links:
        neighbours[near].append(far)
        neighbours[far].append(near)
    parts: list[set[Idx]] = []
    for first in buses:
        if not any(first in part for part in parts):
            part = edge = {first}
            while edge := {far for bus in edge for far in neighbours[bus]} - part:
                part |= edge
            parts.append(part)
    return parts


def find_units(system: System, records: Records) -> tuple[Unit, ...]:
    """List the units in service. Call this before initialisation, which switches static generators off."""
    machines = {gen: idx for idx, gen in in_service(system.SynGen, "gen")}
    infinite = {idx for idx, inertia in in_service(system.SynGen, "M") if inertia > INFINITE_INERTIA / 1e3}
    exciters = {syn: idx for idx, syn in in_service(system.Exciter, "syn")}
    converters = {gen: idx for group in (system.DG, system.RenGen) for idx, gen in in_service(group, "gen")}
    by_machine = wam_settings(records).get("unit_names") == "machines"
    statics = in_service(system.StaticGen, "bus", "subidx")
    ids = identifiers([(bus, subidx) for _, bus, subidx in statics])
    units = []
    for (static, bus, _), identifier in zip(statics, ids, strict=True):
        machine = machines.get(static)
        name = str(machine) if by_machine and machine is not None else f"{label(bus)}_{identifier}"
        parts = (machine, exciters.get(machine), converters.get(static))
        units.append(Unit(name, bus, static, *parts, machine in infinite))
    place = {bus: i for i, bus in enumerate(system.Bus.idx.v)}
    return tuple(sorted(units, key=lambda unit: place[unit.bus]))


def find_branches(system: System, records: Records) -> tuple[Branch, ...]:
    line = system.Line
    ends = [(plain(a), plain(b)) for a, b in zip(line.bus1.v, line.bus2.v, strict=True)]
    given = {row.get("idx"): row.get("circuit") for row in records.get("_circuits", ())}
    circuits = identifiers([(frozenset(e), given.get(idx)) for e, idx in zip(ends, line.idx.v, strict=True)])
    return tuple(
        Branch(plain(idx), *buses, circuit, bool(on))
        for idx, buses, circuit, on in zip(line.idx.v, ends, circuits, line.u.v, strict=True)
    )


def find_loads(system: System, records: Records) -> tuple[Load, ...]:
    mva, terminals = float(system.config.mva), dc_terminals(records)
    loads = in_service(system.PQ, "bus", "p0")
    return tuple(Load(idx, bus, power * mva) for idx, bus, power in loads if idx not in terminals)


def identifiers(devices: list[tuple[Any, Any]]) -> list[str]:
    """Give each (place, ID) pair a unique ID: its own if no other at that place has it, or else a free number."""
    given = [(place, "" if name is None or name != name else label(name)) for place, name in devices]
    taken = Counter(given)
    names = []
    for place, name in given:
        if not name or taken[place, name] > 1:
            name = next(str(n) for n in range(1, len(given) * 2 + 2) if not taken[place, str(n)])
            taken[place, name] = 1
        names.append(name)
    return names
