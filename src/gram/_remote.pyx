"""A Gram matrix whose large products a back end computes: a GPU, or a cluster."""

from dataclasses import replace

import numpy as np

from fastsmo._engine._bounds cimport Charge
from fastsmo._engine._features cimport FeatureGram
from fastsmo._engine._gram cimport Gram, Terms
from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport PACK_ROWS, Index, Ops, is_exact, level

# Each round is a trip, so rounds should be few. But their tiles stay on this CPU, and must be a small part of the work.
cdef Index ROWS_PER_FRESH = 64


cdef class RemoteGram(FeatureGram):
    """`products` is a fastsmo._kernels.backends.Products. Tiles and small products stay on this CPU."""

    cdef object products
    cdef double least_cycles
    cdef double[2] error_factors    # on this CPU's bound: for float32, and for float64
    cdef object given_kernel

    def __init__(self, Rows rows, kernel, twins, products):
        super().__init__(rows, kernel, twins)
        self.products, self.least_cycles = products, products.least_cycles
        self.error_factors, self.given_kernel = products.error_factors, kernel
        if <double>self.count * PACK_ROWS * self.cost >= self.least_cycles:
            self.calls_python, self.worth_caching = True, False
            self.batch = max(<Index>PACK_ROWS, self.count // ROWS_PER_FRESH)
        else:
            self.products = None

    cdef Gram worker(self, Team team):
        cdef RemoteGram copy = FeatureGram.worker(self, team)
        copy.products, copy.least_cycles, copy.error_factors = self.products, self.least_cycles, self.error_factors
        copy.given_kernel = self.given_kernel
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
            # Other Grams share the products, and set_gamma() does not reach them, so each call says all that it means.
            self.products.set_kernel(replace(self.given_kernel, gamma=self.kernel.gamma))
            self.products.use_rows(np.asarray(<Index[:n_rows]><Index *>rows))
            ids, weights = np.array(<Index[:terms.count]>terms.ids), np.array(<double[:terms.count]>terms.weights)
            np.asarray(<double[:n_rows]>out)[:] += self.products.apply(ids, weights, exact)
            self.error_factors = self.products.error_factors
        except BaseException as error:
            self.team.fail(error)

    cdef Charge remote_charge(self, const Ops *ops, Terms terms) noexcept nogil:
        cdef Charge charge = self.tile_charge(ops, terms)
        cdef double factor = self.error_factors[is_exact(ops)]
        return Charge(factor * charge.fixed, factor * charge.per_share)

    cdef Charge fresh_charge(self, Terms terms) noexcept nogil:
        return self.remote_charge(level().exact, terms)
