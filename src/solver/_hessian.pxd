cimport cython

from fastsmo._engine._linear cimport LinearGram
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index


cdef double pass_cost(LinearGram gram, Index n_points) noexcept nogil
cdef double hessian_cost(LinearGram gram, Index n_points) noexcept nogil
cdef Index count_parts(LinearGram gram, Index variables) noexcept nogil

cdef enum:
    MOST_PARTS = 64


@cython.final
cdef class Hessian:
    cdef LinearGram gram
    cdef Arena arena
    cdef Index width            # features

    # The caller fills these.
    cdef Index size             # unknowns: w, then each group's intercept
    cdef double *diagonal
    cdef Index count            # of terms
    cdef Index *rows            # by term, as are the next two
    cdef unsigned char *groups
    cdef double *weights
    cdef double deadline

    cdef double *scales         # after a solve: the reciprocals of the whole diagonal
    cdef double *matrix         # its lower triangle, and then its Cholesky factor; NULL if it would be too large
    cdef double *block          # [row][unknown]: scaled rows that wait to join the matrix
    cdef double *transposed     # the same, as [unknown][row]
    cdef Index *in_order        # 0, 1, 2... for each unknown
    cdef Index in_block

    cdef double *residual
    cdef double *conjugate
    cdef double *products       # [part][unknown]: each run of terms' share of the product with `conjugate`
    cdef Index n_parts
    cdef Index iterations       # in the latest solve by conjugate gradients

    cdef void solve(self, double *x, bint exactly, double shrinkage) noexcept nogil
    cdef void form(self, Index every) noexcept nogil
    cdef void add_term(self, Index term, double weight) noexcept nogil
    cdef void flush_block(self) noexcept nogil
    cdef void find_scales(self) noexcept nogil
    cdef void multiply_part(self, Index part) noexcept nogil
    cdef void solve_by_conjugate_gradients(self, double *x, double shrinkage) noexcept nogil
