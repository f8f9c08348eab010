"""Linear models of each sample's change, for outputs whose level drifts.

A measured level wanders with the load, so a model that pulls towards its training mean soon loses to one that
repeats the last sample. These models add a predicted change to the last sample. Whatever fails to beat
repeating on held-out data is left out.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from wam.core.arrays import Floats, frozen
from wam.core.progress import Progress
from wam.identify.fallback import Fallback
from wam.identify.forecaster import Horizon
from wam.identify.linear import Arx, Split, repeating
from wam.identify.regression import BATCH_ROWS, lagged, ridge_fits, triangle_of

_LAGS = (2, 3, 5, 9, 17, 33, 64, 96)
_OWN_RIDGES, _JOINT_RIDGES = (1e-4, 1e-2, 0.3), (1e-8, 1e-4, 1e-2, 0.3)
"""The penalties to try, on changes of unit size."""
_SMOOTHINGS = (0.5, 0.8, 0.95)
"""How much of its level an exponential average keeps at each sample. It is the best predictor of a wandering
level under white noise, and has only this one number to get wrong."""
_WORTHWHILE, _CLEAR = 0.95, 0.8
"""The share of the error that a model must get below to replace repeating, and a joint model to replace those
of single channels. A joint model has many more weights, so more of its gain may be chance."""
_USUAL, _TIMES_USUAL = 0.99, 3
"""A change beyond three times the 99th percentile, or eight standard deviations, is a switching or bad data."""
_STAND_IN_LAGS = 30
_ADDED_NOISE = 0.5
"""The noise under which a stand-in is fitted, as a share of each output's usual change."""


def tune_changes(
    runs: Sequence[Floats], outputs: int, longest: int, horizons: Sequence[Horizon], progress: Progress
) -> dict[str, Arx]:
    """For each horizon, choose how to predict each output's change on held-out data, and refit on all of it."""
    longest = max(longest, _LAGS[0])
    split = Split.of(runs, longest)
    trial, final = _Changes(split.fitting, outputs, longest), _Changes(runs, outputs, longest)
    orders = sorted({min(lags, longest) for lags in _LAGS})
    own, joint = list(trial.own(orders)), list(trial.joint(orders))
    errors = np.empty((len(own + joint), len(horizons), outputs))
    for done, arx in enumerate(own + joint):
        errors[done] = [split.errors(arx.dynamics, horizon) for horizon in horizons]
        progress("Tuning the linear model of changes", done + 1, len(errors))
    shares = (errors + 1e-300) / (errors[0] + 1e-300)  # The first candidate repeats.
    shares[0] = _WORTHWHILE
    own, joint = list(final.own(orders)), list(final.joint(orders))
    tuned = {}
    for horizon, table in zip(horizons, shares.transpose(1, 0, 2), strict=True):
        alone, together = table[: len(own)], table[len(own) :].mean(axis=1)
        if together.min() < _CLEAR * alone.min(axis=0).mean():
            tuned[horizon.name] = joint[int(together.argmin())]
        else:
            tuned[horizon.name] = _row_by_row([own[best] for best in alone.argmin(axis=0)])
    return tuned


def with_fallback(tuned: Mapping[str, Arx], runs: Sequence[Floats]) -> dict[str, Arx]:
    """Give models of levels a stand-in that follows a drift and is fitted under added noise."""
    first = next(iter(tuned.values()))
    if first.drifts:
        return dict(tuned)
    lags, inputs = min(max(first.lags, _LAGS[0]), _STAND_IN_LAGS), first.dynamics.inputs
    usual = np.sqrt(np.mean(np.concatenate([np.diff(run[:, inputs:], axis=0) for run in runs]) ** 2, axis=0))
    sizes, random = np.pad(_ADDED_NOISE * usual, (inputs, 0)), np.random.default_rng(0)
    noisy = [run + sizes * random.normal(size=run.shape) for run in runs]
    plain = next(_Changes(noisy, len(usual), lags).joint([lags], _OWN_RIDGES[:1]))
    fallback = Fallback(lags, inputs, plain.weights, frozen(usual))
    return {name: replace(arx, fallback=fallback) for name, arx in tuned.items()}


def _row_by_row(chosen: Sequence[Arx]) -> Arx:
    """Take each output's weights from its own model."""
    longest = max(chosen, key=lambda arx: arx.lags)
    weights = np.zeros(longest.weights.shape)
    for output, arx in enumerate(chosen):
        weights[output, -arx.weights.shape[1] :] = arx.weights[output]
    return replace(longest, weights=frozen(weights))


class _Changes:
    """Regresses each output's change on earlier changes, and states the result as weights on the samples."""

    def __init__(self, runs: Sequence[Floats], outputs: int, longest: int) -> None:
        self._channels, self._outputs, self._longest = runs[0].shape[1], outputs, longest
        self._inputs = self._channels - outputs
        changes = [np.diff(run, axis=0) for run in runs if len(run) > longest]
        sizes = np.abs(np.concatenate(changes))
        # A channel that seldom moves, such as a meter with coarse steps, is sized by the steps that it takes.
        self._limit = np.array(
            [_TIMES_USUAL * np.quantile(s[s > 0], _USUAL) if s.any() else 0 for s in sizes.T]
        )
        self._size = np.sqrt(np.mean(np.minimum(sizes, self._limit) ** 2, axis=0))
        self._size[self._size == 0] = 1
        self._triangle = triangle_of(self._blocks(changes))
        self._whiteners: dict[int, Floats] = {}

    def _blocks(self, changes: Sequence[Floats]) -> Iterator[Floats]:
        depth = self._longest - 1
        for run in changes:
            for first in range(0, len(run) - depth, BATCH_ROWS):
                piece = (
                    np.clip(run[first : first + BATCH_ROWS + depth], -self._limit, self._limit) / self._size
                )
                yield np.hstack([lagged(piece, self._inputs, depth)[:, ::-1], piece[depth:, self._inputs :]])

    def _regression(self, lags: int) -> tuple[Floats, Floats]:
        size = (lags - 1) * self._channels + self._inputs
        return self._triangle[:size, :size][:, ::-1], self._triangle[:size, -self._outputs :]

    def joint(self, orders: Sequence[int], ridges: Sequence[float] = _JOINT_RIDGES) -> Iterator[Arx]:
        """Yield the models in which every output reads every channel."""
        for lags in orders:
            for ridge, (weights, _) in zip(ridges, ridge_fits(*self._regression(lags), ridges), strict=True):
                yield self._model(lags, ridge, weights)

    def own(self, orders: Sequence[int]) -> Iterator[Arx]:
        """Yield the models in which each output reads only itself: repeating, averages and regressions."""
        yield self._alone(np.zeros((self._outputs, 1)), 0.0)
        for kept in _SMOOTHINGS:
            shares = kept ** np.arange(orders[-1])[::-1]
            # The average is the last sample, less each change times the weight of the samples before it.
            yield self._alone(np.tile(-np.cumsum(shares)[:-1] / shares.sum(), (self._outputs, 1)), 0.0)
        for lags in orders:
            features, targets = self._regression(lags)
            fits = [
                [
                    w[0]
                    for w, _ in ridge_fits(
                        features[:, self._inputs + output :: self._channels],
                        targets[:, [output]],
                        _OWN_RIDGES,
                    )
                ]
                for output in range(self._outputs)
            ]
            for ridge, weights in zip(_OWN_RIDGES, np.swapaxes(fits, 0, 1), strict=True):
                yield self._alone(weights, ridge)

    def _alone(self, own: Floats, ridge: float) -> Arx:
        weights = np.zeros((self._outputs, own.shape[1] * self._channels + self._inputs))
        for output, row in enumerate(own):
            weights[output, self._inputs + output :: self._channels] = row
        return self._model(own.shape[1] + 1, ridge, weights)

    def _model(self, lags: int, ridge: float, on_changes: Floats) -> Arx:
        weights = self._on_samples(on_changes) * self._size[self._inputs :, None]
        weights += repeating(weights.shape, self._inputs)
        if (
            lags not in self._whiteners
        ):  # It spans only changes, so an adapting model still follows the level.
            whitener = self._on_samples(next(ridge_fits(*self._regression(lags), _OWN_RIDGES[1:]))[1])
            self._whiteners[lags] = frozen(np.pad(whitener, ((0, self._channels + 1), (0, 0))))
        return Arx(lags, ridge, frozen(weights), self._whiteners[lags], drifts=True)

    def _on_samples(self, on_changes: Floats) -> Floats:
        scaled = on_changes / np.resize(self._size, on_changes.shape[1])
        later, earlier = ((0, 0), (self._channels, 1)), ((0, 0), (0, self._channels + 1))
        return np.asarray(np.pad(scaled, later) - np.pad(scaled, earlier))
