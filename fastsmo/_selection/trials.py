"""A trial is a fit to be made: a candidate, and a split of the rows into those that train it and those held out."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.pipeline import Pipeline

from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Figures, Indices
from fastsmo._checks.warn import warn_unconverged
from fastsmo._estimators.base import COLUMN_ATTRIBUTES
from fastsmo._estimators.classifiers import SVC, NuSVC
from fastsmo._estimators.linear import LinearSVC, LinearSVM, LinearSVR
from fastsmo._estimators.one_class import OneClassSVM
from fastsmo._estimators.regressors import SVR, NuSVR
from fastsmo._training.endings import status_of, warn_if_short

T = TypeVar("T")
SVMS = {SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR}  # a subclass may fit in a way of its own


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
    outcome: "Outcome | None" = None


class Outcome(NamedTuple):
    answers: list[Any]  # for the held-out rows and, if they are wanted, the training rows; none if the fit failed
    fit_time: float = 0.0  # its share, if it was made together with others
    score_time: float = 0.0
    violation: float = np.nan
    shortfall: Figures | None = None  # of its worst problem, if it stopped short and has yet to say so
    model: Any = None
    error: str | None = None


def svm_of(candidate: Any) -> Any:
    return candidate.steps[-1][1] if type(candidate) is Pipeline and candidate.steps else candidate


def weights_name(candidate: Any) -> str:
    """The argument of its `fit` that takes the SVM's weights."""
    return f"{candidate.steps[-1][0]}__sample_weight" if type(candidate) is Pipeline else "sample_weight"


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


def distinct_rows(rows: Any, n_rows: int) -> Indices | None:
    """Rows as indices that compiled code can trust. None if they are empty, repeated or out of range."""
    rows = np.asarray(rows)
    if rows.ndim != 1 or not len(rows) or rows.dtype.kind not in "biu":
        return None
    if rows.dtype == np.intp and 0 <= rows[0] <= rows[-1] < n_rows and not np.count_nonzero(rows[1:] <= rows[:-1]):
        return rows
    if len(rows) != n_rows if rows.dtype == bool else not -n_rows <= rows.min() <= rows.max() < n_rows:
        return None
    rows = np.arange(n_rows)[rows]
    return rows if len(rows) and np.bincount(rows).max() == 1 else None


def warn_if_any_short(svm: Any, outcomes: list[Outcome], noun: str = "fits") -> None:
    """One warning for all those that stopped short."""
    short = [outcome.shortfall for outcome in outcomes if outcome.shortfall is not None]
    if not short:
        return
    figures = np.concatenate(short)
    if status_of(figures) != "max_iter":
        warn_if_short(np.append(figures, np.zeros(len(outcomes) - len(short), figures.dtype)), svm.tol, noun)
        return
    # It opens with scikit-learn's words, which callers' warning filters match.
    opening = "Liblinear failed to converge" if isinstance(svm, LinearSVM) else "Solver terminated early"
    warn_unconverged(
        f"{opening} (max_iter={svm.max_iter}): {len(short)} of {len(outcomes)} {noun} did not converge (largest "
        f"violation {figures['violation'].max():.3g}, tol={svm.tol:g}). Raise max_iter, or try feature scaling."
    )
