"""A float64 table of overlaps that grows by strips of rows, and predictions that read it."""

import numpy as np

from libc.stdlib cimport free, malloc

from fastsmo._engine._rows cimport Rows, view_matrix
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport (
    LAYOUT_TABLE, LINK_IDENTITY, SCRATCH_BYTES, Index, Kernel, Matrix, Ops, Pack, Sink, simd, to_rows,
)
from fastsmo._engine._tiles cimport as_struct, blank_pack, pack_rows, release, stream, value_cost

cdef Index QUERIES_AT_A_TIME = 128


def strip_rows(Rows rows):
    """The most rows that a strip may have."""
    return pack_rows(simd().float64, &rows.matrix)


def fill_strip(Rows rows, double[:, ::1] table, Index first, Index last, Team team):
    """The overlaps of rows [first, last) with rows [0, last), on both sides of the diagonal."""
    cdef const Ops *ops = simd().float64
    cdef Kernel kernel = Kernel(rows.overlap, LINK_IDENTITY, 0, 0, 0)
    cdef const Index[::1] ids = np.arange(last, dtype=np.intp)
    cdef Index stride = table.shape[1]
    cdef Sink sink = to_rows(&table[0, first], stride)
    cdef Pack pack = blank_pack()
    with nogil:
        if ops.pack(&pack, &kernel, &rows.matrix, &ids[first], last - first):
            team.fail_for_memory()
        else:
            stream(team, ops, &kernel, &pack, &sink, 1, &rows.matrix, &ids[0], last, value_cost(rows, rows.overlap))
            ops.transpose(&table[0, first], stride, first, last - first, &table[first, 0], stride)
        release(&pack)
    team.finish()


cdef struct Summing:
    void *team
    Kernel kernel
    Matrix table
    const Index *vectors
    const Index *queries
    Index n_vectors, n_queries, n_outputs
    const double *weights  # the outputs' terms, as in a CSR matrix
    const Index *slots
    const Index *starts
    double *out


cdef void sum_queries(void *context, Index first, Index last) noexcept nogil:
    cdef Summing *job = <Summing *>context
    cdef const Ops *ops = simd().float64
    cdef void *scratch = (<Team>job.team).scratch(SCRATCH_BYTES)
    cdef double *panel = <double *>malloc(job.n_vectors * QUERIES_AT_A_TIME * sizeof(double))
    cdef Sink sink = to_rows(panel, QUERIES_AT_A_TIME)
    cdef Pack pack = blank_pack()
    cdef Index size, output, term
    while scratch and first < last:
        size = min(last - first, QUERIES_AT_A_TIME)
        if not panel or ops.pack(&pack, &job.kernel, &job.table, job.queries + first, size):
            (<Team>job.team).fail_for_memory()
            break
        ops.tile(&pack, &job.kernel, &job.table, job.vectors, 0, job.n_vectors, &sink, scratch)
        for output in range(job.n_outputs):
            term = job.starts[output]
            ops.combine(panel, QUERIES_AT_A_TIME, job.slots + term, job.weights + term, job.starts[output + 1] - term,
                        0, size, job.out + output * job.n_queries + first)
        first += size
    release(&pack)
    free(panel)


def table_sums(table, const double[::1] norms, kernel, const Index[::1] vectors, places,
               const double[::1] weights, const Index[::1] slots, const Index[::1] starts, Team team):
    """[output, query]: weighted sums of kernel values. The vectors, and the queries' places, are rows of the table.

    The outputs' terms are a CSR matrix by [output, vector].
    """
    order = places.argsort()  # neighbours share their cache lines
    cdef const Index[::1] queries = places[order]
    cdef Summing job
    cdef double[:, ::1] out = np.zeros((starts.shape[0] - 1, queries.shape[0]))
    _views = view_matrix(table, &job.table)
    job.table.layout = LAYOUT_TABLE
    job.table.norms = &norms[0]
    job.team = <void *>team
    job.kernel = as_struct(kernel)
    job.vectors = &vectors[0]
    job.n_vectors = vectors.shape[0]
    job.queries = &queries[0]
    job.n_queries = queries.shape[0]
    job.weights = &weights[0]
    job.slots = &slots[0]
    job.starts = &starts[0]
    job.out = &out[0, 0]
    job.n_outputs = out.shape[0]
    with nogil:
        team.split(sum_queries, &job, job.n_queries, 4 * job.n_vectors + weights.shape[0] / 4.0, QUERIES_AT_A_TIME)
    team.finish()
    return np.take(out, order.argsort(), axis=1)
