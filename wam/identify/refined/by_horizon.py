"""Combines the best model for each prediction horizon into one forecaster."""

from dataclasses import dataclass

from wam.core.arrays import Floats
from wam.identify.caution import cautious
from wam.identify.dynamics import Dynamics
from wam.identify.fallback import Fallback


@dataclass(frozen=True, eq=False)
class ByHorizon:
    """A `Forecaster` with a model for each horizon. Where networks do not help, that is the tuned ARX model."""

    one_step: Dynamics
    ahead: Dynamics
    free: Dynamics
    adapts: bool = False
    cautious: bool = False
    """Whether predicted changes are scaled by how the latest ones fared. An adapting model does that itself."""
    fallback: Fallback | None = None
    """What takes over from a fixed model of levels while it does badly."""

    @property
    def warmup(self) -> int:
        own = max(model.warmup for model in (self.one_step, self.ahead, self.free))
        return max(own, self.fallback.lags) if self.fallback else own

    def forecast(self, run: Floats, steps: int) -> Floats:
        model = self.one_step if steps == 1 or self.adapts else self.ahead
        spare = self.warmup - model.warmup
        if self.adapts:
            return model.forecast_adapting(run[spare:], steps)
        predicted = model.forecast(run, steps)[spare:]
        if self.fallback:
            return self.fallback.guarding(predicted, run, steps)
        return cautious(predicted, run[:, model.inputs :], steps) if self.cautious else predicted

    def run_free(self, run: Floats, measured: int) -> Floats:
        return self.free.run_free(run, measured)
