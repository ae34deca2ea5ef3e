"""Columns of float32 overlaps that the problems of a batch share, where a table of them all would not fit.

They serve every fold, gamma and C. An overlap has the same bits whether it is read or computed again, so no answer
depends on what is held, nor on the other problems or the number of threads.
"""

import numpy as np

from fastsmo._engine._bounds cimport ErrorBound
from fastsmo._engine._column_store cimport OWN_LINES, ColumnStore, Loan
from fastsmo._engine._features cimport FeatureGram
from fastsmo._engine._gram cimport Gram, Terms
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport (
    PANEL_FEATURES, SINK_COLUMNS, Index, Ops, Sink, is_float64, round_up, skip, to_columns, to_slots,
)
from fastsmo._engine._tables cimport KeptGram, TableGram, unchanged

cdef Index PASS_COST = 24      # in columns: a pass over X takes about so long, however few it computes
cdef double LEAST_COST = 16    # cycles a value; reading one back takes about five
cdef double LEAST_HELD = 0.03  # of the columns, in one cache
# A solver keeps a share of its own cache, which is quicker to read. If that would hold few whole columns anyway, it
# keeps only enough for a shrunk problem, and takes many variables a round, so that missing ones repay a pass over X.
cdef double WELL_HELD = 0.2
cdef double OWN_SHARE = 0.5, SMALL_SHARE = 0.125
cdef Index MANY_FRESH = 512


def repays_sharing(FeatureGram source, Index n_rows, double cache_bytes):
    """It must not depend on the number of threads, since the answers' last bits depend on it."""
    # In wide sparse rows, the order of an overlap's terms depends on which rows are packed together.
    if source.rows.sparse and source.matrix.width > PANEL_FEATURES:
        return False
    return source.has_single and source.cost >= LEAST_COST and cache_bytes >= 4 * LEAST_HELD * n_rows * n_rows


cdef class SharedGram(KeptGram):
    """A FeatureGram on the rows `order`, for up to `n_solvers` workers.

    Its table takes the room of one cache, and part of each worker's.
    """

    cdef ColumnStore store
    cdef FeatureGram overlaps  # the source, with no link
    cdef const Index[::1] order
    cdef Index n_lines
    cdef Index first_own       # this worker's first line, or the next worker's
    cdef Index *line_by_id
    cdef Index *distinct_rows
    cdef Index *row_places
    cdef unsigned char[::1] is_listed  # by row; all false between calls
    cdef Loan loan

    def __init__(self, FeatureGram source, const Index[::1] order, double cache_bytes, Index n_solvers):
        cdef Index count = order.shape[0], stride = round_up(count, 16) | 16  # an odd number of cache lines
        cdef bint well_held = cache_bytes >= 4 * WELL_HELD * count * count
        self.cache_share = OWN_SHARE if well_held else SMALL_SHARE
        cdef double room = cache_bytes * (1 + n_solvers * (1 - self.cache_share))
        places = np.zeros(source.count, np.intp)
        places[order] = np.arange(count)
        self.first_own = <Index>min(max(room / (4 * stride) - n_solvers * OWN_LINES, 0), count)
        self.n_lines = self.first_own + n_solvers * OWN_LINES
        self.adopt(source, np.empty((self.n_lines, stride), np.float32), places, count, False)
        self.store = ColumnStore(source.count, self.first_own)
        self.order = order
        self.stored_in = NULL
        self.worth_caching = True
        self.batch = source.batch if well_held else MANY_FRESH

    cdef Gram worker(self, Team team):
        cdef SharedGram copy = KeptGram.worker(self, team)
        if self.first_own + OWN_LINES > self.n_lines:
            raise RuntimeError("A SharedGram has more workers than it was made for.")
        copy.store = self.store
        copy.order = self.order
        copy.first_own = self.first_own
        self.first_own += OWN_LINES
        copy.overlaps = self.source.worker(team)
        copy.overlaps.kernel = unchanged(self.kernel.overlap)
        copy.lines.places = copy.line_by_id = copy.arena.indices(self.count)
        copy.is_listed = np.zeros(self.count, np.uint8)
        copy.distinct_rows = copy.arena.indices(self.count)
        copy.row_places = copy.arena.indices(self.count)
        return copy

    cdef Index borrow(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids,
                      Index count) noexcept nogil:
        """Make the first few of these columns readable at these rows. Returns how many."""
        cdef Index height = self.order.shape[0]
        cdef Loan *loan = &self.loan
        self.store.lend(ids, count, <double>n_rows / height, self.first_own, self.line_by_id, loan)
        if loan.n_new and loan.n_own * (height - n_rows) < PASS_COST * n_rows:
            self.compute_whole(ops, loan.n_own)
        else:
            self.compute_whole(ops, 0)
            self.compute_own(ops, rows, n_rows)
        self.values += self.overlaps.values
        self.overlaps.values = 0
        return loan.count

    cdef void compute_whole(self, const Ops *ops, Index n_own) noexcept nogil:
        """The loan's new columns, and in the same pass over X so many of its own."""
        cdef Loan *loan = &self.loan
        cdef Sink sink = to_slots(SINK_COLUMNS, <void *>self.table.singles, self.table.stride, loan.new_lines)
        cdef Index k
        for k in range(n_own):
            loan.new_ids[loan.n_new + k] = loan.own_ids[k]
            loan.new_lines[loan.n_new + k] = self.first_own + k
        self.overlaps.fill_columns(ops, &self.order[0], self.order.shape[0], loan.new_ids, loan.n_new + n_own, sink)
        self.store.publish(loan)

    cdef void compute_own(self, const Ops *ops, const Index *rows, Index n_rows) noexcept nogil:
        cdef Index k, count = 0, stride = self.table.stride
        cdef Sink sink = to_columns(skip(ops, self.table.singles, self.first_own * stride), stride)
        for k in range(n_rows if self.loan.n_own else 0):
            if not self.is_listed[rows[k]]:  # a regression may name a row twice, and one thread must write it
                self.is_listed[rows[k]] = True
                self.distinct_rows[count] = rows[k]
                self.row_places[count] = self.table.places[rows[k]]
                count += 1
        for k in range(count):
            self.is_listed[self.distinct_rows[k]] = False
        sink.places = self.row_places
        self.overlaps.fill_columns(ops, self.distinct_rows, count, self.loan.own_ids, self.loan.n_own, sink)

    cdef void fill_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                           Sink sink) noexcept nogil:
        cdef Index lent, first = 0
        cdef Sink part = sink
        if is_float64(ops):
            KeptGram.fill_columns(self, ops, rows, n_rows, ids, count, sink)
            return
        while first < count and not self.team.failed():
            if sink.slots:
                part.slots = sink.slots + first
            else:
                part.out = skip(ops, sink.out, first * sink.stride)
            lent = self.borrow(ops, rows, n_rows, ids + first, count - first)
            TableGram.fill_columns(self, ops, rows, n_rows, ids + first, lent, part)
            self.store.take_back(&self.loan)
            first += lent

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        cdef Index lent, first = 0
        if is_float64(ops):
            return KeptGram.apply(self, ops, rows, n_rows, terms, out)
        while first < terms.count and not self.gives_up():
            lent = self.borrow(ops, rows, n_rows, terms.ids + first, terms.count - first)
            TableGram.apply(self, ops, rows, n_rows, Terms(terms.ids + first, terms.weights + first, lent), out)
            self.store.take_back(&self.loan)
            first += lent
        return self.tile_error(ops, terms)
