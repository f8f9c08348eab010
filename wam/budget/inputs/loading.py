"""Loads the sites and their rules from a table, its further sheets, files of rules and the caller's settings."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from wam.budget.constraints.rules import CrewHours, Rule, Rules
from wam.budget.inputs import cells, rule_tables
from wam.budget.inputs.aliases import SITE_COLUMNS, key
from wam.budget.inputs.history import read_history
from wam.budget.inputs.moments import read_moments
from wam.budget.inputs.rule_tables import Groups, StatedValues
from wam.budget.inputs.sheets import Kind, Source, history_and_rules, read_rule_file
from wam.budget.inputs.site_table import SiteTable, make_site_table, name_column, site_rows
from wam.budget.sites import Sites, check_direction
from wam.core.errors import InputError, listing
from wam.core.files import existing_file
from wam.tables import Table, read_table

if TYPE_CHECKING:
    from wam.budget.assets.register import Register

_FACTS = ("channel", "bus", "failure rate", "repair time")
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
    """
    notes: list[str] = []
    main, tables = history_and_rules(table, notes)
    for source in rule_files:
        tables += read_rule_file(source, notes)
    settings = StatedValues({name.replace("_", " "): v for name, v in options.items() if v is not None})
    totals, hours = StatedValues(), StatedValues()
    for kind, sheet in tables:
        if kind == "settings":
            rule_tables.read_settings(sheet, settings)
        elif kind == "years":
            rule_tables.read_years(sheet, totals, hours)

    given = settings.values
    direction = check_direction(given.get("direction"))
    if covariance is None:
        sites, site_table = read_history(main, direction)
    else:
        sites, site_table = read_moments(main, read_table(covariance), direction)
    rules = Rules(
        given.get("max sites"),
        given.get("min share", 0.0),
        given.get("max share", 1.0),
        given.get("total"),
        tuple(sorted(totals.values.items(), key=lambda year: _in_time(year[0]))),
        given.get("discount rate", 0.0),
        places=tuple((n.replace(" ", "_"), at) for n, at in settings.places.items()),
    )
    _check_years(rules, totals, notes)

    names = cells.SiteNames(sites.names, main.source)
    site_tables = [
        site_table,
        *(_site_table(kind, t, names) for kind, t in tables if kind in ("sites", "prerequisites")),
    ]
    total = rules.money or None
    groups, used = _groups(site_tables), set[str]()
    stated = [
        rule for site_table in site_tables for rule in rule_tables.read_site_rules(site_table, names, total)
    ]
    for kind, sheet in tables:
        if kind == "limits":
            stated += rule_tables.read_limits(sheet, groups, total, used)
        elif kind == "alternatives":
            stated += rule_tables.read_alternatives(sheet, names)
    stated += _crew_hours(site_tables, settings, hours, notes)
    notes += _unused(site_tables, used)
    return Inputs(
        replace(sites, notes=(*sites.notes, *notes)),
        _without_folders(replace(rules, stated=tuple(stated)), [table, *rule_files]),
        given.get("currency", ""),
        {name.replace(" ", "_"): value for name, value in given.items()},
        None,
    )


def _without_folders(rules: Rules, sources: Sequence[Source]) -> Rules:
    """Remove the folders from the rules' places, since reports quote those places and are passed to other people."""
    paths = [existing_file(source) for source in sources if isinstance(source, str | os.PathLike)]
    names = {f"{path}, ": f"{path.name}, " for path in paths}

    def short(place: str) -> str:
        return next((names[path] + place[len(path) :] for path in names if place.startswith(path)), place)

    return replace(
        rules,
        stated=tuple(replace(rule, where=short(rule.where)) for rule in rules.stated),
        places=tuple((name, short(place)) for name, place in rules.places),
    )


def _in_time(year: str) -> list[str]:
    return [part.zfill(20) for part in re.findall(r"\d+", year)]


def _check_years(rules: Rules, totals: StatedValues, notes: list[str]) -> None:
    for year, place in totals.places.items():
        if not _in_time(year):
            raise InputError(
                place, f"'{year}' holds no number, so the years have no order. Write it as 2027."
            )
    if rules.discount_rate and len(rules.years) < 2:
        notes.append("The discount rate changes nothing, since the plan does not span several years.")


def _site_table(kind: Kind, table: Table, names: cells.SiteNames) -> SiteTable:
    """Read a further table of sites, matching its names to those of the history."""
    rows = site_rows(table, [], repeats=kind == "prerequisites")
    named = name_column(table)
    site_table = make_site_table(
        table, {names.one(site, table.place(own[0], named)): own for site, own in rows.items()}
    )
    if facts := [table.columns[site_table.columns[fact]] for fact in _FACTS if fact in site_table.columns]:
        raise InputError(table.source, f"{listing(facts)} must stand beside the history. Move that there.")
    return site_table


def _labels(site_table: SiteTable) -> list[int]:
    return [
        *(site_table.columns[m] for m in ("region", "class") if m in site_table.columns),
        *site_table.others,
    ]


def _groups(site_tables: Sequence[SiteTable]) -> Groups:
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for site_table in site_tables:
        for column in _labels(site_table):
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
    caps: list[tuple[str | None, float, str]] = [
        (y, cap, yearly.places[y]) for y, cap in yearly.values.items()
    ]
    if "crew hours" in settings.values:
        caps.append((None, settings.values["crew hours"], settings.places["crew hours"]))
    needed = per_project.values or per_money.values
    if caps and not needed:
        raise InputError(
            caps[0][2],
            "crew hours are capped, but no site needs any. Give the sites a column 'crew hours'"
            " or 'crew hours per 1000'.",
        )
    if needed and not caps:
        notes.append(
            "The sites' crew hours limit nothing, since no setting or year gives the hours available."
        )
    by_money, by_project = (tuple(sorted(hours.values.items())) for hours in (per_money, per_project))
    return [CrewHours(cap, by_money, by_project, year, where=place) for year, cap, place in caps]
