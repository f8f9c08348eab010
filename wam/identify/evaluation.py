"""How well a model predicts a recording, beside the two baselines."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from wam.arrays import Floats
from wam.errors import listing
from wam.identify.baselines import RepeatLast
from wam.identify.forecaster import Forecaster, Horizon, scored_horizons
from wam.identify.predictor import Predictor
from wam.recording import Recording

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

REPEAT_LAST, ARX = "Repeat last", "ARX"

_BASELINES = {REPEAT_LAST: "repeating the last sample", ARX: "the tuned linear model (ARX)"}


@dataclass(frozen=True)
class Score:
    """One predictor's error on one output at one horizon. Infinity means that it diverged."""

    horizon: str
    output: str
    predictor: str
    unit: str
    samples: int
    rmse: float
    """In the output's unit."""
    nmse: float
    """The MSE over the output's variance: 1 is no better than its mean. NaN if it is constant."""
    scaled_mse: float
    """The mean squared error once the output is divided by its largest magnitude in training."""


@dataclass(frozen=True)
class Evaluation:
    """The scores of a model and the baselines. At each horizon all three are scored on the same rows."""

    model: str
    source: str
    scores: tuple[Score, ...]
    notes: tuple[str, ...]

    @property
    def horizons(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(score.horizon for score in self.scores))

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(score.output for score in self.scores))

    @property
    def predictors(self) -> tuple[str, ...]:
        return (self.model, *_BASELINES)

    def select(self, horizon: str = "one step", predictor: str | None = None) -> tuple[Score, ...]:
        """Each output's score, by default the model's."""
        return tuple(s for s in self.scores if (s.horizon, s.predictor) == (horizon, predictor or self.model))

    def mean(self, measure: str = "nmse", horizon: str = "one step", predictor: str | None = None) -> float:
        """`nmse` or `scaled_mse`, averaged over the outputs that have one."""
        values = [getattr(score, measure) for score in self.select(horizon, predictor)]
        known = [value for value in values if not math.isnan(value)]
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
            verb = "beats" if ours < theirs else "loses to" if ours > theirs else "ties with"
            exception = f", though not on {listing(lost)}" if lost and ours < theirs else ""
            yield f"{verb} {description}, NMSE {ours:.3g} against {theirs:.3g}{exception}"

    def to_pandas(self) -> pd.DataFrame:
        """A row for each horizon, output and predictor."""
        import pandas as pd

        return pd.DataFrame([asdict(score) for score in self.scores])

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values. A score that is not a finite number is None."""
        scores = [
            {
                k: None if isinstance(v, float) and not math.isfinite(v) else v
                for k, v in asdict(score).items()
            }
            for score in self.scores
        ]
        texts = {"findings": list(self.findings), "notes": list(self.notes)}
        return {"model": self.model, "recording": self.source, "scores": scores} | texts

    def plot(self) -> Figure:
        from wam.plot.scores import plot_scores

        return plot_scores(self)


def evaluate(model: Predictor, recording: Recording) -> Evaluation:
    """Score a model and the baselines one step ahead, 1 s ahead and in free run."""
    signals = model.signals
    warmup = max(forecaster.warmup for forecaster in (model.forecaster, *model.arx.values()))
    runs = signals.runs(recording, warmup + 2, "evaluation")
    measured = recording.take([channel.name for channel in signals.outputs])
    scores: list[Score] = []
    notes = []
    for horizon in scored_horizons(signals.steps_per_second):
        first = horizon.first_row(warmup)
        if reached := [(rows, run) for rows, run in runs if len(run) > first]:
            actual = np.concatenate([measured[rows][first:] for rows, _ in reached])
            scores += _scores(model, horizon, warmup, [run for _, run in reached], actual)
        else:
            notes.append(f"No stretch of the record is long enough to score {horizon.name}.")
    if len(signals.outputs) < len(signals.channels):
        notes.append("Predictions beyond one step assume that the coming inputs (the probing) are known.")
    if signals.constant:
        notes.append(f"Constant in training, so the model learnt nothing of: {listing(signals.constant)}.")
    return Evaluation(model.label, recording.source, tuple(scores), tuple(notes))


def _scores(
    model: Predictor, horizon: Horizon, warmup: int, runs: list[Floats], actual: Floats
) -> list[Score]:
    outputs = model.signals.outputs
    rivals: dict[str, Forecaster] = {
        model.label: model.forecaster,
        REPEAT_LAST: RepeatLast(len(outputs)),
        ARX: model.arx[horizon.name],
    }
    variance = np.where(np.ptp(actual, axis=0) > 0, actual.var(axis=0), np.nan)
    peak = model.signals.peak[-len(outputs) :]
    scores = []
    for name, forecaster in rivals.items():
        with threadpool_limits(1), np.errstate(all="ignore"):  # A linear model may diverge when run free.
            predicted = np.concatenate([horizon.predict(forecaster, run, warmup) for run in runs])
            mse = np.mean((model.signals.in_units(predicted) - actual) ** 2, axis=0)
            mse[np.isnan(mse)] = np.inf
            measures = np.column_stack(
                [np.sqrt(mse), mse / variance, mse / np.where(peak > 0, peak**2, np.nan)]
            )
        for channel, row in zip(outputs, measures.tolist(), strict=True):
            scores.append(Score(horizon.name, channel.name, name, channel.unit, len(actual), *row))
    return scores
