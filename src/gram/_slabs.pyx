"""The float64 overlaps of very wide dense rows, summed a slab of features at a time, so that X is read only once."""

import numpy as np

from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastsmo._engine._simd cimport LINK_IDENTITY, SINK_ADD, Kernel, Matrix, Sink, parts_of, simd, slab_of, to_slots
from fastsmo._engine._tiles cimport fill_triangle, mirror

cdef Index SLAB = 512, STRIDE = SLAB + 8  # an odd number of cache lines
cdef Index MOST_PARTS = 16, PARTS_ROOM = 1 << 20  # each part sums its slabs into a table of its own


cdef struct Slabs:
    void *team
    Kernel kernel
    const Matrix *matrix
    const Index *ids
    const Index *in_order  # 0, 1, 2...
    Index count, n_parts, stride
    double *tables         # [part, row, stride]


cdef Matrix converted(Matrix slab, const Index *ids, Index count, double *values) noexcept nogil:
    """These rows in float64, seen from the centre. The tiles would otherwise work that out for each strip."""
    cdef Index r
    for r in range(count):
        memset(values + r * STRIDE, 0, slab.width * sizeof(double))
        simd().add_row(&slab, ids[r], 1, values + r * STRIDE)
    slab.singles = NULL
    slab.centre = NULL
    slab.doubles = values
    slab.stride = STRIDE
    return slab


cdef void add_slabs(void *context, Index part) noexcept nogil:
    cdef const Slabs *job = <Slabs *>context
    cdef bint is_ready = job.matrix.doubles and not job.matrix.centre
    cdef double *values = <double *>malloc(job.count * STRIDE * sizeof(double))
    cdef Sink sink = to_slots(SINK_ADD, job.tables + part * job.count * job.stride, job.stride, NULL)
    cdef Index index, n_slabs = parts_of(job.matrix.width, SLAB)
    cdef Matrix slab
    if not values:
        (<Team>job.team).fail_for_memory()
    for index in range(n_slabs * part // job.n_parts, n_slabs * (part + 1) // job.n_parts):
        if (<Team>job.team).halted():
            break
        slab = slab_of(job.matrix, index * SLAB, SLAB)
        if not is_ready:
            slab = converted(slab, job.ids, job.count, values)
        fill_triangle(<Team>job.team, simd().float64, &job.kernel, &slab, job.ids if is_ready else job.in_order,
                      job.count, sink, SLAB / 16, False)
    free(values)


cdef object sum_slabs(Gram source, const Index[::1] order, Index stride, Team team):
    """[row, stride], for the rows `order`."""
    cdef Index row, count = order.shape[0]
    cdef Index n_parts = max(1, min(MOST_PARTS, PARTS_ROOM // (count * stride)))
    cdef double[:, :, ::1] tables = np.zeros((n_parts, count, stride))
    cdef Index[::1] in_order = np.arange(count, dtype=np.intp)
    cdef Slabs job = Slabs(<void *>team, Kernel(source.kernel.overlap, LINK_IDENTITY, 0, 0, 0), source.matrix,
                           &order[0], &in_order[0], count, n_parts, stride, &tables[0, 0, 0])
    with nogil:
        team.spread(add_slabs, &job, n_parts)
    team.finish()
    cdef double[:, ::1] total = np.sum(tables, axis=0) if n_parts > 1 else tables[0]
    for row in range(count):
        mirror(simd().float64, &total[0, 0], stride, row, row + 1, count)
    return np.asarray(total)
