"""A trial is one fit of a job: a candidate, trained on some rows and questioned about others."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.pipeline import Pipeline

from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Figures, Indices
from fastsmo._estimators.base import COLUMN_ATTRIBUTES
from fastsmo._estimators.classifiers import SVC, NuSVC
from fastsmo._estimators.linear import LinearSVC, LinearSVR
from fastsmo._estimators.one_class import OneClassSVM
from fastsmo._estimators.regressors import SVR, NuSVR
from fastsmo._selection.questions import Question

T = TypeVar("T")
SVMS = {SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR}


class Outcome(NamedTuple):
    test: Any  # the question's answers
    train: Any
    model: Any  # if the question keeps it
    figures: Figures
    fit_time: float  # its share of the fits that were made together
    score_time: float


@dataclass(eq=False, slots=True)
class Trial:
    """Trials that have the same candidate, y or rows hold the same object, which is how the sharing is found."""

    candidate: Any  # unfitted
    y: Any  # for all the rows
    train: Indices
    test: Indices
    earlier_steps: Hashable = None  # equal where the candidates' pipelines differ only in their last step
    outcome: Outcome | None = None  # stays None if the trial fails, or cannot share


@dataclass(frozen=True)
class Stage:
    """The samples that some trials' SVMs see, and how to question a fitted one."""

    X: Any
    sample_weight: Any  # for all the rows
    question: Question
    n_jobs: int | None  # the tool's
    count: Callable[[int], object]  # is told of finished trials
    # (fitted SVM or Answers, trial) -> the answers for its held-out and training rows, and the model to keep.
    judge: Callable[[Any, Trial], tuple[Any, Any, Any]]
    holds_test_rows: bool = True
    part: tuple[int, int] = (0, 1)  # this process does the first number's part, of so many


def svm_of(candidate: Any) -> Any:
    """Our estimator, if the candidate is one or is a pipeline that ends with one. A subclass may fit differently."""
    svm = candidate.steps[-1][1] if type(candidate) is Pipeline and candidate.steps else candidate
    return svm if type(svm) in SVMS else None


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


def parameters_key(svm: Any, without: Iterable[str]) -> Hashable:
    """Equal for SVMs that differ only in these parameters."""
    values = {name: value for name, value in svm.get_params(deep=False).items() if name not in without}
    return type(svm), *(repr(value) if isinstance(value, dict) else _hashable(value) for value in values.values())


def _hashable(value: Any) -> Hashable:
    return value if isinstance(value, Hashable) else id(value)


def checked_rows(rows: Any, n_rows: int) -> Indices | None:
    """A split's rows as indices that compiled code can trust. None if they are empty, repeated or out of range."""
    rows = np.asarray(rows)
    if rows.ndim != 1 or not len(rows) or rows.dtype.kind not in "biu":
        return None
    if rows.dtype == np.intp and 0 <= rows[0] <= rows[-1] < n_rows and not np.count_nonzero(rows[1:] <= rows[:-1]):
        return rows
    try:
        rows = np.arange(n_rows)[rows]
    except IndexError:
        return None
    return rows if len(rows) and np.bincount(rows).max() == 1 else None
