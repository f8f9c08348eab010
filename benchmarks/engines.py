"""The compiled engine beside ANDES and DPsim: CPU time on one core at a 10 ms step, and how it scales.

python benchmarks/engines.py
"""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from agreement import load
from dpsim_two_area import cpu_seconds as dpsim_seconds
from threadpoolctl import threadpool_limits

import wam

PROBED = {"amplitude": 0.01, "allow": ["unstable"]}


def cpu_seconds(case, duration, **settings):
    began = time.process_time()
    wam.simulate(case, duration=duration, **settings)
    return time.process_time() - began


def compare(label, case, duration, settings):
    """wam's time is the whole call's. ANDES's leaves out its set-up, which a long run would not notice."""
    cpu_seconds(case, 1, **settings)
    ours = min(cpu_seconds(case, duration, engine="compiled", **settings) for _ in range(3)) / duration
    short, long = (cpu_seconds(case, seconds, engine="andes", **settings) for seconds in (1, 11))
    theirs = (long - short) / 10
    print(f"{label:24}{theirs:10.3f}{ours:12.6f}{theirs / ours:9.0f}", flush=True)
    return ours


def main():
    two_area = wam.load_case("kundur", transfer=510)
    print(f"{'CPU s per simulated s':24}{'ANDES':>10}{'wam':>12}{'Ratio':>9}")
    ours = {pu: compare(f"Two-area, ±{pu} pu", two_area, 600, {"amplitude": pu}) for pu in (0.05, 0.01)}
    dpsim = min(dpsim_seconds(600) for _ in range(3)) / 600
    for label, name in (
        ("IEEE 39", "ieee39/ieee39_full.xlsx"),
        ("NPCC 140", "npcc/npcc.xlsx"),
        ("WECC 179", "wecc/wecc_full.xlsx"),
    ):
        compare(f"{label}, ±0.01 pu", load(name), 60, PROBED)
    ratios = ", ".join(f"{dpsim / seconds:.1f} times as fast at ±{pu} pu" for pu, seconds in ours.items())
    print(f"\nDPsim takes {dpsim:.6f} on the two-area system. wam is {ratios}.\n")

    for duration in (600, 6000, 60000):
        seconds = cpu_seconds(two_area, duration)
        tracemalloc.start()
        record = wam.simulate(two_area, duration=duration).values.nbytes
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{duration:6} s: {seconds:.3f} CPU s, {peak / 1e6:.1f} MB for a record of {record / 1e6:.1f} MB"
        )

    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "wam",
            "simulate",
            "kundur",
            "--duration",
            "600",
            "-o",
            Path(folder, "a.csv"),
        ]
        for _ in range(2):
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
        print(
            f"\nwam simulate kundur --duration 600, warm: {time.perf_counter() - began:.2f} s from start to exit"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
