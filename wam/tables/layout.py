"""Where a table lies among the rows of a file: under its titles, and between comments and empty rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from wam.errors import WamError
from wam.tables.numbers import Mark, is_blank, readings
from wam.tables.table import Column, Table, cell_text

HEAD_ROWS = 200
"""How many filled rows are searched for the header."""
MOST_COLUMNS = 25_000
_WIDE, _WIDE_ROWS = 50, 16

_COMMENT = re.compile(r"\s*(#(?!\d)|//|%|sep=|```)")
_YEAR = re.compile(r"(19|20)\d\d")
_DATE_OR_TIME = re.compile(r"\d+([-/.])\w+\1\d+|\d:\d\d")
_UNIT = re.compile(
    r"[\[(]?(|-|[muµn]?s(ecs?)?|(milli|micro|nano)?seconds|minutes|utc|"
    r"p\.?u\.?|m?hz(/s)?|[km]?(v|a|w|var|va)|amps?|volts?|deg(rees?)?|°|rad(/s)?|%)[\])]?",
    re.I,
)


HeaderTest = Callable[[Sequence[str]], bool]
"""Whether a row's texts are the header, where the caller knows the words to expect."""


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
    labels: tuple[tuple[str, ...], ...] = ()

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
            labels=tuple(tuple(row[i] for i in kept) for row in self.labels),
        )


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    """Leave out the empty rows."""
    return (row for row in rows if any(map(cell_text, row.cells)))


def head_of(rows: Iterable[Row]) -> list[Row]:
    """Enough of the first rows to find the header. Of a very wide table, a few are enough."""
    head, wide = [], 0
    for row in rows:
        head.append(row)
        wide += len(row.cells) > _WIDE and bool(cell_text(row.cells[_WIDE]))
        if len(head) == HEAD_ROWS or wide == _WIDE_ROWS:
            break
    return head


def transposed(rows: Iterable[Row]) -> tuple[list[list[Any]], list[int]]:
    """The columns of these rows, and their line numbers."""
    listed = list(rows)
    columns = [list(column) for column in zip(*(row.cells for row in listed), strict=True)]
    return columns, [row.line for row in listed]


def is_comment(cells: Sequence[Any]) -> bool:
    """A row that opens with a comment mark and holds no figures. A site may be called '#4'."""
    marked = isinstance(cells[0], str) and _COMMENT.match(cells[0])
    return bool(marked) and not _has_values(map(cell_text, cells[1:]))


def find_header(
    head: Sequence[Row],
    source: str,
    line_word: str,
    stacked: bool = False,
    is_header: HeaderTest | None = None,
) -> Header:
    """Pick the header, and perhaps a row of units, from the first filled rows.

    `stacked` is for tables of figures, in which every further row of words belongs to the header too.
    """
    if any(len(row.cells) > MOST_COLUMNS for row in head):
        raise WamError(f"{source}: it has more than {MOST_COLUMNS:,} columns, which is the limit.")
    rows = [Row(line, [cell_text(cell) for cell in cells]) for line, cells in head]
    data = [row for row in rows if not is_comment(row.cells)]
    if not data:
        raise WamError(f"{source}: there is no table in it. It needs a header row, and rows of data below.")
    lower = data[len(data) // 2 :]
    counts = Counter(i for row in lower for i, text in enumerate(row.cells) if text)
    used = sorted(i for i, count in counts.items() if 2 * count >= len(lower)) or sorted(counts)

    known = next((row for row in rows if is_header and is_header(row.cells)), None)
    header = known or _header_row(rows, used) or data[0]
    names = list(header.cells)
    # NumPy's savetxt writes its header as a comment. Between spaces, the mark would count as a column.
    if names[0] in ("#", "%") and len(names) == used[-1] + 2 and names[-1]:
        names.pop(0)
    names[0] = re.sub(r"^(#\s*(?=[^\W\d])|% )", "", names[0])
    while len(names) > used[-1] + 1 and not names[-1]:
        names.pop()

    def padded(texts: Iterable[str]) -> tuple[str, ...]:
        return (*texts, *[""] * len(names))[: len(names)]

    units: tuple[str, ...] = ()
    labels, last_line = [], header.line
    for row in (row for row in data if row.line > header.line):
        if not units and (_is_units(row.cells) or (stacked and _is_mostly_units(row.cells))):
            units = padded(text.strip("[]()-") for text in row.cells)
        elif stacked and row is not data[-1] and _is_words(row.cells):
            labels.append(padded(row.cells))
        else:
            break
        last_line = row.line
    above = [row.cells for row in data if row.line == header.line - 1]
    if stacked and above and sum(map(bool, above[0][1:])) > 1:
        # A merged cell names the columns up to the next one.
        groups: Iterable[str] = accumulate(padded(above[0]), lambda left, text: text or left)
        repeats = Counter(names)
        names = [f"{g}:{n}" if g and n and repeats[n] > 1 else n for g, n in zip(groups, names, strict=True)]
    return Header(source, line_word, tuple(names), units, last_line, tuple(labels))


def _is_words(texts: Sequence[str]) -> bool:
    """Beside many words, the time's own cell may hold anything, such as the date."""
    return not _has_values(texts[1:] if sum(map(bool, texts[1:])) > 3 else texts)


def _is_mostly_units(texts: Sequence[str]) -> bool:
    """One unit for several columns of a terminal, but not the quantities F, VM and VA."""
    given = [text for text in texts if text]
    return _is_words(texts) and sum(bool(_UNIT.fullmatch(text)) for text in given) > 0.7 * len(given)


def _header_row(rows: Sequence[Row], used: Sequence[int]) -> Row | None:
    """The first row that spans most of the columns in use, and is not a title over a better header."""

    def span(row: Row) -> int:
        # The first column counts as named, since a matrix has a blank corner.
        return 1 + sum(i < len(row.cells) and row.cells[i] != "" for i in used[1:])

    wide = [row for row in rows if 2 * span(row) > len(used)]
    for at, (this, below) in enumerate(pairwise(wide)):
        set_apart = _COMMENT.match(this.cells[0]) or this.cells[0].endswith(":") or below.line > this.line + 1
        like_title = span(this) < span(below) or (span(this) == span(below) and (set_apart or len(used) == 1))
        if not (like_title and _is_labels(below.cells) and not _is_units(below.cells)):
            return this
        if not any(_has_values(row.cells) for row in wide[at + 2 :]):
            return this  # in a table of words, every row looks like a header
    return wide[-1] if wide else None


def _has_values(texts: Iterable[str]) -> bool:
    return any(text and _is_value(text) for text in texts)


def _is_value(text: str) -> bool:
    return bool(is_blank(text) or readings(text) or _DATE_OR_TIME.match(text))


def _is_labels(texts: Sequence[str]) -> bool:
    """Words, or years that count up or down in ones."""
    values = [text for text in texts if text and _is_value(text)]
    if not all(_YEAR.fullmatch(text) for text in values):
        return False
    return len(values) != 1 and set(np.diff([int(text) for text in values]).tolist()) in (set(), {1}, {-1})


def _is_units(texts: Sequence[str]) -> bool:
    if not any(texts[1:]):
        return False
    return all(_UNIT.fullmatch(text) for text in texts) and (
        texts[0] in ("", "-") or bool(set(texts[1:]) - {"-", ""})
    )
