/* All the vector code for one instruction set. The including file defines LEVEL, LEVEL_NAME,
 * VECTOR_BYTES and VECTOR_REGISTERS. Where the CPU has such instructions, it also defines WIDEN, and
 * MAX, MIN, ROUND and SCALE with the endings _single and _exact. */

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define TYPED(name) JOIN(name, PRECISION)

#define PRECISION single
#define REAL_BYTES 4
#include "precision.h"
#include "classes.h"
#undef PRECISION
#undef REAL_BYTES

#define PRECISION exact
#define REAL_BYTES 8
#include "precision.h"
#include "rows.h"

const Level LEVEL = {
    .name = LEVEL_NAME,
    .single = &ops_single,
    .exact = &ops_exact,
    .dot = dot,
    .row_dot = row_dot,
    .add_row = add_row,
    .row_moments = row_moments,
    .row_norm = row_norm,
    .round_row = round_row,
    .deal = deal,
    .sweep_classes = sweep_classes_single,
};
