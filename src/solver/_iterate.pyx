"""The solver's current point: beta, its sums, and which points are active.

Shrinking sets points aside. Their sums go stale, and unshrink() adds only the net change that they missed.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from fastsmo._engine._bounds cimport add_error
from fastsmo._engine._gram cimport mass_of, new_terms, size_of
from fastsmo._engine._problem cimport (
    cancel_sides, group_of, is_free, make_feasible, n_variables, net, own_part, point_of, shortfall,
)
from fastsmo._engine._simd cimport COLUMN_BLOCK, simd

cdef Index SNAPSHOT_ENTRIES = 4  # a point; enough while each shrinking removes a fifth of the points
cdef double CANCELLED = 1e-8  # a running total that falls to this share of its peak has lost half of its digits
cdef double VERTEX_ROUNDING = 256 * DBL_EPSILON  # of a group's mass; the gate lets its sum miss by nearly twice this
cdef double[2] BARRED = [-INFINITY, 0]  # by whether a variable can move


cdef double scaling_error(Gram gram, const Problem *problem) noexcept nogil:
    """Times a row's size: how far its sum may be moved by three roundings of each variable."""
    cdef double mass = 0
    cdef Index v
    for v in range(n_variables(problem)):
        if problem.beta[v] != 0:
            mass += fabs(problem.beta[v]) * size_of(gram, problem.rows[point_of(problem, v)])
    return 2 * DBL_EPSILON * mass


cdef bint is_nearly_vertex(Gram gram, const Problem *problem, int group, double harmless) noexcept nogil:
    """Whether some of a group's variables are free, but only by rounding. They would pin b to an end of its range.

    That rounding is the whole sum's, so it grows with the rows. Undoing it may move F by `harmless`.
    """
    cdef double room = 0, largest = 0, mass = 0, missing = fabs(shortfall(problem, group, &mass))
    cdef Index v
    for v in range(n_variables(problem)):
        if group_of(problem, v) == group:
            room += min(problem.upper[v] - problem.beta[v], problem.beta[v] - problem.lower[v])
            largest = max(largest, fabs(problem.beta[v]))
    if (room + missing) * gram.largest * (gram.largest + gram.centre_length) <= harmless:
        return 0 < room <= VERTEX_ROUNDING * max(mass, largest) - missing
    return 0 < room <= VERTEX_ROUNDING / 4 * largest and not gram.centre_length


cdef void snap_to_bounds(Problem *problem, int group) noexcept nogil:
    cdef Index v
    cdef bint nearer_lower
    for v in range(n_variables(problem)):
        if is_free(problem, v) and group_of(problem, v) == group:
            nearer_lower = problem.beta[v] - problem.lower[v] < problem.upper[v] - problem.beta[v]
            problem.beta[v] = problem.lower[v] if nearer_lower else problem.upper[v]


cdef void activate_points(void *context, Index first, Index last) noexcept nogil:
    cdef Index point
    for point in range(first, last):
        (<Iterate>context).points[point] = (<Iterate>context).place[point] = point
        (<Iterate>context).rows[point] = (<Iterate>context).problem.rows[point]
    (<Iterate>context).set_limits(first, last)


cdef class Iterate:

    def __init__(self, Gram gram, ColumnCache cache, Index n, int n_groups):
        cdef int lane
        self.gram = gram
        self.cache = cache
        self.sums = Sums(n)
        arena = self.arena = Arena()
        self.support = new_terms(arena, n)
        self.missed = new_terms(arena, n)
        self.points = arena.indices(n)
        self.rows = arena.indices(n)
        self.place = arena.indices(n)
        cache.points = self.points
        cache.rows = self.rows
        cache.place = self.place
        self.moved_values = arena.doubles(n)
        self.earlier = arena.doubles(n)
        for lane in range(2 * n_groups):
            self.limits[lane] = arena.doubles(n)
        self.snapshots = <Entry *>arena.take(SNAPSHOT_ENTRIES * n, sizeof(Entry))
        self.staying = arena.indices(n)
        self.leaving = arena.indices(n)
        self.leaving_values = arena.doubles(n)

    cdef void load(self, const Problem *problem, bint known, const Ops *ops) noexcept nogil:
        """Take up a problem with a feasible beta. Unless `sums` holds its sums already, compute them."""
        self.problem = problem[0]
        self.ops = ops
        self.pending = ErrorBound(0, 0)
        self.activate_all()
        self.list_support()
        if not known:
            self.sums.start_from_zero(problem.n_points)
            self.pending = self.gram.apply(self.update_ops(), self.rows, self.n_active, self.support, self.values)
        if self.gram.whole_rows:  # it learns the rows' sizes as it reads them
            self.list_support()

    cdef void activate_all(self) noexcept nogil:
        self.n_active = self.problem.n_points
        self.n_generations = 0
        self.values = self.sums.values
        self.gram.team.split(activate_points, <void *>self, self.n_active, 4, 8)
        self.cache.reset(self.ops, self.n_active, self.n_active)

    cdef void set_limits(self, Index first, Index last) noexcept nogil:
        cdef Problem problem = self.problem
        cdef double *limits[4]
        cdef Index k, v, point
        cdef int lane, side
        cdef double limit
        limits = self.limits
        for k in range(first, last):
            point = self.points[k]
            for lane in range(2 * problem.n_groups):
                limits[lane][k] = -INFINITY
            for side in range(problem.sides):
                v = side * problem.n_points + point
                lane = 2 * group_of(&problem, v)
                limit = problem.target[v] - own_part(&problem, point)
                limits[lane][k] = max(limits[lane][k], limit + BARRED[problem.beta[v] < problem.upper[v]])
                limits[lane + 1][k] = max(limits[lane + 1][k], BARRED[problem.beta[v] > problem.lower[v]] - limit)

    cdef Index variable_at(self, Index place, int lane) noexcept nogil:
        """The variable that gives this place its score in a lane."""
        cdef const Problem *problem = &self.problem
        cdef Index up = self.points[place], down = up + problem.n_points
        if problem.sides == 1:
            return up
        if problem.n_groups == 2:
            return up if group_of(problem, up) == lane // 2 else down
        # Up's target is the lower, so a point rises by its down variable first, and falls by its up one.
        if lane == 0:
            return down if problem.beta[down] < problem.upper[down] else up
        return up if problem.beta[up] > problem.lower[up] else down

    cdef void use(self, const Ops *ops) noexcept nogil:
        """Search in another precision from now on."""
        if ops != self.ops:
            self.ops = ops
            self.cache.reset(ops, self.n_active, self.problem.n_points)

    cdef const Ops *update_ops(self) noexcept nogil:
        return simd().float64 if self.gram.float64_updates else self.ops

    cdef double assign(self, Index variable, double value) noexcept nogil:
        """Set one active variable, and return its point's change, which the sums have yet to see."""
        cdef Index point = point_of(&self.problem, variable)
        cdef double before = net(&self.problem, point), size = size_of(self.gram, self.problem.rows[point])
        self.power += (value * size) ** 2 - (self.problem.beta[variable] * size) ** 2
        self.peak_power = max(self.peak_power, self.power)
        self.problem.beta[variable] = value
        self.set_limits(self.place[point], self.place[point] + 1)
        self.mass += (fabs(net(&self.problem, point)) - fabs(before)) * size
        return net(&self.problem, point) - before

    cdef ErrorBound update_others(self, const unsigned char *is_chosen, Terms changes) noexcept nogil:
        """Add these columns to the sums of the active points that have no chosen variable."""
        cdef Index k, count = 0, last_side = (self.problem.sides - 1) * self.problem.n_points
        cdef Index *places = self.staying
        cdef Index *rows = self.leaving
        cdef double *values = self.leaving_values
        for k in range(self.n_active):
            places[count] = k
            rows[count] = self.rows[k]
            values[count] = self.values[k]
            count += not (is_chosen[self.points[k]] | is_chosen[last_side + self.points[k]])
        cdef ErrorBound bound = self.gram.apply(self.update_ops(), rows, count, changes, values)
        for k in range(count):
            self.values[places[k]] = values[k]
        return bound

    cdef void defer_error(self, ErrorBound bound, Terms changes) noexcept nogil:
        """Account for the error of having added these columns to the active sums."""
        add_error(&self.pending, bound)
        add_error(&self.pending, self.adding_error(changes))
        if self.power < CANCELLED * self.peak_power:
            self.list_support()

    cdef ErrorBound adding_error(self, Terms changes) noexcept nogil:
        """For the roundings of adding changes to sums that are not zero. No partial sum passes size * mass."""
        cdef Index additions = changes.count if self.gram.whole_rows else 2 * (changes.count // COLUMN_BLOCK + 1)
        if not changes.count:
            return ErrorBound(0, 0)
        return ErrorBound(DBL_EPSILON * (additions + 1) / 2 * (max(self.mass, 0) + 2 * mass_of(self.gram, changes)), 0)

    cdef void settle(self) noexcept nogil:
        """Put the pending error into the active sums' bounds."""
        self.sums.widen(self.gram, self.points, self.rows, self.n_active, self.pending)
        self.pending = ErrorBound(0, 0)

    cdef void list_support(self) noexcept nogil:
        """Also works out `mass` and `power` afresh."""
        cdef Problem problem = self.problem
        cdef Index point, count = 0
        cdef double size
        cdef int side
        self.mass = self.power = 0
        for point in range(problem.n_points):
            if problem.beta[point] != 0 or (problem.sides == 2 and problem.beta[problem.n_points + point] != 0):
                size = size_of(self.gram, problem.rows[point])
                for side in range(problem.sides):
                    self.power += (problem.beta[side * problem.n_points + point] * size) ** 2
                self.support.ids[count] = problem.rows[point]
                self.support.weights[count] = net(&problem, point)
                self.mass += fabs(self.support.weights[count]) * size
                count += self.support.weights[count] != 0
        self.support.count = count
        self.peak_power = self.power

    cdef void rebalance(self, double harmless) noexcept nogil:
        """Restore each group's sum, which the steps' rounding has moved. No point may be shrunk."""
        cdef Problem *problem = &self.problem
        cdef Index v, point, best
        cdef double missing, mass = 0
        cdef bint needed = cancel_sides(problem)  # with no tube, the steps have no reason to
        cdef int group
        for group in range(problem.n_groups):
            missing = shortfall(problem, group, &mass)
            # Centring is exact only if beta sums to exactly zero.
            needed |= fabs(missing) > (0 if self.gram.centre_length else 4 * DBL_EPSILON * mass)
            needed |= is_nearly_vertex(self.gram, problem, group, harmless)
        if not needed:
            return

        for point in range(problem.n_points):
            self.earlier[point] = net(problem, point)
        for group in range(problem.n_groups):
            missing = shortfall(problem, group, &mass)
            best = -1
            for v in range(n_variables(problem)):  # the smallest free variable holds a small change best
                if is_free(problem, v) and group_of(problem, v) == group:
                    if problem.lower[v] < problem.beta[v] + missing < problem.upper[v]:
                        best = v if best < 0 or fabs(problem.beta[v]) < fabs(problem.beta[best]) else best
            if best >= 0:
                problem.beta[best] += missing
        make_feasible(problem)
        for group in range(problem.n_groups):
            if is_nearly_vertex(self.gram, problem, group, harmless):
                snap_to_bounds(problem, group)
        list_changes(self, problem.n_points)
        self.set_limits(0, problem.n_points)
        cdef ErrorBound bound = self.gram.apply(self.update_ops(), self.rows, self.n_active, self.missed, self.values)
        self.defer_error(bound, self.missed)

    cdef void stretch(self, double factor) noexcept nogil:
        """Multiply beta by a factor that keeps it feasible. No point may be shrunk."""
        cdef Index v
        self.settle()
        for v in range(n_variables(&self.problem)):
            self.problem.beta[v] *= factor
        self.sums.scale(self.problem.n_points, factor)
        self.set_limits(0, self.problem.n_points)
        self.list_support()
        self.pending = ErrorBound(scaling_error(self.gram, &self.problem), 0)

    cdef bint is_precise(self, double allowed) noexcept nogil:
        """Whether every sum is up to date, and within this error."""
        cdef bint precise = self.n_generations == 0
        cdef Index point
        self.settle()
        for point in range(self.problem.n_points):
            precise &= self.sums.errors[point] <= allowed
        return precise

    cdef void anchor(self, double allowed) noexcept nogil:
        """Hand beta to a starter. Until the next load(), the sums are those of `earlier`: zero, unless precise."""
        cdef bint precise = self.is_precise(allowed)
        cdef Index point
        self.list_support()
        for point in range(self.problem.n_points):
            self.earlier[point] = net(&self.problem, point) if precise else 0
        if not precise:
            self.sums.start_from_zero(self.problem.n_points)
            self.mass = 0

    cdef void follow(self, const double *beta) noexcept nogil:
        """Make the anchored sums those of this beta, by adding its net change in float64."""
        cdef Problem moved = self.problem
        cdef Index point, count = 0
        moved.beta = <double *>beta
        for point in range(moved.n_points):
            self.missed.ids[count] = moved.rows[point]
            self.missed.weights[count] = net(&moved, point) - self.earlier[point]
            self.earlier[point] = net(&moved, point)
            count += self.missed.weights[count] != 0
        self.missed.count = count
        if not count:
            return
        cdef ErrorBound bound = self.adding_error(self.missed)
        add_error(&bound, self.gram.apply(simd().float64, moved.rows, moved.n_points, self.missed, self.sums.values))
        self.sums.widen(self.gram, NULL, moved.rows, moved.n_points, bound)
        self.mass += mass_of(self.gram, self.missed)

    cdef double active_violation(self) noexcept nogil:
        cdef double rising, falling, violation = -INFINITY
        cdef Index k
        cdef int lane
        for lane in range(0, 2 * self.problem.n_groups, 2):
            rising = falling = -INFINITY if self.problem.balanced else 0
            for k in range(self.n_active):
                rising = max(rising, self.limits[lane][k] - self.values[k])
                falling = max(falling, self.limits[lane + 1][k] + self.values[k])
            violation = max(violation, rising + falling)
        return violation

    cdef double noise(self, double epsilon) noexcept nogil:
        """The usual error of a sum, whose roundings partly cancel. The bounds are the worst case."""
        return epsilon * sqrt(max(self.power, 0)) * self.gram.largest

    cdef void shrink(self, const double *least_scores, double least_share) noexcept nogil:
        """Set aside the points that score under these in every lane, if they are this share of the active ones."""
        cdef Index k, point, n_staying = 0, n_leaving = 0, n_lanes = 2 * self.problem.n_groups
        cdef Index entry = self.generations[self.n_generations - 1].last_entry if self.n_generations else 0
        cdef double *values = self.values
        cdef double *limits
        cdef bint needed
        cdef int lane
        for k in range(self.n_active):
            needed = False
            for lane in range(0, n_lanes, 2):
                needed |= self.limits[lane][k] - values[k] >= least_scores[lane]
                needed |= self.limits[lane + 1][k] + values[k] >= least_scores[lane + 1]
            self.staying[n_staying] = k
            self.leaving[n_leaving] = self.points[k]
            self.leaving_values[n_leaving] = values[k]
            n_staying += needed
            n_leaving += not needed
        if n_staying == 0 or n_leaving <= least_share * self.n_active or self.n_generations == MOST_GENERATIONS:
            return
        if entry + n_staying >= SNAPSHOT_ENTRIES * self.problem.n_points:
            return

        self.generations[self.n_generations] = Generation(n_staying, self.n_active, entry, entry, self.pending)
        self.values = self.moved_values
        for lane in range(n_lanes):
            limits = self.limits[lane]
            for k in range(n_staying):
                limits[k] = limits[self.staying[k]]
        for k in range(self.n_active):
            if k < n_staying:
                point = self.points[self.staying[k]]
                self.values[k] = values[self.staying[k]]
                self.snapshots[entry] = Entry(point, net(&self.problem, point))
                entry += self.snapshots[entry].net != 0
            else:
                point = self.leaving[k - n_staying]
                self.values[k] = self.leaving_values[k - n_staying]
            self.points[k] = point
            self.rows[k] = self.problem.rows[point]
            self.place[point] = k
        self.generations[self.n_generations].last_entry = entry
        self.n_active = n_staying
        self.n_generations = self.n_generations + 1
        self.cache.keep_rows(self.staying, n_staying)

    cdef void unshrink(self) noexcept nogil:
        """Give each generation of shrunk points the net change that it missed."""
        cdef Index k, first, count
        cdef Generation shrunk
        cdef int generation
        if not self.n_generations:
            return
        self.settle()
        for generation in range(self.n_generations):
            shrunk = self.generations[generation]
            first = shrunk.first
            count = shrunk.last - shrunk.first
            for k in range(first):
                self.earlier[self.points[k]] = 0
            for k in range(shrunk.first_entry, shrunk.last_entry):
                self.earlier[self.snapshots[k].point] = self.snapshots[k].net
            list_changes(self, first)
            add_error(&shrunk.bound, self.adding_error(self.missed))
            add_error(&shrunk.bound,
                      self.gram.apply(self.update_ops(), self.rows + first, count, self.missed, self.values + first))
            self.sums.widen(self.gram, self.points + first, self.rows + first, count, shrunk.bound)
        for k in range(self.problem.n_points):
            self.sums.values[self.points[k]] = self.values[k]
        self.activate_all()


cdef void list_changes(Iterate iterate, Index n_places) noexcept nogil:
    """Put in `missed` how the points at the first places differ from `earlier`."""
    cdef Terms missed = iterate.missed
    cdef Index k, point, count = 0
    for k in range(n_places):
        point = iterate.points[k]
        missed.ids[count] = iterate.rows[k]
        missed.weights[count] = net(&iterate.problem, point) - iterate.earlier[point]
        count += missed.weights[count] != 0
    iterate.missed.count = count
