/* Kernel tiles: overlaps become kernel values and are summed or stored without leaving the CPU's cache. */

/* Turns BLOCK_ROWS rows of overlaps into kernel values: in place or, given weights, into their sums alone. */
INLINE void TYPED(link_block)(const int kind, const Kernel *given, const Pack *pack, const real given_terms[BLOCK_ROWS],
                              real *values, const real *weights, real sums[8])
{
    const Kernel kernel = *given; /* copies, which no store below can change */
    const Index padded = pack->padded;
    const real *packed_terms = pack->terms;
    real terms[BLOCK_ROWS];
    vec t[BLOCK_ROWS], totals[BLOCK_ROWS] = {{0}};
    memcpy(terms, given_terms, sizeof terms);
    for (Index c = 0; c < padded; c += LANES) {
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) t[r] = load(values + r * padded + c);
        TYPED(link)(kind, &kernel, terms, load(packed_terms + c), t);
        if (weights) UNROLLED (int r = 0; r < BLOCK_ROWS; r++) totals[r] += t[r] * load(weights + c);
        else UNROLLED (int r = 0; r < BLOCK_ROWS; r++) store(values + r * padded + c, t[r]);
    }
    if (weights) TYPED(lane_sums)(totals, sums);
}

APART void TYPED(link_rows)(const Kernel *kernel, const Pack *pack, const real terms[BLOCK_ROWS], real *values,
                            const real *weights, real sums[8])
{
    if (weights) BY_LINK(kernel->link, TYPED(link_block), kernel, pack, terms, values, weights, sums)
    else BY_LINK(kernel->link, TYPED(link_block), kernel, pack, terms, values, NULL, NULL)
}

/* A far row's decaying kernel values, by subtraction wherever its overlaps do not show them to be negligible. */
APART void TYPED(measure_far_row)(const Kernel *kernel, const Pack *pack, const Matrix *matrix, Index id,
                                  const real *overlaps, real *out)
{
    const double negligible = BY_PRECISION(32, 64) / (LOG2_E * kernel->gamma);
    const Index entries = matrix->starts ? matrix->starts[id + 1] - matrix->starts[id] : matrix->width;
    const double kept = 1 - 2.0 * (entries + 8) * EPSILON;
    for (Index c = 0; c < pack->padded; c++) {
        const double least_distance = kept * (matrix->norms[id] + 2.0 * ((const real *)pack->terms)[c]) - 2.0 * overlaps[c];
        if (c >= pack->count || least_distance > negligible) out[c] = 0;
        else out[c] = exp(fmax(-kernel->gamma * distance_between(kernel->overlap, matrix, id, pack->matrix, pack->ids[c]),
                               LEAST_EXPONENT / LOG2_E));
    }
}

/* Up to BLOCK_ROWS rows: their kernel values, or with weights their sums. */
INLINE void TYPED(finish_block)(const Kernel *kernel, const Pack *pack, const Matrix *matrix, const Index *ids,
                                Index count, real *values, const real *weights, double *out, real *spare)
{
    static const Kernel unchanged = {.link = LINK_IDENTITY};
    const Index padded = pack->padded;
    real terms[BLOCK_ROWS] = {0}, sums[8];
    int far = 0; /* a bit for each row */
    for (Index r = 0; r < count; r++) {
        const double term = terms[r] = norm_term(kernel->link, matrix, ids[r]);
        far |= (kernel->link == LINK_DECAY && !(2 * LOG2_E * kernel->gamma * term <= FAR_EXPONENT)) << r;
    }
    if (count < BLOCK_ROWS) memset(values + count * padded, 0, (BLOCK_ROWS - count) * padded * sizeof(real));
    if (far) {
        for (Index r = 0; r < count; r++)
            if (far >> r & 1) TYPED(measure_far_row)(kernel, pack, matrix, ids[r], values + r * padded, spare + r * padded);
        TYPED(link_rows)(kernel, pack, terms, values, NULL, NULL);
        for (Index r = 0; r < count; r++)
            if (far >> r & 1) memcpy(values + r * padded, spare + r * padded, padded * sizeof(real));
        kernel = &unchanged;
    }
    if (weights || kernel->link != LINK_IDENTITY || kernel->coef0 != 0)
        TYPED(link_rows)(kernel, pack, terms, values, weights, sums);
    for (Index r = 0; weights && r < count; r++) out[r] += sums[r];
}

/* BLOCK_ROWS rows of kernel values, of which `count` are real, summed along both sides. */
APART void TYPED(sum_both_ways)(const real *values, Index padded, Index first, Index count, const Sink *sink)
{
    const real *weights = sink->weights;
    double *restrict pack_sums = sink->pack_sums;
    real own[BLOCK_ROWS], sums[8], lanes[LANES];
    vec totals[BLOCK_ROWS] = {{0}};
    for (Index r = 0; r < BLOCK_ROWS; r++) own[r] = r < count ? sink->row_weights[first + r] : 0;
    for (Index c = 0; c < padded; c += LANES) {
        vec down = {0};
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) {
            const vec row = load(values + r * padded + c);
            totals[r] += row * load(weights + c);
            down += row * own[r];
        }
        store(lanes, down);
        for (int k = 0; k < LANES; k++) pack_sums[c + k] += lanes[k];
    }
    TYPED(lane_sums)(totals, sums);
    for (Index r = 0; r < count; r++) ((double *)sink->out)[first + r] += sums[r];
}

static void TYPED(store_columns)(const Pack *pack, const real *values, Index first, Index count, const Sink *sink,
                                 real *spare)
{
    real *out = sink->out;
    if (!sink->slots && !sink->places) {
        TYPED(transpose)(values, pack->padded, count, pack->count, out + first, sink->stride);
        return;
    }
    TYPED(transpose)(values, pack->padded, count, pack->count, spare, STREAM_ROWS);
    for (Index c = 0; c < pack->count; c++, spare += STREAM_ROWS) {
        real *column = out + (sink->slots ? sink->slots[c] : c) * sink->stride;
        if (sink->places) for (Index r = 0; r < count; r++) column[sink->places[first + r]] = spare[r];
        else if (count == STREAM_ROWS) memcpy(column + first, spare, STREAM_ROWS * sizeof(real));
        else memcpy(column + first, spare, count * sizeof(real));
    }
}

static void TYPED(tile)(const Pack *pack, const Kernel *kernel, const Matrix *matrix, const Index *ids, Index first,
                        Index last, const Sink *sink, void *scratch)
{
    /* A small pack stays in L1 by itself, so few rows at a time keep their overlaps there too. */
    const int small = pack->depth * least(pack->padded * REAL_BYTES, 1024) <= 1 << 15 && !pack->buckets;
    const Index padded = pack->padded;
    const Index few = least(6000 / (BLOCK_ROWS * padded * REAL_BYTES) + 1, STREAM_ROWS / BLOCK_ROWS) * BLOCK_ROWS;
    const Index stream = (small && sink->kind != SINK_COLUMNS) || padded > PACK_ROWS ? few : STREAM_ROWS;
    _Static_assert(BLOCK_ROWS * INDEX_ROWS <= STREAM_ROWS * PACK_ROWS, "a block's values must fit in the scratch");
    const real *weights = sink->kind == SINK_SUMS ? sink->weights : NULL;
    real *values = scratch, *spare = values + STREAM_ROWS * PACK_ROWS;

    for (; first < last; first += stream) {
        const Index count = least(stream, last - first), *own = ids + first;
        if (matrix->layout == LAYOUT_TABLE) TYPED(table_overlaps)(pack, matrix, own, count, last - first - count, values);
        else if (matrix->layout == LAYOUT_SPARSE) TYPED(sparse_overlaps)(kernel->overlap, pack, matrix, own, count, values, spare);
        else TYPED(dense_overlaps)(kernel->overlap, pack, matrix, own, count, last - first - count, values, spare);

        for (Index r = 0; r < count; r += BLOCK_ROWS) {
            const Index block = least(BLOCK_ROWS, count - r);
            TYPED(finish_block)(kernel, pack, matrix, own + r, block, values + r * padded, weights,
                                weights ? (double *)sink->out + first + r : NULL, spare);
            if (sink->kind == SINK_MUTUAL) TYPED(sum_both_ways)(values + r * padded, padded, first + r, block, sink);
        }

        if (sink->kind == SINK_COLUMNS) TYPED(store_columns)(pack, values, first, count, sink, spare);
        for (Index r = 0; (sink->kind == SINK_ROWS || sink->kind == SINK_ADD) && r < count; r++) {
            real *restrict out = (real *)sink->out + (sink->slots ? sink->slots[first + r] : first + r) * sink->stride;
            if (sink->kind == SINK_ROWS) memcpy(out, values + r * padded, pack->count * sizeof(real));
            else for (Index c = 0; c < pack->count; c++) out[c] += values[r * padded + c];
        }
    }
}
