"""The Gram cache: recently used columns of K, over the rows that are still active."""

from fastsmo._engine._simd cimport SINK_COLUMNS, Sink, is_float64, prefetch, read, round_up, skip, to_slots, write


cdef double WORTH_MIRRORING = 24  # cycles a value; reading one from another column takes about so many


cdef inline void pick(const Ops *ops, const void *column, const void *next_column, const Index *places, Index count,
                      void *out) noexcept nogil:
    """The places are scattered, so the next column's are asked for meanwhile."""
    cdef Index k
    if is_float64(ops):
        for k in range(count):
            prefetch(<const double *>next_column + places[k])
            (<double *>out)[k] = (<const double *>column)[places[k]]
    else:
        for k in range(count):
            prefetch(<const float *>next_column + places[k])
            (<float *>out)[k] = (<const float *>column)[places[k]]


cdef struct Columns:
    const Ops *ops
    const void *memory
    Index stride
    const Index *slots
    Index count
    const void *given  # weights to combine them with, or places to gather from
    void *out
    Index out_stride
    const Index *out_rows  # where each column goes, if not in order


cdef inline const void *column_of(const Columns *job, Index c) noexcept nogil:
    return skip(job.ops, job.memory, (job.slots[c] if job.slots else c) * job.stride)


cdef void combine_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Columns *job = <Columns *>context
    job.ops.combine(job.memory, job.stride, job.slots, <const double *>job.given, job.count, first, last,
                    <double *>job.out)


cdef void gather_columns(void *context, Index first, Index last) noexcept nogil:
    cdef Columns *job = <Columns *>context
    cdef Index c
    for c in range(first, last):
        pick(job.ops, column_of(job, c), column_of(job, min(c + 1, last - 1)), <const Index *>job.given, job.count,
             skip(job.ops, job.out, (job.out_rows[c] if job.out_rows else c) * job.out_stride))


cdef void copy_mirrored_rows(void *context, Index first, Index last) noexcept nogil:
    (<ColumnCache>context).copy_mirrored(first, last)


cdef class ColumnCache:
    """Holds at most `capacity` bytes. A column's key is its point: its index within the problem."""

    def __init__(self, Gram gram, Index capacity, Index most_points, Index largest_request):
        self.gram = gram
        self.capacity = capacity = capacity - gram.reserve_index(most_points, capacity // 4)
        if not capacity:
            return
        arena = self.arena = Arena()
        self.memory = arena.take(capacity, 1)
        self.slot_of = arena.indices(most_points)
        self.owner = arena.indices(most_points)
        self.last_used = arena.indices(most_points)
        self.returns = <unsigned char *>arena.take(most_points, 1)
        self.filled = arena.indices(most_points)
        self.unknown_rows = arena.indices(most_points)
        self.unknown_places = arena.indices(most_points)
        self.missing_rows = arena.indices(largest_request)
        self.missing_places = arena.indices(largest_request)
        self.missing_slots = arena.indices(largest_request)

    cdef void reset(self, const Ops *ops, Index n_rows, Index n_points) noexcept nogil:
        """Forget every column."""
        cdef Index point
        self.ops = ops
        self.n_points = n_points
        self.used = self.hand = self.request = 0
        self.set_height(n_rows)
        for point in range(n_points if self.capacity else 0):
            self.slot_of[point] = -1

    cdef void set_height(self, Index n_rows) noexcept nogil:
        self.n_rows = n_rows
        self.stride = round_up(max(n_rows, 1), 16)
        self.slots = min(self.capacity // (self.stride * self.ops.real_size), self.n_points)

    cdef void keep_rows(self, const Index *places, Index count) noexcept nogil:
        """Shorten every column to these ascending places, which makes room for more columns."""
        cdef Columns job = Columns(self.ops, self.memory, self.stride, NULL, count, places, self.memory, 0, NULL)
        self.set_height(count)
        job.out_stride = self.stride
        cdef Index first = 0, last
        while first < self.used:
            # Columns can move side by side as long as none lands on one that is still to be read.
            last = min(max(first * job.stride // self.stride, first + 1), self.used)
            job.memory = skip(self.ops, self.memory, first * job.stride)
            job.out = skip(self.ops, self.memory, first * self.stride)
            self.gram.team.split(gather_columns, &job, last - first, 2 * count, 1)
            first = last

    cdef Index free_slot(self) noexcept nogil:
        """An empty slot, or else the least useful of the next few that this request does not hold.

        That is the stalest. But columns that will return take turns, so of those the latest can wait longest.
        """
        cdef Index worth, least_worth = 0, best = -1, candidates = 0
        if self.used < self.slots:
            self.used += 1
            return self.used - 1
        while best < 0 or candidates < 16:
            self.hand = (self.hand + 1) % self.slots
            candidates += 1
            worth = self.last_used[self.hand]
            if self.returns[self.hand]:
                worth = 2 * self.request - worth
            if self.last_used[self.hand] < self.request and (best < 0 or worth < least_worth):
                best = self.hand
                least_worth = worth
        self.slot_of[self.owner[best]] = -1
        return best

    cdef void note_use(self, Index point, bint returns) noexcept nogil:
        """Say whether the point's column is likely to be needed again."""
        if self.slot_of[point] >= 0:
            self.returns[self.slot_of[point]] = returns

    cdef void fetch(self, const Index *points, const Index *ids, Index count, Index *slots) noexcept nogil:
        """Find or compute the columns of up to `self.slots` points, whose Gram rows are `ids`."""
        cdef Index k, slot
        self.request += 1
        self.n_missing = 0
        for k in range(count):
            if self.slot_of[points[k]] >= 0:
                self.last_used[self.slot_of[points[k]]] = self.request
        for k in range(count):
            if self.slot_of[points[k]] < 0:
                slot = self.slot_of[points[k]] = self.free_slot()
                self.owner[slot] = points[k]
                self.last_used[slot] = self.request
                self.filled[slot] = self.request
                self.returns[slot] = False
                self.missing_rows[self.n_missing] = ids[k]
                self.missing_slots[self.n_missing] = slot
                self.missing_places[self.n_missing] = self.place[points[k]]
                self.n_missing += 1
            slots[k] = self.slot_of[points[k]]
        if self.n_missing:
            self.compute()

    cdef void compute(self) noexcept nogil:
        """Fill the missing columns. K is symmetric, so a row whose own column is held needs no kernel work."""
        cdef Sink sink = to_slots(SINK_COLUMNS, self.memory, self.stride, self.missing_slots)
        cdef Index k, slot, n_unknown = 0
        cdef bint costly = self.gram.cost >= WORTH_MIRRORING and not (self.gram.whole_rows or self.gram.scattered)
        if not costly or 8 * (self.used - self.n_missing) < self.n_rows:
            self.gram.fill_long_columns(self.ops, self.rows, self.n_rows, self.missing_rows, self.n_missing, sink)
            return
        for k in range(self.n_rows):
            slot = self.slot_of[self.points[k]]
            self.unknown_rows[n_unknown] = self.rows[k]
            self.unknown_places[n_unknown] = k
            n_unknown += slot < 0 or self.filled[slot] == self.request
        sink.places = self.unknown_places
        self.gram.fill_columns(self.ops, self.unknown_rows, n_unknown, self.missing_rows, self.n_missing, sink)
        self.gram.team.split(copy_mirrored_rows, <void *>self, self.n_rows, 4 * self.n_missing, 64)

    cdef void copy_mirrored(self, Index first, Index last) noexcept nogil:
        cdef const Ops *ops = self.ops
        cdef Index k, c, slot, following, stride = self.stride
        cdef void *memory = self.memory
        for k in range(first, last):
            slot = self.slot_of[self.points[k]]
            following = max(self.slot_of[self.points[min(k + 1, last - 1)]], 0)
            if slot >= 0 and self.filled[slot] != self.request:
                for c in range(self.n_missing):
                    prefetch(skip(ops, memory, following * stride + self.missing_places[c]))
                    write(ops, memory, self.missing_slots[c] * stride + k,
                          read(ops, memory, slot * stride + self.missing_places[c]))

    cdef void combine(self, const Index *slots, const double *weights, Index count, double *out) noexcept nogil:
        """out += the weighted sum of fetched columns."""
        cdef Columns job = Columns(self.ops, self.memory, self.stride, slots, count, weights, out, 0, NULL)
        self.gram.team.split(combine_rows, &job, self.n_rows, 0.5 * count, 512)

    cdef void gather(self, const Index *slots, Index n_slots, const Index *places, Index count,
                     Sink sink) noexcept nogil:
        """The entries of fetched columns at these places, to a SINK_COLUMNS."""
        cdef Columns job = Columns(self.ops, self.memory, self.stride, slots, count, places, sink.out, sink.stride,
                                   sink.slots)
        self.gram.team.split(gather_columns, &job, n_slots, 3 * count, 4)
