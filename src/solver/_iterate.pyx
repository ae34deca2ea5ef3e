"""The solver's current point: beta, the sums K @ beta, and a bound on each sum's error.

Shrinking puts points to sleep: their sums go stale, and wake() adds only what they missed.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from fastsmo._engine._problem cimport group_of, make_feasible, net, point_of, shortfall
from fastsmo._engine._simd cimport level

cdef Index LOG_ENTRIES = 4  # a point; enough while each shrinking removes a fifth of the points
cdef unsigned char MERGED = 255  # marks a point in `logged` while wake() runs


cdef inline unsigned char freedom_of(const Problem *problem, Index v) noexcept nogil:
    return CAN_RISE * (problem.beta[v] < problem.upper[v]) + CAN_FALL * (problem.beta[v] > problem.lower[v])


cdef class Iterate:

    def __init__(self, Gram gram, ColumnCache cache, Index n, Index largest_set, bint sums_known):
        self.gram, self.cache, self.arena = gram, cache, Arena()
        cdef Index *indices = <Index *>self.arena.take(5 * n + max(n, largest_set), sizeof(Index))
        self.active, self.active_rows, self.place = indices, indices + n, indices + 2 * n
        self.points, self.rows, self.ids = indices + 3 * n, indices + 4 * n, indices + 5 * n
        cache.points, cache.rows, cache.place = self.active, self.active_rows, self.place
        cdef double *numbers = <double *>self.arena.take((6 if sums_known else 4) * n, sizeof(double))
        self.slop, self.out, self.weights, self.before = numbers, numbers + n, numbers + 2 * n, numbers + 3 * n
        if sums_known:
            self.known_beta, self.known_sums = numbers + 4 * n, numbers + 5 * n
        self.logged = <unsigned char *>self.arena.take(3 * n, 1)
        self.freedom = self.logged + n
        self.log = <Entry *>self.arena.take(LOG_ENTRIES * n, sizeof(Entry))
        self.columns = <void **>self.arena.take(largest_set, sizeof(void *))

    cdef void remember_start(self, const Problem *problem) noexcept nogil:
        """If the start's sums were given, keep them: any later sum is then theirs plus the change."""
        cdef Index p
        for p in range(problem.n_points if self.known_beta else 0):
            self.known_beta[p], self.known_sums[p] = net(problem, p), problem.sums[p]

    cdef void load(self, const Problem *problem, const Ops *ops) noexcept nogil:
        """Take up a problem: make its start feasible, and compute the sums."""
        cdef Index p, v, count, n = problem.n_points
        self.problem, self.ops = problem[0], ops
        for p in range(n):
            problem.sums[p] = self.known_sums[p] if self.known_beta else 0
        make_feasible(&self.problem)
        for v in range(n * problem.sides):
            self.freedom[v] = freedom_of(problem, v)
        memset(self.slop, 0, n * sizeof(double))
        self.activate_all()

        count = self.list_support(self.known_beta)
        self.gram.apply(ops, problem.rows, n, self.ids, self.weights, count, problem.sums)
        self.pending, self.pending_updates = self.movement(self.ids, self.weights, count), count > 0
        self.list_support(NULL)

    cdef void activate_all(self) noexcept nogil:
        cdef Index p
        self.n_active = self.problem.n_points
        self.n_generations = self.log_length = 0
        for p in range(self.n_active):
            self.active[p] = self.place[p] = p
        memcpy(self.active_rows, self.problem.rows, self.n_active * sizeof(Index))
        memset(self.logged, 0, self.n_active)
        self.cache.reset(self.ops, self.n_active, self.problem.n_points)

    cdef void use(self, const Ops *ops) noexcept nogil:
        """Search in another precision from now on."""
        self.settle()
        self.ops = ops
        self.cache.reset(ops, self.n_active, self.problem.n_points)

    cdef void assign(self, Index variable, double value) noexcept nogil:
        """Set one variable. The sums are stale until update_sums() has seen the change."""
        cdef Index point = point_of(&self.problem, variable)
        cdef double before = net(&self.problem, point)
        if self.logged[point] != self.n_generations:
            self.logged[point] = self.n_generations
            self.log[self.log_length] = Entry(point, before)
            self.log_length += 1
        self.problem.beta[variable] = value
        self.freedom[variable] = freedom_of(&self.problem, variable)
        self.power += (net(&self.problem, point) ** 2 - before ** 2) * self.gram.size(self.problem.rows[point]) ** 2

    cdef void update_sums(self, const Index *points, const double *changes, Index count, bint cached) noexcept nogil:
        """Bring the active points' sums up to date with these changes."""
        cdef Index k
        cdef bint direct = self.n_generations == 0  # `active` is then 0, 1, 2...
        cdef double *out = self.problem.sums if direct else self.out
        for k in range(count):
            self.ids[k] = self.problem.rows[points[k]]
        if not direct:
            memset(out, 0, self.n_active * sizeof(double))
        if cached:
            self.cache.fetch(points, self.ids, count, self.columns)
            self.cache.combine(self.columns, changes, count, out)
        else:
            self.gram.apply(self.ops, self.active_rows, self.n_active, self.ids, changes, count, out)
        for k in range(0 if direct else self.n_active):
            self.problem.sums[self.active[k]] += out[k]
        self.charge(self.ids, changes, count)

    cdef void charge(self, const Index *ids, const double *changes, Index count) noexcept nogil:
        """Account for the error of adding these columns to the active sums."""
        cdef Movement moved = self.movement(ids, changes, count)
        self.pending.plain += moved.plain
        self.pending.shared += moved.shared
        self.pending_updates += 1

    cdef Movement movement(self, const Index *ids, const double *weights, Index count) noexcept nogil:
        cdef const Ops *ops = level().exact if self.gram.features else self.ops
        cdef Movement moved = Movement(0, 0)
        cdef double reach
        cdef Index k
        for k in range(count):
            reach = ops.epsilon * fabs(weights[k]) * self.gram.size(ids[k])
            moved.plain += reach
            moved.shared += reach * self.gram.share(ops, ids[k])
        return moved

    cdef void add_slop(self, Index first, Index last, Movement moved, Index updates) noexcept nogil:
        """Charge the points at these places for a movement, and for rounding their sums at each update."""
        cdef const Ops *ops = level().exact if self.gram.features else self.ops
        cdef Index k, point, row
        for k in range(first, last):
            point, row = self.active[k], self.active_rows[k]
            self.slop[point] += self.gram.size(row) * (moved.shared + moved.plain * self.gram.share(ops, row))
            self.slop[point] += updates * DBL_EPSILON * fabs(self.problem.sums[point])

    cdef void settle(self) noexcept nogil:
        """Make `slop` complete."""
        if self.pending_updates:
            self.add_slop(0, self.n_active, self.pending, self.pending_updates)
        self.pending, self.pending_updates = Movement(0, 0), 0

    cdef Index list_support(self, const double *origin) noexcept nogil:
        """Put the nonzero entries of beta - origin in `ids` and `weights`. Also recomputes `power`."""
        cdef Index point, count = 0
        cdef double value
        self.power = 0
        for point in range(self.problem.n_points):
            value = net(&self.problem, point)
            if value != 0:
                self.power += (value * self.gram.size(self.problem.rows[point])) ** 2
            if origin:
                value -= origin[point]
            if value != 0:
                self.ids[count], self.weights[count] = self.problem.rows[point], value
                count += 1
        return count

    cdef void refresh(self, const Index *points, Index count) noexcept nogil:
        """Recompute these points' sums from beta in float64. They are active, and `slop` is settled."""
        cdef Index k, n_support = self.list_support(self.known_beta)
        for k in range(count):
            self.rows[k] = self.problem.rows[points[k]]
            self.out[k] = self.known_sums[points[k]] if self.known_beta else 0
        self.gram.apply(level().exact, self.rows, count, self.ids, self.weights, n_support, self.out)
        for k in range(count):
            self.problem.sums[points[k]], self.slop[points[k]] = self.out[k], 0

    cdef void rebalance(self) noexcept nogil:
        """Give the rounding that each group's sum has gathered to its smallest free variable, which holds it best."""
        cdef const Problem *problem = &self.problem
        cdef Index v, best, point
        cdef double missing, change
        cdef int group
        for group in range(problem.n_groups):
            missing, best = shortfall(problem, group), -1
            for v in range(problem.n_points * problem.sides):
                if self.freedom[v] == FREE and group_of(problem, v) == group:
                    if problem.lower[v] < problem.beta[v] + missing < problem.upper[v]:
                        best = v if best < 0 or fabs(problem.beta[v]) < fabs(problem.beta[best]) else best
            if best >= 0 and missing != 0:
                point, change = point_of(problem, best), (problem.beta[best] + missing) - problem.beta[best]
                self.assign(best, problem.beta[best] + missing)
                self.update_sums(&point, &change, 1, False)

    cdef void stretch(self, double factor) noexcept nogil:
        """Multiply beta by a factor. Every bound is zero or infinite, and no point sleeps."""
        cdef Index k
        self.settle()
        for k in range(self.problem.n_points * self.problem.sides):
            self.problem.beta[k] *= factor
        for k in range(self.problem.n_points):
            self.problem.sums[k] *= factor
            self.slop[k] *= factor
        self.power *= factor * factor
        self.pending, self.pending_updates = self.movement(self.ids, self.weights, self.list_support(NULL)), 1

    cdef double noise(self, double epsilon) noexcept nogil:
        """The usual error of a sum, whose roundings partly cancel. `slop` is the worst case."""
        return epsilon * sqrt(max(self.power, 0)) * self.gram.largest

    cdef void shrink(self, const double *m, const double *M, double least_share) noexcept nogil:
        """Put to sleep the points that are in no violating pair, if they are this share of the active ones."""
        cdef Problem problem = self.problem
        cdef const Index *active = self.active
        cdef const unsigned char *freedom = self.freedom
        cdef Index *stayers = self.points
        cdef Index *leavers = self.rows
        cdef Index k, v, point, staying = 0, leaving = 0
        cdef bint needed
        cdef double F
        cdef int side, group
        for k in range(self.n_active):
            point, needed = active[k], False
            for side in range(problem.sides):
                v = side * problem.n_points + point
                F, group = problem.target[v] - problem.sums[point], group_of(&problem, v)
                needed |= (freedom[v] & CAN_RISE != 0) & (F >= M[group])
                needed |= (freedom[v] & CAN_FALL != 0) & (F <= m[group])
            stayers[staying], leavers[leaving] = k, point
            staying += needed
            leaving += not needed
        if staying == 0 or leaving <= least_share * self.n_active or self.n_generations == MOST_GENERATIONS:
            return
        if self.log_length + staying > LOG_ENTRIES * problem.n_points:
            return

        self.settle()
        self.generations[self.n_generations] = Generation(staying, self.n_active, self.log_length)
        self.n_generations += 1
        for k in range(self.n_active):
            point = active[stayers[k]] if k < staying else leavers[k - staying]
            self.active[k], self.active_rows[k], self.place[point] = point, problem.rows[point], k
        self.n_active = staying
        self.cache.keep_rows(stayers, staying)

    cdef void wake(self) noexcept nogil:
        """Give each generation of sleepers the net change that it missed, newest first."""
        cdef Index k, point, count, n_changed = 0, end = self.log_length
        cdef Generation sleepers
        cdef int generation
        self.settle()
        for generation in reversed(range(self.n_generations)):
            sleepers = self.generations[generation]
            for k in range(sleepers.first_entry, end):
                point = self.log[k].point
                self.before[point] = self.log[k].before
                if self.logged[point] != MERGED:
                    self.logged[point], self.points[n_changed] = MERGED, point
                    n_changed += 1
            end, count = sleepers.first_entry, 0
            for k in range(n_changed):
                point = self.points[k]
                self.ids[count], self.weights[count] = self.problem.rows[point], net(&self.problem, point)
                self.weights[count] -= self.before[point]
                count += self.weights[count] != 0

            for k in range(sleepers.first, sleepers.last):
                self.out[k] = self.problem.sums[self.active[k]]
            self.gram.apply(self.ops, self.active_rows + sleepers.first, sleepers.last - sleepers.first,
                            self.ids, self.weights, count, self.out + sleepers.first)
            for k in range(sleepers.first, sleepers.last):
                self.problem.sums[self.active[k]] = self.out[k]
            self.add_slop(sleepers.first, sleepers.last, self.movement(self.ids, self.weights, count), 1)
        if self.n_generations:
            self.activate_all()
