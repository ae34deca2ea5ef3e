from fastsmo._engine._gram cimport Terms
from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._renewal cimport Renewal
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops
from fastsmo._engine._smo cimport Subproblem
from fastsmo._engine._scan cimport Scan

cdef enum:
    MOST_KEPT = 1024  # free variables that stay from the round before

cdef struct Gain:
    double amount  # in the objective
    double length  # of the change in beta

cdef Index capacity_for(Index variables) noexcept nogil


cdef class WorkingSet:
    cdef Iterate iterate
    cdef Subproblem sub
    cdef Arena arena
    cdef Scan scan
    cdef Renewal renewal
    cdef Index capacity            # positions
    cdef Index *chosen             # variables, the newest first
    cdef Index n_chosen
    cdef Index *in_order           # the same, by point
    cdef Index *kept               # those of the last round that are still free
    cdef Index n_free              # of the chosen, after the latest round
    cdef unsigned char *is_chosen  # by variable
    cdef Index steps_before        # SMO's count when the latest round began
    cdef bint whole                # every active point is chosen
    cdef bint cached               # this round reads K from the cache
    cdef const Ops *tile_ops       # the precision of the tile that the subproblem holds, or NULL

    # By position in the subproblem. Padding between two groups repeats a real point.
    cdef Index n_filled            # the positions that have kernel values
    cdef Index *variables          # -1 in the padding
    cdef Index *points
    cdef Index *ids                # their Gram rows
    cdef Index *places
    cdef Index *slots              # in the cache
    cdef double *start             # F before the round
    cdef double *added             # to the sums, by a round on the whole problem

    # By variable that a round moved.
    cdef Terms changes
    cdef Index *moved_positions
    cdef Index *moved_points
    cdef Index *moved_slots
    cdef double *moves             # of the variables at the moved positions

    cdef void clear(self) noexcept nogil
    cdef double look(self) noexcept nogil
    cdef void choose(self) noexcept nogil
    cdef bint takes_all(self) noexcept nogil
    cdef void choose_all(self) noexcept nogil
    cdef void add(self, Index variable) noexcept nogil
    cdef const Index *list_in_order(self) noexcept nogil
    cdef bint arrange(self) noexcept nogil
    cdef void clear_padding(self) noexcept nogil
    cdef bint may_renew(self) noexcept nogil
    cdef bint stays(self, Index position) noexcept nogil
    cdef bint rearrange(self) noexcept nogil
    cdef void renew_tile(self) noexcept nogil
    cdef void prepare(self) noexcept nogil
    cdef void fill_tile(self) noexcept nogil
    cdef bint would_gain_from_shrinking(self) noexcept nogil
    cdef Gain commit(self) noexcept nogil
    cdef double gained(self) noexcept nogil
    cdef bint tile_can_update(self) noexcept nogil
    cdef void combine_tile(self, Index first, Index last) noexcept nogil
    cdef void update_from_tile(self) noexcept nogil
