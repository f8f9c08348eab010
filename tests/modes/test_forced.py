"""Forced oscillations and harmonics, which are not the grid's own modes."""

import numpy as np
import pytest

import wam
from wam.recording import Channel


@pytest.fixture(scope="module")
def case():
    return wam.load_case("kundur")


def modes_of(case, *forced, **settings):
    made = wam.simulate(case, forced=list(forced), **{"amplitude": 0, "noise": 0.01} | settings)
    return wam.estimate_modes(made, window=0).modes


@pytest.mark.parametrize("hz", [0.63, 0.9])
@pytest.mark.parametrize("seconds", [10, 15, 30])
def test_a_short_forcing_is_fitted_after_it_stops(case, hz, seconds):
    modes, true = modes_of(case, f"load:7@20,{hz}Hz,30MW,{seconds}s"), case.modes[0]
    assert modes[0].frequency_hz == pytest.approx(true.frequency_hz, rel=0.005)
    assert modes[0].damping_ratio == pytest.approx(true.damping_ratio, abs=0.005)
    assert not any(mode.growing or mode.sustained for mode in modes)


def test_a_damped_mode_beside_a_forced_line_is_not_sustained(case):
    modes = modes_of(case, "exciter:G1@100,0.61Hz,0.01pu", duration=300, ambient=0.005)
    damped, line = sorted((m for m in modes if abs(m.frequency_hz - 0.61) < 0.025), key=lambda m: m.sustained)
    assert (line.sustained, damped.sustained) == (True, False)
    assert damped.damping_ratio == pytest.approx(case.modes[0].damping_ratio, abs=0.04)


@pytest.mark.parametrize(
    ("forced", "lines"),
    [
        (["load:7@0,0.4Hz,30MW,square"], [0.4, 1.2]),
        (["load:7@20,0.7Hz,30MW", "exciter:G3@50,1.7Hz,0.02pu"], [0.7, 1.7]),
    ],
)
def test_harmonics_and_second_lines_are_marked(case, forced, lines):
    modes = modes_of(case, *forced, duration=300, ambient=0.003)
    assert [mode.frequency_hz for mode in modes if mode.sustained][:2] == pytest.approx(lines, abs=0.01)
    assert all(mode.sustained == (mode.damping_ratio < 0.02) for mode in modes)


def test_the_harmonic_of_a_wide_swing_is_no_mode(public_data):
    folder = public_data / "census/brazil7"
    case = wam.load_case(folder / "case.raw", dyr=folder / "case.dyr")
    (mode,) = modes_of(case, faults=["5@10+0.05"], duration=40, noise=0)
    true = min(case.modes, key=lambda mode: mode.damping_ratio)
    assert mode.frequency_hz == pytest.approx(true.frequency_hz, rel=0.005)
    assert mode.damping_ratio == pytest.approx(true.damping_ratio, abs=0.002)


@pytest.mark.parametrize(("ratio", "size"), [(0.1, 0.2), (0.05, 1)])
def test_a_mode_at_twice_another_is_kept_if_its_damping_or_size_is_its_own(ratio, size):
    time, ratios = np.maximum(np.arange(600) / 10 - 10, 0), np.array([0.05, ratio])
    poles = 2 * np.pi * np.array([0.5, 1]) * (1j - ratios / np.sqrt(1 - ratios**2))
    values = np.exp(np.outer(time, poles)).imag @ [1, size] + np.random.default_rng(0).normal(0, 1e-3, 600)
    modes = wam.estimate_modes(wam.Recording(values[:, None], (Channel("f"),), 10), window=0).modes
    assert [mode.damping_ratio for mode in modes] == pytest.approx(ratios, abs=0.005)
