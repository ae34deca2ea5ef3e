"""Streams rows past packs on several threads, and says what that costs and how exact it is."""

from libc.float cimport FLT_EPSILON
from libc.stdlib cimport free

from fastsmo._engine._simd cimport KERNEL_SIGMOID, PANEL_FEATURES, SCRATCH_BYTES, STREAM_ROWS, level, round_up

# In the units of value_cost: about 10 microseconds, which is worth handing to another thread.
cdef double SMALLEST_TASK = 3e4
# About 0.3 ms: threads finish close together, and Ctrl-C is seen at once.
cdef double LARGEST_TASK = 1e6
cdef double TASKS_PER_THREAD = 24  # so that no thread waits long for the last one

KINDS = {"linear": KERNEL_LINEAR, "poly": KERNEL_POLY, "rbf": KERNEL_RBF, "sigmoid": KERNEL_SIGMOID}


cdef Kernel as_struct(kernel) except *:
    cdef Kernel result
    result.kind, result.degree = KINDS[kernel.name], kernel.degree
    result.gamma, result.coef0 = kernel.gamma, kernel.coef0
    return result


cdef double value_cost(Rows rows) noexcept nogil:
    """Roughly the cycles that one float32 kernel value takes."""
    if not rows.sparse:
        return 1 + rows.mean_entries / 16
    return (8 if rows.matrix.width > PANEL_FEATURES else 1) + rows.mean_entries / 12


cdef bint is_scattered(Rows rows) noexcept nogil:
    """Whether two rows share so few features, as in text, that finding them is most of the work."""
    return rows.sparse and rows.matrix.width > max(<double>PANEL_FEATURES, 100 * rows.mean_entries)


cdef bint fits_single(const Kernel *kernel, Rows rows) noexcept nogil:
    """Whether float32 holds these rows and their kernel values, with a relative error under 5%."""
    cdef double size = kernel_size(kernel, rows.largest_norm)
    cdef double roundings = dot_roundings(&rows.matrix, rows.longest_row)
    cdef double share = error_share(level().single, kernel, roundings, rows.largest_norm)
    cdef bint gamma_fits = kernel.kind == KERNEL_LINEAR or 1e-12 < kernel.gamma * rows.largest_norm < 1e12
    return gamma_fits and 1e-20 < rows.largest_norm < 1e20 and 1e-6 < size < 1e6 and share * FLT_EPSILON < 0.02


cdef void release(Pack *pack) noexcept nogil:
    free(pack.memory[0])
    free(pack.memory[1])


cdef struct Stream:
    const Ops *ops
    const Pack *packs
    const Sink *sinks
    const Matrix *matrix
    const Index *ids
    Index n_packs, count, rows_per_task
    void *team


cdef void stream_task(void *context, Index task) noexcept nogil:
    cdef Stream *job = <Stream *>context
    cdef Index k, first = task * job.rows_per_task, last = min(first + job.rows_per_task, job.count)
    cdef void *scratch = (<Team>job.team).scratch(SCRATCH_BYTES)
    for k in range(job.n_packs if scratch else 0):
        job.ops.tile(job.packs + k, job.matrix, job.ids, first, last, job.sinks + k, scratch)


cdef class Streamer:
    """Each streamed row belongs to one task, so no sum's order depends on the number of threads."""

    def __init__(self, Team team, int threads):
        self.team, self.threads, self.arena = team, threads, Arena()

    cdef void stream(self, const Ops *ops, const Pack *packs, const Sink *sinks, Index n_packs, Rows rows,
                     const Index *ids, Index count) noexcept nogil:
        cdef Index k, packed = 1
        for k in range(n_packs):
            packed += packs[k].padded
        cdef double row_cost = packed * value_cost(rows) * ops.real_size / sizeof(float)
        cdef double even_share = count * row_cost / (TASKS_PER_THREAD * self.threads)
        cdef double task_cost = min(max(even_share, SMALLEST_TASK), LARGEST_TASK)
        cdef Index rows_per_task = round_up(<Index>(task_cost / row_cost) + 1, STREAM_ROWS)
        cdef Stream job = Stream(ops, packs, sinks, &rows.matrix, ids, n_packs, count, rows_per_task, <void *>self.team)
        self.team.spread(stream_task, &job, (count + rows_per_task - 1) // rows_per_task)
