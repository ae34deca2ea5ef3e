"""Rounds of operator splitting (ADMM), whose cost does not depend on K's conditioning. See docs/mathematics.md.

A round takes the free variables and the bounded ones nearest to moving, factors K + diag(penalty) on them once, and
iterates with that factor. Its stage is the problem at `ease` times the real C. The variables are kept over `ease`,
so every stage has the real bounds and totals, and F = target - ease * K @ x.
"""

cimport cython
from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from fastsmo._engine._cholesky cimport factor_bytes, largest_factor
from fastsmo._engine._gram cimport Terms, size_of
from fastsmo._engine._iterate cimport Iterate
from fastsmo._engine._policy cimport policy
from fastsmo._engine._problem cimport cancel_sides, group_of, make_feasible, n_variables, own_part, point_of
from fastsmo._engine._runtime cimport now
from fastsmo._engine._simd cimport is_float64, simd

cdef double TYPICAL_RANGE = 3  # a bound further off than this many typical variables is, in effect, not there
cdef double MOST_PINCH = 0.5   # of the least penalty: with more rounding in a float32 factor, a round can diverge
cdef double FIRMEST = 600      # the largest penalty, times a variable's range and over the spread


cdef inline double clip(double value, double lower, double upper) noexcept nogil:
    return min(max(value, lower), upper)


@cython.final
cdef class Splitting:

    def __init__(self, Iterate iterate, Workspace workspace, Index most_points, int sides):
        cdef Index variables = most_points * sides
        cdef Index capacity = min(variables, largest_factor(simd().float32, workspace.capacity()), policy.most_rows)
        self.gram = iterate.gram
        self.workspace = workspace
        self.cholesky = Cholesky(self.gram)
        self.set = SplitSet(capacity, variables)
        self.sums = SplitSums(iterate, most_points)
        self.arena = Arena()
        self.x = self.arena.doubles(variables)
        self.z = self.arena.doubles(variables)
        self.gradient = self.arena.doubles(variables)
        self.curvature = self.arena.doubles(variables)
        self.penalty = self.arena.doubles(variables)
        self.scratch = self.arena.doubles(most_points)
        self.members = <Member *>self.arena.take(capacity, sizeof(Member))
        self.row_penalty = self.arena.doubles(capacity)
        self.right_side = self.arena.doubles(capacity)
        self.solution = self.arena.doubles(capacity)

    cdef void load(self, double rough_power, double ease, double spread) noexcept nogil:
        """Start from the iterate, which is near this stage's optimum."""
        cdef const Problem *problem = &self.sums.iterate.problem
        cdef Index v, size = n_variables(problem) * sizeof(double)
        cdef double[2] totals = [0, 0], counts = [0, 0]
        cdef double weight
        cdef int group
        self.problem = problem[0]
        self.sums.load(rough_power)
        self.ease = ease
        self.finds_spread = not spread
        self.spread = spread if spread else INFINITY
        self.ops = simd().float32 if self.gram.has_single else simd().float64
        self.indefinite = self.partial = self.capped = False
        self.sweep = 1
        memcpy(self.x, problem.beta, size)
        memcpy(self.z, problem.beta, size)
        memset(self.curvature, 0, size)
        memset(self.penalty, 0, size)
        for v in range(n_variables(problem) if problem.balanced else 0):
            weight = 1 if self.room(v) > 0 else 1e-12  # b is the mean F of the free variables, if there are any
            totals[group_of(problem, v)] += weight * self.residual(v)
            counts[group_of(problem, v)] += weight
        for group in range(2):
            self.intercepts[group] = totals[group] / counts[group] if counts[group] else 0
        self.measure()

    cdef bint is_shrunk(self, Index variable) noexcept nogil:
        return self.sums.shrunk[point_of(&self.problem, variable)]

    cdef void shrink(self, double least_slack) noexcept nogil:
        """Set aside the points that are at least so far from moving, by the latest measure()."""
        cdef Index v, point
        cdef double slack
        for v in range(n_variables(&self.problem)):
            point = point_of(&self.problem, v)
            slack = 0 if self.penalty[v] or self.x[v] != self.z[v] or self.room(v) > 0 else self.slack(v)
            self.scratch[point] = slack if v == point else min(self.scratch[point], slack)
        self.sums.shrink(self.scratch, least_slack)

    cdef double residual(self, Index variable) noexcept nogil:
        """F, at x."""
        cdef Index point = point_of(&self.problem, variable)
        cdef double total = self.sums.values[point]
        cdef int side
        for side in range(self.problem.sides if self.problem.ridge else 0):
            total += self.problem.ridge[point] * self.x[side * self.problem.n_points + point]
        return self.problem.target[variable] - self.ease * total

    cdef double room(self, Index variable) noexcept nogil:
        """From z to the nearer bound."""
        return min(self.problem.upper[variable] - self.z[variable], self.z[variable] - self.problem.lower[variable])

    cdef double slack(self, Index variable) noexcept nogil:
        """How far F may move before a bounded variable should; negative for a violator."""
        if self.problem.lower[variable] == self.problem.upper[variable]:
            return INFINITY
        return self.gradient[variable] if self.z[variable] > self.problem.lower[variable] else -self.gradient[variable]

    cdef double clearance(self, Index variable) noexcept nogil:
        """Its slack, less what F would move if x went to the bound."""
        cdef double gap = fabs(self.x[variable] - self.z[variable])
        return self.slack(variable) - self.ease * self.curvature[variable] * gap

    cdef bint is_unsettled(self, Index variable) noexcept nogil:
        return self.room(variable) > 0 or self.clearance(variable) < 0

    cdef Census count(self) noexcept nogil:
        cdef Census census = Census(0, 0, 0, 0)
        cdef Index v
        for v in range(n_variables(&self.problem)):
            if self.room(v) > 0:
                census.free += 1
                census.typical += fabs(self.z[v])
            else:
                census.violating += self.slack(v) < 0
                census.bounded += self.z[v] != 0
        census.typical /= max(census.free, 1)
        return census

    cdef Index capacity(self) noexcept nogil:
        return min(self.set.capacity, largest_factor(self.ops, self.workspace.capacity()))

    cdef bint fits_float64(self) noexcept nogil:
        """Whether the latest set's factor would."""
        return self.set.count <= largest_factor(simd().float64, self.workspace.capacity())

    cdef void grow(self, double ease, bint scaled) noexcept nogil:
        """Go on to a larger C, with no point shrunk. The variables are `scaled` with it, or else stay as they are.

        The model changes little either way, so b and the gradient stay.
        """
        cdef double ratio = self.ease / ease
        cdef Index k
        self.ease = ease
        if scaled:
            return
        self.sums.scale(ratio)
        for k in range(n_variables(&self.problem)):
            self.x[k] *= ratio
            self.z[k] *= ratio

    cdef bint run_round(self, Plan plan) noexcept nogil:
        """False if there was no factor, and so no round."""
        cdef Census census = self.count()
        cdef Index k, v
        self.choose(census, plan.near)
        if not self.set.count:
            return False
        self.set_penalties(census, plan)
        for v in range(n_variables(&self.problem)):
            if self.set.member_of[v] < 0 and not (self.partial and self.is_unsettled(v)):
                self.penalty[v] = 0
                self.z[v] = self.inside(v)
                self.move(v, self.z[v])
        self.update_sums(plan.noise)

        cdef bint factored = self.factor(plan.deadline)
        if factored:
            self.iterate(plan)
        self.workspace.release()
        if not factored:
            return False
        for k in range(self.set.count):
            v = self.set.variables[k]
            self.move(v, self.members[k].start + self.members[k].step)
            self.z[v] = clip(self.members[k].v, self.members[k].lower, self.members[k].upper)
        self.update_sums(plan.noise)
        return True

    cdef void choose(self, Census census, double near) noexcept nogil:
        cdef Index v, least_near = min(policy.least_near, self.problem.n_points // 8 + 8)
        cdef Index n_near = <Index>(near * max(policy.near_per_free * census.free, least_near))
        # Many more violators than free variables means that the stage is far off, and most will not stay.
        cdef Index entering = min(census.violating, census.free + 2 * policy.least_near)
        self.set.clear(&self.problem)
        self.partial = census.free + min(entering, self.capacity() // 8) > self.capacity()
        self.capped = entering < census.violating or census.free + entering > self.capacity()
        self.sweep = 4.0 * census.free / self.capacity() if self.partial else 1
        if self.partial:
            self.choose_block()
            return
        for v in range(n_variables(&self.problem)):
            if self.room(v) > 0:
                self.set.add(&self.problem, v)
        self.set.invite(min(entering + n_near, self.capacity() - census.free))
        for v in range(n_variables(&self.problem)):
            if not self.room(v) > 0 and self.slack(v) < INFINITY and not self.is_shrunk(v):
                self.set.offer(v, self.clearance(v))
        self.set.admit(&self.problem)

    cdef void choose_block(self) noexcept nogil:
        """Those of the free variables and violators whose rows are most like the worst violator's.

        The slow directions are differences among similar rows, so such a block holds most of those that it touches.
        """
        cdef const Problem *problem = &self.problem
        cdef Index v, point, seed = problem.rows[point_of(problem, self.worst)]
        cdef double one = 1
        memset(self.scratch, 0, problem.n_points * sizeof(double))
        self.gram.apply(self.ops, problem.rows, problem.n_points, Terms(&seed, &one, 1), self.scratch)
        self.set.invite(self.capacity())
        for v in range(n_variables(problem)):
            point = point_of(problem, v)
            if self.is_unsettled(v):
                self.set.offer(v, -INFINITY if v == self.worst
                               else -fabs(self.scratch[point]) / size_of(self.gram, problem.rows[point]))
        self.set.admit(problem)

    cdef void set_penalties(self, Census census, Plan plan) noexcept nogil:
        """Large for a variable that is firmly at a bound, and small for one that is well inside."""
        cdef double extent, room, slack, penalty, typical = census.typical
        cdef Member *member
        cdef Index k, v
        for k in range(self.set.count):
            v = self.set.variables[k]
            member = self.members + k
            member.lower = self.problem.lower[v]
            member.upper = self.problem.upper[v]
            member.group = group_of(&self.problem, v)
            extent = min(member.upper - member.lower, TYPICAL_RANGE * typical if typical else INFINITY)
            if extent == INFINITY:
                extent = self.spread / self.gram.largest ** 2
            room = min(self.room(v), extent / 2)
            slack = 0 if room > 0 else max(self.slack(v), 0)
            penalty = 2 * slack + plan.floors * policy.slack_floor * self.spread
            penalty /= room + min(plan.floors, 1) * policy.room_floor * extent
            penalty = min(penalty, FIRMEST * self.spread / extent) / self.ease
            if not room > 0:
                penalty = max(penalty, policy.stiffness * self.curvature[v])
            if plan.damping and self.penalty[v]:
                penalty *= (self.penalty[v] / penalty) ** plan.damping
            member.penalty = self.penalty[v] = penalty

    cdef bint factor(self, double deadline) noexcept nogil:
        """K + diag(penalty) on the set. Two variables on one row have their penalties' reciprocals added."""
        cdef Index k, row, n_rows = self.set.n_rows
        cdef void *memory = self.workspace.take(factor_bytes(self.ops, n_rows))
        cdef double least, rounding = self.ops.epsilon * sqrt(n_rows)
        cdef Member *member
        if not memory:
            return False
        self.cholesky.fill(self.ops, memory, self.set.ids, n_rows)
        if self.gram.gives_up():
            return False
        self.pinch = 0
        memset(self.row_penalty, 0, n_rows * sizeof(double))
        for k in range(self.set.count):
            member = self.members + k
            least = rounding * self.cholesky.diagonal(self.set.row_of[k])  # a smaller one is lost in K's rounding
            self.pinch = max(self.pinch, least / member.penalty)
            member.penalty = max(member.penalty, least)
            self.row_penalty[self.set.row_of[k]] += 1 / member.penalty
        for row in range(n_rows):
            self.solution[row] = self.row_penalty[row] = 1 / self.row_penalty[row]
            if self.problem.ridge:
                self.solution[row] += self.problem.ridge[self.set.points[row]]
        if self.pinch > MOST_PINCH and not is_float64(self.ops) and self.fits_float64():
            self.ops = simd().float64
            return False
        if not self.cholesky.factor(self.solution, deadline):
            self.indefinite = self.cholesky.indefinite and is_float64(self.ops)
            self.ops = simd().float64
            return False
        for k in range(self.set.count):
            row = self.set.row_of[k]
            self.members[k].share = self.row_penalty[row] / self.members[k].penalty
            self.curvature[self.set.variables[k]] = max(self.cholesky.pivot(row) - self.row_penalty[row], 0)
        return True

    cdef void solve_steps(self) noexcept nogil:
        """Each member's step holds a force. Replace the forces with the steps that balance them."""
        cdef const Index *row_of = self.set.row_of
        cdef Member *members = self.members
        cdef Index k, count = self.set.count
        if count == self.set.n_rows:
            for k in range(count):
                self.solution[k] = members[k].step
            self.cholesky.solve(self.solution)
            for k in range(count):
                members[k].step = self.solution[k]
            return
        memset(self.right_side, 0, self.set.n_rows * sizeof(double))
        for k in range(count):
            self.right_side[row_of[k]] += members[k].share * members[k].step
        memcpy(self.solution, self.right_side, self.set.n_rows * sizeof(double))
        self.cholesky.solve(self.solution)
        for k in range(count):
            members[k].step = (members[k].step - self.right_side[row_of[k]]) / members[k].penalty
            members[k].step += members[k].share * self.solution[row_of[k]]

    cdef void iterate(self, Plan plan) noexcept nogil:
        """x minimises the objective plus the penalties on x - z, with the groups' sums; z is x's projection."""
        cdef Member *members = self.members
        cdef Member *member
        cdef Index k, v, count = self.set.count
        cdef int group, n_sums = self.problem.n_groups if self.problem.balanced else 0
        cdef double[2][2] response = [[0, 0], [0, 0]]  # of each group's sum to each b
        cdef double[2] excess, missed, shift = [0, 0]
        cdef double inside, gap, determinant, relaxation = policy.relaxation
        for group in range(2):
            excess[group] = -self.problem.totals[group]
        for v in range(n_variables(&self.problem)):
            excess[group_of(&self.problem, v)] += self.x[v]
        for k in range(count):
            v = self.set.variables[k]
            member = members + k
            member.start = self.x[v]
            member.residual = (self.residual(v) - self.intercepts[member.group]) / self.ease
            member.v = self.z[v] + self.gradient[v] / self.ease / member.penalty
            member.per_intercept[0] = member.per_intercept[1] = 0
        for group in range(n_sums):
            for k in range(count):
                members[k].step = members[k].group == group
            self.solve_steps()
            for k in range(count):
                members[k].per_intercept[group] = members[k].step
                response[members[k].group][group] += members[k].step
        for group in range(2):
            if not response[group][group]:  # it has no member, or no sum to keep
                response[group][group] = 1
                excess[group] = 0
        determinant = response[0][0] * response[1][1] - response[0][1] * response[1][0]

        for _ in range(plan.iterations):
            for k in range(count):
                member = members + k
                inside = clip(member.v, member.lower, member.upper)
                member.step = member.residual + member.penalty * (2 * inside - member.v - member.start)
            self.solve_steps()
            missed = excess
            for k in range(count if n_sums else 0):
                missed[members[k].group] += members[k].step
            shift[0] = (response[1][1] * missed[0] - response[0][1] * missed[1]) / determinant
            shift[1] = (response[0][0] * missed[1] - response[1][0] * missed[0]) / determinant
            for k in range(count):
                member = members + k
                member.step -= shift[0] * member.per_intercept[0] + shift[1] * member.per_intercept[1]
                gap = member.start + member.step - clip(member.v, member.lower, member.upper)
                member.v += relaxation * gap
            if self.gram.team.halted() or (plan.deadline < INFINITY and now() >= plan.deadline):
                break
        for group in range(n_sums):
            self.intercepts[group] += self.ease * shift[group]

    cdef void move(self, Index variable, double value) noexcept nogil:
        self.sums.note(point_of(&self.problem, variable), value - self.x[variable])
        self.x[variable] = value

    cdef double inside(self, Index variable) noexcept nogil:
        """A value in the box. z knows which bound holds a variable, but x is the better value for a free one."""
        if self.room(variable) > 0:
            return clip(self.x[variable], self.problem.lower[variable], self.problem.upper[variable])
        return self.z[variable]

    cdef void update_sums(self, double noise) noexcept nogil:
        """F may have this much rounding error afterward."""
        self.sums.update(self.x, (noise / (FLT_EPSILON * self.ease * self.gram.largest)) ** 2)

    cdef double measure(self) noexcept nogil:
        """Work out the gradient. Returns the violation of x's F, at z's bounds; NaN if the sums have overflowed."""
        cdef const Problem *problem = &self.problem
        cdef double[2] rising, falling
        cdef double gradient, up, down, worst = -INFINITY, poison = 0, squares = 0
        cdef Index v, n_support = 0
        cdef int group
        rising[0] = falling[0] = -INFINITY if problem.balanced else 0
        rising[1] = falling[1] = -INFINITY
        self.worst = 0
        for v in range(n_variables(problem)):
            group = group_of(problem, v)
            if not self.is_shrunk(v):
                self.gradient[v] = self.residual(v) - self.intercepts[group]
            gradient = self.gradient[v]
            up = gradient if self.z[v] < problem.upper[v] else -INFINITY
            down = -gradient if self.z[v] > problem.lower[v] else -INFINITY
            rising[group] = max(rising[group], up)
            falling[group] = max(falling[group], down)
            poison += 0 * gradient
            squares += gradient * gradient * (self.z[v] != 0)
            n_support += self.z[v] != 0
            if max(up, down) > worst:
                worst = max(up, down)
                self.worst = v
        cdef double violation = max(rising[0] + falling[0], rising[1] + falling[1], 0) + poison
        if self.finds_spread and violation > 0:
            self.spread = min(self.spread, max(2 * sqrt(squares / max(n_support, 1)), violation))
        return violation

    cdef void box(self, double *beta) noexcept nogil:
        """Write a feasible point near x."""
        cdef Problem boxed = self.problem
        cdef double[2] missing = [boxed.totals[0], boxed.totals[1]], room = [0, 0]
        cdef double share, typical = self.count().typical
        cdef Index v
        cdef int group
        boxed.beta = beta
        for v in range(n_variables(&boxed)):
            beta[v] = self.inside(v)
        cancel_sides(&boxed)
        # The free variables share what that took from each sum, which disturbs F least.
        for v in range(n_variables(&boxed)):
            missing[group_of(&boxed, v)] -= beta[v]
            room[group_of(&boxed, v)] += min(beta[v] - boxed.lower[v], boxed.upper[v] - beta[v], typical)
        for v in range(n_variables(&boxed) if boxed.balanced else 0):
            group = group_of(&boxed, v)
            if fabs(missing[group]) < room[group]:
                share = min(beta[v] - boxed.lower[v], boxed.upper[v] - beta[v], typical) / room[group]
                beta[v] += share * missing[group]
        make_feasible(&boxed)

    cdef double violation_at(self, double *beta, const double *sums) noexcept nogil:
        """Among the active points."""
        cdef Problem boxed = self.problem
        cdef double[2] m = [-INFINITY, -INFINITY], M = [INFINITY, INFINITY]
        cdef double F
        cdef Index v
        cdef int group
        boxed.beta = beta
        if not boxed.balanced:
            m[0] = M[0] = 0
        for v in range(n_variables(&boxed)):
            if not self.is_shrunk(v):
                group = group_of(&boxed, v)
                F = boxed.target[v] - own_part(&boxed, point_of(&boxed, v)) - sums[point_of(&boxed, v)]
                m[group] = max(m[group], F if beta[v] < boxed.upper[v] else -INFINITY)
                M[group] = min(M[group], F if beta[v] > boxed.lower[v] else INFINITY)
        return max(m[0] - M[0], m[1] - M[1])

    cdef bint finish(self, double *beta, double goal) noexcept nogil:
        """Write a feasible point near x. True if its violation is within the goal; the iterate then has its sums.

        Otherwise the rounds can go on: from that point if only shrunk points object, and else as they were.
        """
        cdef Index v
        self.box(beta)
        for v in range(n_variables(&self.problem)):
            self.sums.note(point_of(&self.problem, v), beta[v] - self.x[v])
        self.sums.add_changes(self.ops, self.scratch)
        if not self.violation_at(beta, self.scratch) <= goal:
            return False
        memcpy(self.x, beta, n_variables(&self.problem) * sizeof(double))
        memcpy(self.z, beta, n_variables(&self.problem) * sizeof(double))
        self.sums.unshrink(beta)
        return self.violation_at(beta, self.sums.values) <= goal and not self.gram.gives_up()
