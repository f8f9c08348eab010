"""A recording at another rate. The filter looks both ways, so this is not for live use."""

import math
from dataclasses import replace

import numpy as np
from scipy import signal
from scipy.interpolate import make_interp_spline

from wam.arrays import true_runs
from wam.errors import WamError
from wam.pmu.frames import refuse_oversize
from wam.recording import Recording, Repair, Segment

_ORDER, _STOP_DECIBELS = 12, 40
"""Run forwards and backwards, it is flat to 80% of the new Nyquist frequency and 80 dB down above it."""
_SETTLING_SAMPLES = 30
_SLACK = 1e-3


def resampled(recording: Recording, rate: float) -> Recording:
    """Filter and resample each unbroken stretch by itself. Status words and IDs take their last value."""
    if not 0 < rate < math.inf:
        raise WamError(f"--resample must be above 0 Hz, not {rate:g}.")
    if rate == recording.rate_hz:
        return recording
    ratio = recording.rate_hz / rate
    refuse_oversize(int(recording.values.size / ratio), f"{recording.source} at {rate:g} Hz")
    zero = recording.segments[0].time
    segments, positions, rows = [], [], 0
    for segment in recording.segments:
        start = (segment.time - zero) * rate
        ticks = np.arange(
            math.ceil(start - _SLACK), start + (segment.stop - segment.start - 1) / ratio + _SLACK
        )
        if len(ticks):
            segments.append(Segment(rows, rows + len(ticks), zero + float(ticks[0]) / rate))
            positions.append(
                np.clip(segment.start + (ticks - start) * ratio, segment.start, segment.stop - 1)
            )
            rows += len(ticks)
    at = np.concatenate(positions)  # in rows of the old recording
    earlier = (at + _SLACK).astype(np.int64)
    sections = signal.cheby2(_ORDER, _STOP_DECIBELS, 1 / ratio, output="sos") if ratio > 1 else None
    values = np.full((rows, len(recording.channels)), np.nan)
    for column, channel in enumerate(recording.channels):
        samples = recording.values[:, column].copy()
        if channel.kind in ("status", "label"):
            values[:, column] = samples[earlier]
            continue
        for segment in recording.segments:
            for first, stop in true_runs(np.isfinite(samples[segment.start : segment.stop])) + segment.start:
                new = slice(*np.searchsorted(at, [first - _SLACK, stop - 1 + _SLACK]))
                run, count = samples[first:stop] - samples[first], stop - first
                if sections is not None:
                    run = signal.sosfiltfilt(
                        sections, run, padlen=min(count - 1, int(_SETTLING_SAMPLES * ratio))
                    )
                curve = make_interp_spline(np.arange(first, stop), run, k=min(5, count - 1))
                values[new, column] = samples[first] + curve(at[new])
    flags = None if recording.flags is None else np.bitwise_or.reduceat(recording.flags, earlier, axis=0)
    step = Repair("rate", f"resampled from {recording.rate_hz:g} Hz", rows, zero)
    return replace(
        recording,
        values=values,
        rate_hz=rate,
        segments=tuple(segments),
        flags=flags,
        repairs=(*recording.repairs, step),
    )
