"""Ranks every governor, exciter, load and converter by how well it alone explains an oscillation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from wam.core.arrays import Bools, Complexes, Floats, Ints
from wam.core.linear_grid import Sparse, selection
from wam.locate.residuals import Residuals, needed_error
from wam.locate.results import Device
from wam.locate.signatures import Signatures
from wam.locate.traces import Measurement

_FIELD_RANGE = 5.0
"""In pu: about the ceiling of an exciter."""
_LOAD_PRIOR = -1.5
"""A load is a less likely source than a plant's control. This is the logarithm of the odds."""
_PARTNERS_TRIED = 25
_SECOND_SOURCE = 30.0
"""A second source must raise the log-likelihood by this much."""
_LEAST_SHARE = 0.02
"""It must also give this share of the swing's power. A fainter one is fitted, but as a flaw of the model."""


class Candidates(NamedTuple):
    """The ways in which each device could drive the grid, in a column of `inputs` each."""

    devices: list[tuple[int, Device]]
    """A bus and a kind of device. The units at one bus count as one device."""
    owners: Ints
    units: Ints
    inputs: Sparse
    ranges: Floats
    """The most that each could swing by, in pu."""
    is_reactive: Bools

    def by_device(self, scores: Floats) -> Floats:
        best = np.full(len(self.devices), -np.inf)
        np.maximum.at(best, self.owners, scores)
        best[[device == "load" for _, device in self.devices]] += _LOAD_PRIOR
        return best


class _Ways(NamedTuple):
    device: Device
    buses: Ints
    units: Ints
    inputs: Sparse
    ranges: Floats
    is_reactive: bool = False


def list_candidates(signatures: Signatures) -> Candidates:
    grid, network, size = signatures.grid, signatures.grid.network, signatures.inputs.shape[1]

    def of_machines(device: Device, inputs: Sparse, first: int, ranges: Floats) -> _Ways:
        units = np.flatnonzero(network.running & (abs(inputs).sum(axis=0) > 0))
        return _Ways(
            device, network.unit_buses[units], units, selection(first + units, size).T, ranges[units]
        )

    count, loaded = len(network.units), np.flatnonzero(network.loads)
    ways = [
        of_machines("governor", grid.shafts, size - 2 * count, network.ratings),
        of_machines("exciter", grid.fields, size - count, np.full(count, _FIELD_RANGE)),
    ]
    units, loads = np.flatnonzero(network.running & grid.converters), network.loads[loaded]
    for power in (1 + 0j, 1j):
        inputs = signatures.powers(network.unit_buses[units], np.full(len(units), power))
        ways.append(
            _Ways("converter", network.unit_buses[units], units, inputs, network.ratings[units], power == 1j)
        )
    for powers in (loads / np.abs(loads), np.ones(len(loads), dtype=complex)):
        ways.append(
            _Ways("load", loaded, np.full(len(loaded), -1), signatures.powers(loaded, powers), np.abs(loads))
        )
    named: list[tuple[int, Device]] = [
        (int(bus), "converter" if way.device == "load" and network.dc_terminals[bus] else way.device)
        for way in ways
        for bus in way.buses
    ]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(named))}
    return Candidates(
        list(numbers),
        np.array([numbers[name] for name in named]),
        np.concatenate([way.units for way in ways]),
        scipy.sparse.hstack([way.inputs for way in ways], format="csc"),
        np.concatenate([way.ranges for way in ways]),
        np.concatenate([np.full(len(way.buses), way.is_reactive) for way in ways]),
    )


@dataclass(frozen=True, eq=False)
class Ranking:
    """The log-likelihood and the amplitude of each way of driving, for one source of an oscillation."""

    scores: Floats
    amplitudes: Complexes


@dataclass(frozen=True, eq=False)
class OscillationFit:
    signatures: Signatures
    candidates: Candidates
    rankings: tuple[Ranking, ...]
    """One for each source, the strongest first."""
    model_error: float
    evidence: float
    """By how much the sources raise the log-likelihood, over noise and a wrong model alone."""


def fit_oscillation(signatures: Signatures, measurement: Measurement) -> OscillationFit:
    candidates, residuals = list_candidates(signatures), Residuals(signatures, measurement)
    responses = signatures.of(candidates.inputs)
    for last in (False, False, True):
        fits = _Fits(residuals, responses, candidates)
        chosen, count = fits.best_sources()
        error = int(fits.beside(chosen[1:])[0][:, chosen[0]].argmax())
        sizes = fits.amplitudes(chosen, error)
        if not last:
            residuals.refine(candidates.inputs[:, chosen] @ sizes, responses[:, chosen] @ sizes, error)
    rankings = []
    for source in chosen[:count]:
        scores, amplitudes = fits.beside([other for other in chosen if other != source])
        rankings.append(Ranking(scipy.special.logsumexp(scores, axis=0), amplitudes[error]))
    needed = needed_error(fits.beside(chosen[1:])[0][:, chosen[0]])
    evidence = float(rankings[0].scores.max() - scipy.special.logsumexp(fits.alone))
    return OscillationFit(signatures, candidates, tuple(rankings), needed, evidence)


class _Fits:
    """Least-squares fits of the candidates' responses, with a row for each size of the model's error."""

    def __init__(self, residuals: Residuals, responses: Complexes, candidates: Candidates) -> None:
        self._responses, self._measured = residuals.basis @ responses, residuals.basis @ residuals.measured
        self._residuals, self._plain = residuals, responses
        self._weights, self._ranges, self._owners = (
            1 / residuals.variances,
            candidates.ranges,
            candidates.owners,
        )
        self._norms = self._weights @ np.abs(self._responses) ** 2
        self._conjugates = self._responses.conj()
        self._products = (self._weights * self._measured) @ self._conjugates
        self.alone = np.log(self._weights).sum(axis=1) - self._weights @ np.abs(self._measured) ** 2
        """The log-likelihood with no source."""

    def beside(self, others: list[int], rows: slice = slice(None)) -> tuple[Floats, Complexes]:
        """Each candidate's log-likelihood and amplitude, with no other source or with one."""
        norms, products, scores = self._norms[rows], self._products[rows], self.alone[rows, None]
        beyond: Floats | float = 0.0
        for other in others:
            crossed = (self._weights[rows] * self._responses[:, other]) @ self._conjugates
            norm, product = norms[:, [other]], products[:, [other]]
            norms = np.maximum(norms - np.abs(crossed) ** 2 / norm, 1e-6 * norms)
            products, scores = products - crossed * product / norm, scores + np.abs(product) ** 2 / norm
            beyond = np.abs((product - crossed.conj() * products / norms) / norm / self._ranges[other]) ** 2
            beyond = np.where(self._owners == self._owners[other], np.inf, beyond)
        amplitudes = products / (norms + 1e-30)
        beyond = beyond + np.abs(amplitudes / self._ranges) ** 2
        return scores + (amplitudes * products.conj()).real - _implausibility(beyond), amplitudes

    def amplitudes(self, chosen: list[int], error: int) -> Complexes:
        scale = np.sqrt(self._weights[error])
        return np.asarray(
            np.linalg.lstsq(self._responses[:, chosen] * scale[:, None], self._measured * scale)[0]
        )

    def best_sources(self) -> tuple[list[int], int]:
        """The best candidate or the best pair, with the stronger first, and how many of them are true sources."""
        singles = self.beside([])[0]
        error = int(singles.max(axis=1).argmax())
        # A second source lowers the error that is needed, so a pair is sought at the smaller errors too.
        rows, singles = slice(error % 3, error + 1, 3), singles.max(axis=0)
        tried = np.argsort(-singles)[:_PARTNERS_TRIED].tolist()
        pairs = {one: self.beside([one], rows)[0].max(axis=0) for one in tried}
        first = max(pairs, key=lambda one: pairs[one].max())
        pair, gain = [first, int(pairs[first].argmax())], pairs[first].max() - singles.max()
        if gain < _SECOND_SOURCE:
            return [int(singles.argmax())], 1
        sizes = self.amplitudes(pair, int(self.beside(pair[1:])[0][:, first].argmax()))
        weights, measured = 1 / self._residuals.own_noise, self._residuals.measured
        shares = weights @ np.abs(self._plain[:, pair] * sizes) ** 2 / (weights @ np.abs(measured) ** 2)
        return [pair[at] for at in np.argsort(-shares)], 1 + int(shares.min() > _LEAST_SHARE)


def _implausibility(squared_share: Floats) -> Floats:
    """A swing is as likely to be of any order of size, until it nears the whole of its device's range."""
    return np.asarray(4 * np.log1p(squared_share))
