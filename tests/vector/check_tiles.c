/* Kernel values: every link of a sample's overlap, through every sink. */
#include "check.h"
#include "scalar.h"

enum { FIRST = 2, LAST = FIRST + STREAM_ROWS + 7 }; /* the streamed rows */
enum { FEW = 37 };                                  /* packed rows */

static const Kernel LINKS[] = {
    {.link = LINK_IDENTITY},
    {.link = LINK_IDENTITY, .coef0 = 1.5},
    {.link = LINK_POWER, .degree = 0, .gamma = 0.5, .coef0 = 1},
    {.link = LINK_POWER, .degree = 2, .gamma = 0.5, .coef0 = -1},
    {.link = LINK_POWER, .degree = 5, .gamma = 0.1, .coef0 = 0.5},
    {.link = LINK_DECAY, .gamma = 0.1},
    {.link = LINK_DECAY, .gamma = 40},
    {.link = LINK_TANH, .gamma = 0.5, .coef0 = -0.2},
    {.link = LINK_TANH, .gamma = 300},
    {.link = LINK_RATIO},
    {.link = LINK_COSINE},
};

static Index streamed[LAST], packed[PACK_ROWS];
static double truths[LAST][ROWS];
static double values[LAST][ROWS], errors[LAST][ROWS];

static double true_value(const Kernel *kernel, const Sample *sample, Index i, Index j)
{
    const double s = sample->pairs[i][j].overlap, a = sample->pairs[i][i].overlap, b = sample->pairs[j][j].overlap;
    double power = 1;
    switch (kernel->link) {
    case LINK_IDENTITY: return s + kernel->coef0;
    case LINK_TANH: return tanh(kernel->gamma * s + kernel->coef0);
    case LINK_DECAY: return exp(-kernel->gamma * sample->pairs[i][j].distance);
    case LINK_RATIO: return a + b == 0 ? 0 : s / (a + b - s);
    case LINK_COSINE: return a * b == 0 ? 0 : s / sqrt(a * b);
    case LINK_POWER:
        for (int k = 0; k < kernel->degree; k++) power *= kernel->gamma * s + kernel->coef0;
        return power;
    }
    return NAN;
}

static double allowed_error(double epsilon, const Kernel *kernel, const Sample *sample, Index i, Index j, double value)
{
    const Pair *pair = &sample->pairs[i][j];
    const double rounding = pair->terms * epsilon, gamma = kernel->gamma, size = gamma * pair->size + fabs(kernel->coef0);
    const double a = sample->matrix.norms[i], b = sample->matrix.norms[j];
    switch (kernel->link) {
    case LINK_IDENTITY: return rounding * (pair->size + kernel->coef0);
    case LINK_TANH: return rounding * size + 8 * epsilon;
    case LINK_POWER: return kernel->degree * rounding * pow(size, kernel->degree);
    case LINK_RATIO: return a + b == 0 ? 0 : 4 * rounding * pair->size / (a + b);
    case LINK_COSINE: return a * b == 0 ? 0 : rounding * pair->size / sqrt(a * b);
    }
    /* A far row's exponent must be as good as subtraction makes it. */
    const double reach = gamma * a / log(2) > FAR_EXPONENT + 1 ? (double)pair->distance : 2 * (a + b);
    return value * (rounding * gamma * reach + 8 * epsilon) + epsilon / 256;
}

static void check_stored(const Ops *ops, const Pack *pack, const Kernel *kernel, const Matrix *matrix, int kind,
                         int with_slots, int with_places, void *scratch)
{
    const int by_columns = kind == SINK_COLUMNS;
    const Index count = pack->count, lines = by_columns ? count : LAST, stride = (by_columns ? LAST : count) + 1;
    Index slots[PACK_ROWS], places[LAST + 1];
    for (Index k = 0; k < lines; k++) slots[k] = with_slots ? lines - 1 - k : k;
    for (Index r = 0; r <= LAST; r++) places[r] = with_places ? LAST - r : r;
    void *out = malloc(lines * stride * ops->real_size);
    for (Index k = 0; k < lines * stride; k++) put(ops, out, k, UNTOUCHED);
    const Sink sink = {kind, out, stride, with_slots ? slots : NULL, with_places ? places : NULL};
    ops->tile(pack, kernel, matrix, streamed, FIRST, LAST, &sink, scratch);

    const char *what = by_columns ? "tile to columns" : kind == SINK_ADD ? "tile added to rows" : "tile to rows";
    const double kept = kind == SINK_ADD ? UNTOUCHED : 0;
    for (Index r = 0; r < LAST + by_columns; r++)
        for (Index c = 0; c < count + !by_columns; c++) {
            const double found = get(ops, out, by_columns ? slots[c] * stride + places[r] : slots[r] * stride + c);
            if (r < FIRST || r == LAST || c == count) expect(what, found, UNTOUCHED, 0);
            else expect(what, found, kept + values[r][packed[c]], errors[r][packed[c]] + kept * epsilon_of(ops));
        }
    free(out);
}

static void check_summed(const Ops *ops, const Pack *pack, const Kernel *kernel, const Matrix *matrix, int kind,
                         void *scratch)
{
    double out[LAST], row_weights[LAST], pack_sums[PACK_ROWS];
    void *weights = random_reals(ops, pack->padded);
    for (Index c = pack->count; c < pack->padded; c++) put(ops, weights, c, 0);
    for (Index r = 0; r < LAST; r++) out[r] = UNTOUCHED, row_weights[r] = r % 5 - 1.5;
    for (Index c = 0; c < pack->padded; c++) pack_sums[c] = UNTOUCHED;
    const Sink sink = {.kind = kind, .out = out, .weights = weights, .row_weights = row_weights, .pack_sums = pack_sums};
    ops->tile(pack, kernel, matrix, streamed, FIRST, LAST, &sink, scratch);
    for (Index c = 0; c < pack->count; c++) {
        double sum = 0, error = LAST * UNTOUCHED * DBL_EPSILON;
        for (Index r = FIRST; kind == SINK_MUTUAL && r < LAST; r++) {
            sum += row_weights[r] * values[r][packed[c]];
            error += fabs(row_weights[r]) * (errors[r][packed[c]] + 32 * epsilon_of(ops) * fabs(values[r][packed[c]]));
        }
        expect("tile to the pack's sums", pack_sums[c], UNTOUCHED + sum, error);
    }
    for (Index r = 0; r < LAST; r++) {
        double sum = 0, error = 2 * UNTOUCHED * DBL_EPSILON;
        for (Index c = 0; r >= FIRST && c < pack->count; c++) {
            const double weight = get(ops, weights, c), value = values[r][packed[c]];
            sum += weight * value;
            error += fabs(weight) * (errors[r][packed[c]] + 32 * epsilon_of(ops) * fabs(value));
        }
        expect("tile to sums", out[r], UNTOUCHED + sum, error);
    }
    free(weights);
}

static void check_packs(const char *isa, const Ops *ops, const Kernel *kernel, const Sample *sample, Index most)
{
    const Index counts[] = {FEW, PACK_ROWS, 1, 150}; /* one pack is reused, growing and shrinking */
    const Matrix *matrix = &sample->matrix;
    Kernel at_packing = *kernel; /* a pack must serve any numbers */
    at_packing.gamma = 3, at_packing.coef0 = 2, at_packing.degree = 1;
    void *scratch = malloc(SCRATCH_BYTES);
    Pack pack = {0};
    for (Index k = 0; k < LENGTH(counts); k++) {
        if (counts[k] > most) continue;
        SET_CONTEXT("%s, float%d, %s, overlap %d, link %d, gamma %g, %td packed", isa, 8 * ops->real_size,
                    sample->shape->name, kernel->overlap, kernel->link, kernel->gamma, counts[k]);
        const int turn = k + kernel->overlap; /* so that each count meets each form of sink */
        expect("pack", ops->pack(&pack, &at_packing, matrix, packed, counts[k]), 0, 0);
        expect("padding", pack.padded, counts[k] + (PACK_PADDING - 1) / 2.0, (PACK_PADDING - 1) / 2.0);
        check_stored(ops, &pack, kernel, matrix, turn & 2 ? SINK_ADD : SINK_ROWS, turn & 1, 0, scratch);
        check_stored(ops, &pack, kernel, matrix, SINK_COLUMNS, turn & 1, turn & 2, scratch);
        check_summed(ops, &pack, kernel, matrix, SINK_SUMS, scratch);
        check_summed(ops, &pack, kernel, matrix, SINK_MUTUAL, scratch);
    }
    free(pack.memory[0]), free(pack.memory[1]), free(scratch);
}

void check_tiles(const InstructionSet *const *isas, const Sample *sample, int quick)
{
    static Index turn;
    const Index step = sample->matrix.layout == LAYOUT_TABLE ? 1 : 7; /* a table has a fast path for a run of rows */
    for (Index c = 0; c < PACK_ROWS; c++) packed[c] = (c * step + 5) % ROWS;
    for (Index r = 0; r < LAST; r++) streamed[r] = LAST - r;

    turn = (turn + 1) % LENGTH(LINKS);

    for (Index k = 0; k < LENGTH(LINKS); k++) {
        const Index most = quick && k != turn ? FEW : PACK_ROWS, distinct = most < ROWS ? most : ROWS;
        Kernel kernel = LINKS[k];
        kernel.overlap = sample->overlap;
        for (Index r = FIRST; r < LAST; r++)
            for (const Index *j = packed; j < packed + distinct; j++)
                values[r][*j] = truths[r][*j] = true_value(&kernel, sample, streamed[r], *j);

        for (int in_float64 = 0; in_float64 < 2; in_float64++) {
            const double epsilon = in_float64 ? DBL_EPSILON : FLT_EPSILON;
            for (Index r = FIRST; r < LAST; r++)
                for (const Index *j = packed; j < packed + distinct; j++)
                    errors[r][*j] = allowed_error(epsilon, &kernel, sample, streamed[r], *j, values[r][*j]);
            for (const InstructionSet *const *isa = isas; *isa; isa++)
                check_packs((*isa)->name, in_float64 ? (*isa)->float64 : (*isa)->float32, &kernel, sample, most);
        }
    }
}
