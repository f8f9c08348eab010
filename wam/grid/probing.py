"""Probing signals for the exciters' voltage references."""

import numpy as np

from wam.arrays import Floats

REGISTER_BITS = 64
TAPS = (63, 61, 60)
"""x^64 + x^63 + x^61 + x^60 + 1 is primitive, so the sequence repeats only after 2^64 - 1 bits."""


def prbs(bits: int, seed: int, machine: int) -> Floats:
    """A stretch of the maximum-length sequence, as ±1.

    Each seed and machine starts at a random place in it. The sequence is so long that no two stretches
    meet, which keeps a test record from repeating any of a training one.
    """
    from scipy.signal import max_len_seq

    state = np.random.default_rng([seed, machine]).integers(0, 2, REGISTER_BITS)
    sequence, _ = max_len_seq(REGISTER_BITS, state=state, length=bits, taps=TAPS)
    return np.where(sequence, 1.0, -1.0)
