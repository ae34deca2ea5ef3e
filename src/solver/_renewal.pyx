"""Renews a tile in place. A variable that stays in the working set keeps its position, and its values with it."""

from fastsmo._engine._simd cimport is_float64

cdef Index BAND = 16  # rows for one thread, so that each line read serves them all

ctypedef fused real:
    float
    double


cdef inline void mirror_four(real *tile, Index stride, Index a, Index b, Index c, Index d, const Index *fresh,
                             Index n_fresh) noexcept nogil:
    """Four rows at once, since a CPU may hold back every load until each store has its address."""
    cdef Index k, column
    cdef const real *source
    for k in range(n_fresh):
        column = fresh[k]
        source = tile + column * stride
        (tile[a * stride + column], tile[b * stride + column], tile[c * stride + column],
         tile[d * stride + column]) = source[a], source[b], source[c], source[d]


cdef void mirror_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Index a, b, c, d, stride = (<Renewal>context).sub.stride, n_fresh = (<Renewal>context).n_fresh
    cdef void *tile = (<Renewal>context).sub.tile
    cdef const Index *stale = (<Renewal>context).stale
    cdef const Index *fresh = (<Renewal>context).fresh
    while first < last:
        a = stale[first]
        b = stale[min(first + 1, last - 1)]
        c = stale[min(first + 2, last - 1)]
        d = stale[min(first + 3, last - 1)]
        if is_float64((<Renewal>context).sub.ops):
            mirror_four(<double *>tile, stride, a, b, c, d, fresh, n_fresh)
        else:
            mirror_four(<float *>tile, stride, a, b, c, d, fresh, n_fresh)
        first += 4


cdef class Renewal:

    def __init__(self, Subproblem sub, Team team, Index capacity):
        self.sub = sub
        self.team = team
        arena = self.arena = Arena()
        self.fresh = arena.indices(capacity)
        self.stale = arena.indices(capacity)
        self.keys = arena.indices(capacity)

    cdef void select(self, const Index *by_position) noexcept nogil:
        """Fill in `keys`."""
        cdef Index k
        for k in range(self.n_fresh):
            self.keys[k] = by_position[self.fresh[k]]

    cdef void mirror(self) noexcept nogil:
        """Once the fresh rows are filled, copy them into the stale rows' columns."""
        self.team.split(mirror_rows, <void *>self, self.n_stale, 3 * self.n_fresh + 1, BAND)
