"""The commands that run whole studies: `run`, `init`, `reproduce` and `sweep`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

import wam
from wam.cli.console import note, print_json, print_table, progress_bars, say
from wam.cli.options import AsJson

commands = typer.Typer()

Folder = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for the results.")]


def _print_findings(findings: tuple[str, ...]) -> None:
    for finding in findings:
        say(textwrap.fill(finding, 100, initial_indent="- ", subsequent_indent="  "))


@commands.command()
def run(
    scenario: Annotated[
        Path | None, typer.Argument(metavar="[STUDY.toml]", help="By default, the bundled two-area study.")
    ] = None,
    out: Folder = Path("wam-study"),
    as_json: AsJson = False,
) -> None:
    """Run a whole study: datasets, predictor, plots, budget and report."""
    with progress_bars() as progress:
        study = wam.run_study(scenario, out, progress)
    if as_json:
        print_json(study.to_dict())
        return
    _print_findings(study.findings)
    say(f"\nReport: {out / 'report.html'}")


@commands.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write the bundled study, a sweep and a workbook for a budget as files to edit."""
    paths = wam.init_study(folder)
    for path in paths:
        say(str(path))
    note(f"Edit them, then: wam run {paths[0]}")
    note(f"For many studies at once: wam sweep {paths[-2]}")
    note(f"For a budget in money: wam budget {paths[-1]} -o plan.xlsx")
    note(f"From an asset register: wam budget {paths[-1].with_name('register.csv')} --total 1000000")


@commands.command()
def reproduce(
    seeds: Annotated[int, typer.Option(help="Runs of each of the SRN paper's cases.")] = 20,
    out: Folder = Path("wam-reproduction"),
    as_json: AsJson = False,
) -> None:
    """Repeat both papers' experiments, and test their claims."""
    from wam.papers.reproduction import reproduction_folder

    reproduction_folder(out)
    with progress_bars() as progress:
        result = wam.reproduce(seeds, progress)
    result.save(out)
    note(f"Wrote the figures to {out}.")
    if as_json:
        print_json(result.to_dict())
        return

    say(f"SRN paper, Table 1: test MSE over {seeds} seeds. The paper gives no unit for Case II; here each")
    say("speed is divided by its largest magnitude in training, so the two are not strictly comparable.\n")
    rows = [
        (
            row.case,
            row.output,
            row.method,
            str(row.step),
            *(f"{mse:.4f}" for mse in (row.mse, row.lower_quartile, row.upper_quartile, row.paper_mse)),
        )
        for row in result.rows
    ]
    print_table(("Case", "Output", "Method", "Step", "Median", "Q1", "Q3", "Paper"), rows, text_columns=3)
    say()
    claims = [
        (
            c.case,
            c.claim,
            f"{c.wins} of {c.seeds}",
            f"{c.median_ratio:.2f}",
            "held" if c.held else "not shown",
        )
        for c in result.comparisons
    ]
    print_table(("Case", "Claim", "Seeds won", "MSE ratio", "Verdict"), claims, text_columns=2)
    say("\nBudget paper: median gap to the optimum, as a share of its risk term, before any polish.\n")
    gaps = result.machines.to_pandas().pivot(index="updates", columns="machine", values="gap")
    rows = [(f"{updates:,}", *(f"{gap:.2%}" for gap in row)) for updates, *row in gaps.itertuples()]
    print_table(("Updates", *gaps.columns), rows, text_columns=0)
    say("\n" + textwrap.fill(result.machines.summary, 100))


@commands.command()
def sweep(
    file: Annotated[Path, typer.Argument(metavar="SWEEP.toml", help="`wam init` writes an example.")],
    out: Folder = Path("wam-sweep"),
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", help="Local worker processes.", show_default="one for each core"),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Vary a study's settings, for a table and a report or for a dataset. It resumes where it stopped."""
    with progress_bars() as progress:
        result = wam.run_sweep(file, out, workers=workers, scheduler=scheduler, progress=progress)
    if result.reused:
        note(f"{result.reused:,} of the {len(result):,} runs were already finished.")
    if as_json:
        print_json(result.to_dict())
        return
    _print_findings(result.findings)
    if result.file.settings.produce == "dataset":
        say(f"\nDataset: {out / 'dataset'}")
    say(f"\nTable:  {out / 'results.csv'}\nReport: {out / 'report.html'}")
