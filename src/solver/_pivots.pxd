from fastsmo._engine._runtime cimport Arena, Team
from fastsmo._engine._simd cimport Index
from fastsmo._engine._smo cimport Outcome, Subproblem


cdef class Pivoter:
    cdef Subproblem sub
    cdef Team team
    cdef Arena arena
    cdef Index capacity     # the largest basis
    cdef Index size         # of the basis
    cdef Index peak         # its largest size in the latest call
    cdef Index *members     # positions: the basis; then, in a direction, the entering variable and the anchors
    cdef Index anchors[2]   # by group: the free variable that balances the others, or -1
    cdef unsigned char *held  # by position: whether it is an anchor or in the basis
    cdef double *factor     # R, upper triangular, with R'R the curvature of the basis
    cdef double *column     # the column that the entering variable would add to R
    cdef double *direction  # by member
    cdef double *image      # by position: K @ direction

    cdef Outcome optimise(self, double goal, Index most_steps) noexcept nogil
    cdef int group_at(self, Index position) noexcept nogil
    cdef void restart(self) noexcept nogil
    cdef Index choose_entering(self, double goal) noexcept nogil
    cdef double coupling(self, Index a, Index b) noexcept nogil
    cdef Index find_direction(self, Index entering) noexcept nogil
    cdef Outcome move(self, Index entering) noexcept nogil
    cdef void remove(self, Index leaving) noexcept nogil
