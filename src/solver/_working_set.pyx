"""Chooses each round's variables, hands them to SMO with their tile of K, and takes back the result."""

from libc.math cimport INFINITY, isfinite, sqrt
from libc.string cimport memset

from fastsmo._engine._bounds cimport ErrorBound, larger_error
from fastsmo._engine._gram cimport new_terms
from fastsmo._engine._policy cimport policy
from fastsmo._engine._problem cimport Problem, group_of, is_free, n_variables, own_part, point_of
from fastsmo._engine._simd cimport (
    SCAN_PADDING, SINK_COLUMNS, Sink, is_float64, read, round_up, skip, to_columns, to_slots, write,
)
from fastsmo._engine._scan cimport MOST_CANDIDATES


cdef Index capacity_for(Index variables) noexcept nogil:
    """The most positions that a subproblem can need. Each lane's worst violator comes on top of its offers."""
    return round_up(min(variables, <Index>(MOST_CANDIDATES + 4)), SCAN_PADDING) + SCAN_PADDING


cdef inline double active_residual(Iterate iterate, Index variable) noexcept nogil:
    cdef Index point = point_of(&iterate.problem, variable)
    return iterate.problem.target[variable] - own_part(&iterate.problem, point) - iterate.values[iterate.place[point]]


cdef inline double middle(Scan scan, int group) noexcept nogil:
    """About the group's intercept. F is kept relative to it, so that float32 holds F well."""
    cdef double intercept = (scan.m[group] + scan.M[group]) / 2
    return intercept if isfinite(intercept) and scan.iterate.problem.balanced else 0


cdef void combine_positions(void *context, Index first, Index last) noexcept nogil:
    (<WorkingSet>context).combine_tile(first, last)


cdef class WorkingSet:

    def __init__(self, Iterate iterate, Subproblem sub, Scan scan, Index most_variables):
        cdef Index size = capacity_for(most_variables)
        self.iterate = iterate
        self.sub = sub
        self.scan = scan
        self.capacity = size
        self.renewal = Renewal(sub, iterate.gram.team, size)
        arena = self.arena = Arena()
        self.chosen = arena.indices(size)
        self.kept = arena.indices(size)
        self.in_order = arena.indices(size)
        self.is_chosen = <unsigned char *>arena.take(most_variables, 1)
        self.variables = arena.indices(size)
        self.points = arena.indices(size)
        self.ids = arena.indices(size)
        self.places = arena.indices(size)
        self.slots = arena.indices(size)
        self.start = arena.doubles(size)
        self.added = arena.doubles(size)
        self.changes = new_terms(arena, size)
        self.moved_positions = arena.indices(size)
        self.moved_points = arena.indices(size)
        self.moved_slots = arena.indices(size)
        self.moves = arena.doubles(size)

    cdef void clear(self) noexcept nogil:
        """Start on the problem that the iterate has loaded."""
        cdef const Problem *problem = &self.iterate.problem
        cdef Index v
        self.n_chosen = 0
        self.cached = False
        memset(self.is_chosen, 0, n_variables(problem))
        for v in range(n_variables(problem) if self.iterate.power else 0):
            if is_free(problem, v) and self.n_chosen < MOST_KEPT:
                self.add(v)
        self.n_free = self.n_chosen

    cdef double look(self) noexcept nogil:
        """Scan the active variables for the next set, and return their violation."""
        cdef double by_size = policy.fresh_per_root * sqrt(self.iterate.problem.n_points)
        cdef double fresh = max(min(by_size, policy.many_fresh), by_size / 2, policy.fresh_per_free * self.n_free)
        if self.iterate.gram.batch:  # a fresh variable costs a column, even if it never moves
            fresh = self.iterate.gram.batch
        cdef Index room = MOST_CANDIDATES - min(self.n_free, <Index>MOST_KEPT)
        cdef bint varied = self.n_free < policy.few_free * self.n_chosen
        return self.scan.run(min(max(<Index>fresh, policy.least_fresh), room), varied, self.sub.steps)

    cdef void add(self, Index variable) noexcept nogil:
        if not self.is_chosen[variable]:
            self.is_chosen[variable] = True
            self.chosen[self.n_chosen] = variable
            self.n_chosen += 1

    cdef void choose(self) noexcept nogil:
        """The scan's violators, and the last round's free variables, which are likely to move again."""
        cdef const Problem *problem = &self.iterate.problem
        cdef Index k, v, bucket, n_kept = 0, buckets = self.scan.n_buckets
        cdef Index most_kept = MOST_KEPT
        cdef double least
        cdef int lane, group
        if self.iterate.gram.scattered and self.cached and self.sub.steps - self.steps_before < self.n_chosen:
            most_kept = policy.kept_on_text
        self.steps_before = self.sub.steps
        for k in range(self.n_chosen):
            v = self.kept[n_kept] = self.chosen[k]
            self.is_chosen[v] = False
            n_kept += is_free(problem, v) and self.iterate.place[point_of(problem, v)] < self.iterate.n_active
        self.n_chosen = 0

        for group in range(problem.n_groups):
            for lane in range(2 * group, 2 * group + 2):
                if self.scan.m[group] > self.scan.M[group] and self.scan.worst_place[lane] >= 0:
                    self.add(self.iterate.variable_at(self.scan.worst_place[lane], lane))
            for k in range(buckets):
                for lane in range(2 * group, 2 * group + 2):
                    bucket = lane * buckets + k
                    least = -self.scan.m[group] if lane % 2 else self.scan.M[group]
                    if self.scan.offers.scores[bucket] > least:
                        self.add(self.iterate.variable_at(self.scan.offers.places[bucket], lane))
        for k in range(min(n_kept, most_kept, MOST_CANDIDATES + 4 - self.n_chosen)):
            self.add(self.kept[k])
        self.whole = self.takes_all()
        if self.whole:
            self.choose_all()

    cdef bint takes_all(self) noexcept nogil:
        """When little would be left out, take everything: the next rounds can then reuse the tile."""
        cdef Index n_active = self.iterate.n_active
        if n_active * self.iterate.problem.sides > MOST_CANDIDATES:
            return False
        return self.iterate.gram.best_whole or n_active <= max(policy.nearly_whole * self.n_chosen, policy.always_whole)

    cdef void choose_all(self) noexcept nogil:
        """Every active point, in order. Of a point's two variables, one at rest is left out if it has no use."""
        cdef const Problem *problem = &self.iterate.problem
        cdef Index k, up, down, count = 0
        cdef double lean
        for k in range(self.iterate.n_active):
            up = self.iterate.points[k]
            down = up + problem.n_points
            if problem.sides == 1:
                self.is_chosen[up] = True
            else:
                self.is_chosen[up] |= problem.beta[up] != 0
                self.is_chosen[down] |= problem.beta[down] != 0
                if not (self.is_chosen[up] or self.is_chosen[down]):
                    lean = active_residual(self.iterate, up) - middle(self.scan, group_of(problem, up))
                    lean += active_residual(self.iterate, down) - middle(self.scan, group_of(problem, down))
                    self.is_chosen[up if lean > 0 else down] = True
                self.chosen[count] = down
                count += self.is_chosen[down]
            self.chosen[count] = up
            count += self.is_chosen[up]
        self.n_chosen = count

    cdef const Index *list_in_order(self) noexcept nogil:
        cdef Index point, v, count = 0, n_points = self.iterate.problem.n_points
        cdef int side
        for point in range(n_points):
            for side in range(self.iterate.problem.sides):
                v = self.in_order[count] = side * n_points + point
                count += self.is_chosen[v]
        return self.in_order

    cdef bint arrange(self) noexcept nogil:
        """Give the chosen variables positions, group by group. Returns whether their tile is the one in place."""
        cdef const Problem *problem = &self.iterate.problem
        cdef Index k, size = 0, n_filled = 0
        cdef int group
        self.sub.n_groups = problem.n_groups
        cdef const Index *order = self.chosen
        if not self.whole and self.n_chosen >= policy.worth_sorting * n_variables(problem):
            order = self.list_in_order()
        for group in range(problem.n_groups):
            self.sub.bounds[group] = size
            for k in range(self.n_chosen):
                self.variables[size] = order[k]
                size += group_of(problem, order[k]) == group
            n_filled = size
            # A free sum is a fixed one with a slack variable, which takes the first position of the padding.
            while size % SCAN_PADDING or size == self.sub.bounds[group] or (size == n_filled and not problem.balanced):
                self.variables[size] = -1
                size += 1
        self.sub.bounds[problem.n_groups] = size

        cdef bint same = self.tile_ops == self.iterate.ops and size == self.sub.size and n_filled == self.n_filled
        for k in range(n_filled):
            self.points[k] = point_of(problem, self.variables[k] if self.variables[k] >= 0 else self.chosen[0])
            same = same and self.ids[k] == problem.rows[self.points[k]]
            self.ids[k] = problem.rows[self.points[k]]
            self.places[k] = self.iterate.place[self.points[k]]
        self.sub.size = size
        self.sub.ops = self.iterate.ops
        self.n_filled = n_filled
        return same

    cdef void fill_tile(self) noexcept nogil:
        cdef const Ops *ops = self.sub.ops
        cdef const Problem *problem = &self.iterate.problem
        cdef Index a, b, size = self.sub.size, count = self.n_filled
        self.tile_ops = ops
        self.sub.stride = size
        if self.may_renew():  # with room to grow, and an odd number of cache lines
            self.sub.stride = min(round_up(size + size // 2, 16) | 16, self.capacity)
        if self.cached:
            self.iterate.cache.fetch(self.points, self.ids, count, self.slots)
            self.iterate.cache.gather(self.slots, count, self.places, count, to_columns(self.sub.tile, self.sub.stride))
        else:
            self.iterate.gram.fill_square(ops, self.ids, count, self.sub.tile, self.sub.stride)
        self.clear_padding()
        if not problem.balanced:
            memset(self.sub.row(count), 0, size * ops.real_size)
        for a in range(count if problem.ridge else 0):
            for b in range(0 if problem.sides == 2 else a, count if problem.sides == 2 else a + 1):
                if self.points[a] == self.points[b]:
                    write(ops, self.sub.row(a), b, read(ops, self.sub.row(a), b) + problem.ridge[self.points[a]])

    cdef void clear_padding(self) noexcept nogil:
        cdef Index a, count = self.n_filled
        for a in range(count if count < self.sub.size else 0):
            memset(skip(self.sub.ops, self.sub.row(a), count), 0, (self.sub.size - count) * self.sub.ops.real_size)

    cdef bint may_renew(self) noexcept nogil:
        cdef const Problem *problem = &self.iterate.problem
        cdef bint plain = problem.n_groups == 1 and problem.balanced and not problem.ridge
        cdef bint costly = self.cached or self.iterate.gram.cost >= policy.costly_value
        cdef bint large = self.n_chosen >= policy.large_tile and self.iterate.gram.cost > 0
        return plain and not self.whole and (costly or large)

    cdef bint stays(self, Index position) noexcept nogil:
        """Whether the variable there is still chosen, and the tile has its values."""
        cdef const Problem *problem = &self.iterate.problem
        cdef Index v = self.variables[position] if position < self.n_filled else -1
        if not 0 <= v < n_variables(problem):
            return False
        return self.is_chosen[v] and self.ids[position] == problem.rows[point_of(problem, v)]

    cdef bint rearrange(self) noexcept nogil:
        """Put the new variables in the positions of those that have left. False if too few stay for that to pay."""
        cdef Index k, v, n_fresh = 0, n_stale = 0, count = self.n_chosen, size = round_up(count, SCAN_PADDING)
        if not self.may_renew() or self.tile_ops != self.iterate.ops or size > self.sub.stride:
            return False
        for k in range(count):
            self.renewal.stale[n_stale] = self.renewal.fresh[k - n_stale] = k
            n_stale += self.stays(k)
        if n_stale <= policy.worth_keeping * count:
            return False
        for k in range(n_stale):
            self.is_chosen[self.variables[self.renewal.stale[k]]] = False  # for the moment, which leaves the new ones
        for k in range(count):
            if self.is_chosen[self.chosen[k]]:
                self.variables[self.renewal.fresh[n_fresh]] = self.chosen[k]
                n_fresh += 1
        for k in range(count):
            v = self.variables[k]
            self.is_chosen[v] = True
            self.points[k] = point_of(&self.iterate.problem, v)
            self.ids[k] = self.iterate.problem.rows[self.points[k]]
            self.places[k] = self.iterate.place[self.points[k]]
        for k in range(count, size):
            self.variables[k] = -1
        self.renewal.n_fresh = n_fresh
        self.renewal.n_stale = n_stale
        self.n_filled = count
        self.sub.size = self.sub.bounds[1] = size
        return True

    cdef void renew_tile(self) noexcept nogil:
        cdef Sink sink = to_slots(SINK_COLUMNS, self.sub.tile, self.sub.stride, self.renewal.fresh)
        cdef Index count = self.n_filled, n_fresh = self.renewal.n_fresh
        if self.cached:
            self.iterate.cache.fetch(self.points, self.ids, count, self.slots)
            self.renewal.select(self.slots)
            self.iterate.cache.gather(self.renewal.keys, n_fresh, self.places, count, sink)
        elif n_fresh:
            self.renewal.select(self.ids)
            self.iterate.gram.fill_columns(self.sub.ops, self.ids, count, self.renewal.keys, n_fresh, sink)
        self.renewal.mirror()
        self.clear_padding()

    cdef void prepare(self) noexcept nogil:
        """Load the subproblem."""
        cdef const Problem *problem = &self.iterate.problem
        cdef const Ops *ops = self.iterate.ops
        cdef Index k, v
        cdef double intercept
        cdef int group
        self.cached = self.iterate.cache.slots >= self.n_chosen and (self.iterate.cache.used or not self.whole)
        if self.rearrange():
            self.renew_tile()
        elif not self.arrange():
            self.fill_tile()
        for group in range(problem.n_groups):
            intercept = middle(self.scan, group)
            for k in range(self.sub.bounds[group], self.sub.bounds[group + 1]):
                v = self.variables[k]
                if v >= 0:
                    self.start[k] = active_residual(self.iterate, v) - intercept
                    self.sub.load(k, problem.beta[v], problem.lower[v], problem.upper[v], self.start[k],
                                  read(ops, self.sub.row(k), k))
                elif k == self.n_filled and not problem.balanced:
                    self.sub.load(k, 0, -INFINITY, INFINITY, 0, 0)
                else:
                    self.sub.load(k, 0, 0, 0, 0, 0)

    cdef bint would_gain_from_shrinking(self) noexcept nogil:
        """Not while the values are all at hand: a shrunk point's missed updates would cost them again."""
        if self.cached:
            return self.iterate.cache.used == self.iterate.cache.slots < self.iterate.n_active
        return not (self.whole and (self.iterate.gram.batch or self.iterate.gram.best_whole
                                    or self.iterate.n_active <= policy.always_whole))

    cdef Gain commit(self) noexcept nogil:
        """Take back the subproblem's beta, and update every active sum."""
        cdef const Problem *problem = &self.iterate.problem
        cdef Index k, v, count = 0
        cdef Gain gain = Gain(0, 0)
        cdef double change
        self.n_free = 0
        for k in range(self.n_filled):
            v = self.variables[k]
            if v < 0:
                continue
            change = self.sub.beta[k] - problem.beta[v]
            if change != 0:
                self.moves[count] = change
                gain.length += change * change
                self.changes.ids[count] = self.ids[k]
                self.changes.weights[count] = self.iterate.assign(v, self.sub.beta[k])
                self.moved_positions[count] = k
                self.moved_points[count] = self.points[k]
                count += 1
            self.n_free += is_free(problem, v)
            if self.cached:
                self.iterate.cache.note_use(self.points[k], is_free(problem, v))
        self.changes.count = count
        gain.length = sqrt(gain.length)

        cdef ErrorBound bound
        if self.tile_can_update():
            self.update_from_tile()
            bound = self.iterate.gram.tile_error(self.sub.ops, self.changes)
            if not self.whole:
                bound = larger_error(bound, self.iterate.update_others(self.is_chosen, self.changes))
        elif self.cached:
            self.iterate.cache.fetch(self.moved_points, self.changes.ids, count, self.moved_slots)
            self.iterate.cache.combine(self.moved_slots, self.changes.weights, count, self.iterate.values)
            bound = self.iterate.gram.tile_error(self.sub.ops, self.changes)
        else:
            bound = self.iterate.gram.apply(self.iterate.update_ops(), self.iterate.rows, self.iterate.n_active,
                                            self.changes, self.iterate.values)
        self.iterate.defer_error(bound, self.changes)
        gain.amount = self.gained()
        return gain

    cdef double gained(self) noexcept nogil:
        """By the updated sums. A tile that is coarser than they are can claim gains for ever."""
        cdef Index c, k, v
        cdef double F, amount = 0
        for c in range(self.changes.count):
            k = self.moved_positions[c]
            v = self.variables[k]
            F = active_residual(self.iterate, v) - middle(self.scan, group_of(&self.iterate.problem, v))
            amount += self.moves[c] * (self.start[k] + F) / 2
        return amount

    cdef bint tile_can_update(self) noexcept nogil:
        """The tile already holds the kernel values that the set's own sums need."""
        if self.iterate.problem.ridge:
            return False
        if not self.whole:
            if self.cached or self.iterate.gram.float64_updates or self.iterate.gram.whole_rows:
                return False
            return not self.iterate.gram.calls_python and self.n_chosen >= policy.tile_share * self.iterate.n_active
        if self.iterate.gram.linear and not self.iterate.gram.best_whole:
            return False
        return is_float64(self.sub.ops) or not self.iterate.gram.float64_updates

    cdef void combine_tile(self, Index first, Index last) noexcept nogil:
        self.sub.ops.combine(self.sub.tile, self.sub.stride, self.moved_positions, self.changes.weights,
                             self.changes.count, first, last, self.added)

    cdef void update_from_tile(self) noexcept nogil:
        cdef Index k, v
        cdef double *values = self.iterate.values
        memset(self.added, 0, self.sub.size * sizeof(double))
        self.iterate.gram.team.split(combine_positions, <void *>self, self.sub.size, 0.2 * self.changes.count, 256)
        for k in range(self.n_filled):
            v = self.variables[k]
            if v == self.points[k] or (v >= 0 and not self.is_chosen[self.points[k]]):  # once for each point
                values[self.places[k]] += self.added[k]
