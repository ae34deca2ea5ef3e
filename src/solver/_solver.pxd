from fastsmo._engine._gram cimport Gram
from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._newton cimport NewtonStart
from fastsmo._engine._pivots cimport Pivoter
from fastsmo._engine._problem cimport Figures, Problem
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index
from fastsmo._engine._smo cimport Subproblem
from fastsmo._engine._survey cimport Survey
from fastsmo._engine._working_set cimport WorkingSet

cdef struct Rules:
    double tol
    Index max_iter     # steps; the largest Index for no limit
    double deadline    # on the clock of _runtime.now; infinite for none
    double flat        # beta' K beta / (sum |beta|)^2 at which a problem is unbounded; 0 for "within rounding"
    bint shrinking
    bint exact_sums    # end with every sum in float64, for a later warm start

# What the bounds allow, found once for each problem.
cdef struct Shape:
    bint cold          # the start is zero
    bint open          # some bound is infinite
    bint cone          # beta stays feasible when multiplied by any positive number
    double finite_mass  # the sum of the finite bounds' sizes
    double largest_target

# How the search has been going.
cdef struct History:
    double objective       # maximised: target' beta - beta' K beta / 2
    double best_violation  # since the latest certificate
    double shrunk_at       # the violation when shrinking was last tried
    double slept_at        # the violation when the oldest sleepers went to sleep
    Index idle_rounds      # in a row, with nothing gained but rounding
    Index zigzags          # rounds in a row in which SMO used up its steps
    Index basis            # the size that pivoting last needed, or its likely bound
    int certificates       # asked for so far


cdef class Solver:
    cdef Team team
    cdef Gram gram
    cdef Iterate iterate
    cdef Survey survey
    cdef WorkingSet working_set
    cdef Subproblem sub
    cdef Pivoter pivoter
    cdef NewtonStart newton  # None where it cannot pay
    cdef object callback
    cdef Rules rules
    cdef Shape shape
    cdef History history
    cdef Figures *figures
    cdef double lap_start

    cdef void solve(self, const Problem *problem, Figures *figures) noexcept nogil
    cdef void begin(self, const Problem *problem) noexcept nogil
    cdef bint single_pays(self, Index n_points) noexcept nogil
    cdef int search(self) noexcept nogil
    cdef void run_round(self, double violation) noexcept nogil
    cdef bint solve_subproblem(self, double goal) noexcept nogil
    cdef double noise(self) noexcept nogil
    cdef double noise_that_matters(self) noexcept nogil
    cdef double under_tol(self, double noise) noexcept nogil
    cdef double aim(self) noexcept nogil
    cdef bint single_is_spent(self, double violation) noexcept nogil
    cdef void go_exact(self) noexcept nogil
    cdef void shrink(self) noexcept nogil
    cdef void wake(self) noexcept nogil
    cdef bint follow_ray(self) noexcept nogil
    cdef double certified_violation(self, int status) noexcept nogil
    cdef bint told_to_stop(self) noexcept nogil
    cdef bint call_back(self, double violation) noexcept
    cdef void lap(self, int phase) noexcept nogil
