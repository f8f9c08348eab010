"""The default predictor as trained over a case's whole operating range, and its part of a model file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from wam.core.arrays import Floats
from wam.identify.dynamics import Dynamics
from wam.identify.forecaster import Horizon
from wam.identify.free_run_band import band_widths
from wam.identify.model_file import StoredModel, checked_array
from wam.identify.operating_range import OperatingRange
from wam.identify.refined.by_horizon import ByHorizon
from wam.identify.refined.refined_model import RefinedModel

RANGE_KEY = "operating_range"

_BEYOND = 1.5
"""A size counts as outside once it is this many times the largest among the simulated records.

Records of the same conditions differ by less, if they last half a minute.
"""
_JUDGED_ROWS = 6000
"""The errors of a longer record are judged on this many of its last rows, to keep the check quick."""


@dataclass(frozen=True, eq=False, repr=False)
class RangeModel(RefinedModel):
    """A refined model that `wam.train(case=...)` trained on simulations over a range of conditions.

    Attributes
    ----------
    operating_range : OperatingRange
        The conditions of its training set.
    free_band : numpy.ndarray
        The fixed and the proportional part of the free run's band, by output.
    largest : numpy.ndarray
        The largest swings and one-step errors of any simulated record, as `sizes_of` gives them.
    """

    operating_range: OperatingRange = field(kw_only=True)
    free_band: Floats = field(kw_only=True)
    largest: Floats = field(kw_only=True)

    @property
    def summary(self) -> str:
        model, found = self.dynamics.one_step, self.operating_range
        parts = f"a linear model of {model.lags} lags and an SRN of {len(model.recurrent)} gated units"
        return f"{parts}, on {found.records} records at {found.points} operating points"

    def half_widths(self, horizon: Horizon, runs: Sequence[Floats], predicted: Floats) -> Floats:
        if horizon.steps is not None:
            return super().half_widths(horizon, runs, predicted)
        half, cuts = np.full_like(predicted, np.nan), np.cumsum([len(run) for run in runs])[:-1]
        for own, run in zip(np.split(half, cuts), np.split(predicted, cuts), strict=True):
            made = ~np.isnan(run).all(axis=1)
            own[made] = band_widths(self.free_band, run[made], self.signals.steps_per_second)
        return half

    def outside_training(self, runs: Sequence[Floats], origin: Mapping[str, Any]) -> tuple[str, ...]:
        signals, model, found = self.signals, self.dynamics.one_step, self.operating_range
        peak = max(float(np.abs(run[:, : model.inputs]).max()) for run in runs)
        ways = [*found.left_by(origin), *found.left_by_probing(peak)]
        if len(longest := max(runs, key=len)[-_JUDGED_ROWS:]) > 2 * model.warmup:
            sizes = sizes_of(model, (longest - signals.offset) * signals.gain) / self.largest
            if sizes[0] > _BEYOND:
                ways.append(f"the outputs move {sizes[0]:.2g} times as much as in any training record")
            if sizes[1] > _BEYOND:
                cause = "so the noise is greater, or the grid is in a state that training lacked"
                ways.append(
                    f"the errors one step ahead are {sizes[1]:.2g} times the largest in training, {cause}"
                )
        return tuple(f"Outside training: {way}." for way in ways)

    def _own_part(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        settings, arrays = super()._own_part()
        settings |= {RANGE_KEY: asdict(self.operating_range), "experts": len(self.dynamics.one_step.experts)}
        return settings, arrays | {"free band": self.free_band, "largest": self.largest}

    @classmethod
    def restore(cls, stored: StoredModel) -> Self:
        plain, arrays = RefinedModel.restore(stored), stored.arrays
        one_step = plain.dynamics.one_step
        experts = checked_array(
            arrays, "one_step experts", stored.settings["experts"], *one_step.weights.shape
        )
        band, largest = (
            checked_array(arrays, "free band", 2, len(one_step.weights)),
            checked_array(arrays, "largest", 2),
        )
        if (band <= 0).any() or (largest <= 0).any():
            raise ValueError("'free band' and 'largest' should be above 0")
        dynamics = ByHorizon(
            one_step._replace(experts=np.array(experts)), plain.dynamics.ahead, plain.dynamics.free
        )
        found = OperatingRange.restore(stored.settings[RANGE_KEY])
        own = (dynamics, plain.design, plain.trials)
        return cls(*stored.shared, *own, operating_range=found, free_band=band, largest=largest)


def sizes_of(model: Dynamics, run: Floats) -> Floats:
    """Measure the root mean square of a scaled run's outputs, and that of its errors one step ahead."""
    outputs = run[model.warmup :, model.inputs :]
    return np.sqrt([np.mean(outputs**2), np.mean((model.forecast(run, 1) - outputs) ** 2)])
