"""Diagonal blocks of K that are computed once, because many problems contain them.

One-against-one meets each class's own block in every pair that has the class.
"""

import numpy as np

from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Kernel, Matrix, simd, skip, to_rows, write
from fastsmo._engine._tiles cimport as_struct, fill_triangle, value_cost


cdef struct Filling:
    void *team
    Kernel kernel
    const Matrix *matrix
    const Index *ids
    const Index *starts
    double **values
    double cost


cdef void fill_block(void *context, Index block) noexcept nogil:
    cdef Filling *job = <Filling *>context
    cdef const Index *ids = job.ids + job.starts[block]
    cdef Index size = job.starts[block + 1] - job.starts[block]
    if size:
        fill_triangle(<Team>job.team, simd().float64, &job.kernel, job.matrix, ids, size,
                      to_rows(job.values[ids[0]], size), job.cost, True)


cdef class ClassBlocks:
    """Block b is on the rows ids[starts[b]:starts[b + 1]], in float64."""

    def __init__(self, Rows rows, kernel, const Index[::1] ids, const Index[::1] starts, Team team):
        cdef Index k, block, size, first
        self.arena = Arena()
        self.block_of = self.arena.indices(rows.count)
        self.place = self.arena.indices(rows.count)
        self.values = <double **>self.arena.take(rows.count, sizeof(double *))
        cdef double *memory = self.arena.doubles(np.square(np.diff(starts)).sum())
        for k in range(rows.count):
            self.block_of[k] = -1
        for block in range(starts.shape[0] - 1):
            first = starts[block]
            size = starts[block + 1] - starts[block]
            for k in range(size):
                self.block_of[ids[first + k]] = block
                self.place[ids[first + k]] = k
                self.values[ids[first + k]] = memory + k * size
            memory += size * size
        cdef Filling job = Filling(<void *>team, as_struct(kernel), &rows.matrix, &ids[0], &starts[0], self.values,
                                   value_cost(rows, rows.overlap))
        with nogil:
            team.spread(fill_block, &job, starts.shape[0] - 1)
        team.finish()

    cdef Index run_end(self, const Index *ids, Index first, Index count) noexcept nogil:
        """Where the ids from `first` on stop being in one block. `first` itself, if it is in none."""
        cdef Index end = first
        while end < count and self.block_of[ids[end]] == self.block_of[ids[first]] >= 0:
            end += 1
        return end

    cdef void copy(self, const Ops *ops, const Index *ids, Index first, Index end, void *out,
                   Index stride) noexcept nogil:
        """out[r * stride + c] = K[ids[r], ids[c]], for r and c in one run."""
        cdef Index r, c
        cdef const Index *place = self.place
        cdef const double *known
        cdef void *row
        for r in range(first, end):
            row = skip(ops, out, r * stride)
            known = self.values[ids[r]]
            for c in range(first, end):
                write(ops, row, c, known[place[ids[c]]])
