"""The interface that every kind of trained model offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from wam.core.arrays import Floats
from wam.core.errors import Advice, SettingError, WamError
from wam.core.files import PathLike
from wam.core.late_imports import Figure, pd
from wam.core.results import ShownAsTable
from wam.identify.bands import free_run_widths, start_tracking, starting_widths, tracked_widths
from wam.identify.forecaster import Forecaster, Horizon
from wam.identify.linear import Arx
from wam.identify.model_file import StoredModel, write_model
from wam.identify.refined.live import LivePredictor
from wam.identify.scaling import Signals
from wam.identify.training_range import outside_training
from wam.recording import Channel, Recording

BAND_ENDINGS = ("_low", "_high")
_RETRAIN = Advice("Train a model with {method} refined.")


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(ShownAsTable, ABC):
    """A trained model of a system's outputs. `wam.train` and `wam.load_model` return one.

    Attributes
    ----------
    method : str
        How it was trained: `"refined"`, `"pso-qi"` or `"pso"`.
    seed : int
        The seed of its training.
    case_hash : str or None
        The hash of the case behind the training records, if they were all simulated from the same one.
    signals : Signals
        Its channels (`names`, inputs first), its rate (`rate_hz`), and each channel's range in training.
    arx : mapping of str to Arx
        The linear baseline for each scored horizon, tuned on the same training data.
    widths : numpy.ndarray
        The starting half-widths of the 95% band in scaled units, by horizon and output.
    """

    method: str
    seed: int
    case_hash: str | None
    signals: Signals
    arx: Mapping[str, Arx]
    widths: Floats

    @property
    @abstractmethod
    def forecaster(self) -> Forecaster:
        """The part that predicts scaled samples. Its `warmup` is the number of rows that it reads first."""

    @abstractmethod
    def stages(self) -> dict[str, Self]:
        """Return the model as each stage of its training left it, by name. The last is the model itself."""

    @abstractmethod
    def to_pandas(self) -> pd.DataFrame:
        """Tabulate the course of training: the designs tried, or a swarm's fitness at each iteration."""

    @abstractmethod
    def plot(self) -> Figure:
        """Draw the course of training."""

    @abstractmethod
    def _own_part(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """Return the settings and the arrays that `restore` needs."""

    @classmethod
    @abstractmethod
    def restore(cls, stored: StoredModel) -> Self:
        """Rebuild a model from the contents of its file. `wam.load_model` calls this.

        Parameters
        ----------
        stored
            The file's header and arrays.

        Returns
        -------
        Predictor
            The model.
        """

    @property
    def label(self) -> str:
        """The model's name in tables and legends."""
        return self.method.capitalize()

    @property
    @abstractmethod
    def summary(self) -> str:
        """A description of the model, in words that can follow "Trained"."""

    def adapting(self) -> Forecaster:
        """Return a forecaster that goes on learning within each run, from past samples only."""
        raise SettingError(
            "adapt", f"only the refined method adapts, and this model is {self.label}. ", _RETRAIN
        )

    def live(self, adapt: bool = False) -> LivePredictor:
        """Start predicting a stream one sample at a time. Only the refined method can.

        Parameters
        ----------
        adapt
            Go on learning from past samples.

        Returns
        -------
        LivePredictor
            Its `step` gives the same numbers as `predict`.
        """
        raise WamError(f"Only the refined method steps live, and this model is {self.label}. ", _RETRAIN)

    def predict(
        self,
        recording: Recording,
        steps: int = 1,
        *,
        free_run: bool = False,
        adapt: bool = False,
        band: bool = False,
    ) -> Recording:
        """Predict the outputs at each time t, from the inputs up to t and the outputs `steps` samples older.

        Parameters
        ----------
        recording
            It must hold the model's channels, at the model's rate.
        steps
            How many samples ahead to predict. The coming inputs are taken as known.
        free_run
            Use the measured outputs only to warm up, and predict the rest from the inputs alone.
        adapt
            Go on learning from past samples, to follow a moving operating point. Only the refined method can.
        band
            Add the channels `NAME_low` and `NAME_high`, which are the ends of the 95% band.

        Returns
        -------
        Recording
            The predictions. The model starts afresh after every gap, and the rows of each warm-up are NaN.
            If the record is unlike the training data, `origin["outside_training"]` says how.
        """
        horizon = Horizon.asked(steps, free_run, adapt)
        forecaster, channels = self.adapting() if adapt else self.forecaster, self.signals.outputs
        found = self.signals.runs(recording, horizon.first_row(forecaster.warmup) + 1, horizon.name)
        runs = [run for _, run in found]
        with threadpool_limits(1):  # The last digits of a matrix product can depend on its threads.
            predicted = horizon.along(forecaster, runs, forecaster.warmup, len(channels))
        columns = [predicted]
        if band:
            half = self.half_widths(horizon, runs, predicted)
            columns += [predicted - half, predicted + half]
            channels = tuple(end for channel in channels for end in (channel, *_band_channels(channel)))
        values = np.full((len(recording), len(channels)), np.nan)
        rows = np.concatenate([np.arange(rows.start, rows.stop) for rows, _ in found])
        values[rows] = np.stack([*map(self.signals.in_units, columns)], axis=-1).reshape(len(rows), -1)
        origin = {"method": self.method, "seed": self.seed, "case_hash": self.case_hash}
        origin |= {"steps": horizon.steps, "adapt": bool(adapt)}
        measured = recording.take(self.signals.names)
        outside = self.outside_training([measured[rows] for rows, _ in found], recording.origin)
        origin |= {"outside_training": list(outside)} if outside else {}
        source = f"the prediction of {recording.source}"
        return Recording(values, channels, recording.rate_hz, recording.segments, origin, source)

    def outside_training(self, runs: Sequence[Floats], origin: Mapping[str, Any]) -> tuple[str, ...]:
        """Say how a record differs from the training data.

        Parameters
        ----------
        runs
            Unbroken runs of the model's channels, in their own units.
        origin
            What the record states of how it was made.

        Returns
        -------
        tuple of str
            A sentence for each difference.
        """
        return outside_training(self.signals, np.concatenate(runs))

    def half_widths(self, horizon: Horizon, runs: Sequence[Floats], predicted: Floats) -> Floats:
        """Compute the half-widths of the 95% band. What the band has learnt carries over gaps.

        Parameters
        ----------
        horizon
            How far ahead the predictions look.
        runs
            Unbroken runs of scaled samples.
        predicted
            The predictions for those runs, laid end to end.

        Returns
        -------
        numpy.ndarray
            The half-widths in scaled units, in the shape of `predicted`.
        """
        signals, count = self.signals, predicted.shape[1]
        half, made = np.full_like(predicted, np.nan), ~np.isnan(predicted).all(axis=1)
        if horizon.steps is None:
            half[made] = free_run_widths(self.widths, (signals.deviation * signals.gain)[-count:])
        else:
            state = start_tracking(starting_widths(self.widths, horizon.steps, signals.steps_per_second))
            errors = (np.concatenate(runs)[:, -count:] - predicted)[made]
            half[made] = tracked_widths(state, np.ascontiguousarray(errors), horizon.steps)
        return half

    @abstractmethod
    def pulse_response(self, steps: int) -> Floats:
        """Compute the linearised model's response to a pulse of one standard deviation in each input.

        If no input moved in training, each output is pulsed instead.

        Parameters
        ----------
        steps
            The length of the response, in samples.

        Returns
        -------
        numpy.ndarray
            The response in the outputs' units, by step, output and pulse.
        """

    def save(self, path: PathLike) -> None:
        """Write the model as NumPy's .npz with a JSON header.

        Parameters
        ----------
        path
            The file to write. Under a name that does not end in `.npz`, only another model is replaced.
        """
        shared = (self.method, self.seed, self.case_hash, self.signals, self.arx, self.widths)
        write_model(path, StoredModel(*shared, *self._own_part()))


def _band_channels(output: Channel) -> list[Channel]:
    return [Channel(output.name + ending, output.unit, "other") for ending in BAND_ENDINGS]
