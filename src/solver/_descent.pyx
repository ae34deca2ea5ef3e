"""A starting point for linear models with a penalised intercept, by dual coordinate descent (Hsieh and others 2008).

Their dual has no equality, so a step moves one variable, and costs one row of X.
Nothing here affects what is certified.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from fastsmo._engine._policy cimport policy
from fastsmo._engine._problem cimport net, own_part
from fastsmo._engine._runtime cimport now
from fastsmo._engine._simd cimport InstructionSet, Matrix, simd, prefetch_row


cdef void shuffle(Index *order, Index count, uint64_t *random) noexcept nogil:
    cdef Index k, other
    for k in range(1, count):
        random[0] = random[0] * 6364136223846793005ULL + 1442695040888963407ULL
        other = <Index>((random[0] >> 32) * (k + 1) >> 32)
        order[k], order[other] = order[other], order[k]


@cython.final
cdef class CoordinateDescent:

    def __init__(self, LinearGram gram, Index most_points):
        self.gram = gram
        self.arena = Arena()
        self.w = self.arena.doubles(gram.matrix.width)
        self.order = self.arena.indices(most_points)

    cdef bint run(self, const Problem *problem, double goal, double most_passes, double deadline) noexcept nogil:
        """Improve the problem's beta. Returns whether a sweep of every point found a violation within the goal."""
        cdef Extremes found = Extremes(INFINITY, INFINITY)
        cdef Index point, sweeps = 0, n_points = problem.n_points
        cdef double whole_violation = 0
        cdef bint whole
        self.problem = problem[0]
        self.n_active = n_points
        self.random = 1
        self.passes = 0
        self.intercept = 0
        memset(self.w, 0, self.gram.matrix.width * sizeof(double))
        for point in range(n_points):
            self.order[point] = point
            if net(problem, point) != 0:
                simd().add_row(self.gram.matrix, problem.rows[point], net(problem, point), self.w)
                self.intercept += self.gram.kernel.coef0 * net(problem, point)

        while self.passes + <double>self.n_active / n_points <= most_passes:
            if sweeps > policy.many_sweeps and self.n_active <= policy.few_active:
                break
            if self.gram.team.halted() or now() >= deadline:
                break
            whole = self.n_active == n_points
            sweeps = sweeps + 1
            self.passes += <double>self.n_active / n_points
            shuffle(self.order, self.n_active, &self.random)
            found = self.sweep(found)
            if whole:
                whole_violation = found.rising + found.falling
                if whole_violation <= goal:
                    return True
            elif found.rising + found.falling <= max(goal, policy.recheck_share * whole_violation):
                self.n_active = n_points
        return False

    cdef Extremes sweep(self, Extremes earlier) noexcept nogil:
        """One step for each active variable. Points that are further from moving than `earlier` are shrunk."""
        cdef Problem problem = self.problem
        cdef const InstructionSet *code = simd()
        cdef const Matrix *X = self.gram.matrix
        cdef Extremes found = Extremes(0, 0)
        cdef double constant = self.gram.kernel.coef0, clearance = earlier.rising + earlier.falling
        cdef double fitted, curvature, F, old, change, overlap
        cdef Index k, v, point, row, n_kept = 0
        cdef bint needed
        cdef int side
        for k in range(self.n_active):
            if k % 4096 == 4095 and self.gram.team.halted():
                break
            if k + 2 < self.n_active:
                prefetch_row(X, problem.rows[self.order[k + 2]])
            point = self.order[k]
            row = problem.rows[point]
            change = 0
            needed = False
            fitted = code.row_dot(X, row, self.w) + self.intercept + own_part(&problem, point)
            curvature = X.norms[row] + constant + (problem.ridge[point] if problem.ridge else 0)
            for side in range(problem.sides):
                v = side * problem.n_points + point
                old = problem.beta[v]
                F = problem.target[v] - fitted - change * curvature
                if old < problem.upper[v]:
                    found.rising = max(found.rising, F)
                    needed = needed | (F > -clearance / 2)
                if old > problem.lower[v]:
                    found.falling = max(found.falling, -F)
                    needed = needed | (F < clearance / 2)
                if F != 0:
                    problem.beta[v] = min(max(old + policy.over_relaxation * F / curvature, problem.lower[v]),
                                          problem.upper[v])
                    change += problem.beta[v] - old
            if problem.sides == 2:  # alphas that cancel cost 2 epsilon each, and steps would wear them down only slowly
                overlap = min(problem.beta[point], -problem.beta[problem.n_points + point])
                problem.beta[point] -= overlap
                problem.beta[problem.n_points + point] += overlap
            if change != 0:
                code.add_row(X, row, change, self.w)
                self.intercept += constant * change
            self.order[k], self.order[n_kept] = self.order[n_kept], point
            n_kept += needed
        self.n_active = n_kept
        return found
