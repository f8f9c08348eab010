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

    def better(self, old: Floats | None, new: Floats | None) -> Floats | None:
        """The better plan. The old one wins a tie within rounding, and None is no plan."""
        if old is None or new is None:
            return new if old is None else old
        return new if self.objective(new) > self.objective(old) + 1e-12 else old

    def after(self, chosen: Floats) -> tuple[Program, Ints]:
        """The program of the divisible spend that these choices leave open, and its columns in this one."""
        count = len(chosen)
        v, spend = np.r_[chosen, np.zeros(len(self.value) - count)], self.rows[:, count:]
        room = self.caps - self.rows @ v
        is_full = (room <= 0) & ((spend < 0).sum(axis=1) == 0)
        columns = count + np.flatnonzero(is_full @ spend == 0)
        rows = self.rows[:, columns]
        kept = (np.diff(rows.indptr) > 0) | (room < 0)
        rest = Program(
            self.value[columns], self.owner[:0], self.required[:0], rows[kept], room[kept],
            self.offset + self.exposure @ v, self.exposure[:, columns],
        )  # fmt: skip
        return rest, columns

    def direction(self, v: Floats) -> tuple[Floats, float]:
        """The unit vector inside the norm, and its length. With no risk these are 0 and infinity."""
        swings = self.offset + self.exposure @ v
        norm = float(np.sqrt((swings**2).sum())) or np.inf
        return swings / norm, norm

    def slope(self, v: Floats) -> Floats:
        return np.array(self.value - self.direction(v)[0] @ self.exposure, float)

    def pairs(self, v: Floats, columns: Ints) -> Floats:
        """The objective's second derivatives in these columns."""
        (direction, norm), part = self.direction(v), self.exposure[:, columns]
        along = direction @ part
        return np.array((np.outer(along, along) - (part.T @ part).toarray()) / norm, float)


class Answer(NamedTuple):
    v: Floats
    bound: float
    """No solution has a higher objective."""
    proven: bool
    solver: str
    """What found `v`: "convex", "two-layer" or "exact"."""
    timed_out: bool = False
