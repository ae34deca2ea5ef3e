"""A starting point for the linear kernel, by Newton's method on w.

SMO needs a round for every few hundred support vectors, and crawls on unscaled data. Newton's
method minds neither. It solves a softened problem, in which F = target - w.x - b decides

    beta = clip(previous beta + (upper - lower) F / softness, lower, upper),

and asks that w = X' beta and that each group keep its sum. That is the minimum of a convex,
piecewise quadratic function of (w, b), whose Hessian involves only the rows between their bounds.
Lowering the softness by stages is the augmented Lagrangian method, with semismooth Newton steps
(Yan and Li 2020). A squared loss is soft already, with beta = clip(F / ridge), and takes one stage.
Nothing here affects what is certified.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.string cimport memcpy, memset

from fastsmo._engine._hessian cimport count_parts
from fastsmo._engine._problem cimport group_of, is_free, n_variables, point_of, view_problem
from fastsmo._engine._runtime cimport Team, now
from fastsmo._engine._simd cimport simd

cdef double HARDENING = 4       # each stage divides the softness by this
cdef double SETTLED = 0.1       # a stage ends when a step moves F by this share of the softness
cdef int MOST_STAGES = 200
cdef int MOST_STEPS = 30        # in a stage
cdef int MOST_TRIALS = 60       # in a line search
cdef Index SPARE_BETWEEN = 64   # SMO takes over when no more rows than this, plus two a feature, are between bounds
cdef double SMALL_MISMATCH = 2e-7  # of tol * sum |beta|, for |w - X' beta|^2: a tenth of what the gate allows
cdef double HIGH_LEVERAGE = 1e5    # times the longest row
# Conjugate gradients slow down as the problem hardens. So they harden it gently, only after a stage that was easy.
cdef double GENTLE_HARDENING = 2
cdef Index EASY_STEPS = 3, EASY_ITERATIONS = 30
cdef double FORCING = 0.2       # what they leave of a step's residual


cdef void follow_part(void *context, Index part) noexcept nogil:
    (<NewtonStart>context).follow_part(part)


cdef void try_part(void *context, Index part) noexcept nogil:
    (<NewtonStart>context).try_part(part)


def solve_by_newton(LinearGram gram, single, const double[::1] penalties, settings, Team team):
    """Minimise sum(penalties * w^2) / 2 plus one problem's loss. Returns w, beta and the steps taken."""
    cdef Problem problem
    _alive = view_problem(single, &problem)
    cdef NewtonStart newton = NewtonStart(gram.worker(team), problem.n_points, problem.sides)
    cdef double[::1] beta = np.empty(n_variables(&problem))
    cdef double tol = settings.tol, deadline = settings.deadline
    cdef Index steps, most_steps = settings.max_rounds
    problem.beta = &beta[0]
    newton.to_the_end = True
    memcpy(newton.penalties, &penalties[0], newton.width * sizeof(double))
    with nogil:
        steps = newton.run(&problem, tol, deadline, most_steps)
    team.finish()
    return np.array(<double[:newton.width]>newton.unknowns), beta.base, steps


@cython.final
cdef class NewtonStart:

    def __init__(self, LinearGram gram, Index most_points, int sides):
        cdef Index k, size = gram.matrix.width + 2, n_parts = count_parts(gram, sides * most_points)
        self.gram = gram
        self.width = gram.matrix.width
        self.hessian = Hessian(gram, sides * most_points)
        arena = self.arena = Arena()
        self.penalties = arena.doubles((5 + n_parts) * size)
        self.unknowns = self.penalties + size
        self.implied = self.unknowns + size
        self.descent = self.implied + size
        self.direction = self.descent + size
        for k in range(n_parts):
            self.parts[k].implied = self.direction + (1 + k) * size
        self.beta = arena.doubles(sides * most_points)
        self.products = arena.doubles(most_points)
        self.product_steps = arena.doubles(most_points)
        for k in range(self.width):
            self.penalties[k] = 1

    cdef Index run(self, const Problem *problem, double tol, double deadline, Index most_steps) noexcept nogil:
        """Replace the problem's beta by a nearly optimal one, and return the steps taken.

        A stage that diverges is dropped, so beta is that of the last sound one, or zero.
        """
        cdef Index steps = 0, step = 0
        cdef double moved = 0, slope = 0
        cdef bint last, settled
        self.begin(problem, deadline)
        if not 0 < self.softness < INFINITY:
            return 0

        for _stage in range(MOST_STAGES):
            for step in range(MOST_STEPS * (4 if problem.ridge else 1)):
                if self.has_lost_far_rows():
                    self.forget_beta()
                self.follow()
                if self.gram.team.halted():
                    return steps
                self.find_descent()
                last = self.is_last_stage(tol)
                if last and self.must_converge():
                    settled = self.agrees(tol) or (step and moved <= 1e-15 * self.softness)
                elif self.hessian.iterations:  # Rockafellar's test: little is left to gain, beside the stage's move
                    settled = step and -slope <= SETTLED * self.whole.distance
                else:  # SMO takes w from beta, so the last stage must make the two agree closely
                    settled = step and moved <= (SETTLED ** 4 if last else SETTLED) * self.softness
                if settled or steps >= most_steps or now() >= deadline:
                    break
                slope = self.find_direction()
                moved = self.take_step(self.search_line(slope))
                steps += 1
                if not moved < INFINITY:
                    return steps
            if self.has_diverged():
                return steps
            memcpy(problem.beta, self.beta, n_variables(problem) * sizeof(double))
            if last or steps >= most_steps or now() >= deadline:
                break
            if not self.hessian.iterations:
                self.softness /= HARDENING
            elif step <= EASY_STEPS and self.hessian.iterations < EASY_ITERATIONS:
                self.softness /= GENTLE_HARDENING
        if self.whole.n_between > 4 * self.few() and not (problem.ridge or self.to_the_end):
            self.round_to_bounds()
        return steps

    cdef inline Index few(self) noexcept nogil:
        return SPARE_BETWEEN + 2 * self.width

    cdef inline bint must_converge(self) noexcept nogil:
        """Rather than leave the last of the work to SMO, which is slow with many free variables."""
        return self.to_the_end or self.problem.ridge != NULL or self.hessian.iterations > 0

    cdef bint is_last_stage(self, double tol) noexcept nogil:
        if self.problem.ridge or self.softness <= tol / 4:
            return True
        if self.must_converge():
            return self.whole.violation <= 0.45 * tol
        return self.whole.n_between <= self.few() or self.softness <= tol

    cdef void begin(self, const Problem *problem, double deadline) noexcept nogil:
        cdef double constant = self.gram.kernel.coef0
        self.problem = problem[0]
        self.size = self.width + (problem.n_groups if problem.balanced or constant > 0 else 0)
        self.n_parts = count_parts(self.gram, n_variables(problem))
        self.penalties[self.width] = self.penalties[self.width + 1] = 1 / constant if constant > 0 else 0
        self.hessian.size = self.size
        self.hessian.deadline = deadline
        self.hessian.iterations = 0
        self.total_rate = 0
        memset(self.unknowns, 0, (self.width + 2) * sizeof(double))
        memset(self.direction, 0, (self.width + 2) * sizeof(double))
        self.forget_beta()
        memset(problem.beta, 0, n_variables(problem) * sizeof(double))
        memset(self.products, 0, problem.n_points * sizeof(double))
        self.softness = self.first_softness()

    cdef void forget_beta(self) noexcept nogil:
        """So that follow() sums `implied` afresh."""
        memset(self.implied, 0, (self.width + 2) * sizeof(double))
        memset(self.beta, 0, n_variables(&self.problem) * sizeof(double))

    cdef inline double leverage(self, Index k) noexcept nogil:
        """How far the free variables must move for a shrunk column's mismatch: far, if their values are small."""
        return sqrt(self.total_rate * self.hessian.scales[k]) if self.total_rate and self.penalties[k] < 1 else 0

    cdef bint has_lost_far_rows(self) noexcept nogil:
        """Whether rows that have reached a bound may have left more rounding in `implied` than the others can bear."""
        cdef Index k
        for k in range(self.width if self.to_the_end else 0):
            if self.leverage(k) * self.gram.largest > HIGH_LEVERAGE:
                return True
        return False

    cdef double first_softness(self) noexcept nogil:
        """About the range that F can have."""
        cdef const Problem *problem = &self.problem
        cdef double largest = 0, norms = 0
        cdef Index k
        for k in range(problem.n_points):
            largest = max(largest, fabs(problem.target[k]))
            norms += self.gram.norms[problem.rows[k]]
        return 2 * largest if largest else fabs(problem.totals[0]) * norms / problem.n_points

    cdef inline double rate(self, Index variable) noexcept nogil:
        """How fast the variable follows its F, between its bounds."""
        if self.problem.ridge:
            return 1 / self.problem.ridge[point_of(&self.problem, variable)]
        return (self.problem.upper[variable] - self.problem.lower[variable]) * (1 / self.softness)

    cdef inline Index part_start(self, Index part) noexcept nogil:
        return n_variables(&self.problem) * part // self.n_parts

    cdef void follow(self) noexcept nogil:
        """Update beta, what it implies, and `whole`, for the current unknowns."""
        cdef Index k, part
        self.whole = Part(NULL, 0, 0, 0, 0, Trial(0, 0, 0))
        self.gram.team.spread(follow_part, <void *>self, self.n_parts)
        for part in range(0 if self.gram.team.failed() else self.n_parts):
            self.whole.n_between += self.parts[part].n_between
            self.whole.distance += self.parts[part].distance
            self.whole.mass += self.parts[part].mass
            self.whole.violation = max(self.whole.violation, self.parts[part].violation)
            for k in range(self.width + 2):
                self.implied[k] += self.parts[part].implied[k]

    cdef void follow_part(self, Index part) noexcept nogil:
        cdef Problem problem = self.problem
        cdef const double *intercepts = self.unknowns + self.width
        cdef double *implied = self.parts[part].implied
        cdef double F, beta, lower, upper, mass = 0, violation = 0, distance = 0
        cdef Index v, point, n_between = 0
        cdef bint between
        memset(implied, 0, (self.width + 2) * sizeof(double))
        for v in range(self.part_start(part), self.part_start(part + 1)):
            if v % 4096 == 0 and self.gram.team.halted():
                break
            point = point_of(&problem, v)
            lower = problem.lower[v]
            upper = problem.upper[v]
            F = problem.target[v] - self.products[point] - intercepts[group_of(&problem, v)]
            beta = min(max(problem.beta[v] + self.rate(v) * F, lower), upper)
            distance += (beta - problem.beta[v]) * F
            between = (lower < beta) & (beta < upper)
            n_between += between
            mass += fabs(beta)
            violation = max(violation, between * fabs(F))
            if beta != self.beta[v]:
                simd().add_row(self.gram.matrix, problem.rows[point], beta - self.beta[v], implied)
                implied[self.width + group_of(&problem, v)] += beta - self.beta[v]
                self.beta[v] = beta
        self.parts[part] = Part(implied, n_between, mass, violation, distance, Trial(0, 0, 0))

    cdef void find_descent(self) noexcept nogil:
        cdef Index k
        for k in range(self.size):
            self.descent[k] = self.implied[k] - self.penalties[k] * self.unknowns[k]
        for k in range(self.width, self.size):
            self.descent[k] -= self.problem.totals[k - self.width]

    cdef bint agrees(self, double tol) noexcept nogil:
        """Whether w is near enough to X' beta: for the gate, or else for F to stay if w is taken from beta."""
        cdef double mismatch = sqrt(simd().dot(self.descent, self.descent, self.width)), missing = 0
        cdef Index k
        for k in range(self.width, self.size):
            missing += fabs(self.descent[k])
        if not self.to_the_end:
            return mismatch * self.gram.largest + missing * self.gram.kernel.coef0 <= tol / 8
        for k in range(self.width):
            missing += fabs(self.descent[k]) * self.leverage(k)
        return (mismatch + missing) ** 2 <= SMALL_MISMATCH * tol * self.whole.mass

    cdef bint has_diverged(self) noexcept nogil:
        """Whether beta is not finite or, for a squared loss, has left the range that any sound step keeps it in.

        Steps lower the objective, so the loss, which is sum(ridge * beta^2) / 2, stays under its value at w = 0.
        """
        cdef const Problem *problem = &self.problem
        cdef double loss = 0, first_loss = 0, ridge
        cdef Index v
        for v in range(n_variables(problem) if problem.ridge else 0):
            ridge = problem.ridge[point_of(problem, v)]
            loss += ridge * self.beta[v] * self.beta[v]
            first_loss += problem.target[v] * problem.target[v] / ridge
        return not (loss <= 2 * first_loss and simd().dot(self.implied, self.implied, self.size) < INFINITY)

    cdef double find_direction(self) noexcept nogil:
        """The Newton direction. Returns the slope along it."""
        cdef Problem problem = self.problem
        cdef Index k, v, count = 0
        cdef double total_rate = 0
        for v in range(n_variables(&problem)):
            if (problem.lower[v] < self.beta[v]) & (self.beta[v] < problem.upper[v]):
                self.hessian.rows[count] = problem.rows[point_of(&problem, v)]
                self.hessian.groups[count] = group_of(&problem, v)
                self.hessian.weights[count] = self.rate(v)
                total_rate += self.rate(v)
                count += 1
        self.hessian.count = count
        self.total_rate = total_rate
        memcpy(self.hessian.diagonal, self.penalties, self.size * sizeof(double))
        for k in range(self.width, self.size if problem.balanced else 0):
            self.hessian.diagonal[k] = 1e-3 * self.rate(0)  # a group with nothing between its bounds has no curvature
        memcpy(self.direction, self.descent, self.size * sizeof(double))
        # Exact Hessians end a squared loss's search in a few steps, and small ones cost little.
        self.hessian.solve(self.direction, problem.ridge != NULL and self.size <= 64, FORCING)
        return -simd().dot(self.descent, self.direction, self.size)

    cdef Trial try_step(self, double step) noexcept nogil:
        cdef double bend = 0
        cdef Index k, part
        for k in range(self.size):
            bend += self.penalties[k] * self.direction[k] * self.direction[k]
        cdef Trial trial = Trial(step * step * bend / 2, step * bend, bend)
        self.trial_step = step
        self.gram.team.spread(try_part, <void *>self, self.n_parts)
        for part in range(self.n_parts):
            trial.excess += self.parts[part].trial.excess
            trial.rise += self.parts[part].trial.rise
            trial.bend += self.parts[part].trial.bend
        return trial

    cdef void try_part(self, Index part) noexcept nogil:
        cdef Problem problem = self.problem
        cdef const double *intercepts = self.unknowns + self.width
        cdef const double *intercept_steps = self.direction + self.width
        cdef Trial trial = Trial(0, 0, 0)
        cdef double F, change, rate, free, beta, moved, area
        cdef Index v, point
        cdef int group
        for v in range(self.part_start(part), self.part_start(part + 1)):
            point = point_of(&problem, v)
            group = group_of(&problem, v)
            change = self.product_steps[point] + intercept_steps[group]
            rate = self.rate(v)
            F = problem.target[v] - self.products[point] - intercepts[group] - self.trial_step * change
            free = problem.beta[v] + rate * F
            beta = min(max(free, problem.lower[v]), problem.upper[v])
            moved = fabs(self.beta[v] - beta)
            area = moved * (fabs(free - beta) + moved / 2)
            if problem.ridge:
                trial.excess += area * problem.ridge[point]
            elif moved != 0:
                trial.excess += area / rate
            trial.rise += (self.beta[v] - beta) * change
            trial.bend += (beta == free) * rate * change * change
        self.parts[part].trial = trial

    cdef double search_line(self, double first_slope) noexcept nogil:
        """A step that lowers the objective, and where the slope is nearly flat if one is found. NaN for none.

        A flat slope alone is no sign of progress: one far row can make the first slope as steep as it likes.
        """
        cdef const Problem *problem = &self.problem
        cdef double slope, step = 1, low = 0, high = INFINITY
        cdef Trial trial
        if not -INFINITY < first_slope < 0:
            return 0 if first_slope == 0 else NAN
        memset(self.product_steps, 0, problem.n_points * sizeof(double))
        self.gram.project(problem.rows, problem.n_points, self.direction, 0, self.product_steps)
        for _attempt in range(MOST_TRIALS):
            trial = self.try_step(step)
            slope = first_slope + trial.rise
            if self.gram.team.halted():
                break
            if fabs(slope) <= -SETTLED * first_slope and trial.excess <= -step * first_slope:
                return step
            low, high = (step, high) if slope < 0 else (low, step)
            step -= slope / trial.bend
            if not low < step < high:
                step = 4 * low if high == INFINITY else low + (high - low) / (2 if low else 8)
        return low if low else NAN

    cdef double take_step(self, double step) noexcept nogil:
        """Returns how far a full step would move F, on average; infinite if there is no step."""
        cdef const Problem *problem = &self.problem
        cdef double moved = 0
        cdef Index k
        if not step > 0:
            return 0 if step == 0 else INFINITY
        for k in range(self.size):
            self.unknowns[k] += step * self.direction[k]
        for k in range(problem.n_points):
            self.products[k] += step * self.product_steps[k]
            moved += fabs(self.product_steps[k] + self.direction[self.width + group_of(problem, k)])
        return max(step, 1.0) * moved / problem.n_points

    cdef void round_to_bounds(self) noexcept nogil:
        """Where many beta are optimal, as when w is zero, this method finds their middle, with a huge support.

        Moving each free variable to a bound, and carrying the difference to the next, leaves SMO a sparse start.
        """
        cdef Problem *problem = &self.problem
        cdef double[2] carried = [0, 0]
        cdef double wanted, lower, upper
        cdef Index v
        for v in range(n_variables(problem)):
            if is_free(problem, v):
                wanted = problem.beta[v] + carried[group_of(problem, v)]
                lower, upper = problem.lower[v], problem.upper[v]
                problem.beta[v] = lower if wanted - lower < upper - wanted else upper
                carried[group_of(problem, v)] = wanted - problem.beta[v]
