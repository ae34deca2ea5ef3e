from fastsmo._engine._merger cimport Merger
from fastsmo._engine._problem cimport Figures, Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index
from fastsmo._engine._solver cimport Solver
from fastsmo._engine._sums cimport Sums


cdef class Scaled:
    cdef Arena arena
    cdef Problem problem
    cdef double *lower
    cdef double *upper
    cdef double *ridge
    cdef double *beta

    cdef void set_to(self, const Problem *unit, double C) noexcept nogil


cdef class Path:
    cdef Solver solver
    cdef bint best_whole  # as the Gram has it, for one C
    cdef Merger merger    # None if no two rows are equal
    cdef Scaled searched  # the merged problem, or else the caller's
    cdef Scaled unmerged
    cdef Sums unmerged_sums
    cdef bint known       # the solver's sums are those of `searched`

    cdef void run(self, const Problem *unit, const double *Cs, Index n_steps, double *beta, Index beta_stride,
                  Figures *figures, Index figures_stride) noexcept nogil
    cdef void move_to(self, const Problem *unit, double C, double ratio) noexcept nogil
    cdef void unmerge(self, const Problem *unit, double C, Figures *figures) noexcept nogil
