"""LinearSVC and LinearSVR reach Clarabel's optimum of scikit-learn's problems, and keep the library's promises."""

import _thread
import pickle
import threading
import time
import tracemalloc

import clarabel
import numpy as np
import pytest
import scipy.sparse as sp
from layouts import LAYOUTS, sparse_rows
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from versions import balances_by_weight

import fastsmo
from fastsmo import LinearSVC, LinearSVR, audit

pytestmark = pytest.mark.filterwarnings("error")

MODELS = [
    LinearSVC(loss="hinge"),
    LinearSVC(loss="squared_hinge"),
    LinearSVR(loss="epsilon_insensitive", epsilon=0.2),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.2),
]
every_loss = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.loss)


def changed(model, **parameters):
    return clone(model).set_params(**parameters)


def targets_for(model, X, labels):
    return labels if isinstance(model, LinearSVC) else labels + X @ np.cos(np.arange(X.shape[1])) / 3


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def primal_optimum(model, X, targets, costs):
    """Clarabel's w, b and objective. The variables are w, b / intercept_scaling, and each row's loss."""
    scaling, n = model.intercept_scaling * model.fit_intercept, len(targets)
    A, losses = sp.hstack([sp.csr_matrix(X), np.full((n, 1), float(scaling))], "csr"), -sp.eye(n)
    if isinstance(model, LinearSVC):
        blocks, limits = [[-sp.diags(targets) @ A, losses]], -np.ones(n)
    else:
        blocks, limits = [[A, losses], [-A, losses]], np.append(targets, -targets) + model.epsilon
    squared, costs, width = model.loss.startswith("squared"), model.C * costs, A.shape[1]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = False, 1e-11, 1e-11, 1e-11
    if squared:  # the square alone keeps a loss from going negative, and a bound would make the problem degenerate
        bounds = sp.bmat(blocks, "csc")
    else:
        bounds, limits = sp.bmat([*blocks, [None, losses]], "csc"), np.append(limits, np.zeros(n))
    answer = clarabel.DefaultSolver(
        sp.diags(np.append(np.ones(width), 2 * costs * squared), format="csc"),
        np.append(np.zeros(width), costs * (not squared)),
        bounds,
        limits,
        [clarabel.NonnegativeConeT(len(limits))],
        settings,
    ).solve()
    assert "Solved" in str(answer.status)
    return np.array(answer.x[: width - 1]), scaling * answer.x[width - 1], answer.obj_val


def assert_optimal(model, X, targets, costs, output=0, report=None):
    w, b, objective = primal_optimum(model, X, targets, costs)
    report = report or model.kkt_
    assert report.ok
    assert_allclose(np.atleast_2d(model.coef_)[output], w, atol=2e-4)
    assert np.ravel(model.intercept_)[output] == pytest.approx(b, abs=1e-3)
    assert [report.primal_objective, report.dual_objective] == pytest.approx([objective] * 2, rel=1e-6)


@every_loss
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("intercept", [{}, {"intercept_scaling": 7.0}, {"fit_intercept": False}], ids=str)
def test_two_classes_or_a_regression_reach_the_optimum(model, layout, intercept):
    X, labels = LAYOUTS[layout](70)
    X, weights = X if sp.issparse(X) else X + 0.5, np.random.default_rng(0).choice([0, 0.5, 1, 3], 70)
    y = targets_for(model, X, labels)
    model = changed(model, C=0.7, tol=1e-9, **intercept).fit(X, y, weights)
    assert_optimal(model, X, 2.0 * y - 1 if isinstance(model, LinearSVC) else y, weights)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_a_tube_of_no_width_and_one_that_holds_every_row(loss):
    X, labels = blobs(80)
    y = labels + X[:, 0]
    assert_optimal(LinearSVR(loss=loss, tol=1e-9).fit(X, y), X, y, np.ones(80))
    wide = LinearSVR(loss=loss, epsilon=100).fit(X, y)
    assert wide.kkt_.ok and not wide.predict(X).any()


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_each_class_is_fitted_against_the_rest(loss):
    X, y = blobs(90, classes=5)
    weights = np.random.default_rng(0).random(90)
    model = LinearSVC(loss=loss, class_weight={1: 4.0}, tol=1e-9).fit(X, y, weights)
    for label in range(5):
        costs = weights * np.where((y == 1) & (label == 1), 4, 1)
        assert_optimal(model, X, 2.0 * (y == label) - 1, costs, label, model.kkt_.pairs[label, None])


@balances_by_weight
@every_loss
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_attributes_and_predictions_are_scikit_learns(model, classes, fit_intercept):
    X, labels = blobs(100, classes=classes)
    y, weights = targets_for(model, X, labels), np.random.default_rng(0).random(100)
    ours = changed(model, tol=1e-9, fit_intercept=fit_intercept)
    if isinstance(model, LinearSVC):
        ours, y = ours.set_params(class_weight="balanced"), np.array(list("edcba"))[y]
    theirs = getattr(svm, type(model).__name__)()
    assert type(model)().get_params() == theirs.get_params() | {"n_jobs": None, "max_time": None, "warm_start": False}
    theirs.set_params(**{name: getattr(ours, name) for name in theirs.get_params()})
    theirs.set_params(dual=True, max_iter=10**6, random_state=0).fit(X, y, weights)
    ours.fit(X, y, weights)
    for name in ("coef_", "intercept_", "n_features_in_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5)
    assert_allclose(values(ours, X), values(theirs, X), atol=1e-4)
    theirs.coef_, theirs.intercept_ = ours.coef_, ours.intercept_  # or rounding would settle ties between classes
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))
    assert type(ours.n_iter_) is int


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("C", [1, 100])
def test_unscaled_breast_cancer_converges_by_default(loss, container, C):
    X, y = load_breast_cancer(return_X_y=True)
    model = LinearSVC(loss=loss, C=C).fit(container(X), y)
    losses = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0) ** (2 if loss == "squared_hinge" else 1)
    reached = (np.square(model.coef_).sum() + model.intercept_[0] ** 2) / 2 + C * losses.sum()
    assert model.kkt_.ok and model.fit_status_ == 0
    assert reached == pytest.approx(primal_optimum(model, X, 2.0 * y - 1, np.ones(len(y)))[2], rel=1e-4)


def test_targets_far_larger_than_the_tube_converge_by_default():
    X, y = sparse_rows(4000, 50_000, 20)[0], 1000 * np.random.default_rng(0).normal(size=4000)
    model = LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1).fit(X, y)
    errors = y - model.predict(X)
    terms = 2 * np.sign(errors) * np.maximum(np.abs(errors) - 0.1, 0)
    assert model.kkt_.ok and model.n_iter_ < 500
    assert_allclose(model.coef_, X.T @ terms, atol=0.1)


@every_loss
@pytest.mark.parametrize("layout", LAYOUTS)
def test_threads_random_state_dual_and_float32_change_no_bit(model, layout):
    X, labels = LAYOUTS[layout](1600 if "narrow" in layout else 500, 3)
    X, model = X.astype(np.float32), changed(model, C=0.1)
    y = targets_for(model, X, labels)
    first = changed(model, n_jobs=1, random_state=0, dual=True).fit(X.astype(float), y)
    second = changed(model, n_jobs=3, random_state=1, dual=False).fit(X, y)
    assert_array_equal(first.coef_, second.coef_)
    assert_array_equal(first.intercept_, second.intercept_)
    assert_allclose(values(second, X), dense(X) @ first.coef_.T + first.intercept_, atol=1e-12)


def test_float32_rows_are_read_in_place():
    X, y = np.random.default_rng(0).standard_normal((400, 20_000), np.float32), np.arange(400) % 4
    tracemalloc.start()
    try:
        model = LinearSVC(n_jobs=1).fit(X, y)
        predicted, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(predicted, y)
    assert peak < X.nbytes / 2


@every_loss
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}], ids=str)
def test_a_fit_that_stops_short_warns_and_predicts(model, limit):
    X, labels = sparse_rows(600, 3000, 20)
    y = targets_for(model, X, labels)
    with pytest.warns(ConvergenceWarning, match="number of iterations" if "max_iter" in limit else "max_time"):
        model = changed(model, C=10, **limit).fit(X, y)
    assert model.fit_status_ == 1 and not model.kkt_.ok and model.n_iter_ <= 2
    assert np.isfinite(values(model, X)).all()


@every_loss
@pytest.mark.parametrize("layout", ["narrow dense", "wide sparse"])
def test_a_warm_start_saves_work_and_changes_no_optimum(model, layout):
    X, labels = LAYOUTS[layout](150, 3)
    y = targets_for(model, X, labels)
    warm = changed(model, warm_start=True, tol=1e-8).fit(X, y)
    cold_rounds = warm.n_iter_
    assert warm.fit(X, y).n_iter_ == 0 < cold_rounds
    for rows, columns, C in [(150, 5, 2.0), (120, 5, 2.0), (120, 4, 1e-3)]:
        part = X[:rows, : X.shape[1] - 5 + columns], y[:rows]
        for start in (pickle.loads(pickle.dumps(warm)), warm):
            start.set_params(C=C).fit(*part)
            assert_allclose(start.coef_, changed(model, C=C, tol=1e-8).fit(*part).coef_, atol=1e-6)


@balances_by_weight
@every_loss
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_files_pickles_and_exports_predict_alike(model, classes, fit_intercept, tmp_path):
    X, labels = blobs(60, classes=classes)
    model = changed(model, fit_intercept=fit_intercept).fit(X, targets_for(model, X, labels))
    fastsmo.save(model, tmp_path / "model.npz")
    for copy in (fastsmo.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model) and copy.get_params() == model.get_params()
        assert repr(copy.kkt_) == repr(model.kkt_) and copy.n_iter_ == model.n_iter_
        assert copy.coef_.shape == model.coef_.shape and np.shape(copy.intercept_) == np.shape(model.intercept_)
        assert_array_equal(values(copy, X), values(model, X))
    exported = model.to_sklearn()
    assert type(exported) is getattr(svm, type(model).__name__)
    assert_allclose(values(exported, X), values(model, X), atol=1e-12)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_a_fit_and_keeps_the_earlier_model(n_jobs):
    X, y = sparse_rows(40_000, 5000, 20)[0], np.arange(40_000) % 7  # noise, which takes minutes at this C
    model = LinearSVC(loss="hinge", C=1e4, max_iter=None, max_time=60, n_jobs=n_jobs).fit(*blobs(30))
    before, press, began = pickle.dumps(model), threading.Timer(0.2, _thread.interrupt_main), time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            press.start()
            model.fit(X, y)
    finally:
        press.cancel()
    assert time.monotonic() - began < model.max_time and pickle.dumps(model) == before


def test_a_model_is_its_weights():
    X, y = blobs(5000, gap=0.1)
    assert len(pickle.dumps(LinearSVC(warm_start=True).fit(X, y))) < 3000


def test_sparsified_weights_predict_alike():
    X, y = sparse_rows(80, 300, 5, classes=4)
    model = LinearSVC().fit(X, y)
    expected = model.decision_function(X)
    assert sp.issparse(model.sparsify().coef_)
    for query in (X, X.toarray()):
        assert_allclose(pickle.loads(pickle.dumps(model)).decision_function(query), expected, atol=1e-12)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X * np.nan)
    assert_array_equal(model.densify().decision_function(X), expected)


@every_loss
@pytest.mark.parametrize("layout", ["narrow dense", "wide sparse"])
@pytest.mark.parametrize("C", [0.01, 1, 1000])
def test_audit_accepts_an_optimum_and_nothing_else(model, layout, C):
    X, labels = blobs(100, gap=8) if layout == "narrow dense" else LAYOUTS[layout](100, 3)
    y, weights = targets_for(model, X, labels), np.random.default_rng(0).choice([0, 1, 2], 100)
    model = changed(model, C=C).fit(X, y, weights)
    for right in (model, model.to_sklearn()):
        report = audit(right, X, y, sample_weight=weights)
        assert report.ok and report.violation <= model.tol and report.duality_gap >= -1e-9 * report.primal_objective
    assert not audit(model, X, y[::-1], sample_weight=weights).ok
    for factor in (0, 0.9, 1.1, 2):
        wrong = model.to_sklearn()
        wrong.coef_, wrong.intercept_ = factor * model.coef_, factor * model.intercept_
        assert not audit(wrong, X, y, sample_weight=weights).ok


def test_audit_judges_scikit_learns_fits():
    X, y = load_breast_cancer(return_X_y=True)
    model = svm.LinearSVC(loss="hinge", class_weight="balanced", random_state=0)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert not audit(model, X, y).ok
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    assert audit(model.set_params(max_iter=10**6).fit(X, y), X, y).ok
    for arguments, message in [((X[:, 1:], y), "training data"), ((X, y + 1), "classes"), ((X,), "needs y")]:
        with pytest.raises(ValueError, match=message):
            audit(model, *arguments)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC(penalty="l0"), "penalty must be"),
        (LinearSVC(penalty="l1", loss="hinge"), "l1 penalty needs the squared hinge"),
        (LinearSVC(multi_class="ovo"), "multi_class must be"),
        (LinearSVC(loss="log"), "loss must be"),
        (LinearSVC(dual="yes"), "dual"),
        (LinearSVC(C=0), "C must"),
        (LinearSVC(C=np.inf), "C must"),
        (LinearSVC(class_weight={0: -1}), "class_weight"),
        (LinearSVC(intercept_scaling=0), "intercept_scaling"),
        (LinearSVR(epsilon=-1), "epsilon"),
        (LinearSVR(max_iter=-2), "max_iter"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*blobs(20))
    assert not hasattr(model, "n_features_in_")


@every_loss
@pytest.mark.parametrize("classes", [2, 5])
def test_memory_follows_the_entries_of_the_widest_matrix(model, classes, tmp_path):
    narrow, labels = sparse_rows(40, 30, 4, classes)
    columns = np.linspace(0, 2**31 - 2, 30).astype(int)
    X = sp.csr_matrix((narrow.data, columns[narrow.indices], narrow.indptr), shape=(40, 2**31 - 1))
    y, model = targets_for(model, narrow, labels), changed(model, tol=1e-9, warm_start=True)
    expected = values(clone(model).fit(narrow, y), narrow)
    assert sp.issparse(model.fit(X, y).fit(X, y).coef_) and audit(model, X, y).ok
    fastsmo.save(model, tmp_path / "model.npz")
    for fitted in (model, fastsmo.load(tmp_path / "model.npz")):
        assert_allclose(values(fitted, X), expected, atol=1e-6)


@every_loss
@pytest.mark.parametrize("X", [np.zeros((9, 3)), np.zeros((9, 90)), sp.csr_matrix((9, 3))], ids=["few", "many", "csr"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rows_of_zeros_leave_only_the_intercept(model, X, fit_intercept):
    y = np.where(np.arange(9) < 7, 1.0, -1.0)
    assert_optimal(changed(model, tol=1e-9, fit_intercept=fit_intercept).fit(X, y), X, y, np.ones(9))


@every_loss
def test_no_entries_in_the_widest_matrix(model):
    X, y = sp.csr_matrix((9, 2**31 - 1)), np.arange(9) < 7
    model = clone(model).fit(X, y)
    assert model.coef_.nnz == 0 and (values(model, X) == model.intercept_).all()


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("classes", [3, 19])
def test_sparse_classes_that_start_together_reach_each_class_optimum(loss, classes):
    X, y = sparse_rows(300, 400, 20, classes)
    weights = np.arange(300) % 4 / 2
    model = LinearSVC(loss=loss, tol=1e-8, max_iter=100_000, intercept_scaling=2).fit(X, y, weights)
    for k in (0, len(model.classes_) - 1):
        alone = clone(model).fit(X, y == model.classes_[k], weights)
        assert_allclose(model.coef_[k], alone.coef_[0], atol=1e-6)
        assert_allclose(model.intercept_[k], alone.intercept_[0], atol=1e-6)
    assert_array_equal(changed(model, n_jobs=1).fit(X, y, weights).coef_, model.coef_)
