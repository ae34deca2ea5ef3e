cimport cython

from fastsmo._engine._gram cimport Gram
from fastsmo._engine._simd cimport Index, Ops


cdef Index factor_bytes(const Ops *ops, Index size) noexcept nogil
cdef Index largest_factor(const Ops *ops, double bytes) noexcept nogil


@cython.final
cdef class Cholesky:
    cdef Gram gram
    cdef const Ops *ops
    cdef void *memory   # borrowed: the panels, as vector.h describes them
    cdef void *x        # reals, after the panels: the vector that is being solved for
    cdef Index size, n_panels
    cdef Index first, last  # the panels that the running loop works from
    cdef bint indefinite

    cdef void *panel(self, Index index) noexcept nogil
    cdef void *diagonal_block(self, Index index) noexcept nogil
    cdef void fill(self, const Ops *ops, void *memory, const Index *ids, Index size) noexcept nogil
    cdef double diagonal(self, Index row) noexcept nogil
    cdef bint factor(self, const double *added, double deadline) noexcept nogil
    cdef double pivot(self, Index row) noexcept nogil
    cdef void solve(self, double *values) noexcept nogil
