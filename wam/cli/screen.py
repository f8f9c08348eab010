"""The command that screens a case's contingencies."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    Outages,
    Overrides,
    Transfer,
    forward,
    split_areas,
    split_names,
)
from wam.core.files import check_folder, check_output

if TYPE_CHECKING:
    from wam.study.screening.results import Screening

commands = typer.Typer()

_WHAT, _LIMITS, _RUN = "Contingencies", "Limits", "Running"
_MOST_PRINTED = 25


def _option(panel: str, metavar: str | None, text: str, *names: str, default: str | bool = True) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=default, rich_help_panel=panel)


@commands.command()
def screen(
    case: CaseName,
    dyr: Dyr = None,
    transfer: Transfer = None,
    areas: Areas = None,
    load_model: LoadModel = None,
    outage: Outages = None,
    overrides: Overrides = None,
    net_user_models: NetUserModels = False,
    contingencies: Annotated[
        list[str] | None,
        _option(
            _WHAT,
            "NAME",
            "As in 7-8:1, G2, 7-8:1+8-9:1, '7-8:1 at 8', or 'bus 7' for a fault with no trip. Repeatable.",
            "--contingency",
            default="every line, transformer and unit",
        ),
    ] = None,
    contingency_file: Annotated[
        Path | None,
        _option(_WHAT, "FILE", "A table with the column name, and perhaps fault_bus and clearing."),
    ] = None,
    clearing: Annotated[float, _option(_WHAT, "S", "How long each fault lasts.")] = 0.1,
    critical_clearing: Annotated[
        bool, _option(_WHAT, None, "Find how long each fault may last.", "--critical-clearing")
    ] = False,
    both_ends: Annotated[
        bool | None,
        _option(
            _WHAT,
            None,
            "Fault every branch at both ends.",
            "--both-ends/--one-end",
            default="up to 300 buses",
        ),
    ] = None,
    fault_reactance: Annotated[float, _option(_WHAT, "PU", "Of each fault.")] = 1e-4,
    duration: Annotated[float, _option(_WHAT, "S", "The time to simulate after clearing.")] = 10.0,
    min_damping: Annotated[float, _option(_LIMITS, "RATIO", "The least damping: 0.05 is 5%.")] = 0.05,
    max_recovery: Annotated[float, _option(_LIMITS, "S", "The time for every voltage to regain 90%.")] = 2.0,
    min_frequency: Annotated[
        float | None, _option(_LIMITS, "HZ", "The lowest nadir.", default="99% of the rated frequency")
    ] = None,
    step: Annotated[float, _option(_RUN, "S", "The integration step in the first swing.")] = 0.01,
    engine: Annotated[
        str | None, _option(_RUN, "NAME", "compiled or andes.", default="compiled where it can")
    ] = None,
    allow: Annotated[
        list[str] | None,
        _option(_RUN, "PROBLEM", "Go on despite the problem that an error named. Repeatable."),
    ] = None,
    workers: Annotated[
        int | None, _option(_RUN, "N", "Local worker processes.", default="one for each core")
    ] = None,
    scheduler: Annotated[
        str | None, _option(_RUN, "ADDRESS", "Run on the Dask cluster with this scheduler.")
    ] = None,
    as_json: AsJson = False,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            help="Write .html, .csv, .json, .png, .svg or .pdf, or a folder with the table and report. Repeatable.",
        ),
    ] = None,
) -> None:
    """Fault and trip every line, transformer and unit, and rank them worst first. It resumes where it stopped."""
    options = dict(locals())
    from wam.study.screening.results import SUFFIXES, names_a_folder

    outputs = outputs or []
    for output in outputs:
        if names_a_folder(output):
            check_folder(output)
        else:
            check_output(output, SUFFIXES, [case, dyr, contingency_file])
    out = next(filter(names_a_folder, outputs), None)
    changed = {"areas": split_areas(areas), "outages": outage, "allow": split_names(",".join(allow or ()))}
    with progress_bars() as progress:
        result = forward(wam.screen_contingencies, options, out=out, progress=progress, **changed)
        for output in outputs:
            if output != out:
                result.save(output, progress)
    for text in result.notes:
        note(f"Note: {text}")
    if result.reused:
        note(f"{result.reused:,} of the {len(result):,} contingencies were already finished.")
    for output in outputs:
        note(
            f"Wrote {output / 'results.csv'} and {output / 'report.html'}."
            if output.is_dir()
            else f"Wrote {output}."
        )
    if as_json:
        print_json(result.to_dict())
    else:
        _print_screening(result)


def _print_screening(result: "Screening") -> None:
    from wam.report.screening import ranking_table

    shown = result.contingencies[:_MOST_PRINTED]
    table = ranking_table(result, shown)
    print_table(table.header, table.rows, table.text_columns)
    if len(result) > len(shown):
        say(
            f"These are the worst {len(shown)} of {len(result):,}. For all of them, add -o FILE.csv or --json."
        )
    if any(map(result.criteria.violations, shown)):
        say("* is beyond its limit.")
    if reasons := dict.fromkeys(each.reason for each in shown if each.reason):
        say()
    for reason in reasons:
        names = ", ".join(each.name for each in shown if each.reason == reason)
        say(textwrap.fill(f"{names}: {reason}", 100, subsequent_indent="  ", break_on_hyphens=False))
    say()
    for finding in result.findings:
        say(textwrap.fill(finding, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False))
