"""The Gram cache: recently used columns of K, over the rows that are still active."""

from fastsmo._engine._simd cimport read, round_up, write

cdef Index ROWS_PER_TASK = 1024  # fixed, because a task's last few rows are summed differently


cdef struct Combination:
    const Ops *ops
    void **columns
    const double *weights
    Index count, n_rows
    double *out


cdef void combine_task(void *context, Index task) noexcept nogil:
    cdef Combination *job = <Combination *>context
    cdef Index first = task * ROWS_PER_TASK
    job.ops.combine(job.columns, job.weights, job.count, first, min(first + ROWS_PER_TASK, job.n_rows), job.out)


cdef class ColumnCache:
    """Holds at most `capacity` bytes. A column's key is its point: its index within the problem."""

    def __init__(self, Gram gram, int threads, Index capacity, Index most_points, Index largest_request):
        self.gram, self.threads, self.capacity, self.arena = gram, threads, capacity, Arena()
        if capacity:
            self.memory = <char *>self.arena.take(capacity, 1)
            self.slot_of = <Index *>self.arena.take(6 * most_points, sizeof(Index))
            self.owner, self.last_used = self.slot_of + most_points, self.slot_of + 2 * most_points
            self.filled, self.unknown = self.slot_of + 3 * most_points, self.slot_of + 4 * most_points
            self.unknown_places = self.slot_of + 5 * most_points
            self.missing = <Index *>self.arena.take(2 * largest_request, sizeof(Index))
            self.missing_places = self.missing + largest_request
            self.destinations = <void **>self.arena.take(largest_request, sizeof(void *))

    cdef void reset(self, const Ops *ops, Index n_rows, Index n_points) noexcept nogil:
        """Forget every column."""
        cdef Index point
        self.ops, self.n_points = ops, n_points
        self.used = self.hand = self.request = 0
        self.set_height(n_rows)
        for point in range(n_points if self.capacity else 0):
            self.slot_of[point] = -1

    cdef void set_height(self, Index n_rows) noexcept nogil:
        self.n_rows = n_rows
        self.stride = round_up(max(n_rows, 1) * self.ops.real_size, 64)
        self.slots = min(self.capacity // self.stride, self.n_points)

    cdef void keep_rows(self, const Index *places, Index count) noexcept nogil:
        """Shorten every column to these ascending places, which makes room for more columns."""
        cdef Index slot, k, old_stride = self.stride
        self.set_height(count)
        for slot in range(self.used):
            for k in range(count):
                write(self.ops, self.memory + slot * self.stride, k,
                      read(self.ops, self.memory + slot * old_stride, places[k]))

    cdef Index free_slot(self) noexcept nogil:
        """An empty slot, or else the stalest of the next few that this request does not hold."""
        cdef Index best = -1, candidates = 0
        if self.used < self.slots:
            self.used += 1
            return self.used - 1
        while best < 0 or candidates < 16:
            self.hand = (self.hand + 1) % self.slots
            candidates += 1
            if self.last_used[self.hand] < (self.request if best < 0 else self.last_used[best]):
                best = self.hand
        self.slot_of[self.owner[best]] = -1
        return best

    cdef void fetch(self, const Index *points, const Index *ids, Index count, void **columns) noexcept nogil:
        """Point `columns` at the columns of up to `slots` points, whose Gram rows are `ids`."""
        cdef Index k, slot, n_missing = 0
        self.request += 1
        for k in range(count):
            if self.slot_of[points[k]] >= 0:
                self.last_used[self.slot_of[points[k]]] = self.request
        for k in range(count):
            if self.slot_of[points[k]] < 0:
                slot = self.free_slot()
                self.slot_of[points[k]], self.owner[slot], self.last_used[slot] = slot, points[k], self.request
                self.missing[n_missing], self.destinations[n_missing] = ids[k], self.memory + slot * self.stride
                self.missing_places[n_missing], self.filled[slot] = self.place[points[k]], self.request
                n_missing += 1
            columns[k] = self.memory + self.slot_of[points[k]] * self.stride
        if self.gram.whole_rows:
            self.gram.fill_columns(self.ops, self.rows, NULL, self.n_rows, self.missing, n_missing, self.destinations)
        elif n_missing:
            self.compute(n_missing)

    cdef void compute(self, Index count) noexcept nogil:
        """Fill the missing columns. K is symmetric, so a row whose own column is held needs no kernel work."""
        cdef Index k, c, slot, n_unknown = 0
        for k in range(self.n_rows):
            slot = self.slot_of[self.points[k]]
            if slot < 0 or self.filled[slot] == self.request:
                self.unknown[n_unknown], self.unknown_places[n_unknown] = self.rows[k], k
                n_unknown += 1
                continue
            for c in range(count):
                write(self.ops, self.destinations[c], k,
                      read(self.ops, self.memory + slot * self.stride, self.missing_places[c]))
        self.gram.fill_columns(self.ops, self.unknown, self.unknown_places, n_unknown, self.missing, count,
                               self.destinations)

    cdef void combine(self, void **columns, const double *weights, Index count, double *out) noexcept nogil:
        """out += the weighted sum of fetched columns."""
        cdef Combination job = Combination(self.ops, columns, weights, count, self.n_rows, out)
        self.gram.team.spread(combine_task, &job, (self.n_rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK)
