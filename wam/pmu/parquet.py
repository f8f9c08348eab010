"""Parquet files: wam's own, whose header restores everything, and anyone else's."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wam.errors import WamError
from wam.files import check_stamp
from wam.pmu.frames import Frames, Hints, refuse_oversize
from wam.pmu.tabular import table_frames
from wam.recording import FORMAT_VERSION, PARQUET_KEY, QUALITY_COLUMN, Channel, Recording, Repair, Segment
from wam.tables.arrow import to_floats
from wam.tables.frames import frame_table

if TYPE_CHECKING:
    import pyarrow as pa


def read_parquet(path: Path, hints: Hints) -> Frames | Recording:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            refuse_oversize(file.metadata.num_rows * file.metadata.num_columns, path)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise WamError(
            f"{path}: this is not a whole, readable Parquet file. Copy or write it again."
        ) from error
    flags = None
    if QUALITY_COLUMN in table.column_names:
        flags, table = table[QUALITY_COLUMN], table.drop_columns(QUALITY_COLUMN)
    return _as_saved(table, flags, path) or table_frames(frame_table(table.to_pandas(), str(path)), hints)


def _as_saved(table: pa.Table, flags: pa.ChunkedArray | None, path: Path) -> Recording | None:
    """The recording that wam saved, unless another program has since changed its rows or columns."""
    text = (table.schema.metadata or {}).get(PARQUET_KEY)
    if text is None:
        return None
    try:
        header = json.loads(text)
        check_stamp(header, "recording", FORMAT_VERSION, path)
        channels = tuple(Channel(**channel) for channel in header["channels"])
        segments = tuple(Segment(**segment) for segment in header["segments"])
        if table.column_names != ["time", *(c.name for c in channels)] or segments[-1].stop != len(table):
            return None
        time, *columns = map(to_floats, table.columns)
        values = np.stack(columns, axis=1)
        saved = Recording(
            values,
            channels,
            header["rate_hz"],
            segments,
            header["origin"],
            str(path),
            flags and np.frombuffer(b"".join(flags.to_pylist()), np.uint8).reshape(values.shape),
            tuple(Repair(**repair) for repair in header.get("repairs", ())),
        )
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise WamError(f"{path}: its wam header is damaged. Write the recording again.") from error
    return saved if np.array_equal(saved.time, time) else None
