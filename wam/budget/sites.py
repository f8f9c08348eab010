"""The candidate sites, with the mean and covariance of their returns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, cast, get_args

import numpy as np

from wam.budget.estimation.covariance import Covariance
from wam.budget.estimation.shrinkage import averages, estimate
from wam.budget.inputs.periods import in_order, periods_a_year
from wam.core.arrays import Floats, frozen
from wam.core.errors import InputError, SettingError, listing

Direction = Literal["benefit", "cost", "loss"]
Kind = Literal["history", "moments", "projects", "failures", "register"]
Unit = Literal["money", "yearly", "ratio", "percent", "irr", "hundredths", "other", ""]
FIGURE_NAMES = {"benefit": "return", "cost": "cost", "loss": "loss"}
"""What a table's figures are called, by direction."""
FEWEST_PERIODS = 3  # With two, Ledoit-Wolf does not shrink at all, and most plans seem free of risk.


def check_direction(direction: str | None) -> Direction:
    word = (direction or "").strip().lower()
    if word not in get_args(Direction):
        raise SettingError(
            "direction",
            f"'{direction}' is not a direction." if direction else "it is missing.",
            " Give benefit if higher figures are better, loss if they are what failures cost in money or"
            " minutes, or cost if they are costs for each unit of money. It is never guessed, since the"
            " wrong one reverses the plan.",
        )
    return cast("Direction", word)


@dataclass(frozen=True, eq=False)
class Sites:
    """The sites and their estimates, sorted by name so that no result depends on the order of a table's rows."""

    names: tuple[str, ...]
    direction: Direction
    mean: Floats
    """The benefit, cost or loss, in the table's unit. Zero for failure rates or a register."""
    covariance: Covariance
    channels: tuple[str, ...]
    """Each site's recorded channel, or "" if it has none."""
    periods: tuple[str, ...] = ()
    """The earliest first."""
    shrinkage: float | None = None
    """The Ledoit-Wolf shrinkage of the covariance, from 0 to 1. None if it was not estimated."""
    source: str = "the table"
    notes: tuple[str, ...] = ()
    history: Floats | None = None
    """Sites by periods, unweighted, with NaN where a figure is missing. None for other kinds."""
    mean_shrinkage: float | None = None
    """How far the means were shrunk towards the overall mean, on average, from 0 to 1."""
    buses: tuple[str, ...] = ()
    """Each site's bus in a grid case, or "" if it has none. Empty if no site has one."""
    factors: Floats | None = None
    """The factor by which weighting has multiplied each site's mean."""
    kind: Kind = "moments"
    unit: Unit = ""
    """What the headers or cells of the figures show. "hundredths" is a history whose header alone says %."""
    is_net: bool = False
    """Whether a project's cost is already taken off its benefit."""
    is_yearly: bool = False
    """Whether a project's benefit is headed as one for each year, in money or not."""
    periods_a_year: int = 1
    facts: Mapping[str, Floats] = field(default_factory=dict)
    """Those that are given, with NaN for a blank: "failure rate" (a year), "repair time" (h), "consequence" (money),
    "lost load" (MW), "life" (years), "effectiveness" (share), "tranche" (money), "low" and "high" (as `mean`)."""

    def __post_init__(self) -> None:
        for name in ("mean", "history", "factors"):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, frozen(array))
        object.__setattr__(self, "buses", self.buses if any(self.buses) else ())
        object.__setattr__(self, "facts", {name: frozen(array) for name, array in self.facts.items()})

    @classmethod
    def from_history(
        cls,
        names: Sequence[str],
        direction: Direction,
        history: Floats,
        periods: Sequence[str],
        *,
        channels: Sequence[str] = (),
        buses: Sequence[str] = (),
        facts: Mapping[str, Floats] = {},
        unit: Unit = "",
        source: str = "the table",
        notes: Sequence[str] = (),
    ) -> Sites:
        """Estimate from an array of sites by periods, each in any order, with NaN for a missing figure."""
        rows = sorted(range(len(names)), key=lambda row: (names[row].casefold(), names[row]))
        given = np.isfinite(history).sum(axis=0) > 0
        if not given.any():
            raise InputError(source, "every figure is blank. Give the sites' history.")
        columns = [column for column in in_order(periods) if given[column]]
        history = np.ascontiguousarray(history[rows][:, columns], np.float64)
        ordered = tuple(names[row] for row in rows)
        if empty := sorted(period for period, used in zip(periods, given, strict=True) if not used):
            notes = [*notes, f"Left out the periods that have no figures: {listing(empty)}."]
        return cls(
            ordered,
            direction,
            **_estimates(history),
            channels=tuple(channels[row] if channels else "" for row in rows),
            periods=tuple(periods[column] for column in columns),
            source=source,
            notes=(*notes, *_gap_notes(ordered, history)),
            history=history,
            buses=tuple(buses[row] for row in rows if buses),
            kind="history",
            unit=unit,
            periods_a_year=periods_a_year(periods),
            facts={name: figures[rows] for name, figures in facts.items()},
        )

    @property
    def average(self) -> Floats:
        """Each site's plain average, neither shrunk nor weighted. NaN for a site with no history."""
        if self.history is not None:
            return averages(self.history)
        return self.mean if self.factors is None else self.mean / self.factors

    @property
    def periods_known(self) -> tuple[int, ...]:
        """How many figures each site has. Empty where there is no history."""
        return () if self.history is None else tuple(np.isfinite(self.history).sum(axis=1).tolist())

    def with_history(self, history: Floats) -> Sites:
        """The same sites and weights, estimated from other figures."""
        other = replace(self, history=history, factors=None, **_estimates(history))
        return other if self.factors is None else other.weighted(self._favouring(self.factors))

    @property
    def sign(self) -> int:
        """1 for a benefit, or else −1. A figure times this sign is a gain, of which more is better."""
        return 1 if self.direction == "benefit" else -1

    def _favouring(self, weights: Floats) -> Floats:
        """The factors that these weights put on the means. It is its own inverse."""
        return np.where(self.sign * self.mean >= 0, weights, 1 / weights)

    def weighted(self, weights: Floats) -> Sites:
        """The sites with weights on their means. A weight multiplies a positive gain, and divides a negative one."""
        factors = self._favouring(weights)
        total = factors if self.factors is None else self.factors * factors
        return replace(self, mean=self.mean * factors, factors=total)

    def swing_weights(self, swings: Mapping[str, float]) -> Floats:
        """Weight each site by its channel's RMS swing over the mean swing, or by 1 if it has no channel."""
        found = np.array([swings[channel] if channel else np.nan for channel in self.channels])
        return np.where(np.isnan(found), 1.0, found / np.nanmean(found))

    def best_under_any_swings(self) -> float:
        """The best expected return or cost that any weighting by swings could give, whatever the recording holds."""
        users = Counter(filter(None, self.channels))
        # A weight is largest when its channel alone swings.
        largest = np.array([users.total() / users[channel] if channel else 1.0 for channel in self.channels])
        return self.sign * float((self.sign * self.mean * self._favouring(largest)).max())


def no_covariance(sites: int) -> Covariance:
    return Covariance(np.zeros((sites, 1)), np.zeros(sites), factored=True)


def _estimates(history: Floats) -> dict[str, Any]:
    if np.isfinite(history).sum(axis=1).max() >= FEWEST_PERIODS:
        return estimate(history)._asdict()
    mean = np.nan_to_num(plain := averages(history), nan=float(np.nanmean(plain)))
    return {"mean": mean, "covariance": no_covariance(len(mean)), "shrinkage": None, "mean_shrinkage": None}


def _gap_notes(names: Sequence[str], history: Floats) -> list[str]:
    periods, notes = history.shape[1], []
    counts = dict(zip(names, np.isfinite(history).sum(axis=1).tolist(), strict=True))
    if short := [f"{name} ({periods - n} of {periods})" for name, n in counts.items() if 0 < n < periods]:
        lean = "the fewer a site has, the more its estimates lean on the other sites"
        notes.append(f"Figures are missing for {listing(short)}. They are not read as zero: {lean}.")
    if new := [name for name, count in counts.items() if not count]:
        given = "is given the typical return, and more than the typical risk"
        notes.append(f"There is no history for {listing(new)}. Such a site {given}.")
    return notes
