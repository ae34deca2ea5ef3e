/* Dot products of a few streamed rows with a pack: dots[r * padded + c] = x_r . z_c + offset_c. */

/* BLOCK_ROWS rows times the first `vectors` of one panel, over `depth` features, plus `base`. */
INLINE void TYPED(dense_block)(const int vectors, const real *const *rows, const real *panel, Index depth,
                               const real *base, Index base_stride, real *dots, Index stride)
{
    vec sums[BLOCK_ROWS][DENSE_VECTORS];
    UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
        UNROLLED (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    Index k = 0;
    do {
        vec z[DENSE_VECTORS];
        UNROLLED (int v = 0; v < vectors; v++) z[v] = load(panel + (k * DENSE_VECTORS + v) * LANES);
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
            UNROLLED (int v = 0; v < vectors; v++) sums[r][v] += rows[r][k] * z[v];
    } while (++k < depth);
    UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
        UNROLLED (int v = 0; v < DENSE_VECTORS; v++)
            store(dots + r * stride + v * LANES, v < vectors ? sums[r][v] + load(base + r * base_stride + v * LANES) : splat(0));
}

static __attribute__((noinline)) void TYPED(dense_dots)(const Pack *pack, const Matrix *matrix, const Index *ids,
                                                        Index count, real *dots, real *spare)
{
    const Index width = matrix->width, padded = pack->padded, panel = DENSE_VECTORS * LANES;
    const real *rows[STREAM_ROWS];
    for (Index first = 0; first < width; first += FEATURE_BLOCK) {
        const Index depth = least(FEATURE_BLOCK, width - first);
        for (Index r = 0; r < round_up(count, BLOCK_ROWS); r++) {
            if (r >= count) {
                rows[r] = rows[0];
            } else if (REAL_BYTES == 4 && matrix->rounded) {
                rows[r] = (const real *)matrix->rounded + ids[r] * width + first;
            } else {
                const double *given = matrix->values + ids[r] * width + first, *centre = matrix->centre + first;
                real *restrict row = spare + r * FEATURE_BLOCK;
                for (Index k = 0; k < depth; k++) row[k] = given[k] - centre[k];
                rows[r] = row;
            }
        }
        for (Index c = 0; c < padded; c += panel) {
            const real *z = (const real *)pack->panels + c * width + first * panel;
            for (Index r = 0; r < count; r += BLOCK_ROWS) {
                real *out = dots + r * padded + c;
                const real *base = first ? out : (const real *)pack->offsets + c;
                const Index base_stride = first ? padded : 0, left = pack->count - c;
                /* The last panels are partly or wholly padding, which only has to be finite. */
                if (left > panel / 2) TYPED(dense_block)(DENSE_VECTORS, rows + r, z, depth, base, base_stride, out, padded);
                else if (left > 0) TYPED(dense_block)(DENSE_VECTORS / 2, rows + r, z, depth, base, base_stride, out, padded);
                else TYPED(dense_block)(0, rows + r, z, 1, base, base_stride, out, padded);
            }
        }
    }
}

/* One entry of a sparse row that has a slot in the panels. */
typedef struct {
    int32_t place; /* of that slot within a panel */
    real value;
} TYPED(Entry);

INLINE void TYPED(sparse_block)(const TYPED(Entry) *entry, const TYPED(Entry) *end, const real *panel,
                                const real *offsets, const int vectors, real *dots)
{
    vec sums[SPARSE_VECTORS];
    UNROLLED (int v = 0; v < vectors; v++) sums[v] = splat(0);
    for (; entry < end; entry++)
        UNROLLED (int v = 0; v < vectors; v++) sums[v] += entry->value * load(panel + entry->place + v * LANES);
    UNROLLED (int v = 0; v < vectors; v++) store(dots + v * LANES, sums[v] + load(offsets + v * LANES));
}

/* Adds one row's products with a wide pack's rare features, and lists its entries for the common ones. */
INLINE TYPED(Entry) *TYPED(add_postings)(const Pack *pack, const Matrix *matrix, Index id, real *restrict dots,
                                         TYPED(Entry) *common)
{
    enum { AT_A_TIME = 64 };
    const int32_t *rows = pack->posting_rows;
    const real *values = pack->posting_values;
    struct { int32_t first, count; real value; } rare[AT_A_TIME];
    for (int64_t e = matrix->starts[id], end = matrix->starts[id + 1]; e < end;) {
        /* Sorting the entries first, without a branch, lets their lookups overlap. */
        int n_rare = 0;
        for (const int64_t stop = least(e + AT_A_TIME, end); e < stop; e++) {
            const Bucket bucket = *find_bucket(pack, matrix->columns[e]);
            const real value = matrix->values[e];
            __builtin_prefetch(values + bucket.first);
            __builtin_prefetch(rows + bucket.first);
            *common = (TYPED(Entry)){bucket.slot * SPARSE_VECTORS * LANES, value};
            common += bucket.slot >= 0;
            rare[n_rare].first = bucket.first, rare[n_rare].count = bucket.count, rare[n_rare].value = value;
            n_rare += bucket.count > 0;
        }
        for (int k = 0; k < n_rare; k++)
            for (int32_t p = rare[k].first; p < rare[k].first + rare[k].count; p++)
                dots[rows[p]] += rare[k].value * values[p];
    }
    return common;
}

static __attribute__((noinline)) void TYPED(sparse_dots)(const Pack *pack, const Matrix *matrix, const Index *ids,
                                                         Index count, real *dots, real *spare)
{
    const Index padded = pack->padded, panel = SPARSE_VECTORS * LANES;
    const real *base = pack->offsets;
    TYPED(Entry) *bounds[STREAM_ROWS + 1], *next = (TYPED(Entry) *)spare;

    for (Index r = 0; r < count; r++) {
        bounds[r] = next;
        if (pack->buckets) {
            memcpy(dots + r * padded, base, padded * sizeof(real));
            next = TYPED(add_postings)(pack, matrix, ids[r], dots + r * padded, next);
        } else {
            for (int64_t e = matrix->starts[ids[r]]; e < matrix->starts[ids[r] + 1]; e++)
                *next++ = (TYPED(Entry)){matrix->columns[e] * panel, matrix->values[e]};
        }
    }
    bounds[count] = next;

    for (Index c = 0; c < padded; c += panel) {
        const real *z = (const real *)pack->panels + c * pack->depth;
        for (Index r = 0; r < count; r++) {
            real *out = dots + r * padded + c;
            const real *offsets = pack->buckets ? out : base + c;
            if (c + panel <= padded) TYPED(sparse_block)(bounds[r], bounds[r + 1], z, offsets, SPARSE_VECTORS, out);
            else TYPED(sparse_block)(bounds[r], bounds[r + 1], z, offsets, GROUP, out);
        }
    }
}
