from fastsmo._engine._gram cimport Gram
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops


cdef class ColumnCache:
    cdef Gram gram
    cdef Arena arena
    cdef int threads
    cdef char *memory
    cdef Index capacity       # bytes
    cdef const Ops *ops
    cdef const Index *points  # the points that every column spans
    cdef const Index *rows    # their Gram rows
    cdef const Index *place   # by point: its index in those two
    cdef Index n_rows, n_points
    cdef Index stride         # bytes from one column to the next
    cdef Index slots, used
    cdef Index hand           # the next slot to consider for eviction
    cdef Index request        # counts the calls to fetch
    cdef Index *slot_of       # by point; -1 if its column is not held
    cdef Index *owner         # by slot: the point
    cdef Index *last_used     # by slot: the request
    cdef Index *filled        # by slot: the request that computed it
    cdef Index *missing       # scratch: the Gram rows of the columns to compute
    cdef Index *missing_places
    cdef void **destinations
    cdef Index *unknown       # scratch: the Gram rows that symmetry does not give
    cdef Index *unknown_places

    cdef void reset(self, const Ops *ops, Index n_rows, Index n_points) noexcept nogil
    cdef void set_height(self, Index n_rows) noexcept nogil
    cdef void keep_rows(self, const Index *places, Index count) noexcept nogil
    cdef Index free_slot(self) noexcept nogil
    cdef void fetch(self, const Index *points, const Index *ids, Index count, void **columns) noexcept nogil
    cdef void compute(self, Index count) noexcept nogil
    cdef void combine(self, void **columns, const double *weights, Index count, double *out) noexcept nogil
