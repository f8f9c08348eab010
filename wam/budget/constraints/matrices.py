"""The rules as bounds and linear constraints, in the one form that every solver reads.

Amounts are whole cents or, with no total, shares. A slot is a site in a year, numbered year × sites + site.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wam.budget.constraints.rules import (
    LEAST_SPEND,
    Alternatives,
    CrewHours,
    Deadline,
    GroupLimit,
    Prerequisite,
    Rule,
    Rules,
    SiteRule,
    cents,
    exact,
)
from wam.core.arrays import Floats, Ints
from wam.core.errors import InputError, suggestion

TOKEN = 1e-5
"""The share that counts as funding a site that must be funded but has no minimum. SCIP can tell it from 0."""


class ConstraintRow(NamedTuple):
    """One linear constraint: over its slots, Σ per_amount·amount + per_choice·funded ≤ cap, where funded is 0 or 1."""

    slots: Ints
    per_amount: Floats
    per_choice: Floats
    cap: float


@dataclass(frozen=True, eq=False)
class Constraints:
    index: Mapping[str, int]
    year_names: tuple[str, ...]
    in_money: bool
    whole: float
    """The amount that is a share of 1."""
    totals: Floats
    discounts: Floats
    minimum: Floats
    """The stated minimum amount of each site, which applies only if the site is funded."""
    maximum: Floats
    required: NDArray[np.bool_]
    counted: NDArray[np.bool_]
    """The sites that can satisfy a rule merely by being funded. Each must then get at least a token amount."""
    max_sites: int
    rows: tuple[ConstraintRow, ...] = ()
    has_projects: bool = False
    max_spend: float | None = None
    """The most that the rules allow to be spent, if that is less than a plan should spend."""

    @classmethod
    def of(cls, rules: Rules, names: Sequence[str], ceiling: float = 1.0) -> Constraints:
        """Build the constraints from the rules. `ceiling` is the greatest share of a site that no rule limits."""
        totals = np.array(rules.totals or [1.0], dtype=float)
        whole, count = float(totals.sum()), len(names)
        least, greatest = float(rules.min_share), float(rules.max_share if rules.max_share < 1 else ceiling)
        if rules.totals:
            least, greatest = math.ceil(exact(least) * int(whole)), math.floor(exact(greatest) * int(whole))
        bare = cls(
            {name: site for site, name in enumerate(names)},
            tuple(year for year, _ in rules.years),
            bool(rules.totals),
            whole,
            totals,
            np.array([(1.0 + rules.discount_rate) ** -year for year in range(len(totals))]),
            np.full(count, float(least)),
            np.full(count, float(greatest)),
            np.zeros(count, dtype=np.bool_),
            np.zeros(count, dtype=np.bool_),
            min(int(rules.max_sites or count), count),
        )
        fixed = {(r.site, r.kind, cents(r.money)) for r in rules.stated if isinstance(r, SiteRule)}
        projects = any(
            kind == "cost" or (kind == "minimum" and money > 0 and (site, "maximum", money) in fixed)
            for site, kind, money in fixed
        )
        return replace(bare, has_projects=projects).adding(rules.stated)

    def adding(self, rules: Iterable[Rule]) -> Constraints:
        minimum, maximum = self.minimum.copy(), self.maximum.copy()
        required, counted, rows = self.required.copy(), self.counted.copy(), list(self.rows)
        for rule in rules:
            for name in rule.named:
                if name not in self.index:
                    raise InputError(rule.label, f"'{name}' is not a site. {suggestion(name, self.index)}")
            if isinstance(rule, SiteRule):
                site = self.index[rule.site]
                required[site] |= rule.kind == "mandatory"
                if rule.kind in ("minimum", "cost"):
                    minimum[site] = max(minimum[site], cents(rule.money))
                if rule.kind in ("maximum", "cost", "barred"):
                    maximum[site] = min(maximum[site], 0 if rule.kind == "barred" else cents(rule.money))
            else:
                for row in self._rows(rule):
                    counted[row.slots[row.per_choice < 0] % len(counted)] = True
                    rows.append(row)
        # In an order of their own, so that ties fall the same way however the rules were listed.
        rows.sort(key=lambda row: (row.cap, *(part.tobytes() for part in row[:3])))
        return replace(
            self,
            minimum=minimum,
            maximum=maximum,
            required=required,
            counted=counted | required,
            rows=tuple(rows),
            max_spend=None,
        )

    def _rows(self, rule: Rule) -> Iterator[ConstraintRow]:
        every = range(len(self.totals))
        if isinstance(rule, Alternatives):
            yield self._row(every, {}, dict.fromkeys(rule.sites, 1), 1)
        elif isinstance(rule, Prerequisite) and rule.site != rule.needs:
            for year in every:
                yield self._row(range(year + 1), {}, {rule.site: 1, rule.needs: -1}, 0)
        elif isinstance(rule, Deadline) and (late := rule.missed_in(self.year_names)):
            yield self._row([self.year_names.index(year) for year in late], {rule.site: 1}, {}, 0)
        elif isinstance(rule, GroupLimit):
            years = every if rule.year is None else [self.year_names.index(rule.year)]
            sign = 1 if rule.side == "cap" else -1
            members = dict.fromkeys(rule.sites, sign)
            if rule.measure == "count":
                yield self._row(years, {}, members, sign * rule.amount)
            elif rule.measure == "money":
                yield self._row(years, members, {}, sign * cents(rule.amount))
            else:
                cap = sign * exact(rule.amount) * int(self.totals[list(years)].sum())
                yield self._row(years, members, {}, math.floor(cap) if self.in_money else float(cap))
        elif isinstance(rule, CrewHours):
            per_cent = {site: hours / 100 for site, hours in rule.per_money}
            for year in every if rule.year is None else [self.year_names.index(rule.year)]:
                yield self._row([year], per_cent, dict(rule.per_project), rule.cap)

    def _row(
        self, years: Sequence[int], amounts: Mapping[str, float], choices: Mapping[str, float], cap: float
    ) -> ConstraintRow:
        names = sorted({*amounts, *choices})
        slots = [year * len(self.index) + self.index[name] for year in years for name in names]
        per_amount, per_choice = (
            np.array([given.get(name, 0) for name in names] * len(years), dtype=float)
            for given in (amounts, choices)
        )
        return ConstraintRow(np.array(slots, dtype=np.int64), per_amount, per_choice, float(cap))

    @cached_property
    def least(self) -> Floats:
        """The least amount of a funded site."""
        token = math.ceil(TOKEN * self.whole - 1e-9) if self.in_money else TOKEN
        return np.where(self.counted & (self.minimum == 0), np.minimum(token, self.maximum), self.minimum)

    @cached_property
    def lower(self) -> Floats:
        return self.least / self.whole

    @cached_property
    def upper(self) -> Floats:
        """The greatest shares: 0 for a site that cannot be funded."""
        return np.where(self.minimum <= self.maximum, self.maximum / self.whole, 0.0)

    @cached_property
    def most(self) -> int:
        """The most sites that a plan can fund."""
        affordable = np.cumsum(np.sort(self.lower[self.upper > 0])) <= self.totals.sum() / self.whole + 1e-10
        return min(self.max_sites, int(np.count_nonzero(affordable)))

    @property
    def slack(self) -> float:
        """Sums of shares that differ by less than this are equal. In money it is well under a cent."""
        return min(1e-10, max(0.01 / self.whole, 1e-15))

    @cached_property
    def due(self) -> Floats:
        """The least amount to spend in each year."""
        if self.max_spend is not None:
            return np.zeros(len(self.totals))
        if self.has_projects:
            return np.array([math.ceil(LEAST_SPEND * int(total)) for total in self.totals], dtype=float)
        return self.totals

    @cached_property
    def spend(self) -> float:
        """The least share to spend in all."""
        return float(self.due.sum() if self.max_spend is None else self.max_spend) / self.whole

    @cached_property
    def spending(self) -> tuple[ConstraintRow, ...]:
        """The constraints that each year's spend is at most its total, and at least the amount due."""
        count, rows = len(self.index), []
        for year, (total, due) in enumerate(zip(self.totals, self.due, strict=True)):
            slots = year * count + np.arange(count)
            rows.append(ConstraintRow(slots, np.ones(count), np.zeros(count), total))
            if due:
                rows.append(ConstraintRow(slots, -np.ones(count), np.zeros(count), -due))
        if self.max_spend:
            count *= len(self.totals)
            rows.append(ConstraintRow(np.arange(count), -np.ones(count), np.zeros(count), -self.max_spend))
        return tuple(rows)

    @cached_property
    def only_bounds(self) -> bool:
        """Whether there is one total, to be spent in full, and no constraint couples the sites except the limit
        on their number.
        """
        return not (self.rows or self.has_projects or len(self.totals) > 1)

    @cached_property
    def uniform(self) -> bool:
        """Whether all optional sites have the same bounds."""
        free = (self.upper > 0) & ~self.required
        return not free.any() or not (np.ptp(self.lower[free]) or np.ptp(self.upper[free]))

    @cached_property
    def matrices(self) -> tuple[Any, Any, Floats]:
        """Every rule, total and count as sparse matrices by slot: per_amount·amounts + per_choice·starts ≤ caps."""
        from scipy.sparse import csr_array

        slots = np.arange(len(self.index) * len(self.totals))
        rows = [*self.rows, *(row for row in self.spending if row.per_amount[0] > 0)]
        if self.max_sites < len(self.index):
            rows.append(ConstraintRow(slots, np.zeros(len(slots)), np.ones(len(slots)), self.max_sites))
        ends, shape = np.cumsum([0, *(len(row.slots) for row in rows)]), (len(rows), len(slots))
        columns, amounts, choices = (np.concatenate(parts) for parts in list(zip(*rows, strict=True))[:3])
        per_amount, per_choice = (csr_array((part, columns, ends), shape) for part in (amounts, choices))
        return per_amount, per_choice, np.array([row.cap for row in rows])

    def on(self, slots: Ints, rows: Sequence[ConstraintRow]) -> tuple[Floats, Floats]:
        """The constraints as matrix × amounts ≤ caps, given that exactly these slots are funded."""
        column = np.full(len(self.index) * len(self.totals), -1)
        column[slots] = np.arange(len(slots))
        matrix, caps = np.zeros((len(rows), len(slots))), np.zeros(len(rows))
        for number, row in enumerate(rows):
            funded = column[row.slots] >= 0
            matrix[number, column[row.slots[funded]]] = row.per_amount[funded]
            caps[number] = row.cap - math.fsum(row.per_choice[funded])
            if abs(caps[number]) < 1e-13 * abs(row.cap):  # 0.1 + 0.2 hours are within 0.3
                caps[number] = 0.0
        return matrix, caps
