"""The environment of a worker process."""

WORKER_ENVIRONMENT = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")} | {
    "PYTHONSAFEPATH": "1",  # A user's own random.py in the working folder is not imported.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # loky would take the loading of ANDES and numba for a leak.
}
