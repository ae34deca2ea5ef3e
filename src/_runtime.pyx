"""What compiled code needs from the process: memory, threads, a clock and Ctrl-C.

Code without the GIL never raises. It records a failure in its Team; every loop then winds down,
and the entry point raises the failure once it holds the GIL again.
"""

import os

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals

cdef extern from "Python.h" nogil:
    unsigned long PyThread_get_thread_ident()

cdef extern from "threads.h" nogil:
    bint FASTSMO_OPENMP
    int omp_get_max_threads()
    double fastsmo_now()
    bint fastsmo_flag_is_set(int *flag)
    void fastsmo_count_up(void *counter)
    void fastsmo_spread(Task task, void *context, Index count, int threads,
                        int (*pulse)(void *) noexcept nogil, void *team)

# Quick enough for Ctrl-C, and rare enough that waiting for a busy GIL costs little.
cdef double POLL_SECONDS = 0.05
cdef Index CACHE_LINE = 64

HAS_OPENMP = FASTSMO_OPENMP
cdef bint forked = False


def _note_fork():
    # GNU OpenMP hangs in a child whose parent has run a parallel region.
    global forked
    forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def openmp_threads():
    """The threads that OpenMP offers, after OMP_NUM_THREADS and threadpoolctl."""
    return omp_get_max_threads()


cdef double now() noexcept nogil:
    return fastsmo_now()


def clock():
    """Seconds on the clock that deadlines use."""
    return now()


cdef class Arena:
    """Uninitialised, aligned memory that lives as long as the arena."""

    def __cinit__(self):
        self.blocks = []

    cdef void *take(self, Index count, Index item_size) except NULL:
        cdef Py_buffer view
        block = np.empty(<object>count * item_size + CACHE_LINE, np.uint8)
        self.blocks.append(block)
        PyObject_GetBuffer(block, &view, PyBUF_SIMPLE)
        cdef char *start = <char *>view.buf
        PyBuffer_Release(&view)
        return start + (-<Index>start & (CACHE_LINE - 1))


cdef int pulse(void *team) noexcept nogil:
    return (<Team>team).halted()


cdef class Team:
    """The threads of one call into compiled code."""

    def __init__(self, int threads, tick=None):
        self.threads = threads if FASTSMO_OPENMP and not forked else 1
        self.tick = tick
        self.owner = PyThread_get_thread_ident()
        self.next_poll = now() + POLL_SECONDS

    cdef bint halted(self) noexcept nogil:
        """Whether to give up. On the calling thread this also runs signal handlers, now and then."""
        if PyThread_get_thread_ident() == self.owner and now() >= self.next_poll:
            with gil:
                self.poll()
            self.next_poll = now() + POLL_SECONDS
        return fastsmo_flag_is_set(&self.halts)

    cdef void poll(self) noexcept:
        try:
            PyErr_CheckSignals()
            if self.tick is not None:
                self.tick(self.finished, self.violation)
        except BaseException as error:
            self.fail(error)

    cdef void fail(self, error) noexcept:
        if self.error is None:
            self.error = error
        fastsmo_count_up(&self.halts)

    cdef void fail_for_memory(self) noexcept nogil:
        with gil:
            self.fail(MemoryError)

    cdef void count_finished(self) noexcept nogil:
        fastsmo_count_up(&self.finished)

    cdef void spread(self, Task task, void *context, Index count, int threads) noexcept nogil:
        fastsmo_spread(task, context, count, threads, pulse, <void *>self)

    cdef int finish(self) except -1:
        """Raise the first failure, if there was one."""
        error, self.error = self.error, None
        if error is not None:
            raise error
        return 0
