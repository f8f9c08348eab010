"""The command that sets stabilisers, or designs a wide-area damping controller."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import (
    Areas,
    AsJson,
    CaseName,
    Dyr,
    LoadModel,
    NetUserModels,
    Overrides,
    Seed,
    forward,
    output_option,
    split_areas,
    split_names,
)
from wam.core.errors import WamError
from wam.core.files import check_output

if TYPE_CHECKING:
    from wam.control.results import Tuning

commands = typer.Typer()


@commands.command()
def tune(
    case: CaseName,
    output: Annotated[
        Path, output_option("FILE", "The tuned case: .dyr for a PSS/E case, and otherwise .json.")
    ],
    dyr: Dyr = None,
    transfers: Annotated[
        list[float] | None,
        typer.Option("--transfer", metavar="MW", help="A transfer to design for. Repeatable."),
    ] = None,
    outages: Annotated[
        list[str] | None,
        typer.Option(
            "--outage", metavar="NAME", help="A line or unit that may be out, each in turn. Repeatable."
        ),
    ] = None,
    areas: Areas = None,
    load_model: LoadModel = None,
    overrides: Overrides = None,
    net_user_models: NetUserModels = False,
    allow: Annotated[str | None, typer.Option(metavar="A,B", help="Problems of the case to accept.")] = None,
    sites: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The units to tune. By default, those with a stabiliser."),
    ] = None,
    add: Annotated[
        int | None,
        typer.Option(metavar="N", help="Add at most this many: by default 8, or 2 wide-area loops."),
    ] = None,
    target: Annotated[
        float | None,
        typer.Option(metavar="RATIO", help="Add none beyond this damping: 0.1, or 0.2 wide-area."),
    ] = None,
    max_gain: Annotated[float | None, typer.Option(help="The limit on each gain. By default 50.")] = None,
    max_peak_gain: Annotated[
        float | None, typer.Option(help="The limit on each gain at any frequency. By default 4 × that.")
    ] = None,
    clearing_loss: Annotated[
        float, typer.Option(metavar="SHARE", help="How much of a critical clearing time may be lost.")
    ] = 0.04,
    wide_area: Annotated[
        bool, typer.Option("--wide-area", help="Keep the stabilisers, and design loops from remote PMUs.")
    ] = False,
    delays: Annotated[
        str | None, typer.Option(metavar="S,S", help="The shortest and longest delay. By default 0.05,0.2.")
    ] = None,
    frame_rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="The PMUs' rate. By default 30.")
    ] = None,
    seed: Seed = 0,
    reports: Annotated[
        list[Path] | None,
        typer.Option("--report", metavar="FILE", help="Write .html, .png, .svg or .pdf. It may be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Set the stabilisers for the best worst-case damping, or design a wide-area controller."""
    from wam.control.results import REPORT_SUFFIXES

    is_psse = dyr or case.lower().endswith((".raw", ".dyr"))
    check_output(output, [".dyr" if is_psse else ".json"], [case, dyr])
    for report in reports or ():
        check_output(report, REPORT_SUFFIXES, [case, dyr])
    try:
        span = None if delays is None else tuple(map(float, split_names(delays) or ()))
    except ValueError as error:
        raise WamError(f"--delays: give two times in seconds, as in 0.05,0.2, not '{delays}'.") from error
    with progress_bars() as progress:
        tuning = forward(
            wam.tune_damping,
            locals(),
            transfers=transfers or (),
            outages=outages or (),
            areas=split_areas(areas),
            allow=split_names(allow) or (),
            sites=split_names(sites) or (),
            delays=span,
        )
        for path in (output, *(reports or ())):
            tuning.save(path, progress)
    for text in tuning.notes:
        note(f"Note: {text}")
    for path in (output, *(reports or ())):
        note(f"Wrote {path}.")
    if as_json:
        print_json(tuning.to_dict())
    else:
        _print_tuning(tuning)


def _print_tuning(tuning: "Tuning") -> None:
    from wam.report.tuning import damping_table, findings, settings_table

    for table in (damping_table(tuning), settings_table(tuning)):
        if table.rows:
            print_table(table.header, table.rows, table.text_columns)
            say()
    for sentence in findings(tuning):
        say(sentence)
