"""audit() for a LinearSVC or LinearSVR, ours or scikit-learn's. It has weights and no α, so its objective is judged."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix, as_vector, as_weights, encode_labels, number, require_finite
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._functions.judging import judging_settings
from fastsmo._model.planes import as_planes, linear_outputs
from fastsmo._training.linear import Objective, balancing_weights, linear_data, train_linear
from fastsmo._training.report import CONDITIONS, KKTReport, from_columns

TIGHTER = 1e-3  # the lower bound comes from a fit of our own, to this share of tol
ROUNDING = 1e-10  # of the objective: an excess this small is forgiven


def is_linear_model(model: Any) -> bool:
    return hasattr(model, "intercept_scaling") and hasattr(model, "loss")


def audit_linear(model: Any, X: Any, y: Any, sample_weight: Any, tol: float) -> KKTReport:
    """`violation` is the least KKT violation that could leave the model's objective as far above the optimum."""
    if getattr(model, "penalty", "l2") != "l2" or getattr(model, "multi_class", "ovr") != "ovr":
        raise ValueError("audit takes a LinearSVC only with penalty='l2' and multi_class='ovr'.")
    if not hasattr(model, "coef_"):
        raise ValueError(f"audit needs a fitted SVM, but this {type(model).__name__} has no coef_.")
    if y is None:
        raise ValueError("audit needs y for a classifier or a regressor.")
    X = as_matrix(X)
    C = number("C", model.C, 0)
    settings = judging_settings(tol)
    coef = as_planes(model.coef_)
    objective = _objective(model, y, as_weights(sample_weight, X.shape[0]))
    if coef.shape != (shape := (objective.n_outputs, X.shape[1])):
        raise ValueError(f"coef_ has shape {coef.shape}, but X and y call for {shape}. Is X the training data?")
    require_finite("coef_", coef)
    intercept = as_vector("intercept_", np.ravel(model.intercept_) + np.zeros(shape[0]), shape[0])
    if intercept.any() and not objective.scaling:
        raise ValueError("intercept_ is not zero, though fit_intercept is False.")

    tight = replace(settings, tol=TIGHTER * settings.tol, max_rounds=sys.maxsize)
    tol = objective.tol(settings.tol)
    (best,) = train_linear(linear_data(X, settings), objective, np.array([C]), tight)
    dual = best.figures["linear"] - best.figures["quadratic"] / 2
    outputs = linear_outputs(X, coef, intercept, settings.team())[:, objective.rows]
    best_outputs = linear_outputs(X, best.coef, best.intercept, settings.team())[:, objective.rows]
    primal = _primal(objective, C, coef, intercept, outputs)
    # The optimum is known to lie between our fit's two objectives. Only a certified fit earns the benefit of the doubt.
    optimum = np.where(best.figures["status"], dual, _primal(objective, C, best.coef, best.intercept, best_outputs))
    excess = (1 - ROUNDING) * primal - optimum
    violation = np.array([_least_violation(objective, k, outputs[k], excess[k] / C) for k in range(shape[0])])
    columns = dict.fromkeys(CONDITIONS, np.zeros(shape[0])) | {"ok": violation <= tol, "violation": violation}
    columns |= {"primal_objective": primal, "dual_objective": dual, "duality_gap": primal - dual}
    return from_columns(tol, columns, getattr(model, "classes_", None), against_rest=True)


def _primal(objective: Objective, C: float, coef: Matrix, intercept: Floats, outputs: Floats) -> Floats:
    primal = np.asarray((coef.power(2) if sp.issparse(coef) else np.square(coef)).sum(axis=1)).ravel() / 2
    if objective.scaling:
        primal += np.square(intercept / objective.scaling) / 2
    for k, fitted in enumerate(outputs):
        targets, costs = objective.terms(k)
        primal[k] += C * costs @ objective.losses(targets, fitted) ** (1 + objective.squared)
    return primal


def _least_violation(objective: Objective, output: int, fitted: Floats, excess: float) -> float:
    """The least violation v that allows a duality gap of `excess`, at C = 1.

    Only a row within v of its margin adds to the gap, by at most cost × v. With a squared loss, so does
    any row on the wrong side, and each adds at most cost × v².
    """
    if excess <= 0:
        return 0.0
    targets, costs = objective.terms(output)
    shortfalls = objective.shortfalls(targets, fitted)[costs > 0]
    distances = np.maximum(-shortfalls, 0) if objective.squared else np.abs(shortfalls)
    order = distances.argsort()
    needed = (excess / costs[costs > 0][order].cumsum()) ** (0.5 if objective.squared else 1)
    return float(np.maximum(distances[order], needed).min(initial=np.inf))


def _objective(model: Any, y: Any, weights: Floats) -> Objective:
    rows = np.arange(len(weights))
    class_weights = None
    if hasattr(model, "classes_"):
        classes, targets = encode_labels(y, len(rows))
        if not np.array_equal(classes, model.classes_):
            raise ValueError("y does not have the classes that the model was trained on.")
        class_weights = _class_weights(model.class_weight, classes, targets, weights)
    else:
        targets = as_vector("y", np.ravel(y), len(rows))  # type: ignore[assignment]
    scaling = model.intercept_scaling * bool(model.fit_intercept)
    squared = model.loss.startswith("squared")
    return Objective.on(rows, targets, weights, class_weights, squared, getattr(model, "epsilon", 0.0), scaling)


def _class_weights(class_weight: Any, classes: np.ndarray, labels: Indices, weights: Floats) -> Floats:
    if class_weight == "balanced":
        return balancing_weights(labels, weights)
    return np.array([(class_weight or {}).get(label, 1.0) for label in classes.tolist()], float)
