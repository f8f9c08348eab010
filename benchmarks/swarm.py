"""The swarm beside pyswarms with NumPy, on one core: `python benchmarks/swarm.py`.

Both train the 8-15-4 network with 30 particles on the same synthetic samples. The peer's fitness is
vectorised over the particles, and over the samples wherever the context allows. It is timed in float64, NumPy's
default, and in float32, which wam uses. Time is proportional to the iterations, so the default is a tenth of
the paper's 200. The share of BLAS counts only the particles' matrix products: no tanh and no idle lane.
"""

import argparse
import contextlib
import tempfile
import time
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from wam.core.pso import minimise
from wam.identify.srn_pso.fitness import network_fitness
from wam.identify.srn_pso.srn import Architecture

PARTICLES, SPEED_LIMIT = 30, 0.05
BLOCK = 256
"""Samples that the peer takes at a time, so that its arrays stay in the cache."""


def numpy_fitness(particles, shape, run, dtype):
    """The same MSE as wam's kernel, in batched matrix products written in place."""
    count, units = len(particles), shape.hidden
    parts = np.split(particles.astype(dtype), np.cumsum([units * shape.sources, units * units]), axis=1)
    a, b, c = (
        p.reshape(count, rows, -1).copy()
        for p, rows in zip(parts, (units, units, shape.outputs), strict=True)
    )
    features, targets = run[:-1].astype(dtype), run[1:, -shape.outputs :].astype(dtype)
    context, work = np.zeros((2, count, units, 1), dtype)
    total = np.zeros(count)
    for first in range(0, len(features), BLOCK):
        block = features[first : first + BLOCK]
        if shape.carry:
            states = (block @ a.reshape(-1, shape.sources).T).reshape(len(block), count, units, 1)
            for drive in states:
                for _ in range(shape.recurrences):
                    np.matmul(b, context, out=work)
                    work += drive
                    np.tanh(work, out=context)
                drive[:] = context
            hidden = states[..., 0].transpose(1, 2, 0).copy()
        else:
            drive = (a.reshape(-1, shape.sources) @ block.T).reshape(count, units, -1)
            hidden = np.tanh(drive)
            for _ in range(shape.recurrences - 1):
                hidden = b @ hidden
                hidden += drive
                np.tanh(hidden, out=hidden)
        errors = (c @ hidden - targets[first : first + BLOCK].T).reshape(count, -1)
        total += np.vecdot(errors, errors)
    return total / targets.size


def fly_pyswarms(shape, run, start, iterations, dtype):
    from pyswarms.single import GlobalBestPSO

    options, clamp = {"c1": 2.0, "c2": 2.0, "w": 0.9}, (-SPEED_LIMIT, SPEED_LIMIT)
    schedule = {"w": "lin_variation"}
    swarm = GlobalBestPSO(
        *start.shape, options, oh_strategy=schedule, velocity_clamp=clamp, init_pos=start.copy()
    )
    swarm.optimize(partial(numpy_fitness, shape=shape, run=run, dtype=dtype), iterations, verbose=False)


def fly_wam(shape, run, start, iterations):
    with network_fitness(shape, [run], threads=1) as fitness:
        # wam judges the starting positions before its first iteration; pyswarms counts that as one.
        rng = np.random.default_rng(0)
        minimise(fitness, start, iterations=iterations - 1, speed_limit=SPEED_LIMIT, infusion=True, rng=rng)


def seconds(job, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        job()
        times.append(time.process_time() - began)
    return min(times)


def multiply_adds(shape):
    """For one particle and one sample. With no context, the first recurrence has no product."""
    return shape.hidden * (
        shape.sources + shape.outputs + shape.hidden * (shape.recurrences - (not shape.carry))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--iterations", type=int, default=20)
    asked = parser.parse_args()
    rng = np.random.default_rng(0)
    run = rng.normal(0, 0.25, (asked.samples + 1, 8))
    square = rng.random((2000, 2000), np.float32)
    peak = 2 * len(square) ** 3 / seconds(lambda: square @ square)
    print(f"{asked.samples} samples, {asked.iterations} iterations; float32 BLAS: {peak / 1e9:.0f} GFLOP/s")
    print(
        "context  pyswarms float64  pyswarms float32       wam  beside float64  beside float32  share of BLAS"
    )
    for context in ("carry", "reset"):
        shape = Architecture(8, 15, 4, carry=context == "carry")
        start = rng.uniform(-0.1, 0.1, (PARTICLES, shape.weight_count))
        with network_fitness(shape, [run], threads=1) as fitness:
            np.testing.assert_allclose(
                fitness(start), numpy_fitness(start, shape, run, np.float64), rtol=1e-5
            )
        job = (shape, run, start, asked.iterations)
        double, single = (seconds(partial(fly_pyswarms, *job, dtype)) for dtype in (np.float64, np.float32))
        ours = seconds(partial(fly_wam, *job))
        share = 2 * multiply_adds(shape) * PARTICLES * asked.samples * asked.iterations / ours / peak
        times = f"{double:14.2f} s  {single:14.2f} s  {ours:6.3f} s"
        print(f"{context:7}  {times}  {double / ours:13.1f}x  {single / ours:13.1f}x  {share:13.0%}")


if __name__ == "__main__":
    # pyswarms writes report.log in the working folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), threadpool_limits(1):
        main()
