"""A trial is a fit to be made: a candidate, and a split of the rows into those that train it and those held out."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from fastsmo._checks.inputs import count_rows
from fastsmo._checks.settings import Settings
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Figures, Indices
from fastsmo._checks.warn import warn_unconverged
from fastsmo._estimators.base import COLUMN_ATTRIBUTES
from fastsmo._estimators.linear import LinearSVM
from fastsmo._selection.metrics import Predictions, Scores
from fastsmo._training.endings import status_of, warn_if_short, worst_problem

T = TypeVar("T")


@dataclass(eq=False, slots=True)
class Split:
    train: Indices
    test: Indices
    y: Any  # for all the rows; a permutation test gives each split its own
    number: int = 0


@dataclass(eq=False, slots=True)
class Trial:
    """Trials that have the same candidate, or the same split, hold the same object."""

    candidate: Any  # unfitted
    split: Split
    model: Any = None  # a fitted estimator; or, in its place, a list of Responses like `answers`
    fit_time: float = 0.0  # its share, if it was made together with others
    violation: float = np.nan
    shortfall: Figures | None = None  # of its worst problem, if it stopped short and has yet to say so
    answers: Any = None  # once it is finished, a list: one for each of the job's sides, or none if the fit failed
    score_time: float = 0.0
    error: str | None = None

    def fitted(self, model: Any, seconds: float, violation: float, figures: Figures | None = None) -> Self:
        self.model = model
        self.fit_time = seconds
        self.violation = violation
        if figures is not None and figures["status"].any():
            self.shortfall = figures[[worst_problem(figures)]]
        return self


@dataclass(frozen=True)
class Job:
    """What all the trials of one call have in common. Their splits name rows of X."""

    X: Any
    sample_weight: Any
    n_jobs: int | None
    wanted: Scores | Predictions | None = None
    error_score: Any = "raise"
    on_train: bool = False  # the training rows are scored too
    keeps_models: bool = False
    pooled: bool = False  # the models refer to one Pool, which is X itself, in place of keeping their own rows
    explain: Callable[[Trial], str] | None = None  # a note for an error that is raised
    part: tuple[int, int] = (0, 1)  # (k, n): this process makes only the kth of n shares of the fits

    def methods(self, svm: Any) -> set[str] | None:
        """Those whose Responses will do in place of a model; None if it takes a model."""
        return None if self.keeps_models or self.wanted is None else self.wanted.methods(svm)

    def settings_of(self, svm: Any) -> Settings:
        return replace(svm._settings(), threads=threads_for(svm, self.n_jobs))

    def rows(self, estimator: Any, rows: Indices, split: Split) -> Any:
        """These rows of X, as the estimator takes them in this split."""
        if not get_tags(estimator).input_tags.pairwise:
            return _safe_indexing(self.X, rows)
        if getattr(self.X, "shape", None) != (count_rows(self.X),) * 2:
            raise ValueError("X should be a square kernel matrix, in an array.")
        return (self.X if sp.issparse(self.X) else np.asarray(self.X))[np.ix_(rows, split.train)]

    def sides(self, estimator: Any, split: Split) -> list[Any]:
        """The rows of X that are scored."""
        return [self.rows(estimator, rows, split) for rows in (split.test, split.train)[: 1 + self.on_train]]

    def training_set(self, estimator: Any, split: Split) -> tuple[Any, Any, Any]:
        """X, y and sample_weight."""
        y, weights = (
            None if one is None else _safe_indexing(one, split.train) for one in (split.y, self.sample_weight)
        )
        return self.rows(estimator, split.train, split), y, weights


def svm_of(candidate: Any) -> Any:
    return candidate.steps[-1][1] if type(candidate) is Pipeline and candidate.steps else candidate


def threads_for(svm: Any, n_jobs: int | None) -> int:
    """The tool's n_jobs or the SVM's, whichever asks for more. If neither asks, every core."""
    return max(thread_count(n) for n in {n_jobs, svm.n_jobs} - {None} or {None})


def copy_columns(source: Any, model: Any) -> None:
    for name in COLUMN_ATTRIBUTES:
        if hasattr(source, name):
            setattr(model, name, getattr(source, name))


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def warn_if_any_short(trials: list[Trial], noun: str = "fits") -> None:
    """One warning for all those that stopped short."""
    short = [trial for trial in trials if trial.shortfall is not None]
    if not short:
        return
    svm = short[0].candidate
    figures = np.concatenate([trial.shortfall for trial in short])
    if status_of(figures) != "max_iter":
        warn_if_short(np.append(figures, np.zeros(len(trials) - len(short), figures.dtype)), svm.tol, noun)
        return
    # It opens with scikit-learn's words, which callers' warning filters match.
    opening = "Liblinear failed to converge" if isinstance(svm, LinearSVM) else "Solver terminated early"
    warn_unconverged(
        f"{opening} (max_iter={svm.max_iter}): {len(short)} of {len(trials)} {noun} did not converge (largest "
        f"violation {figures['violation'].max():.3g}, tol={svm.tol:g}). Raise max_iter, or try feature scaling."
    )
