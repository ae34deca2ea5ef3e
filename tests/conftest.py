"""Options and fixtures that several test files share."""

import gc
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fastsmo

HANG_SECONDS = 600  # only there to end a hang


def pytest_addoption(parser):
    parser.addoption("--stress-collector", action="store_true", help="run the cycle collector every few allocations")


@pytest.fixture(autouse=True)
def stressed_collector(request):
    if not request.config.getoption("--stress-collector"):
        yield
        return
    thresholds = gc.get_threshold()
    # Python puts off full collections while few objects are new, so hide the old ones from it.
    gc.freeze()
    gc.collect()
    gc.set_threshold(20, 1, 1)
    yield
    gc.set_threshold(*thresholds)
    gc.collect()


@pytest.fixture
def run_python(tmp_path):
    """Runs code in a fresh interpreter that sees the same fastsmo. Keywords are environment variables."""
    folders = Path(fastsmo.__file__).parents[1], Path(__file__).with_name("support"), os.environ.get("PYTHONPATH")
    path = os.pathsep.join(str(folder) for folder in folders if folder)

    def run(code, **variables):
        child = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1"} | variables,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            timeout=HANG_SECONDS,
        )
        assert child.returncode == 0, child.stdout + child.stderr
        return child.stdout

    return run


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell that runs the tests in the background has them ignore SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
