"""What `fastsmo train` and `fastsmo predict` do. Their files and score lines have LIBSVM's form."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from tqdm import tqdm

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._estimators.classifiers import SVC
from fastsmo._files.atomic import atomic_write, require_writable
from fastsmo._files.libsvm_data import Table, read_data
from fastsmo._files.libsvm_model import ESTIMATORS, KERNELS, LARGEST_INT, load_libsvm, save_libsvm, serial_numbers
from fastsmo._model.listed import dense_if_full, with_listing

ONLY_CLASSIFIERS = "-b 1 needs a classifier: fastsmo gives no probabilities for one-class or regression models."


def train(options: Namespace) -> None:
    estimator = list(ESTIMATORS.values())[options.svm_type]()
    if options.probability and not is_classifier(estimator):
        raise ValueError(ONLY_CLASSIFIERS)
    path = options.model or os.path.basename(options.data) + ".model"
    if options.folds is None:
        _require_safe_output(path, options.data)
    table = read_data(options.data)
    with _blaming(options.data):
        if not table.X.nnz:
            raise ValueError("no row has an index:value entry.")
        if is_classifier(estimator):
            _require_class_labels(table)
        _configure(estimator, options, table)
        serials = serial_numbers(table, table.X.shape[1] - 1) if estimator.kernel == "precomputed" else None
        X = dense_if_full(table.X) if serials is None else _kernel_values(table)[:, serials - 1]
        if options.folds is not None:
            _cross_validate(estimator, X, table.y, options)
            return
        _fit(estimator.set_params(verbose=_shows_progress(options)), X, table.y, options)

    model = estimator._model
    if serials is not None:
        model = replace(model, support=serials[model.support] - 1)
    estimator._model = with_listing(model, _libsvm_order(table.y)) if is_classifier(estimator) else model
    save_libsvm(estimator, path, zero_based=True)
    if not options.quiet:
        print(f"optimization finished, #iter = {np.sum(estimator.n_iter_)}")
        print(f"Total nSV = {len(model.support)}")
        print(estimator.kkt_)


def predict(options: Namespace) -> None:
    _require_safe_output(options.output, options.data, options.model)
    estimator = load_libsvm(options.model, zero_based=True).set_params(n_jobs=options.threads)
    has_probabilities = getattr(estimator, "probability", False)
    if options.probability and not has_probabilities:
        reason = "the model has no probabilities: train it with -b 1." if is_classifier(estimator) else ONLY_CLASSIFIERS
        raise ValueError(f"{options.model}: {reason}")
    table = read_data(options.data)
    with _blaming(options.data):
        if estimator.kernel == "precomputed":
            X = _kernel_values(table, estimator._model.n_features)
        else:
            X = dense_if_full(table.X)
        if options.probability:
            listed = estimator._model.listed
            labels, probabilities = estimator.classes_[listed], estimator.predict_proba(X)[:, listed]
            predictions = labels[probabilities.argmax(axis=1)]
        else:
            predictions = estimator.predict(X)

    with atomic_write(options.output) as file:
        if options.probability:
            file.write(f"labels {' '.join(map(str, labels))}\n".encode())
            np.savetxt(file, np.column_stack([predictions, probabilities]), ["%d"] + ["%g"] * len(labels))
        else:
            file.writelines(b"%.17g\n" % value for value in predictions.tolist())
    if options.quiet:
        return
    if has_probabilities and not options.probability:
        print("Model supports probability estimates, but disabled in prediction.")
    if is_regressor(estimator):
        for name, value in _regression_scores(predictions, table.y).items():
            print(f"{name} = {value:g} (regression)")
    else:
        right, total = np.count_nonzero(predictions == table.y), len(table.y)
        print(f"Accuracy = {right / total * 100:g}% ({right}/{total}) (classification)")


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _require_safe_output(output: str, *inputs: str) -> None:
    """Before the work, so that a slip in a name costs neither a long fit nor an input file."""
    require_writable(output)
    if os.path.isfile(output) and any(os.path.samefile(output, path) for path in inputs):
        raise ValueError(f"{output}: the output would overwrite an input. Give it another name.")


def _shows_progress(options: Namespace) -> bool:
    return not options.quiet and sys.stderr.isatty()


def _require_class_labels(table: Table) -> None:
    bad = np.flatnonzero((table.y != np.rint(table.y)) | (np.abs(table.y) > LARGEST_INT))
    if len(bad):
        raise ValueError(
            f"line {table.line_numbers[bad[0]]}: a class label must be a 32-bit integer, not {table.y[bad[0]]}. "
            "For regression, use -s 3 or -s 4."
        )


def _configure(estimator: Any, options: Namespace, table: Table) -> None:
    parameters = {
        "kernel": list(KERNELS.values())[options.kernel],
        "degree": options.degree,
        "gamma": options.gamma or 1 / max(table.X.shape[1] - 1, 1),
        "coef0": options.coef0,
        "C": options.cost,
        "nu": options.nu,
        "epsilon": options.epsilon,
        "cache_size": options.cache_size,
        "tol": options.tolerance,
        "shrinking": bool(options.shrinking),
        "probability": bool(options.probability),
        "random_state": 0,
        "n_jobs": options.threads,
    }
    estimator.set_params(**{name: parameters[name] for name in parameters.keys() & estimator.get_params().keys()})
    for label, _ in options.weight:
        if not isinstance(estimator, SVC):
            warnings.warn(f"-w{label} is ignored: class weights are for C-SVC.", stacklevel=1)
        elif label not in table.y:
            warnings.warn(f"-w{label} is ignored: no row has the label {label}.", stacklevel=1)


def _fit(estimator: Any, X: Matrix, y: Floats, options: Namespace) -> Any:
    y = y.astype(np.intp) if is_classifier(estimator) else y
    if isinstance(estimator, SVC) and options.weight:
        estimator.class_weight = {
            label: np.prod([weight for weighted, weight in options.weight if weighted == label])
            for label in np.unique(y).tolist()
        }
    return estimator.fit(X, y)


def _kernel_values(table: Table, needed: int | None = None) -> Floats:
    """Indices 1 to `needed`, or all. LIBSVM reads them by position, so none may be left out."""
    needed = table.X.shape[1] - 1 if needed is None else needed
    values = table.X[:, 1 : needed + 1]
    short = np.flatnonzero(np.diff(values.indptr) < needed)
    if len(short):
        raise ValueError(
            f"line {table.line_numbers[short[0]]}: a row of a precomputed kernel needs every index "
            f"from 1 to {needed}, even where the value is 0."
        )
    return values.toarray()


def _libsvm_order(y: Floats) -> Indices:
    """The classes in order of appearance, except that +1 comes before −1 when they are the only two."""
    classes, first_rows = np.unique(y, return_index=True)
    return np.array([1, 0], np.intp) if classes.tolist() == [-1, 1] else first_rows.argsort()


def _cross_validate(estimator: Any, X: Matrix, y: Floats, options: Namespace) -> None:
    n_folds = min(options.folds, len(y))
    if n_folds < 2:
        raise ValueError("cross-validation needs at least two rows.")
    if n_folds < options.folds:
        warnings.warn(f"there are only {len(y)} rows, so each is a fold of its own.", stacklevel=1)
    order = np.random.RandomState(0).permutation(len(y))
    if is_classifier(estimator):  # dealing the rows out class by class keeps each class's share in every fold
        order = order[y[order].argsort(kind="stable")]
    folds, predictions = order.argsort() % n_folds, np.empty(len(y))
    for fold in tqdm(range(n_folds), "fastsmo", unit="fold", disable=not _shows_progress(options)):
        kept, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if is_classifier(estimator) and (y[kept] == y[kept[0]]).all():
            predictions[held] = y[kept[0]]
            continue
        columns = kept if estimator.kernel == "precomputed" else slice(None)
        fitted, queries = _fit(clone(estimator), X[kept][:, columns], y[kept], options), X[held][:, columns]
        if options.probability:
            predictions[held] = fitted.classes_[fitted.predict_proba(queries).argmax(axis=1)]
        else:
            predictions[held] = fitted.predict(queries)
    if is_regressor(estimator):
        for name, value in _regression_scores(predictions, y).items():
            print(f"Cross Validation {name} = {value:g}")
    else:
        print(f"Cross Validation Accuracy = {100 * np.count_nonzero(predictions == y) / len(y):g}%")


def _regression_scores(predictions: Floats, y: Floats) -> dict[str, float]:
    with np.errstate(all="ignore"):  # a constant has no correlation, and LIBSVM prints nan for it
        ours, theirs = predictions - predictions.mean(), y - y.mean()
        return {
            "Mean squared error": np.square(predictions - y).mean(),
            "Squared correlation coefficient": (ours @ theirs) ** 2 / ((ours @ ours) * (theirs @ theirs)),
        }
