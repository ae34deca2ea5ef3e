/* The kernels in double-double, from the values as they are stored, with no centre: the certificate's last resort. */
#ifndef FASTSMO_EXTENDED_H
#define FASTSMO_EXTENDED_H

#include "double_double.h"
#include "scalar.h"

/* Quicker than dd_add, since `low` is left to grow. After n terms, the error is at most (n + 2)^2 u^2 times their
 * total size (Ogita, Rump and Oishi 2005), which is less than a rounding for each. */
static inline void accumulate(DoubleDouble *sum, DoubleDouble term)
{
    const DoubleDouble added = two_sum(sum->high, term.high);
    *sum = (DoubleDouble){added.high, sum->low + (added.low + term.low)};
}

/* part / (x + z). The remainder of a division would underflow for the smallest numbers. */
static inline DoubleDouble over_sum(DoubleDouble part, double x, double z)
{
    const double scale = x + z < 0x1p-900 ? 0x1p200 : 1;
    return x + z > 0 ? dd_divide(dd_scale(part, scale), two_sum(scale * x, scale * z)) : dd_of(0);
}

/* OVERLAP and DISTANCE, times a power of two. */

static inline DoubleDouble extended_overlap(int kind, double x, double z, double scale)
{
    if (kind == OVERLAP_PRODUCT) return two_product(scale * x, z);
    if (kind != OVERLAP_HARMONIC) return dd_of(scale * OVERLAP(kind, x, z));
    return dd_times(over_sum(dd_of(z), x, z), 2 * (scale * x));
}

static inline DoubleDouble extended_distance(int kind, double x, double z, double scale)
{
    const DoubleDouble gap = two_sum(x, -z), scaled = dd_scale(gap, scale);
    if (kind == OVERLAP_PRODUCT) {
        const DoubleDouble square = two_product(scaled.high, gap.high);
        return (DoubleDouble){square.high, square.low + 2 * (scaled.high * gap.low)};
    }
    return kind == OVERLAP_HARMONIC ? dd_multiply(scaled, over_sum(gap, x, z)) : dd_abs(scaled);
}

/* factor times the sum of two rows' overlaps or distances.
 * A large factor's power of two goes into each term, or terms that it makes matter could underflow first. */
static inline DoubleDouble sum_features(int kind, int distances, double factor, const Matrix *matrix, Index i, Index j)
{
    const double scale = factor > 1 ? (DoubleBits){.bits = (DoubleBits){factor}.bits >> 52 << 52}.value : 1;
    DoubleDouble sum = dd_of(0);
    FOR_FEATURES(matrix, i, matrix, j,
                 accumulate(&sum, distances ? extended_distance(kind, x, z, scale) : extended_overlap(kind, x, z, scale)))
    return dd_times(two_sum(sum.high, sum.low), factor / scale);
}

static inline DoubleDouble extended_value(const Kernel *kernel, const Matrix *matrix, Index i, Index j)
{
    const int kind = kernel->overlap, link = kernel->link;
    if (link == LINK_DECAY) return dd_decay(sum_features(kind, 1, kernel->gamma, matrix, i, j));

    const double factor = link == LINK_POWER || link == LINK_TANH ? kernel->gamma : 1;
    DoubleDouble s = sum_features(kind, 0, factor, matrix, i, j), power = dd_of(1);
    if (link == LINK_RATIO || link == LINK_COSINE) {
        if (s.high == 0) return s;
        const DoubleDouble a = sum_features(kind, 0, 1, matrix, i, i), b = sum_features(kind, 0, 1, matrix, j, j);
        return dd_divide(s, link == LINK_RATIO ? dd_subtract(dd_add(a, b), s) : dd_multiply(dd_sqrt(a), dd_sqrt(b)));
    }
    s = dd_add(s, dd_of(kernel->coef0));
    if (link != LINK_POWER) return link == LINK_TANH ? dd_tanh(s) : s;
    for (int degree = kernel->degree; degree; degree >>= 1, s = dd_multiply(s, s))
        if (degree & 1) power = dd_multiply(power, s);
    return power;
}

#endif
