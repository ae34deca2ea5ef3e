"""One-against-one votes, on decision values that may carry error bounds."""

import numpy as np

from libc.string cimport memset

from fastsmo._engine._runtime cimport Arena


cdef Ballot open_ballot(double *memory, Index n_classes, Index n_rows) noexcept nogil:
    """`memory` holds 2 * n_classes * BALLOT_ROWS doubles."""
    memset(memory, 0, 2 * n_classes * n_rows * sizeof(double))
    return Ballot(n_classes, n_rows, 0, 1, memory, memory + n_classes * n_rows)


cdef void cast(Ballot *ballot, const double *decisions, const double *errors) noexcept nogil:
    """A positive decision is a vote for the pair's first class."""
    cdef Index r, n = ballot.n_rows
    cdef double[BALLOT_ROWS] first, second
    cdef double *won_a = ballot.won + ballot.a * n
    cdef double *won_b = ballot.won + ballot.b * n
    cdef double *lost_a = ballot.lost + ballot.a * n
    cdef double *lost_b = ballot.lost + ballot.b * n
    for r in range(n):
        first[r] = 1.0 if decisions[r] > errors[r] else 0.0
        second[r] = 1.0 if decisions[r] <= -errors[r] else 0.0
    for r in range(n):
        won_a[r] += first[r]
        lost_b[r] += first[r]
    for r in range(n):
        won_b[r] += second[r]
        lost_a[r] += second[r]
    ballot.b += 1
    if ballot.b == ballot.n_classes:
        ballot.a += 1
        ballot.b = ballot.a + 1


cdef void count_votes(const Ballot *ballot, Index *winners) noexcept nogil:
    """Each row's winning class, the first among equals; or -1 where an undecided pair could change it."""
    cdef Index r, c, best, n = ballot.n_rows
    for r in range(n):
        best = 0
        for c in range(ballot.n_classes):
            if ballot.won[c * n + r] > ballot.won[best * n + r]:
                best = c
        winners[r] = best
        for c in range(ballot.n_classes):
            if c != best and ballot.n_classes - 1 - ballot.lost[c * n + r] + (c < best) > ballot.won[best * n + r]:
                winners[r] = -1


def vote(const double[:, :] decisions, Index n_classes, const double[::1] errors=None):
    """The winners of decisions[pair, row], which are exact or lie within errors[row]."""
    winners = np.empty(decisions.shape[1], np.intp)
    cdef Index[::1] out = winners
    cdef Arena arena = Arena()
    cdef double *memory = arena.doubles(2 * n_classes * BALLOT_ROWS)
    cdef double[BALLOT_ROWS] values, none
    cdef Ballot ballot
    cdef Index pair, r, first = 0
    memset(none, 0, sizeof(none))
    with nogil:
        while first < out.shape[0]:
            ballot = open_ballot(memory, n_classes, min(out.shape[0] - first, <Index>BALLOT_ROWS))
            for pair in range(decisions.shape[0]):
                for r in range(ballot.n_rows):
                    values[r] = decisions[pair, first + r]
                cast(&ballot, values, &none[0] if errors is None else &errors[first])
            count_votes(&ballot, &out[first])
            first += BALLOT_ROWS
    return winners
