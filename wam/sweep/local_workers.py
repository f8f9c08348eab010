"""Dask workers as child processes of this one. Run as a module, this is such a worker.

Dask's own local cluster imports the caller's script again in each worker, so a script without a `__main__`
guard would start its sweep over and over.
"""

import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_RESTART_SECONDS = 0.5


class LocalWorkers:
    """Each has one thread, and is replaced if it dies."""

    def __init__(self, scheduler: str, folder: str) -> None:
        self.count = 0
        self._command = [sys.executable, "-P", __file__, scheduler]
        self._log = Path(folder, "workers.log")
        self._environment = os.environ | {f"{pool}_NUM_THREADS": "1" for pool in _THREAD_POOLS}
        self._environment |= {"TMPDIR": folder, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        self._stopping, self._lock = threading.Event(), threading.Lock()
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._keepers: list[threading.Thread] = []

    def start(self, count: int) -> None:
        self.count = count
        for _ in range(count):
            keeper = threading.Thread(target=self._keep_one, daemon=True)
            keeper.start()
            self._keepers.append(keeper)

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            for process in self._processes:
                process.kill()  # It holds nothing that is worth a slow goodbye.
        for keeper in self._keepers:
            keeper.join()

    def last_words(self) -> str:
        return "".join(self._log.read_text(errors="replace").splitlines()[-1:]) or "nothing."

    def _keep_one(self) -> None:
        while True:
            with self._lock, self._log.open("ab") as log:
                if self._stopping.is_set():
                    return
                # In a session of its own, so that Ctrl-C reaches only the sweep.
                process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    env=self._environment,
                    start_new_session=True,
                )
                self._processes.add(process)
            with process:
                process.wait()
            self._stopping.wait(_RESTART_SECONDS)


def _end_with_parent() -> None:
    """The pipe closes however the sweep ends, even if it is killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


async def _serve(scheduler: str) -> None:
    import dask
    from distributed import Worker

    dask.config.set(
        {
            "distributed.worker.profile.enabled": False,
            "distributed.worker.http.routes": [],
            "distributed.admin.tick.interval": "500ms",
            "distributed.admin.system-monitor.gil.enabled": False,
        }
    )
    place: dict[str, Any] = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # With a limit and no nanny, a worker that reached it would pause for ever.
    async with Worker(scheduler, nthreads=1, memory_limit=0, **place) as worker:
        await worker.finished()


if __name__ == "__main__":
    import asyncio

    threading.Thread(target=_end_with_parent, daemon=True).start()
    asyncio.run(_serve(sys.argv[1]))
    os._exit(0)
