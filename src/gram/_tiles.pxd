from libc.math cimport fabs, fmin, pow, sqrt

from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Arena, Team
from fastsmo._engine._simd cimport (
    COLUMN_BLOCK, FAR_EXPONENT, FEATURE_BLOCK, KERNEL_LINEAR, KERNEL_POLY, KERNEL_RBF, PACK_ROWS, Index, Kernel,
    Matrix, Ops, Pack, Sink,
)


cdef class Streamer:
    cdef Team team
    cdef int threads
    cdef Arena arena

    cdef void stream(self, const Ops *ops, const Pack *packs, const Sink *sinks, Index n_packs, Rows rows,
                     const Index *ids, Index count) noexcept nogil


cdef Kernel as_struct(kernel) except *
cdef double value_cost(Rows rows) noexcept nogil
cdef bint fits_single(const Kernel *kernel, Rows rows) noexcept nogil
cdef bint is_scattered(Rows rows) noexcept nogil
cdef void release(Pack *pack) noexcept nogil


# The rounding error of a weighted sum of kernel values, derived in docs/certificate.md:
#     |computed - true| <= epsilon * sum over i of |weight_i| * size_i * size_j * (share_i + share_j)
# A norm is a row's squared distance from the centre.

cdef inline double kernel_size(const Kernel *kernel, double norm) noexcept nogil:
    """A number with |K(x, z)| <= size(x) * size(z)."""
    if kernel.kind == KERNEL_LINEAR:
        return sqrt(norm)
    if kernel.kind == KERNEL_POLY:
        return pow(sqrt(kernel.gamma * norm + fabs(kernel.coef0)), kernel.degree)
    return 1


cdef inline double dot_roundings(const Matrix *matrix, Index row) noexcept nogil:
    """The most roundings that a term of this row's dot products, or an offset added to one, goes through."""
    if matrix.starts:
        return matrix.starts[row + 1] - matrix.starts[row] + 8
    return min(matrix.width, <Index>FEATURE_BLOCK) + 2 * (matrix.width // FEATURE_BLOCK) + 7


cdef inline double error_share(const Ops *ops, const Kernel *kernel, double roundings, double norm) noexcept nogil:
    """A row's half of the relative error, in units of epsilon, which is two roundings."""
    cdef double summing = max(PACK_ROWS // (2 * ops.lanes), <int>COLUMN_BLOCK) + 12
    cdef double own = kernel.gamma * norm
    if kernel.kind == KERNEL_RBF:
        own = roundings * fmin(own, 2 * FAR_EXPONENT)  # rows further out are measured by subtraction
    elif kernel.kind == KERNEL_LINEAR:
        own = roundings / 2
    elif kernel.kind == KERNEL_POLY:
        own = (roundings + 1) * kernel.degree / 2
    else:
        own = roundings * (own + fabs(kernel.coef0)) / 2
    return 1.05 * (own + summing / 2) / 2  # 5% covers the second-order terms; see fits_single
