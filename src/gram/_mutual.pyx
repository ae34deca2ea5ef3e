"""K is symmetric, so where a product's rows are also among its terms, one kernel value serves two sums.

The rows are cut into parts by their number alone, so no sum's order depends on the number of threads.
"""

from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from fastsmo._engine._simd cimport PACK_ROWS, SCRATCH_BYTES, SINK_MUTUAL, STREAM_ROWS, Sink, parts_of, round_up

# With these, no term of a pack's sums goes through more additions than Gram.tile_error allows for.
cdef Index MOST_PARTS = 64, LEAST_PART = 2 * STREAM_ROWS


cdef inline Index *find_id(Index *table, Index size, const Index *ids, Index id) noexcept nogil:
    """The entry that holds one more than its index among `ids`, or the empty one where that would go."""
    cdef Index place = (<uint64_t>id * 0x9E3779B97F4A7C15ULL >> 32) * size >> 32
    while table[place] and ids[table[place] - 1] != id:
        place = place + 1 if place + 1 < size else 0
    return table + place


cdef Sorted sort_shared(const Index *rows, Index n_rows, Terms terms) noexcept nogil:
    """Its `sums` are NULL if memory runs out. Ids may be repeated, on either side."""
    cdef Sorted product
    cdef Index k, term, shared = 0, others, size = 3 * terms.count
    product.sums = <double *>calloc(3 * n_rows + 3 * terms.count + size + MOST_PARTS * PACK_ROWS, sizeof(double))
    if not product.sums:
        return product
    product.part_sums = product.sums + n_rows
    product.terms.weights = product.part_sums + MOST_PARTS * PACK_ROWS
    product.terms.ids = <Index *>(product.terms.weights + terms.count)
    product.terms.count = terms.count
    product.rows = product.terms.ids + terms.count
    product.places = product.rows + n_rows
    cdef Index *is_shared = product.places + n_rows
    cdef Index *table = is_shared + terms.count
    for k in range(terms.count):
        find_id(table, size, terms.ids, terms.ids[k])[0] = k + 1

    others = n_rows
    for k in range(n_rows):
        term = find_id(table, size, terms.ids, rows[k])[0] - 1
        if term >= 0 and not is_shared[term]:
            is_shared[term] = True
            product.places[shared] = k
            product.terms.ids[shared] = rows[k]
            product.terms.weights[shared] = terms.weights[term]
            shared += 1
        else:
            others -= 1
            product.places[others] = k
    for k in range((n_rows - shared) // 2):  # back into their order, which is the quickest to read
        others = n_rows - 1 - k
        product.places[shared + k], product.places[others] = product.places[others], product.places[shared + k]
    for k in range(n_rows):
        product.rows[k] = rows[product.places[k]]
    product.n_shared = others = shared
    for term in range(terms.count):
        if not is_shared[term]:
            product.terms.ids[others] = terms.ids[term]
            product.terms.weights[others] = terms.weights[term]
            others += 1
    return product


cdef void free_sorted(Sorted *product) noexcept nogil:
    free(product.sums)


cdef struct Strip:
    void *team
    const Ops *ops
    const Kernel *kernel
    const Matrix *matrix
    const Pack *pack
    const void *weights
    const Sorted *product
    Index top, part_length


cdef void stream_part(void *context, Index part) noexcept nogil:
    cdef Strip job = (<Strip *>context)[0]
    cdef Index first = job.top + part * job.part_length, last = min(first + job.part_length, job.product.n_shared)
    cdef Sink sink = Sink(SINK_MUTUAL, job.product.sums, 1, NULL, NULL, job.weights, job.product.terms.weights,
                          job.product.part_sums + part * PACK_ROWS)
    cdef void *scratch = (<Team>job.team).scratch(SCRATCH_BYTES)
    memset(sink.pack_sums, 0, job.pack.padded * sizeof(double))
    while scratch and first < last and not (<Team>job.team).halted():
        job.ops.tile(job.pack, job.kernel, job.matrix, job.product.rows, first, min(first + 4 * LEAST_PART, last),
                     &sink, scratch)
        first += 4 * LEAST_PART


cdef void stream_both_ways(Team team, const Ops *ops, const Kernel *kernel, const Matrix *matrix, const Pack *pack,
                           const void *weights, const Sorted *product, Index first) noexcept nogil:
    """The pack has the shared rows from `first` on. Add it to the sums of the later ones, and them to its own."""
    cdef Index part, c, top = first + pack.count, count = product.n_shared - top
    cdef Index length = max(round_up(parts_of(count, MOST_PARTS), STREAM_ROWS), LEAST_PART)
    cdef Strip job = Strip(<void *>team, ops, kernel, matrix, pack, weights, product, top, length)
    team.spread(stream_part, &job, parts_of(count, length))
    for part in range(parts_of(count, length)):
        for c in range(pack.count):
            product.sums[first + c] += product.part_sums[part * PACK_ROWS + c]
