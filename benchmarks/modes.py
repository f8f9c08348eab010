"""The figures in docs/measurements.md: `python benchmarks/modes.py [PART...]`.

The parts are ambient, others, tests, limits, large, long and speed. All records are simulated.
The estimator was tuned on seeds from 900 up, and on ringdowns' seeds under 10.
"""

import logging
import os
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from scipy.stats import binomtest, wilcoxon
from threadpoolctl import threadpool_limits

import wam
from wam.modes import SustainedDetector
from wam.modes.ambient import ambient_poles
from wam.modes.state_space.fitting import fit_state_space
from wam.recording import Channel

AMBIENT = {"amplitude": 0, "ambient": 0.01, "noise": 0.02, "duration": 600}
FIRST_SEED = 100
PAIRS = 1000
DATA = Path(__file__).resolve().parents[2] / "shared/data"
LIGHT = DATA / "cases/kundur11/11BUS_KUNDUR"


def ours(record):
    modes = wam.estimate_modes(record, window=0).modes
    return [(mode.frequency_hz, mode.damping_ratio, *mode.damping_interval) for mode in modes]


def pyoma(record, truth, block_rows, method):
    """The median of the stable poles within 10% of the true frequency, which wam is not told."""
    os.environ["TQDM_DISABLE"] = "1"
    from pyoma2.algorithms import SSI
    from pyoma2.setup import SingleSetup

    logging.disable(logging.INFO)
    values = record.take(record.outputs)
    setup = SingleSetup(values - values.mean(axis=0), fs=record.rate_hz)
    # Its default limits suit structures, and would throw out a well damped or complex rotor mode.
    limits = {"xi_max": 0.3, "mpc_lim": 0.0, "mpd_lim": 10.0, "CoV_max": 1.0}
    algorithm = SSI(name="ssi", method=method, br=block_rows, ordmax=30, hc=limits)
    setup.add_algorithms(algorithm)
    setup.run_all()
    ratio = algorithm.result.Xi_poles
    hz = algorithm.result.Fn_poles * np.sqrt(1 - ratio**2)  # It reports the undamped frequency.
    near = (algorithm.result.Lab == 1) & (np.abs(hz / truth.frequency_hz - 1) < 0.1)
    return [(np.median(hz[near]), np.median(ratio[near]), np.nan, np.nan)] if near.any() else []


def score(label, case, records, estimate, limits=(3, 3), truth=None):
    """Of the slowest rotor mode, by default. A record in which it is missed counts as an infinite error."""
    truth, errors, covered, false, counts = truth or case.modes[0], [], 0, 0, []
    estimate(records[0])
    started = time.process_time()
    for record in records:
        found = estimate(record)
        counts.append(len(found))
        hz, ratio, low, high = min(found, key=lambda m: abs(m[0] - truth.frequency_hz), default=[np.inf] * 4)
        errors.append((100 * abs(hz / truth.frequency_hz - 1), 100 * abs(ratio - truth.damping_ratio)))
        covered += low <= truth.damping_ratio <= high
        false += any(
            ratio < 0.1
            and not any(
                abs(hz / m.frequency_hz - 1) < 0.05 and abs(ratio - m.damping_ratio) < 0.06
                for m in case.modes
            )
            for hz, ratio, *_ in found
        )
    seconds = (time.process_time() - started) / len(records)
    hz, points = np.quantile(errors, 0.9, axis=0, method="higher")
    print(
        f"{label:<34} within {limits}: {np.all(np.less(errors, limits), axis=1).sum()} of {len(records)}; 90% under "
        f"{hz:.2f}% and {points:.2f} points; covered {covered}; false {false}; "
        f"{np.mean(counts):.1f} modes; {seconds:.3f} s",
        flush=True,
    )
    return np.array(errors)


def simulated(case, count, **settings):
    return [wam.simulate(case, seed=FIRST_SEED + seed, **settings) for seed in range(count)]


def ambient():
    case = wam.load_case("kundur", transfer=458)
    records = simulated(case, PAIRS, **AMBIENT)
    own = score("wam", case, records, ours)
    print(f"Of the first 100: {(own[:100] < 3).all(axis=1).sum()}")
    for method, rows in (("cov", 10), ("cov", 20), ("dat", 20)):
        peer = partial(pyoma, truth=case.modes[0], block_rows=rows, method=method)
        compare(own, score(f"pyOMA-2 {method}, {rows} block rows", case, records, peer))


def compare(own, peer):
    """Paired tests on the same records: McNemar's exact test of passing, and Wilcoxon's of each error."""
    passed, peer_passed = ((errors < 3).all(axis=1) for errors in (own, peer))
    wins, losses = int((passed & ~peer_passed).sum()), int((peer_passed & ~passed).sum())
    margin = 1.96 * np.std(passed.astype(float) - peer_passed) / np.sqrt(len(own))
    print(
        f"    only wam within the limits: {wins}; only the peer: {losses}; "
        f"p = {binomtest(wins, wins + losses).pvalue:.2g}; "
        f"lead {(wins - losses) / len(own):.1%} ± {margin:.1%}"
    )
    for name, one, other in zip(("frequency", "damping"), own.T, peer.T, strict=True):
        chance = wilcoxon(np.minimum(one, 100), np.minimum(other, 100)).pvalue
        print(
            f"    median {name} error {np.median(one):.2f} against {np.median(other):.2f}; p = {chance:.2g}",
            flush=True,
        )


def others():
    import andes

    cases = {
        "Two areas, 300 MW": wam.load_case("kundur", transfer=300),
        "Two areas, no stabilisers": wam.load_case(f"{LIGHT}.raw", dyr=f"{LIGHT}_TGOV.dyr"),
        "IEEE 39": wam.load_case(andes.get_case("ieee39/ieee39_full.xlsx")),
    }
    for label, case in cases.items():
        print(f"{case.modes[0].frequency_hz:.3f} Hz, {case.modes[0].damping_ratio:.1%}")
        score(label, case, simulated(case, 20, **AMBIENT), ours)


def tests():
    case = wam.load_case("kundur", transfer=458)
    ringdowns = simulated(case, 50, amplitude=0, faults=["8@1+0.1"], duration=20, noise=0.02)
    score("Ringdown", case, ringdowns, ours, (0.5, 0.5))
    for transfer in (458, 510):
        case = wam.load_case("kundur", transfer=transfer)
        probed = simulated(case, 20, amplitude=0.01, noise=0.02)
        score(f"Probing, {transfer} MW", case, probed, ours, (0.5, 0.3))


def limits():
    case = wam.load_case("kundur")
    for noise in (0, 0.02):
        records = simulated(case, 20, noise=noise)
        score(f"Probing of ±0.05 pu, noise {noise}", case, records, ours, (3, 1))


def large():
    case = wam.load_case(DATA / "census/saudi/case.raw", dyr=DATA / "census/saudi/case.dyr")
    weakest = min(case.modes, key=lambda mode: mode.damping_ratio)
    score("Saudi grid, the weakest mode", case, simulated(case, 20, **AMBIENT), ours, (2, 1), weakest)


def long():
    for seconds in (1200, 12000):
        record = wam.simulate("kundur", seed=FIRST_SEED, duration=seconds)
        started = time.process_time()
        found = wam.estimate_modes(record)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(
            f"{seconds} s of probing: {time.process_time() - started:.1f} s, {peak} MB, {found}", flush=True
        )


def speed():
    random = np.random.default_rng(0)
    channels = tuple(Channel(f"f_{i}", "Hz") for i in range(200))
    for minutes in (6, 60):
        poles = np.exp(2 * np.pi * np.array([0.3, 0.7, 1.2]) * (1j - 0.08) / 30)
        swings = [
            lfilter([1], np.poly([p, p.conjugate()]), random.normal(size=1800 * minutes)) for p in poles
        ]
        values = np.transpose(swings) @ random.normal(size=(3, 200)) + random.normal(
            size=(1800 * minutes, 200)
        )
        started = time.process_time()
        found = wam.estimate_modes(wam.Recording(60 + 1e-4 * values, channels, 30))
        print(
            f"{minutes} min of 200 channels at 30 Hz: {time.process_time() - started:.2f} s, {found}",
            flush=True,
        )
    started = time.process_time()
    SustainedDetector([channel.name for channel in channels], 30).feed(values[:3000])
    print(
        f"The detector alone: {(time.process_time() - started) * 10:.1f} ms for each second of those channels"
    )
    window = wam.simulate("kundur", **AMBIENT).take(["dw_G1", "dw_G2", "dw_G3", "dw_G4"])
    started = time.process_time()
    ambient_poles(fit_state_space([window / window.std(axis=0)], 10))
    print(f"The ambient fit of 10 min of 4 signals: {(time.process_time() - started) * 1000:.0f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (long, ambient, others, tests, limits, large, speed)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
