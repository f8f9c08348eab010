import json
from dataclasses import replace

import numpy as np
import pytest

from wam.identify import evaluate
from wam.identify.diagnostics import MEASURED, error_by_horizon, residual_spectra
from wam.identify.linear import Arx


def test_scores_are_those_of_the_predictions(model, plant):
    recording = plant(1, noise=0.1)
    evaluation, actual = evaluate(model, recording), recording["dw_G2"]
    for horizon, steps in (("one step", 1), ("1 s ahead", 10)):
        own, repeat = evaluation.select(horizon)[1], evaluation.select(horizon, "Repeat last")[1]
        scored = slice(-own.samples, None)
        mse = np.mean((model.predict(recording, steps)["dw_G2"] - actual)[scored] ** 2)
        assert (own.output, own.unit) == ("dw_G2", "pu")
        assert own.rmse == pytest.approx(np.sqrt(mse))
        assert own.nmse == pytest.approx(mse / actual[scored].var())
        assert own.scaled_mse == pytest.approx(mse / np.abs(plant(0)["dw_G2"]).max() ** 2)
        assert repeat.rmse**2 == pytest.approx(np.mean((actual[steps:] - actual[:-steps])[scored] ** 2))


def test_it_says_when_the_model_loses(model, plant):
    evaluation = evaluate(model, plant(1))
    assert evaluation.mean(horizon="free run", predictor="ARX") < 1e-12
    assert "beats repeating the last sample" in evaluation.findings[0]
    assert "loses to the tuned linear model" in evaluation.findings[0]
    assert evaluation.to_pandas().shape == (3 * 2 * 3, 9)
    assert [axes.get_title("left") for axes in evaluation.plot().axes] == [
        "One step",
        "1 s ahead",
        "Free run",
    ]


def test_it_says_when_the_band_is_too_narrow(model, plant):
    assert not any("band" in finding for finding in evaluate(model, plant(1)).findings)
    assert "of the samples in its 95% band" in evaluate(model, plant(1, noise=1)).findings[-1]


def test_a_diverging_baseline_is_infinitely_wrong(model, plant):
    unstable = replace(model, arx={**model.arx, "free run": Arx(1, 0.0, np.full((2, 7), 9.0), np.eye(7))})
    evaluation = evaluate(unstable, plant(1))
    assert evaluation.mean(horizon="free run", predictor="ARX") == np.inf
    assert json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))["scores"][-1]["rmse"] is None


@pytest.mark.parametrize("adapt", [False, True])
def test_coverage_is_that_of_the_predicted_band(refined, plant, adapt):
    recording = plant(1, noise=0.1)
    own = evaluate(refined, recording, adapt=adapt).select("1 s ahead")[0]
    prediction, actual = refined.predict(recording, 10, adapt=adapt, band=True), recording["dw_G1"]
    inside = (prediction["dw_G1_low"] <= actual) & (actual <= prediction["dw_G1_high"])
    assert own.coverage == inside[-own.samples :].mean()
    assert own.rmse**2 == pytest.approx(np.mean((prediction["dw_G1"] - actual)[-own.samples :] ** 2))


def test_arx_adapts_whenever_the_model_does(refined, plant):
    recording = plant(1, noise=0.02)
    stronger = replace(recording, values=recording.values * [1, 1, 1.5, 1.5])
    fixed, adapting = evaluate(refined, stronger), evaluate(refined, stronger, adapt=True)
    for name in (refined.label, "ARX"):
        assert adapting.mean("nmse", "1 s ahead", name) < 0.5 * fixed.mean("nmse", "1 s ahead", name)
        assert adapting.mean("nmse", "free run", name) == fixed.mean("nmse", "free run", name)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda y: y, None),
        (lambda y: 1.2 * y, None),
        (lambda y: 3 * y, "amplitude of dw_G2 is larger"),
        (lambda y: y / 5, "amplitude of dw_G2 is smaller"),
        (lambda y: y + 4 * y.std(), "level of dw_G2 has moved"),
        (lambda y: np.where(np.arange(len(y)) % 50, y, 6 * y.std()), "range of dw_G2 is wider"),
    ],
)
def test_it_says_when_the_record_lies_outside_training(model, plant, change, said):
    recording = plant(1)
    values = np.c_[recording.values[:, :3], change(recording["dw_G2"])]
    outside = evaluate(model, replace(recording, values=values)).outside_training
    assert [said in sentence for sentence in outside] == [True] * bool(said)


def test_the_curves_agree_with_the_scores(model, plant):
    recording = plant(1, 2000, noise=0.1)
    scores, curves = evaluate(model, recording), error_by_horizon(model, recording)
    assert (curves.axis[0], curves.axis[-1]) == (0.1, 2)
    assert curves.values[model.label][0] == pytest.approx([score.nmse for score in scores.select()])
    spectra = residual_spectra(model, recording)
    power = {name: density.sum(axis=0) * spectra.axis[0] for name, density in spectra.values.items()}
    errors = model.predict(recording).values - recording.values[:, 2:]
    assert power[model.label] == pytest.approx(np.nanvar(errors, axis=0), rel=0.1)
    assert power[MEASURED] == pytest.approx(recording.values[:, 2:].var(axis=0), rel=0.1)
