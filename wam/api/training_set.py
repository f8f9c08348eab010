"""Simulates a training set that spans a case's operating range."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, SupportsFloat, SupportsIndex

import numpy as np

from wam import grid
from wam.core.errors import Advice, CaseError, SettingError, SimulationError, check_type
from wam.core.progress import Progress, silent
from wam.grid.inventory import line_name
from wam.grid.loading import find_outages
from wam.grid.simulation.device_names import Devices
from wam.grid.simulation.experiment import SIGNALS
from wam.identify.operating_range import OperatingRange, Span
from wam.recording import Recording

FEWEST_POINTS = 4
"""Training holds at least one operating point out, and needs a few to learn from."""

_POINTS, _POINTS_TIMES_BUSES = 40, 3000
"""Solving an operating point costs more than simulating it, and more in a large grid, which so gets fewer."""
_RECORDS_AT_A_POINT, _SECONDS = 12, 60
_FEWEST_SAMPLES = 300
"""At a low rate a record is lengthened to this, so that the warm-up is a small part of it."""
_SLOW_ENGINE_RECORDS = 2
"""ANDES's own integrator is about a hundred times slower than the compiled one."""
_TRANSFER_SHARES = (0.25, 1.5)
"""The transfers to try, as shares of the case's own: from lightly loaded ties to beyond most grids' limits."""
_AMPLITUDE, _AMPLITUDE_RATIO = 0.06, 12
"""The largest probing is a little over `simulate`'s default. A twelfth of it reaches no limit."""
_AMBIENT, _NOISE = 0.012, 0.06
"""A little over the 1% of load noise and 5% of measurement noise that count as much in the manual."""
_NO_AMBIENT = 1e-12
"""Stands for no load noise. With zero, each operating point's equations would be prepared a second time."""
_HALVINGS = 5
_TRIES = 3
"""Drawing stops after this many draws for each operating point that is wanted."""
_BITS_S = (0.2, 0.2, 0.2, 0.1, 0.3, 0.5)
"""The lengths of a PRBS bit to draw from. Half are `simulate`'s default."""


@dataclass(frozen=True)
class AskedRange:
    """The ranges that the user set. `wam.train` documents them, and None leaves one to be found from the case."""

    transfer: Sequence[float] | float | None = None
    outages: Sequence[str] | None = None
    amplitude: Sequence[float] | float | None = None
    signals: Sequence[str] | None = None
    ambient: Sequence[float] | float | None = None
    noise: Sequence[float] | float | None = None
    points: int | None = None


@dataclass(frozen=True, eq=False)
class SimulatedSet:
    points: tuple[tuple[Recording, ...], ...]
    """The records at each operating point."""
    operating_range: OperatingRange
    case_hash: str


def simulate_training_set(
    load: Callable[..., grid.Case],
    asked: AskedRange,
    rate: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> SimulatedSet:
    """Draw operating points and experiments, and keep those that the grid survives.

    `load` loads the case, with the `transfer` and `outages` that it is given.
    """
    check_type(SupportsIndex | None, points=asked.points)
    if asked.points is not None and asked.points < FEWEST_POINTS:
        raise SettingError("points", f"must be at least {FEWEST_POINTS}, not {asked.points}.")
    base = load(progress=progress)
    if problems := [finding.text for finding in base.problems]:
        raise CaseError(f"{base.name}: {' '.join(problems)} Run `wam check` on it.", problems=problems)
    drawer = _Drawer(base, asked, 10.0 if rate is None else rate, seed)
    wanted = asked.points or min(max(_POINTS_TIMES_BUSES // len(base.buses), 2 * FEWEST_POINTS), _POINTS)
    points: list[tuple[Recording, ...]] = []
    outages, skipped, label = [], 0, "Simulating the operating range"
    for _, (transfer, outage) in zip(range(_TRIES * wanted), drawer.operating_points(), strict=False):
        progress(label, len(points), wanted)
        try:
            case = load(transfer=transfer, outages=outage)
        except CaseError:
            case = None
        runs = [drawer.record(case) for _ in range(drawer.records)] if case and case.trusted else []
        kept = tuple(run for run in runs if run is not None)
        skipped += drawer.records - len(kept)
        if kept:
            points.append(kept)
            outages += outage
        if len(points) == wanted:
            break
    progress(label, wanted, wanted)
    if len(points) < FEWEST_POINTS:
        raise CaseError(
            f"{base.name}: only {len(points)} of {_TRIES * wanted} operating points in this range are stable. ",
            Advice("Narrow {transfer} or {outages}, or lower {amplitude} or {ambient}."),
        )
    transfers = [point[0].origin["transfer_mw"] for point in points]
    found = OperatingRange(
        base.name,
        (round(min(transfers), 1), round(max(transfers), 1)) if drawer.transfer else None,
        tuple(line for line in drawer.outages if line in outages),
        drawer.amplitude,
        drawer.signals,
        drawer.ambient,
        drawer.noise,
        len(points),
        sum(map(len, points)),
        skipped,
        base.areas and (str(base.areas[0]), str(base.areas[1])),
    )
    return SimulatedSet(tuple(points), found, base.hash)


class _Drawer:
    """Settles each range, and draws from them."""

    def __init__(self, base: grid.Case, asked: AskedRange, rate: float, seed: int) -> None:
        self._base, self._random = base, np.random.default_rng(seed)
        plain = grid.Experiment(rate=rate, signal="chirp", band=(rate / 100, rate / 5))  # Checks the rate.
        self._plain = replace(
            plain,
            duration=max(_SECONDS, math.ceil(_FEWEST_SAMPLES / rate)),
            band=(min(0.1, rate / 100), min(2, rate / 5)),
        )
        if not any(unit.exciter is not None for unit in base.units):
            raise CaseError(f"{base.name}: no machine has an exciter to probe. Train on a record instead.")
        self.transfer, self.outages = _transfers(base, asked.transfer), _outages(base, asked.outages)
        names = [asked.signals] if isinstance(asked.signals, str) else asked.signals or SIGNALS
        if unknown := [name for name in names if str(name).lower() not in SIGNALS]:
            raise SettingError("signals", f"there is no '{unknown[0]}'. Choose from: {', '.join(SIGNALS)}.")
        self.signals = tuple(dict.fromkeys(name.lower() for name in names))
        self.noise = _span("noise", asked.noise, 1) or (0.0, _NOISE)
        amplitude, ambient = _span("amplitude", asked.amplitude, 1), _span("ambient", asked.ambient, 0.2)
        if amplitude and not amplitude[0]:
            raise SettingError("amplitude", "must be above 0, since the model learns from probing.")
        self.records = _RECORDS_AT_A_POINT
        if not amplitude:
            most = self._survived(_AMPLITUDE, lambda size: self._run(base, "prbs", size, 0, 0))
            amplitude = (most / _AMPLITUDE_RATIO, most)
        if not ambient and base.loads:
            ambient = (
                0.0,
                self._survived(_AMBIENT, lambda size: self._run(base, "prbs", amplitude[0], size, 0)),
            )
        self.amplitude, self.ambient = amplitude, ambient or (0.0, 0.0)

    def _survived(self, size: float, run: Callable[[float], Recording | None]) -> float:
        """Halve a size until the case survives it at its own operating point."""
        for _ in range(_HALVINGS):
            if run(size) is not None:
                break
            size /= 2
        return size

    def operating_points(self) -> Iterator[tuple[float | None, list[str]]]:
        """Yield transfers that cover their range evenly, ends first. Every other one has an outage."""
        lines = [self.outages[i] for i in self._random.permutation(len(self.outages))]
        start, golden = self._random.random(), (math.sqrt(5) - 1) / 2
        for number in range(2**31):
            turn, is_out = divmod(number, 2) if lines else (number, 0)
            share = turn if turn < 2 else (start + turn * golden + is_out / 2) % 1
            transfer = self.transfer and round(self.transfer[0] + share * np.ptp(self.transfer), 1)
            yield transfer, [lines[turn % len(lines)]] if is_out else []

    def record(self, case: grid.Case) -> Recording | None:
        """Simulate one random experiment. Return None if the grid does not survive it."""
        random, (low, high) = self._random, self.amplitude
        # PRBS is drawn most, since it alone holds its peak, and so reaches the limits that are hard to learn.
        odds = np.array([4.0 if name == "prbs" else 1.0 for name in self.signals])
        signal = str(random.choice(self.signals, p=odds / odds.sum()))
        # Half are even in the logarithm, for small signals, and half lean to the top, where the limits act.
        share = random.random()
        amplitude = low * (high / low) ** share if random.random() < 0.5 else low + (high - low) * share**0.5
        # Each kind of noise is at its least in most records, so that the model stays exact without it.
        ambient, noise = (
            a + (b - a) * max(0, 3 * random.random() - 2) for a, b in (self.ambient, self.noise)
        )
        return self._run(case, signal, amplitude, ambient, noise)

    def _run(
        self, case: grid.Case, signal: str, amplitude: float, ambient: float, noise: float
    ) -> Recording | None:
        rate = self._plain.rate
        settings: dict[str, Any] = {"signal": signal, "amplitude": amplitude, "noise": noise}
        settings["ambient"] = max(ambient, _NO_AMBIENT if case.loads else 0)
        settings["bit"] = max(1, round(self._random.choice(_BITS_S) * rate)) / rate
        # Seeds this large are not those of a user's test records.
        settings["seed"] = int(self._random.integers(2**20, 2**31))
        if signal == "multisine" and len(case.units) > self._plain.duration * np.ptp(self._plain.band):
            settings["signal"] = "chirp"  # The record holds too few frequencies for each machine to have one.
        try:
            recording = grid.simulate(case, replace(self._plain, **settings))
        except (SimulationError, CaseError):
            return None
        if recording.origin["engine"] == "andes":
            self.records = _SLOW_ENGINE_RECORDS
        return recording


def _span(name: str, given: Any, most: float | None = None) -> Span | None:
    """Check a range. One number stands for both of its ends, and `most` makes it a size from 0 to that."""
    if given is None:
        return None
    ends = list(given) if isinstance(given, Sequence | np.ndarray) and not isinstance(given, str) else [given]
    for end in ends:
        check_type(SupportsFloat, **{name: end})
    if len(ends) not in (1, 2) or not all(map(math.isfinite, ends)) or ends[0] > ends[-1]:
        raise SettingError(name, f"give one number, or the lowest and then the highest, not {given}.")
    if most is not None and not 0 <= ends[0] <= ends[-1] <= most:
        raise SettingError(name, f"must lie from 0 to {most:g}, not {given}.")
    return float(ends[0]), float(ends[-1])


def _transfers(base: grid.Case, asked: Any) -> Span | None:
    span = _span("transfer", asked)
    if base.transfer_mw is None:
        if span:
            raise SettingError(
                "transfer", Advice("the case has no one pair of areas. Choose two with {areas}.")
            )
        return None
    low, high = sorted(share * base.transfer_mw for share in _TRANSFER_SHARES)
    return span or (round(low), round(high))


def _outages(base: grid.Case, asked: Sequence[str] | None) -> list[str]:
    """Name what may be out: the lines and units asked for, or else all lines whose loss leaves the network whole."""
    devices = Devices(base)
    whole = [line_name(b) for b in base.branches if b.in_service and not devices.cut_off({b.idx})]
    if asked is None:
        return whole
    names, units = list(find_outages(base, asked).values()), [unit.name for unit in base.units]
    if machines := [name for name in names if name in base.machines]:
        raise SettingError(
            "outages",
            f"a model has every machine's speed as an output, so {machines[0]} cannot be out in training.",
        )
    if splitting := [name for name in names if name not in whole + units]:
        raise SettingError("outages", f"{splitting[0]} is out already, or opening it splits the network.")
    return names
