"""An argument of the wrong Python type is named, as any other bad input is."""

import numpy as np
import pandas as pd
import pytest

import wam
from wam.grid import Experiment

FRAME = pd.DataFrame({"time": np.arange(40) / 10, "a": np.sin(np.arange(40))})


@pytest.mark.parametrize(
    ("function", "first", "arguments", "message"),
    [
        ("simulate", "kundur", {"seed": 1.5}, "seed: must be a whole number, not 1.5"),
        ("simulate", "kundur", {"duration": "60"}, "duration: must be a number, not '60'"),
        ("simulate", "kundur", {"trips": 7}, "trips: must be a list"),
        ("simulate", "kundur", {"signal": 1}, "signal: must be text"),
        ("simulate", "kundur", {"signal": "chirp", "band": ("0.1", "2")}, "band: must be a number"),
        ("load_case", None, {}, "case: must be a path"),
        ("load_case", "kundur", {"transfer": "400"}, "transfer: must be a number"),
        ("load_case", "kundur", {"areas": 1}, "areas: must be a list"),
        ("load_model", 3, {}, "file: must be a path"),
        ("read_recording", FRAME, {"rate": "10"}, "rate: must be a number"),
        ("read_recording", FRAME, {"max_gap": None}, "max_gap: must be a number"),
        ("read_recording", FRAME, {"outputs": [1]}, "channel: must be text"),
        ("estimate_modes", FRAME, {"window": "60"}, "window: must be a number"),
        ("train", FRAME, {"threads": 1.5}, "threads: must be a whole number"),
        ("stream", FRAME, {"port": "4712"}, "port: must be a whole number"),
        ("plan_budget", FRAME, {"k": "high"}, "k: must be a number"),
        ("plan_budget", FRAME, {"total": "1,000"}, "total: must be a number"),
        ("plan_budget", FRAME, {"seed": 1.5}, "seed: must be a whole number"),
        ("reproduce", 2.5, {}, "seeds: must be a whole number"),
    ],
)
def test_a_wrong_type_is_named(function, first, arguments, message):
    with pytest.raises(wam.WamError, match=message):
        getattr(wam, function)(first, **arguments)


def test_numpys_numbers_are_numbers():
    assert Experiment(duration=np.float32(2), rate=np.int64(10), seed=np.uint8(1)).samples == 20
