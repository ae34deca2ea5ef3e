/* 512-bit vectors. */
#include "support.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,avx512f,avx512dq"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,avx512f,avx512dq")
#endif

#define LEVEL fastsmo_avx512
#define LEVEL_NAME "avx512"
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#define MAX_single _mm512_max_ps
#define MAX_exact _mm512_max_pd
#define MIN_single _mm512_min_ps
#define MIN_exact _mm512_min_pd
#define ROUND_single _mm512_roundscale_ps
#define ROUND_exact _mm512_roundscale_pd
#define SCALE_single _mm512_scalef_ps
#define SCALE_exact _mm512_scalef_pd
#define WIDEN _mm512_cvtps_pd
#include "level.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
