"""The quadratic program itself: a feasible point for it, and its optimality conditions."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, isnan


cdef double shortfall(const Problem *problem, int group) noexcept nogil:
    """The group's total minus its sum, by compensated summation (Neumaier 1974)."""
    cdef double total = problem.totals[group], lost = 0, term, updated
    cdef Index v
    for v in range(problem.n_points * problem.sides):
        if problem.beta[v] != 0 and group_of(problem, v) == group:
            term = -problem.beta[v]
            updated = total + term
            lost += (total - updated) + term if fabs(total) >= fabs(term) else (term - updated) + total
            total = updated
    return total + lost


cdef void make_feasible(Problem *problem) noexcept nogil:
    """Clip beta to its bounds, then restore each group's sum. The caller knows that this is possible.

    Free variables move first, then those that can move toward zero, then the rest, in order.
    """
    cdef Index v, count = problem.n_points * problem.sides
    cdef double *beta = problem.beta
    cdef double missing, moved, rounding, mass = 0
    cdef int group, sweep
    for v in range(count):
        beta[v] = min(max(beta[v], problem.lower[v]), problem.upper[v])
        mass += fabs(beta[v])
    for group in range(problem.n_groups):
        rounding = 4 * DBL_EPSILON * (mass + fabs(problem.totals[group]))
        for sweep in range(3):
            missing = shortfall(problem, group)
            for v in range(count):
                if fabs(missing) <= rounding:
                    break
                if group_of(problem, v) != group:
                    continue
                if sweep == 0 and not problem.lower[v] < beta[v] < problem.upper[v]:
                    continue
                if sweep == 1 and beta[v] * missing >= 0:
                    continue
                moved = min(max(beta[v] + missing, problem.lower[v]), problem.upper[v])
                missing -= moved - beta[v]
                beta[v] = moved


cdef void find_extremes(const Problem *problem, const Index *points, Index count, double *m, double *M) noexcept nogil:
    """By group: m, the largest F that can rise, and M, the smallest that can fall. NULL points are 0, 1, 2..."""
    cdef Index k, v
    cdef int side, group
    cdef double F
    m[0] = m[1] = -INFINITY
    M[0] = M[1] = INFINITY
    for side in range(problem.sides):
        for k in range(count):
            v = side * problem.n_points + (points[k] if points else k)
            group, F = group_of(problem, v), residual(problem, v)
            if (F > m[group]) & (problem.beta[v] < problem.upper[v]):
                m[group] = F
            if (F < M[group]) & (problem.beta[v] > problem.lower[v]):
                M[group] = F


cdef double find_level(const Problem *problem, int group, double m, double M) noexcept nogil:
    """The mean of F over the free variables or, with none, the middle of what m and M allow."""
    cdef Index v, free = 0
    cdef double total = 0
    for v in range(problem.n_points * problem.sides):
        if (problem.lower[v] < problem.beta[v]) & (problem.beta[v] < problem.upper[v]):
            if group_of(problem, v) == group:
                total += residual(problem, v) - M
                free += 1
    if free:
        return M + total / free
    if isfinite(m) and isfinite(M):
        return (m + M) / 2
    return m if isfinite(m) else M if isfinite(M) else 0


cdef void measure(const Problem *problem, Figures *figures) noexcept nogil:
    """Fill in the figures up to `gap`, from beta and sums. A level that is not NaN is kept."""
    cdef double m[2]
    cdef double M[2]
    cdef double beta, excess, room, missing
    cdef Index v
    cdef int group
    find_extremes(problem, NULL, problem.n_points, m, M)
    figures.violation = max(m[0] - M[0], m[1] - M[1])
    if figures.violation == -INFINITY:  # nothing can move
        figures.violation = 0
    figures.outward = figures.inward = figures.outside = figures.imbalance = 0
    figures.mass = figures.linear = figures.quadratic = figures.gap = 0
    for group in range(problem.n_groups):
        if isnan(figures.level[group]):
            figures.level[group] = find_level(problem, group, m[group], M[group])
        missing = shortfall(problem, group)
        figures.imbalance = max(figures.imbalance, fabs(missing))
        figures.gap += figures.level[group] * missing

    for v in range(problem.n_points * problem.sides):
        beta = problem.beta[v]
        excess = residual(problem, v) - figures.level[group_of(problem, v)]
        room = problem.upper[v] - beta if excess > 0 else beta - problem.lower[v]
        if beta == 0 and room == 0:
            continue
        if isfinite(room):
            figures.gap += fabs(excess) * room
        if room > 0 and beta * excess < 0:
            figures.inward = max(figures.inward, fabs(excess))
        elif room > 0:
            figures.outward = max(figures.outward, fabs(excess))
        figures.outside = max(figures.outside, beta - problem.upper[v], problem.lower[v] - beta)
        figures.mass += fabs(beta)
        figures.linear += beta * problem.target[v]
        figures.quadratic += beta * problem.sums[point_of(problem, v)]
    if not isfinite(figures.quadratic):  # comparisons pass over a NaN, so make sure that it shows
        figures.violation = INFINITY
