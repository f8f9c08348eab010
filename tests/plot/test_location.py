"""The figure of a location shows the network, the flows and the candidates, or says why it cannot."""

import io
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import andes
import numpy as np
import pytest
from matplotlib.text import Annotation, Text

import wam
from wam.grid.small_signal.network import solved_network
from wam.locate import Candidate, EnergyFlow, LocatedEvent, LocatedOscillation, Location, Source
from wam.plot.style import BLUE, render


def oscillation(**fields):
    about = {"frequency_hz": 0.8, "start": 10, "end": 40, "harmonics_hz": (), "growth": 0, "strongest": "4"}
    return LocatedOscillation(**about | {"flows": (), "fit": "good", "model_error": 0.02} | fields)


def source(bus, behind=0):
    return Source(bus, "governor", (), behind < 10, behind, 10, "MW")


@pytest.fixture(scope="module")
def quiet():
    return Location("a.csv", "kundur", (), (), "good", (1, 7, 9), (), solved_network(wam.load_case("kundur")))


def texts(location):
    """The words of the figure, all of which must lie on it."""
    figure = location.plot()
    render(figure, io.BytesIO(), format="png")
    for axes in figure.axes:
        for text in (*axes.texts, *(axes.get_yticklabels() if axes.axison else ())):
            assert all(figure.bbox.contains(*corner) for corner in text.get_window_extent().corners())
    return " | ".join(
        text.get_text().replace("\n", " ") for text in figure.findobj(Text) if text.get_visible()
    )


def arrows(location):
    """The buses from and to which each flow is drawn."""
    (axes,) = (axes for axes in location.plot().axes if axes.get_title("left").startswith("The network"))
    places = axes.lines[0].get_xydata()
    flows = (
        line.get_xydata() for line in axes.lines if line.get_color() == BLUE and len(line.get_xdata()) == 2
    )
    return {
        tuple(location.network.buses[np.abs(places - end).sum(axis=1).argmin()] for end in f) for f in flows
    }


def test_the_shortlist_and_the_suggested_pmu_are_labelled(quiet):
    found = oscillation(sources=(source(3), source(1, 2), source(2, 50)), next_pmu=11)
    words = texts(replace(quiet, oscillations=(found,)))
    assert [words.count(f"Governor at {bus}") for bus in (3, 1, 2)] == [2, 2, 1]
    assert "Add a PMU at 11" in words
    assert "11 buses, 3 with a PMU" in words


def test_arrows_point_away_from_the_source_whichever_end_is_measured(quiet):
    shares = {"3-11:1": 1, "10-11:1": -0.9, "9-8:1": 0.3, "8-9:2": -0.3, "7-8:1": -0.01}
    found = oscillation(sources=(source(3),), flows=tuple(EnergyFlow(*pair, 1) for pair in shares.items()))
    assert arrows(replace(quiet, oscillations=(found,))) == {(3, 11), (11, 10), (9, 8)}


def test_an_events_candidates_are_on_the_network(quiet):
    lines = [Candidate("line", f"7-8:{n}", (7, 8), True, 0, 200, 0) for n in (1, 2)]
    event = LocatedEvent(time=5, is_fault=False, strongest="7", fit="good", candidates=tuple(lines))
    words = texts(replace(quiet, events=(event,) * 6))
    assert "Line 7-8:1 and 1 more" in words
    assert "Shortlisted line" in words
    assert "Not drawn: 2 more" in words


def test_a_large_network_has_a_close_up_and_labels_that_do_not_overlap():
    network = solved_network(wam.load_case(Path(andes.__file__).parent / "cases/wecc/wecc_full.xlsx"))
    found = oscillation(sources=tuple(map(source, network.buses[::20])), next_pmu=network.buses[1])
    location = Location("a.csv", "wecc", (found,), (), "good", network.buses[::4], (), network)
    assert "Around the shortlist" in texts(location)
    assert "These PMUs leave 9 candidates" in texts(location)
    render(figure := location.plot(), io.BytesIO(), format="png")
    boxes = [
        label.get_bbox_patch().get_window_extent() for a in figure.axes for label in a.findobj(Annotation)
    ]
    assert len(boxes) > 2
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_poor_fit_and_a_quiet_record_are_said_on_the_figure(quiet):
    assert "no source to name" in texts(quiet)
    assert "no source to name" in texts(replace(quiet, case=None, fit=None, network=None))
    found = oscillation(fit="poor", flows=(EnergyFlow("3-11:1", 1, 1),))
    words = texts(replace(quiet, fit="poor", oscillations=(found,)))
    assert "The fit of kundur to the PMUs is poor" in words
    assert "No source is named" in words
    assert "Shortlisted" not in words


def test_with_no_case_the_flows_are_bars_and_names_stay_text():
    name = r"$\bad{$ " + "W" * 60
    found = oscillation(fit=None, strongest=name, flows=(EnergyFlow(name, -1, 1), EnergyFlow("B", 0.4, 1)))
    location = Location("a.csv", None, (found,), (), None, (name,), ())
    render(figure := location.plot(), io.BytesIO(), format="svg")
    assert [bar.get_width() for bar in figure.axes[-1].patches] == [-1, 0.4]
    assert "cannot be followed" in texts(replace(location, oscillations=(oscillation(fit=None),)))
