"""Prediction: weighted sums of kernel values against packed support vectors, and votes on them."""

import numpy as np

from libc.math cimport NAN, fabs
from libc.string cimport memset

from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Arena, Team
from fastsmo._engine._simd cimport (
    PACK_PADDING, PACK_ROWS, SINK_SUMS, Index, Kernel, Matrix, Ops, Pack, Sink, level, skip, write,
)
from fastsmo._engine._tiles cimport Streamer, as_struct, dot_roundings, error_share, fits_single, kernel_size, release


def has_single(Rows rows, kernel):
    """Whether float32 sums over these rows come with a valid error bound."""
    cdef Kernel description = as_struct(kernel)
    return fits_single(&description, rows)


cdef class Expansion:
    """Sums of coef[k, v] * K(x, vector v), packed once in one precision. Threads may share it.

    The vectors come in segments, one a class. Segment s adds its sum for coef[k] to output
    targets[s, k], so each kernel value is computed once for all the class pairs that use it.
    """

    cdef Rows vectors
    cdef Kernel kernel
    cdef const Ops *ops
    cdef Arena arena
    cdef Pack *packs
    cdef Sink *sinks
    cdef Index n_packs, n_outputs
    cdef const Index[:, ::1] targets
    cdef const double[:, :] coef
    cdef const Index[::1] ends

    def __init__(self, Rows vectors, kernel, const double[:, :] coef, const Index[::1] ends,
                 const Index[:, ::1] targets, bint exact, Team team):
        cdef Index k, v, count, segment, first = 0, stride = vectors.count + PACK_PADDING
        cdef Index most_packs = vectors.count // PACK_ROWS + ends.shape[0]
        self.vectors, self.kernel, self.arena = vectors, as_struct(kernel), Arena()
        self.coef, self.ends, self.targets, self.n_outputs = coef, ends, targets, np.max(targets) + 1
        self.ops = level().exact if exact else level().single

        cdef Index *ids = <Index *>self.arena.take(vectors.count, sizeof(Index))
        cdef void *weights = self.arena.take(coef.shape[0] * stride, self.ops.real_size)
        for k in range(coef.shape[0]):
            for v in range(stride):
                write(self.ops, weights, k * stride + v, coef[k, v] if v < vectors.count else 0)
        for v in range(vectors.count):
            ids[v] = v

        self.packs = <Pack *>self.arena.take(most_packs, sizeof(Pack))
        self.sinks = <Sink *>self.arena.take(most_packs, sizeof(Sink))
        memset(self.packs, 0, most_packs * sizeof(Pack))
        with nogil:
            for segment in range(ends.shape[0]):
                while first < ends[segment]:
                    k, count = self.n_packs, min(ends[segment] - first, <Index>PACK_ROWS)
                    self.n_packs += 1
                    self.sinks[k] = Sink(SINK_SUMS, NULL, self.n_outputs, skip(self.ops, weights, first), stride,
                                         coef.shape[0], &targets[segment, 0])
                    if not team.halted():
                        if self.ops.pack(self.packs + k, &self.kernel, &vectors.matrix, ids + first, count):
                            team.fail_for_memory()
                    first += count
        team.finish()

    def __dealloc__(self):
        cdef Index k
        for k in range(self.n_packs):
            release(self.packs + k)

    def sums(self, Rows rows, Team team):
        """One row of outputs for each of these rows, which are laid out like the vectors."""
        result = np.zeros((rows.count, self.n_outputs))
        cdef double[:, ::1] out = result
        cdef Streamer streamer = Streamer(team, team.threads if rows.count > 1 else 1)
        cdef Index *ids = <Index *>streamer.arena.take(rows.count, sizeof(Index))
        cdef Sink *sinks = <Sink *>streamer.arena.take(self.n_packs, sizeof(Sink))
        cdef Index k
        with nogil:
            for k in range(rows.count):
                ids[k] = k
            for k in range(self.n_packs):
                sinks[k] = self.sinks[k]
                sinks[k].out = &out[0, 0]
            streamer.stream(self.ops, self.packs, sinks, self.n_packs, rows, ids, rows.count)
        team.finish()
        return result

    def error_terms(self):
        """Two numbers for each output, whose product with row_terms() bounds that output's error."""
        terms = np.zeros((2, self.n_outputs))
        cdef double[:, ::1] totals = terms
        cdef double size, share, floor = 1e-9 * kernel_size(&self.kernel, self.vectors.largest_norm)
        cdef const Matrix *matrix = &self.vectors.matrix
        cdef Index k, v, segment = 0
        for v in range(self.vectors.count):
            while v >= self.ends[segment]:
                segment += 1
            size = self.ops.epsilon * max(kernel_size(&self.kernel, matrix.norms[v]), floor)
            share = error_share(self.ops, &self.kernel, dot_roundings(matrix, v), matrix.norms[v])
            for k in range(self.coef.shape[0]):
                totals[0, self.targets[segment, k]] += fabs(self.coef[k, v]) * size * share
                totals[1, self.targets[segment, k]] += fabs(self.coef[k, v]) * size
        return terms

    def row_terms(self, Rows rows):
        terms = np.empty((rows.count, 2))
        cdef double[:, ::1] out = terms
        cdef double norm, floor = 1e-9 * kernel_size(&self.kernel, self.vectors.largest_norm)
        cdef Index r
        for r in range(rows.count):
            norm = rows.matrix.norms[r]
            out[r, 0] = max(kernel_size(&self.kernel, norm), floor)
            if norm > 1e24 or out[r, 0] > 1e12:  # float32 may overflow, so nothing is certain
                out[r, 0] = NAN
            out[r, 1] = out[r, 0] * error_share(self.ops, &self.kernel, dot_roundings(&rows.matrix, r), norm)
        return terms


def vote(const double[:, ::1] decisions, Index n_classes, const double[:, ::1] row_terms=None,
         const double[:, ::1] error_terms=None):
    """Each row's winning class, the first among equals; or -1 where the stated error could change it.

    Pairs are in the order (0, 1), (0, 2)... and a positive decision is a vote for the first class.
    """
    winners = np.empty(decisions.shape[0], np.intp)
    cdef Index[::1] out = winners, votes = np.empty(n_classes, np.intp), possible = np.empty(n_classes, np.intp)
    cdef Index r, a, b, pair, best
    cdef bint bounded = row_terms is not None, first, second
    cdef double error = 0
    with nogil:
        for r in range(decisions.shape[0]):
            for a in range(n_classes):
                votes[a], possible[a] = 0, n_classes - 1
            pair = best = 0
            for a in range(n_classes):
                for b in range(a + 1, n_classes):
                    if bounded:
                        error = row_terms[r, 0] * error_terms[0, pair] + row_terms[r, 1] * error_terms[1, pair]
                    first, second = decisions[r, pair] > error, decisions[r, pair] <= -error
                    votes[a] += first
                    votes[b] += second
                    possible[a] -= second
                    possible[b] -= first
                    pair += 1
                if votes[a] > votes[best]:
                    best = a
            out[r] = best
            for a in range(n_classes if bounded else 0):
                if a != best and possible[a] + (a < best) > votes[best]:
                    out[r] = -1
    return winners
