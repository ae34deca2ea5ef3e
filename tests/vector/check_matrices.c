/* Work on stored kernel values. */
#include "check.h"

static void check_combine(const Ops *ops)
{
    enum { COLUMNS = 2 * COLUMN_BLOCK + 3, FIRST = 2, HEIGHT = 3 * PACK_PADDING + 29 };
    void *reals = random_reals(ops, COLUMNS * HEIGHT);
    Index slots[COLUMNS];
    double weights[COLUMNS], out[HEIGHT];
    for (Index c = 0; c < COLUMNS; c++) slots[c] = c * 3 % COLUMNS, weights[c] = draw() / 3;
    for (Index r = 0; r < HEIGHT; r++) out[r] = UNTOUCHED;
    ops->combine(reals, HEIGHT, slots, weights, COLUMNS, FIRST, HEIGHT - 1, out);
    for (Index r = 0; r < HEIGHT; r++) {
        double sum = UNTOUCHED;
        for (Index c = 0; r >= FIRST && r < HEIGHT - 1 && c < COLUMNS; c++)
            sum += weights[c] * get(ops, reals, slots[c] * HEIGHT + r);
        expect("combine", out[r], sum, COLUMNS * epsilon_of(ops));
    }
    free(reals);
}

static void check_transpose(const Ops *ops, Index rows, Index columns)
{
    const Index from_stride = columns + 2, to_stride = rows + 1;
    void *from = random_reals(ops, (rows - 1) * from_stride + columns), *to = malloc(columns * to_stride * ops->real_size);
    for (Index k = 0; k < columns * to_stride; k++) put(ops, to, k, UNTOUCHED);
    ops->transpose(from, from_stride, rows, columns, to, to_stride);
    for (Index c = 0; c < columns; c++)
        for (Index r = 0; r <= rows; r++)
            expect("transpose", get(ops, to, c * to_stride + r), r < rows ? get(ops, from, r * from_stride + c) : UNTOUCHED, 0);
    free(from), free(to);
}

/* Plants one value at each place of a symmetric matrix in turn. */
static void check_mirrored(const Ops *ops, double planted)
{
    enum { SIZE = 60, TOP = 1, BOTTOM = 20, LEFT = 22, RIGHT = SIZE - 1 };
    void *reals = malloc(SIZE * SIZE * ops->real_size);
    for (Index k = 0; k < SIZE * SIZE; k++) put(ops, reals, k, 0.5);
    for (Index r = 0; r < SIZE; r++)
        for (Index c = 0; c < SIZE; c++) {
            const Index low = r < c ? r : c, high = r + c - low;
            const int seen = TOP <= low && low < BOTTOM && LEFT <= high && high < RIGHT;
            double found[2] = {0.25, 0.125};
            put(ops, reals, r * SIZE + c, planted);
            ops->compare_mirrored(reals, SIZE, TOP, BOTTOM, LEFT, RIGHT, found);
            put(ops, reals, r * SIZE + c, 0.5);
            expect("largest entry", found[0], !seen ? 0.5 : isfinite(planted) ? fabs(planted) : INFINITY, 0);
            if (isfinite(planted)) expect("asymmetry", found[1], seen ? fabs(planted - 0.5) : 0.125, 0);
        }
    free(reals);
}

void check_matrices(const Ops *ops)
{
    const Index sizes[] = {1, 3, 16, 37, 150};
    const double planted[] = {-3, NAN, -INFINITY};
    check_combine(ops);
    for (Index r = 0; r < LENGTH(sizes); r++)
        for (Index c = 0; c < LENGTH(sizes); c++) check_transpose(ops, sizes[r], sizes[c]);
    for (Index k = 0; k < LENGTH(planted); k++) check_mirrored(ops, planted[k]);
}
