"""Prediction with the linear kernel, whose outputs are planes. Rows are read in place, in their own precision."""

import numpy as np

from fastsmo._engine._double_double cimport DoubleDouble, add_term, dd_of, dd_times, two_product, two_sum
from fastsmo._engine._outputs cimport Outputs
from fastsmo._engine._rows cimport view_matrix
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport OVERLAP_PRODUCT, Index, Matrix, simd, slab_of, parts_of, value_at

cdef enum:
    SLAB = 4096  # features; so much of w stays in L1


cdef struct Normals:
    Matrix matrix
    void *outputs
    double *out
    double *squares  # by item: the sum of those of the values that it read


cdef void sum_slabs(void *context, Index first, Index last) noexcept nogil:
    """Each item is one slab of one output."""
    cdef Normals *job = <Normals *>context
    cdef Index item, entry, output, start, row, width = job.matrix.width, n_slabs = parts_of(width, SLAB)
    cdef Matrix slab
    cdef double squares
    for item in range(first, last):
        output = item // n_slabs
        start = item % n_slabs * SLAB
        slab = slab_of(&job.matrix, start, SLAB)
        squares = 0
        for entry in range((<Outputs>job.outputs).starts[output], (<Outputs>job.outputs).starts[output + 1]):
            row = (<Outputs>job.outputs).vectors[entry]
            simd().add_row(&slab, row, (<Outputs>job.outputs).weights[entry], job.out + output * width + start)
            squares += simd().row_norm(&slab, row, OVERLAP_PRODUCT)
        job.squares[item] = squares


cdef void sum_slabs_extended(void *context, Index first, Index last) noexcept nogil:
    cdef Normals *job = <Normals *>context
    cdef Index item, entry, output, start, row, k, size, width = job.matrix.width, n_slabs = parts_of(width, SLAB)
    cdef DoubleDouble[SLAB] sums
    cdef const double *centre = job.matrix.centre
    cdef double weight, value
    for item in range(first, last):
        output = item // n_slabs
        start = item % n_slabs * SLAB
        size = min(<Index>SLAB, width - start)
        for k in range(size):
            sums[k] = dd_of(0)
        for entry in range((<Outputs>job.outputs).starts[output], (<Outputs>job.outputs).starts[output + 1]):
            row = (<Outputs>job.outputs).vectors[entry]
            weight = (<Outputs>job.outputs).weights[entry]
            for k in range(size):
                value = value_at(&job.matrix, row * width + start + k)
                add_term(&sums[k], dd_times(two_sum(value, -centre[start + k] if centre else 0), weight))
        for k in range(size):
            job.out[output * width + start + k] = sums[k].high


def normals(vectors, const double[::1] centre, Outputs outputs, Team team, bint extended=False):
    """[output, feature]: each output's weighted sum of these dense vectors, minus the centre if there is one.

    It also returns a bound on the size of those differences. `extended` sums them in double-double, with no such bound.
    """
    cdef Normals job
    _views = view_matrix(vectors, &job.matrix)
    cdef double[:, ::1] out = np.zeros((outputs.count, job.matrix.width))
    cdef double cost = 20 + <double>outputs.starts[outputs.count] / outputs.count * min(<Index>SLAB, job.matrix.width)
    job.outputs = <void *>outputs
    job.out = &out[0, 0]
    if centre is not None:
        job.matrix.centre = &centre[0]
    cdef Index items = outputs.count * parts_of(job.matrix.width, SLAB)
    cdef double[::1] squares = np.full(items, np.inf)
    job.squares = &squares[0]
    with nogil:
        if extended:
            team.split(sum_slabs_extended, &job, items, 8 * cost, 1)
        else:
            team.split(sum_slabs, &job, items, cost, 1)
    team.finish()
    return np.asarray(out), float(np.max(squares)) ** 0.5


def sparse_normal(vectors, Outputs outputs, Index output):
    """One output's weighted sum of these sparse vectors, by way of double-double."""
    cdef Matrix matrix
    _views = view_matrix(vectors, &matrix)
    cdef double[:, ::1] parts = np.zeros((matrix.width, 2))
    cdef DoubleDouble *sums = <DoubleDouble *>&parts[0, 0]
    cdef Index entry, k
    with nogil:
        for entry in range(outputs.starts[output], outputs.starts[output + 1]):
            for k in range(matrix.starts[outputs.vectors[entry]], matrix.starts[outputs.vectors[entry] + 1]):
                add_term(sums + matrix.columns[k], two_product(outputs.weights[entry], value_at(&matrix, k)))
    return np.asarray(parts)[:, 0]


cdef struct Products:
    Matrix matrix
    const double *w
    Index n_outputs, n_rows
    double *out


cdef void multiply_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Products *job = <Products *>context
    cdef Index row, k
    for row in range(first, last):
        for k in range(job.n_outputs):
            job.out[k * job.n_rows + row] = simd().row_dot(&job.matrix, row, job.w + k * job.matrix.width)


def project(X, const double[:, ::1] w, Team team):
    """w @ X.T, one product at a time: for few outputs."""
    cdef Products job
    views = view_matrix(X, &job.matrix)
    cdef double[:, ::1] out = np.empty((w.shape[0], X.shape[0]))
    cdef double cost = w.shape[0] * (20 + <double>views[0].size / X.shape[0])
    job.w = &w[0, 0]
    job.n_outputs = w.shape[0]
    job.n_rows = out.shape[1]
    job.out = &out[0, 0]
    with nogil:
        team.split(multiply_rows, &job, job.n_rows, cost, 8)
    team.finish()
    return np.asarray(out)


cdef void combine_features(void *context, Index first, Index last) noexcept nogil:
    cdef Products job = (<Products *>context)[0]
    cdef Index row, e, k
    cdef const double *weights
    cdef double *out
    cdef double value
    for row in range(first, last):
        out = job.out + row * job.n_outputs
        for e in range(job.matrix.starts[row], job.matrix.starts[row + 1]):
            weights = job.w + job.matrix.columns[e] * job.n_outputs
            value = value_at(&job.matrix, e)
            for k in range(job.n_outputs):
                out[k] += value * weights[k]


def project_sparse(X, const double[:, ::1] by_feature, Team team):
    """X @ by_feature, for a CSR matrix and many outputs."""
    cdef Products job
    views = view_matrix(X, &job.matrix)
    cdef double[:, ::1] out = np.zeros((X.shape[0], by_feature.shape[1]))
    cdef double cost = 20 + (5 + by_feature.shape[1]) * <double>views[0].size / X.shape[0]
    job.w = &by_feature[0, 0]
    job.n_outputs = out.shape[1]
    job.out = &out[0, 0]
    with nogil:
        team.split(combine_features, &job, out.shape[0], cost, 8)
    team.finish()
    return np.asarray(out)
