from fastsmo._engine._certificate cimport Certificate
from fastsmo._engine._gram cimport Gram
from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._pivots cimport Pivoter
from fastsmo._engine._problem cimport Figures, Problem, Status
from fastsmo._engine._progress cimport Progress
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index
from fastsmo._engine._smo cimport Subproblem
from fastsmo._engine._starter cimport Limits, Shape, Start, Starter
from fastsmo._engine._scan cimport Scan
from fastsmo._engine._working_set cimport WorkingSet

cdef enum State:
    ROUND       # SMO on one working set
    UNSHRINK    # bring the shrunk points up to date, and judge them again
    REFRESH     # replace the sums that float32 has blurred, and go on in float32
    TO_FLOAT64  # go on in float64
    START       # the starter is now the better bet
    CERTIFY     # the violation looks small enough, or the search is stuck
    STOP        # `status` says why

cdef enum Precision:
    SINGLE, DOUBLE, EXTENDED  # the last is for the certificate's sums alone

# Totals over every problem. Python sees these fields by name.
cdef struct Work:
    double search_values, certificate_values  # kernel values computed
    double selection, tiles, steps, updates, certificate  # seconds
    double starter                            # seconds
    double starter_rounds
    double points                             # after merging


cdef class Solver:
    cdef Team team
    cdef Gram gram
    cdef Iterate iterate
    cdef Scan scan
    cdef WorkingSet working_set
    cdef Subproblem sub
    cdef Pivoter pivoter
    cdef Certificate certificate
    cdef Starter starter
    cdef object callback
    cdef double tol
    cdef Limits limits
    cdef Work work
    cdef double lap_start

    # Of the problem in hand.
    cdef Shape shape
    cdef Progress progress
    cdef Status status         # why it will stop, unless the certificate finds it optimal
    cdef bint stopping
    cdef Precision precision
    cdef bint refreshed
    cdef Index rounds
    cdef int certificates      # that have failed
    cdef double violation      # at the latest scan
    cdef Index zigzags         # rounds in a row in which SMO used up its steps
    cdef Index basis           # the size that pivoting last needed, or its likely bound
    cdef double shrunk_at      # the violation when shrinking was last tried
    cdef double first_shrunk_at  # the violation when the oldest shrunk points left

    cdef void solve(self, Problem *problem, bint known, Figures *figures) noexcept nogil
    cdef void begin(self, Problem *problem, bint known) noexcept nogil
    cdef void load(self, Problem *problem, bint known, bint in_float64=*) noexcept nogil
    cdef bint single_pays(self, Index n_points) noexcept nogil
    cdef State next_state(self, double violation) noexcept nogil
    cdef Status search(self) noexcept nogil
    cdef void run_round(self, double violation) noexcept nogil
    cdef bint has_many_free_at_huge_c(self) noexcept nogil
    cdef bint solve_subproblem(self, double goal) noexcept nogil
    cdef double noise(self) noexcept nogil
    cdef double under_tol(self, double noise) noexcept nogil
    cdef double aim(self) noexcept nogil
    cdef double single_noise(self) noexcept nogil
    cdef bint needs_refresh(self, double violation) noexcept nogil
    cdef void refresh(self) noexcept nogil
    cdef bint single_is_spent(self, double violation) noexcept nogil
    cdef void switch_to_float64(self) noexcept nogil
    cdef void shrink(self) noexcept nogil
    cdef void unshrink(self) noexcept nogil
    cdef void start(self, Problem *problem) noexcept nogil
    cdef bint is_over(self) noexcept nogil
    cdef bint follow_ray(self) noexcept nogil
    cdef bint certify(self) noexcept nogil
    cdef bint told_to_stop(self, double violation) noexcept nogil
    cdef bint call_back(self, double violation) noexcept
    cdef void lap(self, double *phase) noexcept nogil
    cdef void lap_certificate(self, double values_before) noexcept nogil
