"""The nonzero coefficients of many outputs that share their support vectors."""

import numpy as np


cdef class Outputs:

    def __init__(self, Index most_outputs, Index most_entries):
        arena = self.arena = Arena()
        self.starts = arena.indices(most_outputs + 2)
        self.vectors = arena.indices(most_entries + 1)
        self.weights = arena.doubles(most_entries + 1)
        self.clear()

    cdef void clear(self) noexcept nogil:
        self.count = self.starts[0] = self.starts[1] = 0

    cdef void add(self, const double *coef, Index first, Index last) noexcept nogil:
        """Give the next output these vectors, of one row of coefficients."""
        cdef Index v, entry = self.starts[self.count + 1]
        for v in range(first, last):
            self.vectors[entry] = v
            self.weights[entry] = coef[v]
            entry += coef[v] != 0
        self.starts[self.count + 1] = entry

    cdef void finish_output(self) noexcept nogil:
        self.count += 1
        self.starts[self.count + 1] = self.starts[self.count]

    cdef void add_pairs(self, const double *coef, Index stride, const Index *ends, Index n_classes) noexcept nogil:
        """From a table in LIBSVM's layout, whose class c has the vectors up to ends[c]. One class makes one output."""
        cdef Index a, b
        if n_classes == 1:
            self.add(coef, 0, ends[0])
            self.finish_output()
        for a in range(n_classes):
            for b in range(a + 1, n_classes):
                self.add(coef + (b - 1) * stride, ends[a - 1] if a else 0, ends[a])
                self.add(coef + a * stride, ends[b - 1], ends[b])
                self.finish_output()

    def arrays(self):
        """The weights, vectors and starts, as a CSR matrix of [output, vector] takes them."""
        cdef Index entries = self.starts[self.count]
        weights = np.array(<double[:entries + 1]>self.weights)
        vectors = np.array(<Index[:entries + 1]>self.vectors)
        return weights[:entries], vectors[:entries], np.array(<Index[:self.count + 1]>self.starts)

    def __reduce__(self):
        return sparse_outputs, self.arrays()


def pair_outputs(const double[:, ::1] coef, const Index[::1] ends):
    """One output for each pair of classes."""
    cdef Outputs outputs = Outputs(ends.shape[0] ** 2 // 2 + 1, np.count_nonzero(coef))
    outputs.add_pairs(&coef[0, 0], coef.shape[1], &ends[0], ends.shape[0])
    return outputs


def sparse_outputs(weights, vectors, starts):
    """From the arrays of a CSR matrix of [output, vector]."""
    cdef Index count = len(starts) - 1, entries = len(weights)
    cdef Outputs outputs = Outputs(count, entries)
    outputs.count = count
    np.asarray(<Index[:count + 1]>outputs.starts)[:] = starts
    np.asarray(<Index[:entries + 1]>outputs.vectors)[:entries] = vectors
    np.asarray(<double[:entries + 1]>outputs.weights)[:entries] = weights
    return outputs
