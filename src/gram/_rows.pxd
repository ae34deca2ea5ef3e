from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Matrix


cdef list view_matrix(X, Matrix *matrix)


cdef class Rows:
    cdef Matrix matrix             # as the vector code streams it
    cdef Matrix given              # as it came, with no centre
    cdef Arena arena
    cdef list views                # keep the caller's arrays alive
    cdef int overlap
    cdef const double *centre_values  # of dense rows, or NULL
    cdef double *probe             # by feature of a slab; equal rows have equal products with it
    cdef double *products
    cdef readonly Index count
    cdef readonly object centre    # what was subtracted from every row, or None
    cdef readonly object norms     # each row's overlap with itself, seen from the centre
    cdef readonly bint sparse
    cdef Index longest_row         # the one with the most entries
    cdef readonly double mean_entries
    cdef readonly double largest_norm  # NaN if any is
    cdef readonly double least_norm    # of those that are not zero

    cdef void count_entries(self, Index row) noexcept nogil
    cdef void copy_entries(self, Index row) noexcept nogil
    cdef void measure(self, Index row) noexcept nogil
    cdef void round_row(self, Index row) noexcept nogil
    cdef bint equal(self, Index a, Index b) noexcept nogil
