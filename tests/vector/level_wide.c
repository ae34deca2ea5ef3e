/* The AVX-512 level's shapes in ordinary instructions, so that any CPU can check them. */
#include "support.h"

#define LEVEL wide_shapes
#define LEVEL_NAME "AVX-512 shapes"
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#include "level.h"
