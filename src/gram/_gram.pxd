from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index, Matrix, Ops

# Writes row ids[k] of the matrix to out[k * n : (k + 1) * n]. Returns 0, or nonzero to stop the fit.
ctypedef int (*RowFunction)(void *context, const Index *ids, Index count, double *out) noexcept nogil


cdef class Gram:
    cdef Team team
    cdef readonly Index count     # rows, and columns
    cdef readonly double largest  # no row's size is larger, as far as is known
    cdef double lever             # how far from the origin the rows were centred, if that matters
    cdef Index rank               # an upper bound
    cdef bint has_single          # float32 values exist, and their error bound holds
    cdef bint worth_caching       # a value costs much more to compute than to read
    cdef bint scattered           # finding a row's features is most of the work, as in text
    cdef bint whole_rows          # part of a row costs as much as all of it
    cdef const Matrix *features   # X, if K is X X': apply() is then cheap, and always in float64
    cdef Index batch              # where values are dear: the fewest columns that are efficient to ask for; else 0
    cdef double values            # kernel values computed so far

    cdef Gram worker(self, Team team, int threads)
    cdef double size(self, Index row) noexcept nogil
    cdef double share(self, const Ops *ops, Index row) noexcept nogil
    cdef void fill_columns(self, const Ops *ops, const Index *rows, const Index *places, Index n_rows,
                           const Index *ids, Index count, void **columns) noexcept nogil
    cdef void fill_square(self, const Ops *ops, const Index *ids, Index count, void **rows) noexcept nogil
    cdef void apply(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, const double *weights,
                    Index count, double *out) noexcept nogil
    cdef void project(self, const Index *rows, Index n_rows, const double *w, double *out) noexcept nogil
    cdef double centring_shift(self, const Index *ids, const double *weights, Index count) noexcept nogil


cdef class SuppliedGram(Gram):
    cdef RowFunction function
    cdef void *context
    cdef object arena
    cdef double *sizes      # of the rows fetched so far; negative for the others
    cdef double *fetched    # room for `batch` rows

    cdef int connect(self, Index count, RowFunction function, void *context) except -1
    cdef SuppliedGram blank(self)
    cdef const double *fetch(self, const Index *ids, Index count) noexcept nogil
    cdef const double *row(self, const Index *ids, Index count, Index k) noexcept nogil
