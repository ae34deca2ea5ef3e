from fastsmo._engine._gram cimport Terms
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index, Kernel, Matrix, Ops, Pack

# A product's rows and terms, reordered so that both begin with the same `n_shared` ids.
cdef struct Sorted:
    Index n_shared
    Terms terms
    Index *rows
    Index *places       # by row: where it was
    double *sums        # by row; zero at first
    double *part_sums   # room for stream_both_ways

cdef Sorted sort_shared(const Index *rows, Index n_rows, Terms terms) noexcept nogil
cdef void free_sorted(Sorted *product) noexcept nogil
cdef void stream_both_ways(Team team, const Ops *ops, const Kernel *kernel, const Matrix *matrix, const Pack *pack,
                           const void *weights, const Sorted *product, Index first) noexcept nogil
