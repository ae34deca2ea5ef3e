# Numbers held as the sum of two doubles, as double_double.h declares and explains them.

cdef extern from "vector/double_double.h" nogil:
    const double EXTENDED_EPSILON

    ctypedef struct DoubleDouble:
        double high, low

    DoubleDouble dd_of(double a)
    DoubleDouble two_sum(double a, double b)
    DoubleDouble two_product(double a, double b)
    DoubleDouble dd_add(DoubleDouble a, DoubleDouble b)
    DoubleDouble dd_times(DoubleDouble a, double b)
    DoubleDouble dd_multiply(DoubleDouble a, DoubleDouble b)
    DoubleDouble dd_divide(DoubleDouble a, DoubleDouble b)


cdef inline void add_term(DoubleDouble *sum, DoubleDouble term) noexcept nogil:
    sum[0] = dd_add(sum[0], term)
