"""From a file of any supported kind, or a DataFrame, to a `Recording`."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wam.errors import WamError
from wam.files import PathLike, existing_file
from wam.pmu.parquet import read_parquet
from wam.pmu.tabular import table_recording
from wam.recording import Recording
from wam.tables import read_table

if TYPE_CHECKING:
    import pandas as pd

_DECODERS = {".parquet": read_parquet, ".pq": read_parquet}
"""The formats that are not tables of text or workbooks, by the ending of the file's name."""


def read_recording(
    source: PathLike | pd.DataFrame | Recording,
    *,
    rate: float | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
) -> Recording:
    """Read CSV, Excel, Parquet or a DataFrame.

    `rate` (Hz) is for a file with no time column. `inputs` and `outputs` choose channels by name. By default
    `dvref_*` channels are inputs and `dw_*` channels outputs, and with neither every channel is an output.
    """
    if rate is not None and not 0 < rate < math.inf:
        raise WamError(f"--rate must be above 0 Hz, not {rate:g}.")
    if isinstance(source, Recording):
        recording = source
    elif isinstance(source, str | os.PathLike) and (
        decode := _DECODERS.get(existing_file(source).suffix.lower())
    ):
        recording = decode(existing_file(source), rate)
    else:
        recording = table_recording(read_table(source), rate)
    if rate is not None and not math.isclose(rate, recording.rate_hz, rel_tol=1e-4):
        raise WamError(
            f"{recording.source}: --rate is {rate:g} Hz, but its times show {recording.rate_hz:g} Hz. "
            "Leave --rate out: it is for files with no time column, and does not resample."
        )
    return recording if inputs is None and outputs is None else recording.with_roles(inputs, outputs)
