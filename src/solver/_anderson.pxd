cimport cython

from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index

cdef enum:
    MOST_MEMORY = 10


@cython.final
cdef class Anderson:
    cdef Arena arena
    cdef Index size, memory, n_seen
    cdef double *image     # the caller's: where the latest iteration went, and then where the next should start
    cdef double *residual  # the caller's: how far it went, weighted
    cdef double *last_image
    cdef double *last_residual
    cdef double *image_changes     # [slot][entry], from one iteration to the next
    cdef double *residual_changes
    cdef double products[MOST_MEMORY][MOST_MEMORY]  # of the residual changes

    cdef void restart(self, Index size, Index memory) noexcept nogil
    cdef void extrapolate(self) noexcept nogil
