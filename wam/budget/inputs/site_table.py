"""A table of sites: the rows that belong to each site, and the meaning of each column."""

import math
import re
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from wam.budget.inputs import cells
from wam.budget.inputs.aliases import NO, RULE_WORD, SITE_COLUMNS, SUMMARY_ROW, YES, key, plain, tidy, unit_of
from wam.core.errors import InputError, listing
from wam.tables import Table

MOST_SITES = 20_000
_UNITS = {
    "failure rate": {r"|(\w* ?/ ?|(\w+ )?per )(year|yr|y|a|annum)": 1.0},
    "repair time": {"|h|hrs?|hours?": 1.0, "d|days?": 24.0, "min|minutes?": 1 / 60},
}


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

    def cells(
        self, column: int | None, numeric: bool = False, repeats: bool = False, names: Container[str] = ()
    ) -> Iterator[SiteCell]:
        """Yield each site's non-blank cell.

        A site's rows must agree unless `repeats` is set. Texts in `names`, such as NA, are not blanks.
        """
        if column is None:
            return
        table, texts = self.table, self.table.texts(column)
        filled = [(site, row) for site, rows in self.rows.items() for row in rows if texts[row]]
        filled = [
            (site, row) for site, row in filled if texts[row] in names or not cells.is_empty(texts[row])
        ]
        values = cells.figures(table, column, [row for _, row in filled]).tolist() if numeric else None
        first: dict[str, tuple[int, object]] = {}
        for at, (site, row) in enumerate(filled):
            if values and math.isnan(values[at]):
                raise InputError(
                    table.place(row, column), f"'{texts[row]}' is not a number. Correct or clear it."
                )
            meant = values[at] if values else key(texts[row])
            earlier, before = first.setdefault(site, (row, meant))
            if earlier == row or repeats:
                value = values[at] if values else float("nan")
                yield SiteCell(site, texts[row], value, table.columns[column], table.place(row, column))
            elif before != meant:
                raise InputError(
                    table.place(row, column),
                    f"'{site}' has '{texts[row]}' here and '{texts[earlier]}' at"
                    f" {table.line_word} {table.lines[earlier]}. Make them agree, or fill in only one.",
                )

    def facts(self) -> dict[str, Any]:
        """The sites' channels, buses, failure rates and repair times, as keyword arguments for `Sites`."""
        facts: dict[str, Any] = {}
        for meaning, name in (("channel", "channels"), ("bus", "buses")):
            texts = {cell.site: cell.text for cell in self.cells(self.columns.get(meaning))}
            facts[name] = (
                tuple(texts.get(site, "") for site in self.rows) if texts or name == "channels" else ()
            )
        facts["facts"] = {}
        for meaning in _UNITS:
            values = {
                cell.site: _in_usual_unit(cell, meaning)
                for cell in self.cells(self.columns.get(meaning), True)
            }
            if values:
                facts["facts"][meaning] = np.array([values.get(site, np.nan) for site in self.rows])
        return facts


def _in_usual_unit(cell: SiteCell, meaning: str) -> float:
    unit = unit_of(cell.header)
    factor = next((f for pattern, f in _UNITS[meaning].items() if re.fullmatch(pattern, unit)), None)
    if factor is None or cell.value < 0:
        raise InputError(cell.place, "give failure rates per year and repair times in hours, 0 or more.")
    return cell.value * factor


def name_column(table: Table) -> int:
    """The column headed as the names, or else the first that holds anything and has no other meaning."""
    meanings = [SITE_COLUMNS.get(header) for header in table.columns]
    headed = [column for column, meaning in enumerate(meanings) if meaning == "site"]
    if headed:  # Several projects may share a substation.
        return max(headed, key=lambda c: (len(set(table.texts(c))), plain(table.columns[c]) == "site"))
    first = next((c for c, meaning in enumerate(meanings) if not meaning and any(table.texts(c))), None)
    if first is None or re.fullmatch(r"\d+|mean|time|year|period", table.columns[first], re.I):
        raise InputError(table.source, "no column names the sites. Add one headed 'site'.")
    return first


def site_rows(table: Table, notes: list[str], repeats: bool = False) -> dict[str, list[int]]:
    names = [tidy(name) for name in table.texts(name_column(table))]
    summaries = {name for name in set(names) if SUMMARY_ROW.fullmatch(name)}
    if (count := len({name.casefold() for name in names if name not in summaries})) > MOST_SITES:
        raise InputError(table.source, f"{count:,} sites, and the limit is {MOST_SITES:,}. Split the table.")
    if summaries:
        notes.append(f"Left out the summary rows: {listing(sorted(summaries))}.")
    seen: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        if not name:
            raise InputError(
                table.place(row), "the site has no name. Name it, or call the row 'Total' if it is one."
            )
        if name not in summaries:
            (rows := seen.setdefault(name.casefold(), [])).append(row)
            if len(rows) > 1 and not repeats:
                raise InputError(
                    table.place(row),
                    f"site '{name}' is repeated (first at {table.place(rows[0])}). Give each site one row.",
                )
    if not seen:
        raise InputError(table.source, "there are no sites. Give each site one row under the header.")
    return {min(names[row] for row in rows): rows for _, rows in sorted(seen.items())}


def make_site_table(table: Table, rows: dict[str, list[int]], taken: Collection[int] = ()) -> SiteTable:
    """Classify the columns that are not `taken`. Refuse one that looks like a misspelt rule."""
    named = name_column(table)
    columns = cells.known_columns(table, SITE_COLUMNS, taken)
    others = []
    for column, header in enumerate(table.columns):
        meaning = SITE_COLUMNS.get(header)
        if column == named or column in taken or header.startswith("#") or meaning not in (None, "site"):
            continue
        if meaning is None and _like_a_rule(header, table.texts(column)):
            raise cells.unknown_column(table, column, SITE_COLUMNS)
        others.append(column)
    return SiteTable(table, rows, columns, tuple(others))


def _like_a_rule(header: str, texts: list[str]) -> bool:
    answers = {key(text) for text in texts if text}
    ticked = bool(answers & YES) and answers <= YES | NO
    near = SITE_COLUMNS.nearest(header) not in (None, "site", "notes", "region", "class")
    return near or ticked or bool(RULE_WORD.search(plain(header)))
