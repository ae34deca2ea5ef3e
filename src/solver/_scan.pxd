from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Leaders

cdef enum:
    MOST_CANDIDATES = 1536  # also the most variables in a working set


cdef class Scan:
    cdef Iterate iterate
    cdef Arena arena
    cdef Index most_parts, n_parts
    cdef Index n_buckets      # in each lane; see Iterate for lanes
    cdef Index rotation       # the run of places at which the pass begins
    cdef double enough[4]     # by lane: a score that is as good as any higher one
    cdef Leaders worst        # [part][lane][bucket]; the first part ends up with them all
    cdef Leaders offers
    cdef Index worst_place[4]  # by lane; -1 if no variable can move that way
    cdef double m[2]          # by group, over the active variables
    cdef double M[2]

    cdef double run(self, Index n_candidates, bint varied, Index seed) noexcept nogil
    cdef void shrink(self) noexcept nogil
    cdef void run_part(self, Index part) noexcept nogil
