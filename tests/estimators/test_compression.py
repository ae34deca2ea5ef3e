"""compress(): agreement is checked on new rows, against the original's own predictions."""

import pickle
import signal
import threading
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsmo
from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM, compress
from fastsmo._training.reduced_set import RIDGE, ReducedSet

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.uniform(0, 3, (2, 2000, 3))
SIGNAL = np.sin(2 * X[:, 0]) + X[:, 1] - 1.5 + 0.6 * RANDOM.normal(size=len(X))
TWO, FOUR = SIGNAL > 0, np.array([7, 2, 5, -1])[np.digitize(SIGNAL, [-0.8, 0, 0.8])]
RECIPES = {
    "two classes": (SVC(probability=True, random_state=0), TWO),
    "four classes": (SVC(probability=True, random_state=0), FOUR),
    "broken ties": (NuSVC(nu=0.7, break_ties=True), FOUR),
    "polynomial": (SVC(kernel="poly", degree=2, coef0=1), TWO),
    "sigmoid": (SVC(kernel="sigmoid", gamma=0.02), TWO),
    "chi2": (SVC(kernel="chi2", gamma=0.5), TWO),
    "linear": (SVC(kernel="linear"), FOUR),
    "regression": (SVR(), SIGNAL),
    "small targets": (NuSVR(C=1e-6), 1e-6 * SIGNAL),
    "one class": (OneClassSVM(nu=0.2), None),
}
pytestmark = pytest.mark.filterwarnings("error:compress found")


@cache
def both(name):
    model = RECIPES[name][0].fit(X, RECIPES[name][1])
    return model, compress(model, X)


def agreement(original, small, rows=NEW):
    expected, found = original.predict(rows), small.predict(rows)
    return r2_score(expected, found) if expected.dtype.kind == "f" else np.mean(expected == found)


@pytest.mark.parametrize("name", RECIPES)
def test_a_far_smaller_model_agrees_on_new_rows_and_is_an_ordinary_one(name, tmp_path):
    model, small = both(name)
    report = small.compression_
    assert type(small) is type(model) and small.get_params() == model.get_params()
    assert small.kkt_ is None and model.kkt_.ok and not hasattr(model, "compression_")
    assert (report.n_original, report.n_vectors, report.n_judged) == (len(model.support_), len(small.support_), 1000)
    assert 5 * report.n_vectors < report.n_original and report.agreement >= 0.995
    assert agreement(model, small) > 0.99

    method = "decision_function" if hasattr(small, "decision_function") else "predict"
    expected = getattr(small, method)(NEW[:50])
    fastsmo.save(small, tmp_path / "model")
    for copy in fastsmo.load(tmp_path / "model"), pickle.loads(pickle.dumps(small)):
        assert copy.compression_ == report
        assert_array_equal(getattr(copy, method)(NEW[:50]), expected)
    assert_allclose(getattr(small.to_sklearn(), method)(NEW[:50]), expected, atol=1e-8)
    if name not in ("chi2", "broken ties"):
        fastsmo.save_libsvm(small, tmp_path / "text")
        assert_allclose(getattr(fastsmo.load_libsvm(tmp_path / "text"), method)(NEW[:50]), expected, atol=1e-8)


@pytest.mark.parametrize("name", ["two classes", "four classes"])
def test_probabilities_are_kept(name):
    model, small = both(name)
    assert np.abs(small.predict_proba(NEW) - model.predict_proba(NEW)).mean() < 0.01


def test_nu_is_kept():
    model, small = both("broken ties")
    assert_array_equal(small.nu_, model.nu_, strict=True)


def test_a_linear_kernel_is_compressed_exactly():
    model, small = both("linear")
    assert len(small.support_) == 6
    assert_allclose(small.coef_, model.coef_, atol=1e-12)
    assert agreement(model, small) == 1


def test_weights_are_those_of_least_squares_before_and_after_pruning():
    model = SVR(gamma=2).fit(X[:200], SIGNAL[:200])
    rows, importance = NEW[:300], RANDOM.uniform(0.1, 1, (300, 1))
    targets = model.predict(rows)[:, None]
    vectors = ReducedSet(model._model, rows, np.zeros(300, np.intp), targets, importance, map)
    vectors.add(np.arange(10))
    vectors.add(np.arange(10, 24))

    def solve(centres):
        design, wanted = (np.sqrt(importance) * A for A in (rbf_kernel(rows, centres, 2), targets - model.intercept_))
        weights, error = np.linalg.lstsq(design, wanted[:, 0], rcond=None)[:2]
        return weights, error[0]

    last = vectors.model()
    for smaller in vectors.pruned(0.01, 8):
        assert_allclose(last.coef[0], solve(last.vectors)[0], atol=1e4 * RIDGE)
        least = min(solve(np.delete(last.vectors, k, axis=0))[1] for k in range(len(last.vectors)))
        assert solve(smaller.vectors)[1] == pytest.approx(least)
        last = smaller
    assert len(last.vectors) == 8


def test_a_budget_or_another_agreement():
    model, usual = both("two classes")
    few, more = (compress(model, X, n_vectors=budget) for budget in (3, 40))
    assert (len(few.support_), len(more.support_)) == (3, 40)
    assert few.compression_.agreement == pytest.approx(agreement(model, few), abs=0.04)
    assert agreement(model, few) < 0.99 < agreement(model, more)
    assert len(compress(model, X, agreement=0.9).support_) < len(usual.support_)
    assert_array_equal(compress(model, X, n_vectors=10**6).dual_coef_, model.dual_coef_)


def test_a_rare_label_is_not_dropped():
    rows = np.random.default_rng(1).normal(size=(12000, 2))
    model = SVC(C=10, class_weight={True: 30}).fit(rows, (rows[:, 0] > 3) | (np.arange(12000) % 150 == 0))
    rare = rows[model.predict(rows)]
    assert 10 < len(rare) < 0.01 * len(rows)
    assert compress(model, rows, agreement=0.985).predict(rare).mean() > 0.6


def test_where_nothing_much_smaller_agrees_it_says_so_and_loses_nothing():
    rows = np.random.default_rng(2).normal(size=(400, 30))
    model = SVC(C=10, gamma=0.1).fit(rows, np.arange(400) % 2)
    with pytest.warns(UserWarning, match="found no model with at most half of the 400 vectors"):
        same = compress(model, rows)
    assert_array_equal(same.decision_function(rows), model.decision_function(rows))
    assert same.compression_[:3] == (400, 400, 1) and not np.shares_memory(
        same.support_vectors_, model.support_vectors_
    )


@pytest.mark.filterwarnings("error")
def test_a_pipeline_or_a_search_takes_raw_rows():
    frame, new = (pd.DataFrame(rows * [1, 1e3, 1e6] + [0, 0, 1.7e9], columns=list("abc")) for rows in (X, NEW))
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {}, cv=2).fit(frame, TWO)
    before = pickle.dumps(search)
    small = compress(search, frame)
    assert agreement(search, small, new) > 0.99 and small[-1].compression_.n_vectors < 100
    assert pickle.dumps(search) == before and small[0] is not search.best_estimator_[0]
    assert not hasattr(small.fit(frame, TWO)[-1], "compression_") and small[-1].kkt_.ok


@pytest.mark.parametrize(("trained", "given"), [(sp.csr_array, np.float32), (np.float32, sp.csc_matrix)])
def test_the_vectors_stay_dense_or_sparse(trained, given):
    model = SVC().fit(trained(X), TWO)
    small = compress(model, given(NEW))
    assert type(small.support_vectors_) is type(model.support_vectors_) and agreement(model, small, X) > 0.99


def test_models_from_other_libraries(tmp_path):
    fastsmo.save_libsvm(SVC().fit(X, FOUR), tmp_path / "text")
    for model in fastsmo.load_libsvm(tmp_path / "text"), fastsmo.from_sklearn(svm.SVC().fit(X, TWO)):
        assert agreement(model, compress(model, X)) > 0.99


def test_the_result_does_not_depend_on_the_threads():
    model = pickle.loads(pickle.dumps(both("four classes")[0]))
    for n_jobs in 1, 3:
        assert_array_equal(compress(model.set_params(n_jobs=n_jobs), X).dual_coef_, both("four classes")[1].dual_coef_)


def test_progress(capsys):
    compress(both("regression")[0], X, verbose=False)
    assert capsys.readouterr().err == ""
    compress(both("regression")[0], X, verbose=True)
    assert "vectors, agreement 99." in capsys.readouterr().err


def test_ctrl_c_leaves_the_model_and_no_threads(monkeypatch):
    model = SVC(n_jobs=2).fit(X, FOUR)
    before, threads, blocks = pickle.dumps(model), set(threading.enumerate()), ReducedSet._blocks

    def interrupted(self):
        for k, block in enumerate(blocks(self)):
            if k == 2:
                signal.raise_signal(signal.SIGINT)
            yield block

    monkeypatch.setattr(ReducedSet, "_blocks", interrupted)
    with pytest.raises(KeyboardInterrupt):
        compress(model, X, verbose=False)
    assert pickle.dumps(model) == before and set(threading.enumerate()) <= threads


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("make", "rows", "options", "error", "cause"),
    [
        (SVC, X, {}, NotFittedError, "not fitted"),
        (lambda: svm.SVC().fit(X[:50], TWO[:50]), X, {}, TypeError, "from_sklearn"),
        (lambda: fastsmo.LinearSVC().fit(X, TWO), X, {}, TypeError, "no vectors"),
        (lambda: SVC(kernel=np.inner).fit(X[:50], TWO[:50]), X, {}, ValueError, "named kernel"),
        (lambda: both("regression")[0], X[:5], {}, ValueError, "5 rows"),
        (lambda: both("regression")[0], X[:, :2], {}, ValueError, "2 features"),
        (lambda: both("regression")[0], X * np.nan, {}, ValueError, "NaN"),
        (lambda: both("polynomial")[0], X * 1e100, {}, ValueError, "overflows"),
        (lambda: both("regression")[0], X, {"agreement": 99.5}, ValueError, "agreement must be"),
        (lambda: both("regression")[0], X, {"n_vectors": 0}, ValueError, "n_vectors must be"),
    ],
)
def test_bad_input_is_named(make, rows, options, error, cause):
    with pytest.raises(error, match=cause):
        compress(make(), rows, **options)
