/* Packing: the short side of a kernel tile, transposed into panels of a few vectors' width. */

/* A dense block keeps BLOCK_ROWS x DENSE_VECTORS sums in registers, with room for its operands. */
#define BLOCK_ROWS 6
#define DENSE_VECTORS (VECTOR_REGISTERS / 8)
/* A sparse row shares no loads with its neighbours, so it needs this many sums of its own. */
#define SPARSE_VECTORS (2 * GROUP)

static int TYPED(pack)(Pack *pack, const Kernel *kernel, const Matrix *matrix, const Index *ids, Index count)
{
    const Index panel = LANES * (matrix->starts ? SPARSE_VECTORS : DENSE_VECTORS);
    const int by_exp2 = kernel->kind == KERNEL_RBF || kernel->kind == KERNEL_SIGMOID;
    const double unit = by_exp2 ? 2 * LOG2_E : 1;
    const double scale = kernel->kind == KERNEL_LINEAR ? 1 : unit * kernel->gamma;

    pack->kernel = *kernel;
    pack->matrix = matrix;
    pack->ids = ids;
    pack->count = count;
    pack->padded = round_up(count, GROUP * LANES);
    pack->depth = matrix->width;
    pack->scale = scale;
    pack->buckets = NULL;
    if (matrix->starts && matrix->width > PANEL_FEATURES && index_features(pack, LANES)) return -1;

    const Index depth = pack->depth, room = round_up(pack->padded, panel);
    real *offsets = (real *)reserve(pack, 0, room * (depth + 1) * sizeof(real));
    if (!offsets) return -1;
    real *panels = offsets + room;
    pack->offsets = offsets;
    pack->panels = panels;

    const Index first_blank = matrix->starts ? 0 : count / panel * panel;
    memset(panels + first_blank * depth, 0, (room - first_blank) * depth * sizeof(real));
    memset(offsets, 0, room * sizeof(real));
    for (Index c = 0; c < count; c++) {
        const Index id = ids[c];
        real *lane = panels + c / panel * panel * depth + c % panel;
        if (kernel->kind == KERNEL_RBF) offsets[c] = -0.5 * scale * matrix->norms[id];
        else if (kernel->kind != KERNEL_LINEAR) offsets[c] = unit * kernel->coef0;

        if (!matrix->starts) {
            const double *row = matrix->values + id * depth;
            for (Index k = 0; k < depth; k++) lane[k * panel] = scale * (row[k] - matrix->centre[k]);
            continue;
        }
        for (int64_t e = matrix->starts[id]; e < matrix->starts[id + 1]; e++) {
            Bucket *bucket = pack->buckets ? find_bucket(pack, matrix->columns[e]) : NULL;
            const Index slot = bucket ? bucket->slot : matrix->columns[e];
            if (slot >= 0) {
                lane[slot * panel] = scale * matrix->values[e];
            } else {
                const Index posting = bucket->first + bucket->count++;
                pack->posting_rows[posting] = (int32_t)c;
                ((real *)pack->posting_values)[posting] = scale * matrix->values[e];
            }
        }
    }
    return 0;
}
