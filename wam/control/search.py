"""Searches the settings: PSO-QI looks everywhere, and eigenvalue sensitivities polish what it finds."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import scipy.optimize

from wam.control.objective import SHARP, SOFT, DampingProblem
from wam.control.results import Contributions
from wam.core.arrays import Floats
from wam.core.progress import Progress
from wam.core.pso import minimise

_PARTICLES, _ITERATIONS = 20, 40
_POLISH_STEPS = 240
_MOST_ROUNDS, _WORK = 6, 2e9
"""The work is in the units of `DampingProblem.work`, about 30 s. It is not timed, so that a seed gives one result."""
_OFFERED, _NEARLY = 3, 0.2
"""So many designs are offered, of those that come within this share of the best one's gain."""
_SPEED_LIMIT = 0.2
"""As a share of each setting's range."""
_SCALE = 10
"""Makes the cost change by about 1 as a setting's logarithm does, which suits the polish's first steps."""


def search(
    problem: DampingProblem,
    start: Floats,
    known: Sequence[Floats],
    rng: np.random.Generator,
    progress: Progress,
    label: str,
    share: float = 1.0,
) -> tuple[list[Floats], Contributions]:
    """The best few designs, from polishing the known settings and the finds of several swarms.

    The cost has many valleys. The swarms get only `start`, which was never polished, so that what each method
    reached is its own. `share` is how much of the usual work to spend.
    """
    affordable = (
        share * _WORK / problem.work / (_PARTICLES * _ITERATIONS + 2 * _POLISH_STEPS)
    )  # Slopes double the time.
    rounds, effort = int(np.clip(affordable, 1, _MOST_ROUNDS)), float(np.clip(affordable, 0.2, 1))
    steps = int(effort * _POLISH_STEPS)
    progress(label, 0, rounds + 1)
    found, polished = [], [_polish_fully(problem, each, steps) for each in known]
    for done in range(1, rounds + 1):
        progress(label, done, rounds + 1)
        found.append(_swarm(problem, start, int(effort * _ITERATIONS), rng))
        polished.append(_polish_fully(problem, found[-1], steps))
    progress(label, rounds + 1, rounds + 1)
    costs = np.array([problem.cost(settings, SHARP) for settings in polished])
    alone = [problem.least_damping(each) for each in (start, min(found, key=problem.cost), polished[0])]
    both = max(map(problem.least_damping, polished[len(known) :]))
    # Searches that end in one valley have one cost.
    _, distinct = np.unique(costs.round(3), return_index=True)
    gains = problem.cost(problem.unchanged, SHARP) - costs[distinct]
    offered = distinct[gains >= gains[0] - _NEARLY * abs(gains[0])][:_OFFERED]
    return [polished[at] for at in offered], Contributions(*alone, both)  # type: ignore[call-arg]


def _swarm(problem: DampingProblem, start: Floats, iterations: int, rng: np.random.Generator) -> Floats:
    """The best settings that PSO-QI finds. Half of its particles begin near the start, and half anywhere."""
    space = problem.space
    span = space.upper - space.lower
    position, near = rng.random((_PARTICLES, len(span))), _PARTICLES // 2
    position[:near] = rng.normal((start - space.lower) / span, _SPEED_LIMIT / 2, (near, len(span)))

    def fitness(particles: Floats) -> Floats:
        return np.array([problem.cost(space.admit(space.lower + span * each)) for each in particles])

    found = minimise(
        fitness, position, iterations=iterations, speed_limit=_SPEED_LIMIT, infusion=True, rng=rng
    )
    return space.admit(space.lower + span * found.best)


def _polish_fully(problem: DampingProblem, start: Floats, steps: int) -> Floats:
    return polish(problem, polish(problem, start, 2 * steps // 3), steps // 3, SHARP)


def polish(problem: DampingProblem, start: Floats, steps: int, width: float = SOFT) -> Floats:
    """Follow the eigenvalue sensitivities by sequential quadratic programming, and keep the best settings met."""
    space = problem.space
    tried: list[tuple[float, Floats]] = []

    def cost_and_slopes(free: Floats) -> tuple[float, Floats]:
        if len(tried) >= steps:
            raise StopIteration
        cost, slopes = problem.cost_and_slopes(settings := space.spread @ free, width)
        tried.append((cost, settings))
        return _SCALE * cost, _SCALE * slopes @ space.spread

    with suppress(StopIteration):
        scipy.optimize.minimize(
            cost_and_slopes,
            space.admit(start)[space.free],
            jac=True,
            method="SLSQP",
            bounds=scipy.optimize.Bounds(space.lower[space.free], space.upper[space.free]),
            constraints=scipy.optimize.LinearConstraint(space.peak_rows, ub=space.peak_bounds),
            options={"maxiter": steps, "ftol": 1e-5},
        )
    return space.admit(min(tried, key=lambda entry: entry[0])[1])
