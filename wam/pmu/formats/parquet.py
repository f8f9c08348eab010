"""Parquet files: wam's own, whose header restores everything, and anyone else's."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from wam.core.errors import InputError, check_shortage
from wam.core.files import check_stamp
from wam.core.late_imports import pa
from wam.pmu.formats.table import table_frames
from wam.pmu.frames import Frames, refuse_oversize
from wam.pmu.hints import Hints
from wam.recording import CHECKSUM_KEY, FORMAT_VERSION, PARQUET_KEY, QUALITY_COLUMN, Recording, restored
from wam.tables.arrow import to_floats
from wam.tables.dataframe import frame_table


def read_parquet(path: Path, hints: Hints) -> Frames | Recording:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, page_checksum_verification=True) as file:
            refuse_oversize(file.metadata.num_rows * file.metadata.num_columns, path)
            footer = file.metadata
            checksum = (footer.metadata or {}).get(CHECKSUM_KEY)
            table = file.read()
            names = table.column_names
    except (pa.ArrowException, OSError, MemoryError, UnicodeError) as error:
        check_shortage(error, path)
        if isinstance(error, PermissionError):
            raise InputError(path, "cannot be read (permission denied).") from error
        if "checksum" in str(error):
            raise _damaged(path) from error
        raise InputError(
            path, "this is not a whole, readable Parquet file. Copy or write it again."
        ) from error
    flags = None
    if QUALITY_COLUMN in names:
        flags, table = table[QUALITY_COLUMN], table.drop_columns(QUALITY_COLUMN)
    saved = _as_saved(table, flags, path)
    if checksum and saved and saved.checksum(table.schema.metadata[PARQUET_KEY]) != checksum:
        raise _damaged(path)
    if saved and not checksum and not _within_stated_ranges(saved, footer):
        raise _damaged(path, "a sample lies outside the range that the file states for it")
    if saved is None and CHECKSUM_KEY in _raw_footer(path):  # One changed bit can hide all of the metadata.
        raise _damaged(path)
    if saved and "event_file" in saved.origin:  # The monitor saved it unrepaired.
        origin = {key: value for key, value in saved.origin.items() if key != "event_file"}
        values = saved.values.copy()
        return Frames(
            saved.time, values, saved.channels, saved.source, origin, saved.rate_hz, flags=saved.flags
        )
    return saved or table_frames(frame_table(table.to_pandas(), str(path)), hints)


def _within_stated_ranges(saved: Recording, footer: Any) -> bool:
    """Whether each sample lies within its column's stated range. Files of wam 0.1.0 allow no better check."""
    first = 0
    for group in map(footer.row_group, range(footer.num_row_groups)):
        for number, values in enumerate(saved.values[first : first + group.num_rows].T, 1):
            stated = group.column(number).statistics
            if stated is None or not stated.has_min_max or stated.physical_type != "DOUBLE":
                continue
            if (values < stated.min).any() or (values > stated.max).any():
                return False
        first += group.num_rows
    return True


def _raw_footer(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(-8, os.SEEK_END)
        size = int.from_bytes(file.read(4), "little")
        file.seek(-8 - size, os.SEEK_END)
        return file.read(size)


def _damaged(path: Path, sign: str = "it does not match its checksum") -> InputError:
    return InputError(path, f"this file is damaged: {sign}. Copy or write it again.")


def _as_saved(table: pa.Table, flags: pa.ChunkedArray | None, path: Path) -> Recording | None:
    """The recording that wam saved, unless another program has since changed its rows or columns."""
    text = (table.schema.metadata or {}).get(PARQUET_KEY)
    if text is None:
        return None
    try:
        header = json.loads(text)
        check_stamp(header, "recording", FORMAT_VERSION, path)
        names = ["time", *(channel["name"] for channel in header["channels"])]
        if table.column_names != names or header["segments"][-1]["stop"] != len(table):
            return None
        time, *columns = map(to_floats, table.columns)
        values = np.stack(columns, axis=1)
        quality = flags and np.frombuffer(b"".join(flags.to_pylist()), np.uint8).reshape(values.shape)
        saved = restored(header, values, quality, str(path))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(path, "its wam header is damaged. Write the recording again.") from error
    return saved if np.array_equal(saved.time, time) else None
