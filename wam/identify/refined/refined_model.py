"""The trained default predictor, and its part of a model file."""

from __future__ import annotations

from dataclasses import asdict, astuple, dataclass, replace
from typing import Any, Self

import numpy as np

from wam.core.arrays import Floats
from wam.core.errors import listing
from wam.core.late_imports import Figure, pd
from wam.identify.dynamics import Dynamics
from wam.identify.forecaster import Forecaster
from wam.identify.model_file import StoredModel, checked_array
from wam.identify.predictor import Predictor
from wam.identify.refined.by_horizon import ByHorizon
from wam.identify.refined.design import Design, DesignTrial
from wam.identify.refined.live import LivePredictor

_HORIZONS = ("one_step", "ahead", "free")
_SMALL_PULSE = 0.05
"""The pulse that linearises the model, as a share of a standard deviation."""
_SINGLES = ("first", "recurrent", "last")


@dataclass(frozen=True, eq=False, repr=False)
class RefinedModel(Predictor):
    """The default predictor: a linear model, plus recurrent networks that learn what it cannot.

    Attributes
    ----------
    dynamics : ByHorizon
        The fitted models for one step ahead, several steps ahead and the free run.
    design : Design or None
        The networks' design. None if no network beat the linear model on held-out data.
    trials : tuple of DesignTrial
        The designs that were tried, with their held-out errors.
    spikes : int
        The number of outlying samples that were left out of training.
    """

    dynamics: ByHorizon
    design: Design | None
    trials: tuple[DesignTrial, ...]
    spikes: int = 0

    def __repr__(self) -> str:
        return f"<RefinedModel at {self.signals.rate_hz:g} Hz: {self.summary}>"

    @property
    def summary(self) -> str:
        models = {name: getattr(self.dynamics, name) for name in _HORIZONS}
        hybrid = next((model for model in models.values() if model.taps), None)
        if self.dynamics.cautious:
            return self._summary_of_changes()
        if hybrid is None or self.design is None:
            return f"a linear model of {self.dynamics.one_step.lags} lags, which no network improved on"
        networks, hidden = len(hybrid.recurrent) // self.design.hidden, self.design.hidden
        units = f"{hidden} {'gated ' * self.design.gated}units"
        return f"a linear model of {hybrid.lags} lags and {networks} SRNs of {units}"

    def _summary_of_changes(self) -> str:
        tuned = [(name, arx.repeats) for name, arx in self.arx.items() if name != "free run"]
        if all(repeats.all() for _, repeats in tuned):
            return "the last sample repeated, since nothing in these changes could be predicted"
        names = np.array([channel.name for channel in self.signals.outputs])
        idle = [f"{listing(names[repeats])} ({horizon})" for horizon, repeats in tuned if repeats.any()]
        rest = f". It repeats the last sample where nothing did better: {'; '.join(idle)}" if idle else ""
        return f"a linear model of {self.dynamics.one_step.lags} lags that follows a drifting level{rest}"

    @property
    def forecaster(self) -> ByHorizon:
        return self.dynamics

    def adapting(self) -> ByHorizon:
        return replace(self.dynamics, adapts=True)

    def live(self, adapt: bool = False) -> LivePredictor:
        return LivePredictor(self.adapting() if adapt else self.dynamics, self.signals)

    def stages(self) -> dict[str, Self]:
        return {"trained": self}

    def pulse_response(self, steps: int) -> Floats:
        """Linearise about the training mean, by central differences of small pulses."""
        signals = self.signals
        inputs, sizes = len(signals.channels) - len(signals.outputs), signals.deviation * signals.gain
        driven = sizes[:inputs].any()
        # With no input, the best free run is one that stays at the mean.
        forecaster: Forecaster = self.dynamics if driven else self.dynamics.one_step
        warmup, pulsed = forecaster.warmup, np.flatnonzero(sizes[:inputs] if driven else sizes)
        rest = np.tile((signals.mean - signals.offset) * signals.gain, (warmup + steps + 1, 1))
        responses = []
        for column in pulsed:
            pulse = np.zeros_like(rest)
            pulse[warmup - (column >= inputs), column] = _SMALL_PULSE * sizes[column]
            up, down = (forecaster.run_free(rest + sign * pulse, warmup)[1:] for sign in (1, -1))
            responses.append((up - down) / (2 * _SMALL_PULSE) * signals.scale[inputs:])
        return np.stack(responses, axis=-1)

    def to_pandas(self) -> pd.DataFrame:
        """Tabulate the designs tried, with their held-out errors as shares of the tuned linear model's."""
        rows = [(*astuple(t.design), t.one_step, t.ahead, t.design == self.design) for t in self.trials]
        return pd.DataFrame(rows, columns=[*asdict(Design()), "one_step", "ahead", "chosen"])

    def plot(self) -> Figure:
        from wam.plot.designs import plot_designs

        return plot_designs(self)

    def _own_part(self) -> tuple[dict[str, Any], dict[str, Floats]]:
        parts: dict[str, Any] = {}
        arrays: dict[str, Floats] = {}
        for horizon in _HORIZONS:
            model = getattr(self.dynamics, horizon)
            parts[horizon] = next(name for name in _HORIZONS if getattr(self.dynamics, name) is model)
            if parts[horizon] == horizon:
                sizes = {"lags": model.lags, "window": model.window, "taps": model.taps}
                parts[horizon] = sizes | {"units": len(model.recurrent), "feedback": model.feedback.shape}
                stored = {
                    name: part for name, part in model._asdict().items() if isinstance(part, np.ndarray)
                }
                arrays |= {f"{horizon} {name}": value.astype(float) for name, value in stored.items()}
        design, trials = self.design and asdict(self.design), [asdict(trial) for trial in self.trials]
        return {"design": design, "trials": trials, "dynamics": parts, "spikes": self.spikes}, arrays

    @classmethod
    def restore(cls, stored: StoredModel) -> Self:
        settings = stored.settings
        design = settings["design"] and Design(**settings["design"])
        models: dict[str, Dynamics] = {}
        for horizon in _HORIZONS:
            part = settings["dynamics"][horizon]
            models[horizon] = models[part] if isinstance(part, str) else _restored(stored, horizon, design)
        trials = tuple(
            DesignTrial(**trial | {"design": Design(**trial["design"])}) for trial in settings["trials"]
        )
        arx, (one_step, ahead, free) = stored.arx["one step"], models.values()
        dynamics = ByHorizon(one_step, ahead, free, cautious=arx.drifts, fallback=arx.fallback)
        return cls(*stored.shared, dynamics, design, trials, int(settings.get("spikes", 0)))


def _restored(stored: StoredModel, horizon: str, design: Any) -> Dynamics:
    """Rebuild one horizon's dynamics. Compiled code trusts every size and shape, so each is checked."""
    sizes, signals = stored.settings["dynamics"][horizon], stored.signals
    arrays = {key.removeprefix(f"{horizon} "): a for key, a in stored.arrays.items()}
    lags, window, taps, units = (int(sizes[name]) for name in ("lags", "window", "taps", "units"))
    channels, outputs = len(signals.channels), len(signals.outputs)
    inputs = channels - outputs
    if lags < 1 or (taps and not (1 <= window <= lags and taps > 0 and units > 0 == units % design.hidden)):
        raise ValueError("the sizes of its networks do not fit together")
    linear = lags * channels + inputs + 1
    features = linear + taps * outputs
    weights = checked_array(arrays, "weights", outputs, features)
    model = Dynamics.linear(lags, inputs, weights, checked_array(arrays, "whitener", features, features))
    if not taps:
        return model
    shapes = {
        "first": (window * channels + inputs + 1, units * (1 + bool(design.gated))),
        "recurrent": (units, design.hidden),
        "last": (taps * outputs, units),
        "anchor": (outputs, linear),
        "leash": (outputs,),
        "feedback": (outputs, sizes["feedback"][1] // outputs * outputs) if sizes["feedback"][0] else (0, 0),
    }
    with np.errstate(over="raise"):
        parts: dict[str, Any] = {
            name: checked_array(arrays, name, *shape).astype(np.float32 if name in _SINGLES else float)
            for name, shape in shapes.items()
        }
    if (parts["leash"] < 0).any():
        raise ValueError("'leash' should not be negative")
    return model._replace(window=window, taps=taps, **parts)
