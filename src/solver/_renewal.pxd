from fastsmo._engine._runtime cimport Arena, Team
from fastsmo._engine._simd cimport Index
from fastsmo._engine._smo cimport Subproblem


cdef class Renewal:
    cdef Subproblem sub
    cdef Team team
    cdef Arena arena
    cdef Index n_fresh, n_stale
    cdef Index *fresh  # the positions that have new variables, ascending
    cdef Index *stale  # the others, whose rows lack the new columns
    cdef Index *keys   # by fresh position: its Gram row, or its slot in the cache

    cdef void select(self, const Index *by_position) noexcept nogil
    cdef void mirror(self) noexcept nogil
