/* All the vector code for one instruction set. The including file defines ISA, ISA_NAME,
 * VECTOR_BYTES and VECTOR_REGISTERS. Where the CPU has such instructions, it also defines WIDEN, and
 * MAX, MIN, ROUND and SCALE with the endings _float32 and _float64. */

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define TYPED(name) JOIN(name, PRECISION)

#define PRECISION float32
#define REAL_BYTES 4
#include "precision.h"
#include "classes.h"
#undef PRECISION
#undef REAL_BYTES

#define PRECISION float64
#define REAL_BYTES 8
#include "precision.h"
#include "rows.h"

const InstructionSet ISA = {
    .name = ISA_NAME,
    .float32 = &ops_float32,
    .float64 = &ops_float64,
    .dot = dot,
    .row_dot = row_dot,
    .add_row = add_row,
    .row_moments = row_moments,
    .row_norm = row_norm,
    .round_row = round_row,
    .deal = deal,
    .sweep_classes = sweep_classes_float32,
};
