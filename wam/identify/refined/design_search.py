"""Chooses the networks' design on held-out data, and then trains several on all the data."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wam.core.arrays import Floats
from wam.core.progress import Progress
from wam.identify.arx import fit_arx
from wam.identify.bands import calibrate
from wam.identify.dynamics import Dynamics
from wam.identify.forecaster import Horizon, scored_horizons
from wam.identify.linear import Arx, Split
from wam.identify.refined.by_horizon import ByHorizon
from wam.identify.refined.design import WORTHWHILE, Design, DesignTrial
from wam.identify.refined.network_fitting import Residual, fit_network
from wam.identify.refined.robustness import Guards
from wam.identify.scaling import Signals

NETWORKS = 8

_FEWEST_SAMPLES = 200
_MOST_LAGS = 48
_MANY_FEATURES = 400
"""With more features than this, each network costs so much that only half as many are trained."""
_SHAPES = ((4, 12), (2, 4), (8, 12), (1, 1))
"""The pairs of window and taps to try. The search starts from the first."""
_MOST_STEPS_JUDGED = 30
_CLEAR = 0.8
"""A stricter `WORTHWHILE` for a change of size, since a short trial favours a small network."""
_EXACT = 1e-9
"""A linear model whose NMSE ahead is this small leaves only rounding to learn."""
_NEARLY_EXACT = 1e-3
_TRIAL_ITERATIONS, _FINAL_ITERATIONS = 100, 350
_USUAL_WEIGHTS = 5000


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    forecaster: ByHorizon
    widths: Floats
    trials: tuple[DesignTrial, ...]
    design: Design | None
    """None if no network beat the linear model."""


def search_designs(
    runs: Sequence[Floats],
    signals: Signals,
    arx: Mapping[str, Arx],
    seed: int,
    threads: int,
    progress: Progress,
) -> SearchOutcome:
    """Search on several threads. A thread's job ends as soon as the caller is interrupted."""
    stopped = threading.Event()

    def check() -> None:
        if stopped.is_set():
            raise KeyboardInterrupt

    with ThreadPoolExecutor(threads) as pool:
        try:
            return _DesignSearch(runs, signals, arx, seed, pool.map, check, progress).outcome()
        finally:
            stopped.set()


@dataclass(eq=False)
class _DesignSearch:
    runs: Sequence[Floats]
    signals: Signals
    arx: Mapping[str, Arx]
    seed: int
    spread: Callable[..., Iterator[Any]]
    check: Callable[[], None]
    progress: Progress

    def __post_init__(self) -> None:
        self._outputs = len(self.signals.outputs)
        horizons = scored_horizons(self.signals.steps_per_second)
        self._tuned = [self.arx[horizon.name] for horizon in (horizons[0], *horizons[-2:])]
        self._lags = min(self._tuned[0].lags, _MOST_LAGS)
        self._second = self.signals.steps_per_second
        self._judged = (horizons[0], Horizon("ahead", min(self._second, _MOST_STEPS_JUDGED)))
        self._trials: dict[Design, tuple[DesignTrial, Dynamics]] = {}
        self._residuals: dict[int, Residual] = {}

    def outcome(self) -> SearchOutcome:
        linear = _linear_choice(self._tuned)
        if self._tuned[0].drifts:  # Networks read levels, and these drift.
            return SearchOutcome(linear, self._calibrate(linear, self.runs), (), None)
        longest = max(self._lags, *(window for window, _ in _SHAPES)) + max(taps for _, taps in _SHAPES)
        split = self._split = Split.of(self.runs, max(linear.warmup, longest))
        if sum(len(run) - split.warmup for run in split.fitting) < _FEWEST_SAMPLES:
            return SearchOutcome(linear, self._calibrate(linear, self.runs), (), None)

        rivals = _linear_choice([fit_arx(split.fitting, self._outputs, a.lags, a.ridge) for a in self._tuned])
        self._linear_errors = list(map(split.error, (rivals.one_step, rivals.ahead), self._judged))
        variance = np.concatenate(split.fitting)[:, -self._outputs :].var()
        if self._linear_errors[1] < _EXACT * variance:
            return SearchOutcome(linear, self._calibrate(rivals, split.held_out), (), None)
        best, trial_model = self._trials[self._choose()]
        trials = tuple(trial for trial, _ in self._trials.values())
        helps = [best.one_step < WORTHWHILE, best.ahead < WORTHWHILE]
        if not any(helps):
            return SearchOutcome(linear, self._calibrate(rivals, split.held_out), trials, None)

        final = self._train(best.design)
        free = Horizon("free run", None)
        helps.append(helps[1] and split.error(final, free) < split.error(linear.free, free))
        judge = partial(self._judge, best.design)
        nearly_linear = self._linear_errors[1] < _NEARLY_EXACT * variance
        guards = Guards.affordable(trial_model, split.fitting, self._second, judge, best.score, nearly_linear)
        on_split, trained = guards.fitted(trial_model, split.fitting), guards.fitted(final, self.runs)
        widths = self._calibrate(_mixed(on_split, rivals, helps), split.held_out)
        return SearchOutcome(_mixed(trained, linear, helps), widths, trials, best.design)

    def _choose(self) -> Design:
        """Search one hyperparameter at a time, each from the best design so far."""
        shapes = [Design(window, taps) for window, taps in _SHAPES]
        best = self._best_of(shapes[0], shapes[1:], 0)
        gated = [replace(best, gated=True, hidden=hidden) for hidden in (16, 32)]
        best = self._best_of(best, gated, 1, _CLEAR)
        if self._trials[best][0].score > 1 / WORTHWHILE:
            # Short or noisy data may still hold something that a small, stiff network can learn.
            return self._best_of(best, [replace(best, hidden=16, decay=best.decay * k) for k in (1, 4)], 3)
        best = self._best_of(best, [replace(best, decay=best.decay * k) for k in (0.25, 2.5)], 2)
        return self._best_of(best, [replace(best, hidden=hidden) for hidden in (16, 64)], 3, _CLEAR)

    def _best_of(
        self, holder: Design, challengers: Sequence[Design], done: int, margin: float = WORTHWHILE
    ) -> Design:
        label = "Choosing the networks' design"
        self.progress(label, done, 4)
        fresh = [design for design in dict.fromkeys([holder, *challengers]) if design not in self._trials]
        for design in fresh:
            if (lags := max(self._lags, design.window)) not in self._residuals:
                self._residuals[lags] = self._residual(self._split.fitting, design)
        self._trials |= zip(fresh, self.spread(self._try, fresh), strict=True)
        self.progress(label, done + 1, 4)
        winner = min(challengers, key=lambda design: self._trials[design][0].score)
        return winner if self._trials[winner][0].score < margin * self._trials[holder][0].score else holder

    def _try(self, design: Design) -> tuple[DesignTrial, Dynamics]:
        residual = self._residuals[max(self._lags, design.window)]
        read, whitener = residual.components(design.window)
        iterations = self._iterations(_TRIAL_ITERATIONS, design, read.shape[1])
        network = fit_network(residual, read, design, iterations, (self.seed, NETWORKS), self.check)
        model = residual.join(design, read, whitener, [network])
        return self._judge(design, model), model

    def _judge(self, design: Design, model: Dynamics) -> DesignTrial:
        errors = (self._split.error(model, horizon) for horizon in self._judged)
        shares = (own / max(linear, 1e-300) for own, linear in zip(errors, self._linear_errors, strict=True))
        return DesignTrial(design, *shares)

    def _train(self, design: Design) -> Dynamics:
        count = NETWORKS // (2 if self._lags * len(self.signals.channels) > _MANY_FEATURES else 1)
        label = f"Training {count} networks"
        self.progress(label, 0, count)
        self._residuals.clear()
        residual = self._residual(self.runs, design)
        read, whitener = residual.components(design.window)
        iterations = self._iterations(_FINAL_ITERATIONS, design, read.shape[1])
        fit = partial(fit_network, residual, read, design, iterations, tick=self.check)
        networks = []
        for network in self.spread(fit, [(self.seed, number) for number in range(count)]):
            networks.append(network)
            self.progress(label, len(networks), count)
        return residual.join(design, read, whitener, networks)

    def _residual(self, runs: Sequence[Floats], design: Design) -> Residual:
        lags, ridge = max(self._lags, design.window), max(self._tuned[0].ridge, 1e-15)
        if sum(map(len, runs)) > 20 * lags * len(self.signals.channels):
            ridge = min(ridge, 1e-7)  # What a linear model took for noise, the networks may explain.
        return Residual(runs, self._outputs, lags, ridge, lags + max(taps for _, taps in _SHAPES) - 1)

    def _iterations(self, usual: int, design: Design, read: int) -> int:
        """Give smaller networks more iterations, so that every design costs about the same."""
        weights = design.hidden * (read * (1 + design.gated) + design.hidden + design.taps * self._outputs)
        return round(usual * min(max((_USUAL_WEIGHTS / weights) ** 0.8, 0.6), 6))

    def _calibrate(self, forecaster: ByHorizon, runs: Sequence[Floats]) -> Floats:
        return calibrate(forecaster, runs, self.signals.steps_per_second)


def _linear_choice(tuned: Sequence[Arx]) -> ByHorizon:
    one_step, ahead, free = (arx.dynamics for arx in tuned)
    return ByHorizon(one_step, ahead, free._replace(weights=free.stable_weights()), cautious=tuned[0].drifts)


def _mixed(networks: ByHorizon, linear: ByHorizon, helps: Sequence[bool]) -> ByHorizon:
    one_step, ahead, free = (networks if better else linear for better in helps)
    return ByHorizon(one_step.one_step, ahead.ahead, free.free)
