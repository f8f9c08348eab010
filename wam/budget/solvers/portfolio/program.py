"""The search for the most net benefit as plain arrays, which know nothing of sites, money or rules."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from wam.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Program:
    """Maximise value·v − ‖offset + exposure·v‖, with rows·v ≤ caps and 0 ≤ v ≤ 1.

    The norm is the premium for risk. The first columns are choices, which are 0 or 1, and the rest are divisible.
    """

    value: Floats
    owner: Ints
    """The site of each choice. A site takes at most one of its choices, which are its possible years."""
    required: Bools
    """For each site, whether it must take one."""
    rows: csr_array
    caps: Floats
    offset: Floats
    exposure: csr_array

    def objective(self, v: Floats) -> float:
        return float((self.value * v).sum() - np.sqrt(((self.offset + self.exposure @ v) ** 2).sum()))


class Answer(NamedTuple):
    v: Floats
    bound: float
    """No solution has a higher objective."""
    proven: bool
    solver: str
    """What found `v`: "convex", "two-layer" or "exact"."""
    timed_out: bool = False
