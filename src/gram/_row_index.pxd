from fastsmo._engine._gram cimport Gram
from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index, Kernel, Matrix, Ops, Pack, Sink

cdef double index_bytes(Rows rows, Index count) noexcept


cdef class RowIndex:
    cdef Team team
    cdef const Matrix *matrix
    cdef Kernel kernel
    cdef Pack *packs
    cdef Index most_packs
    cdef const Ops *ops      # NULL while the packs are empty
    cdef const Index *rows   # borrowed, while they are packed
    cdef Index n_rows, step  # all but the last pack have `step` of them

    cdef bint holds(self, const Ops *ops, const Index *rows, Index n_rows) noexcept nogil
    cdef void fill_pack(self, Index index) noexcept nogil
    cdef void fill_columns(self, Gram gram, const Ops *ops, const Index *rows, Index n_rows, const Index *ids,
                           Index count, Sink sink) noexcept nogil
