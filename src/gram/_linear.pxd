from fastsmo._engine._features cimport FeatureGram
from fastsmo._engine._gram cimport Terms
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index


cdef class LinearGram(FeatureGram):
    cdef Arena arena
    cdef double *w             # all zero between calls
    cdef double *partial_ws    # rows are summed in parts, on several threads
    cdef Index most_parts
    cdef const double *centre  # borrowed from the rows, or NULL

    cdef double form_w(self, Terms terms) noexcept nogil
    cdef double form_extended_w(self, Terms terms) noexcept nogil
    cdef void clear_w(self, Terms terms) noexcept nogil
    cdef void project(self, const Index *rows, Index n_rows, const double *w, double constant,
                      double *out) noexcept nogil
