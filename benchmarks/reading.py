"""Reading and repairing a synthetic PMU export, beside `pandas.read_csv` alone.

python benchmarks/reading.py [--channels 200] [--hours 1] [--repeats 3] [--files clean,faulty,ragged]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import wam
from wam.pmu.flagging import Flagger

RATE = 30
LEVELS = {"F": (60, 0.01), "VM": (200, 0.3), "VA": (0, 0.1), "IM": (500, 3), "IA": (0, 0.1)}


def write_export(path: Path, channels: int, hours: float, style: str) -> None:
    """Faulty files have absent and repeated rows, and empty cells in every channel. Ragged ones too."""
    random = np.random.default_rng(0)
    seconds = np.arange(round(3600 * RATE * hours)) / RATE
    rows = np.arange(len(seconds))
    if style != "clean":
        rows = np.repeat(rows, random.choice(3, len(rows), p=[0.001, 0.998, 0.001]))
    stamps = np.datetime64("2024-03-01") + np.round(1000 * seconds[rows]).astype("timedelta64[ms]")
    columns = {"Timestamp": stamps}
    for i in range(channels):
        quantity, (level, noise) = list(LEVELS.items())[i % 5]
        values = level + noise * random.standard_normal(len(seconds))
        if quantity.endswith("A"):
            values = (values + 3 * seconds + i) % 360 - 180
        lost = random.random(len(seconds)) < (0 if style == "clean" else 0.001)
        columns[f"PMU{i // 5}:{quantity}"] = pa.array(values.round(4)[rows], mask=lost[rows])
    pyarrow.csv.write_csv(pa.table(columns), path)
    if style == "ragged":  # every hundredth row lacks its last cell
        lines = path.read_bytes().splitlines()
        lines[50::100] = [line.rpartition(b",")[0] for line in lines[50::100]]
        path.write_bytes(b"\n".join(lines))


def best(work: Callable[[], object], repeats: int) -> tuple[float, float]:
    """The least wall time and the least CPU time."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return tuple(np.min(times, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channels", type=int, default=200)
    parser.add_argument("--hours", type=float, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--files", default="clean,faulty,ragged")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "export.csv"
        write_export(path, options.channels, 0.05, "faulty")
        short = wam.read_recording(path)  # also loads the compiled code
        for style in options.files.split(","):
            write_export(path, options.channels, options.hours, style)
            ours = best(lambda: wam.read_recording(path), options.repeats)
            peer = best(lambda: pd.read_csv(path), options.repeats)
            print(
                f"{style}, {path.stat().st_size / 1e6:.0f} MB: wam {ours[0]:.2f} s, pandas {peer[0]:.2f} s, "
                f"ratio {ours[0] / peer[0]:.2f} (in CPU time {ours[1] / peer[1]:.2f})"
            )
    flagger, frames = Flagger(short.channels, RATE), list(zip(short.time, short.values.copy(), strict=True))
    wall, _ = best(lambda: [flagger.step(*frame) for frame in frames], 2)
    print(f"flagging frame by frame: {1e9 * wall / short.values.size:.0f} ns a sample")


if __name__ == "__main__":
    main()
