/* 128-bit vectors, which every 64-bit CPU has: SSE2 or NEON. */
#include "support.h"

#define ISA fastsmo_baseline
#define ISA_NAME "baseline"
#define VECTOR_BYTES 16

#ifdef __x86_64__
#include <emmintrin.h>
#define VECTOR_REGISTERS 16
#define MAX_float32 _mm_max_ps
#define MAX_float64 _mm_max_pd
#define MIN_float32 _mm_min_ps
#define MIN_float64 _mm_min_pd
#else
#define VECTOR_REGISTERS 32
#endif

#include "isa.h"
