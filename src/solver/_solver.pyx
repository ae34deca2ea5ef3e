"""Solves one problem: rounds of SMO on working sets, then the certificate, then an honest status.

The search starts in float32 where it can, and goes on in float64 once float32 has done its part.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.string cimport memset

from fastsmo._engine._cache cimport ColumnCache
from fastsmo._engine._certificate cimport EVERYTHING, EXTREMES, WRONG_SIDE, Scope, certify, refresh_active, support_is_exact
from fastsmo._engine._newton cimport newton_pays
from fastsmo._engine._problem cimport (
    MAX_ITER, MAX_TIME, OPTIMAL, STALLED, STOPPED, UNBOUNDED, find_extremes, group_of, measure, net, point_of,
    residual,
)
from fastsmo._engine._runtime cimport now
from fastsmo._engine._simd cimport is_exact, level
from fastsmo._engine._smo cimport CUT_SHORT, UNFINISHED, Outcome
from fastsmo._engine._working_set cimport MOST_KEPT, capacity_for

# A round ends at this share of the violation that it began with. Going further polishes variables
# whose F the rest of the problem is about to change.
cdef double ROUND_GOAL = 0.2
cdef double WHOLE_GOAL = 0.01  # when there is no rest

# Shrinking is tried this often, or when the violation halves, and done if it removes this share of the points.
cdef Index SHRINK_ROUNDS = 3
cdef double SHRINK_SHARE = 0.2
# F is still moving by about the violation, so a point must be clear by this share of it to sleep.
cdef double SHRINK_CAUTION = 0.2
# Sleepers are checked when the violation has fallen to this share: some will have been misjudged,
# and precision gained without them is wasted.
cdef double WAKING_SHARE = 0.05

cdef Index PATIENT_STEPS = 4      # SMO steps for each variable in the set, before pivots are considered
cdef Index ZIGZAGS_FOR_EXACT = 3  # rounds that run out of steps, before float64 is worth its cost for pivots
cdef Index STEPS_BETWEEN_POLLS = 1 << 13

# A round is idle if it sets no new low, and either the violation is within NOISE_BAND times the
# rounding noise, or the noise is already past tol and the objective gained under SLIGHT_GAIN of itself.
cdef double NEW_LOW = 0.9
cdef double NOISE_BAND = 16
cdef double SLIGHT_GAIN = 1e-4
cdef Index IDLE_ROUNDS = 30, IDLE_ROUNDS_IN_SINGLE = 3
cdef int MOST_CERTIFICATES = 8

cdef Index TINY = 64             # up to this many points, float32 saves less than its certificate costs
cdef double SINGLE_RANGE = 1e12  # targets and bounds past this leave float32 no room
cdef double RAY_MASS = 1e7       # a beta this many times the finite bounds' sum is, in effect, a ray
cdef double WORTH_STRETCHING = 1.05

cdef enum:
    SELECTION, TILES, STEPS, UPDATES, CERTIFICATE

cdef int GOING = -1  # not yet a status


cdef Shape shape_of(const Problem *problem) noexcept nogil:
    cdef Shape shape = Shape(True, False, False, 0, 0)
    cdef double lower, upper
    cdef Index v
    for v in range(problem.n_points * problem.sides):
        lower, upper = fabs(problem.lower[v]), fabs(problem.upper[v])
        shape.cold &= problem.beta[v] == 0
        shape.open |= lower + upper == INFINITY
        shape.finite_mass += (lower if lower < INFINITY else 0) + (upper if upper < INFINITY else 0)
        shape.largest_target = max(shape.largest_target, fabs(problem.target[v]))
    shape.cone = shape.open and shape.finite_mass == problem.totals[0] == problem.totals[1] == 0
    return shape


cdef class Solver:
    """Holds the memory for problems of up to `most_points` points, one after another."""

    def __init__(self, Gram gram, Team team, int threads, Index most_points, int sides, Index cache_bytes,
                 bint sums_known, callback):
        cdef Index positions = capacity_for(most_points * sides)
        self.team, self.gram, self.callback = team, gram.worker(team, threads), callback
        cache = ColumnCache(self.gram, threads, cache_bytes, most_points, positions)
        self.iterate = Iterate(self.gram, cache, most_points, positions, sums_known)
        self.sub = Subproblem(positions)
        self.survey = Survey(self.iterate, threads)
        self.working_set = WorkingSet(self.iterate, self.sub, self.survey, most_points * sides)
        self.pivoter = Pivoter(self.sub, team, positions, min(positions, gram.rank + 2, <Index>MOST_KEPT))
        if newton_pays(self.gram, most_points):
            self.newton = NewtonStart(self.gram, most_points, sides)

    cdef void solve(self, const Problem *problem, Figures *figures) noexcept nogil:
        """Overwrite the problem's beta and sums with the answer, and describe it in `figures`."""
        memset(figures, 0, sizeof(Figures))
        self.figures, self.lap_start = figures, now()
        self.begin(problem)
        cdef int status = self.search()
        if self.team.halted():
            return

        figures.level[0] = figures.level[1] = NAN
        measure(problem, figures)
        figures.noise = self.noise_that_matters()
        if status != UNBOUNDED and figures.violation <= self.rules.tol:
            # Under noise larger than tol, a small violation is luck and proves nothing.
            status = OPTIMAL if min(figures.noise, figures.violation + figures.noise) <= self.rules.tol else STALLED
        if not support_is_exact(self.iterate, self.rules.tol):
            figures.quadratic = NAN
        cdef Index n_support = self.iterate.list_support(NULL)
        cdef double shift = self.gram.centring_shift(self.iterate.ids, self.iterate.weights, n_support)
        figures.level[0] -= shift
        figures.level[1] -= shift
        figures.status, figures.steps, figures.curved_down = status, self.sub.steps, self.sub.curved_down
        figures.values[0] = self.gram.values - figures.values[1]
        self.lap(CERTIFICATE)

    cdef void begin(self, const Problem *problem) noexcept nogil:
        cdef Index v
        self.shape = shape_of(problem)
        self.gram.values = self.sub.steps = self.sub.curved_down = 0
        self.iterate.remember_start(problem)
        if self.shape.cold and not self.shape.open and newton_pays(self.gram, problem.n_points):
            self.newton.run(problem, self.rules.tol, self.rules.deadline)
        self.iterate.load(problem, level().single if self.single_pays(problem.n_points) else level().exact)
        self.working_set.clear()
        self.history = History(objective=0, best_violation=INFINITY, shrunk_at=INFINITY, slept_at=0, idle_rounds=0,
                               zigzags=0, basis=self.pivoter.capacity, certificates=0)
        for v in range(problem.n_points * problem.sides):
            self.history.objective += problem.beta[v] * (problem.target[v] - problem.sums[point_of(problem, v)] / 2)
        self.lap(UPDATES)

    cdef bint single_pays(self, Index n_points) noexcept nogil:
        if not self.gram.has_single or self.shape.open or n_points <= TINY:
            return False
        # Scattered rows cost about the same in float64, which leaves the certificate nothing to redo.
        if self.gram.scattered and sizeof(double) * (<double>n_points) ** 2 <= self.iterate.cache.capacity:
            return False
        return max(self.shape.largest_target, self.shape.finite_mass / n_points, 1 / self.rules.tol) < SINGLE_RANGE

    cdef int search(self) noexcept nogil:
        """Run rounds until there is a reason to stop, and return it. The sums are then certified."""
        cdef double violation
        cdef int status = GOING
        cdef bint stuck, done
        while status == GOING:
            violation = self.team.violation = self.working_set.look()
            self.lap(SELECTION)
            if self.team.halted():
                break
            stuck = self.history.idle_rounds >= IDLE_ROUNDS
            done = violation <= self.aim()
            if self.iterate.n_generations and not stuck and (done or violation < WAKING_SHARE * self.history.slept_at):
                self.wake()
            elif done or stuck:
                self.history.certificates += 1
                if self.certified_violation(OPTIMAL) <= self.under_tol(self.noise()):
                    return OPTIMAL
                if self.history.certificates >= (2 if stuck else MOST_CERTIFICATES):
                    return STALLED
                self.go_exact()
            elif self.sub.steps >= self.rules.max_iter:
                status = MAX_ITER
            elif now() >= self.rules.deadline:
                status = MAX_TIME
            elif self.single_is_spent(violation):
                self.go_exact()
            else:
                self.run_round(violation)
                if self.shape.open and self.follow_ray():
                    status = UNBOUNDED
                elif self.callback is not None and self.told_to_stop():
                    status = STOPPED
        self.certified_violation(status)
        return status

    cdef void run_round(self, double violation) noexcept nogil:
        cdef double noise = self.noise()
        self.working_set.choose()
        cdef double share = WHOLE_GOAL if self.working_set.whole and not self.iterate.n_generations else ROUND_GOAL
        cdef double goal = max(share * violation, self.under_tol(noise) / 2, min(noise, violation / 2))
        self.lap(SELECTION)
        self.working_set.prepare()
        self.lap(TILES)
        if self.team.halted():
            return
        self.history.zigzags = self.history.zigzags + 1 if self.solve_subproblem(goal) else 0
        self.lap(STEPS)
        cdef double gain = self.working_set.commit()
        self.lap(UPDATES)
        self.history.objective += gain
        self.figures.rounds += 1

        if violation < NEW_LOW * self.history.best_violation:
            self.history.best_violation, self.history.idle_rounds = violation, 0
        elif violation < NOISE_BAND * noise or not gain > 0:
            self.history.idle_rounds += 1
        elif noise > self.rules.tol and gain < SLIGHT_GAIN * fabs(self.history.objective):
            self.history.idle_rounds += 1
        if <Index>self.figures.rounds % SHRINK_ROUNDS == 0 or violation < self.history.shrunk_at / 2:
            self.history.shrunk_at = violation
            if self.working_set.would_gain_from_shrinking():
                self.shrink()

    cdef bint solve_subproblem(self, double goal) noexcept nogil:
        """SMO, until it has spent about what pivoting would cost; then pivots. True if SMO zigzagged."""
        cdef Index k, allowed, free, first = self.sub.steps
        cdef Outcome outcome = UNFINISHED
        cdef Index budget = PATIENT_STEPS * self.sub.size
        while True:
            allowed = min(first + budget, self.rules.max_iter) - self.sub.steps
            if allowed <= 0:
                break
            outcome = self.sub.optimise(goal, min(allowed, STEPS_BETWEEN_POLLS))
            if outcome == CUT_SHORT and not self.shape.open:
                break  # nothing can run away, so K's scale is too uneven for steps of two
            if outcome != UNFINISHED or self.team.halted() or now() >= self.rules.deadline:
                return False
            free = 0
            for k in range(self.sub.size):
                free += self.sub.lower[k] < self.sub.beta[k] < self.sub.upper[k]
            budget = PATIENT_STEPS * self.sub.size + min(free, self.history.basis) ** 2 // 4
        if is_exact(self.sub.ops):
            self.pivoter.optimise(goal, min(PATIENT_STEPS * self.sub.size, self.rules.max_iter - self.sub.steps))
            self.history.basis = self.pivoter.peak
        return True

    cdef double noise(self) noexcept nogil:
        """The usual rounding error of F in float64."""
        cdef double uncentring = DBL_EPSILON * sqrt(max(self.iterate.power, 0)) * self.gram.lever
        return self.iterate.noise(DBL_EPSILON) + uncentring + DBL_EPSILON * self.shape.largest_target

    cdef double noise_that_matters(self) noexcept nogil:
        """noise(), for the rows near their level alone: a large row far from it cannot change the verdict."""
        cdef const Problem *problem = &self.iterate.problem
        cdef double rounding = DBL_EPSILON * sqrt(max(self.iterate.power, 0))
        cdef double common = rounding * self.gram.lever + DBL_EPSILON * self.shape.largest_target
        cdef double per_size = rounding + 2 * self.figures.imbalance * self.gram.lever
        cdef double distance, noise, worst = common, highest = common + per_size * self.gram.largest
        cdef Index v
        for v in range(problem.n_points * problem.sides):
            distance = fabs(residual(problem, v) - self.figures.level[group_of(problem, v)])
            distance -= fabs(self.figures.violation)
            if distance <= highest:
                noise = common + per_size * self.gram.size(problem.rows[point_of(problem, v)])
                worst = max(worst, noise) if distance <= noise else worst
        return worst

    cdef double under_tol(self, double noise) noexcept nogil:
        """Far enough under tol that this much rounding rarely passes it."""
        return self.rules.tol - min(2 * noise, self.rules.tol / 2)

    cdef double aim(self) noexcept nogil:
        """The violation at which the search asks for a certificate."""
        cdef double noise = self.noise()
        if not self.gram.features:
            noise = max(noise, self.iterate.noise(self.iterate.ops.epsilon))
        if self.sub.steps == self.history.certificates == 0:  # a start that may be optimal is checked, not disturbed
            return self.rules.tol + 4 * noise
        return self.under_tol(noise)

    cdef bint single_is_spent(self, double violation) noexcept nogil:
        if is_exact(self.iterate.ops):
            return False
        if self.history.zigzags >= (1 if self.gram.features else ZIGZAGS_FOR_EXACT):
            return True
        if self.history.idle_rounds >= IDLE_ROUNDS_IN_SINGLE:
            return True
        return violation < self.iterate.noise(self.iterate.ops.epsilon)

    cdef void go_exact(self) noexcept nogil:
        """Go on in float64, from exact sums."""
        cdef double values = self.gram.values
        self.iterate.use(level().exact)
        self.working_set.look()
        self.shrink()
        refresh_active(self.iterate, self.rules.tol)
        self.history.best_violation, self.history.idle_rounds = INFINITY, 0
        self.figures.values[1] += self.gram.values - values
        self.lap(CERTIFICATE)

    cdef void shrink(self) noexcept nogil:
        """Put points to sleep, judging by the latest survey."""
        cdef double[2] m, M
        cdef double width, violation = 0
        cdef int group
        if not self.rules.shrinking or self.shape.open or self.gram.whole_rows:
            return
        for group in range(2):
            width = max(self.survey.m[group] - self.survey.M[group], 0)
            m[group] = self.survey.m[group] + SHRINK_CAUTION * width
            M[group] = self.survey.M[group] - SHRINK_CAUTION * width
            violation = max(violation, width)
        if self.iterate.n_generations == 0:
            self.history.slept_at = violation
        self.iterate.shrink(m, M, SHRINK_SHARE)

    cdef void wake(self) noexcept nogil:
        """Bring every sleeper up to date and, if there is more to do, judge them all again."""
        self.iterate.wake()
        self.lap(UPDATES)
        self.history.best_violation = INFINITY
        if self.working_set.look() > self.aim():
            self.shrink()

    cdef bint follow_ray(self) noexcept nogil:
        """With infinite bounds: move to the best multiple of beta, and say if there is none.

        For a hard margin, the best multiple turns the search into one for the nearest points of the
        classes' convex hulls. If the hulls meet, beta then grows geometrically, and so the search ends.
        """
        cdef const Problem *problem = &self.iterate.problem
        cdef double linear = 0, quadratic = 0, mass = 0, reach = 0, flat
        cdef Index k
        cdef bint exact
        for exact in range(2):
            linear = quadratic = mass = reach = 0
            for k in range(problem.n_points * problem.sides):
                linear += problem.beta[k] * problem.target[k]
                mass += fabs(problem.beta[k])
            for k in range(problem.n_points):
                quadratic += net(problem, k) * problem.sums[k]
                reach += fabs(net(problem, k)) * self.gram.size(problem.rows[k])
            flat = self.rules.flat * mass * mass if self.rules.flat else 4 * DBL_EPSILON * reach * reach
            if quadratic > flat or mass <= RAY_MASS * (self.shape.finite_mass + fabs(problem.totals[0])):
                break
            if exact:
                return not linear - quadratic / 2 <= 0
            refresh_active(self.iterate, self.rules.tol)

        if self.shape.cone and linear > WORTH_STRETCHING * quadratic > 0:
            self.iterate.stretch(linear / quadratic)
            self.history.objective = linear * linear / quadratic / 2
        return False

    cdef double certified_violation(self, int status) noexcept nogil:
        cdef Scope scope = EXTREMES if status == MAX_TIME else WRONG_SIDE
        if self.rules.exact_sums or self.gram.features:
            scope = EVERYTHING
        self.iterate.wake()
        if self.gram.lever and self.sub.steps:  # centring is exact only if beta sums to exactly zero
            self.iterate.rebalance()
        self.lap(UPDATES)
        cdef double values = self.gram.values, violation = certify(self.iterate, self.rules.tol, scope)
        self.figures.values[1] += self.gram.values - values
        self.lap(CERTIFICATE)
        return violation

    cdef bint told_to_stop(self) noexcept nogil:
        cdef double m[2]
        cdef double M[2]
        find_extremes(&self.iterate.problem, self.iterate.active, self.iterate.n_active, m, M)
        with gil:
            return self.call_back(max(m[0] - M[0], m[1] - M[1]))

    cdef bint call_back(self, double violation) noexcept:
        try:
            return self.team.halted() or bool(self.callback(self.sub.steps, violation, self.history.objective))
        except BaseException as error:
            self.team.fail(error)
            return True

    cdef void lap(self, int phase) noexcept nogil:
        """Charge the time since the last lap to a phase."""
        cdef double time = now()
        self.figures.seconds[phase] += time - self.lap_start
        self.lap_start = time
