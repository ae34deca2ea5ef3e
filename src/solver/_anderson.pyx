"""Anderson acceleration (Walker and Ni 2011) of a fixed-point iteration.

The next start is the mix of the last few results whose residuals cancel best. That removes a few slow modes in about
as many iterations, as a Krylov method would.
"""

cimport cython
from libc.string cimport memcpy

from fastsmo._engine._simd cimport simd

cdef double REGULARISATION = 1e-9  # of the products' trace, since the changes are nearly dependent

cdef Index[MOST_MEMORY] IN_ORDER = list(range(MOST_MEMORY))


@cython.final
cdef class Anderson:

    def __init__(self, Index capacity):
        self.arena = Arena()
        self.image = self.arena.doubles(capacity)
        self.residual = self.arena.doubles(capacity)
        self.last_image = self.arena.doubles(capacity)
        self.last_residual = self.arena.doubles(capacity)
        self.image_changes = self.arena.doubles(MOST_MEMORY * capacity)
        self.residual_changes = self.arena.doubles(MOST_MEMORY * capacity)

    cdef void restart(self, Index size, Index memory) noexcept nogil:
        self.size = size
        self.memory = min(memory, <Index>MOST_MEMORY)
        self.n_seen = 0

    cdef void extrapolate(self) noexcept nogil:
        """Take note of `image` and `residual`, and improve `image`."""
        cdef Index k, r, c, size = self.size, count = min(self.n_seen, self.memory)
        cdef Index slot = (self.n_seen - 1) % self.memory if count else 0
        cdef double[MOST_MEMORY][MOST_MEMORY] system
        cdef double[MOST_MEMORY] weights
        cdef double factor, trace = 0
        for k in range(size if count else 0):
            self.image_changes[slot * size + k] = self.image[k] - self.last_image[k]
            self.residual_changes[slot * size + k] = self.residual[k] - self.last_residual[k]
        memcpy(self.last_image, self.image, size * sizeof(double))
        memcpy(self.last_residual, self.residual, size * sizeof(double))
        self.n_seen += 1

        for r in range(count):
            self.products[r][slot] = self.products[slot][r] = simd().dot(
                self.residual_changes + r * size, self.residual_changes + slot * size, size)
            weights[r] = -simd().dot(self.residual_changes + r * size, self.residual, size)
            trace += self.products[r][r]
        if not trace > 0:
            return
        memcpy(system, self.products, sizeof(system))
        for k in range(count):  # Gaussian elimination, which a positive definite matrix lets go without pivoting
            system[k][k] += REGULARISATION * trace
            for r in range(k + 1, count):
                factor = system[r][k] / system[k][k]
                weights[r] -= factor * weights[k]
                for c in range(k + 1, count):
                    system[r][c] -= factor * system[k][c]
        for k in reversed(range(count)):
            for c in range(k + 1, count):
                weights[k] -= system[k][c] * weights[c]
            weights[k] /= system[k][k]
        simd().float64.combine(self.image_changes, size, IN_ORDER, weights, count, 0, size, self.image)
