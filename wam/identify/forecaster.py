"""What the networks and the baselines have in common."""

from dataclasses import dataclass
from typing import Protocol

from wam.arrays import Floats


class Forecaster(Protocol):
    """Predicts within one unbroken run of scaled samples, whose columns are inputs, then outputs."""

    @property
    def warmup(self) -> int:
        """The rows that it must read before it predicts."""

    def forecast(self, run: Floats, steps: int) -> Floats:
        """The outputs of rows `warmup + steps - 1` onward, each from outputs at least `steps` rows older."""

    def run_free(self, run: Floats, measured: int) -> Floats:
        """The outputs of rows `measured` onward, from the inputs and the outputs before that row."""


class Stepper(Protocol):
    """Predicts a stream one sample at a time, in the channels' own units."""

    def step(self, sample: Floats) -> Floats:
        """The outputs predicted for this sample, whose own outputs are used only for later ones."""


@dataclass(frozen=True)
class Horizon:
    """How far ahead a prediction looks."""

    name: str
    steps: int | None
    """None is a free run."""

    def first_row(self, warmup: int) -> int:
        return warmup + (self.steps or 1) - 1

    def predict(self, forecaster: Forecaster, run: Floats, warmup: int) -> Floats:
        """The outputs of a run from `first_row(warmup)` on. The warm-up may exceed the forecaster's own."""
        if self.steps is None:
            return forecaster.run_free(run, warmup)
        return forecaster.forecast(run, self.steps)[warmup - forecaster.warmup :]


def scored_horizons(steps_per_second: int) -> tuple[Horizon, ...]:
    """The horizons at which models are compared. At 1 Hz and below, one step is already a second."""
    ahead = [Horizon("1 s ahead", steps_per_second)] if steps_per_second > 1 else []
    return (Horizon("one step", 1), *ahead, Horizon("free run", None))
