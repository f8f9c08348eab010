import numpy as np
import pytest

from wam.identify import train
from wam.recording import Channel, Recording


@pytest.fixture(scope="session")
def plant():
    """Make a synthetic record of a lightly damped oscillator with two inputs and two outputs.

    It is linear unless `bend` makes the inputs' gain depend on the outputs.
    """

    def record(seed, samples=400, noise=0.0, bend=0.0):
        rng = np.random.default_rng(seed)
        inputs = 0.05 * np.repeat(rng.choice([-1.0, 1.0], (samples, 2)), 2, axis=0)[:samples]
        swing = 0.9 * np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
        outputs = np.zeros((samples, 2))
        for k in range(samples - 1):
            outputs[k + 1] = swing @ outputs[k] + 0.01 * inputs[k] * (
                1 + bend * np.tanh(500 * outputs[k, ::-1])
            )
        outputs += noise * outputs.std() * rng.normal(size=outputs.shape)
        channels = [Channel(f"dvref_G{i}", "pu", "input") for i in (1, 2)]
        channels += [Channel(f"dw_G{i}", "pu") for i in (1, 2)]
        return Recording(np.hstack([inputs, outputs]), tuple(channels), 10.0, origin={"case_hash": "abc"})

    return record


@pytest.fixture(scope="session")
def model(plant):
    return train([plant(0)], method="pso-qi", hidden=6, seed=3)


@pytest.fixture(scope="session")
def refined(plant):
    return train([plant(0, noise=0.02)], method="refined")


@pytest.fixture(scope="session")
def with_networks(plant):
    """On a linear plant the refined model needs no network, and so would leave them untested."""
    model = train([plant(0, 800, noise=0.01, bend=0.8)], method="refined")
    assert model.design is not None
    return model


@pytest.fixture(params=["model", "refined", "with_networks"])
def either(request):
    return request.getfixturevalue(request.param)
