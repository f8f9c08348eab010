"""Actual against predicted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from wam.arrays import Floats
from wam.errors import WamError
from wam.plot.style import DASHES, INK, WIDTH_INCHES, literal, series, styled

if TYPE_CHECKING:
    from wam.identify import Predictor
    from wam.recording import Recording

MOST_OUTPUTS = 24


@styled
def plot_predictions(
    models: Sequence[Predictor],
    recording: Recording,
    *,
    outputs: Sequence[str] | None = None,
    seconds: float | None = None,
    title: str = "Actual and predicted, one step ahead",
    time_label: str = "Time (s)",
) -> Figure:
    """A row for each output and a column for each stage of training, such as step 1 and step 2.

    `seconds` draws only the start of the record. The errors in the titles are always those of all of it.
    """
    names = outputs or [channel.name for channel in models[0].signals.outputs]
    if len(names) > MOST_OUTPUTS:
        raise WamError(
            f"{len(names)} outputs do not fit a figure. Choose up to {MOST_OUTPUTS} with --outputs."
        )
    if seconds is not None and not seconds > 0:
        raise WamError(f"--seconds must be above 0, not {seconds:g}.")
    stages = list(dict.fromkeys(stage for model in models for stage in model.stages()))
    predictions = [{stage: then.predict(recording) for stage, then in m.stages().items()} for m in models]
    time = recording.time
    shown = slice(None if seconds is None else np.searchsorted(time, time[0] + seconds, side="right"))
    gaps = [segment.start for segment in recording.segments[1:] if segment.start < len(time[shown])]

    def broken(values: Floats) -> Floats:
        """The samples to draw, with a hole wherever the record has a gap."""
        return np.insert(values[shown], gaps, np.nan)

    figure = Figure(figsize=(WIDTH_INCHES, 1.1 + 1.75 * len(names)))
    grid = figure.subplots(len(names), len(stages), sharex=True, sharey="row", squeeze=False)
    for name, row in zip(names, grid, strict=True):
        actual, unit = recording[name], recording.channel(name).unit
        row[0].set_ylabel(literal(f"{name} ({unit})" if unit else name))
        for stage, axes in zip(stages, row, strict=True):
            axes.plot(broken(time), broken(actual), color=INK, linewidth=0.9, label="Actual")
            errors = []
            for index, (model, staged) in enumerate(zip(models, predictions, strict=True)):
                if stage in staged:
                    predicted = staged[stage][name]
                    look = series(index) | {"linestyle": DASHES[1 + index % (len(DASHES) - 1)]}
                    axes.plot(broken(time), broken(predicted), label=f"Predicted by {model.label}", **look)
                    rmse = np.sqrt(np.nanmean((predicted - actual) ** 2))
                    errors.append(f"{model.label if len(models) > 1 else ''} {rmse:#.3g} {unit}".strip())
            axes.set_title(literal(f"After {stage}, RMSE: {', '.join(errors)}"), fontsize=9)
            axes.margins(x=0)
    for axes in grid[-1]:
        axes.set_xlabel(time_label)
    figure.suptitle(literal(title))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=1 + len(models))
    return figure
