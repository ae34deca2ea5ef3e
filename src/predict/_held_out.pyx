"""The outputs of many fits on rows of their own Gram matrix: held-out scores with no model and no copy of X."""

import numpy as np

from fastsmo._engine._gram cimport Gram, Terms
from fastsmo._engine._outputs cimport Outputs
from fastsmo._engine._runtime cimport Arena, Team, count_up
from fastsmo._engine._simd cimport Index, Ops, simd, to_columns

cdef Index PANEL_VALUES = 1 << 17  # kernel values at a time, which stay in L2; or else 32 rows of them
cdef Index TEXT_PANEL_VALUES = 1 << 21  # each support vector's features are looked up once a panel, however small
cdef Index PLANE_COST = 4          # a row's product with w costs about this many kernel values


cdef class Request:
    """Fit f has the training rows from starts[f] to starts[f + 1], class by class, and the queries likewise."""

    cdef const double[:, :, ::1] coef
    cdef const Index[::1] rows, starts, queries, query_starts
    cdef const Index[:, ::1] ends, query_ends
    cdef const double[::1] gammas
    cdef double[:, :, ::1] out
    cdef Team team
    cdef Index taken
    cdef void **scorers


cdef class Scorer:
    """One thread's memory."""

    cdef Gram gram
    cdef Outputs outputs
    cdef Arena arena
    cdef Index *support  # the Gram rows that any output uses
    cdef Index *slot_of  # by training row of the fit: its index in those
    cdef double *panel
    cdef Index panel_values
    cdef const Index *queries  # those in hand
    cdef bint by_planes        # each output forms its w, in place of a panel of kernel values

    def __init__(self, Gram gram, Index n_outputs, Index most_entries, Index most_rows, Index most_queries):
        self.gram = gram
        self.outputs = Outputs(n_outputs, most_entries)
        self.arena = Arena()
        self.support = self.arena.indices(most_rows)
        self.slot_of = self.arena.indices(most_rows)
        self.panel_values = TEXT_PANEL_VALUES if gram.scattered else PANEL_VALUES
        self.panel = self.arena.doubles(min(max(self.panel_values, 32 * most_rows), most_rows * most_queries))

    cdef Index list_outputs(self, Request request, Index fit) noexcept nogil:
        """Every step's outputs, over the rows that any of them uses. Returns the number of those."""
        cdef Index k, step, n_support = 0, first = request.starts[fit], count = request.starts[fit + 1] - first
        self.outputs.clear()
        for step in range(request.coef.shape[0]):
            self.outputs.add_pairs(&request.coef[step, 0, first], request.coef.shape[2], &request.ends[fit, 0],
                                   request.ends.shape[1])
        for k in range(count):
            self.slot_of[k] = -1
        for k in range(self.outputs.starts[self.outputs.count]):
            self.slot_of[self.outputs.vectors[k]] = 0
        for k in range(count):
            if self.slot_of[k] == 0:
                self.slot_of[k] = n_support
                self.support[n_support] = request.rows[first + k]
                n_support += 1
        for k in range(self.outputs.starts[self.outputs.count]):
            self.outputs.vectors[k] = self.slot_of[self.outputs.vectors[k]]
        return n_support

    cdef void score(self, Request request, Index fit) noexcept nogil:
        cdef const Ops *ops = simd().float64
        cdef Index k, size, n_support = self.list_outputs(request, fit), n_pairs = request.out.shape[1]
        cdef Index first = request.query_starts[fit], last = request.query_starts[fit + 1]
        cdef Index chunk = min(max(self.panel_values // max(n_support, 1) // 32 * 32, 32), 256)
        self.by_planes = self.gram.linear and n_support > PLANE_COST * request.out.shape[0] * n_pairs
        if self.by_planes:
            chunk = last - first
            for k in range(self.outputs.starts[self.outputs.count]):
                self.outputs.vectors[k] = self.support[self.outputs.vectors[k]]
        if request.gammas is not None:
            self.gram.set_gamma(request.gammas[fit])
        while n_support and first < last and not request.team.halted():
            size = min(chunk, last - first)
            self.queries = &request.queries[first]
            if not self.by_planes:
                self.gram.fill_columns(ops, self.queries, size, self.support, n_support, to_columns(self.panel, size))
            if request.query_ends is None:
                for k in range(self.outputs.count):
                    self.combine(k, size, 0, size, &request.out[k // n_pairs, k % n_pairs, first])
            else:
                self.score_own_pairs(request, fit, first, size)
            first += size

    cdef void score_own_pairs(self, Request request, Index fit, Index first, Index size) noexcept nogil:
        cdef Index own, other, a, b, low, high, n_classes = request.ends.shape[1]
        cdef Index offset = request.query_starts[fit] - first
        for own in range(n_classes):
            low = max(offset + (request.query_ends[fit, own - 1] if own else 0), 0)
            high = min(offset + request.query_ends[fit, own], size)
            for other in range(n_classes - 1 if low < high else 0):
                a, b = min(own, other), max(own, other + 1)
                self.combine(a * (2 * n_classes - a - 3) // 2 + b - 1, size, low, high, &request.out[0, other, first])

    cdef void combine(self, Index output, Index size, Index first, Index last, double *out) noexcept nogil:
        cdef Index start = self.outputs.starts[output]
        cdef Terms terms = Terms(self.outputs.vectors + start, self.outputs.weights + start,
                                 self.outputs.starts[output + 1] - start)
        if self.by_planes:
            self.gram.apply(simd().float64, self.queries + first, last - first, terms, out + first)
        else:
            simd().float64.combine(self.panel, size, terms.ids, terms.weights, terms.count, first, last, out)


cdef void score_fits(void *context, Index thread) noexcept nogil:
    cdef Index fit
    while not (<Request>context).team.halted():
        fit = count_up(&(<Request>context).taken)
        if fit >= (<Request>context).ends.shape[0]:
            break
        if (<Request>context).query_starts[fit] < (<Request>context).query_starts[fit + 1]:
            (<Scorer>(<Request>context).scorers[thread]).score(<Request>context, fit)


def held_out_sums(Gram gram, coef, rows, starts, ends, queries, query_starts, query_ends, gammas, Team team):
    """[step, pair, query] in float64, from coef[step, other class, training row].

    ends[fit, class] counts from the fit's first row. `gammas` has one for each fit, or is None.
    Queries that are sorted by class may have `query_ends` likewise. Each then gets only its own class's pairs,
    in the layout of `coef`, and there must be one step.
    """
    cdef Request request = Request()
    cdef Index k, n_fits = len(ends), n_pairs = max(ends.shape[1] * (ends.shape[1] - 1) // 2, 1)
    cdef Index threads = 1 if gram.calls_python else min(team.threads, n_fits)
    cdef Arena arena = Arena()
    request.coef = coef
    request.rows = rows
    request.starts = starts
    request.ends = ends
    request.queries = queries
    request.query_starts = query_starts
    request.gammas = gammas
    request.team = team
    request.query_ends = query_ends
    request.out = np.zeros((len(coef), n_pairs if query_ends is None else coef.shape[1], len(queries)))
    request.scorers = <void **>arena.take(threads, sizeof(void *))
    most_rows = np.diff(starts).max()
    most_entries = min(len(coef) * coef.shape[1] * most_rows, np.count_nonzero(coef))
    sizes = len(coef) * n_pairs, most_entries, most_rows, np.diff(query_starts).max()
    scorers = [Scorer(gram.worker(team), *sizes) for _ in range(threads)]
    for k in range(threads):
        request.scorers[k] = <void *>scorers[k]
    with nogil:
        team.spread(score_fits, <void *>request, threads)
    team.finish()
    return np.asarray(request.out)
