"""Trials of the linear models: each fold goes along its values of C, from one answer to the next."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from time import perf_counter

import numpy as np
from sklearn.base import clone

from fastsmo._checks.inputs import as_matrix, as_weights
from fastsmo._kernels.data import FeatureData
from fastsmo._selection.trials import Outcome, Stage, Trial, copy_columns, grouped, parameters_key, svm_of, threads_for
from fastsmo._training.linear import linear_data, train_linear

WEIGHTS_AT_A_TIME = 1 << 24


def run_linear_trials(trials: list[Trial], stage: Stage) -> None:
    """Give an outcome to each trial that works. Whoever repeats the others alone will meet their errors."""
    reader, key = clone(svm_of(trials[0].candidate)), cache(lambda one: parameters_key(svm_of(one), ("C",)))
    X = as_matrix(reader._table(stage.X, reset=True), finite=False)
    data = linear_data(X, replace(reader._settings(), threads=threads_for(reader, stage.n_jobs)))
    for path in grouped(trials, lambda trial: (key(trial.candidate), id(trial.y), id(trial.train))):
        with suppress(Exception):
            path.sort(key=lambda trial: svm_of(trial.candidate)._cost())
            _follow(path, data, reader, stage)


def _follow(path: list[Trial], data: FeatureData, reader: object, stage: Stage) -> None:
    svm, train = clone(svm_of(path[0].candidate)), path[0].train
    weights = as_weights(stage.sample_weight, data.n_rows)[train]
    objective = svm._objective(train, svm._column(path[0].y)[train], weights)
    length = 1 if svm.max_time is not None else WEIGHTS_AT_A_TIME // (objective.n_outputs * data.X.shape[1]) + 1
    for first in range(0, len(path), length):
        trials, started = path[first : first + length], perf_counter()
        settings = replace(svm._settings(), threads=threads_for(svm, stage.n_jobs))
        solved = train_linear(
            data, objective, np.array([svm_of(trial.candidate)._cost() for trial in trials]), settings
        )
        fit_time = (perf_counter() - started) / len(trials)
        for trial, planes in zip(trials, solved, strict=True):
            model, started = clone(svm_of(trial.candidate)), perf_counter()
            copy_columns(reader, model)
            if hasattr(svm, "classes_"):
                model.classes_ = svm.classes_
            model._adopt_planes(planes, settings.tol)
            trial.outcome = Outcome(*stage.judge(model, trial), planes.figures, fit_time, perf_counter() - started)
        stage.count(len(trials))
