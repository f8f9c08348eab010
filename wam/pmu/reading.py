"""From a file of any supported kind, or a DataFrame, to its frames or to a clean `Recording`."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, SupportsFloat

from wam.errors import WamError, check_type
from wam.files import PathLike, existing_file
from wam.pmu.comtrade import read_comtrade
from wam.pmu.frames import Frames, Hints
from wam.pmu.matlab import read_matlab
from wam.pmu.parquet import read_parquet
from wam.pmu.tabular import table_frames
from wam.recording import Recording
from wam.tables import read_table

if TYPE_CHECKING:
    import pandas as pd

MAX_GAP = 0.2
"""Seconds. A straight line over more would flatten a swing at 1 Hz."""


def _read_capture(path: Path, hints: Hints) -> Frames:
    from wam.pmu.c37118.capture import read_capture  # dpkt is slow to load

    return read_capture(path, hints)


_DECODERS: dict[str, Callable[[Path, Hints], Frames | Recording]] = {
    ".cap": _read_capture,
    ".cff": read_comtrade,
    ".cfg": read_comtrade,
    ".dat": read_comtrade,
    ".mat": read_matlab,
    ".parquet": read_parquet,
    ".pcap": _read_capture,
    ".pcapng": _read_capture,
    ".pq": read_parquet,
}
"""By the ending of the file's name. Anything else is a table. A `Recording` is one that wam saved."""
_DAY_FIRST = {None: None, "day-first": True, "month-first": False}


def read_recording(
    source: PathLike | pd.DataFrame | Recording,
    *,
    rate: float | None = None,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    dates: str | None = None,
    repair: bool = True,
    max_gap: float = MAX_GAP,
    resample: float | None = None,
) -> Recording:
    """Read CSV, Excel, Parquet, MATLAB, COMTRADE, a packet capture or a DataFrame, and repair it.

    `rate` (Hz) is for a file with no time column, and `dates` is `day-first` or `month-first`. `inputs` and
    `outputs` choose channels by name or pattern. By default `dvref_*` channels are inputs and `dw_*` channels
    outputs, and with neither every live measurement is an output.

    Gaps of one sample or up to `max_gap` seconds are bridged. Without `repair`, rows are put in order and
    flagged, but no value changes. `resample` is a new rate in Hz.
    """
    check_type(SupportsFloat, max_gap=max_gap)
    check_type(SupportsFloat | None, resample=resample)
    if not 0 <= max_gap < math.inf:
        raise WamError(f"--max-gap must be 0 s or more, not {max_gap:g}.")
    decoded = _decode(source, rate, dates)
    if isinstance(decoded, Recording):
        recording = decoded if inputs is None and outputs is None else decoded.with_roles(inputs, outputs)
    else:
        from wam.pmu.repair import repaired

        # Roles come first, since an input that holds its value has not frozen.
        chosen = Recording(decoded.values[:0].copy(), decoded.channels, 1.0, source=decoded.source)
        frames = replace(decoded, channels=chosen.with_roles(inputs, outputs).channels)
        recording = repaired(frames, max_gap if repair else None, keep_outputs=outputs is not None)
    if rate is not None and not math.isclose(rate, recording.rate_hz, rel_tol=1e-4):
        raise WamError(
            f"{recording.source}: --rate is {rate:g} Hz, but its times show {recording.rate_hz:g} Hz. "
            "Leave --rate out: it is for files with no time column. `wam inspect --resample` changes a rate."
        )
    if resample is None:
        return recording
    from wam.pmu.resampling import resampled

    return resampled(recording, resample)


def read_frames(
    source: PathLike | pd.DataFrame | Recording, *, rate: float | None = None, dates: str | None = None
) -> Frames:
    """A file's samples and timestamps as they stand, in the file's order."""
    decoded = _decode(source, rate, dates)
    if isinstance(decoded, Frames):
        return decoded
    return Frames(
        decoded.time, decoded.values, decoded.channels, decoded.source, decoded.origin, decoded.rate_hz
    )


def _decode(
    source: PathLike | pd.DataFrame | Recording, rate: float | None, dates: str | None
) -> Frames | Recording:
    check_type(SupportsFloat | None, rate=rate)
    check_type(str | None, dates=dates)
    if rate is not None and not 0 < rate < math.inf:
        raise WamError(f"--rate must be above 0 Hz, not {rate:g}.")
    if dates not in _DAY_FIRST:
        raise WamError(f"--dates must be day-first or month-first, not '{dates}'.")
    if isinstance(source, Recording):
        return source
    hints = Hints(rate, _DAY_FIRST[dates])
    if isinstance(source, str | os.PathLike) and (decode := _DECODERS.get(Path(source).suffix.lower())):
        return decode(existing_file(source), hints)
    return table_frames(read_table(source, stacked=True), hints)
