"""Tiles of kernel values on several threads, and what they cost.

Each streamed row belongs to one task, so no sum's order depends on the number of threads.
"""

from libc.float cimport FLT_EPSILON
from libc.stdlib cimport free
from libc.string cimport memset

from fastsmo._engine._bounds cimport error_share, kernel_size, overlap_roundings
from fastsmo._engine._simd cimport (
    LAYOUT_DENSE, LINK_COSINE, LINK_DECAY, LINK_IDENTITY, LINK_POWER, LINK_RATIO, LINK_TANH, OVERLAP_HARMONIC,
    OVERLAP_MINIMUM, OVERLAP_PRODUCT, OVERLAP_SHARED, PACK_PADDING, PACK_ROWS, PANEL_FEATURES, SCRATCH_BYTES,
    STREAM_ROWS, parts_of, round_up, skip,
)

OVERLAPS = {
    "product": OVERLAP_PRODUCT, "minimum": OVERLAP_MINIMUM, "shared": OVERLAP_SHARED, "harmonic": OVERLAP_HARMONIC,
}
LINKS = {
    "identity": LINK_IDENTITY, "power": LINK_POWER, "tanh": LINK_TANH, "decay": LINK_DECAY, "ratio": LINK_RATIO,
    "cosine": LINK_COSINE,
}

cdef double[4] OVERLAP_COSTS = [1, 2, 3, 7]  # in multiply-adds
cdef double WORTH_THREADS = 5e4  # cycles; another core must first fetch the pack and the rows from this one
cdef Index LARGEST_PACK = 1 << 21  # bytes; a larger one would leave the CPU's cache between streamed rows


cdef Kernel as_struct(kernel) except *:
    """From a fastsmo._kernels.Kernel."""
    cdef Kernel result = Kernel(OVERLAPS[kernel.overlap], LINKS[kernel.link], kernel.degree, kernel.gamma, kernel.coef0)
    if result.link == LINK_IDENTITY:  # such kernels ignore coef0, and the engine keeps it for a penalised intercept
        result.coef0 = 0
    return result


cdef double value_cost(Rows rows, int overlap) noexcept nogil:
    """Roughly the cycles that one float32 kernel value takes."""
    if not rows.sparse:
        return 1 + rows.mean_entries * OVERLAP_COSTS[overlap] / 16
    return (8 if rows.matrix.width > PANEL_FEATURES else 1) + rows.mean_entries * OVERLAP_COSTS[overlap] / 12


cdef bint is_scattered(Rows rows) noexcept nogil:
    """Whether two rows share so few features, as in text, that finding them is most of the work."""
    return rows.sparse and rows.matrix.width > max(<double>PANEL_FEATURES, 100 * rows.mean_entries)


cdef bint fits_single(const Kernel *kernel, Rows rows) noexcept nogil:
    """Whether float32 holds these rows and their kernel values, with a relative error under 5%."""
    cdef double norm = rows.largest_norm, size = kernel_size(kernel, norm)
    cdef double share = error_share(kernel, overlap_roundings(&rows.matrix, rows.longest_row, False), norm)
    if kernel.link in (LINK_RATIO, LINK_COSINE):  # they magnify the shortest rows
        if rows.least_norm < 1e-20:
            return False
    elif kernel.link != LINK_IDENTITY and not 1e-12 < kernel.gamma * norm < 1e12:
        return False
    return 1e-20 < norm < 1e20 and 1e-6 < size < 1e6 and share * FLT_EPSILON < 0.02


cdef Index pack_rows(const Ops *ops, const Matrix *matrix) noexcept nogil:
    """The most rows to pack at a time."""
    cdef Index fitting = LARGEST_PACK // (matrix.width * ops.real_size) if matrix.layout == LAYOUT_DENSE else PACK_ROWS
    return min(max(fitting - fitting % PACK_PADDING, <Index>PACK_PADDING), <Index>PACK_ROWS)


cdef Pack blank_pack() noexcept nogil:
    cdef Pack pack
    memset(&pack, 0, sizeof(Pack))
    return pack


cdef void release(Pack *pack) noexcept nogil:
    free(pack.memory[0])
    free(pack.memory[1])


cdef struct Stream:
    void *team
    const Ops *ops
    const Kernel *kernel
    const Pack *packs
    const Sink *sinks
    Index n_packs
    const Matrix *matrix
    const Index *ids


cdef void stream_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Stream *job = <Stream *>context
    cdef void *scratch = (<Team>job.team).scratch(SCRATCH_BYTES)
    cdef Index k
    for k in range(job.n_packs if scratch else 0):
        job.ops.tile(job.packs + k, job.kernel, job.matrix, job.ids, first, last, job.sinks + k, scratch)


cdef void stream(Team team, const Ops *ops, const Kernel *kernel, const Pack *packs, const Sink *sinks, Index n_packs,
                 const Matrix *matrix, const Index *ids, Index count, double cost) noexcept nogil:
    """Stream rows past packs. `cost` is that of one float32 value."""
    cdef Index k, packed = 16
    for k in range(n_packs):
        packed += packs[k].padded
    cdef Stream job = Stream(<void *>team, ops, kernel, packs, sinks, n_packs, matrix, ids)
    cdef Index unit = STREAM_ROWS // 4 if n_packs and packs.padded > PACK_ROWS else STREAM_ROWS
    cdef double row_cost = packed * cost * ops.real_size / 8
    if count * row_cost < WORTH_THREADS:
        unit = max(count, 1)
    team.split(stream_rows, &job, count, row_cost, unit)


cdef void mirror(const Ops *ops, void *square, Index stride, Index first, Index last, Index count) noexcept nogil:
    """Fill rows [first, last) of a symmetric matrix, from column `last` on, from across the diagonal."""
    ops.transpose(skip(ops, square, last * stride + first), stride, count - last, last - first,
                  skip(ops, square, first * stride + last), stride)


cdef struct Triangle:
    void *team
    const Ops *ops
    const Kernel *kernel
    const Matrix *matrix
    const Index *ids
    Index count, strip
    Sink sink
    double cost
    bint mirrored


cdef void fill_strip(void *context, Index index) noexcept nogil:
    cdef Triangle *job = <Triangle *>context
    cdef Index first = index * job.strip, last = min(first + job.strip, job.count)
    cdef Pack pack = blank_pack()
    cdef Sink sink = job.sink
    sink.out = skip(job.ops, sink.out, first * sink.stride + first)
    if job.ops.pack(&pack, job.kernel, job.matrix, job.ids + first, last - first):
        (<Team>job.team).fail_for_memory()
    else:
        stream(<Team>job.team, job.ops, job.kernel, &pack, &sink, 1, job.matrix, job.ids + first, job.count - first,
               job.cost)
    release(&pack)
    if job.mirrored:
        mirror(job.ops, job.sink.out, sink.stride, first, last, job.count)


cdef void fill_triangle(Team team, const Ops *ops, const Kernel *kernel, const Matrix *matrix, const Index *ids,
                        Index count, Sink sink, double cost, bint mirrored) noexcept nogil:
    """K[ids, ids] on and under the diagonal, by strips of columns, and if `mirrored` above it too."""
    cdef Index strip = pack_rows(ops, matrix)
    if matrix.layout == LAYOUT_DENSE:  # narrow strips waste less of the diagonal; sparse rows need wide ones
        strip = min(strip, round_up(count // 8 + 1, 4 * ops.lanes))
    cdef Triangle job = Triangle(<void *>team, ops, kernel, matrix, ids, count, strip, sink, cost, mirrored)
    team.spread(fill_strip, &job, parts_of(count, strip))
