"""Training on a case: the simulated set, the model of its whole range, and the notes on leaving that range."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import wam
from wam.api.training_set import AskedRange, simulate_training_set
from wam.identify.free_run_band import band_widths, size_band
from wam.identify.refined.design import Design
from wam.identify.refined.experts import features_of
from wam.identify.refined.rollout_fitting import RolloutFitter

pytestmark = pytest.mark.xdist_group("operating-range")

SMALL = {"points": 4, "transfer": (380, 420), "outages": ["7-8:1"], "amplitude": (0.01, 0.04)}


@pytest.fixture(scope="module")
def ranged():
    return wam.train(case="kundur", **SMALL, ambient=0, noise=(0, 0.02), signals=["prbs", "chirp"])


def record(**settings):
    return wam.simulate(
        "kundur", **{"duration": 60, "transfer": 400, "amplitude": 0.03, "seed": 1} | settings
    )


@pytest.mark.parametrize("conditions", [{}, {"amplitude": 0.012}, {"outages": ["7-8:1"]}], ids=str)
def test_one_model_holds_across_its_range(ranged, conditions):
    fixed, adapting = (wam.evaluate(ranged, record(**conditions), adapt=adapt) for adapt in (False, True))
    assert fixed.outside_training == ()
    errors = [scores.mean("nmse", "1 s ahead") for scores in (adapting, fixed)]
    assert errors[0] < errors[1] < 0.6 * fixed.mean("nmse", "1 s ahead", "ARX")
    assert 0.92 < fixed.mean("coverage", "1 s ahead") < 0.98
    assert fixed.mean("coverage", "free run") > 0.9


@pytest.mark.parametrize(
    ("conditions", "said"),
    [
        ({"transfer": 250}, "the transfer is 250 MW, and training had 380 to 420 MW"),
        ({"outages": ["8-9:1"]}, "8-9:1 is out of service"),
        ({"transfer": 200, "outages": ["7-8:1", "8-9:1"]}, "7-8:1, 8-9:1 are out together"),
        ({"signal": "multisine"}, "the probing is a multisine"),
        ({"ambient": 0.01}, "the load noise is 1%"),
        ({"trips": ["7-8:1@30"]}, "the record has events"),
        ({"forced": ["load:7@30,0.7Hz,10MW"]}, "the record has events (load:7@30,0.7Hz,10MW)"),
    ],
)
def test_a_record_that_states_other_conditions_is_outside(ranged, conditions, said):
    assert said in " ".join(wam.evaluate(ranged, record(**conditions)).outside_training)


@pytest.mark.parametrize(
    ("conditions", "said"),
    [({"amplitude": 0.07}, "the probing reaches 0.07 pu"), ({"noise": 0.3}, "the errors one step ahead are")],
)
def test_the_samples_alone_can_show_it(ranged, conditions, said, cli, tmp_path):
    bare = replace(record(**conditions), origin={})
    ranged.save(tmp_path / "model.npz")
    bare.save(tmp_path / "test.csv")
    assert (
        said in cli("predict", tmp_path / "model.npz", tmp_path / "test.csv", "-o", tmp_path / "out.csv").err
    )
    notes = []
    wam.run_monitor(bare, model=ranged, on_note=notes.append)
    assert sum(said in note for note in notes) == 1


def test_transfers_are_worded_in_the_direction_of_the_flow(ranged):
    load = partial(wam.load_case, "kundur", areas=("2", "1"))
    asked = AskedRange(points=4, transfer=(-420, -380), outages=[], amplitude=0.01, ambient=0)
    reverse = simulate_training_set(load, asked).operating_range
    for found in (ranged.operating_range, reverse):
        assert str(found).startswith("transfers of 380 to 420 MW from area 1 to area 2;")
    assert list(reverse.left_by({"transfer_mw": -400})) == []
    assert list(reverse.left_by({"transfer_mw": 400})) == [
        "the transfer is 400 MW from area 2 to area 1, and training had 380 to 420 MW from area 1 to area 2"
    ]
    both = replace(reverse, transfer=(-300, 100))
    assert "up to 100 MW from area 2 to area 1, and up to 300 MW the other way" in str(both)


def test_the_monitor_is_quiet_within_the_range(ranged):
    notes = []
    assert not wam.run_monitor(record(duration=120), model=ranged, on_note=notes.append).alarms
    assert notes == []


@pytest.mark.parametrize(
    "options", [{"steps": 10}, {"steps": 10, "adapt": True}, {"free_run": True}], ids=str
)
def test_a_saved_or_pickled_model_is_the_same(ranged, options, tmp_path):
    ranged.save(tmp_path / "model.npz")
    test = record(duration=20)
    for twin in (wam.load_model(tmp_path / "model.npz"), pickle.loads(pickle.dumps(ranged))):
        assert twin.operating_range == ranged.operating_range
        np.testing.assert_array_equal(*(m.predict(test, band=True, **options).values for m in (twin, ranged)))


@pytest.mark.parametrize("adapt", [False, True])
def test_live_steps_give_the_same_numbers(ranged, adapt):
    test, live = record(duration=20), ranged.live(adapt)
    stepped = [live.step(row) for row in test.take(live.names)]
    np.testing.assert_array_equal(stepped, ranged.predict(test, adapt=adapt).values)


def test_it_tabulates_plots_and_gives_the_inter_area_mode(ranged):
    assert (ranged.to_pandas()["ahead"] < 1).all()
    assert ranged.plot().axes
    assert any(0.45 < mode.frequency_hz < 0.7 for mode in wam.estimate_modes(ranged).modes)


def test_unstable_draws_are_skipped_and_a_seed_repeats():
    asked = AskedRange(points=4, transfer=(400, 900), outages=[], amplitude=0.01)
    first, second = (simulate_training_set(partial(wam.load_case, "kundur"), asked, seed=3) for _ in range(2))
    assert first.operating_range.skipped
    assert 400 == first.operating_range.transfer[0] < first.operating_range.transfer[1] < 900
    np.testing.assert_array_equal(first.points[-1][-1].values, second.points[-1][-1].values)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("", "--case: give this, or a recording"),
        ("--case kundur --transfer 500,400", "--transfer: give one number, or the lowest"),
        ("--case kundur --noise much", "--noise: give LOW,HIGH"),
        ("--case kundur --amplitude 0,0.05", "--amplitude: must be above 0"),
        ("--case kundur --outage 1-5", "splits the network"),
        ("--case kundur --signals step", "there is no 'step'"),
        ("--case kundur --points 1", "--points: must be at least 4"),
        ("--case kundur --method pso", "only the refined method"),
        ("--case kundur --start 3", "--start: this is for reading a recording"),
        ("--case kundur --points 4 --transfer 3000", "only 0 of 12 operating points"),
    ],
)
def test_bad_settings_are_refused(cli, tmp_path, options, said):
    outcome = cli("train", "-o", tmp_path / "model.npz", *options.split())
    assert outcome.code
    assert said in outcome.err


def test_a_range_is_refused_without_a_case(plant):
    with pytest.raises(wam.SettingError, match="noise: applies to training on a case"):
        wam.train(plant(0), noise=0)


def test_the_gradient_and_the_compiled_model_agree_with_the_roll_out():
    random = np.random.default_rng(0)
    records = random.normal(0, 0.25, (3, 80, 3))
    fitter = RolloutFitter(records, 2, 4, Design(2, 3, 5, gated=True), 0)
    for weights in fitter._weights:
        weights += random.normal(0, 0.1, weights.shape).astype(np.float32)
    rows, model = records[:, :9].astype(np.float32), fitter.dynamics()
    misses, backward = fitter._roll_out(rows)
    np.testing.assert_allclose(model.run_free(records[0, :9], 4) - rows[0, 4:, 1:], misses[:, 0], atol=1e-5)
    np.testing.assert_allclose(
        features_of(model, records[0]) @ model.weights.T, model.forecast(records[0], 1), atol=1e-5
    )
    for weights, gradient in zip(fitter._weights, backward(2 * misses), strict=True):
        nudge, losses = 1e-2 * gradient / np.linalg.norm(gradient), []
        for change in (nudge, -2 * nudge):
            weights += change
            losses.append(np.square(fitter._roll_out(rows)[0]).sum())
        weights += nudge
        assert losses[0] - losses[1] == pytest.approx(2 * np.vdot(nudge, gradient), rel=0.01)


def test_the_free_run_band_follows_the_swings():
    random = np.random.default_rng(0)
    predicted = [size * random.normal(size=(500, 2)) for size in np.geomspace(0.03, 1, 30)]
    actual = [run + 0.2 * run.std() * random.normal(size=run.shape) for run in predicted]
    band = size_band(predicted, actual, 10)
    for ours, theirs in zip(predicted, actual, strict=True):
        assert 0.9 < np.mean(np.abs(ours - theirs) < band_widths(band, ours, 10)) < 0.995
