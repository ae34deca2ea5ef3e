"""audit() for a LinearSVC or LinearSVR, ours or scikit-learn's. It has weights and no α, so its objective is judged."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix, as_vector, as_weights, encode_labels, number
from fastsmo._checks.typing import Floats, Indices
from fastsmo._functions.judging import judging_settings
from fastsmo._model.predictors import apply_planes
from fastsmo._training.linear import Objective, balancing_weights, linear_data, train_linear
from fastsmo._training.report import CONDITIONS, KKTReport, from_columns

TIGHTER = 1e-3  # the lower bound comes from a fit of our own, to this share of tol


def is_linear_model(model: Any) -> bool:
    return hasattr(model, "intercept_scaling") and hasattr(model, "loss")


def audit_linear(model: Any, X: Any, y: Any, sample_weight: Any, tol: float) -> KKTReport:
    """`violation` is the least KKT violation that could leave the model's objective as far above the optimum."""
    if getattr(model, "penalty", "l2") != "l2" or getattr(model, "multi_class", "ovr") != "ovr":
        raise ValueError("audit takes a LinearSVC only with penalty='l2' and multi_class='ovr'.")
    if not hasattr(model, "coef_"):
        raise ValueError(f"This {type(model).__name__} is not fitted yet.")
    X, C, settings = as_matrix(X), number("C", model.C, 0), judging_settings(tol)
    coef = np.atleast_2d(model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_).astype(np.float64)
    if X.shape[1] != coef.shape[1]:
        raise ValueError(f"X has {X.shape[1]} features, but the model was trained on {coef.shape[1]}.")
    objective, intercept = _objective(model, y, as_weights(sample_weight, X.shape[0])), np.zeros(len(coef))
    intercept += model.intercept_
    outputs = apply_planes(X, coef, settings.team())[:, objective.rows] + intercept[:, None]

    tight = replace(settings, tol=TIGHTER * settings.tol)
    (best,) = train_linear(linear_data(X, settings), objective, np.array([C]), tight)
    dual = best.figures["linear"] - best.figures["quadratic"] / 2
    primal, costs = np.square(coef).sum(axis=1) / 2, np.empty(len(coef))
    if objective.scaling:
        primal += np.square(intercept / objective.scaling) / 2
    for k, fitted in enumerate(outputs):
        targets, weights = objective.terms(k)
        primal[k] += C * weights @ objective.losses(targets, fitted) ** (1 + objective.squared)
        costs[k] = C * weights.sum()
    # A violation of v adds at most cost × v to the gap for each row, or cost × v² if the loss is squared.
    violation = (np.maximum(primal - dual, 0) / costs) ** (0.5 if objective.squared else 1)
    columns = dict.fromkeys(CONDITIONS, np.zeros(len(coef))) | {"ok": violation <= settings.tol, "violation": violation}
    columns |= {"primal_objective": primal, "dual_objective": dual, "duality_gap": primal - dual}
    return from_columns(settings.tol, columns, getattr(model, "classes_", None), against_rest=True)


def _objective(model: Any, y: Any, weights: Floats) -> Objective:
    rows, class_weights = np.arange(len(weights)), None
    if hasattr(model, "classes_"):
        classes, targets = encode_labels(y, len(rows))
        if not np.array_equal(classes, model.classes_):
            raise ValueError("y does not have the classes that the model was trained on.")
        class_weights = _class_weights(model.class_weight, classes, targets, weights)
    else:
        targets = as_vector("y", y, len(rows))  # type: ignore[assignment]
    scaling, squared = model.intercept_scaling * bool(model.fit_intercept), model.loss.startswith("squared")
    return Objective.on(rows, targets, weights, class_weights, squared, getattr(model, "epsilon", 0.0), scaling)


def _class_weights(class_weight: Any, classes: np.ndarray, labels: Indices, weights: Floats) -> Floats:
    if class_weight == "balanced":
        return balancing_weights(labels, weights)
    return np.array([(class_weight or {}).get(label, 1.0) for label in classes.tolist()], float)
