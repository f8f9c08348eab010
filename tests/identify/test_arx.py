import numpy as np
import pytest
from scipy.signal import lfilter

from wam.identify.arx import RepeatLast, tune_arx
from wam.identify.forecaster import scored_horizons
from wam.identify.linear import Arx


def test_repeat_last():
    run = np.arange(10.0).reshape(5, 2)
    assert RepeatLast(1).forecast(run, 2).ravel().tolist() == [1, 3, 5]
    assert RepeatLast(1).run_free(run, 2).ravel().tolist() == [3, 3, 3]


def test_arx_looks_ahead_as_the_difference_equation_does():
    run = np.random.default_rng(0).normal(size=(9000, 2))
    u, y = run.T
    arx = Arx(1, 0.0, np.array([[2.0, 0.5, 3.0, 7.0]]), np.eye(4))  # y(k) = 2u(k-1) + 0.5y(k-1) + 3u(k) + 7
    one = 2 * u[:-1] + 0.5 * y[:-1] + 3 * u[1:] + 7
    np.testing.assert_allclose(arx.dynamics.forecast(run, 1)[:, 0], one, atol=1e-12)
    np.testing.assert_allclose(
        arx.dynamics.forecast(run, 2)[:, 0], 2 * u[1:-1] + 0.5 * one[:-1] + 3 * u[2:] + 7, atol=1e-12
    )
    free = lfilter([1], [1, -0.5], np.r_[y[0], 2 * u[:-1] + 3 * u[1:] + 7])[1:]
    np.testing.assert_allclose(arx.dynamics.run_free(run, 1)[:, 0], free, atol=1e-12)


def test_tuning_recovers_a_linear_plant_from_separate_runs():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(3, 300))
    runs = [np.column_stack([u, lfilter([0.3, 0, 0, 0, 0, 1], [1, -1.5, 0.8], u)])[50:] for u in inputs]
    for arx in tune_arx(runs[:2], 1, 10.0, scored_horizons(10)).values():
        assert arx.lags >= 5
        np.testing.assert_allclose(arx.dynamics.run_free(runs[2], 30), runs[2][30:, 1:], atol=1e-6)


def test_tuning_does_not_fit_noise():
    training, test = np.random.default_rng(0).normal(size=(2, 400, 3))
    arx = tune_arx([training], 3, 10.0, scored_horizons(10))["one step"]
    assert np.mean((arx.dynamics.forecast(test, 1) - test[arx.lags :]) ** 2) == pytest.approx(
        test.var(), rel=0.05
    )
