from fastsmo._engine._simd cimport Index

ctypedef void (*Task)(void *context, Index index) noexcept nogil
ctypedef void (*RangeTask)(void *context, Index first, Index last) noexcept nogil

cdef extern from "runtime/threads.h" nogil:
    double now "fastsmo_now"()
    Index count_up "fastsmo_count_up"(Index *counter)  # atomic; returns the count before

cdef void *start_of(array) except NULL


cdef class Arena:
    cdef list blocks

    cdef void *take(self, Index count, Index item_size) except NULL
    cdef double *doubles(self, Index count) except NULL
    cdef Index *indices(self, Index count) except NULL


cdef class Team:
    cdef readonly int threads
    cdef Index failures          # nonzero once any thread has failed
    cdef object error            # the first failure, raised by finish()
    cdef object tick             # called as tick(finished, violation) at each poll, or None
    cdef unsigned long owner     # the thread that made the call
    cdef double next_poll
    cdef bint spreading          # the owner is inside a loop of several tasks
    cdef Index finished          # problems solved so far, for tick
    cdef double violation        # the latest that any solver has reported, for tick

    cdef bint halted(self) noexcept nogil
    cdef bint failed(self) noexcept nogil
    cdef void report(self, double violation) noexcept nogil
    cdef bint poll(self) noexcept
    cdef void fail(self, error) noexcept
    cdef void fail_for_memory(self) noexcept nogil
    cdef void *scratch(self, Index bytes) noexcept nogil
    cdef void spread(self, Task task, void *context, Index count) noexcept nogil
    cdef void split(self, RangeTask task, void *context, Index count, double item_cost, Index unit) noexcept nogil
    cdef int finish(self) except -1
