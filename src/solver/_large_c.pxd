cimport cython

from fastsmo._engine._gram cimport Gram
from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index
from fastsmo._engine._splitting cimport Plan, Splitting
from fastsmo._engine._starter cimport Shape, Sizes, Start, Starter
from fastsmo._engine._working_set cimport WorkingSet
from fastsmo._engine._workspace cimport Allowance

# What run() is to do.
cdef enum Route:
    EASE      # solve at a small C by SMO; then, if it will pay, go on from that stage
    CONTINUE  # split from the stage that `splitting` holds
    DIRECT    # split from SMO's beta, at the real C

# How the rounds on one stage have been going.
cdef struct Course:
    double violation    # after the latest
    double least
    double floor_share  # of the violation: the floor under the slack
    double firmness     # times the floors; it grows while variables keep changing sides
    Index rounds
    Index idle          # rounds since the latest new low, but for those that halved the violation
    Index setbacks      # rounds that doubled the violation, less the new lows since
    bint is_spent


@cython.final
cdef class LargeCStart(Starter):
    cdef Gram gram
    cdef Iterate iterate
    cdef WorkingSet working_set
    cdef Allowance allowance
    cdef Sizes sizes
    cdef Arena arena            # None until a problem needs it, as is the next
    cdef Splitting splitting
    cdef double *easy_target    # by variable
    cdef double *fallback       # by variable: the beta to hand back if splitting is cut short

    # Of the problem in hand. Costs are in cycles.
    cdef Shape shape
    cdef double spread          # of the targets within their groups
    cdef double hardness        # C over policy.easy_c, in the problem's own units
    cdef bint is_new            # its first start has yet to be looked at
    cdef bint eased
    cdef bint has_stage         # `splitting` holds the answer at a smaller C
    cdef double stage_cost      # of splitting from there
    cdef double smo_cost        # what SMO would take for the whole problem, if that can be told; else 0
    cdef double last_smo_cost   # the same for the C before
    cdef double spent           # by SMO
    cdef double patience        # SMO must spend this much before splitting is tried again
    cdef double ahead           # what it has still to spend, by the latest estimate
    cdef double next_look       # its cost at which the estimates are next worked out in full
    cdef double window_start    # its cost when the later window began
    cdef double earlier_violation, later_violation  # the largest in each window
    cdef double violation       # in the two
    cdef double peak_violation
    cdef Route route

    cdef bint allocate(self) noexcept nogil
    cdef void measure_scale(self, const Problem *problem) noexcept nogil
    cdef double find_stage(self) noexcept nogil
    cdef void hold_stage(self, double ease, double smo_cost) noexcept nogil
    cdef double value_cost(self) noexcept nogil
    cdef double smo_round_cost(self, Index steps) noexcept nogil
    cdef double split_cost(self, double free, double rounds) noexcept nogil
    cdef double estimate_ahead(self, double violation) noexcept nogil
    cdef Index solve_easy(self, Problem *problem, Index most_rounds) noexcept nogil
    cdef void load_splitting(self, double ease) noexcept nogil
    cdef Start split(self, Problem *problem, Index most_rounds) noexcept nogil
    cdef Plan plan_round(self, const Course *course) noexcept nogil
    cdef void note_split(self, Course *course, Plan plan, double violation) noexcept nogil
    cdef bint advance(self, double violation) noexcept nogil
