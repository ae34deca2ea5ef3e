/* 128-bit vectors, which every 64-bit CPU has: SSE2 or NEON. */
#include "support.h"

#define LEVEL fastsmo_baseline
#define LEVEL_NAME "baseline"
#define VECTOR_BYTES 16

#ifdef __x86_64__
#include <emmintrin.h>
#define VECTOR_REGISTERS 16
#define MAX_single _mm_max_ps
#define MAX_exact _mm_max_pd
#define MIN_single _mm_min_ps
#define MIN_exact _mm_min_pd
#else
#define VECTOR_REGISTERS 32
#endif

#include "level.h"
