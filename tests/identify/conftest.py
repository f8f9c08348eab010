import numpy as np
import pytest

from wam.identify import train
from wam.recording import Channel, Recording


@pytest.fixture(scope="session")
def plant():
    """Make a synthetic record of a lightly damped linear oscillator with two inputs and two outputs."""

    def record(seed, samples=400, noise=0.0):
        rng = np.random.default_rng(seed)
        inputs = 0.05 * np.repeat(rng.choice([-1.0, 1.0], (samples, 2)), 2, axis=0)[:samples]
        swing = 0.9 * np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
        outputs = np.zeros((samples, 2))
        for k in range(samples - 1):
            outputs[k + 1] = swing @ outputs[k] + 0.01 * inputs[k]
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


@pytest.fixture(params=["model", "refined"], ids=["swarm", "refined"])
def either(request):
    return request.getfixturevalue(request.param)
