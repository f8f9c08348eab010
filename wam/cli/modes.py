"""The command that finds oscillation modes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import AsJson, Inputs, forward
from wam.cli.reading import Reading, reads_recordings
from wam.core.files import check_output

if TYPE_CHECKING:
    from wam.modes import EstimatedMode

commands = typer.Typer()

_METHODS = {
    "probing": "the response to probing",
    "ambient": "ambient data",
    "ringdown": "a ringdown",
    "model": "the model, linearised about its training mean",
}


@commands.command()
@reads_recordings
def modes(
    reading: Reading,
    source: Annotated[Path, typer.Argument(metavar="RECORDING|MODEL", help="A model's name ends in .npz.")],
    figure: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FIGURE", help="Draw the spectrum, shapes and damping over time."
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="probing, ringdown or ambient. By default, as the data suggest."),
    ] = None,
    window: Annotated[
        float | None, typer.Option(metavar="S", help="Track the modes over windows this long. 0 for none.")
    ] = None,
    inputs: Inputs = None,
    outputs: Annotated[
        str | None, typer.Option(metavar="C,D", help="By default, the speeds or else the frequencies.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the frequency, damping and shape of each mode, and any sustained or growing oscillation."""
    if figure:
        from wam.plot.style import SUFFIXES, save_figure

        check_output(figure, SUFFIXES, [source])
    is_model = source.suffix.lower() == ".npz"
    if is_model:
        reading.refuse("this is a model")
    read = source if is_model else reading.recording(source, inputs, outputs)
    with progress_bars() as progress:
        result = forward(wam.estimate_modes, locals(), source=read)
    if figure:
        save_figure(result.plot(), figure)
        note(f"Wrote {figure}.")
    if as_json:
        print_json(result.to_dict())
    else:
        _print_modes(result)


def _print_modes(result: "wam.Modes") -> None:
    span = f", {result.span[0]:.1f} to {result.span[1]:.1f} s" if result.span else ""
    count = len(result.channels)
    origin = f"{len(result.ringdowns)} ringdowns" if len(result.ringdowns) > 1 else _METHODS[result.method]
    say(f"{result.source}: from {origin}{span}, on {count} channel{'s' * (count > 1)}.\n")
    if result.modes:
        cells = [_cells(mode) for mode in result.modes]
        headings = [heading for heading in cells[0] if any(row[heading] for row in cells)]
        print_table(headings, [[row[heading] for heading in headings] for row in cells])
    else:
        say("No mode stands out from the noise.")
    if result.nonlinear:
        say("\nThe response is nonlinear: the probing drove controls to their limits.")
        if any(mode.small_signal for mode in result.modes):
            say("Damping is that of small swings. Large-signal is the damping at this record's swings.")
        if not all(mode.small_signal for mode in result.modes):
            say("For the small-signal damping of a mode marked large-signal, probe more gently.")
    if len(result.ringdowns) > 1:
        say("")
        for start, stop, found in result.ringdowns:
            figures = ", ".join(f"{mode.frequency_hz:.3f} Hz at {mode.damping_ratio:z.1%}" for mode in found)
            say(f"Ringdown from {start:.1f} to {stop:.1f} s: {figures}.")
    for each in result.oscillations:
        end = "the end" if each.end is None else f"{each.end:.0f} s"
        size = f"{each.amplitude:.2g} {result.unit}".strip()
        growth = f", with {each.damping_ratio:.1%} damping" if each.growing else ""
        say(
            f"\n{'Growing' if each.growing else 'Sustained'} oscillation at {each.frequency_hz:.3f} Hz "
            f"from {each.start:.0f} s to {end}{growth}, strongest at {each.channel} (±{size})."
        )
    if any(mode.sustained for mode in result.modes):
        say("If a mode marked sustained is forced, its damping says nothing about the grid's own.")


def _cells(mode: "EstimatedMode") -> dict[str, str]:
    """Return a mode's row by heading. A column that is empty for every mode is not printed."""
    notes = {"sustained": mode.sustained, "growing": mode.growing, "large-signal": not mode.small_signal}
    large = mode.large_signal_damping
    return {
        "Mode": mode.describe(),
        "Hz": f"{mode.frequency_hz:.3f}",
        "Damping": f"{mode.damping_ratio:z.1%}",
        "95% interval": " to ".join(f"{end:z.1%}" for end in mode.damping_interval or ()) or "–",
        "Large-signal": "" if large is None else f"{large:z.1%}",
        "Note": ", ".join(word for word, applies in notes.items() if applies),
    }
