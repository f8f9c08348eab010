"""Parses the headers and cells of a table of rules. Each error names the cell."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wam.budget.inputs.aliases import CURRENCY, NO, YES, Chosen, Vocabulary, key, tidy, unit_of, wording
from wam.budget.sites import Unit
from wam.core.arrays import Floats
from wam.core.errors import InputError, WamError, suggestion
from wam.tables import Table
from wam.tables.numbers import is_blank, readings

_LARGE_TOTAL, _LARGEST_FIGURE = 1000, 1e50
_SCALES = {"bn|billions?": 1e9, "mm?|mn|mio|millions?|1?,?000,?000": 1e6, "k|thousands?|1?,?000s?": 1e3}
YEARLY = r"(per |/ ?|\ba |each )(year|yr|annum|y|a)\b|annual|yearly|\bp\.? ?a\b"
_SHOWN: dict[Unit, str] = {
    "ratio": rf"\b(bcr|b ?/ ?c|benefit\W+(to\W+)?cost|ratio|profitability index)\b"
    rf"|per (unit|dollar|euro|pound|{CURRENCY})",
    "percent": r"%|\b(percent|irr|roi|rate of return|return on investment)\b",
    "other": r"\b(min(ute)?s|sai[df]i|c[mh][li]|[kmg]wh?|hours?|hrs?|duration|count|events|customers)\b",
    "money": r"\b(amounts?|spend|opex|savings?|n?pv|present value|expenditure|revenue|profit|dollars)\b",
}


def scale(header: str) -> float:
    """1,000 for money under "Cost ($k)", and so on."""
    unit = re.sub(CURRENCY, " ", unit_of(header))
    found = (f for word, f in _SCALES.items() if re.search(rf"(?<![\w/,])(?<!per )({word})(?![\w,])", unit))
    return next(found, 1.0)


def unit_shown(header: str, texts: list[str]) -> Unit:
    """The unit of a column of figures. A currency outranks any word but those of a ratio."""
    words, filled = wording(header), [text for text in texts if text]
    unit = next((unit for unit, pattern in _SHOWN.items() if re.search(pattern, words)), None)
    if unit != "ratio" and 2 * sum("%" in text for text in filled) > len(filled):
        return "percent"
    if unit not in ("ratio", "percent") and re.search(CURRENCY, " ".join([words, *filled]), re.I):
        unit = "money"
    yearly = re.search(YEARLY, words)
    if unit == "money" or (not unit and (yearly or scale(header) > 1)):
        return "yearly" if yearly else "money"
    return unit or ""


def check_currency(table: Table, columns: Collection[int]) -> None:
    """Refuse columns of money that show several currencies. A bare $ goes with any dollar."""
    shown = " ".join(text for c in columns for text in (unit_of(table.columns[c]), *table.texts(c)))
    signs = set(re.findall(CURRENCY, shown.lower().replace("eur", "€").replace("gbp", "£")))
    if len(signs - {"$"} if signs & {"usd", "cad", "aud", "nzd"} else signs) > 1:
        cause = f"the money is in {' and '.join(map(str.upper, sorted(signs)))}, and wam converts none."
        raise InputError(table.source, f"{cause} Give it all in one currency.")


def has_chosen(table: Table) -> bool:
    return any(isinstance(header, Chosen) for header in table.columns)


def has_numbers(table: Table, column: int) -> bool:
    return any(map(readings, set(table.texts(column, slice(50_000)))))


def known_columns(table: Table, words: Vocabulary, skipped: Collection[int] = ()) -> dict[str, int]:
    """The column of each meaning that the header holds. A chosen column displaces the others."""
    found: dict[str, int] = {}
    for column, header in sorted(enumerate(table.columns), key=lambda pair: not isinstance(pair[1], Chosen)):
        if column in skipped or not (meaning := words.get(header)):
            continue
        first = table.columns[found.setdefault(meaning, column)]
        # A project's name may stand beside its substation's.
        if found[meaning] != column and meaning not in ("notes", "site") and not isinstance(first, Chosen):
            raise InputError(
                table.source, f"'{first}' and '{header}' both mean '{meaning}'. Put # before one."
            )
    return found


def refuse_other_columns(table: Table, words: Vocabulary, allowed: Sequence[int] = ()) -> None:
    for column, header in enumerate(table.columns):
        if not (words.get(header) or column in allowed or header.startswith("#")):
            raise unknown_column(table, column, words)


def unknown_column(table: Table, column: int, words: Vocabulary) -> InputError:
    header, cure = table.columns[column], "To leave a column out, start its header with #."
    cause = f"column {repr(header) if header else column + 1} is not one that wam knows."
    return InputError(table.source, f"{cause} {words.hint(header)} {cure}")


def is_empty(text: str) -> bool:
    """Whether a cell is blank. #N/A and NaN are not: a failed formula leaves them, and they could drop a rule."""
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
    for row, at in np.argwhere((np.abs(found) >= _LARGEST_FIGURE) | (np.isnan(found) & complete)):
        cause = "missing, and is never read as zero" if np.isnan(found[row, at]) else "too large to be real"
        raise InputError(table.place(rows[row], columns[at]), f"the figure is {cause}. Correct it.")
    return found


def figure(table: Table, row: int, column: int) -> float:
    if math.isnan(value := float(figures(table, column, [row])[0])):
        raise InputError(table.place(row, column), "this is not a number. Correct or clear it.")
    return value


def money(value: float, text: str, header: str, place: str, total: float | None = None) -> float:
    """Return a sum of money, times the thousands or millions of its header. Refuse one that looks like a share."""
    value = float(f"{value * scale(header):.15g}")
    if "%" in text + unit_of(header) or (0 < value < 1 and (total or 0) >= _LARGE_TOTAL):
        cure = "Give a sum of money, or put it under 'min share' or 'max share'."
        raise InputError(place, f"'{text}' looks like a share, and this must be money. {cure}")
    return value


def share(value: float, text: str, header: str, place: str) -> float:
    if "%" in unit_of(header) and "%" not in text:
        if 0 < value <= 1:  # Excel stores the 20% that it shows as 0.2.
            cure = f"Take the % out of '{header}', and write it after the figure."
            raise InputError(place, f"{text} could be {value:g}% or {100 * value:g}%. {cure}")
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
