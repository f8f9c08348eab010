"""The part of a report that describes the grid and its records."""

from collections.abc import Mapping
from functools import partial

from wam.grid import Case
from wam.plot.one_line import plot_two_area
from wam.recording import Recording
from wam.report.page import Chart, Section, Table

_MOST_MODES = 12


def datasets_section(cases: Mapping[str, Case], recordings: Mapping[str, Recording]) -> Section:
    """`cases` and `recordings` share their keys, such as "training" and "testing"."""
    name, case = next(iter(cases.items()))
    origin = recordings[name].origin
    blocks: list[str | Table | Chart] = [
        f"All records are simulated. Each exciter's voltage reference is probed with its own stretch of a "
        f"maximum-length pseudorandom binary sequence (PRBS) of ±{origin['amplitude']:g} pu, with "
        f"{origin['bit']:g} s bits. No stretch is used twice, so the test record repeats nothing from training."
    ]
    if all(case.is_two_area for case in cases.values()):
        transfers = {purpose: case.transfer_mw or 0.0 for purpose, case in cases.items()}
        caption = "Kundur's two-area system, with the signals that the monitor reads and predicts."
        blocks.append(Chart("one-line", caption, partial(plot_two_area, transfers)))
    blocks += [_records_table(cases, recordings), _modes_table(cases)]
    if case.modes:
        blocks.append(Chart("mode-shapes", f"Mode shapes at the {name} operating point.", case.plot))
    blocks.append(Chart(name, f"The {name} record.", recordings[name].plot))
    return Section("Grid and datasets", blocks, [_stability(cases)])


def _stability(cases: Mapping[str, Case]) -> str:
    points = []
    for purpose, case in cases.items():
        where = f"in {purpose}" if case.transfer_mw is None else f"at {case.transfer_mw:.0f} MW ({purpose})"
        if case.modes:
            mode = min(case.modes, key=lambda mode: mode.damping_ratio)
            points.append(f"{mode.frequency_hz:.2f} Hz with {mode.damping_ratio:.1%} damping {where}")
    verdict = "stable" if all(case.stable for case in cases.values()) else "NOT stable"
    modes = f" Its least damped rotor mode is {', and '.join(points)}." if points else ""
    return f"The grid is {verdict} at the operating points studied.{modes}"


def _records_table(cases: Mapping[str, Case], recordings: Mapping[str, Recording]) -> Table:
    rows = [
        (
            purpose.capitalize(),
            "–" if (transfer := cases[purpose].transfer_mw) is None else f"{transfer:.1f}",
            f"{len(recording) / recording.rate_hz:g}",
            f"{recording.rate_hz:g}",
            f"{recording.take(recording.outputs).std(axis=0).mean():.2e}",
            str(recording.origin["seed"]),
        )
        for purpose, recording in recordings.items()
    ]
    header = ("Record", "Transfer (MW)", "Length (s)", "Rate (Hz)", "Speed swing (pu RMS)", "PRBS seed")
    return Table("The records.", header, rows)


def _modes_table(cases: Mapping[str, Case]) -> Table:
    rows = [
        (purpose.capitalize(), mode.describe(), f"{mode.frequency_hz:.3f}", f"{100 * mode.damping_ratio:.1f}")
        for purpose, case in cases.items()
        for mode in sorted(case.modes, key=lambda mode: mode.damping_ratio)[:_MOST_MODES]
    ]
    caption = "Rotor modes from the eigenvalues, the least damped first."
    return Table(
        caption, ("Operating point", "Machines", "Frequency (Hz)", "Damping (%)"), rows, text_columns=2
    )
