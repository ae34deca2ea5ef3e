"""Diagonal blocks of K that are computed once, because many problems contain them.

One-against-one meets each class's own block in every pair that has the class.
"""

from fastsmo._engine._gram cimport Gram
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport level, write


cdef class KnownBlocks:
    """Block b is on the rows ids[ends[b - 1]:ends[b]], in float64."""

    def __init__(self, Gram gram, const Index[::1] ids, const Index[::1] ends, Team team):
        cdef Gram worker = gram.worker(team, team.threads)
        cdef Index k, block, size, first = 0
        cdef double *memory
        self.arena = Arena()
        self.block_of = <Index *>self.arena.take(2 * gram.count, sizeof(Index))
        self.place = self.block_of + gram.count
        self.values = <double **>self.arena.take(gram.count, sizeof(double *))
        cdef void **rows = <void **>self.arena.take(ids.shape[0], sizeof(void *))
        for k in range(gram.count):
            self.block_of[k] = -1
        memory = <double *>self.arena.take(entries(ends), sizeof(double))
        with nogil:
            for block in range(ends.shape[0]):
                size = ends[block] - first
                for k in range(size):
                    self.block_of[ids[first + k]], self.place[ids[first + k]] = block, k
                    self.values[ids[first + k]], rows[k] = memory + k * size, memory + k * size
                if size:
                    worker.fill_square(level().exact, &ids[first], size, rows)
                first, memory = ends[block], memory + size * size
        team.finish()

    cdef Index run_end(self, const Index *ids, Index first, Index count) noexcept nogil:
        """Where the ids from `first` on stop being in one block. `first` itself, if it is in none."""
        cdef Index end = first
        while end < count and self.block_of[ids[end]] == self.block_of[ids[first]] >= 0:
            end += 1
        return end

    cdef void copy(self, const Ops *ops, const Index *ids, Index first, Index end, void **rows) noexcept nogil:
        """rows[r][c] = K[ids[r], ids[c]], for r and c in one run."""
        cdef Index r, c
        cdef const Index *place = self.place
        cdef const double *known
        cdef void *row
        for r in range(first, end):
            row, known = rows[r], self.values[ids[r]]
            for c in range(first, end):
                write(ops, row, c, known[place[ids[c]]])


cdef Index entries(const Index[::1] ends) noexcept:
    cdef Index block, total = 0
    for block in range(ends.shape[0]):
        total += (ends[block] - (ends[block - 1] if block else 0)) ** 2
    return total
