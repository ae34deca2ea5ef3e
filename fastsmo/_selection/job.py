"""Runs the trials of a job that the fast path has taken: where, on which rows, and what becomes of a failure."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from time import perf_counter
from traceback import format_exc
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import get_tags
from sklearn.utils.parallel import Parallel, delayed

from fastsmo._checks.inputs import count_rows
from fastsmo._checks.warn import warn
from fastsmo._estimators.linear import LinearSVM
from fastsmo._selection.kernel_paths import KernelPaths
from fastsmo._selection.linear_paths import LinearPaths
from fastsmo._selection.paths import gram_key, unless_refused, usable
from fastsmo._selection.steps import Steps, needs_own_rows
from fastsmo._selection.trials import Job, Split, Trial, grouped, svm_of
from fastsmo._training.progress import fit_counter

WORTH_PROCESSES = 1.0  # seconds in earlier steps, which threads cannot share, that repay starting worker processes


def run(job: Job, candidates: dict[Any, Any], splits: list[Split], verbose: Any) -> list[Trial]:
    """Every candidate on every split, in that order. Pipelines that map to equal values differ only in their SVM."""
    trials: list[Trial] = []
    by_rows: dict[Any, list[Trial]] = {}  # those whose SVMs see the same rows: all of X, or those of one split
    for candidate, earlier in candidates.items():
        if is_pairwise := get_tags(candidate).input_tags.pairwise:
            job.rows(candidate, np.empty(0, np.intp), splits[0])  # a matrix of the wrong shape is no fit's failure
        by_split = len(splits) == 1 or needs_own_rows(candidate)
        for split in splits:
            trials.append(Trial(candidate, split))
            by_rows.setdefault((by_split and split, earlier, is_pairwise), []).append(trials[-1])
    tasks = [(some, bool(key[0])) for key, some in by_rows.items()]
    workers = joblib.effective_n_jobs(job.n_jobs)
    # Unless the caller has chosen processes or a cluster, our own threads do the work.
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    is_remote = workers > 1 and not getattr(backend, "supports_sharedmem", False)
    done: dict[Trial, Trial] = {}
    with fit_counter(len(trials), verbose) as count:
        while tasks:
            if is_remote:
                done |= _run_remotely(job, tasks, workers, count)
                tasks = [(left, by_split) for some, by_split in tasks if (left := [t for t in some if t not in done])]
                is_remote = False
                workers = 1
                continue
            (some, by_split), started = tasks.pop(0), perf_counter()
            found, serial = run_here(job, some, by_split, count)
            done |= zip(some, found, strict=True)
            is_mostly_serial = 2 * serial > perf_counter() - started and serial * len(tasks) > WORTH_PROCESSES
            is_remote = workers > 1 and len(tasks) > 1 and is_mostly_serial
    return [done[trial] for trial in trials]


def _run_remotely(job: Job, tasks: list[tuple[list[Trial], bool]], workers: int, count: Any) -> Iterator[Any]:
    """Each worker that has a part of a task plans all of it, so it makes the choices that one process would."""
    parts = []
    for trials, by_split in tasks:
        n_parts = 1 if by_split and len(tasks) > 1 else min(workers, len(trials))
        parts += [(replace(job, n_jobs=None, part=(k, n_parts)), trials, by_split) for k in range(n_parts)]
    streams = getattr(joblib.parallel.get_active_backend()[0], "supports_return_generator", False)
    results = Parallel(job.n_jobs, return_as="generator" if streams else "list")(delayed(run_here)(*p) for p in parts)
    for (found, _), (_, trials, _) in zip(results, parts, strict=True):
        finished = [(trial, own) for trial, own in zip(trials, found, strict=True) if own.answers is not None]
        count(len(finished))
        yield from finished


def run_here(job: Job, given: list[Trial], by_split: bool, count: Callable[[int], object] = int) -> tuple[list, float]:
    """Copies of these trials with their answers, and the seconds that went on earlier steps."""
    started = perf_counter()
    steps = None
    trials = [Trial(svm_of(trial.candidate), trial.split) for trial in given]
    if by_split:
        with _failing(job, trials):
            steps = Steps(job, given)
        for trial in trials if steps else ():
            trial.split = steps.split
    serial = perf_counter() - started
    key = cache(gram_key)
    for group in grouped((trial for trial in trials if not trial.error), lambda trial: key(trial.candidate)):
        with closing(_fits(steps.job if steps else job, group)) as fits:
            for trial in fits:
                trial.fit_time += serial / len(trials)
                _answer(job, trial, steps)
                count(1)
    for trial in trials:
        del trial.split  # so that nothing grows as the splits times their rows
    return trials, serial


def _fits(job: Job, trials: list[Trial]) -> Generator[Trial, None, None]:
    """Fit them together. One that cannot be fitted so, or fails, is left to its own `fit`, which has the last word."""
    with _failing(job, trials):
        kind: Any = LinearPaths if isinstance(trials[0].candidate, LinearSVM) else KernelPaths
        if (some := usable(trials, count_rows(job.X))) and (paths := unless_refused(kind, job, some)):
            yield from paths.fit()
    for trial in trials if job.part[1] == 1 else ():
        if trial.answers is None:
            with _failing(job, [trial]):
                started = perf_counter()
                model = clone(trial.candidate).fit(*job.training_set(trial.candidate, trial.split))
                yield trial.fitted(model, perf_counter() - started, model.kkt_.violation)


@contextmanager
def _failing(job: Job, trials: list[Trial]) -> Iterator[None]:
    """As `error_score` says, an error is raised, or is recorded for those of the trials that are unfinished."""
    try:
        yield
    except Exception as error:
        if job.error_score == "raise":
            if job.explain is not None and len(trials) == 1:
                error.add_note(job.explain(trials[0]))
            raise
        for trial in trials:
            if trial.answers is None:
                trial.answers = []
                trial.model = None
                trial.error = format_exc()


def _answer(job: Job, trial: Trial, steps: Steps | None) -> None:
    started = perf_counter()
    split = steps.given_split if steps else trial.split
    trial.answers = []
    if job.wanted is None:
        return
    if type(trial.model) is list:
        asked = [(responses, None) for responses in trial.model]
    else:
        model, sides = steps.scored(trial.model) if steps else (trial.model, job.sides(trial.model, split))
        asked = [(model, X) for X in sides]
    for (model, X), rows in zip(asked, (split.test, split.train), strict=False):
        trial.answers.append(job.wanted.of(model, X, split.y, rows))
    trial.model = trial.model if job.keeps_models else None
    trial.score_time = perf_counter() - started


def score_tables(trials: list[Trial], job: Job) -> list[dict[str, np.ndarray]]:
    """For the held-out rows and, if they were scored, the training rows: each metric's scores, by trial.

    It reports the fits that failed, in scikit-learn's words where callers' warning filters may match them.
    """
    errors = Counter(trial.error for trial in trials if trial.error)
    details = "\n".join(f"{count} fits failed with the following error:\n{error}" for error, count in errors.items())
    if errors.total() == len(trials):
        raise ValueError(f"\nAll the {len(trials)} fits failed. Set error_score='raise' to debug them.\n{details}")
    if errors:
        warn(
            f"\n{errors.total()} fits failed out of a total of {len(trials)}.\n"
            f"Their scores are set to {job.error_score}. Set error_score='raise' to debug them.\n{details}",
            FitFailedWarning,
        )
    found = [trial.answers[0] for trial in trials if trial.answers]
    names = next((scores for scores in found if scores.keys() != {"score"}), found[0])  # a function may name its own
    answers = [trial.answers or [{}, {}] for trial in trials]
    return [
        {name: np.array([scores[side].get(name, job.error_score) for scores in answers]) for name in names}
        for side in range(1 + job.on_train)
    ]
