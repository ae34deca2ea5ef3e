/* A Cholesky factor in panels, and solving with it. */
#include "check.h"

enum { W = FACTOR_WIDTH, PANELS = 4, SIZE = PANELS * W };

static void *at(const Ops *ops, void *reals, Index k) { return (char *)reals + k * ops->real_size; }

static double factor_entry(const Ops *ops, void *const *panels, Index r, Index c)
{
    const double held = get(ops, panels[c / W], r * W + c % W);
    return r == c ? 1 / held : held;
}

static void check_solve(const Ops *ops, void *const *panels, double A[SIZE][SIZE], double rounding)
{
    void *x = random_reals(ops, SIZE);
    double given[SIZE];
    for (Index k = 0; k < SIZE; k++) given[k] = get(ops, x, k);
    for (Index p = 0; p < PANELS; p++) {
        ops->subtract_down(panels[p], x, 0, p * W, at(ops, x, p * W));
        ops->substitute(at(ops, panels[p], p * W * W), 0, at(ops, x, p * W));
    }
    for (Index p = PANELS - 1; p >= 0; p--) {
        ops->substitute(at(ops, panels[p], p * W * W), 1, at(ops, x, p * W));
        ops->subtract_across(panels[p], at(ops, x, p * W), 0, p * W, x);
    }
    for (Index r = 0; r < SIZE; r++) {
        double product = 0;
        for (Index c = 0; c < SIZE; c++) product += A[r][c] * get(ops, x, c);
        expect("solve", product, given[r], rounding);
    }
    free(x);
}

void check_cholesky(const Ops *ops)
{
    static double A[SIZE][SIZE];
    const double diagonal = 32, rounding = SIZE * epsilon_of(ops); /* the rest has a norm of about 16 */
    void *panels[PANELS];
    for (Index r = 0; r < SIZE; r++)
        for (Index c = r; c < SIZE; c++) A[r][c] = A[c][r] = r == c ? diagonal : draw();
    for (Index p = 0; p < PANELS; p++) {
        panels[p] = random_reals(ops, (p + 2) * W * W);
        for (Index k = 0; k < (p + 1) * W * W; k++) put(ops, panels[p], k, A[k / W][p * W + k % W]);
        for (Index left = 0; left <= p; left++) expect("definite", ops->eliminate(panels[left], panels[p], left * W), 0, 0);
    }
    for (Index r = 0; r < SIZE; r++)
        for (Index c = r; c < SIZE; c++) {
            double product = 0;
            for (Index k = 0; k <= r; k++) product += factor_entry(ops, panels, k, r) * factor_entry(ops, panels, k, c);
            expect("factor", product, A[r][c], diagonal * rounding);
        }
    check_solve(ops, panels, A, rounding);

    for (Index k = 0; k < W * W; k++) put(ops, panels[0], k, k == W * W - 1 ? 0 : A[k / W][k % W]);
    expect("indefinite", ops->eliminate(panels[0], panels[0], 0), -1, 0);
    for (Index p = 0; p < PANELS; p++) free(panels[p]);
}
