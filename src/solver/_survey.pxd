from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index

cdef enum:
    MOST_CANDIDATES = 512

cdef struct Candidate:
    double score  # F for a variable that can rise, -F for one that can fall
    Index variable

# A lane is a group and a direction: 2 * group for rising, and one more for falling.
cdef struct Findings:
    Candidate worst[4]                 # by lane
    Candidate offers[MOST_CANDIDATES]  # [lane][bucket]


cdef class Survey:
    cdef Iterate iterate
    cdef Arena arena
    cdef int threads
    cdef Findings *findings  # one for each part; the first ends up with them all
    cdef Index n_parts
    cdef Index n_buckets     # in each lane
    cdef Index rotation      # the place at which the pass begins
    cdef double enough[4]    # by lane: a score that is as good as any higher one
    cdef double m[2]         # by group, over the active variables
    cdef double M[2]

    cdef double run(self, Index n_candidates, bint varied, Index seed) noexcept nogil
    cdef void scan(self, Index part) noexcept nogil
