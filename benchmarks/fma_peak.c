/* Prints the float32 multiply-adds a second that one core reaches on vectors of VECTOR_BYTES. */
#include <stdio.h>
#include <time.h>

typedef float vec __attribute__((vector_size(VECTOR_BYTES)));

/* Enough independent chains to hide the latency, and few enough for 16 registers. */
enum { CHAINS = 12, STEPS = 10000000, TRIALS = 20 };

static volatile float opaque = 0.5f; /* keeps the compiler from working anything out */

int main(void)
{
    const vec half = opaque - (vec){0};
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        vec chains[CHAINS];
        for (int k = 0; k < CHAINS; k++) chains[k] = half * opaque;
        const clock_t start = clock();
        for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 16
            for (int k = 0; k < CHAINS; k++) chains[k] = chains[k] * half + half;
        }
        for (int k = 1; k < CHAINS; k++) chains[0] += chains[k];
        for (unsigned lane = 0; lane < VECTOR_BYTES / sizeof(float); lane++) opaque = chains[0][lane] / (2 * CHAINS);
        const double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        const double rate = (double)STEPS * CHAINS * (VECTOR_BYTES / sizeof(float)) / seconds;
        best = rate > best ? rate : best;
    }
    printf("%g\n", best);
}
