"""Several ringdowns, a named method, growth, unrelated channels and the choice of channels."""

import numpy as np
import pytest
from scipy.signal import lfilter

import wam
from wam.modes.events import find_events
from wam.recording import Channel


def record(values, rate=10, names=None):
    names = names or [f"f_{i}" for i in range(values.shape[1])]
    return wam.Recording(values, tuple(map(Channel, names)), rate)


def noise(rows, channels, seed=1):
    return np.random.default_rng(seed).normal(size=(rows, channels))


def pole(hz, ratio):
    return 2 * np.pi * hz * (1j - ratio / np.sqrt(1 - ratio**2))


def ring(time, onset, hz, ratio):
    return np.exp(pole(hz, ratio) * np.maximum(time - onset, 0)).imag


def swing(rows, hz, ratio, seed):
    value = np.exp(pole(hz, ratio) / 10)
    values = lfilter([1], np.poly([value, value.conjugate()]), noise(rows, 1, seed), axis=0)
    return values / values.std()


@pytest.mark.parametrize(
    ("hz", "ratio", "seconds", "events"),
    [
        (1.9, 0.12, 20, {2: 1, 11: -0.7}),
        (1.9, 0.12, 20, {1: 0.4, 9: 1}),
        (0.7, 0.06, 60, {10: 0.5, 22: 1}),
        (0.4, 0.08, 400, {50: 1, 170: -0.3, 300: 0.6}),
    ],
)
def test_every_ringdown_is_used(hz, ratio, seconds, events):
    time = np.arange(seconds * 50) / 50
    values = sum(size * ring(time, onset, hz, ratio) for onset, size in events.items())
    result = wam.estimate_modes(record(values[:, None] + 0.005 * noise(len(time), 1), 50), window=0)
    (mode,) = result.modes
    assert mode.frequency_hz == pytest.approx(hz, rel=0.005)
    assert mode.damping_ratio == pytest.approx(ratio, abs=0.005)
    assert [each.start for each in result.ringdowns] == pytest.approx(list(events), abs=1)
    assert all(each.stop < onset for each, onset in zip(result.ringdowns, list(events)[1:], strict=False))


def test_events_in_different_places_keep_their_own_modes():
    time = np.arange(2000) / 10
    values = np.c_[ring(time, 30, 0.7, 0.05), ring(time, 120, 0.72, 0.1)] + 0.003 * noise(2000, 2)
    modes = wam.estimate_modes(record(values), window=0).modes
    assert [(mode.strongest, round(mode.damping_ratio, 2)) for mode in modes] == [("f_0", 0.05), ("f_1", 0.1)]


def test_both_measured_events_show_the_slow_mode(public_data):
    result = wam.estimate_modes(public_data / "pmu/gmlc/two_buses.csv", window=0)
    assert result.modes[0].frequency_hz == pytest.approx(0.36, abs=0.01)
    assert len(result.ringdowns) == 2


def test_the_method_can_be_named():
    values = swing(3000, 0.6, 0.08, 0) + 40 * ring(np.arange(3000) / 10, 100, 0.6, 0.08)[:, None]
    for method in ("ringdown", "ambient"):
        result = wam.estimate_modes(record(values), method=method, window=0)
        assert (result.method, round(result.modes[0].frequency_hz, 1)) == (method, 0.6)
    for method, message in {"probing": "needs from 1 to 16 inputs", "prony": "Choose from"}.items():
        with pytest.raises(wam.WamError, match=message):
            wam.estimate_modes(record(values), method=method)
    with pytest.raises(wam.WamError, match="free swing"):
        wam.estimate_modes(record(noise(3000, 2)), method="ringdown")


@pytest.mark.parametrize("ratio", [-0.02, -0.005, 0])
def test_growing_is_told_from_sustained(ratio):
    values = np.outer(ring(np.arange(3600) / 30, 40, 0.6, ratio), [1, -0.8]) + 0.05 * noise(3600, 2)
    result = wam.estimate_modes(record(values, 30), window=0)
    (found,), (mode,) = result.oscillations, result.modes
    assert (found.growing, mode.growing, mode.sustained) == (ratio < 0, ratio < 0, ratio == 0)
    assert (found.damping_ratio or 0) == pytest.approx(ratio, abs=0.001)


def test_a_swing_that_rises_and_then_holds_is_sustained():
    time = np.arange(3000) / 10
    values = np.clip((time - 60) / 30, 0, 1) * np.sin(5 * time)
    (found,) = wam.estimate_modes(record(values[:, None] + 0.02 * noise(3000, 2)), window=0).oscillations
    assert not found.growing


@pytest.mark.parametrize("other_hz", [0.6, 0.61])
@pytest.mark.parametrize("seed", range(4))
def test_unrelated_channels_are_not_joined(other_hz, seed):
    one, other = swing(6000, 0.6, 0.06, seed) * [1, -0.7], swing(6000, other_hz, 0.06, seed + 10) * [1, 0.8]
    modes = wam.estimate_modes(record(np.c_[one, other] + 0.1 * noise(6000, 4, 99)), window=0).modes
    swinging = [sorted(name for name, size in mode.shape.items() if abs(size) > 0.25) for mode in modes]
    assert sorted(swinging) == [["f_0", "f_1"], ["f_2", "f_3"]]


@pytest.mark.parametrize(
    "names",
    [
        ("v_7", "theta_7", "i_7-8:1", "phi_7-8:1"),
        ("Bus 1 voltage", "Bus 1 voltage angle", "Bus 1 current", "Bus 1 current angle"),
        ("PMU1:VM", "PMU1:VA", "PMU1:IM", "PMU1:IA"),
    ],
)
def test_the_angle_of_a_current_is_no_default_channel(names):
    channels = tuple(map(Channel, names, ("kV", "deg", "A", "deg")))
    made = wam.Recording(swing(900, 0.6, 0.06, 0) + 0.1 * noise(900, 4), channels, 10)
    assert wam.estimate_modes(made, window=0).channels == (names[1],)
    assert wam.estimate_modes(made, outputs=[names[3]], window=0).channels == (names[3],)


def test_outputs_chosen_on_reading_are_all_analysed():
    made = record(swing(900, 0.6, 0.06, 0) + 0.1 * noise(900, 3), names=["Bus.F", "Line.P", "Line.Q"])
    chosen = wam.read_recording(made.to_pandas(), outputs=["Bus.F", "Line.P"])
    assert wam.estimate_modes(chosen, window=0).channels == ("Bus.F", "Line.P")
    assert wam.estimate_modes(made, window=0).channels == ("Bus.F",)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("load_noise", [False, True])
def test_a_faded_swing_is_followed_through_measurement_noise_but_not_load_noise(load_noise, seed):
    background = 0.03 * swing(500, 0.6, 0.14, seed) if load_noise else 0.01 * noise(500, 1, seed)
    steps = np.diff(ring(np.arange(500) / 10, 20, 0.6, 0.14)[:, None] + background, axis=0)
    ((event,),) = find_events([steps[:, 0] ** 2], 10, insist=False)
    assert event.stop < event.furthest
    assert event.lengthened(steps, np.ones(1)).stop == (event.stop if load_noise else event.furthest)
