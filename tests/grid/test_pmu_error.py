"""The errors of simulated PMUs: their size, and that all channels of one phasor share them."""

import numpy as np
import pytest

import wam
from wam.core.errors import SettingError

ALL = ("voltage,phase,frequency,flow,current,speed,power", "flow,current:8-7:1")


def run(*record, **settings):
    settings = {"duration": 100, "rate": 30, "amplitude": 0, "ambient": 0.005} | settings
    return wam.simulate("kundur", record=record or ALL, **settings)


def phasors(recording):
    return {
        name: recording[name] * np.exp(1j * np.radians(recording[angle + name[1:]]))
        for name in (channel.name for channel in recording.channels)
        if (angle := {"v_": "theta", "i_": "phi"}.get(name[:2]))
    }


def errors(**settings):
    true = phasors(run())
    return np.array([read / true[name] - 1 for name, read in phasors(run(**settings)).items()])


def test_the_noise_has_the_total_vector_error_asked_for_and_is_white_and_independent():
    error = errors(pmu_noise=5e-4)
    for part in (error.real, error.imag):
        assert part.std(axis=1) == pytest.approx(5e-4 / np.sqrt(2), rel=0.06)
    series = np.vstack([error.real[:, 1:], error.imag[:, 1:], error.real[:, :-1]])
    assert abs(np.corrcoef(series) - np.eye(len(series))).max() < 0.1


def test_the_bias_is_fixed_and_fills_its_bound():
    error = errors(pmu_bias=5e-3)
    assert abs(error - error[:, :1]).max() < 1e-12
    assert 4e-3 < abs(error).max() <= 5e-3
    assert len(set(error[:, 0].round(9))) == len(error)


def test_power_and_frequency_come_from_the_erroneous_phasors():
    true, read = (run(trips="7-8:1@50", **error) for error in ({}, {"pmu_noise": 5e-4, "pmu_bias": 5e-3}))
    seen = phasors(read)
    for line in (name[2:] for name in seen if name.startswith("i_")):
        power = 100 * seen[f"v_{line.partition('-')[0]}"] * seen[f"i_{line}"].conj()
        assert read[f"p_{line}"] + 1j * read[f"q_{line}"] == pytest.approx(power, abs=1e-9)
    turned = np.diff(read["theta_7"] - true["theta_7"]) / 360
    assert (read["f_7"] - true["f_7"])[1:] == pytest.approx(30 * turned, abs=1e-9)
    assert np.std(30 * turned) == pytest.approx(2.4e-3, rel=0.05)
    assert np.sqrt(np.mean(read["i_7-8:1"][read.time > 50] ** 2)) == pytest.approx(5e-5, rel=0.06)
    assert all(np.array_equal(read[name], true[name]) for name in ("dw_G1", "pe_G1"))


def test_the_error_depends_on_the_seed_and_not_on_what_else_is_recorded():
    error = {"pmu_noise": 5e-4, "pmu_bias": 5e-3, "ambient": 0}
    whole, part = run(**error), run("flow:8-7:1", "phase:9", duration=10, **error)
    for name in ("p_8-7:1", "q_8-7:1", "theta_9"):
        assert part[name] == pytest.approx(whole[name][:300], abs=1e-6)
    assert abs(run("phase:9", seed=1, **error)["theta_9"] - whole["theta_9"]).mean() > 0.01


@pytest.mark.parametrize("setting", ["pmu_noise", "pmu_bias"])
@pytest.mark.parametrize("value", [-0.001, 0.5, np.nan])
def test_an_error_out_of_range_is_refused(setting, value):
    with pytest.raises(SettingError, match=f"{setting}: must be from 0 to 0.1"):
        run(**{setting: value})
