/* Checks every operation of the vector code against scalar formulas, at each level that this CPU runs.
 * It needs no Python, so it can be cross-compiled. Buffers have their exact sizes, for the sanitizers. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "vector.h"

extern const Level wide_shapes;

enum { ROWS = PACK_ROWS + 40, FIRST = 2, LAST = FIRST + STREAM_ROWS + 7, SUMS = 3 };
#define LENGTH(array) (Index)(sizeof(array) / sizeof *(array))
#define UNTOUCHED 7.0

static char context[200];
static long comparisons, failures;

static void expect(const char *what, double found, double wanted, double error)
{
    comparisons++;
    if (!(fabs(found - wanted) <= error) && failures++ < 20)
        printf("FAILED %s (%s): %.17g is not within %.3g of %.17g\n", what, context, found, error, wanted);
}

/* Uniform on [-1, 1], and exact in float32. */
static double draw(void) { return (rand() % 32769 - 16384) / 16384.0; }

static double get(const Ops *ops, const void *reals, Index k)
{
    return ops->real_size == 4 ? ((const float *)reals)[k] : ((const double *)reals)[k];
}

static void put(const Ops *ops, void *reals, Index k, double value)
{
    if (ops->real_size == 4) ((float *)reals)[k] = value;
    else ((double *)reals)[k] = value;
}

static void *random_reals(const Ops *ops, Index count)
{
    void *reals = malloc(count * ops->real_size);
    for (Index k = 0; k < count; k++) put(ops, reals, k, draw());
    return reals;
}

/* Not ops->epsilon, which is itself under test. */
static double epsilon_of(const Ops *ops) { return ops->real_size == 4 ? FLT_EPSILON : DBL_EPSILON; }

/* ---- Tables ---- */

typedef struct {
    const char *name;
    Index width;
    int sparse, rounded;
    double offset; /* added to the first feature; a large one makes every row "far" for the RBF kernel */
    Index gap;     /* unused columns after each sparse feature */
} Shape;

static const Shape SHAPES[] = {
    {"one feature", 1, 0, 1, 0},
    {"narrow dense", 7, 0, 1, 0},
    {"narrow dense, no float32 copy", 7, 0, 0, 0},
    {"wide dense", 2 * FEATURE_BLOCK + 5, 0, 1, 0},
    {"wide dense, no float32 copy", FEATURE_BLOCK + 1, 0, 0, 0},
    {"far dense", 5, 0, 1, 300},
    {"narrow sparse", 90, 1, 0, 0},
    {"full panels, sparse", PANEL_FEATURES, 1, 0, 0},
    {"wide sparse", 3 * PANEL_FEATURES, 1, 0, 0},
    {"hashed sparse", 200, 1, 0, 0, 999},
    {"far sparse", 40, 1, 0, 300},
};

/* What the scalar formulas need of two rows. */
typedef struct {
    double dot, size, distance, terms;
} Pair;

typedef struct {
    Matrix matrix;
    double *plain; /* [row][feature], centre subtracted */
    Index packed[PACK_ROWS], streamed[LAST];
    Pair pairs[LAST][PACK_ROWS];
} Table;

static Pair pair_of(const double *x, const double *z, Index width)
{
    Pair pair = {0, 0, 0, 8};
    for (Index k = 0; k < width; k++) {
        pair.dot += x[k] * z[k];
        pair.size += fabs(x[k] * z[k]);
        pair.distance += (x[k] - z[k]) * (x[k] - z[k]);
        pair.terms += x[k] != 0 || z[k] != 0;
    }
    return pair;
}

static Table *make_table(const Shape *shape)
{
    const Index width = shape->width;
    Table *table = malloc(sizeof *table);
    double *values = malloc(ROWS * width * sizeof *values), *norms = calloc(ROWS, sizeof *norms);
    double *centre = shape->sparse ? NULL : malloc(width * sizeof *centre);
    float *rounded = shape->rounded ? malloc(ROWS * width * sizeof *rounded) : NULL;
    int32_t *columns = shape->sparse ? malloc(ROWS * width * sizeof *columns) : NULL;
    int64_t *starts = shape->sparse ? calloc(ROWS + 1, sizeof *starts) : NULL;
    table->plain = calloc(ROWS * width, sizeof(double));
    table->matrix = (Matrix){.width = width * (shape->gap + 1), .values = values, .columns = columns,
                             .starts = starts, .centre = centre, .rounded = rounded, .norms = norms};

    for (Index k = 0; centre && k < width; k++) centre[k] = 5 * draw();
    for (Index row = 0, entry = 0; row < ROWS; row++) {
        /* Sparse tables have empty rows, full rows, common features and rare ones. */
        const int empty = row % 17 == 3, full = row % 23 == 5 && row < 200;
        for (Index k = 0; k < width; k++) {
            const double chance = empty ? 0 : full ? 1 : 3.0 / (k + 1);
            if (shape->sparse && fabs(draw()) >= chance && !(k == 0 && shape->offset)) continue;
            const double value = table->plain[row * width + k] = draw() / 3 + (k == 0) * shape->offset;
            norms[row] += value * value;
            if (rounded) rounded[entry] = value;
            if (columns) columns[entry] = k * (shape->gap + 1);
            values[entry] = centre ? value + centre[k] : value;
            if (centre) table->plain[entry] = values[entry] - centre[k];
            entry++;
        }
        if (starts) starts[row + 1] = entry;
    }

    for (Index c = 0; c < PACK_ROWS; c++) table->packed[c] = (c * 7 + 5) % ROWS;
    for (Index r = 0; r < LAST; r++) {
        table->streamed[r] = LAST - r;
        for (Index c = 0; c < PACK_ROWS; c++)
            table->pairs[r][c] =
                pair_of(table->plain + table->streamed[r] * width, table->plain + table->packed[c] * width, width);
    }
    return table;
}

static void free_table(Table *table)
{
    const Matrix *m = &table->matrix;
    const void *blocks[] = {m->values, m->columns, m->starts, m->centre, m->rounded, m->norms, table->plain, table};
    for (Index k = 0; k < LENGTH(blocks); k++) free((void *)blocks[k]);
}

/* ---- Kernel tiles ---- */

static const Kernel KERNELS[] = {
    {.kind = KERNEL_LINEAR},
    {.kind = KERNEL_POLY, .degree = 0, .gamma = 0.5, .coef0 = 1},
    {.kind = KERNEL_POLY, .degree = 2, .gamma = 0.5, .coef0 = -1},
    {.kind = KERNEL_POLY, .degree = 5, .gamma = 0.1, .coef0 = 0.5},
    {.kind = KERNEL_RBF, .gamma = 0.1},
    {.kind = KERNEL_RBF, .gamma = 40},
    {.kind = KERNEL_SIGMOID, .gamma = 0.5, .coef0 = -0.2},
    {.kind = KERNEL_SIGMOID, .gamma = 300, .coef0 = 0},
};

typedef struct {
    double value, error;
} Bounded;

static Bounded kernel_value(const Ops *ops, const Kernel *kernel, const Table *table, Index r, Index c)
{
    const Pair pair = table->pairs[r][c];
    const double epsilon = epsilon_of(ops), rounding = pair.terms * epsilon, gamma = kernel->gamma;
    const double inner = gamma * pair.dot + kernel->coef0, size = gamma * pair.size + fabs(kernel->coef0);
    if (kernel->kind == KERNEL_LINEAR) return (Bounded){pair.dot, rounding * pair.size};
    if (kernel->kind == KERNEL_SIGMOID) return (Bounded){tanh(inner), rounding * size + 8 * epsilon};
    if (kernel->kind == KERNEL_POLY)
        return (Bounded){pow(inner, kernel->degree), kernel->degree * rounding * pow(size, kernel->degree)};

    /* A far row's exponent must be as good as subtraction makes it. */
    const double own = table->matrix.norms[table->streamed[r]], other = table->matrix.norms[table->packed[c]];
    const double reach = gamma * own / log(2) > FAR_EXPONENT + 1 ? pair.distance : 2 * (own + other);
    const double value = exp(-gamma * pair.distance);
    return (Bounded){value, value * (rounding * gamma * reach + 8 * epsilon) + epsilon / 256};
}

static Bounded wanted[LAST][PACK_ROWS];

static void check_stored(const Ops *ops, const Pack *pack, const Table *table, int kind, int reversed, void *scratch)
{
    const Index count = pack->count, stride = count + 1;
    Index places[LAST];
    for (Index r = 0; r < LAST; r++) places[r] = reversed ? LAST - 1 - r : r;
    void *out = malloc(LAST * stride * ops->real_size), *columns[PACK_ROWS];
    for (Index k = 0; k < LAST * stride; k++) put(ops, out, k, UNTOUCHED);
    for (Index c = 0; c < count; c++) columns[c] = (char *)out + c * LAST * ops->real_size;
    const Sink sink = {.kind = kind, .out = kind == SINK_ROWS ? out : (void *)columns, .stride = stride,
                       .targets = reversed ? places : NULL};
    ops->tile(pack, &table->matrix, table->streamed, FIRST, LAST, &sink, scratch);
    for (Index r = 0; r < LAST; r++)
        for (Index c = 0; c < stride; c++) {
            const double found = get(ops, out, kind == SINK_ROWS ? r * stride + c : c * LAST + places[r]);
            const Bounded want = r >= FIRST && c < count ? wanted[r][c] : (Bounded){UNTOUCHED, 0};
            expect(kind == SINK_ROWS ? "tile to rows" : "tile to columns", found, want.value, want.error);
        }
    free(out);
}

static void check_summed(const Ops *ops, const Pack *pack, const Table *table, Index n_sums, void *scratch)
{
    const Index targets[SUMS] = {2, 0, 1}, count = pack->count, stride = count + PACK_PADDING;
    double out[LAST][SUMS];
    void *weights = random_reals(ops, n_sums * stride);
    for (Index c = count; n_sums == 1 && c < stride; c++) put(ops, weights, c, 0);
    for (Index k = 0; k < LAST * SUMS; k++) out[k / SUMS][k % SUMS] = UNTOUCHED;
    const Sink sink = {.kind = SINK_SUMS, .out = out, .stride = SUMS, .weights = weights, .weight_stride = stride,
                       .n_sums = n_sums, .targets = targets};
    ops->tile(pack, &table->matrix, table->streamed, FIRST, LAST, &sink, scratch);
    for (Index r = 0; r < LAST; r++)
        for (Index k = 0; k < SUMS; k++) {
            double sum = 0, error = 2 * UNTOUCHED * DBL_EPSILON;
            for (Index c = 0; r >= FIRST && k < n_sums && c < count; c++) {
                const double weight = get(ops, weights, k * stride + c);
                sum += weight * wanted[r][c].value;
                error += fabs(weight) * (wanted[r][c].error + 32 * epsilon_of(ops) * fabs(wanted[r][c].value));
            }
            expect("tile to sums", out[r][targets[k]], UNTOUCHED + sum, error);
        }
    free(weights);
}

static void check_tiles(const Level *level, const Ops *ops, const Shape *shape, const Table *table)
{
    const Index counts[] = {37, PACK_ROWS, 1, 150}; /* one pack is reused, growing and shrinking */
    void *scratch = malloc(SCRATCH_BYTES);
    Pack pack = {0};
    for (const Kernel *kernel = KERNELS; kernel < KERNELS + LENGTH(KERNELS); kernel++) {
        for (Index r = FIRST; r < LAST; r++)
            for (Index c = 0; c < PACK_ROWS; c++) wanted[r][c] = kernel_value(ops, kernel, table, r, c);
        for (Index k = 0; k < LENGTH(counts); k++) {
            snprintf(context, sizeof context, "%s, float%d, %s, kernel %td, %td packed", level->name,
                     8 * ops->real_size, shape->name, kernel - KERNELS, counts[k]);
            expect("pack", ops->pack(&pack, kernel, &table->matrix, table->packed, counts[k]), 0, 0);
            check_stored(ops, &pack, table, SINK_ROWS, 0, scratch);
            check_stored(ops, &pack, table, SINK_COLUMNS, k % 2, scratch);
            check_summed(ops, &pack, table, 1, scratch);
            check_summed(ops, &pack, table, SUMS, scratch);
        }
    }
    free(pack.memory[0]), free(pack.memory[1]), free(scratch);
}

/* ---- Cached columns, scans and float64 products ---- */

static void check_combine(const Ops *ops)
{
    enum { COLUMNS = 2 * COLUMN_BLOCK + 3, HEIGHT = 3 * PACK_PADDING + 11 };
    void *columns[COLUMNS];
    double weights[COLUMNS], out[HEIGHT];
    for (Index c = 0; c < COLUMNS; c++) columns[c] = random_reals(ops, HEIGHT), weights[c] = draw() / 3;
    for (Index r = 0; r < HEIGHT; r++) out[r] = UNTOUCHED;
    ops->combine(columns, weights, COLUMNS, FIRST, HEIGHT - 1, out);
    for (Index r = 0; r < HEIGHT; r++) {
        double sum = UNTOUCHED;
        for (Index c = 0; r >= FIRST && r < HEIGHT - 1 && c < COLUMNS; c++) sum += weights[c] * get(ops, columns[c], r);
        expect("combine", out[r], sum, 4 * COLUMNS * epsilon_of(ops));
    }
    for (Index c = 0; c < COLUMNS; c++) free(columns[c]);
}

static void check_scans(const Ops *ops, Index count)
{
    const double step_i = draw(), step_j = draw(), F_i = 3.5, half_i = 0.5, least_curvature = 0.125;
    const double rounding = 16 * epsilon_of(ops);
    void *F = random_reals(ops, count), *row_i = random_reals(ops, count), *row_j = random_reals(ops, count);
    void *closed = random_reals(ops, count), *halves = random_reals(ops, count);
    double updated[SCAN_LIMIT], gains[SCAN_LIMIT], top = -INFINITY, best = -INFINITY, widest = -INFINITY;
    for (Index k = 0; k < count; k++) {
        const int open = k == count / 2 || draw() > 0;
        put(ops, closed, k, open ? 0 : ops->closed);
        updated[k] = get(ops, F, k) - step_i * get(ops, row_i, k) - step_j * get(ops, row_j, k);
        const double curvature = 2 * (half_i + get(ops, halves, k) - get(ops, row_i, k));
        gains[k] = (F_i - updated[k]) / sqrt(fmax(curvature, least_curvature) / 2);
        if (open) top = fmax(top, updated[k]), best = fmax(best, gains[k]), widest = fmax(widest, F_i - updated[k]);
    }

    const Index i = ops->update_and_find_top(F, row_i, step_i, row_j, step_j, closed, count);
    for (Index k = 0; k < count; k++) expect("update", get(ops, F, k), updated[k], rounding);
    expect("top is open", get(ops, closed, i), 0, 0);
    expect("top", updated[i], top, SCAN_LIMIT * epsilon_of(ops) * fabs(top) + rounding);

    const Partner partner = ops->find_partner(F, F_i, row_i, halves, half_i, least_curvature, closed, count);
    expect("partner is open", get(ops, closed, partner.position), 0, 0);
    expect("partner", gains[partner.position], best, 0.07 * best);
    expect("partner's gain", partner.gain, gains[partner.position], 0.036 * gains[partner.position]);
    expect("partner's violation", partner.violation, widest, rounding);
    free(F), free(row_i), free(row_j), free(closed), free(halves);
}

static void check_products(const Level *level, const Shape *shape, const Table *table)
{
    double *w = random_reals(level->exact, shape->width), out[LAST];
    double *by_column = calloc(table->matrix.width, sizeof *by_column);
    for (Index k = 0; k < shape->width; k++) by_column[k * (shape->gap + 1)] = w[k];
    snprintf(context, sizeof context, "%s, %s", level->name, shape->name);
    for (Index r = 0; r < LAST; r++) out[r] = UNTOUCHED;
    level->project(&table->matrix, table->streamed, FIRST, LAST, by_column, out);
    for (Index r = 0; r < LAST; r++) {
        const double *x = table->plain + table->streamed[r] * shape->width;
        const Pair pair = pair_of(x, w, shape->width);
        const double error = DBL_EPSILON * (pair.terms * pair.size + UNTOUCHED);
        expect("project", out[r], UNTOUCHED + (r >= FIRST) * pair.dot, error);
        expect("dot", level->dot(x, w, shape->width), pair.dot, error);
    }
    free(w), free(by_column);
}

static void check_level(const Level *level, Table *const *tables)
{
    const long earlier = failures;
    const Ops *precisions[] = {level->single, level->exact};
    comparisons = 0;
    for (Index p = 0; p < LENGTH(precisions); p++) {
        const Ops *ops = precisions[p];
        snprintf(context, sizeof context, "%s, float%d", level->name, 8 * ops->real_size);
        expect("epsilon", ops->epsilon, epsilon_of(ops), 0);
        check_combine(ops);
        for (Index count = SCAN_PADDING; count <= SCAN_LIMIT; count += SCAN_PADDING) check_scans(ops, count);
        for (Index s = 0; s < LENGTH(SHAPES); s++) check_tiles(level, ops, SHAPES + s, tables[s]);
    }
    for (Index s = 0; s < LENGTH(SHAPES); s++) check_products(level, SHAPES + s, tables[s]);
    printf("%s: %ld comparisons, %ld failed\n", level->name, comparisons, failures - earlier);
}

int main(void)
{
    Table *tables[LENGTH(SHAPES)];
    for (Index s = 0; s < LENGTH(SHAPES); s++) tables[s] = make_table(SHAPES + s);
    for (int rank = 0; fastsmo_level(rank); rank++) check_level(fastsmo_level(rank), tables);
    check_level(&wide_shapes, tables);
    for (Index s = 0; s < LENGTH(SHAPES); s++) free_table(tables[s]);
    return failures != 0;
}
