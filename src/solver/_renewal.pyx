"""Renews a tile in place. A variable that stays in the working set keeps its position, and its values with it."""

from fastsmo._engine._simd cimport is_float64

cdef Index BAND = 16  # rows that are written together, so that each line read serves them all

ctypedef fused real:
    float
    double


cdef inline void mirror_band(real *tile, Index stride, const Index *rows, Index n_rows, const Index *fresh,
                             Index n_fresh) noexcept nogil:
    cdef Index r, k
    cdef const real *source
    for k in range(n_fresh):
        source = tile + fresh[k] * stride
        for r in range(n_rows):
            tile[rows[r] * stride + fresh[k]] = source[rows[r]]


cdef void mirror_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Index count, stride = (<Renewal>context).sub.stride, n_fresh = (<Renewal>context).n_fresh
    cdef void *tile = (<Renewal>context).sub.tile
    cdef const Index *stale = (<Renewal>context).stale
    cdef const Index *fresh = (<Renewal>context).fresh
    while first < last:
        count = min(BAND, last - first)
        if is_float64((<Renewal>context).sub.ops):
            mirror_band(<double *>tile, stride, stale + first, count, fresh, n_fresh)
        else:
            mirror_band(<float *>tile, stride, stale + first, count, fresh, n_fresh)
        first += count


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
