"""The same table, whoever makes it and whatever is killed on the way."""

import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import wam
from wam.core.resources import bundled
from wam.core.result_folders import MANIFEST
from wam.study.sweep import cluster, pool, worker
from wam.study.sweep.task import Task

pytestmark = pytest.mark.xdist_group("sweep-workers")
bench = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "sweep.py")))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    shutil.copy(bundled("grid_models", "kundur.json"), folder / "mine.json")
    text = bench.STUDIES.format(transfers=[300, 900], seeds=10, seconds=10, iterations=5)
    return bench.written(folder / "sweep.toml", text.replace('"kundur"', '"mine.json"'))


@pytest.fixture(scope="module")
def expected(file):
    table = wam.run_sweep(file, workers=1).to_pandas()
    assert table["status"].tolist() == ["ok"] * 10 + ["unsolvable"] * 10
    return table.to_csv(index=False, lineterminator="\n")


def table_of(result):
    return result.to_pandas().to_csv(index=False, lineterminator="\n")


def test_local_workers_from_a_script_with_no_main_guard(file, expected, tmp_path):
    script = "import sys, wam\nsys.modules['distributed'] = None\n"
    script += f"print('started')\nwam.run_sweep({str(file)!r}, 'out', workers=2)"
    command = [sys.executable, bench.written(tmp_path / "script.py", script)]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (ended.stdout, ended.stderr) == ("started\n", "")
    assert (tmp_path / "out" / "results.csv").read_text() == expected


def test_local_workers_listen_on_nothing_and_are_replaced_even_inside_an_event_loop(file, expected):
    import asyncio

    before = psutil.Process().net_connections("all")

    def kill_all():
        workers = bench.local_workers()
        assert len(workers) == 2
        sockets = [s for process in (psutil.Process(), *workers) for s in process.net_connections("all")]
        assert not [s for s in sockets if s.laddr and s not in before]
        for process in workers:
            assert process.environ()["NUMBA_NUM_THREADS"] == process.environ()["OPENBLAS_NUM_THREADS"] == "1"
            process.kill()

    async def as_in_a_notebook():
        return wam.run_sweep(file, workers=2, progress=bench.at_step(6, kill_all))

    assert table_of(asyncio.run(as_in_a_notebook())) == expected
    assert not bench.local_workers()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_command_leaves_nothing_behind_and_resumes(file, expected, tmp_path, name):
    code, said, _, stray = bench.signal_midway(file, tmp_path, getattr(signal, name), 6)
    assert code != 0
    assert "Traceback" not in said
    assert not stray
    assert {path.name.removesuffix("-wal") for path in tmp_path.iterdir()} == {"finished.sqlite", MANIFEST}
    totals = []
    result = wam.run_sweep(file, tmp_path, workers=1, progress=lambda *now: totals.append(now))
    assert 0 < next(total for label, _, total in totals if label == "Running the sweep") <= 33 - 6
    assert table_of(result) == expected


def test_a_task_that_kills_every_worker_costs_only_itself(monkeypatch):
    def perform(kind, *_):
        return os._exit(1) if kind == "fatal" else kind

    monkeypatch.setattr(pool, "perform", perform)
    monkeypatch.setattr(pool, "release", os.getpid)
    with pool.local_pool(2) as runner:
        for kind in ("first", "fatal", "last"):
            task = Task(kind, kind, "{}")
            runner.watch(task, runner.start(task, []))
        results = {task.kind: value for task, value in (runner.finished() for _ in range(3))}
    assert results == {"first": "first", "fatal": worker.WORKERS_DIED, "last": "last"}


def test_workers_that_cannot_start_stop_the_sweep(file, monkeypatch):
    monkeypatch.setattr(pool, "release", lambda: os._exit(1))
    with pytest.raises(wam.WamError, match="cannot be started"):
        wam.run_sweep(file, workers=2)


def test_a_cluster_with_no_shared_disk(file, expected, tmp_path, monkeypatch):
    with bench.dask_cluster(tmp_path, compiled_code=True) as (address, workers):
        own = shutil.copytree(file.parent, tmp_path / "client")
        without_files = bench.at_step(0, lambda: shutil.rmtree(own))
        result = wam.run_sweep(own / file.name, scheduler=address, progress=without_files)
        assert table_of(result) == expected
        assert (
            table_of(wam.run_sweep(file, scheduler=address, progress=bench.at_step(6, workers[0].kill)))
            == expected
        )

        monkeypatch.setattr(wam, "__version__", "9.9")
        worker.release.cache_clear()
        try:
            with pytest.raises(wam.WamError, match=r"the worker at .* has wam 0.*, and this is wam 9\.9"):
                wam.run_sweep(file, scheduler=address)
        finally:
            worker.release.cache_clear()


def test_a_scheduler_that_does_not_answer(file, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        ended = cli("sweep", file, "--out", tmp_path, "--scheduler", address)
    assert ended.code == 1
    assert f"{address}: no Dask scheduler answers" in ended.err


def test_the_clients_memory_is_flat_over_a_thousand_runs(tmp_path):
    sizes = bench.client_memory(tmp_path, 1000)
    dataset = sum(path.stat().st_size for path in tmp_path.rglob("*.parquet")) / 1e6
    assert dataset > 40
    assert max(sizes[200:]) - sizes[200] < dataset / 5
