"""The swarm's inner loop: the mean squared error of many networks on the same samples.

A carried context makes each sample wait for the one before, so the vector lanes hold particles, not samples.
The work is cut into pieces that do not depend on the number of threads, and their sums are added in a fixed
order, so neither does the result.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from wam.core.arrays import Floats, Ints
from wam.core.jit import default_threads, jit
from wam.core.pso import Fitness
from wam.identify.srn_pso.simd import WIDTH, Singles, aligned, clip, fma, load, spread, store
from wam.identify.srn_pso.srn import Architecture

_BLOCK = 5
"""Units whose sums are kept in registers together. Layers are padded with idle units to a multiple of it."""
_PIECE_SAMPLES = 2048
_SINGLE_PRECISION_TERMS = 64
"""Squared errors are moved to a float64 total after this many samples."""
_THREAD_WORTH = 1_000_000
"""Below this product of weights and samples, waking a thread costs more than it saves."""

# Nothing here allocates, so numba need not count references (`_nrt`). Inlining keeps the sums in registers.
_inner = jit(_nrt=False, forceinline=True)


@_inner
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction to seven terms: within 1e-6 of tanh up to ±3, and 1e-4 everywhere."""
    x = clip(x, spread(-4.97), spread(4.97))
    square = x * x
    above = fma(fma(square + spread(378.0), square, spread(17325.0)), square, spread(135135.0))
    below = fma(fma(spread(28.0), square, spread(3150.0)), square, spread(62370.0))
    return x * above / fma(below, square, spread(135135.0))


@_inner
def _add_products(sums: Any, weights: Singles, row: int, value: Any) -> Any:
    """Add one source's contribution to the sums of a block of units."""
    return (
        fma(load(weights, row), value, sums[0]),
        fma(load(weights, row + 1), value, sums[1]),
        fma(load(weights, row + 2), value, sums[2]),
        fma(load(weights, row + 3), value, sums[3]),
        fma(load(weights, row + 4), value, sums[4]),
    )


@_inner
def _load_block(array: Singles, row: int) -> Any:
    return (
        load(array, row),
        load(array, row + 1),
        load(array, row + 2),
        load(array, row + 3),
        load(array, row + 4),
    )


@_inner
def _activate(scratch: Singles, row: int, sums: Any) -> None:
    store(scratch, row, _tanh(sums[0]))
    store(scratch, row + 1, _tanh(sums[1]))
    store(scratch, row + 2, _tanh(sums[2]))
    store(scratch, row + 3, _tanh(sums[3]))
    store(scratch, row + 4, _tanh(sums[4]))


@_inner
def _recur(weights: Singles, b: int, scratch: Singles, old: int, new: int, drive: int, units: int) -> None:
    """Compute one recurrence, new = tanh(drive + B·old), where `b` is B's first row among the weights."""
    # Three blocks at once give the processor enough independent sums to stay busy.
    wide, block_weights = units - units % (3 * _BLOCK), _BLOCK * units
    for unit in range(0, wide, 3 * _BLOCK):
        first = _load_block(scratch, drive + unit)
        second = _load_block(scratch, drive + unit + _BLOCK)
        third = _load_block(scratch, drive + unit + 2 * _BLOCK)
        for j in range(units):
            row, value = b + unit * units + j * _BLOCK, load(scratch, old + j)
            first = _add_products(first, weights, row, value)
            second = _add_products(second, weights, row + block_weights, value)
            third = _add_products(third, weights, row + 2 * block_weights, value)
        _activate(scratch, new + unit, first)
        _activate(scratch, new + unit + _BLOCK, second)
        _activate(scratch, new + unit + 2 * _BLOCK, third)
    for unit in range(wide, units, _BLOCK):
        sums = _load_block(scratch, drive + unit)
        for j in range(units):
            sums = _add_products(sums, weights, b + unit * units + j * _BLOCK, load(scratch, old + j))
        _activate(scratch, new + unit, sums)


@_inner
def _add_squared_errors(
    weights: Singles,
    features: Singles,
    targets: Singles,
    stretches: Ints,
    units: int,
    recurrences: int,
    carry: bool,
    scratch: Singles,
    totals: Floats,
) -> None:
    """Add to `totals` the errors of WIDTH networks on stretches of rows: (first, first scored, stop)."""
    sources, outputs = features.shape[1], targets.shape[1]
    context_weights = units * sources
    output_weights = context_weights + units * units
    # Rows of the scratch array: the context, the hidden layer that replaces it, A·I, and the errors.
    old, new, drive, errors = 0, units, 2 * units, 3 * units
    zero = spread(0.0)
    for stretch in range(len(stretches)):
        first, scored, stop = stretches[stretch, 0], stretches[stretch, 1], stretches[stretch, 2]
        squares = zero
        for k in range(first, stop):
            fresh = k == first or not carry
            for unit in range(0, units, _BLOCK):
                sums = (zero, zero, zero, zero, zero)
                for j in range(sources):
                    sums = _add_products(sums, weights, unit * sources + j * _BLOCK, spread(features[k, j]))
                for i in range(_BLOCK):
                    store(scratch, drive + unit + i, sums[i])
                if fresh:  # With no context, the first recurrence needs no B·H.
                    _activate(scratch, old + unit, sums)
            for _ in range(recurrences - fresh):
                _recur(weights, context_weights, scratch, old, new, drive, units)
                old, new = new, old
            if k < scored:
                continue
            for output in range(0, outputs, _BLOCK):
                row = output_weights + output * (units + 1)
                sums = _load_block(weights, row + units * _BLOCK)
                for j in range(units):
                    sums = _add_products(sums, weights, row + j * _BLOCK, load(scratch, old + j))
                for i in range(_BLOCK):
                    if output + i < outputs:
                        error = sums[i] - spread(targets[k, output + i])
                        squares = fma(error, error, squares)
            if k % _SINGLE_PRECISION_TERMS == 0 or k == stop - 1:
                store(scratch, errors, squares)
                squares = zero
                for lane in range(WIDTH):
                    totals[lane] += scratch[errors, lane]


def _whole_blocks(count: int) -> int:
    return -(-count // _BLOCK) * _BLOCK


def _reading_order(shape: Architecture) -> Ints:
    """Map the kernel's order of weights to their places in a particle, counted from 1. Padding gets 0."""
    places = shape.network(np.arange(1.0, shape.weight_count + 1))
    idle = _whole_blocks(shape.hidden) - shape.hidden
    layers = (
        np.column_stack([places.a, places.hidden_bias]) if shape.bias else places.a,
        np.pad(places.b, [(0, 0), (0, idle)]),
        np.column_stack([np.pad(places.c, [(0, 0), (0, idle)]), places.output_bias]),
    )
    padded = [np.pad(layer, [(0, -len(layer) % _BLOCK), (0, 0)]) for layer in layers]
    blocks = [layer.reshape(-1, _BLOCK, layer.shape[1]).swapaxes(1, 2).ravel() for layer in padded]
    return np.concatenate(blocks).astype(np.int64)


def _pieces(lengths: Sequence[int], shape: Architecture) -> list[Ints]:
    """Group stretches of rows into pieces of work. A run is cut only if its context is not carried."""
    pieces: dict[int, list[tuple[int, int, int]]] = {}
    start = 0
    for length in lengths:
        stop, stride = start + length, length if shape.carry else _PIECE_SAMPLES
        for first in range(start, stop, stride):
            stretch = (first, start + shape.warmup - 1, min(first + stride, stop))
            pieces.setdefault(first // _PIECE_SAMPLES, []).append(stretch)
        start = stop
    return [np.array(piece, np.int64) for piece in pieces.values()]


@contextmanager
def network_fitness(
    shape: Architecture, runs: Sequence[Floats], threads: int | None = None
) -> Iterator[Fitness]:
    """Provide the fitness function, from particles (rows of weights) to their one-step MSE on the runs."""
    features = np.concatenate([run[:-1] for run in runs]).astype(np.float32, order="C")
    targets = np.concatenate([run[1:, -shape.outputs :] for run in runs]).astype(np.float32, order="C")
    if shape.bias:
        features = np.pad(features, [(0, 0), (0, 1)], constant_values=1)
    terms = shape.outputs * sum(len(run) - shape.warmup for run in runs)
    order, units = _reading_order(shape), _whole_blocks(shape.hidden)
    pieces = _pieces([len(run) - 1 for run in runs], shape)
    if threads is None:
        threads = default_threads() if len(order) * len(features) > _THREAD_WORTH else 1

    def fitness(particles: Floats) -> Floats:
        groups = -(-len(particles) // WIDTH)
        columns = np.zeros((1 + shape.weight_count, groups * WIDTH), np.float32)
        columns[1:, : len(particles)] = particles.T
        weights = aligned(groups, len(order))
        weights[:] = columns[order].reshape(-1, groups, WIDTH).swapaxes(0, 1)
        totals = np.zeros((len(pieces), groups, WIDTH))
        tasks = list(np.ndindex(len(pieces), groups))

        def work(thread: int) -> None:
            scratch = aligned(3 * units + 1)
            for piece, group in tasks[thread::threads]:
                samples = (features, targets, pieces[piece])
                layer = (units, shape.recurrences, shape.carry)
                _add_squared_errors(weights[group], *samples, *layer, scratch, totals[piece, group])

        others = [pool.submit(work, thread) for thread in range(1, min(threads, len(tasks)))]
        work(0)
        for other in others:
            other.result()
        errors: Floats = totals.sum(axis=0).ravel()[: len(particles)] / terms
        return errors

    with ThreadPoolExecutor(threads) as pool:
        yield fitness
