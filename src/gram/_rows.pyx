"""A data matrix in the layout that the vector code streams, and its equal rows."""

import numpy as np

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from fastsmo._engine._runtime cimport Team

cdef Index VALUES_PER_TASK = 1 << 15

ctypedef void (*RowJob)(Rows rows, Index row) noexcept nogil

cdef struct Sweep:
    void *rows
    RowJob job
    Index rows_per_task


cdef void sweep_task(void *context, Index task) noexcept nogil:
    cdef Sweep *sweep = <Sweep *>context
    cdef Index row
    for row in range(task * sweep.rows_per_task, min((task + 1) * sweep.rows_per_task, (<Rows>sweep.rows).count)):
        sweep.job(<Rows>sweep.rows, row)


cdef int for_each_row(Rows rows, RowJob job, double row_length, Team team) except -1:
    cdef Sweep sweep = Sweep(<void *>rows, job, <Index>(VALUES_PER_TASK / (row_length + 4)) + 1)
    with nogil:
        team.spread(sweep_task, &sweep, (rows.count - 1) // sweep.rows_per_task + 1)
    return team.finish()


cdef inline uint64_t mix(double value, uint64_t salt) noexcept nogil:
    cdef uint64_t bits
    value += 0.0  # -0.0 equals 0.0
    memcpy(&bits, &value, sizeof(bits))
    bits = (bits ^ (bits >> 32) ^ salt) * 0x9E3779B97F4A7C15ULL
    return (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9ULL


cdef class Rows:
    """The rows of X, seen from a centre.

    X is a C-ordered float64 array, or a canonical CSR matrix, which takes no centre. With `sparse`,
    an array keeps only the entries that differ from the centre. Training rows are streamed many
    times, so they also get a float32 copy, and hashes for `merge`.
    """

    def __init__(self, X, centre, Team team, *, bint sparse=False, bint training=False):
        cdef const double[:, ::1] table
        cdef const double[::1] values
        cdef const int32_t[::1] columns
        cdef const int64_t[::1] starts
        cdef int64_t *ends
        cdef Index row, most_entries = 0

        self.arena = Arena()
        self.count, self.matrix.width = X.shape
        self.centre = centre
        self.sparse = sparse or not isinstance(X, np.ndarray)
        if isinstance(X, np.ndarray):
            table, values = X, np.zeros(self.matrix.width) if centre is None else centre
            self.source = table, values
            self.matrix.values = self.dense = &table[0, 0]
            self.matrix.centre = &values[0]
        else:
            values, columns, starts = X.data, np.asarray(X.indices, np.int32), np.asarray(X.indptr, np.int64)
            self.source = values, columns, starts
            self.matrix.values, self.matrix.columns, self.matrix.starts = &values[0], &columns[0], &starts[0]

        if self.sparse and not self.matrix.starts:
            self.matrix.starts = ends = <int64_t *>self.arena.take(self.count + 1, sizeof(int64_t))
            for_each_row(self, self.count_entries, self.matrix.width, team)
            ends[0] = 0
            for row in range(self.count):
                ends[row + 1] += ends[row]
            self.matrix.values = <double *>self.arena.take(ends[self.count] + 1, sizeof(double))
            self.matrix.columns = <int32_t *>self.arena.take(ends[self.count] + 1, sizeof(int32_t))
            for_each_row(self, self.copy_entries, self.matrix.width, team)

        self.mean_entries = self.matrix.width
        if self.sparse:
            self.mean_entries = <double>self.matrix.starts[self.count] / max(self.count, 1)
            for row in range(self.count):
                if self.matrix.starts[row + 1] - self.matrix.starts[row] > most_entries:
                    self.longest_row, most_entries = row, self.matrix.starts[row + 1] - self.matrix.starts[row]
        elif training:
            self.matrix.rounded = <float *>self.arena.take(self.count * self.matrix.width, sizeof(float))
        if training:
            self.hashes = <uint64_t *>self.arena.take(self.count, sizeof(uint64_t))

        values = self.norms = np.empty(self.count)
        self.matrix.norms = &values[0]
        for_each_row(self, self.measure, self.mean_entries, team)
        for row in range(self.count):
            self.largest_norm = max(self.largest_norm, values[row])

    cdef void count_entries(self, Index row) noexcept nogil:
        cdef const double *x = self.dense + row * self.matrix.width
        cdef Index k, entries = 0
        for k in range(self.matrix.width):
            entries += x[k] != self.matrix.centre[k]
        (<int64_t *>self.matrix.starts)[row + 1] = entries

    cdef void copy_entries(self, Index row) noexcept nogil:
        cdef const double *x = self.dense + row * self.matrix.width
        cdef const double *centre = self.matrix.centre
        cdef Index k, entry = self.matrix.starts[row], end = self.matrix.starts[row + 1]
        for k in range(self.matrix.width):
            if entry == end:
                break
            # Writing every value and keeping some avoids a branch that cannot be predicted.
            (<double *>self.matrix.values)[entry] = x[k] - centre[k]
            (<int32_t *>self.matrix.columns)[entry] = k
            entry += x[k] != centre[k]

    cdef void measure(self, Index row) noexcept nogil:
        cdef Index k, width = self.matrix.width
        cdef const double *x = self.matrix.values
        cdef const double *centre = self.matrix.centre
        cdef float *rounded = <float *>self.matrix.rounded
        cdef double norm = 0, value
        cdef uint64_t hashed = 0
        if self.sparse:
            for k in range(self.matrix.starts[row], self.matrix.starts[row + 1]):
                norm += x[k] * x[k]
                hashed += mix(x[k], self.matrix.columns[k])
        else:
            x += row * width
            for k in range(width):
                value = x[k] - centre[k]
                norm += value * value
                if rounded:
                    rounded[row * width + k] = <float>value
                    hashed += mix(x[k], k)
        (<double *>self.matrix.norms)[row] = norm
        if self.hashes:
            self.hashes[row] = hashed

    cdef bint equal(self, Index a, Index b) noexcept nogil:
        cdef const Matrix *m = &self.matrix
        cdef Index k, first = a * m.width, second = b * m.width, length = m.width
        if self.sparse:
            first, second, length = m.starts[a], m.starts[b], m.starts[a + 1] - m.starts[a]
            if length != m.starts[b + 1] - second:
                return False
        for k in range(length):
            if m.values[first + k] != m.values[second + k]:
                return False
            if self.sparse and m.columns[first + k] != m.columns[second + k]:
                return False
        return True

    def merge(self, const Index[::1] ids, const double[::1] labels, const double[::1] costs, Team team):
        """Group the training rows `ids` that have equal values and labels, in order of first appearance.

        Returns each row's group, the cost of the rows before it in that group, and each group's
        first place in `ids` and total cost.
        """
        cdef Index count = ids.shape[0], groups = 0, k, place, group, first
        cdef int shift = 63 - int(count).bit_length()
        cdef int32_t[::1] table = np.full((<Index>1) << (64 - shift), -1, np.int32)
        group_of, firsts = np.empty(count, np.intp), np.empty(count, np.intp)
        before, totals = np.empty(count), np.empty(count)
        cdef Index[::1] group_view = group_of, first_view = firsts
        cdef double[::1] before_view = before, total_view = totals
        with nogil:
            for k in range(count):
                if k % 4096 == 0 and team.halted():
                    break
                place = (self.hashes[ids[k]] + mix(labels[k], 1)) >> shift
                while table[place] >= 0:
                    first = first_view[table[place]]
                    if labels[first] == labels[k] and self.hashes[ids[first]] == self.hashes[ids[k]]:
                        if self.equal(ids[first], ids[k]):
                            break
                    place = (place + 1) & (table.shape[0] - 1)
                if table[place] < 0:
                    table[place], first_view[groups], total_view[groups] = groups, k, 0
                    groups += 1
                group = group_view[k] = table[place]
                before_view[k] = total_view[group]
                total_view[group] += costs[k]
        team.finish()
        return group_of, before, firsts[:groups], totals[:groups]
