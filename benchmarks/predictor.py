"""The default predictor beside its peers and its targets: `python benchmarks/predictor.py [SECTION ...]`.

The grid records are synthetic. The predictor's design was tuned on other seeds and operating points. Errors
are NMSE, averaged over the generators, on the same rows for every model. Predictions several steps ahead know the
coming inputs. The peers' predictions are cached, so only the first run waits for their tuning.
"""

import argparse
import time
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import peers
from agreement import load

import wam
from wam.papers.srn_experiments import benchmark_plant
from wam.recording import Channel, Recording

PAIRS = ((490, 440, 100), (430, 480, 110))
"""The transfers in MW for training and for the test, and the first of the pair's seeds."""
TRAINING_SECONDS, TEST_SECONDS, UNSCORED_SECONDS = 600, 240, 10
HORIZONS = {"one step": 1, "1 s ahead": 10, "free run": None}
NOISES = {"clean": 0.0, "2% noise": 0.02}
SILVERBOX = Path(__file__).resolve().parents[2] / "shared/data/sysid/silverbox/SNLS80mV.csv"


def report(what, value, most=None, least=-np.inf, unit=""):
    verdict = ""
    if most is not None:
        target = f"at most {most:g}" if least == -np.inf else f"{least:g} to {most:g}"
        verdict = f"target {target}{unit}: {'met' if least <= value <= most else 'MISSED'}"
    print(f"  {what:50} {f'{value:.3g}{unit}':>10}  {verdict}".rstrip(), flush=True)


@cache
def record(transfer, seed, duration=TEST_SECONDS, **settings):
    return wam.simulate("kundur", transfer=transfer, seed=seed, duration=duration, **settings)


@cache
def experiment(pair, noise=0.0, amplitude=0.05):
    """The training record, the model, the test record and its response without noise."""
    before, after, seed = pair
    training = record(before, seed, TRAINING_SECONDS, noise=noise, amplitude=amplitude)
    tests = (record(after, seed + 1, noise=level, amplitude=amplitude) for level in (noise, 0.0))
    return training, wam.train(training), *tests


def run_of(recording):
    return recording.take(recording.inputs + recording.outputs)


def scored(values, test):
    return values[round(UNSCORED_SECONDS * test.rate_hz) :]


def error(predicted, truth):
    return peers.nmse(scored(predicted, truth), scored(truth.take(truth.outputs), truth))


def predict(model, test, steps, **options):
    return model.predict(test, steps or 1, free_run=steps is None, **options)


def own_error(model, test, truth, steps, **options):
    return error(predict(model, test, steps, **options).take(test.outputs), truth)


def peer_errors(name, training, test, truth, horizons, rehearsal=None):
    runs = (run_of(training), run_of(test), len(test.outputs))
    return [error(values, truth) for _, values in peers.predictions(name, *runs, tuple(horizons), rehearsal)]


def table(errors, horizons):
    print(f"  {'':8}", *(f"{name:>10}" for name in horizons))
    for name, row in errors.items():
        print(f"  {name:8}", *(f"{value:10.3g}" for value in row))


def accuracy():
    """600 s of training at 10 Hz and ±0.05 pu, scored against the speeds without noise."""
    for pair in PAIRS:
        for label, noise in NOISES.items():
            print(f"{pair[0]} to {pair[1]} MW, {label}")
            training, model, test, truth = experiment(pair, noise)
            theirs = {
                name: peer_errors(name, training, test, truth, HORIZONS.values()) for name in peers.PEERS
            }
            ours = [own_error(model, test, truth, steps) for steps in HORIZONS.values()]
            table(theirs | {"wam": ours}, HORIZONS)
            ratios = ours / np.min(list(theirs.values()), axis=0)
            report("one step, wam over the best peer", ratios[0], 0.5)
            report("1 s ahead, wam over the best peer", ratios[1], 0.5)
            report("free run", ours[2], 0.03)


def adapt():
    """±0.01 pu, clean, 1 s ahead, beside an ARX model that adapts too."""
    for pair in PAIRS:
        print(f"{pair[0]} to {pair[1]} MW")
        training, model, test, truth = experiment(pair, amplitude=0.01)
        # The peer may also tune on another record at the test's operating point, which wam never sees.
        rehearsals = {
            "the training record": None,
            "a rehearsal": run_of(record(pair[1], pair[2] + 2, amplitude=0.01)),
        }
        theirs = []
        for label, rehearsal in rehearsals.items():
            theirs += peer_errors("adapting ARX", training, test, truth, [10], rehearsal)
            report(f"adapting ARX, tuned on {label}", theirs[-1])
        report("wam, fixed", own_error(model, test, truth, 10))
        report("wam, adapting", ours := own_error(model, test, truth, 10, adapt=True))
        report("wam over the better of the two", ours / min(theirs), 0.5)


def band():
    """The share of measured test samples inside the 95% band."""
    for pair in PAIRS:
        for label, noise in NOISES.items():
            print(f"{pair[0]} to {pair[1]} MW, {label}")
            _, model, test, _ = experiment(pair, noise)
            measured = test.take(test.outputs)
            for horizon, steps in HORIZONS.items():
                predicted = predict(model, test, steps, band=True)
                low, high = (
                    predicted.take([f"{n}_{edge}" for n in test.outputs]) for edge in ("low", "high")
                )
                inside = scored((low <= measured) & (measured <= high), test)
                report(horizon, 100 * inside.mean(), 98, least=92, unit="%")
            misses = np.abs(predict(model, test, None).take(test.outputs) - measured)
            inside = scored(misses <= model.widths[-1] * model.signals.scale[-misses.shape[1] :], test)
            report("free run, without the allowance", 100 * inside.mean(), unit="%")


def timed_training(recording):
    began = time.perf_counter()
    return wam.train(recording), time.perf_counter() - began


def training_record(length=1):
    return record(PAIRS[0][0], PAIRS[0][2], length * TRAINING_SECONDS)


def training():
    """Wall time with the defaults on the 600 s record, once the kernels are compiled. The target is for two cores."""
    wam.train(record(PAIRS[0][0], PAIRS[0][2], 30))
    report("training", timed_training(training_record())[1], 15, unit=" s")


def scaling():
    """Training on ten times the length. Memory is the peak that tracemalloc sees, which includes NumPy's arrays."""
    wam.train(record(PAIRS[0][0], PAIRS[0][2], 30))
    costs = []
    for recording in (training_record(), training_record(10)):
        tracemalloc.start()
        costs.append((timed_training(recording)[1], tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()
        report(f"{len(recording)} samples: time, while traced", costs[-1][0], unit=" s")
        report(f"{len(recording)} samples: memory", costs[-1][1], unit=" MB")
    for what, short, long in zip(("time", "memory"), *costs, strict=True):
        report(f"growth of {what}", long / short, 10, unit=" times")


def live():
    """One sample at a time from Python: the mean over the test record, in the median of five passes."""
    _, model, test, _ = experiment(PAIRS[0], 0.0)
    samples, passes = list(run_of(test)), []
    for _ in range(5):
        stepper, began = model.live(), time.perf_counter()
        for sample in samples:
            stepper.step(sample)
        passes.append((time.perf_counter() - began) / len(samples))
    report("a live step", 1e6 * np.median(passes), 20, unit=" µs")


def ieee39():
    """IEEE 39 (ten machines), 600 s at 30 Hz."""
    case = load("ieee39/ieee39_full.xlsx")
    training, test = (
        wam.simulate(case, rate=30, duration=duration, seed=seed)
        for duration, seed in ((TRAINING_SECONDS, 120), (TEST_SECONDS, 121))
    )
    horizons = HORIZONS | {"1 s ahead": 30}
    theirs = peer_errors("ARX", training, test, test, horizons.values())
    model, seconds = timed_training(training)
    ours = [own_error(model, test, test, steps) for steps in horizons.values()]
    table({"ARX": theirs, "wam": ours}, horizons)
    report("training", seconds, 120, unit=" s")
    for horizon, own, peer in zip(horizons, ours, theirs, strict=True):
        report(f"{horizon}, wam over ARX", own / peer, 1)


def case1():
    """The paper's Case I, trained on 1,000 inputs in [-1, 1]. One-step MSE on 100 sinusoidal samples."""
    # A lead-in of whole periods lets any warm-up end before the 100 samples that count.
    angle = 2 * np.pi * np.arange(201) / 25
    test = benchmark_plant(np.column_stack([np.sin(angle), np.cos(angle)]))
    for seed in (130, 131, 132):
        model = wam.train(benchmark_plant(np.random.default_rng(seed).uniform(-1, 1, (1001, 2))))
        squares = (model.predict(test).take(test.outputs) - test.take(test.outputs)) ** 2
        for name, column in zip(test.outputs, squares.T, strict=True):
            report(f"seed {seed}, {name}", column[-100:].mean(), 0.005)
            report(f"seed {seed}, {name}, from rest, after the warm-up", np.nanmean(column[:101]), 0.005)


def silverbox():
    """Silverbox (Wigren and Schoukens) in free run, by the split of Schoukens's nonlinear_benchmarks."""
    if not SILVERBOX.exists():
        print(f"  Skipped: there is no {SILVERBOX}.")
        return
    values = np.loadtxt(SILVERBOX, delimiter=",", skiprows=1, usecols=(0, 1))

    def rows(start, stop):
        return Recording(values[start:stop], (Channel("V1", "V", "input"), Channel("V2", "V")), 1e7 / 2**14)

    model, seconds = timed_training(rows(40650, 105712))
    report("training", seconds, unit=" s")
    for name, test, target in (
        ("multisine", rows(105712, 127400), 0.29),
        ("arrow", rows(100, 40575), None),
        ("arrow without extrapolation", rows(100, 32100), None),
    ):
        # The split allows 50 outputs to set the state. A longer warm-up leaves NaN here, which misses the target.
        errors = (model.predict(test, free_run=True)["V2"] - test["V2"])[50:]
        report(f"{name}, RMS error", 1e3 * np.sqrt(np.mean(errors**2)), target, unit=" mV")


def run_sections(description, *every):
    """Run the sections that the command line names."""
    sections = {section.__name__: section for section in every}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"Default: all of {', '.join(sections)}"
    )
    asked = parser.parse_args().sections or sections
    if unknown := [name for name in asked if name not in sections]:
        parser.error(f"there is no section '{unknown[0]}'. Choose from: {', '.join(sections)}.")
    for name in asked:
        print(f"\n== {name}: {sections[name].__doc__}", flush=True)
        sections[name]()


if __name__ == "__main__":
    run_sections(__doc__, accuracy, adapt, band, training, live, case1, scaling, ieee39, silverbox)
