"""Solves one problem: rounds of SMO on working sets, then the certificate, then an honest status.

It is a state machine. After each scan, next_state() says what to do; _solver.pxd names the states.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from fastsmo._engine._cache cimport ColumnCache
from fastsmo._engine._certificate cimport Demands
from fastsmo._engine._gram cimport size_of
from fastsmo._engine._large_c cimport LargeCStart
from fastsmo._engine._linear_start cimport LinearStart, suits_newton
from fastsmo._engine._policy cimport policy
from fastsmo._engine._problem cimport (
    MAX_ITER, MAX_TIME, OPTIMAL, STALLED, STOPPED, UNBOUNDED, make_feasible, n_variables, net, own_part,
)
from fastsmo._engine._progress cimport forgive, is_stuck, new_progress, note_slow_round, note_round, note_unshrinking
from fastsmo._engine._runtime cimport now
from fastsmo._engine._simd cimport LINK_TANH, simd
from fastsmo._engine._smo cimport CUT_SHORT, UNFINISHED, Outcome
from fastsmo._engine._starter cimport Sizes, shape_of
from fastsmo._engine._working_set cimport MOST_KEPT, Gain, capacity_for
from fastsmo._engine._workspace cimport Allowance


cdef struct Objective:
    double linear, quadratic  # the objective is linear - quadratic / 2


cdef Objective objective_of(Iterate iterate) noexcept nogil:
    """No point may be shrunk."""
    cdef const Problem *problem = &iterate.problem
    cdef Objective objective = Objective(0, 0)
    cdef Index k
    for k in range(n_variables(problem)):
        objective.linear += problem.beta[k] * problem.target[k]
    for k in range(problem.n_points):
        objective.quadratic += net(problem, k) * (iterate.values[k] + own_part(problem, k))
    return objective


cdef Starter choose_starter(WorkingSet working_set, Sizes sizes, Allowance allowance):
    cdef Gram gram = working_set.iterate.gram
    if gram.linear and suits_newton(sizes.points, gram.matrix.width, sizes.balanced):
        return LinearStart(working_set, sizes)
    # A row function's values are too costly to read in each round, and the sigmoid kernel is indefinite.
    if sizes.points < policy.least_split_points or gram.whole_rows or gram.kernel.link == LINK_TANH:
        return Starter()
    return LargeCStart(working_set, sizes, allowance)


cdef bint stops_starter(void *solver) noexcept nogil:
    if (<Solver>solver).callback is not None and not (<Solver>solver).stopping:
        (<Solver>solver).told_to_stop((<Solver>solver).violation)  # it hears the figures of SMO's last beta
    return (<Solver>solver).is_over()


@cython.final
cdef class Solver:
    """Holds the memory for problems up to these sizes, one after another."""

    def __init__(self, Gram gram, Team team, Sizes sizes, Demands demands, Limits limits, Allowance allowance,
                 callback):
        cdef Index variables = sizes.points * sizes.sides, positions = capacity_for(variables)
        self.team = team
        self.gram = gram.worker(team)
        self.callback = callback
        self.tol = demands.tol
        self.limits = limits
        self.gram.deadline = limits.last_call
        self.gram.least_shared = policy.least_shared
        cache = ColumnCache(self.gram, sizes.cache_bytes, sizes.points, positions)
        self.iterate = Iterate(self.gram, cache, sizes.points, sizes.n_groups)
        self.sub = Subproblem(positions)
        self.scan = Scan(self.iterate, sizes.points)
        self.working_set = WorkingSet(self.iterate, self.sub, self.scan, variables)
        rank = gram.rank + 2 if sizes.balanced else positions  # a ridge gives K full rank
        self.pivoter = Pivoter(self.sub, team, positions, min(positions, rank, <Index>MOST_KEPT))
        self.certificate = Certificate(self.iterate, sizes.points, demands)
        self.starter = choose_starter(self.working_set, sizes, allowance) if not demands.foreign else Starter()
        self.starter.serve(<void *>self, stops_starter, self.tol, limits)

    cdef void solve(self, Problem *problem, bint known, Figures *figures) noexcept nogil:
        """Overwrite the problem's beta with the answer, and describe it.

        `known` says that beta is feasible, and that iterate.sums are its sums.
        """
        self.lap_start = now()
        self.gram.values = 0
        self.gram.overdue = False
        self.begin(problem, known)
        cdef Status status = self.search()
        if self.team.failed():
            return
        memset(figures, 0, sizeof(Figures))
        self.certificate.describe(figures)
        figures.status = MAX_TIME if self.gram.overdue else status
        figures.noise = self.noise()
        figures.shift_noise = DBL_EPSILON * self.iterate.mass * self.gram.centre_length
        figures.steps = self.sub.steps
        figures.rounds = self.rounds
        figures.curved_down = self.sub.curved_down
        self.work.search_values += self.gram.values
        self.work.points += problem.n_points
        self.lap(&self.work.certificate)

    cdef void begin(self, Problem *problem, bint known) noexcept nogil:
        self.shape = shape_of(problem)
        self.basis = self.pivoter.capacity
        self.status = STALLED
        self.stopping = self.certificate.demands.foreign
        self.sub.steps = self.sub.curved_down = self.rounds = self.certificates = 0
        self.certificate.largest_error = 0
        if not (known or self.stopping):
            make_feasible(problem)
        if self.starter.begin(problem, self.shape, known):
            self.start(problem)
        else:
            self.load(problem, known)

    cdef void load(self, Problem *problem, bint known, bint in_float64=False) noexcept nogil:
        self.precision = SINGLE if self.single_pays(problem.n_points) and not in_float64 else DOUBLE
        self.iterate.load(problem, known, simd().float32 if self.precision == SINGLE else simd().float64)
        self.starter.note_start()
        cdef Objective start = objective_of(self.iterate) if self.iterate.power else Objective(0, 0)
        cdef double factor = 1
        # A starter may leave a poor objective near the optimum, so its start must be far worse.
        cdef double worth = start.linear if self.rounds == 0 else fabs(start.linear) / DBL_EPSILON
        cdef bint may_change = self.shape.star and not self.stopping
        if may_change and worth < start.quadratic / 2:
            # The start is worse than none, so take its best multiple.
            factor = max(start.linear, 0) / start.quadratic if start.quadratic > 0 else 0
            self.iterate.stretch(factor)
        self.progress = new_progress(factor * (start.linear - factor * start.quadratic / 2), problem.n_points)
        self.zigzags = 0
        self.shrunk_at = INFINITY
        self.refreshed = False
        self.working_set.clear()
        self.lap(&self.work.updates)

    cdef bint single_pays(self, Index n_points) noexcept nogil:
        if not self.gram.has_single or self.shape.open or n_points <= policy.tiny or self.stopping:
            return False
        # Such a problem needs most of its tile, and in float64 that leaves the certificate nothing to redo.
        if self.gram.best_whole and capacity_for(n_points) >= n_points + 32:
            return False
        return max(self.shape.largest_target, self.shape.finite_mass / n_points, 1 / self.tol) < policy.single_range

    cdef State next_state(self, double violation) noexcept nogil:
        cdef bint stuck = is_stuck(&self.progress), done = not violation > self.aim()
        if self.stopping or self.gram.overdue or self.team.halted():
            return STOP
        if self.iterate.n_generations and not stuck:
            if done or violation < policy.unshrink_share * self.first_shrunk_at:
                return UNSHRINK
        if done or stuck:
            return CERTIFY
        if self.is_over():
            return STOP
        if self.starter.is_due(violation):
            return START
        if self.single_is_spent(violation):
            return TO_FLOAT64
        return REFRESH if self.needs_refresh(violation) else ROUND

    cdef bint is_over(self) noexcept nogil:
        """Whether a limit, the callback or a failure has ended the search. It sets `status`."""
        if self.stopping or self.gram.overdue or self.team.halted():
            return True
        if self.sub.steps >= self.limits.steps or self.rounds >= self.limits.rounds:
            self.status = MAX_ITER
            return True
        if self.limits.deadline < INFINITY and now() >= self.limits.deadline:
            self.status = MAX_TIME
            return True
        return False

    cdef Status search(self) noexcept nogil:
        """Go from state to state until there is a reason to stop, and return it."""
        cdef double violation
        cdef Precision before
        cdef State state
        while True:
            violation = self.violation = self.working_set.look()
            self.team.report(violation)
            self.lap(&self.work.selection)
            state = self.next_state(violation)
            if state == STOP:
                return OPTIMAL if self.certify() and self.status != UNBOUNDED else self.status
            if state == ROUND:
                self.run_round(violation)
            elif state == UNSHRINK:
                self.unshrink()
            elif state == REFRESH:
                self.refresh()
            elif state == TO_FLOAT64:
                self.switch_to_float64()
            elif state == START:
                self.start(&self.iterate.problem)
            else:
                before = self.precision
                if self.certify():
                    return OPTIMAL
                self.certificates += 1
                if self.certificates == policy.most_certificates:
                    return STALLED
                if is_stuck(&self.progress) and self.precision == before > SINGLE:
                    return STALLED
                self.switch_to_float64()

    cdef void run_round(self, double violation) noexcept nogil:
        cdef double noise = self.noise()
        cdef Index steps = self.sub.steps
        self.working_set.choose()
        cdef bint whole = self.working_set.whole and not self.iterate.n_generations
        cdef double share = policy.whole_goal if whole else policy.round_goal
        cdef double goal = max(share * violation, self.under_tol(noise) / 2, min(noise, violation / 2))
        self.lap(&self.work.selection)
        self.working_set.prepare()
        self.lap(&self.work.tiles)
        if self.team.failed():
            return
        self.zigzags = self.zigzags + 1 if self.solve_subproblem(goal) else 0
        self.lap(&self.work.steps)
        cdef Gain gain = self.working_set.commit()
        self.lap(&self.work.updates)
        self.rounds += 1
        self.starter.note_round(self.sub.steps - steps)
        note_round(&self.progress, violation, gain.amount, gain.length, noise, self.tol)
        if self.zigzags and self.precision != SINGLE and self.has_many_free_at_huge_c():
            note_slow_round(&self.progress)

        if self.shape.open and self.follow_ray():
            self.status = UNBOUNDED
            self.stopping = True
        elif self.callback is not None and self.told_to_stop(self.iterate.active_violation()):
            return  # a scan for the callback's sake would change the next round's choice
        elif self.rounds % policy.shrink_rounds == 0 or violation < self.shrunk_at / 2:
            self.shrunk_at = violation
            if self.working_set.would_gain_from_shrinking():
                self.shrink()

    cdef bint has_many_free_at_huge_c(self) noexcept nogil:
        cdef double mean_bound = self.shape.finite_mass / n_variables(&self.iterate.problem)
        return self.working_set.n_free >= policy.many_free and mean_bound * self.gram.largest ** 2 > policy.huge_bound

    cdef bint solve_subproblem(self, double goal) noexcept nogil:
        """SMO, until it has spent about what pivoting would cost; then pivots. True if SMO zigzagged."""
        cdef Index k, allowed, free, first = self.sub.steps
        cdef Outcome outcome = UNFINISHED
        cdef Index budget = policy.patient_steps * self.sub.size
        while True:
            allowed = min(first + budget, self.limits.steps) - self.sub.steps
            if allowed <= 0:
                break
            outcome = self.sub.optimise(goal, min(allowed, policy.steps_between_polls))
            if outcome == CUT_SHORT and not self.shape.open:
                break  # nothing can run away, so K's scale is too uneven for steps of two
            if outcome != UNFINISHED or self.team.halted() or now() >= self.limits.deadline:
                return False
            free = 0
            for k in range(self.sub.size):
                free += self.sub.lower[k] < self.sub.beta[k] < self.sub.upper[k]
            budget = policy.patient_steps * self.sub.size + min(free, self.basis) ** 2 // 4
        if self.precision != SINGLE:
            self.pivoter.optimise(goal, min(policy.patient_steps * self.sub.size, self.limits.steps - self.sub.steps))
            self.basis = self.pivoter.peak
        return True

    cdef double noise(self) noexcept nogil:
        """The usual rounding error of F in float64."""
        return self.iterate.noise(DBL_EPSILON) + DBL_EPSILON * self.shape.largest_target

    cdef double under_tol(self, double noise) noexcept nogil:
        """Far enough under tol to leave room for this much rounding, and for the bounds that the gate last met."""
        cdef double error = 2 * self.certificate.largest_error
        return self.tol - max(min(4 * noise + error, self.tol / 2), 1.1 * error if error < 0.9 * self.tol else 0)

    cdef double aim(self) noexcept nogil:
        """The violation at which the search asks for a certificate."""
        cdef double noise = self.noise()
        if not self.gram.float64_updates:
            noise = max(noise, self.single_noise() / 2)
        if self.sub.steps == self.certificates == 0:  # a start that may be optimal is checked, not disturbed
            return self.tol + 8 * noise
        return self.under_tol(noise)

    cdef double single_noise(self) noexcept nogil:
        """The usual error that the search's updates have left in F."""
        return self.iterate.noise(self.iterate.ops.epsilon) * (policy.noise_after_refresh if self.refreshed else 1)

    cdef bint needs_refresh(self, double violation) noexcept nogil:
        if self.precision != SINGLE or self.refreshed or self.gram.float64_updates:
            return False
        return self.single_noise() > max(policy.harmful_noise * self.tol, violation / policy.refresh_band)

    cdef void refresh(self) noexcept nogil:
        """Iterative refinement: the certificate's float64 sums, of which float32 then adds only small changes."""
        self.refreshed = True
        self.iterate.unshrink()
        self.lap(&self.work.updates)
        cdef double values = self.gram.values
        self.certificate.refine_sums()
        self.lap_certificate(values)
        self.working_set.look()
        if self.working_set.would_gain_from_shrinking():
            self.shrink()

    cdef bint single_is_spent(self, double violation) noexcept nogil:
        if self.precision != SINGLE:
            return False
        cdef bint impatient = self.gram.float64_updates or self.has_many_free_at_huge_c()
        if self.zigzags >= (1 if impatient else policy.zigzags_for_float64):
            return True
        if self.progress.idle_rounds >= policy.idle_rounds_in_single:
            return True
        return violation < self.single_noise()

    cdef void switch_to_float64(self) noexcept nogil:
        """Go on in float64, from float64 sums."""
        cdef double values = self.gram.values
        self.precision = max(self.precision, DOUBLE)
        self.refreshed = False
        self.iterate.use(simd().float64)
        self.working_set.look()
        self.shrink()
        self.certificate.recompute_active()
        forgive(&self.progress)
        self.lap_certificate(values)

    cdef void shrink(self) noexcept nogil:
        """Judging by the latest scan."""
        if not self.limits.shrinking or self.shape.open or self.gram.whole_rows:
            return
        if self.iterate.n_generations == 0:
            self.first_shrunk_at = max(self.scan.m[0] - self.scan.M[0], self.scan.m[1] - self.scan.M[1], 0)
        self.scan.shrink()

    cdef void unshrink(self) noexcept nogil:
        self.iterate.unshrink()
        self.lap(&self.work.updates)
        cdef double violation = self.working_set.look()
        note_unshrinking(&self.progress, violation)
        if violation > self.aim():
            self.shrink()

    cdef void start(self, Problem *given) noexcept nogil:
        cdef Problem problem = given[0]  # the starter may load the iterate with another
        cdef Start start = self.starter.run(&problem, self.limits.rounds - self.rounds)
        self.rounds += start.rounds
        self.work.starter_rounds += start.rounds
        self.lap(&self.work.starter)
        self.load(&problem, start.known, start.converged)

    cdef bint follow_ray(self) noexcept nogil:
        """With infinite bounds: move to the best multiple of beta, and say if there is none.

        For a hard margin, the best multiple turns the search into one for the nearest points of the
        classes' convex hulls. If the hulls meet, beta then grows geometrically, and so the search ends.
        """
        cdef const Problem *problem = &self.iterate.problem
        cdef double mass = 0, reach = 0, flat
        cdef Objective now_at
        cdef Index k
        cdef bint in_float64
        for k in range(n_variables(problem)):
            mass += fabs(problem.beta[k])
        for k in range(problem.n_points):
            reach += fabs(net(problem, k)) * size_of(self.gram, problem.rows[k])
        flat = self.limits.flat * mass * mass if self.limits.flat else 4 * DBL_EPSILON * reach * reach
        for in_float64 in range(2):
            now_at = objective_of(self.iterate)
            if now_at.quadratic > flat or mass <= policy.ray_mass * (self.shape.finite_mass + fabs(problem.totals[0])):
                break
            if in_float64:
                return not now_at.linear - now_at.quadratic / 2 <= 0
            self.certificate.recompute_active()

        if self.shape.cone and now_at.linear > policy.worth_stretching * now_at.quadratic > 0:
            self.iterate.stretch(now_at.linear / now_at.quadratic)
            self.progress.objective = now_at.linear * now_at.linear / now_at.quadratic / 2
        return False

    cdef bint certify(self) noexcept nogil:
        """Whether the gate finds beta optimal: on float64 sums or, if their bounds are to blame, double-double."""
        if self.team.failed():
            return False
        self.iterate.unshrink()
        if not self.certificate.demands.foreign:
            self.iterate.rebalance(policy.harmless_shift * self.tol)
        self.lap(&self.work.updates)
        cdef double values = self.gram.values
        cdef bint optimal = self.certificate.attempt(self.precision == EXTENDED)
        cdef double violation = self.certificate.violation, error = 2 * self.certificate.largest_error
        if not optimal and self.precision < EXTENDED and violation - error <= self.tol and not self.gram.overdue:
            if error > policy.worth_extending * self.tol or self.stopping or self.status != STALLED:
                if violation <= self.tol or self.noise() < policy.hopeless_noise * self.tol:
                    self.precision = EXTENDED
                    optimal = self.certificate.attempt(True)
        self.lap_certificate(values)
        return optimal

    cdef bint told_to_stop(self, double violation) noexcept nogil:
        with gil:
            if self.call_back(violation):
                self.status = STOPPED
                self.stopping = True
        return self.stopping

    cdef bint call_back(self, double violation) noexcept:
        try:
            return self.team.halted() or bool(self.callback(self.sub.steps, violation, self.progress.objective))
        except BaseException as error:
            self.team.fail(error)
            return True

    cdef void lap(self, double *phase) noexcept nogil:
        """Add the time since the last lap to a phase."""
        cdef double time = now()
        phase[0] += time - self.lap_start
        self.lap_start = time

    cdef void lap_certificate(self, double values_before) noexcept nogil:
        """Add that time, and the kernel values computed in it, to the certificate's."""
        self.work.certificate_values += self.gram.values - values_before
        self.gram.values = values_before
        self.lap(&self.work.certificate)
