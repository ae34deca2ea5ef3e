cimport cython
from cpython.pythread cimport PyThread_type_lock

from fastsmo._engine._simd cimport Index

cdef enum:
    MOST_COLUMNS = 2048  # in one loan
    MOST_NEW = 512       # of those, that join the store
    OWN_LINES = 128      # each solver's, for the columns that do not

# Columns that one solver may read, until it gives them back.
cdef struct Loan:
    Index count
    Index n_held, n_new, n_own
    Index[MOST_COLUMNS] held  # the store's lines, which are pinned
    Index[MOST_NEW + OWN_LINES] new_ids, new_lines
    Index[OWN_LINES] own_ids


@cython.final
cdef class ColumnStore:
    cdef PyThread_type_lock lock
    cdef Index n_lines, used, hand
    cdef Index[::1] line_of      # by row of K; -1 if its column is not held
    cdef double[::1] demand      # by row of K: the whole columns' worth of values that were asked of it
    cdef Index[::1] owner, pins  # by line
    cdef unsigned char[::1] ready

    cdef Index make_room(self, double demand) noexcept nogil
    cdef void lend(self, const Index *ids, Index count, double share, Index first_own, Index *lines,
                   Loan *loan) noexcept nogil
    cdef void publish(self, const Loan *loan) noexcept nogil
    cdef void take_back(self, const Loan *loan) noexcept nogil
