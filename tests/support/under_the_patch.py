"""A pytest plugin for scikit-learn's own tests under `fastsmo run`. `make patched` uses it."""

import logging
import re
from dataclasses import replace

import pytest

# Each compares two fits of one problem, posed in two ways, to six digits or more. LIBSVM takes the same steps in both.
# We take different ones, so these run at a tol that promises as much.
NEED_A_SMALL_TOL = r"(test_precomputed|test_svc_clone_with_callable_kernel|test_svm_with_infinite_C)\b"
SMALL_TOL = 1e-10


@pytest.fixture(autouse=True)
def small_tol(request, monkeypatch):
    if re.match(NEED_A_SMALL_TOL, request.node.name):
        from fastsmo._estimators.kernel_svm import KernelSVM

        settings = KernelSVM._settings
        monkeypatch.setattr(KernelSVM, "_settings", lambda self: replace(settings(self), tol=SMALL_TOL))


class Tally(logging.Handler):
    served = handed_back = 0

    def emit(self, record):
        self.served += "fastsmo ran the fit" in record.getMessage()
        self.handed_back += "scikit-learn ran the fit" in record.getMessage()


tally = Tally()


def pytest_configure():
    logger = logging.getLogger("fastsmo.patch")
    logger.setLevel(logging.INFO)
    logger.addHandler(tally)


def pytest_sessionfinish(session):
    """The tests would pass just as well if the patch did nothing."""
    if tally.served <= tally.handed_back:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"fastsmo ran {tally.served} fits, and left {tally.handed_back} to scikit-learn.")
