"""Puts optimality conditions whose sums were found elsewhere before the gate."""

import numpy as np

from fastsmo._engine._gate cimport Claim, is_optimal
from fastsmo._engine._problem cimport OPTIMAL, STALLED, Figures, Problem, find_extremes, measure, view_problem
from fastsmo._engine._simd cimport Index
from fastsmo._engine._sums cimport Sums


def judge_sums(single, beta, const double[::1] values, const double[::1] errors, double mismatch, double tol,
               Figures[::1] out):
    """Fill out[0], up to `gap`, and give it the status optimal or stalled.

    Args:
        single: One problem with no Cs and no fixed sum.
        values, errors: By point: its sum, and a bound on that sum's error.
        mismatch: See _gate.Claim.
    """
    cdef Problem problem
    cdef Claim claim = Claim(tol, [0, 0], 0, 0, False, 0, mismatch)
    cdef double[::1] variables = np.array(beta, np.float64)
    cdef Sums sums = Sums(values.shape[0])
    cdef double[2] m, M
    cdef Index point
    _alive = view_problem(single, &problem)
    if problem.balanced or not problem.n_points == values.shape[0] == errors.shape[0] == variables.shape[0]:
        raise ValueError("The problem must have no fixed sum, and one variable, sum and error for each point.")
    problem.beta = &variables[0]
    for point in range(problem.n_points):
        sums.values[point], sums.errors[point] = values[point], errors[point]
    find_extremes(&problem, sums.values, m, M)
    out[0].violation = m[0] - M[0]
    measure(&problem, sums.values, claim.intercept, &out[0])
    out[0].status = OPTIMAL if is_optimal(&problem, sums, None, claim) else STALLED
