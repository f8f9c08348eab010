"""Runs a sweep's tasks on the user's Dask cluster."""

import logging
import queue
import secrets
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, Future, KilledWorker
from threadpoolctl import threadpool_limits

from wam.core.errors import WamError
from wam.study.sweep.scheduling import TASKS_PER_THREAD
from wam.study.sweep.task import Task
from wam.study.sweep.worker import WORKERS_DIED, perform, release

_CONNECT_SECONDS = 5
_PATIENCE_SECONDS = 60
"""How long to wait while the cluster has no worker."""
_CLIENT_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1GB"}


@contextmanager
def existing_cluster(address: str) -> Iterator["Cluster"]:
    with dask.config.set(_CLIENT_SETTINGS), _quiet():
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise WamError(
                f"{address}: no Dask scheduler answers there ({error}). Start one with `dask scheduler`, "
                "and give the address that it prints."
            ) from error
        with client:
            cluster = Cluster(client, address)
            cluster.check_workers()
            yield cluster


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Dask's log, which reports as errors events that a sweep recovers from, such as a lost worker."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


def _unseal(value: Any) -> Any:
    return value.content


class _Sealed:
    """Keeps Dask from looking inside a value for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _on_worker(expected: str, kind: str, arguments: str, *inputs: Any) -> Any:
    if release() != expected:  # A worker may join at any time.
        raise WamError(_mismatch("a worker", release(), expected))
    threadpool_limits(1)  # Never restored, since that would change the digits of another thread's task.
    return perform(kind, arguments, 1, *inputs)


def _mismatch(worker: str, theirs: str, ours: str) -> str:
    return f"{worker} has wam {theirs}, and this is wam {ours}. Install the same release on every worker."


class Cluster:
    """A `Runner` whose handles are Dask's futures."""

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name
        self._token = secrets.token_hex(4)
        self._started = 0
        self._done: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._watched: dict[str, tuple[Task, Future[Any]]] = {}
        self._looked = self._last_had_workers = time.monotonic()
        self.threads = max(sum(client.nthreads().values()), 1)

    @property
    def window(self) -> int:
        return TASKS_PER_THREAD * self.threads

    def check_workers(self) -> None:
        try:
            answers = self._client.run(release, on_error="return")
        except Exception as error:
            answers = {"the cluster": error}
        for worker, theirs in answers.items():
            if theirs != release():
                found = theirs if isinstance(theirs, str) else f"missing or too old ({theirs})"
                raise WamError(f"{self._name}: {_mismatch(f'the worker at {worker}', found, release())}")

    def give(self, key: str, value: Any) -> Any:
        # The value is submitted and not scattered, so that it outlives the worker that holds it.
        return self._submit(key, _unseal, _Sealed(value))

    def start(self, task: Task, inputs: Sequence[Any]) -> Any:
        return self._submit(task.key, _on_worker, release(), task.kind, task.arguments, *inputs)

    def _submit(self, key: str, *call: Any) -> Any:
        self._started += 1
        if self._client.status != "running":
            raise self._lost()
        return self._client.submit(*call, key=key + self._token, priority=-self._started)

    def watch(self, task: Task, handle: Any) -> None:
        self._watched[handle.key] = task, handle
        handle.add_done_callback(lambda future: self._done.put(future.key))

    def finished(self) -> tuple[Task, Any]:
        key = None
        while True:
            try:
                self._look_at_workers()
                key = key or self._done.get(timeout=0.5)
                # A result that was lost with its worker has to be made again.
                if (future := self._watched[key][1]).done():
                    value = future.result()
                    break
                time.sleep(0.1)
            except queue.Empty:
                continue
            except KilledWorker:
                value = WORKERS_DIED
                break
            except (CancelledError, OSError) as error:
                raise self._lost() from error
            except (ImportError, AttributeError) as error:
                raise WamError(
                    f"{self._name}: the cluster cannot load this wam ({error}). Install the same release "
                    "on the scheduler and on every worker."
                ) from error
        assert key is not None
        return self._watched.pop(key)[0], value

    def _look_at_workers(self) -> None:
        if (now := time.monotonic()) - self._looked < 1:
            return
        self._looked = now
        if self._client.status != "running":
            raise self._lost()
        if threads := sum(self._client.nthreads().values()):
            self.threads, self._last_had_workers = max(threads, self.threads), now
        elif now - self._last_had_workers > _PATIENCE_SECONDS:
            raise WamError(
                f"{self._name}: no worker has been there for {_PATIENCE_SECONDS} s. "
                "Start some with `dask worker`, and run the sweep again."
            )

    def _lost(self) -> WamError:
        return WamError(f"{self._name}: the scheduler was lost. Run the sweep again, and it will resume.")
