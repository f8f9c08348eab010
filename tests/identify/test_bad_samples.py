"""Spikes, mislabelled live samples and damaged files, for the refined model. All data is synthetic."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import wam
from wam.identify.spikes import without_spikes
from wam.recording import Channel, Recording


def driven(u, limit=np.inf, noise=0.01):
    y = lfilter([0, 0.2], [1, -1.6, 0.85], np.clip(u, -limit, limit))
    y += noise * np.random.default_rng(len(u)).normal(size=len(u))
    return Recording(np.column_stack([u, y]), (Channel("u", role="input"), Channel("y")), 10.0)


def plant(seed, samples, **options):
    return driven(np.random.default_rng(seed).normal(size=samples), **options)


def spiked(recording, rows, size):
    values = np.array(recording.values)
    values[rows, -1] += size
    return replace(recording, values=values)


@pytest.fixture(scope="module")
def linear():
    return wam.train(plant(0, 250))


@pytest.fixture(scope="module")
def hybrid():
    return wam.train(plant(0, 400, limit=0.7))


@pytest.mark.parametrize("rows", [[0], [100], [100, 101, 102], [60, 249]])
def test_spikes_do_not_spoil_training(linear, rows, tmp_path, cli):
    spiked(plant(0, 250), rows, 50).save(tmp_path / "train.csv")
    cli("train", tmp_path / "train.csv", "--inputs", "u", "-o", tmp_path / "model.npz")
    model, test = wam.load_model(tmp_path / "model.npz"), plant(1, 1000)
    assert model.spikes == len(rows)
    assert wam.evaluate(model, test).mean() < 1.3 * wam.evaluate(linear, test).mean()


def test_real_events_are_not_taken_for_spikes():
    random, pulse = np.random.default_rng(0), 1.0 * (np.arange(3000) == 1500)
    noise = random.normal(size=3000)
    quiet = driven(pulse, noise=1e-5)
    outputs = [quiet["y"], noise, np.round(0.2 * noise), np.cumsum(pulse) + 1e-4 * noise]
    records = [Recording(y[:, None], (Channel("y"),), 10.0) for y in outputs]
    records.append(
        replace(quiet, values=np.column_stack([pulse + 1e-4 * noise, np.roll(pulse, 2) + 1e-4 * noise]))
    )
    records.append(replace(quiet, values=np.column_stack([pulse, np.roll(pulse, 2) + 1e-4 * noise])))
    assert [without_spikes(record)[1] for record in records] == [0] * len(records)


@pytest.mark.parametrize("size", [5, 1e3, 1e30])
def test_a_spike_hardly_raises_the_later_error_of_adapting(hybrid, size):
    clean = plant(1, 900, limit=0.7)
    usual, after = (
        np.mean((hybrid.predict(record, 10, adapt=True)["y"] - clean["y"])[560:] ** 2)
        for record in (clean, spiked(clean, 500, size))
    )
    assert after < 1.3 * usual


def test_adapting_still_follows_a_large_lasting_change(linear):
    moved = spiked(plant(1, 2000), slice(500, None), 100)
    bare = replace(linear, dynamics=replace(linear.dynamics, fallback=None))
    fixed, fallen_back, adapting = (
        np.mean((model.predict(moved, adapt=adapt)["y"] - moved["y"])[1500:] ** 2)
        for model, adapt in ((bare, False), (linear, False), (linear, True))
    )
    assert adapting < min(0.01 * fixed, fallen_back)


def test_live_reads_labelled_samples_by_name(hybrid):
    test = spiked(plant(1, 100, limit=0.7), 50, 100)
    table = pd.DataFrame({"Y": test["y"], "time": test.time, "u": test["u"]})
    live, wanted = hybrid.live(adapt=True), hybrid.predict(test, adapt=True).values
    stepped = [live.step(row if k % 2 else row.to_dict()) for k, row in table[:95].iterrows()]
    assert np.array_equal(stepped, wanted[:95], equal_nan=True)
    for coming in (table[95:], test["u"][95:]):
        assert live.ahead(coming)[-1] == hybrid.predict(test, 5, adapt=True).values[-1]


@pytest.mark.parametrize("sample", [{"u": 1.0}, ["one", "two"], [[1], [1, 2]]])
def test_live_refuses_a_bad_sample_by_name(linear, sample):
    with pytest.raises(wam.WamError, match=r"\by\b"):
        linear.live().step(sample)


def test_live_takes_any_whole_number_of_coming_samples():
    live = wam.train(Recording(plant(0, 100).values[:, 1:], (Channel("y"),), 10.0)).live()
    assert live.ahead(np.int64(3)).shape == (3, 1)


@pytest.mark.parametrize(
    ("name", "factor"), [("hidden", 0), ("scale", -1), ("one_step leash", -1), ("one_step first", 1e300)]
)
def test_impossible_numbers_in_a_file_are_refused(hybrid, tmp_path, name, factor):
    hybrid.save(path := tmp_path / "model.npz")
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(str(arrays.pop("header")))
    (arrays if name in arrays else header["settings"]["design"])[name] *= factor
    np.savez(path, header=json.dumps(header), **arrays)
    with pytest.raises(wam.WamError, match="damaged"):
        wam.load_model(path)


@pytest.mark.parametrize("least", [0.9, 0.4, 0.001])
def test_the_plot_of_designs_has_a_readable_scale(hybrid, least):
    axes = replace(hybrid, trials=(replace(hybrid.trials[0], one_step=least, ahead=1.1),)).plot().axes[0]
    low, high = axes.get_xlim()
    assert sum(low <= tick <= high for tick in axes.get_xticks()) >= 3
