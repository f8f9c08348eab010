"""The `wam budget` command."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import AsJson, Dyr, Overrides, Seed, forward, option_name, overridden_case
from wam.cli.reading import Reading, reads_recordings
from wam.core.errors import SettingError
from wam.core.files import check_output

commands = typer.Typer()

_WIDTH = 110
_ASSUMPTIONS, _PAPER = "Assumptions", "The paper's mean-variance plans"


def _figure(text: str) -> float:
    """A number as it would be typed in a cell: 5%, or 1,200,000."""
    from wam.tables.numbers import readings

    values = readings(text)
    if not values or (len(set(values.values())) > 1 and "." not in text):
        raise typer.BadParameter(f"'{text}' is not one clear number. Write it as 1200000.50, or 5%.")
    return values.get(".", values.get(",", 0.0))


def _typed(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(parser=_figure, metavar=metavar, help=text, rich_help_panel=panel)


def _assumed(metavar: str, text: str) -> Any:
    return _typed(metavar, text, _ASSUMPTIONS)


def _chosen(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise SettingError("columns", f"write it as MEANING=HEADER, such as site=edb, and not '{pair}'.")
    return {meaning.strip(): header.strip() for meaning, header in (pair.split("=", 1) for pair in pairs)}


@commands.command()
@reads_recordings
def budget(
    reading: Reading,
    table: Annotated[
        Path,
        typer.Argument(
            help="Projects, an asset register, failure rates, a log or a history, as CSV or Excel."
        ),
    ],
    direction: Annotated[
        str,
        typer.Option(
            metavar="benefit|loss|cost",
            help="A history or log holds gains, what failures cost, or costs for each unit of money.",
        ),
    ] = "",
    total: Annotated[
        float | None, _typed("MONEY", "The money to divide. Without it, plans are in shares.")
    ] = None,
    rules: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A workbook or CSV of rules. It may be repeated."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column", metavar="MEANING=HEADER", help="Such as site=edb or value=SAIDI. Repeatable."
        ),
    ] = None,
    keep_outliers: Annotated[
        bool, typer.Option("--keep-outliers", help="Accept a figure that is far larger than all the others.")
    ] = False,
    figures: Annotated[
        str | None,
        typer.Option(
            metavar="ratio|return|money|yearly",
            help="A benefit is a ratio, a rate of return, or money once or each year.",
            rich_help_panel=_ASSUMPTIONS,
        ),
    ] = None,
    discount_rate: Annotated[float | None, _assumed("X", "For each later year. By default 3.5%.")] = None,
    effectiveness: Annotated[
        float | None, _assumed("X", "The part of a loss that work can remove. By default 50%.")
    ] = None,
    life: Annotated[
        float | None, _assumed("YEARS", "How long a project's yearly benefit lasts. By default 20.")
    ] = None,
    horizon: Annotated[
        float | None, _assumed("YEARS", "Sum a register's risk over this long. By default 30.")
    ] = None,
    tranche: Annotated[
        float | None, _assumed("MONEY", "The yearly money at a site over which returns halve.")
    ] = None,
    loss_value: Annotated[
        float | None, _assumed("MONEY", "What one unit of the figures, such as a minute, is worth.")
    ] = None,
    voll: Annotated[
        float | None, _assumed("MONEY", "The value of lost load, for each MWh. By default 10,000.")
    ] = None,
    repair_time: Annotated[
        float | None, _assumed("HOURS", "How long lost load stays off. By default 8.")
    ] = None,
    half_life: Annotated[float | None, _assumed("YEARS", "The age at which a figure counts half.")] = None,
    risk_premium: Annotated[
        float | None, _assumed("X", "The premium, in standard deviations. By default 0.25.")
    ] = None,
    asset_types: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Your own lives and costs for a register's types.",
            rich_help_panel=_ASSUMPTIONS,
        ),
    ] = None,
    covariance: Annotated[
        Path | None, typer.Option(help="Use this covariance; TABLE then has the columns site and mean.")
    ] = None,
    recording: Annotated[
        Path | None, typer.Option(help="Weight each site by the swing of its channel in this recording.")
    ] = None,
    case: Annotated[
        str | None,
        typer.Option(
            "--case",
            metavar="CASE",
            help="Take each site's consequence from an outage at its bus in this case.",
        ),
    ] = None,
    dyr: Dyr = None,
    overrides: Overrides = None,
    k: Annotated[
        list[float] | None,
        typer.Option(
            "-K",
            "-k",
            help="Tolerance for risk; 0 is the safest. Repeat it for several plans.",
            rich_help_panel=_PAPER,
        ),
    ] = None,
    min_return: Annotated[
        float | None, _typed("R", "The safest plan with this return or more (this cost or less).", _PAPER)
    ] = None,
    upper_k: Annotated[
        float | None, typer.Option(help="Choose the sites with this K, not with -K.", rich_help_panel=_PAPER)
    ] = None,
    max_sites: Annotated[int | None, typer.Option(help="Fund at most this many sites.")] = None,
    min_share: Annotated[float | None, _typed("X", "A funded site gets at least this share.")] = None,
    max_share: Annotated[float | None, _typed("X", "No site gets more than this share.")] = None,
    solver: Annotated[
        str, typer.Option(metavar="two-layer|single|exact", help="What chooses the sites.")
    ] = "two-layer",
    prove: Annotated[
        bool, typer.Option("--prove", help="Prove how far each plan can be from the best.")
    ] = False,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="For each exact solve or proof.")
    ] = 60.0,
    seed: Seed = 0,
    explain: Annotated[
        bool, typer.Option("--explain", help="Also print each site's reason, and the comparisons.")
    ] = False,
    as_json: AsJson = False,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", help="Write .xlsx, .html, .csv, .json, .png, .svg or .pdf. It may be repeated."
        ),
    ] = None,
) -> None:
    """Plan the spending that buys the most reliability for the money."""

    from wam.budget.results.budget import SUFFIXES

    for output in outputs or ():
        check_output(output, SUFFIXES, [table, covariance, asset_types, recording, case, dyr, *(rules or ())])
    if recording is None:
        reading.refuse("there is no --recording")
    with progress_bars() as progress:
        read = recording and reading.recording(recording)
        result = forward(
            wam.plan_budget,
            locals(),
            rules=rules or (),
            recording=read,
            columns=_chosen(columns or []),
            solver=solver.lower(),
            **overridden_case(case, dyr, overrides),
        )
        if explain:
            result.explain(progress)
        for output in outputs or ():
            result.save(output, progress)
    for remark in (*result.notes, *(f"Wrote {output}." for output in outputs or ())):
        note(remark)
    if as_json:
        print_json(result.to_dict(explained=explain))
        return
    (_print_outcome if result.plans[0].outcome else _print_budget)(result)
    if explain:
        _print_reasons(result)


def _print_outcome(result: "wam.Budget") -> None:
    from wam.report import budget_outcomes as outcomes
    from wam.report import budget_sheets as sheets

    say(f"{sheets.estimates_sentence(result)} {sheets.direction_sentence(result)}")
    say("\n" + textwrap.fill(outcomes.summary(result), _WIDTH))
    for sheet in (outcomes.outcome_sheet(result), sheets.plan_sheet(result)):
        table = sheet.to_table()
        say()
        print_table(table.header, table.rows, table.text_columns)
    say("\nAssumed, since it was not given:" if result.assumptions else "")
    for setting, _, sentence in result.assumptions:
        line = f"{sentence} ({option_name(setting)})" if setting else sentence
        say(
            textwrap.fill(
                line, _WIDTH, initial_indent="  ", subsequent_indent="      ", break_on_hyphens=False
            )
        )
    say(f"\nFound by: {sheets.found_by(result.plans[0])}.")


def _print_budget(result: "wam.Budget") -> None:
    from wam.report import budget_sheets as sheets

    say(sheets.direction_sentence(result))
    say(sheets.estimates_sentence(result))
    for version in filter(None, (result, result.unweighted)):
        if result.unweighted:
            say("\nWith weights." if version is result else "\nWithout weights.")
        plan = sheets.plan_sheet(version).to_table()
        say()
        print_table(plan.header, plan.rows, plan.text_columns)
        risk = sheets.risk_sheet(version).to_table()
        header, *rows = zip(risk.header, *risk.rows, strict=True)
        say()
        print_table(header, rows)
    say("\n" + textwrap.fill(risk.caption, _WIDTH))


def _print_reasons(result: "wam.Budget") -> None:
    from wam.report.budget_sheets import reasons_sheet

    for at, (plan, explanation) in enumerate(zip(result.plans, result.explain(), strict=True)):
        lines = [
            f"{site}{'' if picked is None else f' (picked {picked:.0%})'}. {why}"
            for site, _, why, picked in (
                (*row, None)[:4] for row in reasons_sheet(result, at, brief=True).rows
            )
        ]
        lines += [other.sentence for other in explanation.comparisons]
        say(f"\nReasons and comparisons for {plan.label}.\n")
        for line in (*lines, *explanation.notes):
            say(textwrap.fill(line, _WIDTH, subsequent_indent="    "))
