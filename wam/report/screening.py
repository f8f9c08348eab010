"""The page and the tables that rank a case's contingencies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wam import __version__
from wam.core.late_imports import Figure
from wam.grid.inventory import label
from wam.report.page import Block, Chart, Page, ReportTable, Section

if TYPE_CHECKING:
    from wam.grid.screening import Outcome
    from wam.study.screening.results import Screening

_MOST_UNFOLDED = 30
_MOST_NAMED = 5
_COLUMNS = (
    "“Swing” is the furthest that two rotors swing apart. “Recovery” is the time from clearing until every voltage "
    "stays above 90% of what it was. An asterisk marks a figure beyond its limit."
)


def screening_page(screening: Screening) -> Page:
    """The findings, the ranking, the runs of the worst, and then every contingency."""
    transfer = "" if screening.transfer_mw is None else f" at a transfer of {screening.transfer_mw:.0f} MW"
    subtitle = f"{Path(screening.case).name}{transfer}. Made with wam {__version__}."
    simulated = [each for each in screening.contingencies if each.status != "splits"]
    blocks: list[Block] = []
    if simulated:
        caption = "The worst contingencies, each with the bus of its fault."
        blocks += [
            Chart("ranking", caption, screening.plot),
            ranking_table(screening, simulated[:_MOST_UNFOLDED], f"The worst first. {_COLUMNS}"),
        ]
    if rest := simulated[_MOST_UNFOLDED:]:
        blocks.append(ranking_table(screening, rest, "The others, in the same order.", folded=True))
    sections = [Section("Ranking", blocks or ["Nothing was simulated."], _findings(screening))]
    if charts := [
        Chart(
            f"worst-{number}",
            f"{each.name}. The grey band is the fault. {each.reason}",
            partial(_draw, each, run),
        )
        for number, (each, run) in enumerate(screening.traces, 1)
    ]:
        sections.append(Section("The worst runs", charts))
    if reasons := _reason_tables(screening):
        sections.append(Section("Reasons", reasons))
    return Page("Contingency screening", subtitle, [*sections, _method(screening)])


def ranking_table(
    screening: Screening, outcomes: Sequence[Outcome], caption: str = "", folded: bool = False
) -> ReportTable:
    header = [
        "Contingency",
        "Fault at",
        "Verdict",
        "Swing (°)",
        "Damping",
        "Mode (Hz)",
        "Recovery (s)",
        "Nadir (Hz)",
    ]
    header += ["Critical clearing (s)"] * screening.critical_clearing
    rows = []
    for each in outcomes:
        marks = dict.fromkeys(screening.criteria.violations(each), "*")
        recovery = _figure(each.voltage_recovery_s, ".2f") or f">{screening.settings.duration:g}" * bool(
            each.stable
        )
        damping = _figure(each.damping_ratio, "z.1%") or "unclear" * bool(each.stable)
        verdict = each.status + ("" if each.unstable_at_s is None else f" at {each.unstable_at_s:.2f} s")
        cells = [each.name, "" if each.status == "splits" else label(each.fault_bus), verdict]
        cells += [
            _figure(each.swing_deg, ".0f"),
            marks.get("damping", "") + damping,
            _figure(each.mode_hz, ".2f"),
        ]
        cells += [
            marks.get("voltage", "") + recovery,
            marks.get("frequency", "") + _figure(each.frequency_nadir_hz, ".2f"),
        ]
        rows.append(
            [*cells, "≥" * each.critical_clearing_at_least + _figure(each.critical_clearing_s, ".3f")]
        )
    return ReportTable(caption, header, [row[: len(header)] for row in rows], text_columns=3, folded=folded)


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _draw(outcome: Outcome, traces: Any) -> Figure:
    from wam.plot.screening import plot_traces

    return plot_traces(outcome, traces)


def _reason_tables(screening: Screening) -> list[Block]:
    tables: list[Block] = []
    for splits, caption in ((False, "Those that were simulated."), (True, "Those that split the network.")):
        chosen = [
            each for each in screening.contingencies if each.reason and (each.status == "splits") == splits
        ]
        if rows := [[each.name, each.reason] for each in chosen]:
            tables.append(
                ReportTable(caption, ["Contingency", "Reason"], rows, 2, len(rows) > _MOST_UNFOLDED)
            )
    return tables


def _names(outcomes: Sequence[Outcome]) -> str:
    rest = len(outcomes) - _MOST_NAMED
    return ", ".join(each.name for each in outcomes[:_MOST_NAMED]) + f" and {rest:,} more" * (rest > 0)


def _findings(screening: Screening) -> list[str]:
    everything, limits = screening.contingencies, screening.criteria
    counts = Counter(each.status for each in everything)
    simulated = len(everything) - counts["splits"]
    findings = [
        f"Contingencies: {len(everything):,}. Simulated: {simulated:,}. Stable: {counts['stable']:,}."
    ]
    for status, words in (
        ("unstable", "Unstable"),
        ("no power flow", "With no power flow afterwards"),
        ("failed", "With no verdict, since the run could not be solved"),
        ("splits", "Not simulated, since they split the network"),
    ):
        if found := [each for each in everything if each.status == status]:
            findings.append(f"{words} ({len(found):,}): {_names(found)}.")

    stable = [each for each in everything if each.stable]
    broken = Counter(name for each in stable for name in limits.violations(each))

    def beyond(name: str, limit: str) -> str:
        return f"Beyond the limit of {limit}: {f'{broken[name]:,}' if broken[name] else 'none'}."

    if damped := [each for each in stable if each.damping_ratio is not None]:
        worst = min(damped, key=lambda each: each.damping_ratio or 0)
        findings.append(
            f"The least damping in a stable run is {worst.damping_ratio:z.1%} at {worst.mode_hz:.2f} Hz, after "
            f"{worst.name}. {beyond('damping', f'{100 * limits.min_damping:g}%')}"
        )
    if unclear := [each for each in stable if each.damping_ratio is None]:
        findings.append(f"With no clear damping in the response ({len(unclear):,}): {_names(unclear)}.")
    if stable:
        worst = max(stable, key=lambda each: (each.voltage_recovery_s is None, each.voltage_recovery_s))
        slowest = "No voltage stays below 90% of what it was once a fault is cleared."
        if worst.voltage_recovery_s != 0:
            pace = "does not recover"
            if worst.voltage_recovery_s:
                pace = f"takes the longest, {worst.voltage_recovery_s:.2f} s, to recover"
            slowest = f"After {worst.name}, the voltage at bus {label(worst.voltage_bus)} {pace} to 90%. "
            slowest += beyond("voltage", f"{limits.max_recovery:g} s")
        findings.append(slowest)
    if falling := [each for each in stable if each.frequency_nadir_hz is not None]:
        worst = min(falling, key=lambda each: each.frequency_nadir_hz or 0)
        findings.append(
            f"The lowest frequency is {worst.frequency_nadir_hz:.2f} Hz, after {worst.name}. "
            + beyond("frequency", f"{limits.min_frequency:g} Hz")
        )
    if timed := [
        each for each in everything if each.critical_clearing_s and not each.critical_clearing_at_least
    ]:
        worst = min(timed, key=lambda each: each.critical_clearing_s or 0)
        hopeless = [each for each in everything if each.critical_clearing_s == 0]
        findings.append(
            f"The shortest critical clearing time is {worst.critical_clearing_s:.3f} s, for {worst.title}."
            + f" No clearing is fast enough for {_names(hopeless)}." * bool(hopeless)
        )
    return findings


def _method(screening: Screening) -> Section:
    settings = screening.settings
    end = "at the end that accelerates the rotors more, and also at the other if they swing over 60° apart"
    if screening.critical_clearing:
        end = "at both ends, and the one with the shorter critical clearing time is shown"
    elif settings.both_ends:
        end = "at both ends in turn, and the one with the wider swing is shown"
    blocks = [
        f"Each contingency is a three-phase fault through {settings.fault_reactance:g} pu, which the trip clears "
        f"after {settings.clearing:g} s, and {settings.duration:g} s after that. A unit is faulted at its terminals. "
        f"A branch is faulted {end}. A list may give its own buses and times, and faults that clear with no "
        f"trip. The {screening.engine} engine ran them.",
        "A run is unstable if two rotors swing 180° apart, a voltage stays below 0.5 pu for a second, or a swing "
        "grows. The damping is that of the least damped mode which the contingency excites. No relay acts.",
        *screening.notes,
    ]
    return Section("Method and notes", blocks)
