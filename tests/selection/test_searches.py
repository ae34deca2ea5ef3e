"""GridSearchCV and RandomizedSearchCV against scikit-learn's, which fit each candidate alone."""

import _thread
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose
from reference import blobs
from scipy.stats import loguniform
from sklearn import model_selection, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastsmo
from fastsmo import SVC, SVR, GridSearchCV, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, RandomizedSearchCV

TIGHT = {"tol": 1e-9}
GRID = {"C": [10, 0.1, 1], "gamma": [0.05, "scale"]}


def mean_margin(model, X, y=None, sample_weight=None):
    """A score that moves with every coefficient."""
    return np.abs(getattr(model, "decision_function", model.predict)(X)).mean()


def assert_same_results(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, values in theirs.cv_results_.items():
        assert type(ours.cv_results_[name]) is type(values)
        if name.startswith(("split", "mean_t")):
            assert_allclose(ours.cv_results_[name], values, atol=1e-6, err_msg=name)


def compare(lone_fits, estimator, grid, X, y, fit=None, alone=0, **options):
    options = {"cv": 3, "refit": False} | options
    ours = GridSearchCV(estimator, grid, **options).fit(X, y, **fit or {})
    assert len(lone_fits) == alone + bool(options["refit"])
    assert_same_results(ours, model_selection.GridSearchCV(estimator, grid, **options).fit(X, y, **fit or {}))
    return ours


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVC(**TIGHT), GRID | {"class_weight": [None, "balanced", {0: 3}]}),
        (SVC(**TIGHT, break_ties=True), {"kernel": ["poly", "linear", "laplacian", "cosine"], "C": [0.1, 1]}),
        (NuSVC(**TIGHT), {"nu": [0.5, 0.7], "gamma": ["auto", 0.3]}),
        (SVR(**TIGHT), GRID | {"epsilon": [0, 0.3]}),
        (NuSVR(**TIGHT), GRID),
        (LinearSVC(**TIGHT), {"C": [1, 0.01], "loss": ["hinge", "squared_hinge"], "class_weight": ["balanced"]}),
        (LinearSVR(**TIGHT), {"C": [1, 0.01], "epsilon": [0, 0.2]}),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize(("width", "container"), [(4, np.asarray), (4, sp.csr_array), (200, np.float32)])
@pytest.mark.parametrize("scoring", [None, mean_margin])
def test_every_model_shares_its_fits(lone_fits, estimator, grid, width, container, scoring):
    X, y = blobs(100, width, classes=3, gap=3)
    X *= 2 / width**0.5
    weights = None if scoring else np.random.default_rng(0).choice([0, 0.7, 1.3], 100, p=[0.1, 0.45, 0.45])
    compare(
        lone_fits,
        estimator,
        grid,
        container(X),
        y,
        {"sample_weight": weights},
        scoring=scoring,
        return_train_score=True,
    )


def test_the_scores_are_libsvms():
    X, y = blobs(150, classes=3)
    y = np.array(["b", "c", "a"])[y]
    ours = GridSearchCV(SVC(**TIGHT), GRID).fit(X, y)
    theirs = model_selection.GridSearchCV(svm.SVC(**TIGHT), GRID).fit(X, y)
    assert_same_results(ours, theirs)
    assert ours.best_params_ == theirs.best_params_ and ours.best_estimator_.kkt_.ok
    assert (pickle.loads(pickle.dumps(ours)).predict(X) == theirs.predict(X)).all()


@pytest.mark.parametrize("scoring", ["roc_auc", "accuracy", mean_margin])
def test_one_class(lone_fits, scoring):
    X, y = blobs(90)
    compare(lone_fits, OneClassSVM(**TIGHT), {"nu": [0.2, 0.5], "gamma": [0.1, 1]}, X, 2 * y - 1, scoring=scoring)


def test_several_metrics_groups_and_frames(lone_fits):
    X, y = blobs(120)
    frame, labels = pd.DataFrame(X, columns=list("abcd"), index=np.arange(120)[::-1]), pd.Series(y)
    scoring = {"f1": "f1", "auc": "roc_auc", "plain": "accuracy"}
    fit = {"groups": np.arange(120) % 7}
    search = compare(lone_fits, SVC(**TIGHT), GRID, frame, labels, fit, scoring=scoring, cv=GroupKFold(3), refit="auc")
    assert list(search.feature_names_in_) == list("abcd")


def test_a_scoring_function_gets_the_callers_rows_and_a_certified_model(lone_fits):
    X, y = blobs(90, 200, classes=3)
    frame, seen = pd.DataFrame(X).add_prefix("x"), []
    GridSearchCV(SVC(), GRID, cv=KFold(3), scoring=lambda *given: seen.append(given) or 0, refit=False).fit(frame, y)
    assert len(seen) == 18 and not lone_fits
    for model, held_out, _ in seen:
        train = np.setdiff1d(np.arange(90), held_out.index)
        assert list(model.feature_names_in_) == list(frame) and reference.violation(model, X[train], y[train]) <= 1e-3


def test_probabilities(lone_fits):
    estimator = SVC(tol=1e-11, probability=True, random_state=0)
    compare(lone_fits, estimator, GRID, *blobs(90, classes=3), scoring=["neg_log_loss", "accuracy"])


@pytest.mark.parametrize("scoring", ["roc_auc", mean_margin])
def test_precomputed_matrices_and_kernel_functions(lone_fits, scoring):
    X, y = blobs(90)
    compare(lone_fits, SVC(kernel="precomputed", **TIGHT), {"C": [1, 10]}, reference.gram(X), y, scoring=scoring)
    lone_fits.clear()
    compare(lone_fits, SVC(kernel=reference.gram, **TIGHT), {"C": [1, 10]}, X, y, scoring=scoring)


def test_a_function_that_depends_on_the_fold_is_not_shared(lone_fits):
    kernel = lambda A, B: reference.gram(A, B, gamma=1 / B.var())  # noqa: E731
    compare(lone_fits, SVC(kernel=kernel, **TIGHT), {"C": [1, 10]}, *blobs(60), scoring="roc_auc", alone=6)


@pytest.mark.parametrize("options", [{}, {"scoring": mean_margin}, {"return_train_score": True}])
@pytest.mark.parametrize("last", [SVC(**TIGHT), LinearSVC(**TIGHT)], ids=["kernel", "linear"])
def test_earlier_steps_are_refitted_in_each_fold(lone_fits, last, options):
    X, y = blobs(90, 30, gap=1)
    pipeline = Pipeline([("scale", StandardScaler()), ("select", SelectKBest()), ("svm", last)])
    grid = {"scale": [StandardScaler(), "passthrough"], "select__k": [2, 9], "svm__C": [0.1, 10]}
    compare(lone_fits, pipeline, grid, X, y, {"svm__sample_weight": 1 + np.arange(90) % 3}, **options)


def test_earlier_steps_are_fitted_once_a_fold():
    rows = []
    pipeline = make_pipeline(FunctionTransformer(lambda X: rows.append(len(X)) or X), SVC())
    GridSearchCV(pipeline, {"svc__C": [1, 2, 3], "svc__gamma": [1, 2]}, cv=3, refit=False).fit(*blobs(90))
    assert rows == [60, 30] * 3


def test_training_scores_use_transform_where_fit_transform_differs(lone_fits):
    class Shifty(StandardScaler):  # as TargetEncoder is
        def fit_transform(self, X, y):
            return self.fit(X).transform(X) + y[:, None]

    X, y = blobs(90)
    pipeline = make_pipeline(
        Shifty(),
        SVC(**TIGHT),
    )
    compare(lone_fits, pipeline, {"svc__C": [1, 10]}, X, y, return_train_score=True)


@pytest.mark.parametrize("piped", [False, True])
def test_metadata_routing(lone_fits, piped):
    X, y = blobs(90)
    with sklearn.config_context(enable_metadata_routing=True):
        estimator, grid = SVC(**TIGHT).set_fit_request(sample_weight="cost"), GRID
        if piped:
            estimator, grid = (
                make_pipeline(StandardScaler().set_fit_request(sample_weight="cost"), estimator),
                {"svc__C": [1, 9]},
            )
        scorer = get_scorer("accuracy").set_score_request(sample_weight="worth")
        fit = {"cost": 1 + np.arange(90) % 5, "worth": 1 + np.arange(90) % 2, "groups": np.arange(90) % 4}
        compare(lone_fits, estimator, grid, X, y, fit, scoring=scorer, cv=GroupKFold(3))


def test_a_failed_fit_loses_no_other_result(lone_fits):
    X, y = blobs(90, gap=0.3)
    y[:30] = 0
    for estimator, grid in ((NuSVC(**TIGHT), {"nu": [0.6, 0.99]}), (SVC(kernel="linear", **TIGHT), {"C": [1, -1]})):
        lone_fits.clear()
        with pytest.warns(FitFailedWarning, match="3 fits failed out of a total of 6"):
            search = compare(lone_fits, estimator, grid, X, y, alone=3, error_score=-1)
        assert search.cv_results_["mean_test_score"][0] > 0 > search.cv_results_["mean_test_score"][1]
    with pytest.raises(fastsmo.NotSeparableError):
        GridSearchCV(SVC(kernel="linear"), {"C": [1, np.inf]}, error_score="raise").fit(X, y)


def test_odd_splits(lone_fits):
    X, y = blobs(90)
    y[:5], rows = 2, np.arange(90)
    splits = [(rows % 3 > 0, rows % 3 == 0), (rows[:60] - 90, [70, 71]), (rows[30:], rows[:30]), (rows // 2, rows[50:])]
    compare(lone_fits, SVC(**TIGHT), {"C": [1, 10]}, X, y, cv=splits, alone=4)  # a class is missing, and rows repeat
    lone_fits.clear()
    compare(lone_fits, SVC(**TIGHT), GRID, X, y, cv=ShuffleSplit(1, random_state=0))


def test_other_estimators_and_subclasses_go_to_scikit_learn(lone_fits):
    class Contrary(SVC):
        def predict(self, X):
            return 1 - super().predict(X)

    pipeline, X, y = Pipeline([("last", SVC())]), *blobs(60)
    compare(
        lone_fits,
        pipeline,
        {"last": [SVC(), SVC(C=5), Contrary(), DecisionTreeClassifier(random_state=0)]},
        X,
        y,
        alone=3,
    )


def test_randomized_search(lone_fits):
    arguments = SVC(**TIGHT), {"C": loguniform(0.1, 100), "gamma": loguniform(0.01, 1)}
    options, (X, y) = {"n_iter": 5, "cv": 3, "random_state": 0, "scoring": "roc_auc"}, blobs(90, 200)
    ours = RandomizedSearchCV(*arguments, **options).fit(X / 10, y)
    assert len(lone_fits) == 1
    assert_same_results(ours, model_selection.RandomizedSearchCV(*arguments, **options).fit(X / 10, y))


def test_no_bit_depends_on_threads_or_the_joblib_backend():
    X, y = blobs(240, 200, classes=3)
    search = GridSearchCV(SVR(), GRID, cv=3, refit=False)
    expected = clone(search).set_params(n_jobs=1).fit(X, y).cv_results_["mean_test_score"]
    for backend, n_jobs in (("threading", 3), ("multiprocessing", 2)):
        with joblib.parallel_config(backend=backend):
            assert (search.set_params(n_jobs=n_jobs).fit(X, y).cv_results_["mean_test_score"] == expected).all()


def test_fits_that_stop_short_give_one_warning():
    with pytest.warns(ConvergenceWarning, match=r"Solver terminated early \(max_iter=2\): 18 of 18") as caught:
        GridSearchCV(SVC(max_iter=2), GRID, cv=3, refit=False).fit(*blobs(90))
    assert len(caught) == 1


def test_ctrl_c_leaves_the_search_as_it_was():
    search = GridSearchCV(SVC(), GRID, scoring=lambda *_: _thread.interrupt_main() or 0)
    with pytest.raises(KeyboardInterrupt):
        search.fit(*blobs(60))
    assert not [name for name in vars(search) if name.endswith("_")]


def test_verbose_shows_a_bar(capsys):
    GridSearchCV(SVC(), GRID, cv=3, verbose=1).fit(*blobs(60))
    assert "18/18" in capsys.readouterr().err
