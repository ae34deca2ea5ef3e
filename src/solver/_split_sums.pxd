cimport cython

from fastsmo._engine._gram cimport Gram, Terms
from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops


@cython.final
cdef class SplitSums:
    cdef Iterate iterate
    cdef Gram gram
    cdef Arena arena
    cdef Index n_points
    cdef double rough_power  # the sum of (change * size)^2 over the changes that were added in float32
    cdef Terms terms

    # By point.
    cdef double *values      # K @ x
    cdef double *changes     # of x, which the sums have yet to see; all zero between rounds
    cdef unsigned char *shrunk

    # The active points, while any is shrunk.
    cdef Index n_active
    cdef Index *points
    cdef Index *rows
    cdef double *products

    cdef void load(self, double rough_power) noexcept nogil
    cdef void note(self, Index point, double change) noexcept nogil
    cdef void list_terms(self, const double *weights, int sides) noexcept nogil
    cdef void add_terms(self, const Ops *ops, double *out) noexcept nogil
    cdef void add_changes(self, const Ops *ops, double *out) noexcept nogil
    cdef void update(self, const double *x, double allowed_power) noexcept nogil
    cdef void scale(self, double factor) noexcept nogil
    cdef void shrink(self, const double *slacks, double least) noexcept nogil
    cdef void unshrink(self, const double *x) noexcept nogil
