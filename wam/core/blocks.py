"""The blocks of a linear controller in state-space form, and how they are joined."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import scipy.linalg

from wam.core.arrays import Floats

StateSpace = tuple[Floats, Floats, Floats, Floats]
"""A, B, C and D."""

_PADE_POLES = [pole for pole in np.roots([1, 20, 180, 840, 1680]) if pole.imag > 0]
"""Of the fourth-order Padé approximant of a delay of 1 s."""
_LONGEST_SECTION = 0.25
"""In seconds. One approximant of this delay is within 0.3° at 2.5 Hz, and a longer delay takes several."""


def cascade(gains: Floats, steady: Floats, leads: Floats, lags: Floats) -> StateSpace:
    """Separate loops, a row each, that are a gain and stages (steady + s lead) / (1 + s lag)."""
    loops, stages = lags.shape
    size, each = loops * stages, np.arange(loops)
    # Each row holds the signal so far, in terms of the states and then the inputs.
    rates, signal = np.zeros((size, size + loops)), np.zeros((loops, size + loops))
    signal[each, size + each] = gains
    for stage in range(stages):
        own, through = each * stages + stage, leads[:, stage] / lags[:, stage]
        rates[own] = signal / lags[:, stage, None]
        rates[own, own] = -1 / lags[:, stage]
        signal *= through[:, None]
        signal[each, own] = steady[:, stage] - through
    return rates[:, :size], rates[:, size:], signal[:, :size], signal[:, size:]


def delayed_filter(stages: Sequence[tuple[float, float, float]], delay: float) -> StateSpace:
    """One loop's stages, as in `cascade`, and then a delay in all-pass sections, which are well conditioned."""
    blocks = [cascade(np.ones(1), *np.reshape(stages, (1, -1, 3)).transpose(2, 0, 1))]
    sections = math.ceil(delay / _LONGEST_SECTION)
    for pole in _PADE_POLES * sections:
        size, decay = abs(pole) * sections / delay, -2 * pole.real * sections / delay
        a = np.array([[0, size], [-size, -decay]])
        blocks.append((a, np.array([[0], [decay]]), np.array([[0, -2.0]]), np.eye(1)))
    return reduce(in_series, blocks)


def in_series(first: StateSpace, second: StateSpace) -> StateSpace:
    (a1, b1, c1, d1), (a2, b2, c2, d2) = first, second
    a = np.block([[a1, np.zeros((len(a1), len(a2)))], [b2 @ c1, a2]])
    return a, np.vstack([b1, b2 @ d1]), np.hstack([d2 @ c1, c2]), d2 @ d1


def side_by_side(blocks: Sequence[StateSpace]) -> StateSpace:
    a, b, c, d = (scipy.linalg.block_diag(*matrices) for matrices in zip(*blocks, strict=True))
    return a, b, c, d
