"""Probing that reaches the limits, long records, and large grids."""

import tracemalloc

import numpy as np
import pytest
from scipy.optimize import least_squares

import wam
from wam.modes import response_modes
from wam.recording import Channel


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


@pytest.mark.parametrize("spread", [0.0, 0.02, 0.04])
def test_a_mode_that_varied_in_training_is_listed_once(spread):
    time, shape = np.arange(300) / 10, np.array([1.0, 0.7, -0.9, -0.8])

    def ringing(hz, ratio):
        return np.exp(-2 * np.pi * hz * ratio / np.sqrt(1 - ratio**2) * time) * np.sin(2 * np.pi * hz * time)

    slow = ringing(0.6 - spread, 0.17) + ringing(0.6 + spread, 0.13)
    response = np.outer(slow, shape) + np.outer(2 * ringing(1.3, 0.2), [1, -1, 0, 0])
    channels = [Channel(f"dw_G{n}", "pu", "speed") for n in range(4)]
    modes = response_modes(response[..., None], channels, 10, "a model").modes
    # The blend's peak is wider than either part's, so the reference is the one ringdown that fits it best.
    best = least_squares(lambda x: x[2] * ringing(x[0], x[1]) - slow, [0.6, 0.15, 2]).x
    assert [mode.frequency_hz for mode in modes] == pytest.approx([best[0], 1.3], abs=0.02)
    assert [mode.damping_ratio for mode in modes] == pytest.approx([best[1], 0.2], abs=0.02)
