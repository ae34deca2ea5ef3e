"""Living in someone else's process: its terminal, its threads, its forks and its memory limit."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from layouts import LAYOUTS
from reference import blobs

from fastsmo import SVC, solve


@pytest.mark.parametrize("fit", [solve, lambda X, y, **options: SVC(**options).fit(X, y)], ids=["solve", "SVC"])
def test_only_verbose_fits_show_a_bar_and_it_ends_within_tol(fit, capfd):
    X, y = blobs(300)
    fit(X, y)
    assert capfd.readouterr() == ("", "")
    fit(X, y, verbose=True)
    printed = capfd.readouterr()
    percent, violation = re.findall(r"(\d+)%.*violation (\S+), tol 0.001", printed.err.replace("\r", "\n"))[-1]
    assert percent == "100" and float(violation) <= 1e-3
    assert printed.out == ""


def test_fits_from_several_python_threads_equal_those_made_in_turn():
    problems = [make(900, classes) for make in LAYOUTS.values() for classes in (2, 4)]

    def decisions(problem):
        return SVC(n_jobs=2).fit(*problem).decision_function(problem[0])

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(decisions, problems))
    for problem, found in zip(problems, together, strict=True):
        np.testing.assert_array_equal(found, decisions(problem))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_python_threads_may_share_a_model_from_its_first_prediction(layout):
    X, y = LAYOUTS[layout](800, 3)
    alone, shared = SVC().fit(X, y), SVC(n_jobs=2).fit(X, y)
    requests = [(method, X[first::8]) for first in range(8) for method in ("predict", "decision_function")]
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(getattr(shared, method), rows) for method, rows in requests]
    for (method, rows), answer in zip(requests, answers, strict=True):
        np.testing.assert_array_equal(answer.result(), getattr(alone, method)(rows))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and other systems ignore RLIMIT_AS")
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer cannot run under RLIMIT_AS")
def test_running_out_of_memory_anywhere_is_a_memory_error(run_python):
    """Raises the limit in small steps, so that one allocation after another is the first to fail."""
    code = """
        import itertools, resource, fastsmo
        from layouts import LAYOUTS
        no_limit = resource.getrlimit(resource.RLIMIT_AS)
        for layout in ("wide dense", "wide sparse"):
            X, y = LAYOUTS[layout](700)
            def labels():
                return fastsmo.solve(X, y, kernel="rbf", n_jobs=2).predict(X)
            expected = labels()
            for failures in itertools.count():
                with open("/proc/self/statm") as sizes:
                    used = int(sizes.read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + (failures + 1) * 2**18, no_limit[1]))
                try:
                    found = labels()
                    break
                except MemoryError:
                    pass
                finally:
                    resource.setrlimit(resource.RLIMIT_AS, no_limit)
            assert (found == expected).all()
            print(failures)
    """
    # One arena, and blocks that go back to the system when freed: no spare memory hides from the limit.
    failures = run_python(code, MALLOC_MMAP_THRESHOLD_="65536", MALLOC_ARENA_MAX="1").split()
    assert [int(count) > 5 for count in failures] == [True, True]
