"""to_sklearn(), and ONNX by way of it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense, gram
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastsmo
from fastsmo import SVC, SVR

CASES = [("SVC", 2), ("SVC", 4), ("NuSVC", 2), ("NuSVC", 3), ("SVR", 2), ("NuSVR", 2), ("OneClassSVM", 2)]
needs_their_probabilities = pytest.mark.skipif(
    "probability" not in svm.SVC().get_params(), reason="this scikit-learn has no probability option"
)


def assert_same_outputs(theirs, ours, X):
    for method in ("predict", "decision_function", "score_samples"):
        if hasattr(ours, method):
            assert_allclose(getattr(theirs, method)(X), getattr(ours, method)(X), atol=1e-9)


@pytest.mark.parametrize(("name", "classes"), CASES)
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_same_predictions_and_attributes(name, classes, kernel, container):
    X, y = blobs(120, classes=classes, gap=3)
    ours = getattr(fastsmo, name)(kernel=kernel, coef0=0.2, gamma=0.05).fit(container(X[:80]), y[:80])
    theirs = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert type(theirs) is getattr(svm, name)
    assert_same_outputs(theirs, ours, container(X[80:]))
    for attribute in ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_", "n_iter_"]:
        assert_array_equal(dense(getattr(theirs, attribute)), dense(getattr(ours, attribute)))
    if kernel == "linear":
        assert_allclose(dense(theirs.coef_), dense(ours.coef_), atol=1e-10)


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_precomputed_and_callable_kernels(name, classes):
    X, y = blobs(120, classes=classes)
    weights = np.arange(80) % 5
    ours = getattr(fastsmo, name)(kernel="precomputed").fit(gram(X[:80]), y[:80], weights)
    assert_same_outputs(ours.to_sklearn(), ours, gram(X[80:], X[:80]))
    ours = getattr(fastsmo, name)(kernel=gram).fit(X[:80], y[:80], weights)
    assert_same_outputs(ours.to_sklearn(), ours, X[80:])


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_models_with_missing_support(container):
    X, y = blobs(60, classes=3)
    for ours in SVR(epsilon=10).fit(container(X), y), SVC().fit(container(X), y, 1.0 * (y != 1)):
        assert_same_outputs(ours.to_sklearn(), ours, container(X))


def test_wide_indices_are_narrowed():
    X, y = blobs(40)
    wide = sp.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    ours = SVC().fit(wide, y)
    assert_same_outputs(ours.to_sklearn(), ours, X)


@needs_their_probabilities
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(("classes", "atol"), [(2, 0.01), (5, 1e-9)])  # scikit-learn iterates even for two classes
def test_probabilities(container, classes, atol):
    X, y = blobs(150, classes=classes)
    ours = SVC(probability=True, random_state=0).fit(container(X), y)
    assert_allclose(ours.to_sklearn().predict_proba(container(X)), ours.predict_proba(X), atol=atol)
    assert not hasattr(ours.set_params(probability=False).to_sklearn(), "predict_proba")


def test_says_so_if_scikit_learn_cannot_hold_probabilities(monkeypatch):
    names = [name for name in svm.SVC().get_params() if name != "probability"]
    monkeypatch.setattr(svm.SVC, "get_params", lambda self, deep=True: {name: getattr(self, name) for name in names})
    X, y = blobs(60)
    ours = SVC(probability=True).fit(X, y)
    with pytest.warns(UserWarning, match="cannot hold probabilities") as caught:
        theirs = ours.to_sklearn()
    assert caught[0].filename == __file__
    assert not hasattr(theirs, "predict_proba")
    assert_same_outputs(theirs, ours, X)


def test_export_is_independent_and_can_be_refitted():
    X, y = blobs(60)
    frame, labels = pd.DataFrame(X, columns=list("abcd")), np.array(["no", "yes"])[y]
    ours = SVC(C=3, max_iter=None, kernel="poly", n_jobs=1).fit(frame, labels)
    expected = ours.decision_function(frame)
    theirs = ours.set_params(kernel="rbf", degree=2).to_sklearn()
    assert list(theirs.feature_names_in_) == list("abcd")
    assert_array_equal(theirs.predict(frame), ours.predict(frame))
    assert_allclose(clone(theirs).fit(frame, labels).decision_function(frame), expected, atol=0.02)
    theirs.support_vectors_[:] = 0
    assert ours.support_vectors_.all()


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_model_from_a_libsvm_file(name, classes, tmp_path):
    X, y = blobs(120, classes=classes)
    ours = getattr(fastsmo, name)().fit(X[:80], y[:80])
    fastsmo.save_libsvm(ours, tmp_path / "model")
    assert_same_outputs(fastsmo.load_libsvm(tmp_path / "model").to_sklearn(), ours, X[80:])


def test_unfitted():
    with pytest.raises(NotFittedError):
        SVC().to_sklearn()


def run_in_onnx(model, X):
    onnxruntime, skl2onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx")
    options = {"zipmap": False} if hasattr(model, "classes_") else None
    graph = skl2onnx.to_onnx(model.to_sklearn(), X[:1], options=options)
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, {"X": X})


@pytest.mark.filterwarnings("ignore:Attribute `prob[AB]_`:FutureWarning")
@pytest.mark.parametrize(("name", "classes"), CASES)
def test_onnx(name, classes):
    X, y = blobs(120, classes=classes)
    ours, query = getattr(fastsmo, name)().fit(X[:80], y[:80]), X[80:].astype(np.float32)
    assert_allclose(run_in_onnx(ours, query)[0].ravel(), ours.predict(query), atol=1e-4)


@needs_their_probabilities
@pytest.mark.filterwarnings("ignore:Attribute `prob[AB]_`:FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_onnx_probabilities(classes):
    X, y = blobs(120, classes=classes)
    ours, query = SVC(probability=True, random_state=0).fit(X, y), X.astype(np.float32)
    assert_allclose(run_in_onnx(ours, query)[1], ours.predict_proba(query), atol=0.01)
