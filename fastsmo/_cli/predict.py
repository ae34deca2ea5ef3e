"""fastsmo predict"""

from argparse import Namespace
from functools import partial

import numpy as np

from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.settings import device_name
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._cli.common import features, kernel_values, n_jobs, regression_scores, require_safe_output
from fastsmo._engine._runtime import Team
from fastsmo._files.atomic import atomic_write
from fastsmo._files.libsvm_data import Table, blaming, read_data
from fastsmo._files.libsvm_model import read_model
from fastsmo._kernels.backends import backend_for
from fastsmo._model.listed import ListedModel
from fastsmo._model.predictors import Hardware
from fastsmo._model.probabilities import probabilities
from fastsmo._model.record import Record

NOISE_MODEL = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={:g}"
)


def run(options: Namespace) -> None:
    require_safe_output(options.output, options.data, options.model)
    backend_for(device_name(options.device))
    record = read_model(options.model, zero_based=True)
    if options.probability and not record.has_probabilities:
        raise ValueError(f"{options.model}: the model has no probabilities: train it with -b 1.")
    table = read_data(options.data, labelled=False)
    hardware = Hardware(Team(thread_count(n_jobs(options, table.X.nnz * len(record.model.support)))), options.device)
    with blaming(options.data):
        X = samples_for(record, table)
        if options.probability and not record.is_regression:
            heading, predictions, chances = with_probabilities(record, X, hardware)
        else:
            heading = ""
            predictions = _predict(record, X, hardware)
            chances = None

    with atomic_write(options.output) as file:
        if chances is None:
            file.writelines(b"%.17g\n" % value for value in predictions.tolist())
        else:
            file.write(f"{heading}\n".encode())
            np.savetxt(file, np.column_stack([predictions, chances]), ["%d"] + ["%g"] * chances.shape[1])
    if not options.quiet:
        if record.has_probabilities and not options.probability:
            print("Model supports probability estimates, but disabled in prediction.")
        print_summary(record, predictions, table.y, bool(options.probability))


def samples_for(record: Record, table: Table) -> Matrix:
    model = record.model
    return as_matrix(features(table) if model.kernel.has_features else kernel_values(table, model.n_features))


def _predict(record: Record, X: Matrix, hardware: Hardware) -> Floats:
    if record.is_regression:
        return record.model.decision(X, hardware)[:, 0]
    winners = record.model.winners(X, hardware)
    return np.where(winners, -1.0, 1.0) if record.classes is None else record.classes[winners]


def with_probabilities(record: Record, X: Matrix, hardware: Hardware) -> tuple[str, Floats, Floats]:
    """The output file's heading, the likeliest labels, and the probabilities in the model's order."""
    model = record.model
    marks = record.density_marks
    if marks is not None:
        outputs = model.decision(X, hardware)[:, 0]
        normal = (np.searchsorted(marks, outputs, side="right") / len(marks)).clip(0.001, 0.999)
        return "label normal outlier", np.where(outputs > 0, 1.0, -1.0), np.column_stack([normal, 1 - normal])
    assert isinstance(model, ListedModel) and record.classes is not None and record.sigmoids is not None
    couple = partial(probabilities, sigmoids=record.sigmoids, n_classes=len(record.classes), sweep=model.listed)
    labels = record.classes[model.listed]
    chances = model.decision(X, hardware, couple)[:, model.listed]
    return f"labels {' '.join(map(str, labels))}", labels[chances.argmax(axis=1)], chances


def print_summary(record: Record, predictions: Floats, y: Floats, probability: bool) -> None:
    if record.noise_scale is not None and probability:
        print(NOISE_MODEL.format(record.noise_scale))
    if np.isnan(y).any():
        print(f"{len(y)} rows predicted. They have no labels, so there is no score.")
    elif record.is_regression:
        for name, value in regression_scores(predictions, y).items():
            print(f"{name} = {value:g} (regression)")
    else:
        right = np.count_nonzero(predictions == y)
        print(f"Accuracy = {right / len(y) * 100:g}% ({right}/{len(y)}) (classification)")
