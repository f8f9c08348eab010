import gc
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401 (its BLAS must be loaded before its threads can be limited)
from hypothesis import settings
from threadpoolctl import threadpool_limits

from wam.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# As the command does. Each ANDES system is 36,000 objects, and the default would search the whole heap for each.
gc.set_threshold(200_000)

if "PYTEST_XDIST_WORKER" in os.environ:
    threadpool_limits(1, "blas")  # Each core has a worker already, and waiting threads would spin on it.


@pytest.fixture(scope="session")
def public_data():
    """The folder of public test data that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "the public test data is not in ../shared/data"
        )
    return folder


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run a `wam` command in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


_CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1400,950"
)


@pytest.fixture(scope="module")
def chromium():
    from selenium import webdriver

    program, driver = (
        shutil.which("chromium") or shutil.which("chromium-browser"),
        shutil.which("chromedriver"),
    )
    if not (program and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in _CHROMIUM_FLAGS.split():
        options.add_argument(flag)
    # The browser's own services get nowhere. A request of the page's would still be in the log.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument("--no-proxy-server")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser
