"""A data matrix in the layout that the vector code streams, and its equal rows."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport LAYOUT_DENSE, LAYOUT_SPARSE, simd, parts_of, slab_of, value_at

cdef Index ROWS_PER_PART = 16384  # of the search for equal rows, whose table then stays in L2
cdef Index SLAB = 1024            # features, which are still in L1 for a second pass

ctypedef void (*RowJob)(Rows rows, Index row) noexcept nogil

cdef struct Sweep:
    void *rows
    RowJob job


cdef void sweep_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Sweep *sweep = <Sweep *>context
    cdef Index row
    for row in range(first, last):
        sweep.job(<Rows>sweep.rows, row)


cdef int for_each_row(Rows rows, RowJob job, double row_length, Team team) except -1:
    cdef Sweep sweep = Sweep(<void *>rows, job)
    with nogil:
        team.split(sweep_rows, &sweep, rows.count, 20 + row_length, 1)
    return team.finish()


cdef inline uint64_t mix(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL
    return (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9ULL


cdef list view_matrix(X, Matrix *matrix):
    """Point `matrix` at a C-ordered array or a canonical CSR matrix of floats. Returns what must stay alive."""
    cdef const float[::1] singles
    cdef const double[::1] doubles
    cdef const int32_t[::1] columns
    cdef const int64_t[::1] starts
    memset(matrix, 0, sizeof(Matrix))
    matrix.width = matrix.stride = X.shape[1]
    if isinstance(X, np.ndarray):
        matrix.layout = LAYOUT_DENSE
        arrays = [X.reshape(-1)]
    else:
        matrix.layout = LAYOUT_SPARSE
        arrays = [X.data, np.asarray(X.indices, np.int32), np.asarray(X.indptr, np.int64)]
        columns, starts = arrays[1:]
        matrix.columns = &columns[0]
        matrix.starts = &starts[0]
    if arrays[0].dtype == np.float32:
        singles = arrays[0]
        matrix.singles = &singles[0]
    else:
        doubles = arrays[0]
        matrix.doubles = &doubles[0]
    return arrays


cdef class Rows:
    """The rows of X, seen from a centre. X is read in place, in float32 or float64.

    With `sparse`, an array keeps only the entries that differ from the centre. A CSR matrix must have
    had its centre subtracted already, exactly. `hashed` prepares for `duplicates`.
    """

    def __init__(self, X, centre, int overlap, Team team, *, bint sparse=False, bint hashed=False):
        cdef const double[::1] values
        cdef int64_t *ends
        cdef Index row, most_entries = 0
        self.arena = Arena()
        self.views = view_matrix(X, &self.given)
        self.count = X.shape[0]
        self.matrix = self.given
        self.centre = centre
        self.overlap = overlap
        self.sparse = sparse or self.given.layout == LAYOUT_SPARSE
        if centre is not None and self.given.layout == LAYOUT_DENSE:
            values = centre
            self.matrix.centre = self.centre_values = &values[0]

        if self.sparse and self.given.layout == LAYOUT_DENSE:
            self.matrix.layout = LAYOUT_SPARSE
            self.matrix.singles = NULL
            self.matrix.centre = NULL
            self.matrix.starts = ends = <int64_t *>self.arena.take(self.count + 1, sizeof(int64_t))
            for_each_row(self, self.count_entries, self.matrix.width, team)
            ends[0] = 0
            for row in range(self.count):
                ends[row + 1] += ends[row]
            self.matrix.doubles = self.arena.doubles(ends[self.count] + 1)
            self.matrix.columns = <int32_t *>self.arena.take(ends[self.count] + 1, sizeof(int32_t))
            for_each_row(self, self.copy_entries, 2 * self.matrix.width, team)

        self.mean_entries = self.matrix.width
        if self.sparse:
            self.mean_entries = <double>self.matrix.starts[self.count] / max(self.count, 1)
            for row in range(self.count):
                if self.matrix.starts[row + 1] - self.matrix.starts[row] > most_entries:
                    self.longest_row = row
                    most_entries = self.matrix.starts[row + 1] - self.matrix.starts[row]
        if hashed:
            self.products = self.arena.doubles(self.count)
            self.probe = self.arena.doubles(min(self.matrix.width, SLAB))
            for row in range(0 if self.sparse else min(self.matrix.width, SLAB)):
                self.probe[row] = 1 + (mix(row + 1) >> 11) * 2.0 ** -53

        values = self.norms = np.empty(self.count)
        self.matrix.norms = self.given.norms = &values[0]
        for_each_row(self, self.measure, self.mean_entries, team)
        self.least_norm = INFINITY
        for row in range(self.count):
            if not values[row] <= self.largest_norm and self.largest_norm == self.largest_norm:
                self.largest_norm = values[row]
            if 0 < values[row] < self.least_norm:
                self.least_norm = values[row]

    def keep_rounded(self, Team team):
        """Copy dense rows to float32, unless they are that already, since a search streams them many times."""
        if not (self.sparse or self.matrix.rounded or (self.matrix.singles and not self.matrix.centre)):
            self.matrix.rounded = <float *>self.arena.take(self.count * self.matrix.width, sizeof(float))
            try:
                for_each_row(self, self.round_row, self.matrix.width, team)
            except BaseException:
                self.matrix.rounded = NULL
                raise

    cdef void count_entries(self, Index row) noexcept nogil:
        cdef Matrix given = self.given
        cdef const double *centre = self.centre_values
        cdef Index k, entries = 0
        for k in range(given.width):
            entries += value_at(&given, row * given.width + k) != (centre[k] if centre else 0)
        (<int64_t *>self.matrix.starts)[row + 1] = entries

    cdef void copy_entries(self, Index row) noexcept nogil:
        cdef Matrix given = self.given, made = self.matrix
        cdef const double *centre = self.centre_values
        cdef Index k, entry = made.starts[row], end = made.starts[row + 1]
        cdef double value
        for k in range(given.width):
            if entry == end:
                break
            # Writing every value and keeping some avoids a branch that cannot be predicted.
            value = value_at(&given, row * given.width + k) - (centre[k] if centre else 0)
            (<double *>made.doubles)[entry] = value
            (<int32_t *>made.columns)[entry] = k
            entry += value != 0

    cdef void measure(self, Index row) noexcept nogil:
        cdef const Matrix *matrix = &self.matrix
        cdef double norm = 0, product = 0
        cdef Matrix slab
        cdef Index e, k
        if self.sparse:
            norm = simd().row_norm(matrix, row, self.overlap)
            for e in range(matrix.starts[row], matrix.starts[row + 1 if self.products else row]):
                product += value_at(matrix, e) * <int64_t>(mix(matrix.columns[e] + 1) >> 11)
        for k in range(0 if self.sparse else parts_of(matrix.width, SLAB)):
            slab = slab_of(matrix, k * SLAB, SLAB)
            norm += simd().row_norm(&slab, row, self.overlap)
            if self.products:
                product += simd().row_dot(&slab, row, self.probe) * (1 + (mix(k) >> 11) * 2.0 ** -53)
        (<double *>matrix.norms)[row] = norm
        if self.products:
            self.products[row] = product

    cdef void round_row(self, Index row) noexcept nogil:
        simd().round_row(&self.matrix, row, <float *>self.matrix.rounded + row * self.matrix.width)

    cdef bint equal(self, Index a, Index b) noexcept nogil:
        cdef const Matrix *m = &self.given
        cdef Index k, first = a * m.width, second = b * m.width, length = m.width
        if m.starts:
            first = m.starts[a]
            second = m.starts[b]
            length = m.starts[a + 1] - m.starts[a]
            if length != m.starts[b + 1] - second:
                return False
        for k in range(length):
            if value_at(m, first + k) != value_at(m, second + k):
                return False
            if m.starts and m.columns[first + k] != m.columns[second + k]:
                return False
        return True

    def duplicates(self, Team team):
        """For each row, the first row that equals it. None if no two are equal."""
        cdef Arena arena = Arena()
        cdef Index n_parts = min(parts_of(self.count, ROWS_PER_PART), team.threads)
        cdef Index[::1] duplicates = np.empty(self.count, np.intp)
        cdef DuplicateSearch search = DuplicateSearch(<void *>self, <void *>team, n_parts, &duplicates[0],
                                                      arena.indices(n_parts))
        with nogil:
            team.spread(find_duplicates, &search, n_parts)
        team.finish()
        return np.asarray(duplicates) if any([search.found[part] for part in range(n_parts)]) else None


cdef struct DuplicateSearch:
    void *rows
    void *team
    Index n_parts
    Index *duplicates
    Index *found  # by part


cdef inline uint64_t hash_of(const double *products, const double *norms, Index row) noexcept nogil:
    cdef uint64_t[2] bits
    cdef double product = products[row] + 0.0  # -0.0 equals 0.0
    memcpy(bits, &product, 8)
    memcpy(bits + 1, norms + row, 8)
    return mix(bits[0] + 3 * bits[1])


cdef void find_duplicates(void *context, Index part) noexcept nogil:
    """Among the rows whose hashes fall to this part."""
    cdef DuplicateSearch *search = <DuplicateSearch *>context
    cdef const double *products = (<Rows>search.rows).products
    cdef const double *norms = (<Rows>search.rows).matrix.norms
    cdef Index row, place, first, own = 0, size = 16, found = 0, count = (<Rows>search.rows).count
    cdef uint64_t hashed, parts = search.n_parts
    for row in range(count):
        own += (hash_of(products, norms, row) >> 32) * parts >> 32 == <uint64_t>part
    while size < 2 * own:
        size *= 2
    cdef int32_t *table = <int32_t *>malloc(size * sizeof(int32_t))
    if not table:
        (<Team>search.team).fail_for_memory()
        return
    memset(table, -1, size * sizeof(int32_t))
    for row in range(count):
        hashed = hash_of(products, norms, row)
        if row % 4096 == 0 and (<Team>search.team).halted():
            break
        if (hashed >> 32) * parts >> 32 != <uint64_t>part:
            continue
        place = (hashed >> 8) & (size - 1)
        first = table[place]
        while first >= 0 and not (products[first] == products[row] and (<Rows>search.rows).equal(first, row)):
            place = (place + 1) & (size - 1)
            first = table[place]
        if first < 0:
            first = table[place] = row
        search.duplicates[row] = first
        found += first != row
    search.found[part] = found
    free(table)
