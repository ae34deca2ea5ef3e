"""Large problems on a device: few trips, and sums whose error bounds survive them. The device is in this process."""

import signal
import tracemalloc
import warnings

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import fastsmo
from fastsmo._checks.settings import make_settings
from fastsmo._engine._gram import multiply
from fastsmo._engine._remote import RunningProduct
from fastsmo._kernels import backends
from fastsmo._kernels.data import prepare
from fastsmo._kernels.kernels import RBF
from fastsmo._training import trips

local_device = reference.from_sweep("sweep_device").local_device

X, LABELS = reference.blobs(900, d=6)
TARGETS = np.sin(X[:, 0]) + X[:, 1] / 2
WEIGHTS = np.random.default_rng(0).lognormal(size=len(X)) * (np.arange(len(X)) % 11 > 0)
KINDS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def as_for_dask():
    """With the cluster's own thresholds."""
    return local_device(backends.DEVICES["dask"][1], trips.LOCAL_PER_ROOT)


def two_gaussians(rows):
    X, y = np.random.default_rng(0).standard_normal((rows, 40), np.float32), np.arange(rows) % 2
    X[:, 0] += 3.6 * y
    return X, y


@pytest.mark.parametrize("skew", [0, 0.02])
@pytest.mark.parametrize("kind", KINDS)
def test_each_model_is_optimal_though_the_device_errs_as_it_says_it_may(kind, skew):
    y = TARGETS if "R" in kind else LABELS
    with local_device(skew=skew) as visits:
        model = getattr(fastsmo, kind)(device="dask").fit(X, y, WEIGHTS)
    assert len(visits) > 3
    assert model.kkt_.ok and reference.violation(model, X, y, WEIGHTS) <= model.tol


@pytest.mark.parametrize(
    "rows", [sp.csr_matrix(X * (X > 0)), X + 1e6, X * 10.0 ** np.arange(6), X[np.arange(900) % 800]]
)
def test_sparse_raw_and_duplicate_rows(rows):
    with local_device() as visits:
        model = fastsmo.SVC(C=10, device="dask").fit(rows, LABELS)
    assert visits and model.kkt_.ok and reference.violation(model, rows, LABELS) <= model.tol


@pytest.mark.parametrize("skew", [0, 0.02])
def test_remembered_sums_lie_within_their_bounds(skew):
    random, every_row = np.random.default_rng(0), np.arange(len(X))
    settings = make_settings(tol=1e-3, cache_size=1, max_iter=-1, max_time=None, n_jobs=1, device="dask")
    with local_device(skew=skew) as visits, prepare(X, RBF(0.2), settings) as data:
        product = RunningProduct(data.gram(), settings.team(), np.inf)
        beta, sums = np.zeros(len(X)), np.zeros(len(X))
        for factor in (1, 30, 0.5):
            ids, changes = random.permutation(len(X))[:300], random.uniform(0, 1, 300)
            beta[ids] += changes
            product.add(every_row, ids, changes, sums)
            beta *= factor
            product.scale(factor, sums)
        known = product.remembered(every_row, beta, sums)
        beta[:5] += 0.01
        ids = np.flatnonzero(beta)
        found, bounds = multiply(known, every_row, ids, beta[ids], settings.team(), "single")
    assert visits[-1].terms == 5
    errors = np.abs(found - reference.gram(X, gamma=0.2) @ beta)
    assert (errors <= bounds).all() and bounds.max() < (1e-4 + 10 * skew) * beta.sum()


def test_a_large_fit_takes_few_trips_and_proves_few_rows_again():
    X, y = two_gaussians(40_000)
    with as_for_dask() as visits:
        model = fastsmo.SVC(gamma="auto", device="dask").fit(X, y)
    assert 3 < len(visits) <= 15
    assert max(visit.rows for visit in visits if visit.in_float64) < len(X) / 4
    assert model.kkt_.ok and fastsmo.audit(model.set_params(device="cpu"), X, y).ok


def test_many_small_class_pairs_stay_on_the_cpu():
    X, y = two_gaussians(60_000)[0][:, :20], np.arange(60_000) % 30
    X[:, :2] += 20 * np.c_[y // 6, y % 6]
    assert backends.repays_training("dask", len(X) ** 2)
    with as_for_dask() as visits:
        model = fastsmo.SVC(device="dask").fit(X, y)
    assert not visits
    assert_array_equal(model.dual_coef_, fastsmo.SVC().fit(X, y).dual_coef_)


def test_only_the_pairs_of_a_large_class_go_to_the_device():
    X, y = reference.blobs(1200, d=6, classes=4)
    y[200:] = 0
    X[200:] = X[y == 0][:50].mean(axis=0) + np.random.default_rng(1).normal(size=(1000, 6))
    with local_device(least_cycles=1000) as visits:
        model = fastsmo.SVC(device="dask").fit(X, y)
    assert visits and model.kkt_.ok and reference.violation(model, X, y) <= model.tol


def test_a_path_of_C_and_a_warm_start():
    grid = {"C": [0.1, 1, 10]}
    with local_device() as visits:
        found = fastsmo.GridSearchCV(fastsmo.SVR(device="dask"), grid, cv=2, n_jobs=1).fit(X, TARGETS)
        model = fastsmo.SVC(device="dask", warm_start=True).fit(X, LABELS)
        model.set_params(C=0.3).fit(X[50:], LABELS[50:])
    expected = fastsmo.GridSearchCV(fastsmo.SVR(), grid, cv=2).fit(X, TARGETS)
    assert visits
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], atol=1e-3)
    assert model.kkt_.ok and reference.violation(model, X[50:], LABELS[50:]) <= model.tol


def test_max_iter_counts_the_steps_of_every_trip():
    with local_device(), pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fastsmo.SVC(device="dask", max_iter=120).fit(X, LABELS)
    assert model.n_iter_[0] == 120 and not model.kkt_.ok
    assert model.kkt_.violation == pytest.approx(reference.violation(model, X, LABELS), rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_deadline_that_has_passed_leaves_a_usable_model(kind):
    y = TARGETS if "R" in kind else LABELS
    with local_device(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = getattr(fastsmo, kind)(device="dask", max_time=1e-9).fit(X, y)
    assert not model.kkt_.ok and np.isfinite(model.predict(X)).all()


def test_ctrl_c_in_a_subproblem(monkeypatch):
    solve = trips.solve_batch
    monkeypatch.setattr(
        trips, "solve_batch", lambda *arguments: signal.raise_signal(signal.SIGINT) or solve(*arguments)
    )
    model = fastsmo.SVC(device="dask")
    with local_device(), pytest.raises(KeyboardInterrupt):
        model.fit(X, LABELS)
    assert not hasattr(model, "support_")


def test_the_search_s_arrays_grow_no_faster_than_the_rows():
    peaks = []
    for rows in (4000, 16_000):
        X, y = two_gaussians(rows)
        with local_device(local_per_root=10):
            tracemalloc.start()
            fastsmo.SVC(gamma="auto", device="dask").fit(X, y)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 4.5 * peaks[0]
