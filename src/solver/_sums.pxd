from fastsmo._engine._bounds cimport Bounded, ErrorBound
from fastsmo._engine._gram cimport Gram
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index


cdef class Sums:
    cdef Arena arena
    cdef double *values  # by point
    cdef double *errors  # by point: a bound on its value's error

    cdef void start_from_zero(self, Index count) noexcept nogil
    cdef void scale(self, Index count, double factor) noexcept nogil
    cdef void widen(self, Gram gram, const Index *points, const Index *rows, Index count,
                    ErrorBound bound) noexcept nogil


cdef inline Bounded sum_at(Sums sums, Index point) noexcept nogil:
    return Bounded(sums.values[point], sums.errors[point])


cdef inline void set_sum(Sums sums, Index point, Bounded sum) noexcept nogil:
    sums.values[point], sums.errors[point] = sum.value, sum.error


cdef inline double mean_sum(Sums sums, Index count) noexcept nogil:
    cdef double total = 0
    cdef Index point
    for point in range(count):
        total += sums.values[point]
    return total / count
