"""Solves Newton's equations for a linear model: (diagonal + sum of weight * z z') x = b.

Each z is a row of X, with a 1 for its group's intercept. Narrow rows get a Cholesky factor. Wide rows get conjugate
gradients, preconditioned by the whole diagonal, so that the matrix is never formed.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from fastsmo._engine._runtime cimport Team, now
from fastsmo._engine._simd cimport (
    LAYOUT_DENSE, LINK_IDENTITY, OVERLAP_PRODUCT, SINK_ADD, Kernel, InstructionSet, Matrix, simd, to_slots, value_at,
)
from fastsmo._engine._tiles cimport fill_triangle

cdef Index WIDEST_FACTOR = 2000      # it then takes 32 MB
cdef Index SAMPLED_PER_FEATURE = 24  # rows enough to estimate the matrix
cdef Index BLOCK = 256
cdef Index PART_VARIABLES = 2048     # the least that is worth a thread
cdef double LIKELY_ITERATIONS = 20
cdef Index MOST_ITERATIONS = 2000


cdef double pass_cost(LinearGram gram, Index n_points) noexcept nogil:
    """Of X @ w. Costs are in entries of X read."""
    return n_points * (gram.rows.mean_entries * (3 if gram.rows.sparse else 1) + 8)


cdef double factor_cost(LinearGram gram, Index n_points) noexcept nogil:
    cdef double width = gram.matrix.width, factoring = width ** 3 / 24
    if gram.matrix.width > WIDEST_FACTOR:
        return INFINITY
    if gram.rows.sparse:
        return n_points * gram.rows.mean_entries ** 2 / 3 + factoring
    return min(n_points, SAMPLED_PER_FEATURE * (width + 20)) * width ** 2 / 20 + factoring


cdef double iteration_cost(LinearGram gram, Index n_points) noexcept nogil:
    return 2 * pass_cost(gram, n_points) + 6 * gram.matrix.width


cdef double hessian_cost(LinearGram gram, Index n_points) noexcept nogil:
    return min(factor_cost(gram, n_points), LIKELY_ITERATIONS * iteration_cost(gram, n_points))


cdef Index count_parts(LinearGram gram, Index variables) noexcept nogil:
    """Runs of variables for threads. Each has its own copy of w, which must cost less than its rows."""
    cdef Index affordable = <Index>(pass_cost(gram, variables) / (16 * gram.matrix.width))
    return min(variables // PART_VARIABLES, affordable, <Index>MOST_PARTS - 1) + 1


cdef void solve_by_cholesky(double *A, Index size, double *x, Team team) noexcept nogil:
    """x = inverse(A) @ x, from A's lower triangle. Pivots that rounding has eaten are raised."""
    cdef Index r, c
    cdef double *row
    for r in range(size):
        row = A + r * size
        if r % 64 == 63 and team.halted():
            return
        for c in range(r):
            row[c] = (row[c] - simd().dot(row, A + c * size, c)) / A[c * size + c]
        row[r] = sqrt(max(row[r] - simd().dot(row, row, r), 1e-13 * row[r]))
        x[r] = (x[r] - simd().dot(row, x, r)) / row[r]
    for r in reversed(range(size)):
        row = A + r * size
        x[r] /= row[r]
        for c in range(r):
            x[c] -= x[r] * row[c]


cdef void multiply_part(void *context, Index part) noexcept nogil:
    (<Hessian>context).multiply_part(part)


@cython.final
cdef class Hessian:

    def __init__(self, LinearGram gram, Index most_terms):
        cdef Index k, size = gram.matrix.width + 2
        self.gram = gram
        self.width = gram.matrix.width
        arena = self.arena = Arena()
        self.diagonal = arena.doubles(size)
        self.rows = arena.indices(most_terms)
        self.groups = <unsigned char *>arena.take(most_terms, 1)
        self.weights = arena.doubles(most_terms)
        self.scales = arena.doubles((3 + count_parts(gram, most_terms)) * size)
        self.residual = self.scales + size
        self.conjugate = self.residual + size
        self.products = self.conjugate + size
        if self.width <= WIDEST_FACTOR:
            self.matrix = arena.doubles(size * size)
            self.block = arena.doubles(2 * BLOCK * size)
            self.transposed = self.block + BLOCK * size
            self.in_order = arena.indices(size)
            for k in range(size):
                self.in_order[k] = k

    cdef void solve(self, double *x, bint exactly, double shrinkage) noexcept nogil:
        """x holds b, and gets the answer. Conjugate gradients multiply the residual by `shrinkage`.

        Unless it is to be solved `exactly`, a sample of many dense rows stands for them all.
        """
        cdef double likely = max(<double>self.iterations, LIKELY_ITERATIONS)
        if factor_cost(self.gram, self.count) > likely * iteration_cost(self.gram, self.count):
            self.solve_by_conjugate_gradients(x, shrinkage)
            return
        exactly |= self.gram.rows.sparse
        self.form(1 if exactly else self.count // (SAMPLED_PER_FEATURE * (self.size + 20)) + 1)
        solve_by_cholesky(self.matrix, self.size, x, self.gram.team)

    cdef void form(self, Index every) noexcept nogil:
        cdef Index k, term = every - 1
        memset(self.matrix, 0, self.size * self.size * sizeof(double))
        while term < self.count:
            self.add_term(term, every * self.weights[term])
            term += every
        self.flush_block()
        for k in range(self.size):
            self.matrix[k * self.size + k] += self.diagonal[k]
            self.scales[k] = 1 / self.matrix[k * self.size + k]

    cdef void add_term(self, Index term, double weight) noexcept nogil:
        cdef const Matrix *X = self.gram.matrix
        cdef Index a, b, row = self.rows[term], group = self.width + self.groups[term]
        cdef double *line
        cdef double scaled
        if X.starts:
            for a in range(X.starts[row], X.starts[row + 1]):
                line = self.matrix + X.columns[a] * self.size
                scaled = weight * value_at(X, a)
                for b in range(X.starts[row], a + 1):
                    line[X.columns[b]] += scaled * value_at(X, b)
            if group < self.size:
                simd().add_row(X, row, weight, self.matrix + group * self.size)
                self.matrix[group * self.size + group] += weight
            return
        line = self.block + self.in_block * self.size
        memset(line, 0, self.size * sizeof(double))
        simd().add_row(X, row, sqrt(weight), line)
        if group < self.size:
            line[group] = sqrt(weight)
        self.in_block += 1
        if self.in_block == BLOCK:
            self.flush_block()

    cdef void flush_block(self) noexcept nogil:
        """The block's part of the matrix is the linear kernel's matrix of its columns."""
        cdef Kernel linear = Kernel(OVERLAP_PRODUCT, LINK_IDENTITY, 0, 0, 0)
        cdef Matrix columns
        memset(&columns, 0, sizeof(Matrix))
        columns.layout = LAYOUT_DENSE
        columns.doubles = self.transposed
        columns.width = self.in_block
        columns.stride = BLOCK
        if self.in_block:
            simd().float64.transpose(self.block, self.size, self.in_block, self.size, self.transposed, BLOCK)
            fill_triangle(self.gram.team, simd().float64, &linear, &columns, self.in_order, self.size,
                          to_slots(SINK_ADD, self.matrix, self.size, NULL), self.in_block / 16.0, False)
        self.in_block = 0

    cdef void find_scales(self) noexcept nogil:
        cdef const Matrix *X = self.gram.matrix
        cdef double *sums = self.scales
        cdef double value
        cdef Index term, k, row
        memset(sums, 0, (self.width + 2) * sizeof(double))
        for term in range(self.count):
            row = self.rows[term]
            sums[self.width + self.groups[term]] += self.weights[term]
            if X.starts:
                for k in range(X.starts[row], X.starts[row + 1]):
                    sums[X.columns[k]] += self.weights[term] * value_at(X, k) * value_at(X, k)
            else:
                for k in range(X.width):
                    value = value_at(X, row * X.stride + k) - (X.centre[k] if X.centre else 0)
                    sums[k] += self.weights[term] * value * value
        for k in range(self.size):
            sums[k] = 1 / (sums[k] + self.diagonal[k])

    cdef void multiply_part(self, Index part) noexcept nogil:
        cdef const InstructionSet *code = simd()
        cdef const Matrix *X = self.gram.matrix
        cdef double *product = self.products + part * (self.width + 2)
        cdef double along
        cdef Index term, intercept
        memset(product, 0, (self.width + 2) * sizeof(double))
        for term in range(self.count * part // self.n_parts, self.count * (part + 1) // self.n_parts):
            if term % 4096 == 4095 and self.gram.team.halted():
                break
            intercept = self.width + self.groups[term]
            along = self.weights[term] * (code.row_dot(X, self.rows[term], self.conjugate) + self.conjugate[intercept])
            code.add_row(X, self.rows[term], along, product)
            product[intercept] += along

    cdef void solve_by_conjugate_gradients(self, double *x, double shrinkage) noexcept nogil:
        cdef double *residual = self.residual
        cdef double *conjugate = self.conjugate
        cdef double *product = self.products
        cdef double goal = 0, previous = INFINITY, current, step
        cdef Index k, part, size = self.size
        self.n_parts = count_parts(self.gram, self.count)
        self.find_scales()
        memcpy(residual, x, size * sizeof(double))
        memset(x, 0, size * sizeof(double))
        memset(conjugate, 0, (self.width + 2) * sizeof(double))
        self.iterations = 0
        while self.iterations < MOST_ITERATIONS and not self.gram.team.halted() and now() < self.deadline:
            current = 0
            for k in range(size):
                current += self.scales[k] * residual[k] * residual[k]
            if not self.iterations:
                goal = shrinkage * shrinkage * current
            if not current > goal:
                break
            step = current / previous
            for k in range(size):
                conjugate[k] = self.scales[k] * residual[k] + step * conjugate[k]
            self.gram.team.spread(multiply_part, <void *>self, self.n_parts)
            for part in range(1, self.n_parts):
                for k in range(size):
                    product[k] += product[part * (self.width + 2) + k]
            for k in range(size):
                product[k] += self.diagonal[k] * conjugate[k]
            step = current / simd().dot(conjugate, product, size)
            if not 0 < step < INFINITY:
                break
            for k in range(size):
                x[k] += step * conjugate[k]
                residual[k] -= step * product[k]
            previous = current
            self.iterations += 1
