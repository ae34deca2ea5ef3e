from fastsmo._engine._iterate cimport Iterate

cdef enum Scope:
    EXTREMES    # enough for the violation and the intercept
    WRONG_SIDE  # also enough for the duality gap
    EVERYTHING

cdef double certify(Iterate iterate, double tol, Scope scope) noexcept nogil
cdef void refresh_active(Iterate iterate, double tol) noexcept nogil
cdef bint support_is_exact(Iterate iterate, double tol) noexcept nogil
