"""The estimators among scikit-learn's tools, and what they add to scikit-learn's."""

import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram
from sklearn import config_context, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsmo
from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM

every_model = pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
X, y = blobs(90, classes=3, gap=2.5)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_grid_search_over_a_pipeline(name):
    grid = {f"{name.lower()}__C": [0.1, 10], f"{name.lower()}__kernel": ["linear", "rbf"]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), getattr(library, name)(tol=1e-8)), grid, cv=3).fit(X, y)
        for library in (fastsmo, svm)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-4)


def test_cross_validation_splits_a_precomputed_kernel_both_ways():
    expected = cross_val_score(SVC(gamma=1.0, tol=1e-8), X, y)
    assert_array_equal(cross_val_score(SVC(kernel="precomputed", tol=1e-8), gram(X), y), expected)


@pytest.mark.parametrize("ensemble", [True, False])
def test_calibrated_classifier(ensemble):
    ours, theirs = (CalibratedClassifierCV(cls(tol=1e-8), ensemble=ensemble, cv=3).fit(X, y) for cls in (SVC, svm.SVC))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_one_against_the_rest():
    ours, theirs = (OneVsRestClassifier(cls(tol=1e-8)).fit(X, y) for cls in (SVC, svm.SVC))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@every_model
def test_metadata_routing(cls):
    weights = 1 + np.arange(90) % 3
    with config_context(enable_metadata_routing=True):
        pipeline = clone(make_pipeline(cls().set_fit_request(sample_weight="importance")))
        pipeline.fit(X, y, importance=weights)
    assert_array_equal(values(pipeline[-1], X), values(cls().fit(X, y, weights), X))


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"])
def test_unasked_weights_are_routed_as_for_scikit_learns_own(name):
    def outcome(model):
        pipeline = pickle.loads(pickle.dumps(make_pipeline(model)))
        try:
            pipeline.fit(X, y, sample_weight=1 + np.arange(90) % 3)
        except UnsetMetadataPassedError:
            return "refused"
        return "routed"

    with config_context(enable_metadata_routing=True), warnings.catch_warnings(action="ignore"):
        assert outcome(getattr(fastsmo, name)()) == outcome(getattr(svm, name)())


@every_model
def test_clone_and_pickle(cls):
    model = cls(kernel="poly", degree=2, coef0=1, n_jobs=1, max_time=600).fit(X, y)
    assert clone(model).get_params() == model.get_params() and not hasattr(clone(model), "support_")
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(values(restored, X), values(model, X))
    assert restored.kkt_.duality_gap == model.kkt_.duality_gap


def test_column_names():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = SVC().fit(frame, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacd")])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_kernel_function_takes_any_samples():
    def shared_letters(words, others):
        return np.array([[len(set(a) & set(b)) for b in others] for a in words])

    model = SVC().fit(X, y).set_params(kernel=shared_letters, C=10)
    model.fit(["ab", "abc", "xy", "xyz"], ["early", "early", "late", "late"])
    assert list(model.predict(["cab", "zy"])) == ["early", "late"]
    assert model.shape_fit_ == (4,) and not hasattr(model, "n_features_in_")


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_certificate_of_each_pair(cls):
    labels = np.array(["a", "b", "c"])[y]
    report = cls(gamma=0.3, tol=1e-6).fit(X, labels).kkt_
    assert list(report.pairs) == list(itertools.combinations("abc", 2))
    assert report.violation == max(pair.violation for pair in report.pairs.values())
    for names, pair in report.pairs.items():
        rows = np.isin(labels, names)
        alone = cls(gamma=0.3, tol=1e-6).fit(X[rows], labels[rows]).kkt_
        assert pair.ok and not alone.pairs
        assert pair.dual_objective == pytest.approx(alone.dual_objective, rel=1e-6)


@every_model
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}])
def test_stopping_short(cls, limit):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))) as caught:
        model = cls(**limit).fit(X, y)
    assert caught[-1].filename == __file__
    assert model.fit_status_ == 1 and not model.kkt_.ok and np.isfinite(values(model, X)).all()


@every_model
def test_failed_fit_leaves_the_last_model(cls):
    model = cls().fit(X, y)
    expected = values(model, X)
    with pytest.raises(ValueError, match="negative"):
        model.fit(X[:, :2], y + 5, np.r_[-1, np.ones(89)])
    assert_array_equal(values(model, X), expected)


@pytest.mark.parametrize(
    ("cls", "name", "value"),
    [
        *[(SVC, "C", value) for value in (0, -1, np.nan, "1")],
        *[(SVC, "gamma", value) for value in (-1, np.inf, "big", None)],
        *[(cls, "nu", value) for cls in (NuSVC, NuSVR, OneClassSVM) for value in (0, 1.1)],
        (SVC, "kernel", "gaussian"),
        (SVC, "degree", 2.5),
        (SVC, "coef0", np.nan),
        (SVC, "tol", 0),
        (SVC, "cache_size", 0),
        (SVC, "max_iter", -2),
        (SVC, "max_time", -1),
        (SVC, "n_jobs", 0),
        (SVC, "shrinking", "no"),
        (SVC, "probability", "yes"),
        (SVC, "break_ties", None),
        (SVC, "decision_function_shape", "all"),
        (SVR, "epsilon", -0.1),
        (NuSVR, "C", np.inf),
    ],
)
def test_bad_parameter_is_named(cls, name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        cls(**{name: value}).fit(X, y)
