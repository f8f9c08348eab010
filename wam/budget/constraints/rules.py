"""The rules that a plan must keep, in the user's own names and money.

A rule's `label` says what it asks and where it was stated. Error messages and explanations quote it.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from numbers import Integral
from typing import Any, Literal

from wam.core.errors import Advice, InputError, Setting, SettingError

MOST_MONEY = 1e13
"""Past this, a float no longer tells one cent from the next."""
LEAST_SPEND = Decimal("0.95")
"""The least fraction of the total that a plan must spend when there are all-or-nothing projects."""


def exact(figure: float) -> Decimal:
    """The figure as it was typed: 0.1, and not the float next to it."""
    return Decimal(f"{figure:.15g}")


def cents(money: float) -> int:
    return round(exact(money) * 100)


def _check(figure: float, label: str, most: float = MOST_MONEY) -> None:
    if not 0 <= figure <= most:
        raise InputError(label, f"the figure must be from 0 to {most:,.0f}, not {figure:g}.")


@dataclass(frozen=True)
class Rule:
    where: str = field(default="", kw_only=True)
    """Where the rule was stated, such as "rules.xlsx, sheet Groups, row 4"."""

    @property
    def text(self) -> str:
        raise NotImplementedError

    @property
    def named(self) -> tuple[str, ...]:
        """The sites that it names."""
        return ()

    @property
    def label(self) -> str:
        return f"{self.text} ({self.where})" if self.where else self.text


@dataclass(frozen=True)
class SiteRule(Rule):
    """A rule on one site. A minimum applies only if the site is funded. A cost makes the site all or nothing."""

    site: str
    kind: Literal["mandatory", "barred", "minimum", "maximum", "cost"]
    money: float = 0.0

    def __post_init__(self) -> None:
        _check(self.money, self.label)
        if self.kind == "cost" and not cents(self.money):
            raise InputError(self.label, "a project must cost something. If it is free, write 0.01.")

    @property
    def named(self) -> tuple[str, ...]:
        return (self.site,)

    @property
    def text(self) -> str:
        asks = {
            "minimum": f"gets nothing or at least {self.money:,.2f}",
            "maximum": f"gets at most {self.money:,.2f}",
            "cost": f"costs {self.money:,.2f}, all or nothing",
        }
        return f"'{self.site}' {asks.get(self.kind, f'is {self.kind}')}"


@dataclass(frozen=True)
class Deadline(Rule):
    """If `site` is funded, it gets its money no later than `year`, or no sooner if that is its `earliest`."""

    site: str
    year: str
    earliest: bool = False

    @property
    def named(self) -> tuple[str, ...]:
        return (self.site,)

    def missed_in(self, years: Sequence[str]) -> list[str]:
        """Those of the plan's years that are too late, or too early. `year` need not be one of them."""

        def number(year: str) -> int:
            found = re.search(r"\d{4}", year) or re.search(r"\d+", year)
            return (int(found[0]) + 1000) % 2000 if found else 0  # FY28 is 2028, and 1999 comes before it.

        return [y for y in years if (number(y) - number(self.year)) * (-1 if self.earliest else 1) > 0]

    @property
    def text(self) -> str:
        return (
            f"'{self.site}' is done {'no sooner than' if self.earliest else 'by'} {self.year} or not at all"
        )


@dataclass(frozen=True)
class Alternatives(Rule):
    """At most one of these sites is funded."""

    sites: tuple[str, ...]

    @property
    def named(self) -> tuple[str, ...]:
        return self.sites

    @property
    def text(self) -> str:
        return "at most one of " + ", ".join(f"'{site}'" for site in sorted(set(self.sites)))


@dataclass(frozen=True)
class Prerequisite(Rule):
    """`site` is funded only if `needs` is, in the same year or an earlier one."""

    site: str
    needs: str

    @property
    def named(self) -> tuple[str, ...]:
        return (self.site, self.needs)

    @property
    def text(self) -> str:
        return f"'{self.site}' needs '{self.needs}'"


@dataclass(frozen=True)
class GroupLimit(Rule):
    """A floor or a cap on a region or class, over all years or in one. A share is of those years' total."""

    name: str
    sites: tuple[str, ...]
    side: Literal["floor", "cap"]
    amount: float
    measure: Literal["money", "share", "count"] = "money"
    year: str | None = None

    def __post_init__(self) -> None:
        _check(self.amount, self.label, 1 if self.measure == "share" else MOST_MONEY)
        if self.measure == "count" and self.amount % 1:
            raise InputError(self.label, "a number of sites must be whole.")

    @property
    def named(self) -> tuple[str, ...]:
        return self.sites

    @property
    def text(self) -> str:
        amount = {
            "money": f"{self.amount:,.2f}",
            "share": f"{100 * self.amount:.10g}% of the total",
            "count": f"{self.amount:g} funded site{'s' * (self.amount != 1)}",
        }[self.measure]
        when = f" in {self.year}" if self.year else ""
        return f"'{self.name}' gets at {'least' if self.side == 'floor' else 'most'} {amount}{when}"


@dataclass(frozen=True)
class CrewHours(Rule):
    """A cap on hours in `year`, or in each year if that is None. The hours are (site, figure) pairs."""

    cap: float
    per_money: tuple[tuple[str, float], ...] = ()
    per_project: tuple[tuple[str, float], ...] = ()
    year: str | None = None
    name: str = "crew"

    def __post_init__(self) -> None:
        _check(self.cap, self.label)
        for site, hours in (*self.per_money, *self.per_project):
            _check(hours, f"{self.label}, the hours of '{site}'")

    @property
    def named(self) -> tuple[str, ...]:
        return tuple(site for site, _ in (*self.per_money, *self.per_project))

    @property
    def text(self) -> str:
        return f"at most {self.cap:,.10g} {self.name} hours" + (f" in {self.year}" if self.year else "")


Item = Rule | str
"""A stated rule, or the name of a limit that is a field of `Rules`."""
_UNSET: dict[str, Any] = {"max_sites": None, "min_share": 0.0, "max_share": 1.0}


@dataclass(frozen=True)
class Rules:
    """All the rules of a budget. At most `max_sites` are funded, each with a share from `min_share` to `max_share`."""

    max_sites: int | None = None
    min_share: float = 0.0
    max_share: float = 1.0
    total: float | None = None
    years: tuple[tuple[str, float], ...] = ()
    """Each year's name and total, the earliest first, in place of `total`."""
    discount_rate: float = 0.0
    """The discount rate from one of `years` to the next."""
    stated: tuple[Rule, ...] = ()
    places: tuple[tuple[str, str], ...] = ()
    """Where the fields above were stated, such as ("max_sites", "rules.xlsx, sheet Budget, row 3")."""

    def __post_init__(self) -> None:
        if self.max_sites is not None and not (isinstance(self.max_sites, Integral) and self.max_sites >= 1):
            raise SettingError("max_sites", f"must be a whole number, 1 or more, not {self.max_sites}.")
        if not 0 <= self.min_share <= 1:
            raise SettingError("min_share", f"must be from 0 to 1 (0.05 is 5%), not {self.min_share:g}.")
        if not 1e-10 < self.max_share <= 1:
            raise SettingError(
                "max_share", f"must be above 0 and at most 1 (0.4 is 40%), not {self.max_share:g}."
            )
        if self.min_share > self.max_share:
            raise SettingError(
                "min_share", f"{self.min_share:g} is above ", Setting("max_share"), f" {self.max_share:g}."
            )
        if not 0 <= self.discount_rate <= 1:
            raise SettingError(
                "discount_rate", f"must be from 0 to 1 (0.05 is 5%), not {self.discount_rate:g}."
            )
        self._check_money()
        for rule in self.stated:
            if not self.totals and _in_money(rule):
                raise InputError(rule.label, Advice("this rule is in money, so give {total}."))
            if isinstance(rule, GroupLimit | CrewHours) and rule.year not in (None, *dict(self.years)):
                raise InputError(rule.label, f"the year '{rule.year}' has no total. Give it one.")

    def _check_money(self) -> None:
        amounts = [money for _, money in self.years] + ([] if self.total is None else [self.total])
        for money in amounts:
            if not (math.isfinite(money) and 0 <= money <= MOST_MONEY):
                raise SettingError("total", f"must be from 0.01 to {MOST_MONEY:,.0f}, not {money:g}.")
        if amounts and not sum(self.totals):
            raise SettingError("total", "must be 0.01 or more.")
        if self.years and self.total is not None and cents(self.total) != sum(self.totals):
            raise SettingError(
                "total",
                f"it is {self.total:,.2f}, but the years' totals add up to {self.money:,.2f}."
                " Leave the total out.",
            )

    @property
    def totals(self) -> tuple[int, ...]:
        """The totals in cents: one for each year, a single one, or none for a plan in shares."""
        if self.years:
            return tuple(cents(money) for _, money in self.years)
        return () if self.total is None else (cents(self.total),)

    @property
    def money(self) -> float:
        """The totals of all years together. Zero for a plan in shares."""
        return sum(self.totals) / 100

    @property
    def items(self) -> list[Item]:
        """All that is asked besides the totals, in an order that does not depend on how it was listed."""
        limits = [name for name, unset in _UNSET.items() if getattr(self, name) != unset]
        return [*limits, *sorted(self.stated, key=lambda rule: (rule.text, rule.named, rule.where))]

    def scaled(self, factor: float) -> "Rules":
        """The same rules with every total multiplied. Rules in shares follow it, and rules in money do not."""
        years = tuple((year, min(round(money * factor, 2), MOST_MONEY)) for year, money in self.years)
        total = None if years or self.total is None else min(round(self.total * factor, 2), MOST_MONEY)
        return replace(self, total=total, years=years)

    def keeping(self, items: Sequence[Item]) -> "Rules":
        """The same totals, with these items alone."""
        stated = tuple(item for item in items if isinstance(item, Rule))
        limits = {item for item in items if isinstance(item, str)}
        return replace(self, stated=stated, **{name: v for name, v in _UNSET.items() if name not in limits})

    def label(self, name: Item) -> str:
        if isinstance(name, Rule):
            return name.label
        if name != "total":
            text = f"{name.replace('_', '-')} is {getattr(self, name):g}"
        elif self.years:
            text = "the totals are " + ", ".join(f"{money:,.2f} in {year}" for year, money in self.years)
        else:
            text = "the shares add up to 1" if self.total is None else f"the total is {self.total:,.2f}"
        where = dict(self.places).get(name)
        return f"{text} ({where})" if where else text


def _in_money(rule: Rule) -> bool:
    if isinstance(rule, SiteRule):
        return rule.kind not in ("mandatory", "barred")
    if isinstance(rule, GroupLimit):
        return rule.measure == "money"
    return isinstance(rule, CrewHours) and bool(rule.per_money)
