"""Training, predicting and scoring, from paths, DataFrames or the objects themselves."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, SupportsFloat, TypeAlias

from wam import identify
from wam.core.errors import Advice, SettingError, check_type, listing
from wam.core.files import PathLike
from wam.core.late_imports import Figure, pd
from wam.core.progress import Progress, silent
from wam.identify import Evaluation, Predictor, SwarmSettings, load_model
from wam.identify.predictor import BAND_ENDINGS
from wam.identify.training import check_settings
from wam.pmu import read_recording
from wam.recording import Recording

__all__ = ["evaluate", "load_model", "plot_model", "predict", "train"]

Source: TypeAlias = "PathLike | pd.DataFrame | Recording"
Names: TypeAlias = Sequence[str] | None
Span: TypeAlias = Sequence[float] | float | None

PLOTS = ("predictions", "stages", "horizons", "spectra")

_SAMPLES_DRAWN = 300
_LOADING = ("dyr", "areas", "load_model", "overrides", "net_user_models")
_RANGES = ("transfer", "outages", "amplitude", "signals", "ambient", "noise", "points")


def train(
    recordings: Source | Sequence[Source] | None = None,
    *,
    case: PathLike | None = None,
    dyr: PathLike | None = None,
    areas: tuple[int | str, int | str] | None = None,
    load_model: str | None = None,
    overrides: Sequence[str] | Mapping[str, float] | None = None,
    net_user_models: bool = False,
    transfer: Span = None,
    outages: Names = None,
    amplitude: Span = None,
    signals: Names = None,
    ambient: Span = None,
    noise: Span = None,
    points: int | None = None,
    inputs: Names = None,
    outputs: Names = None,
    rate: float | None = None,
    method: str = "refined",
    seed: int = 0,
    threads: int | None = None,
    iterations: int | None = None,
    output_iterations: int | None = None,
    hidden: int | None = None,
    context: str | None = None,
    bias: bool | None = None,
    particles: int | None = None,
    recurrences: int | None = None,
    scaling: str | None = None,
    start_range: float | None = None,
    speed_limit: float | None = None,
    warmup: int | None = None,
    progress: Progress = silent,
) -> Predictor:
    """Train a model that predicts a system's outputs from its inputs and past outputs.

    Give either recordings or a case. From a case, wam simulates its own training set over the whole operating
    range, and the settings from `dyr` to `points` apply. Each range is a lowest and a highest value, or one value.

    The default method tunes itself. The settings from `iterations` to `warmup` belong to the particle swarms,
    and the default method refuses them.

    Parameters
    ----------
    recordings
        A file's path, a DataFrame or a recording, or a list of them. For any other reading option (`start`,
        `end`, `resample`, `time_column` and so on), pass the result of `wam.read_recording(...)`.
    case
        `"kundur"` or the path of a case file. The model predicts every machine's speed from the probing.
    dyr, areas, load_model, overrides, net_user_models
        As in `load_case`.
    transfer
        The range of transfers in MW. By default, 0.25 to 1.5 times the case's own, if it has a pair of areas.
    outages
        The lines to take out one at a time, as in `["7-8:1"]`, or `[]` for none. By default, all whose loss
        leaves the network whole.
    amplitude
        The range of the probing's peak in pu. By default 0.005 to 0.06, halved until the case survives it.
    signals
        The kinds of probing. By default `"prbs"`, `"multisine"` and `"chirp"`.
    ambient
        The range of load noise, as a share of each load. By default 0 to 0.012, halved in the same way.
    noise
        The range of measurement noise, as a share of each channel's deviation. By default 0 to 0.06.
    points
        How many operating points to simulate, with 12 records at each. By default 40, or fewer in a large grid.
    inputs, outputs
        Channels by name, pattern or kind, as in `read_recording`.
    rate
        Samples a second, for a file with no time column, or for a case, where it is 10 by default.
    method
        `"refined"` is a linear model plus recurrent networks. `"pso-qi"` and `"pso"` are the simultaneous
        recurrent network of Luitel and Venayagamoorthy, trained by a particle swarm with or without quantum
        infusion.
    seed
        The same seed gives the same model.
    threads
        How many threads to use. By default, one for each core. The model does not depend on it.
    iterations
        Iterations of step 1, which searches all the weights. By default 200.
    output_iterations
        Iterations of step 2, which searches each output's own weights. By default 25.
    hidden
        The number of hidden units. By default 15.
    context
        `"carry"` (the default) keeps the hidden layer from one sample to the next, and `"reset"` zeroes it.
    bias
        Give both layers biases. By default they have none.
    particles
        The size of the swarm. By default 30.
    recurrences
        How many times the hidden layer is iterated for each sample. By default 3.
    scaling
        `"deviation"` (the default) centres each channel and gives it a standard deviation of 0.25. `"peak"`
        divides it by its largest magnitude.
    start_range
        Particles start within ± this of zero, and in step 2 of step 1's weights. By default 0.1.
    speed_limit
        The most that a weight moves in one iteration. By default 0.05.
    warmup
        Samples read at the start of each run before predictions count. By default 5.
    progress
        Called with a label, the work done and the total, as training goes on.

    Returns
    -------
    Predictor
        The trained model. Its `save` writes it to a file. One from a case has an `operating_range`.

    Examples
    --------
    >>> recording = wam.simulate("kundur", duration=25, amplitude=0.01)
    >>> model = wam.train(recording)
    >>> model.method
    'refined'
    >>> wam.train(recording, method="pso-qi", iterations=5).label
    'PSO-QI'
    """
    arguments = locals()  # Each field of `SwarmSettings` is an argument. None stands for its default.
    settings = {f.name: arguments[f.name] for f in fields(SwarmSettings) if arguments[f.name] is not None}
    settings |= {"method": method, "seed": seed}
    if case is not None:
        return _train_on_case(arguments, settings)
    if recordings is None:
        raise SettingError("case", "give this, or a recording to train on.")
    if idle := [
        name for name in _LOADING + _RANGES if arguments[name] is not None and arguments[name] is not False
    ]:
        raise SettingError(idle[0], Advice("applies to training on a case. Give {case}, or leave it out."))
    if isinstance(recordings, str) or not isinstance(recordings, Sequence):
        recordings = [recordings]
    read = [read_recording(source, rate=rate, inputs=inputs, outputs=outputs) for source in recordings]
    return identify.train(read, threads=threads, progress=progress, **settings)


def _train_on_case(arguments: dict[str, Any], settings: dict[str, Any]) -> Predictor:
    from wam.api.training_set import AskedRange, simulate_training_set
    from wam.grid import load_case
    from wam.identify.range_training import train_over_range

    if arguments["recordings"] is not None:
        raise SettingError("case", "give this or recordings, not both.")
    if idle := [name for name in ("inputs", "outputs") if arguments[name] is not None]:
        raise SettingError(idle[0], "a model of a case has all its probing and speeds. Leave it out.")
    seed, progress = check_settings(**settings).seed, arguments["progress"]
    if arguments["method"] != "refined":
        raise SettingError("method", "only the refined method trains on a case. Give a swarm a recording.")
    load = partial(load_case, arguments["case"], **{name: arguments[name] for name in _LOADING})
    asked = AskedRange(**{name: arguments[name] for name in _RANGES})
    made = simulate_training_set(load, asked, arguments["rate"], seed, progress)
    return train_over_range(made.points, made.operating_range, made.case_hash, seed, progress)


def predict(
    model: PathLike | Predictor,
    recording: Source,
    *,
    steps: int = 1,
    free_run: bool = False,
    adapt: bool = False,
    band: bool = False,
    inputs: Names = None,
    outputs: Names = None,
    rate: float | None = None,
) -> Recording:
    """Predict a recording's outputs some samples ahead, or in free run.

    Parameters
    ----------
    model
        A trained model, or the path of its file.
    recording
        A file's path, a DataFrame or a recording. For any other reading option (`start`, `end`, `resample`,
        `time_column` and so on), pass the result of `wam.read_recording(...)`.
    steps
        How many samples ahead to predict. The coming inputs are taken as known.
    free_run
        Use the measured outputs only to warm up, and predict the rest from the inputs alone.
    adapt
        Go on learning from past samples, to follow a moving operating point. Only the refined method can.
    band
        Add the channels `NAME_low` and `NAME_high`, which are the ends of the 95% band.
    inputs
        The recording's inputs. The model finds its channels by name, so these must be its own.
    outputs
        The model's outputs to report. By default, all of them.
    rate
        Samples a second, for a file with no time column.

    Returns
    -------
    Recording
        The row at time t is the prediction for t. The warm-up rows, at the start and after each gap, are NaN.
        If the record is unlike the training data, `origin["outside_training"]` says how.

    Examples
    --------
    >>> recording = wam.simulate("kundur", duration=25, amplitude=0.01)
    >>> model = wam.train(recording)
    >>> wam.predict(model, recording, steps=10, band=True, outputs=["dw_G1"]).names
    ('dw_G1', 'dw_G1_low', 'dw_G1_high')
    """
    model, recording, names = _open(model, recording, inputs, outputs, rate)
    prediction = model.predict(recording, steps, free_run=free_run, adapt=adapt, band=band)
    if band:
        names = [name + ending for name in names for ending in ("", *BAND_ENDINGS)]
    return replace(prediction, values=prediction.take(names), channels=tuple(map(prediction.channel, names)))


def evaluate(
    model: PathLike | Predictor,
    recording: Source,
    *,
    adapt: bool = False,
    inputs: Names = None,
    outputs: Names = None,
    rate: float | None = None,
) -> Evaluation:
    """Score a model beside two baselines: repeating the last sample, and a tuned linear (ARX) model.

    Parameters
    ----------
    model
        A trained model, or the path of its file.
    recording
        A file's path, a DataFrame or a recording. For any other reading option (`start`, `end`, `resample`,
        `time_column` and so on), pass the result of `wam.read_recording(...)`.
    adapt
        Let the model and the ARX baseline go on learning from past samples, except in free run.
    inputs
        The recording's inputs. The model finds its channels by name, so these must be its own.
    outputs
        The model's outputs to report. By default, all of them.
    rate
        Samples a second, for a file with no time column.

    Returns
    -------
    Evaluation
        Each output's errors one step ahead, 1 s ahead and in free run, with the findings in words.

    Examples
    --------
    >>> recording = wam.simulate("kundur", duration=25, amplitude=0.01)
    >>> model = wam.train(recording)
    >>> scores = wam.evaluate(model, wam.simulate("kundur", duration=25, amplitude=0.01, seed=1))
    >>> scores.mean("nmse") < scores.mean("nmse", predictor="Repeat last")
    True
    """
    model, recording, names = _open(model, recording, inputs, outputs, rate)
    evaluation = identify.evaluate(model, recording, adapt=adapt)
    return replace(evaluation, scores=tuple(score for score in evaluation.scores if score.output in names))


def plot_model(
    model: PathLike | Predictor,
    recording: Source,
    kind: str | None = None,
    *,
    steps: int = 1,
    free_run: bool = False,
    adapt: bool = False,
    start: float = 0,
    seconds: float | None = None,
    inputs: Names = None,
    outputs: Names = None,
    rate: float | None = None,
) -> Figure:
    """Draw a model's predictions of a recording, or their errors.

    Parameters
    ----------
    model
        A trained model, or the path of its file.
    recording
        A file's path, a DataFrame or a recording. For any other reading option (`start`, `end`, `resample`,
        `time_column` and so on), pass the result of `wam.read_recording(...)`.
    kind
        `"predictions"` with their band, `"stages"` for the predictions after each step of training,
        `"horizons"` for the error against the horizon, or `"spectra"` for the spectra of the errors. The
        default is `"stages"` for a swarm's model one step ahead, and otherwise `"predictions"`.
    steps
        How many samples ahead to predict. The coming inputs are taken as known.
    free_run
        Use the measured outputs only to warm up, and predict the rest from the inputs alone.
    adapt
        Go on learning from past samples, to follow a moving operating point. Only the refined method can.
    start
        The time at which the drawing of predictions starts, in seconds.
    seconds
        How many seconds of predictions to draw. By default, 300 samples.
    inputs
        The recording's inputs. The model finds its channels by name, so these must be its own.
    outputs
        The model's outputs to report. By default, all of them.
    rate
        Samples a second, for a file with no time column.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet shown or saved.

    Examples
    --------
    >>> recording = wam.simulate("kundur", duration=25, amplitude=0.01)
    >>> model = wam.train(recording)
    >>> figure = wam.plot_model(model, recording, "horizons")
    """
    from wam.identify.diagnostics import error_by_horizon, residual_spectra
    from wam.plot import diagnostics, predictions

    check_type(SupportsFloat, start=start)
    check_type(SupportsFloat | None, seconds=seconds)
    model, recording, names = _open(model, recording, inputs, outputs, rate)
    given = {"steps": steps != 1, "free_run": free_run, "adapt": adapt}
    if kind is None:
        staged = len(model.stages()) > 1 and len(names) <= predictions.MOST_OUTPUTS
        kind = "stages" if staged and not any(given.values()) else "predictions"
    if kind not in PLOTS:
        raise SettingError("kind", f"cannot be '{kind}'. Choose from: {listing(PLOTS)}.")
    given |= {"start": start != 0, "seconds": seconds is not None}
    unused = {
        "stages": ("steps", "free_run", "adapt"),
        "horizons": ("steps", "free_run", "start", "seconds"),
        "spectra": ("start", "seconds"),
    }
    if clash := [option for option in unused.get(kind, ()) if given[option]]:
        raise SettingError(clash[0], f"does not apply to a plot of the {kind}. Leave it out.")
    if kind == "horizons":
        return diagnostics.plot_horizons(error_by_horizon(model, recording, adapt), names, adapt)
    if kind == "spectra":
        spectra = residual_spectra(model, recording, steps, free_run=free_run, adapt=adapt)
        mode = predictions.describe_mode(None if free_run else steps, recording.rate_hz, adapt)
        return diagnostics.plot_spectra(spectra, names, mode)
    if seconds is None:
        seconds = (_SAMPLES_DRAWN + steps) / recording.rate_hz
    if kind == "stages":
        return predictions.plot_predictions([model], recording, outputs=names, start=start, seconds=seconds)
    prediction = model.predict(recording, steps, free_run=free_run, adapt=adapt, band=True)
    return predictions.plot_band(prediction, recording, outputs=names, start=start, seconds=seconds)


def _open(
    model: PathLike | Predictor, source: Source, inputs: Names, outputs: Names, rate: float | None
) -> tuple[Predictor, Recording, list[str]]:
    """Open the model and the recording, and choose the outputs to report."""
    check_type(os.PathLike | str | Predictor, model=model)
    model = model if isinstance(model, Predictor) else load_model(model)
    recording = read_recording(source, rate=rate, inputs=inputs, outputs=outputs)
    recording.take(model.signals.names)  # Names every missing channel at once.
    known = {recording.channel(channel.name).name: channel for channel in model.signals.channels}
    own_inputs = [name for name, channel in known.items() if channel.role == "input"]
    own_outputs = [name for name in known if name not in own_inputs]
    if inputs is not None and set(recording.inputs) != set(own_inputs):
        known_inputs = listing(own_inputs) or "none"
        raise SettingError("inputs", f"the model's inputs are: {known_inputs}. Name those, or leave it out.")
    chosen = own_outputs if outputs is None else recording.outputs
    if not chosen or not set(chosen) <= set(own_outputs):
        raise SettingError("outputs", f"the model's outputs are: {listing(own_outputs)}. Choose from those.")
    return model, recording, [known[name].name for name in chosen]
