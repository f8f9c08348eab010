"""Text tables. The head of the file shows its layout, and Arrow parses the body of a large one."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np

from wam.errors import WamError
from wam.tables.arrow import to_floats
from wam.tables.layout import (
    HEAD_ROWS,
    Header,
    HeaderTest,
    Row,
    filled,
    find_header,
    head_of,
    is_comment,
    transposed,
)
from wam.tables.numbers import Mark, marks_shown, readings
from wam.tables.table import Table

_ENCODING_BYTES = 4 * 2**20
_LARGE_BYTES = 2**20
"""Below this, importing Arrow would take longer than it saves."""
_BLOCK_BYTES = 4 * 2**20
_SNIFFED_CHARACTERS = 1000
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 16, 500
_SCANNED_BYTES = 2**19
_BATCH_CELLS = 500_000


def read_delimited(path: Path, stacked: bool, is_header: HeaderTest | None = None) -> Table:
    """Read a file with commas, semicolons, tabs, bars or spaces between its columns."""
    encoding = text_encoding(path)
    with path.open(encoding=encoding, newline="") as text:
        separator = _separator(list(islice(filter(str.strip, text), HEAD_ROWS)))

        def rows() -> Iterator[Row]:
            text.seek(0)
            return filled(_rows(text, separator, path))

        header = find_header(head_of(rows()), str(path), "line", stacked, is_header)
        shown: set[Mark] = set()
        if path.stat().st_size < _LARGE_BYTES:
            columns, lines = transposed(header.body(rows()))
        else:
            shown = marks_shown(
                c for row in islice(header.body(rows()), 3) for c in row.cells[:_SAMPLED_COLUMNS]
            )
            body = _regular_body(path, encoding, separator, header, shown)
            columns, lines = body or _ragged_body(header, rows())
    # Semicolons are the separator of the countries that write 1.234 for a thousand and more.
    table = header.table(columns, lines, None if separator == ";" else ".")
    return replace(table, proven_marks=frozenset(shown))


def text_encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(_ENCODING_BYTES)
    encoding = chardet.detect(start, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_ENCODING_BYTES)[
        "encoding"
    ]
    if encoding is None:
        raise WamError(
            f"{path}: this is not a text file. Save the table as CSV or as an Excel workbook (.xlsx)."
        )
    return encoding


def _rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and any(
                cell.count(separator) > 1 and cell.endswith("\n") for cell in cells
            ):
                raise csv.Error
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise WamError(
            f"{path}, line {line}: a quotation mark opens a cell that never ends. Close it."
        ) from None


def _separator(lines: list[str]) -> str:
    """The separator that splits most lines. Commas come last, since they also stand inside numbers."""
    last = lines[-1].split() if lines else []
    lines = [line[:_SNIFFED_CHARACTERS] for line in lines if not is_comment([line])] or lines

    def widths(separator: str) -> list[int]:
        split = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines)
        return [len(cells) for cells in split if any(cell.strip() for cell in cells[1:])]

    by_commas = max(Counter(widths(",")).values(), default=0)
    counts = {separator: len(widths(separator)) for separator in ";\t|"}
    best = max(counts, key=counts.__getitem__)
    if counts[best] > max(1, 0.7 * by_commas):
        return best
    spaced = len(last) > 1 and all(readings(word) and not word.endswith(",") for word in last)
    return " " if spaced and 2 * by_commas < len(lines) else ","


def _regular_body(
    path: Path, encoding: str, separator: str, header: Header, shown: set[Mark]
) -> tuple[list[Any], Any] | None:
    """The columns and line numbers through Arrow, unless the rows need a closer look."""
    import pyarrow as pa
    import pyarrow.csv

    with path.open(encoding=encoding, newline="") as text:
        rows = filled(_rows(islice(text, header.last_line, None), separator, path))
        sample = [row.cells for row in islice(rows, _SAMPLED_ROWS) if not is_comment(row.cells)]
    if not sample or separator == " ":
        return None
    width = len(header.names)
    names = [str(i) for i in range(max(width, len(sample[0])))]
    mark, figures = _plain_columns(sample, width, separator, shown)

    def parse(source: Any, own_encoding: str, skipped: int, floats: list[int]) -> Any:
        return pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=skipped, block_size=_BLOCK_BYTES, encoding=own_encoding
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()) | {str(i): pa.float64() for i in floats},
                null_values=[""],
                strings_can_be_null=True,
                decimal_point=mark,
            ),
        )

    body, evened = None, None
    for floats in [figures, []] if figures else [[]]:
        with suppress(pa.ArrowInvalid):
            if evened is None:
                try:
                    body = parse(path, "utf8" if encoding == "ascii" else encoding, header.last_line, floats)
                    break
                except pa.ArrowInvalid as error:
                    if "columns, got" not in str(error):
                        raise
                    evened = _evened(path, encoding, separator, header.last_line, len(names))
                    if not evened:  # lines that end in a carriage return alone
                        return None
            body = parse(pa.BufferReader(evened), "utf8", 0, floats)
            break
    if body is None or any(column.null_count < len(body) for column in body.columns[width:]):
        return None
    kept = _data_rows(body)
    columns = body.columns[:width] if kept.all() else body.filter(kept).columns[:width]
    return columns, np.flatnonzero(kept) + header.last_line + 1


def _plain_columns(
    sample: list[Sequence[str]], width: int, separator: str, shown: set[Mark]
) -> tuple[str, list[int]]:
    """The decimal mark, and the columns that Arrow may read straight as numbers. The first stays text."""
    if len(shown) > 1 or (not shown and separator == ";"):
        return ".", []
    mark = min(shown, default=".")
    plain = re.compile(rf" *[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)? *")
    return mark, [i for i in range(1, width) if any(i < len(c) and plain.fullmatch(c[i]) for c in sample)]


def _evened(path: Path, encoding: str, separator: str, skipped: int, width: int) -> bytes:
    """The body with short rows padded, and spare separators and comments taken out. Each line stays a line."""
    if encoding.lower() in ("ascii", "utf-8", "utf-8-sig"):
        body: Any = np.asarray(np.memmap(path, np.uint8, "r"))
    else:
        body = np.frombuffer(path.read_text(encoding).encode(), np.uint8)
    pieces: list[Any] = []
    view, (starts, counts) = body.data, _line_shapes(body, ord(separator))
    done = starts[min(skipped, len(counts))]
    for row in np.flatnonzero(counts[skipped:] != width - 1) + skipped:
        line = str(view[starts[row] : starts[row + 1]], "utf-8").rstrip(separator + " \r\n")
        if '"' not in line:
            line = "" if is_comment([line]) and is_comment(line.split(separator)) else line
            line += separator * (width - 1 - line.count(separator)) + "\n"
            pieces += [view[done : starts[row]], line.encode()]
            done = starts[row + 1]
    return b"".join([*pieces, view[done:]])


def _line_shapes(body: Any, separator: int) -> tuple[Any, Any]:
    """Where each line starts, with the end of the last, and how many separators it has."""
    ends, totals, total = [np.zeros(1, np.int64)], [np.zeros(1, np.int64)], 0
    for first in range(0, len(body), _SCANNED_BYTES):
        block = body[first : first + _SCANNED_BYTES]
        breaks = np.flatnonzero(block == ord("\n"))
        # Counted as bits, eight bytes at a time.
        bits = np.packbits(block == separator, bitorder="little")
        words = np.concatenate([bits, np.zeros(-len(bits) % 8, np.uint8)]).view("<u8")
        running = np.cumsum(np.bitwise_count(words), dtype=np.int64)
        after = np.bitwise_count(words[breaks // 64] >> (breaks % 64).astype(np.uint64))
        ends.append(first + breaks + 1)
        totals.append(total + running[breaks // 64] - after)
        total += running[-1]
    if body[-1] != ord("\n"):
        ends.append(np.array([len(body)]))
        totals.append(np.array([total]))
    return np.concatenate(ends), np.diff(np.concatenate(totals))


def _data_rows(body: Any) -> Any:
    """Which rows are neither empty nor comments. Only those that open with no digit or letter can be."""
    import pyarrow.compute as pc

    kept = to_floats(pc.match_substring_regex(body.column(0), r"^\s*[\w+.-]")) == 1
    if (doubtful := np.flatnonzero(~kept)).size:
        rest = body.take(doubtful)
        has_value = np.any([to_floats(column.is_valid()) for column in rest.columns], axis=0)
        marked = has_value & (to_floats(rest.column(0).is_valid()) == 1)
        kept[doubtful] = has_value
        for row, cells in zip(doubtful[marked], rest.filter(marked).to_pylist(), strict=True):
            kept[row] = not is_comment(list(cells.values()))
    return kept


def _ragged_body(header: Header, rows: Iterable[Row]) -> tuple[list[Any], Any]:
    """Read row by row, and pack each batch, since Python strings take many times the file's size."""
    import pyarrow as pa

    body = header.body(rows)
    chunks: list[list[Any]] = [[] for _ in header.names]
    lines: list[int] = []
    while batch := list(islice(body, _BATCH_CELLS // len(chunks))):
        columns, batch_lines = transposed(batch)
        lines += batch_lines
        for packed, column in zip(chunks, columns, strict=True):
            packed.append(pa.array([cell or None for cell in column], pa.string()))
    return [pa.chunked_array(packed, pa.string()) for packed in chunks], lines
