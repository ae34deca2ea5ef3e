/* Vector types and arithmetic on them. */

#undef BY_PRECISION
#if REAL_BYTES == 4
#define BY_PRECISION(single, exact) single
#else
#define BY_PRECISION(single, exact) exact
#endif

#define real BY_PRECISION(float, double)
#define word BY_PRECISION(uint32_t, uint64_t)
#define EPSILON BY_PRECISION(FLT_EPSILON, DBL_EPSILON)
#define MANTISSA_BITS BY_PRECISION(23, 52)
#define LANES (VECTOR_BYTES / REAL_BYTES)
#define GROUP 4 /* vectors worked on side by side, to hide each instruction's latency */

#define vec TYPED(vec)
#define bits TYPED(bits)
#define load TYPED(load)
#define store TYPED(store)
#define splat TYPED(splat)
#define larger TYPED(larger)

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef word bits __attribute__((vector_size(VECTOR_BYTES)));
typedef real TYPED(loose) __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES), may_alias));

INLINE vec load(const real *from) { return *(const TYPED(loose) *)from; }

INLINE void store(real *to, vec value) { *(TYPED(loose) *)to = value; }

INLINE vec splat(real value) { return value - (vec){0}; }

/* Gives b where a is NaN. */
INLINE vec larger(vec a, vec b)
{
#ifdef MAX_single
    return TYPED(MAX)(a, b);
#else
    bits keep = (bits)(a > b);
    return (vec)((keep & (bits)a) | (~keep & (bits)b));
#endif
}

INLINE real TYPED(lane_sum)(vec value)
{
    real lanes[LANES];
    store(lanes, value);
    UNROLLED (int half = LANES / 2; half; half /= 2)
        UNROLLED (int k = 0; k < half; k++) lanes[k] += lanes[k + half];
    return lanes[0];
}

INLINE real TYPED(lane_max)(vec value)
{
    real lanes[LANES];
    store(lanes, value);
    UNROLLED (int half = LANES / 2; half; half /= 2)
        UNROLLED (int k = 0; k < half; k++) lanes[k] = lanes[k] > lanes[k + half] ? lanes[k] : lanes[k + half];
    return lanes[0];
}

/* Smaller results would make denormal products, which are slow. */
#define LEAST_EXPONENT BY_PRECISION(-60, -900)

/* t = 2^t on a group, within 5 roundings, and exactly 1 at 0. */
INLINE void TYPED(exp2)(vec t[GROUP])
{
    /* (2^f - 1) / f on [-1/2, 1/2]: minimax in float32, Chebyshev interpolation in float64. */
    static const real series[] = {
#if REAL_BYTES == 4
        1.3264729096e-3, 9.6715126398e-3, 5.5507337372e-2, 2.4022242085e-1, 6.9314697760e-1,
#else
        4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
        1.525273382983612e-05, 1.540353044173605e-04, 1.3333558146416936e-03, 9.618129107606888e-03,
        5.55041086648216e-02, 2.4022650695910097e-01, 6.931471805599453e-01,
#endif
    };
    /* Adding this rounds to an integer and leaves that integer in the low bits. */
    const real rounder = 1.5 * ((word)1 << MANTISSA_BITS);
    vec whole[GROUP], power[GROUP];
    UNROLLED (int v = 0; v < GROUP; v++) t[v] = larger(t[v], splat(LEAST_EXPONENT));
    UNROLLED (int v = 0; v < GROUP; v++) whole[v] = t[v] + rounder;
    UNROLLED (int v = 0; v < GROUP; v++) t[v] -= whole[v] - rounder;
    UNROLLED (int v = 0; v < GROUP; v++) power[v] = splat(series[0]);
    UNROLLED (size_t k = 1; k < sizeof series / sizeof *series; k++)
        UNROLLED (int v = 0; v < GROUP; v++) power[v] = power[v] * t[v] + series[k];
    UNROLLED (int v = 0; v < GROUP; v++)
        t[v] = (vec)((bits)(power[v] * t[v] + 1) + ((bits)whole[v] << MANTISSA_BITS));
}

static inline double TYPED(dot)(const real *a, const real *b, Index count)
{
    vec sums[GROUP] = {{0}};
    real tail = 0;
    Index k = 0;
    for (; k + GROUP * LANES <= count; k += GROUP * LANES)
        UNROLLED (int v = 0; v < GROUP; v++) sums[v] += load(a + k + v * LANES) * load(b + k + v * LANES);
    for (; k + LANES <= count; k += LANES) sums[0] += load(a + k) * load(b + k);
    for (; k < count; k++) tail += a[k] * b[k];
    return TYPED(lane_sum)((sums[0] + sums[1]) + (sums[2] + sums[3])) + tail;
}
