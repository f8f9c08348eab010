"""The commands that train a predictor and use it."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import (
    AsJson,
    Inputs,
    Outputs,
    Overrides,
    Seed,
    forward,
    output_option,
    split_areas,
    split_names,
)
from wam.cli.reading import FORMATS, Reading, RecordingFile, reads_recordings
from wam.core.errors import SettingError
from wam.core.files import check_output

commands = typer.Typer()

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `wam train` wrote.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Samples to look ahead. By default 1.")]
FreeRun = Annotated[bool, typer.Option("--free-run", help="Read outputs only to warm up.")]
Adapt = Annotated[bool, typer.Option("--adapt", help="Go on learning, from past samples only.")]


def _for_swarms(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="For pso-qi and pso only")


def _for_cases(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Training on a case")


@commands.command()
@reads_recordings
def train(
    reading: Reading,
    output: Annotated[Path, output_option("MODEL", "The model to write (.npz).")],
    recordings: Annotated[list[Path] | None, typer.Argument(metavar="[RECORDING]...", help=FORMATS)] = None,
    case: Annotated[
        str | None, _for_cases("CASE", "Simulate the training set: kundur, or a case file.", "--case")
    ] = None,
    dyr: Annotated[Path | None, _for_cases("FILE", "The PSS/E dynamic data of a raw file.")] = None,
    areas: Annotated[
        str | None, _for_cases("FROM,TO", "The transfer's two areas, by number or name.")
    ] = None,
    load_model: Annotated[
        str | None, _for_cases("P[,Q]", "Loads hold constant impedance, current or power.")
    ] = None,
    overrides: Overrides = None,
    net_user_models: Annotated[
        bool, _for_cases(None, "Make each generator with a user model a negative load.", "--net-user-models")
    ] = False,
    transfer: Annotated[
        str | None, _for_cases("LOW,HIGH", "In MW. By default 0.25 to 1.5 times the case's own.")
    ] = None,
    outage: Annotated[
        list[str] | None,
        _for_cases("FROM-TO[:CKT]|none", "A line that may be out. Repeatable. By default, any."),
    ] = None,
    amplitude: Annotated[str | None, _for_cases("LOW,HIGH", "Probing in pu. By default 0.005,0.06.")] = None,
    signals: Annotated[
        str | None, _for_cases("A,B", "By default prbs,multisine,chirp.", "--signals", "--signal")
    ] = None,
    ambient: Annotated[str | None, _for_cases("LOW,HIGH", "Load noise. By default 0,0.012.")] = None,
    noise: Annotated[str | None, _for_cases("LOW,HIGH", "Measurement noise. By default 0,0.06.")] = None,
    points: Annotated[
        int | None, _for_cases("N", "Operating points. By default 40, or fewer in a large grid.")
    ] = None,
    inputs: Inputs = None,
    outputs: Outputs = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="refined|pso-qi|pso", help="The model that tunes itself, or the paper's swarms."
        ),
    ] = "refined",
    iterations: Annotated[
        int | None, _for_swarms("Iterations of step 1, on all weights. By default 200.")
    ] = None,
    output_iterations: Annotated[
        int | None, _for_swarms("Iterations of step 2, on each output. By default 25.")
    ] = None,
    context: Annotated[
        str | None,
        _for_swarms(
            "Keep the hidden layer between samples (the default), or zero it.", metavar="carry|reset"
        ),
    ] = None,
    bias: Annotated[bool | None, _for_swarms("Give the network biases.", "--bias")] = None,
    hidden: Annotated[int | None, _for_swarms("Hidden units. By default 15.")] = None,
    seed: Seed = 0,
) -> None:
    """Train a model to predict the outputs from the inputs and past outputs, on recordings or on a case."""
    from wam.identify.model_file import check_model_output

    check_model_output(output, [*(recordings or ()), *(file for file in (case, dyr) if file)])
    spans = {"transfer": transfer, "amplitude": amplitude, "ambient": ambient, "noise": noise}
    given: dict[str, Any] = {name: _span(name, text) for name, text in spans.items()}
    given |= {"areas": split_areas(areas), "signals": split_names(signals), "recordings": recordings or None}
    given["outages"] = [line for line in outage if line.lower() != "none"] if outage else None
    if case is not None:
        replace(reading, rate=None).refuse("--case simulates its own")
        given["rate"] = reading.rate
    elif recordings:
        read = [reading.recording(path, inputs, outputs) for path in recordings]
        given |= {"recordings": read, "inputs": None, "outputs": None}
    with progress_bars() as progress:
        method, context = method.lower(), context and context.lower()
        model = forward(wam.train, locals(), **given)
    model.save(output)
    if model.signals.constant:
        note(f"Constant in training, so the model learnt nothing of: {', '.join(model.signals.constant)}.")
    if spikes := getattr(model, "spikes", 0):
        note(f"Wild samples (spikes) left out of training: {spikes}.")
    say(f"Trained {model.summary}.")
    if found := getattr(model, "operating_range", None):
        say(f"Its range: {found}.")
        if found.skipped:
            note(f"Skipped {found.skipped} draws that were unstable or had no solution.")
    say(f"Wrote {output}. Score it on another record with `wam evaluate`.")


def _span(name: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(end) for end in text.split(",")]
    except ValueError as error:
        raise SettingError(name, f"give LOW,HIGH or one number, not '{text}'.") from error


@commands.command()
@reads_recordings
def predict(
    reading: Reading,
    model: ModelFile,
    recording: RecordingFile,
    output: Annotated[Path, output_option("RECORDING", "The predictions (.csv or .parquet).")],
    steps: Steps = None,
    free_run: FreeRun = False,
    adapt: Adapt = False,
    band: Annotated[bool, typer.Option("--band", help="Add the 95% band: NAME_low and NAME_high.")] = False,
    inputs: Inputs = None,
    outputs: Outputs = None,
) -> None:
    """Predict a recording's outputs. The row at time t is the prediction for t; warm-up rows are empty."""
    from wam.recording import SUFFIXES

    check_output(output, SUFFIXES, [model, recording])
    predictor, record = wam.load_model(model), reading.recording(recording, inputs, outputs)
    steps = _steps(steps, free_run)
    prediction = forward(wam.predict, locals(), model=predictor, recording=record)
    prediction.save(output)
    for text in prediction.origin.get("outside_training", ()):
        note(text)
    say(f"Wrote {len(prediction)} rows to {output}.")


def _steps(steps: int | None, free_run: bool) -> int:
    if free_run and steps is not None:
        raise SettingError("steps", "give this or --free-run, not both.")
    return steps or 1


@commands.command()
@reads_recordings
def evaluate(
    reading: Reading,
    model: ModelFile,
    recording: RecordingFile,
    adapt: Adapt = False,
    output: Annotated[
        Path | None, output_option("FIGURE", "Also draw the scores (.png, .svg or .pdf).")
    ] = None,
    inputs: Inputs = None,
    outputs: Outputs = None,
    as_json: AsJson = False,
) -> None:
    """Score a model beside repeating the last sample and a tuned linear (ARX) model."""
    if output is not None:
        from wam.plot.style import SUFFIXES, save_figure

        check_output(output, SUFFIXES, [model, recording])
    predictor, record = wam.load_model(model), reading.recording(recording, inputs, outputs)
    result = forward(wam.evaluate, locals(), model=predictor, recording=record)
    if output is not None:
        save_figure(result.plot(), output)
        note(f"Wrote {output}.")
    if as_json:
        print_json(result.to_dict())
        return
    for horizon in result.horizons:
        _print_scores(result, horizon)
    say("NMSE is the MSE over the output's variance; scaled MSE is over the square of its training peak.\n")
    say("\n".join(result.findings + result.outside_training))
    for text in result.notes:
        note(text)


def _print_scores(result: "wam.Evaluation", horizon: str) -> None:
    rows = []
    for scores in zip(*(result.select(horizon, name) for name in result.predictors), strict=True):
        own = scores[0]
        errors = [f"{own.rmse:.2e} {own.unit}".strip(), _figure(own.scaled_mse)]
        rows.append([own.output, *errors, *(_figure(score.nmse) for score in scores), _share(own.coverage)])
    if len(rows) > 1:
        nmse = (result.mean("nmse", horizon, name) for name in result.predictors)
        means = [result.mean("scaled_mse", horizon), *nmse]
        rows.append(["Mean", "", *map(_figure, means), _share(result.mean("coverage", horizon))])
    baselines = [f"{name} NMSE" for name in result.predictors[1:]]
    print_table([horizon.capitalize(), "RMSE", "Scaled MSE", "NMSE", *baselines, "In 95% band"], rows)
    say()


def _figure(value: float) -> str:
    return {"nan": "-", "inf": "diverged"}.get(str(value), f"{value:#.3g}")


def _share(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.1%}"


@commands.command()
@reads_recordings
def plot(
    reading: Reading,
    recording: RecordingFile,
    output: Annotated[Path, output_option("FIGURE", "The figure (.png, .svg or .pdf).")],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Draw how it predicts the outputs.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="predictions (with their band), stages (a swarm's two steps of learning), "
            "horizons (error against the horizon) or spectra (of the errors).",
        ),
    ] = None,
    steps: Steps = None,
    free_run: FreeRun = False,
    adapt: Adapt = False,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="Draw S seconds of predictions. By default 300 samples.")
    ] = None,
    inputs: Inputs = None,
    outputs: Outputs = None,
) -> None:
    """Draw a recording, or a model's predictions of it and their errors."""
    from wam.plot.style import SUFFIXES, save_figure
    from wam.tables.numbers import readings

    check_output(output, SUFFIXES, [recording, model])
    if model is not None:
        kind, start = kind and kind.lower(), 0.0
        over_time = kind not in ("horizons", "spectra")
        if over_time and reading.start and (seconds_in := readings(reading.start)):
            # The model warms up on what comes before, so only the drawing starts there.
            reading, start = replace(reading, start=None), seconds_in.get(".", 0.0)
        predictor, record = wam.load_model(model), reading.recording(recording, inputs, outputs)
        steps = _steps(steps, free_run)
        seconds = math.inf if seconds is None and reading.end and over_time else seconds
        figure = forward(wam.plot_model, locals(), model=predictor, recording=record)
    else:
        options = {"kind": kind, "steps": steps, "free_run": free_run or None, "adapt": adapt or None}
        for name, value in (options | {"seconds": seconds}).items():
            if value is not None:
                raise SettingError(name, "applies to a model's predictions. Add --model, or leave it out.")
        figure = reading.recording(recording, inputs, outputs).plot()
    save_figure(figure, output)
    say(f"Wrote {output}.")
