"""The part of a report that describes the grid and its records."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from wam.core.errors import listing
from wam.grid import Case
from wam.grid.simulation.events import EVENT_KINDS
from wam.plot.one_line import plot_two_area
from wam.plot.setting_labels import setting_label
from wam.recording import Recording
from wam.report.page import Block, Chart, ReportTable, Section

_MOST_MODES = 12
_SHOWN_SECONDS = 60
"""A longer span would blur the probing into a band."""
_SIGNALS = {
    "prbs": "a maximum-length pseudorandom binary sequence (PRBS) of ±{amplitude:g} pu, with {bit:g} s bits",
    "multisine": "a multisine of ±{amplitude:g} pu, from {band[0]:g} to {band[1]:g} Hz",
    "chirp": "a chirp of ±{amplitude:g} pu, from {band[0]:g} to {band[1]:g} Hz",
    "file": "the signals in {probe}",
}


def datasets_section(cases: Mapping[str, Case], recordings: Mapping[str, Recording]) -> Section:
    """Describe the cases and their records. Both mappings have the same keys, such as "training"."""
    name, case = next(iter(cases.items()))
    blocks: list[Block] = [_how_made(recordings), *dict.fromkeys(case.notes)]
    # The diagram shows a PRBS on all four machines.
    drawn = all(
        r.origin["signal"] == "prbs" and r.origin["amplitude"] and len(r.inputs) == len(r.outputs) == 4
        for r in recordings.values()
    )
    if drawn and all(case.is_two_area for case in cases.values()):
        transfers = {purpose: case.transfer_mw or 0.0 for purpose, case in cases.items()}
        caption = "Kundur's two-area system, with the signals that the monitor reads and predicts."
        blocks.append(Chart("one-line", caption, partial(plot_two_area, transfers)))
    blocks += [_records_table(cases, recordings), _modes_table(cases)]
    if case.modes:
        blocks.append(Chart("mode-shapes", f"Mode shapes at the {name} operating point.", case.plot))
    record = recordings[name]
    shown = replace(record, values=record.values[: round(_SHOWN_SECONDS * record.rate_hz)], segments=())
    part = "" if len(shown) == len(record) else f", in its first {_SHOWN_SECONDS} s"
    blocks.append(Chart(name, f"The {name} record{part}.", shown.plot))
    return Section("Grid and datasets", blocks, [*_waived(recordings), _stability(cases)])


def _how_made(recordings: Mapping[str, Recording]) -> str:
    accounts = {f"the {purpose}": _account(recording) for purpose, recording in recordings.items()}
    if len(distinct := set(accounts.values())) == 1:
        accounts = {"each": distinct.pop()}
    text = "All records are simulated."
    text += "".join(f" In {which} record, {account}" for which, account in accounts.items())
    if all(r.origin["signal"] == "prbs" and r.origin["amplitude"] for r in recordings.values()):
        text += " No stretch of the sequence is used twice, so the test repeats nothing from training."
    engines = (f"Engine: {r.origin['engine']}. {r.origin['engine_reason']}" for r in recordings.values())
    return " ".join([text, *dict.fromkeys(engines)])


def _account(recording: Recording) -> str:
    """A sentence on a record's probing, events and noise."""
    origin = recording.origin
    if origin["amplitude"] == 0 or not recording.inputs:
        parts = ["nothing is probed"]
    else:
        machines = listing(name.removeprefix("dvref_") for name in recording.inputs)
        parts = [f"the exciters ({machines}) are probed with {_SIGNALS[origin['signal']].format(**origin)}"]
    events = (kind.setting for kind in EVENT_KINDS if origin.get(kind.setting))
    parts += [f"the {setting_label(key).words} are {listing(origin[key])}" for key in events]
    if origin["ambient"]:
        parts.append(f"each load drifts by {100 * origin['ambient']:g}% RMS")
    if origin["noise"]:
        parts.append(f"each measurement has noise of {100 * origin['noise']:g}% of its deviation")
    if origin["pmu_noise"]:
        parts.append(f"each phasor has noise of {100 * origin['pmu_noise']:g}% RMS")
    if origin["pmu_bias"]:
        parts.append(f"each phasor has a fixed error of up to {100 * origin['pmu_bias']:g}%")
    return f"{'; '.join(parts)}."


def _waived(recordings: Mapping[str, Recording]) -> list[str]:
    problems = dict.fromkeys(problem for r in recordings.values() for problem in r.origin["waived"])
    return [f"The simulation went on, as allowed, despite this: {problem}" for problem in problems]


def _stability(cases: Mapping[str, Case]) -> str:
    points = []
    for purpose, case in cases.items():
        where = f"in {purpose}" if case.transfer_mw is None else f"at {case.transfer_mw:.0f} MW ({purpose})"
        if case.modes:
            mode = min(case.modes, key=lambda mode: mode.damping_ratio)
            points.append(f"{mode.frequency_hz:.2f} Hz with {mode.damping_ratio:.1%} damping {where}")
    verdict = "stable" if all(case.stable for case in cases.values()) else "NOT shown to be stable"
    modes = f" Its least damped rotor mode is {', and '.join(points)}." if points else ""
    return f"The grid is {verdict} at the operating points studied.{modes}"


def _records_table(cases: Mapping[str, Case], recordings: Mapping[str, Recording]) -> ReportTable:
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
    header = ("Record", "Transfer (MW)", "Length (s)", "Rate (Hz)", "Speed swing (pu RMS)", "Seed")
    return ReportTable("The records.", header, rows)


def _modes_table(cases: Mapping[str, Case]) -> ReportTable:
    rows = [
        (purpose.capitalize(), mode.describe(), f"{mode.frequency_hz:.3f}", f"{100 * mode.damping_ratio:.1f}")
        for purpose, case in cases.items()
        for mode in sorted(case.modes, key=lambda mode: mode.damping_ratio)[:_MOST_MODES]
    ]
    caption = "Rotor modes from the eigenvalues, the least damped first."
    return ReportTable(
        caption, ("Operating point", "Machines", "Frequency (Hz)", "Damping (%)"), rows, text_columns=2
    )
