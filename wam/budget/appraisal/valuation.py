"""Turns the figures of any kind of table into present values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from wam.budget.appraisal.appraisal import Appraisal
from wam.budget.appraisal.assumptions import FIGURES, Assumptions
from wam.budget.appraisal.forecast import forecast
from wam.budget.constraints.rules import Alternatives, Rules, SiteRule
from wam.budget.sites import Sites
from wam.core.arrays import Bools, Floats, Ints
from wam.core.errors import Advice, InputError, listing

if TYPE_CHECKING:
    from wam.budget.assets.register import Register

DISCOUNT_RATE = 0.035
"""The social rate that Great Britain's regulator uses."""
_STEPS = np.array([0, 0.25, 0.5, 0.75, 1, 4 / 3, 5 / 3, 2, 2.5, 3, 4, 5, 6, 8, 12, 1e12])
"""The corners of a curve of diminishing returns, in tranches. Its chords lie within 1% of it."""
_LOW_TO_HIGH = 2.563
"""The standard deviations between the 10th and 90th percentiles."""
_LIFE = "A project's yearly benefit lasts {:g} years."
_LARGEST_RATE = 100
"""No work returns a hundred times its cost, so larger figures are sums."""
_UNPRICED = 8
"""Losses that have no price are valued at this many times a year's money, at which it is all worth spending."""


def is_of_losses(sites: Sites, assumptions: Assumptions) -> bool:
    """Whether the figures are losses. Under `cost` they are, if they cannot be costs for each unit of money."""
    if sites.direction != "cost" or "figures" in assumptions.given:
        return sites.direction == "loss" or (sites.sign < 0 and assumptions.given["figures"] != "ratio")
    # Rates at like sites are of order 1 and alike. Sums follow the sites' sizes.
    low, middle, high = np.nanquantile(np.abs(sites.average), [0.1, 0.5, 0.9])
    sized = sites.unit in ("money", "yearly", "other") or (
        not sites.unit and (middle > 10 or high > 10 * low)
    )
    return bool(sized)


def appraise(
    sites: Sites,
    rules: Rules,
    assumptions: Assumptions,
    register: Register | None,
    outages: Mapping[str, float],
) -> Appraisal:
    """Appraise the sites. `outages` holds the MW that are lost with each bus, if a grid case was studied."""
    return _Valuation(sites, rules, assumptions, register, outages).appraisal()


class _Valuation:
    def __init__(
        self,
        sites: Sites,
        rules: Rules,
        assumptions: Assumptions,
        register: Register | None,
        outages: Mapping[str, float],
    ) -> None:
        self.sites, self.rules, self.register, self.outages = sites, rules, register, outages
        self.assumptions, self.assume, self.notes = assumptions, assumptions.take, list[str]()
        self.count, self.years = len(sites.names), len(rules.totals) or 1
        self.yearly_money = (rules.money or 1.0) / self.years
        self.cost = np.nan_to_num(self._ruled("cost"))
        self.is_loss = is_of_losses(sites, assumptions)
        self.mean, self.swings, premium = forecast(sites, assumptions)
        if (
            sites.unit == "hundredths" and np.abs(self.mean).max() > 1
        ):  # A spreadsheet stores its own 20% as 0.2.
            self.mean, self.swings = self.mean / 100, self.swings / 100
        low, high = self._fact("low", self.mean), self._fact("high", self.mean)
        if sites.unit == "irr" and "figures" not in assumptions.given:
            self.mean, low, high = map(self._ratio_of_irr, (self.mean, low, high))
        self.spread = np.abs(high - low) / _LOW_TO_HIGH
        words = "The premium for risk is {:.2g} of a standard deviation."
        self.premium = self.assume("risk_premium", premium, words)
        self.figures = self._figures()

    def appraisal(self) -> Appraisal:
        sites, cost, is_rate = self.sites, self.cost, self.figures in ("ratio", "return")
        mean, asset, origin = self.mean, np.arange(self.count), float(self.figures != "return")
        worth = 1.0 if is_rate else self._worth()
        # What a unit of a site's figure is worth in each year of the horizon, by the year of the work.
        if self.register:
            asset, consequence, failures, avoided = self._register_risk(self.register)
            yearly, relief = failures * consequence[:, None], avoided * consequence[asset, None]
            flow = np.zeros_like(relief)
        else:
            flow = worth * self._flow(is_rate)
            if sites.kind == "failures":
                mean, consequence, failures = self._failure_risk(flow.shape[2])
                avoided = flow / worth * failures
                consequence = consequence * worth
            elif is_rate:
                if sites.sign < 0:  # Costs have no break-even, so they are savings on just over the dearest.
                    known = mean if sites.history is None else sites.history
                    origin = float(np.nanmax(known) + (np.nanmax(known) - np.nanmin(known) or 1.0) / 1000)
                mean = sites.sign * (mean - origin)
            elif sites.is_net:
                mean = mean + cost / (flow[0] * self._discounts(flow.shape[2])).sum(axis=1)
            yearly = np.outer(mean * worth, np.ones(flow.shape[2]))
            relief = flow * mean[:, None]
        discounts = self._discounts(relief.shape[2])
        reach, gain = (flow * discounts).sum(axis=2), (relief * discounts).sum(axis=2)
        spread = self.spread
        full_reach = np.full(self.count, worth * discounts.sum())
        own, full_own = spread * reach, spread * full_reach
        # Failures are Poisson events, whose variance is their mean.
        if sites.kind in ("failures", "register"):
            full_own = consequence * np.sqrt((failures * discounts**2).sum(axis=1))
            left = ((failures[asset] - avoided) * discounts**2).sum(axis=2)
            own = full_own[asset] - consequence[asset] * np.sqrt(left.clip(0))
        appraisal = Appraisal(
            self.is_loss, is_rate, discounts, cost, *self._curves(gain[0], is_rate), gain,
            gain[0], asset.copy(), asset, yearly, relief, self.swings * (self.is_loss or sites.sign),
            reach, full_reach, own, full_own, origin, self.premium, tuple(self.notes),
        )  # fmt: skip
        if self.is_loss:
            return appraisal

        # What is at stake is then all that the sites could gain: a project at once, or else `most` each year.
        def funded(most: Floats | float) -> Floats:
            return np.where(cost > 0, cost * np.eye(self.years, 1), most * (gain > 0))

        full_reach = (reach * appraisal.effects(funded(self.yearly_money))).sum(axis=0)
        size = self._ruled("maximum") / self.years if is_rate else _STEPS[-1] * self.yearly_money
        index = {name: site for site, name in enumerate(sites.names)}
        for rule in (rule for rule in self.rules.stated if isinstance(rule, Alternatives)):
            appraisal.rivals[[index[name] for name in rule.sites]] = appraisal.rivals[index[rule.sites[0]]]
        offer = appraisal.benefits(funded(size)).sum(axis=0)
        return replace(appraisal, offer=offer, full_reach=full_reach, full_own=spread * full_reach)

    def _ruled(self, kind: str) -> Floats:
        stated = {r.site: r.money for r in self.rules.stated if isinstance(r, SiteRule) and r.kind == kind}
        return np.array([stated.get(name, np.nan) for name in self.sites.names])

    def _fact(self, name: str, default: Floats | float = np.nan) -> Floats:
        known = self.sites.facts.get(name, np.full(self.count, np.nan))
        return np.where(np.isnan(known), default, known)

    def _own_or_assumed(self, name: str, needed: Bools, default: float, words: str) -> Floats:
        """The sites' own column, with the setting for its blanks. It is reported only if a site needs it."""
        if np.isnan(self._fact(name)[needed]).any():
            default = self.assume(name.replace(" ", "_"), default, words)
        return self._fact(name, default)

    def _discounts(self, years: int) -> Floats:
        discounts: Floats = (1.0 + self.rules.discount_rate) ** -np.arange(years, dtype=float)
        return discounts

    def _ratio_of_irr(self, irr: Floats) -> Floats:
        """The benefit-cost ratio of work whose level yearly benefit gives this internal rate of return."""
        life = self._own_or_assumed("life", np.isfinite(irr), 20, _LIFE)[:, None]
        years = np.arange(1, 101)
        lasts = (life - years + 1).clip(0, 1)
        at_irr = (lasts * (1 + irr.clip(-0.999)[:, None]) ** -years).sum(axis=1)
        ratio: Floats = (lasts * self._discounts(101)[1:]).sum(axis=1) / at_irr
        return ratio

    def _figures(self) -> str:
        sites = self.sites
        if self.is_loss and sites.direction == "cost":
            self.notes.append(
                "These costs are sums, and not costs for each unit of money, so they are planned as losses: money"
                " goes where they are highest. If lower figures should draw the money, say that they are a ratio."
            )
        if sites.sign < 0:
            return "yearly" if self.is_loss else "ratio"
        typical = float(np.median(np.abs(self.mean)))
        # A project's benefit is a sum unless it is far too small for one.
        listed = sites.kind == "projects" and typical > float(np.median(self.cost)) / _LARGEST_RATE
        # A life matters only to a yearly benefit, which is also less than the cost.
        lasting = "life" in sites.facts and not sites.is_net and typical < float(np.median(self.cost))
        as_sum = "money" if sites.kind == "projects" and not (lasting or sites.is_yearly) else "yearly"
        if sites.unit == "irr" and "figures" not in self.assumptions.given:
            self.assume("discount_rate", DISCOUNT_RATE, "An internal rate of return of {:.1%} breaks even.")
            return "ratio"
        shown = {
            "ratio": "ratio",
            "percent": "return",
            "hundredths": "return",
            "yearly": "yearly",
            "money": as_sum,
            "other": as_sum,
        }
        guess = shown.get(sites.unit, as_sum if listed or typical > _LARGEST_RATE else "ratio")
        return str(self.assume("figures", guess, f"Each figure is {FIGURES[guess]}."))

    def _worth(self) -> float:
        """The money that one unit of the figures stands for."""
        sites, in_a_year = self.sites, self.sites.periods_a_year
        total = float(np.abs(self.mean).sum()) * in_a_year
        if sites.kind in ("failures", "register") and self.rules.totals:
            return 1.0
        if sites.kind == "failures":
            total = float(self._failure_risk(1)[0].sum())
        # Losses of a hundredth of the budget, or of less than the budget and under 1,000 a site, are in another unit.
        least = self.yearly_money / (100 if np.median(np.abs(self.mean)) * in_a_year >= 1000 else 1)
        is_small = self.is_loss and not sites.unit and total < least
        if self.rules.totals and sites.unit in ("", "money", "yearly") and not is_small:
            if self.is_loss and not sites.unit:
                return float(self.assume("loss_value", 1.0, "The losses are in money.") * in_a_year)
            return float(self.assumptions.given.get("loss_value", 1.0) * in_a_year)
        if self.cost.any() and "loss_value" not in self.assumptions.given:
            raise InputError(
                sites.source,
                Advice("the figures are not money, so no cost can be set against them. Give {loss_value}."),
            )
        words = (
            "The figures have no price, so each unit is valued at {:,.7g}. The sums of money rest on this."
        )
        return float(
            self.assume("loss_value", _UNPRICED * self.yearly_money / (total or 1), words) * in_a_year
        )

    def _flow(self, is_rate: bool) -> Floats:
        """By year of the work, site and year of the horizon: the part of a site's figure that its work yields."""
        is_project, life = self.cost > 0, np.ones(self.count)
        size = np.where(is_project & is_rate, self.cost, 1.0)
        if self.figures == "yearly":
            lasts = self._own_or_assumed("life", is_project, 20, _LIFE)
            life[is_project] = lasts[is_project].clip(0, 100)
        if self.is_loss:
            words = "Work can remove at most {:.0%} of a site's loss."
            size = self._own_or_assumed("effectiveness", np.full(self.count, True), 0.5, words)
        since = np.arange(self.years - 1 + np.ceil(life.max())) - np.arange(self.years)[:, None, None]
        flow: Floats = size[:, None] * (life[:, None] - since).clip(0, 1) * (since >= 0)
        return flow

    def _curves(self, gain: Floats, is_rate: bool) -> tuple[Floats, Floats, Floats]:
        """Each site's tranche, and the edges and slopes of its effect. Each tranche does half what the last did."""
        bends = (self.cost == 0) & (gain > 0)
        if is_rate:
            # With no total there is no sum to diminish over, and costs have no surplus to diminish.
            bends &= bool(self.rules.totals) and self.sites.sign > 0
            usual, steps = np.full(self.count, self.yearly_money / 4), np.r_[0, 1 + _STEPS[:-2], _STEPS[-1]]
            words = (
                f"A site's figure holds for its first tranche of {self.yearly_money / 4:,.2f}, a quarter of a year's"
                " money. Its surplus then halves with each further one."
            )
        else:
            # It owes nothing to the budget or to other sites, so that more loss or money never buys less.
            usual, steps = gain / 4, _STEPS
            words = (
                "Each tranche of money gains half of what is left to gain at a site that year. A tranche is a quarter"
                " of what the site could gain, so the first returns 2 for 1."
            )
        stated = self.assume("tranche", None, words) if np.isnan(self._fact("tranche")[bends]).any() else None
        tranche = np.where(bends, self._fact("tranche", stated or usual), self.yearly_money).clip(1e-12)
        edges = tranche[:, None] * steps
        curve = (
            np.minimum(steps, 1) + (1 - 0.5 ** (steps - 1).clip(0)) / np.log(2) if is_rate else 1 - 0.5**steps
        )
        slopes = np.diff(curve) / np.diff(steps) / (np.ones(self.count) if is_rate else tranche)[:, None]
        size = np.where(self.cost > 0, self.cost, _STEPS[-1] * self.yearly_money)
        edges[~bends] = size[~bends, None] * (steps > 0)
        slopes[~bends] = np.where(self.cost > 0, 1 / size, 1 if is_rate else 1 / self.yearly_money)[
            ~bends, None
        ]
        return np.where(bends, tranche, size), edges, slopes

    def _consequences(self, direct: Floats | float = 0.0) -> Floats:
        """The cost of one failure: as stated, or else that of the energy not served. NaN if neither is known."""
        stated = self._fact("consequence")
        lost = self._fact(
            "lost load", np.array([self.outages.get(bus, np.nan) for bus in self.sites.buses or [""]])
        )
        if (needed := np.isnan(stated) & (lost > 0)).any():
            hours = self._own_or_assumed(
                "repair time", needed, 8, "Load that is lost stays off for {:g} hours."
            )
            lost = lost * hours * self.assume("voll", 10_000, "The value of lost load is {:,g} for each MWh.")
        return np.where(np.isnan(stated), lost + direct, stated)

    def _failure_risk(self, horizon: int) -> tuple[Floats, Floats, Floats]:
        """Each site's expected yearly loss, its consequence, and its failures in each year."""
        rates, consequence = self._fact("failure rate"), self._consequences()
        if (unknown := np.isnan(rates * consequence)).all():
            raise InputError(
                self.sites.source,
                Advice(
                    "no site has both a failure rate and a 'consequence' or 'lost load'. Add one, or give {case}."
                ),
            )
        if unknown.any():
            names = listing(np.array(self.sites.names)[unknown])
            note = f"With no failure rate or no consequence, these risk nothing: {names}."
            self.notes += [note] * (note not in self.notes)
        rates, consequence = np.nan_to_num(rates), np.nan_to_num(consequence)
        return rates * consequence, consequence, np.outer(rates, np.ones(horizon))

    def _register_risk(self, register: Register) -> tuple[Ints, Floats, Floats, Floats]:
        """Each intervention's asset, each asset's consequence and failures, and the failures that work avoids."""
        row = {name: at for at, name in enumerate(register.table.texts(0))}
        rows = [row[name] for name in self.sites.names]
        asset, consequence = register.asset[rows], register.reference_cost.copy()
        found = self._consequences(register.direct_cost[asset])
        consequence[asset] = np.where(np.isnan(found), consequence[asset], found)
        if np.isnan(found).any():
            words = (
                "Where no consequence is given, a failure costs CNAIM's reference cost, in pounds of 2020/21."
            )
            self.assume("asset_types", None, words)
        self.assume("horizon", register.failures.shape[1], "Risk is summed over {} years.")
        avoided = register.failures[asset] - register.failures_after[rows].transpose(1, 0, 2)
        return asset, consequence, register.failures, avoided
