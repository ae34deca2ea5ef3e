from fastsmo._engine._simd cimport Index

cdef enum:
    BALLOT_ROWS = 64

# The votes of up to BALLOT_ROWS rows. Pairs are cast in the order (0, 1), (0, 2)... (1, 2)...
cdef struct Ballot:
    Index n_classes, n_rows
    Index a, b       # the next pair
    double *won      # [class][row]: the pairs that it has surely won
    double *lost     # and surely lost

cdef Ballot open_ballot(double *memory, Index n_classes, Index n_rows) noexcept nogil
cdef void cast(Ballot *ballot, const double *decisions, const double *errors) noexcept nogil
cdef void count_votes(const Ballot *ballot, Index *winners) noexcept nogil
