"""Tensors that NumPy cannot read, as on a GPU, in scores and in searches."""

import numpy as np
import pytest
import reference
import torch
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastsmo

X, LABELS = reference.blobs(90, classes=3)
WEIGHTS, GROUPS = np.linspace(0.5, 2, len(X)), np.arange(len(X)) // 10


class OnDevice(torch.Tensor):
    """Like a CUDA tensor, it must be copied to the host before NumPy may read it."""

    def numpy(self, **_):
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")

    def __array__(self, *_, **__):
        return self.numpy()

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def on_device(values):
    return torch.tensor(values).cuda() if torch.cuda.is_available() else torch.tensor(values).as_subclass(OnDevice)


def assert_same_with_tensors(job):
    assert_array_equal(job(*map(on_device, (X, LABELS, WEIGHTS, GROUPS))), job(X, LABELS, WEIGHTS, GROUPS))


@pytest.mark.parametrize("kind", ["SVC", "NuSVC", "SVR", "NuSVR", "LinearSVC", "LinearSVR"])
def test_score(kind):
    assert_same_with_tensors(lambda X, y, weights, _: getattr(fastsmo, kind)().fit(X, y, weights).score(X, y, weights))


@pytest.mark.parametrize(
    "search",
    [
        fastsmo.GridSearchCV(fastsmo.SVC(), {"C": [0.1, 1]}, cv=GroupKFold(3)),
        fastsmo.GridSearchCV(fastsmo.SVR(), {"C": [0.1, 1]}, cv=GroupKFold(3), scoring="neg_mean_absolute_error"),
        fastsmo.RandomizedSearchCV(fastsmo.SVC(), {"C": [0.1, 1]}, n_iter=2, cv=GroupKFold(3), random_state=0),
        fastsmo.SVCCV(Cs=[0.1, 1], gammas=[0.2], cv=GroupKFold(3)),
    ],
)
def test_searches(search):
    def job(X, y, weights, groups):
        search.fit(X, y, sample_weight=weights, groups=groups)
        return [*search.cv_results_["mean_test_score"], search.score(X, y)]

    assert_same_with_tensors(job)


@pytest.mark.parametrize(
    "job",
    [
        lambda X, y, weights, _: fastsmo.cross_val_score(fastsmo.SVC(), X, y, params={"sample_weight": weights}),
        lambda X, y, _, groups: fastsmo.cross_val_predict(fastsmo.SVR(), X, y, groups=groups, cv=GroupKFold(3)),
        lambda X, y, *_: fastsmo.cross_validate(estimator=fastsmo.SVC(), X=X, y=y)["test_score"],
        lambda X, y, *_: fastsmo.permutation_test_score(fastsmo.SVC(), X, y, n_permutations=2)[1],
        lambda X, y, *_: fastsmo.OneVsRestClassifier(fastsmo.SVC()).fit(X, y).score(X, y),
        lambda X, *_: fastsmo.MultiOutputRegressor(fastsmo.SVR()).fit(X, X[:, :2]).score(X, X[:, :2]),
    ],
)
def test_other_tools(job):
    assert_same_with_tensors(job)


def test_other_peoples_estimators_keep_their_tensors():
    class WantsTensors(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            assert isinstance(X, torch.Tensor)
            return self

        def score(self, X, y):
            return 1.0

    pipeline = make_pipeline(FunctionTransformer(torch.tanh), fastsmo.SVC())
    for estimator in (WantsTensors(), pipeline):
        assert fastsmo.cross_val_score(estimator, torch.tensor(X), LABELS, cv=2, error_score="raise").min() > 0.4
