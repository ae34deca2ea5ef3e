"""The door to the solver: runs a batch of problems that share one Gram matrix."""

import numpy as np

from cpython.pyport cimport PY_SSIZE_T_MAX

from fastsmo._engine._gram cimport Gram
from fastsmo._engine._problem cimport Figures, Problem, measure
from fastsmo._engine._runtime cimport Arena, Team, count_up
from fastsmo._engine._simd cimport Index, round_up
from fastsmo._engine._solver cimport Rules, Solver
from fastsmo._engine._working_set cimport capacity_for

# The fields of _problem.Figures, in order.
FIGURES = np.dtype([
    ("level", float, 2), ("violation", float), ("outward", float), ("inward", float), ("outside", float),
    ("imbalance", float), ("mass", float), ("linear", float), ("quadratic", float), ("gap", float),
    ("status", float), ("steps", float), ("noise", float), ("curved_down", float), ("rounds", float),
    ("values", float, 2), ("seconds", float, 5),
])
STATUSES = ("optimal", "max_iter", "max_time", "stopped", "stalled", "unbounded")

cdef Index SPARE_BYTES = 40 << 20  # for working sets, beside cache_size
cdef Index BYTES_PER_POINT = 120
# Below this many kernel values in all, waking other threads costs more than it saves.
cdef double VALUES_FOR_THREADS = 1e5


cdef class Batch:
    """Views of a fastsmo._problems.Problems, with the arrays that receive its answers."""

    cdef const Index[::1] starts, rows
    cdef const double[::1] target, lower, upper
    cdef const double[:, ::1] totals
    cdef const unsigned char[::1] group
    cdef double[::1] beta, sums
    cdef double[:, ::1] figures
    cdef Index count, taken
    cdef int sides
    cdef Team team
    cdef void **solvers

    def __init__(self, problems, beta, sums):
        self.starts, self.rows, self.totals = problems.starts, problems.rows, problems.totals
        self.target, self.lower, self.upper = problems.target, problems.lower, problems.upper
        if self.totals.shape[1] == 2:
            self.group = problems.group
        self.beta, self.sums = beta, sums
        self.count, self.sides = self.totals.shape[0], self.target.shape[0] // self.rows.shape[0]
        self.figures = np.empty((self.count, sizeof(Figures) // sizeof(double)))

    cdef Problem problem(self, Index k) noexcept nogil:
        cdef Problem problem
        cdef Index first = self.starts[k], v = first * self.sides
        problem.n_points, problem.sides, problem.n_groups = self.starts[k + 1] - first, self.sides, self.totals.shape[1]
        problem.rows, problem.sums = &self.rows[first], &self.sums[first]
        problem.target, problem.lower, problem.upper = &self.target[v], &self.lower[v], &self.upper[v]
        problem.beta = &self.beta[v]
        problem.group = &self.group[v] if problem.n_groups == 2 else NULL
        problem.totals[0], problem.totals[1] = self.totals[k, 0], self.totals[k, 1] if problem.n_groups == 2 else 0
        return problem

    cdef object named_figures(self):
        return np.asarray(self.figures).view(FIGURES)[:, 0]


cdef void solve_task(void *context, Index solver) noexcept nogil:
    cdef Problem problem
    cdef Index k
    while not (<Batch>context).team.halted():
        k = count_up(&(<Batch>context).taken)
        if k >= (<Batch>context).count:
            break
        problem = (<Batch>context).problem(k)
        (<Solver>(<Batch>context).solvers[solver]).solve(&problem, <Figures *>&(<Batch>context).figures[k, 0])
        count_up(&(<Batch>context).team.finished)


def solve_batch(Gram gram, problems, settings, Team team):
    """Solve every problem. Returns beta, the sums K @ beta, and a row of FIGURES for each.

    Small problems go one to a thread; large ones go in turn, and share the threads. The arithmetic
    is the same either way: each problem's cache depends on cache_size alone.
    """
    beta = np.zeros(len(problems.target)) if problems.start is None else problems.start.copy()
    sums = np.empty(len(problems.rows)) if problems.sums is None else problems.sums.copy()
    cdef Batch batch = Batch(problems, beta, sums)
    batch.team = team

    cdef Index k, points = 0
    for k in range(batch.count):
        points = max(points, batch.starts[k + 1] - batch.starts[k])
    cdef double allowance = settings.cache_size * 2.0 ** 20
    cdef double whole = <double>points * round_up(points * sizeof(double), 64)
    cdef Index cache_bytes = <Index>min(allowance, whole) if gram.worth_caching else 0
    cdef Index each = cache_bytes + capacity_for(points * batch.sides) ** 2 * sizeof(double) + points * BYTES_PER_POINT

    cdef int threads = team.threads if <double>points * batch.rows.shape[0] > VALUES_FOR_THREADS else 1
    cdef int side_by_side = 1
    if batch.count >= 2 * threads and settings.callback is None:
        side_by_side = <int>min(<double>threads, (allowance + SPARE_BYTES) / each)
        if 2 * side_by_side <= threads:
            side_by_side = 1

    cdef Rules rules = Rules(settings.tol, min(settings.max_iter, PY_SSIZE_T_MAX // 2), settings.deadline,
                             settings.flat, settings.shrinking, settings.exact_sums)
    cdef Arena arena = Arena()
    cdef Solver solver
    solvers = []
    batch.solvers = <void **>arena.take(side_by_side, sizeof(void *))
    for k in range(side_by_side):
        solver = Solver(gram, team, threads if side_by_side == 1 else 1, points, batch.sides, cache_bytes,
                        problems.sums is not None, settings.callback)
        solver.rules, batch.solvers[k] = rules, <void *>solver
        solvers.append(solver)
    with nogil:
        team.spread(solve_task, <void *>batch, side_by_side)
    team.finish()
    return beta, sums, batch.named_figures()


def measure_batch(problems, beta, sums, const double[:, :] levels):
    """FIGURES, up to the gap, for any beta and its sums. A level that is NaN is found from F."""
    cdef Batch batch = Batch(problems, beta, sums)
    cdef Problem problem
    cdef Figures *figures
    cdef Index k, group
    batch.figures[:, :] = 0
    for k in range(batch.count):
        problem, figures = batch.problem(k), <Figures *>&batch.figures[k, 0]
        for group in range(problem.n_groups):
            figures.level[group] = levels[k, group]
        measure(&problem, figures)
    return batch.named_figures()
