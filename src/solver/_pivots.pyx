"""An active-set method for the subproblems on which SMO zigzags: large C, unscaled data, thin margins.

It keeps a basis of free variables whose F are all equal. Each step moves one more variable, and the
whole basis with it so that they stay equal, to the optimum along that line or to the first bound
(Cauwenberghs and Poggio 2001; Scheinberg 2006). The number of steps does not depend on the
conditioning. Each group's anchor absorbs the others' changes, which keeps the group's sum.
Everything here is float64.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, hypot, sqrt
from libc.string cimport memmove, memset

from fastsmo._engine._simd cimport simd
from fastsmo._engine._smo cimport CUT_SHORT, UNFINISHED

cdef Index NONE = -1


cdef class Pivoter:

    def __init__(self, Subproblem sub, Team team, Index positions, Index capacity):
        self.sub = sub
        self.team = team
        self.capacity = capacity
        self.arena = Arena()
        cdef Index longest = capacity + 3
        self.factor = self.arena.doubles(capacity * capacity)
        self.image = self.arena.doubles(positions)
        self.column = self.arena.doubles(longest)
        self.direction = self.arena.doubles(longest)
        self.members = self.arena.indices(longest)
        self.held = <unsigned char *>self.arena.take(positions, 1)

    cdef Outcome optimise(self, double goal, Index most_steps) noexcept nogil:
        """Pivot until the violation is at most the goal. SMO steps in when no pivot applies."""
        cdef Index entering, last_step = self.sub.steps + most_steps
        cdef Outcome outcome
        self.peak = 0
        self.restart()
        while self.sub.steps < last_step and not self.team.halted():
            entering = self.choose_entering(goal)
            if entering == NONE:
                outcome = self.sub.optimise(goal, 1)
                self.restart()
            else:
                outcome = self.move(entering)
            if outcome != UNFINISHED:
                return outcome
        return UNFINISHED

    cdef int group_at(self, Index position) noexcept nogil:
        return position >= self.sub.bounds[1]

    cdef void restart(self) noexcept nogil:
        """Empty the basis, and anchor each group at its variable furthest from a bound."""
        cdef Index k
        cdef double room, most_room
        cdef int group
        self.size = 0
        memset(self.held, 0, self.sub.size)
        for group in range(self.sub.n_groups):
            self.anchors[group] = NONE
            most_room = 0
            for k in range(self.sub.bounds[group], self.sub.bounds[group + 1]):
                room = min(self.sub.upper[k] - self.sub.beta[k], self.sub.beta[k] - self.sub.lower[k])
                if room > most_room:
                    self.anchors[group] = k
                    most_room = room
            if self.anchors[group] != NONE:
                self.held[self.anchors[group]] = True

    cdef Index choose_entering(self, double goal) noexcept nogil:
        """The variable whose F is furthest from its anchor's, in a direction in which it can move."""
        cdef const double *F = <double *>self.sub.F
        cdef const double *cannot_rise = <double *>self.sub.cannot_rise
        cdef const double *cannot_fall = <double *>self.sub.cannot_fall
        cdef double slope, anchor_F, steepest = goal / 2
        cdef Index k, entering = NONE
        cdef int group
        for group in range(self.sub.n_groups):
            if self.anchors[group] == NONE:
                continue
            anchor_F = F[self.anchors[group]]
            for k in range(self.sub.bounds[group], self.sub.bounds[group + 1]):
                slope = max(F[k] - anchor_F - cannot_rise[k], anchor_F - F[k] - cannot_fall[k])
                if slope > steepest and not self.held[k]:
                    steepest = slope
                    entering = k
        return entering

    cdef double coupling(self, Index a, Index b) noexcept nogil:
        """The second derivative for moving a and b, each against its anchor."""
        cdef Index anchor_a = self.anchors[self.group_at(a)], anchor_b = self.anchors[self.group_at(b)]
        cdef const double *own = <double *>self.sub.row(b)
        cdef const double *other = <double *>self.sub.row(anchor_b)
        return (own[a] - other[a]) - (own[anchor_a] - other[anchor_a])

    cdef Index find_direction(self, Index entering) noexcept nogil:
        """The line that raises `entering` by 1 and keeps the basis's F equal. Returns its length."""
        cdef Index k, c, m = self.size, count = m + 1
        cdef double *z = self.column
        cdef double *p = self.direction
        cdef const double *R
        cdef double solved
        cdef int group
        for k in range(m):
            z[k] = self.coupling(self.members[k], entering)
        for k in range(m):
            R = self.factor + k * self.capacity
            solved = z[k] = z[k] / R[k]
            for c in range(k + 1, m):
                z[c] -= solved * R[c]
        for k in reversed(range(m)):
            R = self.factor + k * self.capacity
            p[k] = -(z[k] + simd().dot(R + k + 1, p + k + 1, m - k - 1)) / R[k]

        self.members[m] = entering
        p[m] = 1
        for group in range(self.sub.n_groups):
            if self.anchors[group] != NONE:
                self.members[count] = self.anchors[group]
                p[count] = 0
                for k in range(m + 1):
                    if self.group_at(self.members[k]) == group:
                        p[count] -= p[k]
                count += 1
        return count

    cdef Outcome move(self, Index entering) noexcept nogil:
        """One exact line search, and the change of basis that it calls for."""
        cdef Index k, position, blocker = NONE, count = self.find_direction(entering)
        cdef double *F = <double *>self.sub.F
        cdef double *p = self.direction
        cdef double slope = 0, curvature = 0, floor = 1e-200, bound, room, nearest = INFINITY

        memset(self.image, 0, self.sub.size * sizeof(double))
        simd().float64.combine(self.sub.tile, self.sub.stride, self.members, p, count, 0, self.sub.size, self.image)
        # These come from K itself, so an error in the factor can slow a step but not spoil it.
        for k in range(count):
            position = self.members[k]
            slope += p[k] * F[position]
            curvature += p[k] * self.image[position]
            floor += 2 * DBL_EPSILON * p[k] * p[k] * fabs((<double *>self.sub.half_diagonal)[position])

        cdef double sign = 1 if slope > 0 else -1
        for k in range(count):
            position = self.members[k]
            bound = self.sub.upper[position] if sign * p[k] > 0 else self.sub.lower[position]
            room = fabs((bound - self.sub.beta[position]) / p[k])
            if room < nearest:
                nearest = room
                blocker = k
        cdef double step = fabs(slope) / max(curvature, floor)
        if not step > 0 or (nearest == 0 and blocker == self.size):
            return CUT_SHORT
        if step < nearest:
            blocker = NONE
        step = sign * min(step, nearest)

        for k in range(count):
            position = self.members[k]
            room = self.sub.beta[position] + step * p[k]
            if k == blocker:
                room = sign * p[k] * INFINITY
            self.sub.set_beta(position, min(max(room, self.sub.lower[position]), self.sub.upper[position]))
        for k in range(self.sub.size):
            F[k] -= step * self.image[k]
        self.sub.steps += 1

        if blocker == NONE:
            if curvature <= floor or self.size == self.capacity:
                return CUT_SHORT
            for k in range(self.size):
                self.factor[k * self.capacity + self.size] = self.column[k]
            self.factor[self.size * self.capacity + self.size] = sqrt(curvature)
            self.held[entering] = True
            self.size += 1
            self.peak = max(self.peak, self.size)
        elif blocker < self.size:
            self.remove(blocker)
        elif blocker > self.size:  # an anchor
            self.restart()
        return UNFINISHED

    cdef void remove(self, Index leaving) noexcept nogil:
        """Delete one column of R, and make it triangular again by Givens rotations."""
        cdef Index k, c, first, m = self.size - 1
        cdef double *upper
        cdef double *lower
        cdef double length, cosine, sine
        self.held[self.members[leaving]] = False
        memmove(self.members + leaving, self.members + leaving + 1, (m - leaving) * sizeof(Index))
        for k in range(m + 1):
            upper = self.factor + k * self.capacity
            first = max(leaving, k - 1)
            memmove(upper + first, upper + first + 1, (m - first) * sizeof(double))
        for k in range(leaving, m):
            upper = self.factor + k * self.capacity
            lower = upper + self.capacity
            length = hypot(upper[k], lower[k])
            cosine = upper[k] / length
            sine = lower[k] / length
            for c in range(k, m):
                upper[c], lower[c] = cosine * upper[c] + sine * lower[c], cosine * lower[c] - sine * upper[c]
        self.size = m
