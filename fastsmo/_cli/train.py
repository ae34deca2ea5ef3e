"""fastsmo train"""

import os
from argparse import Namespace
from dataclasses import replace

import numpy as np

from fastsmo._checks.typing import Floats, Indices
from fastsmo._checks.warn import warn
from fastsmo._cli.common import regression_scores, require_safe_output, shows_progress
from fastsmo._cli.task import Task
from fastsmo._files.libsvm_data import blaming, read_data
from fastsmo._files.libsvm_model import DENSITY_MARKS, write_model
from fastsmo._kernels.data import Data
from fastsmo._model.listed import with_listing
from fastsmo._model.model import Model
from fastsmo._model.record import Record
from fastsmo._training.endings import warn_if_short
from fastsmo._training.probability import FITS, FOLDS
from fastsmo._training.progress import fit_counter, progress_bar
from fastsmo._training.solutions import Solutions, Trained
from fastsmo._training.training import train


def run(options: Namespace) -> None:
    path = options.model or os.path.basename(options.data) + ".model"
    if options.folds is None:
        require_safe_output(path, options.data)
    elif options.model:
        warn(f"{options.model} is not written: with -v there is no model.")
    table = read_data(options.data)
    with blaming(options.data):
        task = Task(options, table, options.folds or 1)
        if options.folds is not None:
            cross_validate(task, options)
            return
        record, trained = fit(task, options)
    write_model(record, path, zero_based=True)
    if options.quiet:
        return
    if trained is not None:
        print(f"optimization finished, #iter = {trained.figures['steps'].sum()}")
    print(f"Total nSV = {len(record.model.support)}")
    if trained is not None:
        print(trained.report(task.classes))


def fit(task: Task, options: Namespace) -> tuple[Record, Trained | None]:
    """The model, and the solver's account of it, unless there is only one class."""
    return (_constant(task), None) if task.n_classes == 1 else _fit(task, options)


def _constant(task: Task) -> Record:
    warn(f"every row has the label {task.y[0]:.0f}, so the model always predicts it.")
    none = np.zeros(0, np.intp)
    vectors = task.X[:0] if task.kernel.has_features else np.empty((0, 0))
    model = Model(task.kernel, none, vectors, np.zeros(1, np.intp), np.zeros((1, 0)), np.ones(1), task.X.shape[1])
    sigmoids = np.zeros((2, 1)) if task.probability else None
    return Record(task.formulation.svm_type, model, task.classes, sigmoids)


def _fit(task: Task, options: Namespace) -> tuple[Record, Trained]:
    with task.prepare() as data:
        samples = task.samples()
        data.expect(samples.rows if task.weights.all() else np.arange(data.n_rows), FITS if task.probability else 1)
        with progress_bar(task.settings, shows_progress(options)) as settings:
            solutions = train(data, task.formulation, samples, settings, task.C)
        trained = solutions.trained()
        warn_if_short(trained.figures, trained.tol)
        model = trained.model
        if task.serials is not None:
            support = task.serials[model.support] - 1
            model = replace(model, support=support, n_features=int(support.max(initial=0)) + 1)
        model = model if task.classes is None else with_listing(model, _libsvm_order(task.y))
        record = Record(task.formulation.svm_type, model, task.classes)
        if task.probability:
            record = _with_probabilities(record, task, data, replace(solutions, settings=task.settings))
    return record, trained


def _libsvm_order(y: Floats) -> Indices:
    """The classes in order of appearance, except that +1 comes before −1 when they are the only two."""
    classes, first_rows = np.unique(y, return_index=True)
    return np.array([1, 0], np.intp) if classes.tolist() == [-1, 1] else first_rows.argsort()


def _with_probabilities(record: Record, task: Task, data: Data, solutions: Solutions) -> Record:
    """As LIBSVM defines them (Chang and Lin 2011; Que and Lin 2022)."""
    if task.classes is not None:
        return replace(record, sigmoids=task.calibrate(solutions))
    if record.is_regression:
        errors = np.abs(task.cross_predict(data, task.deal(FOLDS), [task.C])[0, 0] - task.y)
        # A Laplace distribution's deviation is √2 times its scale. Errors past five deviations are left out.
        return replace(record, noise_scale=float(errors[errors <= 5 * np.sqrt(2) * errors.mean()].mean()))

    rows = np.arange(len(task.y))
    half = DENSITY_MARKS // 2
    outputs = np.sort(solutions.held_out(rows, np.array([0, len(rows)]))[0, 0])
    # Rows on the boundary count as inside, unless the outside is short of rows, as it is for a small ν.
    n_outside = max(np.count_nonzero(outputs < 0), min(np.count_nonzero(outputs <= 2 * solutions.tols[0]), half))
    outside = np.minimum(outputs[:n_outside], 0)
    inside = outputs[n_outside:]
    if min(len(outside), len(inside)) < half:
        warn(f"the model has no probabilities: they need {half} rows on each side of its boundary.")
        return record
    steps = np.arange(half)
    edges = np.concatenate([outside[steps * len(outside) // half], [0], inside[(steps + 1) * len(inside) // half - 1]])
    return replace(record, density_marks=(edges[:-1] + edges[1:]) / 2)


def cross_validate(task: Task, options: Namespace) -> float:
    """Prints the scores. Returns the accuracy in per cent, or a regression's mean squared error."""
    fold_of = task.deal(options.folds)
    y = task.y
    if options.folds > len(y):
        warn(f"there are only {len(y)} rows, so each is a fold of its own.")
    with task.prepare() as data, fit_counter(int(fold_of.max()) + 1, shows_progress(options)) as count:
        predictions = task.cross_predict(data, fold_of, [task.C], count=count)[0, 0]
    if task.is_regression:
        scores = regression_scores(predictions, y)
        for name, value in scores.items():
            print(f"Cross Validation {name} = {value:g}")
        return float(scores["Mean squared error"])
    accuracy = 100 * float(np.mean(predictions == y))
    print(f"Cross Validation Accuracy = {accuracy:g}%")
    return accuracy
