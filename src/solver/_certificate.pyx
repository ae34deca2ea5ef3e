"""Makes the violation a float64 figure, by recomputing only the sums that could affect it.

Every sum carries a bound on its error, its slop. A variable at a bound, whose F stays on the right
side of m and M however that error falls, needs no more work. docs/certificate.md has the argument.
"""

from fastsmo._engine._iterate cimport CAN_FALL, CAN_RISE, FREE
from fastsmo._engine._problem cimport Problem, find_extremes, group_of, net
from fastsmo._engine._simd cimport Index

# A sum that was recomputed, and has since had only small float64 updates, counts as exact.
cdef double NEGLIGIBLE = 1e-7  # of tol


cdef Index list_doubtful(Iterate iterate, double tol, Scope scope, double reach) noexcept nogil:
    """List the inexact points that lie within their slop, plus `reach`, of mattering."""
    cdef const Problem *problem = &iterate.problem
    cdef double m[2]
    cdef double M[2]
    cdef double F, doubt
    cdef Index v, point, count = 0
    cdef int side, group
    cdef bint matters
    find_extremes(problem, NULL, problem.n_points, m, M)
    if scope == WRONG_SIDE:
        for group in range(problem.n_groups):
            m[group], M[group] = min(m[group], M[group]), max(m[group], M[group])
    for point in range(problem.n_points):
        doubt, matters = iterate.slop[point] + reach, scope == EVERYTHING
        for side in range(problem.sides):
            v = side * problem.n_points + point
            F, group = problem.target[v] - problem.sums[point], group_of(problem, v)
            matters |= iterate.freedom[v] == FREE
            matters |= (iterate.freedom[v] == CAN_RISE) & (not F + doubt < m[group])
            matters |= (iterate.freedom[v] == CAN_FALL) & (not F - doubt > M[group])
        iterate.points[count] = point
        count += matters & (not iterate.slop[point] <= NEGLIGIBLE * tol)
    return count


cdef double certify(Iterate iterate, double tol, Scope scope) noexcept nogil:
    """The true violation of the whole problem, in which no point sleeps."""
    cdef double m[2]
    cdef double M[2]
    iterate.settle()
    # Recomputing moves m and M a little, so look again until nothing is left in doubt.
    cdef Index count = list_doubtful(iterate, tol, scope, tol)
    while count and not iterate.gram.team.halted():
        iterate.refresh(iterate.points, count)
        count = list_doubtful(iterate, tol, scope, 0)
    find_extremes(&iterate.problem, NULL, iterate.problem.n_points, m, M)
    return max(m[0] - M[0], m[1] - M[1])


cdef void refresh_active(Iterate iterate, double tol) noexcept nogil:
    """Make every active sum exact."""
    cdef Index k, count = 0
    iterate.settle()
    for k in range(iterate.n_active):
        iterate.points[count] = iterate.active[k]
        count += not iterate.slop[iterate.active[k]] <= NEGLIGIBLE * tol
    iterate.refresh(iterate.points, count)


cdef bint support_is_exact(Iterate iterate, double tol) noexcept nogil:
    """Whether the sums give beta' K beta in float64."""
    cdef Index point
    for point in range(iterate.problem.n_points):
        if iterate.slop[point] > NEGLIGIBLE * tol and net(&iterate.problem, point) != 0:
            return False
    return True
