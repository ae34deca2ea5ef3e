"""Gram matrices whose rows a caller's function supplies, and sparse ones."""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from fastsmo._engine._bounds cimport Bounded, ErrorBound
from fastsmo._engine._double_double cimport EXTENDED_EPSILON, DoubleDouble, add_term, dd_of, two_product
from fastsmo._engine._gram cimport Terms, mass_of
from fastsmo._engine._rows cimport view_matrix
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport LINK_IDENTITY, Matrix, Ops, Sink, value_at

cdef Index FETCH_BYTES = 1 << 23  # the most that one call to a row function returns, if a row fits


cdef inline ErrorBound plain_error(Gram gram, Terms terms) noexcept nogil:
    """For exact values that are added one after another."""
    return ErrorBound(DBL_EPSILON * (terms.count + 2) / 2 * mass_of(gram, terms), 0)


cdef inline Bounded bounded_total(DoubleDouble sum, double size) noexcept nogil:
    """Of exact values times weights, whose sizes add up to `size`."""
    return Bounded(sum.high, EXTENDED_EPSILON * size + DBL_EPSILON * fabs(sum.high))


cdef class SuppliedGram(Gram):
    """Rows from a C function, in float64."""

    cdef int connect(self, Index count, RowFunction function, void *context) except -1:
        self.count = self.rank = count
        self.function = function
        self.context = context
        self.kernel.link = LINK_IDENTITY
        self.worth_caching = self.whole_rows = self.calls_python = True
        self.batch = max(1, min(64, FETCH_BYTES // (count * <Index>sizeof(double))))
        return 0

    cdef Gram worker(self, Team team):
        cdef SuppliedGram copy = self.copy_to(SuppliedGram.__new__(SuppliedGram), team)
        cdef Index k
        copy.function = self.function
        copy.context = self.context
        copy.owner = self
        copy.arena = Arena()
        copy.fetched = copy.arena.doubles(self.batch * self.count)
        copy.norms = copy.row_tops = copy.arena.doubles(self.count)
        for k in range(self.count):
            copy.row_tops[k] = -1
        return copy

    cdef bint fetch(self, const Index *ids, Index count) noexcept nogil:
        cdef Index k, c
        cdef double top
        if self.team.halted():
            return False
        if self.function(self.context, ids, count, self.fetched):
            with gil:
                self.team.fail(RuntimeError("The row function reported a failure."))
            return False
        self.values += count * self.count
        for k in range(count):
            top = 0
            for c in range(k * self.count, (k + 1) * self.count):
                top = max(top, fabs(self.fetched[c]))
            self.row_tops[ids[k]] = top
            self.largest = max(self.largest, sqrt(top))
        return True

    cdef const double *row(self, const Index *ids, Index count, Index k) noexcept nogil:
        """Row ids[k], or NULL after a failure. Ask for k = 0, 1, 2... in order."""
        if k % self.batch == 0 and not self.fetch(ids + k, min(self.batch, count - k)):
            return NULL
        return self.fetched + k % self.batch * self.count

    cdef void fill_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                           Sink sink) noexcept nogil:
        cdef Index c, r
        cdef const double *row
        cdef double *column
        for c in range(count):
            row = self.row(ids, count, c)
            column = <double *>sink.out + (sink.slots[c] if sink.slots else c) * sink.stride
            if not row:
                return
            for r in range(n_rows):
                column[r] = row[rows[r]]

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        cdef Index c, r
        cdef const double *row
        for c in range(terms.count):
            row = NULL if self.gives_up() else self.row(terms.ids, terms.count, c)
            if not row:
                break
            for r in range(n_rows):
                out[r] += terms.weights[c] * row[rows[r]]
        return plain_error(self, terms)

    cdef ErrorBound fresh_error(self, Terms terms) noexcept nogil:
        return plain_error(self, terms)

    cdef void extend(self, const Index *rows, Index n_rows, Terms terms, Bounded *out) noexcept nogil:
        cdef Index c, r
        cdef const double *row
        cdef DoubleDouble sum
        cdef double size
        for r in range(n_rows):
            row = NULL if self.gives_up() else self.row(rows, n_rows, r)
            sum = dd_of(0)
            size = 0
            if not row:
                return
            for c in range(terms.count):
                add_term(&sum, two_product(terms.weights[c], row[terms.ids[c]]))
                size += fabs(terms.weights[c] * row[terms.ids[c]])
            out[r] = bounded_total(sum, size)


cdef int call_python(void *context, const Index *ids, Index count, double *out) noexcept nogil:
    with gil:
        return (<CallableGram>context).call(ids, count, out)


cdef class CallableGram(SuppliedGram):
    """Rows from a Python function, which maps an index array to a checked float64 array."""

    cdef object python_function

    def __init__(self, function, Index count):
        self.python_function = function
        self.connect(count, call_python, <void *>self)

    cdef Gram worker(self, Team team):
        cdef CallableGram caller = CallableGram(self.python_function, self.count)
        caller.team = team
        return SuppliedGram.worker(caller, team)

    cdef int call(self, const Index *ids, Index count, double *out) noexcept:
        cdef Index[::1] wanted  # with no declared view, Cython's shared support code does not compile
        try:
            wanted = <Index[:count]><Index *>ids
            rows = self.python_function(np.array(wanted))
            np.asarray(<double[:count, :self.count]>out)[:] = rows
        except BaseException as error:
            self.team.fail(error)
            return -1
        return 0


cdef class SparseGram(Gram):
    """A symmetric, canonical CSR matrix. Its work follows the entries."""

    cdef Matrix entries
    cdef list views
    cdef Arena arena
    cdef double *by_row     # all zero between calls
    cdef Index *first_place  # by row: where a request first names it; -1 between calls

    def __init__(self, Q):
        self.views = view_matrix(Q, &self.entries)
        self.count = Q.shape[0]
        self.rank = Q.shape[0]
        self.kernel.link = LINK_IDENTITY
        self.float64_updates = True
        self.largest = sqrt(np.abs(Q.data).max(initial=0))

    cdef Gram worker(self, Team team):
        cdef SparseGram copy = self.copy_to(SparseGram.__new__(SparseGram), team)
        cdef Index k
        copy.entries = self.entries
        copy.views = self.views
        copy.arena = Arena()
        copy.by_row = copy.arena.doubles(self.count)
        copy.first_place = copy.arena.indices(self.count)
        for k in range(self.count):
            copy.by_row[k] = 0
            copy.first_place[k] = -1
        return copy

    cdef void fill_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                           Sink sink) noexcept nogil:
        """The rows must be distinct."""
        cdef const Matrix *Q = &self.entries
        cdef Index c, r, e
        cdef double *column
        for r in range(n_rows):
            self.first_place[rows[r]] = r
        for c in range(count):
            column = <double *>sink.out + c * sink.stride
            for r in range(n_rows):
                column[r] = 0
            for e in range(Q.starts[ids[c]], Q.starts[ids[c] + 1]):
                if self.first_place[Q.columns[e]] >= 0:
                    column[self.first_place[Q.columns[e]]] = value_at(Q, e)
        for r in range(n_rows):
            self.first_place[rows[r]] = -1

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        cdef const Matrix *Q = &self.entries
        cdef Index c, r, e
        for c in range(terms.count):
            for e in range(Q.starts[terms.ids[c]], Q.starts[terms.ids[c] + 1]):
                self.by_row[Q.columns[e]] += terms.weights[c] * value_at(Q, e)
        for r in range(n_rows):
            out[r] += self.by_row[rows[r]]
        for c in range(terms.count):
            for e in range(Q.starts[terms.ids[c]], Q.starts[terms.ids[c] + 1]):
                self.by_row[Q.columns[e]] = 0
        return plain_error(self, terms)

    cdef ErrorBound fresh_error(self, Terms terms) noexcept nogil:
        return plain_error(self, terms)

    cdef void extend(self, const Index *rows, Index n_rows, Terms terms, Bounded *out) noexcept nogil:
        """The ids must be distinct."""
        cdef const Matrix *Q = &self.entries
        cdef Index c, r, e
        cdef DoubleDouble sum
        cdef double size
        for c in range(terms.count):
            self.by_row[terms.ids[c]] = terms.weights[c]
        for r in range(n_rows):
            sum = dd_of(0)
            size = 0
            for e in range(Q.starts[rows[r]], Q.starts[rows[r] + 1]):
                add_term(&sum, two_product(self.by_row[Q.columns[e]], value_at(Q, e)))
                size += fabs(self.by_row[Q.columns[e]] * value_at(Q, e))
            out[r] = bounded_total(sum, size)
        for c in range(terms.count):
            self.by_row[terms.ids[c]] = 0
