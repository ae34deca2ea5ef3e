"""from_sklearn(): scikit-learn's own predictions are the answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingRegressor, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fastsmo

NAMES = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"
METHODS = "predict", "decision_function", "predict_proba", "score_samples"
X, Y = blobs(60, classes=3)
pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:The `probability` parameter"),
    pytest.mark.filterwarnings("ignore:The classes overlap"),
]


def assert_alike(model, original, rows):
    for method in METHODS:
        assert hasattr(model, method) == hasattr(original, method)
        if hasattr(original, method):
            found, expected = getattr(model, method)(rows), getattr(original, method)(rows)
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            if expected.dtype.kind == "f":
                assert_allclose(found, expected, rtol=1e-9, atol=1e-9)
            else:
                assert_array_equal(found, expected)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    name=st.sampled_from(NAMES),
    kernel=st.sampled_from(["linear", "poly", "rbf", "sigmoid", "precomputed", np.inner]),
    classes=st.integers(2, 4),
    container=st.sampled_from([np.array, sp.csr_matrix, np.float32]),
    shape=st.sampled_from(["ovo", "ovr"]),
    seed=st.integers(0, 1000),
)
def test_round_trips_keep_every_prediction(name, kernel, classes, container, shape, seed):
    random = np.random.default_rng(seed)
    rows, queries = random.normal(size=(2, 40, 5)) * (random.random((2, 40, 5)) < 0.8)
    labels = np.arange(40) % classes
    rows[:, 0] += labels
    y = np.array(list("dacb"))[labels] if name.endswith("SVC") else rows[:, 1] + labels
    options = {"kernel": kernel, "gamma": 0.1, "coef0": 0.25, "decision_function_shape": shape}
    options = {key: value for key, value in options.items() if key in getattr(svm, name)().get_params()}
    if options.get("kernel") == "precomputed":
        rows, queries = rows @ rows.T, queries @ rows.T
    elif not callable(options.get("kernel")):
        rows, queries = container(rows), container(queries)

    theirs = getattr(svm, name)(**options).fit(rows, y)
    adopted = fastsmo.from_sklearn(theirs)
    assert type(adopted) is getattr(fastsmo, name) and adopted.kkt_ is None
    assert_alike(adopted, theirs, queries)
    assert_alike(fastsmo.to_sklearn(adopted), theirs, queries)

    ours = getattr(fastsmo, name)(**options).fit(rows, y)
    assert_alike(fastsmo.from_sklearn(fastsmo.to_sklearn(ours)), ours, queries)


@pytest.mark.skipif("probability" not in svm.SVC().get_params(), reason="this scikit-learn has no probability option")
@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_the_originals_also_from_a_file(classes, tmp_path):
    X, y = blobs(80, classes=classes)
    theirs = svm.SVC(probability=True, random_state=0).fit(X, y)
    ours = fastsmo.from_sklearn(theirs)
    fastsmo.save(ours, tmp_path / "model")
    for model in ours, fastsmo.load(tmp_path / "model"), pickle.loads(pickle.dumps(ours)):
        assert_alike(model, theirs, X)


HOLDERS = {
    "pipeline": make_pipeline(FunctionTransformer(np.tanh), svm.SVC(break_ties=True)),
    "search": GridSearchCV(make_pipeline(StandardScaler(), svm.SVC()), {"svc": [svm.SVC(), svm.NuSVC()]}, cv=2),
    "calibrated": CalibratedClassifierCV(svm.SVC(), cv=2),
    "frozen": CalibratedClassifierCV(FrozenEstimator(svm.LinearSVC().fit(X, Y))),
    "voting": VotingClassifier([("a", svm.NuSVC()), ("b", svm.LinearSVC())]),
    "bagging": BaggingClassifier(svm.SVC(), 3, random_state=0),
    "stacking": StackingRegressor([("a", svm.SVR()), ("b", svm.NuSVR())], svm.LinearSVR(), cv=2),
    "rest": OneVsRestClassifier(svm.SVC()),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_every_svm_inside_is_replaced_and_the_original_is_kept(name):
    theirs = HOLDERS[name].fit(X, Y)
    before = pickle.dumps(theirs)
    ours = fastsmo.from_sklearn(theirs)
    assert type(ours) is type(theirs) and b"sklearn.svm" not in pickle.dumps(ours) and pickle.dumps(theirs) == before
    assert_alike(ours, theirs, X)
    assert ours.fit(X, Y).score(X, Y) == pytest.approx(theirs.score(X, Y), abs=0.05)


@pytest.mark.parametrize(
    "theirs",
    [
        svm.LinearSVC(penalty="l1"),
        svm.LinearSVC(multi_class="crammer_singer"),
        svm.LinearSVC(fit_intercept=False),
        svm.SVR(epsilon=100),
        svm.SVC(max_iter=3, class_weight={1: 3}),
    ],
    ids=repr,
)
@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_unusual_fits(theirs, container):
    theirs.fit(container(X), Y, np.arange(len(Y)) % 5)
    assert_alike(fastsmo.from_sklearn(theirs), theirs, container(X))


def test_attributes_names_and_requests_carry_over_and_nothing_is_shared():
    frame = pd.DataFrame(X).add_prefix("x")
    with sklearn.config_context(enable_metadata_routing=True):
        theirs = svm.SVC(C=3, kernel="linear").set_fit_request(sample_weight="w").fit(frame, Y)
        ours = fastsmo.from_sklearn(theirs)
        assert ours.get_metadata_routing().fit.requests["sample_weight"] == "w"
    assert (ours.C, ours.probability) == (3, False)
    for name in "support_", "support_vectors_", "dual_coef_", "intercept_", "n_support_", "n_iter_", "coef_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12)
        assert not np.shares_memory(getattr(ours, name), getattr(theirs, name))
    with pytest.raises(ValueError, match="same order"):
        ours.predict(frame.iloc[:, ::-1])


class Inverted(svm.SVR):
    def predict(self, X):
        return -super().predict(X)


def test_a_subclass_keeps_its_own_behaviour():
    theirs = make_pipeline(Inverted()).fit(X, Y)
    with pytest.warns(UserWarning, match="Inverted is a subclass"):
        assert_alike(fastsmo.from_sklearn(theirs), theirs, X)


def test_other_things_are_refused():
    with pytest.raises(NotFittedError):
        fastsmo.from_sklearn(svm.SVC())
    with pytest.raises(TypeError, match="takes an estimator"):
        fastsmo.from_sklearn("model.pkl")


def test_a_member_that_lost_a_class_is_kept_and_the_rest_are_converted():
    theirs = BaggingClassifier(svm.SVC(), 8, random_state=0).fit(X, np.where(np.arange(len(Y)), Y, -1))
    whole = [0 in rows for rows in theirs.estimators_samples_]
    with pytest.warns(UserWarning, match="not converted: a class had no weight"):
        ours = fastsmo.from_sklearn(theirs)
    assert [type(member) is fastsmo.SVC for member in ours.estimators_] == whole and any(whole)
    assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "intersection", "tanimoto", "cosine"])
def test_a_kernel_that_scikit_learn_lacks_comes_back_by_name(kernel, container):
    rows = container(abs(X))
    ours = fastsmo.SVC(kernel=kernel).fit(rows, Y)
    back = fastsmo.from_sklearn(ours.to_sklearn())
    assert back.get_params() == ours.get_params()
    assert_alike(back, ours, rows)


def test_a_linear_kernel_on_raw_times_with_more_pairs_than_rows():
    rows = np.column_stack([X, 1.7e9 + 3e7 * np.sin(np.arange(len(X)))])[:30]
    ours = fastsmo.SVC(kernel="linear").fit(rows, np.arange(30) % 10)
    assert_alike(fastsmo.from_sklearn(ours.to_sklearn()), ours, rows)
