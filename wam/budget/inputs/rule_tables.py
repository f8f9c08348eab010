"""Reads rules from a site's columns, and from the tables of settings, years, limits and alternatives."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from wam.budget.constraints.rules import (
    Alternatives,
    Deadline,
    GroupLimit,
    Prerequisite,
    Rule,
    Rules,
    SiteRule,
)
from wam.budget.inputs import aliases, cells
from wam.budget.inputs.aliases import key, tidy
from wam.budget.inputs.cells import SiteNames
from wam.budget.inputs.periods import in_years
from wam.budget.inputs.site_table import SiteCell, SiteTable, fact
from wam.core.errors import Advice, InputError, Setting, listing, suggestion
from wam.tables import Table

Groups = Mapping[str, Mapping[str, list[str]]]
"""For each column such as "region", the sites of each of its values."""

_UNPRICED = ("n/a", "N/A", "N/a", "na", "NA")  # No rule elsewhere, but as a cost it would allow any sum.
_SIDES: dict[str, tuple[Literal["floor", "cap"], Literal["money", "share", "count"]]] = {
    "minimum": ("floor", "money"),
    "maximum": ("cap", "money"),
    "min share": ("floor", "share"),
    "max share": ("cap", "share"),
    "min sites": ("floor", "count"),
    "max sites": ("cap", "count"),
}


@dataclass
class StatedValues:
    """Named values, each with its place unless it was an argument. One that is stated twice must agree."""

    values: dict[str, Any] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)

    def state(self, name: str, value: object, place: str) -> None:
        is_new = name not in self.values
        if self.values.setdefault(name, value) != value:
            first, second = (f"{v:,.15g}" if isinstance(v, float) else v for v in (self.values[name], value))
            earlier = self.places.get(name) or Setting(name.replace(" ", "_"))
            cure = ". Make them agree, or state it once."
            raise InputError(place, f"{name} is {second} here, but {first} in ", earlier, cure)
        if is_new:
            self.places[name] = place


def read_settings(table: Table, settings: StatedValues) -> None:
    """Read settings whose names run down the first column, or across the top of a single row."""
    if len(table) == 1 and all(map(aliases.SETTINGS.get, table.columns)):
        for column, name in enumerate(table.columns):
            _state(settings, name, table, 0, column)
        return
    columns = cells.known_columns(table, aliases.SETTING_COLUMNS)
    if aliases.SETTINGS.get(table.columns[0]):  # There is no header, so the first setting was taken for one.
        columns_below = ([name, *table.texts(column)] for column, name in enumerate(table.columns))
        table = replace(table, cells=list(columns_below), lines=np.r_[table.lines[0] - 1, table.lines])
    else:
        cells.refuse_other_columns(table, aliases.SETTING_COLUMNS)
    if len(table.columns) < 2:
        raise InputError(table.source, "settings need two columns, 'setting' and 'value'.")
    for row, name in enumerate(table.texts(columns.get("setting", 0))):
        _state(settings, name, table, row, columns.get("value", 1))


def _state(settings: StatedValues, label: str, table: Table, row: int, column: int) -> None:
    place, text = table.place(row), table.texts(column)[row]
    if (name := aliases.SETTINGS.get(label)) is None:
        raise InputError(place, f"'{label}' is not a setting. {aliases.SETTINGS.hint(label)}")
    if cells.is_empty(text):
        return
    value: object
    if words := {"direction": aliases.DIRECTIONS, "figures": aliases.FIGURES}.get(name):
        if (value := words.get(text)) is None:
            raise InputError(place, f"'{text}' is no choice of {name}. {words.hint(text)}")
    elif name == "currency":
        value = tidy(text)
    else:
        value = number = cells.figure(table, row, column)
        if name == "max sites":
            value = cells.count(number, place)
        elif name in ("total", "voll", "loss value"):
            value = cells.money(number, text, label, place) * (1000 if "kwh" in key(label) else 1)
        elif name in aliases.FACTS:
            value = fact(name, SiteCell("", text, number, label, place))
        elif name in ("min share", "max share", "discount rate") or "%" in label:
            value = cells.share(number, text, label, place)
    settings.state(name, value, place)


def read_years(table: Table, totals: StatedValues, hours: StatedValues) -> None:
    cells.refuse_other_columns(table, aliases.YEAR_COLUMNS)
    columns = cells.known_columns(table, aliases.YEAR_COLUMNS)
    seen = set()
    for row, year in enumerate(map(tidy, table.texts(columns["year"]))):
        if aliases.SUMMARY_ROW.fullmatch(year):
            continue
        if not year or year in seen:
            raise InputError(table.place(row), "the year is blank or repeated. Give each year one row.")
        seen.add(year)
        if (column := columns.get("total")) is not None:
            place, text = table.place(row, column), table.texts(column)[row]
            if cells.is_empty(text):
                raise InputError(place, f"{year} has no total. Give one, or remove the row.")
            money = cells.money(cells.figure(table, row, column), text, table.columns[column], place)
            totals.state(year, money, place)
        if (column := columns.get("crew hours")) is not None and not cells.is_empty(table.texts(column)[row]):
            hours.state(year, cells.figure(table, row, column), table.place(row, column))


def read_limits(table: Table, groups: Groups, total: float | None, used: set[str]) -> Iterator[Rule]:
    """Read floors and caps on groups, each named under 'group' or under its column's header, such as 'region'."""
    columns = cells.known_columns(table, aliases.LIMIT_COLUMNS)
    by_header = {c: by for c, header in enumerate(table.columns) if (by := group_column(header)) in groups}
    by_header = {c: by for c, by in by_header.items() if c not in columns.values()}
    if not by_header and "group" not in columns:
        known = listing(groups) or "they have none, so add one such as region"
        cure = f"Head one 'group', or as a column of the sites is headed ({known})."
        raise InputError(table.source, f"no column names the groups. {cure}")
    cells.refuse_other_columns(table, aliases.LIMIT_COLUMNS, list(by_header))
    texts = [table.texts(column) for column in range(len(table.columns))]
    for row in range(len(table)):
        said = {meaning: texts[column][row] for meaning, column in columns.items()}
        asked = [(by, texts[column][row]) for column, by in by_header.items() if texts[column][row]]
        asked += [(group_column(said.get("by", "")), said["group"])] if said.get("group") else []
        if not asked:
            raise InputError(table.place(row), "the limit names no group. Name one, or remove the row.")
        found = [_members(groups, by, name, table.place(row), used) for by, name in asked]
        members, name = tuple(sorted(set.intersection(*found))), ", ".join(tidy(name) for _, name in asked)
        year = None if cells.is_empty(said.get("year", "")) or key(said["year"]) == "all" else said["year"]
        for meaning, (side, measure) in _SIDES.items():
            if cells.is_empty(text := said.get(meaning, "")):
                continue
            column = columns[meaning]
            header, place = table.columns[column], table.place(row, column)
            amount = cells.figure(table, row, column)
            if measure == "share" or "%" in text:
                measure, amount = "share", cells.share(amount, text, header, place)
            elif measure == "money":
                amount = cells.money(amount, text, header, place, total)
            yield GroupLimit(name, members, side, amount, measure, year, where=table.place(row))


def group_column(header: str) -> str:
    return aliases.SITE_COLUMNS.get(header) or aliases.plain(header)


def _members(groups: Groups, by: str, name: str, place: str, used: set[str]) -> set[str]:
    if by and by not in groups:
        raise InputError(place, f"the sites have no column '{by}'. {suggestion(by, groups)}")
    searched = [by] if by else list(groups)
    found = [column for column in searched if key(name) in groups[column]]
    if not found:
        known = [value for column in searched for value in groups[column]]
        cure = suggestion(name, known) if known else "Give the sites a column such as 'region'."
        raise InputError(place, f"no site is in the group '{name}'. {cure}")
    if len(found) > 1:
        raise InputError(place, f"'{name}' is under both {' and '.join(found)}. Say which in a column 'by'.")
    used.add(found[0])
    return set(groups[found[0]][key(name)])


def read_alternatives(table: Table, names: SiteNames) -> Iterator[Rule]:
    """Read sets of alternatives: a row for each set, or the columns 'group' and 'site' with a row for each member."""
    meanings = [aliases.LIMIT_COLUMNS.get(header) or group_column(header) for header in table.columns]
    if any(header in names for header in table.columns):
        raise InputError(table.source, "the first row names sites. Put a header above it: site 1, site 2.")
    label = next((c for c, m in enumerate(meanings) if m in ("group", "set", "alternative group")), None)
    listed = [c for c, h in enumerate(table.columns) if c != label and h[:1] != "#"]
    listed = [column for column in listed if meanings[column] != "notes"]
    if not listed and label is not None:
        listed, label = [label], None
    texts = [table.texts(column) for column in range(len(table.columns))]
    sets: dict[str | int, list[tuple[str, str]]] = defaultdict(list)
    for row in range(len(table)):
        members = sets[(label is not None and key(texts[label][row])) or row]
        for column in listed:
            found = names.several(texts[column][row], table.place(row, column))
            members += [(site, table.place(row)) for site in found]
    return (_alternatives(members) for members in sets.values() if members)


def _alternatives(members: list[tuple[str, str]]) -> Alternatives:
    sites, place = tuple(sorted({site for site, _ in members})), members[0][1]
    if len(sites) < 2:
        cure = "Check the spelling of their group, or add the others."
        raise InputError(place, f"'{sites[0]}' is the only site among these alternatives. {cure}")
    return Alternatives(sites, where=place)


def read_site_rules(site_table: SiteTable, names: SiteNames, rules: Rules) -> Iterator[Rule]:
    """Read the rules in the columns of a table of sites, except for crew hours."""
    total = rules.money or None

    def column(meaning: str, numeric: bool = False, repeats: bool = False) -> Iterator[SiteCell]:
        named = names if meaning in ("needs", "alternative to") else _UNPRICED if meaning == "cost" else ()
        return site_table.cells(site_table.columns.get(meaning), numeric, repeats, named)

    def ticked(meaning: str) -> list[SiteCell]:
        return [cell for cell in column(meaning) if cells.flag(cell.text, cell.place)]

    def money(cell: SiteCell) -> float:
        return cells.money(cell.value, cell.text, cell.header, cell.place, total)

    yield from (SiteRule(cell.site, "mandatory", where=cell.place) for cell in ticked("mandatory"))
    yield from (SiteRule(cell.site, "barred", where=cell.place) for cell in ticked("barred"))
    bounds: tuple[Literal["minimum", "maximum"], ...] = ("minimum", "maximum")
    for bound in bounds:
        yield from (SiteRule(cell.site, bound, money(cell), where=cell.place) for cell in column(bound, True))
        for cell in column(f"{bound[:3]} share", True):
            if total is None:
                raise InputError(cell.place, Advice("one site's own share needs a total. Give {total}."))
            part = cells.share(cell.value, cell.text, cell.header, cell.place)
            yield SiteRule(cell.site, bound, part * total, where=cell.place)

    for cell in column("maximum per year", True):
        for year, _ in rules.years:
            yield GroupLimit(cell.site, (cell.site,), "cap", money(cell), year=year, where=cell.place)
        if not rules.years:
            yield SiteRule(cell.site, "maximum", money(cell), where=cell.place)
    dates = [(cell, meaning) for meaning in ("deadline", "earliest year") for cell in column(meaning)]
    times = in_years(cell.text for cell, _ in dates)
    for cell, meaning in dates:
        if not times[cell.text] > 1:
            raise InputError(cell.place, f"'{cell.text}' is no year or date. Write it as 2028.")
        yield Deadline(cell.site, str(int(times[cell.text])), meaning != "deadline", where=cell.place)

    whole = {cell.site: cell for cell in ticked("all or nothing")}
    for cell in column("cost", True):
        divisible = "all or nothing" in site_table.columns and not whole.pop(cell.site, None)
        yield SiteRule(cell.site, "maximum" if divisible else "cost", money(cell), where=cell.place)
    for cell in whole.values():
        raise InputError(cell.place, f"'{cell.site}' is all or nothing, but has no 'cost'. Give it one.")

    needs = column("needs", repeats=True)
    pairs = {(c.site, other): c.place for c in needs for other in names.several(c.text, c.place)}
    yield from (Prerequisite(site, other, where=place) for (site, other), place in pairs.items())
    sets: dict[object, list[tuple[str, str]]] = defaultdict(list)
    grouped = list(column("alternative group"))
    # Under the bare header "alternative", planners write either a label or the other site's name.
    name_sites = all(cell.text in names and key(cell.text) != key(cell.site) for cell in grouped)
    for cell in () if name_sites else grouped:
        sets[key(cell.text)].append((cell.site, cell.place))
    for cell in (*column("alternative to", repeats=True), *(grouped if name_sites else ())):
        for other in names.several(cell.text, cell.place):
            sets[frozenset((cell.site, other))] += [(cell.site, cell.place), (other, cell.place)]
    yield from map(_alternatives, sets.values())
