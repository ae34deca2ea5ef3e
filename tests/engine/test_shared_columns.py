"""Folds share their kernel values where a table of them all does not fit, and no answer depends on what is held."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs
from sklearn import model_selection, svm

import fastsmo
from fastsmo._engine._features import FeatureGram
from fastsmo._engine._gram import multiply
from fastsmo._engine._runtime import Team
from fastsmo._engine._shared import SharedGram
from fastsmo._kernels import data
from fastsmo._kernels.kernels import KERNELS
from fastsmo._kernels.layout import arrange

pytestmark = pytest.mark.filterwarnings("error")

GRID = {"C": [0.3, 10], "gamma": [0.001, 0.003]}
# MB for 1,000 rows, whose table takes 4. A solver keeps little of the first for itself, and half of the second.
CACHES = [0.7, 3]


def wide(classes=2, n=1000):
    return blobs(n, 260, classes, gap=4)


@pytest.mark.parametrize("name", [name for name, kind in KERNELS.items() if kind.has_features and name != "linear"])
@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_sums_have_the_same_bits_whatever_is_held(name, container):
    random = np.random.default_rng(0)
    X, kernel = container(random.random((700, 140)) * (random.random((700, 140)) < 0.7)), KERNELS[name](0.01, 3, 0.5)
    source = FeatureGram(arrange(X, kernel, Team(1), centred=kernel.shift_invariant), kernel)
    order = random.permutation(700)[:650]
    requests = [(random.choice(order, rows), random.choice(order, 500)) for rows in (600, 90, 1400, 400, 600, 7)]
    weights = random.normal(size=500)

    def sums(cache_bytes, threads):
        gram = SharedGram(source, order, cache_bytes, len(requests))
        return np.concatenate([multiply(gram, *one, weights, Team(threads), "single")[0] for one in requests])

    none_held = sums(0, 1)
    assert_array_equal(sums(4e5, 3), none_held)  # about a fifth, so some are evicted
    assert_array_equal(sums(1e8, 1), none_held)
    exact = np.concatenate([multiply(source, *one, weights, Team(1))[0] for one in requests])
    assert_allclose(none_held, exact, atol=1e-4 * source.largest**2)


@pytest.mark.parametrize(("cache_size", "classes", "share"), [(1.5, 2, 0.7), (3, 2, 0.3), (3.7, 3, 0.1)])
def test_sharing_saves_kernel_values(cache_size, classes, share, work_done, monkeypatch):
    def values():
        fastsmo.GridSearchCV(fastsmo.SVC(cache_size=cache_size, n_jobs=2), GRID, refit=False).fit(*wide(classes))
        return work_done()["search_values"]

    shared = values()
    monkeypatch.setattr(data, "LEAST_SHARING_CLASS", 10**9)
    assert shared < share * values()


@pytest.mark.parametrize("cache_size", CACHES)
@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 3), ("NuSVC", 2), ("SVR", 3), ("NuSVR", 3)])
def test_held_out_outputs_are_scikit_learns_with_the_same_bits_for_any_n_jobs(name, classes, cache_size):
    X, y = wide(classes, 800)
    keywords = {"gamma": 0.002, "tol": 1e-5} | ({} if "SVR" in name else {"decision_function_shape": "ovo"})
    method = "predict" if "SVR" in name else "decision_function"
    alone, threaded = (
        fastsmo.cross_val_predict(
            getattr(fastsmo, name)(**keywords, cache_size=0.64 * cache_size, n_jobs=n_jobs), X, y, method=method
        )
        for n_jobs in (1, 3)
    )
    assert_array_equal(threaded, alone)
    if classes == 2 or name == "SVR":
        theirs = model_selection.cross_val_predict(getattr(svm, name)(**keywords), X, y, method=method)
        assert_allclose(alone, theirs, atol=1e-3)


@pytest.mark.parametrize("cache_size", CACHES)
def test_a_held_out_label_leaves_no_trace_in_its_fold(cache_size):
    X, y = wide()
    flipped = np.where(np.arange(1000) < 200, 1 - y, y)
    model, folds = fastsmo.SVC(gamma=0.002, cache_size=cache_size), model_selection.KFold(5)
    first, second = (
        fastsmo.cross_val_predict(model, X, labels, cv=folds, method="decision_function") for labels in (y, flipped)
    )
    assert_array_equal(first[:200], second[:200])
    assert np.abs(first[200:] - second[200:]).max() > 0.1


@pytest.mark.parametrize("classes", [2, 3])
def test_a_searchs_scores_are_those_of_fits_made_alone(classes):
    X, y = wide(classes)
    model = fastsmo.SVC(cache_size=3.7, tol=1e-6)
    ours, alone = (tool.GridSearchCV(model, GRID, cv=4).fit(X, y) for tool in (fastsmo, model_selection))
    assert_allclose(ours.cv_results_["mean_test_score"], alone.cv_results_["mean_test_score"])
