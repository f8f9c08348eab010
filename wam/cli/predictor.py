"""The commands that train a predictor and use it."""

from pathlib import Path
from typing import Annotated

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import AsJson, FileRate, Inputs, Outputs, Seed, split_names
from wam.files import check_output

commands = typer.Typer()

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `wam train` wrote.")]
RecordingFile = Annotated[Path, typer.Argument(metavar="RECORDING", help="CSV, Parquet or Excel.")]


@commands.command()
def train(
    recordings: Annotated[list[Path], typer.Argument(metavar="RECORDING...", help="CSV, Parquet or Excel.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model to write (.npz).")
    ],
    inputs: Inputs = None,
    outputs: Outputs = None,
    rate: FileRate = None,
    method: Annotated[str, typer.Option(metavar="pso-qi|pso", help="The swarm.")] = "pso-qi",
    iterations: Annotated[int, typer.Option(help="Iterations of step 1, on all weights.")] = 200,
    output_iterations: Annotated[int, typer.Option(help="Iterations of step 2, on each output.")] = 25,
    context: Annotated[
        str, typer.Option(metavar="carry|reset", help="Keep the hidden layer between samples, or zero it.")
    ] = "carry",
    bias: Annotated[bool, typer.Option("--bias", help="Give the network biases.")] = False,
    hidden: Annotated[int, typer.Option(help="Hidden units.")] = 15,
    seed: Seed = 0,
) -> None:
    """Train a recurrent network to predict the outputs one sample ahead."""
    from wam.identify.model_file import check_model_output

    check_model_output(output, recordings)
    with progress_bars() as progress:
        model = wam.train(
            recordings,
            inputs=split_names(inputs),
            outputs=split_names(outputs),
            rate=rate,
            progress=progress,
            method=method.lower(),
            iterations=iterations,
            output_iterations=output_iterations,
            context=context.lower(),
            bias=bias,
            hidden=hidden,
            seed=seed,
        )
    model.save(output)
    if model.signals.constant:
        note(f"Constant in training, so the model learnt nothing of: {', '.join(model.signals.constant)}.")
    shape, (first, second) = model.forecaster.shape, model.fitness
    say(f"Trained a network of {shape} units ({shape.weight_count} weights) by {model.label}.")
    say(f"Training MSE in scaled units: {first[-1]:.3g} after step 1, {second[-1]:.3g} after step 2.")
    say(f"Wrote {output}. Score it on another record with `wam evaluate`.")


@commands.command()
def predict(
    model: ModelFile,
    recording: RecordingFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="RECORDING", help="The predictions (.csv or .parquet).")
    ],
    steps: Annotated[int | None, typer.Option(min=1, help="Samples to look ahead. By default 1.")] = None,
    free_run: Annotated[bool, typer.Option("--free-run", help="Read outputs only to warm up.")] = False,
    inputs: Inputs = None,
    outputs: Outputs = None,
    rate: FileRate = None,
) -> None:
    """Predict a recording's outputs. The row at time t is the prediction for t; warm-up rows are empty."""
    from wam.recording import SUFFIXES

    if free_run and steps is not None:
        raise wam.WamError("Give --steps or --free-run, not both.")
    check_output(output, SUFFIXES, [model, recording])
    prediction = wam.predict(
        model,
        recording,
        steps=steps or 1,
        free_run=free_run,
        inputs=split_names(inputs),
        outputs=split_names(outputs),
        rate=rate,
    )
    prediction.save(output)
    say(f"Wrote {len(prediction)} rows to {output}.")


@commands.command()
def evaluate(
    model: ModelFile,
    recording: RecordingFile,
    inputs: Inputs = None,
    outputs: Outputs = None,
    rate: FileRate = None,
    as_json: AsJson = False,
) -> None:
    """Score a model beside repeating the last sample and a tuned linear (ARX) model."""
    result = wam.evaluate(
        model, recording, inputs=split_names(inputs), outputs=split_names(outputs), rate=rate
    )
    if as_json:
        print_json(result.to_dict())
        return
    say("\n".join(result.findings) + "\n")
    rows = []
    for horizon in result.horizons:
        for scores in zip(*(result.select(horizon, name) for name in result.predictors), strict=True):
            own = scores[0]
            errors = [f"{own.rmse:.2e} {own.unit}".strip(), _figure(own.scaled_mse)]
            rows.append([horizon, own.output, *errors, *(_figure(score.nmse) for score in scores)])
    baselines = [f"{name} NMSE" for name in result.predictors[1:]]
    print_table(["Horizon", "Output", "RMSE", "Scaled MSE", "NMSE", *baselines], rows, text_columns=2)
    say("\nNMSE is the MSE over the output's variance; scaled MSE is over the square of its training peak.")
    for text in result.notes:
        note(text)


def _figure(value: float) -> str:
    return {"nan": "-", "inf": "diverged"}.get(str(value), f"{value:#.3g}")


@commands.command()
def plot(
    recording: RecordingFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FIGURE", help="The figure (.png, .svg or .pdf).")
    ],
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Draw its predictions over the outputs.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="With --model, draw only the first S seconds.")
    ] = None,
    inputs: Inputs = None,
    outputs: Outputs = None,
    rate: FileRate = None,
) -> None:
    """Draw a recording, or a model's predictions of it after each step of learning."""
    from wam.plot.style import SUFFIXES, save_figure

    check_output(output, SUFFIXES, [recording, model])
    chosen_inputs, chosen_outputs = split_names(inputs), split_names(outputs)
    if model is not None:
        from wam.api.predictor import plot_predictions

        figure = plot_predictions(
            model, recording, inputs=chosen_inputs, outputs=chosen_outputs, rate=rate, seconds=seconds
        )
    elif seconds is None:
        figure = wam.read_recording(recording, rate=rate, inputs=chosen_inputs, outputs=chosen_outputs).plot()
    else:
        raise wam.WamError("--seconds applies to a model's predictions. Add --model, or leave it out.")
    save_figure(figure, output)
    say(f"Wrote {output}.")
