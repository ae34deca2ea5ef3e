cimport cython

from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index

cdef struct Candidate:
    double key
    Index variable


@cython.final
cdef class SplitSet:
    cdef Arena arena
    cdef Index capacity
    cdef Index count          # of members
    cdef Index *variables     # by member
    cdef Index *row_of        # by member: its row of the factor, which a point's two variables share
    cdef Index n_rows
    cdef Index *points        # by row
    cdef Index *ids           # by row: its row of K
    cdef Index *member_of     # by variable; -1 if it is not in the set
    cdef Candidate *heap      # the candidates with the least keys so far, the largest on top
    cdef Index n_candidates, room

    cdef void clear(self, const Problem *problem) noexcept nogil
    cdef void add(self, const Problem *problem, Index variable) noexcept nogil
    cdef void invite(self, Index room) noexcept nogil
    cdef void offer(self, Index variable, double key) noexcept nogil
    cdef void admit(self, const Problem *problem) noexcept nogil
