from libc.stdint cimport uint64_t

from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Matrix


cdef class Rows:
    cdef Matrix matrix
    cdef Arena arena
    cdef object source             # keeps the caller's arrays alive
    cdef const double *dense       # the caller's values while they are being made sparse
    cdef uint64_t *hashes          # one a row, for training rows only
    cdef readonly Index count
    cdef readonly object centre    # what was subtracted from every row, or None
    cdef readonly object norms     # squared distances from the centre
    cdef readonly bint sparse
    cdef Index longest_row         # the one with the most entries
    cdef readonly double mean_entries, largest_norm

    cdef void count_entries(self, Index row) noexcept nogil
    cdef void copy_entries(self, Index row) noexcept nogil
    cdef void measure(self, Index row) noexcept nogil
    cdef bint equal(self, Index a, Index b) noexcept nogil
