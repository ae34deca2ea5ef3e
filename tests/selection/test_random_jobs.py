"""Random jobs, each run by our tool and by scikit-learn's on cold fits.

A scorer that returns the mean decision value sees any difference in a model. At the default tol, two certified fits
may differ by a few times tol, and so in the labels of a few rows; at a tight one they may not.
"""

import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose
from sklearn import model_selection, multiclass, multioutput
from sklearn.base import is_classifier, is_regressor
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import fastsmo

KINDS = ["SVC", "SVC", "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"]
KERNELS = ["rbf", "rbf", "linear", "poly", "laplacian", "sigmoid", "precomputed", "function"]
TOOLS = ["GridSearchCV", "RandomizedSearchCV", "cross_validate", "cross_val_predict", "permutation_test_score", "wrap"]


def mean_output(model, X, y=None, sample_weight=None):
    return np.mean(getattr(model, "decision_function", model.predict)(X))


def adaptive_kernel(A, B):
    return reference.gram(A, B, gamma=1 / (B.shape[1] * B.var()))


class RandomJob:
    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.tool, self.is_tight = TOOLS[seed % len(TOOLS)], self.chance(0.5)
        self.n, width = self.pick((40, 4), (70, 4), (70, 150), (260, 150))
        self.X, self.y = reference.blobs(self.n, width, classes=self.pick(2, 2, 3), gap=2, seed=seed)
        self.X /= np.sqrt(width / 4)
        if self.chance(0.4):  # pure noise, in unequal classes
            self.y = random.permutation(np.arange(self.n) % 5 < 2).astype(int)
        self.estimator = self.svm = self.make_svm()
        self.prefix = ""
        if self.kernel == "precomputed":
            self.X = reference.gram(self.X, gamma=0.2)
        elif self.kernel != "function":
            if self.kernel in (None, "linear") and self.chance(0.3):  # Unix times, on which 1e-9 cannot be proven
                self.X[:, 0] = 1.7e9 + 1e7 * self.X[:, 0]
                self.is_tight = False
                self.svm.set_params(tol=1e-4)
            self.X = self.pick(np.asarray, np.asarray, np.float32, sp.csr_matrix, pd.DataFrame)(self.X)
            if self.chance(0.3):
                steps = self.pick([("scale", StandardScaler(with_mean=False))], [("select", SelectKBest(k=3))], [])
                self.estimator, self.prefix = Pipeline([*steps, ("svm", self.svm)]), "svm__"
        self.is_routed = self.chance(0.2) and not self.prefix
        self.weights = random.choice([0.5, 1, 2], self.n) if self.chance(0.35) else None

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def make_svm(self):
        svm = getattr(fastsmo, self.pick(*KINDS[: 6 if self.tool == "wrap" else None]))()
        self.kernel = self.pick(*KERNELS) if hasattr(svm, "kernel") else None
        wanted = {
            "kernel": adaptive_kernel if self.kernel == "function" else self.kernel,
            "C": self.pick(1e-3, 1, 20),
            "gamma": self.pick("scale", 0.1),
            "class_weight": self.pick(None, "balanced", {0: 2}),
            "nu": 0.6,
        }
        self.is_tight |= isinstance(svm, fastsmo.NuSVC)  # its outputs are divided by a margin, and so is its slack
        wanted["tol"] = 1e-9 if self.is_tight else svm.tol
        return svm.set_params(**{name: value for name, value in wanted.items() if name in svm.get_params()})

    def make_splitter(self):
        partitions = [3, KFold(3, shuffle=True, random_state=0), GroupKFold(3)]
        if self.n == 40 and self.tool.startswith("cross"):
            partitions += [LeaveOneOut()] * 3
        rows = self.random.permutation(self.n)
        others = [ShuffleSplit(2, random_state=0), TimeSeriesSplit(2), [(rows[15:], rows[:15])]]
        return self.pick(*partitions, *(others if self.tool != "cross_val_predict" else []))

    def make_call(self):
        """A function of the module that has the tool. It returns an array of figures."""
        X, y, estimator, cv = self.X, self.y, self.estimator, self.make_splitter()
        metadata = {} if self.weights is None else {f"{self.prefix}sample_weight": self.weights}
        groups = {"groups": np.arange(self.n) % 6} if isinstance(cv, GroupKFold) else {}
        named = ["neg_mean_squared_error", "neg_mean_absolute_error"] if is_regressor(self.svm) else []
        if self.is_tight and not isinstance(cv, LeaveOneOut):
            named += ["r2", None] if named else ["accuracy", "f1_macro", *["roc_auc"] * int(y.max() == 1)]
        scoring = self.pick(mean_output, *named)
        if self.is_routed:
            self.svm.set_fit_request(sample_weight=True)
            scoring = mean_output
        options = {
            "cv": cv,
        } | ({"params": metadata | groups} if self.is_routed else {"params": metadata} | groups)

        if self.tool == "wrap":
            if is_classifier(estimator):
                return lambda home: home.OneVsRestClassifier(estimator).fit(X, y).decision_function(X)
            Y, weights = np.column_stack([y, 1e-4 * y[::-1]]), None if self.prefix else self.weights
            return lambda home: home.MultiOutputRegressor(estimator).fit(X, Y, weights).predict(X) / [1, 1e-4]
        if self.tool == "cross_val_predict":
            method = "predict" if is_regressor(estimator) else "decision_function"
            y = y % 2  # the votes within many classes' decision values can jump
            y = None if isinstance(self.svm, fastsmo.OneClassSVM) else y
            return lambda home: home.cross_val_predict(estimator, X, y, method=method, **options)
        if not (self.is_tight or is_regressor(estimator)):
            y = y % 2
        options["scoring"] = scoring
        if self.tool == "permutation_test_score":
            return lambda home: np.hstack(home.permutation_test_score(estimator, X, y, n_permutations=2, **options)[:2])
        on_train = self.chance(0.3)
        if self.tool == "cross_validate":
            return lambda home: scores_in(home.cross_validate(estimator, X, y, return_train_score=on_train, **options))

        axes = {"C": [30, 1e-3, 1], "nu": [0.5, 0.7], "gamma": ["scale", 0.3]}
        grid = {self.prefix + name: values for name, values in axes.items() if name in self.svm.get_params()}
        options = {"cv": cv, "scoring": scoring, "return_train_score": on_train, "refit": False}
        options |= {"n_iter": 3, "random_state": 0} if self.tool == "RandomizedSearchCV" else {}
        return lambda home: scores_in(
            getattr(home, self.tool)(estimator, grid, **options).fit(X, y, **metadata, **groups).cv_results_
        )


def scores_in(results):
    return np.array([values for name, values in results.items() if name.startswith(("split", "test_", "train_"))])


class Theirs:
    def __getattr__(self, name):
        return next(getattr(home, name) for home in (model_selection, multiclass, multioutput) if hasattr(home, name))


def outcome(call, home):
    try:
        return call(home)
    except (ValueError, TypeError) as error:
        return error


def check_job(seed):
    job = RandomJob(seed)
    with sklearn.config_context(enable_metadata_routing=job.is_routed), warnings.catch_warnings(action="ignore"):
        call = job.make_call()
        expected = outcome(call, Theirs())
        with fastsmo.sharing() if job.chance(0.3) else nullcontext():
            found = outcome(call, fastsmo)
    description = f"{job.tool} of {job.estimator}: {found!r}, and not {expected!r}"
    assert type(found) is type(expected), description
    if not isinstance(expected, Exception):
        slack = 1e-4 if job.is_tight else 1e-2
        assert_allclose(found, expected, atol=slack, rtol=slack, err_msg=description)


@pytest.mark.parametrize("seed", range(90))
def test_a_random_job_gives_what_cold_fits_give(seed):
    check_job(seed)
