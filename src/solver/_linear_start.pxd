cimport cython

from fastsmo._engine._descent cimport CoordinateDescent
from fastsmo._engine._linear cimport LinearGram
from fastsmo._engine._newton cimport NewtonStart
from fastsmo._engine._simd cimport Index
from fastsmo._engine._starter cimport Sizes, Starter
from fastsmo._engine._working_set cimport WorkingSet


cdef bint suits_newton(Index n_points, Index width, bint balanced) noexcept nogil


@cython.final
cdef class LinearStart(Starter):
    cdef LinearGram gram
    cdef WorkingSet working_set
    cdef NewtonStart newton
    cdef CoordinateDescent descent  # None if the sums are fixed

    # Of the problem in hand.
    cdef Index descents_left
    cdef double goal      # of the latest descent
    cdef double patience  # the cost that other methods may still spend before Newton's; infinite if it is not to run
