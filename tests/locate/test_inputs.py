"""Channels are tied to the case by their names or by a map, and the operating point is fitted to them."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import wam
from wam.grid.small_signal.network import solved_network
from wam.locate.operating_point import fit_operating_point, readings
from wam.locate.phasors import find_phasors
from wam.recording import Channel

TERMINALS = {"West:Ln:1": "6-5:1", "West:Ln:11": "6-7:1", "East:Ln:2": "10-11:1", "East:Ln:3": "10-9:1"}


@pytest.fixture(scope="module")
def simulated():
    record = ["voltage,phase:6,10", f"current:{','.join(TERMINALS.values())}"]
    forced = ["governor:G4@10,0.9Hz,15MW"]
    return wam.simulate(
        "kundur", amplitude=0, duration=40, rate=30, ambient=0.003, forced=forced, record=record
    )


def exported(recording, volts, unit):
    """The record as a utility would export it from a 230 kV grid that runs 20 mHz fast, with one current reversed."""
    columns, turn = {"time": recording.time}, 360 * 0.02 * recording.time + 77
    for terminal, line in TERMINALS.items():
        bus, reverse = line.partition("-")[0], 180 * (terminal == "East:Ln:3")
        columns[f"{terminal}:VM ({unit})"] = recording[f"v_{bus}"] * volts
        columns[f"{terminal}:VA (deg)"] = (recording[f"theta_{bus}"] + turn + 180) % 360 - 180
        columns[f"{terminal}:IM (A)"] = recording[f"i_{line}"] * 100e6 / (math.sqrt(3) * 230e3)
        columns[f"{terminal}:IA (deg)"] = (recording[f"phi_{line}"] + turn + reverse + 180) % 360 - 180
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("volts", "unit"), [(230, "kV"), (230 / math.sqrt(3), "kV"), (230e3 / math.sqrt(3), "V")]
)
def test_a_map_of_terminals_in_volts_and_amperes_gives_the_same_answer(simulated, tmp_path, cli, volts, unit):
    exported(simulated, volts, unit).to_csv(tmp_path / "pmus.csv", index=False)
    rows = [f"{name};{line};{-1 if name == 'East:Ln:3' else ''}" for name, line in TERMINALS.items()]
    (tmp_path / "map.csv").write_text("\n".join(["Channel;Measures;Scale", *rows]))
    outcome = cli(
        "locate", tmp_path / "pmus.csv", "--case", "kundur", "--map", tmp_path / "map.csv", "--json"
    )
    report, direct = json.loads(outcome.out), wam.locate_sources(simulated, case="kundur").oscillations[0]
    best = report["oscillations"][0]["sources"][0]
    assert (best["bus"], best["device"], best["shortlisted"], report["notes"]) == (4, "governor", True, [])
    assert best["size"] == pytest.approx(direct.sources[0].size, rel=0.01)


def test_a_map_can_name_single_channels(simulated):
    frame = simulated.to_pandas().rename(columns={"v_6": "North", "theta_6": "North angle"})
    found = wam.locate_sources(frame, case="kundur", map={"north": "v_6", "North angle": "THETA_6"})
    assert (found.pmus, found.oscillations[0].sources[0].bus) == ((6, 10), 4)


@pytest.mark.parametrize(
    ("mapping", "words"),
    [
        (None, "no voltage phasor is at a bus of kundur, so the case or the map is wrong"),
        ({"West:Ln:1": "6-12"}, "no one bus or branch '6-12'"),
        ({"West:Ln:1": "7-8"}, "Name the circuit: 7-8:1, 7-8:2"),
        ({"West:Ln:1": "6-5", "west:ln:1": "6-7"}, "mapped twice"),
        ({"South": "6"}, "no channel is named 'South'"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(simulated, mapping, words):
    with pytest.raises(wam.InputError, match=words):
        wam.locate_sources(exported(simulated, 230, "kV"), case="kundur", map=mapping)


def test_with_no_case_a_map_ties_currents_to_their_voltages(simulated):
    names = {"v_6": "A.VM", "theta_6": "A.VA", "v_10": "B.VM", "theta_10": "B.VA"}
    names |= {"i_10-9:1": "L.IM", "phi_10-9:1": "L.IA"}
    frame = simulated.to_pandas()[["time", *names]].rename(columns=names)
    assert not wam.locate_sources(frame).oscillations[0].flows
    (flow,) = wam.locate_sources(frame, map={"A.": "6", "B.": "10", "L.": "10-9"}).oscillations[0].flows
    assert (flow.branch, flow.share) == ("10-9", 1)


def test_angles_against_a_reference_are_refused(simulated):
    with pytest.raises(wam.InputError, match="without reference"):
        wam.locate_sources(wam.read_recording(simulated, reference="theta_6"), case="kundur")


def test_speeds_alone_are_refused():
    with pytest.raises(wam.InputError, match="no voltage phasor"):
        wam.locate_sources(wam.simulate("kundur", duration=10))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("CurrentMag CurrentAng VoltageMag VoltageAng", [((2, 3), None), ((0, 1), (2, 3))]),
        (
            "A:VA:VM A:VA:VA A:VB:VM A:VB:VA A:IB:IM A:IB:IA B:VB:VM B:VB:VA",
            [((0, 1), None), ((2, 3), None), ((6, 7), None), ((4, 5), (2, 3))],
        ),
        ("p_1-2:1 q_1-2:1 p_2-1:1 q_2-1:1 v_2 theta_2", [((4, 5), None), ((2, 3), (4, 5))]),
    ],
)
def test_each_current_is_paired_with_its_angle_and_its_voltage(names, expected):
    found = find_phasors([Channel(name) for name in names.split()])
    assert [(phasor.columns, phasor.voltage and phasor.voltage.columns) for phasor in found] == expected


def test_the_fit_finds_another_power_flow_and_an_open_line_from_three_pmus():
    planned = solved_network(wam.load_case("kundur"))
    true = solved_network(wam.load_case("kundur", transfer=300, outages=["7-8:1"]))
    sites = np.flatnonzero(np.isin(true.site_buses(), [true.buses.index(bus) for bus in (6, 8, 10)]))
    point = fit_operating_point(planned, sites, readings(true, sites) @ true.voltages * np.exp(2j))
    assert point.fits
    assert list(point.network.closed) == list(true.closed)
    assert point.network.loads.real == pytest.approx(true.loads.real, abs=0.15)
    assert np.abs(planned.loads - true.loads).max() > 0.9
