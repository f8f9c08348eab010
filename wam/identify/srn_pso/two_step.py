"""Two-step learning: all weights against all outputs, then each output's weights against its own error."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from wam.core.arrays import Floats, frozen
from wam.core.progress import Progress, silent
from wam.core.pso import Fitness, minimise
from wam.identify.srn_pso.fitness import network_fitness
from wam.identify.srn_pso.srn import Architecture, Network
from wam.identify.srn_pso.swarm_settings import SwarmSettings


@dataclass(frozen=True, eq=False)
class LearningStep:
    """The network that a step of learning ended with."""

    network: Network
    fitness: Floats
    """The best training MSE, in scaled units, at the start and after each iteration.

    Step 1 has one column, the mean over outputs. Step 2 has one for each output.
    """


def learn(
    shape: Architecture,
    runs: Sequence[Floats],
    settings: SwarmSettings,
    threads: int | None = None,
    progress: Progress = silent,
) -> tuple[LearningStep, LearningStep]:
    """Train a network on unbroken runs of scaled samples."""
    rng, *output_rngs = np.random.default_rng(settings.seed).spawn(1 + shape.outputs)
    fly = partial(minimise, speed_limit=settings.speed_limit, infusion=settings.method == "pso-qi")

    def scatter(rng: np.random.Generator, dimensions: int) -> Floats:
        return rng.uniform(-settings.start_range, settings.start_range, (settings.particles, dimensions))

    label = f"Training by {settings.method.upper()}"
    with network_fitness(shape, runs, threads) as fitness:
        start = scatter(rng, shape.weight_count)
        search = fly(fitness, start, iterations=settings.iterations, rng=rng, progress=progress, label=label)
    network = shape.network(search.best)

    hidden = np.concatenate([network.hidden_states(run)[shape.warmup - 1 : -1] for run in runs])
    targets = np.concatenate([run[shape.warmup :, -shape.outputs :] for run in runs])
    readout = network.c
    if shape.bias:
        hidden = np.column_stack([hidden, np.ones(len(hidden))])
        readout = np.column_stack([readout, network.output_bias])
    searches = []
    for weights, target, rng in zip(readout, targets.T, output_rngs, strict=True):
        start = weights + scatter(rng, len(weights))
        start[0] = weights  # So that step 2 cannot end worse than step 1 on the training data.
        fitness = _readout_fitness(hidden, target)
        searches.append(fly(fitness, start, iterations=settings.output_iterations, rng=rng))
    tuned = network.with_readout(np.array([each.best for each in searches]))
    return (
        LearningStep(network, frozen(search.curve[:, None])),
        LearningStep(tuned, frozen(np.column_stack([each.curve for each in searches]))),
    )


def _readout_fitness(hidden: Floats, target: Floats) -> Fitness:
    """With the hidden layer fixed the MSE is a quadratic, whose cost does not grow with the record."""
    gram, cross = hidden.T @ hidden / len(target), hidden.T @ target / len(target)
    power = np.mean(target**2)
    return lambda weights: np.maximum(((weights @ gram - 2 * cross) * weights).sum(axis=1) + power, 0)
