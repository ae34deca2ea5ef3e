"""An inverted index of text-like rows, which is kept while a solver asks for more columns on them.

Looking a row's features up costs more than using what is found. Here only the few columns' rows are looked up.
"""

from libc.stdlib cimport calloc, free
from libc.string cimport memcmp

from fastsmo._engine._simd cimport INDEX_ROWS, PACK_PADDING, SINK_ROWS, parts_of, round_up, skip, to_slots
from fastsmo._engine._tiles cimport release, stream

cdef double BYTES_PER_ENTRY = 16  # in postings and panels
cdef double BUCKET_BYTES = 16, BUCKETS_PER_ENTRY = 8


cdef double index_bytes(Rows rows, Index count) noexcept:
    """About the most that an index of so many of these rows takes."""
    cdef double entries = count * rows.mean_entries
    cdef double buckets = min(<double>rows.matrix.width * parts_of(count, INDEX_ROWS), BUCKETS_PER_ENTRY * entries)
    return BYTES_PER_ENTRY * entries + BUCKET_BYTES * buckets


cdef void fill_pack(void *context, Index index) noexcept nogil:
    (<RowIndex>context).fill_pack(index)


cdef class RowIndex:

    def __init__(self, Gram gram, Index most_rows):
        self.team = gram.team
        self.matrix = gram.matrix
        self.kernel = gram.kernel  # a pack serves any gamma
        self.packs = <Pack *>calloc(parts_of(most_rows, INDEX_ROWS), sizeof(Pack))
        if not self.packs:
            raise MemoryError
        self.most_packs = parts_of(most_rows, INDEX_ROWS)

    def __dealloc__(self):
        cdef Index k
        for k in range(self.most_packs):
            release(self.packs + k)
        free(self.packs)

    cdef bint holds(self, const Ops *ops, const Index *rows, Index n_rows) noexcept nogil:
        cdef Index k
        if ops != self.ops or n_rows != self.n_rows:
            return False
        for k in range(parts_of(n_rows, self.step)):
            if memcmp(self.packs[k].ids, rows + k * self.step, self.packs[k].count * sizeof(Index)):
                return False
        return True

    cdef void fill_pack(self, Index index) noexcept nogil:
        cdef Index first = index * self.step, count = min(self.step, self.n_rows - first)
        if self.ops.pack(self.packs + index, &self.kernel, self.matrix, self.rows + first, count):
            self.team.fail_for_memory()

    cdef void fill_columns(self, Gram gram, const Ops *ops, const Index *rows, Index n_rows, const Index *ids,
                           Index count, Sink sink) noexcept nogil:
        """As Gram.fill_columns. K is symmetric, so a column is the row of one that is streamed."""
        cdef Sink part
        cdef Index k
        if not self.holds(ops, rows, n_rows):
            self.ops = ops
            self.rows = rows
            self.n_rows = n_rows
            self.step = round_up(parts_of(n_rows, parts_of(n_rows, INDEX_ROWS)), PACK_PADDING)
            gram.team.spread(fill_pack, <void *>self, parts_of(n_rows, self.step))
        if gram.team.failed():
            self.ops = NULL
            return
        for k in range(parts_of(n_rows, self.step)):
            part = to_slots(SINK_ROWS, skip(ops, sink.out, k * self.step), sink.stride, sink.slots)
            stream(gram.team, ops, &gram.kernel, self.packs + k, &part, 1, gram.matrix, ids, count, gram.cost)
