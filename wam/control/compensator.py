"""The part of a controller that is tuned, a gain and two lead-lags, and the settings that a plant would accept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wam.core.arrays import Complexes, Floats
from wam.core.blocks import StateSpace, cascade
from wam.core.plant import Compensator

SETTINGS = 5
"""A compensator is searched as the logarithms of its gain, and of each stage's √(T1 T2) and T1 / T2."""
_LEAST_GAIN = 1e-3
"""As a share of the greatest. It is as good as off."""
_CENTRES = (0.064, 3.0)
"""Seconds. A stage leads most at 2.5 Hz with the first. Every time then lies from 0.02 to 10 s, as IEEE 421.5's do."""
MOST_RATIO = 10.0
"""The usual bound on one stage's T1 / T2, which gives 55° of lead."""
_PEAKS = np.array([[1, 0, 1, 0, 0], [1, 0, 0, 0, 1], [1, 0, 1, 0, 1]])
"""The gain above either stage's corners and above both. At no frequency is it greater than these and the gain."""


@dataclass(frozen=True)
class Limits:
    """The most that a compensator's gain may be, and the most that it may rise to at any frequency."""

    gain: float
    peak_gain: float


class SearchSpace:
    """The settings of several compensators as one vector, within their limits. Those of one group are equal."""

    def __init__(self, limits: Sequence[Limits], groups: Sequence[str] = ("",)) -> None:
        _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
        self.free = (SETTINGS * firsts[:, None] + np.arange(SETTINGS)).ravel()
        """The positions of the settings that can be chosen, which are those of each group's first."""
        self.spread = np.kron(np.eye(len(firsts))[members], np.eye(SETTINGS))
        """The matrix from those to all."""
        limits = [limits[first] for first in firsts[members]]
        self.peaks = np.log([each.peak_gain for each in limits])
        stage = np.log([_CENTRES, (1 / MOST_RATIO, MOST_RATIO)])
        gains = np.log([[_LEAST_GAIN * (most := min(e.gain, e.peak_gain)), most] for e in limits])
        self.lower, self.upper = np.vstack([[gain, *stage, *stage] for gain in gains]).T
        self.peak_rows = np.kron(np.eye(len(firsts)), _PEAKS)
        self.peak_bounds = np.repeat(self.peaks[firsts], len(_PEAKS))
        """The limits on the peak gains, as linear bounds on the free settings."""

    def admit(self, settings: Floats) -> Floats:
        """Move settings within their bounds, and lower each gain until its peak is allowed."""
        rows: Floats = (self.spread @ settings[self.free]).clip(self.lower, self.upper).reshape(-1, SETTINGS)
        rows[:, 0] -= ((rows @ _PEAKS.T).max(axis=1) - self.peaks).clip(0)
        return rows.ravel()


def encode(compensators: Sequence[Compensator]) -> Floats:
    """The settings as a vector. A stage with no lag is bypassed, as in PSS/E."""
    rows = []
    for each in compensators:
        stages = [
            (max(lead, lag / MOST_RATIO), lag) if lag > 0 else (1.0, 1.0) for lead, lag in each.lead_lags
        ]
        rows += [
            max(each.gain, 1e-9),
            *(v for lead, lag in stages for v in (np.sqrt(lead * lag), lead / lag)),
        ]
    return np.log(rows)


def decode(settings: Floats) -> tuple[Floats, Floats, Floats]:
    """The gains, and the leads and the lags with a row for each compensator."""
    rows = settings.reshape(-1, SETTINGS)
    centres, halves = rows[:, 1::2], rows[:, 2::2] / 2
    return np.exp(rows[:, 0]), np.exp(centres + halves), np.exp(centres - halves)


def rounded(settings: Floats, space: SearchSpace) -> tuple[Compensator, ...]:
    """The compensators with three significant digits. The gain is rounded down, so that its limits still hold."""
    _, *times = decode(settings)
    leads, lags = (np.vectorize(lambda value: float(f"{value:.3g}"))(each) for each in times)
    rows = settings.reshape(-1, SETTINGS)
    gains = np.exp(np.minimum(rows[:, 0], space.peaks - np.log(leads / lags).clip(0).sum(axis=1)))
    digits = (2 - np.floor(np.log10(gains))).astype(int).tolist()
    return tuple(
        Compensator(round(int(gain * 10.0**n + 1e-9) / 10.0**n, n), tuple(zip(lead, lag, strict=True)))
        for gain, n, lead, lag in zip(gains.tolist(), digits, leads.tolist(), lags.tolist(), strict=True)
    )


def partway(start: Floats, end: Floats, share: float) -> Floats:
    """Settings this share of the way from one to the other. The gain moves in proportion, since it may start at 0."""
    settings = start + share * (end - start)
    settings[::SETTINGS] = np.log((1 - share) * np.exp(start[::SETTINGS]) + share * np.exp(end[::SETTINGS]))
    return settings


def sensitivities(settings: Floats, s: Complexes) -> Complexes:
    """How each compensator's response at each `s` changes with each of its settings."""
    gains, leads, lags = decode(settings)
    above, below = s[:, None, None] * leads, s[:, None, None] * lags
    slopes = np.ones((len(s), len(gains), SETTINGS), dtype=complex)
    of_lead, of_lag = above / (1 + above), below / (1 + below)
    slopes[..., 1::2], slopes[..., 2::2] = of_lead - of_lag, (of_lead + of_lag) / 2
    responses: Complexes = gains * ((1 + above) / (1 + below)).prod(axis=2)
    return slopes * responses[..., None]


def state_space(settings: Floats) -> StateSpace:
    gains, leads, lags = decode(settings)
    return cascade(gains, np.ones_like(lags), leads, lags)
