cimport cython

from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops

cdef struct Pair:
    Index i, j  # beta_i rises and beta_j falls

cdef enum Outcome:
    REACHED     # the violation is at most the goal
    UNFINISHED  # the steps ran out
    CUT_SHORT   # no step can be taken, or beta is running away: the caller must look


@cython.final
cdef class Subproblem:
    cdef Arena arena
    cdef const Ops *ops
    cdef Index size          # positions, padding included
    cdef int n_groups
    cdef Index bounds[3]     # group g has positions bounds[g] to bounds[g + 1]
    cdef double *beta        # by position, as is everything below
    cdef double *lower       # padding has lower = beta = upper
    cdef double *upper
    cdef void *tile          # reals: K, size x size
    cdef Index stride        # from one of its rows to the next
    cdef void *F             # reals: relative to the group's intercept
    cdef void *half_diagonal
    cdef void *cannot_rise   # reals: 0, or ops.closed
    cdef void *cannot_fall
    cdef Index top[2]        # by group: the largest F that can rise
    cdef Index steps         # taken since the problem was loaded
    cdef bint curved_down    # a pair has shown clearly negative curvature

    cdef void *row(self, Index position) noexcept nogil
    cdef void load(self, Index position, double beta, double lower, double upper, double F,
                   double diagonal) noexcept nogil
    cdef void set_beta(self, Index position, double value) noexcept nogil
    cdef void update_residuals(self, Pair pair, double step_i, double step_j) noexcept nogil
    cdef double select_pair(self, Pair *pair) noexcept nogil
    cdef bint take_step(self, Pair pair, double factor) noexcept nogil
    cdef Outcome optimise(self, double goal, Index most_steps) noexcept nogil
