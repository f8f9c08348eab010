"""`run_monitor`, which monitors a recording or a live stream from start to end, and its result."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wam.api.predictor import load_model
from wam.core.errors import Advice, SettingError
from wam.core.files import PathLike
from wam.core.late_imports import Figure, pd
from wam.core.resources import bundled
from wam.core.results import ReadOnlyDict, ShownAsTable
from wam.core.shutdown import clean_termination
from wam.identify.predictor import Predictor
from wam.monitor.alarm_log import AlarmLog, open_log
from wam.monitor.alarms import Alarm
from wam.monitor.channel_map import read_map
from wam.monitor.detectors.limits import Limits
from wam.monitor.event_folder import QUOTA_GB, EventFolder
from wam.monitor.monitor import Monitor
from wam.monitor.pipeline import MonitorSettings
from wam.monitor.recorder import Recorder
from wam.monitor.snapshot import Snapshot
from wam.pmu import read_frames
from wam.pmu.c37118 import file_source, split_address, stream_source
from wam.pmu.c37118.blocks import BlockSource
from wam.pmu.reading import Source
from wam.pmu.repair.start_end import EPOCH_SECONDS

if TYPE_CHECKING:
    from wam.grid import Case
    from wam.monitor.shortlists import Shortlists

_MOST_KEPT = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class MonitorResult(ShownAsTable):
    """The alarms and the final state of a run of `run_monitor`.

    Attributes
    ----------
    alarms : tuple of Alarm
        The alarms, oldest first, each in its last state. Beyond 100,000, the oldest are only in the log.
    counts : dict
        The number of alarms of each kind.
    last : Snapshot
        The traces, the modes and the stream's health at the end.
    interrupted : bool
        Whether Ctrl-C ended the run.
    recordings : tuple of Path
        The files of the events that `record` saved, without any that the quota has since removed.
    """

    alarms: tuple[Alarm, ...]
    counts: Mapping[str, int]
    last: Snapshot
    interrupted: bool
    recordings: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        last = self.last
        return f"<MonitorResult: {last.time:g} s of {last.source}, alarms: {last.alarm_count}>"

    def to_pandas(self) -> pd.DataFrame:
        """Return a table with a row for each alarm."""
        return pd.DataFrame([vars(a) for a in self.alarms], columns=[field.name for field in fields(Alarm)])

    def plot(self) -> Figure:
        """Draw every alarm, and the last minute's measured and predicted values."""
        from wam.monitor.figure import plot_monitor_result

        return plot_monitor_result(self.alarms, self.last)

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `wam monitor --json` prints."""
        last = self.last
        return {
            "source": last.source,
            "seconds": last.time,
            "calibration": last.calibration,
            "alarms": [alarm.to_dict() for alarm in self.alarms],
            "modes": [dict(vars(mode)) for mode in last.modes],
            "health": dict(last.health),
            "recordings": [str(path) for path in self.recordings],
        }


def run_monitor(
    source: Source | None = None,
    *,
    model: PathLike | Predictor | None = None,
    map: PathLike | pd.DataFrame | Mapping[str, str] | None = None,
    case: Case | PathLike | None = None,
    dyr: PathLike | None = None,
    net_user_models: bool = False,
    case_map: PathLike | pd.DataFrame | Mapping[str, str] | None = None,
    baseline: Source | None = None,
    log: PathLike | None = None,
    record: PathLike | None = None,
    record_quota: float = QUOTA_GB,
    outputs: Sequence[str] | None = None,
    min_damping: float = 0.03,
    frequency_limit: float = Limits.frequency_limit,
    rocof_limit: float = Limits.rocof_limit,
    voltage_limit: float = Limits.voltage_limit,
    speed: float = math.inf,
    duration: float = math.inf,
    rate: float | None = None,
    dates: str | None = None,
    id_code: int | None = None,
    listen: str | None = None,
    on_alarm: Callable[[Alarm], object] = lambda _: None,
    on_status: Callable[[Alarm], object] = lambda _: None,
    on_note: Callable[[str], object] = lambda _: None,
    on_start: Callable[[Monitor], object] = lambda _: None,
) -> MonitorResult:
    """Monitor a recording or a live stream, and raise alarms for disturbances, oscillations and bad data.

    The function returns when the source ends, after `duration` seconds of data, or on Ctrl-C.

    Parameters
    ----------
    source
        A recording's path, a DataFrame, a recording, or the `"HOST:PORT"` of an IEEE C37.118 stream, which
        is `"udp://HOST:PORT"` if it takes commands by UDP. With neither this nor `listen`, a synthetic
        demonstration with a line trip.
    model
        A trained predictor, or its file. Without one, each channel is predicted by an autoregression.
    map
        Pairs the model's channels with the stream's: a dict, or a table with the columns `model` and
        `stream`, and optionally `nominal`, `scale` and `offset`. With a case and no model, it stands for
        `case_map`.
    case
        `"kundur"`, the path of a case file, or a case from `load_case`. Each grid alarm then gets the shortlist
        of its sources, as `locate_sources` finds them.
    dyr, net_user_models
        As for `load_case`.
    case_map
        What each channel or terminal measures in the case: a dict, or a table with the columns `channel` and
        `measures`. Channels that are named as `simulate` names them need none.
    baseline
        An earlier recording to calibrate on, so that detection starts at once.
    log
        A file to which a line of JSON is appended when an alarm is raised, updated or cleared.
    record
        A folder in which to save all channels, from a minute before each grid alarm to two minutes after.
    record_quota
        The gigabytes of saved events in that folder beyond which the oldest are removed.
    outputs
        The channels to monitor when there is no model, by name or pattern. By default, the speeds or else the
        frequencies.
    min_damping
        A mode raises an alarm when its damping ratio is surely below this fraction.
    frequency_limit, rocof_limit, voltage_limit
        The plain limits: hertz from nominal, hertz a second, and a fraction of the last hour's voltage.
    speed
        The pace of a recording, as a multiple of real time. By default there is no waiting.
    duration
        The seconds of data after which to stop. While a stream sends nothing, the clock's seconds count.
    rate
        Samples a second, for a file with no time column.
    dates
        `"day-first"` or `"month-first"`, for dates such as 01/02/2024.
    id_code
        The stream's ID code, for a device that answers only to its own.
    listen
        The `"ADDRESS:PORT"` of this machine to which a device sends its frames by UDP, or
        `"GROUP:PORT@ADDRESS"` for multicast. With no `source`, the device must send without being asked.
    on_alarm
        Called with each `Alarm` as it is raised.
    on_status
        Called with an `Alarm` when it is updated or cleared.
    on_note
        Called with each sentence of advice for the user.
    on_start
        Called once with the running monitor, whose `snapshot()` any thread may call.

    Returns
    -------
    MonitorResult
        The alarms, and the monitor's state at the end.

    Examples
    --------
    >>> result = wam.run_monitor(duration=101)
    >>> [(alarm.kind, round(alarm.time, 1)) for alarm in result.alarms]
    [('disturbance', 100.3)]
    """
    if not 0 <= min_damping < 1:
        raise SettingError("min_damping", f"must be a fraction, such as 0.03 for 3%, not {min_damping:g}.")
    if not duration > 0:
        raise SettingError("duration", f"must be above 0 s, not {duration:g}.")
    name, limits, about_source = None, Limits(frequency_limit, rocof_limit, voltage_limit), dict[str, Any]()
    address = stream_address(source) if isinstance(source, str | os.PathLike) else None
    if listen is not None and source is not None and not address:
        raise SettingError("listen", "receives a live stream, and cannot go with a recording.")
    if source is None and listen is None:
        name, source = "the demonstration (synthetic)", bundled("data", "demonstration.parquet")
        model = model or (None if outputs else bundled("data", "demonstration.npz"))
    if case is not None and model is None and case_map is None:
        map, case_map = None, map
    if map is not None and model is None:
        advice = "pairs a stream's channels with a model's or a case's. Give {model} or {case} too."
        raise SettingError("map", Advice(advice if case is None else "with no model, give it or {case_map}."))
    for setting, given in (
        ("dyr", dyr),
        ("net_user_models", net_user_models or None),
        ("case_map", case_map),
    ):
        if case is None and given is not None:
            raise SettingError(setting, Advice("this goes with a case. Name one with {case}."))
    if outputs is not None and model is not None:
        raise SettingError("outputs", Advice("a model has its own. Find them in the stream with {map}."))
    named = (getattr(given, "source", given) for given in (source, model, map, baseline, case, dyr, case_map))
    inputs = [given for given in named if isinstance(given, str | os.PathLike)]
    folder = None if record is None else EventFolder(record, record_quota, inputs)
    predictor = model if model is None or isinstance(model, Predictor) else load_model(model)
    if predictor:
        predictor.live()  # One that cannot step live is refused before anything is opened.
    entries = () if map is None else read_map(map)
    quiet = None if baseline is None else read_frames(baseline, rate=rate, dates=dates)
    if address or source is None:
        name = str(source) if address else f"UDP at {listen}"
        if address:
            blocks = stream_source(*address, id_code, udp=name.startswith("udp://"), listen=listen)
        else:
            blocks = stream_source(id_code=id_code, listen=listen)
        about_source["is_live"] = True
    else:
        frames = read_frames(source, rate=rate, dates=dates)
        name, blocks = name or frames.source, file_source(frames, speed)
        # Alarms keep a file's own time axis, unless that counts from 1970.
        in_epoch, start = abs(frames.times[0]) >= EPOCH_SECONDS, frames.origin.get("start")
        about_source["first_time"] = 0.0 if in_epoch else float(frames.times[0])
        about_source["is_dated"] = bool(in_epoch or start)
        about_source["zone"] = datetime.fromisoformat(start).tzinfo if start else UTC
    alarms: dict[int, Alarm] = {}
    is_live = about_source.get("is_live", False)
    with ExitStack() as stack:
        if folder:
            stack.enter_context(clean_termination())  # so that SIGTERM too saves the event in hand
        stack.enter_context(closing(blocks))
        shortlists = None
        if case is not None:
            shortlists = _shortlists(case, dyr, net_user_models, case_map, name, is_live)
            stack.callback(shortlists.close)
            if not is_live:
                shortlists.check(frames.channels)
        alarm_log = None if log is None else stack.enter_context(open_log(log, inputs))

        def announce(alarm: Alarm) -> None:
            if alarm.state == "raised" or alarm.id in alarms:
                alarms[alarm.id] = alarm
                alarms.pop(alarm.id - _MOST_KEPT, None)
            if alarm_log:
                alarm_log.add(alarm)
            (on_alarm if alarm.state == "raised" else on_status)(alarm)

        settings = MonitorSettings(
            name, predictor, entries, quiet, outputs, min_damping, limits=limits, **about_source
        )
        monitor = stack.enter_context(Monitor(settings, announce, on_note))
        if shortlists:
            shortlists.attach(monitor)  # Before the recorder, so that its last alarms are saved.
        writers: dict[str, AlarmLog | Recorder] = {"log": alarm_log} if alarm_log else {}
        if recorder := folder and Recorder(folder, name, settings.is_live, on_note):
            stack.callback(recorder.finish)
            monitor.listeners.append(recorder)
            writers["recorder"] = recorder
        on_start(monitor)
        interrupted = False
        try:
            if problem := _follow(blocks, monitor, settings.first_time + duration, settings.is_live, writers):
                on_note(f"No data were coming when the time was up. {problem}")
        except KeyboardInterrupt:
            interrupted = True
            if shortlists:
                shortlists.close()
        if monitor.snapshot().state == "calibrating":
            on_note(
                "The data ended during calibration, so only the plain limits were in force. Give a baseline."
            )
        monitor.finish()
        if alarm_log:
            alarm_log.flush()
        for cause, writer in writers.items():
            monitor.report(cause, writer.problem)
        if alarm_log and alarm_log.lost:
            on_note(f"{log} lacks {alarm_log.lost:,} of this run's lines, which the disk did not take.")
        saved = tuple(recorder.files) if recorder else ()
        return MonitorResult(
            tuple(alarms.values()), ReadOnlyDict(monitor.counts), monitor.snapshot(), interrupted, saved
        )


def _shortlists(
    case: Case | PathLike,
    dyr: PathLike | None,
    net_user_models: bool,
    case_map: PathLike | pd.DataFrame | Mapping[str, str] | None,
    source: str,
    is_live: bool,
) -> Shortlists:
    """Start locating. Its modules are slow to import, and a monitor with no case does without them."""
    from wam.locate import channel_map
    from wam.monitor.locate_worker import CaseSettings
    from wam.monitor.shortlists import Shortlists

    if net_user_models and not isinstance(case, str | os.PathLike):
        raise SettingError("net_user_models", "a loaded case has its models already. Pass it to load_case.")
    rows = () if case_map is None else channel_map.read_map(case_map)
    return Shortlists(CaseSettings(case, dyr, net_user_models, rows), source, is_live)


def _follow(
    blocks: BlockSource,
    monitor: Monitor,
    until: float,
    is_live: bool,
    writers: Mapping[str, AlarmLog | Recorder],
) -> str:
    """Feed the monitor until the source ends or its time is `until`. Return why no data were coming, if so."""
    reached, since, has_moved = monitor.time, time.monotonic(), False
    for block in blocks:
        if monitor.feed(block, until):
            break
        for cause, writer in writers.items():
            writer.poll()
            monitor.report(cause, writer.problem)
        if monitor.time != reached:
            reached, since, has_moved = monitor.time, time.monotonic(), True
        # The monitor's time stands still in a silence, and while no channel can be watched.
        is_stalled = is_live and (block.health.problem or len(block) or not has_moved)
        if is_stalled and reached + time.monotonic() - since >= until:
            return block.health.problem
    return ""


def stream_address(source: PathLike) -> tuple[str, int] | None:
    """The host and port that a source names, unless a file has that name."""
    return None if Path(source).exists() else split_address(str(source))
