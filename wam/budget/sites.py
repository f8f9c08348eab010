"""The sites and what is expected of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

import numpy as np

from wam.arrays import Floats, frozen
from wam.budget.covariance import Covariance
from wam.errors import WamError

Direction = Literal["benefit", "cost"]


def check_direction(direction: str | None) -> Direction:
    word = (direction or "").strip().lower()
    if word not in get_args(Direction):
        raise WamError(
            (f"'{direction}' is not a direction." if direction else "The direction is missing.")
            + " Give --direction benefit if higher figures are better, or --direction cost if lower ones"
            " are. It is never guessed, since the wrong one reverses the plan."
        )
    return cast("Direction", word)


@dataclass(frozen=True, eq=False)
class Sites:
    """Sites in the order of their names, so that nothing depends on the order of a table's rows."""

    names: tuple[str, ...]
    direction: Direction
    mean: Floats
    """Benefit or cost per unit of money, in the table's unit."""
    covariance: Covariance
    channels: tuple[str, ...]
    """Each site's recorded channel, or "" if it has none."""
    periods: tuple[str, ...] = ()
    shrinkage: float | None = None
    """None where the covariance was given and not estimated."""
    source: str = "the table"
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", frozen(self.mean))

    @property
    def sign(self) -> int:
        """What turns the table's figures into ones of which more is better."""
        return 1 if self.direction == "benefit" else -1

    def weighted(self, weights: Floats) -> Sites:
        """A weight above 1 favours a site: it scales benefits up and costs down."""
        factors = weights**self.sign
        return replace(self, mean=self.mean * factors, covariance=self.covariance.scaled(factors))

    def swing_weights(self, swings: Mapping[str, float]) -> Floats:
        """Each site's channel's swing over the mean of the sites' swings; 1 for a site with no channel."""
        found = np.array([swings[channel] if channel else np.nan for channel in self.channels])
        return np.where(np.isnan(found), 1.0, found / np.nanmean(found))

    def best_under_any_swings(self) -> float:
        """A figure that no weighted plan can better, whatever the recording turns out to hold."""
        users = Counter(filter(None, self.channels))
        # A weight is largest when its channel alone swings, and near zero when that channel is still.
        largest = np.array([users.total() / users[channel] if channel else 1.0 for channel in self.channels])
        smallest = np.array([1e-100 if channel else 1.0 for channel in self.channels])
        ends = self.mean * np.array([smallest, largest]) ** self.sign
        return self.sign * float((self.sign * ends).max())
