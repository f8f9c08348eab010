"""The command that says where an oscillation or an event came from."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import AsJson, Dyr, NetUserModels, Overrides
from wam.cli.reading import Reading, reads_recordings
from wam.core.files import check_output

if TYPE_CHECKING:
    from wam.locate import Location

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
    overrides: Overrides = None,
    net_user_models: NetUserModels = False,
    channel_map: Annotated[
        Path | None,
        typer.Option("--map", metavar="FILE", help="What each channel or terminal measures in the case."),
    ] = None,
    as_json: AsJson = False,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", help="Write .html, .csv, .json, .png, .svg or .pdf. It may be repeated."
        ),
    ] = None,
) -> None:
    """Find each oscillation and sudden event, and the plant, load or line that it came from."""
    from wam.locate.results import SUFFIXES

    for output in outputs or ():
        check_output(output, SUFFIXES, [recording, case, dyr, channel_map])
    read = reading.recording(recording, None, None)
    with progress_bars() as progress:
        loaded = case and wam.load_case(
            case, dyr=dyr, overrides=overrides, net_user_models=net_user_models, progress=progress
        )
        result = wam.locate_sources(
            read,
            case=loaded,
            dyr=None if case else dyr,
            overrides=None if case else overrides,
            map=channel_map,
            progress=progress,
        )
        for output in outputs or ():
            result.save(output, progress)
    for text in result.notes:
        note(f"Note: {text}")
    for output in outputs or ():
        note(f"Wrote {output}.")
    if as_json:
        print_json(result.to_dict())
    else:
        _print_location(result)


def _print_location(result: "Location") -> None:
    from wam.locate import LocatedOscillation
    from wam.plot import location_words as words
    from wam.report.location import flow_table, ranking_table

    findings = words.findings(result)
    for remark in words.general_remarks(result):
        say(remark + "\n" * bool(findings))
    for found in findings:
        say(words.description(found))
        say(f"{words.verdict(found)}\n".lstrip())
        if words.ranked(found):
            table = ranking_table(found)
            print_table(table.header, table.rows)
            say(f"{words.fit_remark(found)}\n")
        elif isinstance(found, LocatedOscillation) and found.flows:
            table = flow_table(found)
            print_table(table.header, table.rows[:_FLOWS_SHOWN])
            say("")
    if result.case is None and findings:
        say("To name the device, give the grid's model with --case.")
