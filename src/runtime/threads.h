/* The library's threads: loops over independent tasks, which may nest once.
 *
 * They are POSIX threads, not OpenMP's. GNU OpenMP hangs in a forked child once any library has used it,
 * and two copies of LLVM's end the process.
 */
#ifndef FASTSMO_THREADS_H
#define FASTSMO_THREADS_H

#include <stddef.h>
#include <time.h>

enum { FASTSMO_MOST_THREADS = 1024 };

typedef void (*fastsmo_task)(void *context, ptrdiff_t index);

/* Runs task(context, index) for each index below count, and skips the rest once halted(team) is true.
 * At most `threads` threads take part, in this loop and those inside it together. A thread that has run out
 * of outer tasks helps with the inner ones. If no thread can be started, the caller does all the work. */
void fastsmo_spread(fastsmo_task task, void *context, ptrdiff_t count, int threads, int (*halted)(void *), void *team);

/* This thread's own aligned memory, for a task that starts no loop. NULL if memory runs out. */
void *fastsmo_scratch(size_t bytes);

/* The cores for threads started from now on, in place of their parent's. It has an effect on Linux only. */
void fastsmo_allow_core(int core);

#define fastsmo_peek(counter) __atomic_load_n(counter, __ATOMIC_RELAXED)
#define fastsmo_count_up(counter) __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED)
#define fastsmo_count_by(counter, step) __atomic_fetch_add(counter, step, __ATOMIC_RELAXED)

static inline void fastsmo_post(double *place, double value) { __atomic_store(place, &value, __ATOMIC_RELAXED); }

static inline double fastsmo_posted(double *place)
{
    double value;
    __atomic_load(place, &value, __ATOMIC_RELAXED);
    return value;
}

static inline double fastsmo_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

#endif
