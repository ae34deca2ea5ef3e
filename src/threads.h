/* The only OpenMP in the library: a loop over independent tasks. */
#ifndef FASTSMO_THREADS_H
#define FASTSMO_THREADS_H

#include <stddef.h>
#include <time.h>

#ifdef _OPENMP
#include <omp.h>
#define FASTSMO_OPENMP 1
#else
#define FASTSMO_OPENMP 0
static int omp_get_max_threads(void) { return 1; }
static int omp_get_thread_num(void) { return 0; }
#endif

#define fastsmo_flag_is_set(flag) __atomic_load_n(flag, __ATOMIC_RELAXED)
#define fastsmo_count_up(counter) __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED)

static double fastsmo_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Runs task(context, index, thread) for each index, skipping the rest once pulse(team) is true. */
static void fastsmo_spread(void (*task)(void *, ptrdiff_t, int), void *context, ptrdiff_t count, int threads,
                           int (*pulse)(void *), void *team)
{
    if (threads < 2 || count < 2) {
        for (ptrdiff_t index = 0; index < count && !pulse(team); index++) task(context, index, 0);
        return;
    }
    ptrdiff_t next = 0, done = 0;
#pragma omp parallel num_threads(threads)
    {
        const int thread = omp_get_thread_num();
        for (ptrdiff_t index; (index = fastsmo_count_up(&next)) < count; fastsmo_count_up(&done))
            if (!pulse(team)) task(context, index, thread);

        /* Only the calling thread can see Ctrl-C, so it keeps watch while the others finish. */
        const double spin_until = fastsmo_now() + 1e-3;
        while (thread == 0 && fastsmo_flag_is_set(&done) < count) {
            pulse(team);
            if (fastsmo_now() > spin_until) nanosleep(&(struct timespec){0, 100000}, NULL);
        }
    }
}

#endif
