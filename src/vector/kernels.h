/* Each overlap and each link, on vectors. vector.h defines them. `kind` is a constant wherever these are inlined. */

INLINE vec TYPED(add_overlap)(const int kind, vec sum, real x, vec z)
{
    const vec own = splat(x), zero = splat(0);
    if (kind == OVERLAP_PRODUCT) return sum + own * z;
    if (kind == OVERLAP_MINIMUM) return sum + smaller(own, z);
    if (kind == OVERLAP_SHARED) return sum + TYPED(size)(smaller(larger(z, smaller(own, zero)), larger(own, zero)));
    return sum + (own + own) * (z / (larger(own, splat(TINY)) + z));
}

/* Turns sums of overlaps into kernel values: a vector from each row, with norm terms a by row and b by lane. */
INLINE void TYPED(link)(const int kind, const Kernel *kernel, const real a[BLOCK_ROWS], vec b, vec t[BLOCK_ROWS])
{
    const real gamma = kernel->gamma, coef0 = kernel->coef0;
    if (kind == LINK_IDENTITY) {
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) t[r] += coef0;
    } else if (kind == LINK_DECAY) {
        const real scale = 2 * LOG2_E * kernel->gamma;
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) t[r] = scale * (t[r] - (a[r] + b));
        TYPED(exp2)(t);
    } else if (kind == LINK_TANH) {
        const real scale = 2 * LOG2_E * kernel->gamma, offset = 2 * LOG2_E * kernel->coef0;
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) t[r] = smaller(scale * t[r] + offset, splat(60)); /* 1 from there on */
        TYPED(exp2)(t);
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) t[r] = (t[r] - 1) / (t[r] + 1);
    } else if (kind == LINK_POWER) {
        vec square[BLOCK_ROWS];
        int degree = kernel->degree;
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) square[r] = gamma * t[r] + coef0;
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) t[r] = degree & 1 ? square[r] : splat(1);
        while (degree >>= 1) {
            UNROLLED (int r = 0; r < BLOCK_ROWS; r++) square[r] *= square[r];
            if (degree & 1) UNROLLED (int r = 0; r < BLOCK_ROWS; r++) t[r] *= square[r];
        }
    } else if (kind == LINK_RATIO) {
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) t[r] /= larger(a[r] + b - t[r], splat(TINY));
    } else if (kind == LINK_COSINE) {
        UNROLLED (int r = 0; r < BLOCK_ROWS; r++) t[r] = t[r] * a[r] * b;
    }
}
