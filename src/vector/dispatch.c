/* Lists the instruction sets that this CPU runs, best first. */
#include "vector.h"

extern const InstructionSet fastsmo_baseline, fastsmo_avx2, fastsmo_avx512;

const InstructionSet *fastsmo_instruction_set(int rank)
{
#ifdef __x86_64__
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    int avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    if (avx512 && rank-- == 0) return &fastsmo_avx512;
    if (avx2 && rank-- == 0) return &fastsmo_avx2;
#endif
    return rank == 0 ? &fastsmo_baseline : NULL;
}
