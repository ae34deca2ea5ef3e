"""Puts a linear model that holds its own w before the gate. docs/certificate.md has the argument.

A column of size 1e9 needs X' beta to 18 digits more than w has, so w cannot be derived from a float64 beta.
Here F comes from w itself, and beta is only the witness that w is optimal. It is held as a pair of doubles.
"""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, isnan, nextafter, sqrt

from fastsmo._engine._gate cimport Claim, is_optimal
from fastsmo._engine._problem cimport (
    OPTIMAL, STALLED, Figures, Problem, find_extremes, find_intercept, group_of, measure, n_variables, net, own_part,
    point_of, view_problem,
)
from fastsmo._engine._rows cimport view_matrix
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index, Matrix, value_at
from fastsmo._engine._sums cimport Sums, mean_sum

cdef double UNIT = 0.51 * DBL_EPSILON  # one rounding, with room for terms of second order
cdef Index ROWS_BETWEEN_POLLS = 256


# A sum as a pair of doubles. Only the additions to `low` round, and UNIT * rounded bounds what they lose.
cdef struct Pair:
    double high, low, rounded


cdef inline double leading_half(double value) noexcept nogil:
    """Products of two such halves are exact (Dekker 1971)."""
    cdef double scaled = 134217729.0 * value
    return scaled - (scaled - value)


cdef inline void add_product(Pair *sum, double high, double leading, double low, double x) noexcept nogil:
    """sum += (high + low) * x, where `leading` is high's leading half."""
    cdef double x_leading = leading_half(x), product = high * x, small = low * x
    cdef double lost = (((leading * x_leading - product) + leading * (x - x_leading) + (high - leading) * x_leading)
                        + (high - leading) * (x - x_leading))
    cdef double updated = sum.high + product, back = updated - sum.high
    cdef double dropped = (sum.high - (updated - back)) + (product - back)
    sum.high = updated
    sum.low += (lost + small) + dropped
    sum.rounded += fabs(sum.low) + 3 * (fabs(lost) + fabs(small) + fabs(dropped))


cdef void add_rows(const Matrix *X, const Index *rows, const double *high, const double *low, Index count,
                   Pair *sums, Team team) noexcept nogil:
    cdef Index k, entry, row
    cdef double leading
    for k in range(count):
        if k % ROWS_BETWEEN_POLLS == 0 and team.halted():
            return
        if high[k] == 0 and low[k] == 0:
            continue
        row = rows[k]
        leading = leading_half(high[k])
        if X.starts:
            for entry in range(X.starts[row], X.starts[row + 1]):
                add_product(sums + X.columns[entry], high[k], leading, low[k], value_at(X, entry))
        else:
            for entry in range(X.width):
                add_product(sums + entry, high[k], leading, low[k], value_at(X, row * X.width + entry))


def mismatch(X, const Index[::1] rows, const double[::1] high, const double[::1] low, w, Team team):
    """w - X[rows].T @ (high + low), and a bound on each entry's error."""
    cdef Matrix matrix
    _alive = view_matrix(X, &matrix)
    pairs = np.zeros((matrix.width, 3))
    pairs[:, 0] = -w
    cdef double[:, ::1] sums = pairs
    with nogil:
        add_rows(&matrix, &rows[0], &high[0], &low[0], rows.shape[0], <Pair *>&sums[0, 0], team)
    team.finish()
    values = -(pairs[:, 0] + pairs[:, 1])
    return values, UNIT * (pairs[:, 2] + np.abs(values))


cdef struct Outputs:
    const Matrix *X
    const Index *rows
    const double *w
    double constant
    double *values
    double *errors


cdef void find_outputs(void *context, Index first, Index last) noexcept nogil:
    """The bound has room for one more rounding of w and the constant, which a nu-SVC divides by its margin."""
    cdef Outputs job = (<Outputs *>context)[0]
    cdef const Matrix *X = job.X
    cdef double total, size, term
    cdef Index point, entry, start, end
    for point in range(first, last):
        start = X.starts[job.rows[point]] if X.starts else job.rows[point] * X.width
        end = X.starts[job.rows[point] + 1] if X.starts else start + X.width
        total = job.constant
        size = fabs(total)
        for entry in range(start, end):
            term = value_at(X, entry) * job.w[X.columns[entry] if X.starts else entry - start]
            total += term
            size += 2 * fabs(term) + fabs(total)
        job.values[point] = total
        job.errors[point] = UNIT * size


cdef double loss_of(const Problem *problem, const double *outputs, const double *intercepts) noexcept nogil:
    """The primal objective, less the penalty on w. Infinite bounds are left out, unless there is a ridge."""
    cdef double excess, bound, loss = intercepts[0] * problem.totals[0] + intercepts[1] * problem.totals[1]
    cdef Index v, point
    for v in range(n_variables(problem)):
        point = point_of(problem, v)
        excess = (problem.target[v] - intercepts[group_of(problem, v)]) - outputs[point]
        bound = problem.upper[v] if excess > 0 else problem.lower[v]
        if problem.ridge and bound != 0:
            loss += excess * excess / (2 * problem.ridge[point])
        elif isfinite(bound):
            loss += bound * excess
    return loss


def judge_plane(X, single, const double[::1] high, const double[::1] low, const double[::1] w, double scaling,
                const double[::1] intercepts, double tol, Figures[::1] out, Team team):
    """Fill out[0] with the figures of w, and of high + low as its witness. The status is optimal or stalled.

    Args:
        single: One problem with no Cs.
        scaling: The value of the feature whose weight is a penalised intercept; 0 for none.
        intercepts: By group, b; or NaN to choose it. With no fixed sum, the penalised intercept.
    """
    cdef Matrix matrix
    cdef Problem problem
    cdef Claim claim = Claim(tol, [0, 0], 0, single.balance, False, 0, 0)
    cdef double[::1] beta = np.array(high)
    cdef Sums sums = Sums(len(single.rows))
    cdef Figures *figures = &out[0]
    cdef Pair[2] totals = [Pair(0, 0, 0), Pair(0, 0, 0)]
    cdef double[2] m, M
    cdef double constant = 0 if single.balanced else intercepts[0], missing = 0
    cdef Index v
    cdef int group
    _alive = view_matrix(X, &matrix) + view_problem(single, &problem)
    problem.beta = &beta[0]
    for group in range(problem.n_groups):
        totals[group].high = -problem.totals[group]

    cdef Outputs outputs = Outputs(&matrix, problem.rows, &w[0], constant, sums.values, sums.errors)
    cdef double row_cost = 20 + 4.0 * (X.nnz / X.shape[0] if matrix.starts else matrix.width)
    with nogil:
        team.split(find_outputs, &outputs, problem.n_points, row_cost, 8)
        for v in range(n_variables(&problem)):
            add_product(&totals[group_of(&problem, v)], high[v], leading_half(high[v]), low[v], 1)
            if low[v] != 0 and (high[v] == problem.lower[v] or high[v] == problem.upper[v]):  # the pair is off it
                beta[v] = nextafter(high[v], INFINITY if low[v] > 0 else -INFINITY)
    team.finish()

    # The penalised intercept is one more weight. Restoring a fixed sum moves X' beta by a row times the miss.
    differences, errors = mismatch(X, np.tile(single.rows, problem.sides), high, low, np.asarray(w), team)
    weights = np.asarray(w)
    for group in range(problem.n_groups):
        missing += fabs(totals[group].high + totals[group].low) + UNIT * totals[group].rounded
    if scaling:
        implied = scaling * (totals[0].high + totals[0].low)
        weights = np.append(weights, constant / scaling)
        differences = np.append(differences, constant / scaling - implied)
        errors = np.append(errors, UNIT * (scaling * totals[0].rounded + 4 * fabs(implied)))
    with np.errstate(over="ignore", invalid="ignore"):
        claim.mismatch = 1.001 * np.linalg.norm(np.abs(differences) + errors)
        penalty = weights @ weights / 2
        quadratic = np.square(weights - differences).sum()
    if problem.balanced and missing:
        values = X.data if matrix.starts else X
        claim.mismatch += missing * sqrt(matrix.width) * max(values.max(initial=0), -values.min(initial=0))

    find_extremes(&problem, sums.values, m, M)
    for group in range(problem.n_groups if problem.balanced else 0):
        claim.intercept[group] = intercepts[group]
        if isnan(intercepts[group]):
            claim.intercept[group] = find_intercept(&problem, sums.values, group, m[group], M[group])
        claim.intercept_error += 2 * UNIT * fabs(claim.intercept[group])
    figures.violation = max(m[0] - M[0], m[1] - M[1])
    if figures.violation == -INFINITY:  # nothing can move
        figures.violation = 0
    measure(&problem, sums.values, claim.intercept, figures)
    figures.status = OPTIMAL if is_optimal(&problem, sums, None, claim) else STALLED
    figures.intercept = claim.intercept
    figures.plane = 1
    figures.shift = figures.shift_noise = 0
    figures.mean_fit = mean_sum(sums, problem.n_points)
    figures.mean_fit += (claim.intercept[0] + claim.intercept[problem.n_groups - 1]) / 2
    figures.imbalance = max(figures.imbalance, np.abs(differences).max())
    figures.primal = penalty + loss_of(&problem, sums.values, claim.intercept)
    figures.quadratic = quadratic
    figures.noise = 0
    for v in range(problem.n_points):
        figures.quadratic += net(&problem, v) * own_part(&problem, v)
        figures.noise = max(figures.noise, sums.errors[v] / 4 + UNIT * fabs(problem.target[v]))
    for group in range(problem.n_groups if problem.balanced else 0):  # or a missed sum could inflate the dual
        figures.linear -= claim.intercept[group] * (totals[group].high + totals[group].low)
    figures.gap = figures.primal - (figures.linear - figures.quadratic / 2)
