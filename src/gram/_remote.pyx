"""A Gram matrix whose large products a back end computes: a GPU, or a cluster.

Also what _training/trips.py needs of the engine: sums that carry their error bound from trip to trip, and a Gram for
the local subproblems.
"""

from dataclasses import replace

import numpy as np

from libc.float cimport DBL_EPSILON

from fastsmo._engine._bounds cimport ErrorBound, add_error
from fastsmo._engine._features cimport FeatureGram
from fastsmo._engine._gram cimport Gram, Terms, mass_of
from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport PACK_ROWS, Index, Ops, is_float64, simd

# Each round is a trip, so rounds should be few. But their tiles stay on this CPU, and must be a small part of the work.
cdef Index ROWS_PER_FRESH = 64
cdef Index TERMS_PER_REQUEST = 32 * PACK_ROWS  # so that max_time and Ctrl-C are seen
cdef double NEGLIGIBLE_CHANGE = 512 * DBL_EPSILON  # of a weight: what merging duplicate rows may do to it


cdef class SubproblemGram(FeatureGram):
    """Its sums claim no error, so the solver recomputes none of them, and a status that it gives means nothing.

    It is only for subproblems whose answers are steps toward a start.
    """

    cdef ErrorBound tile_error(self, const Ops *ops, Terms terms) noexcept nogil:
        return ErrorBound(0, 0)


cdef class KnownProduct:
    """K @ weights, in float32. Both are by row. A row that has no sum holds NaN."""

    cdef object weights, sums
    cdef ErrorBound bound
    cdef double mass  # at least the sum of |weight| * size
    cdef Index n_terms


cdef class RemoteGram(FeatureGram):
    """`products` is a fastsmo._kernels.backends.Products. Tiles and small products stay on this CPU."""

    cdef object products
    cdef double least_cycles
    cdef double[2] error_factors    # on this CPU's bound: for float32, and for float64
    cdef object given_kernel
    cdef KnownProduct known

    def __init__(self, Rows rows, kernel, duplicates, products):
        super().__init__(rows, kernel, duplicates)
        self.products = products
        self.least_cycles = products.least_cycles
        self.error_factors = products.error_factors
        self.given_kernel = kernel
        if <double>self.count * PACK_ROWS * self.cost >= self.least_cycles:
            self.calls_python = True
            self.worth_caching = False
            self.batch = max(<Index>PACK_ROWS, self.count // ROWS_PER_FRESH)
        else:
            self.products = None

    def with_gamma(self, double gamma):
        """Only if it uses the device."""
        return RemoteGram(self.rows, replace(self.given_kernel, gamma=gamma), self.duplicate_array, self.products)

    def on_cpu(self):
        return FeatureGram(self.rows, self.given_kernel, self.duplicate_array)

    def for_subproblems(self):
        return SubproblemGram(self.rows, self.given_kernel)

    @property
    def uses_device(self):
        return self.products is not None

    def originals(self, rows):
        """For each of these rows, the first that equals it."""
        return rows if self.duplicate_array is None else self.duplicate_array[rows]

    cdef Gram worker(self, Team team):
        cdef RemoteGram copy = FeatureGram.worker(self, team)
        copy.products = self.products
        copy.least_cycles = self.least_cycles
        copy.error_factors = self.error_factors
        copy.given_kernel = self.given_kernel
        copy.known = self.known
        return copy

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        if self.known is None or is_float64(ops) or 2 * terms.count <= self.known.n_terms:
            return self.compute(ops, rows, n_rows, terms, out)
        with gil:
            try:
                return self.correct_known(ops, rows, n_rows, terms, out)
            except BaseException as error:
                self.team.fail(error)
                return ErrorBound(0, 0)

    cdef ErrorBound correct_known(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                                  double *out) except *:
        """K @ w is K @ known + K @ (w - known), which is less work if they differ in few places."""
        cdef ErrorBound bound
        asked = self.originals(np.asarray(<Index[:terms.count]>terms.ids))
        change = np.bincount(asked, np.asarray(<double[:terms.count]>terms.weights), self.count) - self.known.weights
        moved = np.flatnonzero(~(np.abs(change) <= NEGLIGIBLE_CHANGE * np.abs(self.known.weights)))
        sums = self.known.sums[np.asarray(<Index[:n_rows]><Index *>rows)] if n_rows else np.empty(0)
        if len(moved) >= terms.count or np.isnan(sums).any():
            with nogil:
                bound = self.compute(ops, rows, n_rows, terms, out)
            return bound

        cdef Index[::1] ids = moved
        cdef double[::1] weights = change[moved]
        with nogil:
            bound = self.compute(ops, rows, n_rows, Terms(&ids[0], &weights[0], ids.shape[0]), out)
        if n_rows:
            np.asarray(<double[:n_rows]>out)[:] += sums
        add_error(&bound, self.known.bound)
        # Duplicate rows' weights were added, the two sets subtracted, the least changes dropped, and the sums added.
        cdef double roundings = (terms.count + self.known.n_terms + 4) * DBL_EPSILON + NEGLIGIBLE_CHANGE
        bound.fixed += roundings * (mass_of(self, terms) + self.known.mass)
        return bound

    cdef ErrorBound compute(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                            double *out) noexcept nogil:
        if self.products is None or <double>n_rows * terms.count * self.cost <= self.least_cycles:
            return FeatureGram.apply(self, ops, rows, n_rows, terms, out)
        cdef Index count, first = 0
        while first < terms.count and not self.gives_up():
            count = min(terms.count - first, TERMS_PER_REQUEST)
            with gil:
                self.call(is_float64(ops), rows, n_rows, Terms(terms.ids + first, terms.weights + first, count), out)
            first += count
        self.values += n_rows * terms.count
        return self.remote_error(ops, terms)

    cdef void call(self, bint in_float64, const Index *rows, Index n_rows, Terms terms, double *out) noexcept:
        try:
            # Other Grams share the products, and set_gamma() does not reach them, so each call says all that it means.
            self.products.set_kernel(replace(self.given_kernel, gamma=self.kernel.gamma))
            self.products.use_rows(np.asarray(<Index[:n_rows]><Index *>rows))
            ids = np.array(<Index[:terms.count]>terms.ids)
            weights = np.array(<double[:terms.count]>terms.weights)
            np.asarray(<double[:n_rows]>out)[:] += self.products.apply(ids, weights, in_float64)
            self.error_factors = self.products.error_factors
        except BaseException as error:
            self.team.fail(error)

    cdef ErrorBound remote_error(self, const Ops *ops, Terms terms) noexcept nogil:
        cdef ErrorBound bound = self.tile_error(ops, terms)
        cdef double factor = self.error_factors[is_float64(ops)]
        return ErrorBound(factor * bound.fixed, factor * bound.per_share)

    cdef ErrorBound fresh_error(self, Terms terms) noexcept nogil:
        return self.remote_error(simd().float64, terms)


cdef class RunningProduct:
    """Makes the float32 products that are added up to K @ beta, and keeps one bound that holds for every such sum.

    A sum may be given any of the products, once each, provided that their weights add up to beta. Each weight may be
    the rounded difference of two values of beta.
    """

    cdef RemoteGram gram, worker
    cdef Team team
    cdef ErrorBound bound
    cdef double mass  # of all the products' terms: times a row's size, no partial sum is larger

    def __init__(self, RemoteGram gram, Team team, double deadline):
        self.gram = gram
        self.team = team
        self.worker = gram.worker(team)
        self.worker.deadline = deadline

    @property
    def values(self):
        """The kernel values that it has computed."""
        return self.worker.values

    @property
    def overdue(self):
        """Whether a product was cut short by the deadline, so that the sums mean nothing."""
        return self.worker.overdue

    def add(self, const Index[::1] rows, const Index[::1] ids, const double[::1] weights, sums):
        """sums += K[rows][:, ids] @ weights"""
        if not (rows.shape[0] and ids.shape[0]):
            return
        cdef double[::1] product = np.zeros(rows.shape[0])
        cdef Terms terms = Terms(<Index *>&ids[0], <double *>&weights[0], ids.shape[0])
        cdef ErrorBound bound
        with nogil:
            bound = self.worker.apply(simd().float32, &rows[0], rows.shape[0], terms, &product[0])
        self.team.finish()
        sums += np.asarray(product)
        add_error(&self.bound, bound)
        self.mass += mass_of(self.worker, terms)
        self.bound.fixed += 2 * DBL_EPSILON * self.mass  # for the rounding of each weight, and of the addition

    def scale(self, double factor, sums):
        """The sums follow a beta that is multiplied by this positive factor, with at most three roundings."""
        sums *= factor
        self.mass *= factor
        self.bound = ErrorBound(factor * self.bound.fixed + 4 * DBL_EPSILON * self.mass, factor * self.bound.per_share)

    def remembered(self, rows, beta, sums):
        """A Gram that has no need to compute these sums again. `beta` and `sums` go with `rows`."""
        cdef KnownProduct known = KnownProduct()
        known.weights = np.bincount(self.gram.originals(rows), beta, self.gram.count)
        known.sums = np.full(self.gram.count, np.nan)
        known.sums[rows] = known.sums[self.gram.originals(rows)] = sums
        known.bound = self.bound
        known.mass = self.mass
        known.n_terms = np.count_nonzero(beta)
        cdef RemoteGram gram = self.gram.with_gamma(self.gram.kernel.gamma)
        gram.known = known
        return gram
