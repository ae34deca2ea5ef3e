"""Divides a job's trials into parcels, and decides where each runs. No result depends on that."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

import joblib
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from fastsmo._checks.inputs import count_rows
from fastsmo._checks.warn import warn_unconverged
from fastsmo._estimators.linear import LinearSVM
from fastsmo._selection.parcels import Job, run_parcel
from fastsmo._selection.trials import Outcome, Trial, checked_rows, grouped, svm_of
from fastsmo._training.endings import status_of, warn_about_job
from fastsmo._training.progress import fit_counter

WORTH_PROCESSES = 1.0  # seconds of work that threads cannot share, which repay starting worker processes


def run_trials(trials: list[Trial], job: Job, verbose: object) -> None:
    """Give an outcome to each trial that can share its work and does not fail."""
    splits = {(id(trial.train), id(trial.test), id(trial.y)) for trial in trials}
    parcels, job = _parcels(trials, job), replace(job, one_split=len(splits) == 1)
    if not parcels:
        return
    workers = joblib.effective_n_jobs(job.n_jobs)
    # Unless the caller has chosen processes or a cluster, our own threads do the work.
    remote = workers > 1 and not getattr(
        joblib.parallel.get_active_backend(prefer="threads")[0], "supports_sharedmem", False
    )
    with fit_counter(sum(map(len, parcels)), verbose) as count:
        while parcels and not remote:
            parcel, started = parcels.pop(0), perf_counter()
            outcomes, serial = run_parcel(parcel, job, count=count)
            _record(parcel, outcomes)
            mostly_serial = 2 * serial > perf_counter() - started and serial * len(parcels) > WORTH_PROCESSES
            remote = workers > 1 and len(parcels) > 1 and mostly_serial
        if parcels:
            _run_remotely(parcels, job, workers, count)


def _parcels(trials: list[Trial], job: Job) -> list[list[Trial]]:
    checked: dict[int, tuple[object, object]] = {}  # the first keeps the id from being reused
    usable, n_rows = [], count_rows(job.X)
    for trial in trials:
        svm = svm_of(trial.candidate)
        # scikit-learn's tools refuse a kernel matrix that is given as lists.
        if svm is None or (not hasattr(job.X, "shape") and getattr(svm, "kernel", None) == "precomputed"):
            continue
        for rows in (trial.train, trial.test):
            if id(rows) not in checked:
                checked[id(rows)] = rows, checked_rows(rows, n_rows)
        train, test = checked[id(trial.train)][1], checked[id(trial.test)][1]
        if isinstance(train, np.ndarray) and isinstance(test, np.ndarray):
            trial.train, trial.test = train, test
            usable.append(trial)

    def key(trial: Trial) -> object:
        linear = hasattr(svm_of(trial.candidate), "loss")
        by_fold = linear or type(trial.candidate) is Pipeline
        return (linear, trial.earlier_steps, id(trial.y), id(trial.train), id(trial.test)) if by_fold else None

    parcels = grouped(usable, key)
    return parcels if any(len(parcel) > 1 for parcel in parcels) else []


def _run_remotely(parcels: list[list[Trial]], job: Job, workers: int, count: Callable[[int], object]) -> None:
    """Each worker that has a part of a parcel plans all of it, so that it makes the choices that one process would."""
    divisible = type(parcels[0][0].candidate) is not Pipeline and not isinstance(parcels[0][0].candidate, LinearSVM)
    n_parts = min(workers, len(parcels[0])) if divisible and len(parcels) == 1 else 1
    tasks = [(parcel, (part, n_parts)) for parcel in parcels for part in range(n_parts)]
    streams = getattr(joblib.parallel.get_active_backend()[0], "supports_return_generator", False)
    parallel = Parallel(job.n_jobs, return_as="generator" if streams else "list")
    results = parallel(delayed(run_parcel)(parcel, replace(job, n_jobs=None), part) for parcel, part in tasks)
    for (outcomes, _), (parcel, _) in zip(results, tasks, strict=True):
        count(_record(parcel, outcomes))


def _record(parcel: list[Trial], outcomes: list[Outcome | None]) -> int:
    for trial, outcome in zip(parcel, outcomes, strict=True):
        trial.outcome = outcome or trial.outcome
    return len(outcomes) - outcomes.count(None)


def warn_about_trials(trials: list[Trial]) -> None:
    """One warning for all those that stopped short."""
    done = [(trial.outcome.figures, trial) for trial in trials if trial.outcome]
    short = [trial for figures, trial in done if np.count_nonzero(figures["status"])]
    if not short:
        return
    svm, figures = svm_of(short[0].candidate), np.concatenate([figures for figures, _ in done])
    if status_of(figures) != "max_iter":
        warn_about_job(figures, svm.tol)
        return
    # It opens with scikit-learn's words, which callers' warning filters match.
    opening = "Liblinear failed to converge" if isinstance(svm, LinearSVM) else "Solver terminated early"
    warn_unconverged(
        f"{opening} (max_iter={svm.max_iter}): {len(short)} of {len(done)} fits did not converge (largest violation "
        f"{figures['violation'].max():.3g}, tol={svm.tol:g}). Raise max_iter, or try feature scaling."
    )
