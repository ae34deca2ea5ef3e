"""The routes that only large or special problems take reach the same certified optimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs, violation
from sklearn import svm

import fastsmo

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("scale", [0.1, 300])
@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_newton_start_leaves_smo_little_to_do(name, scale, container):
    X, y = blobs(2000, 6)
    X, weights = scale * (X + 3) * np.geomspace(1, 0.01, 6), np.arange(2000) % 7 / 3
    model = getattr(fastsmo, name)(kernel="linear")
    if name == "NuSVC":
        model.set_params(nu=0.9, tol=1e-5)
    model.fit(container(X), y, weights)
    assert violation(model, X, y, weights) <= model.tol
    assert np.max(model.n_iter_) < 10_000  # from zero, the unscaled problems take over twice this


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("sizes", [(90, 150, 20, 70), (600, 3, 700)])
def test_text_like_classes_have_the_same_answer_with_shared_blocks(name, kernel, sizes):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    columns = (3000 * rng.random((len(y), 12)) ** 3).astype(int) + 5 * y[:, None]
    X = sp.csr_matrix((rng.random(columns.size), columns.ravel(), 12 * np.arange(len(y) + 1)))
    X.sum_duplicates()
    parameters = {"kernel": kernel, "gamma": 0.3, "tol": 1e-9, "decision_function_shape": "ovo"}
    parameters |= {"nu": 0.005} if name == "NuSVC" else {}
    ours, theirs = (getattr(library, name)(**parameters).fit(X, y) for library in (fastsmo, svm))
    np.testing.assert_allclose(ours.decision_function(X[:50]), theirs.decision_function(X[:50]), atol=1e-4)
    alone = getattr(fastsmo, name)(**parameters, n_jobs=1).fit(X, y)
    np.testing.assert_array_equal(alone.intercept_, ours.set_params(n_jobs=2).fit(X, y).intercept_)
