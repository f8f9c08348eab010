import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def pmu():
    """Twenty seconds of one synthetic terminal at 30 Hz."""
    time = np.arange(600) / 30
    swing, noise = np.sin(2 * np.pi * 0.5 * time), np.random.default_rng(0).normal(size=(3, 600))
    return pd.DataFrame(
        {
            "time": time,
            "P1:F": 60 + 0.01 * swing + 2e-4 * noise[0],
            "P1:VM": 200 + swing + 0.02 * noise[1],
            "P1:IM": 500 + 10 * swing + 0.2 * noise[2],
            "P1:STAT": 0.0,
        }
    )
