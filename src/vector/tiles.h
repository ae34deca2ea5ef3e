/* Kernel tiles: dot products become kernel values and are summed or stored without leaving L1. */

/* The kernel values of one group of dot products. `kind` is a constant wherever this is inlined. */
INLINE void TYPED(kernel_values)(const int kind, int degree, const real *dots, real row_offset, vec t[GROUP])
{
    UNROLLED (int v = 0; v < GROUP; v++) t[v] = load(dots + v * LANES);
    if (kind == KERNEL_RBF) {
        UNROLLED (int v = 0; v < GROUP; v++) t[v] += row_offset;
        TYPED(exp2)(t);
    } else if (kind == KERNEL_SIGMOID) {
        UNROLLED (int v = 0; v < GROUP; v++) t[v] = -larger(-t[v], splat(-60)); /* tanh is 1 from there on */
        TYPED(exp2)(t);
        UNROLLED (int v = 0; v < GROUP; v++) t[v] = (t[v] - 1) / (t[v] + 1);
    } else if (kind == KERNEL_POLY) {
        vec square[GROUP];
        UNROLLED (int v = 0; v < GROUP; v++) square[v] = t[v];
        if (!(degree & 1)) UNROLLED (int v = 0; v < GROUP; v++) t[v] = splat(1);
        while (degree >>= 1) {
            UNROLLED (int v = 0; v < GROUP; v++) square[v] *= square[v];
            if (degree & 1) UNROLLED (int v = 0; v < GROUP; v++) t[v] *= square[v];
        }
    }
}

/* Replaces a far row's dot products by its RBF exponents, subtracting wherever they matter. */
static void TYPED(measure_far_row)(const Pack *pack, const Matrix *matrix, Index id, real *dots)
{
    const double negligible = BY_PRECISION(-32, -64), own = 0.5 * pack->scale * matrix->norms[id];
    const Index terms = matrix->starts ? matrix->starts[id + 1] - matrix->starts[id] : matrix->width;
    const double rounding = 2.0 * (terms + 8) * EPSILON;
    for (Index c = 0; c < pack->count; c++) {
        if (dots[c] - own + rounding * (own - ((const real *)pack->offsets)[c]) < negligible) dots[c] = LEAST_EXPONENT;
        else dots[c] = -0.5 * pack->scale * squared_distance(matrix, id, pack->matrix, pack->ids[c]);
    }
}

INLINE void TYPED(finish_row)(const int kind, const Pack *pack, real *dots, real row_offset, const Sink *sink, Index r)
{
    const Index padded = pack->padded;
    const int degree = pack->kernel.degree;
    const real *weights = sink->weights;
    vec t[GROUP];

    if (sink->kind == SINK_SUMS && sink->n_sums == 1) {
        vec sums[2] = {{0}};
        for (Index c = 0; c < padded; c += GROUP * LANES) {
            TYPED(kernel_values)(kind, degree, dots + c, row_offset, t);
            UNROLLED (int v = 0; v < GROUP; v++) sums[v % 2] += t[v] * load(weights + c + v * LANES);
        }
        ((double *)sink->out)[r * sink->stride + sink->targets[0]] += TYPED(lane_sum)(sums[0] + sums[1]);
        return;
    }

    for (Index c = 0; c < padded; c += GROUP * LANES) {
        TYPED(kernel_values)(kind, degree, dots + c, row_offset, t);
        UNROLLED (int v = 0; v < GROUP; v++) store(dots + c + v * LANES, t[v]);
    }
    if (sink->kind == SINK_ROWS) {
        memcpy((real *)sink->out + r * sink->stride, dots, pack->count * sizeof(real));
    } else if (sink->kind == SINK_SUMS) {
        memset(dots + pack->count, 0, (padded - pack->count) * sizeof(real));
        for (Index k = 0; k < sink->n_sums; k++)
            ((double *)sink->out)[r * sink->stride + sink->targets[k]] +=
                TYPED(dot)(dots, weights + k * sink->weight_stride, padded);
    }
}

static void TYPED(tile)(const Pack *pack, const Matrix *matrix, const Index *ids, Index first, Index last,
                        const Sink *sink, void *scratch)
{
    /* A narrow pack stays in L1 by itself, so few rows at a time keep their dot products there too. */
    const int narrow = !matrix->starts && matrix->width <= FEATURE_BLOCK / 4 && sink->kind != SINK_COLUMNS;
    const Index stream = narrow ? BLOCK_ROWS : STREAM_ROWS;
    real *dots = scratch, *spare = dots + STREAM_ROWS * PACK_ROWS;

    for (; first < last; first += stream) {
        const Index count = least(stream, last - first);
        (matrix->starts ? TYPED(sparse_dots) : TYPED(dense_dots))(pack, matrix, ids + first, count, dots, spare);
        for (Index r = first; r < first + count; r++) {
            real *row = dots + (r - first) * pack->padded;
            if (pack->kernel.kind == KERNEL_RBF) {
                const double own = 0.5 * pack->scale * matrix->norms[ids[r]];
                if (own > FAR_EXPONENT) TYPED(measure_far_row)(pack, matrix, ids[r], row);
                TYPED(finish_row)(KERNEL_RBF, pack, row, own > FAR_EXPONENT ? 0 : -own, sink, r);
            } else if (pack->kernel.kind == KERNEL_POLY) {
                TYPED(finish_row)(KERNEL_POLY, pack, row, 0, sink, r);
            } else if (pack->kernel.kind == KERNEL_SIGMOID) {
                TYPED(finish_row)(KERNEL_SIGMOID, pack, row, 0, sink, r);
            } else {
                TYPED(finish_row)(KERNEL_LINEAR, pack, row, 0, sink, r);
            }
        }
        if (sink->kind == SINK_COLUMNS)
            for (Index c = 0; c < pack->count; c++) {
                real *column = ((real **)sink->out)[c];
                for (Index r = first; r < first + count; r++)
                    column[sink->targets ? sink->targets[r] : r] = dots[(r - first) * pack->padded + c];
            }
    }
}

static void TYPED(combine)(void *const *given, const double *weights, Index count, Index first, Index last,
                           double *out)
{
    const real *const *columns = (const real *const *)given;
    for (Index block = 0; block < count; block += COLUMN_BLOCK) {
        const Index end = least(block + COLUMN_BLOCK, count);
        Index r = first;
        for (; r + GROUP * LANES <= last; r += GROUP * LANES) {
            vec sums[GROUP] = {{0}};
            real lanes[GROUP * LANES];
            for (Index c = block; c < end; c++)
                UNROLLED (int v = 0; v < GROUP; v++) sums[v] += (real)weights[c] * load(columns[c] + r + v * LANES);
            UNROLLED (int v = 0; v < GROUP; v++) store(lanes + v * LANES, sums[v]);
            for (int k = 0; k < GROUP * LANES; k++) out[r + k] += lanes[k];
        }
        for (Index c = block; c < end; c++)
            for (Index k = r; k < last; k++) out[k] += weights[c] * columns[c][k];
    }
}
