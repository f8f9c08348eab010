"""The user's list of contingencies: names, a table in a file, or a DataFrame."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from wam.core.errors import InputError, SettingError, check_type, listing
from wam.core.files import PathLike
from wam.core.late_imports import pd
from wam.grid.inventory import name_key
from wam.grid.screening.contingency import Contingency, find_tripped, single_outages, two_buses
from wam.grid.simulation.device_names import Blame, Devices
from wam.tables import Layout, read_table

_HEADERS = {
    "name": ("name", "contingency", "outage", "trip"),
    "fault_bus": ("faultbus", "bus"),
    "clearing": ("clearing", "clearings", "clearingtime", "clearingtimes"),
}
"""Each column's spellings, in lower case and with letters alone."""


def list_contingencies(
    devices: Devices,
    named: Iterable[Contingency | str] | str | None,
    table: PathLike | pd.DataFrame | None,
) -> list[Contingency]:
    """The contingencies as the case spells them, each once. With none given, every single outage."""
    check_type(Iterable | Contingency | None, contingencies=named)
    if named is None and table is None:
        return single_outages(devices)
    given = [*_named([named] if isinstance(named, str | Contingency) else () if named is None else named)]
    given += [] if table is None else _read(table)
    if not given:
        raise SettingError("contingencies", "the list is empty. Leave it out to screen every single outage.")
    found = []
    for contingency, blame in given:
        tripped = find_tripped(contingency, devices, blame)
        bus = None if contingency.fault_bus is None and len(tripped.buses) > 1 else tripped.buses[0]
        found.append(replace(contingency, name=tripped.name, fault_bus=bus))
    return list(dict.fromkeys(found))


def _named(items: Iterable[Contingency | str]) -> Iterator[tuple[Contingency, Blame]]:
    for item in items:
        for part in [item] if isinstance(item, Contingency) else filter(str.strip, str(item).split(",")):
            contingency = Contingency.parse(part)
            yield contingency, partial(SettingError, "contingencies", f"'{contingency.name}': ")


def _columns(headers: Sequence[str]) -> dict[str, int]:
    words = [re.sub("[^a-z]", "", header.lower()) for header in headers]
    return {key: words.index(w) for key, known in _HEADERS.items() for w in reversed(known) if w in words}


def _read(source: PathLike | pd.DataFrame) -> list[tuple[Contingency, Blame]]:
    table = read_table(source, Layout(is_header=lambda texts: "name" in _columns(texts)))
    if "name" not in (columns := _columns(table.columns)):
        raise InputError(
            table.source,
            f"a list of contingencies needs the column 'name', and its header is {listing(table.columns)}. "
            "Start it with the line: name. The columns fault_bus and clearing may follow.",
        )
    for at, header in enumerate(table.columns):
        # To pass over a clearing time in cycles or milliseconds would give the wrong verdict.
        if (
            re.search("clear|fault", header, re.I)
            and "critical" not in header.lower()
            and at not in columns.values()
        ):
            raise InputError(
                table.source, f"the column '{header}' is not known. Use fault_bus, or clearing in seconds."
            )
    buses = table.texts(columns["fault_bus"]) if "fault_bus" in columns else [""] * len(table)
    times = table.numbers(columns["clearing"]).tolist() if "clearing" in columns else [math.nan] * len(table)
    found: list[tuple[Contingency, Blame]] = []
    for row, (name, bus, seconds) in enumerate(zip(table.texts(columns["name"]), buses, times, strict=True)):
        typed, blame = Contingency.parse(name), partial(InputError, table.place(row), f"'{name}': ")
        # A column of bus numbers that has gaps is often saved as 8.0.
        given = re.sub(r"^(\d+)[.,]0$", r"\1", bus) or typed.fault_bus
        if typed.fault_bus is not None and name_key(given) != name_key(typed.fault_bus):
            raise blame(two_buses(given))
        found.append((Contingency(typed.name, given, None if math.isnan(seconds) else seconds), blame))
    return found
