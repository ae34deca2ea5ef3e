/* Numbers held as the sum of two doubles (Dekker 1971), for sums that float64 cannot bound tightly enough.
 *
 * They need only IEEE doubles that round to nearest, so they are the same on every platform. Below, u is 2^-53.
 * Compile with -ffp-contract=off: a product that is fused into a sum breaks the exact steps.
 */
#ifndef FASTSMO_DOUBLE_DOUBLE_H
#define FASTSMO_DOUBLE_DOUBLE_H

#include <float.h>
#include <math.h>
#include <stdint.h>

#if FLT_EVAL_METHOD == 1 || FLT_EVAL_METHOD == 2 || defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
#error "The certificate needs each operation rounded to a double: build for a 64-bit CPU, without -ffast-math."
#endif

/* What the error bounds take for two roundings. dd_decay errs by under a quarter of it, and any other operation by
 * under 2^-100. So a sum of up to 2^30 terms errs by less than one such rounding of the terms' total size. */
#define EXTENDED_EPSILON 0x1p-70

/* `high` is the value, rounded to a double. */
typedef struct {
    double high, low;
} DoubleDouble;

typedef union {
    double value;
    uint64_t bits;
} DoubleBits;

static inline DoubleDouble dd_of(double a) { return (DoubleDouble){a, 0}; }

static inline DoubleDouble dd_negate(DoubleDouble a) { return (DoubleDouble){-a.high, -a.low}; }

static inline DoubleDouble dd_abs(DoubleDouble a) { return (DoubleDouble){fabs(a.high), copysign(1, a.high) * a.low}; }

/* Exact, for a power of two. */
static inline DoubleDouble dd_scale(DoubleDouble a, double power) { return (DoubleDouble){power * a.high, power * a.low}; }

/* a + b, exactly (Knuth). */
static inline DoubleDouble two_sum(double a, double b)
{
    const double sum = a + b, back = sum - a;
    return (DoubleDouble){sum, (a - (sum - back)) + (b - back)};
}

/* The same if |a| >= |b|. Otherwise it errs by at most u |b|. */
static inline DoubleDouble fast_two_sum(double a, double b)
{
    const double sum = a + b;
    return (DoubleDouble){sum, b - (sum - a)};
}

/* Rounded to 26 bits, which leaves 26 for the rest. Splitting by a multiplication would overflow past 2^996. */
static inline double leading_half(double a)
{
    return (DoubleBits){.bits = ((DoubleBits){a}.bits + (1 << 26)) >> 27 << 27}.value;
}

/* a b, exactly unless it is under 2^-969. A library's fma() may be slow or wrong, so only the CPU's is used. */
static inline DoubleDouble two_product(double a, double b)
{
    const double product = a * b;
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    return (DoubleDouble){product, __builtin_fma(a, b, -product)};
#else
    const double a1 = leading_half(a), a2 = a - a1, b1 = leading_half(b), b2 = b - b1;
    return (DoubleDouble){product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2};
#endif
}

/* Its error is at most 6 u^2 (|a| + |b|). */
static inline DoubleDouble dd_add(DoubleDouble a, DoubleDouble b)
{
    const DoubleDouble sum = two_sum(a.high, b.high);
    return fast_two_sum(sum.high, sum.low + (a.low + b.low));
}

static inline DoubleDouble dd_subtract(DoubleDouble a, DoubleDouble b) { return dd_add(a, dd_negate(b)); }

static inline DoubleDouble dd_times(DoubleDouble a, double b)
{
    const DoubleDouble product = two_product(a.high, b);
    return fast_two_sum(product.high, product.low + a.low * b);
}

static inline DoubleDouble dd_multiply(DoubleDouble a, DoubleDouble b)
{
    const DoubleDouble product = two_product(a.high, b.high);
    return fast_two_sum(product.high, product.low + (a.high * b.low + a.low * b.high));
}

static inline DoubleDouble dd_divide(DoubleDouble a, DoubleDouble b)
{
    const double first = a.high / b.high;
    return fast_two_sum(first, dd_subtract(a, dd_times(b, first)).high / b.high);
}

/* For a > 0. */
static inline DoubleDouble dd_sqrt(DoubleDouble a)
{
    const double first = sqrt(a.high);
    return fast_two_sum(first, dd_subtract(a, two_product(first, first)).high / (2 * first));
}

/* exp(-t) for t >= 0, with a relative error under 2^-72. It is 0 past t = 600, and for a t that has overflowed. */
static inline DoubleDouble dd_decay(DoubleDouble t)
{
    static const DoubleDouble step = {0x1.62e42fefa39efp-6, 0x1.abc9e3b39803fp-61}; /* ln(2) / 32 */
    static const DoubleDouble powers[32] = { /* 2^(-k / 32) */
        {1, 0}, {0x1.f50765b6e4540p-1, 0x1.9d3e12dd8a18bp-55},
        {0x1.ea4afa2a490dap-1, -0x1.e9c23179c2893p-55}, {0x1.dfc97337b9b5fp-1, -0x1.1a5cd4f184b5cp-55},
        {0x1.d5818dcfba487p-1, 0x1.2ed02d75b3707p-56}, {0x1.cb720dcef9069p-1, 0x1.503cbd1e949dbp-57},
        {0x1.c199bdd85529cp-1, 0x1.11065895048ddp-56}, {0x1.b7f76f2fb5e47p-1, -0x1.5584f7e54ac3bp-57},
        {0x1.ae89f995ad3adp-1, 0x1.7a1cd345dcc81p-55}, {0x1.a5503b23e255dp-1, -0x1.d2f6edb8d41e1p-55},
        {0x1.9c49182a3f090p-1, 0x1.c7c46b071f2bep-57}, {0x1.93737b0cdc5e5p-1, -0x1.75fc781b57ebcp-58},
        {0x1.8ace5422aa0dbp-1, 0x1.6e9f156864b27p-55}, {0x1.82589994cce13p-1, -0x1.d4c1dd41532d8p-55},
        {0x1.7a11473eb0187p-1, -0x1.41577ee04992fp-56}, {0x1.71f75e8ec5f74p-1, -0x1.16e4786887a99p-56},
        {0x1.6a09e667f3bcdp-1, -0x1.bdd3413b26456p-55}, {0x1.6247eb03a5585p-1, -0x1.383c17e40b497p-55},
        {0x1.5ab07dd485429p-1, 0x1.6324c054647adp-55}, {0x1.5342b569d4f82p-1, -0x1.07abe1db13cadp-56},
        {0x1.4bfdad5362a27p-1, 0x1.d4397afec42e2p-57}, {0x1.44e086061892dp-1, 0x1.89b7a04ef80d0p-60},
        {0x1.3dea64c123422p-1, 0x1.ada0911f09ebcp-56}, {0x1.371a7373aa9cbp-1, -0x1.63aeabf42eae2p-55},
        {0x1.306fe0a31b715p-1, 0x1.6f46ad23182e4p-56}, {0x1.29e9df51fdee1p-1, 0x1.612e8afad1255p-56},
        {0x1.2387a6e756238p-1, 0x1.9b07eb6c70573p-55}, {0x1.1d4873168b9aap-1, 0x1.e016e00a2643cp-55},
        {0x1.172b83c7d517bp-1, -0x1.19041b9d78a76p-56}, {0x1.11301d0125b51p-1, -0x1.6c51039449b3ap-55},
        {0x1.0b5586cf9890fp-1, 0x1.8a62e4adc610bp-55}, {0x1.059b0d3158574p-1, 0x1.d73e2a475b465p-56},
    };
    if (!(t.high < 600)) return dd_of(0);
    const uint64_t steps = (int64_t)(t.high * (1 / step.high) + 0.5);
    const DoubleDouble rest = dd_subtract(dd_times(step, steps), t), square = two_product(rest.high, rest.high);

    /* |r| < 0.011, so Taylor's terms from r^3 on are under 2^-22, and a few roundings of them do no harm. */
    const double r = rest.high;
    const double tail = r * square.high
        * (1.0 / 6 + r * (1.0 / 24 + r * (1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040 + r * (1.0 / 40320))))));
    DoubleDouble series = dd_add(fast_two_sum(1, r), dd_add(dd_scale(square, 0.5), dd_of(tail)));
    series = fast_two_sum(series.high, series.low + series.high * rest.low);
    const DoubleBits halvings = {.bits = (1023 - steps / 32) << 52};
    return dd_scale(dd_multiply(series, powers[steps % 32]), halvings.value);
}

/* With an absolute error under 2^-72. */
static inline DoubleDouble dd_tanh(DoubleDouble a)
{
    const DoubleDouble decay = dd_decay(dd_scale(dd_abs(a), 2));
    return dd_scale(dd_divide(dd_subtract(dd_of(1), decay), dd_add(dd_of(1), decay)), copysign(1, a.high));
}

#endif
