"""Memory for a factor, within cache_size.

Solvers that run side by side take turns if their factors do not all fit. So a factor's size never depends on how many
solvers there are, and neither does the answer.
"""

from libc.stdlib cimport free, malloc

cdef extern from *:
    """
    #include <time.h>
    #define add_atomically(counter, amount) __atomic_add_fetch(counter, amount, __ATOMIC_SEQ_CST)
    #define sleep_briefly() nanosleep(&(struct timespec){0, 200000}, NULL)
    """
    Index add_atomically(Index *counter, Index amount) nogil
    void sleep_briefly() nogil

cdef Index CACHE_LINE = 64


cdef class Allowance:
    """The bytes that the solvers of one batch share."""

    def __init__(self, Index each, Index total):
        self.each = each
        self.total = max(total, each)


cdef class Workspace:

    def __init__(self, Allowance allowance, Team team):
        self.allowance = allowance
        self.team = team

    cdef void offer(self, void *memory, Index bytes) noexcept:
        if bytes > self.idle_bytes:
            self.idle = memory
            self.idle_bytes = bytes

    cdef Index capacity(self) noexcept nogil:
        return max(self.idle_bytes, self.allowance.each)

    cdef void *take(self, Index bytes) noexcept nogil:
        """Aligned memory, up to the capacity, until release(). NULL if the fit has failed or must stop."""
        if bytes <= self.idle_bytes:
            return self.idle
        while add_atomically(&self.allowance.held, bytes) > self.allowance.total:
            add_atomically(&self.allowance.held, -bytes)
            if self.team.halted():
                return NULL
            sleep_briefly()
        self.own_bytes = bytes
        self.own = malloc(bytes + CACHE_LINE)
        if not self.own:
            self.team.fail_for_memory()
            return NULL
        return <char *>self.own + (-<Index>self.own & (CACHE_LINE - 1))

    cdef void release(self) noexcept nogil:
        free(self.own)
        add_atomically(&self.allowance.held, -self.own_bytes)
        self.own = NULL
        self.own_bytes = 0
