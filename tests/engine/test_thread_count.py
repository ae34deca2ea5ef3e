"""Results are the same to the bit on any number of threads."""

import sys

import numpy as np
import pytest
from layouts import LAYOUTS
from reference import dense
from sklearn.base import clone

from fastsmo import SVC, SVR, NuSVC, OneClassSVM

CASES = {
    **{layout: (SVC(C=3), layout, 2) for layout in LAYOUTS},
    "small cache": (SVC(C=3, cache_size=1), "wide dense", 2),
    "float64": (SVC(tol=1e-9), "narrow dense", 2),
    "few large pairs": (SVC(), "wide dense", 3),
    "many classes": (SVC(), "narrow dense", 8),
    "many wide classes": (SVC(), "wide dense", 8),
    "linear": (SVC(kernel="linear"), "narrow dense", 2),
    "wide linear": (SVC(kernel="linear", C=0.01), "wide dense", 2),
    "sparse linear": (SVC(kernel="linear", C=0.1), "wide sparse", 2),
    "nu": (NuSVC(kernel="poly"), "narrow sparse", 2),
    "regression": (SVR(), "narrow dense", 5),
    "one class": (OneClassSVM(), "narrow dense", 2),
}


@pytest.mark.parametrize("case", CASES)
def test_same_bits_for_any_n_jobs(case):
    estimator, layout, classes = CASES[case]
    X, y = LAYOUTS[layout](2000, classes)

    def results(n_jobs):
        model = clone(estimator).set_params(n_jobs=n_jobs).fit(X, y)
        values = getattr(model, "decision_function", model.predict)(X)
        report = model.kkt_.violation, model.kkt_.dual_objective
        return model.support_, dense(model.dual_coef_), model.intercept_, model.n_iter_, report, values

    alone = results(1)
    for n_jobs in (2, 3):
        for expected, found in zip(alone, results(n_jobs), strict=True):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_problems_of_that_size_do_start_threads(run_python):
    started = run_python("""
        import os, fastsmo, reference
        for n_jobs in (1, 3):
            before = len(os.listdir("/proc/self/task"))
            fastsmo.solve(*reference.blobs(2000, 5), kernel="rbf", n_jobs=n_jobs)
            print(len(os.listdir("/proc/self/task")) - before)
    """)
    assert started.split() == ["0", "2"]
