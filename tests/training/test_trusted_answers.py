"""Answers that are easy to get wrong while every fit is optimal, and fits that must end with a usable model."""

import warnings
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram, violation
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

import fastsmo
from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastsmo._training.solutions import Solutions

MODELS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
every_container = pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
CANCER, BENIGN = load_breast_cancer(return_X_y=True)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@every_container
@pytest.mark.parametrize(
    ("model", "prepare", "scikit_learns"),
    [
        (SVC(gamma="auto"), np.asarray, 0.67),
        (SVC(gamma=1), scale, 0.52),
        (SVC(C=1e-3, class_weight="balanced"), scale, 0.67),
        (SVC(C=1e-3), scale, 0.17),
        (SVC(C=1e-7, kernel="linear"), np.asarray, 0.28),
        (NuSVC(nu=0.3, gamma="auto"), np.asarray, 0.66),
        (NuSVC(nu=0.3, gamma=1), scale, 0.48),
    ],
)
def test_probabilities_where_decision_values_barely_vary(model, prepare, scikit_learns, container):
    X = container(prepare(CANCER))
    for seed in range(2):
        model.set_params(probability=True, random_state=seed).fit(X[::2], BENIGN[::2])
        assert log_loss(BENIGN[1::2], model.predict_proba(X[1::2])) < scikit_learns + 0.1


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "precomputed"])
@pytest.mark.parametrize(("distinct", "copies", "width"), [(50, 1, 200), (1, 5, 3), (7, 10, 3), (200, 1, 2)])
def test_at_most_nu_of_the_training_rows_are_outliers(kernel, distinct, copies, width):
    X = np.random.default_rng(0).normal(size=(distinct, width)).repeat(copies, axis=0)
    X = gram(X, gamma=1 / width) if kernel == "precomputed" else X
    for rows in X, X.astype(np.float32), X if kernel == "precomputed" else sp.csr_matrix(X):
        for nu in 0.05, 0.5:
            model = OneClassSVM(kernel=kernel, nu=nu).fit(rows)
            assert np.mean(model.predict(rows) < 0) <= nu
            assert violation(model, rows) <= 1e-3


@every_container
@pytest.mark.parametrize("model", [SVC(), SVC(C=100), SVR(), SVR(epsilon=0)], ids=str)
def test_rare_positives_make_few_support_vectors(model, container):
    """w is 0, so every negative row lies on the margin, and any of them could be a support vector."""
    X, y = np.random.default_rng(0).normal(size=(20_000, 10)), np.arange(20_000) < 20
    model.set_params(kernel="linear").fit(container(X), y)
    assert model.kkt_.ok and len(model.support_) < 200


@every_container
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("first_day", [0, 20240101])
@pytest.mark.parametrize("cls", MODELS)
def test_an_exported_model_agrees(cls, first_day, kernel, container):
    X, y = blobs(150)
    X = container(np.c_[X, first_day + np.random.default_rng(0).integers(28, size=150)])
    model = cls(kernel=kernel, gamma=0.1).fit(X, y)
    rounding = 1e-15 * np.abs(model.intercept_).max()
    assert_allclose(values(model.to_sklearn(), X), values(model, X), rtol=1e-9, atol=1e-2 + rounding)


@every_container
def test_a_thin_hard_margin_among_unscaled_features(container):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit = fastsmo.solve(container(CANCER), BENIGN, C=np.inf)
    assert fit.status in ("optimal", "stalled")
    assert_array_equal(fit.predict(CANCER), BENIGN)
    assert fit.margin == pytest.approx(4.137e-5, rel=0.01)


@every_container
@pytest.mark.parametrize("cls", [NuSVC, OneClassSVM])
def test_a_time_limit_too_short_for_any_proof(cls, container):
    """The start has 100,000 support vectors, so its sums would take 2e10 kernel values."""
    X, y = blobs(200_000, gap=3)
    with pytest.warns(ConvergenceWarning) as caught:
        model = cls(max_time=0.01, n_jobs=1).fit(container(X), y)
    assert any("violation unknown" in str(warning.message) for warning in caught)
    assert model.fit_status_ == 1 and not model.kkt_.ok and np.isnan(model.kkt_.violation)
    assert "unknown" in repr(model.kkt_)
    labels = model.predict(X[:200])
    assert np.mean(labels == y[:200]) > 0.8 if cls is NuSVC else 0.3 < np.mean(labels < 0) < 0.7


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_after_a_time_limit_score_only_a_few_rows(classes):
    X, y = blobs(60_000, classes=classes, gap=3)
    with patch.object(Solutions, "held_out", autospec=True, side_effect=Solutions.held_out) as scoring:
        model = NuSVC(max_time=0.001, probability=True, random_state=0, n_jobs=1).fit(X, y)
    assert 0 < sum(len(call.args[1]) for call in scoring.call_args_list) < 1000
    assert log_loss(y[:300], model.predict_proba(X[:300])) < 0.7 * np.log(classes)


@every_container
@pytest.mark.parametrize("classes", [2, 4])
def test_linear_probabilities_are_those_of_the_same_kernel_precomputed(classes, container):
    """The folds of a linear kernel are scored through w, and any other's through kernel values."""
    X, y = blobs(200, classes=classes)
    model, dated = SVC(probability=True, random_state=0, tol=1e-6), container(np.c_[X, np.full(200, 2e7)])
    expected = model.set_params(kernel="precomputed").fit(X @ X.T, y).predict_proba(X @ X.T)
    assert_allclose(model.set_params(kernel="linear").fit(dated, y).predict_proba(dated), expected, atol=1e-4)
