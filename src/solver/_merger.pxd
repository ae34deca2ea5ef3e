from fastsmo._engine._double_double cimport DoubleDouble
from fastsmo._engine._gram cimport Gram
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index
from fastsmo._engine._sums cimport Sums


cdef class Merger:
    cdef Gram gram
    cdef Arena arena
    cdef Problem merged
    cdef unsigned char *groups  # by merged variable
    cdef Index *merged_into  # by point of the caller's problem
    cdef Index *latest       # by Gram row: the latest merged point that duplicates that row; -1 between calls
    cdef Index *previous     # by merged point: the one before it that duplicates the same row, or -1
    cdef Index *first        # by merged point: its first point in the caller's problem
    cdef Index *members      # by merged point
    cdef DoubleDouble *left  # by merged variable: what remains to be shared out

    cdef bint merge(self, const Problem *problem) noexcept nogil
    cdef void add_up(self, const Problem *problem, const double *values, double *totals) noexcept nogil
    cdef double spread(self, const Problem *merged, Sums merged_sums, Problem *problem, Sums sums) noexcept nogil
