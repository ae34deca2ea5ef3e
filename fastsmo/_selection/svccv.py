"""SVCCV: the search for C and gamma."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastsmo._checks.inputs import as_weights, count_rows, flag, integer, require_finite
from fastsmo._checks.state import State, array, restore_classes
from fastsmo._checks.typing import Floats
from fastsmo._checks.warn import warn_unconverged
from fastsmo._estimators.base import COLUMN_ATTRIBUTES, Estimator, all_or_nothing
from fastsmo._estimators.classifiers import SVC
from fastsmo._estimators.tensors import takes_tensors
from fastsmo._kernels.kernels import Function, resolve_kernel
from fastsmo._selection.docstrings import job_docs
from fastsmo._selection.grid import candidates, results_table
from fastsmo._selection.job import run, score_tables
from fastsmo._selection.metrics import Scores
from fastsmo._selection.trials import Job, Split, Trial, copy_columns
from fastsmo._training.report import KKTReport

SEARCH_PARAMETERS = ("Cs", "gammas", "cv", "scoring", "refit", "verbose")
RESULTS = (
    *("cv_results", "classes", "n_splits", "fold_violations"),
    *("best_index", "best_score", "best_params", "best_estimator", "refit_time"),
)


def _best_has(method: str) -> Callable[[Any], bool]:
    def check(search: "SVCCV") -> bool:
        if not search.refit:
            raise AttributeError(f"{method} needs a best model, which refit=False does not make.")
        return bool(getattr(search.__dict__.get("best_estimator_") or search._svc(), method))

    return check


@job_docs
class SVCCV(ClassifierMixin, Estimator):
    """An SVC that chooses C and gamma by cross-validation, refits the best pair, and predicts as that model does.

    Unlike `GridSearchCV`, it has a grid of its own and can be stored with `save`. It has no training scores. A fit
    that fails raises its error, with a note that names the fold and C. A scoring function gets an array or sparse
    rows, and never a data frame. `cache_size`, `max_iter` and `max_time` apply to each fit.

    Parameters
    ----------
    Cs : list of float or None, default=None
        The values of C to try, in any order. None is the default grid, below.
    gammas : list or None, default=None
        The values of gamma: numbers, "scale" or "auto".
    {cv}
    scoring : str, callable, list, dict or None, default=None
        A metric's name, a function ``scoring(model, X, y)``, or several. None is accuracy. `score` uses it too.
    {refit, kernel, degree, coef0}
    {classifier parameters}
    {tol, shrinking, cache_size, max_iter, max_time, device}
    n_jobs : int or None, default=None
        Threads in all. None or -1 is every core. No result depends on it.
    verbose : bool, default=False
        Show one progress bar for the whole search.

    Attributes
    ----------
    {cv_results_, best_index_, best_params_, best_score_, best_estimator_, refit_time_, n_splits_}
    fold_violations_ : ndarray of shape (n_candidates, n_splits)
        Each fit's float64 KKT violation.
    kkt_ : KKTReport
        The best model's certificate.
    n_iter_ : ndarray of shape (n_pairs,)
        The steps that the best model took.
    {classes_, n_features_in_, feature_names_in_}

    Notes
    -----
    The default grid has nine values of C and seven of gamma, evenly spaced on a log scale and rounded to three digits.
    Let s be the rows' mean squared distance from their mean, which is the number of features for standardised data.

    - "rbf": C from 0.1 to 1,000, and gamma from 0.01/s to 10/s.
    - "poly" and "sigmoid": the same, with s measured from the origin.
    - "laplacian" and "chi2": the same, with s half the kernel's mean distance between rows.
    - Any other: C from 0.1/s to 1,000/s, with s measured in the kernel's feature space, and no gamma.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastsmo import SVCCV
    >>> search = SVCCV().fit(*load_iris(return_X_y=True))
    >>> search.fold_violations_.shape, search.best_score_ > 0.97
    ((63, 5), True)
    """

    _is_public = True
    _fitted_attributes = (*(f"{name}_" for name in RESULTS), *COLUMN_ATTRIBUTES)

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
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    @takes_tensors
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and then refit. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's C, and weighs the row in the scores. A scorer that takes no weights is used without
            them, with a warning.
        groups : array-like of shape (n_samples,), default=None
            Each row's group, for a splitter such as `GroupKFold`.

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            for name in self._fitted_attributes:
                self.__dict__.pop(name, None)
            checker = self._svc()
            samples = checker._samples(X, reset=True)
            y = checker._column(y)
            checker._read_targets(y, count_rows(samples))
            weights = None if sample_weight is None else as_weights(sample_weight, len(y))
            copy_columns(checker, self)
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

    def _splits(self, X: Any, y: np.ndarray, groups: Any) -> list[Split]:
        rows = np.arange(len(y))
        splitter = check_cv(self.cv, y, classifier=True)
        splits = [Split(rows[train], rows[test], y, k) for k, (train, test) in enumerate(splitter.split(X, y, groups))]
        if not splits or not all(len(split.train) and len(split.test) for split in splits):
            raise ValueError("cv must give at least one split, and each needs both training and held-out rows.")
        return splits

    def _scores(self, svc: SVC, weights: Floats | None) -> Scores:
        check_scoring(svc, self.scoring)
        return Scores(svc, self.scoring, weights=weights)

    def _search(self, X: Any, y: np.ndarray, weights: Floats | None, splits: list[Split]) -> None:
        scores = self._scores(self._svc(), weights)
        if not (callable(self.refit) or isinstance(self.refit, str)):
            flag("refit", self.refit)
        if not callable(self.scoring):  # a function's metrics are known only once it has run
            self._deciding_metric(list(scores.metrics))
        self._svc()._settings()
        kernel = resolve_kernel(X, self.kernel, 1.0, self.degree, self.coef0)
        values = X
        if not isinstance(kernel, Function):
            require_finite("X", X)
            if not kernel.has_features and X.shape[0] != X.shape[1]:
                raise ValueError(f"Precomputed matrix must be a square matrix; its shape is {X.shape}.")
        elif self.Cs is None:  # the default grid follows the size of its values
            values = kernel.evaluate(X, X)
        grid = candidates(values, as_weights(weights, len(y)), kernel, self.Cs, self.gammas)
        del values

        job = Job(X, weights, self.n_jobs, scores, explain=_explain)
        svcs = dict.fromkeys(self._svc(**point | {"n_jobs": None}) for point in grid)
        self._record_results(grid, run(job, svcs, splits, self.verbose), job)

    def _record_results(self, grid: list[dict[str, Any]], trials: list[Trial], job: Job) -> None:
        (scores,) = score_tables(trials, job)
        self.cv_results_ = results_table(grid, trials, scores)
        self.n_splits_ = len(trials) // len(grid)
        self.fold_violations_ = np.reshape([trial.violation for trial in trials], (len(grid), -1))
        short = np.array([trial.shortfall is not None for trial in trials])
        if short.any():
            warn_unconverged(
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
    @takes_tensors
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The best model's score, by the metric that chose it."""
        best = self._best()
        y = column_or_1d(y)
        if len(y) != count_rows(X):
            raise ValueError(f"X and y have inconsistent lengths: X has {count_rows(X)} rows, but y has {len(y)}.")
        if self.scoring is None:
            return best.score(X, y, sample_weight)
        weights = None if sample_weight is None else as_weights(sample_weight, len(y))
        scores = self._scores(best, weights).of(best, X, y, np.arange(len(y)))
        metric = self._deciding_metric(list(scores))
        if metric is None:
            raise ValueError("With several metrics, score needs refit to name one of them.")
        return scores[metric]

    def to_sklearn(self) -> Any:
        """The best model as a fitted scikit-learn SVC, for tools that accept no other."""
        return self._best().to_sklearn()

    def _describe(self, *, sharing: bool = False) -> State:
        return self._describe_columns() | {name: getattr(self, f"{name}_", None) for name in RESULTS}

    def _restore(self, state: State) -> None:
        classes = restore_classes(state)
        n_candidates = len(state["cv_results"]["params"])
        if any(len(column) != n_candidates for column in state["cv_results"].values()):
            raise ValueError("the columns of cv_results differ in length.")
        array(state, "fold_violations", (n_candidates, integer("n_splits", state["n_splits"], 1)), "f")
        if state["best_index"] is not None:
            integer("best_index", state["best_index"], 0, n_candidates - 1)
        best = state["best_estimator"]
        if best is not None and not (isinstance(best, SVC) and len(best.classes_) == len(classes)):
            raise ValueError("best_estimator is not an SVC with the search's classes.")
        self._restore_columns(state)
        for name in RESULTS:
            if state[name] is not None:
                setattr(self, f"{name}_", state[name])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._svc().__sklearn_tags__().input_tags
        return tags


def _explain(trial: Trial) -> str:
    svc = trial.candidate
    gamma = "" if svc.gamma == "scale" else f" and gamma={svc.gamma}"
    return f"This arose in fold {trial.split.number} of the search, at C={svc.C:g}{gamma}."
