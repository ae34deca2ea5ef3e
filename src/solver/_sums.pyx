"""The sums K @ beta, each with a bound on its error.

A sum and its bound are one value: whatever scales, copies or replaces the one does the same to the other.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.string cimport memset

from fastsmo._engine._gram cimport error_at


cdef struct Widening:
    void *gram
    const Index *points
    const Index *rows
    double *errors
    ErrorBound bound


cdef void widen_points(void *context, Index first, Index last) noexcept nogil:
    cdef Widening job = (<Widening *>context)[0]
    cdef Index k
    for k in range(first, last):
        job.errors[job.points[k] if job.points else k] += error_at(<Gram>job.gram, job.bound, job.rows[k])


cdef class Sums:

    def __init__(self, Index most_points):
        self.arena = Arena()
        self.values, self.errors = self.arena.doubles(most_points), self.arena.doubles(most_points)

    cdef void start_from_zero(self, Index count) noexcept nogil:
        """The sums of beta = 0, which are the only exact ones."""
        memset(self.values, 0, count * sizeof(double))
        memset(self.errors, 0, count * sizeof(double))

    cdef void scale(self, Index count, double factor) noexcept nogil:
        cdef Index k
        for k in range(count):
            self.values[k] *= factor
            self.errors[k] = self.errors[k] * fabs(factor) + DBL_EPSILON * fabs(self.values[k])

    cdef void widen(self, Gram gram, const Index *points, const Index *rows, Index count,
                    ErrorBound bound) noexcept nogil:
        """Widen the bounds of these points, whose Gram rows are `rows`. NULL points are 0, 1, 2..."""
        cdef Widening job = Widening(<void *>gram, points, rows, self.errors, bound)
        if bound.fixed != 0 or bound.per_share != 0:
            gram.team.split(widen_points, &job, count, 4, 8)
