"""Makes an answer's sums precise enough for the gate, by recomputing only those that could matter.

A variable at a bound, whose F stays on the right side of m and M however its error falls, needs no more work.
This screening only saves time. If it missed a sum, the gate would refuse the answer.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, isnan
from libc.string cimport memset

from fastsmo._engine._gate cimport drift_of, is_optimal
from fastsmo._engine._gram cimport error_at
from fastsmo._engine._policy cimport policy
from fastsmo._engine._problem cimport Problem, find_extremes, find_intercept, group_of, measure, net, residual
from fastsmo._engine._simd cimport simd
from fastsmo._engine._sums cimport mean_sum, set_sum


cdef class Certificate:

    def __init__(self, Iterate iterate, Index most_points, Demands demands):
        self.iterate = iterate
        self.demands = demands
        arena = self.arena = Arena()
        self.recomputed = <unsigned char *>arena.take(most_points, 1)
        self.points = arena.indices(most_points)
        self.rows = arena.indices(most_points)
        self.values = arena.doubles(most_points)
        self.extended = <Bounded *>arena.take(most_points, sizeof(Bounded))
        self.given_intercept[0] = self.given_intercept[1] = NAN

    cdef bint attempt(self, bint extended) noexcept nogil:
        """Whether the iterate is optimal. No point may be shrunk."""
        self.refine_sums()
        if extended:
            self.refine(True)
        if self.iterate.gram.team.failed() or self.iterate.gram.overdue:
            return False
        self.state_claim()
        return is_optimal(&self.iterate.problem, self.iterate.sums, self.iterate.gram, self.claim)

    cdef void prepare(self) noexcept nogil:
        """Bring the error bounds, the support and `fresh` up to date."""
        self.iterate.settle()
        self.iterate.list_support()
        self.fresh = self.iterate.gram.fresh_error(self.iterate.support)

    cdef void refine_sums(self) noexcept nogil:
        """Make every sum that could matter a float64 one. No point may be shrunk."""
        self.prepare()
        self.refine(False)

    cdef void refine(self, bint extended) noexcept nogil:
        memset(self.recomputed, 0, self.iterate.problem.n_points)
        # Recomputing moves m and M a little, so look again until nothing is left to recompute.
        cdef Index count = self.list_to_recompute(extended, self.demands.tol)
        while count and not self.iterate.gram.gives_up():
            self.recompute(count, extended)
            count = self.list_to_recompute(extended, 0)

    cdef bint is_float64(self, Index point) noexcept nogil:
        """Whether float64 could do little better."""
        cdef double error = self.iterate.sums.errors[point]
        if error <= policy.negligible * self.demands.tol:
            return True
        return error <= 2 * error_at(self.iterate.gram, self.fresh, self.iterate.problem.rows[point])

    cdef Index list_to_recompute(self, bint extended, double reach) noexcept nogil:
        """List the points that lie within their error, plus `reach`, of the range from M to m."""
        cdef Problem problem = self.iterate.problem
        cdef const double *sums = self.iterate.sums.values
        cdef const double *errors = self.iterate.sums.errors
        cdef double[2] low, high
        cdef double F, error, largest = 0
        cdef Index v, point, count = 0
        cdef int side, group
        cdef bint matters
        find_extremes(&problem, sums, self.m, self.M)
        for group in range(2):
            low[group], high[group] = min(self.m[group], self.M[group]), max(self.m[group], self.M[group])
        for point in range(problem.n_points):
            error = errors[point] + reach
            matters = False
            for side in range(problem.sides):
                v = side * problem.n_points + point
                F = residual(&problem, sums, v)
                group = group_of(&problem, v)
                matters |= (problem.beta[v] < problem.upper[v]) & (not F + error < low[group])
                matters |= (problem.beta[v] > problem.lower[v]) & (not F - error > high[group])
            if matters:
                largest = max(largest, errors[point])
            elif extended or not (self.demands.float64_support and net(&problem, point) != 0):
                continue
            if self.recomputed[point]:
                continue
            if not (errors[point] <= policy.negligible * self.demands.tol if extended else self.is_float64(point)):
                self.points[count] = point
                count += 1
        self.largest_error = largest
        return count

    cdef void recompute(self, Index count, bint extended) noexcept nogil:
        """The listed sums, from beta. They are active, with no pending error."""
        cdef Index k, point
        cdef ErrorBound bound = ErrorBound(0, 0)
        cdef Bounded sum
        for k in range(count):
            self.rows[k] = self.iterate.problem.rows[self.points[k]]
            self.values[k] = 0
        if extended:
            self.iterate.gram.extend(self.rows, count, self.iterate.support, self.extended)
        else:
            bound = self.iterate.gram.apply(simd().float64, self.rows, count, self.iterate.support, self.values)
        if self.iterate.gram.team.failed() or self.iterate.gram.overdue:
            return
        for k in range(count):
            point = self.points[k]
            self.recomputed[self.points[k]] = True
            if extended:
                sum = self.extended[k]
            else:
                sum = Bounded(self.values[k], error_at(self.iterate.gram, bound, self.rows[k]))
            set_sum(self.iterate.sums, point, sum)
            self.iterate.values[self.iterate.place[point]] = sum.value

    cdef void recompute_active(self) noexcept nogil:
        """Make every active sum a float64 one."""
        cdef Index k, count = 0
        self.prepare()
        for k in range(self.iterate.n_active):
            self.points[count] = self.iterate.points[k]
            count += not self.is_float64(self.points[count])
        if count:
            self.recompute(count, False)

    cdef void state_claim(self) noexcept nogil:
        """Choose each group's intercept, and bound what the model will lose in holding the answer."""
        cdef const Problem *problem = &self.iterate.problem
        cdef double tol = self.demands.tol, scale = self.iterate.mass * self.iterate.gram.largest
        cdef double b, room, farthest = 0, held = 0
        cdef Bounded shift = self.iterate.gram.centring_shift(self.iterate.support, policy.negligible * tol)
        # The model's b is rounded when it loses the shift, when two intercepts are averaged, and when it is scaled.
        cdef int group, roundings = (shift.value != 0) + (problem.n_groups == 2) + self.demands.rounded_later
        self.violation = max(self.m[0] - self.M[0], self.m[1] - self.M[1])
        if self.violation == -INFINITY:  # nothing can move
            self.violation = 0
        if self.demands.rounded_later:
            self.largest_error += drift_of(problem, self.iterate.gram) * self.iterate.gram.largest
        for group in range(problem.n_groups):
            b = self.given_intercept[group] + shift.value
            if isnan(b):
                b = find_intercept(problem, self.iterate.sums.values, group, self.m[group], self.M[group])
                room = (tol - self.violation - self.largest_error) / 2 - DBL_EPSILON * fabs(b)
                if self.demands.intercept_above and room > 0:  # by far more than a prediction's rounding
                    b = max(b, self.m[group] + min(room, 1e-11 * scale + 4 * self.largest_error + 1e-300))
            self.claim.intercept[group] = b
            farthest = max(farthest, fabs(b))
            held = max(held, fabs(b - shift.value) + self.demands.foreign * fabs(b))
        self.shift = shift.value
        self.largest_error = self.largest_error + DBL_EPSILON / 2 * farthest
        self.claim.intercept_error = shift.error + 0.51 * DBL_EPSILON * roundings * held
        self.claim.tol = tol
        self.claim.balance = self.demands.balance
        self.claim.rounded_later = self.demands.rounded_later
        self.claim.offset = 0 if self.demands.foreign else self.iterate.gram.centre_length

    cdef void describe(self, Figures *figures) noexcept nogil:
        """The figures of the latest attempt, up to `gap`."""
        cdef const Problem *problem = &self.iterate.problem
        cdef Index point
        cdef int group
        figures.violation = self.violation
        figures.shift = self.shift
        measure(problem, self.iterate.sums.values, self.claim.intercept, figures)
        for group in range(problem.n_groups):
            figures.intercept[group] = self.claim.intercept[group] - self.shift
        for point in range(problem.n_points):
            if net(problem, point) != 0 and figures.quadratic == figures.quadratic and not self.is_float64(point):
                figures.quadratic = NAN
        figures.mean_fit = mean_sum(self.iterate.sums, problem.n_points)
        figures.mean_fit += (self.claim.intercept[0] + self.claim.intercept[problem.n_groups - 1]) / 2
        if self.iterate.gram.overdue:
            figures.violation = figures.outward = figures.inward = figures.quadratic = figures.gap = NAN
            figures.intercept[0] = figures.intercept[1] = figures.mean_fit = NAN
            figures.shift = self.iterate.gram.centring_shift(self.iterate.support, INFINITY).value
