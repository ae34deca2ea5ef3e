"""fastsmo.sharing(): what is reused, that it changes no answer, and that its memory is bounded and returned."""

import _thread
import os
import pickle
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import reference
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import sparse_rows
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import fastsmo
from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM, sharing
from fastsmo._kernels import expanded, scope, store, tables

N = 300
RANDOM = np.random.default_rng(0)
DENSE, Y = reference.blobs(N, 200, classes=3, gap=3)
LAYOUTS = {
    "dense": DENSE,
    "far": DENSE + 1e6,
    "single": DENSE.astype(np.float32),
    "mostly zero": DENSE.repeat(4, axis=1) * (RANDOM.random((N, 800)) < 0.2),
    "sparse": sparse_rows(N, 3000, 60)[0],
}


REPAYS = store._repays


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    """These rows are too few and narrow to repay a table soon, so keep any that come back."""
    monkeypatch.setattr(store, "_repays", lambda history, values, cycles: history.work > 0)


@pytest.fixture
def computed(monkeypatch):
    """The number of rows of each strip that a table computes."""
    strips = []

    def fill_strip(rows, values, first, last, team, fill=tables.fill_strip):
        fill(rows, values, first, last, team)
        strips.append(last - first)

    monkeypatch.setattr(tables, "fill_strip", fill_strip)
    return strips


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def fit_twice(X, y=Y):
    """The second fit makes a table."""
    return [SVC().fit(X, y) for _ in range(2)][1]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_folds_in_any_order_compute_each_row_once_and_match_lone_fits(kind, layout, computed, monkeypatch):
    X, read = LAYOUTS[layout], []
    monkeypatch.setattr(expanded, "table_sums", lambda *given, sums=expanded.table_sums: read.append(1) or sums(*given))
    folds = [RANDOM.permutation(N)[:240] for _ in range(3)]
    with sharing():
        inside = [kind(tol=1e-8).fit(X[rows], Y[rows]) for rows in folds]
        found = [(outputs(model, X), model.predict(X)) for model in inside]
    assert sum(computed) == N and len(read) >= 4
    for rows, model, (values, predictions) in zip(folds, inside, found, strict=True):
        assert model.kkt_.ok
        assert_allclose(values, outputs(model, X), atol=1e-10)
        assert_allclose(predictions, model.predict(X), atol=1e-10)
        assert_allclose(values, outputs(clone(model).fit(X[rows], Y[rows]), X), atol=1e-5)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["rbf", "poly", "linear", "laplacian", "chi2", "intersection", "cosine"]), st.integers(0, 999))
def test_any_run_of_fits_is_certified_against_the_plain_formula(kernel, seed):
    random = np.random.default_rng(seed)
    X = np.abs(DENSE[:, :130]).repeat(2, axis=1) / 16
    X = sp.csr_matrix(X) if random.random() < 0.3 else X
    with sharing(cache_size=random.choice([1.5, 100])):
        for _ in range(3):
            rows, weights = random.choice(N, 220), random.integers(3, size=220)  # with repeats, and weights of zero
            model = SVC(kernel=kernel, C=10 ** random.uniform(-2, 2), gamma=10 ** random.uniform(-2, 0))
            model.fit(X[rows], Y[rows], weights)
            assert model.kkt_.ok and fastsmo.audit(model, X[rows], Y[rows], sample_weight=weights).ok


@pytest.mark.parametrize("X", [DENSE, np.tile(DENSE, 10), sp.csr_matrix(DENSE)], ids=["short", "long", "sparse"])
def test_an_array_that_is_changed_in_place_is_not_served_stale_values(X, computed):
    X = X.copy()
    with sharing():
        model = fit_twice(X)
        outputs(model, X)
        X[:5, -1] = 40.0  # where no glance at a long row falls
        changed, values = SVC().fit(X, Y), outputs(model, X)
    assert sum(computed) == N + 5
    assert reference.violation(changed, X, Y) <= 1e-3
    assert_allclose(values, outputs(model, X), atol=1e-10)


def test_equal_hashes_are_not_taken_for_equal_rows(monkeypatch):
    hashes = np.arange(1, N + 1, dtype=np.uint64)
    monkeypatch.setattr(tables, "row_hashes", lambda X, team, glance=False: hashes[: X.shape[0]])
    with sharing():
        fit_twice(DENSE)
        assert reference.violation(SVC().fit(DENSE[::-1], Y), DENSE[::-1], Y) <= 1e-3


def test_a_gamma_too_large_for_a_table_of_overlaps_goes_without():
    X = DENSE * 1e-3 + 1e3 * (np.arange(N) % 2)[:, None]
    with sharing():
        fit_twice(X)
        model = SVC(gamma=1e3).fit(X, Y)
        values = [outputs(model, X) for _ in range(2)][1]
    assert_allclose(values, outputs(SVC(gamma=1e3).fit(X, Y), X), atol=1e-9)


def test_bad_queries_get_their_usual_error():
    queries = DENSE.copy()
    queries[3, 3] = np.nan
    with sharing():
        model = fit_twice(DENSE)
        for method in (model.predict, model.decision_function, model.predict):
            with pytest.raises(ValueError, match="NaN"):
                method(queries)
        assert reference.violation(SVC().fit(DENSE, Y), DENSE, Y) <= 1e-3


def test_fits_with_nothing_to_share_keep_nothing_and_give_the_same_bits(computed):
    with sharing():
        inside = [SVC().fit(DENSE + k, Y) for k in range(3)]
    assert not computed
    assert np.array_equal(inside[2].dual_coef_, SVC().fit(DENSE + 2, Y).dual_coef_)


@pytest.mark.parametrize(("gap", "width", "keeps"), [(0, 600, True), (30, 130, False)])
def test_a_table_is_made_only_where_it_repays_its_cost(gap, width, keeps, computed, monkeypatch):
    monkeypatch.setattr(store, "_repays", REPAYS)
    X, y = reference.blobs(1000, width, gap=gap)
    with sharing():
        fit_twice(X, y)
    assert sum(computed) == 1000 * keeps


def test_folds_that_take_turns_do_not_drop_each_others_tables(computed):
    with sharing(cache_size=2.1 * tables.table_bytes(round(N * store.LEAST_ROOM), 1600) / 2**20):
        for _ in range(4):
            for k in range(3):
                SVC().fit(DENSE + k, Y)
        assert sum(computed) == 2 * N
        for _ in range(3):
            SVC().fit(DENSE + 2, Y)
        assert sum(computed) == 3 * N


@pytest.mark.parametrize("estimator", [SVC(C=30), SVR(C=10), NuSVC(nu=0.6), NuSVR(C=10)], ids=repr)
def test_the_same_problem_in_another_order_starts_from_its_answer(estimator):
    X, y = reference.blobs(600, gap=1)
    order, other = RANDOM.permutation(600), np.where(np.arange(600) == 5, 1 - y, y)
    estimator.set_params(tol=1e-6)
    cold = clone(estimator).fit(X, other).n_iter_
    with sharing():
        clone(estimator).fit(X, y)
        assert np.sum(clone(estimator).fit(X[order], y[order]).n_iter_) == 0
        assert clone(estimator).fit(X, other).n_iter_ == cold  # one label differs, so nothing is carried over


def test_an_indefinite_kernel_starts_cold():
    X, y = reference.blobs(600, gap=1)
    with sharing():
        models = [SVC(kernel="sigmoid", C=C).fit(X, y) for C in (10, 30)]
    assert np.array_equal(models[1].dual_coef_, SVC(kernel="sigmoid", C=30).fit(X, y).dual_coef_)


@pytest.mark.parametrize("ending", [None, ZeroDivisionError, KeyboardInterrupt])
def test_memory_is_bounded_and_returned(ending):
    SVC().fit(DENSE, Y)
    tracemalloc.start()
    try:
        with pytest.raises(ending or StopIteration), sharing(cache_size=4):
            for k in range(6):
                fit_twice(DENSE + k)
            held = tracemalloc.get_traced_memory()[0]
            raise ending or StopIteration
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 3 * 2**20 < held < 4 * 2**20 + store.SLOTS * store.NOTE.itemsize and left < 2**18


def test_ctrl_c_while_a_table_is_computed_leaves_it_usable(monkeypatch):
    with sharing():
        SVC().fit(DENSE, Y)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(tables, "fill_strip", lambda *_: _thread.interrupt_main() or time.sleep(1))
            SVC().fit(DENSE, Y)
        assert reference.violation(SVC().fit(DENSE, Y), DENSE, Y) <= 1e-3


def test_scopes_nest_and_share_the_smallest_store(computed):
    with sharing():
        with sharing(cache_size=2000):
            fit_twice(DENSE)
            assert scope.current_store().size == 2000 * 2**20
            with sharing(cache_size=3000):
                assert scope.current_store().size == 2000 * 2**20
        fit_twice(DENSE)
    assert sum(computed) == N and scope.current_store() is None


@pytest.mark.parametrize("cache_size", [0, -1, np.nan, "big"])
def test_a_bad_cache_size_is_refused(cache_size):
    with pytest.raises(ValueError, match="cache_size"), sharing(cache_size):
        pass
    assert scope.current_store() is None


def test_threads_share_one_table(computed):
    def fit(rows):
        return reference.violation(SVC().fit(DENSE[rows], Y[rows]), DENSE[rows], Y[rows])

    with sharing(), ThreadPoolExecutor(4) as pool:
        assert max(pool.map(fit, [RANDOM.permutation(N)[:220] for _ in range(12)])) <= 1e-3
    assert N <= sum(computed) < 2 * N  # a table that grows may repeat the strips in hand


def tables_held(*_):
    return len(scope.current_store()._tables) if scope.current_store() else -1


def test_joblib_is_asked_for_threads_unless_it_was_configured():
    with sharing():
        assert joblib.Parallel(2)(joblib.delayed(os.getpid)() for _ in range(2)) == [os.getpid()] * 2
    with joblib.parallel_config(n_jobs=2), sharing():
        assert joblib.effective_n_jobs(None) == 2


def test_worker_processes_keep_stores_of_their_own_for_a_while(run_python):
    code = """
        import time, joblib, reference, fastsmo
        from sklearn.model_selection import cross_val_score

        def tables_held(*_):
            from fastsmo._kernels.scope import current_store
            return len(current_store()._tables) if current_store() else -1

        X, y = reference.blobs(300, 200)
        with fastsmo.sharing(), joblib.parallel_config(backend="loky"):
            print(cross_val_score(fastsmo.SVC(), X, y, cv=8, scoring=tables_held, n_jobs=2).max())
        while max(joblib.Parallel(2)(joblib.delayed(tables_held)() for _ in range(8))) >= 0:
            time.sleep(0.3)
    """
    assert float(run_python(code)) == 1


def test_dask_workers_keep_stores_of_their_own():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
        sharing(),
    ):
        assert cross_val_score(SVC(), DENSE, Y, scoring=tables_held).max() == 1 > tables_held()


def test_pickles_know_nothing_of_the_scope():
    model = SVC().fit(DENSE, Y)
    with sharing():
        inside = pickle.dumps([SVC(), model])
    assert inside == pickle.dumps([SVC(), model])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_the_store_is_locked_fits(run_python):
    code = """
        import os, signal, reference, fastsmo
        from fastsmo._kernels import scope

        X, y = reference.blobs(300, 200)
        with fastsmo.sharing(), scope._lock, scope.current_store()._lock:
            if not (child := os.fork()):
                signal.alarm(60)
                certified = [fastsmo.SVC().fit(X, y).kkt_.ok for _ in range(2)]
                os._exit(int(not (all(certified) and scope.current_store()._tables)))
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code).strip() == "0"
