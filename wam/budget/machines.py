"""The single and the two-layer Boltzmann machine of Siti Hajar, Yaakob and Amran.

The single machine has a unit for every site and updates them all alike to the end. In the two-layer machine
the upper layer brings sites in, and the lower layer moves money among the selected ones alone; part of the
way through, the selection is fixed and the lower layer anneals to the end.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from wam.arrays import Floats
from wam.budget.kernel import run_machine
from wam.budget.problem import Goal, Problem

Machine = Literal["two-layer", "single"]

_FEWEST_RUNS, _MOST_RUNS, _WORK = 4, 256, 4_000_000
"""Short runs from different starts find the optimum more often than one long run."""


@dataclass(frozen=True)
class Schedule:
    """Temperatures are in units of the risk that one selected site brings."""

    hot: float
    cold: float
    upper_part: float = 0.5
    """The upper layer's part of the updates. The single machine has no use for it."""
    quench_from: float = 0.85
    """From this part of the run on, the temperature falls fast, and a two-layer selection is fixed."""


def anneal(
    problem: Problem,
    goal: Goal,
    machine: Machine,
    random: np.random.Generator,
    *,
    updates: int,
    schedule: Schedule,
    upper_k: float | None = None,
) -> Floats:
    """The shares after one run from a random start. They keep the limits, but a floor only nearly."""
    counts, covariance = problem.counts, problem.covariance
    # Narrow bounds can leave no way from one number of sites to another, so runs start from several.
    count = int(random.integers(counts.start, counts.stop)) if problem.lower.any() else counts[-1]
    order = random.permutation(len(problem))
    shares = np.zeros(len(problem))
    shares[order[:count]] = np.clip(1 / count, problem.lower, problem.upper)[order[:count]]
    upper_part = schedule.upper_part if machine == "two-layer" else -1.0
    run_machine(
        (covariance.shared, covariance.own, covariance.factored),
        problem.gain,
        (problem.lower, problem.upper, int(counts[-1])),
        (float(goal.k if upper_k is None else upper_k), float(goal.k), max(float(goal.floor), -2.0)),
        (updates, schedule.hot, schedule.cold, upper_part, schedule.quench_from),
        order,
        count,
        shares,
        random,
    )
    return shares


def machine_plans(
    problem: Problem, goal: Goal, machine: Machine, seed: int, upper_k: float | None = None
) -> list[Floats]:
    """The plans of several runs, before any polish."""
    random = np.random.default_rng(seed)
    most = problem.counts[-1]
    updates = 200 + 8 * len(problem) * min(most, 10)
    runs = int(np.clip(_WORK // (updates * most), _FEWEST_RUNS, _MOST_RUNS))
    # Hot runs drift to the widest valley of the energy, and cold ones can find a narrow, deeper one.
    schedules = [Schedule(hot=hot, cold=min(hot / 5, 0.01)) for hot in np.geomspace(0.01, 0.5, runs).tolist()]
    return [
        anneal(problem, goal, machine, random, updates=updates, upper_k=upper_k, schedule=schedule)
        for schedule in schedules
    ]
