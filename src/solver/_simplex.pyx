"""Crammer and Singer's dual, a row at a time. Nothing here is certified.

A row has one variable for each class. They sum to zero, its own class's is at most its cost, and no other is positive.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, ceil
from libc.stdint cimport uint64_t

from fastsmo._engine._descent cimport shuffle
from fastsmo._engine._rows cimport view_matrix
from fastsmo._engine._runtime cimport Arena, Team, now
from fastsmo._engine._simd cimport Index, Matrix, simd, parts_of, prefetch_row, round_up, value_at

cdef enum:
    CLASSES_AT_A_TIME = 8

cdef Index ROWS_BETWEEN_POLLS = 256
cdef double OVER_RELAXATION = 1.4
cdef double LONGEST_STEP = 16     # times a row's cost, for each unit of violation: an empty row has no curvature
# A few rows hold most of the violation. Those under this share of it are left out until it falls to RECHECK_SHARE.
cdef double KEPT_SHARE = 0.1, RECHECK_SHARE = 0.3
cdef double SWEEP_OVERHEAD = 0.01  # in passes, so that sweeps of a few rows count too


cdef void project(double *beta, Index n_classes, Index label, double cost) noexcept nogil:
    """Move a row's variables to the nearest feasible ones (Michelot 1986)."""
    cdef double shift = INFINITY, total, bound
    cdef Index k, free, last_free = n_classes + 1, lowest = label
    while True:
        total = free = 0
        for k in range(n_classes):
            bound = cost if k == label else 0
            if beta[k] - shift < bound:
                total += beta[k]
                free += 1
            else:
                total += bound
        if not 0 < free < last_free:
            break
        shift = total / free
        last_free = free
    total = 0
    for k in range(n_classes):
        beta[k] = min(beta[k] - shift, cost if k == label else 0)
        if k != label:
            total -= beta[k]
            lowest = k if lowest == label or beta[k] < beta[lowest] else lowest
    # The shift may be far larger than what is left, so restore the sum.
    if beta[label] < cost and total <= cost:
        beta[label] = total
    else:
        beta[label] = cost
        beta[lowest] = -cost if beta[lowest] == -total else min(beta[lowest] + (total - cost), 0)


def project_rows(double[:, ::1] beta, const Index[::1] labels, const double[::1] costs):
    """Make beta[row, class] feasible, in place."""
    cdef Index row
    with nogil:
        for row in range(beta.shape[0]):
            project(&beta[row, 0], beta.shape[1], labels[row], costs[row])


@cython.final
cdef class BlockDescent:
    """Solves for one row's variables at a time (Keerthi et al. 2008)."""

    cdef Team team
    cdef Arena arena
    cdef Matrix X
    cdef const Index[::1] rows, labels
    cdef const double[::1] costs, steps
    cdef double[:, ::1] beta  # [row, class]
    cdef double[:, ::1] w     # [class, feature] for dense rows, and [feature, class] for sparse ones
    cdef double[::1] intercepts  # by class: the weight of the constant feature
    cdef double scaling
    cdef double *slopes       # by class, as is the next
    cdef double *moved
    cdef Index *order

    cdef double run(self, double goal, double most_passes, double patience, double deadline) noexcept nogil:
        """Returns the passes over X that it took."""
        cdef Index k, kept, n_rows = self.beta.shape[0], n_active = n_rows
        cdef double violation = INFINITY, whole_violation = 0, lowest = INFINITY, lowest_whole = INFINITY
        cdef double passes = 0, idle = 0
        cdef double least_kept, found
        cdef uint64_t random = 1
        for k in range(n_rows):
            self.order[k] = k
        while passes + 1 <= most_passes and idle < patience:
            shuffle(self.order, n_active, &random)
            least_kept = KEPT_SHARE * min(violation, 1)
            violation = kept = 0
            for k in range(n_active):
                if k % ROWS_BETWEEN_POLLS == 0 and (self.team.halted() or now() >= deadline):
                    return passes
                if k + 1 < n_active:
                    prefetch_row(&self.X, self.rows[self.order[k + 1]])
                found = self.update(self.order[k], goal)
                violation = max(violation, found)
                if found > least_kept:
                    self.order[k], self.order[kept] = self.order[kept], self.order[k]
                    kept += 1
            self.team.report(violation)
            passes += <double>n_active / n_rows
            idle += <double>n_active / n_rows + SWEEP_OVERHEAD
            if violation < lowest / 2:
                idle = 0
                lowest = violation
            if n_active == n_rows:
                if not violation > goal:
                    break
                whole_violation = violation
                if violation < lowest_whole / 2:
                    idle = 0
                    lowest = violation
                    lowest_whole = violation
            n_active = kept if violation > max(goal, RECHECK_SHARE * whole_violation) else n_rows
        return passes

    cdef double update(self, Index point, double goal) noexcept nogil:
        """Returns the row's violation."""
        cdef Index k, row = self.rows[point], label = self.labels[point], n_classes = self.beta.shape[1]
        cdef double *beta = &self.beta[point, 0]
        cdef double cost = self.costs[point], rising = -INFINITY, falling = INFINITY, change
        self.find_outputs(row)
        for k in range(n_classes):
            self.slopes[k] = (k == label) - self.slopes[k] - self.scaling * self.intercepts[k]
            falling = min(falling, self.slopes[k])
            if beta[k] < (cost if k == label else 0):
                rising = max(rising, self.slopes[k])
        cdef double violation = rising - falling
        if not violation > goal / 4:
            return violation
        for k in range(n_classes):
            self.moved[k] = beta[k] + self.steps[point] * (self.slopes[k] - rising)
        project(self.moved, n_classes, label, cost)
        for k in range(n_classes):
            change = self.moved[k] - beta[k]
            if change != 0:
                self.add_row(row, k, change)
                beta[k] = self.moved[k]
        return violation

    cdef inline void find_outputs(self, Index row) noexcept nogil:
        """Into `slopes`. Sparse rows serve a few classes at a time, whose sums then stay in registers."""
        cdef Index j, k, group, entry, n_classes = self.beta.shape[1]
        cdef double[CLASSES_AT_A_TIME] sums
        cdef const double *weights
        cdef double value
        if not self.X.starts:
            for k in range(n_classes):
                self.slopes[k] = simd().row_dot(&self.X, row, &self.w[k, 0])
            return
        for group in range(parts_of(n_classes, CLASSES_AT_A_TIME)):
            k = group * CLASSES_AT_A_TIME
            for j in range(CLASSES_AT_A_TIME):
                sums[j] = 0
            for entry in range(self.X.starts[row], self.X.starts[row + 1]):
                value = value_at(&self.X, entry)
                weights = &self.w[self.X.columns[entry], k]
                for j in range(CLASSES_AT_A_TIME):
                    sums[j] += value * weights[j]
            for j in range(CLASSES_AT_A_TIME):
                self.slopes[k + j] = sums[j]

    cdef inline void add_row(self, Index row, Index k, double weight) noexcept nogil:
        cdef Index entry
        self.intercepts[k] += weight * self.scaling
        if not self.X.starts:
            simd().add_row(&self.X, row, weight, &self.w[k, 0])
            return
        for entry in range(self.X.starts[row], self.X.starts[row + 1]):
            self.w[self.X.columns[entry], k] += weight * value_at(&self.X, entry)


def descend_rows(X, const Index[::1] rows, const Index[::1] labels, costs, norms, double scaling, double[:, ::1] beta,
                 w, double goal, double most_passes, double patience, double deadline, Team team):
    """Improve beta[row, class] and its w[class, feature] in place. Returns the passes over X that it took.

    `norms` are the rows' squared lengths, and w's last feature has the value `scaling` in every row. It gives up after
    `patience` passes that do not halve the violation.
    """
    cdef BlockDescent descent = BlockDescent()
    cdef double passes
    _alive = view_matrix(X, &descent.X)
    descent.team = team
    descent.rows = rows
    descent.labels = labels
    descent.costs = costs
    with np.errstate(divide="ignore", over="ignore"):
        descent.steps = np.minimum(OVER_RELAXATION / (norms + scaling * scaling), LONGEST_STEP * costs)
    cdef Index n_classes = beta.shape[1], padded = round_up(n_classes, CLASSES_AT_A_TIME)
    held = np.zeros((X.shape[1], padded)) if descent.X.starts else np.empty((n_classes, X.shape[1]))
    by_class = held[:, :n_classes].T if descent.X.starts else held
    by_class[:] = w[:, :X.shape[1]]
    descent.beta = beta
    descent.w = held
    descent.scaling = scaling
    descent.intercepts = w[:, X.shape[1]].copy()
    arena = descent.arena = Arena()
    descent.slopes = arena.doubles(padded)
    descent.moved = arena.doubles(padded)
    descent.order = arena.indices(beta.shape[0])
    with nogil:
        passes = descent.run(goal, most_passes, patience, deadline)
    team.finish()
    w[:, :X.shape[1]] = by_class
    w[:, X.shape[1]] = descent.intercepts
    return <Index>ceil(passes)
