/* 512-bit vectors. */
#include "support.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,avx512f,avx512dq"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,avx512f,avx512dq")
#endif

#define ISA fastsmo_avx512
#define ISA_NAME "avx512"
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#define MAX_float32 _mm512_max_ps
#define MAX_float64 _mm512_max_pd
#define MIN_float32 _mm512_min_ps
#define MIN_float64 _mm512_min_pd
#define ROUND_float32 _mm512_roundscale_ps
#define ROUND_float64 _mm512_roundscale_pd
#define SCALE_float32 _mm512_scalef_ps
#define SCALE_float64 _mm512_scalef_pd
#define WIDEN _mm512_cvtps_pd
#include "isa.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
