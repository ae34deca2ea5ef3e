"""The starter for the linear kernel: coordinate descent while it gains, and Newton's method when that is cheaper."""

cimport cython
from libc.math cimport INFINITY, ceil

from fastsmo._engine._hessian cimport hessian_cost, pass_cost
from fastsmo._engine._policy cimport policy
from fastsmo._engine._problem cimport Problem, make_feasible
from fastsmo._engine._starter cimport Shape, Start


cdef bint suits_newton(Index n_points, Index width, bint balanced) noexcept nogil:
    return not balanced or (width <= policy.newton_widest and n_points >= policy.newton_points)


@cython.final
cdef class LinearStart(Starter):

    def __init__(self, WorkingSet working_set, Sizes sizes):
        self.working_set = working_set
        self.gram = working_set.iterate.gram
        self.newton = NewtonStart(self.gram, sizes.points, sizes.sides)
        if not sizes.balanced:
            self.descent = CoordinateDescent(self.gram, sizes.points)

    cdef bint begin(self, const Problem *problem, Shape shape, bint follows) noexcept nogil:
        cdef double one_pass, hessian
        self.descents_left = 0 if self.descent is None else policy.most_descents
        self.goal = self.tol
        self.patience = INFINITY
        if suits_newton(problem.n_points, self.gram.matrix.width, problem.balanced) and not shape.open:
            one_pass = pass_cost(self.gram, problem.n_points)
            hessian = hessian_cost(self.gram, problem.n_points)
            self.patience = policy.newton_patience * policy.likely_newton_steps * (3 * one_pass + hessian)
            if shape.cold and hessian <= policy.cheap_hessian * 3 * one_pass:
                self.patience = 0
        return shape.cold and self.is_due(INFINITY)  # another start may be optimal already

    cdef void note_round(self, Index steps) noexcept nogil:
        cdef Index size = self.working_set.sub.size
        if self.patience < INFINITY:
            self.patience -= pass_cost(self.gram, self.working_set.iterate.n_active + size ** 2 // 24)
            self.patience -= steps * (100 + size / 2.0)

    cdef bint is_due(self, double violation) noexcept nogil:
        return self.patience <= 0 or self.descents_left > 0

    cdef Start run(self, Problem *problem, Index most_rounds) noexcept nogil:
        cdef Index rounds
        if self.patience <= 0:
            self.patience = INFINITY
            self.descents_left = 0
            rounds = self.newton.run(problem, self.tol, self.limits.deadline, most_rounds)
            make_feasible(problem)
            return Start(rounds, False, False)
        cdef double cost = 2 * pass_cost(self.gram, problem.n_points)
        cdef double passes = min(<double>most_rounds, ceil(self.patience / cost))
        self.descents_left -= 1
        self.goal *= policy.descent_goal
        if not self.descent.run(problem, self.goal, passes, self.limits.deadline):
            self.descents_left = 0
        rounds = <Index>ceil(self.descent.passes)
        self.patience -= rounds * cost
        return Start(rounds, False, False)
