cimport cython

from fastsmo._engine._hessian cimport MOST_PARTS, Hessian
from fastsmo._engine._linear cimport LinearGram
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index

# The objective at a step along the direction, beside its tangent at the start.
cdef struct Trial:
    double excess  # of its value
    double rise    # of its slope
    double bend    # its curvature

# A run of variables' share of each sum. The runs do not depend on the threads, so neither does the result.
cdef struct Part:
    double *implied
    Index n_between
    double mass
    double violation  # the largest |F| between bounds
    double distance  # of beta from the last stage's: the sum of its change times F
    Trial trial


@cython.final
cdef class NewtonStart:
    cdef LinearGram gram
    cdef Arena arena
    cdef Hessian hessian
    cdef Problem problem
    cdef Index width            # features
    cdef Index size             # unknowns: w, then each group's intercept
    cdef bint to_the_end        # w is the answer, so no SMO follows
    cdef double softness        # the range of F over which a variable crosses from one bound to the other
    cdef double *penalties      # by unknown: its curvature in the objective
    cdef double *unknowns
    cdef double *implied        # X' beta, then each group's sum of beta
    cdef double *descent        # minus the gradient
    cdef double *direction
    cdef double *beta           # by variable: what the unknowns imply
    cdef double *products       # by point: X @ w
    cdef double *product_steps  # by point: X @ direction
    cdef Part parts[MOST_PARTS]
    cdef Part whole             # what follow() found
    cdef Index n_parts
    cdef double total_rate      # of the variables in the latest Hessian
    cdef double trial_step      # of the line search

    cdef Index run(self, const Problem *problem, double tol, double deadline, Index most_steps) noexcept nogil
    cdef Index few(self) noexcept nogil
    cdef bint must_converge(self) noexcept nogil
    cdef bint is_last_stage(self, double tol) noexcept nogil
    cdef void begin(self, const Problem *problem, double deadline) noexcept nogil
    cdef void forget_beta(self) noexcept nogil
    cdef double leverage(self, Index k) noexcept nogil
    cdef bint has_lost_far_rows(self) noexcept nogil
    cdef double first_softness(self) noexcept nogil
    cdef double rate(self, Index variable) noexcept nogil
    cdef Index part_start(self, Index part) noexcept nogil
    cdef void follow(self) noexcept nogil
    cdef void follow_part(self, Index part) noexcept nogil
    cdef void find_descent(self) noexcept nogil
    cdef bint agrees(self, double tol) noexcept nogil
    cdef bint has_diverged(self) noexcept nogil
    cdef double find_direction(self) noexcept nogil
    cdef Trial try_step(self, double step) noexcept nogil
    cdef void try_part(self, Index part) noexcept nogil
    cdef double search_line(self, double first_slope) noexcept nogil
    cdef double take_step(self, double step) noexcept nogil
    cdef void round_to_bounds(self) noexcept nogil
