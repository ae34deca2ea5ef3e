"""SVCCV: the search for C and gamma."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from time import perf_counter
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import check_cv
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastsmo._checks.inputs import as_weights, flag, number
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats, Indices
from fastsmo._estimators.base import all_or_nothing
from fastsmo._estimators.classifiers import SVC
from fastsmo._kernels.kernels import Kernel, count_rows, resolve_kernel
from fastsmo._pickling import PlainPickle
from fastsmo._selection.folds import Outcome, Task, run_task
from fastsmo._selection.grid import KERNELS_WITH_GAMMA, candidates, results_table
from fastsmo._selection.scoring import Scoring
from fastsmo._training.endings import warn
from fastsmo._training.progress import fit_counter
from fastsmo._training.report import KKTReport

SEARCH_PARAMETERS = ("Cs", "gammas", "cv", "scoring", "refit", "verbose")
WIDE = 192  # from this many features, reading a dot product is cheaper than computing it again


def _best_has(method: str) -> Callable[[Any], bool]:
    def check(search: "SVCCV") -> bool:
        if not search.refit:
            raise AttributeError(f"{method} needs a best model, which refit=False does not make.")
        return bool(getattr(search.__dict__.get("best_estimator_") or search._svc(), method))

    return check


class SVCCV(PlainPickle, ClassifierMixin, BaseEstimator):
    """An SVC that chooses C and gamma by cross-validation: GridSearchCV's answer, with the work shared.

    Args:
        Cs: The values of C to try. None tries nine, from 0.1 to 1,000; for a kernel without gamma they
            are divided by the data's variance.
        gammas: The values of gamma to try: numbers, "scale" or "auto". None tries seven, from 0.01 to
            10 divided by the data's variance.
        cv: A number of stratified folds, a scikit-learn splitter, or a list of (train, test) indices.
        scoring: As in GridSearchCV. None is accuracy.
        refit: Whether to fit the best candidate on all the data. With several metrics, the name of the
            one to go by. A function gets `cv_results_` and returns the best index.
        n_jobs: Threads in all. The result does not depend on it.
        verbose: Show one progress bar for the whole search.

    The other parameters are SVC's. `cache_size`, `max_iter` and `max_time` apply to each fit.

    Attributes:
        best_params_, best_score_, best_index_, best_estimator_, cv_results_, n_splits_, refit_time_:
            As in GridSearchCV.
        fold_violations_: The float64 KKT violation of each fit, by [candidate, fold].
    """

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.Cs, self.gammas, self.cv, self.scoring, self.refit = Cs, gammas, cv, scoring, refit
        self.kernel, self.degree, self.coef0 = kernel, degree, coef0
        self.shrinking, self.tol, self.cache_size = shrinking, tol, cache_size
        self.probability, self.class_weight, self.random_state = probability, class_weight, random_state
        self.decision_function_shape, self.break_ties = decision_function_shape, break_ties
        self.verbose, self.max_iter, self.max_time, self.n_jobs = verbose, max_iter, max_time, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and then refit. If that fails or is interrupted, the estimator stays as it was.

        Args:
            sample_weight: Multiplies each row's C, and weighs the row in the scores.
            groups: Each row's group, for a splitter such as GroupKFold.
        """
        with all_or_nothing(self):
            for name in [name for name in self.__dict__ if name.endswith("_")]:
                del self.__dict__[name]
            checker = self._svc()
            samples, y = checker._samples(X, reset=True), checker._column(y)
            checker._read_targets(y, count_rows(samples))
            weights = None if sample_weight is None else as_weights(sample_weight, len(y))
            self.__dict__ |= {name: value for name, value in vars(checker).items() if name.endswith("_in_")}
            self.classes_ = checker.classes_

            self._search(samples, y, weights, self._splits(samples, y, groups))
            if self.refit:
                started = perf_counter()
                self.best_estimator_ = self._svc(**self.best_params_).fit(X, y, weights)
                self.refit_time_ = perf_counter() - started
        return self

    def _svc(self, **changes: Any) -> SVC:
        own = {name: value for name, value in self.get_params(deep=False).items() if name not in SEARCH_PARAMETERS}
        return SVC(**own | changes)

    def _splits(self, X: Any, y: np.ndarray, groups: Any) -> list[tuple[Indices, Indices]]:
        rows, splitter = np.arange(len(y)), check_cv(self.cv, y, classifier=True)
        splits = [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
        if not splits or not all(len(train) and len(test) for train, test in splits):
            raise ValueError("cv must give at least one split, and each needs both training and held-out rows.")
        return splits

    def _search(self, X: Any, y: np.ndarray, weights: Floats | None, splits: list[tuple[Indices, Indices]]) -> None:
        scoring = Scoring(self._svc(), self.scoring)
        if not (callable(self.refit) or isinstance(self.refit, str)):
            flag("refit", self.refit)
        if not callable(self.scoring):  # a function's metrics are known only once it has run
            self._deciding_metric(list(scoring.scorers))
        kernel = resolve_kernel(X, self.kernel, 1.0, self.degree, self.coef0)
        shared = self._shared_matrix(X, kernel)
        grid = candidates(
            X if kernel.function is None else shared, as_weights(weights, len(y)), kernel.name, self.Cs, self.gammas
        )

        keys = [(point["gamma"] if kernel.name in KERNELS_WITH_GAMMA else "scale", point["C"]) for point in grid]
        Cs = sorted({float(C) for _, C in keys})
        # Last first: a grid usually ascends, and a slow task that starts late leaves the other threads idle.
        gammas = list(dict.fromkeys(gamma for gamma, _ in reversed(keys)))
        probability = self.probability and not scoring.only_accuracy
        tasks = [
            Task(self._svc(gamma=gamma, probability=probability), Cs, fold, train, test, scoring)
            for gamma in gammas
            for fold, (train, test) in enumerate(splits)
        ]
        found = {}
        with (
            fit_counter(len(tasks) * len(Cs), self.verbose) as count,
            closing(_run(tasks, self.n_jobs, X, shared, y, weights)) as results,
        ):
            for outcomes, task in zip(results, tasks, strict=True):
                found[task.template.gamma, task.fold] = dict(zip(Cs, outcomes, strict=True))
                count(len(Cs))
        self._record(grid, [[found[gamma, fold][float(C)] for fold in range(len(splits))] for gamma, C in keys])

    def _shared_matrix(self, X: Any, kernel: Kernel) -> Floats | None:
        """What every task can read its kernel values from, where that is cheaper than computing them."""
        if kernel.function is not None:
            return kernel.evaluate(X, X)
        if kernel.name == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix; its shape is {X.shape}.")
        fits = 8 * X.shape[0] ** 2 <= number("cache_size", self.cache_size, 0) * 2**20
        if not (kernel.name == "rbf" and isinstance(X, np.ndarray) and X.shape[1] >= WIDE and fits):
            return None
        with np.errstate(over="ignore", invalid="ignore"):  # a fold with such rows does not use the matrix
            return X @ X.T

    def _record(self, grid: list[dict[str, Any]], outcomes: list[list[Outcome]]) -> None:
        def table(read: Callable[[Outcome], Any]) -> Floats:
            return np.array([[read(outcome) for outcome in row] for row in outcomes])

        scores = {name: table(lambda fit: fit.scores[name]) for name in outcomes[0][0].scores}  # noqa: B023
        seconds = {"fit": table(lambda fit: fit.fit_time), "score": table(lambda fit: fit.score_time)}
        self.cv_results_, self.n_splits_ = results_table(grid, seconds, scores), len(outcomes[0])
        self.fold_violations_, short = table(lambda fit: fit.violation), table(lambda fit: not fit.converged)
        if short.any():
            warn(
                f"{short.sum()} of the search's {short.size} fits did not converge (largest violation "
                f"{self.fold_violations_.max():.3g}, tol={self.tol:g}); see fold_violations_. "
                "Raise max_iter or max_time, or try feature scaling."
            )

        metric = self._deciding_metric(list(scores))
        if callable(self.refit):
            self.best_index_ = self.refit(self.cv_results_)
            if not (isinstance(self.best_index_, (int, np.integer)) and 0 <= self.best_index_ < len(grid)):
                raise ValueError(f"refit must return an index below {len(grid)}; got {self.best_index_!r}.")
        elif metric is not None:
            means = self.cv_results_[f"mean_test_{metric}"]
            if np.isnan(means).all():
                raise ValueError("Every candidate's mean score is NaN: the metric is undefined on some fold.")
            self.best_index_ = int(np.nanargmax(means))
            self.best_score_ = float(means[self.best_index_])
        else:
            return
        self.best_params_ = dict(grid[self.best_index_])

    def _deciding_metric(self, names: list[str]) -> str | None:
        if names == ["score"]:
            return "score"
        if isinstance(self.refit, str) and self.refit in names:
            return self.refit
        if self.refit and not callable(self.refit):
            raise ValueError(f"With several metrics, refit must be one of {names}, a function or False.")
        return None

    def _best(self) -> SVC:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    @property
    def kkt_(self) -> KKTReport | None:
        """The best model's certificate."""
        return self._best().kkt_

    @property
    def n_iter_(self) -> Any:
        """The steps that the best model's fit took."""
        return self._best().n_iter_

    @available_if(_best_has("predict"))
    def predict(self, X: Any) -> np.ndarray:
        """The best model's classes."""
        return self._best().predict(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """The best model's decision values."""
        return self._best().decision_function(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """The best model's probabilities. It needs `probability=True`."""
        return self._best().predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Floats:
        """Their logarithms."""
        return self._best().predict_log_proba(X)

    @available_if(_best_has("score"))
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The best model's score, by the metric that chose it."""
        best, y = self._best(), column_or_1d(y)
        if len(y) != count_rows(X):
            raise ValueError(f"X and y have inconsistent lengths: X has {count_rows(X)} rows, but y has {len(y)}.")
        if self.scoring is None:
            return best.score(X, y, sample_weight)
        weights = None if sample_weight is None else as_weights(sample_weight, len(y))
        scores = Scoring(best, self.scoring)(best, X, y, weights)
        metric = self._deciding_metric(list(scores))
        if metric is None:
            raise ValueError("With several metrics, score needs refit to name one of them.")
        return scores[metric]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._svc().__sklearn_tags__().input_tags
        return tags


class _AbandonedError(Exception):
    """Stops a worker thread whose search has failed or been interrupted."""


def _run(tasks: list[Task], n_jobs: int | None, *data: Any) -> Generator[list[Outcome], None, None]:
    """Each task's outcomes, in order: from threads, unless joblib is configured for another backend."""
    threads = thread_count(joblib.parallel.get_active_backend()[1] if n_jobs is None else n_jobs)
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    in_process, abandoned = getattr(backend, "supports_sharedmem", False), threading.Event()

    def tick(finished: int, violation: float) -> None:
        if abandoned.is_set():  # signals reach only the main thread
            raise _AbandonedError

    workers = min(threads, len(tasks))
    for task in tasks:
        task.template.n_jobs = threads // workers if in_process else 1
    calls = (joblib.delayed(run_task)(replace(task, tick=tick) if in_process else task, *data) for task in tasks)
    try:
        yield from joblib.Parallel(workers, prefer="threads", return_as="generator")(calls)
    finally:
        abandoned.set()
