"""Text tables. Arrow splits the whole file into cells of text, and the first rows show the layout."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wam.core.arrays import Bools, Ints
from wam.core.encoding import text_encoding
from wam.core.errors import InputError, Place, check_shortage
from wam.tables.arrow import to_floats
from wam.tables.layout import (
    HEAD_ROWS,
    Header,
    Layout,
    Row,
    check_size,
    filled,
    find_header,
    head_of,
    is_comment,
    is_value,
)
from wam.tables.table import Table

_BLOCK_BYTES = 4 * 2**20
_SNIFFED_CHARACTERS = 1000


def read_delimited(path: Path, layout: Layout) -> Table:
    """Read a file with commas, semicolons, tabs, bars or spaces between its columns."""
    with pa.transcoding_input_stream(pa.OSFile(str(path)), text_encoding(path), "utf-8") as file:
        data = memoryview(file.read_buffer()).cast("B")
    with io.TextIOWrapper(pa.BufferReader(data), "utf-8-sig") as text:
        first_lines = list(islice(filter(str.strip, text), HEAD_ROWS))
    if not first_lines:
        raise InputError(path, "there is no table in it. It needs a header row, and rows of data below.")
    separator = _separator(first_lines)
    cut = chr(data[-1]) not in f"\r\n{separator}"
    # Arrow takes every space as it stands.
    if separator == " ":
        data = memoryview(b"\n".join(b" ".join(line.split()) for line in bytes(data).splitlines()))
    elif any(f'{separator} "' in line for line in first_lines):
        data = memoryview(bytes(data).replace(f'{separator} "'.encode(), f'{separator}"'.encode()))
    # Looking for line breaks within quotes is slow, and many programs quote only the header.
    blocks = range(len(first_lines[0].encode()) + 3, len(data), _BLOCK_BYTES)
    quoted = first_lines[0].count('"') % 2 == 1 or any(
        b'"' in bytes(data[i : i + _BLOCK_BYTES]) for i in blocks
    )
    cells = _split(data, separator, quoted, str(path))
    del data
    lines = _line_numbers(cells, separator, path) if quoted else np.arange(1, len(cells) + 1)
    header = find_header(head_of(filled(_rows(cells, lines))), str(path), "line", layout)
    kept = _data_rows(cells, lines, header)
    body = _where(cells, kept)
    # Semicolons are the separator of the countries that write 1.234 for a thousand and more.
    table = header.table(body.columns[: len(header.names)], lines[kept], None if separator == ";" else ".")
    ends = table.texts(len(table.columns) - 1, slice(-2, None))
    return replace(table, cut_short=bool(cut and kept[-1] and ends[0] and not ends[-1]))


def _separator(lines: list[str]) -> str:
    """The separator that splits most lines. Commas come last, since they also stand inside numbers.

    `csv.Sniffer` gives up on titles and ragged rows, which most exports have.
    """
    last = lines[-1].split()
    lines = [line[:_SNIFFED_CHARACTERS] for line in lines if not is_comment([line])] or lines

    def widths(separator: str) -> list[int]:
        split = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines)
        return [len(cells) for cells in split if any(cell.strip() for cell in cells[1:])]

    by_commas = max(Counter(widths(",")).values(), default=0)
    counts = {separator: len(widths(separator)) for separator in ";\t|"}
    best = max(counts, key=counts.__getitem__)
    if counts[best] > max(1, 0.7 * by_commas):
        return best
    spaced = len(last) > 1 and all(is_value(word) and not word.endswith(",") for word in last)
    return " " if spaced and 2 * by_commas < len(lines) else ","


def _split(data: memoryview, separator: str, quoted: bool, source: str) -> Any:
    """Every row, padded to the width of the widest.

    Arrow's threads can outlive the call. One that frees a Python object while Python exits aborts the process, so
    they get only Arrow's own memory, and a read that calls back into Python is done on this thread.
    """
    buffer: Any = data.obj
    if not isinstance(buffer, pa.Buffer):
        with pa.BufferOutputStream() as copy:
            copy.write(data)
            buffer = copy.getvalue()
    head = bytes(data[:_BLOCK_BYTES]).splitlines()[:HEAD_ROWS]
    widths = [1 + max(line.count(separator.encode()) for line in head)]
    rows, threaded = 0, True

    def note_width(row: Any) -> str:
        widths.append(row.actual_columns)
        return "skip"

    while True:
        width, wider = max(widths), len(widths)
        check_size(rows + wider, width, source)
        names = list(map(str, range(width)))
        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(buffer),
                pyarrow.csv.ReadOptions(use_threads=threaded, column_names=names, block_size=_BLOCK_BYTES),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=None if threaded else note_width,
                    pad_short_rows=True,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )
        except pa.ArrowInvalid as error:
            check_shortage(error, source)
            if threaded:  # A row may be wider than the first ones.
                threaded = False
                continue
            raise InputError(
                source,
                f"it cannot be split into rows ({error}). Look for a quotation mark that is never closed, or "
                "save it again as CSV in UTF-8.",
            ) from error
        if len(widths) == wider:
            return cells
        rows, threaded = len(cells), True


def _line_numbers(cells: Any, separator: str, path: Path) -> Ints:
    """The line on which each row starts. A cell in quotes may hold line breaks, but not whole rows."""
    breaks, runaway = np.zeros(len(cells), np.int64), np.zeros(len(cells), np.bool_)
    for column in cells.columns:
        if any(ord("\n") in np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in column.chunks):
            breaks += np.nan_to_num(to_floats(pc.count_substring(column, "\n"))).astype(np.int64)
            row = f"\\n[^\\n]*[{separator}][^\\n]*"
            runaway |= to_floats(pc.match_substring_regex(column, f"{row}{row}\\n|{row}\\n$")) == 1
    lines = np.cumsum(1 + breaks) - breaks
    if runaway.any():
        raise InputError(
            Place(path, int(lines[runaway.argmax()])),
            "a quotation mark opens a cell that never ends. Close it.",
        )
    return lines


def _rows(cells: Any, lines: Ints) -> Any:
    for first in range(0, len(cells), HEAD_ROWS):
        columns = [column.to_pylist() for column in cells.slice(first, HEAD_ROWS).columns]
        yield from map(Row, lines[first : first + HEAD_ROWS].tolist(), zip(*columns, strict=True))


def _data_rows(cells: Any, lines: Ints, header: Header) -> Bools:
    """Which rows hold data. Only those that start oddly, or run past the header, are looked at one by one."""
    again = "|".join(re.escape(texts[header.key]) for texts in header.rows if header.key < len(texts))
    odd = f"^[\\s\\x00\\xa0]*([#%/`]|sep=|({again})?[\\s\\x00]*$)"
    doubtful = to_floats(pc.match_substring_regex(cells.column(header.key), odd)) != 0
    for column in [*cells.columns[: header.key], *cells.columns[len(header.names) :]]:
        doubtful |= to_floats(pc.match_substring_regex(column, r"\S")) == 1
    kept = lines > header.last_line
    doubtful &= kept
    passed = [row.line for row in header.body(filled(_rows(_where(cells, doubtful), lines[doubtful])))]
    kept[doubtful] = np.isin(lines[doubtful], passed)
    return kept


def _where(cells: Any, chosen: Bools) -> Any:
    """The chosen rows, which are not copied if they follow one another."""
    first, count = int(chosen.argmax()), int(chosen.sum())
    if chosen[first : first + count].all():
        return cells.slice(first, count)
    bits = pa.py_buffer(np.packbits(chosen, bitorder="little"))
    return cells.filter(pa.Array.from_buffers(pa.bool_(), len(chosen), [None, bits]))
