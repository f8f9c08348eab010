"""Recognises a table of sites by its header, and reads those that have no history: projects and failure rates."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wam.budget.assets import register
from wam.budget.inputs import aliases, cells, units
from wam.budget.inputs.aliases import LONG_COLUMNS, PROJECT_COLUMNS, SITE_COLUMNS, Chosen, chosen, key
from wam.budget.inputs.history import dated, period_column, repeats_sites
from wam.budget.inputs.periods import YEAR
from wam.budget.inputs.site_table import SiteTable, make_site_table, site_rows
from wam.budget.sites import FEWEST_PERIODS, Kind, Sites, no_covariance
from wam.core.errors import InputError, Place, SettingError, suggestion
from wam.tables import Table

_BENEFITS = ("benefit", "npv", "ratio", "irr")


def with_chosen(table: Table, columns: Mapping[str, str]) -> Table:
    """The table with each of `columns`, which maps a meaning to a header, marked with that meaning."""
    headers, contents = list(table.columns), list(table.cells)
    vocabularies = (SITE_COLUMNS, LONG_COLUMNS, PROJECT_COLUMNS, register._COLUMNS)
    for meaning, header in columns.items():
        if not any(words.get(meaning) for words in vocabularies):
            hint = suggestion(meaning, [known for words in vocabularies for known in words.meanings])
            raise SettingError("columns", f"'{meaning}' is not a meaning that wam knows. {hint}")
        at = next((c for c, own in enumerate(table.columns) if key(own) == key(str(header))), None)
        if at is None and header != "count":
            hint = suggestion(str(header), table.columns)
            raise SettingError("columns", f"{table.source} has no column '{header}'. {hint}")
        if at is None or isinstance(headers[at], Chosen):
            headers.append(chosen(header, meaning))
            contents.append(np.ones(len(table)) if at is None else contents[at])
        else:
            headers[at] = chosen(headers[at], meaning)
    return replace(table, columns=tuple(headers), cells=contents)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Turned(Table):
    original: Table
    kept: list[int]

    def place(self, row: int, column: int | None = None) -> Place:
        return self.original.place((column or 1) - 1, self.kept[row])


def sites_as_rows(table: Table) -> Table:
    """Turn a table that has a row for each period and a column for each site."""
    first, rest = table.texts(0), table.columns[1:]
    by_year = LONG_COLUMNS.get(table.columns[0]) == "period" or (
        not table.columns[0] and YEAR.search(first[0])
    )
    long = (
        "site" in SITE_COLUMNS.found_in(rest) or LONG_COLUMNS.found_in(rest) or any(map(YEAR.fullmatch, rest))
    )
    kept = [c for c, h in enumerate(rest, 1) if h[:1] != "#" and SITE_COLUMNS.get(h) != "notes"]
    if long or not (by_year and kept) or len(set(first)) < len(first):
        return table
    columns = zip(*([table.columns[c], *table.texts(c)] for c in kept), strict=True)
    turned = table.source, ("site", *first), list(map(list, columns)), np.array(kept)
    return _Turned(*turned, usual_mark=table.usual_mark, original=table, kept=kept)


def kind_of(table: Table, direction: object) -> Kind:
    periods, rules = dated(table), SITE_COLUMNS.found_in(table.columns)
    if len(periods) >= FEWEST_PERIODS or (period_column(table) is not None and repeats_sites(table)):
        return "history"
    rest = [header for c, header in enumerate(table.columns) if len(periods) < 2 or c not in periods]
    figures = PROJECT_COLUMNS.found_in(rest)
    if figures & {*_BENEFITS} and "cost" in figures | rules and direction != "loss":
        return "projects"
    if len(periods) > 1 or (direction == "loss" and "value" in LONG_COLUMNS.found_in(rest)):
        return "history"
    if register.is_register(table.columns):
        return "register"
    failures = rules & {"failure rate", "mttf"} and rules & {"consequence", "lost load", "bus"}
    return "failures" if failures else "history"


def read_failures(table: Table, kind: Kind) -> tuple[Sites, SiteTable]:
    """Read a table whose figures are all facts: failure rates, or the work that a register proposes."""
    notes: list[str] = []
    site_table = make_site_table(table, site_rows(table, notes))
    count, facts = len(names := tuple(site_table.rows)), site_table.facts()
    return Sites(
        names, "loss", np.zeros(count), no_covariance(count), notes=(*notes,), kind=kind, **facts
    ), site_table


def read_projects(table: Table) -> tuple[Sites, SiteTable]:
    priced = "cost" in SITE_COLUMNS.found_in(table.columns)
    ruled = [c for c, h in enumerate(table.columns) if priced and PROJECT_COLUMNS.get(h) == "cost"]
    found, notes = cells.known_columns(table, PROJECT_COLUMNS, ruled), list[str]()
    if not priced:
        table = with_chosen(table, {"cost": table.columns[found["cost"]]})
    benefit = min(
        (found[m] for m in _BENEFITS if m in found), key=lambda c: not isinstance(table.columns[c], Chosen)
    )
    columns = {"benefit": benefit} | {end: found[end] for end in ("low", "high") if end in found}
    site_table = make_site_table(table, site_rows(table, notes), columns.values())
    rows, header = site_table.first_rows, table.columns[benefit]
    costs = cells.matrix(table, rows, [site_table.columns["cost"], benefit], complete=True)[:, 0]
    for name, cost in zip(site_table.rows, costs, strict=True):
        if aliases.SUMMARY_WORD.search(name) and len(rows) > 2 and np.isclose(2 * cost, costs.sum(), 1e-3):
            cure = "Name it 'Total', or remove it."
            raise InputError(
                table.place(site_table.rows[name][0]), f"'{name}' costs the sum of the others. {cure}"
            )
    unit, figures = units.shown(header, table.texts(benefit)), {}
    for meaning, column in columns.items():
        values, own = cells.matrix(table, rows, [column])[:, 0], table.columns[column]
        own = own if aliases.unit_of(own) else header
        if "%" in own and "%" not in "".join(table.texts(column)) and (np.abs(values) > 1).any():
            values = values / 100  # Figures of 1 or less are the shares that a workbook stores.
        figures[meaning] = values * (units.scale(own) if unit != "other" else 1)
    mean = figures.pop("benefit")
    for end, values in figures.items():
        for at in np.flatnonzero((values - mean) * (1 if end == "low" else -1) > 1e-9 * np.abs(mean))[:1]:
            side = "above" if end == "low" else "below"
            raise InputError(
                table.place(rows[at], columns[end]), f"the {end} figure is {side} '{header}'. Correct it."
            )
    (facts := site_table.facts())["facts"] |= {end: v for end, v in figures.items() if np.isfinite(v).any()}
    is_net = unit != "yearly" and bool(re.search(r"\b(net|npv)\b(?! of)", aliases.wording(header)))
    facts |= {"notes": tuple(notes), "kind": "projects", "unit": unit, "is_net": is_net}
    return Sites(tuple(site_table.rows), "benefit", mean, no_covariance(len(rows)), **facts), site_table
