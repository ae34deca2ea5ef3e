"""The sums K @ x during splitting, which carry no error bounds.

The last rounds need float64, but by then most points are shrunk, and a product covers only the rest. Unshrinking goes
through the iterate, whose sums do carry bounds. So the solver takes up the answer with no product of its own.
"""

cimport cython
from libc.string cimport memcpy, memset

from fastsmo._engine._gram cimport new_terms, size_of
from fastsmo._engine._policy cimport policy
from fastsmo._engine._simd cimport simd


@cython.final
cdef class SplitSums:

    def __init__(self, Iterate iterate, Index most_points):
        self.iterate = iterate
        self.gram = iterate.gram
        self.arena = Arena()
        self.terms = new_terms(self.arena, most_points)
        self.values = self.arena.doubles(most_points)
        self.changes = self.arena.doubles(most_points)
        self.shrunk = <unsigned char *>self.arena.take(most_points, 1)
        self.points = self.arena.indices(most_points)
        self.rows = self.arena.indices(most_points)
        self.products = self.arena.doubles(most_points)

    cdef void load(self, double rough_power) noexcept nogil:
        """From the iterate, none of whose points may be shrunk."""
        self.n_points = self.n_active = self.iterate.problem.n_points
        self.rough_power = rough_power
        memcpy(self.values, self.iterate.sums.values, self.n_points * sizeof(double))
        memset(self.changes, 0, self.n_points * sizeof(double))
        memset(self.shrunk, 0, self.n_points)

    cdef void note(self, Index point, double change) noexcept nogil:
        self.changes[point] += change

    cdef void list_terms(self, const double *weights, int sides) noexcept nogil:
        cdef const Index *rows = self.iterate.problem.rows
        cdef Index point, count = 0
        for point in range(self.n_points):
            self.terms.ids[count] = rows[point]
            self.terms.weights[count] = weights[point] + (weights[self.n_points + point] if sides == 2 else 0)
            count += self.terms.weights[count] != 0
        self.terms.count = count

    cdef void add_terms(self, const Ops *ops, double *out) noexcept nogil:
        """To the active points' entries."""
        cdef Index k
        if not self.terms.count:
            return
        if self.n_active == self.n_points:
            self.gram.apply(ops, self.iterate.problem.rows, self.n_points, self.terms, out)
            return
        memset(self.products, 0, self.n_active * sizeof(double))
        self.gram.apply(ops, self.rows, self.n_active, self.terms, self.products)
        for k in range(self.n_active):
            out[self.points[k]] += self.products[k]

    cdef void add_changes(self, const Ops *ops, double *out) noexcept nogil:
        """Write what the sums would be after the changes, and forget those."""
        self.list_terms(self.changes, 1)
        memset(self.changes, 0, self.n_points * sizeof(double))
        memcpy(out, self.values, self.n_points * sizeof(double))
        self.add_terms(ops, out)

    cdef void update(self, const double *x, double allowed_power) noexcept nogil:
        """Add the changes that led to x: in float32 if rough_power stays within its limit, and else in float64."""
        cdef const Ops *ops = simd().float64
        cdef double power = 0
        cdef Index k
        self.list_terms(self.changes, 1)
        memset(self.changes, 0, self.n_points * sizeof(double))
        for k in range(self.terms.count):
            power += (self.terms.weights[k] * size_of(self.gram, self.terms.ids[k])) ** 2
        if self.rough_power > allowed_power:
            if self.n_active == self.n_points:
                self.unshrink(x)
                return
            self.list_terms(x, self.iterate.problem.sides)
            memset(self.values, 0, self.n_points * sizeof(double))
            self.rough_power = 0
        elif self.gram.has_single and not self.gram.float64_updates and self.rough_power + power <= allowed_power:
            ops = simd().float32
            self.rough_power += power
        self.add_terms(ops, self.values)

    cdef void scale(self, double factor) noexcept nogil:
        cdef Index point
        self.rough_power *= factor * factor
        for point in range(self.n_points):
            self.values[point] *= factor

    cdef void shrink(self, const double *slacks, double least) noexcept nogil:
        """Set aside the points with over this much slack, if they are enough of the active ones."""
        cdef Index point, count = 0
        for point in range(self.n_points):
            count += not (self.shrunk[point] or slacks[point] > least)
        if count >= (1 - policy.shrink_share) * self.n_active or count > policy.most_active * self.n_points:
            return
        self.n_active = 0
        for point in range(self.n_points):
            self.shrunk[point] |= slacks[point] > least
            self.points[self.n_active] = point
            self.rows[self.n_active] = self.iterate.problem.rows[point]
            self.n_active += not self.shrunk[point]

    cdef void unshrink(self, const double *x) noexcept nogil:
        """Make every sum that of x, in float64."""
        self.iterate.follow(x)
        self.load(0)
