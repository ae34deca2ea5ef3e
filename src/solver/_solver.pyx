"""Solves one problem: rounds of SMO on working sets, then the certificate, then an honest status.

It is a state machine. After each survey, next_state() says what to do; _solver.pxd names the states.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, ceil, fabs
from libc.string cimport memset

from fastsmo._engine._cache cimport ColumnCache
from fastsmo._engine._certificate cimport Demands
from fastsmo._engine._gram cimport size_of
from fastsmo._engine._hessian cimport hessian_cost, pass_cost
from fastsmo._engine._linear cimport LinearGram
from fastsmo._engine._problem cimport (
    MAX_ITER, MAX_TIME, OPTIMAL, STALLED, STOPPED, UNBOUNDED, make_feasible, n_variables, net, own_part,
)
from fastsmo._engine._progress cimport forgive, is_stuck, new_progress, note_crowding, note_round, note_unshrinking
from fastsmo._engine._runtime cimport now
from fastsmo._engine._simd cimport level
from fastsmo._engine._smo cimport CUT_SHORT, UNFINISHED, Outcome
from fastsmo._engine._working_set cimport MOST_KEPT, Gain, capacity_for

include "policy.pxi"


cdef Shape shape_of(const Problem *problem) noexcept nogil:
    cdef Shape shape = Shape(True, False, problem.totals[0] == problem.totals[1] == 0, False, 0, 0)
    cdef double lower, upper
    cdef Index v
    for v in range(n_variables(problem)):
        shape.star &= (problem.lower[v] <= 0) & (problem.upper[v] >= 0)
        lower, upper = fabs(problem.lower[v]), fabs(problem.upper[v])
        shape.cold &= problem.beta[v] == 0
        shape.open |= lower + upper == INFINITY
        shape.finite_mass += (lower if lower < INFINITY else 0) + (upper if upper < INFINITY else 0)
        shape.largest_target = max(shape.largest_target, fabs(problem.target[v]))
    shape.open &= not problem.ridge
    shape.cone = shape.open and shape.star and shape.finite_mass == 0
    return shape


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


@cython.final
cdef class Solver:
    """Holds the memory for problems up to these sizes, one after another."""

    def __init__(self, Gram gram, Team team, Sizes sizes, Demands demands, Limits limits, callback):
        cdef Index variables = sizes.points * sizes.sides, positions = capacity_for(variables)
        self.team, self.gram, self.callback = team, gram.worker(team), callback
        self.tol, self.limits, self.gram.deadline = demands.tol, limits, limits.last_call
        cache = ColumnCache(self.gram, sizes.cache_bytes, sizes.points, positions)
        self.iterate = Iterate(self.gram, cache, sizes.points, sizes.n_groups)
        self.sub, self.survey = Subproblem(positions), Survey(self.iterate, sizes.points)
        self.working_set = WorkingSet(self.iterate, self.sub, self.survey, variables)
        rank = gram.rank + 2 if sizes.balanced else positions  # a ridge gives K full rank
        self.pivoter = Pivoter(self.sub, team, positions, min(positions, rank, <Index>MOST_KEPT))
        self.certificate = Certificate(self.iterate, sizes.points, demands)
        if gram.linear and not demands.foreign:
            if not sizes.balanced:
                self.descent = CoordinateDescent(self.gram, sizes.points)
            if not sizes.balanced or (gram.matrix.width <= NEWTON_WIDEST and sizes.points >= NEWTON_POINTS):
                self.newton = NewtonStart(self.gram, sizes.points, sizes.sides)

    cdef void solve(self, Problem *problem, bint known, Figures *figures) noexcept nogil:
        """Overwrite the problem's beta with the answer, and describe it.

        `known` says that beta is feasible, and that iterate.sums are its sums.
        """
        self.lap_start, self.gram.values, self.gram.overdue = now(), 0, False
        self.begin(problem, known)
        cdef Status status = self.search()
        if self.team.failed():
            return
        memset(figures, 0, sizeof(Figures))
        self.certificate.describe(figures)
        figures.status, figures.noise = MAX_TIME if self.gram.overdue else status, self.noise()
        figures.shift_noise = DBL_EPSILON * self.iterate.mass * self.gram.centre_length
        figures.steps, figures.rounds, figures.curved_down = self.sub.steps, self.rounds, self.sub.curved_down
        self.work.search_values += self.gram.values
        self.work.points += problem.n_points
        self.lap(&self.work.certificate)

    cdef void begin(self, Problem *problem, bint known) noexcept nogil:
        cdef double one_pass, hessian
        self.shape, self.basis = shape_of(problem), self.pivoter.capacity
        self.status, self.stopping = STALLED, self.certificate.demands.foreign
        self.sub.steps = self.sub.curved_down = self.rounds = self.certificates = self.descents = 0
        self.certificate.doubt, self.patience = 0, INFINITY
        if not (known or self.stopping):
            make_feasible(problem)

        cdef bint suits_newton = problem.n_points >= NEWTON_POINTS or not problem.balanced
        if self.newton is not None and suits_newton and not self.shape.open:
            one_pass = pass_cost(<LinearGram>self.gram, problem.n_points)
            hessian = hessian_cost(<LinearGram>self.gram, problem.n_points)
            self.patience = NEWTON_PATIENCE * LIKELY_NEWTON_STEPS * (3 * one_pass + hessian)
            if self.shape.cold and hessian <= CHEAP_HESSIAN * 3 * one_pass:
                self.restart(problem)
                return
        if self.descent is not None and self.shape.cold:  # another start may be optimal already
            self.descend(problem)
        else:
            self.load(problem, known)

    cdef void load(self, Problem *problem, bint known) noexcept nogil:
        self.precision = SINGLE if self.single_pays(problem.n_points) else DOUBLE
        self.iterate.load(problem, known, level().single if self.precision == SINGLE else level().exact)
        cdef Objective start = objective_of(self.iterate) if self.iterate.power else Objective(0, 0)
        cdef double factor = 1
        # Newton's method and descent may leave a poor objective near the optimum, so theirs must be far worse.
        cdef double worth = start.linear if self.rounds == 0 else fabs(start.linear) / DBL_EPSILON
        cdef bint may_change = self.shape.star and not self.stopping
        if may_change and worth < start.quadratic / 2:
            # The start is worse than none, so take its best multiple.
            factor = max(start.linear, 0) / start.quadratic if start.quadratic > 0 else 0
            self.iterate.stretch(factor)
        self.progress = new_progress(factor * (start.linear - factor * start.quadratic / 2), problem.n_points)
        self.zigzags, self.shrunk_at, self.refreshed = 0, INFINITY, False
        self.working_set.clear()
        self.lap(&self.work.updates)

    cdef bint single_pays(self, Index n_points) noexcept nogil:
        if not self.gram.has_single or self.shape.open or n_points <= TINY or self.stopping:
            return False
        # Such a problem needs most of its tile, and in float64 that leaves the certificate nothing to redo.
        if self.gram.best_whole and capacity_for(n_points) >= n_points + 32:
            return False
        return max(self.shape.largest_target, self.shape.finite_mass / n_points, 1 / self.tol) < SINGLE_RANGE

    cdef State next_state(self, double violation) noexcept nogil:
        cdef bint stuck = is_stuck(&self.progress), done = not violation > self.aim()
        if self.stopping or self.gram.overdue or self.team.halted():
            return STOP
        if self.iterate.n_generations and not stuck and (done or violation < UNSHRINK_SHARE * self.first_shrunk_at):
            return UNSHRINK
        if done or stuck:
            return CERTIFY
        if self.sub.steps >= self.limits.steps or self.rounds >= self.limits.rounds:
            self.status = MAX_ITER
            return STOP
        if self.limits.deadline < INFINITY and now() >= self.limits.deadline:
            self.status = MAX_TIME
            return STOP
        if self.patience <= 0:
            return RESTART
        if self.descent is not None and self.descents < MOST_DESCENTS:
            return DESCEND
        if self.single_is_spent(violation):
            return SHARPEN
        return REFRESH if self.needs_refresh(violation) else ROUND

    cdef Status search(self) noexcept nogil:
        """Go from state to state until there is a reason to stop, and return it."""
        cdef double violation
        cdef Precision before
        cdef State state
        while True:
            violation = self.team.violation = self.working_set.look()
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
            elif state == SHARPEN:
                self.sharpen()
            elif state == DESCEND:
                self.descend(&self.iterate.problem)
            elif state == RESTART:
                self.restart(&self.iterate.problem)
            else:
                before = self.precision
                if self.certify():
                    return OPTIMAL
                self.certificates += 1
                if self.certificates == MOST_CERTIFICATES:
                    return STALLED
                if is_stuck(&self.progress) and self.precision == before > SINGLE:
                    return STALLED
                self.sharpen()

    cdef void run_round(self, double violation) noexcept nogil:
        cdef double noise = self.noise()
        cdef Index steps = self.sub.steps
        self.working_set.choose()
        cdef double share = WHOLE_GOAL if self.working_set.whole and not self.iterate.n_generations else ROUND_GOAL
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
        note_round(&self.progress, violation, gain.amount, gain.length, noise, self.tol)
        if self.zigzags and self.precision != SINGLE and self.is_crowded():
            note_crowding(&self.progress)
        if self.patience < INFINITY:
            self.patience -= pass_cost(<LinearGram>self.gram, self.iterate.n_active + self.sub.size ** 2 // 24)
            self.patience -= (self.sub.steps - steps) * (100 + self.sub.size / 2.0)

        if self.shape.open and self.follow_ray():
            self.status, self.stopping = UNBOUNDED, True
        elif self.callback is not None and self.told_to_stop():
            self.status, self.stopping = STOPPED, True
        elif self.rounds % SHRINK_ROUNDS == 0 or violation < self.shrunk_at / 2:
            self.shrunk_at = violation
            if self.working_set.would_gain_from_shrinking():
                self.shrink()

    cdef bint is_crowded(self) noexcept nogil:
        cdef double mean_bound = self.shape.finite_mass / n_variables(&self.iterate.problem)
        return self.working_set.n_free >= CROWD and mean_bound * self.gram.largest ** 2 > VAST_BOUND

    cdef bint solve_subproblem(self, double goal) noexcept nogil:
        """SMO, until it has spent about what pivoting would cost; then pivots. True if SMO zigzagged."""
        cdef Index k, allowed, free, first = self.sub.steps
        cdef Outcome outcome = UNFINISHED
        cdef Index budget = PATIENT_STEPS * self.sub.size
        while True:
            allowed = min(first + budget, self.limits.steps) - self.sub.steps
            if allowed <= 0:
                break
            outcome = self.sub.optimise(goal, min(allowed, STEPS_BETWEEN_POLLS))
            if outcome == CUT_SHORT and not self.shape.open:
                break  # nothing can run away, so K's scale is too uneven for steps of two
            if outcome != UNFINISHED or self.team.halted() or now() >= self.limits.deadline:
                return False
            free = 0
            for k in range(self.sub.size):
                free += self.sub.lower[k] < self.sub.beta[k] < self.sub.upper[k]
            budget = PATIENT_STEPS * self.sub.size + min(free, self.basis) ** 2 // 4
        if self.precision != SINGLE:
            self.pivoter.optimise(goal, min(PATIENT_STEPS * self.sub.size, self.limits.steps - self.sub.steps))
            self.basis = self.pivoter.peak
        return True

    cdef double noise(self) noexcept nogil:
        """The usual rounding error of F in float64."""
        return self.iterate.noise(DBL_EPSILON) + DBL_EPSILON * self.shape.largest_target

    cdef double under_tol(self, double noise) noexcept nogil:
        """Far enough under tol to leave room for this much rounding, and for the bounds that the gate last met."""
        cdef double doubt = 2 * self.certificate.doubt
        return self.tol - max(min(4 * noise + doubt, self.tol / 2), 1.1 * doubt if doubt < 0.9 * self.tol else 0)

    cdef double aim(self) noexcept nogil:
        """The violation at which the search asks for a certificate."""
        cdef double noise = self.noise()
        if not self.gram.exact_updates:
            noise = max(noise, self.single_noise() / 2)
        if self.sub.steps == self.certificates == 0:  # a start that may be optimal is checked, not disturbed
            return self.tol + 8 * noise
        return self.under_tol(noise)

    cdef double single_noise(self) noexcept nogil:
        """The usual error that the search's updates have left in F."""
        return self.iterate.noise(self.iterate.ops.epsilon) * (NOISE_AFTER_REFRESH if self.refreshed else 1)

    cdef bint needs_refresh(self, double violation) noexcept nogil:
        if self.precision != SINGLE or self.refreshed or self.gram.exact_updates:
            return False
        return self.single_noise() > max(HARMFUL_NOISE * self.tol, violation / REFRESH_BAND)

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
        if self.zigzags >= (1 if self.gram.exact_updates or self.is_crowded() else ZIGZAGS_FOR_EXACT):
            return True
        if self.progress.idle_rounds >= IDLE_ROUNDS_IN_SINGLE:
            return True
        return violation < self.single_noise()

    cdef void sharpen(self) noexcept nogil:
        """Go on in float64, from float64 sums."""
        cdef double values = self.gram.values
        self.precision, self.refreshed = max(self.precision, DOUBLE), False
        self.iterate.use(level().exact)
        self.working_set.look()
        self.shrink()
        self.certificate.recompute_active()
        forgive(&self.progress)
        self.lap_certificate(values)

    cdef void shrink(self) noexcept nogil:
        """Judging by the latest survey."""
        cdef double[4] least_scores
        cdef double width, violation = 0
        cdef int group
        if not self.limits.shrinking or self.shape.open or self.gram.whole_rows:
            return
        for group in range(2):
            width = max(self.survey.m[group] - self.survey.M[group], 0)
            least_scores[2 * group] = self.survey.M[group] - SHRINK_CAUTION * width
            least_scores[2 * group + 1] = -self.survey.m[group] - SHRINK_CAUTION * width
            violation = max(violation, width)
        if self.iterate.n_generations == 0:
            self.first_shrunk_at = violation
        self.iterate.shrink(least_scores, SHRINK_SHARE)

    cdef void unshrink(self) noexcept nogil:
        self.iterate.unshrink()
        self.lap(&self.work.updates)
        cdef double violation = self.working_set.look()
        note_unshrinking(&self.progress, violation)
        if violation > self.aim():
            self.shrink()

    cdef void descend(self, Problem *problem) noexcept nogil:
        cdef double cost = 2 * pass_cost(<LinearGram>self.gram, problem.n_points)
        cdef double passes = min(<double>(self.limits.rounds - self.rounds), ceil(self.patience / cost))
        self.descents += 1
        if not self.descent.run(problem, self.tol * DESCENT_GOAL ** self.descents, passes, self.limits.deadline):
            self.descents = MOST_DESCENTS
        self.rounds += <Index>ceil(self.descent.passes)
        self.patience -= ceil(self.descent.passes) * cost
        self.lap(&self.work.steps)
        self.load(problem, False)

    cdef void restart(self, Problem *problem) noexcept nogil:
        self.patience, self.descents = INFINITY, MOST_DESCENTS
        self.rounds += self.newton.run(problem, self.tol, self.limits.deadline, self.limits.rounds - self.rounds)
        make_feasible(problem)
        self.load(problem, False)

    cdef bint follow_ray(self) noexcept nogil:
        """With infinite bounds: move to the best multiple of beta, and say if there is none.

        For a hard margin, the best multiple turns the search into one for the nearest points of the
        classes' convex hulls. If the hulls meet, beta then grows geometrically, and so the search ends.
        """
        cdef const Problem *problem = &self.iterate.problem
        cdef double mass = 0, reach = 0, flat
        cdef Objective now_at
        cdef Index k
        cdef bint exact
        for k in range(n_variables(problem)):
            mass += fabs(problem.beta[k])
        for k in range(problem.n_points):
            reach += fabs(net(problem, k)) * size_of(self.gram, problem.rows[k])
        flat = self.limits.flat * mass * mass if self.limits.flat else 4 * DBL_EPSILON * reach * reach
        for exact in range(2):
            now_at = objective_of(self.iterate)
            if now_at.quadratic > flat or mass <= RAY_MASS * (self.shape.finite_mass + fabs(problem.totals[0])):
                break
            if exact:
                return not now_at.linear - now_at.quadratic / 2 <= 0
            self.certificate.recompute_active()

        if self.shape.cone and now_at.linear > WORTH_STRETCHING * now_at.quadratic > 0:
            self.iterate.stretch(now_at.linear / now_at.quadratic)
            self.progress.objective = now_at.linear * now_at.linear / now_at.quadratic / 2
        return False

    cdef bint certify(self) noexcept nogil:
        """Whether the gate finds beta optimal: on float64 sums or, if their bounds are to blame, long double."""
        if self.team.failed():
            return False
        self.iterate.unshrink()
        if not self.certificate.demands.foreign:
            self.iterate.rebalance(HARMLESS_SHIFT * self.tol)
        self.lap(&self.work.updates)
        cdef double values = self.gram.values
        cdef bint optimal = self.certificate.attempt(self.precision == EXTENDED)
        cdef double violation = self.certificate.violation, doubt = 2 * self.certificate.doubt
        if not optimal and self.precision < EXTENDED and violation - doubt <= self.tol and not self.gram.overdue:
            if doubt > WORTH_EXTENDING * self.tol or self.stopping or self.status != STALLED:
                if violation <= self.tol or self.noise() < HOPELESS_NOISE * self.tol:
                    self.precision, optimal = EXTENDED, self.certificate.attempt(True)
        self.lap_certificate(values)
        return optimal

    cdef bint told_to_stop(self) noexcept nogil:
        cdef double violation = self.iterate.active_violation()  # a survey would change the next round's choice
        with gil:
            return self.call_back(violation)

    cdef bint call_back(self, double violation) noexcept:
        try:
            return self.team.halted() or bool(self.callback(self.sub.steps, violation, self.progress.objective))
        except BaseException as error:
            self.team.fail(error)
            return True

    cdef void lap(self, double *phase) noexcept nogil:
        """Charge the time since the last lap to a phase."""
        cdef double time = now()
        phase[0] += time - self.lap_start
        self.lap_start = time

    cdef void lap_certificate(self, double values_before) noexcept nogil:
        """Charge the certificate with that time, and with the kernel values computed in it."""
        self.work.certificate_values += self.gram.values - values_before
        self.gram.values = values_before
        self.lap(&self.work.certificate)
