"""The door to the solver: runs a batch of problems that share one Gram matrix."""

import numpy as np

from cpython.pyport cimport PY_SSIZE_T_MAX

from fastsmo._engine._certificate cimport Demands
from fastsmo._engine._gram cimport Gram
from fastsmo._engine._path cimport Path
from fastsmo._engine._problem cimport Figures, Problem
from fastsmo._engine._runtime cimport Arena, Team, count_up, start_of
from fastsmo._engine._simd cimport Index, round_up
from fastsmo._engine._solver cimport Solver, Work
from fastsmo._engine._starter cimport Limits, Sizes
from fastsmo._engine._workspace cimport Allowance

cdef Figures some_figures
cdef Work some_work
FIGURES = np.asarray(<Figures[:1]>&some_figures).dtype
WORK = np.asarray(<Work[:1]>&some_work).dtype
STATUSES = ("optimal", "max_iter", "max_time", "stopped", "stalled", "unbounded")  # as in _problem.Status

cdef double BYTES_PER_POINT = 350, BYTES_PER_THREAD = 10 << 20  # beside cache_size
# Below this many kernel values in all, waking other threads costs more than it saves.
cdef double VALUES_FOR_THREADS = 1e5


def count_solvers(Index problems, Index points, double cache_bytes, double allowance, int threads):
    """How many problems to solve side by side. Every other thread helps with their tiles and updates.

    A solver's cache depends on cache_size alone, so the arithmetic is the same for any count.
    """
    cdef double affordable = (allowance + threads * BYTES_PER_THREAD) // (cache_bytes + points * BYTES_PER_POINT)
    return max(1, <Index>min(<double>min(problems, threads), affordable))


cdef class Batch:
    """Views of a fastsmo._training.problems.Problems, with the arrays that receive its answers."""

    cdef const Index[::1] starts, rows, order
    cdef const double[::1] target, lower, upper, ridge, gammas
    cdef const double[:, ::1] totals, Cs, intercepts
    cdef const unsigned char[::1] group
    cdef double[:, ::1] beta
    cdef Figures *figures
    cdef Index count, taken
    cdef Sizes sizes
    cdef Team team
    cdef void **paths

    def __init__(self, problems, Team team):
        self.starts = problems.starts
        self.rows = problems.rows
        self.totals = problems.totals
        self.team = team
        self.target = problems.target
        self.lower = problems.lower
        self.upper = problems.upper
        self.ridge = problems.ridge
        self.group = problems.group
        self.gammas = problems.gammas
        self.intercepts = problems.intercepts
        # A larger gamma has more support vectors. With the long problems first, the threads finish together.
        self.order = None if problems.gammas is None else np.argsort(-problems.gammas, kind="stable")
        self.count = self.totals.shape[0]
        self.Cs = np.ones((self.count, 1)) if problems.Cs is None else problems.Cs
        beta = np.zeros((self.Cs.shape[1], self.target.shape[0]))
        if problems.start is not None:
            beta[0] = problems.start
        self.beta = beta
        self.sizes = Sizes(0, 0, self.target.shape[0] // self.rows.shape[0], self.totals.shape[1], problems.balanced)
        cdef Index k
        for k in range(self.count):
            self.sizes.points = max(self.sizes.points, self.starts[k + 1] - self.starts[k])

    cdef void solve(self, Path path, Index k) noexcept nogil:
        cdef Problem problem
        cdef Index first = self.starts[k], v = first * self.sizes.sides
        cdef int group
        problem.n_points = self.starts[k + 1] - first
        problem.rows = &self.rows[first]
        problem.sides = self.sizes.sides
        problem.n_groups = self.sizes.n_groups
        problem.balanced = self.sizes.balanced
        problem.target = &self.target[v]
        problem.lower = &self.lower[v]
        problem.upper = &self.upper[v]
        problem.ridge = NULL if self.ridge is None else &self.ridge[first]
        problem.group = NULL if self.group is None else &self.group[v]
        problem.beta = &self.beta[0, v]
        problem.totals[1] = 0
        for group in range(problem.n_groups):
            problem.totals[group] = self.totals[k, group]
            if self.intercepts is not None:
                path.solver.certificate.given_intercept[group] = self.intercepts[k, group]
        if self.gammas is not None:
            path.solver.gram.set_gamma(self.gammas[k])
        path.run(&problem, &self.Cs[k, 0], self.Cs.shape[1], problem.beta, self.beta.shape[1],
                 self.figures + k, self.count)


cdef void solve_problems(void *context, Index solver) noexcept nogil:
    cdef Index k
    while not (<Batch>context).team.failed():
        k = count_up(&(<Batch>context).taken)
        if k >= (<Batch>context).count:
            break
        if (<Batch>context).order is not None:
            k = (<Batch>context).order[k]
        (<Batch>context).solve(<Path>(<Batch>context).paths[solver], k)
        count_up(&(<Batch>context).team.finished)


def solve_batch(Gram gram, problems, settings, Team team):
    """Solve every problem at each of its Cs. Returns beta[step, variable], FIGURES[step, problem] and the WORK done."""
    cdef Batch batch = Batch(problems, team)
    figures = np.empty((batch.Cs.shape[1], batch.count), FIGURES)
    batch.figures = <Figures *>start_of(figures)

    cdef Index k, points = batch.sizes.points, n_solvers = 1
    cdef double allowance = gram.cache_share * settings.cache_size * 2.0 ** 20
    cdef Index factor_bytes = <Index>min(max(allowance - gram.kept_bytes, 0), 2.0 ** 50)
    if gram.worth_caching:
        batch.sizes.cache_bytes = <Index>min(allowance, <double>points * round_up(points, 16) * sizeof(double))
    cdef double values = (points + 100.0) * batch.beta.shape[0] * batch.beta.shape[1]
    if values > VALUES_FOR_THREADS and settings.callback is None and not gram.calls_python:
        allowance *= team.threads if settings.cache_each_thread else 1
        n_solvers = count_solvers(batch.count, points, batch.sizes.cache_bytes, allowance, team.threads)

    cdef Demands demands = Demands(settings.tol, problems.balance, problems.rounded_later, problems.intercept_above,
                                   problems.float64_support, problems.foreign)
    cdef Limits limits = Limits(min(settings.max_iter, PY_SSIZE_T_MAX // 2), min(settings.max_rounds, 2 ** 31 - 1),
                                settings.deadline, settings.last_call, problems.flat, settings.shrinking)
    cdef Arena arena = Arena()
    factors = Allowance(factor_bytes, factor_bytes * (n_solvers if settings.cache_each_thread else 1))
    solvers = [Solver(gram, team, batch.sizes, demands, limits, factors, settings.callback) for _ in range(n_solvers)]
    paths = [Path(solver, batch.sizes) for solver in solvers]
    batch.paths = <void **>arena.take(n_solvers, sizeof(void *))
    for k in range(n_solvers):
        batch.paths[k] = <void *>paths[k]
    with nogil:
        team.spread(solve_problems, <void *>batch, n_solvers)
    team.finish()

    work = np.empty(n_solvers, WORK)
    for k in range(n_solvers):
        (<Work *>start_of(work))[k] = (<Solver>solvers[k]).work
    return batch.beta.base, figures, work
