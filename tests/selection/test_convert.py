"""to_sklearn() on whole pipelines, searches and ensembles."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import blobs
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingRegressor, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fastsmo
from fastsmo import SVC, SVCCV, SVR, GridSearchCV, LinearSVC, LinearSVR, NuSVC

PIPELINE = make_pipeline(StandardScaler(), SVC())
MODELS = {
    "pipeline": PIPELINE,
    "search": GridSearchCV(PIPELINE, {"svc": [SVC(), SVC(kernel="poly")], "svc__C": [1, 10]}, cv=2),
    "svccv": make_pipeline(StandardScaler(), SVCCV(Cs=[1, 10], gammas=[0.1], cv=2)),
    "voting": VotingClassifier(
        [("a", NuSVC()), ("b", LinearSVC()), ("c", SVCCV(Cs=[1], cv=2))], flatten_transform=False
    ),
    "bagging": BaggingClassifier(SVC(kernel="laplacian"), 3, random_state=0),
    "calibrated": CalibratedClassifierCV(SVC(), cv=2),
    "stacking": StackingRegressor([("a", SVR())], LinearSVR(), cv=2),
    "rest": fastsmo.OneVsRestClassifier(SVC()),
    "outputs": fastsmo.MultiOutputRegressor(SVR()),
}


def fitted(name, classes=3):
    X, y = blobs(90, classes=classes)
    return MODELS[name].fit(X, X[:, :2] ** 2 if name == "outputs" else y), X


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", MODELS)
def test_the_copy_predicts_alike_and_has_nothing_of_ours(name):
    ours, X = fitted(name)
    before = pickle.dumps(ours)
    theirs = fastsmo.to_sklearn(ours)
    assert b"fastsmo" not in pickle.dumps(theirs) and pickle.dumps(ours) == before
    assert_allclose(theirs.predict(X), ours.predict(X), atol=1e-9)


@pytest.mark.parametrize("name", ["pipeline", "search", "svccv", "stacking", "outputs"])
def test_onnx_runtime_runs_the_copy(name):
    runtime, skl2onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx")
    ours, X = fitted(name, 2)  # ONNX Runtime breaks ties among more classes in its own way
    X = X.astype(np.float32)
    session = runtime.InferenceSession(skl2onnx.to_onnx(fastsmo.to_sklearn(ours), X[:1]).SerializeToString())
    assert_allclose(session.run(None, {"X": X})[0].ravel(), ours.predict(X).ravel(), atol=1e-3)


def test_steps_need_not_be_picklable():
    X, y = blobs(60)
    ours = make_pipeline(FunctionTransformer(lambda X: X**2), SVC()).fit(X, y)
    assert (fastsmo.to_sklearn(ours).predict(X) == ours.predict(X)).all()


@pytest.mark.parametrize("model", [LinearSVR(dual=False), LinearSVC(loss="hinge", dual=False, max_iter=-1)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_linear_copies_can_be_refitted(model):
    X, y = blobs(60)
    search = GridSearchCV(model, {"C": [0.1]}, cv=2, error_score="raise").fit(X, y)
    for ours in (search, search.best_estimator_):
        assert_allclose(fastsmo.to_sklearn(ours).fit(X, y).predict(X), ours.predict(X), atol=0.05)


def test_other_things_are_refused():
    with pytest.raises(NotFittedError):
        fastsmo.to_sklearn(SVC())
    with pytest.raises(TypeError, match="takes an estimator"):
        fastsmo.to_sklearn(fastsmo.solve(*blobs(20)))
