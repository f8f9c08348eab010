"""How well a model predicts a recording, beside the two baselines."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wam.core.arrays import Floats
from wam.core.errors import listing
from wam.core.late_imports import Figure, pd
from wam.core.results import ShownAsTable
from wam.identify.arx import RepeatLast
from wam.identify.forecaster import Forecaster, Horizon, scored_horizons
from wam.identify.predictor import Predictor
from wam.identify.refined.by_horizon import ByHorizon
from wam.recording import Recording

REPEAT_LAST, ARX = "Repeat last", "ARX"

_BASELINES = {REPEAT_LAST: "repeating the last sample", ARX: "the tuned linear model (ARX)"}
_TOO_LITTLE_COVERAGE = 0.9


@dataclass(frozen=True)
class Score:
    """One predictor's error on one output at one horizon. An infinite error means that it diverged.

    Attributes
    ----------
    horizon, output, predictor : str
        What was scored.
    unit : str
        The output's unit.
    samples : int
        The number of samples scored.
    rmse : float
        The root of the mean squared error (MSE), in the output's unit.
    nmse : float
        The MSE over the output's variance. 1 is no better than its mean. NaN if the output is constant.
    scaled_mse : float
        The MSE once the output is divided by its largest magnitude in training.
    coverage : float or None
        The share of samples within the 95% band. None for a baseline, and NaN if the output is constant.
    """

    horizon: str
    output: str
    predictor: str
    unit: str
    samples: int
    rmse: float
    nmse: float
    scaled_mse: float
    coverage: float | None


@dataclass(frozen=True, repr=False)
class Evaluation(ShownAsTable):
    """The scores of a model and its two baselines. At each horizon all three are scored on the same rows.

    Attributes
    ----------
    model : str
        The model's label.
    source : str
        The recording that was scored.
    scores : tuple of Score
        One for each horizon, predictor and output.
    notes : tuple of str
        What to keep in mind when reading the scores.
    outside_training : tuple of str
        A sentence for each way in which the record differs from the training data.
    adapt : bool
        Whether the model and ARX went on learning, at every horizon but the free run.
    """

    model: str
    source: str
    scores: tuple[Score, ...]
    notes: tuple[str, ...]
    outside_training: tuple[str, ...]
    adapt: bool

    def __repr__(self) -> str:
        return f"<Evaluation of {self.model} on {self.source}: NMSE {self.mean():.3g} one step ahead>"

    @property
    def horizons(self) -> tuple[str, ...]:
        """The names of the horizons that were scored."""
        return tuple(dict.fromkeys(score.horizon for score in self.scores))

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the outputs that were scored."""
        return tuple(dict.fromkeys(score.output for score in self.scores))

    @property
    def predictors(self) -> tuple[str, ...]:
        """The model's label, and then the names of the baselines."""
        return (self.model, *_BASELINES)

    def select(self, horizon: str = "one step", predictor: str | None = None) -> tuple[Score, ...]:
        """Pick the scores of one predictor at one horizon.

        Parameters
        ----------
        horizon
            `"one step"`, `"1 s ahead"` or `"free run"`.
        predictor
            One of `predictors`. By default, the model.

        Returns
        -------
        tuple of Score
            One for each output.
        """
        return tuple(s for s in self.scores if (s.horizon, s.predictor) == (horizon, predictor or self.model))

    def mean(self, measure: str = "nmse", horizon: str = "one step", predictor: str | None = None) -> float:
        """Average a measure over the outputs.

        Parameters
        ----------
        measure
            `"nmse"`, `"scaled_mse"` or `"coverage"`.
        horizon
            `"one step"`, `"1 s ahead"` or `"free run"`.
        predictor
            One of `predictors`. By default, the model.

        Returns
        -------
        float
            The mean over the outputs for which the measure is defined, or NaN if there are none.
        """
        values = [getattr(score, measure) for score in self.select(horizon, predictor)]
        known = [value for value in values if value is not None and not math.isnan(value)]
        return sum(known) / len(known) if known else math.nan

    @property
    def findings(self) -> tuple[str, ...]:
        """A sentence for each horizon that says whether the model beats each baseline or loses to it."""
        return tuple(
            f"{horizon.capitalize()}: {self.model} {'; it '.join(self._verdicts(horizon))}."
            for horizon in self.horizons
        )

    def _verdicts(self, horizon: str) -> Iterator[str]:
        for baseline, description in _BASELINES.items():
            ours, theirs = self.mean("nmse", horizon), self.mean("nmse", horizon, baseline)
            if math.isnan(ours):
                yield f"cannot be compared with {description}, as no output moves"
                continue
            pairs = zip(self.select(horizon), self.select(horizon, baseline), strict=True)
            lost = [own.output for own, other in pairs if own.nmse > other.nmse]
            tied = f"{ours:.3g}" == f"{theirs:.3g}"
            verb = "ties with" if tied else "beats" if ours < theirs else "loses to"
            exception = f", though not on {listing(lost)}" if lost and verb == "beats" else ""
            yield f"{verb} {description}, NMSE {ours:.3g} against {theirs:.3g}{exception}"
        if (coverage := self.mean("coverage", horizon)) < _TOO_LITTLE_COVERAGE:
            yield f"has only {coverage:.0%} of the samples in its 95% band"

    def to_pandas(self) -> pd.DataFrame:
        """Tabulate the scores, with a row for each horizon, output and predictor."""
        return pd.DataFrame([asdict(score) for score in self.scores])

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values. A score that is not a finite number is None."""
        scores = [
            {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in asdict(s).items()}
            for s in self.scores
        ]
        texts = {"findings": list(self.findings), "notes": list(self.notes)}
        texts["outside_training"] = list(self.outside_training)
        return {"model": self.model, "recording": self.source, "adapt": self.adapt, "scores": scores} | texts

    def plot(self) -> Figure:
        """Draw the scores of the model and the baselines, in a panel for each horizon."""
        from wam.plot.scores import plot_scores

        return plot_scores(self)


def contenders(model: Predictor, horizon: Horizon, adapt: bool) -> dict[str, Forecaster]:
    """Return the forecasters of the model and its baselines at a scored horizon, by name."""
    adapt, arx = adapt and horizon.steps is not None, model.arx[horizon.name]
    return {
        model.label: model.adapting() if adapt else model.forecaster,
        REPEAT_LAST: RepeatLast(len(model.signals.outputs)),
        ARX: ByHorizon(arx.dynamics, arx.dynamics, arx.dynamics, adapt, arx.drifts, arx.fallback),
    }


def evaluate(model: Predictor, recording: Recording, *, adapt: bool = False, skip: int = 0) -> Evaluation:
    """Score a model and the baselines one step ahead, 1 s ahead and in free run.

    Each run's warm-up lasts at least `skip` rows, so that several models can be scored on the same ones.
    """
    signals = model.signals
    rivals = {h: contenders(model, h, adapt) for h in scored_horizons(signals.steps_per_second)}
    warmup = max(skip, *(forecaster.warmup for group in rivals.values() for forecaster in group.values()))
    found = signals.runs(recording, warmup + 2, "evaluation")
    runs, values = [run for _, run in found], recording.take(signals.names)
    measured = np.concatenate([values[rows] for rows, _ in found])
    scores: list[Score] = []
    notes = []
    for horizon, group in rivals.items():
        if horizon.reached(runs, warmup).any():
            scores += _scores(model, group, horizon, warmup, runs, measured)
        else:
            notes.append(f"No stretch of the record is long enough to score {horizon.name}.")
    if adapt:
        notes.append("The model and ARX both adapt, except in free run, which reads no outputs.")
    if len(signals.outputs) < len(signals.channels):
        notes.append("Predictions beyond one step assume that the coming inputs (the probing) are known.")
    if signals.constant:
        notes.append(f"Constant in training, so the model learnt nothing of: {listing(signals.constant)}.")
    outside = model.outside_training([values[rows] for rows, _ in found], recording.origin)
    return Evaluation(model.label, recording.source, tuple(scores), tuple(notes), outside, bool(adapt))


def _scores(
    model: Predictor,
    rivals: dict[str, Forecaster],
    horizon: Horizon,
    warmup: int,
    runs: list[Floats],
    measured: Floats,
) -> list[Score]:
    signals, count = model.signals, len(model.signals.outputs)
    scored = horizon.reached(runs, warmup)
    actual = measured[scored, -count:]
    variance = np.where(np.ptp(actual, axis=0) > 0, actual.var(axis=0), np.nan)
    peak = np.where(signals.peak > 0, signals.peak, np.nan)[-count:]
    scores = []
    for name, forecaster in rivals.items():
        with threadpool_limits(1), np.errstate(all="ignore"):  # A linear model may diverge when run free.
            # Free runs must start together. Otherwise the model starts as in `predict`, and so does its band.
            predicted = horizon.along(forecaster, runs, forecaster.warmup if horizon.steps else warmup, count)
            errors = signals.in_units(predicted[scored]) - actual
            mse = np.mean(errors**2, axis=0)
            mse[np.isnan(mse)] = np.inf
            coverage = [None] * count
            if name == model.label:
                half = model.half_widths(horizon, runs, predicted)[scored] * signals.scale[-count:]
                coverage = np.where(variance > 0, np.mean(np.abs(errors) <= half, axis=0), np.nan).tolist()
            measures = np.column_stack([np.sqrt(mse), mse / variance, mse / peak**2]).tolist()
        for channel, (rmse, nmse, scaled), share in zip(signals.outputs, measures, coverage, strict=True):
            labels = (horizon.name, channel.name, name, channel.unit)
            scores.append(Score(*labels, len(actual), rmse, nmse, scaled, share))
    return scores
