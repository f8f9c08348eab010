"""The page and the tables that say where a recording's oscillations and events came from."""

from functools import partial
from pathlib import Path

from wam.core.files import csv_text
from wam.locate import LocatedOscillation, Location
from wam.plot import location_words as words
from wam.report.page import Block, Chart, Page, ReportTable, Section

_MOST_CHARTS = 20
_MOST_UNFOLDED = 12
_RANKING = (
    "The candidates, with the likeliest first. These PMUs cannot rule out those on the shortlist. "
    "“Behind by” is how far the log-likelihood lies below the best one's."
)


def location_page(location: Location) -> Page:
    """The verdicts, and then a section of evidence for each oscillation and event."""
    found = words.findings(location)
    sections = [_finding_section(location, each, number) for number, each in enumerate(found, 1)]
    record = _record_section(location)
    model = f"with the case {Path(location.case).name}" if location.case else "with no model of the grid"
    return Page(
        "Sources of oscillations and events",
        f"{Path(location.source).name}, {model}",
        [record, *sections] if record.findings else [*sections, record],
    )


def ranking_table(found: words.Finding) -> ReportTable:
    """An oscillation's sources, or an event's candidates."""
    if isinstance(found, LocatedOscillation):
        header = ["Bus", "Device", "Units", "Swing"]
        cells = [[str(s.bus), s.device, " ".join(s.units), f"±{s.size:.3g} {s.unit}"] for s in found.sources]
        if any(source.number > 1 for source in found.sources):
            header = ["Source", *header]
            cells = [[str(source.number), *row] for source, row in zip(found.sources, cells, strict=True)]
    else:
        header = ["Kind", "Name", "MW"]
        cells = [[c.kind, c.name, "" if c.mw is None else f"{c.mw:z.0f}"] for c in found.candidates]
    rows = [
        ["yes" * each.shortlisted, *row, f"{each.behind:.0f}"]
        for each, row in zip(words.ranked(found), cells, strict=True)
    ]
    return ReportTable(_RANKING, ["Shortlist", *header, "Behind by"], rows, text_columns=len(header))


def flow_table(found: LocatedOscillation) -> ReportTable:
    sides = {True: "the measuring bus", False: "the far end"}
    return ReportTable(
        "The dissipating energy flow at each measured terminal, as a share of the largest.",
        ["Branch", "Energy flow", "Comes from"],
        [[flow.branch, f"{abs(flow.share):.2f}", sides[flow.share > 0]] for flow in found.flows],
        folded=len(found.flows) > _MOST_UNFOLDED,
    )


def location_csv(location: Location) -> str:
    """The rows of `Location.to_pandas`, with names that a spreadsheet will not run."""
    table = location.to_pandas()
    text = table.assign(name=table["name"].map(csv_text, "ignore")).to_csv(index=False, lineterminator="\n")
    return text if text.isascii() else f"\ufeff{text}"  # Without the mark, Excel garbles every accent.


def _finding_section(location: Location, found: words.Finding, number: int) -> Section:
    from wam.plot.location import has_picture, plot_location

    blocks: list[Block] = []
    if has_picture(found) and number <= _MOST_CHARTS:
        blocks.append(
            Chart(f"location-{number}", _caption(location, found), partial(plot_location, location, found))
        )
    else:
        blocks.append(f"{words.description(found)} {words.short_verdict(found)}")
    if words.ranked(found):
        blocks += [ranking_table(found), words.fit_remark(found)]
    if isinstance(found, LocatedOscillation) and found.flows:
        blocks.append(flow_table(found))
    return Section(words.title(found), blocks, [f"{words.title(found)}. {words.short_verdict(found)}"])


def _caption(location: Location, found: words.Finding) -> str:
    flows = (
        "Energy flows away from a source, but losses and loads bend it, so it shows a side and not a device."
    )
    if location.network is None:
        return f"The oscillation's energy at each terminal. {flows}"
    shown = "candidates" if words.ranked(found) else "measured flows"
    caption = f"The {shown} on the network, whose layout is not a map."
    return f"{caption} {flows}" if isinstance(found, LocatedOscillation) and found.flows else caption


def _record_section(location: Location) -> Section:
    from wam.plot.location import plot_location

    blocks: list[Block] = [
        f"The recording is {location.source}. "
        + (f"The case is {location.case}." if location.case else "With no case, no device can be named."),
        *location.notes,
    ]
    if location.network is not None and not words.findings(location):
        blocks.append(Chart("network", "The network and its PMUs.", partial(plot_location, location)))
    where = "The buses with a PMU" if location.case else "The voltage phasors"
    blocks.append(f"{where} ({len(location.pmus)}): {', '.join(map(str, location.pmus))}.")
    return Section("The recording", blocks, words.general_remarks(location))
