from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops


cdef class ClassBlocks:
    cdef Arena arena
    cdef Index *block_of  # by row of K; -1 if it is in no block
    cdef Index *place     # by row of K: its index in its block
    cdef double **values  # by row of K: its row of its block

    cdef Index run_end(self, const Index *ids, Index first, Index count) noexcept nogil
    cdef void copy(self, const Ops *ops, const Index *ids, Index first, Index end, void *out,
                   Index stride) noexcept nogil
