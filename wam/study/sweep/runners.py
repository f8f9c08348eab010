"""Chooses where tasks run: in this process, on local workers or on a cluster."""

from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec

from wam.core.errors import Advice, SettingError
from wam.core.jit import default_threads
from wam.study.sweep.scheduling import Runner, ThisProcess

_INSTALL = 'In your clone of wam, run: pip install ".[cluster]"'


def check_runner(workers: int | None, scheduler: str | None) -> None:
    if workers is not None and scheduler is not None:
        raise SettingError("workers", Advice("a cluster has its own. Leave out either this or {scheduler}."))
    if scheduler is not None and not scheduler.strip():
        raise SettingError("scheduler", "the address is empty. Give the one that `dask scheduler` prints.")
    most = 4 * default_threads()
    if workers is not None and not 1 <= workers <= most:
        raise SettingError("workers", f"must be from 1 to {most}, four for each core, not {workers}.")
    if scheduler and not find_spec("distributed"):
        raise SettingError("scheduler", f"this needs Dask. {_INSTALL}")


def open_runner(workers: int | None, scheduler: str | None, tasks: int) -> AbstractContextManager[Runner]:
    count = min(workers or default_threads(), tasks)
    if scheduler and tasks:
        from wam.study.sweep.cluster import existing_cluster

        return existing_cluster(scheduler)
    if count > 1:
        from wam.study.sweep.pool import local_pool

        return local_pool(count)
    return nullcontext(ThisProcess(threads=workers))
