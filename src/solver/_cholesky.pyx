"""The Cholesky factor of a part of K plus a diagonal, made and used on several threads.

Each block belongs to one task, so no sum's order depends on the number of threads.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from fastsmo._engine._runtime cimport now
from fastsmo._engine._simd cimport FACTOR_WIDTH, parts_of, read, skip, to_columns, write

cdef Index WIDTH = FACTOR_WIDTH
cdef Index BAND = 4  # panels that a solve takes at a time: their triangle is serial, and what is above it is shared


cdef inline Index panel_start(Index index) noexcept nogil:
    return index * (index + 3) // 2 * FACTOR_WIDTH * FACTOR_WIDTH


cdef Index factor_bytes(const Ops *ops, Index size) noexcept nogil:
    cdef Index n_panels = parts_of(size, WIDTH)
    return (panel_start(n_panels) + n_panels * WIDTH) * ops.real_size


cdef Index largest_factor(const Ops *ops, double bytes) noexcept nogil:
    """The most rows whose factor fits in this much memory."""
    return max(<Index>sqrt(2 * bytes / ops.real_size) // WIDTH - 2, 0) * WIDTH


cdef void eliminate_block(void *context, Index task) noexcept nogil:
    """One block of the row `first`. The task next to the diagonal goes on to the diagonal block under it."""
    cdef Index row = (<Cholesky>context).first
    cdef void *panel = (<Cholesky>context).panel(row + 1 + task)
    (<Cholesky>context).ops.eliminate((<Cholesky>context).panel(row), panel, row * WIDTH)
    if task == 0:
        (<Cholesky>context).indefinite = (<Cholesky>context).ops.eliminate(panel, panel, (row + 1) * WIDTH)


cdef void forward_above(void *context, Index first, Index last) noexcept nogil:
    cdef const Ops *ops = (<Cholesky>context).ops
    cdef void *x = (<Cholesky>context).x
    cdef Index k, top = (<Cholesky>context).first
    for k in range(top + first, top + last):
        ops.subtract_down((<Cholesky>context).panel(k), x, 0, top * WIDTH, skip(ops, x, k * WIDTH))


cdef void backward_above(void *context, Index first, Index last) noexcept nogil:
    cdef const Ops *ops = (<Cholesky>context).ops
    cdef void *x = (<Cholesky>context).x
    cdef Index k
    for k in range((<Cholesky>context).first, (<Cholesky>context).last):
        ops.subtract_across((<Cholesky>context).panel(k), skip(ops, x, k * WIDTH), first * WIDTH, last * WIDTH, x)


@cython.final
cdef class Cholesky:

    def __init__(self, Gram gram):
        self.gram = gram

    cdef void *panel(self, Index index) noexcept nogil:
        return skip(self.ops, self.memory, panel_start(index))

    cdef void *diagonal_block(self, Index index) noexcept nogil:
        return skip(self.ops, self.panel(index), index * WIDTH * WIDTH)

    cdef void fill(self, const Ops *ops, void *memory, const Index *ids, Index size) noexcept nogil:
        """Take up K[ids, ids], in memory of factor_bytes(). The last panel is padded with the identity."""
        cdef Index k, end
        self.ops = ops
        self.memory = memory
        self.size = size
        self.n_panels = parts_of(size, WIDTH)
        self.x = self.panel(self.n_panels)
        memset(self.panel(self.n_panels - 1), 0, self.n_panels * WIDTH * WIDTH * ops.real_size)
        for k in range(self.n_panels):
            end = min((k + 1) * WIDTH, size)
            if not self.gram.gives_up():
                self.gram.fill_columns(ops, ids + k * WIDTH, end - k * WIDTH, ids, end,
                                       to_columns(self.panel(k), WIDTH))

    cdef double diagonal(self, Index row) noexcept nogil:
        """Of the matrix, until it is factored."""
        return read(self.ops, self.diagonal_block(row // WIDTH), row % WIDTH * (WIDTH + 1))

    cdef bint factor(self, const double *added, double deadline) noexcept nogil:
        """With `added` on the diagonal. False if that is not positive definite, or the fit must stop."""
        cdef Index k
        if self.gram.gives_up():
            return False
        for k in range(self.n_panels * WIDTH):
            write(self.ops, self.diagonal_block(k // WIDTH), k % WIDTH * (WIDTH + 1),
                  self.diagonal(k) + added[k] if k < self.size else 1)
        self.indefinite = self.ops.eliminate(self.memory, self.memory, 0)
        for k in range(self.n_panels - 1):
            if self.indefinite or (deadline < INFINITY and now() >= deadline):
                return False
            self.first = k
            self.gram.team.spread(eliminate_block, <void *>self, self.n_panels - 1 - k)
        return not (self.indefinite or self.gram.team.failed())

    cdef double pivot(self, Index row) noexcept nogil:
        """The curvature along one row's variable, when those of the rows before it follow to their optimum."""
        return 1 / self.diagonal(row) ** 2

    cdef void solve(self, double *values) noexcept nogil:
        """Multiply them by the matrix's inverse."""
        cdef const Ops *ops = self.ops
        cdef Index k, band, n_bands = parts_of(self.n_panels, BAND), size = self.size
        cdef double block_cost = WIDTH * WIDTH * ops.real_size / 32.0
        cdef void *x = self.x
        cdef void *own
        for k in range(size):
            write(ops, x, k, values[k])
        memset(skip(ops, x, size), 0, (self.n_panels * WIDTH - size) * ops.real_size)

        for band in range(n_bands):
            self.first = band * BAND
            self.last = min(self.first + BAND, self.n_panels)
            self.gram.team.split(forward_above, <void *>self, self.last - self.first, self.first * block_cost, 1)
            for k in range(self.first, self.last):
                own = skip(ops, x, k * WIDTH)
                ops.subtract_down(self.panel(k), x, self.first * WIDTH, k * WIDTH, own)
                ops.substitute(self.diagonal_block(k), False, own)

        for band in reversed(range(n_bands)):
            self.first = band * BAND
            self.last = min(self.first + BAND, self.n_panels)
            for k in reversed(range(self.first, self.last)):
                own = skip(ops, x, k * WIDTH)
                ops.substitute(self.diagonal_block(k), True, own)
                ops.subtract_across(self.panel(k), own, self.first * WIDTH, k * WIDTH, x)
            self.gram.team.split(backward_above, <void *>self, self.first, BAND * block_cost, 1)
        for k in range(size):
            values[k] = read(ops, x, k)
