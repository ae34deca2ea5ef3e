/* Each calling thread has a pool of its own, which ends with it. A forked child starts a new one. */
#define _GNU_SOURCE
#include "threads.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum { DEPTH = 2, CACHE_LINE = 64 };
/* Waking a thread takes tens of microseconds, and a fit has a loop about every hundred. */
static const double BUSY_SECONDS = 2e-5, AWAKE_SECONDS = 3e-3;

typedef struct {
    fastsmo_task task;
    void *context, *team;
    int (*halted)(void *);
    ptrdiff_t count;
    int threads;
    atomic_int open, visitors; /* the fields above stand still while a visitor has seen it open */
    char apart[CACHE_LINE];
    atomic_ptrdiff_t next;
} Loop;

typedef struct Pool Pool;

typedef struct {
    Pool *pool;
    int rank, depth; /* the caller has rank 0; depth counts the loops that this member has open */
    Loop loops[DEPTH];
    pthread_t thread;
    pthread_cond_t alarm;
    atomic_int asleep;
#ifdef _WIN32
    fenv_t rounding; /* the caller's: a new thread does not inherit it there, and MinGW's exp depends on it */
#endif
} Member;

struct Pool {
    Member *members[FASTSMO_MOST_THREADS];
    atomic_int size, closing, departed;
    atomic_uint openings;
    pthread_mutex_t lock;
};

typedef struct {
    size_t bytes;
    char memory[];
} Scratch;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t member_key, scratch_key;

/* ---- Working ---- */

static int drain(Loop *loop)
{
    int worked = 0;
    for (ptrdiff_t index; loop->next < loop->count && (index = loop->next++) < loop->count; worked = 1)
        if (loop->halted(loop->team)) loop->next = loop->count;
        else loop->task(loop->context, index);
    return worked;
}

/* Takes tasks from every open loop. Returns whether there were any. */
static int help(Member *self)
{
    int worked = 0;
    for (int rank = 0; rank < self->pool->size; rank++)
        for (Loop *loop = self->pool->members[rank]->loops, *end = loop + DEPTH; loop < end; loop++) {
            if (!loop->open) continue;
            loop->visitors++;
            if (loop->open && self->rank < loop->threads) worked |= drain(loop);
            loop->visitors--;
        }
    return worked;
}

static void pause_briefly(double waited)
{
    if (waited > BUSY_SECONDS) sched_yield();
#ifdef __x86_64__
    else __builtin_ia32_pause();
#endif
}

static void free_member(Member *member)
{
    pthread_cond_destroy(&member->alarm);
    free(member);
}

/* The last to leave frees the pool. Nobody waits for the others: on Windows, threads end one at a time. */
static void leave(Pool *pool)
{
    const int size = pool->size;
    if (++pool->departed < size) return;
    for (int rank = 0; rank < size; rank++) free_member(pool->members[rank]);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static void *serve(void *member)
{
    Member *self = member;
    Pool *pool = self->pool;
    pthread_setspecific(member_key, self);
#ifdef _WIN32
    fesetenv(&self->rounding);
#endif
    for (double idle_since = fastsmo_now(); !pool->closing;) {
        const unsigned seen = pool->openings;
        if (help(self)) idle_since = fastsmo_now();
        double idle;
        while ((idle = fastsmo_now() - idle_since) < AWAKE_SECONDS && pool->openings == seen) pause_briefly(idle);
        if (idle < AWAKE_SECONDS) continue;

        pthread_mutex_lock(&pool->lock);
        self->asleep = 1;
        if (pool->openings != seen || pool->closing) self->asleep = 0;
        const int slept = self->asleep;
        while (self->asleep) pthread_cond_wait(&self->alarm, &pool->lock);
        pthread_mutex_unlock(&pool->lock);
        if (slept) idle_since = fastsmo_now();
    }
    pthread_setspecific(member_key, NULL);
    leave(pool);
    return NULL;
}

/* Announces an open loop to the spinning members, and wakes up to `wanted` sleeping ones. */
static void announce(Pool *pool, int threads, ptrdiff_t wanted)
{
    pool->openings++;
    for (int rank = 1; rank < pool->size && rank < threads && wanted > 0; rank++) {
        Member *member = pool->members[rank];
        if (!member->asleep) continue;
        pthread_mutex_lock(&pool->lock);
        member->asleep = 0;
        pthread_cond_signal(&member->alarm);
        pthread_mutex_unlock(&pool->lock);
        wanted--;
    }
}

/* ---- Starting and ending ---- */

#ifdef __linux__
static cpu_set_t allowed_cores;
void fastsmo_allow_core(int core) { CPU_SET(core, &allowed_cores); }
#else
void fastsmo_allow_core(int core) { (void)core; }
#endif

static int start_thread(Member *member)
{
#ifndef _WIN32
    sigset_t all, before; /* signals are for the program's own threads */
    sigfillset(&all);
    sigdelset(&all, SIGSEGV), sigdelset(&all, SIGBUS); /* but a blocked fault would end the process unreported */
    pthread_sigmask(SIG_SETMASK, &all, &before);
#else
    fegetenv(&member->rounding);
#endif
    const int failed = pthread_create(&member->thread, NULL, serve, member);
#ifndef _WIN32
    pthread_sigmask(SIG_SETMASK, &before, NULL);
#endif
#ifdef __linux__
    if (!failed && CPU_COUNT(&allowed_cores)) pthread_setaffinity_np(member->thread, sizeof allowed_cores, &allowed_cores);
#endif
    if (!failed) pthread_detach(member->thread);
    return !failed;
}

static Member *add_member(Pool *pool)
{
    Member *member = calloc(1, sizeof *member);
    if (!member) return NULL;
    member->pool = pool;
    member->rank = pool->size;
    pthread_cond_init(&member->alarm, NULL);
    if (member->rank && !start_thread(member)) {
        free_member(member);
        return NULL;
    }
    pool->members[member->rank] = member;
    pool->size++;
    return member;
}

static void close_pool(void *caller)
{
    if (!caller) return; /* MinGW's thread library calls this for a key that was cleared too */
    Pool *pool = ((Member *)caller)->pool;
    pool->closing = 1;
    announce(pool, pool->size, pool->size);
    leave(pool);
}

static void forget_pool(void) { pthread_setspecific(member_key, NULL); }

static void make_keys(void)
{
    pthread_key_create(&member_key, close_pool);
    pthread_key_create(&scratch_key, free);
#ifndef _WIN32
    pthread_atfork(NULL, NULL, forget_pool);
#endif
}

/* This thread's place in a pool of up to `threads` members, or NULL. */
static Member *join_pool(int threads)
{
    pthread_once(&once, make_keys);
    Member *self = pthread_getspecific(member_key);
    if (!self) {
        Pool *pool = calloc(1, sizeof *pool);
        if (!pool || !(self = add_member(pool))) {
            free(pool);
            return NULL;
        }
        pthread_mutex_init(&pool->lock, NULL);
        pthread_setspecific(member_key, self);
    }
    while (!self->rank && self->pool->size < threads && self->pool->size < FASTSMO_MOST_THREADS && add_member(self->pool))
        continue;
    return self;
}

/* ---- The interface ---- */

#ifdef _WIN32
__declspec(dllexport) /* threadpoolctl knows the library by this name */
#endif
void fastsmo_spread(fastsmo_task task, void *context, ptrdiff_t count, int threads, int (*halted)(void *), void *team)
{
    Member *self = threads > 1 && count > 1 ? join_pool(threads) : NULL;
    if (!self || self->depth == DEPTH) {
        for (ptrdiff_t index = 0; index < count && !halted(team); index++) task(context, index);
        return;
    }
    Loop *loop = self->loops + self->depth++;
    loop->task = task, loop->context = context, loop->halted = halted, loop->team = team;
    loop->count = count, loop->threads = threads, loop->next = 0;
    loop->open = 1;
    announce(self->pool, threads, count - 1);
    drain(loop);
    loop->open = 0;

    /* Only the calling thread can see Ctrl-C, so it keeps watch while the others finish. */
    const int outermost = self->rank == 0 && self->depth == 1;
    for (double idle_since = fastsmo_now(); loop->visitors;) {
        if (outermost && help(self)) idle_since = fastsmo_now();
        const double idle = fastsmo_now() - idle_since;
        halted(team);
        if (idle > AWAKE_SECONDS) nanosleep(&(struct timespec){0, 50000}, NULL);
        else pause_briefly(idle);
    }
    self->depth--;
}

void *fastsmo_scratch(size_t bytes)
{
    pthread_once(&once, make_keys);
    Scratch *scratch = pthread_getspecific(scratch_key);
    if (!scratch || scratch->bytes < bytes) {
        free(scratch);
        scratch = malloc(sizeof *scratch + bytes + CACHE_LINE);
        pthread_setspecific(scratch_key, scratch);
        if (!scratch) return NULL;
        scratch->bytes = bytes;
    }
    return scratch->memory + (-(uintptr_t)scratch->memory & (CACHE_LINE - 1));
}
