"""SVCCV against GridSearchCV."""

import _thread
import os

import joblib
import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse as sp
from sklearn import svm
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastsmo
from fastsmo import SVCCV

CS, GAMMAS = [10.0, 0.1, 1.0], [0.02, 0.3]
# With balanced classes and a small C, every variable is on a bound, and a whole range of intercepts is optimal.
FREEING_CS = [30.0, 3.0, 10.0]
GRID = {"Cs": CS, "gammas": GAMMAS, "cv": 3}


def split_scores(search, metric="score"):
    return np.array([search.cv_results_[f"split{k}_test_{metric}"] for k in range(search.n_splits_)])


def mean_margin(model, X, y):
    """A score that moves with every coefficient."""
    return np.abs(model.decision_function(X)).mean()


def both(X, y, *, Cs=CS, gammas=GAMMAS, cv=3, scoring=None, refit=True, fit=None, **parameters):
    parameters["tol"] = 1e-8
    ours = SVCCV(Cs=Cs, gammas=gammas, cv=cv, scoring=scoring, refit=refit, **parameters)
    grid = {"C": Cs} | ({"gamma": gammas} if gammas else {})
    theirs = GridSearchCV(svm.SVC(**parameters), grid, cv=cv, scoring=scoring, refit=refit, error_score="raise")
    return ours.fit(X, y, **fit or {}), theirs.fit(X, y, **fit or {})


def test_results_have_grid_searchs_form_and_values():
    X, y = reference.blobs(150, classes=3)
    y = np.array(["b", "c", "a"])[y]
    ours, theirs = both(X, y)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, values in theirs.cv_results_.items():
        assert type(ours.cv_results_[name]) is type(values)
        assert np.asarray(ours.cv_results_[name]).dtype == np.asarray(values).dtype
        if "time" not in name:
            assert list(ours.cv_results_[name]) == list(values), name
    for name in ("best_params_", "best_index_", "best_score_", "n_splits_", "n_features_in_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert (ours.predict(X) == theirs.predict(X)).all() and ours.score(X, y) == theirs.score(X, y)
    assert (ours.decision_function(X) == ours.best_estimator_.decision_function(X)).all()
    assert ours.kkt_.ok and ours.fold_violations_.shape == (6, 3) and (ours.fold_violations_ <= 1e-8).all()


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "roc_auc", "cv": ShuffleSplit(2, random_state=0)},
        {"scoring": "f1", "cv": GroupKFold(3), "fit": {"groups": np.arange(120) % 7}},
        {"scoring": mean_margin, "class_weight": "balanced", "cv": KFold(3), "Cs": FREEING_CS},
        {"scoring": mean_margin, "class_weight": {0: 3}, "gammas": ["scale", "auto", 0.1]},
        {"scoring": mean_margin, "kernel": "poly", "degree": 2, "coef0": 1.0},
        {"scoring": mean_margin, "kernel": "linear", "gammas": None},
        {"scoring": mean_margin, "kernel": "linear", "Cs": [1, 0.1, 1]},
    ],
)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_scores_match_grid_search(options, container):
    X, y = reference.blobs(120)
    ours, theirs = both(container(X), y * (X[:, 0] > -1), **options)
    np.testing.assert_allclose(split_scores(ours), split_scores(theirs), rtol=1e-3)


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
def test_weights_reach_the_fits_and_the_scores(scoring):
    X, y = reference.blobs(120)
    counts, folds = np.arange(120) % 4, np.arange(120) // 40
    weighted = SVCCV(Cs=CS, gammas=GAMMAS, cv=GroupKFold(3), scoring=scoring, tol=1e-8).fit(X, y, counts, folds)
    X, y, folds = X.repeat(counts, axis=0), y.repeat(counts), folds.repeat(counts)
    repeated = both(X, y, cv=GroupKFold(3), scoring=scoring, fit={"groups": folds})[1]
    np.testing.assert_allclose(weighted.cv_results_["mean_test_score"], repeated.cv_results_["mean_test_score"])
    np.testing.assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("scoring", [mean_margin, make_scorer(lambda y, predicted: np.mean(y == predicted))])
def test_a_scorer_without_weights_is_used_with_a_warning(scoring):
    X, y = reference.blobs(60)
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        weighted = SVCCV(**GRID, scoring=scoring).fit(X, y, np.ones(60))
    assert (split_scores(weighted) == split_scores(SVCCV(**GRID, scoring=scoring).fit(X, y))).all()


def test_several_metrics_and_a_refit_function():
    X, y = reference.blobs(90)
    ours, theirs = both(X, y, scoring=["accuracy", "roc_auc"], refit="roc_auc")
    assert list(ours.cv_results_) == list(theirs.cv_results_) and ours.best_params_ == theirs.best_params_
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))
    assert SVCCV(**GRID, refit=lambda results: 3).fit(X, y).best_estimator_.C == 0.1


def test_probabilities_match_a_grid_search_of_our_svc():
    X, y = reference.blobs(60)
    options = {"probability": True, "random_state": 0, "tol": 1e-11}
    ours = SVCCV(**GRID, scoring="neg_log_loss", **options).fit(X, y)
    plain = GridSearchCV(fastsmo.SVC(**options), {"C": CS, "gamma": GAMMAS}, cv=3, scoring="neg_log_loss").fit(X, y)
    np.testing.assert_allclose(split_scores(ours), split_scores(plain))
    np.testing.assert_allclose(ours.predict_proba(X), plain.predict_proba(X))
    assert not hasattr(SVCCV(), "predict_proba")


def test_a_class_may_be_missing_from_a_fold():
    X, y = reference.blobs(90)
    y[:5] = 2
    ours, theirs = both(X, y, Cs=FREEING_CS, cv=KFold(3), class_weight="balanced")
    assert (split_scores(ours) == split_scores(theirs)).all()


@pytest.mark.parametrize("scoring", ["roc_auc", mean_margin])
def test_shared_kernel_matrices_give_the_same_scores(scoring):
    X, y = reference.blobs(90, d=300, gap=4)
    ours, theirs = both(X, y, gammas=[1e-3, "scale"], scoring=scoring)
    np.testing.assert_allclose(split_scores(ours), split_scores(theirs), rtol=1e-4)
    far = SVCCV(Cs=CS, gammas=[1e-3, "scale"], cv=3, scoring=scoring, tol=1e-8).fit(X + 1e8, y)
    np.testing.assert_allclose(split_scores(far), split_scores(theirs), rtol=1e-4)

    K = reference.gram(X, gamma=1e-3)
    expected = split_scores(theirs)[:, ::2]
    given = SVCCV(Cs=CS, kernel="precomputed", cv=3, scoring=scoring, tol=1e-8).fit(K, y)
    called = SVCCV(Cs=CS, kernel=lambda A, B: K[np.ix_(A, B)], cv=3, scoring=scoring, tol=1e-8).fit(list(range(90)), y)
    np.testing.assert_allclose(split_scores(given), expected, rtol=1e-4)
    np.testing.assert_allclose(split_scores(called), expected, rtol=1e-4)
    assert (called.predict([3, 4, 5]) == given.predict(K[3:6])).all()


def test_a_kernel_function_is_evaluated_once_a_fold():
    X, y = reference.blobs(60)
    calls = []
    SVCCV(kernel=lambda A, B: calls.append((len(A), len(B))) or A @ B.T, refit=False).fit(X, y)
    assert calls.count((48, 48)) == 5


@pytest.mark.parametrize("width", [4, 300])
def test_every_fit_is_certified_and_blind_to_held_out_rows(width):
    X, y = reference.blobs(90, d=width, classes=3)
    train, test = np.arange(60), np.arange(60, 90)

    def models(X, y):
        seen = []
        search = SVCCV(Cs=CS, gammas=["scale", 0.01], cv=[(train, test)], class_weight="balanced", n_jobs=1)
        search.set_params(scoring=lambda model, X, y: seen.append(model) or 0).fit(X, y)
        return seen

    other_X, other_y = X.copy(), y.copy()
    other_X[test], other_y[test] = 1e6 * X[test], 0
    first, second = models(X, y), models(other_X, other_y)
    assert len(first) == 6
    for model, other in zip(first, second, strict=True):
        assert type(model) is fastsmo.SVC and reference.violation(model, X[train], y[train]) <= 1e-3
        assert np.array_equal(model.dual_coef_, other.dual_coef_) and (model.intercept_ == other.intercept_).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_default_grid_follows_the_scale_of_the_data(kernel):
    X, y = load_wine(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    scores = [SVCCV(kernel=kernel, cv=3).fit(data, y).best_score_ for data in (X, X * 1e4 + 1e7, sp.csr_array(X / 1e4))]
    assert min(scores) > 0.95 and np.ptp(scores) < 0.01


def test_threads_do_not_change_the_result():
    X, y = reference.blobs(400, classes=3)
    one, *others = (split_scores(SVCCV(**GRID, scoring=mean_margin, n_jobs=n).fit(X, y)) for n in (1, 2, 4))
    assert all((scores == one).all() for scores in others)


def test_tasks_run_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    X, y = reference.blobs(200)
    metrics = {"accuracy": "accuracy", "process": lambda model, X, y: os.getpid()}
    search = SVCCV(**GRID, scoring=metrics, refit="accuracy")
    expected = split_scores(search.fit(X, y), "accuracy")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        search.fit(X, y)
        workers = set(client.run(os.getpid).values())
    assert set(split_scores(search, "process").ravel()) <= workers - {os.getpid()}
    assert (split_scores(search, "accuracy") == expected).all()


def test_ctrl_c_stops_the_search_and_keeps_the_old_model():
    X, y = reference.blobs(300)
    search, scored = SVCCV(**GRID, n_jobs=2).fit(X, y), []
    before = search.best_estimator_

    def interrupt(model, X, y):
        scored.append(model.C)
        _thread.interrupt_main()
        return 0

    with pytest.raises(KeyboardInterrupt):
        search.set_params(scoring=interrupt).fit(X, y)
    assert scored == [0.1] and search.best_estimator_ is before


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "intersection", "tanimoto", "cosine"])
def test_the_default_grid_suits_every_kernel(kernel):
    X, y = load_wine(return_X_y=True)
    X = (X - X.min(axis=0)) / X.std(axis=0)
    scores = [SVCCV(kernel=kernel, cv=3).fit(X * unit, y).best_score_ for unit in (1, 1e4)]
    assert min(scores) > 0.92 and np.ptp(scores) < 0.01


def test_fits_that_stop_short_give_one_warning():
    X, y = reference.blobs(90)
    with pytest.warns(ConvergenceWarning, match="18 of the search's 18 fits") as caught:
        search = SVCCV(**GRID, max_iter=1, refit=False).fit(X, y)
    assert len(caught) == 1 and caught[0].filename == __file__ and (search.fold_violations_ > 1e-3).all()


def test_without_refit_there_is_no_model():
    X, y = reference.blobs(60)
    search = SVCCV(**GRID).fit(X, y)
    best = search.best_params_
    assert search.set_params(refit=False).fit(X, y).best_params_ == best
    assert not hasattr(search, "best_estimator_") and not hasattr(search, "predict")


def test_column_names_are_checked():
    X, y = reference.blobs(60)
    frame = pd.DataFrame(X, columns=list("abcd"))
    search = SVCCV(**GRID).fit(frame, pd.Series(y))
    assert list(search.feature_names_in_) == list("abcd")
    with pytest.raises(ValueError, match="feature names"):
        search.predict(frame[list("dcba")])


def test_verbose_shows_one_bar(capsys):
    X, y = reference.blobs(60)
    SVCCV(**GRID).fit(X, y)
    assert capsys.readouterr() == ("", "")
    SVCCV(**GRID, verbose=True).fit(X, y)
    shown = capsys.readouterr().err
    assert "18/18" in shown and shown.count("\n") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": []}, "Cs must be a list"),
        ({"Cs": 10}, "Cs must be a list"),
        ({"Cs": [1, -1]}, "value in Cs"),
        ({"Cs": [np.nan]}, "value in Cs"),
        ({"gammas": "scale"}, "gammas must be a list"),
        ({"gammas": ["wide"]}, "value in gammas"),
        ({"cv": []}, "at least one split"),
        ({"cv": [([], [1])]}, "both training and held-out"),
        ({"cv": GroupKFold(2)}, "groups"),
        ({"scoring": "best"}, "scoring"),
        ({"scoring": lambda model, X, y: "good"}, "must return a number"),
        ({"scoring": lambda model, X, y: np.nan}, "NaN"),
        ({"scoring": ["accuracy", "f1"]}, "refit must be one of"),
        ({"refit": lambda results: 99}, "index below 6"),
        ({"kernel": "precomputed"}, "square"),
        ({"tol": 0}, "tol"),
        ({"kernel": "linear", "Cs": [1, np.inf]}, r"(?s)not separable.*fold \d of the search, at C=inf"),
    ],
)
def test_bad_arguments_are_named_and_leave_no_model(options, message):
    X, y = reference.blobs(60, gap=0.1)
    search = SVCCV(**GRID | options)
    with pytest.raises(ValueError, match=message):
        search.fit(X, y)
    with pytest.raises(NotFittedError):
        search.predict(X)
    assert not [name for name in vars(search) if name.endswith("_")]


@parametrize_with_checks([SVCCV(Cs=[1, 10], gammas=[0.1], cv=2, tol=1e-10, n_jobs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
