"""The figures in docs/measurements.md, on synthetic streams: python benchmarks/monitor.py [alarms|speed|memory]."""

import argparse
import json
import sys
import threading
import time

import numpy as np
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import wam
from wam.monitor.monitor import Monitor
from wam.monitor.page import Desk
from wam.monitor.page.traces import Wish
from wam.monitor.pipeline import MonitorSettings
from wam.pmu.c37118.configuration import Configuration, PhasorChannel, Station
from wam.pmu.c37118.decoder import Decoder
from wam.pmu.c37118.encoder import configuration_frame, data_frames
from wam.pmu.c37118.frame_layout import FrameLayout

RATE = 60


def alarms(seed):
    """Trained at 510 MW, streaming at 458 MW. Half of the trips come 35 to 60 s into the stream."""
    case, random = wam.load_case("kundur", transfer=458), np.random.default_rng(seed)
    for amplitude in (0.01, 0.05):
        training = wam.simulate("kundur", transfer=510, duration=600, amplitude=amplitude, seed=seed)
        model = wam.train(training, seed=seed)
        delays, others, unaided = [], 0, 0
        for trip in range(20):
            at = round(random.uniform(35, 60) if trip % 4 < 2 else random.uniform(60, 120), 2)
            trips = [f"{'7-8' if trip % 2 else '8-9'}:1@{at}"]
            record = wam.simulate(
                case, duration=int(at) + 40, amplitude=amplitude, seed=seed + 2 + trip, trips=trips
            )
            raised = wam.run_monitor(record, model=model).alarms
            timely = [a.time - at for a in raised if a.kind == "disturbance" and 0 < a.time - at <= 0.5]
            delays, others = delays + timely, others + len(raised) - len(timely)
            unaided += any(
                a.kind == "disturbance" and 0 < a.time - at <= 0.5 for a in wam.run_monitor(record).alarms
            )
        hour = wam.simulate(case, duration=3600, amplitude=amplitude, seed=seed + 1)
        print(
            f"±{amplitude} pu: {len(delays)} of 20 trips within 0.5 s (slowest {max(delays, default=0):.2f} s), "
            f"{others} other alarms; {len(wam.run_monitor(hour, model=model).alarms)} in a quiet hour. "
            f"With no model: {unaided} of 20, and {len(wam.run_monitor(hour).alarms)} in that hour",
            flush=True,
        )


def fleet(pmus, seconds, seed):
    """The bytes of a stream, a minute at a time: three phasors a PMU, and two modes under noise."""
    phasors = (PhasorChannel("V1"), PhasorChannel("I1", True), PhasorChannel("I2", True))
    stations = tuple(Station(f"PMU{i}", i + 1, phasors) for i in range(pmus))
    configuration = Configuration(1, stations, RATE)
    layout, random = FrameLayout(configuration), np.random.default_rng(seed)
    levels = {"frequency": 60, "voltage": 2e5, "current": 500, "angle": 20, "rocof": 0.01}
    level = np.array([levels.get(channel.kind, 0) for channel in layout.channels])
    poles = np.exp((-0.1 + 1j) * 2 * np.pi * np.array([0.4, 0.9]) / RATE)
    shapes, states = random.normal(size=(2, len(level))), np.zeros((2, 1), complex)
    yield configuration_frame(configuration)
    for first in range(0, seconds * RATE, 60 * RATE):
        frames, swings = np.arange(first, first + 60 * RATE), np.empty((60 * RATE, 2))
        for i, pole in enumerate(poles):
            swing, states[i] = lfilter([1], [1, -pole], random.normal(size=len(frames)), zi=states[i])
            swings[:, i] = swing.real
        values = level * (1 + 1e-5 * (swings @ shapes + random.uniform(-2, 2, (len(frames), len(level)))))
        yield data_frames(layout, 1_700_000_000_000_000 + np.round(frames * 1e6 / RATE).astype(int), values)


def view(desk, stop):
    """What an open page asks for."""
    while not stop.wait(1):
        json.dumps(desk.view(Wish()))


def speed(seed, lead=290, paced=25):
    """From a frame's bytes to its detection, in real time, with a page's requests and a full estimate of modes.

    Estimates come once a minute, so these seconds have more than their share.
    """
    head, *minutes = fleet(100, lead + paced, seed)
    data, decoder, delays, work, stop = b"".join(minutes), Decoder(), [], [], threading.Event()
    size = len(minutes[0]) // (60 * RATE)
    decoder.feed(head)
    with Monitor(MonitorSettings()) as monitor:
        desk = Desk()
        desk.attach(monitor)

        def feed(first, last):
            for block in decoder.feed(data[first * size : last * size]):
                monitor.feed(block)

        for second in range(lead):
            feed(second * RATE, (second + 1) * RATE)
        threading.Thread(target=view, args=(desk, stop), daemon=True).start()
        began, cpu = time.perf_counter(), time.process_time()
        for frame in range(paced * RATE):
            due = began + frame / RATE
            if (wait := due - time.perf_counter()) > 0:
                time.sleep(wait)
            before = time.thread_time()
            feed(lead * RATE + frame, lead * RATE + frame + 1)
            delays.append(time.perf_counter() - due)
            work.append(time.thread_time() - before)
        share = (time.process_time() - cpu) / paced
        stop.set()
    median, tail, worst = np.quantile(delays, [0.5, 0.99, 1]) * 1e3
    print(
        f"100 PMUs at {RATE} frames a second: {share:.1%} of a core; frame to detection {median:.2f} ms, "
        f"{tail:.2f} ms at the 99th percentile, {worst:.1f} ms at worst; {monitor.counts.total()} alarms"
    )
    median, tail = np.quantile(work, [0.5, 0.99]) * 1e3
    print(
        f"CPU time on that path, without any waiting: {median:.2f} ms, {tail:.2f} ms at the 99th percentile"
    )


def memory(seed, hours=24):
    import resource

    decoder = Decoder()
    with Monitor(MonitorSettings()) as monitor:
        for minute, data in enumerate(fleet(4, hours * 3600, seed)):
            for block in decoder.feed(data):
                monitor.feed(block)
            if minute in (60, 360, 720, 1440):
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                peak /= 2**20 if sys.platform == "darwin" else 2**10
                print(
                    f"4 PMUs, {minute // 60} h: peak {peak:.1f} MiB, {monitor.counts.total()} alarms",
                    flush=True,
                )


if __name__ == "__main__":
    parts = {"memory": memory, "speed": speed, "alarms": alarms}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--seed", type=int, default=1000)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in [arguments.part] if arguments.part else parts:
            parts[name](arguments.seed)
