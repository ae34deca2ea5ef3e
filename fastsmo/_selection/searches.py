"""GridSearchCV and RandomizedSearchCV."""

from collections.abc import Iterable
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
from fastsmo._selection.grid import results_table
from fastsmo._selection.job import Job, score_tables
from fastsmo._selection.listed import (
    has_callbacks,
    is_count,
    is_listed,
    is_plain,
    is_unwrapped,
    is_usual_scoring,
    scope_for,
)
from fastsmo._selection.metrics import Scores, all_take_weights
from fastsmo._selection.trials import SVMS, Split, svm_of, warn_if_any_short, weights_name

# From this version, a search gives its sample_weight to the scorers too.
WEIGHS_SCORES = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 7)


class _Search:
    """A mixin, so it declares what scikit-learn's constructor sets."""

    estimator: Any
    scoring: Any
    refit: Any
    cv: Any
    n_jobs: Any
    verbose: Any
    error_score: Any
    return_train_score: Any

    def _space(self) -> Any:
        """The dict, or list of dicts, that the candidates come from; None if its arguments are unusual."""
        raise NotImplementedError

    def _parameters(self) -> Iterable[dict[str, Any]]:
        raise NotImplementedError

    @takes_tensors
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """As in scikit-learn. If it fails or is interrupted, the search stays as it was."""
        their_fit = super().fit  # type: ignore[misc]
        with all_or_nothing(self):
            if is_unwrapped(their_fit) and self._is_listed(X, y, params):
                X, y = indexable(X, y)
                self._fit_listed(X, y, params)
                return self
            with scope_for(self.estimator, X):
                return their_fit(X, y, **params)

    @takes_tensors
    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """As in scikit-learn."""
        return super().score(X, y, **params)  # type: ignore[misc]

    def _is_listed(self, X: Any, y: Any, params: dict[str, Any]) -> bool:
        """It draws no random number and reads no split, so that scikit-learn's search would still meet them all."""
        if type(self) not in (GridSearchCV, RandomizedSearchCV) or has_callbacks(self):
            return False
        if not isinstance(self.return_train_score, bool):
            return False
        if not is_listed(self.estimator, X, y, params, self.n_jobs, self.verbose):
            return False
        if not is_usual_scoring(self.scoring, self.error_score, several=True):
            return False
        if params.get("sample_weight") is not None and not (WEIGHS_SCORES and all_take_weights(self.scoring)):
            return False
        if isinstance(self.scoring, list | tuple | dict):
            if not (
                self.refit is False
                or callable(self.refit)
                or isinstance(self.refit, str)
                and self.refit in self.scoring
            ):
                return False
        elif not (isinstance(self.refit, bool | str) or callable(self.refit)):
            return False
        spaces = [space] if isinstance(space := self._space(), dict) else space
        return isinstance(spaces, list) and bool(spaces) and all(map(self._keeps_it_plain, spaces))

    def _keeps_it_plain(self, space: Any) -> bool:
        """Whether every candidate is as plain as the estimator."""
        if not isinstance(space, dict):
            return False
        if type(self.estimator) is not Pipeline:
            return True
        *earlier, (last, _) = self.estimator.steps
        for name, values in space.items():
            if "__" in name:
                continue
            if not isinstance(values, list | tuple) or name not in (last, *dict(earlier)):
                return False
            if name == last and not all(type(value) in SVMS for value in values):
                return False
            if name != last and not all(
                is_plain(Pipeline([(name, value), self.estimator.steps[-1]])) for value in values
            ):
                return False
        return True

    def _fit_listed(self, X: Any, y: Any, params: dict[str, Any]) -> None:
        scores = Scores(self.estimator, self.scoring, self.error_score, params.get("sample_weight"))
        splitter, groups = check_cv(self.cv, y, classifier=is_classifier(self.estimator)), params.get("groups")
        self.n_splits_ = splitter.get_n_splits(X, y, groups=groups)
        grid = list(self._parameters())
        splits = [Split(train, test, y) for train, test in splitter.split(X, y, groups=groups)]
        if len(splits) != self.n_splits_:
            raise ValueError(
                f"cv.split and cv.get_n_splits return inconsistent results. Expected {self.n_splits_} splits, "
                f"got {len(splits)}"
            )
        if not splits:
            raise ValueError("No fits were performed. Was the CV iterator empty?")

        weights = params.get(weights_name(self.estimator))
        job = Job(X, weights, scores, self.n_jobs, self.error_score, self.return_train_score)
        trials = job.run([*map(self._candidate, grid)], splits, self.verbose, [*map(self._earlier_steps, grid)])
        outcomes = [trial.outcome for trial in trials if trial.outcome]
        tables = score_tables(outcomes, job)
        short = next((trial for trial in trials if trial.outcome and trial.outcome.shortfall is not None), trials[0])
        warn_if_any_short(svm_of(short.candidate), outcomes)
        self.cv_results_ = results_table(grid, outcomes, *tables)
        for name, means in self.cv_results_.items():
            if name.startswith(("mean_test_", "mean_train_")) and not np.isfinite(means).all():
                warn(f"One or more of the {name.split('_')[1]} scores are non-finite: {means}")

        self.multimetric_ = isinstance(self.scoring, list | tuple | dict) or list(tables[0]) != ["score"]
        self.scorer_ = scores.scorers if isinstance(self.scoring, list | tuple | dict) else scores.scorers["score"]
        if self.refit or not self.multimetric_:
            self._choose(list(tables[0]))
        if self.refit:
            started = perf_counter()
            fit_params = {} if weights is None else {weights_name(self.estimator): weights}
            self.best_estimator_ = self._candidate(self.best_params_).fit(X, y, **fit_params)
            self.refit_time_ = perf_counter() - started
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_

    def _candidate(self, parameters: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(parameters, safe=False))

    def _earlier_steps(self, parameters: dict[str, Any]) -> tuple[Any, ...] | None:
        if type(self.estimator) is not Pipeline:
            return None
        last = self.estimator.steps[-1][0]
        # An array gives out a new object for each of its numbers.
        return tuple(
            (name, (type(value), value) if np.isscalar(value) else id(value))
            for name, value in sorted(parameters.items())
            if name.partition("__")[0] != last
        )

    def _choose(self, metrics: list[str]) -> None:
        results = self.cv_results_
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if not isinstance(self.best_index_, Integral):
                raise TypeError("best_index_ returned is not an integer")
            if not 0 <= int(self.best_index_) < len(results["params"]):
                raise IndexError("best_index_ index out of range")
        else:
            metric = self.refit if self.multimetric_ else "score"
            if metric not in metrics:
                raise ValueError(
                    "For multi-metric scoring, the parameter refit must be set to a scorer key or a callable to refit "
                    f"the best candidate, or else to False. The keys are {metrics}; got {self.refit!r}."
                )
            self.best_index_ = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]


class GridSearchCV(_Search, model_selection.GridSearchCV):
    """scikit-learn's GridSearchCV, with the work of its fits shared. It has the same parameters and results."""

    __module__ = "fastsmo"  # where pickles find it

    def _space(self) -> Any:
        return self.param_grid

    def _parameters(self) -> Iterable[dict[str, Any]]:
        return ParameterGrid(self.param_grid)


class RandomizedSearchCV(_Search, model_selection.RandomizedSearchCV):
    """scikit-learn's RandomizedSearchCV, with the work of its fits shared. It has the same parameters and results."""

    __module__ = "fastsmo"

    def _space(self) -> Any:
        return self.param_distributions if is_count(self.n_iter, 1) else None

    def _parameters(self) -> Iterable[dict[str, Any]]:
        return ParameterSampler(self.param_distributions, self.n_iter, random_state=self.random_state)
