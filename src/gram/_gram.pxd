from fastsmo._engine._bounds cimport Bounded, ErrorBound, error_share, kernel_size, overlap_roundings
from fastsmo._engine._runtime cimport Arena, Team
from fastsmo._engine._simd cimport Index, Kernel, Matrix, Ops, Sink


# Some columns of K, and a weight for each.
cdef struct Terms:
    Index *ids
    double *weights
    Index count

cdef Terms new_terms(Arena arena, Index room) except *


cdef class Gram:
    cdef Team team
    cdef readonly Index count      # rows, and columns
    cdef Kernel kernel
    cdef const Matrix *matrix      # the rows' features, or NULL if K is given
    cdef const double *norms       # by row, or NULL if `largest` is all that is known
    cdef readonly double largest   # no row's size is larger, as far as is known
    cdef double centre_length      # how far from the origin the rows were centred, if the kernel can tell
    cdef Index rank                # an upper bound
    cdef const Index *duplicates   # by row: the first row that equals it; or NULL
    cdef object duplicate_array

    # What the solver should know about the cost of values.
    cdef readonly double cost      # roughly the cycles of one float32 value; 0 if only whole tiles may be asked for
    cdef readonly bint has_single  # float32 values exist, and their error bound holds
    cdef bint float64_updates      # apply() costs no more in float64
    cdef bint linear               # K is X X' plus a constant, for X = matrix, and apply() costs one pass over X
    cdef readonly bint worth_caching  # a value costs much more to compute than to read
    cdef readonly bint scattered   # finding a row's features is most of the work, as in text
    cdef double kept_bytes         # of cache_size, that a table of its values holds
    cdef double cache_share        # of cache_size, that is left to each solver
    cdef bint whole_rows           # part of a row costs as much as all of it
    cdef bint calls_python         # so only the calling thread may use it
    cdef bint best_whole           # a problem's whole tile costs little more than the columns that it will need
    cdef Index batch               # where values are costly: the fewest columns that are efficient to ask for; else 0

    cdef Index least_shared        # if not 0, apply() may use symmetry where so many rows are terms too
    cdef double deadline           # apply() and extend() give up after this time
    cdef bint overdue              # one has, so its sums mean nothing
    cdef double values             # kernel values computed so far

    cdef Gram worker(self, Team team)
    cdef Gram copy_to(self, Gram copy, Team team)
    cdef void set_gamma(self, double gamma) noexcept nogil
    cdef bint gives_up(self) noexcept nogil
    cdef void fill_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                           Sink sink) noexcept nogil
    cdef Index reserve_index(self, Index most_rows, Index room) except -1
    cdef void fill_long_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                                Sink sink) noexcept nogil
    cdef void fill_square(self, const Ops *ops, const Index *ids, Index count, void *out, Index stride) noexcept nogil
    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil
    cdef ErrorBound tile_error(self, const Ops *ops, Terms terms) noexcept nogil
    cdef ErrorBound fresh_error(self, Terms terms) noexcept nogil
    cdef void extend(self, const Index *rows, Index n_rows, Terms terms, Bounded *out) noexcept nogil
    cdef Bounded extended_sum(self, Index row, Terms terms) noexcept nogil
    cdef Bounded centring_shift(self, Terms terms, double negligible) noexcept nogil


cdef inline double size_of(Gram gram, Index row) noexcept nogil:
    """A number with |K[i, j]| <= size(i) * size(j). The floor keeps the bound true where float32 underflows."""
    if not gram.norms or gram.norms[row] < 0:
        return gram.largest
    return max(kernel_size(&gram.kernel, gram.norms[row]), 1e-9 * gram.largest)


cdef inline double share_of(Gram gram, Index row) noexcept nogil:
    """This row's part in the error of its kernel values, in either precision; see _bounds.pxd."""
    if not gram.matrix:
        return 0
    return error_share(&gram.kernel, overlap_roundings(gram.matrix, row, False), gram.norms[row])


cdef inline double error_at(Gram gram, ErrorBound bound, Index row) noexcept nogil:
    return size_of(gram, row) * (bound.fixed + bound.per_share * share_of(gram, row))


cdef inline double mass_of(Gram gram, Terms terms) noexcept nogil:
    """The sum of |weight| * size: times a row's size, it bounds every partial sum of that row."""
    cdef double mass = 0
    cdef Index k
    for k in range(terms.count):
        mass += abs(terms.weights[k]) * size_of(gram, terms.ids[k])
    return mass
