"""The command that says where an oscillation or an event came from."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import AsJson, Dyr, NetUserModels
from wam.cli.reading import Reading, reads_recordings

if TYPE_CHECKING:
    from wam.locate import LocatedEvent, LocatedOscillation

commands = typer.Typer()

_FLOWS_SHOWN = 6


@commands.command()
@reads_recordings
def locate(
    reading: Reading,
    recording: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="Voltage phasors, and best currents too.")
    ],
    case: Annotated[
        str | None,
        typer.Option(
            "--case", metavar="CASE", help="The grid's model. With none, only energy flows are given."
        ),
    ] = None,
    dyr: Dyr = None,
    net_user_models: NetUserModels = False,
    channel_map: Annotated[
        Path | None,
        typer.Option("--map", metavar="FILE", help="What each channel or terminal measures in the case."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find each oscillation and sudden event, and the plant, load or line that it came from."""
    read = reading.recording(recording, None, None)
    with progress_bars() as progress:
        loaded = case and wam.load_case(case, dyr=dyr, net_user_models=net_user_models, progress=progress)
        result = wam.locate_sources(
            read, case=loaded, dyr=None if case else dyr, map=channel_map, progress=progress
        )
    for text in result.notes:
        note(f"Note: {text}")
    if as_json:
        print_json(result.to_dict())
        return
    if result.fit == "poor":
        say(f"The fit of {result.case} to the PMUs is poor, so the model or the map is wrong.\n")
    if not result.oscillations and not result.events:
        say(f"{result.source} has no lasting oscillation and no sudden event, so there is no source to name.")
    for oscillation in result.oscillations:
        _print_oscillation(oscillation)
    for event in result.events:
        _print_event(event)
    if result.case is None and (result.oscillations or result.events):
        say("To name the device, give the grid's model with --case.")


def _print_oscillation(found: "LocatedOscillation") -> None:
    harmonics = f", with harmonics at {', '.join(f'{hz:.2f}' for hz in found.harmonics_hz)} Hz" * bool(
        found.harmonics_hz
    )
    say(
        f"Oscillation at {found.frequency_hz:.3f} Hz from {found.start:.0f} to {found.end:.0f} s{harmonics}, "
        f"strongest at {found.strongest}."
    )
    say(f"{found.verdict or 'No current or flow is measured, so its energy cannot be followed.'}\n")
    if found.sources:
        rows = [
            [
                _listed(s.shortlisted),
                str(s.bus),
                s.device,
                " ".join(s.units),
                f"±{s.size:.3g} {s.unit}",
                f"{s.behind:.0f}",
            ]
            for s in found.sources
        ]
        print_table(["Shortlist", "Bus", "Device", "Units", "Swing", "Behind by"], rows)
        _print_error(found.model_error)
    elif found.flows:
        sides = {True: "the measuring bus", False: "the far end"}
        rows = [
            [flow.branch, f"{abs(flow.share):.2f}", sides[flow.share > 0]]
            for flow in found.flows[:_FLOWS_SHOWN]
        ]
        print_table(["Branch", "Energy flow", "Comes from"], rows)
        say("")


def _print_event(found: "LocatedEvent") -> None:
    say(f"{'Fault' if found.is_fault else 'Event'} at {found.time:.2f} s, clearest at {found.strongest}.")
    say(f"{found.verdict}\n".lstrip())
    if found.candidates:
        rows = [
            [
                _listed(c.shortlisted),
                c.kind,
                c.name,
                "" if c.mw is None else f"{c.mw:z.0f}",
                f"{c.behind:.0f}",
            ]
            for c in found.candidates
        ]
        print_table(["Shortlist", "Kind", "Name", "MW", "Behind by"], rows)
        _print_error(found.model_error)


def _listed(shortlisted: bool) -> str:
    return "yes" if shortlisted else ""


def _print_error(model_error: float | None) -> None:
    say(f"The fit is good: it needs the model's parameters to be off by {model_error:.0%}.\n")
