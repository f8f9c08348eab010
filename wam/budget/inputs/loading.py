"""Loads the sites and their rules from a table, its further sheets, files of rules and the caller's settings."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from wam.budget.assets.register import Register, read_register
from wam.budget.constraints.rules import CrewHours, Deadline, Rule, Rules
from wam.budget.inputs import cells, kinds, rule_tables
from wam.budget.inputs.aliases import FACTS, SITE_COLUMNS, key
from wam.budget.inputs.history import read_history
from wam.budget.inputs.periods import in_order, in_years
from wam.budget.inputs.rule_tables import Groups, StatedValues
from wam.budget.inputs.sheets import Kind, Source, history_and_rules, read_rule_file
from wam.budget.inputs.site_table import SiteTable, make_site_table, name_column, site_rows
from wam.budget.sites import Sites, check_direction
from wam.core.errors import InputError, SettingError, listing
from wam.core.files import existing_file
from wam.tables import Table, read_table

_HORIZON = 30
_HOURS_PER = {"crew hours per unit": 1, "crew hours per 1000": 1000}


class Inputs(NamedTuple):
    sites: Sites
    rules: Rules
    currency: str
    settings: Mapping[str, object]
    """All that were stated, as options or in a file, under their Python names."""
    register: Register | None


def read_inputs(
    table: Source,
    covariance: Source | None,
    rule_files: Sequence[Source],
    options: Mapping[str, object],
    columns: Mapping[str, str] = {},
    asset_types: Source | None = None,
    keep_outliers: bool = False,
) -> Inputs:
    """Read all the inputs.

    `options` holds the settings given as arguments, such as `max_sites`, with None for one not given.
    `columns` maps a meaning, such as "cost", to the header of the table's column that has it.
    """
    notes: list[str] = []
    main, tables = history_and_rules(table, columns, notes)
    for source in rule_files:
        tables += read_rule_file(source, notes)
    settings = StatedValues({name.replace("_", " "): v for name, v in options.items() if v is not None})
    totals, hours = StatedValues(), StatedValues()
    for kind, sheet in tables:
        if kind == "settings":
            rule_tables.read_settings(sheet, settings)
        elif kind == "years":
            rule_tables.read_years(sheet, totals, hours)

    given, years = settings.values, list(totals.values)
    for year in (year for year in years if not any(map(str.isdigit, year))):
        raise InputError(totals.places[year], f"'{year}' holds no number to order it by. Write it as 2027.")
    rules = Rules(
        given.get("max sites"),
        given.get("min share", 0.0),
        given.get("max share", 1.0),
        given.get("total"),
        tuple((years[at], totals.values[years[at]]) for at in in_order(years)),
        given.get("discount rate", 0.0),
        places=tuple((n.replace(" ", "_"), at) for n, at in settings.places.items()),
    )

    main, register = kinds.sites_as_rows(kinds.with_chosen(main, columns)), None
    direction = given.get("direction")
    layout = kinds.kind_of(main, direction) if covariance is None else "moments"
    if layout == "register":
        first = min((int(t) for t in in_years(years).values() if t > 1), default=date.today().year)
        horizon = max(math.ceil(given.get("horizon", _HORIZON)), len(years), 1)
        types = None if asset_types is None else read_table(asset_types)
        register = read_register(main, types, first, len(years) or 1, horizon)
        # The interventions name the rows now, even if a column of sites was chosen.
        main = kinds.with_chosen(register.table, {"site": "site"})
        notes = [*register.notes, *notes]
    elif asset_types is not None:
        raise SettingError("asset_types", f"these go with a register, and {main.source} is not one.")
    implied = {"projects": "benefit", "failures": "loss", "register": "loss"}.get(layout)
    direction = check_direction(direction or implied)
    if implied not in (None, direction):
        raise SettingError("direction", f"{main.source} is read as {layout}, so give {implied} or nothing.")
    if layout == "history":
        sites, site_table = read_history(main, direction, keep_outliers)
    else:
        matrix = None if covariance is None else read_table(covariance)
        explained = given.get("figures") in ("ratio", "return") or "loss value" in given
        sites, site_table = kinds.read_plain(main, layout, direction, matrix, explained)

    names, used = cells.SiteNames(sites.names, main.source), set[str]()
    further = (_site_table(kind, t, names) for kind, t in tables if kind in ("sites", "prerequisites"))
    site_tables, stated = [site_table, *further], list(register.rules if register else ())
    stated += [rule for each in site_tables for rule in rule_tables.read_site_rules(each, names, rules)]
    for kind, sheet in tables:
        if kind == "limits":
            stated += rule_tables.read_limits(sheet, _groups(site_tables), rules.money or None, used)
        elif kind == "alternatives":
            stated += rule_tables.read_alternatives(sheet, names)
    stated = _in_time(stated, [year for year, _ in rules.years[:1]], notes)
    stated += _crew_hours(site_tables, settings, hours, notes)
    notes += _unused(site_tables, used)
    return Inputs(
        replace(sites, notes=(*sites.notes, *notes)),
        _without_folders(replace(rules, stated=tuple(stated)), [table, *rule_files]),
        given.get("currency", ""),
        {name.replace(" ", "_"): value for name, value in given.items()},
        register,
    )


def _in_time(stated: list[Rule], first: list[str], notes: list[str]) -> list[Rule]:
    """Move overdue deadlines to the first plan year. Earliest years are dropped from a plan with no calendar."""
    dated = [rule for rule in stated if isinstance(rule, Deadline)]
    if not any(time > 1 for time in in_years(first).values()) and any(rule.earliest for rule in dated):
        notes.append("The earliest years limit nothing, since the plan has no years such as 2027.")
        stated = [rule for rule in stated if not (isinstance(rule, Deadline) and rule.earliest)]
    moved: dict[Rule, Rule] = {
        r: replace(r, year=first[0]) for r in dated if not r.earliest and r.missed_in(first)
    }
    if overdue := listing(sorted({rule.named[0] for rule in moved})):
        notes.append(f"These are overdue, so their deadline is taken as {first[0]}: {overdue}.")
    return [moved.get(rule, rule) for rule in stated]


def _without_folders(rules: Rules, sources: Sequence[Source]) -> Rules:
    """Remove the folders from the rules' places, since reports quote those places and are passed to other people."""
    paths = [existing_file(source) for source in sources if isinstance(source, str | os.PathLike)]
    names = {f"{path}, ": f"{path.name}, " for path in paths}

    def short(place: str) -> str:
        return next((names[path] + place[len(path) :] for path in names if place.startswith(path)), place)

    stated = tuple(replace(rule, where=short(rule.where)) for rule in rules.stated)
    return replace(rules, stated=stated, places=tuple((name, short(place)) for name, place in rules.places))


def _site_table(kind: Kind, table: Table, names: cells.SiteNames) -> SiteTable:
    """Read a further table of sites, matching its names to those of the history."""
    rows, named = site_rows(table, [], repeats=kind == "prerequisites"), name_column(table)
    rows = {names.one(site, table.place(own[0], named)): own for site, own in rows.items()}
    site_table = make_site_table(table, rows)
    if facts := [table.columns[c] for m, c in site_table.columns.items() if m in ("channel", "bus", *FACTS)]:
        raise InputError(table.source, f"{listing(facts)} must stand beside the history. Move that there.")
    return site_table


def _groups(site_tables: Sequence[SiteTable]) -> Groups:
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for site_table in site_tables:
        fixed = [column for meaning, column in site_table.columns.items() if meaning in ("region", "class")]
        for column in (*fixed, *site_table.others):
            by = rule_tables.group_column(site_table.table.columns[column])
            for cell in site_table.cells(column, repeats=column in site_table.others, names=("NA",)):
                groups[by][key(cell.text)].append(cell.site)
    return dict(groups)


def _unused(site_tables: Sequence[SiteTable], used: set[str]) -> Iterator[str]:
    for index, site_table in enumerate(site_tables):
        table = site_table.table
        idle = [c for c in site_table.others if rule_tables.group_column(table.columns[c]) not in used]
        if idle and index:  # In a table that holds only rules, it can hardly be anything else.
            raise cells.unknown_column(table, idle[0], SITE_COLUMNS)
        if idle:
            headers = sorted(table.columns[column] or f"column {column + 1}" for column in idle)
            yield f"Left out the columns that are neither periods nor rules: {listing(headers)}."


def _crew_hours(
    site_tables: Sequence[SiteTable], settings: StatedValues, yearly: StatedValues, notes: list[str]
) -> list[Rule]:
    per_project, per_money = StatedValues(), StatedValues()
    for site_table in site_tables:
        for cell in site_table.cells(site_table.columns.get("crew hours"), numeric=True):
            per_project.state(cell.site, cell.value, cell.place)
        for meaning, amount in _HOURS_PER.items():
            for cell in site_table.cells(site_table.columns.get(meaning), numeric=True):
                per_money.state(cell.site, cell.value / amount, cell.place)
    caps: list[tuple[str | None, float, str]] = [(y, h, yearly.places[y]) for y, h in yearly.values.items()]
    if "crew hours" in settings.values:
        caps.append((None, settings.values["crew hours"], settings.places["crew hours"]))
    needed = per_project.values or per_money.values
    if caps and not needed:
        cure = "Give the sites a column 'crew hours' or 'crew hours per 1000'."
        raise InputError(caps[0][2], f"crew hours are capped, but no site needs any. {cure}")
    if needed and not caps:
        cause = "no setting or year gives the hours available"
        notes.append(f"The sites' crew hours limit nothing, since {cause}.")
    by_money, by_project = (tuple(sorted(hours.values.items())) for hours in (per_money, per_project))
    return [CrewHours(cap, by_money, by_project, year, where=place) for year, cap, place in caps]
