"""The quadratic program itself: a feasible point for it, and the figures that describe an answer."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite


cdef list view_problem(single, Problem *problem):
    """Point `problem` at a _training.problems.Problems of one, with no Cs, and at no beta. Returns what must live."""
    cdef const Index[::1] rows = single.rows
    cdef const double[::1] target = single.target, lower = single.lower, upper = single.upper, ridge = single.ridge
    cdef const unsigned char[::1] groups = single.group
    cdef int group
    problem[0] = Problem(rows.shape[0], single.sides, single.totals.shape[1], single.balanced, &rows[0], NULL,
                         &target[0], &lower[0], &upper[0], NULL, NULL, [0, 0])
    if ridge is not None:
        problem.ridge = &ridge[0]
    if groups is not None:
        problem.group = &groups[0]
    for group in range(problem.n_groups):
        problem.totals[group] = single.totals[0, group]
    return [single]


cdef double shortfall(const Problem *problem, int group, double *mass) noexcept nogil:
    """The group's total minus its sum, by compensated summation (Neumaier 1974). `mass` gets the terms' total size."""
    cdef double total = problem.totals[group], size = fabs(total), lost = 0, term, updated, back
    cdef Index v
    for v in range(n_variables(problem) if problem.balanced else 0):
        if problem.beta[v] != 0 and group_of(problem, v) == group:
            term = -problem.beta[v]
            updated = total + term
            back = updated - total
            lost += (total - (updated - back)) + (term - back)
            total = updated
            size = size + fabs(term)
    mass[0] = size
    return total + lost


cdef bint cancel_sides(Problem *problem) noexcept nogil:
    """Leave each point's net value in only one of its two variables, if they share a sum. True if any has changed."""
    cdef Index up, down
    cdef double both
    cdef bint changed = False
    for up in range(problem.n_points if problem.sides == 2 and problem.n_groups == 1 else 0):
        down = problem.n_points + up
        if problem.beta[up] > 0 > problem.beta[down]:
            both = net(problem, up)
            problem.beta[up] = max(both, 0)
            problem.beta[down] = min(both, 0)
            changed = True
    return changed


cdef void make_feasible(Problem *problem) noexcept nogil:
    """Clip beta to its bounds, then restore each group's sum. The caller knows that this is possible.

    Free variables move first, then those that can move toward zero, then the rest, in order.
    """
    cdef Index v
    cdef double *beta = problem.beta
    cdef double missing, moved, mass = 0
    cdef int group, sweep
    for v in range(n_variables(problem)):
        beta[v] = min(max(beta[v], problem.lower[v]), problem.upper[v])
    for group in range(problem.n_groups):
        for sweep in range(4):  # the last takes up the rounding of the others
            missing = shortfall(problem, group, &mass)
            if fabs(missing) <= 4 * DBL_EPSILON * mass:
                break
            for v in range(n_variables(problem)):
                if fabs(missing) <= 4 * DBL_EPSILON * mass:
                    break
                if group_of(problem, v) != group or (sweep == 0 and not is_free(problem, v)):
                    continue
                if sweep == 1 and beta[v] * missing >= 0:
                    continue
                moved = min(max(beta[v] + missing, problem.lower[v]), problem.upper[v])
                missing -= moved - beta[v]
                beta[v] = moved


cdef void find_extremes(const Problem *given, const double *sums, double *m, double *M) noexcept nogil:
    """By group: m, the largest F that can rise, and M, the smallest that can fall."""
    cdef Problem problem = given[0]
    cdef Index v
    cdef int group
    cdef double F
    m[0] = m[1] = -INFINITY
    M[0] = M[1] = INFINITY
    if not problem.balanced:  # as if a free variable with F = 0 took up the sum
        m[0] = M[0] = 0
    for v in range(n_variables(&problem)):
        group = group_of(&problem, v)
        F = residual(&problem, sums, v)
        if (F > m[group]) & (problem.beta[v] < problem.upper[v]):
            m[group] = F
        if (F < M[group]) & (problem.beta[v] > problem.lower[v]):
            M[group] = F


cdef double find_intercept(const Problem *problem, const double *sums, int group, double m, double M) noexcept nogil:
    """The mean of F over the free variables or, with none, the middle of what m and M allow."""
    cdef Index v, free = 0
    cdef double total = 0
    if not problem.balanced:
        return 0
    for v in range(n_variables(problem)):
        if is_free(problem, v) and group_of(problem, v) == group:
            total += residual(problem, sums, v) - M
            free += 1
    if free:
        return M + total / free
    if isfinite(m) and isfinite(M):
        return (m + M) / 2
    return m if isfinite(m) else M if isfinite(M) else 0


cdef void measure(const Problem *given, const double *sums, const double *intercepts, Figures *out) noexcept nogil:
    """Fill in the figures from `outward` to `gap`."""
    cdef Problem problem = given[0]
    cdef Figures figures = out[0]
    cdef double beta, excess, room, missing, mass, step
    cdef Index v, point
    cdef int group
    figures.outward = figures.inward = figures.outside = figures.imbalance = 0
    figures.mass = figures.linear = figures.quadratic = figures.gap = 0
    for group in range(problem.n_groups):
        missing = shortfall(&problem, group, &mass)
        figures.imbalance = max(figures.imbalance, fabs(missing))
        figures.gap += intercepts[group] * missing

    for v in range(n_variables(&problem)):
        beta = problem.beta[v]
        point = point_of(&problem, v)
        excess = residual(&problem, sums, v) - intercepts[group_of(&problem, v)]
        room = problem.upper[v] - beta if excess > 0 else beta - problem.lower[v]
        if beta == 0 and room == 0:
            continue
        if problem.ridge:
            step = min(fabs(excess) / problem.ridge[point], room)
            figures.gap += step * (fabs(excess) - problem.ridge[point] * step / 2)
        elif isfinite(room):
            figures.gap += fabs(excess) * room
        if room > 0 and beta * excess < 0:
            figures.inward = max(figures.inward, fabs(excess))
        elif room > 0:
            figures.outward = max(figures.outward, fabs(excess))
        figures.outside = max(figures.outside, beta - problem.upper[v], problem.lower[v] - beta)
        figures.mass += fabs(beta)
        figures.linear += beta * problem.target[v]
        figures.quadratic += beta * (sums[point] + own_part(&problem, point))
    if not isfinite(figures.quadratic):  # comparisons pass over a NaN, so make sure that it shows
        figures.violation = INFINITY
    out[0] = figures
