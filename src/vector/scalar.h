/* The kernels one value at a time, from their definitions: for rare features and far rows. */
#ifndef FASTSMO_SCALAR_H
#define FASTSMO_SCALAR_H

#include <math.h>

#include "vector.h"

#define SIZE(x) ((x) < 0 ? -(x) : (x))
#define LESSER(x, z) ((x) < (z) ? (x) : (z))

#define OVERLAP(kind, x, z)                                                                  \
    ((kind) == OVERLAP_PRODUCT    ? (x) * (z)                                                \
     : (kind) == OVERLAP_HARMONIC ? ((x) + (z) > 0 ? 2 * (x) * ((z) / ((x) + (z))) : 0)      \
                                  : (((x) < 0) == ((z) < 0)) * LESSER(SIZE(x), SIZE(z)))

/* overlap(x, x) + overlap(z, z) - 2 overlap(x, z), in a form that does not cancel. */
#define DISTANCE(kind, x, z)                                                                         \
    ((kind) == OVERLAP_PRODUCT    ? ((x) - (z)) * ((x) - (z))                                        \
     : (kind) == OVERLAP_HARMONIC ? ((x) + (z) > 0 ? ((x) - (z)) * (((x) - (z)) / ((x) + (z))) : 0)  \
                                  : SIZE((x) - (z)))

/* Runs `body` with x and z set to each feature that row i of a or row j of b has. Both have one layout. */
#define FOR_FEATURES(a, i, b, j, body)                                                           \
    if ((a)->layout == LAYOUT_DENSE) {                                                           \
        for (Index k = 0; k < (a)->width; k++) {                                                 \
            const double x = value_at(a, (i) * (a)->stride + k), z = value_at(b, (j) * (b)->stride + k); \
            body;                                                                                \
        }                                                                                        \
    } else {                                                                                     \
        for (int64_t p = (a)->starts[i], q = (b)->starts[j]; p < (a)->starts[(i) + 1] || q < (b)->starts[(j) + 1];) { \
            const int64_t left = p < (a)->starts[(i) + 1] ? (a)->columns[p] : INT64_MAX;         \
            const int64_t right = q < (b)->starts[(j) + 1] ? (b)->columns[q] : INT64_MAX;        \
            const double x = left <= right ? value_at(a, p++) : 0, z = right <= left ? value_at(b, q++) : 0; \
            body;                                                                                \
        }                                                                                        \
    }

static inline double distance_between(int overlap, const Matrix *a, Index i, const Matrix *b, Index j)
{
    double sum = 0;
    volatile double term; /* or a compiler may fuse it into the sum for float64 rows and not for float32 */
    FOR_FEATURES(a, i, b, j, (term = DISTANCE(overlap, x, z), sum += term))
    return sum;
}

#endif
