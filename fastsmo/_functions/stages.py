"""The search of solve_qp, as one or more runs of the solver. They share one count of steps, and one limit on it."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Matrix
from fastsmo._engine._batch import STATUSES, solve_batch
from fastsmo._engine._gram import Gram, multiply
from fastsmo._functions.interior import interior_point
from fastsmo._training.endings import OPTIMAL
from fastsmo._training.problems import Problems
from fastsmo._training.tolerances import BULK, SAMPLED_ROWS, STAND_INS, regression_tol, scaled_tol

MAX_ITER = STATUSES.index("max_iter")
# Of the gradient's terms. Where they cancel at the optimum, the gradient is taken to be this large.
LEAST_SHARE = 1e-6


class Answer(NamedTuple):
    beta: Floats
    figures: Figures  # of one problem
    tol: float  # that it was judged by


def first_tol(problem: Problems, tol: float) -> float:
    """If β may be zero, only the targets move it, so their spread is the gradient's scale, as in a regression."""
    return regression_tol(tol, problem.target) if _may_be_zero(problem) else tol


def search(gram: Gram, problem: Problems, settings: Settings, sparse: Matrix | None = None) -> Answer:
    """It aims at tol × min(1, the gradient's scale). `sparse` is the Gram matrix's entries, if it has few."""
    first = replace(settings, tol=first_tol(problem, settings.tol))
    answer = _run(gram, problem, first) if sparse is None else _run_sparse(gram, sparse, problem, first)
    if _may_be_zero(problem):
        return answer
    variation = _variation(gram, problem, settings)
    while answer.figures["status"][0] == OPTIMAL:
        tol = _tol_at(answer, problem, variation, settings.tol)
        if tol >= answer.tol:
            break
        answer = _run(gram, problem.starting_from(answer.beta), replace(settings, tol=tol), answer)
    return answer


def _may_be_zero(problem: Problems) -> bool:
    return bool(problem.totals[0, 0] == 0 and problem.lower.max() <= 0 <= problem.upper.min())


def _variation(gram: Gram, problem: Problems, settings: Settings) -> float:
    """How much Kβ differs among the rows, for a β of unit mass. Under a wide kernel, it is far less than Kβ itself."""
    sample = np.ascontiguousarray(problem.rows[:: len(problem.rows) // SAMPLED_ROWS + 1])
    stand_ins = np.ascontiguousarray(sample[:: len(sample) // STAND_INS + 1])
    ridge = 0.0 if problem.ridge is None else problem.ridge.max()
    sums = multiply(gram, sample, stand_ins, np.ones(len(stand_ins)), settings.team())[0]
    return float(np.ptp(sums) + ridge) / len(stand_ins)


def _tol_at(answer: Answer, problem: Problems, variation: float, tol: float) -> float:
    """Where the constraints force β from zero, Kβ has a scale of its own, which only an answer can show.

    At a free variable, Kβ is the target less the intercept.
    """
    median = np.median(problem.target)
    spread = np.quantile(np.abs(problem.target - median), BULK)
    size = answer.figures["noise"][0] / np.finfo(float).eps
    forced = max(abs(answer.figures["intercept"][0, 0] - median), LEAST_SHARE * size)
    if variation:  # a sample can miss all of a sparse K
        forced = min(forced, variation * answer.figures["mass"][0])
    return scaled_tol(tol, max(spread, forced), 16 * size)


def _run_sparse(gram: Gram, K: Matrix, problem: Problems, settings: Settings) -> Answer:
    """From an interior-point start, unless SMO alone finishes in about the time that one would take."""
    method = interior_point(K, problem)
    if method is None:
        return _run(gram, problem, settings)
    trial = None
    if problem.start is not None or not method.is_cheap:
        trial = _run(gram, problem, replace(settings, max_iter=min(settings.max_iter, method.steps_worth)))
        if trial.figures["status"][0] != MAX_ITER or settings.max_iter <= method.steps_worth:
            return trial
        problem = problem.starting_from(trial.beta)
    return _run(gram, problem.starting_from(method.start(settings.deadline)), settings, trial)


def _run(gram: Gram, problem: Problems, settings: Settings, earlier: Answer | None = None) -> Answer:
    done = 0 if earlier is None else int(earlier.figures["steps"][0])
    callback = settings.callback

    def report(steps: int, violation: float, objective: float) -> Any:
        assert callback is not None
        return callback(done + steps, violation, objective)

    if done:
        settings = replace(settings, max_iter=max(settings.max_iter - done, 0), callback=callback and report)
    (beta,), (figures,), _ = solve_batch(gram, problem, settings, settings.team())
    if earlier is not None and math.isnan(figures["violation"][0]):  # time ran out before it had any figures
        earlier.figures["status"] = figures["status"]
        return earlier._replace(tol=settings.tol)
    figures["steps"] += done
    return Answer(beta, figures, settings.tol)
