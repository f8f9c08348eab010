"""Particle swarm optimisation, plain and with quantum infusion (Luitel and Venayagamoorthy)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wam.core.arrays import Floats
from wam.core.progress import Progress, silent

Fitness = Callable[[Floats], Floats]
"""A function from particles, one in each row, to the error of each."""

ACCELERATION = 2.0
"""The acceleration constants c1 and c2."""
INERTIA = (0.9, 0.4)
CREATIVITY = (0.5, 1.0)
"""The quantum step's β at the first iteration and the last."""


@dataclass(frozen=True, eq=False)
class Search:
    """The best position found, and the best fitness at the start and after each iteration."""

    best: Floats
    curve: Floats


def minimise(
    fitness: Fitness,
    start: Floats,
    *,
    iterations: int,
    speed_limit: float,
    infusion: bool,
    rng: np.random.Generator,
    progress: Progress = silent,
    label: str = "Searching",
) -> Search:
    """Run the swarm from `start`. With `infusion`, a quantum offspring challenges the best at each iteration."""
    # The offspring has its own random numbers, so a seed gives PSO and PSO-QI the same accelerations.
    (quantum_rng,) = rng.spawn(1)
    count = len(start)
    position, velocity = start.copy(), np.zeros_like(start)
    own_best, own_error = start.copy(), fitness(start)
    best, curve = start[np.argmin(own_error)], [own_error.min()]
    schedule = zip(np.linspace(*INERTIA, iterations), np.linspace(*CREATIVITY, iterations), strict=True)
    for done, (inertia, creativity) in enumerate(schedule, start=1):
        own_pull, swarm_pull = ACCELERATION * rng.random((2, *start.shape))
        velocity = inertia * velocity + own_pull * (own_best - position) + swarm_pull * (best - position)
        position = position + np.clip(velocity, -speed_limit, speed_limit, out=velocity)

        # Nothing reads the swarm's best before the next move, so the offspring is judged in the same batch.
        judged = position
        if infusion:
            judged = np.vstack([position, offspring(position, own_best, best, creativity, quantum_rng)])
        errors = fitness(judged)

        improved = errors[:count] < own_error
        own_best[improved], own_error[improved] = position[improved], errors[:count][improved]
        if errors.min() < curve[-1]:
            best = judged[np.argmin(errors)]
        curve.append(min(errors.min(), curve[-1]))
        progress(label, done, iterations)
    return Search(best.copy(), np.array(curve))


def offspring(
    position: Floats, own_best: Floats, best: Floats, creativity: float, rng: np.random.Generator
) -> Floats:
    """The paper's equation 8 for a random particle r: J ± β·|mbest − x_r|·ln(1/u) in each dimension."""
    chosen = rng.integers(len(position))
    own_share, swarm_share = 1 - rng.random((2, len(best)))
    attractor = (own_share * own_best[chosen] + swarm_share * best) / (own_share + swarm_share)
    reach = creativity * np.abs(own_best.mean(axis=0) - position[chosen])
    # ±ln(1/u), with u uniform and an even chance of each sign, is Laplace's distribution.
    child: Floats = attractor + reach * rng.laplace(size=len(best))
    return child
