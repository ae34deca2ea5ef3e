"""A starting point for the linear kernel, by Newton's method on w.

SMO needs a round for every few hundred support vectors, and crawls on unscaled data. Newton's
method minds neither. It solves a softened problem, in which F = target - w.x - b decides

    beta = clip(previous beta + (upper - lower) F / softness, lower, upper),

and asks that w = X' beta and that each group keep its sum. That is the minimum of a convex,
piecewise quadratic function of (w, b), whose Hessian involves only the rows between their bounds.
Lowering the softness by stages is the augmented Lagrangian method, with semismooth Newton steps
(Yan and Li 2020). SMO then finishes the fit, so nothing here affects what is certified.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from fastsmo._engine._problem cimport group_of, point_of
from fastsmo._engine._runtime cimport now
from fastsmo._engine._simd cimport Matrix, level

# Factorising costs the cube of the width, and SMO alone is quick on few rows.
cdef Index WIDEST = 600
cdef Index FEWEST_POINTS = 1500
cdef Index POINTS_PER_FEATURE = 8

cdef double HARDENING = 4       # each stage divides the softness by this
cdef double SETTLED = 0.1       # a stage ends when a step moves F by this share of the softness
cdef int MOST_STAGES = 40
cdef int MOST_STEPS = 30        # in a stage
cdef Index SPARE_BETWEEN = 64   # stop when no more rows than this, plus two a feature, are between bounds
cdef Index SAMPLED_PER_FEATURE = 24  # rows enough to estimate the Hessian
cdef Index BLOCK = 128


cdef bint newton_pays(Gram gram, Index n_points) noexcept nogil:
    if not gram.features or gram.features.width > WIDEST:
        return False
    return n_points >= max(FEWEST_POINTS, POINTS_PER_FEATURE * gram.features.width)


cdef void add_row(const Matrix *X, Index row, double weight, double *out, Index stride) noexcept nogil:
    cdef Index k
    if X.starts:
        for k in range(X.starts[row], X.starts[row + 1]):
            out[X.columns[k] * stride] += weight * X.values[k]
    else:
        for k in range(X.width):
            out[k * stride] += weight * (X.values[row * X.width + k] - X.centre[k])


cdef void solve_by_cholesky(double *A, Index size, double *x) noexcept nogil:
    """x = inverse(A) @ x, from A's lower triangle. Pivots that rounding has eaten are raised."""
    cdef Index r, c
    cdef double *row
    for r in range(size):
        row = A + r * size
        for c in range(r):
            row[c] = (row[c] - level().dot(row, A + c * size, c)) / A[c * size + c]
        row[r] = sqrt(max(row[r] - level().dot(row, row, r), 1e-13 * row[r]))
        x[r] = (x[r] - level().dot(row, x, r)) / row[r]
    for r in reversed(range(size)):
        row = A + r * size
        x[r] /= row[r]
        for c in range(r):
            x[c] -= x[r] * row[c]


cdef class NewtonStart:

    def __init__(self, Gram gram, Index most_points, int sides):
        self.gram, self.width, self.arena = gram, gram.features.width, Arena()
        cdef Index size = self.width + 2
        self.unknowns = <double *>self.arena.take((3 + BLOCK + size) * size, sizeof(double))
        self.pull, self.direction = self.unknowns + size, self.unknowns + 2 * size
        self.block, self.hessian = self.unknowns + 3 * size, self.unknowns + (3 + BLOCK) * size
        self.shift = <double *>self.arena.take((1 + sides) * most_points, sizeof(double))
        self.beta = self.shift + most_points

    cdef void run(self, const Problem *problem, double tol, double deadline) noexcept nogil:
        """Replace the problem's beta, which is zero, by a nearly optimal one. Every bound is finite."""
        cdef Index n_between, n_variables = problem.n_points * problem.sides
        cdef double moved = 0
        cdef bint last
        self.problem, self.size = problem, self.width + problem.n_groups
        memset(self.unknowns, 0, (3 + BLOCK) * (self.width + 2) * sizeof(double))
        memset(self.beta, 0, n_variables * sizeof(double))
        memset(problem.sums, 0, problem.n_points * sizeof(double))
        self.softness = self.first_softness()
        if not self.softness > 0:
            return

        for _stage in range(MOST_STAGES):
            for _step in range(MOST_STEPS):
                n_between = self.follow()
                last = n_between <= SPARE_BETWEEN + 2 * self.width or self.softness <= tol
                if self.gram.team.halted() or now() >= deadline:
                    return
                # SMO takes w from beta, so the last stage must make the two agree closely.
                if _step and moved <= (SETTLED ** 4 if last else SETTLED) * self.softness:
                    break
                moved = self.take_step(self.find_direction(n_between))
                if not moved < INFINITY:
                    return
            memcpy(problem.beta, self.beta, n_variables * sizeof(double))
            if last:
                return
            self.softness /= HARDENING

    cdef double first_softness(self) noexcept nogil:
        """About the range that F can have."""
        cdef const Problem *problem = self.problem
        cdef double largest = 0, norms = 0
        cdef Index k
        for k in range(problem.n_points):
            largest = max(largest, fabs(problem.target[k]))
            norms += self.gram.features.norms[problem.rows[k]]
        return 2 * largest if largest else fabs(problem.totals[0]) * norms / problem.n_points

    cdef Index follow(self) noexcept nogil:
        """Update beta and its pull for the current unknowns. Returns how many are between their bounds."""
        cdef const Problem *problem = self.problem
        cdef const double *levels = self.unknowns + self.width
        cdef double F, beta, lower, upper, hardness = 1 / self.softness
        cdef Index v, point, n_between = 0
        for v in range(problem.n_points * problem.sides):
            if v % 4096 == 0 and self.gram.team.halted():
                break
            point, lower, upper = point_of(problem, v), problem.lower[v], problem.upper[v]
            F = problem.target[v] - problem.sums[point] - levels[group_of(problem, v)]
            beta = min(max(problem.beta[v] + (upper - lower) * hardness * F, lower), upper)
            n_between += (lower < beta) & (beta < upper)
            if beta != self.beta[v]:
                add_row(self.gram.features, problem.rows[point], beta - self.beta[v], self.pull, 1)
                self.pull[self.width + group_of(problem, v)] += beta - self.beta[v]
                self.beta[v] = beta
        return n_between

    cdef double find_direction(self, Index n_between) noexcept nogil:
        """The Newton direction. Returns the slope along it."""
        cdef const Problem *problem = self.problem
        cdef Index k, v, seen = 0, size = self.size
        cdef Index every = 1 if self.gram.features.starts else n_between // (SAMPLED_PER_FEATURE * (size + 20)) + 1
        memset(self.hessian, 0, size * size * sizeof(double))
        for v in range(problem.n_points * problem.sides):
            if (problem.lower[v] < self.beta[v]) & (self.beta[v] < problem.upper[v]):
                seen += 1
                if seen == every:
                    seen = 0
                    self.add_to_hessian(v, every * (problem.upper[v] - problem.lower[v]) / self.softness)
        self.flush_block()

        for k in range(size):
            if k < self.width:
                self.hessian[k * size + k] += 1
                self.direction[k] = self.pull[k] - self.unknowns[k]
            else:  # a group with nothing between its bounds has no curvature: lend it a little
                self.hessian[k * size + k] += 1e-3 * (problem.upper[0] - problem.lower[0]) / self.softness
                self.direction[k] = self.pull[k] - problem.totals[k - self.width]
        memcpy(self.shift, self.direction, size * sizeof(double))
        solve_by_cholesky(self.hessian, size, self.direction)
        return -level().dot(self.shift, self.direction, size)

    cdef void add_to_hessian(self, Index variable, double weight) noexcept nogil:
        """Add weight * z z', where z is the variable's row with a 1 for its group."""
        cdef const Matrix *X = self.gram.features
        cdef Index a, b, row = self.problem.rows[point_of(self.problem, variable)]
        cdef Index group = self.width + group_of(self.problem, variable)
        cdef double *line
        if X.starts:
            for a in range(X.starts[row], X.starts[row + 1]):
                line = self.hessian + X.columns[a] * self.size
                for b in range(X.starts[row], a + 1):
                    line[X.columns[b]] += weight * X.values[a] * X.values[b]
            add_row(X, row, weight, self.hessian + group * self.size, 1)
            self.hessian[group * self.size + group] += weight
        else:
            add_row(X, row, sqrt(weight), self.block + self.in_block, BLOCK)
            self.block[group * BLOCK + self.in_block] = sqrt(weight)
            self.in_block += 1
            if self.in_block == BLOCK:
                self.flush_block()

    cdef void flush_block(self) noexcept nogil:
        cdef Index r, c, size = self.size
        if self.in_block and not self.gram.team.halted():
            for r in range(size):
                for c in range(r + 1):
                    self.hessian[r * size + c] += level().dot(self.block + r * BLOCK, self.block + c * BLOCK, BLOCK)
            memset(self.block, 0, size * BLOCK * sizeof(double))
        self.in_block = 0

    cdef double slope_at(self, double step, double *curvature) noexcept nogil:
        """How much the slope along the direction has risen at this step."""
        cdef const Problem *problem = self.problem
        cdef const double *levels = self.unknowns + self.width
        cdef const double *level_shifts = self.direction + self.width
        cdef double bend = level().dot(self.direction, self.direction, self.width), rise = step * bend
        cdef double F, change, rate, free, beta, hardness = 1 / self.softness
        cdef Index v, point
        cdef int group
        for v in range(problem.n_points * problem.sides):
            point, group = point_of(problem, v), group_of(problem, v)
            change, rate = self.shift[point] + level_shifts[group], (problem.upper[v] - problem.lower[v]) * hardness
            F = problem.target[v] - problem.sums[point] - levels[group] - step * change
            free = problem.beta[v] + rate * F
            beta = min(max(free, problem.lower[v]), problem.upper[v])
            rise += (self.beta[v] - beta) * change
            bend += (beta == free) * rate * change * change
        curvature[0] = bend
        return rise

    cdef double take_step(self, double first_slope) noexcept nogil:
        """Search along the direction, and move. Returns how far a full step would move F, on average."""
        cdef const Problem *problem = self.problem
        cdef double slope, curvature, step = 1, low = 0, high = INFINITY, moved = 0
        cdef Index k
        if not first_slope < 0:
            return 0 if first_slope == 0 else INFINITY
        memset(self.shift, 0, problem.n_points * sizeof(double))
        self.gram.project(problem.rows, problem.n_points, self.direction, self.shift)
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
            problem.sums[k] += step * self.shift[k]
            moved += fabs(self.shift[k] + self.direction[self.width + group_of(problem, k)])
        return max(step, 1.0) * moved / problem.n_points
