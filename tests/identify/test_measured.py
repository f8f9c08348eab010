"""The default predictor on records whose level drifts, against repeating the last sample."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import wam
from wam.identify.caution import cautious, remembered
from wam.recording import Channel, Recording


def record(values, rate=10.0):
    return Recording(values, tuple(Channel(f"y{n}") for n in range(values.shape[1])), rate)


def wandering(seed, rows=2000):
    random = np.random.default_rng(seed)
    swing = lfilter([1], [1, -1.8, 0.95], random.normal(size=(rows, 2)), axis=0)
    return swing + np.cumsum(random.normal(size=(rows, 2)), axis=0)


def shares(model, test):
    scores = wam.evaluate(model, test)
    timed = scores.horizons[:-1]
    return [scores.mean("nmse", h) / scores.mean("nmse", h, "Repeat last") for h in (timed[0], timed[-1])]


@pytest.fixture(scope="module")
def model():
    return wam.train(record(wandering(0)))


@pytest.mark.parametrize(
    "name", ["gmlc/two_buses.csv", "oge/oge_2010_terminal1.csv", "toledo/toledo_data.csv"]
)
@pytest.mark.parametrize("trained", [0, 1])
def test_half_of_a_measured_record_predicts_the_other(public_data, name, trained):
    whole = wam.read_recording(public_data / "pmu" / name)
    halves = [Recording(v, whole.channels, whole.rate_hz) for v in np.array_split(whole.values, 2)]
    one_step, ahead = shares(wam.train(halves[trained]), halves[1 - trained])
    assert one_step < 0.95
    assert ahead < 1


@pytest.mark.parametrize("adapt", [False, True])
def test_predictions_move_with_the_level(model, adapt):
    values = wandering(1, 400)
    usual, moved = (model.predict(record(values + by), 10, adapt=adapt).values for by in (0, 1e4))
    np.testing.assert_allclose(moved - 1e4, usual, atol=1e-3)


@pytest.mark.parametrize("size", [1, 10, 1000])
@pytest.mark.parametrize("share", [0.005, 1])
def test_noise_and_spikes_that_training_lacked_are_not_amplified(model, size, share):
    random, values = np.random.default_rng(2), wandering(1)
    values += size * random.normal(size=values.shape) * (random.random(values.shape) < share)
    assert max(shares(model, record(values))) < 1.05


def test_where_nothing_can_be_predicted_the_model_says_so_and_repeats():
    walk = np.cumsum(np.random.default_rng(0).normal(size=(8000, 2)), axis=0)
    model = wam.train(record(walk[:6000], 1.0))
    assert "nothing in these changes could be predicted" in model.summary
    np.testing.assert_allclose(model.predict(record(walk[6000:], 1.0)).values[-100:], walk[-101:-1])


def test_a_saved_and_a_live_model_give_the_same_numbers(model, tmp_path):
    values = wandering(3, 700)
    model.save(tmp_path / "model.npz")
    loaded = wam.load_model(tmp_path / "model.npz")
    live, stepped, ahead = loaded.live(), [], []
    for sample in values:
        ahead.append(live.ahead(10)[-1])
        stepped.append(live.step(sample))
    np.testing.assert_allclose(stepped, model.predict(record(values)).values, atol=1e-9)
    np.testing.assert_allclose(ahead[:-9], model.predict(record(values), 10).values[9:], atol=1e-9)
    assert wam.evaluate(loaded, record(values)) == wam.evaluate(model, record(values))


@pytest.mark.parametrize("steps", [1, 7])
def test_the_gain_is_a_least_squares_fit_to_the_known_changes(steps):
    random = np.random.default_rng(steps)
    outputs = np.cumsum(random.normal(size=900))
    actual = outputs[steps:] - outputs[:-steps]
    changes = actual + 2 * random.normal(size=len(actual))
    found = cautious((outputs[:-steps] + changes)[:, None], outputs[:, None], steps)[:, 0] - outputs[:-steps]
    for row in range(steps, len(actual)):
        known = slice(max(0, row - steps + 1 - remembered(steps)), row - steps + 1)
        gain = changes[known] @ actual[known] / (changes[known] @ changes[known] + changes[row] ** 2)
        assert found[row] == pytest.approx(np.clip(gain, 0, 1) * changes[row], abs=1e-9)


def probed(seed, rows=1500, noise=0.0, drift=0.0):
    """A clean, lightly damped plant of high order, whose exact model amplifies noise."""
    random = np.random.default_rng(seed)
    probing = np.repeat(random.choice([-1.0, 1.0], rows // 2), 2)
    poles = 0.95 * np.exp(1j * np.array([0.3, 0.5, 0.7, -0.3, -0.5, -0.7]))
    swing = lfilter([0, 1], np.poly(poles), probing)
    swing = swing / swing.std() + noise * random.normal(size=rows) + np.linspace(0, drift, rows)
    return Recording(np.column_stack([probing, swing]), (Channel("u", "", "input"), Channel("y")), 10.0)


@pytest.fixture(scope="module")
def exact():
    return wam.train(probed(0))


@pytest.mark.parametrize(
    ("noise", "drift", "most"), [(0.01, 0, 0.5), (0.3, 0, 1), (30, 0, 1.05), (0, 30, 1), (0.1, 30, 1)]
)
def test_a_model_of_a_probed_record_gives_way_under_noise_and_drift(exact, noise, drift, most):
    test = probed(1, noise=noise, drift=drift)
    assert max(shares(exact, test)) < most
    scores = wam.evaluate(exact, test)
    assert scores.mean("nmse", "1 s ahead", "ARX") < most * scores.mean("nmse", "1 s ahead", "Repeat last")


@pytest.mark.parametrize("size", [1, 20])
def test_a_model_that_does_well_is_left_as_it_is(exact, size):
    test, bare = probed(1), replace(exact, dynamics=replace(exact.dynamics, fallback=None))
    test = replace(test, values=size * test.values)
    for steps in (1, 10):
        np.testing.assert_array_equal(*(m.predict(test, steps).values[100:] for m in (exact, bare)))


def test_the_model_comes_back_after_a_wild_sample(exact):
    test = probed(1)
    values = test.values.copy()
    values[300, 1] = 1e6
    clean, spoilt = (exact.predict(r).values for r in (test, replace(test, values=values)))
    assert np.nanmax(np.abs(spoilt)) < 2e6
    np.testing.assert_array_equal(spoilt[700:], clean[700:])


def test_a_saved_and_a_live_model_give_way_alike(exact, tmp_path):
    test = probed(1, 600, noise=0.1)
    test = replace(test, values=np.where(np.arange(600)[:, None] == 300, np.nan, test.values))
    exact.save(tmp_path / "model.npz")
    live, stepped, ahead = wam.load_model(tmp_path / "model.npz").live(), [], []
    for row, sample in enumerate(test.values):
        ahead.append(live.ahead(test.values[row : row + 10, :1])[-1])
        stepped.append(live.step(sample))
    np.testing.assert_allclose(stepped, exact.predict(test).values, atol=1e-9)
    assert np.nanmean((np.ravel(ahead)[:-9] - test["y"][9:]) ** 2) < 0.5
