"""LinearSVC with the l1 penalty and with Crammer and Singer's loss, and l1_min_c."""

import pickle
from unittest.mock import patch

import clarabel
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.model_selection
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from versions import balances_by_weight

import fastsmo
from fastsmo import LinearSVC, audit, l1_min_c
from fastsmo._training import multipliers

L1, JOINT = {"penalty": "l1"}, {"multi_class": "crammer_singer"}
each_variant = pytest.mark.parametrize("variant", [L1, JOINT], ids=["l1", "crammer_singer"])
each_container = pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix, np.float32])


def minimum(P, q, A, b):
    """Clarabel's least x'Px/2 + q'x with Ax <= b, and its x."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    found = clarabel.DefaultSolver(
        sp.diags(P, format="csc"), q, sp.csc_matrix(A), b, [clarabel.NonnegativeConeT(len(b))], settings
    ).solve()
    assert "Solved" in str(found.status)
    return found.obj_val, np.array(found.x)


def best_l1(X, signs, costs):
    """The variables are w's two signs, and the hinges."""
    (n, width), signed = X.shape, X * signs[:, None]
    A = np.r_[np.c_[-signed, signed, -np.eye(n)], -np.eye(2 * width, 2 * width + n)]
    P, q = np.r_[np.zeros(2 * width), 2 * costs], np.r_[np.ones(2 * width), np.zeros(n)]
    value, x = minimum(P, q, A, np.r_[-np.ones(n), np.zeros(2 * width)])
    return value, x[:width] - x[width : 2 * width]


def best_joint(X, labels, costs):
    """The variables are the planes, and the losses."""
    (n, width), eye = X.shape, np.eye(labels.max() + 1)
    A = [np.r_[np.kron(own - eye[labels[i]], X[i]), -np.eye(n)[i]] for i in range(n) for own in eye]
    size = len(eye) * width
    value, x = minimum(np.r_[np.ones(size), np.zeros(n)], np.r_[np.zeros(size), costs], A, (eye[labels] - 1).ravel())
    return value, x[:size].reshape(-1, width)


def objectives(model, X, y):
    """From coef_ and intercept_ alone, for labels 0, 1... and no weights."""
    w, f = np.c_[dense(model.coef_), model.intercept_], model.decision_function(X).reshape(len(y), -1)
    own = y[:, None] == (np.arange(len(w)) if len(w) > 1 else 1)
    if model.penalty == "l1":
        return np.abs(w).sum(axis=1) + model.C * (np.maximum(1 - (2 * own - 1) * f, 0) ** 2).sum(axis=0)
    return np.array([(w**2).sum() / 2 + model.C * ((f + ~own).max(axis=1) - f[own]).sum()])


def reported(model):
    return [one.primal_objective for one in list(model.kkt_.pairs.values()) or [model.kkt_]]


def weighted_problem(classes, container, scaling):
    X, y = blobs(60, 12, classes, gap=2.5)
    X = (X * (np.abs(X) > 0.5)).astype(np.float32).astype(float)
    weights = np.random.default_rng(0).integers(0, 4, 60) / 2
    options = {"C": 0.3, "fit_intercept": scaling > 0, "intercept_scaling": scaling or 1, "class_weight": {1: 2.0}}
    return container(X), np.c_[X, np.full(60, scaling)], y, weights, options


@each_container
@pytest.mark.parametrize("scaling", [0, 3.0])
@pytest.mark.parametrize("classes", [2, 4])
def test_l1_is_the_general_solvers_answer_with_exact_zeros(classes, scaling, container):
    X, augmented, y, weights, options = weighted_problem(classes, container, scaling)
    model = LinearSVC(**L1, **options).fit(X, y, weights)
    assert model.kkt_.ok and audit(model, X, y, sample_weight=weights).ok
    for k, label in enumerate(range(classes) if classes > 2 else [1]):
        costs = 0.3 * weights * np.where((y == 1) & (label == 1), 2, 1)
        value, w = best_l1(augmented, 2.0 * (y == label) - 1, costs)
        assert reported(model)[k] == pytest.approx(value, rel=1e-6)
        assert_allclose(np.append(model.coef_[k], model.intercept_[k] / (scaling or 1) if scaling else 0), w, atol=1e-3)
        assert_array_equal(model.coef_[k] == 0, np.abs(w[:-1]) < 1e-5)
    assert (model.coef_ == 0).any()


@each_container
@pytest.mark.parametrize("scaling", [0, 3.0])
@pytest.mark.parametrize("classes", [2, 4])
def test_crammer_singer_is_the_general_solvers_answer(classes, scaling, container):
    X, augmented, y, weights, options = weighted_problem(classes, container, scaling)
    model = LinearSVC(**JOINT, **options).fit(X, y, weights)
    value, w = best_joint(augmented, y, 0.3 * weights * np.where(y == 1, 2, 1))
    w = w if classes > 2 else w[1:] - w[:1]
    assert model.kkt_.ok and audit(model, X, y, sample_weight=weights).ok
    assert model.kkt_.dual_objective - 1e-6 <= value <= model.kkt_.primal_objective + 1e-6
    assert model.kkt_.duality_gap < 1e-3 * value
    assert_allclose(model.coef_, w[:, :-1], atol=2e-3)
    assert_allclose(model.intercept_, scaling * w[:, -1], atol=5e-3)


@balances_by_weight
@each_variant
def test_it_agrees_with_scikit_learn(variant):
    X, y = blobs(150, 6, 3)
    options = variant | {"class_weight": "balanced", "tol": 1e-7, "max_iter": 10**5}
    weights = np.linspace(0.5, 2, 150)
    ours, theirs = LinearSVC(**options).fit(X, y, weights), sklearn.svm.LinearSVC(**options).fit(X, y, weights)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert audit(theirs, X, y, sample_weight=weights).ok
    theirs.coef_ *= 1.2
    assert not audit(theirs, X, y, sample_weight=weights).ok


def raw_table():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 6))
    y = np.digitize(X[:, 0] + X[:, 1] + X[:, 2] + random.normal(size=1500), [-0.8, 0.8])
    raw = X * [1, 1e6, 1e-3, 1e7, 1, 1] + [0, 1.7e9, 0, 3e7, 2000, 0]
    raw[:, 0] = raw[:, 1] + 100 * X[:, 0]  # an end time beside a start time
    return raw, y


@each_variant
@pytest.mark.filterwarnings("ignore:Liblinear failed")
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("table", [raw_table, lambda: load_wine(return_X_y=True)], ids=["times", "wine"])
def test_raw_columns_are_certified(table, container, variant):
    X, y = table()
    model = LinearSVC(**variant).fit(container(X), y)
    assert model.kkt_.ok and audit(model, X, y).ok
    assert_allclose(reported(model), objectives(model, X, y), rtol=1e-7)
    if variant is L1:
        assert (objectives(model, X, y) <= objectives(sklearn.svm.LinearSVC(**L1).fit(X, y), X, y) + 1e-6).all()


def test_newtons_method_needs_no_factor():
    X, y = load_digits(n_class=4, return_X_y=True)
    X, y = X[:80, ::3], np.roll(y[:80], 1)
    factored = LinearSVC(**JOINT).fit(X, y)
    spy = patch.object(multipliers.Hessian, "_diagonal", autospec=True, side_effect=multipliers.Hessian._diagonal)
    with patch.object(multipliers, "FACTORED", 0), spy as diagonal:
        model = LinearSVC(**JOINT).fit(X, y)
    assert model.kkt_.ok and factored.kkt_.ok and diagonal.called
    assert_allclose(model.decision_function(X), factored.decision_function(X), atol=1e-2)


@each_variant
@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_iter": 1}, {"max_iter": 6}, {"max_time": 1e-9}], ids=str)
def test_a_fit_that_is_cut_short_reports_its_own_weights(variant, limit):
    X, y = load_wine(return_X_y=True)
    with pytest.warns(ConvergenceWarning):
        model = LinearSVC(**variant, **limit).fit(X, y)
    assert not model.kkt_.ok and model.n_iter_ <= model.max_iter
    assert_allclose(reported(model), objectives(model, X, y), rtol=1e-9)
    assert (objectives(model, X, y) <= len(y)).all()


@each_variant
def test_threads_files_and_billions_of_columns_change_nothing(variant, tmp_path):
    X, y = blobs(300, 30, 5)
    X = sp.csr_matrix(X * (X > 0.8))
    model = LinearSVC(**variant, n_jobs=1).fit(X, y)
    assert_array_equal(LinearSVC(**variant, n_jobs=3).fit(X, y).coef_, model.coef_)
    wide = sp.csr_matrix((X.data, 7 * 10**7 * X.indices, X.indptr), shape=(300, 2**31 - 1))
    spread = LinearSVC(**variant, warm_start=True).fit(wide, y).fit(wide, y)
    assert_allclose(spread.decision_function(wide), model.decision_function(X), atol=1e-2)
    fastsmo.save(model, tmp_path / "model.npz")
    for copy in fastsmo.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert repr(copy.kkt_) == repr(model.kkt_)
        assert_array_equal(copy.predict(X), model.to_sklearn().predict(X))


@each_variant
def test_no_feature_at_all_and_a_class_with_no_weight(variant):
    X, y = blobs(60, 3, 3)
    empty = LinearSVC(**variant).fit(sp.csr_matrix((60, 500)), y, 1.0 + 2 * (y == 2))
    assert empty.kkt_.ok and not empty.coef_.any() and (empty.predict(np.zeros((1, 500))) == 2).all()
    assert LinearSVC(**variant, class_weight={0: 0}).fit(X, y).kkt_.ok
    assert LinearSVC(**variant, fit_intercept=False).fit(X * (y > 0)[:, None], y, 1.0 * (y < 2)).kkt_.ok


@each_variant
def test_a_warm_start_is_quick_and_gives_the_cold_answer(variant):
    X, y = blobs(200, 40, 3, gap=3)
    model = LinearSVC(**variant, C=0.1, warm_start=True).fit(X, y)
    cold_rounds = model.n_iter_
    assert model.fit(X, y).n_iter_ < cold_rounds / 4
    for C in 0.3, 1e4, 0.01:
        cold = clone(model).set_params(C=C).fit(X, y)
        assert model.set_params(C=C).fit(X, y).kkt_.ok
        assert_allclose(model.decision_function(X), cold.decision_function(X), atol=3e-2)


def test_a_search_fits_each_candidates_own_problem():
    X, y = blobs(150, 20, 3)
    grid = {"C": [0.003, 0.03, 1], "penalty": ["l1", "l2"], "multi_class": ["ovr", "crammer_singer"]}
    ours, theirs = (
        library.GridSearchCV(LinearSVC(tol=1e-7), grid, cv=3).fit(X, y)
        for library in (fastsmo, sklearn.model_selection)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_it_selects_features():
    X, y = blobs(200, 2, gap=4)
    X = np.c_[X, np.random.default_rng(1).normal(size=(200, 300))]
    selected = SelectFromModel(LinearSVC(**L1, C=0.01)).fit(X, y).get_support(indices=True)
    assert len(selected) and selected.max() < 2


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("table", [load_wine, load_breast_cancer])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"intercept_scaling": 1e4}], ids=str)
def test_l1_min_c_is_where_the_first_weight_appears(table, container, options):
    X, y = table(return_X_y=True)
    for loss in "squared_hinge", "log":
        expected = sklearn.svm.l1_min_c(X, y, loss=loss, **options)
        assert l1_min_c(container(X), y, loss=loss, **options) == pytest.approx(expected, rel=1e-12)
    weights = np.linspace(0, 2, len(y))
    least = l1_min_c(container(X), y, sample_weight=weights, **options)
    for factor in 0.99, 1.01:
        model = LinearSVC(**L1, C=factor * least, **options).fit(container(X), y, weights)
        assert (model.coef_.any() or np.any(model.intercept_)) == (factor > 1)


def test_l1_min_c_of_two_points():
    assert l1_min_c([[-1.0], [1.0]], [0, 1]) == 0.25


def test_l1_min_c_names_what_is_wrong():
    with pytest.raises(ValueError, match="Ill-posed"):
        l1_min_c([[0, 0], [0, 0]], [0, 1])
    with pytest.raises(ValueError, match="loss must be"):
        l1_min_c([[0], [1]], [0, 1], loss="hinge")
