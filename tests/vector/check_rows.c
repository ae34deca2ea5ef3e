/* The float64 passes over single rows. */
#include "check.h"

static void check_products(const InstructionSet *isa, const Sample *sample, Index row)
{
    const Index width = sample->shape->width, step = sample->shape->gap + 1;
    const double *x = sample->plain + row * width;
    const double weight = draw() / 3;
    double *w = random_reals(isa->float64, width), *narrowed = malloc(width * sizeof *narrowed);
    double *by_column = calloc(sample->matrix.width, sizeof *by_column);
    double dot = 0, size = 0;
    for (Index k = 0; k < width; k++) {
        by_column[k * step] = w[k], narrowed[k] = x[k];
        dot += x[k] * w[k], size += fabs(x[k] * w[k]);
    }
    const double error = sample->pairs[row][row].terms * DBL_EPSILON * size;
    expect("row_dot", isa->row_dot(&sample->matrix, row, by_column), dot, error);
    expect("dot", isa->dot(narrowed, w, width), dot, error);
    isa->add_row(&sample->matrix, row, weight, by_column);
    for (Index k = 0; k < width; k++)
        expect("add_row", by_column[k * step], w[k] + weight * x[k], 2 * DBL_EPSILON * (1 + fabs(narrowed[k])));
    free(w), free(narrowed), free(by_column);
}

static void check_summaries(const InstructionSet *isa, const Sample *sample, Index row)
{
    const Index width = sample->shape->width, columns = sample->matrix.width;
    const double *x = sample->plain + row * width;
    const double rounding = sample->pairs[row][row].terms * DBL_EPSILON, norm = sample->matrix.norms[row];
    double sum = 0, size = 0, squares = 0, spread = 0;
    for (Index k = 0; k < width; k++) sum += x[k], size += fabs(x[k]), squares += x[k] * x[k];
    const double mean = sum / columns;
    Index zeros = columns; /* added at once, or their roundings would pass those of the code under test */
    for (Index k = 0; k < width; k++)
        if (x[k] != 0) spread += (x[k] - mean) * (x[k] - mean), zeros--;
    double moments[2];
    isa->row_moments(&sample->matrix, row, moments);
    expect("row's sum", moments[0], sum, rounding * size);
    expect("row's spread", moments[1], spread + zeros * mean * mean, rounding * squares);
    expect("row_norm", isa->row_norm(&sample->matrix, row, sample->overlap), norm, rounding * norm);
}

static void check_rounding(const InstructionSet *isa, const Sample *sample, Index row)
{
    const Index width = sample->shape->width;
    float *out = malloc(width * sizeof *out);
    isa->round_row(&sample->matrix, row, out);
    for (Index k = 0; k < width; k++) {
        const double x = sample->plain[row * width + k];
        expect("round_row", out[k], x, FLT_EPSILON / 2 * fabs(x));
    }
    free(out);
}

void check_rows(const InstructionSet *isa, const Sample *sample)
{
    SET_CONTEXT("%s, %s, overlap %d", isa->name, sample->shape->name, sample->overlap);
    for (Index row = ROWS - 1; row >= 0; row -= 5) {
        check_products(isa, sample, row);
        check_summaries(isa, sample, row);
        if (sample->matrix.layout == LAYOUT_DENSE) check_rounding(isa, sample, row);
    }
}
