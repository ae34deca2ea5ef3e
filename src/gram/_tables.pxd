from fastsmo._engine._features cimport FeatureGram
from fastsmo._engine._gram cimport Gram, Terms
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport LINK_IDENTITY, Index, Kernel, Matrix, Ops, Pack, Sink


cdef inline Kernel unchanged(int overlap) noexcept nogil:
    """The kernel whose values are the overlaps themselves."""
    return Kernel(overlap, LINK_IDENTITY, 0, 0, 0)


cdef class TableGram(Gram):
    cdef Matrix table   # its places say where a row of K stands along the table's lines,
    cdef Matrix lines   # and these, which line holds a column of K
    cdef Kernel reader  # makes kernel values of the table's entries
    cdef object storage
    cdef Pack pack
    cdef const Ops *stored_in  # the precision in which the entries are kernel values as they stand, or NULL
    cdef Arena arena
    cdef Index *bands
    cdef Index *places
    cdef double *sums

    cdef void run(self, const Ops *ops, const Index *streamed, Index n_streamed, const Index *packed, Index n_packed,
                  Sink sink) noexcept nogil
    cdef bint apply_by_bands(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                             double *out) noexcept nogil


cdef class KeptGram(TableGram):
    cdef FeatureGram source
    cdef bint linked

    cdef adopt(self, FeatureGram source, values, const Index[::1] places, Index width, bint linked)
    cdef bint holds(self, const Ops *ops) noexcept nogil
    cdef void count_source(self) noexcept nogil
