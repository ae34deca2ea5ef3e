"""What compiled code needs from the process: memory, threads, a clock and Ctrl-C.

Code without the GIL never raises. It records a failure in its Team; every loop then winds down,
and the entry point raises the failure once it holds the GIL again.
"""

import threading

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from fastsmo._engine._simd cimport parts_of, round_up

cdef extern from "Python.h" nogil:
    unsigned long PyThread_get_thread_ident()

cdef extern from "runtime/threads.h" nogil:
    Index fastsmo_peek(Index *counter)
    void fastsmo_count_by(long long *counter, long long step)
    void fastsmo_post(double *place, double value)
    double fastsmo_posted(double *place)
    void *fastsmo_scratch(size_t bytes)
    void fastsmo_allow_core(int core)
    void fastsmo_spread(Task task, void *context, Index count, int threads,
                        int (*halted)(void *) noexcept nogil, void *team)

cdef extern from *:
    """
    #if defined(__SANITIZE_ADDRESS__)
    #define ALIGNMENT 1  /* padding would hide a short overrun */
    #else
    #define ALIGNMENT 64
    #endif
    """
    const Index ALIGNMENT

# Quick enough for Ctrl-C, and rare enough that waiting for a busy GIL costs little.
cdef double POLL_SECONDS = 0.05
cdef double SMALLEST_TASK = 1e4    # cycles: about 3 microseconds, which is worth handing to another thread
cdef double LARGEST_TASK = 2e6     # under a millisecond, so that Ctrl-C is seen at once
cdef double TASKS_PER_THREAD = 16  # so that no thread waits long for the last one

# Bytes. A small fit takes a hundred blocks, and an array is slow to make. But NumPy gets huge pages for a large one.
cdef Index SMALL_BLOCK = 1 << 20

cdef long long nanoseconds_spread = 0


def allow_cores(cores):
    """Let the threads that start from now on run on these cores, whatever their parent is bound to."""
    for core in cores:
        fastsmo_allow_core(core)


def parallel_seconds():
    """The time that this process has spent in loops that threads could share. The rest of a fit is serial."""
    return nanoseconds_spread / 1e9


def clock():
    """Seconds on the clock that deadlines use."""
    return now()


cdef void *start_of(array) except NULL:
    """Of a contiguous array's memory. A typed view would check each field of a record, which is slow."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void *start = view.buf
    PyBuffer_Release(&view)
    return start


cdef class Arena:
    """Uninitialised, aligned memory that lives as long as the arena. Each array is a block of its own.

    The cycle collector may free it before its owner's __dealloc__ runs, so no __dealloc__ may read it.
    """

    def __cinit__(self):
        self.blocks = []

    cdef void *take(self, Index count, Index item_size) except NULL:
        cdef char *start
        if 0 <= count < SMALL_BLOCK // item_size:
            block = PyByteArray_FromStringAndSize(NULL, count * item_size + ALIGNMENT - 1)
            start = PyByteArray_AS_STRING(block)
        else:
            block = np.empty(<object>count * item_size + ALIGNMENT - 1, np.uint8)
            start = <char *>start_of(block)
        self.blocks.append(block)
        return start + (-<Index>start & (ALIGNMENT - 1))

    cdef double *doubles(self, Index count) except NULL:
        return <double *>self.take(count, sizeof(double))

    cdef Index *indices(self, Index count) except NULL:
        return <Index *>self.take(count, sizeof(Index))


cpdef Index run_length(Index count, double item_cost, Index unit, int threads) noexcept nogil:
    """The items in each of Team.split's tasks."""
    cdef double even_share = count * item_cost / (TASKS_PER_THREAD * threads)
    return round_up(<Index>(min(max(even_share, SMALLEST_TASK), LARGEST_TASK) / item_cost) + 1, unit)


cdef struct Ranges:
    RangeTask task
    void *context
    Index count, length


cdef void run_range(void *context, Index index) noexcept nogil:
    cdef Ranges *ranges = <Ranges *>context
    ranges.task(ranges.context, index * ranges.length, min((index + 1) * ranges.length, ranges.count))


cdef int team_halted(void *team) noexcept nogil:
    return (<Team>team).halted()


cdef class Team:
    """The threads of one call into compiled code."""

    def __init__(self, int threads, tick=None):
        self.threads = threads
        self.tick = tick
        self.owner = PyThread_get_thread_ident()
        self.next_poll = now() + POLL_SECONDS

    cdef bint halted(self) noexcept nogil:
        """Whether to give up. On the calling thread this also runs signal handlers, now and then."""
        cdef bint watching
        if PyThread_get_thread_ident() == self.owner and now() >= self.next_poll:
            with gil:
                watching = self.poll()
            self.next_poll = now() + POLL_SECONDS if watching else INFINITY
        return self.failed()

    cdef bint failed(self) noexcept nogil:
        return fastsmo_peek(&self.failures) != 0

    cdef void report(self, double violation) noexcept nogil:
        fastsmo_post(&self.violation, violation)

    cdef bint poll(self) noexcept:
        """Returns whether to go on polling. Only the main thread runs signal handlers."""
        try:
            PyErr_CheckSignals()
            if self.tick is not None:
                self.tick(fastsmo_peek(&self.finished), fastsmo_posted(&self.violation))
            return self.tick is not None or self.owner == threading.main_thread().ident
        except BaseException as error:
            self.fail(error)
            return True

    cdef void fail(self, error) noexcept:
        if self.error is None:
            self.error = error
        count_up(&self.failures)

    cdef void fail_for_memory(self) noexcept nogil:
        with gil:
            self.fail(MemoryError)

    cdef void *scratch(self, Index bytes) noexcept nogil:
        """Memory for the running task, which must not spread tasks of its own. NULL after a failure."""
        cdef void *memory = fastsmo_scratch(bytes)
        if not memory:
            self.fail_for_memory()
        return memory

    cdef void spread(self, Task task, void *context, Index count) noexcept nogil:
        """Run task(context, index) for each index, on any of the threads. Tasks may spread tasks of their own."""
        if count < 2 or PyThread_get_thread_ident() != self.owner or self.spreading:
            fastsmo_spread(task, context, count, self.threads, team_halted, <void *>self)
            return
        cdef double started = now()
        self.spreading = True
        fastsmo_spread(task, context, count, self.threads, team_halted, <void *>self)
        self.spreading = False
        fastsmo_count_by(&nanoseconds_spread, <long long>(1e9 * (now() - started)))

    cdef void split(self, RangeTask task, void *context, Index count, double item_cost, Index unit) noexcept nogil:
        """Run task(context, first, last) over runs of items, which cost about so many cycles each.

        The runs are multiples of `unit`, and vary with the number of threads. So no result may depend on them.
        """
        if count * item_cost <= 2 * SMALLEST_TASK:
            if count and not self.failed():
                task(context, 0, count)
            return
        cdef Ranges ranges = Ranges(task, context, count, run_length(count, item_cost, unit, self.threads))
        self.spread(run_range, &ranges, parts_of(count, ranges.length))

    cdef int finish(self) except -1:
        """Raise the first failure, if there was one. A team that stayed halted would skip later work without a word."""
        error = self.error
        self.error = None
        self.failures = 0
        if error is not None:
            raise error
        return 0
