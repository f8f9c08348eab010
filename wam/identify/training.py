"""Trains a predictor on recordings, or loads one from its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, SupportsIndex

from threadpoolctl import threadpool_limits

from wam.core.arrays import Floats
from wam.core.errors import Advice, InputError, SettingError, check_type, listing
from wam.core.files import PathLike
from wam.core.jit import default_threads
from wam.core.progress import Progress, silent
from wam.core.results import ReadOnlyDict
from wam.identify.arx import tune_arx
from wam.identify.bands import calibrate
from wam.identify.changes import with_fallback
from wam.identify.forecaster import scored_horizons
from wam.identify.linear import Arx
from wam.identify.model_file import StoredModel, read_model
from wam.identify.predictor import Predictor
from wam.identify.refined.design_search import search_designs
from wam.identify.refined.range_model import RANGE_KEY, RangeModel
from wam.identify.refined.refined_model import RefinedModel
from wam.identify.scaling import Signals
from wam.identify.spikes import without_spikes
from wam.identify.srn_pso.swarm_model import SwarmModel
from wam.identify.srn_pso.swarm_settings import SWARMS, SwarmSettings
from wam.identify.srn_pso.two_step import learn
from wam.recording import Recording

FEWEST_SAMPLES = 50
MOST_CHANNELS = 1000

_FEWEST_PREDICTIONS_IN_A_RUN = 4
_MODEL_TYPES: Mapping[str, type[Predictor]] = {"refined": RefinedModel, **dict.fromkeys(SWARMS, SwarmModel)}


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Scaled training data with its tuned ARX baselines. Several models can share one."""

    signals: Signals
    runs: tuple[Floats, ...]
    arx: Mapping[str, Arx]
    case_hash: str | None

    @classmethod
    def prepare(
        cls, recordings: Sequence[Recording], settings: SwarmSettings, progress: Progress = silent
    ) -> Self:
        if not recordings:
            raise SettingError("recordings", "training needs at least one.")
        sources = listing(recording.source for recording in recordings)
        if (count := len(recordings[0].inputs + recordings[0].outputs)) > MOST_CHANNELS:
            cause = f"{count} channels are more than the {MOST_CHANNELS} that a model can take. "
            raise InputError(sources, cause, Advice("Choose fewer with {inputs} and {outputs}."))
        shortest = settings.warmup + _FEWEST_PREDICTIONS_IN_A_RUN
        signals = Signals.learn(recordings, settings.scaling, shortest)
        runs = tuple(run for r in recordings for _, run in signals.runs(r, shortest, "training"))
        if (samples := sum(map(len, runs))) < FEWEST_SAMPLES:
            need = f"needs {FEWEST_SAMPLES} usable samples and has {samples}"
            raise InputError(sources, f"too short for training, which {need}. Use a longer record.")
        horizons = scored_horizons(signals.steps_per_second)
        arx = with_fallback(tune_arx(runs, len(signals.outputs), signals.rate_hz, horizons, progress), runs)
        cases = {recording.origin.get("case_hash") for recording in recordings}
        return cls(signals, runs, ReadOnlyDict(arx), cases.pop() if len(cases) == 1 else None)

    def fit(
        self, settings: SwarmSettings, threads: int | None = None, progress: Progress = silent
    ) -> SwarmModel:
        """Train the paper's network by a particle swarm."""
        steps = learn(settings.architecture(self.signals), self.runs, settings, threads, progress)
        widths = calibrate(steps[-1].network, self.runs, self.signals.steps_per_second)
        shared = (self.case_hash, self.signals, self.arx, widths)
        return SwarmModel(settings.method, settings.seed, *shared, settings, steps)

    def refine(self, seed: int, threads: int | None = None, progress: Progress = silent) -> RefinedModel:
        """Train the refined model."""
        found = search_designs(
            self.runs, self.signals, self.arx, seed, threads or default_threads(), progress
        )
        shared = (self.case_hash, self.signals, self.arx, found.widths)
        forecaster = replace(found.forecaster, fallback=self.arx["one step"].fallback)
        return RefinedModel("refined", seed, *shared, forecaster, found.design, found.trials)


def check_settings(method: str = "refined", **settings: Any) -> SwarmSettings:
    """Validate the settings for a method. The refined method takes only the seed."""
    if method not in _MODEL_TYPES:
        raise SettingError("method", f"cannot be '{method}'. Choose from: {listing(_MODEL_TYPES)}.")
    if method in SWARMS:
        return SwarmSettings(method=method, **settings)
    chosen = SwarmSettings(**settings)
    if idle := [name for name in settings if name != "seed"]:
        cause = "is a setting of the swarms, and the refined method chooses its own. "
        raise SettingError(idle[0], cause, Advice("Leave it out, or set {method} to pso-qi or pso."))
    return chosen


def train(
    recordings: Sequence[Recording],
    *,
    method: str = "refined",
    threads: int | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Predictor:
    """Learn to predict the outputs of the first recording from its inputs and outputs, on all the recordings.

    `settings` are `seed` and, for the swarms, the other fields of `SwarmSettings`. The result does not depend on
    `threads`.
    """
    chosen = check_settings(method, **settings)
    check_type(SupportsIndex | None, threads=threads)
    if threads is not None and threads < 1:
        raise SettingError("threads", f"must be at least 1, not {threads}.")
    with threadpool_limits(1):  # The last digits of a matrix product can depend on its threads.
        if method in SWARMS:
            return TrainingSet.prepare(recordings, chosen, progress).fit(chosen, threads, progress)
        cleaned = [without_spikes(recording) for recording in recordings]
        data = TrainingSet.prepare([recording for recording, _ in cleaned], chosen, progress)
        return replace(data.refine(chosen.seed, threads, progress), spikes=sum(n for _, n in cleaned))


def load_model(path: PathLike) -> Predictor:
    """Read a model from the file that `wam train` or `Predictor.save` wrote. Nothing in it is unpickled.

    Parameters
    ----------
    path
        The model's file.

    Returns
    -------
    Predictor
        The model, which predicts exactly as it did when it was saved.

    Examples
    --------
    >>> wam.train(wam.simulate("kundur", duration=25, amplitude=0.01)).save("saved.npz")
    >>> wam.load_model("saved.npz").method
    'refined'
    """
    return read_model(path, _restore)


def _restore(stored: StoredModel) -> Predictor:
    kind = RangeModel if RANGE_KEY in stored.settings else _MODEL_TYPES[stored.method]
    return kind.restore(stored)
