/* The overlaps of a few streamed rows with a pack, in each layout: out[r * padded + c] is of row r with row c. */

/* The features that each row will need next, which memory would deliver too late if it were not asked early. */
typedef struct {
    const char *rows[STREAM_ROWS + 2];
    Index size; /* of a value */
} TYPED(Coming);

/* BLOCK_ROWS rows with the first `vectors` of one panel, over `depth` features.
 * It also asks for eight of the `coming` rows, a little at each feature: a burst would stall the CPU. */
INLINE void TYPED(dense_block)(const int kind, const int vectors, const real *const *rows, const real *panel,
                               Index depth, int adding, real *out, Index stride, const char *const *coming, Index size)
{
    vec sums[BLOCK_ROWS][DENSE_VECTORS];
    UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
        UNROLLED (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    Index k = 0;
    do {
        vec z[DENSE_VECTORS];
        if (coming) __builtin_prefetch(coming[k & 7] + (k & ~7) * size, 0, 2);
        UNROLLED (int v = 0; v < vectors; v++) z[v] = load(panel + (k * DENSE_VECTORS + v) * LANES);
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
            UNROLLED (int v = 0; v < vectors; v++) sums[r][v] = TYPED(add_overlap)(kind, sums[r][v], rows[r][k], z[v]);
    } while (++k < depth);
    if (adding)
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
            UNROLLED (int v = 0; v < vectors; v++) sums[r][v] += load(out + r * stride + v * LANES);
    UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
        UNROLLED (int v = 0; v < vectors; v++) store(out + r * stride + v * LANES, sums[r][v]);
}

INLINE void TYPED(dense_panels)(const int kind, const Pack *pack, const real *const *rows, Index count, Index first,
                                Index depth, real *out, const TYPED(Coming) *coming)
{
    const Index padded = pack->padded, panel = DENSE_VECTORS * LANES;
    for (Index c = 0; c < padded; c += panel) {
        const real *z = (const real *)pack->panels + c * pack->depth + first * panel;
        for (Index r = 0; r < count; r += BLOCK_ROWS) {
            real *to = out + r * padded + c;
#define BLOCK(vectors, ...) TYPED(dense_block)(kind, vectors, rows + r, z, depth, first > 0, to, padded, __VA_ARGS__)
            if (c + panel > padded) BLOCK(DENSE_VECTORS / 2, NULL, 0);
            else if (coming && c == 0) BLOCK(DENSE_VECTORS, coming->rows + r, coming->size);
            else BLOCK(DENSE_VECTORS, NULL, 0);
#undef BLOCK
        }
    }
}

/* `ahead` more ids follow these. */
APART void TYPED(dense_overlaps)(int kind, const Pack *pack, const Matrix *matrix, const Index *ids, Index count,
                                 Index ahead, real *out, real *spare)
{
    const Index width = matrix->width;
    const real *ready = TYPED(ready_values)(matrix), *rows[STREAM_ROWS];
    const int wide = width >= FEATURE_BLOCK / 2 && pack->padded >= DENSE_VECTORS * LANES;
    TYPED(Coming) coming;
    coming.size = ready ? REAL_BYTES : matrix->doubles ? 8 : 4;
    const char *values = ready ? (const void *)ready : matrix->doubles ? (const void *)matrix->doubles : matrix->singles;
    for (Index first = 0; first < width; first += FEATURE_BLOCK) {
        const Index depth = least(FEATURE_BLOCK, width - first), rest = width - first - depth;
        for (Index r = 0; r < count; r++) {
            if (ready) rows[r] = ready + ids[r] * matrix->stride + first;
            else TYPED(convert)(matrix, ids[r], first, depth, spare + r * FEATURE_BLOCK), rows[r] = spare + r * FEATURE_BLOCK;
            const Index entry = rest ? ids[r] * matrix->stride + first + depth : ids[r < ahead ? count + r : r] * matrix->stride;
            coming.rows[r] = values + entry * coming.size;
            /* What the blocks below will not ask for. */
            for (Index k = wide ? depth * coming.size : 0; k < least(rest ? rest : width, FEATURE_BLOCK) * coming.size; k += CACHE_LINE)
                __builtin_prefetch(coming.rows[r] + k, 0, 2);
        }
        for (Index r = count; r % BLOCK_ROWS; r++) rows[r] = rows[0];
        for (Index r = count; wide && r < round_up(count, BLOCK_ROWS) + 2; r++) coming.rows[r] = coming.rows[0];
        BY_OVERLAP(kind, TYPED(dense_panels), pack, rows, count, first, depth, out, wide ? &coming : NULL)
    }
}

/* One entry of a sparse row that has a slot in the panels. */
typedef struct {
    int32_t place; /* of that slot within a panel */
    real value;
} TYPED(Entry);

INLINE void TYPED(sparse_block)(const int kind, const int vectors, const TYPED(Entry) *entry, const TYPED(Entry) *end,
                                const real *panel, int adding, real *out)
{
    vec sums[SPARSE_VECTORS];
    UNROLLED (int v = 0; v < vectors; v++) sums[v] = adding ? load(out + v * LANES) : splat(0);
    for (; entry < end; entry++) {
        const real *z = panel + entry->place;
        UNROLLED (int v = 0; v < vectors; v++) sums[v] = TYPED(add_overlap)(kind, sums[v], entry->value, load(z + v * LANES));
    }
    UNROLLED (int v = 0; v < vectors; v++) store(out + v * LANES, sums[v]);
}

/* Groups of postings that one row has yet to add, each with the row's own value of that feature. */
typedef struct {
    int32_t groups[QUEUE_ROOM];
    real values[QUEUE_ROOM];
    Index count;
} TYPED(Queue);

/* It writes a few at a time, whether or not the list has so many: lists are short, and their ends unpredictable. */
INLINE void TYPED(enqueue)(TYPED(Queue) *queue, Bucket bucket, real value)
{
    const Index n_groups = ((uint32_t)bucket.count + POSTING_GROUP - 1) / POSTING_GROUP;
    Index g = 0;
    do {
        UNROLLED (int k = 0; k < QUEUE_STEP; k++) queue->groups[queue->count + g + k] = bucket.first + g + k;
        UNROLLED (int k = 0; k < QUEUE_STEP; k++) queue->values[queue->count + g + k] = value;
    } while ((g += QUEUE_STEP) < n_groups);
    queue->count += n_groups;
}

/* The rows are read well before their turn, since a CPU may hold back every load until each store has its address. */
INLINE void TYPED(add_queued)(const int kind, const TYPED(Queue) *queue, const TYPED(Postings) *groups,
                              real *restrict out)
{
    uint64_t listed[QUEUE_ROOM];
    for (Index q = 0; q < queue->count; q++) listed[q] = groups[queue->groups[q]].rows;
    listed[queue->count] = listed[queue->count + 1] = 0;
    uint64_t rows = listed[0], next = listed[1];
    for (Index q = 0; q < queue->count; q++) {
        const uint64_t later = listed[q + 2];
        const real own = queue->values[q], *values = groups[queue->groups[q]].values;
        UNROLLED (int k = 0; k < POSTING_GROUP; k++) out[(uint16_t)(rows >> 16 * k)] += OVERLAP(kind, own, values[k]);
        rows = next, next = later;
    }
}

/* Adds one row's overlaps in a wide pack's rare features, and lists its entries for the common ones. */
INLINE TYPED(Entry) *TYPED(add_postings)(const int kind, const Pack *given, const Matrix *matrix, Index id,
                                         real *restrict out, TYPED(Entry) *common)
{
    enum { AT_A_TIME = 64 };
    const Pack pack = *given; /* copies, which no store below can change */
    const Matrix rows = *matrix;
    const TYPED(Postings) *groups = pack.postings;
    Bucket buckets[AT_A_TIME];
    TYPED(Queue) queue;
    for (int64_t first = rows.starts[id], end = rows.starts[id + 1]; first < end; first += AT_A_TIME) {
        const Index count = least(AT_A_TIME, end - first);
        for (Index e = 0; e < count; e++) buckets[e] = *find_bucket(&pack, rows.columns[first + e]); /* these overlap */
        for (Index e = 0; e < count;) {
            for (queue.count = 0; e < count && queue.count < QUEUE_LENGTH; e++) {
                const real value = value_at(&rows, first + e);
                __builtin_prefetch(groups + buckets[e].first);
                *common = (TYPED(Entry)){buckets[e].slot * SPARSE_VECTORS * LANES, value};
                common += buckets[e].slot >= 0;
                TYPED(enqueue)(&queue, buckets[e], value);
            }
            TYPED(add_queued)(kind, &queue, groups, out);
        }
    }
    return common;
}

INLINE void TYPED(sparse_panels)(const int kind, const Pack *pack, const Matrix *matrix, const Index *ids, Index count,
                                 real *out, real *spare)
{
    const Index padded = pack->padded, panel = SPARSE_VECTORS * LANES;
    const int wide = pack->buckets != NULL;
    TYPED(Entry) *bounds[STREAM_ROWS + 1], *next = (TYPED(Entry) *)spare;

    for (Index r = 0; r < count; r++) {
        bounds[r] = next;
        if (wide) {
            memset(out + r * padded, 0, padded * sizeof(real));
            next = TYPED(add_postings)(kind, pack, matrix, ids[r], out + r * padded, next);
        } else {
            for (int64_t e = matrix->starts[ids[r]]; e < matrix->starts[ids[r] + 1]; e++)
                *next++ = (TYPED(Entry)){matrix->columns[e] * panel, value_at(matrix, e)};
        }
    }
    bounds[count] = next;

    for (Index c = 0; c < padded; c += panel) {
        const real *z = (const real *)pack->panels + c * pack->depth;
        const Index quarters = (padded - c) / (panel / 4);
        for (Index r = 0; r < count; r++) {
#define BLOCK(n) TYPED(sparse_block)(kind, (n) * SPARSE_VECTORS / 4, bounds[r], bounds[r + 1], z, wide, out + r * padded + c)
            if (quarters >= 4) BLOCK(4);
            else if (quarters == 3) BLOCK(3);
            else if (quarters == 2) BLOCK(2);
            else BLOCK(1);
#undef BLOCK
        }
    }
}

APART void TYPED(sparse_overlaps)(int kind, const Pack *pack, const Matrix *matrix, const Index *ids, Index count,
                                  real *out, real *spare)
{
    BY_OVERLAP(kind, TYPED(sparse_panels), pack, matrix, ids, count, out, spare)
}

APART void TYPED(table_overlaps)(const Pack *pack, const Matrix *table, const Index *ids, Index count, Index ahead,
                                 real *restrict out)
{
    const Index *columns = pack->ids;
    /* Where the columns are close together, the next rows' are loaded in order, ahead of their use. */
    const Index size = table->doubles ? 8 : 4, span = (columns[pack->count - 1] - columns[0] + 1) * size;
    const char *values = table->doubles ? (const char *)table->doubles : (const char *)table->singles;
    for (Index r = 0; r < count; r++, out += pack->padded) {
        const Index row = place_of(table, ids[r]), start = row * table->stride;
        if (r + 1 < count + ahead) {
            const char *next = values + place_of(table, ids[r + 1]) * table->stride * size;
            if (span > 0 && span <= CACHE_LINE * pack->count)
                for (Index k = 0; k < span; k += CACHE_LINE) __builtin_prefetch(next + columns[0] * size + k);
            else
                for (Index c = 0; c < pack->count; c += 2) __builtin_prefetch(next + columns[c] * size);
        }
        store(out + pack->padded - LANES, splat(0));
        if (pack->in_a_run) TYPED(convert)(table, row, columns[0], pack->count, out);
        else if (table->doubles) for (Index c = 0; c < pack->count; c++) out[c] = table->doubles[start + columns[c]];
        else for (Index c = 0; c < pack->count; c++) out[c] = table->singles[start + columns[c]];
        /* A caller's matrix may hold values that are denormal in float32, and slow. This makes them zero. */
        for (Index c = 0; REAL_BYTES == 4 && c < pack->padded; c += LANES) {
            const vec values = load(out + c);
            store(out + c, (vec)((bits)values & (bits)(TYPED(size)(values) > (real)1e-30)));
        }
    }
}
