"""The SOAP optimiser (Vyas and others, 2024): Adam in the eigenvectors of each matrix's gradient moments.

On these small, ill-conditioned networks it needs several times fewer steps than Adam.
"""

import numpy as np

from wam.identify.srn_pso.simd import Singles

_MOMENTUM, _MEMORY = 0.95, 0.99
_STEPS_IN_A_BASIS = 40
"""The eigenvectors move slowly, and cost as much as several steps to find."""


class Soap:
    """The optimiser's state for one matrix of weights, which it changes in place."""

    def __init__(self, weights: Singles) -> None:
        self._weights, self._steps = weights, 0
        self._mean, self._squares = np.zeros_like(weights), np.zeros_like(weights)
        self._moments = [np.zeros((size, size), np.float32) for size in weights.shape]
        self._bases = [np.eye(size, dtype=np.float32) for size in weights.shape]

    def step(self, gradient: Singles, rate: float) -> None:
        for moment, side in zip(self._moments, (gradient, gradient.T), strict=True):
            moment *= _MEMORY
            moment += side @ side.T
        if self._steps % _STEPS_IN_A_BASIS == 0 or self._steps < 10:
            old, self._bases = self._bases, [_eigenvectors(moment) for moment in self._moments]
            left, right = (np.square(new.T @ basis) for new, basis in zip(self._bases, old, strict=True))
            self._squares = left @ self._squares @ right.T
        self._steps += 1
        left, right = self._bases
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._squares += (1 - _MEMORY) * (np.square(left.T @ gradient @ right) - self._squares)
        size = rate * (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        self._weights -= (
            left @ (size * (left.T @ self._mean @ right) / (np.sqrt(self._squares) + 1e-12)) @ right.T
        )


def _eigenvectors(moment: Singles) -> Singles:
    return np.linalg.eigh(moment.astype(float))[1].astype(np.float32)
