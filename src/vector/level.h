/* All the vector code for one instruction set. The including file defines LEVEL, LEVEL_NAME,
 * VECTOR_BYTES, VECTOR_REGISTERS and, where the CPU has such instructions, MAX_single and MAX_exact. */

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define TYPED(name) JOIN(name, PRECISION)

#define PRECISION single
#define REAL_BYTES 4
#include "precision.h"
#undef PRECISION
#undef REAL_BYTES

#define PRECISION exact
#define REAL_BYTES 8
#include "precision.h"
#include "linear.h"

const Level LEVEL = {LEVEL_NAME, &ops_single, &ops_exact, dot_exact, project};
