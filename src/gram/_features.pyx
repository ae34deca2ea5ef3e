"""The Gram matrix of a named kernel, computed from the rows' features as it is needed."""

import numpy as np

from libc.string cimport memset

from fastsmo._engine._blocks cimport KnownBlocks
from fastsmo._engine._gram cimport Gram
from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Arena, Team
from fastsmo._engine._simd cimport (
    KERNEL_LINEAR, PACK_PADDING, PACK_ROWS, SINK_COLUMNS, SINK_ROWS, SINK_SUMS, Index, Kernel, Matrix, Ops, Pack,
    Sink, level, read, round_up, skip, write,
)
from fastsmo._engine._tiles cimport (
    Streamer, as_struct, dot_roundings, error_share, fits_single, is_scattered, kernel_size, release, value_cost,
)

# Writing a value to fresh memory and reading it back costs about this many cycles.
cdef double CACHING_COST = 8
cdef double MIRRORING_COST = 4  # and copying one across the diagonal, this many
cdef Index LARGEST_BLOCK = 1024  # rows; a problem with a larger one rarely fits a single working set
cdef Index PROJECTED_PER_TASK = 1 << 14  # entries


cdef void mirror(const Ops *ops, void **rows, Index first_row, Index last_row, Index first, Index last) noexcept nogil:
    """Fill these rows at columns [first, last) from across the diagonal, a cache line's width at a time."""
    cdef Index r, c
    while first < last:
        for r in range(first_row, last_row):
            for c in range(first, min(first + 16, last)):
                write(ops, rows[r], c, read(ops, rows[c], r))
        first += 16


cdef class FeatureGram(Gram):
    """Packs the few columns of a request, and streams its many rows past them."""

    cdef Rows rows
    cdef object description
    cdef Kernel kernel
    cdef KnownBlocks known  # or None
    cdef Streamer streamer
    cdef Pack pack
    cdef double weights[PACK_ROWS]  # in the precision of the request

    def __init__(self, Rows rows, kernel):
        self.rows, self.description, self.kernel = rows, kernel, as_struct(kernel)
        self.count = self.rank = rows.count
        self.largest = kernel_size(&self.kernel, rows.largest_norm)
        self.has_single, self.scattered = fits_single(&self.kernel, rows), is_scattered(rows)
        self.worth_caching = value_cost(rows) > CACHING_COST
        if self.scattered:  # each row's features are looked up once a pack, however small the pack
            self.batch = PACK_ROWS
        elif self.worth_caching:
            self.batch = 4 * PACK_PADDING if rows.sparse else PACK_PADDING

    def __dealloc__(self):
        release(&self.pack)

    cdef Gram worker(self, Team team, int threads):
        cdef FeatureGram copy = type(self)(self.rows, self.description)
        copy.team, copy.streamer, copy.known = team, Streamer(team, threads), self.known
        return copy

    def expect_blocks(self, ids, ends, double most_bytes, Team team):
        sizes = np.diff(ends, prepend=0)
        # Other rows are never met a whole problem at a time.
        if self.scattered and self.known is None and sizes.max() <= LARGEST_BLOCK:
            if sizeof(double) * (sizes @ sizes) <= most_bytes:
                self.known = KnownBlocks(self, ids, ends, team)

    cdef double size(self, Index row) noexcept nogil:
        # The floor keeps the error bound true for values that underflow in float32.
        return max(kernel_size(&self.kernel, self.rows.matrix.norms[row]), 1e-9 * self.largest)

    cdef double share(self, const Ops *ops, Index row) noexcept nogil:
        return error_share(ops, &self.kernel, dot_roundings(&self.rows.matrix, row), self.rows.matrix.norms[row])

    cdef void run(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                  const Sink *sink) noexcept nogil:
        if self.team.halted():
            return
        if ops.pack(&self.pack, &self.kernel, &self.rows.matrix, ids, count):
            self.team.fail_for_memory()
            return
        self.streamer.stream(ops, &self.pack, sink, 1, self.rows, rows, n_rows)
        self.values += n_rows * count

    cdef void fill_columns(self, const Ops *ops, const Index *rows, const Index *places, Index n_rows,
                           const Index *ids, Index count, void **columns) noexcept nogil:
        cdef Sink sink
        cdef Index first = 0
        sink.kind, sink.targets = SINK_COLUMNS, places
        while first < count:
            sink.out = columns + first
            self.run(ops, rows, n_rows, ids + first, min(count - first, <Index>PACK_ROWS), &sink)
            first += PACK_ROWS

    cdef void fill_square(self, const Ops *ops, const Index *ids, Index count, void **rows) noexcept nogil:
        """Goes by strips of columns. Where values are dear, symmetry gives the part above the diagonal."""
        cdef bint mirrored = value_cost(self.rows) > MIRRORING_COST
        cdef Index top, end, first = 0, packs = (count - 1) // PACK_ROWS + 1
        cdef Index strip = round_up((count - 1) // packs + 1, PACK_PADDING)
        cdef Sink sink
        sink.kind, sink.stride = SINK_ROWS, count
        while first < count:
            end = first if self.known is None else self.known.run_end(ids, first, count)
            if end - first >= min(<Index>PACK_PADDING, count - first):
                self.known.copy(ops, ids, first, end, rows)
                top = end
            else:
                top, end = first if mirrored else 0, min(first + strip, count)
            while first < end:
                if top < count:
                    sink.out = skip(ops, rows[top], first)
                    self.run(ops, ids + top, count - top, ids + first, min(end - first, <Index>PACK_ROWS), &sink)
                if mirrored:
                    mirror(ops, rows, first, min(first + PACK_ROWS, end), end, count)
                first = min(first + PACK_ROWS, end)

    cdef void apply(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, const double *weights,
                    Index count, double *out) noexcept nogil:
        cdef Index c, packed, first = 0, only_target = 0
        cdef Sink sink = Sink(SINK_SUMS, out, 1, &self.weights[0], 0, 1, &only_target)
        while first < count and n_rows:
            packed = min(count - first, <Index>PACK_ROWS)
            memset(self.weights, 0, sizeof(self.weights))
            for c in range(packed):
                write(ops, self.weights, c, weights[first + c])
            self.run(ops, rows, n_rows, ids + first, packed, &sink)
            first += packed


cdef struct Projection:
    const Matrix *matrix
    const Index *ids
    Index count, rows_per_task
    const double *w
    double *out


cdef void project_task(void *context, Index task) noexcept nogil:
    cdef Projection *job = <Projection *>context
    cdef Index first = task * job.rows_per_task
    level().project(job.matrix, job.ids, first, min(first + job.rows_per_task, job.count), job.w, job.out)


cdef class LinearGram(FeatureGram):
    """K @ weights is X @ w, with w = X.T @ weights: one pass over X for any number of columns.

    Centring changes K by terms that vanish when the weights sum to zero, except for one constant.
    """

    cdef Arena arena
    cdef double *w  # all zero between calls
    cdef const double[::1] centre

    def __init__(self, Rows rows, kernel):
        super().__init__(rows, kernel)
        self.features, self.worth_caching = &rows.matrix, False
        self.rank = min(rows.matrix.width, rows.count)
        if rows.centre is not None:
            self.centre, self.lever = rows.centre, np.hypot.reduce(rows.centre, initial=0)

    cdef Gram worker(self, Team team, int threads):
        cdef LinearGram copy = FeatureGram.worker(self, team, threads)
        copy.arena = Arena()
        copy.w = <double *>copy.arena.take(self.rows.matrix.width, sizeof(double))
        memset(copy.w, 0, self.rows.matrix.width * sizeof(double))
        return copy

    cdef void form_w(self, const Index *ids, const double *weights, Index count) noexcept nogil:
        cdef const Matrix *m = &self.rows.matrix
        cdef Index c, k
        for c in range(count):
            if m.starts:
                for k in range(m.starts[ids[c]], m.starts[ids[c] + 1]):
                    self.w[m.columns[k]] += weights[c] * m.values[k]
            else:
                for k in range(m.width):
                    self.w[k] += weights[c] * (m.values[ids[c] * m.width + k] - m.centre[k])

    cdef void clear_w(self, const Index *ids, Index count) noexcept nogil:
        cdef const Matrix *m = &self.rows.matrix
        cdef Index c, k
        if not m.starts or m.width < 4 * count * self.rows.mean_entries:
            memset(self.w, 0, m.width * sizeof(double))
            return
        for c in range(count):
            for k in range(m.starts[ids[c]], m.starts[ids[c] + 1]):
                self.w[m.columns[k]] = 0

    cdef void apply(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, const double *weights,
                    Index count, double *out) noexcept nogil:
        self.form_w(ids, weights, count)
        self.project(rows, n_rows, self.w, out)
        self.clear_w(ids, count)

    cdef void project(self, const Index *rows, Index n_rows, const double *w, double *out) noexcept nogil:
        cdef Index per_task = <Index>(PROJECTED_PER_TASK / (self.rows.mean_entries + 4)) + 1
        cdef Projection job = Projection(&self.rows.matrix, rows, n_rows, per_task, w, out)
        self.team.spread(project_task, &job, (n_rows + per_task - 1) // per_task)

    cdef double centring_shift(self, const Index *ids, const double *weights, Index count) noexcept nogil:
        if self.lever == 0:
            return 0
        self.form_w(ids, weights, count)
        cdef double shift = level().dot(self.w, &self.centre[0], self.rows.matrix.width)
        self.clear_w(ids, count)
        return shift


def feature_gram(Rows rows, kernel):
    """The Gram matrix of these training rows under a named kernel."""
    return (LinearGram if as_struct(kernel).kind == KERNEL_LINEAR else FeatureGram)(rows, kernel)
