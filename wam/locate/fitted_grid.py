"""Keeps the model at the operating point that the PMUs show, as events change it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wam.core.arrays import Complexes, Ints
from wam.core.errors import CaseError, listing
from wam.core.linear_grid import LinearGrid, Network
from wam.locate.operating_point import OperatingPoint, fit_operating_point, without_branch, without_unit
from wam.locate.signatures import Signatures
from wam.locate.traces import Measurement

_MOST_PHASORS = 400
"""The ranking uses those in which the disturbance is clearest, as its cost grows with the cube of their number."""


@dataclass(frozen=True)
class GridModel:
    """A case's network, and a way to linearise the case at another operating point."""

    network: Network
    linearise: Callable[[Network], LinearGrid]


class FittedGrid:
    """A model and the sites of the phasors that it is fitted to."""

    point: OperatingPoint

    def __init__(self, model: GridModel, sites: Ints, names: Sequence[str]) -> None:
        self._model, self._network, self._sites, self._names = model, model.network, sites, names
        self._grid: LinearGrid | None = None
        self._fitted_to: object = None
        self.fits: list[bool] = []
        """Whether each fit so far was good."""
        self.notes: list[str] = []

    def move_to(self, phasors: Complexes, period: object) -> bool:
        """Fit the model to these phasors, unless it was fitted in this period. Returns whether the fit is good."""
        if period == self._fitted_to:
            return self.fits[-1]
        self.point = point = fit_operating_point(self._network, self._sites, phasors)
        self._grid, self._fitted_to = None, period
        for network in (point.network, self._network) if point.fits else ():
            try:
                self._grid = self._model.linearise(network)
                break
            except CaseError:
                self.notes.append("The fitted operating point has no solution, so the case's own is used.")
        if point.fits and point.outlying.any():
            names = listing(self._names[at] for at in np.flatnonzero(point.outlying).tolist())
            self.notes.append(
                f"These phasors disagree with the case and the others, and are not used: {names}."
            )
        if point.fits and len(opened := np.flatnonzero(self._network.closed & ~point.network.closed)):
            names = listing(self._network.branches[branch] for branch in opened)
            self.notes.append(f"These branches carry no current, and are taken as open: {names}.")
        self.fits.append(self._grid is not None)
        return self.fits[-1]

    def view(self, measurement: Measurement, about: Complexes) -> tuple[Signatures, Measurement]:
        """The model's responses in the phasors that show a measurement best, and the measurement in those."""
        assert self._grid
        noise = (np.abs(measurement.noise) ** 2).mean(axis=1).clip(1e-20)
        clearness = (np.abs(measurement.values) ** 2 / noise).reshape(-1, 2).sum(axis=1)
        # A wrong ratio, polarity or name spoils a phasor's changes as it does its level.
        clearness[self.point.outlying] = -1
        # The angles need a voltage to refer to.
        clearness[np.argmax(np.where(self._sites < len(self._network.buses), clearness, -2))] = np.inf
        chosen = np.sort(np.argsort(-clearness)[: min(_MOST_PHASORS, (clearness >= 0).sum())])
        signatures = Signatures(
            self._grid, self._sites[chosen], about[chosen] * self.point.turn, measurement.s
        )
        return signatures, signatures.restrict(measurement, chosen)

    def switch(self, kind: str, element: int) -> None:
        """Carry a switching over to later fits. One that only looks like the true one will act like it too."""
        if kind == "line" and not self.point.network.closed[element]:
            self._network = replace(
                self._network, closed=self._network.closed | (np.arange(len(self._network.closed)) == element)
            )
        elif kind in ("line", "unit"):
            self._network = (without_branch if kind == "line" else without_unit)(self._network, element)
