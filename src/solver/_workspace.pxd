from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index


cdef class Allowance:
    cdef Index each   # the most bytes that one solver may ask for
    cdef Index total  # and that all may hold at once
    cdef Index held


cdef class Workspace:
    cdef Allowance allowance
    cdef Team team
    cdef void *idle      # memory that the solver holds already, and does not need meanwhile
    cdef Index idle_bytes
    cdef void *own       # or NULL
    cdef Index own_bytes

    cdef void offer(self, void *memory, Index bytes) noexcept
    cdef Index capacity(self) noexcept nogil
    cdef void *take(self, Index bytes) noexcept nogil
    cdef void release(self) noexcept nogil
