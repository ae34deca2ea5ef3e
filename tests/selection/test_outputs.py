"""OneVsRestClassifier and MultiOutputRegressor against scikit-learn's, which fit each output alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import blobs
from sklearn import multiclass, multioutput
from sklearn.exceptions import NotFittedError

import fastsmo
from fastsmo import SVC, SVR, LinearSVC, MultiOutputRegressor, NuSVC, NuSVR, OneVsRestClassifier

TIGHT = {"tol": 1e-10}


def assert_same_responses(ours, theirs, X):
    for method in ("predict", "decision_function", "predict_proba"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(ours, method):
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(probability=True, random_state=0, class_weight="balanced", **TIGHT),
        SVC(kernel="linear", **TIGHT),
        SVC(kernel=reference.gram, **TIGHT),
        NuSVC(nu=0.3, **TIGHT),
        SVR(**TIGHT),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("multi_label", [False, True])
def test_one_against_the_rest(lone_fits, estimator, container, multi_label):
    X, y = blobs(100, classes=4)
    X, y = container(X), (X[:, :3] + np.eye(4)[y, :3] > 0.2).astype(int) if multi_label else y
    ours = OneVsRestClassifier(estimator).fit(X[:80], y[:80])
    assert not lone_fits and all(model.kkt_.ok for model in ours.estimators_)
    assert_same_responses(ours, multiclass.OneVsRestClassifier(estimator).fit(X[:80], y[:80]), X[80:])


def test_a_constant_label_two_classes_and_other_estimators():
    X, y = blobs(60, classes=3)
    labels = np.column_stack([y == 0, y >= 0, y == 1])
    for estimator, targets in ((SVC(**TIGHT), labels), (SVC(**TIGHT), y % 2), (LinearSVC(), y)):
        with pytest.warns(UserWarning, match="present in all") if targets is labels else np.errstate():
            ours, theirs = (
                kind(estimator).fit(X, targets) for kind in (OneVsRestClassifier, multiclass.OneVsRestClassifier)
            )
        assert_same_responses(ours, theirs, X)


@pytest.mark.parametrize("estimator", [SVR(**TIGHT), NuSVR(kernel="laplacian", **TIGHT), SVR(epsilon=99)], ids=str)
def test_many_outputs(lone_fits, estimator):
    X = blobs(80, 203)[0]
    frame, Y, weights = pd.DataFrame(X[:, 3:]).add_prefix("x"), X[:, :3], np.arange(80) % 3
    ours = MultiOutputRegressor(estimator).fit(frame, Y, weights)
    assert not lone_fits
    assert_same_responses(ours, multioutput.MultiOutputRegressor(estimator).fit(frame, Y, weights), frame)
    with pytest.raises(ValueError, match="feature names"):
        ours.predict(frame[frame.columns[::-1]])


def test_outputs_share_their_support_vectors_in_pickles_too(tmp_path):
    X = blobs(200, 520)[0].astype(np.float32)
    A, Y = X[:, 20:].copy(), X[:, :20]
    model = MultiOutputRegressor(SVR()).fit(A, Y)
    expected = model.predict(A)
    stored = pickle.dumps(model)
    assert len(stored) < 1.5 * A.nbytes
    loaded = pickle.loads(stored)
    assert (loaded.predict(A) == expected).all() and len(pickle.dumps(loaded)) < 1.5 * A.nbytes
    one = loaded.estimators_[3]
    assert (one.support_vectors_ == A[one.support_]).all()
    fastsmo.save(one, tmp_path / "one.npz")
    assert_allclose(fastsmo.load(tmp_path / "one.npz").predict(A), expected[:, 3], atol=1e-10)


def test_an_output_that_is_refitted_is_used():
    X = blobs(60, 7)[0]
    model = MultiOutputRegressor(SVR()).fit(X[:, 3:], X[:, :3])
    model.predict(X[:, 3:])
    model.estimators_[1].fit(X[:, 3:], X[:, 5])
    assert_allclose(model.predict(X[:, 3:]).T, [one.predict(X[:, 3:]) for one in model.estimators_], atol=1e-12)


def test_a_failure_names_its_output_and_leaves_no_model():
    X, y = blobs(60, classes=2)
    y[:4] = 2
    model = OneVsRestClassifier(NuSVC(nu=0.4))
    with pytest.raises(ValueError, match=r"(?s)infeasible.*output 2"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
