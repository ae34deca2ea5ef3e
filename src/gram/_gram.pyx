"""The solver's view of a symmetric matrix K.

A Gram knows nothing of labels or costs. Problems name its rows by index, so class pairs, folds, outputs and
values of C share one, and it outlives them all. Only the copies that worker() makes can compute.
"""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs

from fastsmo._engine._bounds cimport summing_share
from fastsmo._engine._runtime cimport now
from fastsmo._engine._simd cimport COLUMN_BLOCK, is_float64, simd, to_columns

cdef double EXTENDED_COST = 300  # cycles for one double-double value, roughly


cdef Terms new_terms(Arena arena, Index room) except *:
    return Terms(arena.indices(room), arena.doubles(room), 0)


cdef struct Extension:
    void *gram
    const Index *rows
    Terms terms
    Bounded *out


cdef void extend_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Extension *job = <Extension *>context
    cdef Index r
    for r in range(first, last):
        if not (<Gram>job.gram).gives_up():
            job.out[r] = (<Gram>job.gram).extended_sum(job.rows[r], job.terms)


cdef class Gram:

    def __cinit__(self):
        self.deadline = INFINITY
        self.cache_share = 1

    cdef Gram worker(self, Team team):
        """A copy with buffers of its own, for one solver."""
        raise NotImplementedError

    cdef Gram copy_to(self, Gram copy, Team team):
        """Give a worker everything that this class holds."""
        copy.team = team
        copy.count = self.count
        copy.kernel = self.kernel
        copy.rank = self.rank
        copy.matrix = self.matrix
        copy.norms = self.norms
        copy.largest = self.largest
        copy.centre_length = self.centre_length
        copy.duplicates = self.duplicates
        copy.duplicate_array = self.duplicate_array
        copy.has_single = self.has_single
        copy.float64_updates = self.float64_updates
        copy.linear = self.linear
        copy.worth_caching = self.worth_caching
        copy.scattered = self.scattered
        copy.whole_rows = self.whole_rows
        copy.calls_python = self.calls_python
        copy.best_whole = self.best_whole
        copy.batch = self.batch
        copy.cost = self.cost
        copy.kept_bytes = self.kept_bytes
        return copy

    cdef void set_gamma(self, double gamma) noexcept nogil:
        """Become the matrix of the same rows and kernel with another gamma."""

    cdef bint gives_up(self) noexcept nogil:
        if self.deadline < INFINITY and now() > self.deadline:
            self.overdue = True
        return self.overdue or self.team.halted()

    cdef void fill_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                           Sink sink) noexcept nogil:
        """K[rows[r], ids[c]], to a SINK_COLUMNS."""

    cdef Index reserve_index(self, Index most_rows, Index room) except -1:
        """Let fill_long_columns() use up to so many bytes. Returns those that it will."""
        return 0

    cdef void fill_long_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                                Sink sink) noexcept nogil:
        """The same, to slots, for `rows` that stay the same over many calls."""
        self.fill_columns(ops, rows, n_rows, ids, count, sink)

    cdef void fill_square(self, const Ops *ops, const Index *ids, Index count, void *out, Index stride) noexcept nogil:
        """out[r * stride + c] = K[ids[r], ids[c]]"""
        self.fill_columns(ops, ids, count, ids, count, to_columns(out, stride))

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        """out += K[rows, terms.ids] @ terms.weights. Returns a bound on the error, for an `out` of zeros."""
        return ErrorBound(INFINITY, 0)

    cdef ErrorBound tile_error(self, const Ops *ops, Terms terms) noexcept nogil:
        """The bound for a sum of this Gram's values that the vector code makes, in `ops`."""
        cdef double mass = 0, shared = 0, term, unit = ops.epsilon
        cdef Index k
        for k in range(terms.count):
            term = fabs(terms.weights[k]) * size_of(self, terms.ids[k])
            mass += term
            shared += term * share_of(self, terms.ids[k])
        if self.matrix and is_float64(ops):  # share_of counts float32's roundings, and float64 has a few more
            unit *= overlap_roundings(self.matrix, 0, True) / overlap_roundings(self.matrix, 0, False)
        cdef double summing = ops.epsilon * summing_share(ops, terms.count)
        summing += DBL_EPSILON * (terms.count // COLUMN_BLOCK + 1) / 2  # the blocks' sums are added in float64
        return ErrorBound(unit * shared + summing * mass, unit * mass)

    cdef ErrorBound fresh_error(self, Terms terms) noexcept nogil:
        """The most that a float64 apply() returns."""
        return self.tile_error(simd().float64, terms)

    cdef void extend(self, const Index *rows, Index n_rows, Terms terms, Bounded *out) noexcept nogil:
        """K[rows, terms.ids] @ terms.weights by way of double-double, each sum with its own bound."""
        cdef Extension job = Extension(<void *>self, rows, terms, out)
        self.team.split(extend_rows, &job, n_rows, EXTENDED_COST * (terms.count + 1), 1)

    cdef Bounded extended_sum(self, Index row, Terms terms) noexcept nogil:
        return Bounded(0, INFINITY)

    cdef Bounded centring_shift(self, Terms terms, double negligible) noexcept nogil:
        """What every entry of K @ weights lost when the rows were centred."""
        return Bounded(0, 0)


def multiply(Gram gram, const Index[::1] rows, const Index[::1] ids, const double[::1] weights, Team team,
             str precision="double", Index least_shared=0):
    """K[rows][:, ids] @ weights on centred rows, and a bound on each sum's error.

    The precision is "single", "double" or "extended". With `least_shared`, a sum's last bits depend on the other rows.
    """
    cdef double[:, ::1] pairs = np.zeros((rows.shape[0], 2))
    cdef double[::1] sums = np.zeros(rows.shape[0])
    cdef Gram worker = gram.worker(team)
    cdef Terms terms = Terms(<Index *>&ids[0], <double *>&weights[0], ids.shape[0])
    cdef const Ops *ops = simd().float32 if precision == "single" else simd().float64
    cdef bint extended = precision == "extended"
    cdef ErrorBound bound
    cdef Index r
    worker.least_shared = least_shared
    with nogil:
        if extended:
            worker.extend(&rows[0], rows.shape[0], terms, <Bounded *>&pairs[0, 0])
        else:
            bound = worker.apply(ops, &rows[0], rows.shape[0], terms, &sums[0])
            for r in range(rows.shape[0]):
                pairs[r, 0], pairs[r, 1] = sums[r], error_at(worker, bound, rows[r])
    team.finish()
    return np.asarray(pairs).T


def centring_shift(Gram gram, const Index[::1] ids, const double[::1] weights, Team team):
    """What those sums lack, for weights that sum to zero."""
    return gram.worker(team).centring_shift(Terms(<Index *>&ids[0], <double *>&weights[0], ids.shape[0]), 0).value
