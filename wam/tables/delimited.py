"""Text tables. The head of the file shows its layout, and Arrow parses the body of a large one."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np

from wam.errors import WamError
from wam.tables.arrow import to_floats
from wam.tables.layout import HEAD_ROWS, Header, Row, filled, find_header, head_of, is_comment, transposed
from wam.tables.numbers import readings
from wam.tables.table import Table

_ENCODING_BYTES = 4 * 2**20
_LARGE_BYTES = 2**20
"""Below this, importing Arrow would take longer than it saves."""
_BLOCK_BYTES = 4 * 2**20
_SNIFFED_CHARACTERS = 1000
_BATCH_CELLS = 500_000


def read_delimited(path: Path) -> Table:
    """Read a file with commas, semicolons, tabs, bars or spaces between its columns."""
    with path.open("rb") as file:
        start = file.read(_ENCODING_BYTES)
    encoding = chardet.detect(start, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_ENCODING_BYTES)[
        "encoding"
    ]
    if encoding is None:
        raise WamError(
            f"{path}: this is not a text file. Save the table as CSV or as an Excel workbook (.xlsx)."
        )
    with path.open(encoding=encoding, newline="") as text:
        separator = _separator(list(islice(filter(str.strip, text), HEAD_ROWS)))

        def rows() -> Iterator[Row]:
            text.seek(0)
            return filled(_rows(text, separator, path))

        header = find_header(head_of(rows()), str(path), "line")
        if path.stat().st_size < _LARGE_BYTES:
            columns, lines = transposed(header.body(rows()))
        else:
            columns, lines = _regular_body(path, encoding, separator, header) or _ragged_body(header, rows())
    # Semicolons are the separator of the countries that write 1.234 for a thousand and more.
    return header.table(columns, lines, None if separator == ";" else ".")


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


def _regular_body(path: Path, encoding: str, separator: str, header: Header) -> tuple[list[Any], Any] | None:
    """The columns and line numbers, if every line below the header is empty or has the same cells."""
    import pyarrow as pa
    import pyarrow.csv

    with path.open(encoding=encoding, newline="") as text:
        first = next(filled(_rows(islice(text, header.last_line, None), separator, path)), None)
    width = len(header.names)
    if first is None or len(first.cells) < width or separator == " ":
        return None
    names = [str(i) for i in range(len(first.cells))]
    try:
        body = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=header.last_line,
                block_size=_BLOCK_BYTES,
                encoding="utf8" if encoding == "ascii" else encoding,
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    if any(column.null_count < len(body) for column in body.columns[width:]):
        return None
    kept = _data_rows(body)
    columns = body.columns[:width] if kept.all() else body.filter(kept).columns[:width]
    return columns, np.flatnonzero(kept) + header.last_line + 1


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
