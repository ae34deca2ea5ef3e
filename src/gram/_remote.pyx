"""A Gram matrix whose large products a back end computes: a GPU, or a cluster."""

import numpy as np

from libc.string cimport memcmp

from fastsmo._engine._bounds cimport Charge
from fastsmo._engine._features cimport FeatureGram
from fastsmo._engine._gram cimport Gram, Terms
from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport PACK_ROWS, Index, Ops, is_exact, level


cdef class RemoteGram(FeatureGram):
    """`products` is a fastsmo._kernels.backends.Products. Tiles and small products stay on this CPU."""

    cdef object products
    cdef double least_cycles
    cdef double[2] error_factors    # on this CPU's bound: for float32, and for float64
    cdef const Index[::1] sent_rows

    def __init__(self, Rows rows, kernel, twins, products):
        super().__init__(rows, kernel, twins)
        self.products, self.least_cycles = products, products.least_cycles
        self.error_factors = products.error_factors
        if <double>self.count * PACK_ROWS * self.cost >= self.least_cycles:
            self.calls_python, self.worth_caching, self.batch = True, False, PACK_ROWS
        else:
            self.products = None

    cdef Gram worker(self, Team team):
        cdef RemoteGram copy = FeatureGram.worker(self, team)
        copy.products, copy.least_cycles, copy.error_factors = self.products, self.least_cycles, self.error_factors
        copy.sent_rows = np.empty(0, np.intp)
        return copy

    cdef Charge apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms, double *out) noexcept nogil:
        if self.products is None or <double>n_rows * terms.count * self.cost <= self.least_cycles:
            return FeatureGram.apply(self, ops, rows, n_rows, terms, out)
        cdef Index count, first = 0
        while first < terms.count and not self.gives_up():
            count = min(terms.count - first, 16 * <Index>PACK_ROWS)  # so that max_time and Ctrl-C are seen
            with gil:
                self.call(is_exact(ops), rows, n_rows, Terms(terms.ids + first, terms.weights + first, count), out)
            first += count
        self.values += n_rows * terms.count
        return self.remote_charge(ops, terms)

    cdef void call(self, bint exact, const Index *rows, Index n_rows, Terms terms, double *out) noexcept:
        try:
            if n_rows != self.sent_rows.shape[0] or memcmp(&self.sent_rows[0], rows, n_rows * sizeof(Index)):
                self.sent_rows = np.array(<Index[:n_rows]><Index *>rows)
                self.products.set_rows(np.asarray(self.sent_rows))
            ids, weights = np.array(<Index[:terms.count]>terms.ids), np.array(<double[:terms.count]>terms.weights)
            sums = self.products.apply(ids, weights, exact)
            np.asarray(<double[:n_rows]>out)[:] += sums
        except BaseException as error:
            self.team.fail(error)

    cdef Charge remote_charge(self, const Ops *ops, Terms terms) noexcept nogil:
        cdef Charge charge = self.tile_charge(ops, terms)
        cdef double factor = self.error_factors[is_exact(ops)]
        return Charge(factor * charge.fixed, factor * charge.per_share)

    cdef Charge fresh_charge(self, Terms terms) noexcept nogil:
        return self.remote_charge(level().exact, terms)
