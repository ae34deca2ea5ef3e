"""Says which line of a table holds which column of K, for solvers that run side by side.

It keeps the columns that have been asked for most. Each fold asks for nearly the same ones in turn, so to evict the
stalest would leave none for the next.
"""

import numpy as np

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
)

from fastsmo._engine._simd cimport COLUMN_BLOCK

cdef double LEAST_SHARE = 0.5  # of its rows: a column joins the store only while so many are wanted anyway
cdef double EVICTING = 1.5     # times another's demand, to take its place
cdef Index CANDIDATES = 16     # for eviction


@cython.final
cdef class ColumnStore:

    def __init__(self, Index n_ids, Index n_lines):
        self.lock = PyThread_allocate_lock()
        if not self.lock:
            raise MemoryError
        self.n_lines = n_lines
        self.line_of = np.full(n_ids, -1, np.intp)
        self.demand = np.zeros(n_ids)
        self.owner = np.zeros(n_lines, np.intp)
        self.pins = np.zeros(n_lines, np.intp)
        self.ready = np.zeros(n_lines, np.uint8)

    def __dealloc__(self):
        if self.lock:
            PyThread_free_lock(self.lock)

    cdef Index make_room(self, double demand) noexcept nogil:
        """A line for a column in such demand, or -1."""
        cdef Index best = -1
        cdef double least = (demand - LEAST_SHARE) / EVICTING
        if self.used < self.n_lines:
            self.used += 1
            return self.used - 1
        for _ in range(CANDIDATES if self.used else 0):
            self.hand = (self.hand + 1) % self.used
            if not self.pins[self.hand] and self.demand[self.owner[self.hand]] < least:
                best = self.hand
                least = self.demand[self.owner[best]]
        if best >= 0:
            self.line_of[self.owner[best]] = -1
        return best

    cdef void lend(self, const Index *ids, Index count, double share, Index first_own, Index *lines,
                   Loan *loan) noexcept nogil:
        """Write where the first few of these columns stand, by id. This share of each will be read.

        A loan ends at a multiple of COLUMN_BLOCK, so sums over it have the same order wherever it ends.
        """
        cdef Index column, line
        loan.count = loan.n_held = loan.n_new = loan.n_own = 0
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        while loan.count < min(count, <Index>MOST_COLUMNS):
            if loan.count % COLUMN_BLOCK == 0 and min(MOST_NEW - loan.n_new, OWN_LINES - loan.n_own) < COLUMN_BLOCK:
                break
            column = ids[loan.count]
            loan.count += 1
            self.demand[column] += share
            line = self.line_of[column]
            if line < 0 and share > LEAST_SHARE:
                line = self.line_of[column] = self.make_room(self.demand[column])
                if line >= 0:
                    self.owner[line] = column
                    self.ready[line] = False
                    loan.new_ids[loan.n_new] = column
                    loan.new_lines[loan.n_new] = line
                    loan.n_new += 1
            elif line >= 0 and not self.ready[line]:  # another solver is computing it, and may take long
                line = -1
            if line >= 0:
                self.pins[line] += 1
                loan.held[loan.n_held] = line
                loan.n_held += 1
            else:
                line = first_own + loan.n_own
                loan.own_ids[loan.n_own] = column
                loan.n_own += 1
            lines[column] = line
        PyThread_release_lock(self.lock)

    cdef void publish(self, const Loan *loan) noexcept nogil:
        """Its new columns have been computed."""
        cdef Index k
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        for k in range(loan.n_new):
            self.ready[loan.new_lines[k]] = True
        PyThread_release_lock(self.lock)

    cdef void take_back(self, const Loan *loan) noexcept nogil:
        cdef Index k
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        for k in range(loan.n_held):
            self.pins[loan.held[k]] -= 1
        PyThread_release_lock(self.lock)
