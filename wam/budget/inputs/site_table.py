"""A table of sites: the rows that belong to each site, and the meaning of each column."""

import math
import re
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from wam.budget.inputs import cells, units
from wam.budget.inputs.aliases import (
    FACTS,
    LONG_COLUMNS,
    SITE_COLUMNS,
    SITE_RULES,
    SUMMARY_ROW,
    Chosen,
    key,
    plain,
    tidy,
)
from wam.core.errors import Advice, InputError, listing
from wam.tables import Table
from wam.tables.numbers import readings

MOST_SITES = 20_000
_NEVER_IGNORED = {*SITE_RULES, "channel", "bus", "failure rate", "repair time", "effectiveness"}


@dataclass(frozen=True)
class SiteCell:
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
        table, texts = self.table, self.table.texts(column)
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
                yield SiteCell(
                    site, texts[row], values[at] if values else math.nan, table.columns[column], place
                )
            elif before != meant:
                raise InputError(
                    place,
                    f"'{site}' has '{texts[row]}' here and '{texts[earlier]}' at"
                    f" {table.line_word} {table.lines[earlier]}. Make them agree, or fill in only one.",
                )

    def facts(self) -> dict[str, Any]:
        """The sites' channels, buses and figures that are not rules, as keyword arguments for `Sites`."""
        given: dict[str, dict[str, Any]] = {
            m: {
                c.site: fact(m, c) if m in FACTS else c.text
                for c in self.cells(self.columns.get(m), m in FACTS)
            }
            for m in ("channel", "bus", *FACTS)
        }
        rates = {site: 8760 / hours for site, hours in given.pop("mttf").items() if hours}
        given["failure rate"] = rates | given["failure rate"]
        channels, buses = (tuple(given[m].get(site, "") for site in self.rows) for m in ("channel", "bus"))
        facts = {m: np.array([given[m].get(s, np.nan) for s in self.rows]) for m in FACTS if given.get(m)}
        return {
            "channels": channels,
            "buses": buses * any(buses),
            "facts": facts,
            "source": self.table.source,
        }


def fact(meaning: str, cell: SiteCell) -> float:
    """The cell's figure in the usual unit of its meaning."""
    if cell.value < 0:
        raise InputError(cell.place, f"the {meaning} must be 0 or more, not {cell.text}.")
    if meaning == "effectiveness" or (meaning == "failure rate" and "%" in cell.header):
        return cells.share(cell.value, cell.text, cell.header, cell.place)
    if meaning in units.FACTORS:
        return cell.value * units.factor(meaning, cell.header, cell.place)
    return cells.money(cell.value, cell.text, cell.header, cell.place)


def has_chosen(table: Table) -> bool:
    return any(isinstance(header, Chosen) for header in table.columns)


def has_numbers(table: Table, column: int) -> bool:
    return any(map(readings, set(table.texts(column))))


def name_column(table: Table) -> int:
    """The column headed as the names, or else the first that holds anything and has no other meaning."""
    meanings = [SITE_COLUMNS.get(header) or LONG_COLUMNS.get(header) for header in table.columns]
    headed = [column for column, meaning in enumerate(meanings) if meaning == "site"]
    headed = [column for column in headed if isinstance(table.columns[column], Chosen)] or headed
    if headed:  # Several projects may share a substation.
        return max(headed, key=lambda c: (len(set(table.texts(c))), plain(table.columns[c]) == "site"))
    first = next((c for c, meaning in enumerate(meanings) if not meaning and any(table.texts(c))), None)
    if first is None or re.fullmatch(r"\d+|mean|time", table.columns[first], re.I):
        raise InputError(
            table.source, Advice("no column names the sites. Head one 'site', or give {columns}.")
        )
    return first


def site_rows(
    table: Table, notes: list[str], repeats: bool = False, skipped: Container[int] = ()
) -> dict[str, list[int]]:
    texts = table.texts(name_column(table))
    names = {text: tidy(text) for text in set(texts)}
    summaries = {name for name in names.values() if SUMMARY_ROW.fullmatch(name)}
    if (count := len({name.casefold() for name in names.values() if name not in summaries})) > MOST_SITES:
        raise InputError(table.source, f"{count:,} sites, and the limit is {MOST_SITES:,}. Split the table.")
    if summaries:
        notes.append(f"Left out the summary rows: {listing(sorted(summaries))}.")
    seen: dict[str, list[int]] = {}
    for row, name in enumerate(map(names.__getitem__, texts)):
        if name in summaries or row in skipped:
            continue
        if not name:
            cure = "Name it, or call the row 'Total' if it is one."
            raise InputError(table.place(row), f"the site has no name. {cure}")
        (rows := seen.setdefault(name.casefold(), [])).append(row)
        if len(rows) > 1 and not repeats:
            repeat = f"site '{name}' is repeated (first at {table.place(rows[0])})"
            raise InputError(table.place(row), f"{repeat}. Give each site one row.")
    if not seen:
        raise InputError(table.source, "there are no sites. Give each site one row under the header.")
    return {min(names[texts[row]] for row in rows): rows for _, rows in sorted(seen.items())}


def make_site_table(
    table: Table,
    rows: dict[str, list[int]],
    taken: Collection[int] = (),
    idle: Collection[int] = (),
    log: bool = False,
) -> SiteTable:
    """Classify the columns that are neither `taken` nor `idle`. Refuse one that looks like a misspelt rule.

    In a log, or once columns are chosen, any other that differs among a site's rows is idle too.
    """
    lenient, named, idle = log or has_chosen(table), name_column(table), set(idle)
    free = [c for c, h in enumerate(table.columns) if c not in (named, *taken) and not h.startswith("#")]
    for column in free:
        meaning = SITE_COLUMNS.get(header := table.columns[column])
        if meaning is None and not lenient and SITE_COLUMNS.nearest(header) in _NEVER_IGNORED:
            raise cells.unknown_column(table, column, SITE_COLUMNS)
        if meaning and not isinstance(header, Chosen):
            texts = table.texts(column)
            varies = lenient and any(len({texts[row] for row in own} - {""}) > 1 for own in rows.values())
            graded = meaning in FACTS.keys() - _NEVER_IGNORED and not has_numbers(
                table, column
            )  # As High or Low.
            if varies or graded or (log and meaning in ("cost", "repair time")):
                idle.add(column)
    columns = cells.known_columns(table, SITE_COLUMNS, {*taken, *idle})
    used = {column for meaning, column in columns.items() if meaning != "site"}
    others = (c for c in free if c not in used and SITE_COLUMNS.get(table.columns[c]) != "notes")
    return SiteTable(table, rows, columns, tuple(others))
