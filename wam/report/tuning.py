"""The page, the tables and the sentences that say what tuning changed."""

from pathlib import Path

from wam.control.results import Tuning
from wam.core.plant import Compensator
from wam.report.page import Block, Chart, Page, ReportTable, Section

_MOST_UNFOLDED = 12
_NOTABLE = 0.01


def tuning_page(tuning: Tuning) -> Page:
    caption = "Every mode at every operating point" + ", and the swing after a fault" * bool(tuning.ringdown)
    damping: list[Block] = [Chart("tuning", f"{caption}.", tuning.plot), damping_table(tuning), *tuning.notes]
    sections = [Section("Damping", damping, findings(tuning))]
    if (settings := settings_table(tuning)).rows:
        sections.append(Section("Settings", [settings]))
    if tuning.faults:
        rows = [
            [
                fault.operating_point,
                fault.contingency,
                *(f"{1000 * seconds:.0f}" for seconds in (fault.before_s, fault.after_s)),
                f"{fault.after_s / fault.before_s - 1:+z.1%}",
            ]
            for fault in tuning.faults
        ]
        caption = (
            "Critical clearing times of three-phase faults near the changed units. The search ends at 0.5 s."
        )
        header = ["Operating point", "Fault", "Before (ms)", "After (ms)", "Change"]
        sections.append(
            Section("Faults", [ReportTable(caption, header, rows, 2, len(rows) > _MOST_UNFOLDED)])
        )
    title = "A wide-area damping controller" if tuning.wide_area else "Stabiliser tuning"
    return Page(title, Path(tuning.case).name, sections)


def damping_table(tuning: Tuning) -> ReportTable:
    def least(modes: tuple[tuple[float, float], ...], ratio: float) -> str:
        return f"{ratio:z.1%}" + next((f" at {hertz:.2f} Hz" for hertz, each in modes if each == ratio), "")

    rows = [
        [point.name, least(point.modes_before, point.before), least(point.modes_after, point.after)]
        for point in tuning.operating_points
    ]
    caption = f"The least damped mode from {tuning.band[0]:g} to {tuning.band[1]:g} Hz."
    return ReportTable(caption, ["Operating point", "Before", "After"], rows)


def settings_table(tuning: Tuning) -> ReportTable:
    if tuning.wide_area:
        rows = [
            [
                loop.unit,
                " ".join(f"{weight:+g} {name}" for name, weight in loop.signal.items()),
                *_cells(Compensator(loop.gain, loop.lead_lags)),
                f"±{loop.limit:g}",
            ]
            for loop in tuning.wide_area
        ]
        header = ["Unit", "Signal (Hz)", "Gain (pu/Hz)", "T1/T2 (s)", "T3/T4 (s)", "Peak gain", "Output (pu)"]
        return ReportTable("Each loop also has a washout.", header, rows, 2)
    rows, span = [], "{:g} to {:g}".format
    for each in tuning.stabilisers:
        if each.before:
            rows.append(
                [each.unit, f"{each.model} before", *_cells(each.before), span(*each.output_limits_before)]
            )
        state, limits = "after" if each.before else "new", span(*each.output_limits)
        rows.append([each.unit, f"{each.model} {state}", *_cells(each.after), limits])
    header = ["Unit", "Stabiliser", "Gain", "T1/T2 (s)", "T3/T4 (s)", "Peak gain", "Output (pu)"]
    return ReportTable("The peak gain is the most that the gain rises to at any frequency.", header, rows, 2)


def _cells(compensator: Compensator) -> list[str]:
    stages = (f"{lead:g}/{lag:g}" for lead, lag in compensator.lead_lags)
    return [f"{compensator.gain:g}", *stages, f"{compensator.peak_gain:.4g}"]


def findings(tuning: Tuning) -> list[str]:
    """The result in a few sentences."""
    found = [f"The least {tuning.judged} goes from {tuning.before:z.1%} to {tuning.after:z.1%}."]
    worst = min(tuning.operating_points, key=lambda point: point.after)
    seconds = [ratio for listed in (worst.modes_before, worst.modes_after) for _, ratio in listed[1:2]]
    if (
        not tuning.wide_area
        and seconds[1:]
        and seconds[1] - seconds[0] > tuning.after - tuning.before + _NOTABLE
    ):
        found.append(f"That of the next mode goes from {seconds[0]:z.1%} to {seconds[1]:z.1%}.")
    if tuning.wide_area:
        shortest, longest = (1000 * delay for delay in tuning.wide_area[0].delays)
        found.append(
            f"That is for delays of {shortest:g} to {longest:g} ms. With no signal, the grid is as before."
        )
    if tuning.added:
        steps = ", ".join(f"{unit} ({ratio:z.1%})" for unit, ratio in tuning.added.items())
        found.append(f"Added in turn, with the damping that each promised: {steps}.")
    if reached := tuning.contributions:
        found.append(
            f"Before any fault was tried, PSO-QI alone reached {reached.swarm:z.1%}, "
            f"the eigenvalue sensitivities alone {reached.polish:z.1%}, and the two in turn {reached.both:z.1%}."
        )
    if tuning.faults:
        least = min(tuning.faults, key=lambda fault: fault.after_s / fault.before_s)
        found.append(
            f"Of {len(tuning.faults)} nonlinear fault{'s' * (len(tuning.faults) > 1)}, the critical clearing time "
            f"fares worst in {least.contingency}: from {least.before_s:.3f} to {least.after_s:.3f} s."
        )
    if tuning.proposals:
        places = ", ".join(f"{unit} ({ratio:z.1%})" for unit, ratio in tuning.proposals.items())
        found.append(f"One more would do most, if it passed the faults, at {places}.")
    if bound := [
        each.unit for each in tuning.stabilisers if each.after.peak_gain > 0.98 * each.most_peak_gain
    ]:
        found.append(f"The peak gain is at its limit at {', '.join(bound)}.")
    return found
