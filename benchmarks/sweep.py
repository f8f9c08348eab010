"""Sweeps: throughput on two cores, the client's memory, and the same table however it was made.

    python benchmarks/sweep.py [throughput] [memory] [agreement]

`throughput` needs a quiet machine. The tests use this file's cluster and its ways to kill a sweep.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

import wam
from wam.core.resources import cache_folder

STUDIES = """
[sweep.vary]
grid.testing.transfer = {transfers}
seed = {{ from = 1, to = {seeds} }}
[grid]
case = "kundur"
amplitude = 0.02
training = {{ duration = {seconds} }}
testing = {{ duration = {seconds} }}
[predictor]
methods = ["pso-qi"]
iterations = {iterations}
"""
RECORDS = """
[sweep]
produce = "dataset"
vary.seed = {{ from = 1, to = {runs} }}
[grid]
case = "kundur"
rate = 100
duration = 2
record = ["speed", "angle", "voltage", "phase"]
"""


def written(path, text):
    path.write_text(text)
    return path


def wait_for(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            raise TimeoutError(condition)
        time.sleep(0.02)


@contextmanager
def dask_cluster(folder, compiled_code=False):
    """`dask scheduler` and two `dask worker` on loopback, each in its own folder and with its own cache."""
    from distributed import Client

    with ExitStack() as stack:

        def start(name, *arguments):
            (home := folder / name).mkdir()
            compiled = [*cache_folder().glob("andes-*"), *cache_folder().glob("numba")]
            for code in compiled if compiled_code and name != "scheduler" else ():
                shutil.copytree(code, home / "cache" / code.name, ignore=shutil.ignore_patterns("*.tmp*"))
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *loopback],
                cwd=home,
                env=os.environ | {"WAM_CACHE_DIR": str(home / "cache"), "TMPDIR": str(home)},
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", "address.json")
        note = folder / "scheduler" / "address.json"
        wait_for(lambda: note.exists() and note.read_text().rstrip().endswith("}"))
        address = json.loads(note.read_text())["address"]
        workers = [
            start(f"worker-{n}", "worker", address, "--no-nanny", "--nthreads", str(n)) for n in (1, 2)
        ]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def at_step(step, action):
    """A progress callback that acts once, when that many steps are done."""

    def progress(label, done, total):
        if label == "Running the sweep" and done == step:
            action()

    return progress


def local_workers(parent=None):
    children = psutil.Process(parent).children()
    return [c for c in children if c.status() != "zombie" and "popen_loky" in " ".join(c.cmdline())]


def signal_midway(file, out, signal, step):
    """Send the command a signal. Returns its exit code, what it said, the seconds it took, and stray workers."""
    # The command as it is, but that it says when it has got so far.
    script = (
        "import sys, wam.study.sweep.store as s, wam.cli.main as m; put, done = s.Store.put, []\n"
        f"def counted(*a): put(*a); done.append(1); len(done) == {step} and print(flush=True)\n"
        "s.Store.put = counted; m.main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "sweep", file, "--out", out, "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        workers, began = local_workers(process.pid), time.perf_counter()
        process.send_signal(signal)
        said = process.communicate()[1]
    seconds = time.perf_counter() - began
    assert len(workers) == 2, said
    alive = psutil.wait_procs(workers, timeout=3)[1]
    return process.returncode, said, seconds, [worker for worker in alive if worker.status() != "zombie"]


def client_memory(folder, runs):
    """This process's resident MB after each step, while local workers make a dataset."""
    sizes, me = [], psutil.Process()

    def progress(label, done, total):
        if label == "Running the sweep":
            sizes.append(me.memory_info().rss / 1e6)

    file = written(folder / "records.toml", RECORDS.format(runs=runs))
    result = wam.run_sweep(file, folder / "records", workers=2, progress=progress)
    assert (result.to_pandas()["status"] == "ok").all()
    return sizes


def throughput(folder):
    settings = {"transfers": [300, 500], "seconds": 600, "iterations": 200}
    wam.run_sweep(written(folder / "warm.toml", STUDIES.format(**settings, seeds=1)), workers=1)
    file, rates, walls = written(folder / "many.toml", STUDIES.format(**settings, seeds=20)), {}, {}
    for workers in (1, 2):
        times = []
        began, used = time.perf_counter(), sum(os.times()[:4])
        result = wam.run_sweep(
            file,
            workers=workers,
            progress=lambda label, *_, times=times: (
                label == "Running the sweep" and times.append(time.perf_counter())
            ),
        )
        walls[workers] = time.perf_counter() - began
        rates[workers] = len(result) / (times[-1] - times[1])
        print(
            f"{workers} worker(s): {len(result)} runs in {walls[workers]:.1f} s "
            f"({sum(os.times()[:4]) - used:.1f} CPU s), "
            f"{rates[workers]:.2f} a second after the first result at {times[1] - began:.1f} s"
        )
    print(
        f"Throughput on two cores: {rates[2] / rates[1]:.2f} times; {walls[1] / walls[2]:.2f} with the start"
    )


def memory(folder):
    sizes = client_memory(folder, 1000)
    print("Client, in MB:", ", ".join(f"{sizes[run]:.1f} at run {run}" for run in (100, 250, 500, 750, 1000)))


def agreement(folder):
    import signal

    text = STUDIES.format(transfers=[300, 500, 900], seeds=8, seconds=60, iterations=50)
    file = written(folder / "sweep.toml", text)
    wam.run_sweep(file, folder / "one process", workers=1)

    def compare(name, **options):
        wam.run_sweep(file, folder / name, **options)
        same = len({(folder / made / "results.csv").read_bytes() for made in (name, "one process")}) == 1
        print(f"{name}: {'the same table' if same else 'A DIFFERENT TABLE'}")

    compare("local workers", workers=2)
    compare("a local worker killed", workers=2, progress=at_step(10, lambda: local_workers()[0].kill()))
    for name in ("SIGINT", "SIGKILL"):
        _, _, seconds, stray = signal_midway(file, folder / f"after {name}", getattr(signal, name), 10)
        print(f"{name}: ended in {seconds:.2f} s, with {len(stray)} stray workers")
        compare(f"after {name}", workers=2)
    with dask_cluster(folder) as (address, workers):
        compare("dask scheduler, empty caches", scheduler=address)
        compare("a dask worker killed", scheduler=address, progress=at_step(10, workers[0].kill))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (throughput, memory, agreement)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch))
