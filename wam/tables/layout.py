"""Where a table lies among the rows of a file: under its titles, and between comments and empty rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wam.errors import WamError
from wam.tables.numbers import Mark, is_blank, readings
from wam.tables.table import Column, Table, cell_text

HEAD_ROWS = 200
"""How many filled rows are searched for the header."""
MOST_COLUMNS = 25_000

_COMMENT_MARKS = ("#", "//", "%", "sep=")
_YEAR = re.compile(r"(19|20)\d\d")
_DATE_OR_TIME = re.compile(r"\d+([-/.])\w+\1\d+|\d:\d\d")
_UNIT = re.compile(
    r"[\[(]?(|-|m?s|sec|utc|p\.?u\.?|m?hz(/s)?|[km]?(v|a|w|var|va)|deg|°|rad(/s)?|%)[\])]?", re.I
)


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]


@dataclass(frozen=True)
class Header:
    """A table's header, and the way from it and the rows below to a `Table`."""

    source: str
    line_word: str
    names: tuple[str, ...]
    units: tuple[str, ...]
    last_line: int

    def body(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows of data, each as wide as the header."""
        width = len(self.names)
        for line, cells in rows:
            if line <= self.last_line or is_comment(cells):
                continue
            if len(cells) != width:
                if extra := next(filter(None, map(cell_text, cells[width:])), None):
                    raise WamError(
                        f"{self.source}, {self.line_word} {line}: '{extra[:40]}' lies beyond the header's "
                        f"{width} columns. Name its column, or put quotes round any cell that holds the "
                        "separator."
                    )
                cells = [*cells[:width], *[""] * (width - len(cells))]
            yield Row(line, cells)

    def table(self, columns: Sequence[Column], lines: Any, usual_mark: Mark | None = ".") -> Table:
        """The table, without the columns that have neither a name nor a value."""
        if not len(lines):
            raise WamError(
                f"{self.source}: there are no rows under the header on {self.line_word} {self.last_line}."
            )
        whole = Table(self.source, self.names, columns, np.asarray(lines, np.int64))
        kept = [i for i, name in enumerate(self.names) if name or any(whole.texts(i))]
        return Table(
            self.source,
            tuple(self.names[i] for i in kept),
            [columns[i] for i in kept],
            whole.lines,
            self.line_word,
            usual_mark,
            tuple(self.units[i] for i in kept) if self.units else (),
        )


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    """Leave out the empty rows."""
    return (row for row in rows if any(map(cell_text, row.cells)))


def transposed(rows: Iterable[Row]) -> tuple[list[list[Any]], list[int]]:
    """The columns of these rows, and their line numbers."""
    listed = list(rows)
    columns = [list(column) for column in zip(*(row.cells for row in listed), strict=True)]
    return columns, [row.line for row in listed]


def is_comment(cells: Sequence[Any]) -> bool:
    """A row that opens with a comment mark, unless figures follow as they would a site called '#4'."""
    first = cells[0]
    if not (isinstance(first, str) and first.lstrip().startswith(_COMMENT_MARKS)):
        return False
    rest = [text for text in map(cell_text, cells[1:]) if text]
    return not rest or 2 * sum(map(_is_value, rest)) < len(rest)


def find_header(head: Sequence[Row], source: str, line_word: str) -> Header:
    """Pick the header from the first filled rows: the first that spans the columns and is not a title."""
    rows = [Row(line, [cell_text(cell) for cell in cells]) for line, cells in head]
    data = [row for row in rows if not is_comment(row.cells)]
    if not data:
        raise WamError(f"{source}: there is no table in it. It needs a header row, and rows of data below.")
    if max(len(row.cells) for row in rows) > MOST_COLUMNS:
        raise WamError(f"{source}: it has more than {MOST_COLUMNS:,} columns, which is the limit.")
    lower = data[len(data) // 2 :]
    counts = Counter(i for row in lower for i, text in enumerate(row.cells) if text)
    used = {i for i, count in counts.items() if 2 * count >= len(lower)} or set(counts)

    def span(row: Row) -> int:
        # A matrix has a blank corner.
        return sum(i == min(used) or (i < len(row.cells) and row.cells[i] != "") for i in used)

    wide = [row for row in rows if 2 * span(row) > len(used)] or data
    at = 0
    while at + 1 < len(wide):
        this, below = wide[at : at + 2]
        like_title = (
            is_comment(this.cells)
            or span(this) < span(below)
            or this.cells[0].endswith(":")
            or below.line > this.line + 1
            or len(used) == 1
        )
        if not (like_title and _is_labels(below.cells) and not _is_units(below.cells)):
            break
        at += 1

    last_line, names = wide[at].line, list(wide[at].cells)
    if is_comment(names):  # NumPy's savetxt writes its header so
        names[0] = names[0].lstrip("#%/ ") or names[0]
    below_rows = [row for row in data if row.line > last_line]
    units: list[str] = []
    if below_rows and _is_units(below_rows[0].cells):
        last_line, units = below_rows[0].line, [text.strip("[]()") for text in below_rows[0].cells]
    while len(names) > max(used) + 1 and not names[-1]:
        names.pop()
    units = (units + [""] * len(names))[: len(names)] if units else []
    return Header(source, line_word, tuple(names), tuple(units), last_line)


def _is_value(text: str) -> bool:
    return bool(is_blank(text) or readings(text) or _DATE_OR_TIME.match(text))


def _is_labels(texts: Sequence[str]) -> bool:
    """Words, or years that count up or down in ones."""
    values = [text for text in texts if text and _is_value(text)]
    if not all(_YEAR.fullmatch(text) for text in values):
        return False
    return len(values) != 1 and set(np.diff([int(text) for text in values]).tolist()) in (set(), {1}, {-1})


def _is_units(texts: Sequence[str]) -> bool:
    return any(text.strip("-") for text in texts[1:]) and all(_UNIT.fullmatch(text) for text in texts)
