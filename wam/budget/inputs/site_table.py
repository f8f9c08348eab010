"""A table of sites: the rows that belong to each site, and the meaning of each column."""

import math
import re
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wam.budget.inputs import aliases, cells
from wam.budget.inputs.aliases import FACTS, SITE_COLUMNS, Chosen, key, plain, tidy
from wam.core.errors import Advice, InputError, listing
from wam.tables import Table

Rows = dict[str, list[int]]
MOST_SITES = 20_000
_NEVER_IGNORED = {*aliases.SITE_RULES, "channel", "bus", "failure rate", "repair time", "effectiveness"}
_HOURS = {"h|hrs?|hours?": 1.0, "d|days?": 24.0, "min|minutes?": 1 / 60, "weeks?": 168, "y|yrs?|years?": 8760}
_UNITS = {
    "failure rate": {rf"|.*({cells.YEARLY})|years?": 1.0},
    "mttf": _HOURS,
    "repair time": _HOURS | {"": 1.0},
    "lost load": {"|mw|mva": 1.0, "kw|kva": 1e-3, "gw": 1e3},
    "life": {"|y|yrs?|years?": 1.0, "months?": 1 / 12},
}
_UNIT_WORD = re.compile(r"\b((?:hr|hour|day|minute|week|month|yr|year|mile)s?|[kmg]w|[km]va|km)\b")


class SiteCell(NamedTuple):
    site: str
    text: str
    value: float
    """The cell's number, or NaN in a column of text."""
    header: str
    place: str


@dataclass(frozen=True, eq=False)
class SiteTable:
    table: Table
    rows: dict[str, list[int]]
    """The rows of each site, in the order of the names."""
    columns: dict[str, int]
    """The column for each meaning in `SITE_COLUMNS`."""
    others: tuple[int, ...]
    """The columns with no fixed meaning, such as a district that a limit may name."""

    @property
    def first_rows(self) -> list[int]:
        return [rows[0] for rows in self.rows.values()]

    def cells(
        self, column: int | None, numeric: bool = False, repeats: bool = False, names: Container[str] = ()
    ) -> Iterator[SiteCell]:
        """Yield each site's non-blank cell.

        A site's rows must agree unless `repeats` is set. Texts in `names`, such as NA, are not blanks.
        """
        if column is None:
            return
        table, texts, header = self.table, self.table.texts(column), self.table.columns[column]
        if table.units and table.units[column] and not aliases.unit_of(header):
            header = f"{header} ({table.units[column]})"
        filled = [
            (site, row)
            for site, rows in self.rows.items()
            for row in sorted({texts[row]: row for row in reversed(rows)}.values())
            if texts[row] in names or not cells.is_empty(texts[row])
        ]
        values = cells.figures(table, column, [row for _, row in filled]).tolist() if numeric else None
        first: dict[str, tuple[int, object]] = {}
        for at, (site, row) in enumerate(filled):
            place = table.place(row, column)
            if values and math.isnan(values[at]):
                raise InputError(place, f"'{texts[row]}' is not a number. Correct or clear it.")
            meant = values[at] if values else key(texts[row])
            earlier, before = first.setdefault(site, (row, meant))
            if earlier == row or repeats:
                yield SiteCell(site, texts[row], values[at] if values else math.nan, header, place)
            elif before != meant:
                other = f"'{texts[earlier]}' at {table.line_word} {table.lines[earlier]}"
                raise InputError(place, f"'{site}' has '{texts[row]}' here and {other}. Make them agree.")

    def facts(self) -> dict[str, Any]:
        """The sites' channels, buses and figures that are not rules, as keyword arguments for `Sites`."""
        given = {m: {c.site: fact(m, c) for c in self.cells(self.columns.get(m), True)} for m in FACTS}
        rates = {site: 8760 / hours for site, hours in given.pop("mttf").items() if hours}
        given["failure rate"] = rates | given["failure rate"]
        facts = {m: np.array([given[m].get(s, np.nan) for s in self.rows]) for m in given if given[m]}
        texts = ({c.site: c.text for c in self.cells(self.columns.get(m))} for m in ("channel", "bus"))
        channels, buses = (tuple(own.get(site, "") for site in self.rows) for own in texts)
        return {"source": self.table.source, "channels": channels, "buses": buses, "facts": facts}


def fact(meaning: str, cell: SiteCell) -> float:
    """The cell's figure in the usual unit of its meaning."""
    if cell.value < 0:
        raise InputError(cell.place, f"the {meaning} must be 0 or more, not {cell.text}.")
    if meaning == "effectiveness" or (meaning == "failure rate" and "%" in cell.header):
        return cells.share(cell.value, cell.text, cell.header, cell.place)
    if meaning not in _UNITS:
        return cells.money(cell.value, cell.text, cell.header, cell.place)
    unit = aliases.unit_of(cell.header) or " ".join({*_UNIT_WORD.findall(aliases.wording(cell.header))})
    for factor in (factor for pattern, factor in _UNITS[meaning].items() if re.fullmatch(pattern, unit)):
        return cell.value * factor
    usual = {"failure rate": "per year", "lost load": "MW", "life": "years"}.get(meaning, "hours")
    raise InputError(cell.place, f"the unit of the {meaning} is not clear. Give it as '{meaning} ({usual})'.")


def name_column(table: Table) -> int:
    """The column headed as the names, or else the first that holds anything and has no other meaning."""
    meanings = [SITE_COLUMNS.get(header) or aliases.LONG_COLUMNS.get(header) for header in table.columns]
    headed = [column for column, meaning in enumerate(meanings) if meaning == "site"]
    headed = [column for column in headed if isinstance(table.columns[column], Chosen)] or headed
    if len(headed) == 1:
        return headed[0]
    if headed:  # Several projects may share a substation.
        return max(headed, key=lambda c: (len(set(table.texts(c))), plain(table.columns[c]) == "site"))
    figures = [aliases.PROJECT_COLUMNS.get(header) not in (None, "cost") for header in table.columns]
    first = next((c for c, m in enumerate(meanings) if not (m or figures[c]) and any(table.texts(c))), None)
    if first is None or re.fullmatch(r"\d+|mean|time", table.columns[first], re.I):
        raise InputError(table.source, Advice("no column names the sites. Name one 'site' in {columns}."))
    return first


def site_rows(table: Table, notes: list[str], repeats: bool = False, skipped: Container[int] = ()) -> Rows:
    texts = table.texts(named := name_column(table))
    names = {text: tidy(text) for text in set(texts)}
    summaries = {name for name in names.values() if aliases.SUMMARY_ROW.fullmatch(name)}
    if (count := len({name.casefold() for name in names.values() if name not in summaries})) > MOST_SITES:
        cause = f"'{table.columns[named]}' names {count:,} sites, and the limit is {MOST_SITES:,}. "
        raise InputError(table.source, cause, Advice("Split the table, or name the site in {columns}."))
    if summaries:
        notes.append(f"Left out the summary rows: {listing(sorted(summaries))}.")
    seen: dict[str, list[int]] = {}
    for row, name in enumerate(map(names.__getitem__, texts)):
        if name in summaries or row in skipped:
            continue
        if not name:
            raise InputError(table.place(row), "the site has no name. Name it, or call the row 'Total'.")
        (rows := seen.setdefault(name.casefold(), [])).append(row)
        if len(rows) > 1 and not repeats:
            repeat = f"site '{name}' is repeated (first at {table.place(rows[0])})"
            raise InputError(table.place(row), f"{repeat}. Give each site one row.")
    if not seen:
        raise InputError(table.source, "there are no sites. Give each site one row under the header.")
    return {min(names[texts[row]] for row in rows): rows for _, rows in sorted(seen.items())}


def make_site_table(
    table: Table, rows: Rows, taken: Collection[int] = (), idle: Collection[int] = (), log: bool = False
) -> SiteTable:
    """Classify the columns that are neither `taken` nor `idle`. Refuse one that looks like a misspelt rule.

    In a log, or once columns are chosen, any other that differs among a site's rows is idle too. So is a
    consequence or the like that is graded in words.
    """
    lenient, named, idle = log or cells.has_chosen(table), name_column(table), set(idle)
    free = [c for c, h in enumerate(table.columns) if c not in (named, *taken) and not h.startswith("#")]
    for column in free:
        meaning = SITE_COLUMNS.get(header := table.columns[column])
        if meaning is None and not lenient and SITE_COLUMNS.nearest(header) in _NEVER_IGNORED:
            raise cells.unknown_column(table, column, SITE_COLUMNS)
        if meaning and not isinstance(header, Chosen):
            texts = table.texts(column)
            varies = lenient and any(len({texts[row] for row in own} - {""}) > 1 for own in rows.values())
            graded = meaning in FACTS.keys() - _NEVER_IGNORED and not cells.has_numbers(table, column)
            if varies or graded or (log and meaning in ("cost", "repair time")):
                idle.add(column)
    columns = cells.known_columns(table, SITE_COLUMNS, {*taken, *idle})
    used = {column for meaning, column in columns.items() if meaning != "site"}
    others = (c for c in free if c not in used and SITE_COLUMNS.get(table.columns[c]) != "notes")
    return SiteTable(table, rows, columns, tuple(others))
