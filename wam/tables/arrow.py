"""Arrow columns as NumPy arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING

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
