"""Chooses each round's variables, hands them to SMO with their tile of K, and takes back the result."""

from libc.math cimport isfinite, sqrt
from libc.string cimport memset

from fastsmo._engine._iterate cimport FREE
from fastsmo._engine._problem cimport Problem, group_of, point_of, residual
from fastsmo._engine._simd cimport SCAN_PADDING, is_exact, read, round_up, write
from fastsmo._engine._survey cimport MOST_CANDIDATES, Candidate, Findings

# Fresh violators a round. More make fewer rounds, but are chosen on older information, and the
# tile grows as their square. A large free set moves every round, so it takes more along with it.
cdef double FRESH_PER_ROOT = 4  # of the number of points
cdef double FRESH_PER_FREE = 0.5
cdef Index LEAST_FRESH = 64
# Every active variable is taken if they number at most this many times the usual set, or this few.
cdef double NEARLY_WHOLE = 1.5
cdef Index ALWAYS_WHOLE = 256
# While under this share of a set ends up free, most variables go from bound to bound, and variety pays.
cdef double FEW_FREE = 0.4


cdef Index capacity_for(Index variables) noexcept nogil:
    """The most positions that a subproblem can need."""
    return round_up(min(variables, <Index>(MOST_CANDIDATES + MOST_KEPT)), SCAN_PADDING) + SCAN_PADDING


cdef class WorkingSet:

    def __init__(self, Iterate iterate, Subproblem sub, Survey survey, Index most_variables):
        cdef Index size = capacity_for(most_variables)
        self.iterate, self.sub, self.survey, self.arena = iterate, sub, survey, Arena()
        self.chosen = <Index *>self.arena.take(5 * size, sizeof(Index))
        self.variables, self.points = self.chosen + size, self.chosen + 2 * size
        self.ids, self.places = self.chosen + 3 * size, self.chosen + 4 * size
        self.start = <double *>self.arena.take(2 * size, sizeof(double))
        self.changes = self.start + size
        self.rows = <void **>self.arena.take(size, sizeof(void *))
        self.is_chosen = <unsigned char *>self.arena.take(most_variables, 1)

    cdef void clear(self) noexcept nogil:
        """Start on the problem that the iterate has loaded."""
        cdef Index v, n_variables = self.iterate.problem.n_points * self.iterate.problem.sides
        self.n_chosen, self.tile_ops = 0, NULL
        memset(self.is_chosen, 0, n_variables)
        for v in range(n_variables):
            if self.iterate.freedom[v] == FREE and self.n_chosen < MOST_KEPT:
                self.add(v)
        self.n_free = self.n_chosen

    cdef double look(self) noexcept nogil:
        """Survey the active variables for the next set, and return their violation."""
        cdef double fresh = max(FRESH_PER_ROOT * sqrt(self.iterate.problem.n_points), FRESH_PER_FREE * self.n_free)
        if self.iterate.gram.batch:  # a fresh variable costs dear values, even if it never moves
            fresh = self.iterate.gram.batch
        return self.survey.run(min(max(<Index>fresh, LEAST_FRESH), <Index>MOST_CANDIDATES),
                               self.n_free < FEW_FREE * self.n_chosen, self.sub.steps)

    cdef void add(self, Index variable) noexcept nogil:
        if not self.is_chosen[variable]:
            self.is_chosen[variable], self.chosen[self.n_chosen] = True, variable
            self.n_chosen += 1

    cdef void choose(self) noexcept nogil:
        """The survey's violators, and the last round's free variables, which are likely to move again."""
        cdef const Problem *problem = &self.iterate.problem
        cdef Index k, v, n_kept = 0, buckets = self.survey.n_buckets, n_active = self.iterate.n_active
        cdef Index *kept = self.places
        cdef const Findings *found = self.survey.findings
        cdef const Candidate *offer
        cdef int side, group
        for k in range(self.n_chosen):
            v = self.chosen[k]
            self.is_chosen[v] = False
            if self.iterate.freedom[v] == FREE and self.iterate.place[point_of(problem, v)] < n_active:
                kept[n_kept] = v
                n_kept += 1
        n_kept, self.n_chosen = min(n_kept, <Index>MOST_KEPT), 0

        for group in range(problem.n_groups):
            offer = found.offers + 2 * buckets * group
            if self.survey.m[group] > self.survey.M[group]:
                self.add(found.worst[2 * group].variable)
                self.add(found.worst[2 * group + 1].variable)
            for k in range(buckets):
                if offer[k].score > self.survey.M[group]:
                    self.add(offer[k].variable)
                if -offer[buckets + k].score < self.survey.m[group]:
                    self.add(offer[buckets + k].variable)
        for k in range(n_kept):
            self.add(kept[k])

        self.whole = self.takes_all(n_active * problem.sides)
        if self.whole:
            self.n_chosen = 0
            for side in range(problem.sides):
                for k in range(n_active):
                    v = self.chosen[self.n_chosen] = side * problem.n_points + self.iterate.active[k]
                    self.is_chosen[v] = True
                    self.n_chosen += 1

    cdef bint takes_all(self, Index n_variables) noexcept nogil:
        """When little would be left out, take everything: the next rounds can then reuse the tile."""
        if n_variables > MOST_CANDIDATES + MOST_KEPT:
            return False
        if self.iterate.gram.scattered:  # such rows are best met once, all together
            return True
        return n_variables <= max(NEARLY_WHOLE * self.n_chosen, 0 if self.iterate.gram.batch else ALWAYS_WHOLE)

    cdef bint arrange(self) noexcept nogil:
        """Give the chosen variables positions, group by group. Returns whether they are last round's."""
        cdef const Problem *problem = &self.iterate.problem
        cdef Index k, size = 0
        cdef Index *arranged = self.places
        cdef int group
        self.sub.n_groups = problem.n_groups
        for group in range(problem.n_groups):
            self.sub.bounds[group] = size
            for k in range(self.n_chosen):
                arranged[size] = self.chosen[k]
                size += group_of(problem, self.chosen[k]) == group
            while size % SCAN_PADDING or size == self.sub.bounds[group]:
                arranged[size] = -1
                size += 1
        self.sub.bounds[problem.n_groups] = size

        cdef bint same = self.tile_ops == self.iterate.ops and size == self.sub.size
        for k in range(size):
            same = same and self.variables[k] == arranged[k]
            self.variables[k] = arranged[k]
            self.points[k] = point_of(problem, arranged[k] if arranged[k] >= 0 else self.chosen[0])
            self.ids[k] = problem.rows[self.points[k]]
        self.sub.size, self.sub.ops = size, self.iterate.ops
        return same

    cdef void fill_tile(self) noexcept nogil:
        cdef const Ops *ops = self.sub.ops
        cdef Index a, b, size = self.sub.size
        cdef const Index *places = self.places
        cdef void *row
        cdef void *column
        self.tile_ops = ops
        if not self.cached:
            for a in range(size):
                self.rows[a] = self.sub.row(a)
            self.iterate.gram.fill_square(ops, self.ids, size, self.rows)
            return
        self.iterate.cache.fetch(self.points, self.ids, size, self.rows)
        for a in range(size):
            self.places[a] = self.iterate.place[self.points[a]]
        for a in range(size):
            row, column = self.sub.row(a), self.rows[a]
            if is_exact(ops):
                for b in range(size):
                    (<double *>row)[b] = (<double *>column)[places[b]]
            else:
                for b in range(size):
                    (<float *>row)[b] = (<float *>column)[places[b]]

    cdef void prepare(self) noexcept nogil:
        """Load the subproblem."""
        cdef const Problem *problem = &self.iterate.problem
        cdef const Ops *ops = self.iterate.ops
        cdef Index k, v
        cdef double level
        cdef int group
        self.cached = self.iterate.cache.slots >= self.n_chosen and (self.iterate.cache.used or not self.whole)
        if not self.arrange():
            self.fill_tile()
        for group in range(problem.n_groups):
            level = (self.survey.m[group] + self.survey.M[group]) / 2
            for k in range(self.sub.bounds[group], self.sub.bounds[group + 1]):
                v = self.variables[k]
                self.sub.lower[k] = problem.lower[v] if v >= 0 else 0
                self.sub.upper[k] = problem.upper[v] if v >= 0 else 0
                self.sub.set_beta(k, problem.beta[v] if v >= 0 else 0)
                self.start[k] = residual(problem, v) - (level if isfinite(level) else 0) if v >= 0 else 0
                write(ops, self.sub.F, k, self.start[k])
                write(ops, self.sub.half_diagonal, k, read(ops, self.sub.row(k), k) / 2)

    cdef bint would_gain_from_shrinking(self) noexcept nogil:
        """Not while dear values are all at hand: a sleeper's missed updates would cost them again."""
        if self.cached:
            return self.iterate.cache.used == self.iterate.cache.slots < self.iterate.n_active
        return not (self.whole and self.iterate.gram.batch)

    cdef double commit(self) noexcept nogil:
        """Take back the subproblem's beta, and update every active F. Returns the objective's gain."""
        cdef Index k, v, count = 0
        cdef Index *moved = self.places
        cdef double change, gain = 0
        self.n_free = 0
        for k in range(self.sub.size):
            v = self.variables[k]
            if v < 0:
                continue
            change = self.sub.beta[k] - self.iterate.problem.beta[v]
            if change != 0:
                gain += change * (self.start[k] + read(self.sub.ops, self.sub.F, k)) / 2
                self.iterate.assign(v, self.sub.beta[k])
                moved[count], self.changes[count] = k, change
                count += 1
            self.n_free += self.iterate.freedom[v] == FREE
        if self.whole and not self.iterate.gram.features:
            self.update_from_tile(moved, count)
        else:
            for k in range(count):
                moved[k] = self.points[moved[k]]
            self.iterate.update_sums(moved, self.changes, count, self.cached)
        return gain

    cdef void update_from_tile(self, Index *moved, Index count) noexcept nogil:
        """With every active point in the set, the tile already holds the kernel values."""
        cdef Index k
        cdef double *added = self.start
        cdef double *sums = self.iterate.problem.sums
        for k in range(count):
            self.rows[k], moved[k] = self.sub.row(moved[k]), self.ids[moved[k]]
        memset(added, 0, self.sub.size * sizeof(double))
        self.sub.ops.combine(self.rows, self.changes, count, 0, self.sub.size, added)
        for k in range(self.sub.size):
            if self.variables[k] == self.points[k]:  # once for each point
                sums[self.points[k]] += added[k]
        self.iterate.charge(moved, self.changes, count)
