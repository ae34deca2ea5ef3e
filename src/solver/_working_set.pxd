from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops
from fastsmo._engine._smo cimport Subproblem
from fastsmo._engine._survey cimport Survey

cdef enum:
    MOST_KEPT = 1024  # free variables that stay from the round before

cdef Index capacity_for(Index variables) noexcept nogil


cdef class WorkingSet:
    cdef Iterate iterate
    cdef Subproblem sub
    cdef Arena arena
    cdef Survey survey
    cdef Index *chosen          # variables, the newest first
    cdef Index n_chosen
    cdef Index n_free           # of the chosen, after the latest round
    cdef unsigned char *is_chosen  # by variable
    cdef bint whole             # every active variable is chosen
    cdef bint cached            # this round reads K from the cache
    cdef const Ops *tile_ops    # the precision of the tile that the subproblem holds, or NULL

    cdef Index *variables       # by position in the subproblem; -1 in the padding
    cdef Index *points          # by position; padding repeats a real point
    cdef Index *ids
    cdef Index *places
    cdef double *start          # by position: F before the round
    cdef double *changes
    cdef void **rows

    cdef void clear(self) noexcept nogil
    cdef double look(self) noexcept nogil
    cdef void choose(self) noexcept nogil
    cdef bint takes_all(self, Index n_variables) noexcept nogil
    cdef void add(self, Index variable) noexcept nogil
    cdef bint arrange(self) noexcept nogil
    cdef void prepare(self) noexcept nogil
    cdef void fill_tile(self) noexcept nogil
    cdef bint would_gain_from_shrinking(self) noexcept nogil
    cdef double commit(self) noexcept nogil
    cdef void update_from_tile(self, Index *moved, Index count) noexcept nogil
