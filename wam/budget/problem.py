"""What a plan may do and what it aims at, stated once for every solver."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from wam.arrays import Floats, Ints
from wam.budget.covariance import Covariance
from wam.errors import WamError

TOLERANCE = 1e-10
"""Shares and scaled returns that differ by less than this are equal."""


@dataclass(frozen=True)
class Limits:
    """At most `max_sites` are funded, each with a share from `min_share` to `max_share`."""

    max_sites: int | None = None
    min_share: float = 0.0
    max_share: float = 1.0

    def __post_init__(self) -> None:
        if self.max_sites is not None and not (isinstance(self.max_sites, Integral) and self.max_sites >= 1):
            raise WamError(f"max-sites must be a whole number, 1 or more, not {self.max_sites}.")
        if not 0 <= self.min_share <= 1:
            raise WamError(f"min-share must be from 0 to 1 (0.05 is 5%), not {self.min_share:g}.")
        if not TOLERANCE < self.max_share <= 1:
            raise WamError(f"max-share must be above 0 and at most 1 (0.4 is 40%), not {self.max_share:g}.")
        if self.min_share > self.max_share:
            raise WamError(
                f"min-share {self.min_share:g} is above max-share {self.max_share:g}. Change one of them."
            )

    def counts(self, sites: int) -> range:
        """The numbers of funded sites whose shares can sum to 1. Limits that leave none are refused."""
        fewest = math.ceil((1 - TOLERANCE) / self.max_share)
        needs = f"max-share {self.max_share:g} needs at least {fewest} sites to spend the whole budget"
        if fewest > sites:
            raise WamError(f"{needs}, but the table has {sites}. Raise max-share.")
        most = min(self.max_sites or sites, sites)
        if fewest > most:
            raise WamError(f"{needs}, but max-sites is {most}. Raise one of them.")
        if most * self.min_share > 1 + TOLERANCE:
            most = math.floor((1 + TOLERANCE) / self.min_share)
        if fewest > most:
            raise WamError(
                f"{needs}, but min-share {self.min_share:g} allows only {most}. Widen the range between them."
            )
        return range(fewest, most + 1)


@dataclass(frozen=True)
class Goal:
    """Least ½·variance − k·gain, with a gain of at least `floor`. Both are in a `Problem`'s own scale.

    Formulation 1 has k = 0, and Formulation 2 has no floor.
    """

    k: float = 0.0
    floor: float = -math.inf


@dataclass(frozen=True, eq=False)
class Problem:
    """Gains scaled to lie from −1 to 0 and variances to average 1, so that no solver sees the user's unit."""

    gain: Floats
    covariance: Covariance
    limits: Limits
    best_gain: float
    gain_unit: float
    variance_unit: float

    @classmethod
    def scaled(cls, gain: Floats, covariance: Covariance, limits: Limits) -> Problem:
        best = float(gain.max())
        gain_unit = float(np.ptp(gain)) or abs(best) or 1.0
        variance_unit = float(covariance.diagonal.mean()) or 1.0
        covariance = covariance.scaled(np.full(len(gain), variance_unit**-0.5))
        return cls((gain - best) / gain_unit, covariance, limits, best, gain_unit, variance_unit)

    def __len__(self) -> int:
        return len(self.gain)

    @property
    def k_unit(self) -> float:
        """The user's K at which a goal's k is 1."""
        return self.variance_unit / self.gain_unit

    @cached_property
    def counts(self) -> range:
        return self.limits.counts(len(self))

    @cached_property
    def lower(self) -> Floats:
        """Each site's least share, if it is funded at all."""
        return np.full(len(self), float(self.limits.min_share))

    @cached_property
    def upper(self) -> Floats:
        return np.full(len(self), float(self.limits.max_share))

    @cached_property
    def richest(self) -> Floats:
        """A plan of the highest gain."""
        return self.filled(np.lexsort((self.covariance.diagonal, -self.gain))[: self.counts[0]])

    def filled(self, sites: Ints) -> Floats:
        """Give these sites their least shares, and then the rest to each in turn."""
        room = self.upper[sites] - self.lower[sites]
        left = 1 - self.lower[sites].sum() - (np.cumsum(room) - room)
        shares = np.zeros(len(self))
        shares[sites] = self.lower[sites] + np.clip(left, 0, room)
        return shares

    def gain_of(self, shares: Floats) -> float:
        return float((self.gain * shares).sum())

    def energy(self, shares: Floats, goal: Goal) -> float:
        return self.covariance.variance(shares) / 2 - goal.k * self.gain_of(shares)

    def allows(self, shares: Floats) -> bool:
        funded = np.flatnonzero(shares)
        return bool(
            len(funded) in self.counts
            and abs(shares.sum() - 1) <= 5 * TOLERANCE
            and (shares[funded] >= self.lower[funded] - TOLERANCE).all()
            and (shares <= self.upper + TOLERANCE).all()
        )


def better(energy: float, than: float) -> bool:
    """Lower by more than rounding, so that ties fall the same way in any unit."""
    return energy + 1e-10 * abs(energy) + 1e-15 < than
