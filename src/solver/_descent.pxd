from libc.stdint cimport uint64_t

from fastsmo._engine._linear cimport LinearGram
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index

# The most that F exceeded 0 where beta could rise, and fell short of it where beta could fall.
cdef struct Extremes:
    double rising, falling


cdef void shuffle(Index *order, Index count, uint64_t *random) noexcept nogil


cdef class CoordinateDescent:
    cdef LinearGram gram
    cdef Arena arena
    cdef Problem problem
    cdef double *w
    cdef double intercept
    cdef Index *order     # the points, with the active ones first
    cdef Index n_active
    cdef uint64_t random  # the same sequence for every problem
    cdef double passes    # in the latest run; a pass over some of the points counts as that share of one

    cdef bint run(self, const Problem *problem, double goal, double most_passes, double deadline) noexcept nogil
    cdef Extremes sweep(self, Extremes earlier) noexcept nogil
