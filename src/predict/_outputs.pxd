from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index


cdef class Outputs:
    cdef Arena arena
    cdef readonly Index count
    cdef Index *starts    # output k has the entries from starts[k] to starts[k + 1]
    cdef Index *vectors   # by entry: the support vector
    cdef double *weights  # by entry

    cdef void clear(self) noexcept nogil
    cdef void add(self, const double *coef, Index first, Index last) noexcept nogil
    cdef void finish_output(self) noexcept nogil
    cdef void add_pairs(self, const double *coef, Index stride, const Index *ends, Index n_classes) noexcept nogil
