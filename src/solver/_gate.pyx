"""The one way to the status "optimal". docs/certificate.md has the argument.

It takes nothing on trust from the search, except that each sum lies within its own error bound.
Every test is written so that a NaN fails it.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from fastsmo._engine._gram cimport size_of
from fastsmo._engine._problem cimport group_of, n_variables, net, own_part, point_of, shortfall
from fastsmo._engine._simd cimport Index


cdef double UNIT = 0.51 * DBL_EPSILON  # one rounding, with room for terms of second order
cdef double MISMATCH_SHARE = 1e-6      # of tol * sum |beta|: what a held w may add to the duality gap


cdef double drift_of(const Problem *problem, Gram gram) noexcept nogil:
    """Times a row's size: how far its sum may move when beta is multiplied by a number. Products with 1 are exact."""
    cdef double mass = 0
    cdef Index v
    for v in range(n_variables(problem)):
        if problem.beta[v] != 0 and fabs(problem.beta[v]) != 1:
            mass += fabs(problem.beta[v]) * size_of(gram, problem.rows[point_of(problem, v)])
    return UNIT * mass


cdef bint is_optimal(const Problem *given, Sums sums, Gram gram, Claim claim) noexcept nogil:
    cdef Problem problem = given[0]
    cdef double[2] m = [-INFINITY, -INFINITY]  # by group: no true F - b that can rise is larger,
    cdef double[2] M = [INFINITY, INFINITY]    # and none that can fall is smaller
    cdef double missing, mass, own, start, F, error, drift = drift_of(&problem, gram) if claim.rounded_later else 0
    cdef double whole_mass = 0
    cdef double intercept_error = claim.intercept_error + drift * claim.offset
    cdef Index v, point
    cdef int group

    # Each group has its sum. What it misses by would bring the centre back into the sums.
    for group in range(problem.n_groups):
        missing = fabs(shortfall(&problem, group, &mass))
        if problem.sides == 2 and problem.n_groups == 1:  # a model holds only each point's net value
            mass = fabs(problem.totals[0])
            for point in range(problem.n_points):
                mass += fabs(net(&problem, point))
        if not missing <= claim.balance * mass:
            return False
        drift += missing * claim.offset
    if not problem.balanced:
        m[0] = M[0] = 0

    # Each variable is within its bounds, and its true F - b is within `error` of the one that we have.
    for v in range(n_variables(&problem)):
        point = point_of(&problem, v)
        group = group_of(&problem, v)
        own = own_part(&problem, point)
        start = problem.target[v] - claim.intercept[group]
        F = start - sums.values[point] - own
        error = sums.errors[point] + UNIT * (fabs(start) + 8 * fabs(own) + 4 * fabs(F))
        if problem.sides == 2:  # the target is y plus or minus epsilon, rounded
            error += UNIT * fabs(problem.target[v])
        if drift != 0:
            error += drift * size_of(gram, problem.rows[point])
        if not (problem.lower[v] <= problem.beta[v] <= problem.upper[v] and fabs(F) + error < INFINITY):
            return False
        if (F + error > m[group]) & (problem.beta[v] < problem.upper[v]):
            m[group] = F + error
        if (F - error < M[group]) & (problem.beta[v] > problem.lower[v]):
            M[group] = F - error
        whole_mass += fabs(problem.beta[v])

    # A w that the model holds adds half of its squared distance from X' beta to the duality gap.
    if not claim.mismatch <= sqrt(2 * MISMATCH_SHARE * claim.tol * whole_mass):
        return False

    # No pair of variables could gain at a slope over tol, and no variable is that far on the wrong side of b.
    for group in range(problem.n_groups):
        if not m[group] - M[group] <= claim.tol:
            return False
        if not (m[group] + intercept_error <= claim.tol and intercept_error - M[group] <= claim.tol):
            return False
    return True
