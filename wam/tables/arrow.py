"""Arrow columns as NumPy arrays."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np

from wam.arrays import Floats
from wam.tables.numbers import BLANKS

if TYPE_CHECKING:
    import pyarrow as pa

_BLANK = f"(?i)^({'|'.join(sorted(BLANKS))})$"


def to_floats(column: pa.ChunkedArray) -> Floats:
    """The column's values, with NaN for nulls. Arrow's own `to_numpy` would import pandas, which is slow."""
    import pyarrow as pa

    if column.type != pa.float64():
        column = column.cast(pa.float64(), safe=False)
    values = np.empty(len(column))
    start = 0
    for chunk in filter(len, column.chunks):
        valid, data = chunk.buffers()
        rows = slice(chunk.offset, chunk.offset + len(chunk))
        part = values[start : start + len(chunk)]
        part[:] = np.frombuffer(data, np.float64, rows.stop)[rows]
        if chunk.null_count:
            part[np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows] == 0] = np.nan
        start += len(chunk)
    return values


def is_floats(cells: object) -> bool:
    """Whether a table's column is one that Arrow has already read as numbers."""
    return bool(getattr(cells, "type", None) == "double")


def fill_rows(matrix: Floats, columns: list[Any], pool: Executor) -> bool:
    """Copy columns of floats into the matrix, a block that fits the cache at a time. False if any is infinite."""
    import pyarrow as pa

    batches = pa.Table.from_arrays(columns, names=[""] * len(columns)).to_batches()
    starts = np.cumsum([0, *map(len, batches)])

    def fill(batch: Any, start: int) -> bool:
        block = matrix[start : start + len(batch)]
        block[:] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        return not np.isinf(block).any()

    return all(list(pool.map(fill, batches, starts)))


def iso_moments(cells: object) -> Any:
    """Arrow strings as NumPy timestamps, if every one is in ISO 8601 with no time zone."""
    if getattr(cells, "type", None) != "string":
        return None
    import pyarrow as pa

    try:
        moments = pa.chunked_array(cells).cast(pa.timestamp("ns")).combine_chunks()
    except pa.ArrowInvalid:
        return None
    return None if moments.null_count else np.frombuffer(moments.buffers()[1], "datetime64[ns]", len(moments))


def plain_numbers(texts: pa.ChunkedArray, mark: str) -> Floats | None:
    """A column of bare numbers with this decimal mark, or None if any cell needs a closer look."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if mark == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    try:
        values = to_floats(texts)
    except pa.ArrowInvalid:
        texts = pc.replace_substring_regex(pc.ascii_trim_whitespace(texts), _BLANK, "nan")
        try:
            values = to_floats(texts)
        except pa.ArrowInvalid:
            return None
    return None if np.isinf(values).any() else values
