"""The `wam budget` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import AsJson, Dates, FileRate, Seed, open_recording

if TYPE_CHECKING:
    from wam.budget import Budget, SolverName

commands = typer.Typer()


@commands.command()
def budget(
    table: Annotated[Path, typer.Argument(help="A row for each site and a column for each period.")],
    direction: Annotated[
        str, typer.Option(metavar="benefit|cost", help="Required: are higher figures better, or lower ones?")
    ] = "",
    covariance: Annotated[
        Path | None, typer.Option(help="Use this covariance; TABLE then has the columns site and mean.")
    ] = None,
    recording: Annotated[
        Path | None, typer.Option(help="Weight each site by the swing of its channel in this recording.")
    ] = None,
    rate: FileRate = None,
    dates: Dates = None,
    k: Annotated[
        list[float] | None,
        typer.Option("-K", "-k", help="Tolerance for risk; 0 is the safest. Repeat it for several plans."),
    ] = None,
    min_return: Annotated[
        float | None, typer.Option(help="The safest plan with this return or more (this cost or less).")
    ] = None,
    upper_k: Annotated[float | None, typer.Option(help="Choose the sites with this K, not with -K.")] = None,
    max_sites: Annotated[int | None, typer.Option(help="Fund at most this many sites.")] = None,
    min_share: Annotated[float, typer.Option(help="A funded site gets at least this share.")] = 0.0,
    max_share: Annotated[float, typer.Option(help="No site gets more than this share.")] = 1.0,
    solver: Annotated[
        str, typer.Option(metavar="two-layer|single|exact", help="What chooses the sites.")
    ] = "two-layer",
    seed: Seed = 0,
    as_json: AsJson = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write CSV, JSON or a figure (PNG, SVG, PDF).")
    ] = None,
) -> None:
    """Divide a budget among sites. With neither -K nor --min-return, the plan is the frontier's knee."""
    from wam.api.budget import plan_budget
    from wam.budget.results import SUFFIXES
    from wam.files import check_output

    if output:
        check_output(output, SUFFIXES, [table, covariance, recording])
    with progress_bars() as progress:
        result = plan_budget(
            table,
            direction=direction,
            covariance=covariance,
            recording=recording and open_recording(recording, rate, dates),
            rate=rate,
            k=k,
            min_return=min_return,
            upper_k=upper_k,
            max_sites=max_sites,
            min_share=min_share,
            max_share=max_share,
            solver=cast("SolverName", solver.lower()),
            seed=seed,
            progress=progress,
        )
    for remark in result.sites.notes:
        note(remark)
    if output:
        result.save(output)
        note(f"Wrote {output}.")
    if as_json:
        print_json(result.to_dict())
    else:
        _print_budget(result)


def _print_budget(result: "Budget") -> None:
    from wam.budget import WEIGHTS_NOTE

    sites = result.sites
    say(f"Direction: {sites.direction} ({'higher' if sites.sign > 0 else 'lower'} figures are better).")
    if sites.shrinkage is None:
        say(f"{len(sites.names):,} sites, with the means and covariance as given.")
    else:
        say(
            f"{len(sites.names):,} sites over {len(sites.periods)} periods; Ledoit-Wolf shrinkage"
            f" {sites.shrinkage:.2f}. A short history tends to understate a plan's variance."
        )
    if result.unweighted:
        say(f"\nWith weights. {WEIGHTS_NOTE}")
    _print_plans(result)
    if result.unweighted:
        say("\nWithout weights.")
        _print_plans(result.unweighted)


def _print_plans(result: "Budget") -> None:
    from wam.report.budget import plans_table

    table = plans_table(result)
    say()
    print_table(table.header, table.rows)
