from fastsmo._engine._blocks cimport ClassBlocks
from fastsmo._engine._gram cimport Gram, Terms
from fastsmo._engine._row_index cimport RowIndex
from fastsmo._engine._rows cimport Rows
from fastsmo._engine._simd cimport Index, Ops, Pack, Sink


cdef class FeatureGram(Gram):
    cdef Rows rows
    cdef ClassBlocks blocks    # or None
    cdef RowIndex index        # or None
    cdef Pack pack
    cdef const Ops *packed_by  # NULL while the pack is empty

    cdef void run(self, const Ops *ops, const Index *streamed, Index n_streamed, const Index *packed, Index n_packed,
                  Sink sink) noexcept nogil
    cdef void add_terms(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms, double *out) noexcept nogil
    cdef void add_by_symmetry(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                              double *out) noexcept nogil
