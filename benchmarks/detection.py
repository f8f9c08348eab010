"""How many seeded events the monitor raises, and how many false alarms, against a frequency and ROCOF limit.

    python benchmarks/detection.py [--tuning] [--events N] [--hours H] [--jobs 2] [--verbose]

The default seeds are held out: tune only with --tuning. `--seed S` lists one record's truth and its alarms,
and `pmu_records.build_record(S)` rebuilds it in Python.

An event's size comes from the run with it, less the same run without it, before any measurement noise. A sudden
event is over the size if, within 1 s, it moves a PMU's frequency by 20 mHz (after a trailing median of 0.5 s) or
its voltage by 5%. An oscillation is over the size if its amplitude at a PMU, 20 to 30 s after it starts, is at
least 10 mHz and three times that PMU's ambient RMS between 0.1 and 2.5 Hz.
"""

import argparse
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from pmu_records import (
    CASES,
    FIRST_QUIET,
    HALF,
    KINDS,
    NOMINAL_HZ,
    QUIET_SECONDS,
    RATE,
    BadData,
    Event,
    Folders,
    build_record,
    simulation_of,
)
from scipy.ndimage import maximum_filter1d, median_filter
from scipy.signal import find_peaks
from threadpoolctl import threadpool_limits

import wam

LOW_DAMPING = 0.03
MEDIAN_FRAMES = 7
"""The shortest median that removes a spike of three frames."""
WINDOWS, VOTES = (0.2, 0.3, 0.4, 0.5), (1, 2)
HOLD_SECONDS = 10
"""The baseline's crossings within this time count as one alarm."""


@dataclass(frozen=True)
class Outcome:
    seed: int
    case: str
    pmus: int
    ambient_hz: float
    event: Event | None
    bad_data: tuple[BadData, ...]
    delay: float | None
    """From the event to the first alarm of the right kind, however late."""
    duplicates: list
    false_grid: list
    false_data: list
    baseline: np.ndarray
    """By vote and by statistic: the largest value before the deadline, or that of each quiet second."""

    @property
    def is_raised(self):
        return self.delay is not None and self.event.start + self.delay <= self.event.deadline


def judge(seed, folders):
    record = build_record(seed, folders)
    event, alarms = record.event, wam.run_monitor(record.recording).alarms
    start = event.start if event else np.inf
    # A true damping alarm is neither false nor a detection of the event.
    is_light = record.least_damping < LOW_DAMPING
    grid = [a for a in alarms if a.kind != "data" and not (is_light and a.cause == "damping")]
    wanted = "oscillation" if event and event.kind == "oscillation" else "disturbance"
    found = [a for a in grid if a.kind == wanted and a.time >= start]
    statistics = baseline_statistics(record.frequencies)
    if event:
        statistics = statistics[..., int(start * RATE) + 1 : int(event.deadline * RATE) + 1].max(axis=-1)
    else:
        statistics = statistics.reshape(*statistics.shape[:2], -1, RATE).max(axis=-1)
    return Outcome(
        seed,
        record.case,
        record.frequencies.shape[1],
        record.ambient_hz,
        event,
        record.bad_data,
        found[0].time - start if found else None,
        found[1:],
        [a for a in grid if a.time < start],
        [a for a in alarms if a.kind == "data" and not is_explained(a, record.bad_data)],
        statistics,
    )


def faults_near(time, bad_data):
    return [fault for fault in bad_data if fault.start - 1 <= time <= fault.end + 1]


def is_explained(alarm, bad_data):
    pmus = {name.split(":")[0] for name in alarm.channels}
    return any(not pmus or fault.pmu in (None, *pmus) for fault in faults_near(alarm.time, bad_data))


def baseline_statistics(frequencies):
    """For each vote, the deviation and then each window's ROCOF that so many PMUs reach, at every frame.

    The baseline is told where the zeros, dropouts and frozen values are, and leaves them out.
    """
    smooth = np.full(frequencies.T.shape, np.nan)
    for row, values in zip(smooth, frequencies.T - NOMINAL_HZ, strict=True):
        good = np.flatnonzero(np.isfinite(values))
        row[good] = median_filter(values[good], MEDIAN_FRAMES, origin=MEDIAN_FRAMES // 2)
        row[good[:MEDIAN_FRAMES]] = np.nan
    statistics = [abs(smooth)]
    for window in WINDOWS:
        lag = round(window * RATE)
        statistics.append(np.pad(abs(smooth[:, lag:] - smooth[:, :-lag]) / window, ((0, 0), (lag, 0))))
    ranked = [np.sort(np.nan_to_num(statistic), axis=0) for statistic in statistics]
    return np.array([[statistic[-vote] for statistic in ranked] for vote in VOTES])


def lowest_limits(deviation, rocof, allowed):
    """Pairs of limits that share the allowed false alarms in different ways. An alarm by both counts once."""

    def highest_first(values):
        peaks = find_peaks(values, distance=HOLD_SECONDS)[0]
        return peaks[np.argsort(-values[peaks])]

    def limit(values, peaks, count):
        return values[peaks[count]] if count < len(peaks) else 0.0

    deviation_peaks, rocof_peaks = highest_first(deviation), highest_first(rocof)
    for share in np.unique(np.linspace(0, allowed, 30).astype(int)):
        hertz = limit(deviation, deviation_peaks, share)
        is_counted = maximum_filter1d(deviation > hertz, 2 * HOLD_SECONDS + 1)
        yield hertz, limit(rocof, rocof_peaks[~is_counted[rocof_peaks]], allowed - share)


def report_baseline(events, quiet, allowed):
    """The baseline's window and limits are the best for these very events, which favours it."""
    seconds = np.concatenate([outcome.baseline for outcome in quiet], axis=-1)
    reached = np.array([outcome.baseline for outcome in events])
    is_over = np.array([outcome.event.is_over_size for outcome in events])

    def misses(missed):
        return int(missed.sum()), int(missed[is_over].sum())

    print(
        f"\nMisses at {allowed} false alarms, of all {len(events)} events and the {is_over.sum()} over the size"
    )
    print("{:>5}{:>5}  the monitor".format(*misses(np.array([not outcome.is_raised for outcome in events]))))
    for v, vote in enumerate(VOTES):
        trials = [
            (misses((reached[:, v, 0] <= hertz) & (reached[:, v, w] <= rocof)), hertz, rocof, window)
            for w, window in enumerate(WINDOWS, 1)
            for hertz, rocof in lowest_limits(seconds[v, 0], seconds[v, w], allowed)
        ]
        for counts, hertz, rocof, window in sorted({min(trials), min(trials, key=lambda t: t[0][::-1])}):
            limits = f"{hertz:.3f} Hz or {rocof:.3f} Hz/s over {window} s"
            print(f"{counts[0]:>5}{counts[1]:>5}  limits of {limits}, at {vote} or more PMUs")


def report_events(events):
    def share(group):
        raised = sum(outcome.is_raised for outcome in group)
        return f"{raised}/{len(group)} {raised / len(group):4.0%}" if group else "-"

    print(
        f"{'':22}{'over the size':>15}{'under it':>15}{'duplicates':>12}{'false data':>12}{'false grid':>12}"
    )
    for kind, case in (*product(KINDS, CASES), *product(KINDS, [""]), *product([""], CASES), ("", "")):
        if group := [o for o in events if kind in ("", o.event.kind) and case in ("", o.case)]:
            over, under = ([o for o in group if o.event.is_over_size == side] for side in (True, False))
            counts = np.sum(
                [[len(o.duplicates), len(o.false_data), len(o.false_grid)] for o in group], axis=0
            )
            columns = "".join(f"{count:>12}" for count in counts)
            print(f"{kind or 'all':13}{case or 'all':9}{share(over):>15}{share(under):>15}{columns}")
    print("Raised within 1 s, or 30 s for an oscillation. These false grid alarms came before the event.")


def report_quiet(quiet):
    print()
    for case in CASES:
        group = [outcome for outcome in quiet if outcome.case == case]
        causes = Counter(alarm.cause for outcome in group for alarm in outcome.false_grid)
        print(
            f"{case}: {causes.total()} false grid alarms {dict(causes) or ''} in "
            f"{len(group) * QUIET_SECONDS / 3600:.1f} quiet hours, with {sum(len(o.bad_data) for o in group)} "
            f"data faults; {sum(len(o.false_data) for o in group)} false data alarms"
        )


def describe(event):
    size = f"{event.hertz * 1e3:.1f} mHz, {event.voltage:.1%}, {'over' if event.is_over_size else 'under'}"
    return f"{event.kind} at {event.start} s ({event.text}; {size})"


def list_errors(outcome):
    def tell(text, time):
        near = ", ".join(f"{f.kind} {f.pmu or ''}".strip() for f in faults_near(time, outcome.bad_data))
        where = (
            f"seed {outcome.seed} ({outcome.case}, {outcome.pmus} PMUs, {outcome.ambient_hz * 1e3:.0f} mHz)"
        )
        print(f"{where}: {text}{f' [near {near}]' if near else ''}")

    if outcome.event and not outcome.is_raised:
        verdict = "missed" if outcome.delay is None else f"late, after {outcome.delay:.2f} s,"
        tell(f"{verdict} {describe(outcome.event)}", outcome.event.start)
    wrong = {"duplicate": outcome.duplicates, "false": outcome.false_grid + outcome.false_data}
    for label, alarms in wrong.items():
        for alarm in alarms:
            tell(f"{label} {alarm.kind}/{alarm.cause} at {alarm.time:.2f} s: {alarm.message}", alarm.time)


def show_record(seed, folders):
    record = build_record(seed, folders)
    print(record.case, record.recording, describe(record.event) if record.event else "quiet", sep="\n")
    lines = [(f.start, f"truth: {f.kind} {f.pmu or ''} until {f.end:.2f} s") for f in record.bad_data]
    lines += [(a.time, f"{a.kind}/{a.cause}: {a.message}") for a in wam.run_monitor(record.recording).alarms]
    for at, text in sorted(lines):
        print(f"{at:8.2f} s  {text}")


def fill_cache(seed, folders):
    simulation_of(seed, folders)


def run_all(task, seeds, jobs):
    if jobs == 1:
        return [task(seed) for seed in seeds]
    with ProcessPoolExecutor(jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        return list(pool.map(task, seeds))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tuning", action="store_true", help="use the tuning seeds, not the held-out ones")
    parser.add_argument("--events", type=int, default=330, help="15 cover each kind on each case")
    parser.add_argument("--hours", type=float, default=24, help="quiet hours, in records of 20 minutes")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    parser.add_argument("--verbose", action="store_true", help="list each miss and false alarm")
    parser.add_argument("--seed", type=int, help="show only this record")
    parser.add_argument("--build", action="store_true", help="only fill the cache")
    parser.add_argument("--cache", type=Path, default=Folders.cache, help="where simulations are kept")
    parser.add_argument("--data", type=Path, default=Folders.data, help="the folder of public test data")
    options = parser.parse_args()
    folders, began = Folders(options.data, options.cache), time.perf_counter()
    if options.seed is not None:
        show_record(options.seed, folders)
        return
    first, records = 0 if options.tuning else HALF, round(options.hours * 3600 / QUIET_SECONDS)
    seeds = [*range(first, first + options.events), *(first + FIRST_QUIET + i for i in range(records))]
    outcomes = run_all(partial(fill_cache if options.build else judge, folders=folders), seeds, options.jobs)
    if not options.build:
        events, quiet = [o for o in outcomes if o.event], [o for o in outcomes if not o.event]
        for outcome in outcomes if options.verbose else ():
            list_errors(outcome)
        if events:
            report_events(events)
        if quiet:
            report_quiet(quiet)
        if events and quiet:
            report_baseline(events, quiet, sum(len(outcome.false_grid) for outcome in quiet))
    print(f"\n{'Tuning' if options.tuning else 'Held-out'} seeds, in {time.perf_counter() - began:.0f} s")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
