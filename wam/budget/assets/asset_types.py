"""The constants of each type of asset, and the matching of a register's own wording to a type."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wam.budget.inputs import cells
from wam.budget.inputs.aliases import Vocabulary, key
from wam.core.arrays import Floats
from wam.core.errors import Advice, InputError, listing
from wam.core.resources import bundled
from wam.tables import Table, read_table

AssetType = dict[str, Any]
_DEFAULTS = {"life from 1980": 0, "C": 1.087, "direct cost": 1e13, "refurbishment cost": 0, "refurbishment gain": 2.5}  # fmt: skip
FIGURES = ("life", "K", "failure cost", "replacement cost", *_DEFAULTS)
_COLUMNS = Vocabulary(dict.fromkeys(("type", "other names", "per", "notes", *FIGURES), ""))
_RANGES = {"life": (1, 200), "life from 1980": (1, 200), "K": (0, 1), "C": (0, 5)}  # Wider is a slip.
_CLASS_TOPS = (1, 15, 21, 50, 80, 170, 250, 300, 362, 450, 600)  # In kV. CNAIM puts 22 kV with 33 kV.
_VOLTAGE = re.compile(r"(\d[\d.]*)(?: ?/ ?[\d.]+)* ?(k?)v\b|\blv\b")


class Columns(NamedTuple):
    """A table's columns by their meaning. One that is absent reads as blanks."""

    table: Table
    found: dict[str, int]

    def place(self, row: int, meaning: str) -> str:
        return self.table.place(row, self.found.get(meaning))

    def texts(self, meaning: str) -> list[str]:
        texts = self.table.texts(self.found[meaning]) if meaning in self.found else [""] * len(self.table)
        return ["" if not text or cells.is_empty(text) else text for text in texts]

    def numbers(self, meaning: str, least: float = 0, most: float = 1e13) -> Floats:
        if (column := self.found.get(meaning)) is None:
            return np.full(len(self.table), np.nan)
        values, header = cells.figures(self.table, column, range(len(self.table))), self.table.columns[column]
        for row, text in enumerate(self.texts(meaning)):
            if text and not least <= values[row] <= most:
                raise InputError(self.place(row, meaning), f"'{text}' is not from {least:g} to {most:,.0f}.")
            if text and "cost" in meaning:
                values[row] = cells.money(values[row], text, header, self.place(row, meaning))
        return values

    def parsed(self, meaning: str, parse: Callable[[str, str], Any], texts: Sequence[str] = ()) -> list[Any]:
        """Parse each distinct text once, with the place where it first stands."""
        texts, meant = texts or self.texts(meaning), {}
        for row, text in enumerate(texts):
            if text not in meant:
                meant[text] = parse(text, self.place(row, meaning))
        return [meant[text] for text in texts]


def read_types(own: Table | None) -> list[AssetType]:
    """The bundled types, with the user's filled cells over them and the user's new types after them."""
    types: dict[str, AssetType] = {}
    for table in (read_table(bundled("data", "asset_types.csv")), *([own] if own else [])):
        cells.refuse_other_columns(table, _COLUMNS)
        read = Columns(table, {"type": 0} | cells.known_columns(table, _COLUMNS))
        given: dict[str, Any] = {m: read.numbers(m, *_RANGES.get(m, ())) for m in FIGURES}
        given |= {m: read.texts(m) for m in ("other names", "per")}
        for row, name in enumerate(read.texts("type")):
            kind = types.setdefault(key(name).replace(" ", ""), {"type": name, "per": "", "other names": "", **_DEFAULTS})
            kind |= {m: of[row] for m, of in given.items() if str(of[row]) not in ("", "nan")}
            kind["names"] = [_parse(text) for text in re.split(";| or ", f"{name};{kind['other names']}")]
            if missing := [m for m in FIGURES if m not in kind]:
                raise InputError(table.place(row), f"'{name}' is a new type, so give its {listing(missing)}.")
    return list(types.values())


def _parse(text: str) -> tuple[int | None, set[str]]:
    """The class of the highest voltage in a text, and its other words in the singular, less any rating."""
    text = re.sub(r"[\d.]+ ?[km]va", "", re.sub(r",(?=\d00\b)", "", key(text)).replace(",", "."))
    kv = [float(figure.strip(".") or 0) / (1 if kilo else 1000) for figure, kilo in _VOLTAGE.findall(text)]
    words = {word.removesuffix("s") for word in re.findall(r"[^\W_]+", _VOLTAGE.sub(" ", text))}
    return (bisect_left(_CLASS_TOPS, max(kv)) if kv else None), words


def match_type(types: list[AssetType], text: str, place: str) -> AssetType:
    """The one type of this voltage that has the text as a name, or else all of its words in its names."""
    level, words = _parse(text)
    near = [kind for kind in types if level is None or kind["names"][0][0] in (level, None)]
    lacks = [len(words.difference(*(own for _, own in kind["names"]))) for kind in near]
    named = [kind for kind in near if any(words == own for _, own in kind["names"])]
    nearest = named or [kind for kind, n in zip(near, lacks, strict=True) if n == min(lacks) < len(words)]
    if words and len(nearest) == 1 and not min(lacks):
        return nearest[0]
    fault = "could be several types" if nearest and not min(lacks) else "is not a type that wam knows"
    hint = listing(kind["type"] for kind in nearest or near or types)
    cure = Advice("Write one, give a 'voltage', or add a type or your name for one in {asset_types}.")
    raise InputError(place, f"'{text}' {fault}. The nearest are: {hint}. ", cure)
