"""The objectives that a plan can be solved for: a tolerance for risk K, or a floor on the return."""

import math
from dataclasses import dataclass

from wam.core.errors import Advice, SettingError


@dataclass(frozen=True)
class Objective:
    """Minimise ½·variance − k·return or, with `min_return`, the variance alone. Both are in the table's unit."""

    k: float = 0.0
    min_return: float | None = None
    """Where the direction is cost, the highest expected cost to accept."""


@dataclass(frozen=True)
class Objectives:
    """The plans to make: one for each K and one for `min_return`. With neither, the most net benefit."""

    k: tuple[float, ...] = ()
    min_return: float | None = None
    """Where the direction is cost, the highest expected cost to accept."""
    upper_k: float | None = None
    """The K that chooses the sites, where it is not the K that sets the shares."""

    def __post_init__(self) -> None:
        for name, k in (*(("k", k) for k in self.k), ("upper_k", self.upper_k or 0)):
            if not 0 <= k < math.inf:
                raise SettingError(
                    name, f"K must be a number, 0 or more, not {k:g}. K = 0 gives the least risk."
                )
        if self.min_return is not None and not math.isfinite(self.min_return):
            raise SettingError("min_return", f"must be a finite number, not {self.min_return:g}.")
        if self.upper_k is not None and (not self.k or self.min_return is not None):
            raise SettingError("upper_k", Advice("it goes with {k}, and not with {min_return}."))
