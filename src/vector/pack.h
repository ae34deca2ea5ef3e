/* Packing: the short side of a kernel tile, transposed into panels of a few vectors' width. */

/* A dense block keeps BLOCK_ROWS x DENSE_VECTORS sums in registers, with room for its operands. */
#define DENSE_VECTORS (VECTOR_REGISTERS / 8)
/* A sparse row shares no loads with its neighbours, so it needs this many sums of its own. */
#define SPARSE_VECTORS (2 * GROUP)

/* Some of the packed rows that have a rare feature. A list's last group is filled up with zeros. */
typedef struct {
    real values[POSTING_GROUP];
    uint64_t rows; /* 16 bits each */
} TYPED(Postings);

static void TYPED(pack_dense)(const Pack *pack)
{
    const Matrix *matrix = pack->matrix;
    const Index panel = DENSE_VECTORS * LANES;
    const real *ready = TYPED(ready_values)(matrix), *rows[LANES];
    static const real zeros[FEATURE_BLOCK];
    real converted[LANES][FEATURE_BLOCK];
    for (Index c = 0; c < pack->padded; c += LANES)
        for (Index first = 0; first < pack->depth; first += FEATURE_BLOCK) {
            const Index depth = least(FEATURE_BLOCK, pack->depth - first);
            for (int k = 0; k < LANES; k++) {
                if (c + k >= pack->count) rows[k] = zeros;
                else if (ready) rows[k] = ready + pack->ids[c + k] * matrix->stride + first;
                else TYPED(convert)(matrix, pack->ids[c + k], first, depth, converted[k]), rows[k] = converted[k];
            }
            real *to = (real *)pack->panels + (c / panel * pack->depth + first) * panel + c % panel;
            TYPED(transpose_rows)(rows, depth, to, panel);
        }
}

static void TYPED(pack_sparse)(const Pack *pack, Index n_groups)
{
    const Matrix *matrix = pack->matrix;
    const Index panel = SPARSE_VECTORS * LANES;
    TYPED(Postings) *groups = pack->postings;
    for (Index g = 0, row = 0; g < n_groups; g++) { /* zeros all on one row would wait for each other */
        groups[g] = (TYPED(Postings)){.rows = row * 0x0001000100010001u + 0x0003000200010000u};
        row = row + POSTING_GROUP < pack->padded ? row + POSTING_GROUP : 0;
    }
    memset(pack->panels, 0, round_up(pack->padded, panel) * pack->depth * sizeof(real));
    for (Index c = 0; c < pack->count; c++) {
        real *lane = (real *)pack->panels + c / panel * panel * pack->depth + c % panel;
        for (int64_t e = matrix->starts[pack->ids[c]]; e < matrix->starts[pack->ids[c] + 1]; e++) {
            Bucket *bucket = pack->buckets ? find_bucket(pack, matrix->columns[e]) : NULL;
            const Index slot = bucket ? bucket->slot : matrix->columns[e];
            if (slot >= 0) {
                lane[slot * panel] = value_at(matrix, e);
            } else {
                const uint32_t posting = bucket->count++, shift = 16 * (posting % POSTING_GROUP);
                TYPED(Postings) *group = groups + bucket->first + posting / POSTING_GROUP;
                group->rows = (group->rows & ~((uint64_t)UINT16_MAX << shift)) | (uint64_t)c << shift;
                group->values[posting % POSTING_GROUP] = value_at(matrix, e);
            }
        }
    }
}

static int TYPED(pack)(Pack *pack, const Kernel *kernel, const Matrix *matrix, const Index *ids, Index count)
{
    const int sparse = matrix->layout == LAYOUT_SPARSE, table = matrix->layout == LAYOUT_TABLE;
    const Index panel = LANES * (sparse ? SPARSE_VECTORS : DENSE_VECTORS);
    pack->matrix = matrix;
    pack->count = count;
    pack->padded = round_up(count, table ? LANES : sparse ? panel / 4 : panel / 2);
    pack->depth = table ? 0 : matrix->width;
    pack->buckets = NULL;
    const int wide = sparse && matrix->width > PANEL_FEATURES;
    const Index n_groups = wide ? index_features(pack, ids, LANES, sizeof(TYPED(Postings))) : 0;
    if (n_groups < 0) return -1;

    const Index room = round_up(pack->padded, panel);
    real *terms = (real *)reserve(pack, 0, room * ((pack->depth + 1) * sizeof(real) + sizeof(Index)));
    if (!terms) return -1;
    pack->terms = terms;
    pack->panels = terms + room;
    pack->ids = (Index *)(terms + room * (pack->depth + 1));
    pack->in_a_run = 1;
    for (Index c = 0; c < count; c++) {
        pack->ids[c] = place_of(matrix, ids[c]);
        pack->in_a_run &= pack->ids[c] == pack->ids[0] + c;
        terms[c] = norm_term(kernel->link, matrix, ids[c]);
    }
    for (Index c = count; c < pack->padded; c++) terms[c] = 0;
    if (sparse) TYPED(pack_sparse)(pack, n_groups);
    else if (!table) TYPED(pack_dense)(pack);
    return 0;
}
