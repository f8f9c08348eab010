import json

import numpy as np
import pytest

from wam import WamError
from wam.identify import evaluate, load_model


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_a_loaded_model_is_the_same_model(model, plant, path):
    loaded = load_model(path)
    assert (loaded.settings, loaded.seed, loaded.case_hash) == (model.settings, 3, "abc")
    assert loaded.to_pandas().equals(model.to_pandas())
    for name, stage in model.stages().items():
        assert evaluate(loaded.stages()[name], plant(1)) == evaluate(stage, plant(1))


def test_the_model_after_step_1_saves_too(model, plant, path):
    model.after_step(1).save(path)
    assert evaluate(load_model(path), plant(1)) == evaluate(model.after_step(1), plant(1))


def test_a_cut_or_corrupted_file_is_refused_or_unharmed(model, plant, path):
    good, rng, recording = path.read_bytes(), np.random.default_rng(0), plant(1, 20)
    for size in (0, 3, len(good) // 2, len(good) - 1):
        path.write_bytes(good[:size])
        with pytest.raises(WamError, match=r"model\.npz: this is not a wam model file, or it is damaged"):
            load_model(path)
    for place in rng.integers(len(good), size=150):
        path.write_bytes(good[:place] + bytes([good[place] ^ 0xFF]) + good[place + 1 :])
        try:
            loaded = load_model(path)
        except WamError:
            continue
        np.testing.assert_array_equal(loaded.predict(recording).values, model.predict(recording).values)


@pytest.mark.parametrize(
    ("in_header", "in_arrays", "message"),
    [
        ({"format_version": 99}, {}, "Upgrade wam"),
        ({"kind": "recording"}, {}, "not a wam model"),
        ({"method": "other"}, {}, "damaged"),
        ({"channels": []}, {}, "damaged"),
        ({"rate_hz": -10}, {}, "damaged"),
        ({"settings": {"steps": 2, "hidden": 7}}, {}, "weights 1"),
        ({}, {"arx free run": np.zeros((2, 3))}, "arx free run"),
        ({}, {"scale": np.full(4, np.nan)}, "scale"),
        ({}, {"high": np.array([None])}, "damaged"),
    ],
)
def test_an_inconsistent_file_is_refused(path, in_header, in_arrays, message):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays["header"])) | in_header
    np.savez(path, **(arrays | in_arrays | {"header": json.dumps(header)}))
    with pytest.raises(WamError, match=message):
        load_model(path)
