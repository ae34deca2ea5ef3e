"""Solves one problem: rounds of SMO on working sets, then the certificate, then an honest status.

The search starts in float32 where it can, and goes on in float64 once float32 has done its part.
"""

import os

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.string cimport memset

from fastsmo._cache cimport ColumnCache
from fastsmo._certificate cimport EVERYTHING, EXTREMES, WRONG_SIDE, Scope, certify, refresh_active, support_is_exact
from fastsmo._newton cimport newton_pays
from fastsmo._problem cimport (
    MAX_ITER, MAX_TIME, OPTIMAL, STALLED, STOPPED, UNBOUNDED, measure, net, point_of,
)
from fastsmo._runtime cimport now
from fastsmo._simd cimport is_exact, level
from fastsmo._smo cimport UNFINISHED, Outcome
from fastsmo._working_set cimport MOST_KEPT, capacity_for

# A round ends at this share of the violation that it began with. Going further polishes variables
# whose F the rest of the problem is about to change.
cdef double ROUND_GOAL = float(os.environ.get("T_GOAL", 0.2))
# Shrinking is worth its bookkeeping once it removes this share of the active points.
cdef double SHRINK_SHARE = float(os.environ.get("T_SHARE", 0.2))
cdef Index SHRINK_ROUNDS = int(os.environ.get("T_ROUNDS", 4))  # between attempts, unless the violation halves first
# SMO steps for each variable in the set before it counts as zigzagging.
cdef Index PATIENT_STEPS = int(os.environ.get("T_PATIENT", 4))
cdef Index ZIGZAGS_FOR_EXACT = int(os.environ.get("T_ZIG", 3))
cdef double CAUTION = float(os.environ.get("T_CAUTION", 0.2))
cdef double WAKE = float(os.environ.get("T_WAKE", 0.05))
cdef Index STEPS_BETWEEN_POLLS = 1 << 13
# A violation within this many times the rounding noise may never fall further...
cdef double NOISE_BAND = 16
# ...so after this many rounds there without a new low, or this many failed certificates, stop.
cdef Index IDLE_ROUNDS = 30
cdef int FAILED_CERTIFICATES = 8
# Once the noise is past tol no proof is possible, so go on only for gains over this share a round.
cdef double SLIGHT_GAIN = 1e-4
cdef Index TINY = 128  # up to this many points, float32 saves less than its certificate costs
cdef double SINGLE_RANGE = 1e12  # targets and bounds past this leave float32 no room

cdef enum:
    SELECTION, TILES, STEPS, UPDATES, CERTIFICATE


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
        self.working_set = WorkingSet(self.iterate, self.sub, most_points * sides)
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
        figures.noise = self.noise()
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
        self.shape = shape_of(problem)
        cdef bint single = self.gram.has_single and not self.shape.open and problem.n_points > TINY
        single &= self.shape.largest_target + self.shape.finite_mass / problem.n_points < SINGLE_RANGE
        single &= self.rules.tol > 1 / (SINGLE_RANGE * SINGLE_RANGE)
        # Scattered rows cost about the same in float64, which leaves the certificate nothing to redo.
        single &= not (self.gram.scattered and 8.0 * problem.n_points ** 2 <= self.iterate.cache.capacity)
        self.gram.values = self.sub.steps = self.sub.curved_down = 0
        self.iterate.remember_start(problem)
        if self.shape.cold and not self.shape.open and newton_pays(self.gram, problem.n_points):
            self.newton.run(problem, self.rules.tol, self.rules.deadline)
        self.iterate.load(problem, level().single if single else level().exact)
        self.working_set.clear()
        self.history = History(0, INFINITY, INFINITY, 0, 0, 0, self.pivoter.capacity, 0)
        cdef Index v
        for v in range(problem.n_points * problem.sides):
            self.history.objective += problem.beta[v] * (problem.target[v] - problem.sums[point_of(problem, v)] / 2)
        self.lap(UPDATES)

    cdef int search(self) noexcept nogil:
        """Run rounds until there is a reason to stop, and return it. The sums are then certified."""
        cdef double violation, enough
        cdef int status = STALLED
        cdef bint stuck, stop
        while not self.team.halted():
            violation = self.team.violation = self.working_set.survey()
            self.lap(SELECTION)
            if self.callback is not None and self.figures.rounds:
                with gil:
                    stop = self.told_to_stop(violation)
                if stop:
                    status = STOPPED
                    break

            # A start that may already be optimal is checked before it is disturbed.
            enough = self.aim()
            if self.sub.steps == self.history.failed_certificates == 0:
                enough = self.rules.tol + 4 * self.iterate.noise(self.iterate.ops.epsilon)
            stuck = self.history.idle_rounds >= IDLE_ROUNDS and is_exact(self.iterate.ops)
            if violation > enough and not stuck:
                if self.sub.steps >= self.rules.max_iter or now() >= self.rules.deadline:
                    status = MAX_ITER if self.sub.steps >= self.rules.max_iter else MAX_TIME
                    break
                if self.iterate.n_generations and violation < WAKE * self.history.slept_at:
                    self.iterate.wake()
                    self.lap(UPDATES)
                    self.working_set.survey()
                    self.history.best_violation = INFINITY
                    self.shrink(SHRINK_SHARE)
                    continue
                if self.single_is_spent(violation):
                    self.go_exact()
                    continue
                self.run_round(violation)
                if self.shape.open and self.follow_ray():
                    status = UNBOUNDED
                    break
                continue

            # The active variables are done. Are the sleepers, and is it true in float64?
            if self.iterate.n_generations and not stuck:
                self.iterate.wake()
                self.lap(UPDATES)
                violation = self.working_set.survey()
                if violation > enough:
                    self.history.best_violation = INFINITY
                    self.shrink(SHRINK_SHARE)
                    continue
            violation = self.certified_violation(OPTIMAL)
            self.history.failed_certificates += 1
            if violation <= self.rules.tol - min(2 * self.noise(), self.rules.tol / 2):
                return OPTIMAL
            if self.history.failed_certificates == FAILED_CERTIFICATES or (stuck and self.history.failed_certificates > 1):
                return STALLED
            self.go_exact()
        self.certified_violation(status)
        return status

    cdef void run_round(self, double violation) noexcept nogil:
        cdef double noise = self.noise()
        cdef double goal = max(ROUND_GOAL * violation, self.aim() / 2, min(noise, violation / 2))
        self.working_set.choose()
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

        if violation < 0.9 * self.history.best_violation:
            self.history.best_violation, self.history.idle_rounds = violation, 0
        elif violation < NOISE_BAND * noise or not gain > 0:
            self.history.idle_rounds += 1
        elif noise > self.rules.tol and gain < SLIGHT_GAIN * fabs(self.history.objective):
            self.history.idle_rounds += 1
        if <Index>self.figures.rounds % SHRINK_ROUNDS == 0 or violation < self.history.shrunk_at / 2:
            self.history.shrunk_at = violation
            if self.working_set.would_gain_from_shrinking():
                self.shrink(SHRINK_SHARE)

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

    cdef double aim(self) noexcept nogil:
        """The violation to search for: far enough under tol that rounding rarely fails the certificate."""
        cdef double noise = self.noise()
        if not self.gram.features:
            noise = max(noise, self.iterate.noise(self.iterate.ops.epsilon))
        return self.rules.tol - min(2 * noise, self.rules.tol / 2)

    cdef bint single_is_spent(self, double violation) noexcept nogil:
        if is_exact(self.iterate.ops):
            return False
        if self.history.zigzags >= (1 if self.gram.features else ZIGZAGS_FOR_EXACT) or self.history.idle_rounds > 2:
            return True
        return violation < self.iterate.noise(self.iterate.ops.epsilon)

    cdef void go_exact(self) noexcept nogil:
        """Go on in float64, from exact sums."""
        cdef double values = self.gram.values
        self.working_set.survey()
        self.iterate.use(level().exact)
        self.shrink(SHRINK_SHARE)
        refresh_active(self.iterate, self.rules.tol)
        self.history.best_violation, self.history.idle_rounds = INFINITY, 0
        self.figures.values[1] += self.gram.values - values
        self.lap(CERTIFICATE)

    cdef bint shrink(self, double least_share) noexcept nogil:
        if not self.rules.shrinking or self.shape.open or self.gram.whole_rows:
            return False
        cdef double[2] m, M
        cdef int group
        cdef double caution
        for group in range(2):
            caution = CAUTION * max(self.working_set.m[group] - self.working_set.M[group], 0)
            m[group], M[group] = self.working_set.m[group] + caution, self.working_set.M[group] - caution
        if self.iterate.n_generations == 0:
            self.history.slept_at = max(self.working_set.m[0] - self.working_set.M[0], self.working_set.m[1] - self.working_set.M[1])
        return self.iterate.shrink(m, M, least_share)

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
            if quadratic > flat or mass <= 1e7 * (self.shape.finite_mass + fabs(problem.totals[0])):
                break
            if exact:
                return not linear - quadratic / 2 <= 0
            refresh_active(self.iterate, self.rules.tol)

        if self.shape.cone and linear > 1.05 * quadratic > 0:
            self.iterate.stretch(linear / quadratic)
            self.history.objective = linear * linear / quadratic / 2
        return False

    cdef double certified_violation(self, int status) noexcept nogil:
        cdef Scope scope = EXTREMES if status == MAX_TIME else WRONG_SIDE
        if self.rules.exact_sums or self.gram.features:
            scope = EVERYTHING
        self.iterate.wake()
        self.lap(UPDATES)
        cdef double values = self.gram.values, violation = certify(self.iterate, self.rules.tol, scope)
        self.figures.values[1] += self.gram.values - values
        self.lap(CERTIFICATE)
        return violation

    cdef bint told_to_stop(self, double violation) noexcept:
        try:
            return bool(self.callback(self.sub.steps, violation, self.history.objective))
        except BaseException as error:
            self.team.fail(error)
            return True

    cdef void lap(self, int phase) noexcept nogil:
        """Charge the time since the last lap to a phase."""
        cdef double time = now()
        self.figures.seconds[phase] += time - self.lap_start
        self.lap_start = time
