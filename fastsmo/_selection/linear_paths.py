"""Fits a linear model's trials on one copy of X. One fit has little for a second thread, so paths run side by side."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from time import perf_counter

import numpy as np
from sklearn.base import clone

from fastsmo._checks.inputs import as_matrix, as_weights
from fastsmo._selection.paths import along_C, unless_refused
from fastsmo._selection.trials import Job, Trial, copy_columns
from fastsmo._training.linear import linear_data


class LinearPaths:
    def __init__(self, job: Job, trials: list[Trial]) -> None:
        self.reader = clone(trials[0].candidate)  # it learns X's columns, for every model
        self.settings = job.settings_of(self.reader)
        self.data = linear_data(as_matrix(self.reader._table(job.X, reset=True), finite=False), self.settings)
        self.weights = as_weights(job.sample_weight, self.data.n_rows)
        n_outputs = len(set(np.ravel(trials[0].split.y).tolist())) if hasattr(self.reader, "class_weight") else 1
        size = n_outputs * sum(self.data.X.shape) // 4 + 1  # a kernel fit holds several numbers for each coefficient
        self.paths = along_C(trials, lambda svm: svm.max_time is None, lambda _: size)[job.part[0] :: job.part[1]]
        self.abandoned = threading.Event()

    def fit(self) -> Iterator[Trial]:
        """Each trial that it could fit, as it is fitted."""
        workers = max(min(self.settings.threads, len(self.paths)), 1)
        running = []  # only a few ahead, since each holds its weights
        with ThreadPoolExecutor(workers) as pool:
            try:
                for path in self.paths:
                    running.append(pool.submit(unless_refused, self._solve, path, self.settings.threads // workers))
                    if len(running) > 2 * workers:
                        yield from running.pop(0).result() or ()
                for future in running:
                    yield from future.result() or ()
            finally:
                self.abandoned.set()

    def _stop_if_abandoned(self, *_: object) -> None:
        """Only the main thread hears Ctrl-C."""
        if self.abandoned.is_set():
            raise CancelledError

    def _solve(self, path: list[Trial], threads: int) -> list[Trial]:
        self._stop_if_abandoned()
        svm = clone(path[0].candidate)
        split = path[0].split
        started = perf_counter()
        settings = replace(svm._settings(), threads=threads, tick=self._stop_if_abandoned)
        weights = as_weights(self.weights[split.train], len(split.train))
        objective = svm._objective(split.train, svm._column(split.y)[split.train], weights)
        solved = svm._trainer()(self.data, objective, np.array([trial.candidate._cost() for trial in path]), settings)
        seconds = (perf_counter() - started) / len(path)
        for trial, planes in zip(path, solved, strict=True):
            model = clone(trial.candidate)
            copy_columns(self.reader, model)
            if hasattr(svm, "classes_"):
                model.classes_ = svm.classes_
            model._adopt_planes(planes)
            trial.fitted(model, seconds, model.kkt_.violation, planes.figures)
        return path
