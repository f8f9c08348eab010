"""Parses the headers and cells of a table of rules. Each error names the cell."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wam.budget.inputs import units
from wam.budget.inputs.aliases import NO, YES, Chosen, Vocabulary, key, tidy, unit_of
from wam.core.arrays import Floats
from wam.core.errors import InputError, WamError, suggestion
from wam.tables import Table
from wam.tables.numbers import is_blank

_LARGE_TOTAL = 1000
_LARGEST_FIGURE = 1e50


def known_columns(table: Table, words: Vocabulary, skipped: Collection[int] = ()) -> dict[str, int]:
    """The column of each meaning that the header holds. A chosen column displaces the others."""
    found: dict[str, int] = {}
    for column, header in sorted(enumerate(table.columns), key=lambda pair: not isinstance(pair[1], Chosen)):
        if column in skipped or not (meaning := words.get(header)):
            continue
        first = table.columns[found.setdefault(meaning, column)]
        # A project's name may stand beside its substation's.
        if found[meaning] != column and meaning not in ("notes", "site") and not isinstance(first, Chosen):
            cure = "Keep one, or start the other's header with #."
            raise InputError(
                table.source, f"the columns '{first}' and '{header}' both mean '{meaning}'. {cure}"
            )
    return found


def refuse_other_columns(table: Table, words: Vocabulary, allowed: Sequence[int] = ()) -> None:
    for column, header in enumerate(table.columns):
        if not (words.get(header) or column in allowed or header.startswith("#")):
            raise unknown_column(table, column, words)


def unknown_column(table: Table, column: int, words: Vocabulary) -> InputError:
    header = table.columns[column]
    return InputError(
        table.source,
        f"column {repr(header) if header else column + 1} is not one that wam knows."
        f" {words.hint(header)} To leave a column out, start its header with #.",
    )


def is_empty(text: str) -> bool:
    """Whether a cell is blank.

    #N/A and NaN are not: a failed formula leaves them, and ignoring them could drop a rule.
    """
    failed = text.startswith("#") or key(text) in ("nan", "-nan")
    return (is_blank(text) and not failed) or text in ("-", "–", "—")


def flag(text: str, place: str) -> bool:
    if key(text) not in YES | NO:
        raise InputError(place, f"'{text}' is neither yes nor no. Write yes, x or no, or leave it blank.")
    return key(text) in YES


def figures(table: Table, column: int, rows: Sequence[int]) -> Floats:
    """The numbers in these rows alone, since a totals row may hold anything. A dash is a blank."""
    with suppress(WamError):
        return table.numbers(column)[list(rows)]
    texts, columns = table.texts(column), list(table.cells)
    stored = own if isinstance(own := columns[column], list) else texts
    kept = {row for row in rows if not (is_empty(texts[row]) or is_blank(texts[row]))}
    columns[column] = [cell if row in kept else "" for row, cell in enumerate(stored)]
    return replace(table, cells=columns).numbers(column)[list(rows)]


def matrix(table: Table, rows: Sequence[int], columns: Sequence[int], complete: bool = False) -> Floats:
    """The figures in these rows and columns. A blank is NaN, or is refused if they must be `complete`."""
    found = np.column_stack([figures(table, column, rows) for column in columns])
    for wrong, cause in (
        (np.abs(found) >= _LARGEST_FIGURE, "too large to be real. Correct it, or leave it blank"),
        (np.isnan(found) & complete, "missing, and is never read as zero. Give it"),
    ):
        for row, column in np.argwhere(wrong)[:1]:
            raise InputError(table.place(rows[row], columns[column]), f"the figure is {cause}.")
    return found


def figure(table: Table, row: int, column: int) -> float:
    if math.isnan(value := float(figures(table, column, [row])[0])):
        raise InputError(table.place(row, column), "this is not a number. Correct or clear it.")
    return value


def money(value: float, text: str, header: str, place: str, total: float | None = None) -> float:
    """Return a sum of money, times the thousands or millions of its header. Refuse one that looks like a share."""
    value = float(f"{value * units.scale(header):.15g}")
    if "%" in text + unit_of(header) or (0 < value < 1 and (total or 0) >= _LARGE_TOTAL):
        raise InputError(
            place,
            f"'{text}' looks like a share, and this must be money. Give a sum of money, or put it"
            " under 'min share' or 'max share'.",
        )
    return value


def share(value: float, text: str, header: str, place: str) -> float:
    if "%" in unit_of(header) and "%" not in text:
        if 0 < value <= 1:  # Excel stores the 20% that it shows as 0.2.
            raise InputError(
                place,
                f"{text} could be {value:g}% or {100 * value:g}%. Take the % out of '{header}', and"
                " write it after the figure.",
            )
        value /= 100
    if not 0 <= value <= 1:
        raise InputError(place, f"'{text}' is not from 0 to 1. Write 5% or 0.05.")
    return value


def count(value: float, place: str) -> int:
    if value < 0 or math.modf(value)[0]:
        raise InputError(place, f"{value:g} is not a number of sites. Give a whole number.")
    return int(value)


class SiteNames:
    """Looks up the history's sites by name, ignoring case and spacing."""

    def __init__(self, names: Sequence[str], source: str) -> None:
        self.source = source
        self._by_key = {key(name): name for name in names}

    def __contains__(self, text: object) -> bool:
        return key(str(text)) in self._by_key

    def one(self, text: str, place: str) -> str:
        if text not in self:
            hint = suggestion(text, self._by_key.values())
            raise InputError(place, f"'{tidy(text)}' is not a site of {self.source}. {hint}")
        return self._by_key[key(text)]

    def several(self, text: str, place: str) -> list[str]:
        """The sites in a list. A name may itself hold a comma."""
        parts = [text] if text in self else re.split(r"[;\n|]", text)
        parts = [piece for part in parts for piece in ([part] if part in self else part.split(","))]
        return [self.one(part, place) for part in parts if part.strip()]
