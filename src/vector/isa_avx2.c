/* 256-bit vectors with fused multiply-add. */
#include "support.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#define ISA fastsmo_avx2
#define ISA_NAME "avx2"
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#define MAX_float32 _mm256_max_ps
#define MAX_float64 _mm256_max_pd
#define MIN_float32 _mm256_min_ps
#define MIN_float64 _mm256_min_pd
#define WIDEN _mm256_cvtps_pd
#include "isa.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
