"""At tight tol, every model is scikit-learn's: its decision values, and each attribute's shape, order and sign."""

import inspect

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense, gram, violation
from sklearn import config_context, get_config, svm

import fastsmo

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
KERNELS = {"linear": {}, "rbf": {}, "poly": {"degree": 2, "coef0": 1.0}}
TOL, CLOSE = 1e-9, 2e-4  # scikit-learn's float32 cache limits how close it comes
TRAINING_ROWS = 70


def table(layout):
    """Rows that fastsmo stores in each of its layouts."""
    rng = np.random.default_rng(1)
    columns, density = {"dense": (5, 1), "narrow": (12, 0.5), "wide": (700, 0.04)}.get(layout, (90, 0.1))
    X = rng.normal(size=(100, columns)) * (rng.random((100, columns)) < density)
    if layout == "mostly one value":
        X += rng.normal(size=columns) / 4
    return sp.csr_matrix(X) if layout in ("narrow", "wide") else X


def targets(name, X, classes=3):
    rng = np.random.default_rng(2)
    score = X @ rng.normal(size=X.shape[1])
    score = score / score.std() + 0.5 * rng.normal(size=len(score))
    return score.argsort().argsort() * classes // len(score) if "SVC" in name else score


def both(name, X, y, sample_weight=None, **parameters):
    parameters |= {"decision_function_shape": "ovo"} if "SVC" in name else {}
    ours = getattr(fastsmo, name)(tol=TOL, **parameters)
    theirs = getattr(svm, name)(tol=TOL, max_iter=1_000_000, **parameters)  # it has no other guard against a stall
    return ours.fit(X, y, sample_weight), theirs.fit(X, y, sample_weight)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    assert_allclose(dense(ours), dense(theirs), atol=CLOSE * max(1, np.abs(dense(theirs)).max(initial=0)))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("layout", ["dense", "narrow", "wide", "mostly zero", "mostly one value"])
def test_decision_values(name, kernel, layout):
    X = abs(table(layout)) if name == "OneClassSVM" else table(layout)  # rows around the origin would give w = 0
    train, y = X[:TRAINING_ROWS], targets(name, X)[:TRAINING_ROWS]
    ours, theirs = both(name, train, y, kernel=kernel, **KERNELS[kernel])
    assert ours.kkt_.ok and violation(ours, train, y) <= TOL
    expected, unseen = values(theirs, X), dense(X)[TRAINING_ROWS:]
    for container in (np.asarray, sp.csr_matrix, sp.csc_array):
        assert_close(values(ours, container(dense(X))), expected)
        assert_allclose(values(ours, container(unseen[:1]))[0], values(ours, unseen)[0], atol=1e-10)
        if "SVC" in name:
            assert_array_equal(ours.predict(container(unseen)), theirs.predict(X[TRAINING_ROWS:]))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_sigmoid_is_certified(name, container):
    X = table("dense")
    y = targets(name, X)
    model = getattr(fastsmo, name)(kernel="sigmoid", gamma=0.05, coef0=-0.5, tol=1e-6).fit(container(X), y)
    assert model.kkt_.ok and violation(model, X, y) <= 1e-6


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("given_as", ["matrix", "function"])
def test_supplied_kernels(name, given_as):
    X = table("dense")
    train, y = X[:TRAINING_ROWS], targets(name, X)[:TRAINING_ROWS]
    if given_as == "matrix":
        X, train = gram(X, train), gram(train)
    ours, theirs = both(name, train, y, kernel="precomputed" if given_as == "matrix" else gram)
    assert_close(values(ours, X), values(theirs, X))
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("name", NAMES)
def test_sample_weights(name):
    X = table("dense")
    ours, theirs = both(name, X, targets(name, X), np.random.default_rng(0).uniform(0.2, 3, len(X)))
    assert_close(values(ours, X), values(theirs, X))


@pytest.mark.parametrize("class_weight", ["balanced", {0: 4.0, 2: 0.5}])
def test_class_weights(class_weight):
    X = table("dense")
    ours, theirs = both("SVC", X, targets("SVC", X, 5).clip(0, 2), np.linspace(1, 2, 100), class_weight=class_weight)
    assert_close(values(ours, X), values(theirs, X))
    assert_allclose(ours.class_weight_, theirs.class_weight_)


def assert_same_attributes(ours, theirs):
    public = {name for name in dir(theirs) if name.endswith("_") and name[0] != "_"} - {"probA_", "probB_"}
    for name in public:
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if not hasattr(theirs, name):
            continue
        mine, expected = getattr(ours, name), getattr(theirs, name)
        assert type(mine) is type(expected), name
        assert np.shape(mine) == np.shape(expected), name
        assert getattr(mine, "dtype", None) == getattr(expected, "dtype", None), name
        if name == "n_support_" and len(expected) == 1:
            expected = [len(theirs.support_)]  # after a sparse fit, scikit-learn's own figure is wrong
        if name != "n_iter_":
            assert_close(dense(mine), dense(expected))


@pytest.mark.parametrize(("name", "classes"), [(name, 2) for name in NAMES] + [("SVC", 4), ("NuSVC", 4)])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_fitted_attributes(name, classes, kernel, container):
    X = np.random.default_rng(3).normal(size=(40, 45)) + 0.5  # independent rows, so that alpha is unique
    assert_same_attributes(*both(name, container(X), targets(name, X, classes), kernel=kernel))


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="this scikit-learn has one sparse container")
def test_sparse_attributes_follow_the_configured_interface():
    X = table("wide")
    with config_context(sparse_interface="sparray"):
        assert_same_attributes(*both("SVC", X, targets("SVC", X, 2), kernel="linear"))


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults(name):
    ours, theirs = getattr(fastsmo, name), getattr(svm, name)
    expected = theirs().get_params() | {"n_jobs": None, "max_time": None, "warm_start": False, "device": "cpu"}
    expected |= {"probability": False} if "SVC" in name else {}
    assert ours().get_params() == expected
    assert all(p.kind == p.KEYWORD_ONLY for p in inspect.signature(ours).parameters.values())
    fitted = ours(**theirs().get_params()).fit(*blobs(30))
    assert fitted.kkt_.ok and not hasattr(fitted, "predict_proba")


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("break_ties", [False, True])
def test_many_classes_and_ties(name, break_ties):
    X, y = blobs(210, d=2, classes=7)
    query = np.random.default_rng(1).normal(size=(1000, 2)) * 3
    ours, theirs = both(name, X, y, gamma=2.0, break_ties=break_ties)
    query = query[np.abs(values(theirs, query)).min(axis=1) > 1e-3]
    for model in ours, theirs:
        model.set_params(decision_function_shape="ovr")
    scores = theirs.decision_function(query)
    assert_close(ours.decision_function(query), scores)
    assert_array_equal(ours.predict(query), theirs.predict(query))
    assert (ours.predict(query) == scores.argmax(axis=1)).all() == break_ties  # so the query does have ties


def test_one_class_scores():
    X = table("dense")
    ours, theirs = both("OneClassSVM", X[:TRAINING_ROWS], None, nu=0.2)
    assert_close(ours.score_samples(X), theirs.score_samples(X))
    assert_array_equal(ours.predict(X[TRAINING_ROWS:]), theirs.predict(X[TRAINING_ROWS:]))
    assert_array_equal(ours.fit_predict(X), ours.predict(X))
