"""Probing that reaches the limits, long records, and large grids."""

import tracemalloc

import numpy as np
import pytest

import wam


@pytest.fixture(scope="module")
def case():
    return wam.load_case("kundur")


@pytest.mark.parametrize("noise", [0, 0.02])
def test_probing_to_the_limits_gives_the_small_signal_damping(case, noise):
    result, true = wam.estimate_modes(wam.simulate(case, noise=noise), window=0), case.modes[0]
    mode = result.modes[0]
    assert result.nonlinear
    assert mode.damping_ratio == pytest.approx(true.damping_ratio, abs=0.01)
    assert mode.damping_interval[0] < true.damping_ratio < mode.damping_interval[1]
    assert mode.frequency_interval[0] < true.frequency_hz < mode.frequency_interval[1]
    assert mode.large_signal_damping < true.damping_ratio - 0.01
    assert mode.describe() == "dw_G1, dw_G2 against dw_G3, dw_G4"


def test_a_long_gentle_record_is_linear_and_takes_little_memory(case):
    made = wam.simulate(case, amplitude=0.01, noise=0.02, duration=1200)
    tracemalloc.start()
    try:
        result = wam.estimate_modes(made, window=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.nonlinear, result.modes[0].large_signal_damping) == (False, None)
    assert result.modes[0].damping_ratio == pytest.approx(case.modes[0].damping_ratio, abs=0.003)
    assert peak < 150e6


def test_load_noise_shows_the_weakest_mode_of_a_large_grid(public_data):
    folder = public_data / "census/saudi"
    case = wam.load_case(folder / "case.raw", dyr=folder / "case.dyr")
    made = wam.simulate(case, amplitude=0, ambient=0.01, noise=0.02, duration=600)
    modes = wam.estimate_modes(made, window=0).modes
    true = min(case.modes, key=lambda mode: mode.damping_ratio)
    found = true.closest(modes)
    assert found.frequency_hz == pytest.approx(true.frequency_hz, rel=0.02)
    assert found.damping_interval[0] < true.damping_ratio < found.damping_interval[1]
    assert np.ptp(found.damping_interval) < 0.025
    assert min(mode.damping_ratio for mode in modes) > 0.02
