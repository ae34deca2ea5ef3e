cimport cython

from fastsmo._engine._cholesky cimport Cholesky
from fastsmo._engine._gram cimport Gram
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops
from fastsmo._engine._split_set cimport SplitSet
from fastsmo._engine._split_sums cimport SplitSums
from fastsmo._engine._workspace cimport Workspace

# A variable in the round's set.
cdef struct Member:
    double lower, upper
    double start       # x before the round
    double residual    # F - b there, over `ease`
    double penalty
    double share       # its part in its row's change: 1, unless its point's other variable is in the set too
    double v           # the iteration's state: z, plus the multiplier of x = z over the penalty
    double step        # from `start` to the new x
    double per_intercept[2]  # by group: the step that a unit fall in its b would cause
    int group

# How the round should go.
cdef struct Plan:
    Index iterations
    double near       # times the usual number of bounded variables
    double floors     # times the usual floors under the penalties
    double damping    # the weight of the last round's penalties, in a geometric mean with the new ones
    double noise      # the most rounding error that F may have afterward
    double deadline

cdef struct Census:
    Index free, violating, bounded  # the last are at a bound other than zero
    double typical                  # the mean size of a free variable


@cython.final
cdef class Splitting:
    cdef Gram gram
    cdef Workspace workspace
    cdef Cholesky cholesky
    cdef SplitSet set
    cdef SplitSums sums
    cdef Arena arena
    cdef Problem problem     # its beta is not ours to change
    cdef double ease         # the share of the problem's C that the current stage has
    cdef double spread       # the scale of F
    cdef bint finds_spread   # the targets are equal, so the support vectors' F must show it
    cdef double intercepts[2]    # b, by group
    cdef const Ops *ops      # the precision of the factor
    cdef bint indefinite     # a float64 factor has failed
    cdef bint partial        # the latest set was a block: it left out free variables
    cdef double sweep        # about how many such blocks it takes to visit them all; else 1
    cdef bint capped         # or it left out violators
    cdef double pinch        # the most that rounding made the latest factor raise a penalty, as a ratio
    cdef Index worst         # the variable furthest on the wrong side of b

    # By variable.
    cdef double *x           # has each group's sum, but may leave the box
    cdef double *z           # is in the box
    cdef double *gradient    # F - b after the latest round in which it was active
    cdef double *curvature   # along it, as the latest factor that had it showed
    cdef double *penalty     # in the latest round; 0 if it was not in the set

    cdef double *scratch     # by point

    cdef Member *members
    cdef double *row_penalty
    cdef double *right_side  # by row
    cdef double *solution

    cdef void load(self, double rough_power, double ease, double spread) noexcept nogil
    cdef bint is_shrunk(self, Index variable) noexcept nogil
    cdef void shrink(self, double least_slack) noexcept nogil
    cdef double residual(self, Index variable) noexcept nogil
    cdef double room(self, Index variable) noexcept nogil
    cdef double slack(self, Index variable) noexcept nogil
    cdef double clearance(self, Index variable) noexcept nogil
    cdef bint is_unsettled(self, Index variable) noexcept nogil
    cdef Census count(self) noexcept nogil
    cdef Index capacity(self) noexcept nogil
    cdef bint fits_float64(self) noexcept nogil
    cdef void grow(self, double ease, bint scaled) noexcept nogil
    cdef bint run_round(self, Plan plan) noexcept nogil
    cdef void choose(self, Census census, double near) noexcept nogil
    cdef void choose_block(self) noexcept nogil
    cdef void set_penalties(self, Census census, Plan plan) noexcept nogil
    cdef bint factor(self, double deadline) noexcept nogil
    cdef void solve_steps(self) noexcept nogil
    cdef void iterate(self, Plan plan) noexcept nogil
    cdef void move(self, Index variable, double value) noexcept nogil
    cdef double inside(self, Index variable) noexcept nogil
    cdef void update_sums(self, double noise) noexcept nogil
    cdef double measure(self) noexcept nogil
    cdef void box(self, double *beta) noexcept nogil
    cdef double violation_at(self, double *beta, const double *sums) noexcept nogil
    cdef bint finish(self, double *beta, double goal) noexcept nogil
