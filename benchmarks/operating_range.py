"""A model of a case's whole operating range: `python benchmarks/operating_range.py [SECTION ...]`.

All records are synthetic, and times are CPU seconds on one thread. The design was tuned on the first eight
conditions, with other seeds. The further conditions, IEEE 39 and WECC 179 had no part in that.
"""

import time
from functools import cache, partial

import numpy as np
import peers
from agreement import CASES
from predictor import report, run_of, run_sections
from threadpoolctl import threadpool_limits

import wam
from wam.api.training_set import AskedRange, simulate_training_set
from wam.identify.range_training import train_over_range

EIGHT = {
    "458 MW, ±0.05 pu": {},
    "±0.01 pu": {"amplitude": 0.01},
    "±0.025 pu": {"amplitude": 0.025},
    "A chirp of ±0.02 pu": {"signal": "chirp", "amplitude": 0.02},
    "5% measurement noise": {"noise": 0.05},
    "1% load noise": {"ambient": 0.01},
    "250 MW": {"transfer": 250},
    "400 MW, 7-8:1 out": {"transfer": 400, "outages": ["7-8:1"]},
}
FURTHER = {
    "560 MW, ±0.04 pu": {"transfer": 560, "amplitude": 0.04},
    "150 MW, a multisine": {"transfer": 150, "signal": "multisine"},
    "300 MW, 8-9:2 out, ±0.015 pu": {"transfer": 300, "outages": ["8-9:2"], "amplitude": 0.015},
    "0.4 s bits, 2% and 0.3% noise": {"bit": 0.4, "amplitude": 0.035, "noise": 0.02, "ambient": 0.003},
    "±0.08 pu, outside the range": {"amplitude": 0.08},
}
AHEAD, STEPS = "1 s ahead", 10


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


@cache
def training_set(case, rate=None):
    began = time.process_time()
    return simulate_training_set(
        partial(wam.load_case, case), AskedRange(), rate
    ), time.process_time() - began


def trained(case, most, rate=None):
    """Do what `wam.train(case=...)` does. Operating points that wam has cached make it quicker."""
    (made, simulating), began = training_set(case, rate), time.process_time()
    model = train_over_range(made.points, made.operating_range, made.case_hash)
    print(f"  {model.summary}: {model.operating_range}")
    report("simulating", simulating, unit=" s")
    report("simulating and training", simulating + time.process_time() - began, most, unit=" s")
    return model


def tests_of(conditions, first_seed):
    settings = ({"transfer": 458, "seed": first_seed + n} | own for n, own in enumerate(conditions.values()))
    return [wam.simulate("kundur", **own) for own in settings]


def table(model, conditions, first_seed):
    """Print a row for each condition, and return the columns."""
    print(
        f"  {'':32}{'ARX':>9}{'fixed':>9}{'adapting':>9}{'free run':>9}  bands: 1 step, 1 s, both adapting, free"
    )
    rows = []
    for name, test in zip(conditions, tests_of(conditions, first_seed), strict=True):
        fixed, adapting = (wam.evaluate(model, test, adapt=adapt) for adapt in (False, True))
        errors = [fixed.mean("nmse", AHEAD, "ARX"), *(e.mean("nmse", AHEAD) for e in (fixed, adapting))]
        errors.append(fixed.mean("nmse", "free run"))
        bands = [100 * e.mean("coverage", h) for e in (fixed, adapting) for h in ("one step", AHEAD)]
        bands.append(100 * fixed.mean("coverage", "free run"))
        figures = "".join(f"{e:9.2g}" for e in errors) + "".join(f"{b:7.1f}" for b in bands)
        print(f"  {name:32}{figures}", *fixed.outside_training)
        rows.append(errors + bands)
    return np.transpose(rows)


def kundur():
    """The two-area system. Tests last 120 s, at 458 MW and ±0.05 pu but for what is named."""
    model = trained("kundur", 120)
    _, fixed, adapting, _, *bands, free = table(model, EIGHT, 200)
    report("geometric mean", geometric_mean(fixed), 0.010)
    report("the worst", fixed.max(), 0.05)
    report("adapting, geometric mean", geometric_mean(adapting))
    report("adapting over fixed", geometric_mean(adapting / fixed), 0.5)
    for which in (np.min, np.max):
        report(f"coverage, {which.__name__}", which(bands), 98, least=92, unit="%")
    report("coverage in free run, min", free.min(), 100, least=90, unit="%")
    table(model, FURTHER, 300)


class SetFitter(peers.Fitter):
    """Fits a peer to separate records, none of whose rows spans two. As in wam, a quiet record counts in full."""

    def __init__(self, kind, records, tests, outputs):
        super().__init__(
            kind, np.concatenate(records[:: -(-len(records) // 40)]), np.concatenate(tests), outputs
        )
        self.records, self.tests = records, tests
        self.limit = 1.5 * np.abs(np.concatenate(records)[:, -outputs:]).max(axis=0)

    def _moments(self, reach, **structure):
        peer, gram, cross = self.kind(self.training, self.outputs, **structure), 0, 0
        for run in self.records:
            weight = 1 / run[:, -self.outputs :].std()
            design = weight * self.design(peer.features(peer.states(run)), run, reach)[peers.WARMUP : -reach]
            gram += design.T @ design
            cross += design.T @ (weight * run[peers.WARMUP + reach :, -self.outputs :])
        return peer, peer.states(self.test), gram, cross

    def errors(self, direct, **settings):
        pieces = np.split(self.predict(STEPS, direct, **settings), len(self.tests))
        scored = slice(peers.WARMUP + STEPS, None)
        return [
            peers.nmse(p[scored], t[scored, -self.outputs :]) for p, t in zip(pieces, self.tests, strict=True)
        ]

    def error(self, direct, **settings):
        return geometric_mean(self.errors(direct, **settings))


def rivals():
    """The peers 1 s ahead, on wam's training set. Each one's structure is tuned on a tenth of the set."""
    records = np.array([run_of(r) for point in training_set("kundur")[0].points for r in point])
    mean, scale = records.mean(axis=(0, 1)), records.std(axis=(0, 1))
    records, tests = (
        (records - mean) / scale,
        [(run_of(test) - mean) / scale for test in tests_of(EIGHT, 200)],
    )
    checks, fitting = records[5::40], np.delete(records, np.s_[5::40], axis=0)
    for name in ("ARX", "NVAR", "ESN"):
        kind, ladders = peers.PEERS[name]
        trial = SetFitter(kind, fitting[::10], checks, 4)
        found = [peers.climb(partial(trial.error, direct), ladders) for direct in (False, True)]
        direct = bool(np.argmin([score for score, _ in found]))
        # More data allows less ridge, so the ridges are tuned again on the whole set.
        last = {k: (v, ladders[k][1] if k.endswith("ridge") else (v,)) for k, v in found[direct][1].items()}
        _, settings = peers.climb(partial(SetFitter(kind, fitting, checks, 4).error, direct), last)
        errors = SetFitter(kind, records, tests, 4).errors(direct, **settings)
        print(f"  {name}, {settings | {'direct': direct}}:", *(f"{error:.2g}" for error in errors))
        report(f"{name}, geometric mean", geometric_mean(errors))


def against_arx(case, most_seconds, most_share, rate=None):
    model = trained(case, most_seconds, rate)
    most = model.operating_range.amplitude[1]
    for amplitude in (most / 1.2, most / 6):
        scores = wam.evaluate(model, wam.simulate(case, rate=rate, amplitude=amplitude, seed=121))
        for horizon in scores.horizons:
            ours, theirs = (scores.mean("nmse", horizon, name) for name in (None, "ARX"))
            report(f"±{amplitude:.2g} pu, {horizon}: NMSE {ours:.2g}, over ARX", ours / theirs, most_share)


def ieee39():
    """IEEE 39 (ten machines) at 10 Hz, beside ARX on the same training set."""
    against_arx(CASES / "ieee39/ieee39_full.xlsx", None, 0.6)


def ieee39_fast():
    """The same at 30 Hz."""
    against_arx(CASES / "ieee39/ieee39_full.xlsx", None, 0.6, 30)


def wecc():
    """WECC 179 (29 machines) at 10 Hz."""
    against_arx(CASES / "wecc/wecc_full.xlsx", 300, None)


if __name__ == "__main__":
    with threadpool_limits(1):
        run_sections(__doc__, kundur, rivals, ieee39, ieee39_fast, wecc)
