"""audit on scikit-learn's models, on ours, and on spoilt ones."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from sklearn import svm
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import fastsmo
from fastsmo import audit

KINDS = {
    "SVC": {"C": 0.7, "class_weight": {0: 1.3}},
    "NuSVC": {"nu": 0.83},
    "SVR": {"C": 0.7, "epsilon": 0.2},
    "NuSVR": {"C": 0.7, "nu": 0.4},
    "OneClassSVM": {"nu": 0.3},
}
PUBLIC = "support_ support_vectors_ dual_coef_ intercept_ classes_ class_weight_ kernel gamma C nu epsilon".split()  # noqa: SIM905


def data(kind, classes=3):
    X, y = reference.blobs(120, classes=classes)
    return X, y + np.sin(X[:, 0]) if "SVR" in kind else y


def bare(model):
    """Only the public attributes, as a third library might offer them."""
    return SimpleNamespace(**{name: deepcopy(getattr(model, name)) for name in PUBLIC if hasattr(model, name)})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("library", [svm, fastsmo])
@pytest.mark.parametrize("form", ["dense", "two classes", "sparse", "linear", "precomputed", "function", "weights"])
def test_a_good_fit_passes_and_an_unfinished_one_fails(kind, library, form):
    X, y = data(kind, 2 if form == "two classes" else 3)
    kernel = {"linear": "linear", "precomputed": "precomputed", "function": reference.gram}.get(form, "rbf")
    X = {"sparse": sp.csr_matrix, "precomputed": reference.gram, "linear": lambda X: X + 1}.get(form, np.asarray)(X)
    weights = np.arange(120) % 4 / 1.7 if form == "weights" else None
    model = getattr(library, kind)(kernel=kernel, **KINDS[kind])
    report = audit(model.set_params(tol=1e-4).fit(X, y, weights), X, y, sample_weight=weights)
    assert report.ok and -1e-9 < report.duality_gap < 0.01
    assert len(report.pairs) == (3 if "SVC" in kind and form != "two classes" else 0)
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=2).fit(X, y, weights)
    report = audit(model, X, y, sample_weight=weights)
    assert not report.ok and max(report.violation, report.dual_feasibility) > 1e-3


@pytest.mark.parametrize("kind", KINDS)
def test_figures_match_the_independent_check_and_our_own_certificate(kind):
    X, y = data(kind)
    weights = 1 + np.arange(120) % 3
    model = getattr(fastsmo, kind)(**KINDS[kind], tol=0.01).fit(X, y, weights)
    report = audit(bare(model), X, y, sample_weight=weights, tol=0.01)
    assert report.ok and report.violation == pytest.approx(reference.violation(model, X, y, weights), abs=1e-9)
    for name in ("violation", "primal_objective", "dual_objective", "primal_feasibility", "complementary_slackness"):
        within = 0.01 if kind == "NuSVR" else 1e-8  # its ε is not stored, so the audit finds its own
        assert getattr(report, name) == pytest.approx(getattr(model.kkt_, name), abs=within), name


def test_the_objectives_enclose_clarabels_optimum():
    X, y = data("SVC", 2)
    signs = 2.0 * y - 1
    optimum = -reference.qp(X @ X.T * np.outer(signs, signs), -np.ones(120), signs, 0, 1)[1]
    report = audit(svm.SVC(kernel="linear", tol=0.3).fit(X, y), X, y)
    assert report.dual_objective < optimum < report.primal_objective < 1.1 * optimum


def test_scikit_learns_fit_of_unscaled_breast_cancer_is_exposed():
    X, y = load_breast_cancer(return_X_y=True)
    theirs = audit(svm.SVC(kernel="linear").fit(X, y), X, y)
    ours = audit(fastsmo.SVC(kernel="linear").fit(X, y), X, y)
    assert ours.ok and not theirs.ok and theirs.violation > 0.01
    assert theirs.primal_objective > ours.primal_objective


@pytest.mark.parametrize("kind", KINDS)
def test_every_public_attribute_counts_and_the_models_own_certificate_does_not(kind):
    X, y = data(kind)
    model = getattr(fastsmo, kind)(**KINDS[kind]).fit(X, y)
    changes = {
        "intercept_": model.intercept_ + 0.05,
        "dual_coef_": model.dual_coef_ * 1.05,
        "support_": np.roll(model.support_, 1),
        "support_vectors_": model.support_vectors_ + 1e-3,
        "gamma": 1.0,
    } | {name: value / 2 for name, value in KINDS[kind].items() if name != "class_weight"}
    for name, value in changes.items():
        spoilt = deepcopy(model)
        setattr(spoilt, name, value)
        spoilt.nu_ = None  # or it would stand for a smaller nu
        assert spoilt.kkt_.ok and not audit(spoilt, X, y).ok, name
    assert not audit(model, X, y, sample_weight=np.arange(120) % 2).ok
    assert audit(model, X, y[::-1]).ok == (kind == "OneClassSVM")
    empty = bare(model)
    empty.dual_coef_ *= 0
    assert not audit(empty, X, y).ok


@pytest.mark.parametrize("kind", KINDS)
def test_float32_attributes_in_any_order_pass(kind):
    X, y = data(kind)
    model = bare(getattr(svm, kind)(**KINDS[kind], tol=1e-4).fit(X, y))
    model.support_, model.intercept_ = model.support_[::-1], model.intercept_.astype("f4")
    model.dual_coef_ = model.dual_coef_[:, ::-1].astype("f4")
    model.support_vectors_ = model.support_vectors_[::-1].astype("f4")
    assert audit(model, X, y).ok


def test_a_hard_margin_has_a_true_gap():
    X, y = reference.blobs(60, gap=8)
    fit = fastsmo.solve(X, y, C=np.inf, tol=1e-10)
    report = audit(fastsmo.SVC(kernel="linear", C=np.inf, tol=0.5).fit(X, y), X, y, tol=0.5)
    assert report.ok and report.dual_objective - 1e-9 <= fit.w @ fit.w / 2 <= report.primal_objective + 1e-9


@pytest.mark.parametrize("library", [svm, fastsmo])
def test_unusual_but_optimal_models_pass(library):
    X, y = data("SVR")
    closed_tube = library.NuSVR(C=100, nu=0.9, gamma=2, tol=1e-4).fit(X, y)
    assert np.abs(closed_tube.dual_coef_).sum() < 100 * 0.9 * 120 / 2 and audit(closed_tube, X, y).ok
    no_support = library.SVR(epsilon=10).fit(X, y)
    assert len(no_support.support_) == 0 and audit(no_support, X, y).ok
    assert audit(library.OneClassSVM().fit(X), X, tol=2e-3).ok


@pytest.mark.parametrize("kind", ["SVC", "NuSVC"])
def test_repeated_rows_and_a_class_without_weight(kind):
    X, y = reference.blobs(80, classes=4)
    X, y = np.vstack([X, X]), np.array(list("abcd"))[np.append(y, y)]
    model = getattr(fastsmo, kind)().fit(X, y, y != "b")
    report = audit(model, X, y, sample_weight=y != "b")
    assert report.ok and report.pairs["a", "c"].violation == pytest.approx(model.kkt_.pairs["a", "c"].violation)


def test_a_search_is_audited_by_its_best_model():
    X, y = data("SVC")
    search = fastsmo.SVCCV(Cs=[1], gammas=[0.1], cv=2).fit(X, y)
    assert audit(search, X, y).violation == pytest.approx(search.kkt_.violation)


def test_bad_input_is_named():
    X, y = data("SVC")
    model, broken = svm.SVC().fit(X, y), bare(svm.SVC().fit(X, y))
    broken.dual_coef_[0, 0] = np.nan
    for arguments, message in [
        ((svm.SVC(), X, y), "fitted SVM.*support_"),
        ((LogisticRegression().fit(X, y), X, y), "fitted SVM"),
        ((svm.LinearSVC(), X, y), "fitted SVM"),
        ((model, X[:50], y[:50]), "Is X the training data"),
        ((model, X[:, :2], y), "support_vectors_ has shape"),
        ((model, X, y + 1), "Is y the training data"),
        ((model, X, y[1:]), "inconsistent lengths"),
        ((model, X), "needs y"),
        ((broken, X, y), "dual_coef_ contains NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            audit(*arguments)


def test_sparse_vectors_may_lack_their_empty_last_columns():
    X, y = reference.blobs(60)
    X = sp.csr_matrix(np.column_stack([X, np.zeros(60)]))
    model = svm.SVC(gamma=0.3, tol=1e-5).fit(X, y)
    model.support_vectors_ = model.support_vectors_[:, :-1]
    assert audit(model, X, y).ok
