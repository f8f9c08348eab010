"""Schedules a sweep's missing tasks, a few at a time, and frees each result once no task needs it."""

import sys
from collections import Counter, deque
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from wam.core.progress import Progress
from wam.study.sweep.store import Store
from wam.study.sweep.task import Task
from wam.study.sweep.worker import perform

TASKS_PER_THREAD = 16
"""This many tasks are started ahead, so that a worker finds work while others wait for a shared model."""


class Runner(Protocol):
    """Runs tasks. A handle stands for a task's result, and keeps it in memory."""

    @property
    def window(self) -> int:
        """The most results to wait for at once."""

    def give(self, key: str, value: Any) -> Any:
        """Return a handle for a value that is already known."""

    def start(self, task: Task, inputs: Sequence[Any]) -> Any:
        """Start the task, and return a handle for its result."""

    def watch(self, task: Task, handle: Any) -> None:
        """Have `finished` return this result in its turn."""

    def finished(self) -> tuple[Task, Any]:
        """Wait for a watched result."""


class ThisProcess:
    """A `Runner` that does each task at once, in this process."""

    window = 1

    def __init__(self, threads: int | None) -> None:
        self._threads = threads
        self._watched: list[tuple[Task, Any]] = []

    def give(self, key: str, value: Any) -> Any:
        return value

    def start(self, task: Task, inputs: Sequence[Any]) -> Any:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            return perform(task.kind, task.arguments, self._threads, *inputs)

    def watch(self, task: Task, handle: Any) -> None:
        self._watched.append((task, handle))

    def finished(self) -> tuple[Task, Any]:
        return self._watched.pop()


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> Any:
    """Finding the libraries takes milliseconds, so it is done again only when more modules have been loaded."""
    return ThreadpoolController()


def work_through(
    missing: Sequence[Task],
    runner: Runner,
    store: Store,
    progress: Progress,
    label: str = "Running the sweep",
) -> None:
    """Run these tasks and store their results. A task must be listed after any of them that it needs."""
    users = Counter(missing)
    stored: set[Task] = set()
    unvisited = list(missing)
    while unvisited:
        for need in unvisited.pop().needs:
            if need not in users and store.has(need):
                stored.add(need)
            elif need not in users:
                unvisited.append(need)
            users[need] += 1
    handles: dict[Task, Any] = {}

    def take(task: Task) -> Any:
        if task not in handles:
            if task.kind == "given" or task in stored:
                handles[task] = runner.give(task.key, store.get(task) if task in stored else task.arguments)
            else:
                handles[task] = runner.start(task, [take(need) for need in task.needs])
        users[task] -= 1
        return handles[task] if users[task] else handles.pop(task)

    waiting = deque(missing)
    for done in range(len(missing)):
        progress(label, done, len(missing))
        while waiting and len(missing) - len(waiting) - done < runner.window:
            task = waiting.popleft()
            runner.watch(task, take(task))
        store.put(*runner.finished())
    progress(label, len(missing), len(missing))
