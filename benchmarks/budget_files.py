"""The whole `wam budget` command on synthetic tables: a plan alone, and with its reasons, frontier and workbook."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from wam.budget.synthetic import random_history

LIMITS = ["--direction", "benefit", "--total", "5000000", "--max-sites", "20", "--min-share", "0.02"]
RUNS = 3


def seconds(*arguments: object) -> float:
    command = [sys.executable, "-m", "wam", "budget", *map(str, arguments), *LIMITS]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "sites.csv")
        history = random_history(np.random.default_rng(0), 200)
        names = pd.Index([f"Site {site}" for site in range(len(history))], name="site")
        pd.DataFrame(history, names, range(2021, 2026)).to_csv(table)
        seconds(table)  # The first run may compile the machines.
        for label, extra in (("Plan", []), ("Workbook", ["-o", Path(folder, "plan.xlsx")])):
            print(
                f"{label}, 200 sites: {statistics.median(seconds(table, *extra) for _ in range(RUNS)):.1f} s"
            )


if __name__ == "__main__":
    main()
