"""Passes over a whole data matrix, on every thread and within reach of Ctrl-C."""

import numpy as np

from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from fastsmo._engine._rows cimport view_matrix
from fastsmo._engine._runtime cimport Arena, Team, count_up
from fastsmo._engine._simd cimport Index, Matrix, simd

cdef Index MOMENT_BLOCK = 4096  # values; two passes over them stay in L1


cdef struct Moments:
    Matrix matrix
    double *out


cdef void measure_moments(void *context, Index first, Index last) noexcept nogil:
    cdef Moments *job = <Moments *>context
    cdef Index row
    for row in range(first, last):
        simd().row_moments(&job.matrix, row, job.out + 2 * row)


def row_moments(X, Team team):
    """[row, 2]: the sum of its features, and the sum of their squared distances from their mean."""
    cdef Moments job
    cdef double[:, ::1] out = np.empty((X.shape[0], 2))
    views = view_matrix(X, &job.matrix)
    cdef double cost = 30 + <double>views[0].size / out.shape[0]
    job.out = &out[0, 0]
    with nogil:
        team.split(measure_moments, &job, out.shape[0], cost, 1)
    team.finish()
    return np.asarray(out)


def moments(values, Team team):
    """The same of one long row: a contiguous array of any shape. They are not finite if a value is not."""
    cdef Moments job
    cdef Index k, count = values.size, whole = count // MOMENT_BLOCK, rest = count % MOMENT_BLOCK
    cdef Arena arena = Arena()
    cdef double total = 0, squares = 0, size
    _views = view_matrix(values.reshape(1, -1), &job.matrix)
    job.out = arena.doubles(2 * whole + 2)
    job.matrix.width = MOMENT_BLOCK
    job.matrix.stride = MOMENT_BLOCK
    with nogil:
        team.split(measure_moments, &job, whole, MOMENT_BLOCK, 1)
        job.matrix.width = rest
        measure_moments(&job, whole, whole + (rest > 0))
    team.finish()
    for k in range(whole + (rest > 0)):
        total += job.out[2 * k]
    for k in range(whole + (rest > 0)):
        size = MOMENT_BLOCK if k < whole else rest
        squares += job.out[2 * k + 1] + size * (job.out[2 * k] / size - total / count) ** 2
    return total, squares


cdef struct Inspection:
    Matrix matrix
    Index flawed_runs


cdef void inspect_rows(void *context, Index first, Index last) noexcept nogil:
    """Counts in long loops over all the entries, which the compiler makes vector code of."""
    cdef Inspection *job = <Inspection *>context
    cdef Matrix X = job.matrix
    cdef Index row, k, start = X.starts[first], end = X.starts[last]
    cdef uint32_t flawed = 0, falls = 0
    for k in range(start, end if X.singles else start):
        flawed |= X.singles[k] == 0
    for k in range(start, end if X.doubles else start):
        flawed |= X.doubles[k] == 0
    for k in range(start + 1, end):
        falls += X.columns[k] <= X.columns[k - 1]
    for row in range(first, last):
        k = X.starts[row]
        if k < X.starts[row + 1]:
            flawed |= (X.columns[k] < 0) | (X.columns[X.starts[row + 1] - 1] >= X.width)
            falls -= k > start and X.columns[k] <= X.columns[k - 1]  # a fall from one row to the next is in order
    if flawed or falls:
        count_up(&job.flawed_runs)


def is_canonical(X, Team team):
    """Whether each row's columns rise within the width, and no value is zero. X's indptr must be valid."""
    if X.indices.dtype != np.int32:  # narrowing them could hide one that is out of range
        return False
    cdef Inspection job
    cdef Index n_rows = X.shape[0]
    cdef double cost = 10 + 2.0 * X.nnz / n_rows
    _views = view_matrix(X, &job.matrix)
    job.flawed_runs = 0
    with nogil:
        team.split(inspect_rows, &job, n_rows, cost, 1)
    team.finish()
    return not job.flawed_runs


cdef struct Copying:
    const unsigned char *source
    const Index *rows
    Index row_bytes
    unsigned char *out


cdef void copy_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Copying *job = <Copying *>context
    cdef Index k
    for k in range(first, last):
        memcpy(job.out + k * job.row_bytes, job.source + job.rows[k] * job.row_bytes, job.row_bytes)


def take_dense_rows(X, const Index[::1] rows, Team team):
    """X[rows], for a C-ordered array and indices that are in range."""
    result = np.empty((rows.shape[0], X.shape[1]), X.dtype)
    cdef const unsigned char[:, ::1] source = X.view(np.uint8)
    cdef unsigned char[:, ::1] out = result.view(np.uint8)
    cdef Copying job = Copying(&source[0, 0], &rows[0], source.shape[1], &out[0, 0])
    with nogil:
        team.split(copy_rows, &job, rows.shape[0], 5 + job.row_bytes / 4.0, 1)
    team.finish()
    return result
