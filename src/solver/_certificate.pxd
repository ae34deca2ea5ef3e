from fastsmo._engine._bounds cimport Bounded, ErrorBound
from fastsmo._engine._gate cimport Claim
from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._problem cimport Figures
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index

# What the caller asks of an answer.
cdef struct Demands:
    double tol
    double balance       # see _gate.Claim, for this and the next
    bint rounded_later
    bint intercept_above     # put b above every F that can rise, so that rows on a one-class boundary are inside it
    bint float64_support   # recompute every support vector's sum, for the objective
    bint foreign         # beta and b are another program's, to be judged as they are


cdef class Certificate:
    cdef Iterate iterate
    cdef Arena arena
    cdef Demands demands
    cdef double given_intercept[2]  # NaN where b is ours to choose
    cdef ErrorBound fresh       # the error of a sum that is recomputed in float64

    # From the latest attempt.
    cdef Claim claim
    cdef double violation
    cdef double largest_error   # about the largest error bound among the F that matter
    cdef double shift           # what every sum lost when the rows were centred
    cdef double m[2]
    cdef double M[2]

    # The sums to recompute.
    cdef unsigned char *recomputed  # by point, in this attempt and precision
    cdef Index *points
    cdef Index *rows
    cdef double *values
    cdef Bounded *extended

    cdef bint attempt(self, bint extended) noexcept nogil
    cdef void prepare(self) noexcept nogil
    cdef void refine_sums(self) noexcept nogil
    cdef void refine(self, bint extended) noexcept nogil
    cdef bint is_float64(self, Index point) noexcept nogil
    cdef Index list_to_recompute(self, bint extended, double reach) noexcept nogil
    cdef void recompute(self, Index count, bint extended) noexcept nogil
    cdef void recompute_active(self) noexcept nogil
    cdef void state_claim(self) noexcept nogil
    cdef void describe(self, Figures *figures) noexcept nogil
