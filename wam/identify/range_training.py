"""Trains one model on simulated records from many operating points. It needs no search for a design."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from wam.core.arrays import Floats, frozen
from wam.core.progress import Progress, silent
from wam.core.results import ReadOnlyDict
from wam.identify.arx import fit_arx, tune_arx
from wam.identify.bands import calibrate
from wam.identify.dynamics import LEASH, Dynamics
from wam.identify.forecaster import scored_horizons
from wam.identify.free_run_band import size_band
from wam.identify.operating_range import OperatingRange
from wam.identify.refined.by_horizon import ByHorizon
from wam.identify.refined.design import Design, DesignTrial
from wam.identify.refined.experts import features_of, with_experts
from wam.identify.refined.range_model import RangeModel, sizes_of
from wam.identify.refined.rollout_fitting import DECAY, RolloutFitter, Stage
from wam.identify.scaling import Signals
from wam.recording import Recording

_HELD_OUT = slice(3, None, 5)
"""The operating points that size the bands. The first are the ends of the range, which training needs, and an
odd stride takes points with and without an outage in turn."""
_MOST_LAGS, _MOST_REGRESSORS = 30, 700
"""Sixty lags did no better on the two-area system. Adapting costs the square of the regressors."""
_WINDOW, _TAPS, _HIDDEN, _WIDEST_LAYER = 12, 10, 96, 240
"""The network's size, and the most values that it may read or give, which bounds its cost in a large grid."""
_MOST_STEPS = 30
_FREE_STEPS = 6
"""The free run's model is trained this many times as far ahead, by when most swings have died away."""
_UPDATES, _USUAL_WORK = 8000, 620_000
"""The updates for the two-area system, and its multiplications for one prediction. They take about 45 s."""
_UPDATES_FOR_A_RECORD = 22
"""With more, a small set is learnt by heart."""
_BATCH, _RATE = 96, 5e-3
_LINEAR_ROWS = 40_000
"""Linear models are fitted to an even sample of the records: 40 rows or more for each weight."""
_ANCHOR_RIDGE = 1e-4
"""Stiff enough that the linear model which holds the leash is stable, and quiet under noise."""


def train_over_range(
    points: Sequence[Sequence[Recording]],
    operating_range: OperatingRange,
    case_hash: str,
    seed: int = 0,
    progress: Progress = silent,
) -> RangeModel:
    """Train on the records of each operating point, which must all be unbroken and of one length."""
    signals = Signals.learn([record for point in points for record in point], "deviation", 1)
    outputs, second = len(signals.outputs), signals.steps_per_second
    records = np.array([signals.runs(r, 1, "training")[0][1] for point in points for r in point])
    numbers = np.repeat(range(len(points)), [len(point) for point in points])
    is_held = np.isin(numbers, range(len(points))[_HELD_OUT])
    held_out, sample = list(records[is_held]), _even_sample(records)
    horizons = scored_horizons(second)
    with threadpool_limits(1):  # The last digits of a matrix product can depend on its threads.
        arx = tune_arx(sample, outputs, signals.rate_hz, horizons, progress)
        design, ahead, free = _fit(records[~is_held], outputs, second, seed, progress)
        label = "Sizing the bands, and preparing to adapt"
        progress(label, 0, 2)
        ahead, free = _leashed(ahead, sample), _leashed(free, sample)
        forecaster = ByHorizon(with_experts(ahead, records), ahead, free)
        progress(label, 1, 2)
        warmup = forecaster.warmup
        predicted = [free.run_free(run, warmup) for run in held_out]
        band = size_band(predicted, [run[warmup:, -outputs:] for run in held_out], second)
        # The band soon follows a record's own errors, so it starts from those of a typical one.
        few = _even_sample(records[is_held], _LINEAR_ROWS // 4)
        widths = np.median([calibrate(forecaster, [run], second) for run in few], axis=0)
        largest = np.max([sizes_of(forecaster.one_step, run) for run in records], axis=0)
        one_step, further = (
            _error(own, few, h.steps or 1) / _error(arx[h.name].dynamics, few, h.steps or 1)
            for own, h in zip((forecaster.one_step, ahead), (horizons[0], horizons[-2]), strict=True)
        )
        progress(label, 2, 2)
    shared = ("refined", seed, case_hash, signals, ReadOnlyDict(arx), frozen(widths))
    own = (forecaster, design, (DesignTrial(design, one_step, further),))
    return RangeModel(*shared, *own, operating_range=operating_range, free_band=band, largest=frozen(largest))


def _fit(
    records: Floats, outputs: int, second: int, seed: int, progress: Progress
) -> tuple[Design, Dynamics, Dynamics]:
    """Train a model for a second ahead, and then go on from it to one for the free run."""
    channels, steps = records.shape[2], min(max(second, 2), _MOST_STEPS)
    lags = min(max(_MOST_REGRESSORS // channels, 2), _MOST_LAGS)
    window, taps = (
        min(max(_WIDEST_LAYER // n, 2), most) for n, most in ((channels, _WINDOW), (outputs, _TAPS))
    )
    design = Design(min(window, lags), taps, _HIDDEN, gated=True, decay=DECAY)
    weights = _HIDDEN * (2 * window * channels + _HIDDEN + taps * outputs)
    work = weights * (taps - 1 + steps) + lags * channels * outputs * steps
    # A larger grid gets fewer updates but more time, which grows as the cube root of the work.
    updates = round(
        min(_UPDATES * min(_USUAL_WORK / work, 1) ** (2 / 3), _UPDATES_FOR_A_RECORD * len(records))
    )
    longest = min(_FREE_STEPS * steps, records.shape[1] // 4)
    stages = (Stage(updates, steps, _BATCH, _RATE), Stage(updates // 7, longest, _BATCH // 3, _RATE / 3))
    fitter, done, total = (
        RolloutFitter(records, outputs, lags, design, seed),
        count(1),
        updates + updates // 7,
    )
    models = []
    for stage in stages:
        fitter.fit(stage, lambda: progress("Training the network", next(done), total))
        models.append(fitter.dynamics())
    return design, models[0], models[1]


def _even_sample(records: Floats, rows: int = _LINEAR_ROWS) -> list[Floats]:
    return list(records[:: math.ceil(len(records) * records.shape[1] / rows)])


def _leashed(model: Dynamics, runs: Sequence[Floats]) -> Dynamics:
    """Tie the model to a stable linear one, so that its gates cannot make it diverge outside the range."""
    anchor = fit_arx(runs, len(model.weights), model.lags, _ANCHOR_RIDGE).dynamics.stable_weights()
    apart = model.weights - np.pad(anchor, ((0, 0), (0, model.weights.shape[1] - anchor.shape[1])))
    strays = np.max([np.abs(features_of(model, run) @ apart.T).max(axis=0) for run in runs], axis=0)
    return model._replace(anchor=anchor, leash=LEASH * strays)


def _error(model: Dynamics, runs: Sequence[Floats], steps: int) -> float:
    """Compute the geometric mean of the runs' mean squared errors."""
    misses = ((p := model.forecast(run, steps)) - run[-len(p) :, model.inputs :] for run in runs)
    return math.exp(np.mean([np.log(np.mean(miss**2) + 1e-300) for miss in misses]))
