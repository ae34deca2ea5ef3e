"""GridSearchCV and RandomizedSearchCV."""

from copy import copy
from numbers import Integral
from time import perf_counter
from typing import Any, Self

import numpy as np
import sklearn
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid, ParameterSampler, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable

from fastsmo._checks.warn import warn
from fastsmo._estimators.base import all_or_nothing
from fastsmo._estimators.tensors import takes_tensors
from fastsmo._selection import listed
from fastsmo._selection.docstrings import job_docs
from fastsmo._selection.grid import results_table
from fastsmo._selection.job import run, score_tables
from fastsmo._selection.metrics import Scores, all_take_weights
from fastsmo._selection.trials import Job, Split, warn_if_any_short

# From this version, a search gives its sample_weight to the scorers too.
WEIGHS_SCORES = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 7)


class _Search:
    """A mixin for scikit-learn's two searches."""

    estimator: Any

    @takes_tensors
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """As in scikit-learn. If it fails or is interrupted, the search stays as it was."""
        their_fit = super().fit  # type: ignore[misc]
        with all_or_nothing(self):
            if listed.is_unwrapped(their_fit) and _is_listed(self, X, y, params):
                X, y = indexable(X, y)
                return _fit(self, X, y, params)
            with listed.scope_for(self.estimator, X):
                return their_fit(X, y, **params)

    @takes_tensors
    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """As in scikit-learn."""
        return super().score(X, y, **params)  # type: ignore[misc]


@job_docs
class GridSearchCV(_Search, model_selection.GridSearchCV):
    """Cross-validate every combination of some parameters' values, and refit the best.

    It is scikit-learn's class, with the work of its fits shared: one kernel matrix, and each C started from the last.

    Parameters
    ----------
    {estimator}
    param_grid : dict or list of dict
        By parameter's name, the values to try. A list is several grids.
    {scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score}

    Attributes
    ----------
    {cv_results_, best_index_, best_params_, best_score_, best_estimator_, refit_time_, n_splits_}
    {scorer_, multimetric_, classes_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastsmo import SVC, GridSearchCV
    >>> search = GridSearchCV(SVC(), {"C": [0.01, 10], "gamma": [0.1, 100]}).fit(*load_iris(return_X_y=True))
    >>> search.best_params_
    {'C': 10, 'gamma': 0.1}
    """

    __module__ = "fastsmo"  # where pickles find it


@job_docs
class RandomizedSearchCV(_Search, model_selection.RandomizedSearchCV):
    """Cross-validate random draws of some parameters, and refit the best.

    It is scikit-learn's class, with the work of its fits shared. A seed draws the same candidates in both.

    Parameters
    ----------
    {estimator}
    param_distributions : dict or list of dict
        By parameter's name, a list of values or a SciPy distribution.
    n_iter : int, default=10
        The number of candidates.
    random_state : int, RandomState or None, default=None
        Draws them.
    {scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score}

    Attributes
    ----------
    {cv_results_, best_index_, best_params_, best_score_, best_estimator_, refit_time_, n_splits_}
    {scorer_, multimetric_, classes_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from fastsmo import SVC, RandomizedSearchCV
    >>> search = RandomizedSearchCV(SVC(), {"C": loguniform(0.1, 100)}, random_state=0)
    >>> print(search.fit(*load_iris(return_X_y=True)).best_score_ > 0.97)
    True
    """

    __module__ = "fastsmo"


def _is_listed(search: Any, X: Any, y: Any, params: dict[str, Any]) -> bool:
    """It draws no random number and reads no split, so that scikit-learn's search would still meet them all."""
    scoring = search.scoring
    refit = search.refit
    is_random = type(search) is RandomizedSearchCV and listed.is_count(search.n_iter, 1)
    if not (is_random or type(search) is GridSearchCV) or listed.has_callbacks(search):
        return False
    if not listed.is_listed(search.estimator, X, y, params, search.n_jobs, search.verbose):
        return False
    if not (listed.is_usual_scoring(scoring, search.error_score) and isinstance(search.return_train_score, bool)):
        return False
    if params.get("sample_weight") is not None and not (WEIGHS_SCORES and all_take_weights(scoring)):
        return False
    if not (callable(refit) or isinstance(refit, bool | str)):
        return False
    if isinstance(scoring, listed.SEVERAL) and not (callable(refit) or refit is False or refit in scoring):
        return False
    spaces = search.param_distributions if is_random else search.param_grid
    spaces = spaces if isinstance(spaces, list) and spaces else [spaces]
    return all(isinstance(space, dict) and _stays_plain(search.estimator, space) for space in spaces)


def _stays_plain(estimator: Any, space: dict[str, Any]) -> bool:
    """Whether a pipeline does, whichever of its steps the candidates replace."""
    return type(estimator) is not Pipeline or all(
        name in estimator.named_steps
        and isinstance(values, list | tuple)
        and all(listed.is_plain(copy(estimator).set_params(**{name: value})) for value in values)
        for name, values in space.items()
        if "__" not in name
    )


def _fit(search: Any, X: Any, y: Any, params: dict[str, Any]) -> Any:
    estimator = search.estimator
    groups = params.get("groups")
    scores = Scores(estimator, search.scoring, search.error_score, params.get("sample_weight"))
    splitter = check_cv(search.cv, y, classifier=is_classifier(estimator))
    search.n_splits_ = splitter.get_n_splits(X, y, groups=groups)
    if type(search) is GridSearchCV:
        grid = list(ParameterGrid(search.param_grid))
    else:
        grid = list(ParameterSampler(search.param_distributions, search.n_iter, random_state=search.random_state))
    splits = [Split(train, test, y) for train, test in splitter.split(X, y, groups=groups)]
    if len(splits) != search.n_splits_:
        counts = f"Expected {search.n_splits_} splits, got {len(splits)}"
        raise ValueError(f"cv.split and cv.get_n_splits return inconsistent results. {counts}")
    if not splits:
        raise ValueError("No fits were performed. Was the CV iterator empty?")

    weights = params.get(listed.weights_name(estimator))
    job = Job(X, weights, search.n_jobs, scores, search.error_score, search.return_train_score)
    candidates = {_candidate(estimator, point): _earlier_steps(estimator, point) for point in grid}
    trials = run(job, candidates, splits, search.verbose)
    tables = score_tables(trials, job)
    warn_if_any_short(trials)
    search.cv_results_ = results_table(grid, trials, *tables)
    for name, means in search.cv_results_.items():
        if name.startswith(("mean_test_", "mean_train_")) and not np.isfinite(means).all():
            warn(f"One or more of the {name.split('_')[1]} scores are non-finite: {means}")

    are_several = isinstance(search.scoring, listed.SEVERAL)
    search.multimetric_ = are_several or list(tables[0]) != ["score"]
    search.scorer_ = scores.scorers if are_several else scores.scorers["score"]
    if search.refit or not search.multimetric_:
        _choose(search, list(tables[0]))
    if search.refit:
        started = perf_counter()
        fit_params = {} if weights is None else {listed.weights_name(estimator): weights}
        search.best_estimator_ = _candidate(estimator, search.best_params_).fit(X, y, **fit_params)
        search.refit_time_ = perf_counter() - started
        if hasattr(search.best_estimator_, "feature_names_in_"):
            search.feature_names_in_ = search.best_estimator_.feature_names_in_
    return search


def _candidate(estimator: Any, parameters: dict[str, Any]) -> Any:
    return clone(estimator).set_params(**clone(parameters, safe=False))


def _earlier_steps(estimator: Any, parameters: dict[str, Any]) -> tuple[Any, ...]:
    """Equal for candidates that differ only in their SVM. An array gives out a new object for each of its numbers."""
    return tuple(
        (name, (type(value), value) if np.isscalar(value) else id(value))
        for name, value in sorted(parameters.items())
        if type(estimator) is Pipeline and name.partition("__")[0] != estimator.steps[-1][0]
    )


def _choose(search: Any, metrics: list[str]) -> None:
    results = search.cv_results_
    if callable(search.refit):
        search.best_index_ = search.refit(results)
        if not isinstance(search.best_index_, Integral):
            raise TypeError("best_index_ returned is not an integer")
        if not 0 <= int(search.best_index_) < len(results["params"]):
            raise IndexError("best_index_ index out of range")
    else:
        metric = search.refit if search.multimetric_ else "score"
        if metric not in metrics:
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be set to a scorer key or a callable to refit "
                f"the best candidate, or else to False. The keys are {metrics}; got {search.refit!r}."
            )
        search.best_index_ = results[f"rank_test_{metric}"].argmin()
        search.best_score_ = results[f"mean_test_{metric}"][search.best_index_]
    search.best_params_ = results["params"][search.best_index_]
