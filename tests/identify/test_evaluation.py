import json
from dataclasses import replace

import numpy as np
import pytest

from wam.identify import evaluate
from wam.identify.baselines import Arx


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
    assert evaluation.to_pandas().shape == (3 * 2 * 3, 8)
    assert [axes.get_title("left") for axes in evaluation.plot().axes] == [
        "One step",
        "1 s ahead",
        "Free run",
    ]


def test_a_diverging_baseline_is_infinitely_wrong(model, plant):
    unstable = replace(model, arx={**model.arx, "free run": Arx(1, 0.0, np.full((2, 7), 9.0))})
    evaluation = evaluate(unstable, plant(1))
    assert evaluation.mean(horizon="free run", predictor="ARX") == np.inf
    assert json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))["scores"][-1]["rmse"] is None
