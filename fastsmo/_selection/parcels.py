"""A parcel is some trials whose SVMs see the same samples: the caller's X, or what one fold's earlier steps make."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from fastsmo._checks.inputs import count_rows
from fastsmo._checks.typing import Indices
from fastsmo._estimators.linear import LinearSVM
from fastsmo._selection.kernel_trials import run_kernel_trials
from fastsmo._selection.linear_trials import run_linear_trials
from fastsmo._selection.questions import Question, take_parameters
from fastsmo._selection.responses import FROM_OUTPUTS
from fastsmo._selection.trials import Outcome, Stage, Trial, svm_of


@dataclass(frozen=True)
class Job:
    """What all the trials have in common."""

    X: Any
    fit_parameters: dict[str, Any]
    question: Question
    n_jobs: int | None
    one_split: bool = False  # so other rows have no place in the Gram matrix

    def rows(self, candidate: Any, rows: Indices, train: Indices) -> Any:
        pairwise = get_tags(candidate).input_tags.pairwise
        return self.X[np.ix_(rows, train)] if pairwise else _safe_indexing(self.X, rows)

    def judge(self, model: Any, trial: Trial) -> tuple[Any, Any, Any]:
        """`model` is a fitted candidate, or a list with the Answers for each side."""
        question, answers = self.question, [None, None]
        for side, rows in enumerate((trial.test, trial.train)[: 1 + question.on_train]):
            one, X = (model[side], None) if isinstance(model, list) else (model, self.rows(model, rows, trial.train))
            answers[side] = question.ask(one, X, trial.y, rows)
        return answers[0], answers[1], model if question.keeps_model else None


def run_parcel(
    trials: list[Trial], job: Job, part: tuple[int, int] = (0, 1), count: Callable[[int], object] = int
) -> tuple[list[Outcome | None], float]:
    """Their outcomes, and the seconds of the work that threads could not share."""
    candidate, started = trials[0].candidate, perf_counter()
    stage = Stage(job.X, job.fit_parameters.get("sample_weight"), job.question, job.n_jobs, count, job.judge, part=part)
    linear, serial, own = isinstance(svm_of(candidate), LinearSVM), 0.0, trials
    with suppress(Exception):  # the trials are then repeated alone, and fail in scikit-learn's way
        if type(candidate) is Pipeline or job.one_split:
            own, stage = _after_earlier_steps(trials, job, stage)
        elif job.fit_parameters.keys() - {"sample_weight"}:
            return [None] * len(trials), 0.0
        serial = perf_counter() - started
        (run_linear_trials if linear else run_kernel_trials)(own, stage)
    outcomes = [
        trial.outcome and trial.outcome._replace(fit_time=trial.outcome.fit_time + serial / len(own)) for trial in own
    ]
    return outcomes, perf_counter() - started if linear else serial


class _Recorder(BaseEstimator):
    """Takes the SVM's place in a pipeline, to see what it would be given."""

    def __init__(self, svm: Any) -> None:
        self.svm = svm

    def fit(self, X: Any, y: Any = None, **parameters: Any) -> Self:
        self.given_ = X, y, parameters
        return self

    def get_metadata_routing(self) -> Any:
        return self.svm.get_metadata_routing()


def _after_earlier_steps(trials: list[Trial], job: Job, stage: Stage) -> tuple[list[Trial], Stage]:
    """Fit the earlier steps on one fold, and restate its trials on what they make of it."""
    candidate, y, train, test = trials[0].candidate, trials[0].y, trials[0].train, trials[0].test
    recorder, fitted = _Recorder(svm_of(candidate)), None
    if type(candidate) is Pipeline:
        fitted = clone(candidate)
        fitted.steps[-1] = fitted.steps[-1][0], recorder
    parameters = take_parameters(job.fit_parameters, count_rows(job.X), train)
    given = job.rows(candidate, train, train), None if y is None else _safe_indexing(y, train)
    (recorder if fitted is None else fitted).fit(*given, **parameters)
    X, own_y, parameters = recorder.given_
    weights = parameters.pop("sample_weight", None)
    if parameters or count_rows(X) != len(train):
        raise ValueError("The SVM would refuse these.")

    own_train, own_test = np.arange(len(train)), np.arange(len(train), len(train) + len(test))
    stacks = fitted is not None and _can_stack(trials, job.question)
    if fitted is not None and stacks:
        held_out = job.rows(candidate, test, train)
        held_out = fitted[:-1].transform(held_out) if len(fitted) > 1 else held_out
        X = sp.vstack([X, held_out], "csr") if sp.issparse(X) else np.concatenate([X, held_out])
        own_y = None if y is None else _safe_indexing(y, np.append(train, test))
        weights = None if weights is None else np.append(np.broadcast_to(weights, len(train)), np.zeros(len(test)))
    own = [Trial(trial.candidate, own_y, own_train, own_test) for trial in trials]
    judge = partial(_judge_whole, job, fitted, dict(zip(own, trials, strict=True)))
    return own, replace(stage, X=X, sample_weight=weights, judge=judge, holds_test_rows=stacks)


def _can_stack(trials: list[Trial], question: Question) -> bool:
    """Whether held-out rows can join the Gram matrix. Training rows cannot: `transform` may not repeat the fit's."""
    for svm in {svm_of(trial.candidate) for trial in trials}:
        methods = question.methods(svm)
        if isinstance(svm, LinearSVM) or methods is None or not methods <= FROM_OUTPUTS:
            return False
        if callable(svm.kernel) or svm.kernel == "precomputed":
            return False
    return not question.on_train


def _judge_whole(
    job: Job, fitted: Any, originals: dict[Trial, Trial], model: Any, trial: Trial
) -> tuple[Any, Any, Any]:
    if fitted is not None and not isinstance(model, list):
        svm, model, earlier = model, copy(fitted), fitted.steps[:-1]
        model.steps = [*(deepcopy(earlier) if job.question.keeps_model else earlier), (fitted.steps[-1][0], svm)]
    return job.judge(model, originals[trial])
