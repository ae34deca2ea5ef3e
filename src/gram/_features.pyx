"""The Gram matrix of a named kernel, computed from the rows' features as it is needed."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.string cimport memcmp

from fastsmo._engine._bounds cimport Bounded, ErrorBound, error_share, kernel_size
from fastsmo._engine._double_double cimport EXTENDED_EPSILON, DoubleDouble, add_term, dd_of, dd_times
from fastsmo._engine._gram cimport Terms, size_of
from fastsmo._engine._mutual cimport Sorted, free_sorted, sort_shared, stream_both_ways
from fastsmo._engine._row_index cimport index_bytes
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport (
    LINK_DECAY, PACK_PADDING, PACK_ROWS, Kernel, Matrix, parts_of, round_up, skip, to_rows, to_sums, write,
)
from fastsmo._engine._tiles cimport as_struct, fits_single, is_scattered, pack_rows, release, stream, value_cost

cdef extern from "vector/extended.h" nogil:
    DoubleDouble extended_value(const Kernel *kernel, const Matrix *matrix, Index i, Index j)

# Writing a value to fresh memory and reading it back costs about this many cycles.
cdef double CACHING_COST = 8
cdef double MIRRORING_COST = 2  # and copying one across the diagonal, this many
cdef Index SHORTEST_RUN = 8     # of rows that are worth copying from a class's block
cdef Index SHARED_SHARE = 10    # with one side of a product so many times the other, symmetry cannot save much


cdef inline void pad_weights(const Ops *ops, const double *weights, Index count, void *reals) noexcept nogil:
    cdef Index c
    for c in range(round_up(count, PACK_PADDING)):
        write(ops, reals, c, weights[c] if c < count else 0)


cdef class FeatureGram(Gram):
    """Packs the short side of a request, and streams the long side past it."""

    def __init__(self, Rows rows, kernel, duplicates=None, ClassBlocks blocks=None):
        cdef const Index[::1] first_equal = duplicates
        self.rows = rows
        self.kernel = as_struct(kernel)
        self.blocks = blocks
        self.matrix = &rows.matrix
        self.norms = rows.matrix.norms
        self.count = self.rank = rows.count
        self.duplicate_array = duplicates
        self.duplicates = NULL if duplicates is None else &first_equal[0]
        self.set_gamma(self.kernel.gamma)
        self.cost = value_cost(rows, self.kernel.overlap)
        self.scattered = is_scattered(rows)
        self.worth_caching = self.cost > CACHING_COST
        self.best_whole = self.scattered or blocks is not None
        if self.scattered:  # each row's features are looked up once a pack, however small the pack
            self.batch = PACK_ROWS
        elif self.worth_caching:
            self.batch = (4 if rows.sparse else 2) * PACK_PADDING

    def __dealloc__(self):
        release(&self.pack)

    cdef Gram worker(self, Team team):
        cdef FeatureGram copy = self.copy_to(type(self).__new__(type(self)), team)
        copy.rows = self.rows
        copy.blocks = self.blocks
        return copy

    cdef void set_gamma(self, double gamma) noexcept nogil:
        self.kernel.gamma = gamma
        self.largest = kernel_size(&self.kernel, self.rows.largest_norm)
        self.has_single = fits_single(&self.kernel, self.rows)

    cdef void run(self, const Ops *ops, const Index *streamed, Index n_streamed, const Index *packed, Index n_packed,
                  Sink sink) noexcept nogil:
        if self.team.failed() or not n_streamed:
            return
        # Pairs of classes that follow one another often begin with the same class.
        if (ops != self.packed_by or n_packed != self.pack.count
                or memcmp(self.pack.ids, packed, n_packed * sizeof(Index))):
            self.packed_by = NULL
            if ops.pack(&self.pack, &self.kernel, self.matrix, packed, n_packed):
                self.team.fail_for_memory()
                return
            self.packed_by = ops
        stream(self.team, ops, &self.kernel, &self.pack, &sink, 1, self.matrix, streamed, n_streamed, self.cost)
        self.values += n_streamed * n_packed

    cdef void fill_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                           Sink sink) noexcept nogil:
        cdef Index first = 0, step = pack_rows(ops, self.matrix)
        cdef Sink part = sink
        if n_rows <= step and not sink.slots and not sink.places:  # K is symmetric, so nothing need be transposed
            self.run(ops, ids, count, rows, n_rows, to_rows(sink.out, sink.stride))
            return
        while first < count:
            if sink.slots:
                part.slots = sink.slots + first
            else:
                part.out = skip(ops, sink.out, first * sink.stride)
            self.run(ops, rows, n_rows, ids + first, min(count - first, step), part)
            first += step

    cdef Index reserve_index(self, Index most_rows, Index room) except -1:
        if not self.scattered or index_bytes(self.rows, most_rows) > room:
            return 0
        self.index = RowIndex(self, most_rows)
        self.batch = PACK_ROWS // 2
        return <Index>index_bytes(self.rows, most_rows)

    cdef void fill_long_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                                Sink sink) noexcept nogil:
        if self.index is None:
            self.fill_columns(ops, rows, n_rows, ids, count, sink)
        else:
            self.index.fill_columns(self, ops, rows, n_rows, ids, count, sink)
            self.values += n_rows * count

    cdef void fill_square(self, const Ops *ops, const Index *ids, Index count, void *out, Index stride) noexcept nogil:
        """Goes by strips of columns. Where values are costly, symmetry gives the part above the diagonal."""
        cdef bint mirrored = self.cost > MIRRORING_COST
        cdef Index top, end, last, first = 0, step = pack_rows(ops, self.matrix)
        cdef Index strips = max(parts_of(count, step), 0 if self.rows.sparse or not mirrored else min(count // 96, 4))
        cdef Index strip = round_up(parts_of(count, strips), PACK_PADDING)
        while first < count:
            end = first if self.blocks is None else self.blocks.run_end(ids, first, count)
            if end - first >= min(SHORTEST_RUN, count - first):
                self.blocks.copy(ops, ids, first, end, out, stride)
                top = end
            else:
                top = first if mirrored else 0
                end = min(first + strip, count)
            while first < end:
                last = min(first + step, end)
                self.run(ops, ids + top, count - top, ids + first, last - first,
                         to_rows(skip(ops, out, top * stride + first), stride))
                if mirrored or top:
                    ops.transpose(skip(ops, out, end * stride + first), stride, count - end, last - first,
                                  skip(ops, out, first * stride + end), stride)
                first = last

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        cdef Index most_shared = min(n_rows, terms.count)
        if self.least_shared and most_shared >= max(self.least_shared, max(n_rows, terms.count) // SHARED_SHARE):
            self.add_by_symmetry(ops, rows, n_rows, terms, out)
        else:
            self.add_terms(ops, rows, n_rows, terms, out)
        return self.tile_error(ops, terms)

    cdef void add_terms(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms, double *out) noexcept nogil:
        cdef double[PACK_ROWS] weights  # reals
        cdef Index packed, first = 0, packs = max(parts_of(terms.count, pack_rows(ops, self.matrix)), 1)
        cdef Index step = round_up(parts_of(terms.count, packs), PACK_PADDING)  # even, since a short pack is slow
        while first < terms.count and not self.gives_up():
            packed = min(terms.count - first, step)
            pad_weights(ops, terms.weights + first, packed, weights)
            self.run(ops, rows, n_rows, terms.ids + first, packed, to_sums(out, weights))
            first += packed

    cdef void add_by_symmetry(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                              double *out) noexcept nogil:
        cdef double[PACK_ROWS] weights  # reals
        cdef Sorted product = sort_shared(rows, n_rows, terms)
        if not product.sums:
            self.team.fail_for_memory()
            return
        cdef Index k, packed, first = 0, shared = product.n_shared if product.n_shared >= self.least_shared else 0
        cdef Index step = pack_rows(ops, self.matrix)
        if not self.scattered:  # narrow strips waste less of the diagonal
            step = min(step, round_up(shared // 8 + PACK_PADDING, PACK_PADDING))
        while first < shared and not self.gives_up():
            packed = min(shared - first, step)
            pad_weights(ops, product.terms.weights + first, packed, weights)
            self.run(ops, product.rows + first, packed, product.rows + first, packed,
                     to_sums(product.sums + first, weights))
            if not self.team.failed():
                stream_both_ways(self.team, ops, &self.kernel, self.matrix, &self.pack, weights, &product, first)
            first += packed
            self.values += packed * (shared - first)
        cdef Terms unshared = Terms(product.terms.ids + shared, product.terms.weights + shared, terms.count - shared)
        self.add_terms(ops, product.rows, shared, unshared, product.sums)
        self.add_terms(ops, product.rows + shared, n_rows - shared, product.terms, product.sums + shared)
        for k in range(n_rows):
            out[product.places[k]] += product.sums[k]
        free_sorted(&product)

    cdef Bounded extended_sum(self, Index row, Terms terms) noexcept nogil:
        cdef DoubleDouble sum = dd_of(0)
        cdef double bound = 0, own = extended_share(self, row)
        cdef Index k, column
        for k in range(terms.count):
            column = terms.ids[k]
            add_term(&sum, dd_times(extended_value(&self.kernel, &self.rows.given, row, column), terms.weights[k]))
            bound += fabs(terms.weights[k]) * size_of(self, column) * (own + extended_share(self, column))
        return Bounded(sum.high, EXTENDED_EPSILON * bound * size_of(self, row) + DBL_EPSILON * fabs(sum.high))


cdef inline double extended_share(FeatureGram gram, Index row) noexcept nogil:
    """As in _bounds.pxd, for one plain loop over the features. The 3 is for the link and the sum of the values."""
    cdef const Matrix *given = &gram.rows.given
    cdef double roundings = 10 + (given.starts[row + 1] - given.starts[row] if given.starts else given.width)
    if gram.kernel.link == LINK_DECAY:  # the distance t has a small relative error, and t exp(-t) is under a half
        return 3 + roundings / 4
    return 3 + error_share(&gram.kernel, roundings, gram.norms[row])
