"""Seeded PMU records for benchmarks/detection.py: simulated events and quiet hours, with noise and bad data.

A seed fixes everything about a record. Simulations are cached without measurement noise or bad data, which are
added each time a record is built. Raise `VERSION` after any change to what is simulated.
"""

import json
import os
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import butter, fftconvolve, sosfiltfilt

import wam
from wam.core.arrays import true_runs
from wam.core.errors import WamError
from wam.grid import Fault, LoadStep, Trip
from wam.recording import Channel, Recording, Segment

VERSION = 1
RATE, NOMINAL_HZ = 30, 60.0
CASES = {
    "kundur11": ("cases/kundur11/11BUS_KUNDUR.raw", "cases/kundur11/11BUS_KUNDUR_TGOV.dyr"),
    "nets68": ("census/nets68/case.raw", "census/nets68/case.dyr"),
    "saudi": ("census/saudi/case.raw", "census/saudi/case.dyr"),
}
KINDS = ("unit trip", "line trip", "fault", "load step", "oscillation")
BAD_KINDS = ("frequency spike", "voltage spike", "dropout", "zeros", "frozen", "offset")
SECONDS_BETWEEN_FAULTS = 600
QUIET_SECONDS, QUIET_RUNS, QUIET_BUSES = 1200, 8, 64
HALF = 100_000
"""Tuning seeds start at 0 and held-out ones here. Quiet records start halfway through each half."""
FIRST_QUIET = HALF // 2


@dataclass(frozen=True)
class Folders:
    data: Path = Path(__file__).resolve().parents[2] / "shared" / "data"
    cache: Path = Path(tempfile.gettempdir()) / "detection"


@dataclass(frozen=True)
class Event:
    kind: str
    text: str
    start: float
    hertz: float
    """The largest change of a PMU's frequency in the first second, or an oscillation's largest amplitude."""
    voltage: float
    """The same for voltage, as a fraction."""
    is_over_size: bool

    @property
    def deadline(self):
        return self.start + (30 if self.kind == "oscillation" else 1)


@dataclass(frozen=True)
class BadData:
    kind: str
    pmu: str | None
    """None for a gap in the whole stream."""
    start: float
    end: float


@dataclass(frozen=True)
class Record:
    seed: int
    case: str
    least_damping: float
    ambient_hz: float
    event: Event | None
    bad_data: tuple[BadData, ...]
    recording: Recording
    frequencies: np.ndarray
    """The measured frequencies on an unbroken time grid, with NaN for gaps, dropouts, zeros and frozen values."""


def build_record(seed, folders=Folders()):
    """The record of a seed. Give its `recording` to `wam.run_monitor`."""
    about, clean = simulation_of(seed, folders)
    random, names = np.random.default_rng([seed, 1]), [f"B{bus}" for bus in about["buses"]]
    if is_quiet(seed):
        chosen = random.choice(len(names), pmu_count(random, len(names)), replace=False)
        clean, names = clean[:, chosen], [names[i] for i in chosen]
    values = measured(clean, random)
    bad_data, sent, usable = spoil(values, names, random)
    channels = tuple(
        Channel(f"{name}:{end}", unit) for name in names for end, unit in (("F", "Hz"), ("VM", "pu"))
    )
    segments, row = [], 0
    for first, stop in true_runs(sent):
        segments.append(Segment(row, row + int(stop - first), int(first) / RATE))
        row = segments[-1].stop
    rows = values[sent].reshape(row, -1)
    return Record(
        seed,
        case_name(seed),
        about["least_damping"],
        about["ambient_hz"],
        Event(**about["event"]) if "event" in about else None,
        bad_data,
        Recording(rows, channels, RATE, tuple(segments), source=f"seed {seed}"),
        np.where(usable, values[..., 0], np.nan),
    )


def is_quiet(seed):
    return seed % HALF >= FIRST_QUIET


def case_name(seed):
    return list(CASES)[seed % FIRST_QUIET % len(CASES)]


def log_uniform(random, low, high, size=None):
    return np.exp(random.uniform(np.log(low), np.log(high), size))


def pick(random, options):
    return options[random.integers(len(options))]


def pmu_count(random, buses):
    return int(log_uniform(random, 2, min(buses, 50) + 1))


def simulation_of(seed, folders):
    """The facts of a seed's run, and its values by frame, bus and quantity: hertz from nominal, then pu."""
    if is_quiet(seed):
        seed -= seed % FIRST_QUIET - seed % FIRST_QUIET % (QUIET_RUNS * len(CASES))
    path = folders.cache / f"v{VERSION}" / f"{seed}.npz"
    if not path.exists():
        grid = Grid(case_name(seed), folders.data, np.random.default_rng([seed, 0]), seed)
        about, values = grid.quiet() if is_quiet(seed) else grid.disturbed()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.npz")
        np.savez(partial, about=json.dumps(about), values=values.astype(np.float32))
        partial.replace(path)
    with np.load(path) as saved:
        return json.loads(str(saved["about"])), saved["values"]


@cache
def load(name, data):
    raw, dyr = CASES[name]
    return wam.load_case(data / raw, dyr=data / dyr)


def simulate(case, buses, duration, **settings):
    listed = ",".join(map(str, buses))
    record = [f"frequency:{listed}", f"voltage:{listed}"]
    run = wam.simulate(
        case, duration=duration, rate=RATE, step=1 / 60, amplitude=0, record=record, **settings
    )
    columns = [[run.names.index(f"{letter}_{bus}") for letter in "fv"] for bus in buses]
    return run.values[:, columns] - [NOMINAL_HZ, 0]


@cache
def hertz_per_load_noise(name, data, correlation_time):
    case, noise = load(name, data), 0.003
    values = simulate(case, case.buses[:QUIET_BUSES], 400, ambient=noise, ambient_time=correlation_time)
    return float(np.median(values[..., 0].std(axis=0))) / noise


class Grid:
    """One case under one seed's load noise, which aims at 3 to 15 mHz RMS."""

    def __init__(self, name, data, random, seed):
        self.case, self.random, self.seed = load(name, data), random, seed
        correlation_time = pick(random, (1.0, 5.0, 20.0))
        ambient = log_uniform(random, 0.003, 0.015) / hertz_per_load_noise(name, data, correlation_time)
        self.noise = {"ambient": float(ambient), "ambient_time": correlation_time, "seed": seed}
        self.loads = [load for load in self.case.loads if load.mw > 1]

    def quiet(self):
        buses = self._buses(min(QUIET_BUSES, len(self.case.buses)))
        values = simulate(self.case, buses, QUIET_SECONDS, **self.noise)
        return self._about(buses, values), values

    def disturbed(self):
        kind = KINDS[self.seed % FIRST_QUIET // len(CASES) % len(KINDS)]
        buses = self._buses(pmu_count(self.random, len(self.case.buses)))
        start = round(self.random.uniform(12, 60), 3)
        duration = int(start) + (41 if kind == "oscillation" else 16)
        calm = simulate(self.case, buses, duration, **self.noise)
        if kind == "oscillation":
            event, values = self._forced(buses, start, calm)
        else:
            event, values = self._sudden(kind, buses, start, calm)
        return self._about(buses, calm) | {"event": vars(event)}, values

    def _buses(self, count):
        return [self.case.buses[i] for i in self.random.choice(len(self.case.buses), count, replace=False)]

    def _about(self, buses, calm):
        return {
            "buses": buses,
            "least_damping": min(mode.damping_ratio for mode in self.case.modes),
            "ambient_hz": float(np.median(calm[..., 0].std(axis=0))),
        }

    def _sudden(self, kind, buses, start, calm):
        """An event that splits the network or that the grid does not survive is drawn again."""
        for attempt in range(100):
            kind = kind if attempt < 20 else "load step"
            text, settings = self._draw(kind, start)
            try:
                values = simulate(self.case, buses, len(calm) / RATE, **self.noise, **settings)
            except WamError:
                continue
            first = int(start * RATE) + 1
            change = (values - calm)[first - RATE // 2 : first + RATE]
            medians = np.median(sliding_window_view(change[..., 0], RATE // 2, axis=0), axis=-1)
            hertz, voltage = float(abs(medians).max()), float(abs(change[..., 1] / calm[0, :, 1]).max())
            return Event(kind, text, start, hertz, voltage, hertz >= 0.02 or voltage >= 0.05), values
        raise RuntimeError(f"Seed {self.seed} gave no event that can be simulated.")

    def _draw(self, kind, start):
        case, random = self.case, self.random
        if kind == "unit trip":
            name = pick(random, case.machines)
            return name, {"trips": [Trip(name, start)]}
        if kind == "line trip":
            line = pick(random, [branch for branch in case.branches if branch.in_service])
            name = f"{line.from_bus}-{line.to_bus}:{line.circuit}"
            return name, {"trips": [Trip(name, start)]}
        if kind == "fault":
            bus, length = pick(random, case.buses), round(random.uniform(0.05, 0.12), 3)
            reactance = float(log_uniform(random, 0.001, 1))
            text = f"bus {bus} for {length} s through {reactance:.2g} pu"
            return text, {"faults": [Fault(bus, start, length)], "fault_reactance": reactance}
        load, share = pick(random, self.loads), log_uniform(random, 0.001, 0.08)
        mw = round(float(pick(random, (-1, 1)) * min(share * case.power_flow.load_mw, load.mw)), 1)
        return f"{mw:+} MW at bus {load.bus}", {"load_steps": [LoadStep(load.bus, start, mw, "MW")]}

    def _forced(self, buses, start, calm):
        """The linear response to a sinusoid in a load or a voltage reference, from a small step's response."""
        random, first = self.random, int(start * RATE) + 1
        if random.random() < 0.5:
            load = pick(random, self.loads)
            place, unit, step, most = f"the load at bus {load.bus}", "MW", load.mw / 100, load.mw / 2
            settings = {"load_steps": [LoadStep(load.bus, 1, step, "MW")]}
        else:
            name = pick(random, [unit.name for unit in self.case.units if unit.exciter is not None])
            place, unit, step, most = f"the Vref of {name}", "pu", 0.001, 0.1
            settings = {"vref_steps": [f"{name}@1+{step}"]}
        frames, hz = len(calm) - first, log_uniform(random, 0.15, 2.2)
        pulse = np.diff(simulate(self.case, buses, 45, **settings)[RATE:], axis=0)[:frames] / step
        wave = np.sin(2 * np.pi * hz * np.arange(frames) / RATE)
        response = fftconvolve(pulse, wave[:, None, None], axes=0)[:frames]
        amplitudes = np.ptp(response[20 * RATE : 30 * RATE], axis=0) / 2
        force = min(log_uniform(random, 0.003, 0.15) / amplitudes[:, 0].max(), most)
        hertz, voltage = (force * amplitudes).T
        band = sosfiltfilt(butter(4, (0.1, 2.5), "bandpass", fs=RATE, output="sos"), calm[..., 0], axis=0)
        is_over = bool(np.any(hertz >= np.maximum(0.01, 3 * band.std(axis=0))))
        values = calm.copy()
        values[first:] += force * response
        text = f"{hz:.2f} Hz, ±{force:.3g} {unit} in {place}"
        return Event("oscillation", text, start, float(hertz.max()), float(voltage.max()), is_over), values


def measured(clean, random):
    """Each PMU has its own level of white noise, and three in ten round the frequency to 1 mHz."""
    count = clean.shape[1]
    levels = np.stack(
        [log_uniform(random, 3e-4, 3e-3, count), log_uniform(random, 1e-4, 1e-3, count)], axis=1
    )
    values = clean + levels * random.normal(size=clean.shape) + [NOMINAL_HZ, 0]
    rounded = random.random(count) < 0.3
    values[:, rounded, 0] = values[:, rounded, 0].round(3)
    return values


def spoil(values, names, random):
    """Put bad data into the values. Return the faults, the frames that are sent, and the usable frequencies."""
    frames, faults = len(values), []
    sent, usable = np.ones(frames, bool), np.ones(values.shape[:2], bool)
    for pmu in (*range(len(names)), None):
        for _ in range(random.poisson(frames / RATE / SECONDS_BETWEEN_FAULTS)):
            kind = "gap" if pmu is None else pick(random, BAD_KINDS)
            shortest, longest = {"gap": (0.1, 5), "frozen": (0.5, 20), "offset": (1, 60)}.get(
                kind, (0.04, 10)
            )
            length = (
                random.integers(1, 4) if "spike" in kind else log_uniform(random, shortest, longest) * RATE
            )
            first, sign = int(random.integers(1, frames)), pick(random, (-1, 1))
            rows = slice(first, min(first + int(length), frames))
            if kind == "gap":
                sent[rows] = usable[rows] = False
            elif kind == "frequency spike":
                values[rows, pmu, 0] += sign * log_uniform(random, 0.02, 2)
            elif kind == "voltage spike":
                values[rows, pmu, 1] *= 1 + sign * log_uniform(random, 0.01, 0.5)
            elif kind == "offset":
                values[rows, pmu, 0] += sign * log_uniform(random, 0.01, 0.5)
            else:
                values[rows, pmu] = {"dropout": np.nan, "zeros": 0, "frozen": values[first - 1, pmu]}[kind]
                usable[rows, pmu] = False
            faults.append(BadData(kind, None if pmu is None else names[pmu], first / RATE, rows.stop / RATE))
    return tuple(sorted(faults, key=lambda fault: fault.start)), sent, usable
