"""Gram matrices that are read from a table: a caller's matrix, or one that is kept for many problems."""

import numpy as np

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from fastsmo._engine._bounds cimport Bounded, ErrorBound
from fastsmo._engine._double_double cimport EXTENDED_EPSILON, DoubleDouble, add_term, dd_of, dd_times, two_sum
from fastsmo._engine._features cimport FeatureGram
from fastsmo._engine._gram cimport Gram, Terms, mass_of
from fastsmo._engine._rows cimport view_matrix
from fastsmo._engine._runtime cimport Arena, Team
from fastsmo._engine._simd cimport (
    COLUMN_BLOCK, LAYOUT_DENSE, LAYOUT_TABLE, LINK_IDENTITY, PACK_PADDING, PACK_ROWS, SCRATCH_BYTES, SINK_ROWS,
    Index, Kernel, Matrix, Ops, Pack, Sink, is_float64, simd, parts_of, read, round_up, skip, to_rows,
    to_slots, to_sums, value_at, write,
)
from fastsmo._engine._slabs cimport sum_slabs
from fastsmo._engine._tiles cimport blank_pack, fill_triangle, release, stream

cdef double READING_COST = 3    # cycles a value
cdef double GATHERING_COST = 10  # where they are scattered
cdef Index BAND = 64            # columns
cdef Index SPARSEST_BANDS = 8   # with one row wanted in so many, every cache line is read anyway
cdef Index CHECKED_SQUARE = 96  # four such squares fit in L2
cdef Index RUN = 1536           # entries of a line that are read at a time, so that memory streams them
cdef Index WIDEST_PACK = 4096   # wider rows are taken a slab at a time

cdef Index[COLUMN_BLOCK] IN_ORDER = list(range(COLUMN_BLOCK))


cdef struct Product:
    void *team
    const Ops *ops
    const Kernel *kernel
    const Matrix *table
    const Matrix *lines
    const Index *rows
    Terms terms
    double *out


cdef void multiply_rows(void *context, Index first, Index last) noexcept nogil:
    """Reads along the terms' lines."""
    cdef Product job = (<Product *>context)[0]
    cdef char *scratch = <char *>(<Team>job.team).scratch(SCRATCH_BYTES + COLUMN_BLOCK * RUN * sizeof(double))
    cdef Sink sink = to_rows(scratch + SCRATCH_BYTES, RUN)
    cdef Pack pack = blank_pack()
    cdef Index c, size, count
    while scratch and first < last:
        size = min(last - first, RUN)
        c = 0
        if job.ops.pack(&pack, job.kernel, job.table, job.rows + first, size):
            (<Team>job.team).fail_for_memory()
            break
        while c < job.terms.count:
            count = min(job.terms.count - c, <Index>COLUMN_BLOCK)
            job.ops.tile(&pack, job.kernel, job.lines, job.terms.ids + c, 0, count, &sink, scratch)
            job.ops.combine(sink.out, RUN, IN_ORDER, job.terms.weights + c, count, 0, size, job.out + first)
            c += count
        first += size
    release(&pack)


cdef struct Bands:
    const Ops *ops
    const void *values
    Index stride, width
    const Index *bands  # ascending
    Terms terms         # their ids are rows of the table
    double *sums        # by column of the table


cdef void multiply_bands(void *context, Index first, Index last) noexcept nogil:
    """The same product straight from the table, on runs of neighbouring bands."""
    cdef Bands *job = <Bands *>context
    cdef Index left, right
    while first < last:
        left = right = job.bands[first] * BAND
        while first < last and job.bands[first] * BAND == right:
            first = first + 1
            right = min(right + BAND, job.width)
        memset(job.sums + left, 0, (right - left) * sizeof(double))
        job.ops.combine(job.values, job.stride, job.terms.ids, job.terms.weights, job.terms.count,
                        left, right, job.sums)


cdef class TableGram(Gram):

    def __dealloc__(self):
        release(&self.pack)

    cdef Gram worker(self, Team team):
        cdef TableGram copy = self.copy_to(type(self).__new__(type(self)), team)
        copy.table = copy.lines = self.table
        copy.reader = self.reader
        copy.storage = self.storage
        copy.stored_in = self.stored_in
        copy.arena = Arena()
        copy.bands = copy.arena.indices(self.table.width // BAND + 1)
        copy.places = copy.arena.indices(self.count)
        copy.sums = copy.arena.doubles(self.table.width)
        return copy

    cdef void run(self, const Ops *ops, const Index *streamed, Index n_streamed, const Index *packed, Index n_packed,
                  Sink sink) noexcept nogil:
        if ops.pack(&self.pack, &self.reader, &self.table, packed, n_packed):
            self.team.fail_for_memory()
        else:
            stream(self.team, ops, &self.reader, &self.pack, &sink, 1, &self.lines, streamed, n_streamed, READING_COST)

    cdef void fill_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                           Sink sink) noexcept nogil:
        cdef Index first = 0
        while first < n_rows:
            self.run(ops, ids, count, rows + first, min(n_rows - first, RUN),
                     to_slots(SINK_ROWS, skip(ops, sink.out, first), sink.stride, sink.slots))
            first += RUN

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        cdef Product job = Product(<void *>self.team, ops, &self.reader, &self.table, &self.lines, rows, terms, out)
        if terms.count and not self.gives_up() and not self.apply_by_bands(ops, rows, n_rows, terms, out):
            self.team.split(multiply_rows, &job, n_rows, READING_COST * terms.count, PACK_ROWS)
        return self.tile_error(ops, terms)

    cdef bint apply_by_bands(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                             double *out) noexcept nogil:
        """Where the rows lie close together, it is faster to read the others too. False if they do not."""
        cdef const Index *place = self.table.places
        cdef Index k, n_bands = 0, most_bands = parts_of(self.table.width, BAND)
        if ops != self.stored_in or terms.count > self.count:
            return False
        memset(self.bands, 0, most_bands * sizeof(Index))
        for k in range(n_rows):
            self.bands[(place[rows[k]] if place else rows[k]) // BAND] = True
        for k in range(most_bands):
            if self.bands[k]:
                self.bands[n_bands] = k
                n_bands += 1
        if n_bands * BAND > SPARSEST_BANDS * n_rows:
            return False
        for k in range(terms.count):
            self.places[k] = place[terms.ids[k]] if place else terms.ids[k]
        cdef void *values = <void *>self.table.doubles if is_float64(ops) else <void *>self.table.singles
        cdef Bands job = Bands(ops, values, self.table.stride, self.table.width, self.bands,
                               Terms(self.places, terms.weights, terms.count), self.sums)
        self.team.split(multiply_bands, &job, n_bands, BAND * terms.count / 2, 16)
        for k in range(0 if self.team.failed() else n_rows):
            out[k] += self.sums[place[rows[k]] if place else rows[k]]
        return True


cdef struct Comparison:
    const Ops *ops
    const void *values
    Index count
    double *found  # two for each band of rows


cdef void compare_band(void *context, Index task) noexcept nogil:
    cdef Comparison *job = <Comparison *>context
    cdef Index left = 0, band = parts_of(job.count, CHECKED_SQUARE) - 1 - task  # the longest first
    cdef Index top = band * CHECKED_SQUARE, bottom = min(top + CHECKED_SQUARE, job.count)
    while left <= top:
        job.ops.compare_mirrored(job.values, job.count, top, bottom, left, min(left + CHECKED_SQUARE, job.count),
                                 job.found + 2 * band)
        left += CHECKED_SQUARE


cdef class MatrixGram(TableGram):
    """The symmetric part of a caller's square matrix, which is read in place in its own precision.

    One pass finds `largest_entry`, which is infinite if any entry is not finite, and `asymmetry`.
    """

    cdef readonly double largest_entry, asymmetry
    cdef bint lopsided  # so float64 sums take both halves; otherwise the difference joins their error bound

    def __init__(self, matrix, Team team):
        self.storage = view_matrix(matrix, &self.table)
        self.table.layout = LAYOUT_TABLE
        self.count = len(matrix)
        self.rank = len(matrix)
        self.kernel = self.reader = unchanged(0)
        cdef double[:, ::1] found = np.zeros((parts_of(self.count, CHECKED_SQUARE), 2))
        cdef Comparison job = Comparison(simd().float64, self.table.doubles, self.count, &found[0, 0])
        if self.table.singles:
            job.ops = simd().float32
            job.values = self.table.singles
        with nogil:
            team.spread(compare_band, &job, found.shape[0])
        team.finish()
        self.largest_entry, self.asymmetry = np.max(found, axis=0)
        self.largest = sqrt(self.largest_entry)
        self.lopsided = self.asymmetry > 16 * DBL_EPSILON * self.largest_entry
        self.has_single = 1e-6 < self.largest < 1e6 and self.asymmetry <= 16 * FLT_EPSILON * self.largest_entry
        self.float64_updates = self.table.doubles and not self.lopsided
        self.cost = 0 if self.lopsided else GATHERING_COST
        self.stored_in = simd().float64 if self.table.doubles else NULL  # float32 entries may be denormal, and slow

    cdef Gram worker(self, Team team):
        cdef MatrixGram copy = TableGram.worker(self, team)
        copy.asymmetry = self.asymmetry
        copy.lopsided = self.lopsided
        return copy

    cdef void fill_square(self, const Ops *ops, const Index *ids, Index count, void *out, Index stride) noexcept nogil:
        cdef Index r, c
        cdef double mean
        TableGram.fill_square(self, ops, ids, count, out, stride)
        for r in range(count if self.lopsided and is_float64(ops) else 0):
            for c in range(r):
                mean = (read(ops, out, r * stride + c) + read(ops, out, c * stride + r)) / 2
                write(ops, out, r * stride + c, mean)
                write(ops, out, c * stride + r, mean)

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        if not (self.lopsided and is_float64(ops)):
            return TableGram.apply(self, ops, rows, n_rows, terms, out)
        cdef double[PACK_ROWS] halves
        cdef Index c, packed, first = 0
        while first < terms.count:
            packed = min(terms.count - first, <Index>PACK_ROWS)
            for c in range(round_up(packed, PACK_PADDING)):
                halves[c] = terms.weights[first + c] / 2 if c < packed else 0
            TableGram.apply(self, ops, rows, n_rows, Terms(terms.ids + first, &halves[0], packed), out)
            self.run(ops, rows, n_rows, terms.ids + first, packed, to_sums(out, halves))
            first += packed
        return self.tile_error(ops, terms)

    cdef ErrorBound tile_error(self, const Ops *ops, Terms terms) noexcept nogil:
        cdef ErrorBound bound = Gram.tile_error(self, ops, terms)
        if self.lopsided and is_float64(ops):
            bound.fixed *= 2
        elif self.asymmetry:
            bound.fixed += self.asymmetry / self.largest ** 2 * mass_of(self, terms)
        return bound

    cdef Bounded extended_sum(self, Index row, Terms terms) noexcept nogil:
        cdef DoubleDouble sum = dd_of(0)
        cdef double entry, mirrored, size = 0
        cdef Index k
        for k in range(terms.count):
            entry = value_at(&self.table, row * self.count + terms.ids[k])
            mirrored = value_at(&self.table, terms.ids[k] * self.count + row) if self.asymmetry else entry
            add_term(&sum, dd_times(two_sum(entry, mirrored), terms.weights[k] / 2))
            size += fabs(terms.weights[k] * (entry + mirrored) / 2)
        return Bounded(sum.high, EXTENDED_EPSILON * size + DBL_EPSILON * fabs(sum.high))


cdef class KeptGram(TableGram):
    """A FeatureGram whose rows `order` have their overlaps computed once, and stored in that order.

    If `linked`, the table holds kernel values, which saves work but fixes gamma. A float32 table serves
    the search, and leaves float64 sums to the source.
    """

    def __init__(self, FeatureGram source, const Index[::1] order, bint in_float64, bint linked, Team team):
        cdef const Ops *ops = simd().float64 if in_float64 else simd().float32
        cdef Index count = order.shape[0], stride = round_up(count, 16) | 16  # an odd number of cache lines
        cdef bint slabs = in_float64 and source.matrix.layout == LAYOUT_DENSE and source.matrix.width > WIDEST_PACK
        cdef Index[::1] places = np.zeros(source.count, np.intp)
        np.asarray(places)[order] = np.arange(count)
        dtype = np.float64 if in_float64 else np.float32
        values = sum_slabs(source, order, stride, team) if slabs else np.empty((count, stride), dtype)
        self.adopt(source, values, places, count, linked and not slabs)
        self.kept_bytes = values.nbytes
        cdef Kernel writer = source.kernel if self.linked else unchanged(source.kernel.overlap)
        cdef void *out = <void *>self.table.doubles if in_float64 else <void *>self.table.singles
        if not slabs:
            with nogil:
                fill_triangle(team, ops, &writer, source.matrix, &order[0], count, to_rows(out, stride), source.cost,
                              True)
            team.finish()

    cdef adopt(self, FeatureGram source, values, const Index[::1] places, Index width, bint linked):
        source.copy_to(self, None)
        self.source = source
        self.linked = linked
        self.storage = view_matrix(values, &self.table), places
        self.table.layout = LAYOUT_TABLE
        self.table.places = &places[0]
        self.table.norms = source.norms
        self.table.width = width
        self.reader = unchanged(source.kernel.overlap) if linked else source.kernel
        self.float64_updates = self.table.doubles != NULL
        self.batch = 0
        self.cost = GATHERING_COST
        if self.reader.link == LINK_IDENTITY and self.reader.coef0 == 0:
            self.stored_in = simd().float64 if self.table.doubles else simd().float32
        self.linear = self.worth_caching = self.scattered = self.best_whole = False
        if self.reader.link != LINK_IDENTITY:
            # Gathering and linking overlaps is several times slower than reading a cached float32 column.
            self.worth_caching = True
            self.float64_updates = False
            self.batch = PACK_PADDING

    cdef Gram worker(self, Team team):
        cdef KeptGram copy = TableGram.worker(self, team)
        copy.source = self.source.worker(team)
        copy.linked = self.linked
        return copy

    def with_gamma(self, double gamma):
        """The Gram matrix of the same table for another gamma, if it is not linked."""
        cdef Gram copy = self.worker(None)
        copy.set_gamma(gamma)
        return copy

    cdef void set_gamma(self, double gamma) noexcept nogil:
        if not self.linked:
            self.source.set_gamma(gamma)
            self.kernel = self.reader = self.source.kernel
            self.largest = self.source.largest
            self.has_single = self.source.has_single

    cdef bint holds(self, const Ops *ops) noexcept nogil:
        return self.table.doubles or not is_float64(ops)

    cdef void count_source(self) noexcept nogil:
        self.values += self.source.values
        self.source.values = 0
        self.overdue = self.source.overdue

    cdef void fill_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                           Sink sink) noexcept nogil:
        if self.holds(ops):
            TableGram.fill_columns(self, ops, rows, n_rows, ids, count, sink)
        else:
            self.source.fill_columns(ops, rows, n_rows, ids, count, sink)
            self.count_source()

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        if self.holds(ops):
            return TableGram.apply(self, ops, rows, n_rows, terms, out)
        self.source.least_shared = self.least_shared
        self.source.deadline = self.deadline
        self.source.overdue = self.overdue
        cdef ErrorBound bound = self.source.apply(ops, rows, n_rows, terms, out)
        self.count_source()
        return bound

    cdef ErrorBound fresh_error(self, Terms terms) noexcept nogil:
        return self.tile_error(simd().float64, terms) if self.table.doubles else self.source.fresh_error(terms)

    cdef void extend(self, const Index *rows, Index n_rows, Terms terms, Bounded *out) noexcept nogil:
        self.source.deadline = self.deadline
        self.source.overdue = self.overdue
        self.source.extend(rows, n_rows, terms, out)
        self.count_source()

    cdef Bounded centring_shift(self, Terms terms, double negligible) noexcept nogil:
        return self.source.centring_shift(terms, negligible)


cdef class StoredGram(KeptGram):
    """A FeatureGram whose overlaps stand in a float64 table that holds other rows too.

    The table was computed from the same centre, in the same layout, so the source's error bound holds for it.
    """

    def __init__(self, FeatureGram source, values, places):
        self.adopt(source, values, places, places.max() + 1, False)
