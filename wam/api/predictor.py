"""Training, predicting and scoring, from paths, DataFrames or the objects themselves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from wam import identify
from wam.errors import WamError, listing
from wam.files import PathLike
from wam.identify import Evaluation, Predictor, SwarmModel, load_model
from wam.pmu import read_recording
from wam.progress import Progress, silent
from wam.recording import Recording

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

__all__ = ["evaluate", "load_model", "plot_predictions", "predict", "train"]

Source: TypeAlias = "PathLike | pd.DataFrame | Recording"
Names: TypeAlias = Sequence[str] | None


def train(
    recordings: Source | Sequence[Source],
    *,
    inputs: Names = None,
    outputs: Names = None,
    rate: float | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> SwarmModel:
    """Train a predictor on one recording or several.

    `settings` are `threads` and the fields of `wam.identify.Settings`: `method`, `iterations`, `context`,
    `bias`, `seed` and others.
    """
    sources = (
        recordings if isinstance(recordings, Sequence) and not isinstance(recordings, str) else [recordings]
    )
    read = [read_recording(source, rate=rate, inputs=inputs, outputs=outputs) for source in sources]
    return identify.train(read, progress=progress, **settings)


def predict(
    model: PathLike | Predictor,
    recording: Source,
    *,
    steps: int = 1,
    free_run: bool = False,
    inputs: Names = None,
    outputs: Names = None,
    rate: float | None = None,
) -> Recording:
    """Predict a recording's outputs `steps` samples ahead, or in free run. `outputs` keeps only some."""
    model, recording, names = _open(model, recording, inputs, outputs, rate)
    prediction = model.predict(recording, steps, free_run=free_run)
    return replace(prediction, values=prediction.take(names), channels=tuple(map(prediction.channel, names)))


def evaluate(
    model: PathLike | Predictor,
    recording: Source,
    *,
    inputs: Names = None,
    outputs: Names = None,
    rate: float | None = None,
) -> Evaluation:
    """Score a model on a recording beside the baselines. `outputs` keeps only some."""
    model, recording, names = _open(model, recording, inputs, outputs, rate)
    evaluation = identify.evaluate(model, recording)
    return replace(evaluation, scores=tuple(score for score in evaluation.scores if score.output in names))


def plot_predictions(
    model: PathLike | Predictor,
    recording: Source,
    *,
    inputs: Names = None,
    outputs: Names = None,
    rate: float | None = None,
    seconds: float | None = None,
) -> Figure:
    """Draw actual against predicted after each stage of training, for the record or its first `seconds`."""
    from wam.plot import predictions

    model, recording, names = _open(model, recording, inputs, outputs, rate)
    return predictions.plot_predictions([model], recording, outputs=names, seconds=seconds)


def _open(
    model: PathLike | Predictor, source: Source, inputs: Names, outputs: Names, rate: float | None
) -> tuple[Predictor, Recording, list[str]]:
    """The model, the recording and the outputs to report. A model finds its own channels by name."""
    model = model if isinstance(model, Predictor) else load_model(model)
    recording = read_recording(source, rate=rate, inputs=inputs, outputs=outputs)
    recording.take(model.signals.names)  # Names every missing channel at once.
    known = {recording.channel(channel.name).name: channel for channel in model.signals.channels}
    own_inputs = [name for name, channel in known.items() if channel.role == "input"]
    own_outputs = [name for name in known if name not in own_inputs]
    if inputs is not None and set(recording.inputs) != set(own_inputs):
        raise WamError(
            f"The model's inputs are: {listing(own_inputs) or 'none'}. Name those, or leave out --inputs."
        )
    chosen = own_outputs if outputs is None else recording.outputs
    if not chosen or not set(chosen) <= set(own_outputs):
        raise WamError(f"The model's outputs are: {listing(own_outputs)}. Choose --outputs from those.")
    return model, recording, [known[name].name for name in chosen]
