from fastsmo._engine._problem cimport Problem
from fastsmo._engine._simd cimport Index

cdef struct Limits:
    Index steps        # of SMO
    Index rounds       # with the starters' own
    double deadline    # for the search, on the clock of _runtime.now; infinite for none
    double last_call   # for the certificate
    double flat        # beta' K beta / (sum |beta|)^2 at which a problem is unbounded; 0 for "within rounding"
    bint shrinking

# The largest problems that a solver will meet.
cdef struct Sizes:
    Index points, cache_bytes
    int sides, n_groups
    bint balanced

# What the bounds allow, found once for each problem.
cdef struct Shape:
    bint cold           # the start is zero
    bint open           # beta could grow without limit
    bint star           # beta stays feasible when multiplied by a number from 0 to 1
    bint cone           # or by any positive number
    double finite_mass  # the sum of the finite bounds' sizes
    double largest_target

# What a starter hands back, beside its beta.
cdef struct Start:
    Index rounds
    bint known      # the iterate's sums are beta's
    bint converged  # it met tol by its own account, so only float64 could tell more

# Asks the solver, between a starter's rounds, whether a limit or the callback has ended the search.
ctypedef bint (*StopTest)(void *solver) noexcept nogil


cdef Shape shape_of(const Problem *problem) noexcept nogil


cdef class Starter:
    cdef double tol
    cdef Limits limits
    cdef void *solver
    cdef StopTest must_stop

    cdef void serve(self, void *solver, StopTest must_stop, double tol, Limits limits) noexcept
    cdef bint begin(self, const Problem *problem, Shape shape, bint follows) noexcept nogil
    cdef void note_start(self) noexcept nogil
    cdef void note_round(self, Index steps) noexcept nogil
    cdef bint is_due(self, double violation) noexcept nogil
    cdef Start run(self, Problem *problem, Index most_rounds) noexcept nogil
