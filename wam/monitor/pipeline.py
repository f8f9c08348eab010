"""The processing of one configuration of a stream, from its frames to the detectors."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo

import numpy as np

from wam.core.arrays import Floats, frozen
from wam.core.errors import InputError, listing
from wam.identify.predictor import Predictor
from wam.identify.refined.range_model import RangeModel
from wam.monitor.alarms import AlarmBook
from wam.monitor.channel_map import MapEntry, choose_channels, further_channels, select_channels
from wam.monitor.detectors import Detector, Tick
from wam.monitor.detectors.bad_data import BadData
from wam.monitor.detectors.departures import DepartureDetector
from wam.monitor.detectors.disturbances import Disturbances
from wam.monitor.detectors.limits import LimitDetector, Limits
from wam.monitor.detectors.oscillation import OscillationDetector
from wam.monitor.detectors.outages import Outages
from wam.monitor.detectors.predictors import ModelPredictor, VectorAutoregression
from wam.monitor.detectors.response import ResponseDetector
from wam.monitor.frame_clock import TimingFault
from wam.monitor.listener import Listener
from wam.monitor.preprocessing import Preprocessor
from wam.monitor.range_watch import RangeWatch
from wam.monitor.snapshot import MOST_TRACES, TRACE_SECONDS, Snapshot, Trace
from wam.monitor.watched import Watched, pmus_of
from wam.pmu.c37118 import Block, file_source
from wam.pmu.frames import Frames

MONITORING_HZ = 10.0
_MOST_REGRESSED = 16
"""With more outputs, a minute of probing cannot identify their joint response."""
_FEWEST_IN_BASELINE = 150


@dataclass(frozen=True, eq=False)
class MonitorSettings:
    source: str = "the stream"
    model: Predictor | None = None
    channel_map: Sequence[MapEntry] = ()
    baseline: Frames | None = None
    outputs: Sequence[str] | None = None
    damping_limit: float = 0.03
    first_time: float = 0.0
    """The monitor's time at the first frame."""
    limits: Limits = field(default_factory=Limits)
    is_live: bool = False
    """A live stream that cannot be watched as asked raises an alarm, where a file is refused."""
    is_dated: bool = True
    zone: tzinfo | None = UTC
    """The time zone of the source's dates, or None if it states none."""


@dataclass(frozen=True, eq=False)
class Outlets:
    """What outlasts a configuration."""

    book: AlarmBook
    outages: Outages
    listeners: list[Listener]
    worker: Executor
    on_note: Callable[[str], object]


class MonitorPipeline:
    """Turns frames into alarms. `start` is the monitor's time at the first frame."""

    def __init__(self, first: Block, start: float, settings: MonitorSettings, outlets: Outlets) -> None:
        model, source, channels, book = settings.model, settings.source, first.channels, outlets.book
        self._settings, self._outlets, self._start, self._channels = settings, outlets, start, channels
        wanted = model.signals.channels if model else choose_channels(channels, settings.outputs, source)
        self._rate = rate = model.signals.rate_hz if model else min(MONITORING_HZ, first.rate_hz)
        chosen, pmus = select_channels(wanted, channels, settings.channel_map, source), pmus_of(channels)
        further = further_channels(channels, chosen.columns, pmus if settings.outputs else None)
        selection = select_channels([*wanted, *further], channels, settings.channel_map, source)
        self._preprocessor = Preprocessor(channels, first.rate_hz, selection, rate, source, start)
        inputs, outputs = selection.inputs, len(wanted) - selection.inputs
        self._watched = watched = Watched(
            selection.channels, outputs, pmus[selection.columns], selection.columns
        )

        self._disturbances = disturbances = Disturbances(watched, rate, book)
        self._bad_data = BadData([channel.name for channel in channels], pmus, first.rate_hz, book)
        self._departures = DepartureDetector(watched, rate, disturbances, self._bad_data)
        self._responses: list[ResponseDetector] = []
        if model:
            self._responses.append(
                ResponseDetector(ModelPredictor(model.live(False), inputs), watched, disturbances)
            )
        if len(selection.absent) < inputs and outputs <= _MOST_REGRESSED:
            self._responses.append(
                ResponseDetector(VectorAutoregression(inputs, outputs), watched, disturbances)
            )
        self._oscillations = OscillationDetector(
            watched, rate, settings.damping_limit, disturbances, book, outlets.worker
        )
        limits = LimitDetector(watched, settings.limits, rate, first.rate_hz, disturbances)
        self._detectors: list[Detector] = [
            outlets.outages, self._bad_data, self._departures, *self._responses, limits, disturbances,
            self._oscillations,
        ]  # fmt: skip
        if isinstance(model, RangeModel):
            self._detectors.append(RangeWatch(model, outlets.on_note))

        self._adapting, self._next = model and model.live(True), 0
        self._traces = np.full((max(1, round(TRACE_SECONDS * rate)), 2, len(watched.names)), np.nan)
        """A ring with each sample's measured and predicted values."""
        self._scores = np.full(len(self._traces), np.nan)
        self.note = ""
        """What the user should be told once, if anything."""
        if absent := selection.absent:
            self.note = f"The stream has no {listing(absent)}, so that probing is taken to be off. "
            self.note += "If it is on, it counts as noise, and only larger disturbances are seen."
        if settings.baseline is not None:
            self._calibrate(settings.baseline)

    @property
    def time(self) -> float:
        """The time of the latest frame."""
        return self._preprocessor.at(max(0, self._preprocessor.slot))

    @property
    def offset(self) -> float:
        """The monitor's time less that of the timestamps."""
        return self._preprocessor.offset

    @property
    def rate_hz(self) -> float:
        return self._preprocessor.rate_hz

    def check(self, first: Block) -> None:
        """Refuse a first frame that does not suit the model."""
        self._preprocessor.selection.check(first.values[0], self._settings.source)

    def read(self, block: Block, until: float = math.inf) -> bool:
        """Process frames up to the time `until`. Return whether that was reached."""
        for event in self._preprocessor.read(block):
            if isinstance(event, TimingFault):
                if (now := self._preprocessor.at(event.slot)) < until:
                    self._outlets.outages.fault(now, event.cause, event.lost / self.rate_hz)
                continue
            tick, frames = event
            if tick.now >= until:
                self._preprocessor.slot = round((until - self._start) * self.rate_hz) - 1
                return True
            for listener in self._outlets.listeners:
                listener.frames(tick.times, frames, tick.flags)
            self._watched.learn(tick.values)
            for detector in self._detectors:
                detector.step(tick)
            self._trace(tick)
        return False

    def finish(self, is_replaced: bool = False) -> None:
        """Collect what is pending. If another configuration follows, this one's alarms are over."""
        self._oscillations.collect(self.time)
        self._departures.finish(self.time)
        for keeper in (self._disturbances, self._oscillations, self._bad_data) if is_replaced else ():
            keeper.finish(self.time)

    def describe(self, snapshot: Snapshot, names: Sequence[str] | None) -> Snapshot:
        watched, model, baseline = self._watched, self._settings.model, self._settings.baseline
        numbers = np.arange(max(0, self._next - len(self._traces)), self._next)
        measured = watched.names[watched.inputs :]
        if names is None:
            # The channels that a standing grid alarm names are drawn, in place of the last of the others.
            named = (
                a.channels[:2] for a in reversed(snapshot.alarms) if a.kind != "data" and a.state != "cleared"
            )
            first = [
                *dict.fromkeys([*(name for own in named for name in own), *watched.names[watched.outputs]])
            ]
            names = [name for name in measured if name in first[:MOST_TRACES]]
        shown = [watched.names.index(name) for name in names if name in measured][:MOST_TRACES]
        rows = frozen(self._traces[:, :, shown].take(numbers, axis=0, mode="wrap"))
        is_ready = self._departures.calibrated
        words = (
            "Calibrated on the last 90 s."
            if is_ready
            else "Calibrating, so only the plain limits are in force."
        )
        return replace(
            snapshot,
            time=self.time,
            state="watching" if is_ready else "calibrating",
            calibration=f"{words}{f' It began with {baseline.source}.' if baseline else ''} {self.note}".strip(),
            predictor=f"{model.summary}, adapting" if model else "an autoregression of each channel",
            rate_hz=self.rate_hz,
            channels=len(self._channels),
            watched=tuple(measured),
            times=frozen(self._start + numbers / self._rate),
            traces=tuple(
                Trace(watched.names[c], watched.channels[c].unit, rows[:, 0, at], rows[:, 1, at])
                for at, c in enumerate(shown)
            ),
            residual=frozen(self._scores.take(numbers, mode="wrap")),
            modes=self._oscillations.modes,
            mode_history=tuple(self._oscillations.history),
            bad_channels=self._bad_data.bad_channels(self.time),
        )

    def stream_name(self, name: str) -> str:
        """The stream's own name for a channel that an alarm may call by the model's."""
        names = self._watched.names
        return self._channels[self._watched.columns[names.index(name)]].name if name in names else name

    def _trace(self, tick: Tick) -> None:
        number, size = tick.number, len(self._traces)
        if number != self._next:
            lost = np.arange(max(self._next, number - size), number) % size
            self._traces[lost], self._scores[lost] = np.nan, np.nan
        row = self._traces[number % size]
        row[0], row[1] = tick.values, self._departures.predicted
        if self._adapting:
            row[1, self._watched.outputs] = self._adapt(tick.values, number != self._next)
        score = self._departures.score
        for response in self._responses:
            score = np.fmax(score, response.score)
        self._scores[number % size], self._next = score, number + 1

    def _adapt(self, values: Floats, after_gap: bool) -> Floats | float:
        assert self._adapting
        sample = values[: self._watched.outputs.stop]
        if (is_bad := not math.isfinite(sample.sum())) or after_gap:
            self._adapting.skip()
        return math.nan if is_bad else self._adapting.step(sample)

    def _calibrate(self, baseline: Frames) -> None:
        """Calibrate the detectors on a baseline, which may use the stream's channel names or the model's."""
        watched, source = self._watched, baseline.source
        names = {channel.name.casefold() for channel in baseline.channels}
        entries = [entry for entry in self._settings.channel_map if entry.stream.casefold() in names]
        held = [
            c for c, name in enumerate(watched.names) if c < watched.outputs.stop or name.casefold() in names
        ]
        selection = select_channels([watched.channels[c] for c in held], baseline.channels, entries, source)
        learners: list[DepartureDetector | ResponseDetector] = [self._departures, *self._responses]
        preprocessor, good, following = None, 0, 0
        self._disturbances.muted = True
        for block in file_source(baseline):
            preprocessor = preprocessor or Preprocessor(
                block.channels, block.rate_hz, selection, self._rate, source
            )
            for tick, _ in (
                event for event in preprocessor.read(block) if not isinstance(event, TimingFault)
            ):
                values = np.full(len(watched.names), np.nan)
                values[held] = tick.values
                watched.learn(values)
                for learner in learners:
                    learner.step(tick._replace(values=values, frames=values[None]))
                if self._adapting:
                    self._adapt(values, tick.number != following)
                good, following = good + np.isfinite(values[watched.outputs]).any(), tick.number + 1
        if good < _FEWEST_IN_BASELINE:
            wanted = f"{_FEWEST_IN_BASELINE / self._rate:g} s of good data"
            raise InputError(source, f"too short for a baseline. Give at least {wanted}.")
        self._disturbances.muted = False
        for learner in learners:
            learner.begin_again()
        if self._adapting:
            self._adapting.skip()
