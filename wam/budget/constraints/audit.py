"""Audits a finished plan against every rule, in exact decimal arithmetic.

The audit shares no code with the solvers except the rules as stated, so a fault in a solver cannot hide here.
"""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from wam.budget.constraints.rules import (
    Alternatives,
    CrewHours,
    Deadline,
    GroupLimit,
    Prerequisite,
    Rule,
    Rules,
    SiteRule,
    exact,
)

_CENT = Decimal("0.01")
_NONE = Decimal(0)
_HOURS_PRECISION = Decimal("1e-13")
"""The relative precision of hours that were computed from other figures, such as 1/3."""


class RuleCheck(NamedTuple):
    label: str
    limit: float
    value: float
    """The plan's value, in the unit of the limit: money, a share, a count or hours."""
    holds: bool
    binds: bool
    """The plan is at the limit, to within a cent."""


Schedule = Mapping[str, Mapping[str, Decimal]]
"""The money (or share) of each funded site in each of its years. With no years, the one year is ""."""


def check_rules(rules: Rules, schedule: Schedule) -> list[RuleCheck]:
    return list(_Audit(rules, schedule).checks())


def broken_rules(rules: Rules, schedule: Schedule) -> list[str]:
    return [check.label for check in check_rules(rules, schedule) if not check.holds]


class _Audit:
    def __init__(self, rules: Rules, schedule: Schedule) -> None:
        self.rules, self.schedule = rules, schedule
        self.funded = {site: sum(own.values(), _NONE) for site, own in schedule.items() if any(own.values())}
        self.totals: dict[str | None, Decimal] = {year: _money(total) for year, total in rules.years}
        # A site is counted, and takes its fixed hours, in its first year.
        self.years = {
            site: next((year for year in self.totals if schedule[site].get(year or "")), None)
            for site in self.funded
        }
        self.whole = sum(self.totals.values(), _NONE) or _money(rules.total or 1)
        self.in_money = bool(rules.years) or rules.total is not None
        self.slack = _NONE if self.in_money else Decimal("1e-8")

    def checks(self) -> Iterator[RuleCheck]:
        rules, amounts = self.rules, self.funded.values()
        parts = [part for own in self.schedule.values() for part in own.values()]
        if odd := sum(part < 0 or bool(self.in_money and part % _CENT) for part in parts):
            yield _counted("no amount is negative, and money is in whole cents", odd, 0)
        if rules.years and (lost := sum(bool(own.keys() - self.totals) for own in self.schedule.values())):
            yield _counted("all money falls in one of the years", lost, 0)
            return
        yield self.bounded(rules.label("total"), self.spent(self.funded, None), self.whole)
        for year, limit in self.totals.items():
            yield self.bounded(f"the total of {year} is {limit:,}", self.spent(self.funded, year), limit)
        if rules.max_sites is not None:
            yield _counted(rules.label("max_sites"), len(amounts), rules.max_sites)
        if amounts and rules.min_share:
            yield self.bounded(
                rules.label("min_share"), min(amounts), exact(rules.min_share) * self.whole, -1
            )
        if amounts and rules.max_share < 1:
            yield self.bounded(rules.label("max_share"), max(amounts), exact(rules.max_share) * self.whole)
        yield from map(self.check, rules.stated)

    def bounded(self, label: str, value: Decimal, limit: Decimal, sign: int = 1) -> RuleCheck:
        """Check a value against a cap or, with a sign of −1, against a floor."""
        binds = abs(value - limit) < (self.slack or _CENT)
        return RuleCheck(label, float(limit), float(value), sign * (value - limit) <= self.slack, binds)

    def within(self, sites: Iterable[str], year: str | None) -> set[str]:
        return {site for site in sites if site in self.funded and year in (None, self.years.get(site))}

    def spent(self, sites: Iterable[str], year: str | None) -> Decimal:
        funded = self.within(sites, None)
        return sum((self.schedule[s].get(year, _NONE) if year else self.funded[s] for s in funded), _NONE)

    def check(self, rule: Rule) -> RuleCheck:
        label = rule.label
        match rule:
            case SiteRule(site=site, kind="mandatory"):
                return _counted(label, int(site in self.funded), 1, -1)
            case SiteRule(site=site, kind="barred"):
                return _counted(label, int(site in self.funded), 0)
            case SiteRule(site=site, kind=kind):
                got, limit = self.funded.get(site, _NONE), _money(rule.money)
                at_once = limit in self.schedule.get(site, {}).values()
                holds = {"minimum": got >= limit, "maximum": got <= limit, "cost": got == limit and at_once}[
                    kind
                ]
                return RuleCheck(label, float(limit), float(got), holds or not got, got == limit)
            case Deadline(site=site):
                late = rule.missed_in([year for year, _ in self.rules.years])
                return _counted(label, sum(bool(self.spent([site], year)) for year in late), 0)
            case Alternatives(sites=sites):
                return _counted(label, len(self.within(sites, None)), 1)
            case Prerequisite(site=site, needs=needs):
                in_time, order = needs in self.funded, list(self.totals)
                if in_time and order and site in self.funded:
                    in_time = order.index(self.years[needs]) <= order.index(self.years[site])
                return _counted(label, int(in_time), int(site in self.funded), -1)
            case GroupLimit(sites=sites, year=year, amount=amount):
                sign = 1 if rule.side == "cap" else -1
                if rule.measure == "count":
                    return _counted(label, len(self.within(sites, year)), int(amount), sign)
                share = exact(amount) * self.totals.get(year, self.whole)
                limit = share if rule.measure == "share" else _money(amount)
                return self.bounded(label, self.spent(sites, year), limit, sign)
            case CrewHours():
                years = [rule.year] if rule.year or not self.totals else list(self.totals)
                hours, cap = max(self.hours(rule, year) for year in years), exact(rule.cap)
                step = _CENT * exact(max((hours for _, hours in rule.per_money), default=0))
                holds = hours <= cap * (1 + _HOURS_PRECISION)
                return RuleCheck(label, rule.cap, float(hours), holds, abs(cap - hours) <= step)
        raise TypeError(f"No check is written for {rule!r}.")

    def hours(self, rule: CrewHours, year: str | None) -> Decimal:
        worked = [exact(hours) * self.spent([site], year) for site, hours in rule.per_money]
        worked += [exact(hours) for site, hours in rule.per_project if self.within([site], year)]
        return sum(worked, _NONE)


def _counted(label: str, count: int, limit: int, sign: int = 1) -> RuleCheck:
    return RuleCheck(label, limit, count, sign * (count - limit) <= 0, count == limit)


def _money(figure: float) -> Decimal:
    return exact(figure).quantize(_CENT)
