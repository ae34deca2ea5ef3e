/* Vector types and arithmetic on them. */

#undef BY_PRECISION
#if REAL_BYTES == 4
#define BY_PRECISION(float32, float64) float32
#else
#define BY_PRECISION(float32, float64) float64
#endif

#define real BY_PRECISION(float, double)
#define word BY_PRECISION(uint32_t, uint64_t)
#define EPSILON BY_PRECISION(FLT_EPSILON, DBL_EPSILON)
#define MANTISSA_BITS BY_PRECISION(23, 52)
#define LANES (VECTOR_BYTES / REAL_BYTES)
#define GROUP 4 /* vectors worked on side by side, to hide each instruction's latency */
#define BLOCK_ROWS 6 /* streamed rows that are worked on together */
#define TINY BY_PRECISION(FLT_MIN, DBL_MIN)

/* One lane of what a vector's a * b + c does, for a loop's last few values. */
#if VECTOR_BYTES > 16 || defined(__FMA__) || defined(__aarch64__)
#define MULTIPLY_ADD BY_PRECISION(__builtin_fmaf, __builtin_fma)
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif

#define vec TYPED(vec)
#define bits TYPED(bits)
#define load TYPED(load)
#define store TYPED(store)
#define splat TYPED(splat)
#define larger TYPED(larger)
#define smaller TYPED(smaller)

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef word bits __attribute__((vector_size(VECTOR_BYTES)));
typedef real TYPED(loose) __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES), may_alias));

INLINE vec load(const real *from) { return *(const TYPED(loose) *)from; }

INLINE void store(real *to, vec value) { *(TYPED(loose) *)to = value; }

INLINE vec splat(real value) { return value - (vec){0}; }

/* Gives b where a is NaN. */
INLINE vec larger(vec a, vec b)
{
#ifdef MAX_float32
    return TYPED(MAX)(a, b);
#else
    bits keep = (bits)(a > b);
    return (vec)((keep & (bits)a) | (~keep & (bits)b));
#endif
}

INLINE vec smaller(vec a, vec b)
{
#ifdef MIN_float32
    return TYPED(MIN)(a, b);
#else
    return -larger(-a, -b);
#endif
}

INLINE vec TYPED(size)(vec value) { return (vec)((bits)value << 1 >> 1); }

/* The lanes of a and b in turn, from their low halves or their high ones. */
#undef ZIPPED
#define ZIP_2(k) (k), (k) + LANES
#define ZIP_4(k) ZIP_2(k), ZIP_2((k) + 1)
#define ZIP_8(k) ZIP_4(k), ZIP_4((k) + 2)
#define ZIP_16(k) ZIP_8(k), ZIP_8((k) + 4)
#if LANES == 2
#define ZIPPED ZIP_2
#elif LANES == 4
#define ZIPPED ZIP_4
#elif LANES == 8
#define ZIPPED ZIP_8
#else
#define ZIPPED ZIP_16
#endif
#ifdef __clang__
#define ZIP(a, b, half) __builtin_shufflevector(a, b, ZIPPED((half) * LANES / 2))
#else
#define ZIP(a, b, half) __builtin_shuffle(a, b, (bits){ZIPPED((half) * LANES / 2)})
#endif

INLINE void TYPED(transpose_square)(vec square[LANES])
{
    UNROLLED (int pass = 1; pass < LANES; pass *= 2) {
        vec zipped[LANES];
        UNROLLED (int k = 0; k < LANES / 2; k++) {
            zipped[2 * k] = ZIP(square[k], square[k + LANES / 2], 0);
            zipped[2 * k + 1] = ZIP(square[k], square[k + LANES / 2], 1);
        }
        UNROLLED (int k = 0; k < LANES; k++) square[k] = zipped[k];
    }
}

/* Each vector's lanes are added in the same order, so a row's sum does not depend on its neighbours. */
INLINE void TYPED(lane_sums)(const vec values[BLOCK_ROWS], real sums[8])
{
    vec v[8] = {{0}};
    UNROLLED (int r = 0; r < BLOCK_ROWS; r++) v[r] = values[r];
    /* Folding two vectors into one halves the lanes that each has left. */
    enum { KEPT = LANES < 8 ? 8 / LANES : 1 };
    UNROLLED (int count = 8; count > KEPT; count /= 2)
        UNROLLED (int k = 0; k < count / 2; k++) {
            const int first = k / (count / 2 / KEPT) * (count / KEPT) + k % (count / 2 / KEPT);
            const vec a = v[first], b = v[first + count / 2 / KEPT];
            v[k] = ZIP(a, b, 0) + ZIP(a, b, 1);
        }
    real lanes[KEPT * LANES];
    UNROLLED (int k = 0; k < KEPT; k++) store(lanes + k * LANES, v[k]);
    UNROLLED (int r = 0; r < 8; r++) sums[r] = LANES == 16 ? lanes[r] + lanes[(r + 8) % LANES] : lanes[r];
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
    UNROLLED (int left = LANES; left > 1; left /= 2) value = larger(ZIP(value, value, 0), ZIP(value, value, 1));
    return value[0];
}

/* Smaller results would make denormal products, which are slow. */
#define LEAST_EXPONENT BY_PRECISION(-60, -900)

/* Returns t minus the nearest integer, and keeps that integer in the form that times_power_of_two takes. */
INLINE vec TYPED(split)(vec t, vec *whole)
{
#ifdef SCALE_float32
    *whole = TYPED(ROUND)(t, 0);
    return t - *whole;
#else
    const real rounder = 1.5 * ((word)1 << MANTISSA_BITS); /* adding it leaves the integer in the low bits */
    *whole = t + rounder;
    return t - (*whole - rounder);
#endif
}

INLINE vec TYPED(times_power_of_two)(vec value, vec whole)
{
#ifdef SCALE_float32
    return TYPED(SCALE)(value, whole);
#else
    return (vec)((bits)value + ((bits)whole << MANTISSA_BITS));
#endif
}

/* t = 2^t for a vector from each row, within 5 roundings, and exactly 1 at 0. */
INLINE void TYPED(exp2)(vec t[BLOCK_ROWS])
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
    vec whole[BLOCK_ROWS], power[BLOCK_ROWS];
    UNROLLED (int v = 0; v < BLOCK_ROWS; v++) t[v] = TYPED(split)(larger(t[v], splat(LEAST_EXPONENT)), whole + v);
    UNROLLED (int v = 0; v < BLOCK_ROWS; v++) power[v] = splat(series[0]);
    UNROLLED (size_t k = 1; k < sizeof series / sizeof *series; k++)
        UNROLLED (int v = 0; v < BLOCK_ROWS; v++) power[v] = power[v] * t[v] + series[k];
    UNROLLED (int v = 0; v < BLOCK_ROWS; v++) t[v] = TYPED(times_power_of_two)(power[v] * t[v] + 1, whole[v]);
}
