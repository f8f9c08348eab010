"""Parquet files: wam's own, whose header restores everything, and anyone else's."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wam.errors import WamError
from wam.files import check_stamp
from wam.pmu.tabular import table_recording
from wam.recording import FORMAT_VERSION, PARQUET_KEY, Channel, Recording, Segment
from wam.tables.arrow import to_floats
from wam.tables.frames import frame_table

if TYPE_CHECKING:
    import pyarrow as pa

MOST_VALUES = 10**9


def read_parquet(path: Path, rate: float | None) -> Recording:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            if file.metadata.num_rows * file.metadata.num_columns > MOST_VALUES:
                raise WamError(
                    f"{path}: it is over the limit of {MOST_VALUES:,} values. Split it into smaller files."
                )
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise WamError(
            f"{path}: this is not a whole, readable Parquet file. Copy or write it again."
        ) from error
    return _as_saved(table, path) or table_recording(frame_table(table.to_pandas(), str(path)), rate)


def _as_saved(table: pa.Table, path: Path) -> Recording | None:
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
        saved = Recording(
            np.stack(columns, axis=1), channels, header["rate_hz"], segments, header["origin"], str(path)
        )
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise WamError(f"{path}: its wam header is damaged. Write the recording again.") from error
    return saved if np.array_equal(saved.time, time) else None
