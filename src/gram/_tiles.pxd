from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index, Kernel, Matrix, Ops, Pack, Sink

cdef Kernel as_struct(kernel) except *
cdef double value_cost(Rows rows, int overlap) noexcept nogil
cdef bint is_scattered(Rows rows) noexcept nogil
cdef bint fits_single(const Kernel *kernel, Rows rows) noexcept nogil
cdef Index pack_rows(const Ops *ops, const Matrix *matrix) noexcept nogil
cdef Pack blank_pack() noexcept nogil
cdef void release(Pack *pack) noexcept nogil
cdef void stream(Team team, const Ops *ops, const Kernel *kernel, const Pack *packs, const Sink *sinks, Index n_packs,
                 const Matrix *matrix, const Index *ids, Index count, double cost) noexcept nogil
cdef void mirror(const Ops *ops, void *square, Index stride, Index first, Index last, Index count) noexcept nogil
cdef void fill_triangle(Team team, const Ops *ops, const Kernel *kernel, const Matrix *matrix, const Index *ids,
                        Index count, Sink sink, double cost, bint mirrored) noexcept nogil
