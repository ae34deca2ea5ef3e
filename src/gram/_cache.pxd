from fastsmo._engine._gram cimport Gram
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops, Sink


cdef class ColumnCache:
    cdef Gram gram
    cdef Arena arena
    cdef void *memory
    cdef Index capacity       # bytes
    cdef const Ops *ops
    cdef const Index *points  # borrowed from the Iterate: the points that every column spans,
    cdef const Index *rows    # their Gram rows,
    cdef const Index *place   # and by point, its index in those two
    cdef Index n_rows, n_points
    cdef Index stride         # reals from one column to the next
    cdef Index slots, used
    cdef Index hand           # the next slot to consider for eviction
    cdef Index request        # counts the calls to fetch
    cdef Index *slot_of       # by point; -1 if its column is not held
    cdef Index *owner         # by slot: the point
    cdef Index *last_used     # by slot: the request
    cdef unsigned char *returns  # by slot: it is likely to be needed again
    cdef Index *filled        # by slot: the request that computed it
    cdef Index n_missing      # the columns that this request computes,
    cdef Index *missing_rows  # their Gram rows,
    cdef Index *missing_places
    cdef Index *missing_slots
    cdef Index *unknown_rows  # and the rows of them that symmetry does not give
    cdef Index *unknown_places

    cdef void reset(self, const Ops *ops, Index n_rows, Index n_points) noexcept nogil
    cdef void set_height(self, Index n_rows) noexcept nogil
    cdef void keep_rows(self, const Index *places, Index count) noexcept nogil
    cdef Index free_slot(self) noexcept nogil
    cdef void note_use(self, Index point, bint returns) noexcept nogil
    cdef void fetch(self, const Index *points, const Index *ids, Index count, Index *slots) noexcept nogil
    cdef void compute(self) noexcept nogil
    cdef void copy_mirrored(self, Index first, Index last) noexcept nogil
    cdef void combine(self, const Index *slots, const double *weights, Index count, double *out) noexcept nogil
    cdef void gather(self, const Index *slots, Index n_slots, const Index *places, Index count,
                     Sink sink) noexcept nogil
