from fastsmo._engine._gram cimport Gram
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index


cdef bint newton_pays(Gram gram, Index n_points) noexcept nogil


cdef class NewtonStart:
    cdef Gram gram
    cdef Arena arena
    cdef const Problem *problem
    cdef Index width         # features
    cdef Index size          # unknowns: w, then each group's level
    cdef double softness     # the range of F over which a variable crosses from one bound to the other
    cdef double *unknowns
    cdef double *pull        # X' beta, then each group's sum of beta
    cdef double *direction
    cdef double *hessian     # its lower triangle, and then its Cholesky factor
    cdef double *block       # [unknown][row]: scaled rows that wait to join the Hessian
    cdef Index in_block
    cdef double *beta        # by variable: what the unknowns imply
    cdef double *shift       # by point: X @ direction

    cdef void run(self, const Problem *problem, double tol, double deadline) noexcept nogil
    cdef double first_softness(self) noexcept nogil
    cdef Index follow(self) noexcept nogil
    cdef void add_to_hessian(self, Index variable, double weight) noexcept nogil
    cdef void flush_block(self) noexcept nogil
    cdef double find_direction(self, Index n_between) noexcept nogil
    cdef double slope_at(self, double step, double *curvature) noexcept nogil
    cdef double take_step(self, double first_slope) noexcept nogil
