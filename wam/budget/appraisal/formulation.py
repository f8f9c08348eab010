"""States the most net benefit under the rules as a `Program`, and turns its answer back into money.

A choice is the year in which a site starts. A project takes its whole cost in that year. A divisible site has
a column for each step of its curve in each year, and needs a choice only if it has a minimum or is counted.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from wam.budget.appraisal.appraisal import Appraisal
from wam.budget.constraints.matrices import Constraints
from wam.budget.rounding import largest_remainders, repair_cents
from wam.budget.solvers.portfolio.program import Program
from wam.core.arrays import Floats, Ints


def _matrix(values: Floats | float, rows: Ints, columns: Ints, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.broadcast_to(values, rows.shape).astype(float), (rows, columns)), shape=shape)


class Formulation:
    def __init__(self, appraisal: Appraisal, constraints: Constraints, weights: Floats | None) -> None:
        self.appraisal, self.constraints, self.weights = appraisal, constraints, weights
        self.unit = 100.0 if constraints.in_money else 1.0
        """The constraints' amounts in one unit of money."""
        years, count = appraisal.gain.shape
        self.per_amount, self.per_choice, self.caps = constraints.matrices
        self.is_project = appraisal.cost > 0
        most = np.minimum(constraints.maximum, constraints.totals[:, None])
        most[most < constraints.least] = 0
        counted = np.abs(self.per_choice).sum(axis=0).reshape(years, count).any(axis=0)
        self.chooses = self.is_project | counted | (constraints.least > 0)
        starts = np.flatnonzero(self.chooses * most)

        edges = np.minimum(appraisal.edges * self.unit, most[..., None])
        widths = np.diff(edges) * ~self.is_project[:, None]
        year, site, step = np.nonzero(widths)
        self.choices, self.slot = len(starts), np.concatenate([starts, year * count + site])
        self.year, self.site = np.divmod(self.slot, count)
        self.step = np.concatenate([np.zeros_like(starts), step])
        self.amount = np.concatenate(
            [(constraints.least * self.is_project)[starts % count], widths[year, site, step]]
        )
        self.columns = np.arange(len(self.slot))
        self.amounts = _matrix(self.amount, self.slot, self.columns, (years * count, len(self.slot)))
        self.starts = _matrix(1, starts, self.columns[: self.choices], self.amounts.shape)

    def program(self) -> Program:
        appraisal, constraints = self.appraisal, self.constraints
        year, site, count = self.year, self.site, len(constraints.index)
        scale = self.unit / constraints.whole
        weights = np.ones(count) if self.weights is None else self.weights
        # A weight scales a site's net benefit, so it never makes a loss look like a gain.
        pays = appraisal.step_values[..., 0].max(axis=0) > 0
        weights = np.where(pays, weights, 1 / weights) * scale
        money = self.amount / self.unit
        value = appraisal.step_values[year, site, self.step] * money * weights[site]
        # Where money does equally well at two sites, the one with more to gain comes first.
        value *= 1 + 1e-5 * ~self.is_project[site] * appraisal.gain[0, site] / (
            np.abs(appraisal.gain).max() or 1
        )

        # The risk is that of what is left to gain wherever sites can be critical, so that criticality draws money.
        remains = appraisal.is_loss or self.weights is not None
        effect = appraisal.slopes[site, self.step] * money * weights[site]
        reach = _matrix(appraisal.reach[year, site] * effect, site, self.columns, (count, len(site)))
        # The chance of a rare failure is no reason for work that is expected to lose money.
        own = appraisal.own[year, site] * effect * ((value > 0) | (not remains))
        alone = _matrix(own, appraisal.asset[site], self.columns, (len(appraisal.full_own), len(site)))
        full_own = appraisal.full_own.copy()
        full_own[appraisal.asset] = full_own[appraisal.asset] * weights
        offset = np.append(appraisal.swings @ (appraisal.full_reach * weights), full_own) * -float(remains)
        exposure = vstack([csr_array(appraisal.swings) @ reach, alone], format="csr")
        exposure.eliminate_zeros()
        used = (np.diff(exposure.indptr) > 0) | (offset != 0)

        links, limits = self._links()
        rows = vstack([self.per_amount @ self.amounts + self.per_choice @ self.starts, *links], format="csr")
        caps = np.concatenate([self.caps, *limits])
        sizes = abs(rows).max(axis=1).toarray().ravel() if len(site) else np.zeros(len(caps))
        kept, sizes = (sizes > 0) | (caps < 0), np.where(sizes > 0, sizes, 1)
        return Program(
            value, site[: self.choices], constraints.required, (diags_array(1 / sizes) @ rows).tocsr()[kept],
            (caps / sizes)[kept], appraisal.premium * offset[used], appraisal.premium * exposure[used],
        )  # fmt: skip

    def _links(self) -> tuple[list[csr_array], list[Floats]]:
        """The rows that tie a divisible site's money to its start, its minimum and its maximum."""
        constraints, (years, count) = self.constraints, self.appraisal.gain.shape
        steps = self.columns[self.choices :][self.chooses[self.site[self.choices :]]]
        each = _matrix(1, np.arange(len(steps)), steps, (len(steps), len(self.slot)))
        for year in range(years):
            begun = diags_array(1.0 * (self.year[steps] >= year))
            each -= begun @ self.starts[year * count + self.site[steps]]
        least = np.tile(constraints.least * ~self.is_project, years)
        floors = (diags_array(least) @ self.starts - self.amounts).tocsr()[least > 0]
        capped = (constraints.maximum < constraints.whole) & ~self.is_project & (years > 1)
        totals = _matrix(self.amount, self.site, self.columns, (count, len(self.slot)))[capped]
        return [each, floors, totals], [np.zeros(len(steps) + floors.shape[0]), constraints.maximum[capped]]

    def point(self, amounts: Floats) -> Floats:
        """The columns that come nearest to these amounts, which are by year and site."""
        first = (amounts > 0) & ((amounts > 0).cumsum(axis=0) == 1)
        into = amounts.ravel()[self.slot] - self.appraisal.edges[self.site, self.step] * self.unit
        steps = (into[self.choices :] / self.amount[self.choices :]).clip(0, 1)
        return np.concatenate([first.ravel()[self.slot[: self.choices]], steps])

    def spending(self, v: Floats) -> Floats:
        """The amounts of an answer, by year and site: whole cents that keep every rule, or else shares."""
        constraints, shape = self.constraints, self.appraisal.gain.shape
        wanted = (self.amounts @ np.where(v > 1e-11, v, 0)).reshape(shape)
        if not constraints.in_money:
            return np.asarray(wanted)
        pairs = zip(wanted.round(3), constraints.totals, strict=True)
        cents = np.array([largest_remainders(own, 0, total) for own, total in pairs]).ravel()
        starts, free = self.starts @ v, np.flatnonzero(cents * np.tile(~self.is_project, shape[0]))
        least = np.maximum(np.tile(constraints.least, shape[0]) * starts, 1)[free]
        cents[free] = np.maximum(cents[free], least)
        by_site = _matrix(1, np.arange(cents.size) % shape[1], np.arange(cents.size), (shape[1], cents.size))
        matrix = vstack([self.per_amount, by_site], format="csr")
        caps = np.append(self.caps - self.per_choice @ starts, constraints.maximum)
        room = caps - matrix @ cents + 1e-14 * np.abs(caps)
        if (room < 0).any() and len(free):
            near = matrix[:, free]
            tight = (room < 1e4) & (np.diff(near.indptr) > 0)
            none, firm = np.zeros(len(free)), np.zeros(tight.sum(), dtype=np.bool_)
            cents[free] += repair_cents(
                near[tight].toarray(), room[tight], firm, least - cents[free], none + 1e4, none, -np.inf
            )
        return cents.reshape(shape)
