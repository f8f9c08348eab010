"""Every feature as users call it: `python benchmarks/features.py [--cold] [NAME ...]`.

Each runs in a process of its own, as a command and from Python, on a small input and a large one. The Python time
is that of the call alone, made a second time. With --cold each command first runs on an empty cache. All inputs are
synthetic. It needs Linux or macOS.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

WECC = Path(str(files("andes") / "cases/wecc/wecc_full.xlsx"))

INPUTS = f"""
import numpy as np, pandas as pd, wam
from wam.papers.synthetic_budgets import random_history
for name, duration, seed in (("short", 90, 40), ("long", 1500, 41), ("test", 100, 42), ("day", 40_000, 43)):
    wam.simulate("kundur", transfer=475, duration=duration, seed=seed, noise=0.01).save(f"{{name}}.csv")
ambient = dict(duration=900, rate=30, amplitude=0, ambient=0.01, record="frequency", noise=0.02)
wam.simulate({str(WECC)!r}, **ambient).save("wide.csv")
wam.train("short.csv").save("model.npz")
for sites in (12, 1500):
    table = pd.DataFrame(random_history(np.random.default_rng(sites), sites, 6), columns=range(2020, 2026))
    table.rename(index="S{{}}".format).to_csv(f"sites{{sites}}.csv", index_label="site")
pmus = dict(duration=60, rate=30, amplitude=0, ambient=0.003, pmu_noise=2e-4, record=["voltage,phase,current"])
wam.simulate("kundur", forced=["exciter:G1@20,1.1Hz,0.01pu"], **pmus).save("forced.csv")
wam.simulate({str(WECC)!r}, forced=["governor:44_1@20,0.6Hz,30MW"], **pmus).save("wide-forced.parquet")
wam.init_study("mine")
register = pd.read_csv("mine/register.csv", comment="#")
copies = (register.assign(asset=register.asset + f" {{n}}", installed=register.installed - n % 9) for n in range(50))
pd.concat(copies).to_csv("assets.csv", index=False)
pd.read_csv("mine/years.csv", comment="#").eval("total = 50 * total").to_csv("years.csv", index=False)
"""

PLAN = "--direction benefit --max-sites 6 --total 3000000"
PLANNED = "direction='benefit', max_sites=6, total=3_000_000"
FEATURES = {
    "help": [("", "--help", None)],
    "init": [("", "init new-{run}", "wam.init_study(tempfile.mkdtemp(dir='.'))")],
    "check": [
        ("11 buses", "check kundur --transfer 475", "wam.load_case('kundur', transfer=475)"),
        ("179 buses", f"check {WECC}", f"wam.load_case({str(WECC)!r})"),
    ],
    "simulate": [
        (
            "11 buses, 600 s",
            "simulate kundur --duration 600 -o a.csv",
            "wam.simulate('kundur', duration=600)",
        ),
        (
            "179 buses, 600 s",
            f"simulate {WECC} --duration 600 --amplitude 0.005 -o a.parquet",
            f"wam.simulate({str(WECC)!r}, duration=600, amplitude=0.005)",
        ),
    ],
    "inspect": [
        ("8 × 900 values", "inspect short.csv", "wam.read_recording('short.csv')"),
        ("179 × 27,000", "inspect wide.csv", "wam.read_recording('wide.csv')"),
    ],
    "train": [
        ("90 s", "train short.csv -o a.npz", "wam.train('short.csv')"),
        ("1,500 s", "train long.csv -o a.npz", "wam.train('long.csv')"),
    ],
    "predict": [
        (size, f"predict model.npz {name} -o a.csv", f"wam.predict('model.npz', {name!r})")
        for size, name in (("100 s", "test.csv"), ("11 hours", "day.csv"))
    ],
    "evaluate": [
        (size, f"evaluate model.npz {name}", f"wam.evaluate('model.npz', {name!r})")
        for size, name in (("100 s", "test.csv"), ("11 hours", "day.csv"))
    ],
    "plot": [
        (size, f"plot {name} -o a.png", f"wam.read_recording({name!r}).plot().savefig('a.png')")
        for size, name in (("100 s", "test.csv"), ("11 hours", "day.csv"))
    ],
    "modes": [
        (size, f"modes {name}", f"wam.estimate_modes({name!r})")
        for size, name in (("8 × 900 values", "short.csv"), ("179 × 27,000", "wide.csv"))
    ],
    "locate": [
        (size, f"locate {name} --case {case}", f"wam.locate_sources({name!r}, case={case!r})")
        for size, name, case in (
            ("11 buses, 60 s", "forced.csv", "kundur"),
            ("179 buses, 60 s", "wide-forced.parquet", str(WECC)),
        )
    ],
    # A folder of its own keeps a run from resuming the last.
    "screen": [
        (
            size,
            f"screen {case} -o screened-{size[:2]}-{{run}}",
            f"wam.screen_contingencies({case!r}, out=tempfile.mkdtemp(dir='.'))",
        )
        for size, case in (("11 buses", "kundur"), ("179 buses", str(WECC)))
    ],
    "tune": [
        (size, f"tune {case} -o a.json", f"wam.tune_damping({case!r})")
        for size, case in (("11 buses", "kundur"), ("179 buses", str(WECC)))
    ],
    "register": [
        (size, f"budget {name} --rules {years}", f"wam.plan_budget({name!r}, rules={years!r})")
        for size, name, years in (
            ("40 assets", "mine/register.csv", "mine/years.csv"),
            ("2,000 assets", "assets.csv", "years.csv"),
        )
    ],
    "budget": [
        ("12 sites", f"budget sites12.csv {PLAN}", f"wam.plan_budget('sites12.csv', {PLANNED})"),
        (
            "1,500, workbook",
            f"budget sites1500.csv {PLAN} -o a.xlsx",
            f"wam.plan_budget('sites1500.csv', {PLANNED}).save('a.xlsx')",
        ),
    ],
    "monitor": [
        (size, f"monitor {name} --model model.npz --no-page", f"wam.run_monitor({name!r}, model='model.npz')")
        for size, name in (("100 s", "test.csv"), ("1,500 s", "long.csv"))
    ],
    "run": [("bundled study", "run", "wam.run_study(out='study')")],
}

CALL = """
import tempfile, time, wam
for _ in range(2):
    began = time.perf_counter()
    {call}
print(time.perf_counter() - began)
"""


def run(arguments, folder, **environment):
    """Wall seconds, peak MB and the output."""
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | environment,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        output.seek(0)
        text = output.read()
    if status:
        sys.exit(f"{shlex.join(arguments)} failed:\n{text}")
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FEATURES))
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print("Making the inputs...", file=sys.stderr)
        run(["-c", INPUTS], folder)
        print(f"{'Feature':10}{'Input':18}{'Cold s':>8}{'Warm s':>8}{'Peak MB':>9}{'Python s':>10}")
        for name in options.names or FEATURES:
            for number, (size, command, call) in enumerate(FEATURES[name]):
                first, second = (["-m", "wam", *shlex.split(command.format(run=n))] for n in range(2))
                cold = ""
                if options.cold and not number:
                    cold = f"{run(first, folder, WAM_CACHE_DIR=f'{folder}/cache-{name}')[0]:.1f}"
                # The Python call also warms the cache.
                python = run(["-c", CALL.format(call=call)], folder)[2].split()[-1] if call else "nan"
                warm, memory, _ = run(second, folder)
                print(f"{name:10}{size:18}{cold:>8}{warm:8.2f}{memory:9.0f}{float(python):10.3f}", flush=True)


if __name__ == "__main__":
    main()
