from libc.math cimport fabs

from fastsmo._engine._runtime cimport Arena, Team
from fastsmo._engine._simd cimport Index, Matrix


cdef class Lasso:
    cdef Team team
    cdef Arena arena
    cdef Matrix A            # transposed: a row of it is one of the problem's columns
    cdef void *memory        # of its entries
    cdef Index capacity      # in entries
    cdef Index all_rows, n_rows, n_columns
    cdef Index *places       # by row of X: its row here, or -1
    cdef Index *rows         # by row, as are the next three
    cdef double *scales
    cdef double *residuals
    cdef double *change
    cdef double *w           # by column, as are the rest
    cdef double *squares
    cdef double *slack       # set by the caller: this much of its violation does not count
    cdef double *direction
    cdef double *slopes
    cdef double *scaled      # the slopes, preconditioned
    cdef Index *face         # those whose weight is not zero
    cdef Index face_size
    cdef Index spent         # steps of conjugate gradients, on this problem
    cdef double *factor      # Cholesky's, of the face's A'A: lower triangular, by rows
    cdef Index stride        # of the factor; 0 if there is none

    cdef void clear_rows(self) noexcept nogil
    cdef void add_row(self, Index row, double curvature, double slope) noexcept nogil
    cdef bint load(self, const Matrix *columns, const Index *chosen, Index count, const double *w) noexcept nogil
    cdef bint reserve(self, Index entries) noexcept nogil
    cdef void solve(self, double goal, double deadline) noexcept nogil
    cdef double violation(self) noexcept nogil
    cdef double sweep(self) noexcept nogil
    cdef void list_face(self) noexcept nogil
    cdef void factor_face(self) noexcept nogil
    cdef void leave_face(self, Index place) noexcept nogil
    cdef void precondition(self) noexcept nogil
    cdef void descend_face(self, double goal, double deadline) noexcept nogil


cdef inline double l1_violation(double weight, double slope) noexcept nogil:
    """How far the loss's downhill slope is from what the penalty on this weight balances."""
    return fabs(slope) - 1 if weight == 0 else fabs(slope - 1) if weight > 0 else fabs(slope + 1)
