from fastsmo._engine._cache cimport ColumnCache
from fastsmo._engine._gram cimport Gram
from fastsmo._engine._problem cimport Problem
from fastsmo._engine._runtime cimport Arena
from fastsmo._engine._simd cimport Index, Ops

cdef enum:
    CAN_RISE = 1
    CAN_FALL = 2
    FREE = 3
    MOST_GENERATIONS = 64

# The points that one shrinking put to sleep.
cdef struct Generation:
    Index first, last  # their range in `active`
    Index first_entry  # where the log stood then

# A point's value before its first change since the latest shrinking.
cdef struct Entry:
    Index point
    double before

# Kernel columns added to the sums, totalled in the two ways that the error bound needs.
cdef struct Movement:
    double plain, shared


cdef class Iterate:
    cdef Gram gram
    cdef ColumnCache cache
    cdef Arena arena
    cdef Problem problem
    cdef const Ops *ops          # the precision of the search
    cdef unsigned char *freedom  # by variable: CAN_RISE | CAN_FALL
    cdef double power            # the sum of (beta * size)^2

    cdef double *slop            # by point: a bound on the error in its sum, apart from `pending`
    cdef Movement pending        # not yet added to the active points' slop
    cdef Index pending_updates
    cdef double *known_beta      # by point: a start whose sums were given, or NULL
    cdef double *known_sums

    cdef Index n_active
    cdef Index *active           # every point: the active ones in order, then the sleepers
    cdef Index *active_rows      # their rows of K
    cdef Index *place            # by point: its index in `active`
    cdef Generation generations[MOST_GENERATIONS]
    cdef int n_generations
    cdef Entry *log
    cdef Index log_length
    cdef unsigned char *logged   # by point: the generation in which it was last logged

    cdef Index *points           # scratch, each as long as the problem
    cdef Index *rows
    cdef Index *ids              # also as long as a working set, which may hold a point twice
    cdef double *weights
    cdef double *out
    cdef double *before
    cdef void **columns          # scratch, as long as a working set

    cdef void remember_start(self, const Problem *problem) noexcept nogil
    cdef void load(self, const Problem *problem, const Ops *ops) noexcept nogil
    cdef void activate_all(self) noexcept nogil
    cdef void use(self, const Ops *ops) noexcept nogil
    cdef void assign(self, Index variable, double value) noexcept nogil
    cdef void update_sums(self, const Index *points, const double *changes, Index count, bint cached) noexcept nogil
    cdef void charge(self, const Index *ids, const double *changes, Index count) noexcept nogil
    cdef Movement movement(self, const Index *ids, const double *weights, Index count) noexcept nogil
    cdef void add_slop(self, Index first, Index last, Movement moved, Index updates) noexcept nogil
    cdef void settle(self) noexcept nogil
    cdef Index list_support(self, const double *origin) noexcept nogil
    cdef void refresh(self, const Index *points, Index count) noexcept nogil
    cdef void rebalance(self) noexcept nogil
    cdef void stretch(self, double factor) noexcept nogil
    cdef double noise(self, double epsilon) noexcept nogil
    cdef void shrink(self, const double *m, const double *M, double least_share) noexcept nogil
    cdef void wake(self) noexcept nogil
