cimport cython

from fastsmo._engine._linear cimport LinearGram
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index


cdef double pass_cost(LinearGram gram, Index n_points) noexcept nogil
cdef double hessian_cost(LinearGram gram, Index n_points) noexcept nogil

cdef enum:
    MOST_PARTS = 64

# A run of variables' share of each sum. The runs do not depend on the threads, so neither does the result.
cdef struct Part:
    double *implied
    Index n_between
    double rise, bend


@cython.final
cdef class NewtonStart:
    cdef LinearGram gram
    cdef Arena arena
    cdef Problem problem
    cdef Index width            # features
    cdef Index size             # unknowns: w, then each group's level
    cdef double level_penalty   # the curvature that a penalised intercept adds; 0 for a fixed sum
    cdef double softness        # the range of F over which a variable crosses from one bound to the other
    cdef double *unknowns
    cdef double *implied        # X' beta, then each group's sum of beta
    cdef double *descent        # minus the gradient
    cdef double *direction
    cdef double *hessian        # its lower triangle, and then its Cholesky factor
    cdef double *block          # [row][unknown]: scaled rows that wait to join the Hessian
    cdef double *transposed     # the same, as [unknown][row]
    cdef Index *in_order        # 0, 1, 2... for each unknown
    cdef Index in_block
    cdef double *beta           # by variable: what the unknowns imply
    cdef double *products       # by point: X @ w
    cdef double *product_steps  # by point: X @ direction
    cdef Part parts[MOST_PARTS]
    cdef Index n_parts
    cdef double trial_step      # of the line search

    cdef Index run(self, const Problem *problem, double tol, double deadline, Index most_steps) noexcept nogil
    cdef double first_softness(self) noexcept nogil
    cdef double rate(self, Index variable) noexcept nogil
    cdef Index part_start(self, Index part) noexcept nogil
    cdef Index follow(self) noexcept nogil
    cdef void follow_part(self, Index part) noexcept nogil
    cdef double find_descent(self) noexcept nogil
    cdef double find_direction(self, Index n_between) noexcept nogil
    cdef void add_to_hessian(self, Index variable, double weight) noexcept nogil
    cdef void flush_block(self) noexcept nogil
    cdef double slope_at(self, double step, double *curvature) noexcept nogil
    cdef void try_part(self, Index part) noexcept nogil
    cdef double take_step(self, double first_slope) noexcept nogil
    cdef void round_to_bounds(self) noexcept nogil
