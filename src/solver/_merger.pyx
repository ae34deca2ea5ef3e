"""Equal rows with equal targets are one variable with their summed bounds, while the search lasts."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs

from fastsmo._engine._bounds cimport ErrorBound
from fastsmo._engine._double_double cimport EXTENDED_EPSILON, add_term, dd_of
from fastsmo._engine._gram cimport size_of
from fastsmo._engine._problem cimport group_of, n_variables
from fastsmo._engine._sums cimport set_sum, sum_at

cdef int MOST_TARGETS = 8  # that are tried for one row, so that many targets on equal rows cost no more than few


cdef inline bint are_alike(const Problem *problem, Index a, Index b) noexcept nogil:
    """Each model's bounds are a weight times (0, 1) or (-1, 0), and its two sides' targets go together."""
    if problem.target[a] != problem.target[b] or group_of(problem, a) != group_of(problem, b):
        return False
    return (problem.upper[a] > 0) == (problem.upper[b] > 0)


cdef class Merger:

    def __init__(self, Gram gram, Index most_points, int sides):
        cdef Index k, variables = most_points * sides
        self.gram = gram
        arena = self.arena = Arena()
        self.merged.rows = arena.indices(most_points)
        self.merged.target = arena.doubles(variables)
        self.merged.lower, self.merged.upper = arena.doubles(variables), arena.doubles(variables)
        self.merged.beta = arena.doubles(variables)
        self.groups = <unsigned char *>arena.take(variables, 1)
        self.merged_into = arena.indices(most_points)
        self.latest = arena.indices(gram.count)
        self.previous = arena.indices(most_points)
        self.first = arena.indices(most_points)
        self.members = arena.indices(most_points)
        self.left = <DoubleDouble *>arena.take(variables, sizeof(DoubleDouble))
        for k in range(gram.count):
            self.latest[k] = -1

    cdef bint merge(self, const Problem *problem) noexcept nogil:
        """Make `merged`, with the points in order of first appearance. False if none are equal."""
        cdef Problem *merged = &self.merged
        cdef Index point, original, found, v, target, count = 0
        cdef int side, tried
        for point in range(problem.n_points):
            original = self.gram.duplicates[problem.rows[point]]
            found = self.latest[original]
            tried = 0
            while found >= 0 and not are_alike(problem, point, self.first[found]):
                tried += 1
                found = self.previous[found] if tried < MOST_TARGETS else -1
            if found < 0:
                found = count
                count = count + 1
                self.previous[found] = self.latest[original]
                self.first[found] = point
                self.members[found] = 0
                self.latest[original] = found
                (<Index *>merged.rows)[found] = problem.rows[point]
            self.merged_into[point] = found
            self.members[found] += 1
        for found in range(count):
            self.latest[self.gram.duplicates[merged.rows[found]]] = -1
        if count == problem.n_points:
            return False

        merged.n_points = count
        merged.sides = problem.sides
        merged.n_groups = problem.n_groups
        merged.balanced = problem.balanced
        merged.totals = problem.totals
        merged.group = self.groups if problem.group else NULL
        for side in range(problem.sides):
            for found in range(count):
                v = side * problem.n_points + self.first[found]
                target = side * count + found
                (<double *>merged.target)[target] = problem.target[v]
                self.groups[target] = group_of(problem, v)
        self.add_up(problem, problem.lower, <double *>merged.lower)
        self.add_up(problem, problem.upper, <double *>merged.upper)
        self.add_up(problem, problem.beta, merged.beta)
        return True

    cdef void add_up(self, const Problem *problem, const double *values, double *totals) noexcept nogil:
        """By merged variable. Equal terms round the same way each time, so float64 sums would unbalance the classes."""
        cdef Index point, v, count = self.merged.n_points
        cdef int side
        for v in range(problem.sides * count):
            self.left[v] = dd_of(0)
        for side in range(problem.sides):
            for point in range(problem.n_points):
                v = side * count + self.merged_into[point]
                add_term(self.left + v, dd_of(values[side * problem.n_points + point]))
        for v in range(problem.sides * count):
            totals[v] = self.left[v].high

    cdef double spread(self, const Problem *merged, Sums merged_sums, Problem *problem, Sums sums) noexcept nogil:
        """Share each merged variable among its members, filling them in order to keep the support small.

        Returns the sum of the sizes of the terms that rounding has changed.
        """
        cdef Index point, v, source, found
        cdef double whole, drift = 0
        cdef int side
        for source in range(n_variables(merged)):
            self.left[source] = dd_of(merged.beta[source])
        for side in range(problem.sides):
            for point in range(problem.n_points):
                v = side * problem.n_points + point
                source = side * merged.n_points + self.merged_into[point]
                whole = merged.beta[source]
                if whole == 0:
                    problem.beta[v] = 0
                    continue
                if whole == merged.upper[source] or whole == merged.lower[source]:
                    problem.beta[v] = problem.upper[v] if whole > 0 else problem.lower[v]
                else:
                    problem.beta[v] = share_of(self.left[source].high, whole, problem.lower[v], problem.upper[v])
                add_term(self.left + source, dd_of(-problem.beta[v]))

        # The members' sum can miss the merged value by rounding, and the sums' bounds must cover that.
        for found in range(merged.n_points):
            for side in range(problem.sides):
                source = side * merged.n_points + found
                if merged.beta[source] != 0:
                    whole = EXTENDED_EPSILON
                    if problem.sides == 2 and merged.beta[found] * merged.beta[merged.n_points + found] != 0:
                        whole += DBL_EPSILON  # each member's two sides are then added, and rounded
                    whole = fabs(self.left[source].high) + whole * fabs(merged.beta[source])
                    drift += whole * size_of(self.gram, merged.rows[found])
        for point in range(problem.n_points):
            set_sum(sums, point, sum_at(merged_sums, self.merged_into[point]))
        sums.widen(self.gram, NULL, problem.rows, problem.n_points, ErrorBound(drift, 0))
        return drift


cdef inline double share_of(double left, double whole, double lower, double upper) noexcept nogil:
    """As much of what is left as fits. Amounts within rounding of a bound go on it."""
    cdef double rounding = 4 * DBL_EPSILON * fabs(whole)
    if left == whole and lower < left < upper:
        return left
    if fabs(left) <= rounding:
        return 0
    return upper if left >= upper - rounding else lower if left <= lower + rounding else left
