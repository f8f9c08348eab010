"""Sources are named on nonlinear simulations, whose truth is known, and on public records."""

from dataclasses import replace

import numpy as np
import pytest

import wam

SOME_PMUS = ["voltage,phase:6,8,10", "current:6-5,6-7,8-7:1,8-9:1,10-11,10-9"]


def record(case="kundur", **settings):
    usual = {
        "amplitude": 0,
        "duration": 50,
        "rate": 30,
        "ambient": 0.003,
        "pmu_noise": 2e-4,
        "record": SOME_PMUS,
    }
    return wam.simulate(case, **usual | settings)


@pytest.fixture(scope="module")
def wecc(public_data):
    stem = public_data / "cases/wecc240/240busWECC_2018_PSS"
    return wam.load_case(f"{stem}32_fixed_shunts.raw", dyr=f"{stem}.dyr")


@pytest.mark.parametrize(
    ("forced", "hertz", "bus", "device", "size"),
    [
        ("governor:G3@15,0.8Hz,15MW", 0.8, 3, "governor", 15),
        ("governor:G1@15,0.62Hz,10MW", 0.62, 1, "governor", 10),
        ("exciter:G2@15,1.3Hz,0.01pu", 1.3, 2, "exciter", None),
        ("load:9@15,0.35Hz,20MW", 0.35, 9, "load", 20),
    ],
)
def test_a_forced_source_is_named_and_sized_from_another_operating_point(forced, hertz, bus, device, size):
    found = wam.locate_sources(record(forced=[forced], transfer=330), case="kundur")
    (oscillation,) = found.oscillations
    best = oscillation.sources[0]
    assert (best.bus, best.device, oscillation.fit, found.events) == (bus, device, "good", ())
    assert oscillation.frequency_hz == pytest.approx(hertz, abs=0.01)
    assert oscillation.start == pytest.approx(15, abs=5)
    assert size is None or best.size == pytest.approx(size, rel=0.2)


def test_a_square_wave_is_one_oscillation_with_odd_harmonics_and_its_edges_are_no_events():
    found = wam.locate_sources(record(forced=["load:7@10,0.25Hz,40MW,square"]), case="kundur")
    (oscillation,) = found.oscillations
    assert (oscillation.sources[0].bus, found.events) == (7, ())
    assert oscillation.harmonics_hz[:2] == pytest.approx((0.75, 1.25), abs=0.005)


def test_sources_at_two_frequencies_are_named_apart():
    forced = ["governor:G4@10,0.45Hz,15MW", "exciter:G1@10,1.6Hz,0.02pu"]
    found = wam.locate_sources(record(forced=forced), case="kundur")
    named = {round(each.frequency_hz, 2): str(each.sources[0]) for each in found.oscillations}
    assert named == {0.45: "the governor at bus 4", 1.6: "the exciter at bus 1"}


def test_a_second_source_at_twice_the_frequency_is_no_harmonic():
    forced = ["governor:G1@10,0.7Hz,20MW", "load:9@10,1.4Hz,20MW"]
    found = wam.locate_sources(record(forced=forced), case="kundur")
    assert [str(each.sources[0]) for each in found.oscillations] == [
        "the governor at bus 1",
        "the load at bus 9",
    ]


@pytest.mark.parametrize("flows", ["current", "flow"])
def test_with_no_case_the_energy_leaves_the_forced_plant_and_enters_the_others(flows):
    channels = ["voltage,phase:1,2,3,4", f"{flows}:1-5,2-6,3-11,4-10"]
    (found,) = wam.locate_sources(record(forced=["governor:G2@10,0.7Hz,20MW"], record=channels)).oscillations
    shares = {flow.branch: flow.share for flow in found.flows}
    assert shares.pop("2-6:1") == 1
    assert max(shares.values()) < 0
    assert (found.sources, found.fit) == ((), None)


@pytest.mark.parametrize(
    ("event", "kind", "name", "mw"),
    [
        ({"trips": ["7-8:2@8.01"]}, "line", "7-8:2", 200),
        ({"trips": ["G2@8.01"], "duration": 9}, "unit", "G2", 700),
        ({"load_steps": ["9@8.01-60MW"]}, "load", "9", -60),
        ({"faults": ["7@8.01+0.08"], "fault_reactance": 0.02}, "fault", "7", None),
    ],
)
def test_an_event_is_named_with_its_time_and_size(event, kind, name, mw):
    (found,) = wam.locate_sources(record(**{"duration": 12} | event), case="kundur").events
    best = found.candidates[0]
    assert (best.kind, best.name, found.is_fault) == (kind, name, kind == "fault")
    assert found.time == pytest.approx(8.01, abs=0.04)
    assert best.mw == (mw and pytest.approx(mw, rel=0.15))


def test_circuits_that_the_pmus_cannot_tell_apart_are_named_together_with_the_pmu_that_would():
    channels = ["voltage,phase:6,10", "current:6-5,6-7,10-11,10-9"]
    (found,) = wam.locate_sources(
        record(duration=12, trips=["7-8:1@8"], record=channels), case="kundur"
    ).events
    assert {"7-8:1", "7-8:2"} <= {candidate.name for candidate in found.shortlist}
    assert found.next_pmu in (7, 8)


@pytest.mark.parametrize("rate", [10, 30])
def test_a_record_with_no_noise_at_all(rate):
    recording = record(duration=30, rate=rate, ambient=0, pmu_noise=0, load_steps=["9@5+80MW"])
    found = wam.locate_sources(recording, case="kundur")
    ((best,),) = (event.shortlist for event in found.events)
    assert (best.kind, best.name, best.mw, found.oscillations) == (
        "load",
        "9",
        pytest.approx(80, rel=0.1),
        (),
    )


def test_a_line_that_is_switched_back_in():
    found = wam.locate_sources(record(trips=["7-8:1@20"], reclosings=["7-8:1@40"]), case="kundur")
    assert [(each.candidates[0].name, each.candidates[0].closes) for each in found.events] == [
        ("7-8:1", False),
        ("7-8:1", True),
    ]


def test_a_lightly_damped_ringdown_is_no_oscillation(public_data):
    case = wam.load_case(public_data / "census/nets68/case.raw", dyr=public_data / "census/nets68/case.dyr")
    recording = record(case, duration=45, faults=["36@30+0.08"], record=["voltage,phase,current"])
    found = wam.locate_sources(recording, case=case)
    assert (found.oscillations, [event.candidates[0].name for event in found.events]) == ((), ["36"])


def test_a_cause_that_is_no_candidate_names_none():
    (found,) = wam.locate_sources(record(duration=30, vref_steps=["G1@20+0.05"]), case="kundur").events
    assert (found.fit, found.candidates) == ("poor", ())


def test_a_later_event_is_judged_on_the_grid_that_the_first_one_left():
    found = wam.locate_sources(record(trips=["7-8:2@10"], load_steps=["7@35+50MW"]), case="kundur")
    assert [(event.candidates[0].kind, event.candidates[0].name) for event in found.events] == [
        ("line", "7-8:2"),
        ("load", "7"),
    ]
    assert not found.oscillations


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("case", ["kundur", None])
def test_load_noise_alone_names_no_source(seed, case):
    found = wam.locate_sources(record(duration=90, ambient=0.01, seed=seed), case=case)
    assert (found.oscillations, found.events) == ((), ())


def test_gaps_spikes_a_reversed_current_and_a_late_pmu_do_not_move_the_source():
    clean = record(forced=["governor:G3@15,0.8Hz,15MW"])
    values, column = clean.values.copy(), clean.names.index
    values[700:760, column("v_6")] = np.nan
    values[900:904, column("phi_6-7:1")] += 120
    values[:, column("phi_6-5:1")] += 180
    for name in ("v_8", "theta_8", "i_8-7:1", "phi_8-7:1", "i_8-9:1", "phi_8-9:1"):
        values[:, column(name)] = np.interp(clean.time - 0.01, clean.time, clean[name])
    found = wam.locate_sources(replace(clean, values=values), case="kundur")
    assert ([each.verdict for each in found.oscillations], found.events) == (["The governor at bus 3."], ())
    assert "6-5:1" in found.notes[0]


@pytest.mark.parametrize(
    ("number", "hertz", "truth"),
    [
        (1, 0.82, {(1431, "governor")}),
        (3, 0.379, {(1131, "exciter")}),
        (9, 0.762, {(6533, "governor"), (4131, "exciter")}),
        (11, 0.614, {(4009, "load")}),
        (13, 0.614, {(4010, "load"), (2619, "load")}),
    ],
)
@pytest.mark.parametrize("end", [None, 45])
def test_the_contest_cases_whole_and_15_s_after_the_onset(public_data, wecc, number, hertz, truth, end):
    recording = wam.read_recording(public_data / f"contest/case{number}.parquet", end=end)
    found = wam.locate_sources(recording, case=wecc)
    (oscillation,) = found.oscillations
    assert oscillation.frequency_hz == pytest.approx(hertz, abs=0.01)
    assert {(source.bus, source.device) for source in oscillation.shortlist} == truth
    assert all(event.is_fault for event in found.events)  # The records' bad data is no event.


def test_in_new_england_the_energy_enters_substation_2_on_line_2(public_data):
    oscillation = wam.locate_sources(public_data / "pmu/isone/case3row.mat").oscillations[0]
    assert oscillation.frequency_hz == pytest.approx(1.13, abs=0.01)
    assert (oscillation.flows[0].branch, oscillation.flows[0].share) == ("Sub:2:Ln:2", -1)


def test_shuffled_channels_give_a_poor_fit_and_no_source(public_data, wecc):
    recording = wam.read_recording(public_data / "contest/case1.parquet")
    order = np.arange(len(recording.names))
    pairs = np.array(
        [[n for n, name in enumerate(recording.names) if name.startswith(p)] for p in ("v_", "theta_")]
    )
    order[pairs] = pairs[:, np.random.default_rng(0).permutation(pairs.shape[1])]
    found = wam.locate_sources(replace(recording, values=recording.values[:, order]), case=wecc)
    assert (found.fit, found.oscillations[0].fit, found.oscillations[0].sources) == ("poor", "poor", ())


def test_another_grid_with_the_same_bus_numbers_gives_a_poor_fit(public_data):
    other = public_data / "census/nets68"
    recording = record(forced=["governor:G3@15,0.8Hz,15MW"], record=["voltage,phase,current"])
    found = wam.locate_sources(recording, case=other / "case.raw", dyr=other / "case.dyr")
    assert (found.oscillations[0].fit, found.oscillations[0].sources) == ("poor", ())
