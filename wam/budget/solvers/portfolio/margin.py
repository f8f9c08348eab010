"""The upper layer: rounds of the machine, each on the choices that the prices put near the margin."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from wam.budget.solvers.portfolio.machine import anneal
from wam.budget.solvers.portfolio.relaxation import Relaxation
from wam.core.arrays import Floats, Ints

_CORES = (64, 128, 256)
"""The switches on offer, round by round. Knapsacks of many rows do best with few, and years with many."""
_PULLS = (1.0, 0.15)
"""The pull on a row that is one project over, or under, in that project's price. Only under can be kept."""


def rounds(lp: Relaxation, prices: Floats, v: Floats, heat: Floats, seed: int) -> Iterator[Floats | None]:
    """Yield the best plan so far after each round. The first starts from `v`, which may break rows."""
    program, count, random = lp.program, lp.choices, np.random.default_rng(seed)
    # After the choices come the options of taking nothing, one for each site.
    sites, nothing = np.r_[program.owner, np.arange(len(program.required))], np.zeros(len(program.required))
    allowed, charges = np.r_[np.ones(count, bool), ~program.required], (prices @ program.rows)[:count]
    columns, noise, best = program.rows.T.tocsr(), random.gumbel(size=4096), lp.complete(v)
    for size in cycle(_CORES):
        v = np.array(v if best is None else best, float)
        order = np.lexsort((-np.r_[v[:count], 0.5 - program.required], sites))
        held = order[np.unique(sites[order], return_index=True)[1]][sites]
        v[:count] = held[:count] == np.arange(count)
        slope = np.r_[program.slope(v)[:count], nothing]
        net, others = (
            slope - np.r_[charges, nothing],
            np.flatnonzero(allowed & (held != np.arange(len(held)))),
        )
        regret = (net[held] - net)[others]
        near = np.argsort(regret * random.lognormal(0, 0.5, len(others)), kind="stable")[:size]
        core = np.union1d(others[near], held[others[near]])
        real, on = core[core < count], np.searchsorted(core, held[core])
        # Regrets grow with their rank, so this unit of energy is about the same for every size of core.
        unit = np.abs(regret[near]).sum() * _CORES[0] / max(len(near), _CORES[0]) ** 2 + 1e-4 * lp.unit
        touched = np.unique((entries := columns[real]).indices)
        pairs, uses = np.zeros((len(core), len(core))), np.zeros((len(core), len(touched)))
        pairs[: len(real), : len(real)] = program.pairs(v, real)
        uses[: len(real)] = entries[:, touched].toarray()
        # A site's own options exclude each other, so their pair terms belong in the field.
        field = slope[core] + pairs.diagonal() / 2 - pairs[np.arange(len(core)), on]
        pairs[on[:, None] == on] = 0
        slack = lp.limits[touched] - (program.rows @ v)[touched]
        uses, slack, pulls = _rows(uses, on, slack, prices[touched] / unit)
        pulls[:, 1:] *= random.lognormal(0, 1, 2)  # No one strength suits every problem.
        draws = random.integers(2**40, size=len(heat))
        on = anneal(on, field / unit, pairs / unit, uses, slack, pulls, heat, draws, noise)
        v[real] = on[: len(real)] == np.arange(len(real))
        yield (best := program.better(best, lp.complete(v)))


def _rows(uses: Floats, on: Ints, slack: Floats, prices: Floats) -> tuple[Floats, Floats, Floats]:
    """The rows that the core can break, with the soft ones first, and the price and pulls of those."""
    live = uses.any(axis=0) & (np.maximum(uses - uses[on], 0).sum(axis=0) > slack)
    size = np.sqrt((uses[:, live] ** 2).sum(axis=0) / (uses[:, live] != 0).sum(axis=0))
    uses, slack, prices = uses[:, live] / size, slack[live] / size, prices[live] * size
    # A row whose entries are all of one size counts projects. It is a rule, and is kept in whole numbers.
    rule = (np.abs(uses - np.sign(uses)) < 1e-14).all(axis=0)
    uses[:, rule], slack[rule], price = np.sign(uses[:, rule]), np.floor(slack[rule]), prices[~rule]
    # A row with no price is still pushed back when over, but is not drawn towards its limit.
    pulls = np.c_[price, _PULLS[0] * (price + 0.1), _PULLS[1] * (price + 0.1) * (price > 1e-3)]
    order = np.argsort(rule, kind="stable")
    return np.ascontiguousarray(uses[:, order]), slack[order], np.ascontiguousarray(pulls)
