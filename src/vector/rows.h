/* Passes over single rows and vectors, in float64. Float32 rows give the same bits as their float64 copies. */

typedef float narrow __attribute__((vector_size(VECTOR_BYTES / 2), aligned(4), may_alias));

#ifndef WIDEN
#define WIDEN(values) __builtin_convertvector(values, vec)
#endif

/* A dense row, with constants that say how to read it. */
typedef struct {
    const Matrix *matrix;
    Index start;
    int single, centred;
} Row;

#define BY_STORAGE(function, matrix, row, ...)                                                   \
    (matrix->singles ? matrix->centre ? function((Row){matrix, row * matrix->stride, 1, 1}, __VA_ARGS__)  \
                                      : function((Row){matrix, row * matrix->stride, 1, 0}, __VA_ARGS__)  \
     : matrix->centre ? function((Row){matrix, row * matrix->stride, 0, 1}, __VA_ARGS__)                  \
                      : function((Row){matrix, row * matrix->stride, 0, 0}, __VA_ARGS__))

INLINE vec features_at(const Row row, Index k)
{
    const vec x = row.single ? (vec)WIDEN(*(const narrow *)(row.matrix->singles + row.start + k))
                             : load(row.matrix->doubles + row.start + k);
    return row.centred ? x - load(row.matrix->centre + k) : x;
}

INLINE double feature_at(const Row row, Index k)
{
    const double x = row.single ? row.matrix->singles[row.start + k] : row.matrix->doubles[row.start + k];
    return row.centred ? x - row.matrix->centre[k] : x;
}

enum { TIMES_W, SQUARED_FROM, SIZE_FROM, PLAIN };

INLINE vec term_at(const Row row, const int term, const double *w, double from, Index k)
{
    const vec x = features_at(row, k);
    if (term == TIMES_W) return x * load(w + k);
    return term == SQUARED_FROM ? (x - from) * (x - from) : term == PLAIN ? x : size_float64(x - from);
}

/* The sum over a row of x * w, (x - from)^2, |x - from| or x. */
INLINE double reduce(const Row row, const int term, const double *w, double from)
{
    const Index width = row.matrix->width;
    vec sums[GROUP] = {{0}};
    double tail = 0;
    Index k = 0;
    for (; k + GROUP * LANES <= width; k += GROUP * LANES)
        UNROLLED (int v = 0; v < GROUP; v++) sums[v] += term_at(row, term, w, from, k + v * LANES);
    for (; k + LANES <= width; k += LANES) sums[0] += term_at(row, term, w, from, k);
    for (; k < width; k++) {
        const double x = feature_at(row, k);
        if (term == TIMES_W) tail = MULTIPLY_ADD(x, w[k], tail);
        else if (term == SQUARED_FROM) tail = MULTIPLY_ADD(x - from, x - from, tail);
        else tail += term == PLAIN ? x : fabs(x - from);
    }
    return width < LANES ? tail : lane_sum_float64((sums[0] + sums[1]) + (sums[2] + sums[3])) + tail;
}

static double dot(const double *a, const double *b, Index count)
{
    return reduce((Row){&(const Matrix){.width = count, .doubles = a}, 0, 0, 0}, TIMES_W, b, 0);
}

#define SPARSE_DOT(values)                                                                       \
    for (; e + 4 <= end; e += 4)                                                                 \
        UNROLLED (int k = 0; k < 4; k++) sums[k] = MULTIPLY_ADD(values[e + k], w[matrix->columns[e + k]], sums[k]); \
    for (; e < end; e++) sums[0] = MULTIPLY_ADD(values[e], w[matrix->columns[e]], sums[0]);

static double row_dot(const Matrix *matrix, Index row, const double *w)
{
    if (matrix->layout == LAYOUT_DENSE) return BY_STORAGE(reduce, matrix, row, TIMES_W, w, 0);
    double sums[4] = {0};
    int64_t e = matrix->starts[row], end = matrix->starts[row + 1];
    if (matrix->doubles) { SPARSE_DOT(matrix->doubles) } else { SPARSE_DOT(matrix->singles) }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

INLINE int add_dense_row(const Row row, double weight, double *restrict w)
{
    const Index width = row.matrix->width;
    Index k = 0;
    for (; k + LANES <= width; k += LANES) store(w + k, load(w + k) + weight * features_at(row, k));
    for (; k < width; k++) w[k] += weight * feature_at(row, k);
    return 0;
}

static void add_row(const Matrix *matrix, Index row, double weight, double *restrict w)
{
    if (matrix->layout == LAYOUT_DENSE) {
        BY_STORAGE(add_dense_row, matrix, row, weight, w);
        return;
    }
    int64_t e = matrix->starts[row], end = matrix->starts[row + 1];
    if (matrix->doubles) for (; e < end; e++) w[matrix->columns[e]] += weight * matrix->doubles[e];
    else for (; e < end; e++) w[matrix->columns[e]] += weight * matrix->singles[e];
}

/* A sparse row's entries, as a dense row of their own. */
INLINE Matrix entries_of(const Matrix *matrix, Index row)
{
    const int64_t first = matrix->starts[row];
    return (Matrix){.width = matrix->starts[row + 1] - first, .singles = matrix->singles ? matrix->singles + first : NULL,
                    .doubles = matrix->doubles ? matrix->doubles + first : NULL};
}

static void row_moments(const Matrix *matrix, Index row, double *moments)
{
    const Index width = matrix->width;
    Matrix entries;
    if (matrix->layout == LAYOUT_SPARSE) entries = entries_of(matrix, row), matrix = &entries;
    const double mean = (moments[0] = BY_STORAGE(reduce, matrix, row, PLAIN, NULL, 0)) / width;
    moments[1] = BY_STORAGE(reduce, matrix, row, SQUARED_FROM, NULL, mean) + (width - matrix->width) * mean * mean;
}

static double row_norm(const Matrix *matrix, Index row, int overlap)
{
    Matrix entries;
    if (matrix->layout == LAYOUT_SPARSE) entries = entries_of(matrix, row), matrix = &entries;
    if (overlap == OVERLAP_PRODUCT) return BY_STORAGE(reduce, matrix, row, SQUARED_FROM, NULL, 0);
    return BY_STORAGE(reduce, matrix, row, SIZE_FROM, NULL, 0); /* each other overlap of x with itself is |x| */
}

static void round_row(const Matrix *matrix, Index row, float *out) { convert_float32(matrix, row, 0, matrix->width, out); }

INLINE void lead(Leaders leaders, Index k, vec scores, bits places, bits taken)
{
    const bits old_scores = (bits)load(leaders.scores + k), old_places = (bits)load((double *)leaders.places + k);
    store(leaders.scores + k, (vec)((taken & (bits)scores) | (~taken & old_scores)));
    store((double *)leaders.places + k, (vec)((taken & places) | (~taken & old_places)));
}

static void deal(const double *limits, const double *sums, double sign, Index first, Index count, double enough,
                 Leaders worst, Leaders offers)
{
    bits places = lane_numbers_float64() + (word)first;
    Index k = 0;
    for (; k + LANES <= count; k += LANES, places += LANES) {
        const vec scores = load(limits + first + k) + sign * load(sums + first + k), offered = load(offers.scores + k);
        lead(worst, k, scores, places, (bits)(scores > load(worst.scores + k)));
        lead(offers, k, scores, places, (bits)(scores > offered) & (bits)(offered < enough));
    }
    for (; k < count; k++) {
        const double score = limits[first + k] + sign * sums[first + k];
        if (score > worst.scores[k]) worst.scores[k] = score, worst.places[k] = first + k;
        if (score > offers.scores[k] && offers.scores[k] < enough) offers.scores[k] = score, offers.places[k] = first + k;
    }
}
