"""Runs a sweep's tasks on local worker processes. They talk to the sweep through pipes, and listen on no port."""

from __future__ import annotations

import multiprocessing
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from wam.core.errors import SettingError
from wam.core.shutdown import start_as_worker
from wam.core.workers import WORKER_ENVIRONMENT
from wam.study.sweep.scheduling import TASKS_PER_THREAD
from wam.study.sweep.task import Task
from wam.study.sweep.worker import WORKERS_DIED, Failure, perform, release

_ATTEMPTS = 3
"""A worker may be killed because another took the memory. If three die on one task, the task is the cause."""


@contextmanager
def local_pool(count: int) -> Iterator[Pool]:
    lifeline, held = multiprocessing.Pipe(duplex=False)
    with lifeline, held, TemporaryDirectory(prefix="wam-", ignore_cleanup_errors=True) as folder:
        pool = Pool(count, lifeline, folder)
        try:
            yield pool
        finally:
            pool.stop()


@dataclass(eq=False)
class _Job:
    task: Task | None
    inputs: Sequence[_Job] = ()
    value: Any = None
    done: bool = False
    watched: bool = False
    deaths: int = 0


class _Worker:
    """An executor with one process. A death breaks a whole executor, so this way it costs only one task."""

    def __init__(self, lifeline: Any, folder: str) -> None:
        self.executor = ProcessPoolExecutor(
            1, initializer=start_as_worker, initargs=(lifeline,), env=WORKER_ENVIRONMENT | {"TMPDIR": folder}
        )
        self.started: Future[str] = self.executor.submit(release)
        self.job: _Job | None = None
        self.result: Future[Any] = Future()

    def begin(self, job: _Job) -> None:
        assert job.task is not None
        self.job, values = job, [given.value for given in job.inputs]
        try:
            self.result = self.executor.submit(perform, job.task.kind, job.task.arguments, 1, *values)
        except BrokenProcessPool as error:  # It died while idle.
            self.result = Future()
            self.result.set_exception(error)


class Pool:
    """A `Runner` that gives each idle worker the earliest task whose inputs are known."""

    def __init__(self, count: int, lifeline: Any, folder: str) -> None:
        self.window = TASKS_PER_THREAD * count
        self._count, self._setup = count, (lifeline, folder)
        self._workers: list[_Worker] = []
        self._waiting: list[_Job] = []
        self._finished: deque[_Job] = deque()
        self._failed_starts = 0

    def give(self, key: str, value: Any) -> _Job:
        return _Job(None, value=value, done=True)

    def start(self, task: Task, inputs: Sequence[_Job]) -> _Job:
        self._waiting.append(job := _Job(task, inputs))
        return job

    def watch(self, task: Task, handle: _Job) -> None:
        handle.watched = True
        if handle.done:
            self._finished.append(handle)

    def finished(self) -> tuple[Task, Any]:
        self._hand_out()
        while not self._finished:
            busy = {worker.result: worker for worker in self._workers if worker.job}
            # With no timeout, Windows would not deliver Ctrl-C.
            for result in wait(busy, timeout=0.5, return_when=FIRST_COMPLETED).done:
                self._collect(busy[result])
            self._hand_out()
        job = self._finished.popleft()
        assert job.task is not None
        return job.task, job.value

    def stop(self) -> None:
        for worker in self._workers:
            worker.executor.shutdown(kill_workers=True)

    def _hand_out(self) -> None:
        while len(self._workers) < self._count:
            self._workers.append(_Worker(*self._setup))
        ready = (job for job in self._waiting.copy() if all(given.done for given in job.inputs))
        for worker, job in zip([w for w in self._workers if not w.job], ready, strict=False):
            self._waiting.remove(job)
            worker.begin(job)

    def _collect(self, worker: _Worker) -> None:
        job, worker.job = worker.job, None
        assert job is not None
        error = worker.result.exception()
        if cause := worker.started.exception():
            self._failed_starts += 1
            if self._failed_starts >= _ATTEMPTS * self._count:
                reason = " ".join(str(cause).split())
                raise SettingError("workers", f"they cannot be started. Try with 1. The cause: {reason}")
        if cause or isinstance(error, BrokenProcessPool):
            worker.executor.shutdown(kill_workers=True)
            self._workers.remove(worker)
            job.deaths += not cause
            if job.deaths < _ATTEMPTS:
                self._waiting.insert(0, job)
                return
            job.value = WORKERS_DIED
        else:
            job.value = Failure.crash(error) if error else worker.result.result()
        job.done, job.inputs = True, ()
        if job.watched:
            self._finished.append(job)
