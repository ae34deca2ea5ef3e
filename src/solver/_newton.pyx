"""A starting point for the linear kernel, by Newton's method on w.

SMO needs a round for every few hundred support vectors, and crawls on unscaled data. Newton's
method minds neither. It solves a softened problem, in which F = target - w.x - b decides

    beta = clip(previous beta + (upper - lower) F / softness, lower, upper),

and asks that w = X' beta and that each group keep its sum. That is the minimum of a convex,
piecewise quadratic function of (w, b), whose Hessian involves only the rows between their bounds.
Lowering the softness by stages is the augmented Lagrangian method, with semismooth Newton steps
(Yan and Li 2020). A squared loss is soft already, with beta = clip(F / ridge), and takes one stage.
SMO then finishes the fit, so nothing here affects what is certified.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from fastsmo._engine._problem cimport group_of, is_free, n_variables, point_of
from fastsmo._engine._runtime cimport Team, now
from fastsmo._engine._simd cimport (
    LAYOUT_DENSE, LINK_IDENTITY, OVERLAP_PRODUCT, SINK_ADD, Kernel, Matrix, Sink, level, value_at,
)
from fastsmo._engine._tiles cimport fill_triangle

cdef double HARDENING = 4       # each stage divides the softness by this
cdef double SETTLED = 0.1       # a stage ends when a step moves F by this share of the softness
cdef int MOST_STAGES = 40
cdef int MOST_STEPS = 30        # in a stage
cdef Index SPARE_BETWEEN = 64   # stop when no more rows than this, plus two a feature, are between bounds
cdef Index SAMPLED_PER_FEATURE = 24  # rows enough to estimate the Hessian
cdef Index BLOCK = 256
cdef Index PART_VARIABLES = 2048  # the least that is worth a thread


cdef double pass_cost(LinearGram gram, Index n_points) noexcept nogil:
    """Of X @ w. Costs are in entries of X read."""
    return n_points * (gram.rows.mean_entries * (3 if gram.rows.sparse else 1) + 8)


cdef double hessian_cost(LinearGram gram, Index n_points) noexcept nogil:
    cdef double width = gram.matrix.width, factoring = width ** 3 / 24
    if gram.rows.sparse:
        return n_points * gram.rows.mean_entries ** 2 / 3 + factoring
    return min(n_points, SAMPLED_PER_FEATURE * (width + 20)) * width ** 2 / 20 + factoring


cdef void solve_by_cholesky(double *A, Index size, double *x, Team team) noexcept nogil:
    """x = inverse(A) @ x, from A's lower triangle. Pivots that rounding has eaten are raised."""
    cdef Index r, c
    cdef double *row
    for r in range(size):
        row = A + r * size
        if r % 64 == 63 and team.halted():
            return
        for c in range(r):
            row[c] = (row[c] - level().dot(row, A + c * size, c)) / A[c * size + c]
        row[r] = sqrt(max(row[r] - level().dot(row, row, r), 1e-13 * row[r]))
        x[r] = (x[r] - level().dot(row, x, r)) / row[r]
    for r in reversed(range(size)):
        row = A + r * size
        x[r] /= row[r]
        for c in range(r):
            x[c] -= x[r] * row[c]


cdef Index count_parts(Index variables) noexcept nogil:
    return min(variables // PART_VARIABLES + 1, <Index>MOST_PARTS)


cdef void follow_part(void *context, Index part) noexcept nogil:
    (<NewtonStart>context).follow_part(part)


cdef void try_part(void *context, Index part) noexcept nogil:
    (<NewtonStart>context).try_part(part)


@cython.final
cdef class NewtonStart:

    def __init__(self, LinearGram gram, Index most_points, int sides):
        cdef Index k, size = gram.matrix.width + 2
        self.gram, self.width = gram, gram.matrix.width
        arena = self.arena = Arena()
        self.unknowns, self.implied = arena.doubles(size), arena.doubles(size)
        self.descent, self.direction = arena.doubles(size), arena.doubles(size)
        self.hessian, self.in_order = arena.doubles(size * size), arena.indices(size)
        self.block, self.transposed = arena.doubles(BLOCK * size), arena.doubles(BLOCK * size)
        self.beta = arena.doubles(sides * most_points)
        self.products, self.product_steps = arena.doubles(most_points), arena.doubles(most_points)
        for k in range(size):
            self.in_order[k] = k
        for k in range(count_parts(sides * most_points)):
            self.parts[k].implied = arena.doubles(size)

    cdef Index run(self, const Problem *problem, double tol, double deadline, Index most_steps) noexcept nogil:
        """Replace the problem's beta by a nearly optimal one, and return the steps taken."""
        cdef Index n_between = 0, steps = 0, few = SPARE_BETWEEN + 2 * self.width
        cdef double moved = 0, constant = self.gram.kernel.coef0, mismatch
        cdef bint last, settled
        self.problem, self.size = problem[0], self.width
        self.n_parts = count_parts(n_variables(problem))
        if problem.balanced or constant > 0:
            self.size += problem.n_groups
        self.level_penalty = 1 / constant if constant > 0 else 0
        memset(self.unknowns, 0, (self.width + 2) * sizeof(double))
        memset(self.implied, 0, (self.width + 2) * sizeof(double))
        memset(self.direction, 0, (self.width + 2) * sizeof(double))
        memset(self.beta, 0, n_variables(problem) * sizeof(double))
        memset(problem.beta, 0, n_variables(problem) * sizeof(double))
        memset(self.products, 0, problem.n_points * sizeof(double))
        self.softness = self.first_softness()
        if not self.softness > 0:
            return 0

        for _stage in range(MOST_STAGES):
            for _step in range(MOST_STEPS * (4 if problem.ridge else 1)):
                n_between = self.follow()
                last = problem.ridge or n_between <= few or self.softness <= tol
                if self.gram.team.halted() or now() >= deadline:
                    return steps
                # SMO takes w from beta, so the last stage must make the two agree closely.
                mismatch = self.find_descent()
                if problem.ridge:
                    settled = mismatch <= tol / 8 or (_step and moved <= 1e-15 * self.softness)
                else:
                    settled = _step and moved <= (SETTLED ** 4 if last else SETTLED) * self.softness
                if settled or steps >= most_steps:
                    break
                moved, steps = self.take_step(self.find_direction(n_between)), steps + 1
                if not moved < INFINITY:
                    return steps
            memcpy(problem.beta, self.beta, n_variables(problem) * sizeof(double))
            if last or steps >= most_steps:
                break
            self.softness /= HARDENING
        if n_between > 4 * few and not problem.ridge:
            self.round_to_bounds()
        return steps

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

    cdef Index follow(self) noexcept nogil:
        """Update beta, and what it implies, for the current unknowns. Returns how many are between their bounds."""
        cdef Index k, part, n_between = 0
        self.gram.team.spread(follow_part, <void *>self, self.n_parts)
        for part in range(0 if self.gram.team.failed() else self.n_parts):
            n_between += self.parts[part].n_between
            for k in range(self.width + 2):
                self.implied[k] += self.parts[part].implied[k]
        return n_between

    cdef void follow_part(self, Index part) noexcept nogil:
        cdef Problem problem = self.problem
        cdef const double *levels = self.unknowns + self.width
        cdef double *implied = self.parts[part].implied
        cdef double F, beta, lower, upper
        cdef Index v, point, n_between = 0
        memset(implied, 0, (self.width + 2) * sizeof(double))
        for v in range(self.part_start(part), self.part_start(part + 1)):
            if v % 4096 == 0 and self.gram.team.halted():
                break
            point, lower, upper = point_of(&problem, v), problem.lower[v], problem.upper[v]
            F = problem.target[v] - self.products[point] - levels[group_of(&problem, v)]
            beta = min(max(problem.beta[v] + self.rate(v) * F, lower), upper)
            n_between += (lower < beta) & (beta < upper)
            if beta != self.beta[v]:
                level().add_row(self.gram.matrix, problem.rows[point], beta - self.beta[v], implied)
                implied[self.width + group_of(&problem, v)] += beta - self.beta[v]
                self.beta[v] = beta
        self.parts[part].n_between = n_between

    cdef double find_descent(self) noexcept nogil:
        """Returns how far any F could move, if w and b were taken from beta."""
        cdef Index k, width = self.width
        cdef double mismatch = 0
        for k in range(width):
            self.descent[k] = self.implied[k] - self.unknowns[k]
        for k in range(width, self.size):
            self.descent[k] = self.implied[k] - self.problem.totals[k - width] - self.level_penalty * self.unknowns[k]
            mismatch += fabs(self.descent[k]) * self.gram.kernel.coef0
        return mismatch + sqrt(level().dot(self.descent, self.descent, width)) * self.gram.largest

    cdef double find_direction(self, Index n_between) noexcept nogil:
        """The Newton direction. Returns the slope along it."""
        cdef Problem problem = self.problem
        cdef Index k, v, seen = 0, size = self.size
        cdef Index every = 1 if self.gram.rows.sparse else n_between // (SAMPLED_PER_FEATURE * (size + 20)) + 1
        if problem.ridge and size <= 64:  # exact Hessians end the search in a few steps, and these cost little
            every = 1
        memset(self.hessian, 0, size * size * sizeof(double))
        for v in range(n_variables(&problem)):
            if (problem.lower[v] < self.beta[v]) & (self.beta[v] < problem.upper[v]):
                seen += 1
                if seen == every:
                    seen = 0
                    self.add_to_hessian(v, every * self.rate(v))
        self.flush_block()

        for k in range(size):
            if k < self.width:
                self.hessian[k * size + k] += 1
            else:  # a group with nothing between its bounds has no curvature: lend it a little
                self.hessian[k * size + k] += 1e-3 * self.rate(0) if problem.balanced else self.level_penalty
        memcpy(self.direction, self.descent, size * sizeof(double))
        solve_by_cholesky(self.hessian, size, self.direction, self.gram.team)
        return -level().dot(self.descent, self.direction, size)

    cdef void add_to_hessian(self, Index variable, double weight) noexcept nogil:
        """Add weight * z z', where z is the variable's row with a 1 for its group."""
        cdef const Matrix *X = self.gram.matrix
        cdef Index a, b, row = self.problem.rows[point_of(&self.problem, variable)]
        cdef Index group = self.width + group_of(&self.problem, variable)
        cdef double *line
        cdef double scaled
        if X.starts:
            for a in range(X.starts[row], X.starts[row + 1]):
                line, scaled = self.hessian + X.columns[a] * self.size, weight * value_at(X, a)
                for b in range(X.starts[row], a + 1):
                    line[X.columns[b]] += scaled * value_at(X, b)
            if group < self.size:
                level().add_row(X, row, weight, self.hessian + group * self.size)
                self.hessian[group * self.size + group] += weight
            return
        line = self.block + self.in_block * self.size
        memset(line, 0, self.size * sizeof(double))
        level().add_row(X, row, sqrt(weight), line)
        if group < self.size:
            line[group] = sqrt(weight)
        self.in_block += 1
        if self.in_block == BLOCK:
            self.flush_block()

    cdef void flush_block(self) noexcept nogil:
        """The block's part of the Hessian is the linear kernel's matrix of its columns."""
        cdef Kernel linear = Kernel(OVERLAP_PRODUCT, LINK_IDENTITY, 0, 0, 0)
        cdef Matrix columns
        memset(&columns, 0, sizeof(Matrix))
        columns.layout, columns.doubles = LAYOUT_DENSE, self.transposed
        columns.width, columns.stride = self.in_block, BLOCK
        if self.in_block:
            level().exact.transpose(self.block, self.size, self.in_block, self.size, self.transposed, BLOCK)
            fill_triangle(self.gram.team, level().exact, &linear, &columns, self.in_order, self.size,
                          Sink(SINK_ADD, self.hessian, self.size, NULL, NULL, NULL), self.in_block / 16.0, False)
        self.in_block = 0

    cdef double slope_at(self, double step, double *curvature) noexcept nogil:
        """How much the slope along the direction has risen at this step."""
        cdef double bend = (level().dot(self.direction, self.direction, self.width)
                            + self.level_penalty * self.direction[self.width] ** 2)
        cdef double rise = step * bend
        cdef Index part
        self.trial_step = step
        self.gram.team.spread(try_part, <void *>self, self.n_parts)
        for part in range(self.n_parts):
            rise, bend = rise + self.parts[part].rise, bend + self.parts[part].bend
        curvature[0] = bend
        return rise

    cdef void try_part(self, Index part) noexcept nogil:
        cdef Problem problem = self.problem
        cdef const double *levels = self.unknowns + self.width
        cdef const double *level_steps = self.direction + self.width
        cdef double F, change, rate, free, beta, rise = 0, bend = 0
        cdef Index v, point
        cdef int group
        for v in range(self.part_start(part), self.part_start(part + 1)):
            point, group = point_of(&problem, v), group_of(&problem, v)
            change, rate = self.product_steps[point] + level_steps[group], self.rate(v)
            F = problem.target[v] - self.products[point] - levels[group] - self.trial_step * change
            free = problem.beta[v] + rate * F
            beta = min(max(free, problem.lower[v]), problem.upper[v])
            rise += (self.beta[v] - beta) * change
            bend += (beta == free) * rate * change * change
        self.parts[part].rise, self.parts[part].bend = rise, bend

    cdef double take_step(self, double first_slope) noexcept nogil:
        """Search along the direction, and move. Returns how far a full step would move F, on average."""
        cdef const Problem *problem = &self.problem
        cdef double slope, curvature, step = 1, low = 0, high = INFINITY, moved = 0
        cdef Index k
        if not first_slope < 0:
            return 0 if first_slope == 0 else INFINITY
        memset(self.product_steps, 0, problem.n_points * sizeof(double))
        self.gram.project(problem.rows, problem.n_points, self.direction, 0, self.product_steps)
        for _attempt in range(MOST_STEPS):
            slope = first_slope + self.slope_at(step, &curvature)
            if fabs(slope) <= -SETTLED * first_slope or self.gram.team.halted():
                break
            low, high = (step, high) if slope < 0 else (low, step)
            step -= slope / curvature
            if not low < step < high:
                step = 4 * low if high == INFINITY else low + (high - low) / (2 if low else 8)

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
