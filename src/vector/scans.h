/* The two scans of an SMO step, over a working set.
 *
 * Each writes a value's position into its low bits, so that one maximum gives both. Values that
 * agree to 12 bits (41 in float64) tie, which is harmless: F is kept relative to the intercept. */

INLINE bits TYPED(lane_numbers)(void)
{
    bits numbers;
    UNROLLED (int k = 0; k < LANES; k++) numbers[k] = k;
    return numbers;
}

INLINE vec TYPED(tagged)(vec value, bits positions)
{
    return (vec)(((bits)value & ~(word)(SCAN_LIMIT - 1)) | positions);
}

INLINE Index TYPED(tag_of)(real value)
{
    word pattern;
    memcpy(&pattern, &value, sizeof value);
    return pattern & (SCAN_LIMIT - 1);
}

/* 1/sqrt(x) within 3.5%, by halving the exponent (Lomont 2003): enough to rank pairs. */
INLINE vec TYPED(rough_inverse_root)(vec x)
{
    return (vec)((word)BY_PRECISION(0x5f37642f, 0x5fe6ec85e7de30da) - ((bits)x >> 1));
}

#define LOWEST BY_PRECISION(-FLT_MAX, -DBL_MAX)

static Index TYPED(update_and_find_top)(void *residuals, const void *row_i, double step_i, const void *row_j,
                                        double step_j, const void *closed, Index count)
{
    real *F = residuals;
    bits positions = TYPED(lane_numbers)();
    vec top[2] = {splat(LOWEST), splat(LOWEST)};
    for (Index first = 0; first < count; first += 2 * LANES)
        UNROLLED (int v = 0; v < 2; v++) {
            const Index k = first + v * LANES;
            vec f = load(F + k) - ((real)step_i * load((const real *)row_i + k) +
                                   (real)step_j * load((const real *)row_j + k));
            store(F + k, f);
            top[v] = larger(TYPED(tagged)(f - load((const real *)closed + k), positions), top[v]);
            positions += LANES;
        }
    /* Only NaNs leave the starting value in place, and its tag is no position. */
    return least(TYPED(tag_of)(TYPED(lane_max)(larger(top[0], top[1]))), count - 1);
}

static Partner TYPED(find_partner)(const void *F, double F_i, const void *row_i, const void *half_diagonal,
                                   double half_diagonal_i, double least_curvature, const void *closed, Index count)
{
    bits positions = TYPED(lane_numbers)();
    vec best[2] = {splat(LOWEST), splat(LOWEST)}, widest[2] = {splat(LOWEST), splat(LOWEST)};
    for (Index first = 0; first < count; first += 2 * LANES)
        UNROLLED (int v = 0; v < 2; v++) {
            const Index k = first + v * LANES;
            vec slope = (real)F_i - load((const real *)F + k) - load((const real *)closed + k);
            vec half_curvature =
                (real)half_diagonal_i + load((const real *)half_diagonal + k) - load((const real *)row_i + k);
            vec gain = slope * TYPED(rough_inverse_root)(larger(half_curvature, splat(least_curvature / 2)));
            best[v] = larger(TYPED(tagged)(gain, positions), best[v]);
            widest[v] = larger(slope, widest[v]);
            positions += LANES;
        }
    const real gain = TYPED(lane_max)(larger(best[0], best[1]));
    return (Partner){least(TYPED(tag_of)(gain), count - 1), gain, TYPED(lane_max)(larger(widest[0], widest[1]))};
}
