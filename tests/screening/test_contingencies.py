"""One contingency at a time, against the equal-area criterion, eigenvalues, power flows and plain simulations."""

import json
import runpy
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wam
from wam.core.resources import bundled
from wam.core.wide_area import WideAreaLoop
from wam.grid.screening import Contingency, Outcome, Screener, ScreenSettings
from wam.grid.screening.clearing import find_critical_clearing
from wam.grid.screening.contingency import single_outages
from wam.grid.screening.criteria import Criteria
from wam.grid.screening.ringdown import least_damped
from wam.grid.wide_area.storage import TABLE, loop_rows

pytestmark = pytest.mark.xdist_group("screening")
bench = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "screen.py")))


@pytest.fixture(scope="module")
def two_area():
    return Screener(wam.load_case("kundur"))


def least_damped_mode(case):
    return min(case.modes, key=lambda mode: mode.damping_ratio)


@pytest.mark.parametrize("machine", [(0.9, 4, 0.5, 60), (0.5, 2.5, 0.3, 50), (0.3, 8, 0.45, 60)])
def test_the_critical_clearing_time_is_that_of_equal_areas(tmp_path, machine):
    screener = Screener(bench.one_machine(tmp_path, *machine))
    outcome = screener.run("2-3:1", critical_clearing=True)
    assert outcome.fault_bus == 2
    assert outcome.critical_clearing_s == pytest.approx(bench.equal_area(*machine), abs=0.003)
    # However wide its swing, an undamped machine neither gains nor loses energy.
    wide = screener.run(Contingency("2-3:1", 2, 0.95 * outcome.critical_clearing_s))
    assert wide.stable
    assert abs(wide.damping_ratio or 0) < 0.003
    lost = screener.run(Contingency("2-3:1", 2, 1.05 * outcome.critical_clearing_s))
    assert (lost.status, lost.reason[:21]) == ("unstable", "1_1 loses synchronism")
    assert screener.run("1_1").reason != screener.run("1-2").reason
    assert [each.name for each in single_outages(screener.devices)] == ["1-2:1", "2-3:1", "2-3:2", "1_1"]


def test_a_fault_that_clears_by_itself_trips_nothing(tmp_path, two_area):
    screener = Screener(bench.one_machine(tmp_path))
    seconds, bus, at_least = screener.critical_clearing("bus 2")
    assert (seconds, bus, at_least) == (pytest.approx(bench.equal_area(lines_left=2), abs=0.003), 2, False)
    outcome, mode = two_area.run("Fault at bus 8"), least_damped_mode(two_area.case)
    assert (outcome.name, outcome.kind, outcome.status) == ("bus 8", "fault", "stable")
    assert outcome.damping_ratio == pytest.approx(mode.damping_ratio, abs=0.01)
    assert two_area.run("at 8") == two_area.run(Contingency("bus 8", 8)) == outcome
    response, tripped = two_area.response("bus 8")
    assert not tripped
    assert response.voltages[-1] == pytest.approx(response.voltages[0], abs=0.005)


@given(st.floats(0, 1.2), st.floats(0, 1.2), st.floats(0, 1), st.sampled_from([0.001, 0.005]))
def test_the_search_finds_the_lesser_of_two_limits(near, far, guess, resolution):
    limits = {"near": near, "far": far}
    found = find_critical_clearing(lambda bus, t: t <= limits[bus], list(limits), guess, resolution)
    assert -1e-9 <= min(near, far, 1) - found.seconds < resolution + 1e-9
    assert min(limits[found.fault_bus], 1) < found.seconds + resolution + 1e-9
    assert found.at_least == (min(near, far) >= 1)


def test_a_search_that_ends_at_an_unsolved_run_gives_only_a_bound():
    assert find_critical_clearing(lambda _, t: t <= 0.25 or None, [1], 0.1, 0.001) == (0.25, 1, True)


@given(st.integers(0, 2**32))
def test_the_least_damped_of_several_modes_is_found_despite_the_steps(seed):
    random = np.random.default_rng(seed)
    hertz = np.array([0.4, 0.9, 1.4, 2.1]) * random.uniform(0.9, 1.1, 4)
    ratios = random.uniform(0.01, 0.05, 4) / np.sqrt(hertz)
    poles = 2 * np.pi * hertz * (1j - ratios / np.sqrt(1 - ratios**2))
    factors = ((1 + poles * 0.0125) / (1 - poles * 0.0125)) ** 4
    shapes = np.linalg.qr(random.normal(size=(6, 4)))[0].T / hertz[:, None]
    speeds = 1e-3 * (factors ** np.arange(91)[:, None] @ (shapes * np.exp(-5 * poles.real)[:, None])).real
    found = least_damped(speeds + 1e-4 * np.arange(91)[:, None], 0.1, 0.025)
    assert found[:2] == pytest.approx((hertz[ratios.argmin()], ratios.min()), rel=1e-4)
    assert not found.grows


def test_no_damping_is_read_from_rest_or_from_a_short_record():
    swing = 1e-3 * np.sin(0.5 * np.arange(91))[:, None]
    assert least_damped(swing, 0.1, 0.025).damping_ratio == pytest.approx(0, abs=1e-4)
    assert least_damped(0 * swing, 0.1, 0.025) is None
    assert least_damped(swing[:20], 0.1, 0.025) is None


@pytest.mark.parametrize("line", ["7-8:1", "8-9:2"])
def test_the_damping_is_that_of_the_eigenvalues_after_the_outage(two_area, line):
    outcome, mode = two_area.run(line), least_damped_mode(wam.load_case("kundur", outages=[line]))
    assert outcome.damping_ratio == pytest.approx(mode.damping_ratio, abs=0.01)
    assert outcome.mode_hz == pytest.approx(mode.frequency_hz, rel=0.03)


def test_a_growing_swing_is_unstable_though_no_pole_slips():
    weak = {"overrides": ["G*.stabiliser.KS=-4"], "transfer": 400}
    mode = least_damped_mode(wam.load_case("kundur", outages=["8-9:1"], **weak))
    outcome = Screener(wam.load_case("kundur", **weak), ScreenSettings(clearing=0)).run("8-9:1")
    assert (outcome.stable, outcome.unstable_at_s) == (False, None)
    assert outcome.damping_ratio == pytest.approx(mode.damping_ratio, abs=0.01)


def test_the_figures_are_those_of_a_plain_simulation(two_area):
    outcome = two_area.run("G1")
    events = {"amplitude": 0, "rate": 100, "duration": 10.11, "record": "speed,angle,voltage"}
    run = wam.simulate("kundur", faults="1@0+0.1", trips="G1@0.1", **events).to_pandas()
    centre = run[["dw_G2", "dw_G3", "dw_G4"]] @ np.array([6.5, 6.175, 6.175]) / 18.85
    assert outcome.frequency_nadir_hz == pytest.approx(60 * (1 + centre.min()), abs=0.002)
    swings = (run - run.iloc[0])[["delta_G2", "delta_G3", "delta_G4"]]
    assert outcome.swing_deg == pytest.approx(np.ptp(swings.to_numpy(), axis=1).max(), abs=0.5)

    outcome = two_area.run("8-9:1 at 9")
    run = (
        wam.simulate("kundur", faults="9@0+0.1", trips="8-9:1@0.1", **events).to_pandas().filter(regex="^v_")
    )
    low = np.flatnonzero((run < 0.9 * run.iloc[0]).any(axis=1))[-1]
    assert outcome.voltage_recovery_s == pytest.approx(low / 100 - 0.1, abs=0.02)
    assert f"v_{outcome.voltage_bus}" == (run.iloc[low] / run.iloc[0]).idxmin()


def test_the_andes_engine_agrees_on_both_sides_of_the_critical_time():
    case = wam.load_case("kundur")
    ours, theirs = (Screener(case, ScreenSettings(duration=2, engine=name)) for name in ("compiled", "andes"))
    seconds, bus, _ = ours.critical_clearing("7-8:1")
    before, after = (Contingency("7-8:1", bus, seconds + more) for more in (-0.005, 0.005))
    assert theirs.run(before).swing_deg == pytest.approx(ours.run(before).swing_deg, abs=0.2)
    assert theirs.run(after).stable is False


def test_the_worse_end_is_kept_and_no_run_depends_on_another(two_area):
    both = Screener(two_area.case, ScreenSettings(both_ends=True))
    for line, ends in (("7-8:1", (7, 8)), ("8-9:1", (8, 9))):
        worse = max((two_area.run(Contingency(line, end)) for end in ends), key=lambda each: each.swing_deg)
        assert both.run(line) == two_area.run(line) == worse


def test_a_split_says_what_is_cut_off(two_area):
    for each in single_outages(two_area.devices)[:12]:
        line = two_area.devices.line(each.name, wam.WamError)[0]
        assert two_area.splits(each) == bool(two_area.devices.cut_off({line.idx}))
    outcome = two_area.run("2-6", critical_clearing=True)
    assert (outcome.kind, outcome.stable, outcome.critical_clearing_s) == ("transformer", None, None)
    assert outcome.reason == "It splits the network, cutting off bus 2, with 700 MW from unit G2."
    assert two_area.run("7-8:1+7-8:2").status == "splits"
    assert two_area.run("G1+G2+G3+G4").reason == "It leaves no machine running."


def test_a_run_that_cannot_be_solved_gets_no_verdict(two_area):
    # With bus 4 shorted, nothing can feed the constant-current loads.
    outcome = two_area.run("7-8:1 at 4")
    assert (outcome.status, outcome.stable) == ("failed", None)
    assert "no solution in the fault" in outcome.reason
    assert Screener(wam.load_case("kundur", load_model="impedance")).run("7-8:1 at 4").stable is not None


def test_the_power_flow_is_that_of_loading_the_case_with_the_outage(public_data):
    screener, statuses = Screener(bench.census("savnw")), set()
    places = {each.name: at for at, each in enumerate(single_outages(screener.devices))}
    for name in ("151-152:1", "153-154:1", "3005-3007:1", "101_1", "3018_1"):
        at, lines = places[name], len(screener.case.branches)
        found = screener.flows.voltages([at] * (at < lines), [at - lines] * (at >= lines))
        statuses.add(status := screener.run(name).status)
        try:
            flow = bench.census("savnw", outages=[name]).power_flow
        except wam.CaseError:
            assert (found, status) == (None, "no power flow")
        else:
            extremes = (flow.lowest_voltage, flow.highest_voltage)
            assert (abs(found).min(), abs(found).max()) == pytest.approx(extremes, abs=1e-4)
    assert statuses == {"stable", "no power flow"}


def test_no_fault_is_put_where_it_resonates_with_a_series_capacitor(public_data):
    screener = Screener(bench.census("wecc179_v30"), ScreenSettings(both_ends=True))
    outcome = screener.run("14-24")
    assert outcome.fault_bus == 14
    assert "bus 24 resonates" in outcome.reason
    # Both ends of this capacitor resonate, and the user may still choose one.
    moved, chosen = screener.run("130-131"), screener.run("130-131 at 131")
    assert (moved.fault_bus, moved.status, chosen.fault_bus) == (119, "stable", 131)
    assert "resonates" in chosen.reason
    assert (
        screener.response(moved.title)[0].voltages.max()
        < 2.5
        < screener.response(chosen.title)[0].voltages.max()
    )


def test_a_damping_that_the_run_leaves_unclear_comes_from_a_longer_one(two_area):
    brief = Screener(two_area.case, ScreenSettings(duration=4))
    response, _ = brief.response("7-8:1")
    assert least_damped(response.speeds[response.late :], 0.1, response.late_step) is None
    mode = least_damped_mode(wam.load_case("kundur", outages=["7-8:1"]))
    assert brief.run("7-8:1").damping_ratio == pytest.approx(mode.damping_ratio, abs=0.015)


def test_an_instability_after_the_run_is_a_remark_and_not_the_verdict(public_data):
    case = bench.census("nets68")
    outcome, longer = (Screener(case, ScreenSettings(duration=s)).run("18-49 at 18") for s in (10, 20))
    assert (outcome.stable, longer.stable) == (True, False)
    assert outcome.reason == f"A longer run is unstable. {longer.reason}"


def test_a_figure_within_its_limit_does_not_outrank_one_beyond():
    def run(damping=0.2, recovery=0.0, nadir=60.0):
        figures = {"damping_ratio": damping, "voltage_recovery_s": recovery, "frequency_nadir_hz": nadir}
        return Outcome("G1", "unit", "stable", True, **figures)

    worst_first = [run(0.01), run(0.04, 5), run(recovery=None), run(0.1, 3), run(nadir=55), run(0.1, 1, 59)]
    worst_first += [run(0.06), run(recovery=1), run()]
    assert all(a < b for a, b in pairwise(map(Criteria(0.05, 2, 59.4).rank, worst_first)))


def test_a_wide_area_loop_acts(two_area, tmp_path):
    loop = WideAreaLoop("G2", {"dw_G1": 1, "dw_G3": -1}, 10.0, 10.0, (), 0.05, (0.05, 0.05), 30.0)
    records = json.loads(bundled("grid_models", "kundur.json").read_text()) | {TABLE: loop_rows([loop])}
    (path := tmp_path / "loop.json").write_text(json.dumps(records))
    outcome = Screener(wam.load_case(path)).run("7-8:1 at 8")
    closed = min(wam.load_case(path, outages=["7-8:1"]).modes, key=lambda mode: mode.frequency_hz)
    assert outcome.damping_ratio == pytest.approx(closed.damping_ratio, abs=0.015)
    assert abs(outcome.damping_ratio - two_area.run("7-8:1 at 8").damping_ratio) > 0.03


@pytest.mark.usefixtures("public_data")
def test_a_limiter_that_switches_does_not_pass_for_instability():
    # The andes engine finds the longest of each stable, with swings of 32° and 50°.
    screener = Screener(bench.census("nets68"))
    for clearing in (0.11, 0.118, 0.134, 0.15):
        assert screener.run(Contingency("35-45:1", 35, clearing)).stable
    assert screener.run(Contingency("34-35:1", 34, 0.162)).stable


def test_a_swing_that_runs_away_has_the_damping_of_its_envelope():
    folder = files("andes") / "cases" / "wecc"
    screener = Screener(wam.load_case(str(folder / "wecc.raw"), dyr=str(folder / "wecc_full.dyr")))
    outcome = screener.run("68-67:2 at 67")
    # Its peaks grow fivefold in twelve cycles, which is a damping of −2%.
    assert -0.04 < outcome.damping_ratio < -0.005
    assert "A longer run is unstable" in outcome.reason
