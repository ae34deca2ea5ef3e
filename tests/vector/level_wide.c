/* The AVX-512 level's shapes in ordinary instructions, so that any x86 CPU can check them. */
#include "support.h"

#ifdef __x86_64__
#define LEVEL wide_shapes
#define LEVEL_NAME "AVX-512 shapes"
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#include "level.h"
#endif
