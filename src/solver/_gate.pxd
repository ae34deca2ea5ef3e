from fastsmo._engine._gram cimport Gram
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._sums cimport Sums

# What an answer claims, beside its beta.
cdef struct Claim:
    double tol
    double intercept[2]     # b, by group
    double intercept_error  # how far the b that the model will hold may be from that
    double balance      # the share of its terms' total size by which a group's sum may miss
    bint rounded_later  # the model will hold beta times a number, so each entry may be rounded once more
    double offset       # the length of the centre that the sums leave out
    double mismatch     # where the model holds w, and the sums are X @ w: a bound on the length of w - X' beta


cdef double drift_of(const Problem *problem, Gram gram) noexcept nogil
cdef bint is_optimal(const Problem *problem, Sums sums, Gram gram, Claim claim) noexcept nogil
