/* AVX-512's shapes in ordinary instructions, so that any x86 CPU can check them. */
#include "support.h"

#ifdef __x86_64__
#define ISA wide_shapes
#define ISA_NAME "AVX-512 shapes"
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#include "isa.h"
#endif
