"""A patched estimator is scikit-learn's, with our answer in it. The reference is the same class, unpatched."""

import pickle
import re
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import fastsmo

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter:FutureWarning")

SERVED, HANDED_BACK = "fastsmo ran the fit, and certified it", "scikit-learn ran the fit"
X, CLASSES = make_classification(150, 12, n_informative=6, n_classes=3, random_state=0)
TARGETS = np.sin(X[:, 0]) + X[:, 1] / 2
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(X))
LAYOUTS = {"dense": X, "full sparse": sp.csr_matrix(X), "sparse": sp.csr_array(np.where(X > 1.3, X, 0))}
TIGHT, LINEAR = {"tol": 1e-7}, {"tol": 1e-9, "max_iter": 1_000_000}
ESTIMATORS = [
    svm.SVC(class_weight="balanced", **TIGHT),
    svm.SVC(kernel="linear", C=0.1, class_weight={0: 3}, decision_function_shape="ovo", tol=1e-5),
    svm.SVC(kernel="poly", degree=2, coef0=1, gamma="auto", break_ties=True, **TIGHT),
    svm.NuSVC(class_weight={1: 2}, nu=0.7, **TIGHT),
    svm.SVR(epsilon=0.2, C=3, **TIGHT),
    svm.NuSVR(nu=0.3, gamma=0.1, **TIGHT),
    svm.OneClassSVM(nu=0.3, **TIGHT),
    svm.LinearSVC(C=0.1, class_weight={0: 0.5}, intercept_scaling=3, dual=True, **LINEAR),
    svm.LinearSVC(C=0.1, loss="hinge", fit_intercept=False, class_weight={2: 2}, **LINEAR),
    svm.LinearSVC(C=0.1, penalty="l1", class_weight={1: 2}, **LINEAR),
    svm.LinearSVC(C=0.1, multi_class="crammer_singer", class_weight={1: 2}, **LINEAR),
    svm.LinearSVR(C=0.1, epsilon=0.1, **LINEAR),
    svm.LinearSVR(loss="squared_epsilon_insensitive", dual=False, **LINEAR),
]


@contextmanager
def unpatched():
    fastsmo.unpatch_sklearn()
    yield
    fastsmo.patch_sklearn()


def outputs(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


def form(value):
    return type(value), getattr(value, "dtype", None), np.ndim(value)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_the_same_model_in_the_same_form_and_proven(log, estimator, layout):
    rows, y = LAYOUTS[layout], CLASSES if is_classifier(estimator) else TARGETS
    model = clone(estimator).fit(rows, y, sample_weight=WEIGHTS)
    assert SERVED in log()
    with unpatched():
        theirs = clone(estimator).fit(rows, y, sample_weight=WEIGHTS)
        assert_allclose(outputs(model, rows), outputs(theirs, rows), atol=2e-4)
    assert {name: form(value) for name, value in vars(model).items()} == {
        name: form(value) for name, value in vars(theirs).items()
    }
    assert fastsmo.audit(model, rows, y, sample_weight=WEIGHTS, tol=max(model.tol, 1e-6)).ok


def test_crammer_and_singers_loss_on_two_classes(log):
    estimator = svm.LinearSVC(C=0.1, multi_class="crammer_singer", **LINEAR)
    model = clone(estimator).fit(X, CLASSES > 0)
    assert SERVED in log()
    with unpatched():
        assert_allclose(outputs(model, X), outputs(estimator.fit(X, CLASSES > 0), X), atol=2e-4)


def test_it_meets_a_tol_that_libsvm_misses(log):
    assert fastsmo.audit(svm.SVC(C=100, tol=1e-10).fit(X, CLASSES), X, CLASSES, tol=1e-10).ok
    with unpatched():
        assert not fastsmo.audit(svm.SVC(C=100, tol=1e-10).fit(X, CLASSES), X, CLASSES, tol=1e-10).ok


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (svm.SVC(probability=True), CLASSES),
        (svm.SVC(probability=True, kernel="linear"), CLASSES > 0),
        (svm.NuSVC(kernel="sigmoid", gamma=0.01, decision_function_shape="ovo"), np.array(list("cab"))[CLASSES]),
        (svm.SVR(kernel="poly", coef0=1), TARGETS),
        (svm.OneClassSVM(), None),
    ],
)
def test_predictions_are_libsvms_for_a_model_that_it_fitted(log, estimator, y, sparse):
    container = sp.csr_matrix if sparse else np.asarray
    queries = container(np.random.default_rng(1).normal(size=(500, 12)) * (np.arange(12) < 11))
    methods = [name for name in ("predict", "decision_function", "predict_proba") if hasattr(estimator, name)]
    with unpatched():
        model = clone(estimator).fit(container(X), y)
        expected = [getattr(model, name)(queries) for name in methods]
    for name, theirs in zip(methods, expected, strict=True):
        ours = getattr(model, name)(queries)
        assert "fastsmo ran it" in log()
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert_allclose(ours, theirs, atol=1e-9) if ours.dtype.kind == "f" else assert_array_equal(ours, theirs)
    model.predict(queries[:1])
    assert "scikit-learn ran it" in log()


def test_a_prediction_reads_what_the_estimator_holds_now(log):
    model, queries = svm.SVR().fit(X, TARGETS), np.tile(X, (4, 1))
    before = model.predict(queries)
    model._intercept_ += 1
    assert_allclose(model.predict(queries), before + 1)
    model.support_vectors_[0, 0] = np.nan
    assert np.isnan(model.predict(queries)).all()
    assert "fastsmo refuses it" in log()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.sampled_from(["linear", "rbf", "poly"]), st.integers(2, 4), st.floats(0.1, 1))
def test_any_fit_with_some_zero_weights_is_proven(seed, kernel, n_classes, density):
    random = np.random.default_rng(seed)
    rows = sp.csr_matrix(random.normal(size=(40, 9)) * (random.random((40, 9)) < density))
    y, weights = np.arange(40) % n_classes, np.where(np.arange(40) < 4, 1.0, random.integers(3, size=40))
    fastsmo.patch_sklearn()
    model = svm.SVC(kernel=kernel).fit(rows, y, weights)
    assert fastsmo.audit(model, rows, y, sample_weight=weights).ok
    assert_array_equal(model.support_vectors_.toarray(), rows[model.support_].toarray())


@pytest.mark.parametrize("kernel", ["precomputed", lambda A, B: A @ B.T])
def test_given_kernels(log, kernel):
    rows = X @ X.T if kernel == "precomputed" else X
    model = svm.SVC(kernel=kernel, **TIGHT).fit(rows, CLASSES)
    assert SERVED in log()
    with unpatched():
        theirs = svm.SVC(kernel="linear", **TIGHT).fit(X, CLASSES)
    assert_allclose(model.decision_function(rows), theirs.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("rows", [X, sp.csr_matrix(X)])
def test_a_model_with_no_support_vectors(log, rows):
    model = svm.SVR(epsilon=100).fit(rows, TARGETS)
    assert SERVED in log() and not len(model.support_)
    assert_allclose(model.predict(rows), (TARGETS.min() + TARGETS.max()) / 2)


def test_a_raw_table_with_column_names(log):
    table, y = load_breast_cancer(return_X_y=True, as_frame=True)
    y = y.map({0: "malignant", 1: "benign"})
    for estimator in (svm.SVC(kernel="linear"), svm.LinearSVC()):
        model = estimator.fit(table, y)
        assert SERVED in log() and fastsmo.audit(model, table, y).ok and model.score(table, y) > 0.95
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(pd.DataFrame(table.to_numpy(), columns=table.columns[::-1]))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("name", "y"), [("SVC", CLASSES), ("SVC", CLASSES > 0), ("NuSVC", CLASSES), ("SVR", TARGETS), ("NuSVR", TARGETS)]
)
def test_a_linear_kernel_on_unix_times_is_proven_and_predicts_without_us(log, name, y, sparse):
    rows = np.column_stack([X, 1.7e9 + np.random.default_rng(0).uniform(0, 3e7, len(X))])
    rows = sp.csr_matrix(np.hstack([rows, np.zeros((len(X), 50))])) if sparse else rows
    ours = getattr(fastsmo, name)(kernel="linear").fit(rows, y)
    model = getattr(svm, name)(kernel="linear").fit(rows, y)
    assert re.search(f"{SERVED}.*\n.*holds w too", log())
    assert set(model.support_) == set(ours.support_)
    assert_allclose(outputs(model, rows), outputs(ours, rows), atol=1e-9)
    with unpatched():
        assert_allclose(outputs(model, rows), outputs(ours, rows), atol=1e-9)
    assert fastsmo.audit(model, rows, y).ok
    model.support_vectors_[np.flatnonzero(abs(sp.csr_array(model.dual_coef_)).toarray()[0] == 1)[0], 0] *= 1.5
    assert not fastsmo.audit(model, rows, y).ok


def test_random_state_fixes_the_probabilities(log):
    first, again, other = (
        svm.SVC(probability=True, random_state=seed).fit(X, CLASSES).predict_proba(X) for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert 0 < np.abs(first - other).mean() < 0.05


def test_a_pickle_needs_no_fastsmo(log, run_python, tmp_path):
    cases = [(clone(one).fit(X, CLASSES if is_classifier(one) else TARGETS), X) for one in ESTIMATORS]
    cases += [(svm.SVC(probability=True).fit(rows, CLASSES), rows) for rows in LAYOUTS.values()]
    stored = pickle.dumps([(model, rows, outputs(model, rows)) for model, rows in cases])
    assert b"fastsmo" not in stored
    (tmp_path / "models").write_bytes(stored)
    run_python("""
        import pickle, sys
        from numpy.testing import assert_allclose
        sys.modules["fastsmo"] = None
        for model, X, expected in pickle.load(open("models", "rb")):
            assert_allclose(getattr(model, "decision_function", model.predict)(X), expected, atol=1e-9)
    """)


def outcome(estimator, *arguments):
    """The model's numbers or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = clone(estimator).fit(*arguments)
            result = model.intercept_.tolist(), np.ravel(model.n_iter_).tolist()
        except ValueError as error:
            result = type(error), str(error)
    return result, [(warning.category, str(warning.message)) for warning in caught]


SOME_NEGATIVE = np.where(np.arange(len(X)) % 9, 1.0, -1.0)
OVERLAPPING = np.tile([[0.0], [0], [1], [1]], (10, 1)), np.tile([0, 1], 20)
MOSTLY_OVERLAPPING = np.repeat([[0.0], [1]], 20, axis=0), np.repeat([0, 1, 0, 1], [13, 7, 7, 13])


@pytest.mark.parametrize(
    ("estimator", "arguments", "reason"),
    [
        (svm.SVC(max_iter=5), (X, CLASSES), "max_iter=5"),
        (svm.SVR(max_iter=5), (LAYOUTS["sparse"], TARGETS), "max_iter=5"),
        (svm.LinearSVC(max_iter=1, loss="hinge", random_state=0), (X, CLASSES), "max_iter=1"),
        (svm.LinearSVR(max_iter=0, random_state=0), (X, TARGETS), "max_iter=0"),
        (svm.SVC(), (X, CLASSES, SOME_NEGATIVE), "negative weights"),
        (svm.LinearSVR(epsilon=-1, random_state=0), (X, TARGETS), "epsilon"),
        (svm.NuSVC(nu=0.9), (X, np.arange(len(X)) < 10), "nu"),
        (svm.NuSVC(nu=0.2), MOSTLY_OVERLAPPING, "leaves no margin"),
        (svm.SVC(C=np.inf, max_iter=100), OVERLAPPING, ""),
    ],
)
def test_what_we_cannot_serve_gets_scikit_learns_own_result(log, estimator, arguments, reason):
    ours = outcome(estimator, *arguments)
    assert re.search(f"{HANDED_BACK}, as .*{reason}", log())
    with unpatched():
        assert ours == outcome(estimator, *arguments)


def test_a_max_iter_that_is_not_reached_is_served(log):
    model = svm.SVC(max_iter=10_000).fit(X, CLASSES)
    assert SERVED in log() and 0 < model.n_iter_.max() < 10_000


@pytest.mark.parametrize(
    ("estimator", "arguments"),
    [
        (svm.SVC(C=-1), (X, CLASSES)),
        (svm.SVC(kernel="laplacian"), (X, CLASSES)),
        (svm.SVC(), (X * np.nan, CLASSES)),
        (svm.SVC(), (X, TARGETS)),
        (svm.SVR(), (X, TARGETS[1:])),
        (svm.SVC(), (X, CLASSES, np.zeros(len(X)))),
        (svm.LinearSVC(loss="hinge", dual=False), (X, CLASSES)),
    ],
)
def test_errors_are_scikit_learns(log, estimator, arguments):
    ours = outcome(estimator, *arguments)
    assert issubclass(ours[0][0], ValueError)
    with unpatched():
        assert ours == outcome(estimator, *arguments)


def test_an_impossible_hard_margin_raises_where_libsvm_would_hang(log):
    with pytest.raises(fastsmo.NotSeparableError):
        svm.SVC(C=np.inf).fit(*OVERLAPPING)


def test_a_fit_that_float64_cannot_prove_says_so(log):
    with pytest.warns(ConvergenceWarning) as caught:
        model = svm.SVC(tol=1e-30).fit(X, CLASSES)
    assert model.fit_status_ == 1 and "fastsmo ran the fit, and stopped short" in log()
    assert "float64" in str(caught[0].message) or "rounding" in str(caught[0].message)


def test_logistic_regression_is_left_alone(log):
    estimator = LogisticRegression(solver="liblinear", random_state=0)
    coef = clone(estimator).fit(X, CLASSES > 0).coef_
    assert not log()
    with unpatched():
        assert_array_equal(coef, estimator.fit(X, CLASSES > 0).coef_)
