/* Random matrices in each layout, and their overlaps from the definitions. */
#include "check.h"

static double overlap_of(int kind, double x, double z)
{
    if (kind == OVERLAP_PRODUCT) return x * z;
    if (kind == OVERLAP_MINIMUM) return x < z ? x : z;
    if (kind == OVERLAP_SHARED) return x * z > 0 ? fmin(fabs(x), fabs(z)) : 0;
    return 2 * x * z / (x + z);
}

static double distance_of(int kind, double x, double z)
{
    if (kind == OVERLAP_PRODUCT) return (x - z) * (x - z);
    return kind == OVERLAP_HARMONIC ? (x - z) * (x - z) / (x + z) : fabs(x - z);
}

static void find_pairs(Sample *sample)
{
    const Index width = sample->shape->width;
    char *present = malloc(ROWS * (unsigned)width); /* so that zeros are passed over */
    for (Index k = 0; k < ROWS * width; k++) present[k] = sample->plain[k] != 0;
    for (Index i = 0; i < ROWS; i++)
        for (Index j = 0; j <= i; j++) {
            Pair pair = {.terms = 8};
            for (Index k = 0; k < width; k++) {
                if (!present[i * width + k] && !present[j * width + k]) continue;
                const double x = sample->plain[i * width + k], z = sample->plain[j * width + k];
                const double overlap = overlap_of(sample->overlap, x, z);
                pair.overlap += overlap, pair.distance += distance_of(sample->overlap, x, z);
                pair.size += fabs((double)overlap), pair.terms++;
            }
            sample->pairs[i][j] = sample->pairs[j][i] = pair;
        }
    free(present);
}

static void allocate_values(Matrix *matrix, int options, Index count)
{
    if (options & SINGLES) matrix->singles = calloc(count, sizeof(float));
    else matrix->doubles = calloc(count, sizeof(double));
}

/* Returns the value as it is stored. */
static double store(Matrix *matrix, Index entry, double value)
{
    if (matrix->singles) return ((float *)matrix->singles)[entry] = value;
    return ((double *)matrix->doubles)[entry] = value;
}

static void draw_features(Sample *sample)
{
    const Shape *shape = sample->shape;
    const Index width = shape->width;
    const int any_sign = sample->overlap == OVERLAP_PRODUCT || sample->overlap == OVERLAP_SHARED;
    for (Index row = 0; row < ROWS; row++)
        for (Index k = 0; k < width; k++) {
            /* There are empty rows and zeros. Sparse matrices also have full rows, common features and rare ones. */
            const double chance = row % 17 == 3 ? 0 : row % 23 == 5 ? 1 : shape->layout == LAYOUT_SPARSE ? 3.0 / (k + 1) : 0.9;
            const double value = fabs(draw()) < chance ? draw() / 3 : 0;
            sample->plain[row * width + k] = (any_sign ? value : fabs(value)) + (k == 0) * shape->offset;
        }
}

static void store_dense(Sample *sample)
{
    const Index width = sample->shape->width, stride = width + 3, size = (ROWS - 1) * stride + width;
    const int options = sample->shape->options;
    const int centred = options & CENTRED && (sample->overlap == OVERLAP_PRODUCT || sample->overlap == OVERLAP_SHARED);
    double *centre = centred ? malloc(width * sizeof *centre) : NULL;
    float *rounded = options & ROUNDED ? malloc(size * sizeof *rounded) : NULL;
    sample->matrix = (Matrix){.layout = LAYOUT_DENSE, .width = width, .stride = stride, .centre = centre, .rounded = rounded};
    allocate_values(&sample->matrix, options, size);
    for (Index k = 0; k < width; k++) {
        const double shift = centre ? centre[k] = 5 * draw() : 0;
        for (Index row = 0; row < ROWS; row++) {
            double *plain = sample->plain + row * width + k;
            *plain = store(&sample->matrix, row * stride + k, *plain + shift) - shift;
            if (rounded) rounded[row * stride + k] = *plain;
        }
    }
}

static void store_sparse(Sample *sample)
{
    const Index width = sample->shape->width, step = sample->shape->gap + 1;
    Index entries = 0;
    for (Index k = 0; k < ROWS * width; k++) entries += sample->plain[k] != 0;
    int32_t *columns = malloc(entries * sizeof *columns);
    int64_t *starts = calloc(ROWS + 1, sizeof *starts);
    sample->matrix = (Matrix){.layout = LAYOUT_SPARSE, .width = width * step, .columns = columns, .starts = starts};
    allocate_values(&sample->matrix, sample->shape->options, entries);
    for (Index k = 0, entry = 0; k < ROWS * width; k++) {
        if (sample->plain[k] != 0) {
            sample->plain[k] = store(&sample->matrix, entry, sample->plain[k]);
            columns[entry++] = k % width * step;
        }
        starts[k / width + 1] = entry;
    }
}

/* The stored overlaps, rounding and all, become the true ones. */
static void store_table(Sample *sample)
{
    const Index stride = ROWS + 2;
    Index *places = sample->shape->options & SHUFFLED ? malloc(ROWS * sizeof *places) : NULL;
    for (Index row = 0; places && row < ROWS; row++) places[row] = (row * 11 + 4) % ROWS;
    sample->matrix = (Matrix){.layout = LAYOUT_TABLE, .width = ROWS, .stride = stride, .places = places};
    allocate_values(&sample->matrix, sample->shape->options, (ROWS - 1) * stride + ROWS);
    for (Index i = 0; i < ROWS; i++)
        for (Index j = 0; j < ROWS; j++) {
            const Index entry = places ? places[i] * stride + places[j] : i * stride + j;
            sample->pairs[i][j].overlap = store(&sample->matrix, entry, sample->pairs[i][j].overlap);
        }
    for (Index i = 0; i < ROWS; i++)
        for (Index j = 0; j < ROWS; j++)
            sample->pairs[i][j].distance =
                sample->pairs[i][i].overlap + sample->pairs[j][j].overlap - 2 * sample->pairs[i][j].overlap;
}

Sample *make_sample(const Shape *shape, int overlap)
{
    Sample *sample = malloc(sizeof *sample);
    sample->shape = shape, sample->overlap = overlap;
    sample->plain = malloc(ROWS * shape->width * sizeof *sample->plain);
    draw_features(sample);
    if (shape->layout == LAYOUT_DENSE) store_dense(sample);
    if (shape->layout == LAYOUT_SPARSE) store_sparse(sample);
    find_pairs(sample);
    if (shape->layout == LAYOUT_TABLE) store_table(sample);

    double *norms = malloc(ROWS * sizeof *norms);
    for (Index row = 0; row < ROWS; row++) norms[row] = sample->pairs[row][row].overlap;
    sample->matrix.norms = norms;
    return sample;
}

void free_sample(Sample *sample)
{
    const Matrix *m = &sample->matrix;
    const void *blocks[] = {m->singles, m->doubles, m->columns, m->starts,     m->centre,
                            m->rounded, m->places,  m->norms,   sample->plain, sample};
    for (Index k = 0; k < LENGTH(blocks); k++) free((void *)blocks[k]);
}
