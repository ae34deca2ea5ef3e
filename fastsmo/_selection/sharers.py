"""Each kind of task that scikit-learn's model selection gives to joblib, restated as trials."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline

from fastsmo._checks.typing import Indices
from fastsmo._selection.interception import ROWS_AT_A_TIME, Arguments
from fastsmo._selection.parcels import Job
from fastsmo._selection.questions import Predictions, Question, Scores
from fastsmo._selection.schedule import run_trials, warn_about_trials
from fastsmo._selection.trials import Trial, svm_of


def _run(trials: list[Trial], call: Arguments, question: Question, n_jobs: Any, verbose: Any) -> None:
    run_trials(trials, Job(call["X"], call["fit_params"] or {}, question, n_jobs), verbose)
    warn_about_trials(trials)


def fit_and_score(calls: list[Arguments], n_jobs: Any, verbose: Any) -> list[Any]:
    first, candidates, trials = calls[0], {}, []
    if getattr(first.get("caller"), "_skl_callbacks", None):  # they are promised each fit, one at a time
        return [None] * len(calls)
    for call in calls:
        parameters = call["parameters"]
        if id(parameters) not in candidates:
            candidates[id(parameters)] = _candidate(call["estimator"], parameters or {})
        candidate, earlier_steps = candidates[id(parameters)]
        trials.append(Trial(candidate, call["y"], call["train"], call["test"], earlier_steps))
    options = first.get("return_train_score", False), first.get("return_estimator", False)
    _run(trials, first, Scores(first["scorer"], first["score_params"], *options), n_jobs, verbose)
    return [
        (outcome := trial.outcome)
        and {
            "fit_error": None,
            "test_scores": outcome.test,
            "n_test_samples": len(trial.test),
            "fit_time": outcome.fit_time,
            "score_time": outcome.score_time,
            **({"train_scores": outcome.train} if options[0] else {}),
            **({"estimator": outcome.model} if options[1] else {}),
        }
        for trial in trials
    ]


def _candidate(estimator: Any, parameters: dict[str, Any]) -> tuple[Any, Hashable]:
    """The estimator with these parameters, and what identifies its earlier steps."""
    if type(estimator) is not Pipeline and svm_of(estimator) is None:
        return None, None
    candidate = clone(estimator).set_params(**clone(parameters, safe=False))
    last = candidate.steps[-1][0] if type(candidate) is Pipeline and candidate.steps else None
    earlier = sorted((name, id(value)) for name, value in parameters.items() if name.partition("__")[0] != last)
    return candidate, last and tuple(earlier)


def fit_and_predict(calls: list[Arguments], n_jobs: Any, verbose: Any) -> list[Any]:
    first = calls[0]
    trials = [Trial(first["estimator"], call["y"], call["train"], call["test"]) for call in calls]
    _run(trials, first, Predictions(first["method"]), n_jobs, verbose)
    return [trial.outcome and trial.outcome.test for trial in trials]


def permutation_scores(calls: list[Arguments], n_jobs: Any, verbose: Any) -> list[Any]:
    """A pipeline's earlier steps may depend on y, and the linear models have no kernel, so they share nothing."""
    first = calls[0]
    estimator = first["estimator"]
    if svm_of(estimator) is not estimator or not hasattr(estimator, "kernel"):
        return [None] * len(calls)
    splitter, question = _PermutedSplits(first), Scores(first["scorer"], first["score_params"])
    results: list[Any] = []
    waiting: list[list[Trial]] = []
    for call in calls:
        waiting.append([Trial(estimator, call["y"], *split) for split in splitter.split(call["y"])])
        # Each call has many folds, so fewer are taken at a time.
        if call is calls[-1] or len(waiting) * len(waiting[0]) * len(call["y"]) > ROWS_AT_A_TIME:
            _run([trial for folds in waiting for trial in folds], first, question, n_jobs, verbose)
            scores = ([trial.outcome.test for trial in folds if trial.outcome] for folds in waiting)
            results += [
                np.mean(found) if len(found) == len(folds) else None
                for found, folds in zip(scores, waiting, strict=True)
            ]
            waiting = []
    return results


class _PermutedSplits:
    """The caller's splits of each permuted y.

    StratifiedKFold takes longer than a small fit. Unshuffled, it gives a row its fold by its rank within its class,
    so one call serves every permutation whose classes first appear in the same order.
    """

    def __init__(self, call: Arguments) -> None:
        self.cv, self.X, self.parameters = call["cv"], call["X"], call["split_params"]
        self.folds_by_rank: dict[bytes, Indices] = {}

    def split(self, y: Any) -> Iterator[tuple[Indices, Indices]]:
        if type(self.cv) is not StratifiedKFold or self.cv.shuffle or np.ndim(y) != 1:
            yield from self.cv.split(self.X, y, **self.parameters)
            return
        ranked, folds = np.asarray(y).argsort(kind="stable"), np.empty(len(y), np.intp)
        labels = np.asarray(y)[ranked]
        appearance = ranked[np.append(True, labels[1:] != labels[:-1])].argsort().tobytes()
        if appearance not in self.folds_by_rank:
            for fold, (_, test) in enumerate(self.cv.split(self.X, y, **self.parameters)):
                folds[test] = fold
            self.folds_by_rank[appearance] = folds[ranked]
        folds[ranked] = self.folds_by_rank[appearance]
        for fold in range(self.cv.n_splits):
            yield (folds != fold).nonzero()[0], (folds == fold).nonzero()[0]
