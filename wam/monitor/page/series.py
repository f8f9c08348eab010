"""Joins the kept pieces of a signal, thins them and encodes them for a chart."""

import base64
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wam.core.arrays import Floats, Ints

MOST_POINTS = 1200

Series = tuple[Floats, NDArray[np.floating[Any]]]
"""Times and values."""


def joined(pieces: Iterable[Series], start: float, end: float) -> Series:
    """One series from evenly sampled pieces that may overlap, with a NaN in every gap."""
    held = [piece for piece in pieces if len(piece[0])]
    if not held:
        return np.empty(0), np.empty(0)
    period = max((float(np.diff(times).min()) for times, _ in held if len(times) > 1), default=0.0)
    times, first = np.unique(np.concatenate([times for times, _ in held]), return_index=True)
    inside = slice(*np.searchsorted(times, [start - period, end + period]))
    times, values = times[inside], np.concatenate([values for _, values in held], dtype=float)[first[inside]]
    values[np.isinf(values)] = np.nan
    gaps = np.flatnonzero(np.diff(times) > 1.5 * period) + 1
    return np.insert(times, gaps, times[gaps - 1] + period), np.insert(values, gaps, np.nan)


def thinned(values: NDArray[np.floating[Any]]) -> Ints:
    """Choose about `MOST_POINTS` samples at most, keeping every peak and gap, and return their indices."""
    if len(values) <= MOST_POINTS:
        return np.arange(len(values))
    width = math.ceil(2 * len(values) / MOST_POINTS)
    rows = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    gaps = np.isnan(rows)
    lowest = np.where(gaps, np.inf, rows).argmin(axis=1)
    highest = np.where(gaps, -np.inf, rows).argmax(axis=1)
    first_gap = np.where(gaps.any(axis=1), gaps.argmax(axis=1), lowest)
    return np.unique(np.stack([lowest, highest, first_gap]) + width * np.arange(len(rows)))


def encoded(series: Series) -> dict[str, str]:
    """Thin a series and encode it as base64 doubles, since JSON has no NaN and writes numbers slowly."""
    keep = thinned(series[1])
    return {
        name: base64.b64encode(np.asarray(column[keep], "<f8").tobytes()).decode()
        for name, column in zip(("time", "value"), series, strict=True)
    }
