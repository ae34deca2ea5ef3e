"""The linear kernel's Gram matrix. K @ weights is X @ w, with w = X.T @ weights: one pass over X for any weights.

Centring changes K by terms that vanish when the weights sum to zero, except for one constant.
A penalised intercept is one more feature, the same in every row, which adds `kernel.coef0` to K.
"""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from fastsmo._engine._blocks cimport ClassBlocks
from fastsmo._engine._bounds cimport Bounded, ErrorBound, overlap_roundings
from fastsmo._engine._double_double cimport (
    EXTENDED_EPSILON, DoubleDouble, add_term, dd_add, dd_of, dd_times, two_product, two_sum,
)
from fastsmo._engine._gram cimport Gram, mass_of, size_of
from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Matrix, Ops, simd, value_at

cdef Index MOST_PARTS = 32, PART_ENTRIES = 1 << 16, PARTS_ROOM = 1 << 20


cdef struct Projection:
    const Matrix *matrix
    const Index *rows
    const double *w
    double constant
    double *out


cdef void project_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Projection job = (<Projection *>context)[0]
    cdef double (*row_dot)(const Matrix *, Index, const double *) noexcept nogil
    cdef Index r
    row_dot = simd().row_dot
    for r in range(first, last):
        job.out[r] += row_dot(job.matrix, job.rows[r], job.w) + job.constant


cdef struct Summation:
    const Matrix *matrix
    Terms terms
    Index n_parts
    double *out


cdef void sum_part(void *context, Index part) noexcept nogil:
    cdef Summation job = (<Summation *>context)[0]
    cdef double *w = job.out + part * job.matrix.width
    cdef Index c
    if job.n_parts > 1:
        memset(w, 0, job.matrix.width * sizeof(double))
    for c in range(job.terms.count * part // job.n_parts, job.terms.count * (part + 1) // job.n_parts):
        simd().add_row(job.matrix, job.terms.ids[c], job.terms.weights[c], w)


cdef inline Index parts_for(LinearGram gram, Index count) noexcept nogil:
    """It depends on the data alone, and so does the order of the additions."""
    cdef double entries = count * (gram.rows.mean_entries + 8)
    return max(1, min(gram.most_parts, <Index>(entries / max(PART_ENTRIES, 8 * gram.matrix.width))))


cdef inline double w_error(LinearGram gram, Terms terms) noexcept nogil:
    """A bound on the length of the error in form_w."""
    cdef Index parts = parts_for(gram, terms.count)
    return DBL_EPSILON * (terms.count // parts + parts + 4) / 2 * mass_of(gram, terms)


cdef inline double weight_sum(Terms terms) noexcept nogil:
    cdef DoubleDouble sum = dd_of(0)
    cdef Index c
    for c in range(terms.count):
        add_term(&sum, dd_of(terms.weights[c]))
    return sum.high


cdef inline double constant_part(LinearGram gram, Terms terms) noexcept nogil:
    return gram.kernel.coef0 * weight_sum(terms) if gram.kernel.coef0 else 0


cdef DoubleDouble extended_dot(LinearGram gram, Index row) noexcept nogil:
    """A centred row's product with w."""
    cdef const Matrix *given = &gram.rows.given
    cdef const double *centre = gram.rows.centre_values
    cdef DoubleDouble sum = dd_of(0)
    cdef double value
    cdef Index k
    if given.starts:
        for k in range(given.starts[row], given.starts[row + 1]):
            add_term(&sum, two_product(value_at(given, k), gram.w[given.columns[k]]))
    else:
        for k in range(given.width):
            value = value_at(given, row * given.width + k)
            add_term(&sum, dd_times(two_sum(value, -centre[k] if centre else 0), gram.w[k]))
    return sum


cdef class LinearGram(FeatureGram):

    def __init__(self, Rows rows, kernel, duplicates=None, ClassBlocks blocks=None, double constant=0):
        cdef const double[::1] centre = rows.centre
        super().__init__(rows, kernel, duplicates, blocks)
        self.kernel.coef0 = constant
        self.set_gamma(0)
        self.linear = self.float64_updates = True
        self.worth_caching = False
        if self.batch and not rows.sparse:  # a round costs a pass over X, however many variables it moves
            self.batch = 2 * self.batch
        self.rank = min(rows.matrix.width + 1, rows.count)
        self.most_parts = max(1, min(MOST_PARTS, PARTS_ROOM // rows.matrix.width))
        if rows.centre is not None:
            self.centre = &centre[0]
            largest = np.abs(rows.centre).max(initial=0)  # so that no square overflows
            self.centre_length = largest and largest * np.sqrt(np.square(rows.centre / largest).sum())

    cdef Gram worker(self, Team team):
        cdef LinearGram copy = FeatureGram.worker(self, team)
        cdef Index width = self.matrix.width
        copy.arena = Arena()
        copy.centre = self.centre
        copy.most_parts = parts_for(self, self.count)
        copy.w = copy.arena.doubles(width)
        copy.partial_ws = copy.arena.doubles(copy.most_parts * width)
        memset(copy.w, 0, width * sizeof(double))
        return copy

    cdef double form_w(self, Terms terms) noexcept nogil:
        """Returns a bound on the length of w's error."""
        cdef Index k, part, width = self.matrix.width, parts = parts_for(self, terms.count)
        cdef double *out = self.partial_ws if parts > 1 else self.w
        cdef Summation job = Summation(self.matrix, terms, parts, out)
        self.team.spread(sum_part, &job, parts)
        for part in range(parts if parts > 1 else 0):
            for k in range(width):
                self.w[k] += self.partial_ws[part * width + k]
        return w_error(self, terms)

    cdef double form_extended_w(self, Terms terms) noexcept nogil:
        """The same by way of double-double. The bound leaves out the last rounding of each entry, to float64."""
        cdef const Matrix *given = &self.rows.given
        cdef const double *centre = self.rows.centre_values
        cdef DoubleDouble *sums = <DoubleDouble *>calloc(given.width, sizeof(DoubleDouble))
        cdef double weight, value
        cdef Index c, k, row
        if not sums:
            self.team.fail_for_memory()
            return 0
        for c in range(terms.count):
            row = terms.ids[c]
            weight = terms.weights[c]
            if c % 256 == 255 and self.team.halted():
                break
            if given.starts:
                for k in range(given.starts[row], given.starts[row + 1]):
                    add_term(sums + given.columns[k], two_product(weight, value_at(given, k)))
            else:
                for k in range(given.width):
                    value = value_at(given, row * given.width + k)
                    add_term(sums + k, dd_times(two_sum(value, -centre[k] if centre else 0), weight))
        for k in range(given.width):
            self.w[k] = sums[k].high
        free(sums)
        return EXTENDED_EPSILON * mass_of(self, terms)

    cdef void clear_w(self, Terms terms) noexcept nogil:
        cdef const Matrix *m = self.matrix
        cdef Index c, k
        if not m.starts or m.width < 4 * terms.count * self.rows.mean_entries:
            memset(self.w, 0, m.width * sizeof(double))
            return
        for c in range(terms.count):
            for k in range(m.starts[terms.ids[c]], m.starts[terms.ids[c] + 1]):
                self.w[m.columns[k]] = 0

    cdef void project(self, const Index *rows, Index n_rows, const double *w, double constant,
                      double *out) noexcept nogil:
        """out += X[rows] @ w + constant"""
        cdef Projection job = Projection(self.matrix, rows, w, constant, out)
        self.team.split(project_rows, &job, n_rows, 20 + self.rows.mean_entries * (2 if self.rows.sparse else 0.5), 8)

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        if terms.count:
            self.form_w(terms)
            self.project(rows, n_rows, self.w, constant_part(self, terms), out)
            self.clear_w(terms)
        return self.fresh_error(terms)

    cdef ErrorBound fresh_error(self, Terms terms) noexcept nogil:
        """A product with w has a dot product's roundings, which are two shares."""
        cdef double more = overlap_roundings(self.matrix, 0, True) / overlap_roundings(self.matrix, 0, False)
        return ErrorBound(w_error(self, terms), 2 * more * DBL_EPSILON * mass_of(self, terms))

    cdef void extend(self, const Index *rows, Index n_rows, Terms terms, Bounded *out) noexcept nogil:
        """The cancellation is mostly in w, so it may be rounded to float64 before its products with the rows."""
        cdef double error = self.form_extended_w(terms), constant = constant_part(self, terms)
        cdef double length = sqrt(simd().dot(self.w, self.w, self.matrix.width))
        cdef Index r
        error += (0.51 * DBL_EPSILON + EXTENDED_EPSILON) * length
        for r in range(n_rows):
            out[r].value = dd_add(extended_dot(self, rows[r]), dd_of(constant)).high
            out[r].error = size_of(self, rows[r]) * error + DBL_EPSILON * (fabs(out[r].value) + 2 * fabs(constant))
        self.clear_w(terms)

    cdef Bounded centring_shift(self, Terms terms, double negligible) noexcept nogil:
        if self.centre_length == 0:
            return Bounded(0, 0)
        cdef bint extended = w_error(self, terms) * self.centre_length > negligible
        cdef double error = self.centre_length * (self.form_extended_w(terms) if extended else self.form_w(terms))
        cdef DoubleDouble shift = dd_of(0)
        cdef Index k
        for k in range(self.matrix.width):
            add_term(&shift, two_product(self.w[k], self.centre[k]))
            error += DBL_EPSILON * fabs(self.w[k] * self.centre[k])
        self.clear_w(terms)
        return Bounded(shift.high, error)


def linear_weights(LinearGram gram, const Index[::1] ids, const double[::1] weights, double negligible, Team team):
    """X[ids].T @ weights, and the constant that the kernel adds to every sum.

    Double-double is used if float64 could move a row's product with it by more than `negligible`.
    """
    cdef LinearGram worker = gram.worker(team)
    cdef Terms terms = Terms(<Index *>&ids[0], <double *>&weights[0], ids.shape[0])
    with nogil:
        if w_error(worker, terms) * (worker.largest + worker.centre_length) > negligible:
            worker.form_extended_w(terms)
        else:
            worker.form_w(terms)
    team.finish()
    return np.array(<double[:worker.matrix.width]>worker.w), constant_part(worker, terms)
