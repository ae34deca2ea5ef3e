"""Sequential minimal optimisation: choose two variables, solve for them exactly, repeat.

The variables are signed, beta_i = alpha_i y_i, and each lies between its own bounds. With

    F_i = y_i - sum_j beta_j K_ij,

raising beta_i and lowering beta_j by t keeps their sum and improves the dual objective by

    t (F_i - F_j) - t^2 (K_ii + K_jj - 2 K_ij) / 2.

So beta is optimal when no i that can rise has a larger F than a j that can fall. This module works
on a subproblem of up to about 1,500 variables, whose tile of K is in memory. _working_set.pyx chooses
those variables, and _solver.pyx repeats the two until the whole problem is solved.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs

from fastsmo._engine._policy cimport policy
from fastsmo._engine._simd cimport Partner, is_float64, read, skip, write

# If the violation grows this much in one call, K is indefinite and beta may be running away.
cdef double RUNAWAY_GROWTH = 1e3
# Negative curvature past this share of the diagonal is more than rounding, even in float32 input.
cdef double CLEARLY_NEGATIVE = 1e-5


cdef inline double least_curvature(const Ops *ops, double diagonal) noexcept nogil:
    """Below this, curvature is rounding error or negative, and this stands in for it."""
    return 4 * ops.epsilon * fabs(diagonal) + (1e-200 if is_float64(ops) else 1e-30)


@cython.final
cdef class Subproblem:

    def __init__(self, Index capacity):
        arena = self.arena = Arena()
        self.beta = arena.doubles(capacity)
        self.lower = arena.doubles(capacity)
        self.upper = arena.doubles(capacity)
        self.F = arena.doubles(capacity)
        self.half_diagonal = arena.doubles(capacity)
        self.cannot_rise = arena.doubles(capacity)
        self.cannot_fall = arena.doubles(capacity)
        self.tile = arena.doubles(capacity * capacity)

    cdef Outcome optimise(self, double goal, Index most_steps) noexcept nogil:
        """Take steps until the violation is at most the goal."""
        cdef Pair pair = Pair(0, 0)
        self.update_residuals(pair, 0, 0)
        cdef double violation = self.select_pair(&pair), ceiling = RUNAWAY_GROWTH * violation
        cdef Index last_step = self.steps + most_steps, last_exact = self.steps + self.size
        while violation > goal:
            if self.steps == last_step:
                return UNFINISHED
            if violation > ceiling or not self.take_step(pair, 1 if self.steps < last_exact else policy.overshoot):
                return CUT_SHORT
            violation = self.select_pair(&pair)
        return REACHED

    cdef double select_pair(self, Pair *pair) noexcept nogil:
        """Second-order selection (Fan, Chen and Lin 2005). Returns the violation, m - M.

        i has the largest F among the variables that can rise. j is the variable that can fall whose
        unclipped step would gain most: the largest (F_i - F_j)^2 / (K_ii + K_jj - 2 K_ij).
        Both come from one group, so that each group keeps its sum.
        """
        cdef const Ops *ops = self.ops
        cdef double violation = -INFINITY, best_gain = -INFINITY, half_K_ii
        cdef Index i, first
        cdef Partner partner
        cdef int group
        for group in range(self.n_groups):
            i = self.top[group]
            first = self.bounds[group]
            if self.beta[i] >= self.upper[i]:
                continue
            half_K_ii = read(ops, self.half_diagonal, i)
            partner = ops.find_partner(
                skip(ops, self.F, first), read(ops, self.F, i), skip(ops, self.row(i), first),
                skip(ops, self.half_diagonal, first), half_K_ii, least_curvature(ops, 2 * half_K_ii),
                skip(ops, self.cannot_fall, first), self.bounds[group + 1] - first)
            violation = max(violation, partner.violation)
            if partner.gain > best_gain:
                best_gain = partner.gain
                pair.i = i
                pair.j = first + partner.position
        return violation

    cdef bint take_step(self, Pair pair, double factor) noexcept nogil:
        """The analytic two-variable update, clipped to the bounds. False if the caller should stop."""
        cdef const Ops *ops = self.ops
        cdef Index i = pair.i, j = pair.j
        cdef double old_i = self.beta[i], old_j = self.beta[j]

        cdef double slope = read(ops, self.F, i) - read(ops, self.F, j)
        cdef double diagonal = 2 * (read(ops, self.half_diagonal, i) + read(ops, self.half_diagonal, j))
        cdef double curvature = diagonal - 2 * read(ops, self.row(i), j)
        cdef double floor = least_curvature(ops, diagonal / 2)
        cdef double room_i = self.upper[i] - old_i, room_j = old_j - self.lower[j]
        cdef double step = min(factor * slope / max(curvature, floor), room_i, room_j)
        if not step > 0:
            return False

        # A variable that comes within rounding of its bound lands on it exactly.
        cdef double reach = step * (1 + 4 * DBL_EPSILON)
        self.set_beta(i, self.upper[i] if room_i <= reach else old_i + step)
        self.set_beta(j, self.lower[j] if room_j <= reach else old_j - step)
        self.update_residuals(pair, self.beta[i] - old_i, self.beta[j] - old_j)
        self.steps += 1

        self.curved_down |= curvature < -CLEARLY_NEGATIVE * fabs(diagonal)
        if curvature <= floor and room_i == room_j == INFINITY:
            return False
        return self.beta[i] != old_i or self.beta[j] != old_j

    cdef void update_residuals(self, Pair pair, double step_i, double step_j) noexcept nogil:
        """F -= step_i K_i + step_j K_j. The same pass finds each group's next i."""
        cdef const Ops *ops = self.ops
        cdef Index first
        cdef int group
        for group in range(self.n_groups):
            first = self.bounds[group]
            self.top[group] = first + ops.update_and_find_top(
                skip(ops, self.F, first), skip(ops, self.row(pair.i), first), step_i,
                skip(ops, self.row(pair.j), first), step_j, skip(ops, self.cannot_rise, first),
                self.bounds[group + 1] - first)

    cdef void load(self, Index position, double beta, double lower, double upper, double F,
                   double diagonal) noexcept nogil:
        self.lower[position], self.upper[position] = lower, upper
        self.set_beta(position, beta)
        write(self.ops, self.F, position, F)
        write(self.ops, self.half_diagonal, position, diagonal / 2)

    cdef void set_beta(self, Index position, double value) noexcept nogil:
        self.beta[position] = value
        write(self.ops, self.cannot_rise, position, self.ops.closed * (value >= self.upper[position]))
        write(self.ops, self.cannot_fall, position, self.ops.closed * (value <= self.lower[position]))

    cdef void *row(self, Index position) noexcept nogil:
        return skip(self.ops, self.tile, position * self.stride)
