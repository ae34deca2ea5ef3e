/* Work on stored values: converting, transposing, summing and checking them. */

/* out = values minus centre, for `count` entries of a dense row or a table's, from column `first`. */
INLINE void TYPED(convert)(const Matrix *matrix, Index row, Index first, Index count, real *restrict out)
{
    const Index start = row * matrix->stride + first;
    const double *centre = matrix->centre;
    if (matrix->doubles && centre) for (Index k = 0; k < count; k++) out[k] = matrix->doubles[start + k] - centre[first + k];
    else if (centre) for (Index k = 0; k < count; k++) out[k] = matrix->singles[start + k] - centre[first + k];
    else if (matrix->doubles) for (Index k = 0; k < count; k++) out[k] = matrix->doubles[start + k];
    else for (Index k = 0; k < count; k++) out[k] = matrix->singles[start + k];
}

/* A dense matrix's values minus centre, if it holds them as reals already; otherwise NULL. */
INLINE const real *TYPED(ready_values)(const Matrix *matrix)
{
#if REAL_BYTES == 4
    return matrix->rounded ? matrix->rounded : matrix->centre ? NULL : matrix->singles;
#else
    return matrix->centre ? NULL : matrix->doubles;
#endif
}

/* Reads a square from LANES rows at column `first`, and writes its columns from `to` on. */
INLINE void TYPED(copy_transposed)(const real *const rows[LANES], Index first, real *to, Index to_stride)
{
    vec square[LANES];
    UNROLLED (int k = 0; k < LANES; k++) square[k] = load(rows[k] + first);
    TYPED(transpose_square)(square);
    UNROLLED (int k = 0; k < LANES; k++) store(to + k * to_stride, square[k]);
}

APART void TYPED(transpose_rows)(const real *const rows[LANES], Index columns, real *to, Index to_stride)
{
    Index c = 0;
    for (; c + LANES <= columns; c += LANES) TYPED(copy_transposed)(rows, c, to + c * to_stride, to_stride);
    for (; c < columns; c++)
        UNROLLED (int k = 0; k < LANES; k++) to[c * to_stride + k] = rows[k][c];
}

static void TYPED(transpose)(const void *given, Index from_stride, Index n_rows, Index columns, void *out, Index to_stride)
{
    enum { BAND = 64 }; /* columns at a time, so that the rows written to stay in the cache */
    for (Index first = 0; first < columns; first += BAND) {
        const real *from = (const real *)given + first, *rows[LANES];
        real *to = (real *)out + first * to_stride;
        const Index band = least(BAND, columns - first);
        for (Index r = 0; r + LANES <= n_rows; r += LANES) {
            UNROLLED (int k = 0; k < LANES; k++) rows[k] = from + (r + k) * from_stride;
            TYPED(transpose_rows)(rows, band, to + r, to_stride);
        }
        for (Index r = n_rows - n_rows % LANES; r < n_rows; r++)
            for (Index c = 0; c < band; c++) to[c * to_stride + r] = from[r * from_stride + c];
    }
}

INLINE void TYPED(combine_vectors)(const int vectors, const real *const *columns, const real *weights, Index count,
                                   Index r, double *out)
{
    vec sums[GROUP] = {{0}};
    real lanes[GROUP * LANES];
    for (Index c = 0; c < count; c++)
        UNROLLED (int v = 0; v < vectors; v++) sums[v] += weights[c] * load(columns[c] + r + v * LANES);
    UNROLLED (int v = 0; v < vectors; v++) store(lanes + v * LANES, sums[v]);
    for (int k = 0; k < vectors * LANES; k++) out[r + k] += lanes[k];
}

static void TYPED(combine)(const void *reals, Index stride, const Index *slots, const double *given, Index count,
                           Index first, Index last, double *out)
{
    const real *columns[COLUMN_BLOCK];
    real weights[COLUMN_BLOCK];
    for (Index block = 0; block < count; block += COLUMN_BLOCK) {
        const Index size = least(COLUMN_BLOCK, count - block);
        for (Index c = 0; c < size; c++) columns[c] = (const real *)reals + slots[block + c] * stride, weights[c] = given[block + c];
        Index r = first;
        for (; r + GROUP * LANES <= last; r += GROUP * LANES) TYPED(combine_vectors)(GROUP, columns, weights, size, r, out);
        for (; r + LANES <= last; r += LANES) TYPED(combine_vectors)(1, columns, weights, size, r, out);
        for (; r < last; r++) {
            real sum = 0;
            for (Index c = 0; c < size; c++) sum = MULTIPLY_ADD(weights[c], columns[c][r], sum);
            out[r] += sum;
        }
    }
}

static void TYPED(compare_mirrored)(const void *given, Index stride, Index top, Index bottom, Index left, Index right,
                                    double *found)
{
    const real *reals = given;
    const Index whole_bottom = bottom - (bottom - top) % LANES, whole_right = right - (right - left) % LANES;
    vec size = {0}, difference = {0}, poison = {0}; /* a maximum passes over NaN, but a sum does not */
#define COMPARE(a, b)                                                        \
    size = larger(larger(TYPED(size)(a), TYPED(size)(b)), size),             \
    difference = larger(TYPED(size)((a) - (b)), difference), poison += 0 * ((a) - (b))
    /* Memory is quick only along rows. So the next mirror image is asked for in that order, as are the next rows. */
    enum { LINE = CACHE_LINE / REAL_BYTES };
    Index coming_row = right, coming_column = top;
    for (Index r = top; r < whole_bottom; r += LANES)
        for (Index c = left; c < whole_right; c += LANES) {
            UNROLLED (int k = 0; k < LANES * LANES; k += LINE) {
                __builtin_prefetch(reals + coming_row * stride + coming_column, 0, 2);
                coming_column += LINE < LANES * LANES ? LINE : LANES * LANES;
                if (coming_column >= bottom) coming_column = top, coming_row++;
            }
            if (c % LINE == 0)
                UNROLLED (int k = 0; k < LANES; k++) __builtin_prefetch(reals + (r + LANES + k) * stride + c, 0, 2);
            vec square[LANES];
            UNROLLED (int k = 0; k < LANES; k++) square[k] = load(reals + (c + k) * stride + r);
            TYPED(transpose_square)(square);
            UNROLLED (int k = 0; k < LANES; k++) COMPARE(square[k], load(reals + (r + k) * stride + c));
        }
    for (Index r = top; r < bottom; r++)
        for (Index c = r < whole_bottom ? whole_right : left; c < right; c++)
            COMPARE(splat(reals[r * stride + c]), splat(reals[c * stride + r]));
#undef COMPARE
    found[0] = TYPED(lane_sum)(poison) == 0 ? fmax(found[0], TYPED(lane_max)(size)) : INFINITY;
    found[1] = fmax(found[1], TYPED(lane_max)(difference));
}
