# Bounds on the rounding error of a weighted sum of kernel values. docs/certificate.md derives them:
#
#     |computed - true| <= epsilon * size_i * sum over j of |weight_j| * size_j * (share_i + share_j + summing)
#
# Epsilon is two roundings. A norm is a row's overlap with itself, seen from the centre.
from libc.math cimport INFINITY, fabs, sqrt

from fastsmo._engine._simd cimport (
    COLUMN_BLOCK, FAR_EXPONENT, FEATURE_BLOCK, LAYOUT_SPARSE, LINK_COSINE, LINK_DECAY, LINK_IDENTITY, LINK_POWER,
    LINK_RATIO, LINK_TANH, PACK_ROWS, Index, Kernel, Matrix, Ops, is_float64,
)

cdef struct Bounded:
    double value, error

# The part of the bound that is the same for every row i: error_i = size_i * (fixed + per_share * share_i).
cdef struct ErrorBound:
    double fixed, per_share


cdef inline double kernel_size(const Kernel *kernel, double norm) noexcept nogil:
    """A number with |K(x, z)| <= size(x) * size(z)."""
    cdef double size = 1, base
    cdef int degree = kernel.degree
    if kernel.link == LINK_IDENTITY:
        return sqrt(norm + kernel.coef0)
    if kernel.link == LINK_POWER:
        base = sqrt(kernel.gamma * norm + fabs(kernel.coef0))
        while degree:
            size *= base if degree & 1 else 1
            base = base * base
            degree = degree >> 1
    return size


cdef inline double overlap_roundings(const Matrix *matrix, Index row, bint in_float64) noexcept nogil:
    """The most roundings that a term of this row's overlaps or of its norm goes through."""
    if matrix.layout == LAYOUT_SPARSE:
        return matrix.starts[row + 1] - matrix.starts[row] + 10
    # Norms are float64 sums in eight or more lanes, which only a float64 tile can notice.
    return min(matrix.width, <Index>FEATURE_BLOCK) + matrix.width // (8 if in_float64 else FEATURE_BLOCK // 2) + 10


cdef inline double error_share(const Kernel *kernel, double roundings, double norm) noexcept nogil:
    """A row's half of a kernel value's error. Infinite for a link that has no bound."""
    cdef double own = INFINITY
    if kernel.link == LINK_DECAY:
        own = min(kernel.gamma * norm, 2.0 * FAR_EXPONENT)  # rows further out are measured by subtraction
    elif kernel.link == LINK_IDENTITY:
        own = 0.5
    elif kernel.link == LINK_POWER:
        own = 0.5 * kernel.degree
    elif kernel.link == LINK_TANH:
        own = (kernel.gamma * norm + fabs(kernel.coef0)) / 2
    elif kernel.link == LINK_RATIO:
        own = 2
    elif kernel.link == LINK_COSINE:
        own = 1
    return 1.05 * own * roundings / 2  # 5% covers the second-order terms; see _tiles.fits_single


cdef inline double summing_share(const Ops *ops, Index count) noexcept nogil:
    """For the link's own roundings, and for the part of a sum of this many values that is done in `ops`."""
    return 1.05 * (max(min(count, <Index>PACK_ROWS) // ops.lanes, <Index>COLUMN_BLOCK) + 14) / 2


cdef inline double row_share(const Ops *ops, const Kernel *kernel, const Matrix *matrix, Index row) noexcept nogil:
    return error_share(kernel, overlap_roundings(matrix, row, is_float64(ops)), matrix.norms[row])


cdef inline void add_error(ErrorBound *total, ErrorBound bound) noexcept nogil:
    total.fixed += bound.fixed
    total.per_share += bound.per_share


cdef inline ErrorBound larger_error(ErrorBound a, ErrorBound b) noexcept nogil:
    """One that covers both. An infinite or NaN `b` stays so."""
    return ErrorBound(a.fixed if a.fixed > b.fixed else b.fixed,
                      a.per_share if a.per_share > b.per_share else b.per_share)
