/* The parts of a Cholesky factorisation A = U'U, and of solving with it. vector.h gives the layout. */

/* A block keeps FACTOR_ROWS x FACTOR_VECTORS sums in registers, with room for its operands. */
#define FACTOR_ROWS (VECTOR_REGISTERS / 4)
#define FACTOR_VECTORS 3
#define FACTOR_ROW (FACTOR_WIDTH / LANES) /* vectors in a panel's row */

/* out[r][c] -= the sum over k < depth of left[k][r] * right[k][c]. It asks for a line of `coming` at each k. */
INLINE void TYPED(subtract_products)(const real *left, const real *right, Index depth, real *out, const char *coming)
{
    vec sums[FACTOR_ROWS][FACTOR_VECTORS];
    UNROLLED (int r = 0; r < FACTOR_ROWS; r++)
        UNROLLED (int v = 0; v < FACTOR_VECTORS; v++) sums[r][v] = splat(0);
    Index k = 0;
    do {
        vec z[FACTOR_VECTORS];
        __builtin_prefetch(coming + k * CACHE_LINE, 0, 2);
        UNROLLED (int v = 0; v < FACTOR_VECTORS; v++) z[v] = load(right + k * FACTOR_WIDTH + v * LANES);
        UNROLLED (int r = 0; r < FACTOR_ROWS; r++)
            UNROLLED (int v = 0; v < FACTOR_VECTORS; v++) sums[r][v] += left[k * FACTOR_WIDTH + r] * z[v];
    } while (++k < depth);
    UNROLLED (int r = 0; r < FACTOR_ROWS; r++)
        UNROLLED (int v = 0; v < FACTOR_VECTORS; v++) {
            real *to = out + r * FACTOR_WIDTH + v * LANES;
            store(to, load(to) - sums[r][v]);
        }
}

/* The same for FACTOR_ROWS whole rows of a panel. */
APART void TYPED(subtract_from_rows)(const real *left, const real *right, Index depth, real *out, const char *coming)
{
    for (int c = 0; c < FACTOR_WIDTH; c += FACTOR_VECTORS * LANES)
        TYPED(subtract_products)(left, right + c, depth, out + c, coming);
}

/* row = (row - weights' @ the `count` rows before it) * scale */
INLINE void TYPED(finish_row)(real *row, const real *weights, int count, real scale)
{
    /* Adding this and taking it away clears entries whose products would be denormal, and slow. */
    const real flush = BY_PRECISION(0x1p-30, 0x1p-400);
    for (int c = 0; c < FACTOR_WIDTH; c += FACTOR_VECTORS * LANES) {
        vec sums[FACTOR_VECTORS];
        UNROLLED (int v = 0; v < FACTOR_VECTORS; v++) sums[v] = load(row + c + v * LANES);
        for (Index k = -count * FACTOR_WIDTH; k < 0; k += FACTOR_WIDTH)
            UNROLLED (int v = 0; v < FACTOR_VECTORS; v++) sums[v] -= weights[k] * load(row + k + c + v * LANES);
        UNROLLED (int v = 0; v < FACTOR_VECTORS; v++) store(row + c + v * LANES, (sums[v] * scale + flush) - flush);
    }
}

static int TYPED(eliminate)(const void *given, void *changed, Index top)
{
    enum { DEPTH = 384 / REAL_BYTES, ROW_BYTES = FACTOR_WIDTH * REAL_BYTES }; /* so much of two panels fits in L1 */
    const real *left = given, *pivots = left + top * FACTOR_WIDTH;
    real *right = changed, *block = right + top * FACTOR_WIDTH;
    for (Index k = 0; k < top; k += DEPTH)
        for (int r = 0; r < FACTOR_WIDTH; r += FACTOR_ROWS) {
            const Index depth = least(DEPTH, top - k), ahead = least(r / FACTOR_ROWS, ROW_BYTES / CACHE_LINE - 1);
            TYPED(subtract_from_rows)(left + k * FACTOR_WIDTH + r, right + k * FACTOR_WIDTH, depth, block + r * FACTOR_WIDTH,
                                      (const char *)(right + (k + depth) * FACTOR_WIDTH) + ahead * depth * CACHE_LINE);
        }

    for (int r = 0; r < FACTOR_WIDTH; r++) {
        const int done = r % FACTOR_ROWS; /* rows above this one that the last block of products left out */
        const real *own = pivots + r * FACTOR_WIDTH + r;
        real *row = block + r * FACTOR_WIDTH;
        if (r && !done) TYPED(subtract_from_rows)(pivots + r, block, r, row, (const char *)block);
        real scale = *own;
        if (left == right) {
            for (int k = 1; k <= done; k++) scale -= own[-k * FACTOR_WIDTH] * own[-k * FACTOR_WIDTH];
            if (!(scale > 0 && scale < INFINITY)) return -1;
            scale = 1 / sqrt(scale);
        }
        TYPED(finish_row)(row, own, done, scale);
        if (left == right) memset(row, 0, r * sizeof(real)), row[r] = scale;
    }
    if (left == right) TYPED(transpose)(block, FACTOR_WIDTH, FACTOR_WIDTH, FACTOR_WIDTH, block + FACTOR_WIDTH * FACTOR_WIDTH, FACTOR_WIDTH);
    return 0;
}

static void TYPED(substitute)(const void *given, int backward, void *changed)
{
    real *x = changed, rest[FACTOR_WIDTH];
    const real *block = (const real *)given + (backward ? FACTOR_WIDTH * FACTOR_WIDTH : 0);
    memcpy(rest, x, sizeof rest);
    for (int step = 0; step < FACTOR_WIDTH; step++) {
        const int k = backward ? FACTOR_WIDTH - 1 - step : step;
        const real *row = block + k * FACTOR_WIDTH, solved = x[k] = rest[k] * row[k];
        UNROLLED (int v = 0; v < FACTOR_ROW; v++) store(rest + v * LANES, load(rest + v * LANES) - solved * load(row + v * LANES));
    }
}

static void TYPED(subtract_down)(const void *given, const void *known, Index first, Index last, void *changed)
{
    enum { SETS = FACTOR_ROW < 6 ? 2 : 1, VECTORS = FACTOR_ROW < 12 ? FACTOR_ROW : 12 };
    const real *panel = given, *x = known;
    real *out = changed;
    for (int c = 0; c < FACTOR_WIDTH; c += VECTORS * LANES) {
        vec sums[SETS][VECTORS] = {{{0}}};
        for (Index k = first; k < last; k += SETS)
            UNROLLED (int s = 0; s < SETS; s++)
                UNROLLED (int v = 0; v < VECTORS; v++) sums[s][v] += x[k + s] * load(panel + (k + s) * FACTOR_WIDTH + c + v * LANES);
        UNROLLED (int s = 0; s < SETS; s++)
            UNROLLED (int v = 0; v < VECTORS; v++) store(out + c + v * LANES, load(out + c + v * LANES) - sums[s][v]);
    }
}

static void TYPED(subtract_across)(const void *given, const void *known, Index first, Index last, void *changed)
{
    const real *restrict panel = given, *restrict x = known;
    real *restrict out = changed;
    for (Index k = first; k < last; k += LANES) {
        vec sums[LANES];
        UNROLLED (int r = 0; r < LANES; r++) {
            const real *row = panel + (k + r) * FACTOR_WIDTH;
            sums[r] = load(row) * load(x);
            UNROLLED (int v = 1; v < FACTOR_ROW; v++) sums[r] += load(row + v * LANES) * load(x + v * LANES);
        }
        /* Each fold halves the vectors, until lane r of the last one has row r's sum. */
        UNROLLED (int half = LANES / 2; half; half /= 2)
            UNROLLED (int r = 0; r < half; r++) sums[r] = ZIP(sums[r], sums[r + half], 0) + ZIP(sums[r], sums[r + half], 1);
        store(out + k, load(out + k) - sums[0]);
    }
}
