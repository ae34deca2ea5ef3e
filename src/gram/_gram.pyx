"""The solver's view of a symmetric matrix K, and the case where a caller supplies its rows.

A Gram knows nothing of labels or costs, so class pairs, folds and values of C can share one.
"""

import numpy as np

from libc.math cimport fabs, sqrt

from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport level

cdef Index FETCH_BYTES = 1 << 23  # the most that one call to a row function returns, if a row fits


cdef class Gram:
    """The interface. Only the copies that worker() makes can compute."""

    cdef Gram worker(self, Team team, int threads):
        """A copy with buffers of its own, for one solver."""
        raise NotImplementedError

    def expect_blocks(self, ids, ends, double most_bytes, Team team):
        """A hint that many problems will each hold some of the row sets ids[ends[b - 1]:ends[b]], whole."""

    cdef double size(self, Index row) noexcept nogil:
        """A number with |K[i, j]| <= size(i) * size(j)."""
        return self.largest

    cdef double share(self, const Ops *ops, Index row) noexcept nogil:
        """This row's part in the error bound of _tiles.pxd."""
        return self.count / 4.0 + 1

    cdef void fill_columns(self, const Ops *ops, const Index *rows, const Index *places, Index n_rows,
                           const Index *ids, Index count, void **columns) noexcept nogil:
        """columns[c][places[r]] = K[rows[r], ids[c]], where NULL places are 0, 1, 2..."""

    cdef void fill_square(self, const Ops *ops, const Index *ids, Index count, void **rows) noexcept nogil:
        """rows[r][c] = K[ids[r], ids[c]], where the rows follow one another in memory."""
        self.fill_columns(ops, ids, NULL, count, ids, count, rows)

    cdef void apply(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, const double *weights,
                    Index count, double *out) noexcept nogil:
        """out[r] += the sum over c of K[rows[r], ids[c]] * weights[c]"""

    cdef void project(self, const Index *rows, Index n_rows, const double *w, double *out) noexcept nogil:
        """out += features[rows] @ w, where there are features."""

    cdef double centring_shift(self, const Index *ids, const double *weights, Index count) noexcept nogil:
        """What every entry of K @ weights lost when the data was centred."""
        return 0


def multiply(Gram gram, const Index[::1] rows, const Index[::1] ids, const double[::1] weights, Team team):
    """K[rows][:, ids] @ weights, in float64."""
    result = np.zeros(rows.shape[0])
    cdef double[::1] out = result
    cdef Gram worker = gram.worker(team, team.threads)
    with nogil:
        worker.apply(level().exact, &rows[0], rows.shape[0], &ids[0], &weights[0], ids.shape[0], &out[0])
    team.finish()
    return result


cdef class SuppliedGram(Gram):
    """Rows from a C function, in float64."""

    cdef int connect(self, Index count, RowFunction function, void *context) except -1:
        self.count = self.rank = count
        self.function, self.context = function, context
        self.worth_caching = self.whole_rows = True
        self.batch = max(1, min(64, FETCH_BYTES // (count * <Index>sizeof(double))))
        return 0

    cdef SuppliedGram blank(self):
        cdef SuppliedGram copy = SuppliedGram.__new__(SuppliedGram)
        copy.connect(self.count, self.function, self.context)
        return copy

    cdef Gram worker(self, Team team, int threads):
        cdef SuppliedGram copy = self.blank()
        cdef Arena arena = Arena()
        cdef Index k
        copy.team, copy.arena, copy.largest = team, arena, self.largest
        copy.fetched = <double *>arena.take(self.batch * self.count, sizeof(double))
        copy.sizes = <double *>arena.take(self.count, sizeof(double))
        for k in range(self.count):
            copy.sizes[k] = -1
        return copy

    cdef const double *fetch(self, const Index *ids, Index count) noexcept nogil:
        cdef Index k, c
        cdef double top
        if self.team.halted():
            return NULL
        if self.function(self.context, ids, count, self.fetched):
            with gil:
                self.team.fail(RuntimeError("The row function reported a failure."))
            return NULL
        self.values += count * self.count
        for k in range(count):
            top = 0
            for c in range(k * self.count, (k + 1) * self.count):
                top = max(top, fabs(self.fetched[c]))
            self.sizes[ids[k]] = sqrt(top)
            self.largest = max(self.largest, sqrt(top))
        return self.fetched

    cdef const double *row(self, const Index *ids, Index count, Index k) noexcept nogil:
        """Row ids[k], or NULL after a failure. Ask for k = 0, 1, 2... in order."""
        if k % self.batch == 0 and not self.fetch(ids + k, min(self.batch, count - k)):
            return NULL
        return self.fetched + k % self.batch * self.count

    cdef double size(self, Index row) noexcept nogil:
        return self.sizes[row] if self.sizes[row] >= 0 else self.largest

    cdef void fill_columns(self, const Ops *ops, const Index *rows, const Index *places, Index n_rows,
                           const Index *ids, Index count, void **columns) noexcept nogil:
        cdef Index c, r
        cdef const double *row
        for c in range(count):
            row = self.row(ids, count, c)
            if not row:
                return
            for r in range(n_rows):
                (<double *>columns[c])[places[r] if places else r] = row[rows[r]]

    cdef void apply(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, const double *weights,
                    Index count, double *out) noexcept nogil:
        cdef Index c, r
        cdef const double *row
        for c in range(count):
            row = self.row(ids, count, c)
            if not row:
                return
            for r in range(n_rows):
                out[r] += weights[c] * row[rows[r]]


cdef class MatrixGram(SuppliedGram):
    """A matrix in memory: C-ordered, float64, symmetric and finite."""

    cdef const double[:, ::1] matrix

    def __init__(self, matrix, double largest_entry):
        self.matrix = matrix
        self.connect(self.matrix.shape[0], NULL, NULL)
        self.largest = sqrt(largest_entry)
        self.batch = 1

    cdef SuppliedGram blank(self):
        return MatrixGram(self.matrix, 0)

    cdef const double *row(self, const Index *ids, Index count, Index k) noexcept nogil:
        if self.team.halted():
            return NULL
        return &self.matrix[ids[k], 0]

    cdef double size(self, Index row) noexcept nogil:
        return self.largest


cdef int call_python(void *context, const Index *ids, Index count, double *out) noexcept nogil:
    with gil:
        return (<CallableGram>context).call(ids, count, out)


cdef class CallableGram(SuppliedGram):
    """Rows from a Python function, which maps an index array to a checked float64 array."""

    cdef object python_function

    def __init__(self, function, Index count):
        self.python_function = function
        self.connect(count, call_python, <void *>self)

    cdef SuppliedGram blank(self):
        return CallableGram(self.python_function, self.count)

    cdef int call(self, const Index *ids, Index count, double *out) noexcept:
        try:
            rows = self.python_function(np.array(<Index[:count]><Index *>ids))
            np.asarray(<double[:count, :self.count]>out)[:] = rows
        except BaseException as error:
            self.team.fail(error)
            return -1
        return 0
