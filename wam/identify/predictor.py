"""The interface that every kind of trained model offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from wam.arrays import Floats
from wam.errors import WamError
from wam.files import PathLike
from wam.identify.baselines import Arx
from wam.identify.forecaster import Forecaster, Horizon, Stepper
from wam.identify.model_file import Stored, write_model
from wam.identify.signals import Signals
from wam.recording import Recording

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Predictor(ABC):
    """A trained model. A kind of model supplies a `Forecaster` and its own part of the model file."""

    signals: Signals
    arx: Mapping[str, Arx]
    """The linear baseline for each scored horizon, tuned on the same training data."""
    case_hash: str | None
    """Of the case behind the training records, if they were all simulated from the same one."""
    widths: Floats
    """Where the 95% band starts: what `band.calibrate` made of the errors in training."""

    @property
    @abstractmethod
    def forecaster(self) -> Forecaster: ...

    @property
    @abstractmethod
    def method(self) -> str: ...

    @property
    @abstractmethod
    def seed(self) -> int: ...

    @abstractmethod
    def stages(self) -> dict[str, Self]:
        """The model as each stage of its training left it, by name. The last is the model itself."""

    @abstractmethod
    def to_pandas(self) -> pd.DataFrame:
        """The course of training."""

    @abstractmethod
    def plot(self) -> Figure:
        """The course of training."""

    @abstractmethod
    def _own_part(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        """The settings and the arrays that `restore` needs."""

    @classmethod
    @abstractmethod
    def restore(cls, stored: Stored) -> Self:
        """The model that a file holds."""

    @property
    def label(self) -> str:
        """What tables and legends call it."""
        return self.method.upper()

    def adapting(self) -> Forecaster:
        """A forecaster that goes on learning within each run, from past samples only."""
        raise WamError(
            f"Only the refined method adapts, and this model is {self.label}. "
            "Leave out --adapt, or train with --method refined."
        )

    def live(self, adapt: bool = False) -> Stepper:
        """A stepper for live use, which gives the numbers of `predict` one sample at a time."""
        raise WamError(
            f"Only the refined method steps live, and this model is {self.label}. Train with --method refined."
        )

    def predict(
        self, recording: Recording, steps: int = 1, *, free_run: bool = False, adapt: bool = False
    ) -> Recording:
        """The outputs at each time t, from the outputs up to `steps` samples before t and the inputs up to t.

        A free run reads the outputs only while it warms up. The model starts afresh after every gap, and the
        rows of each warm-up are empty (NaN).
        """
        if not isinstance(steps, Integral) or steps < 1:
            raise WamError(f"steps must be a whole number of at least 1, not {steps!r}.")
        if free_run and steps != 1:
            raise WamError("Ask for a number of steps or for a free run, not both.")
        if free_run and adapt:
            raise WamError(
                "A free run reads no outputs, so it cannot adapt. Leave out --adapt or --free-run."
            )
        horizon = Horizon("a free run", None) if free_run else Horizon(f"a {steps}-step prediction", steps)
        forecaster, outputs = self.adapting() if adapt else self.forecaster, self.signals.outputs
        first = horizon.first_row(forecaster.warmup)
        values = np.full((len(recording), len(outputs)), np.nan)
        with threadpool_limits(1):  # The last digits of a matrix product can depend on its threads.
            for rows, run in self.signals.runs(recording, first + 1, horizon.name):
                values[rows][first:] = horizon.predict(forecaster, run, forecaster.warmup)
        origin = {
            "method": self.method,
            "seed": self.seed,
            "case_hash": self.case_hash,
            "steps": horizon.steps,
        }
        source = f"the prediction of {recording.source}"
        values = self.signals.in_units(values)
        return Recording(values, outputs, recording.rate_hz, recording.segments, origin, source)

    def save(self, path: PathLike) -> None:
        """Write the model as NumPy's .npz with a JSON header."""
        shared = (self.method, self.seed, self.case_hash, self.signals, self.arx, self.widths)
        write_model(path, Stored(*shared, *self._own_part()))
