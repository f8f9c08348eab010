"""Wide-area controllers: in a case's files, in its modes and in the loop."""

import json
from dataclasses import replace
from itertools import pairwise

import control
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import wam
from wam.core.resources import bundled
from wam.grid import Controller, WideAreaLoop
from wam.grid.wide_area.link import FADE, HOLD, RETURN, Fader
from wam.grid.wide_area.storage import TABLE, is_loop_line, loop_lines, loop_rows, read_loop, rows_in_dyr

LOOP = WideAreaLoop("G2", {"f_1": 1, "f_3": -1}, 0.06, 5, ((0.3, 0.08),), 0.05, (0.05, 0.2), 30)
MIXED = replace(LOOP, unit="G4", signal={"p_8-7:1": 1e-3, "phi_7-8:2": 2e-3, "dw_G3": 20, "theta_7": 1e-3})
PULSE = {"amplitude": 0, "load_steps": ["7@0.1+5MW", "7@0.3-5MW"]}


def write_case(folder, *loops):
    records = json.loads(bundled("grid_models", "kundur.json").read_text())
    (folder / "loop.json").write_text(json.dumps(records | {TABLE: loop_rows(loops)}))
    return folder / "loop.json"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("loop"), LOOP)


def pole(mode):
    return 2 * np.pi * mode.frequency_hz * (1j - mode.damping_ratio / np.sqrt(1 - mode.damping_ratio**2))


def ringdown_poles(run, order=14):
    """By the matrix pencil method, from a second after the pulse."""
    swings = [run[f"dw_G{near}"] - run[f"dw_G{far}"] for near, far in ((1, 3), (2, 4))]
    hankel = np.hstack([scipy.linalg.hankel(swing[15:55], swing[54:]) for swing in swings])
    basis = np.linalg.svd(hankel, full_matrices=False)[0][:, :order]
    return np.log(np.linalg.eigvals(np.linalg.pinv(basis[:-1]) @ basis[1:]).astype(complex)) * run.rate_hz


@pytest.mark.parametrize("delay", [0, 0.05, 0.137, 0.2, 0.6])
def test_the_modes_agree_with_a_small_ringdown(path, delay):
    case = wam.load_case(path, delay=delay)
    expected, run = pole(case.modes[0]), wam.simulate(path, delay=delay, duration=12, **PULSE)
    assert np.array_equal(wam.simulate(case, duration=12, **PULSE).values, run.values)
    found = ringdown_poles(run)
    moved = abs(expected - pole(wam.load_case("kundur").modes[0]))
    # Half a frame, if it were left out, would turn the loop's effect by 0.07 rad.
    assert moved > 0.1
    assert np.abs(found - expected).min() < 0.03 * moved


def test_two_loops_on_any_channels_agree_with_python_control_and_a_ringdown(tmp_path):
    case = wam.load_case(write_case(tmp_path, LOOP, MIXED))
    channels, s = [*LOOP.signal, *MIXED.signal], control.tf("s")
    plant = case.linearise(["dvref_G2", "dvref_G4"], channels).to_control()
    each = (
        0.06
        * 5
        * s
        / (1 + 5 * s)
        * (1 + 0.3 * s)
        / (1 + 0.08 * s)
        * control.tf(*control.pade(0.125 + 1 / 60, 6))
    )
    weights = np.array([[loop.signal.get(name, 0) for name in channels] for loop in (LOOP, MIXED)])
    poles = control.feedback(plant, control.append(control.ss(each), control.ss(each)) * weights, 1).poles()
    assert [np.abs(poles - pole(mode)).min() for mode in case.modes] == pytest.approx([0] * 3, abs=1e-4)
    found = ringdown_poles(wam.simulate(case, duration=12, **PULSE))
    assert np.abs(found - pole(case.modes[0])).min() < 0.01


def test_check_gives_the_damping_over_the_range_and_with_no_signal(path, cli):
    rows = json.loads(cli("check", path, "--delay", 0.1, "--json").out)["wide_area_damping"]
    cases = [wam.load_case(path, delay=delay) for delay in (0.1, 0.05, 0.2)] + [wam.load_case("kundur")]
    least = [min(mode.damping_ratio for mode in case.modes) for case in cases]
    assert [row["rotor_mode"]["damping_ratio"] for row in rows] == pytest.approx(least)
    assert "Signal lost" in cli("check", path).out
    assert not wam.load_case(path, overrides=["G2.wide_area.gain=-0.5"]).stable


def test_both_engines_run_the_loop_through_a_fault(path):
    settings = {"amplitude": 0, "duration": 1.2, "faults": "8@0.1+0.1", "record": "speed,controller"}
    settings["overrides"] = {"G2.wide_area.limit": 0.003}
    ours, andes = (wam.simulate(path, engine=e, lost_frames=0.2, **settings) for e in ("compiled", "andes"))
    assert np.abs(ours["wadc_G2"]).max() == pytest.approx(0.003)
    assert ours["wadc_G2"] == pytest.approx(andes["wadc_G2"], abs=2e-5)
    assert ours["dw_G2"] == pytest.approx(andes["dw_G2"], abs=0.01 * andes["dw_G2"].max())


def test_with_no_signal_the_grid_is_as_without_the_controller(path):
    settings = PULSE | {"duration": 12, "rate": 50}
    plain = wam.simulate("kundur", **settings)
    assert wam.simulate(path, lost_frames=1, **settings).values == pytest.approx(plain.values, abs=1e-8)
    for start in np.arange(1, 2.7, 0.2):  # Through a whole cycle of the mode.
        run = wam.simulate(path, signal_losses=f"{start}+2", record="speed,controller", **settings)
        silent = (run.time > start + 0.125 + HOLD + FADE + 0.05) & (run.time < start + 2.125)
        assert not run["wadc_G2"][silent].any()
        assert run["wadc_G2"][run.time > start + 2.2].any()
        left, usual = (np.std((r["dw_G1"] - r["dw_G3"])[r.time > start + 0.5]) for r in (run, plain))
        assert left < usual


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 20)), max_size=12), st.sampled_from([10, 30, 60]))
def test_losses_never_make_a_steady_output_jump_or_grow(stretches, rate):
    fader = Fader(1, rate)
    outputs = [
        fader.output([1.0] if arrives else None)[0]
        for arrives, n in [(True, 1), *stretches]
        for _ in range(n)
    ]
    assert all(-1 / FADE - 1e-9 <= (b - a) * rate <= 1 / RETURN + 1e-9 for a, b in pairwise(outputs))
    assert 0 <= min(outputs) <= max(outputs) <= 1


def test_a_loop_is_idle_without_its_unit_or_its_signal(path, tmp_path):
    out = wam.load_case(path, outages=["G2"])
    assert out.modes == wam.load_case("kundur", outages=["G2"]).modes
    assert any("idle" in note for note in out.notes)
    assert not wam.load_case(write_case(tmp_path, MIXED), outages=["7-8:1"]).wide_area_damping
    run = wam.simulate(path, duration=1.5, trips="G2@1", record="controller")
    assert run["wadc_G2"][:11].any()
    assert not run["wadc_G2"][11:].any()


def test_a_user_s_controller_gets_each_frame_and_acts_one_delay_later():
    seen = {}

    def law(time, frame):
        seen[round(time, 6)] = frame["v_1"]
        return {"g1": 0.5 * (time > 0.99)}

    settings = {"amplitude": 0, "duration": 3, "rate": 20, "record": "voltage:1"}
    own = Controller(law, "v_1", ["G1", "G2"], limit=0.02)
    run = wam.simulate("kundur", controller=own, delay=0.25, frame_rate=20, **settings)
    assert run["v_1"] == pytest.approx(
        wam.simulate("kundur", vref_steps="G1@1.25+0.02", **settings)["v_1"], abs=1e-7
    )
    assert list(seen) == pytest.approx(run.time)
    assert list(seen.values()) == pytest.approx(run["v_1"], abs=1e-12)


def test_the_seed_alone_decides_which_frames_are_lost():
    def stamps(seed):
        seen = []
        own = Controller(lambda time, _: seen.append(time) or 0, "f_7", "G1")
        wam.simulate("kundur", duration=40, amplitude=0, controller=own, lost_frames=0.25, seed=seed)
        return seen

    assert stamps(1) == stamps(1) != stamps(2)
    assert abs(len(stamps(3)) - 900) < 4 * np.sqrt(1200 * 0.25 * 0.75)


positive = st.floats(1e-3, 1)


@given(st.floats(-50, 50), positive, st.lists(st.tuples(positive, positive), max_size=3), positive)
def test_loops_come_back_from_a_dyr_file(tmp_path_factory, gain, washout, stages, limit):
    loop = WideAreaLoop(
        "1_G 1", {"p_1-2:A B": gain, "f_3": -1}, gain, washout, tuple(stages), limit, (0, limit), 25
    )
    (line,) = loop_lines([loop])
    dyr = tmp_path_factory.getbasetemp() / "loops.dyr"
    dyr.write_text(f"// a wide-area comment\r\n{line}\r\n")
    assert is_loop_line(line)
    assert [read_loop(*found) for found in rows_in_dyr(dyr)] == [loop]


def test_a_loop_in_a_public_case_s_dyr_file(public_data, tmp_path):
    raw, dyr = (public_data / f"census/savnw/case.{ending}" for ending in ("raw", "dyr"))
    loop = replace(LOOP, unit="101_1", signal={"f_101": 1, "f_3011": -1}, gain=0.02)
    (tmp_path / "loop.dyr").write_text("\n".join([*loop_lines([loop]), dyr.read_text()]))
    case, plain = (wam.load_case(raw, dyr=file) for file in (tmp_path / "loop.dyr", dyr))
    assert case.wide_area == (loop,)
    assert case.modes != plain.modes
    assert np.array_equal(case.linearise().A, plain.linearise().A)
    for old, new, message in (
        ("gain=", "gian=", "line 1: .*Did you mean 'gain'"),
        ("T2=0.08", "T2=0", "line 1: .*a lead needs a lag"),
        ("=0.2 ", "=200 ", "delays must be in order"),
        ("f_3011", "f_9", "loop at 101_1: .*no bus '9'"),
        ("unit=101_1", "unit=101_2", "Did you mean '101_1'"),
    ):
        (tmp_path / "bad.dyr").write_text(f"{loop_lines([loop])[0].replace(old, new)}\n{dyr.read_text()}")
        with pytest.raises(wam.InputError, match=message):
            wam.load_case(raw, dyr=tmp_path / "bad.dyr")


def test_a_sweep_varies_the_delay(path, tmp_path):
    (tmp_path / "sweep.toml").write_text(
        f"[grid]\ncase = '{path}'\nduration = 2\nsignal_losses = 1\nrecord = 'controller'\n"
        "[sweep]\nproduce = 'dataset'\n[sweep.vary]\ngrid.delay = [0, 0.2]\n"
    )
    table = wam.run_sweep(tmp_path / "sweep.toml", out=tmp_path / "out", workers=1).to_pandas()
    least = [min(mode.damping_ratio for mode in wam.load_case(path, delay=d).modes) for d in (0, 0.2)]
    assert list(table["damping_ratio"]) == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delay": 0}, "delay: kundur has no wide-area loop"),
        ({"delay": 100}, "0.1 is 100 ms"),
        ({"record": "controller"}, "no wide-area loop"),
        ({"controller": print}, "must be a wam.grid.Controller"),
        ({"controller": Controller(print, "f_77", "G1")}, "controller: nothing is named 'f_77'"),
        ({"controller": Controller(lambda *_: None, "f_7", "G1")}, "at 0.000 s its law returned None"),
        ({"controller": Controller(lambda *_: {"G2": 1}, "f_7", "G1")}, "not a number for each of G1"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(wam.SettingError, match=message):
        wam.simulate("kundur", duration=1, **settings)
