"""COMTRADE files (IEEE C37.111). Waveforms become phasors, and slower records are taken as they are."""

import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from wam.arrays import Floats
from wam.errors import WamError
from wam.pmu.frames import Frames, Hints, distinct_names, refuse_oversize
from wam.pmu.phasors import Windows
from wam.pmu.tabular import table_frames
from wam.quantities import kind_of
from wam.recording import Channel
from wam.tables import read_table
from wam.tables.delimited import text_encoding

_FEWEST_SAMPLES_PER_CYCLE = 3.9
_DIRECT = re.compile(r"(?<![a-z])[viu]?dc(?![a-z])", re.I)
_Column = tuple[Channel, Floats]


def read_comtrade(path: Path, hints: Hints) -> Frames:
    """Read a .cff file, or a pair of .cfg and .dat by either name. A .dat file alone is a table."""
    if path.suffix.lower() == ".dat":
        configuration = partner(path)
        if configuration is None:
            return table_frames(read_table(path, stacked=True), hints)
        path = configuration
    record = _load(path)
    times = np.asarray(record.time, np.float64)
    if len(times) < 2 or times[-1] <= times[0]:
        raise WamError(
            f"{path}: its data ends before the {record.total_samples} samples that it states. Copy it again."
        )
    analog = [np.asarray(samples, np.float64) for samples in record.analog]
    described = [*record.cfg.analog_channels, *record.cfg.status_channels]
    names = distinct_names([re.sub(r"[\s,]+", "_", c.name.strip()) or f"channel_{c.n}" for c in described])
    channels = [
        Channel(name, c.uu.strip()) for name, c in zip(names, record.cfg.analog_channels, strict=False)
    ]
    held: Any = slice(None)
    nominal = record.frequency
    columns = list(zip(channels, analog, strict=True))
    if np.median(np.diff(times)) * (nominal or 60) * _FEWEST_SAMPLES_PER_CYCLE < 1:
        if not nominal > 0 or (np.diff(times) <= 0).any():
            raise WamError(f"{path}: waveforms need a line frequency and rising times. Correct the file.")
        if (times[-1] - times[0]) * nominal < 4:
            raise WamError(
                f"{path}: it is under four cycles long, too short for phasors. Use a longer record."
            )
        windows = Windows(times, nominal)
        columns = [
            column
            for (channel, samples), own in zip(columns, described, strict=False)
            for column in _from_waveform(channel, samples, windows, own.skew * 1e-6)
        ]
        held, times = np.searchsorted(times, windows.times + 1e-9) - 1, windows.times
    for name, states in zip(names[len(analog) :], record.status, strict=True):
        columns.append((Channel(f"{name}:D", "", "other"), np.asarray(states, np.float64)[held]))
    origin = {
        "time_zero": record.start_timestamp.isoformat(),
        "trigger_s": record.trigger_time,
        "station": record.station_name,
        "nominal_hz": nominal,
    }
    values = np.column_stack([samples for _, samples in columns])
    return Frames(times, values, tuple(channel for channel, _ in columns), str(path), origin, hints.rate)


def partner(path: Path) -> Path | None:
    """The other file of a .cfg and .dat pair."""
    other = {".cfg": ".dat", ".dat": ".cfg"}.get(path.suffix.lower())
    names = (path.with_suffix(other), path.with_suffix(other.upper())) if other else ()
    return next((name for name in names if name.is_file()), None)


def _load(path: Path) -> Any:
    import comtrade

    options: dict[str, Any] = {
        "use_double_precision": True,
        "use_numpy_arrays": True,
        "ignore_warnings": True,
    }
    try:
        if path.suffix.lower() == ".cff":
            refuse_oversize(path.stat().st_size // 2, path)
            return comtrade.load(str(path), **options)
        data = partner(path)
        if data is None:
            raise WamError(
                f"{path}: its samples are in {path.stem}.dat, which is missing. Put it beside this file."
            )
        encoding = text_encoding(path)
        stated = comtrade.Cfg(ignore_warnings=True)
        stated.load(str(path), encoding=encoding)
        refuse_oversize(stated.sample_rates[-1][1] * stated.channels_count, path)
        return comtrade.load(str(path), str(data), encoding=encoding, **options)
    except (comtrade.ComtradeError, ValueError, TypeError, LookupError, struct.error) as error:
        raise WamError(
            f"{path}: this is not a whole COMTRADE record ({error}). Copy or export it again."
        ) from error


def _from_waveform(channel: Channel, samples: Floats, windows: Windows, delay: float) -> list[_Column]:
    """An alternating voltage or current gives its phasor, and anything else its mean."""
    phasor, mean = windows.phasor(samples, delay), windows.mean(samples)
    if _DIRECT.search(channel.name) or np.nansum(mean**2) >= np.nansum(phasor.magnitude**2):
        return [(channel, mean)]
    kind = kind_of(channel.name, channel.unit)
    stem = f"{channel.name}:{'I' if kind == 'current' else 'V'}"
    clear = phasor.purity > 0.5
    # The angle of noise, as on a neutral, is carried along but is no measurement to learn from.
    steady = clear.mean() > 0.5
    columns = [
        (Channel(f"{stem}M", channel.unit), phasor.magnitude),
        (Channel(f"{stem}A", "deg", "output" if steady else "other"), phasor.angle),
    ]
    if kind != "current" and steady:
        columns.append((Channel(f"{channel.name}:F", "Hz"), np.where(clear, phasor.frequency, np.nan)))
    return columns
