"""Class probabilities from each pair's, by the second method of Wu, Lin and Weng (2004)."""

import numpy as np

from libc.math cimport exp, fabs

from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index

cdef double COUPLING_TOL = 0.005  # LIBSVM's figure


cdef void fill_form(const double *odds, Index n, double least, double *Q) noexcept nogil:
    """p'Qp = Σ (r_ba·p_a − r_ab·p_b)², where r_ab is a's chance against b."""
    cdef Index a, b
    cdef double wins, loses
    for a in range(n):
        Q[a * n + a] = 0
    for a in range(n):
        for b in range(a + 1, n):
            wins = min(max(1 / (1 + exp(-odds[b - a - 1])), least), 1 - least)
            loses = 1 - wins
            Q[a * n + b] = Q[b * n + a] = -wins * loses
            Q[a * n + a] += loses * loses
            Q[b * n + b] += wins * wins
        odds += n - a - 1


cdef double inner(const double *x, const double *y, Index n) noexcept nogil:
    cdef double total = 0
    cdef Index k
    for k in range(n):
        total += x[k] * y[k]
    return total


cdef void minimise(const double *Q, Index n, const Index *sweep, double *p, double *Qp) noexcept nogil:
    """p'Qp, over the p that sum to 1.

    The paper's coordinate descent and stopping rule, not an exact solve, so that the figures are LIBSVM's.
    """
    cdef Index a, b, k
    cdef double value, worst, change, shrink
    for a in range(n):
        p[a] = 1.0 / n
    for _ in range(max(100, n)):
        for a in range(n):
            Qp[a] = inner(Q + a * n, p, n)
        value = inner(p, Qp, n)
        worst = 0
        for a in range(n):
            worst = max(worst, fabs(Qp[a] - value))
        if worst < COUPLING_TOL / n:
            return
        for k in range(n):
            a = sweep[k]
            change = (inner(p, Qp, n) - Qp[a]) / Q[a * n + a]
            p[a] += change
            shrink = 1 / (1 + change)
            for b in range(n):
                p[b] *= shrink
                Qp[b] = (Qp[b] + change * Q[a * n + b]) * shrink


def couple(const double[:, ::1] odds, const Index[::1] sweep, double least):
    """[row, class], from the log-odds[row, pair] of each pair's first class. `sweep` orders the classes."""
    cdef Index row, n = sweep.shape[0]
    if odds.shape[1] != n * (n - 1) // 2:
        raise ValueError(f"{n} classes do not make {odds.shape[1]} pairs.")
    cdef double[:, ::1] p = np.empty((odds.shape[0], n))
    cdef Arena arena = Arena()
    cdef double *Q = arena.doubles(n * n)
    cdef double *Qp = arena.doubles(n)
    with nogil:
        for row in range(odds.shape[0]):
            fill_form(&odds[row, 0], n, least, Q)
            minimise(Q, n, &sweep[0], &p[row, 0], Qp)
    return np.asarray(p)
