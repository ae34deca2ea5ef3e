/* Dot products of a few streamed rows with a pack: dots[r * padded + c] = x_r . z_c + offset_c. */

/* Adds `depth` features of BLOCK_ROWS rows times one panel to `base`, whose rows are base_stride apart. */
INLINE void TYPED(dense_block)(const real *const *rows, const real *panel, Index depth, const real *base,
                               Index base_stride, real *dots, Index stride)
{
    vec sums[BLOCK_ROWS][DENSE_VECTORS];
    UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
        UNROLLED (int v = 0; v < DENSE_VECTORS; v++) sums[r][v] = splat(0);
    Index k = 0;
    do {
        vec z[DENSE_VECTORS];
        UNROLLED (int v = 0; v < DENSE_VECTORS; v++) z[v] = load(panel + (k * DENSE_VECTORS + v) * LANES);
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
            UNROLLED (int v = 0; v < DENSE_VECTORS; v++) sums[r][v] += rows[r][k] * z[v];
    } while (++k < depth);
    UNROLLED (int r = 0; r < BLOCK_ROWS; r++)
        UNROLLED (int v = 0; v < DENSE_VECTORS; v++)
            store(dots + r * stride + v * LANES, sums[r][v] + load(base + r * base_stride + v * LANES));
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
                TYPED(dense_block)(rows + r, z, depth, base, first ? padded : 0, out, padded);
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

static __attribute__((noinline)) void TYPED(sparse_dots)(const Pack *pack, const Matrix *matrix, const Index *ids,
                                                         Index count, real *dots, real *spare)
{
    const Index padded = pack->padded, panel = SPARSE_VECTORS * LANES;
    const real *base = pack->offsets;
    TYPED(Entry) *bounds[STREAM_ROWS + 1], *next = (TYPED(Entry) *)spare;

    for (Index r = 0; r < count; r++) {
        real *out = dots + r * padded;
        if (pack->buckets) memcpy(out, base, padded * sizeof(real));
        bounds[r] = next;
        for (int64_t e = matrix->starts[ids[r]]; e < matrix->starts[ids[r] + 1]; e++) {
            const real value = matrix->values[e];
            int32_t slot = matrix->columns[e];
            if (pack->buckets) {
                const Bucket bucket = *find_bucket(pack, slot);
                for (int32_t p = bucket.first; p < bucket.first + bucket.count; p++)
                    out[pack->posting_rows[p]] += value * ((const real *)pack->posting_values)[p];
                slot = bucket.slot;
            }
            if (slot >= 0) *next++ = (TYPED(Entry)){slot * panel, value};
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
