"""Another Gram matrix, with some of its rows and the same columns negated. That is exact, so its bounds carry over."""

from fastsmo._engine._bounds cimport Bounded, ErrorBound
from fastsmo._engine._gram cimport Gram, Terms
from fastsmo._engine._runtime cimport Arena, Team
from fastsmo._engine._simd cimport Index, Ops, Sink, read, skip, write


cdef class SignedGram(Gram):
    """signs[i] * K[i, j] * signs[j], for the K of a named kernel other than the linear one."""

    cdef Gram plain
    cdef const double[::1] signs
    cdef Arena arena
    cdef double *weights

    def __init__(self, Gram plain, const double[::1] signs):
        plain.copy_to(self, plain.team)
        self.plain = plain
        self.signs = signs
        self.duplicates = NULL  # equal rows may differ in sign

    cdef Gram worker(self, Team team):
        cdef SignedGram copy = SignedGram(self.plain.worker(team), self.signs)
        copy.arena = Arena()
        copy.weights = copy.arena.doubles(self.count)
        return copy

    cdef Terms hand_over(self, Terms terms) noexcept nogil:
        """The plain matrix's terms. It also learns our deadline."""
        cdef Index c
        self.plain.deadline = self.deadline
        self.plain.overdue = self.overdue
        for c in range(terms.count):
            self.weights[c] = terms.weights[c] * self.signs[terms.ids[c]]
        return Terms(terms.ids, self.weights, terms.count)

    cdef void take_back(self) noexcept nogil:
        self.overdue |= self.plain.overdue
        self.values += self.plain.values
        self.plain.values = 0

    cdef void sign_column(self, const Ops *ops, void *column, const Index *places, const Index *rows, Index n_rows,
                          double sign) noexcept nogil:
        cdef const double *signs = &self.signs[0]
        cdef Index r, place
        for r in range(n_rows):
            place = places[r] if places else r
            write(ops, column, place, read(ops, column, place) * (sign * signs[rows[r]]))

    cdef void fill_columns(self, const Ops *ops, const Index *rows, Index n_rows, const Index *ids, Index count,
                           Sink sink) noexcept nogil:
        cdef Index c
        cdef void *column
        self.plain.fill_columns(ops, rows, n_rows, ids, count, sink)
        self.take_back()
        for c in range(count):
            column = skip(ops, sink.out, (sink.slots[c] if sink.slots else c) * sink.stride)
            self.sign_column(ops, column, sink.places, rows, n_rows, self.signs[ids[c]])

    cdef void fill_square(self, const Ops *ops, const Index *ids, Index count, void *out, Index stride) noexcept nogil:
        cdef Index c
        self.plain.fill_square(ops, ids, count, out, stride)
        self.take_back()
        for c in range(count):
            self.sign_column(ops, skip(ops, out, c * stride), NULL, ids, count, self.signs[ids[c]])

    cdef ErrorBound apply(self, const Ops *ops, const Index *rows, Index n_rows, Terms terms,
                          double *out) noexcept nogil:
        cdef Index r
        for r in range(n_rows):  # what `out` holds already is negated twice
            out[r] *= self.signs[rows[r]]
        cdef ErrorBound bound = self.plain.apply(ops, rows, n_rows, self.hand_over(terms), out)
        self.take_back()
        for r in range(n_rows):
            out[r] *= self.signs[rows[r]]
        return bound

    cdef ErrorBound tile_error(self, const Ops *ops, Terms terms) noexcept nogil:
        return self.plain.tile_error(ops, terms)

    cdef ErrorBound fresh_error(self, Terms terms) noexcept nogil:
        return self.plain.fresh_error(terms)

    cdef void extend(self, const Index *rows, Index n_rows, Terms terms, Bounded *out) noexcept nogil:
        cdef Index r
        self.plain.extend(rows, n_rows, self.hand_over(terms), out)
        self.take_back()
        for r in range(n_rows):
            out[r].value *= self.signs[rows[r]]
