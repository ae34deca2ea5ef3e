from fastsmo._engine._gram cimport Gram
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index

# Writes row ids[k] of the matrix to out[k * n : (k + 1) * n]. Returns 0, or nonzero to stop the fit.
ctypedef int (*RowFunction)(void *context, const Index *ids, Index count, double *out) noexcept nogil


cdef class SuppliedGram(Gram):
    cdef RowFunction function
    cdef void *context
    cdef object owner       # keeps the context alive, if it is an object
    cdef Arena arena
    cdef double *row_tops   # the largest size in each row fetched so far; negative for the others
    cdef double *fetched    # room for `batch` rows

    cdef int connect(self, Index count, RowFunction function, void *context) except -1
    cdef bint fetch(self, const Index *ids, Index count) noexcept nogil
    cdef const double *row(self, const Index *ids, Index count, Index k) noexcept nogil
