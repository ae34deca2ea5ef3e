"""Training, prediction and model files."""

import os
from argparse import Namespace
from copy import copy
from typing import Any

import numpy as np

from fastsmo._checks.settings import device_name
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._checks.warn import plain_warnings
from fastsmo._cli.common import n_jobs
from fastsmo._cli.predict import print_summary, samples_for, with_probabilities
from fastsmo._cli.task import Task
from fastsmo._cli.train import cross_validate, fit
from fastsmo._engine._runtime import Team
from fastsmo._engine._votes import vote
from fastsmo._files.atomic import FilePath
from fastsmo._files.libsvm_data import Table
from fastsmo._files.libsvm_model import read_model, write_model
from fastsmo._kernels.backends import backend_for
from fastsmo._model.listed import ListedModel, reorder_classes
from fastsmo._model.predictors import Hardware
from fastsmo.svmutil._log import training_log
from fastsmo.svmutil._model import svm_model
from fastsmo.svmutil._parameter import as_options, kernel_names, print_null, read_flag, svm_parameter, words_of
from fastsmo.svmutil._problem import as_labels, as_rows, require_same_length, scores, svm_problem


def svm_train(arg1: Any, arg2: Any = None, arg3: Any = None) -> Any:
    """Train a model, or cross-validate one: `svm_train(y, x, options)` or `svm_train(problem, options)`.

    Parameters
    ----------
    y, x
        As for `svm_problem`.
    problem : svm_problem
    options : str, list of str or svm_parameter, optional
        The flags of `fastsmo train`.

    Returns
    -------
    svm_model or float
        With -v: the accuracy in per cent, or a regression's mean squared error.

    Examples
    --------
    >>> from fastsmo.svmutil import svm_train
    >>> svm_train([1, 1, -1, -1], [[1], [2], [-1], [-2]], "-t 0 -v 2")
    Cross Validation Accuracy = 100%
    100.0
    """
    has_problem = isinstance(arg1, svm_problem)
    if arg3 is not None if has_problem else arg2 is None or isinstance(arg2, (str, svm_parameter)):
        raise TypeError("Call svm_train(y, x, options), or svm_train(svm_problem(y, x), options).")
    given = arg2 if has_problem else arg3
    param = given if isinstance(given, svm_parameter) else svm_parameter(given)
    is_kernel = param.kernel_type == kernel_names.PRECOMPUTED
    problem = arg1 if has_problem else svm_problem(arg1, arg2, is_kernel)
    table = problem._table()
    if is_kernel and has_problem and not table.X[:, :1].sum():
        raise ValueError("For -t 4, start each row with its serial number, and use svm_problem(y, x, isKernel=True).")
    if param.gamma == 0 and problem.n:
        param.gamma = 1 / problem.n

    options = as_options(param)
    before = plain_warnings.set(True)
    try:
        task = Task(options, table, options.folds or 1)
        return cross_validate(task, options) if options.folds else _train(task, options, param)
    finally:
        plain_warnings.reset(before)


def _train(task: Task, options: Namespace, param: svm_parameter) -> svm_model:
    record, trained = fit(task, options)
    report = None if trained is None else trained.report(task.classes)
    if param.print_func is not print_null:
        log = "".join(f"{line}\n" for line in training_log(task, record, trained, report))
        if param.print_func is None:
            print(log, end="")
        else:
            param.print_func(log.encode())

    model = record.model if trained is None else trained.model  # it knows the rows, where the record has serials
    if trained is not None and isinstance(record.model, ListedModel):
        model = reorder_classes(model, record.model.listed)
    kept = copy(param)
    kept.print_func = None  # which might not pickle
    return svm_model(record, kept, (model.support + 1).tolist(), report)


def svm_predict(
    y: Any, x: Any, m: svm_model, options: Any = ""
) -> tuple[list[float], tuple[float, float, float], list[list[float]]]:
    """Predict each row, and score the predictions.

    Parameters
    ----------
    y : list or array of numbers
        The true labels. If it is empty, they are taken to be 0.
    x : list of rows, 2D array or sparse matrix
        As for `svm_problem`. The rows may have fewer or more features than the model.
    m : svm_model
    options : str, default=""
        The flags of `fastsmo predict`: "-b 1" for probabilities, and "-q" to print nothing.

    Returns
    -------
    labels : list of float
    scores : tuple of float
        What `evaluations` gives.
    values : list of list of float
        For each row, a decision value for each pair of classes or, with -b 1, a probability for each class.
        The classes are in the order of `m.get_labels()`.

    Examples
    --------
    >>> from fastsmo.svmutil import svm_predict, svm_train
    >>> model = svm_train([7, 3], [[0], [2]], "-t 0 -q")
    >>> labels, _, values = svm_predict([], [[3]], model, "-q")
    >>> labels, values
    ([3.0], [[-2.0]])
    """
    record = _checked_model(m)._record
    chosen = _predict_options(options)
    if chosen.probability and not record.has_probabilities:
        raise ValueError("Model does not support probability estimates: train it with -b 1.")
    rows = as_rows(x, not record.model.kernel.has_features)
    truth = as_labels("y", y)
    truth = truth if len(truth) else np.zeros(rows.shape[0])
    require_same_length(len(truth), rows.shape[0])
    X = samples_for(record, Table(rows, truth[:, None]))
    hardware = Hardware(Team(thread_count(n_jobs(chosen, X.size * m.l))), chosen.device)

    if chosen.probability and not record.is_regression:
        _, labels, values = with_probabilities(record, X, hardware)
    else:
        labels, values = _with_decisions(m, X, hardware)
        values = values[:, :0] if chosen.probability else values
    if not chosen.quiet:
        if record.has_probabilities and not chosen.probability:
            print("Model supports probability estimates, but disabled in predicton.")  # as LIBSVM spells it
        print_summary(record, labels, truth, bool(chosen.probability))
    return labels.astype(float).tolist(), scores(truth, labels), values.tolist()


def _with_decisions(model: svm_model, X: Matrix, hardware: Hardware) -> tuple[Floats, Floats]:
    values = model._listed.decision(X, hardware)
    if model._record.is_regression:
        return values[:, 0], values
    labels = np.array(model.label or [1, -1], float)
    return labels[vote(np.ascontiguousarray(values.T), max(len(labels), 2))], values


def _predict_options(options: Any) -> Namespace:
    chosen = Namespace(probability=0, quiet=False, threads=None, device="cpu")
    names = {"-b": "probability", "--probability": "probability", "--threads": "threads", "--device": "device"}
    words = words_of("" if options is None else options)
    while words:
        flag = words.pop(0)
        if flag == "-q":
            chosen.quiet = True
        elif flag in names:
            setattr(chosen, names[flag], read_flag(flag, words))
        else:
            raise ValueError(f"Wrong options: {flag!r} is not one of svm_predict's flags, such as -b 1 and -q.")
    backend_for(device_name(chosen.device))
    return chosen


def _checked_model(model: Any) -> svm_model:
    if isinstance(model, svm_model):
        return model
    cause = ""
    if model is None:
        cause = " svm_load_model returns None if it cannot open its file."
    elif isinstance(model, float):
        cause = " With -v, svm_train returns a score, and no model."
    raise TypeError(f"Expected a model from fastsmo's svm_train or svm_load_model; got {type(model).__name__}.{cause}")


def _checked_path(path: Any) -> FilePath:
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(f"The first argument must be the model file's path; got {type(path).__name__}.")
    return path


def svm_save_model(model_file_name: FilePath, model: svm_model) -> None:
    """Write a model file that LIBSVM reads too.

    Parameters
    ----------
    model_file_name : path
    model : svm_model

    Examples
    --------
    >>> from fastsmo.svmutil import svm_save_model, svm_train
    >>> svm_save_model("tiny.model", svm_train([7, 3], [[0], [2]], "-q"))
    """
    path = _checked_path(model_file_name)
    write_model(_checked_model(model)._record, path, zero_based=True)


def svm_load_model(model_file_name: FilePath) -> svm_model | None:
    """Read a model file, from LIBSVM or from fastsmo.

    Parameters
    ----------
    model_file_name : path

    Returns
    -------
    svm_model or None
        As in LIBSVM, it prints a line and returns None if the file cannot be opened.

    Raises
    ------
    ValueError
        If the file is not a whole model.

    Examples
    --------
    >>> from fastsmo.svmutil import svm_load_model, svm_save_model, svm_train
    >>> svm_save_model("tiny.model", svm_train([7, 3], [[0], [2]], "-q"))
    >>> svm_load_model("tiny.model").get_labels()
    [7, 3]
    """
    try:
        return svm_model(read_model(_checked_path(model_file_name), zero_based=True))
    except OSError:
        print(f"can't open model file {model_file_name}")
        return None
