"""What money at each site is worth, and the outcome of any way of spending it.

A site's money in a year has an *effect*: 1 for a finished project, and a concave curve for divisible
maintenance. Benefit and risk are linear in the effects. Arrays are by year of the plan and then by site.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wam.budget.results.outcome import Outcome
from wam.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Appraisal:
    is_loss: bool
    """Whether the benefit is a loss avoided."""
    is_rate: bool
    """Whether the figures are for each unit of money. The money itself then comes back, and `gain` is the surplus."""
    horizon: Floats
    """The discount of each year of the horizon, which starts with the years of the plan."""
    cost: Floats
    """Each project's cost, or 0 for divisible maintenance."""
    tranche: Floats
    edges: Floats
    """For each site, the money at which each step of its curve starts, and the last one ends."""
    slopes: Floats
    """The effect of a unit of money in each step."""
    gain: Floats
    """The present value of a unit of effect."""
    offer: Floats
    """The present value of all that each site could gain. NaN where a rate holds for any sum."""
    rivals: Ints
    """A number that is the same for sites that are alternatives."""
    asset: Ints
    """The asset that each site's work is on. Several projects may be for one asset."""
    yearly: Floats
    """Each asset's loss in each year of the horizon if nothing is done."""
    relief: Floats
    """How much a unit of effect takes off that, with the horizon as the last axis."""
    swings: Floats
    """The factors of the covariance of the sites' figures."""
    reach: Floats
    """The present value that a unit of effect has for each unit of a site's figure."""
    full_reach: Floats
    own: Floats
    """The standard deviation that is a site's alone, which a unit of effect brings or removes."""
    full_own: Floats
    """The same for all that is at stake at each asset."""
    origin: float
    """The return, for each unit of money, of work that just breaks even."""
    premium: float
    notes: tuple[str, ...]

    @property
    def discounts(self) -> Floats:
        return self.horizon[: len(self.gain)]

    def effects(self, money: Floats) -> Floats:
        in_steps = np.clip(money[..., None], self.edges[:, :-1], self.edges[:, 1:]) - self.edges[:, :-1]
        effects: Floats = (in_steps * self.slopes).sum(axis=-1)
        return effects

    def benefits(self, money: Floats) -> Floats:
        benefits: Floats = self.gain * self.effects(money) + self.is_rate * money * self.discounts[:, None]
        return benefits

    @property
    def step_values(self) -> Floats:
        """The net present value of a unit of money, by year, site and step."""
        values: Floats = self.gain[..., None] * self.slopes
        return values - (not self.is_rate) * self.discounts[:, None, None]

    def exposure(self, money: Floats) -> Floats:
        """By how much the outcome moves with each site's figure."""
        exposure: Floats = (self.reach * self.effects(money)).sum(axis=0) - self.is_loss * self.full_reach
        return exposure

    def outcome(self, money: Floats) -> Outcome:
        effects, benefit = self.effects(money), float(self.benefits(money).sum())
        own = np.bincount(self.asset, (self.own * effects).sum(axis=0), len(self.full_own))
        variance = ((self.swings * self.exposure(money)).sum(axis=1) ** 2).sum()
        variance += ((own - self.is_loss * self.full_own) ** 2).sum()
        left: float | None
        if self.is_loss:
            by_year = self.yearly.sum(axis=0) - np.einsum("ti,tih->h", effects, self.relief)
            left = float(by_year @ self.horizon)
        else:
            by_year = self.benefits(money).sum(axis=1).cumsum()
            missed, best = (
                self.offer - self.benefits(money).sum(axis=0) * (self.cost == 0),
                np.zeros(len(self.cost)),
            )
            np.fmax.at(best, self.rivals, missed)
            best[self.rivals[money.any(axis=0) & (self.cost > 0)]] = 0
            left = None if np.isnan(missed).any() else float(best.sum())
        cost = float((money.sum(axis=1) * self.discounts).sum())
        return Outcome(
            spent=round(float(money.sum()), 2),
            risk_removed=benefit,
            risk_left=left,
            net_benefit=benefit - cost,
            benefit_cost_ratio=benefit / cost if cost else None,
            deviation=float(np.sqrt(variance)),
            by_year=tuple(by_year.tolist()),
        )
