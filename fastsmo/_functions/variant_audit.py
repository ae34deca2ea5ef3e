"""audit() for a LinearSVC with the l1 penalty, or with Crammer and Singer's loss. Its objective is judged."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix, as_vector, as_weights, number, require_finite
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._runtime import Team
from fastsmo._functions.judging import judging_settings
from fastsmo._functions.linear_audit import ROUNDING, TIGHTER, _objective
from fastsmo._model.planes import as_planes, linear_outputs
from fastsmo._training.crammer_singer import train_crammer_singer
from fastsmo._training.l1 import train_l1
from fastsmo._training.linear import Objective, linear_data
from fastsmo._training.report import CONDITIONS, KKTReport, from_columns, objectives_of


def is_variant(model: Any) -> bool:
    return getattr(model, "multi_class", "ovr") == "crammer_singer" or getattr(model, "penalty", "l2") == "l1"


def audit_variant(model: Any, X: Any, y: Any, sample_weight: Any, tol: float) -> KKTReport:
    """`violation` is the least KKT violation that could leave the model's objective as far above the optimum."""
    if not hasattr(model, "coef_"):
        raise ValueError(f"audit needs a fitted SVM, but this {type(model).__name__} has no coef_.")
    if y is None:
        raise ValueError("audit needs y for a classifier or a regressor.")
    X = as_matrix(X)
    C = number("C", model.C, 0)
    coef = as_planes(model.coef_)
    objective = _objective(model, y, as_weights(sample_weight, X.shape[0]))
    if coef.shape != (shape := (objective.n_outputs, X.shape[1])):
        raise ValueError(f"coef_ has shape {coef.shape}, but X and y call for {shape}. Is X the training data?")
    require_finite("coef_", coef)
    intercept = as_vector("intercept_", np.ravel(model.intercept_) + np.zeros(shape[0]), shape[0])
    if intercept.any() and not objective.scaling:
        raise ValueError("intercept_ is not zero, though fit_intercept is False.")

    joint = model.multi_class == "crammer_singer"
    tight = replace(judging_settings(TIGHTER * tol), max_rounds=sys.maxsize)
    (best,) = (train_crammer_singer if joint else train_l1)(linear_data(X, tight), objective, np.array([C]), tight)
    known = objectives_of(best.figures, best.figures["quadratic"])
    # The optimum is known to lie between our fit's two objectives. Only a certified fit earns the benefit of the doubt.
    optimum = np.where(best.figures["status"], known["dual_objective"], known["primal_objective"])
    outputs = linear_outputs(X, coef, intercept, Team(tight.threads))[:, objective.rows]
    if joint:
        primal, violation = _judge_joint(objective, C, _penalties(objective, coef, intercept, 2), outputs, optimum)
    else:
        sizes = _penalties(objective, coef, intercept, 1), _penalties(objective, best.coef, best.intercept, 1)
        primal, violation = _judge_l1(objective, C, *sizes, outputs, optimum)
    columns = dict.fromkeys(CONDITIONS, np.zeros(len(primal))) | {"ok": violation <= tol, "violation": violation}
    columns |= known | {"primal_objective": primal, "duality_gap": primal - known["dual_objective"]}
    return from_columns(tol, columns, None if joint else model.classes_, against_rest=True)


def _penalties(objective: Objective, coef: Matrix, intercept: Floats, power: int) -> Floats:
    """By plane: the sum of its weights' sizes to this power, the intercept's included."""
    terms = abs(coef).power(power) if sp.issparse(coef) else np.abs(coef) ** power
    return np.asarray(terms.sum(axis=1)).ravel() + np.abs(intercept / (objective.scaling or 1)) ** power


def _judge_l1(
    objective: Objective, C: float, sizes: Floats, best_sizes: Floats, outputs: Floats, optimum: Floats
) -> tuple[Floats, Floats]:
    """A violation v allows an excess of v times the distance to the best weights, which is at most their two sizes."""
    primal = sizes.copy()
    for k, fitted in enumerate(outputs):
        targets, costs = objective.terms(k)
        primal[k] += C * costs @ objective.losses(targets, fitted) ** 2
    excess = np.maximum((1 - ROUNDING) * primal - optimum, 0)
    return primal, np.divide(excess, sizes + best_sizes, out=np.zeros(len(excess)), where=sizes + best_sizes > 0)


def _judge_joint(
    objective: Objective, C: float, squares: Floats, outputs: Floats, optimum: Floats
) -> tuple[Floats, Floats]:
    """Only a row whose two worst classes are within v of each other adds to the gap, by at most its cost × v."""
    assert objective.class_weights is not None
    if len(outputs) == 1:  # the two classes' planes are ∓w/2
        outputs = outputs * [[-0.5], [0.5]]
        squares = squares / 2
    labels = objective.targets
    points = np.arange(outputs.shape[1])
    costs = C * objective.weights * objective.class_weights[labels]
    shortfalls = 1 + outputs - outputs[labels, points]
    shortfalls[labels, points] = 0
    second, worst = np.partition(shortfalls, -2, axis=0)[-2:]
    primal = np.array([squares.sum() / 2 + costs @ worst])
    excess = (1 - ROUNDING) * primal[0] - optimum[0]
    if excess <= 0:
        return primal, np.zeros(1)
    distances = (worst - second)[costs > 0]
    order = distances.argsort()
    return primal, np.maximum(distances[order], excess / costs[costs > 0][order].cumsum()).min(keepdims=True)
