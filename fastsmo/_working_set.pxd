from fastsmo._iterate cimport Iterate
from fastsmo._runtime cimport Arena
from fastsmo._simd cimport Index, Ops
from fastsmo._smo cimport Subproblem

cdef enum:
    MOST_FRESH = 512   # violators that join in one round
    MOST_KEPT = 1024   # free variables that stay from the round before

cdef struct Candidate:
    double score  # F for a variable that can rise, -F for one that can fall
    Index variable

cdef Index capacity_for(Index variables) noexcept nogil


cdef class WorkingSet:
    cdef Iterate iterate
    cdef Subproblem sub
    cdef Arena arena
    cdef double m[2]            # by group, over the active variables
    cdef double M[2]
    cdef Candidate *candidates  # [group][rise, fall][bucket]: each bucket's offer
    cdef Index worst[4]         # [group][rise, fall]: the variables at m and M
    cdef Index n_buckets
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
    cdef Index buckets_wanted(self) noexcept nogil
    cdef double survey(self) noexcept nogil
    cdef void choose(self) noexcept nogil
    cdef bint takes_all(self, Index n_variables) noexcept nogil
    cdef void add(self, Index variable) noexcept nogil
    cdef bint arrange(self) noexcept nogil
    cdef void prepare(self) noexcept nogil
    cdef void fill_tile(self) noexcept nogil
    cdef bint would_gain_from_shrinking(self) noexcept nogil
    cdef double commit(self) noexcept nogil
    cdef void update_from_tile(self, Index *moved, Index count) noexcept nogil
