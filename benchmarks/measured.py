"""Scores the default predictor on splits of measured and of synthetic drifting records.

Each figure is the mean NMSE as a share of that of repeating the last sample, or under ARX of that of the linear
baseline 1 s ahead. Further files may be named.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import wam
from wam.recording import Channel, Recording

PUBLIC = Path(__file__).resolve().parents[2] / "shared" / "data" / "pmu"
FILES = (
    "gmlc/two_buses.csv",
    "oge/oge_2010_terminal1.csv",
    "isone/case3row.mat",
    "toledo/toledo_data.csv",
    "c37118/C37.118_2PMUsInSync_TCP.pcap",
    "c37118/C37.118_4in1PMU_TCP.pcap",
)
SPLITS = {
    "0-50%": (0, 0.5, 0.5, 1),
    "50-100%": (0.5, 1, 0, 0.5),
    "0-70%": (0, 0.7, 0.7, 1),
    "0-25%": (0, 0.25, 0.25, 1),
}


def part(recording, start, end):
    rows = slice(int(start * len(recording.values)), int(end * len(recording.values)))
    return Recording(recording.values[rows], recording.channels, recording.rate_hz)


def drifting(seed):
    """Yield synthetic records: a swing on a wandering level, and a probed grid whose speeds wander or ramp."""
    rng = np.random.default_rng(seed)
    swing = lfilter([1], [1, -1.96, 0.98], rng.normal(size=(6000, 3)), axis=0)
    walk, noise = np.cumsum(rng.normal(size=(6000, 3)), axis=0), rng.normal(size=(6000, 3))
    channels = tuple(Channel(name) for name in "abc")
    yield "synthetic swing", Recording(0.1 * swing + walk + noise, channels, 30.0)
    yield "synthetic noisy walk", Recording(walk + 3 * noise, channels, 30.0)
    probed = wam.simulate("kundur", duration=240, amplitude=0.02, seed=seed)
    sizes = probed.values.std(axis=0) * [name in probed.outputs for name in probed.names]
    ramp = np.linspace(0, 10, len(probed.values))[:, None]
    wander = 0.1 * np.cumsum(rng.normal(size=(len(probed.values), 1)), axis=0)
    yield "synthetic probed ramp", replace(probed, values=probed.values + sizes * ramp)
    yield "synthetic probed walk", replace(probed, values=probed.values + sizes * wander)


def noisier(recording, seed):
    """Add white noise as large as each output's usual change."""
    sizes = np.nanstd(np.diff(recording.values, axis=0), axis=0) * [
        n in recording.outputs for n in recording.names
    ]
    noise = np.random.default_rng(seed).normal(size=recording.values.shape)
    return replace(recording, values=recording.values + sizes * noise)


def shares(model, test):
    """Over repeating one step and 1 s ahead, and over ARX 1 s ahead."""
    scores = wam.evaluate(model, test)
    first, last = scores.horizons[0], scores.horizons[-2]
    pairs = ((first, "Repeat last"), (last, "Repeat last"), (last, "ARX"))
    return [scores.mean("nmse", h) / scores.mean("nmse", h, baseline) for h, baseline in pairs]


def print_row(name, label, figures):
    print(f"{name[:29]:30}{label:>11}{''.join(f'{x:8.3f}' for x in figures)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    records = [(f.name, wam.read_recording(f)) for f in options.files or [PUBLIC / name for name in FILES]]
    groups = {"Measured": records} | ({} if options.files else {"Synthetic": drifting(options.seed)})
    headings = ("1 step", "1 s", "ARX", "noisier", "1 s", "ARX", "CPU s")
    print(f"{'Record':30}{'Trained on':>11}{''.join(f'{heading:>8}' for heading in headings)}")
    for group, members in groups.items():
        rows = []
        for name, recording in members:
            for label, cuts in SPLITS.items():
                began, test = time.process_time(), part(recording, *cuts[2:])
                model = wam.train(part(recording, *cuts[:2]))
                seconds = time.process_time() - began
                rows.append([*shares(model, test), *shares(model, noisier(test, options.seed)), seconds])
                print_row(name, label, rows[-1])
        for summary in (np.median, np.max):
            print_row(group, summary.__name__, summary(rows, axis=0))


if __name__ == "__main__":
    main()
