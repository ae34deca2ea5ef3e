"""Solves one problem at each of several values of C, each from the answer before, with equal rows merged."""

from libc.string cimport memcpy

from fastsmo._engine._bounds cimport ErrorBound
from fastsmo._engine._gate cimport Claim, is_optimal
from fastsmo._engine._iterate cimport scaling_error
from fastsmo._engine._policy cimport policy
from fastsmo._engine._problem cimport OPTIMAL, STALLED, n_variables
from fastsmo._engine._starter cimport Sizes
from fastsmo._engine._sums cimport mean_sum, set_sum, sum_at


cdef inline double times(double bound, double C) noexcept nogil:
    return bound * C if bound != 0 else 0  # C may be infinite


cdef class Scaled:
    """A problem whose bounds and totals are C times another's, and whose ridge is that one's over C."""

    def __init__(self, Sizes sizes):
        cdef Index variables = sizes.points * sizes.sides
        arena = self.arena = Arena()
        self.lower = arena.doubles(variables)
        self.upper = arena.doubles(variables)
        self.beta = arena.doubles(variables)
        self.ridge = NULL if sizes.balanced else arena.doubles(sizes.points)

    cdef void set_to(self, const Problem *unit, double C) noexcept nogil:
        """Beta stays as it is."""
        cdef Index k
        self.problem = unit[0]
        self.problem.beta = self.beta
        if C == 1:
            return
        self.problem.lower, self.problem.upper = self.lower, self.upper
        for k in range(n_variables(unit)):
            self.lower[k], self.upper[k] = times(unit.lower[k], C), times(unit.upper[k], C)
        for k in range(2):
            self.problem.totals[k] = times(unit.totals[k], C)
        for k in range(unit.n_points if unit.ridge else 0):
            self.problem.ridge, self.ridge[k] = self.ridge, unit.ridge[k] / C


cdef class Path:

    def __init__(self, Solver solver, Sizes sizes):
        self.solver = solver
        self.searched = Scaled(sizes)
        self.best_whole = solver.gram.best_whole
        if solver.gram.duplicates and not solver.certificate.demands.foreign:
            self.merger = Merger(solver.gram, sizes.points, sizes.sides)
            self.unmerged = Scaled(sizes)
            self.unmerged_sums = Sums(sizes.points)

    cdef void run(self, const Problem *unit, const double *Cs, Index n_steps, double *beta, Index beta_stride,
                  Figures *figures, Index figures_stride) noexcept nogil:
        """`unit` is the problem at C = 1, but its beta is the start for Cs[0]. Each step writes its answer."""
        cdef bint merged = self.merger is not None and not unit.ridge and self.merger.merge(unit)
        cdef const Problem *searched_unit = &self.merger.merged if merged else unit
        cdef Index step
        memcpy(self.searched.beta, searched_unit.beta, n_variables(searched_unit) * sizeof(double))
        self.searched.set_to(searched_unit, Cs[0])
        self.known = False
        self.solver.gram.best_whole = self.best_whole or (
            n_steps > 1 and unit.sides == 1 and unit.balanced and searched_unit.n_points <= policy.whole_on_a_path)
        for step in range(n_steps):
            if step:
                self.move_to(searched_unit, Cs[step], Cs[step] / Cs[step - 1])
            if not self.known or unit.ridge:
                self.solver.working_set.tile_ops = NULL
            self.solver.solve(&self.searched.problem, self.known, figures)
            if self.solver.team.failed():
                return
            self.known = not self.solver.gram.overdue
            if merged:
                self.unmerge(unit, Cs[step], figures)
            memcpy(beta, self.unmerged.beta if merged else self.searched.beta, n_variables(unit) * sizeof(double))
            beta = beta + beta_stride
            figures = figures + figures_stride

    cdef void move_to(self, const Problem *unit, double C, double ratio) noexcept nogil:
        """Scale the answer with its bounds, unless none of them holds it back."""
        cdef Problem *problem = &self.searched.problem
        cdef double *beta = problem.beta
        cdef bint held = ratio < 1 or problem.totals[0] != 0
        cdef Index v
        for v in range(n_variables(problem)):
            held |= (beta[v] != 0) & ((beta[v] == problem.upper[v]) | (beta[v] == problem.lower[v]))
        for v in range(n_variables(problem) if held else 0):
            if beta[v] == problem.upper[v] or beta[v] == problem.lower[v]:
                beta[v] = times(unit.upper[v] if beta[v] == problem.upper[v] else unit.lower[v], C)
            else:
                beta[v] = min(max(beta[v] * ratio, times(unit.lower[v], C)), times(unit.upper[v], C))
        self.searched.set_to(unit, C)
        if held and self.known:
            self.solver.iterate.sums.scale(problem.n_points, ratio)
            self.solver.iterate.sums.widen(self.solver.gram, NULL, problem.rows, problem.n_points,
                                           ErrorBound(scaling_error(self.solver.gram, problem), 0))

    cdef void unmerge(self, const Problem *unit, double C, Figures *figures) noexcept nogil:
        """The caller gets the unmerged beta, so that is the one that must pass the gate."""
        cdef Problem *problem = &self.unmerged.problem
        cdef Index point, steps = figures.steps
        self.unmerged.set_to(unit, C)
        cdef double drift = self.merger.spread(&self.searched.problem, self.solver.iterate.sums, problem,
                                               self.unmerged_sums)
        cdef Claim claim = self.solver.certificate.claim
        claim.intercept_error += drift * self.solver.gram.centre_length  # b holds w's product with the centre
        figures.mean_fit += (mean_sum(self.unmerged_sums, problem.n_points)
                             - mean_sum(self.solver.iterate.sums, self.searched.problem.n_points))
        if figures.status == OPTIMAL:
            if is_optimal(problem, self.unmerged_sums, self.solver.gram, claim):
                return
        elif not (figures.status == STALLED and drift * self.solver.gram.centre_length > claim.tol):
            return
        for point in range(problem.n_points):
            set_sum(self.solver.iterate.sums, point, sum_at(self.unmerged_sums, point))
        self.known = False
        self.solver.solve(problem, True, figures)
        figures.steps += steps
