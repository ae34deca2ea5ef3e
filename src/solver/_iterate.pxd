from fastsmo._engine._bounds cimport ErrorBound
from fastsmo._engine._cache cimport ColumnCache
from fastsmo._engine._gram cimport Gram, Terms
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops
from fastsmo._engine._sums cimport Sums

cdef enum:
    MOST_GENERATIONS = 64

# The points that one shrinking set aside.
cdef struct Generation:
    Index first, last              # their range in `points`
    Index first_entry, last_entry  # the range in `snapshots` of the points that stayed active
    ErrorBound bound               # pending on their sums when they left

cdef struct Entry:
    Index point
    double net


cdef double scaling_error(Gram gram, const Problem *problem) noexcept nogil


cdef class Iterate:
    cdef Gram gram
    cdef ColumnCache cache
    cdef Arena arena
    cdef Problem problem
    cdef Sums sums             # by point; complete only after settle(), and while none is shrunk
    cdef const Ops *ops        # the precision of the search
    cdef double mass           # the sum over points of |beta| * size
    cdef double power          # the sum over variables of (beta * size)^2
    cdef double peak_power     # since it was last worked out afresh
    cdef ErrorBound pending    # on every active sum, and not yet in its own bound
    cdef Terms support         # the nonzero beta, as of the latest list_support()
    cdef Terms missed          # the changes that some sums have yet to see

    # These are by place. The active points come first, in order, and then the shrunk ones, the latest first.
    cdef Index n_active
    cdef Index *points
    cdef Index *rows
    cdef double *values        # their sums; the same array as sums.values while none is shrunk
    cdef double *moved_values  # `values` otherwise
    # A lane is a group and a direction: 2 * group for rising, and one more for falling. A point's
    # score in a lane is F if it can rise and -F if it can fall. That is its limit, minus or plus its sum.
    cdef double *limits[4]
    cdef Index *place          # by point

    cdef Generation generations[MOST_GENERATIONS]
    cdef int n_generations
    cdef Entry *snapshots      # the nonzero beta at each shrinking
    cdef double *earlier       # by point: its beta before a change
    # update_others() borrows these three.
    cdef Index *staying        # the places of the points that a shrinking keeps
    cdef Index *leaving        # the points that it does not
    cdef double *leaving_values

    cdef void load(self, const Problem *problem, bint known, const Ops *ops) noexcept nogil
    cdef void activate_all(self) noexcept nogil
    cdef void set_limits(self, Index first, Index last) noexcept nogil
    cdef Index variable_at(self, Index place, int lane) noexcept nogil
    cdef void use(self, const Ops *ops) noexcept nogil
    cdef const Ops *update_ops(self) noexcept nogil
    cdef double assign(self, Index variable, double value) noexcept nogil
    cdef ErrorBound update_others(self, const unsigned char *is_chosen, Terms changes) noexcept nogil
    cdef void defer_error(self, ErrorBound bound, Terms changes) noexcept nogil
    cdef ErrorBound adding_error(self, Terms changes) noexcept nogil
    cdef void settle(self) noexcept nogil
    cdef void list_support(self) noexcept nogil
    cdef void rebalance(self, double harmless) noexcept nogil
    cdef void stretch(self, double factor) noexcept nogil
    cdef bint is_precise(self, double allowed) noexcept nogil
    cdef void anchor(self, double allowed) noexcept nogil
    cdef void follow(self, const double *beta) noexcept nogil
    cdef double active_violation(self) noexcept nogil
    cdef double noise(self, double epsilon) noexcept nogil
    cdef void shrink(self, const double *least_scores, double least_share) noexcept nogil
    cdef void unshrink(self) noexcept nogil
