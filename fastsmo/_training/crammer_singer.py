"""LinearSVC(multi_class="crammer_singer"): ½‖W‖² + C Σ cost × max over classes k of ([k ≠ y] + f_k − f_y).

Block coordinate descent on the dual goes first. Where that is slow, Newton's method takes over; see multipliers.py.
"""

from dataclasses import replace

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats
from fastsmo._engine._runtime import clock
from fastsmo._engine._simplex import descend_rows, project_rows
from fastsmo._kernels.data import FeatureData
from fastsmo._training.claims import model_weights, used_columns
from fastsmo._training.endings import OPTIMAL
from fastsmo._training.joint import JointAnswer, JointProblem
from fastsmo._training.linear import Objective, Planes, train_linear
from fastsmo._training.multipliers import FACTORED, solve_by_multipliers

DESCENT_GOAL = 0.7  # of tol: the last sweep's later steps move the rows that it has passed
IDLE_PASSES, IDLE_PASSES_IF_WIDE = 15, 150  # that do not halve the violation; Newton's steps cost more on wide rows
DESCENT_SHARE = 0.5  # of max_iter: the rest is kept for Newton's method


def train_crammer_singer(
    data: FeatureData,
    objective: Objective,
    Cs: Floats,
    settings: Settings,
    start: Floats | None = None,
    keep_duals: bool = False,
) -> list[Planes]:
    """As train_linear. The classes make one problem, so the figures have one entry."""
    if objective.n_outputs == 1:
        return _as_hinge(data, objective, Cs, settings, start, keep_duals)
    assert objective.class_weights is not None
    X = used_columns(data)
    labels = np.ascontiguousarray(objective.targets, np.intp)
    costs = objective.weights * objective.class_weights[labels]
    duals = np.zeros((objective.n_outputs, len(labels))) if start is None else start
    path = []
    for C in Cs.tolist():
        problem = JointProblem(X, objective.rows, labels, C * costs, objective.n_outputs, objective.scaling)
        answer = _solve(problem, np.ascontiguousarray(C * duals.T), data.rows.norms[objective.rows], settings)
        duals = answer.beta.T / C
        coef = model_weights(answer.w, data)
        intercept = objective.scaling * answer.w[:, -1]
        path.append(Planes(coef, intercept, answer.figures, duals if keep_duals else None, settings.tol))
    return path


def _as_hinge(
    data: FeatureData, objective: Objective, Cs: Floats, settings: Settings, start: Floats | None, keep_duals: bool
) -> list[Planes]:
    """Two classes' planes are ∓w/2, so the objective is half of that of w under the hinge loss at 2C."""
    path = train_linear(data, replace(objective, squared=False), 2 * Cs, settings, start, keep_duals)
    for planes in path:
        for name in ("primal", "linear", "quadratic", "gap"):
            planes.figures[name] /= 2
    return path


def _solve(problem: JointProblem, beta: Floats, norms: Floats, settings: Settings) -> JointAnswer:
    project_rows(beta, problem.labels, problem.costs)
    w = problem.weights_of(beta, None, settings)[0]
    if not beta[np.arange(len(beta)), problem.labels].sum() >= np.square(w).sum() / 2:  # a start worse than none
        beta[:] = w[:] = 0

    goal = DESCENT_GOAL * settings.tol
    passes = 0
    allowed = DESCENT_SHARE * settings.max_rounds
    rows = problem.X, problem.rows, problem.labels, problem.costs, norms, problem.scaling
    patience = IDLE_PASSES if w.size <= FACTORED else IDLE_PASSES_IF_WIDE
    while True:
        passes += descend_rows(*rows, beta, w, goal, allowed - passes, patience, settings.deadline, settings.team())
        answer = problem.judge(w, beta, None, settings)
        # Go on only if the descent met its goal, and the gate wants a little more.
        if answer.is_optimal or not settings.tol < answer.figures["violation"][0] < 8 * goal:
            break
        if passes + 1 > allowed or clock() >= settings.deadline:
            break
        goal /= 2

    if answer.figures["status"][0] != OPTIMAL:
        answer = solve_by_multipliers(problem, answer, replace(settings, max_rounds=settings.max_rounds - passes))
    answer.figures["rounds"] += passes
    return answer
