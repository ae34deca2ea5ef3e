"""GridSearchCV and RandomizedSearchCV against scikit-learn's, which fit each candidate alone."""

import _thread
import pickle
import signal
import threading
import time
import tracemalloc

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
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastsmo
from fastsmo import SVC, SVR, GridSearchCV, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, RandomizedSearchCV
from fastsmo._selection import kernel_paths, searches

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
    weights = (
        None
        if scoring or not searches.WEIGHS_SCORES
        else np.random.default_rng(0).choice([0, 0.7, 1.3], 100, p=[0.1, 0.45, 0.45])
    )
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


def test_a_function_that_depends_on_the_fold_sees_only_that_fold(lone_fits):
    kernel = lambda A, B: reference.gram(A, B, gamma=1 / B.var())  # noqa: E731
    compare(lone_fits, SVC(kernel=kernel, **TIGHT), {"C": [1, 10]}, *blobs(60), scoring="roc_auc")

    X, y = blobs(60)
    X[40:, 0], squares = 1000, []

    def watching(A, B):
        squares.append(len(A) == len(B))
        assert B.max() < 1000
        return A @ B.T

    splits = [(np.arange(30), np.arange(40, 60)), (np.arange(10, 40), np.arange(40, 60))]
    GridSearchCV(SVC(kernel=watching), {"C": [1, 2, 3]}, cv=splits, refit=False, error_score="raise").fit(X, y)
    assert sum(squares) == 2  # each fold's matrix serves all its candidates


def test_an_indefinite_matrix_gives_the_scores_of_lone_fits(lone_fits):
    random = np.random.default_rng(0)
    K, y = random.normal(size=(90, 90)), random.integers(2, size=90)
    compare(lone_fits, SVC(kernel="precomputed"), {"C": [0.1, 1, 10]}, K + K.T, y, scoring=mean_margin)
    lone_fits.clear()
    compare(lone_fits, SVC(kernel="sigmoid"), {"C": [1, 10, 100]}, *blobs(90, 200), scoring=mean_margin)


def test_an_asymmetric_matrix_is_read_as_a_lone_model_reads_it(lone_fits):
    X, y = blobs(90)
    K = reference.gram(X) + np.triu(np.random.default_rng(0).random((90, 90)))
    with pytest.warns(UserWarning, match="not symmetric"):
        compare(lone_fits, SVR(kernel="precomputed", **TIGHT), {"C": [0.01, 0.1]}, K, y)


@pytest.mark.parametrize(
    "grid",
    [
        {"warm_start": [False, "yes"]},
        {"degree": [3, 3.0]},
        {"n_jobs": [1, 0]},
        {"gamma": [0.1, "wide"]},
        {"class_weight": [None, {0: -1}]},
        {"probability": [True], "random_state": [0, "seed"]},
        {"break_ties": [False, None]},
        {"cache_size": [200, -1]},
    ],
    ids=lambda grid: list(grid)[-1],
)
def test_a_candidate_with_an_invalid_parameter_fails(grid):
    with pytest.warns(FitFailedWarning, match="3 fits failed out of a total of 6"):
        search = GridSearchCV(SVC(), grid, cv=3, error_score=-1).fit(*blobs(60))
    assert search.cv_results_["mean_test_score"][0] > 0 and search.cv_results_["mean_test_score"][1] == -1
    with pytest.raises(ValueError, match="|".join([*grid, "seed"])):
        search.set_params(error_score="raise").fit(*blobs(60))


def test_a_step_that_fails_is_reported_as_scikit_learn_reports_it(lone_fits):
    X, y = blobs(60)
    X = (X > 0).astype(int)
    X[0, 0] = 2  # a category that only the first fold holds out
    pipeline = make_pipeline(OneHotEncoder(), SVC(**TIGHT))
    with pytest.warns(UserWarning, match="Scoring failed"):
        search = compare(lone_fits, pipeline, {"svc__C": [1, 10]}, X, y, error_score=-1)
    assert (search.cv_results_["split0_test_score"] == -1).all()
    lone_fits.clear()
    with pytest.warns(FitFailedWarning, match="3 fits failed out of a total of 6"):
        compare(lone_fits, pipeline, {"onehotencoder__drop": [None, "all"]}, X % 2, y, error_score=-1)


def test_each_candidate_follows_its_own_metadata_request():
    X, y = blobs(90, gap=1)
    with sklearn.config_context(enable_metadata_routing=True):
        svms = [SVC(**TIGHT).set_fit_request(sample_weight=wanted) for wanted in ("cost", False)]
        scaler = StandardScaler().set_fit_request(sample_weight="cost")
        arguments = Pipeline([("scale", scaler), ("svm", svms[0])]), {"svm": svms}
        ours, theirs = (
            kind(*arguments, scoring=mean_margin).fit(X, y, cost=1 + 9 * y)
            for kind in (GridSearchCV, model_selection.GridSearchCV)
        )
    assert_same_results(ours, theirs)
    assert np.ptp(ours.cv_results_["mean_test_score"]) > 0.01


@pytest.mark.skipif(not hasattr(Pipeline, "set_callbacks"), reason="needs scikit-learn's callbacks")
@pytest.mark.parametrize("on_search", [False, True])
def test_callbacks_are_called(on_search):
    begun = []

    class Counter(sklearn.callback.FitCallback):
        setup = teardown = on_fit_task_end = lambda self, estimator, context: None

        def on_fit_task_begin(self, estimator, context):
            begun.append(context.task_name)

    def count(kind):
        search = kind(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 2]}, cv=3)
        (search if on_search else search.estimator).set_callbacks(Counter())
        begun.clear()
        search.fit(*blobs(60))
        return len(begun)

    assert count(GridSearchCV) == count(model_selection.GridSearchCV) > 6


def test_a_library_that_wrapped_fit_before_our_import_sees_the_call(run_python):
    code = """
        import functools
        from reference import blobs
        from sklearn.model_selection import GridSearchCV

        @functools.wraps(original := GridSearchCV.fit)
        def logged(*arguments, **options):
            print("logged")
            return original(*arguments, **options)

        GridSearchCV.fit = logged
        import fastsmo

        print(fastsmo.GridSearchCV(fastsmo.SVC(), {"C": [1, 2]}).fit(*blobs(60)).best_estimator_.kkt_.ok)
    """
    assert run_python(code).split() == ["logged", "True"]


def test_memory_does_not_grow_with_the_candidates(monkeypatch):
    monkeypatch.setattr(kernel_paths, "ROWS_AT_A_TIME", 4000)
    X, y = blobs(2000, gap=6)

    def peak(n_gammas):
        tracemalloc.start()
        try:
            GridSearchCV(SVC(), {"gamma": np.linspace(0.01, 0.1, n_gammas)}, cv=2, refit=False).fit(X, y)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(30) < peak(4) + 26 * 2000 * 8 / 2  # half of what one number for each of their rows would take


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
        compare(lone_fits, estimator, grid, X, y, fit, alone=6 if piped else 18, scoring=scorer, cv=GroupKFold(3))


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
        alone=9,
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


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs a signal that wakes a waiting thread")
def test_an_abandoned_search_stops_its_linear_fits(monkeypatch):
    ended, threads = [], []

    def endless(data, objective, Cs, settings):
        threads.append(threading.current_thread())
        if not ended:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        ended.append(False)
        try:
            while True:
                settings.tick(0, 1.0)
                time.sleep(0.001)
        finally:
            ended.append(True)

    monkeypatch.setattr(LinearSVC, "_trainer", lambda self: endless)
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(LinearSVC(), {"C": [1, 2]}, n_jobs=2).fit(*blobs(60))
    for thread in threads:  # the pool does not wait for one whose very start was interrupted
        thread.join(60)
    assert ended.count(True) == ended.count(False) > 0
