"""The starter for a large C, where SMO needs millions of steps: it decides when to split, and sets the rounds' course.

It follows the answer from a small C, where SMO is quick, and doubles C in each round. A start that is the answer at a
smaller C, as on a path, joins that schedule where it stands. Costs are counted, never timed, so a fit can be repeated.
"""

cimport cython
from libc.math cimport INFINITY, isnan, log, log2, sqrt
from libc.string cimport memcpy

from fastsmo._engine._gram cimport size_of
from fastsmo._engine._policy cimport policy
from fastsmo._engine._problem cimport group_of, is_free, n_variables, own_part, point_of
from fastsmo._engine._simd cimport is_float64, simd
from fastsmo._engine._splitting cimport Census
from fastsmo._engine._workspace cimport Workspace

cdef double MOST_AHEAD = 2.5    # times what SMO has spent: the most that its rate of progress is trusted to foretell
cdef double FAR_AHEAD = 25      # the same where C itself shows that much remains
cdef double WINDOW = 1.3        # the violation is the largest while SMO's cost grew so much, since shrinking hides some
cdef double FAR = 0.5           # of the spread: at this violation, SMO has yet to find which variables are bounded
cdef double EASY_PASSES = 4     # over K[rows, support], in a fit at a small C
cdef double LAST_ROUNDS = 5     # that the last stage usually takes
cdef Index MOST_ROUNDS = 60     # on the last stage, or on any other that lets C grow no further
cdef double NEAR_STAGE = 0.8    # a start from this share of C or more is as good as one from C itself
cdef double ROUGH_NOISE = 0.05  # of the spread: the rounding error that F may have until the end is near
cdef double FINE_NOISE = 0.05   # of tol: and from then on
cdef double PRECISE = 1e-2      # of tol: sums with bounds under this need not be made afresh
cdef double GOAL = 0.85         # of tol, so that SMO has nothing left to do
cdef double FLOOR_SHARE = 0.15  # of the violation: the floor under the slack, once that is the less
cdef double BLOCK_FLOORS = 15   # times the usual floors, for a block of the free variables
cdef double FIRMEST_FLOORS = 8  # and the most, once rounds have cycled
cdef double SETTLED = 0.02      # violators for each free variable: with fewer, the bounded ones are all but known
cdef double SOME_PINCH = 0.1    # from here, float32's rounding in the factor can keep a round from gaining
cdef double USABLE = 2          # of the spread: an unfinished x within this is still a better start than SMO's own


cdef Course new_course(double violation) noexcept nogil:
    return Course(violation, INFINITY, FLOOR_SHARE, 1, 0, 0, 0, False)


cdef struct Tally:
    Index free, bounded  # the last are at a bound other than zero


cdef Tally count_support(const Problem *problem) noexcept nogil:
    cdef Tally tally = Tally(0, 0)
    cdef Index v
    for v in range(n_variables(problem)):
        tally.free += is_free(problem, v)
        tally.bounded += (problem.beta[v] != 0) & (not is_free(problem, v))
    return tally


@cython.final
cdef class LargeCStart(Starter):

    def __init__(self, WorkingSet working_set, Sizes sizes, Allowance allowance):
        self.working_set = working_set
        self.iterate = working_set.iterate
        self.gram = self.iterate.gram
        self.allowance = allowance
        self.sizes = sizes

    cdef bint allocate(self) noexcept nogil:
        """Most fits never need this memory."""
        if self.splitting is None:
            with gil:
                try:
                    self.arena = Arena()
                    self.easy_target = self.arena.doubles(self.sizes.points * self.sizes.sides)
                    self.fallback = self.arena.doubles(self.sizes.points * self.sizes.sides)
                    workspace = Workspace(self.allowance, self.gram.team)
                    workspace.offer(self.working_set.sub.tile, self.working_set.capacity ** 2 * sizeof(double))
                    workspace.offer(self.iterate.cache.memory, self.iterate.cache.capacity)
                    self.splitting = Splitting(self.iterate, workspace, self.sizes.points, self.sizes.sides)
                except BaseException as error:
                    self.gram.team.fail(error)
        return self.splitting is not None

    # ---- Whether to run ----

    cdef bint begin(self, const Problem *problem, Shape shape, bint follows) noexcept nogil:
        self.last_smo_cost = max(self.smo_cost, self.spent) if follows else 0
        self.shape = shape
        self.is_new = True
        self.eased = self.has_stage = False
        self.smo_cost = self.spent = 0
        self.patience = 0 if problem.n_points >= policy.least_split_points else INFINITY
        return False

    cdef void note_start(self) noexcept nogil:
        cdef double ease
        self.peak_violation = self.earlier_violation = self.later_violation = self.window_start = self.next_look = 0
        if self.is_new and self.patience < INFINITY:
            self.measure_scale(&self.iterate.problem)
            ease = self.find_stage() if self.hardness > 1 and not self.shape.cold else 1
            if ease < NEAR_STAGE and self.allocate():
                self.hold_stage(ease, self.last_smo_cost)
        self.is_new = False

    cdef void measure_scale(self, const Problem *problem) noexcept nogil:
        """Find `spread` and `hardness`."""
        cdef double[2] counts = [0, 0], sums = [0, 0], squares = [0, 0], origins = [0, 0]
        cdef double offset, variance = 0, reach = 0
        cdef Index v
        cdef int group
        for v in range(n_variables(problem)):
            group = group_of(problem, v)
            if problem.balanced and not counts[group]:
                origins[group] = problem.target[v]
            offset = problem.target[v] - origins[group]
            counts[group] += 1
            sums[group] += offset
            squares[group] += offset * offset
            reach += (problem.upper[v] - problem.lower[v]) * size_of(self.gram, problem.rows[point_of(problem, v)]) ** 2
        for group in range(problem.n_groups):
            variance += squares[group] - (sums[group] ** 2 / counts[group] if problem.balanced else 0)
        self.spread = sqrt(max(variance, 0) / n_variables(problem))
        self.hardness = reach / n_variables(problem) / (policy.easy_c * self.spread)
        if not self.hardness < INFINITY:  # with no bound or no target, every C is the same problem
            self.hardness = 0

    cdef double find_stage(self) noexcept nogil:
        """The share of C at which the start, scaled down with it, is the answer; 1 if there is none.

        At that share the free variables' F are all equal, so it is the slope of their targets on their sums.
        """
        cdef const Problem *problem = &self.iterate.problem
        cdef double[2] counts = [0, 0], mean_sums = [0, 0], mean_targets = [0, 0]
        cdef double total, target, sum_squares = 0, products = 0, target_squares = 0
        cdef Index v, point
        cdef int group
        for v in range(n_variables(problem)):
            if is_free(problem, v):
                point = point_of(problem, v)
                group = group_of(problem, v)
                counts[group] += 1
                total = self.iterate.values[point] + own_part(problem, point) - mean_sums[group]
                target = problem.target[v] - mean_targets[group]
                mean_sums[group] += total / counts[group]  # Welford's update
                mean_targets[group] += target / counts[group]
                sum_squares += total * total * (1 - 1 / counts[group])
                products += total * target * (1 - 1 / counts[group])
                target_squares += target * target * (1 - 1 / counts[group])
        if counts[0] + counts[1] < 5 or not (products > 0 and products ** 2 > 0.98 * sum_squares * target_squares):
            return 1
        return products / sum_squares

    cdef void hold_stage(self, double ease, double smo_cost) noexcept nogil:
        """The iterate is the answer at this share of C, which took SMO so much."""
        self.load_splitting(ease)
        cdef Census census = self.splitting.count()
        # SMO's steps grow with C where many variables are at their bounds, and hardly at all where none is.
        cdef double bounded_share = census.bounded / max(<double>(census.bounded + census.free), 1)
        cdef double free = census.free / ease ** (0.15 * bounded_share)
        self.smo_cost = smo_cost / ease ** bounded_share
        self.stage_cost = self.split_cost(free, LAST_ROUNDS - 0.6 * log2(ease))
        self.has_stage = True

    cdef double value_cost(self) noexcept nogil:
        """Of one kernel value in a product. A stored one is read in order there."""
        cdef double cost = 0.6 * self.gram.cost
        return cost if self.gram.worth_caching or 0 < cost < 2 else 2

    cdef double smo_round_cost(self, Index steps) noexcept nogil:
        cdef double size = self.working_set.sub.size, value = 0.5 if self.working_set.cached else self.value_cost()
        cdef double cost = steps * (250 + 1.5 * size) + size * size * min(self.value_cost(), 3)
        cost += value * self.iterate.n_active * self.working_set.changes.count
        return cost * (1.7 if is_float64(self.iterate.ops) else 1)

    cdef double split_cost(self, double free, double rounds) noexcept nogil:
        """Of this many rounds, with about this many free variables."""
        cdef double n = self.iterate.problem.n_points, rows = min(1.3 * free + policy.least_near, n)
        cdef double filling = self.gram.cost * (4 if self.gram.scattered else 0.5)
        cdef double one_round = rows ** 3 / 130 + rows ** 2 * (filling + 6) + rows * 500
        one_round += n * (1.6 * rows * self.value_cost() + 100)
        return rounds * one_round * (1 if self.gram.has_single else 2)

    cdef void note_round(self, Index steps) noexcept nogil:
        self.spent += self.smo_round_cost(steps)

    cdef double estimate_ahead(self, double violation) noexcept nogil:
        """What SMO has still to spend, for each cycle that it has spent. At best it gains digits at a steady price."""
        if self.spent > WINDOW * self.window_start:
            self.window_start = self.spent
            self.earlier_violation = self.later_violation
            self.later_violation = 0
        self.later_violation = max(self.later_violation, violation)
        self.peak_violation = max(self.peak_violation, violation)
        self.violation = max(self.earlier_violation, self.later_violation)
        cdef double gained = max(log(self.peak_violation / self.violation), 1)
        return min(max(log(self.violation / self.tol) / gained, 0.5), MOST_AHEAD)

    cdef bint is_due(self, double violation) noexcept nogil:
        if self.spent < self.patience or self.working_set.sub.curved_down:
            return False
        cdef double margin = policy.split_margin, ahead = self.estimate_ahead(violation)
        if self.has_stage and self.smo_cost - self.spent >= margin * self.stage_cost:
            self.route = CONTINUE
            return True
        cdef double least_cost = self.split_cost(self.working_set.n_free, LAST_ROUNDS)
        cdef double most_ahead = FAR_AHEAD if self.has_stage or self.hardness >= policy.least_hardness else MOST_AHEAD
        if self.spent < self.next_look or most_ahead * self.spent < margin * least_cost:
            return False

        self.next_look = 1.15 * self.spent  # counting takes a pass over the variables
        cdef Tally tally = count_support(&self.iterate.problem)
        cdef double one_pass = self.value_cost() * self.iterate.problem.n_points * (tally.free + tally.bounded)
        cdef bint far = self.violation > FAR * self.spread
        cdef double cost = self.split_cost(tally.free, (4 if far else 2.5) * LAST_ROUNDS)
        self.route = DIRECT
        if self.has_stage and (far or self.stage_cost < cost):
            self.route = CONTINUE
            cost = self.stage_cost
        elif far and self.hardness >= policy.least_hardness and not self.eased:
            self.route = EASE
            cost = self.split_cost(tally.free, LAST_ROUNDS + log2(self.hardness)) + 2 * EASY_PASSES * one_pass
            # The variables are climbing toward C by small steps. With none there yet, they may stop well short of it.
            ahead = min(self.hardness / 4, tally.free / 30.0, FAR_AHEAD if tally.bounded else ahead)
        # Even an easy fit makes a few passes, so they say nothing of what is ahead.
        self.ahead = ahead * max(self.spent - EASY_PASSES * one_pass * self.shape.cold, 0)
        return self.ahead >= margin * cost and (self.spent > 0 or self.route != DIRECT)

    # ---- Running ----

    cdef Start run(self, Problem *problem, Index most_rounds) noexcept nogil:
        cdef Index rounds = 0
        cdef Start start
        if not self.allocate():
            return Start(0, False, False)
        if self.route == EASE:
            rounds = self.solve_easy(problem, most_rounds)
            if not (self.has_stage and max(self.smo_cost, self.ahead) >= policy.split_margin * self.stage_cost):
                return Start(rounds, True, False)
        elif self.route == DIRECT:
            self.iterate.unshrink()
            self.load_splitting(1)
        start = self.split(problem, most_rounds - rounds)
        start.rounds += rounds
        return start

    cdef Index solve_easy(self, Problem *problem, Index most_rounds) noexcept nogil:
        """SMO at the easy C, to a rough answer, which becomes the stage. Returns its rounds."""
        cdef Problem easy = problem[0]
        cdef Index v, steps, rounds = 0
        cdef double violation, cost = 0, goal = policy.easy_goal * self.spread * self.hardness
        cdef Index last_step = min(self.limits.steps, self.working_set.sub.steps + 200 * n_variables(problem))
        self.eased = True
        easy.target = self.easy_target
        for v in range(n_variables(problem)):
            self.easy_target[v] = problem.target[v] * self.hardness
            if self.shape.star:
                problem.beta[v] = 0
        self.iterate.load(&easy, False, self.iterate.ops)
        self.working_set.clear()
        while True:
            violation = self.working_set.look()
            steps = self.working_set.sub.steps
            if violation <= goal and self.iterate.n_generations:
                self.iterate.unshrink()
                continue
            if not violation > goal or steps >= last_step or rounds >= most_rounds or self.must_stop(self.solver):
                break
            if rounds % policy.shrink_rounds == 2 and self.limits.shrinking:
                if self.working_set.would_gain_from_shrinking():
                    self.working_set.scan.shrink()
                    self.working_set.look()
            self.working_set.choose()
            self.working_set.prepare()
            if self.gram.team.failed():
                break
            self.working_set.sub.optimise(max(policy.round_goal * violation, goal / 2),
                                          min(policy.steps_between_polls, last_step - steps))
            self.working_set.commit()
            rounds += 1
            cost += self.smo_round_cost(self.working_set.sub.steps - steps)
            if self.working_set.sub.steps == steps:
                break
        self.iterate.unshrink()
        self.iterate.problem.target = problem.target
        if violation <= goal and not self.working_set.sub.curved_down:
            self.hold_stage(1 / self.hardness, 2 * cost)  # tol itself would have taken about twice as long
        if self.shape.star:  # the model at the easy C is a fair one, should the search end here
            self.iterate.stretch(1 / self.hardness)
        self.iterate.settle()
        return rounds

    cdef void load_splitting(self, double ease) noexcept nogil:
        """From the iterate, with no point shrunk."""
        cdef const Problem *problem = &self.iterate.problem
        cdef bint precise = self.gram.float64_updates or self.iterate.is_precise(PRECISE * self.tol)
        cdef Index v
        self.splitting.load(0 if precise else self.iterate.power, ease, self.spread)
        for v in range(n_variables(problem)):
            self.fallback[v] = problem.beta[v] * (ease if self.shape.star else 1)

    cdef bint advance(self, double violation) noexcept nogil:
        """Go on to the next stage, if there is one and the latest round kept up."""
        cdef double ease = self.splitting.ease
        if ease == 1 or (self.splitting.capped and violation > self.splitting.spread):
            return False
        cdef Census census = self.splitting.count()
        if self.shape.star and census.bounded <= policy.few_bounded * census.free:
            self.splitting.grow(1, False)
        else:
            self.splitting.grow(1 if ease * policy.growth > NEAR_STAGE else ease * policy.growth, True)
        return True

    cdef Plan plan_round(self, const Course *course) noexcept nogil:
        cdef double spread = self.splitting.spread
        cdef bint late = self.splitting.ease == 1
        cdef Plan plan
        plan.iterations = policy.late_iterations if late else policy.iterations
        plan.floors = min(course.floor_share * max(course.violation, self.tol) / (policy.slack_floor * spread), 1)
        plan.floors *= course.firmness if late else 1
        if self.splitting.partial:  # x must stay near the box, since the next block leaves much of it behind
            plan.iterations = 2 * policy.late_iterations
            plan.floors = BLOCK_FLOORS
        plan.iterations = min(plan.iterations, self.limits.steps - self.working_set.sub.steps)
        plan.near = policy.late_near if course.rounds else 1
        plan.damping = 1 - 0.5 ** course.setbacks  # the iteration converges once the penalties hold still
        plan.noise = FINE_NOISE * self.tol if late and course.violation < spread / 2 else ROUGH_NOISE * spread
        plan.deadline = self.limits.deadline
        return plan

    cdef void note_split(self, Course *course, Plan plan, double violation) noexcept nogil:
        """A round on this plan has left this violation."""
        cdef double before = course.violation, pinch = self.splitting.pinch, sweep = self.splitting.sweep
        cdef Census census = self.splitting.count()
        cdef bint is_new_low = violation < policy.new_low * course.least
        cdef bint is_settled = census.violating < SETTLED * census.free
        if pinch * min(plan.floors, 1) > 1 or (pinch > SOME_PINCH and not is_new_low and self.splitting.fits_float64()):
            self.splitting.ops = simd().float64
        if before / 2 < violation < 2 * before:
            # Variables may be drifting down a flat valley, at a speed of F over their penalty.
            if violation < policy.slack_floor * self.splitting.spread or (is_settled and self.splitting.ease == 1):
                course.floor_share /= 4
        elif not before / 10 <= violation <= before:  # floors far under what is needed let the next round leave the box
            course.floor_share = min(4 * course.floor_share, FLOOR_SHARE)
        if is_new_low:
            course.least = violation
            course.idle = 0
            course.setbacks = max(course.setbacks - 1, 0)
        else:
            course.idle += not violation < before / 2
            course.firmness = course.firmness if is_settled else min(2 * course.firmness, FIRMEST_FLOORS)
            course.setbacks += violation > 2 * before
        course.violation = violation
        course.rounds += 1
        course.is_spent = course.idle >= policy.idle_splits * sweep or course.rounds >= MOST_ROUNDS * sweep
        course.is_spent |= isnan(violation)

    cdef Start split(self, Problem *problem, Index most_rounds) noexcept nogil:
        """Rounds until tol is met, or they stop gaining."""
        cdef Course course = new_course(self.splitting.measure())
        cdef double violation, cost = 0
        cdef Index rounds = 0
        cdef bint converged = False, failed = False, ran = True, may_shrink = self.limits.shrinking
        cdef Plan plan
        self.working_set.tile_ops = NULL  # the factor may take the tile's memory
        self.has_stage = False
        self.iterate.anchor(PRECISE * self.tol)
        while not (converged or course.is_spent or rounds >= most_rounds or self.must_stop(self.solver)):
            if may_shrink and self.splitting.ease == 1 and course.rounds and not self.splitting.partial:
                self.splitting.shrink(policy.split_caution * course.violation + policy.drift * self.splitting.spread)
            if ran and self.advance(course.violation):
                course = new_course(INFINITY)
            plan = self.plan_round(&course)
            rounds += 1
            ran = self.splitting.run_round(plan)
            if not ran:
                course.is_spent = self.splitting.indefinite or failed  # float64 gets one try
                failed = True
                continue
            self.working_set.sub.steps += plan.iterations
            cost += self.split_cost(self.splitting.set.n_rows / 1.3, 1)
            self.note_split(&course, plan, self.splitting.measure())
            if self.splitting.ease == 1 and course.violation <= GOAL * self.tol:
                converged = self.splitting.finish(problem.beta, GOAL * self.tol)
                violation = self.splitting.measure()
                if may_shrink and violation > GOAL * self.tol:  # shrunk points were misjudged
                    may_shrink = False
                    course = new_course(violation)

        # An unfinished x is rough, in a way that SMO mends quickly. But a search that ends here needs a smooth one.
        cdef bint stopped = not (converged or course.is_spent)
        cdef bint gained = self.splitting.ease == 1 and course.violation < USABLE * self.splitting.spread
        gained &= not stopped
        if gained and not converged:
            self.splitting.box(problem.beta)
        elif not converged:
            memcpy(problem.beta, self.fallback, n_variables(problem) * sizeof(double))
        self.smo_cost = max(self.smo_cost, cost) if converged else 0
        self.patience = INFINITY if self.splitting.indefinite or stopped else 2 * self.spent + cost
        return Start(rounds, converged, converged)
