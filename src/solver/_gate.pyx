"""The one way to the status "optimal". docs/certificate.md has the argument.

It takes nothing on trust from the search, except that each sum lies within its own error bound.
Every test is written so that a NaN fails it.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs

from fastsmo._engine._gram cimport size_of
from fastsmo._engine._problem cimport group_of, n_variables, own_part, point_of, shortfall
from fastsmo._engine._simd cimport Index


cdef bint is_optimal(const Problem *given, Sums sums, Gram gram, Claim claim) noexcept nogil:
    cdef Problem problem = given[0]
    cdef double[2] m = [-INFINITY, -INFINITY]  # by group: no true F that can rise is larger,
    cdef double[2] M = [INFINITY, INFINITY]    # and no true F that can fall is smaller
    cdef double missing, mass, own, F, error, drift = claim.drift
    cdef Index v, point
    cdef int group

    # Each group has its sum. What it misses by would bring the centre back into the sums.
    for group in range(problem.n_groups):
        missing = fabs(shortfall(&problem, group, &mass))
        if not missing <= claim.balance * mass:
            return False
        drift += missing * claim.offset
    if not problem.balanced:
        m[0] = M[0] = 0

    # Each variable is within its bounds, and its true F is within `error` of the one that we have.
    for v in range(n_variables(&problem)):
        point, group = point_of(&problem, v), group_of(&problem, v)
        own = own_part(&problem, point)
        F = problem.target[v] - own - sums.values[point]
        error = sums.errors[point] + 2 * DBL_EPSILON * (fabs(problem.target[v]) + 2 * fabs(own) + fabs(F))
        if drift != 0:
            error += drift * size_of(gram, problem.rows[point])
        if not (problem.lower[v] <= problem.beta[v] <= problem.upper[v] and fabs(F) + error < INFINITY):
            return False
        if (F + error > m[group]) & (problem.beta[v] < problem.upper[v]):
            m[group] = F + error
        if (F - error < M[group]) & (problem.beta[v] > problem.lower[v]):
            M[group] = F - error

    # No pair of variables could gain at a slope over tol, and no variable is that far on the wrong side of b.
    for group in range(problem.n_groups):
        if not m[group] - M[group] <= claim.tol:
            return False
        if not m[group] - claim.level[group] + claim.level_error <= claim.tol:
            return False
        if not claim.level[group] - M[group] + claim.level_error <= claim.tol:
            return False
    return True
