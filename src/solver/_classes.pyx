"""A starting point for many classes against the rest: _descent.pyx's method in float32, with a class in each lane.

One pass over a row then serves up to 16 classes. Each is finished alone, so nothing here affects what is certified.
"""

import numpy as np

from libc.math cimport INFINITY, ceil
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from fastsmo._engine._descent cimport shuffle
from fastsmo._engine._linear cimport LinearGram
from fastsmo._engine._policy cimport policy
from fastsmo._engine._runtime cimport Team, now
from fastsmo._engine._simd cimport MOST_LANES, Classes, Index, simd, parts_of

cdef Index POINTS_BETWEEN_POLLS = 2048


cdef class Start:
    cdef LinearGram gram
    cdef Team team
    cdef Classes shared
    cdef const double[::1] class_costs
    cdef double[:, ::1] beta
    cdef double[::1] passes  # by group of classes
    cdef double C, goal, most_passes, deadline

    cdef void run(self, Index group) noexcept nogil:
        cdef Index k, point, lanes = simd().float32.lanes, n_points = self.beta.shape[1]
        cdef Index first = self.beta.shape[0] * group // self.passes.shape[0]
        cdef Index count = self.beta.shape[0] * (group + 1) // self.passes.shape[0] - first
        cdef Classes classes = self.shared
        cdef char *memory = <char *>calloc((self.gram.matrix.width + n_points + 1) * lanes, sizeof(float))
        cdef Index *order = <Index *>calloc(n_points, sizeof(Index))
        if memory and order:
            classes.w = <float *>(memory + (-<Index>memory & (lanes * sizeof(float) - 1)))
            classes.alpha = classes.w + self.gram.matrix.width * lanes
            classes.first = self.shared.first + first
            for k in range(count):
                classes.own_costs[k] = self.C * self.class_costs[first + k]
                classes.rest_costs[k] = self.C
            self.passes[group] = self.descend(&classes, order)
            for point in range(n_points):
                for k in range(count):
                    self.beta[first + k, point] = classes.alpha[point * lanes + k] * (
                        1 if classes.labels[point] == classes.first + k else -1)
        else:
            self.team.fail_for_memory()
        free(memory)
        free(order)

    cdef double descend(self, Classes *classes, Index *order) noexcept nogil:
        """Sweep until every class meets the goal, or the gains become slow. Returns the passes over X."""
        cdef Index k, first, kept, n_points = self.beta.shape[1], n_active = n_points, idle = 0
        cdef double violation = INFINITY, whole_violation = 0, lowest = INFINITY, passes = 0
        cdef uint64_t random = 1
        for k in range(n_points):
            order[k] = k
        while passes + 1 <= self.most_passes and idle < policy.idle_sweeps:
            shuffle(order, n_active, &random)
            classes.clearance = violation / 2
            first = 0
            kept = 0
            memset(classes.rising, 0, sizeof(classes.rising))
            memset(classes.falling, 0, sizeof(classes.falling))
            while first < n_active:
                if self.team.halted() or now() >= self.deadline:
                    return passes
                kept = simd().sweep_classes(self.gram.matrix, classes, order, first,
                                            min(first + POINTS_BETWEEN_POLLS, n_active), kept)
                first += POINTS_BETWEEN_POLLS
            violation = 0
            passes = passes + <double>n_active / n_points
            for k in range(MOST_LANES):
                violation = max(violation, classes.rising[k] + classes.falling[k])
            idle += 1
            if violation < lowest / 2:
                idle = 0
                lowest = violation
            if n_active == n_points:
                whole_violation = violation
                if violation <= self.goal:
                    break
            n_active = kept if violation > max(self.goal, policy.recheck_share * whole_violation) else n_points
        return passes


cdef void run_group(void *context, Index group) noexcept nogil:
    (<Start>context).run(group)


def start_classes(LinearGram gram, const Index[::1] rows, const Index[::1] labels, const double[::1] weights,
                  Index first_class, class_costs, double C, bint squared, settings, Team team):
    """beta[class, point] for the classes that have these costs, and the passes over X that it took."""
    cdef Start start = Start()
    start.gram = gram
    start.team = team
    start.class_costs = class_costs
    start.C = C
    start.goal = policy.descent_goal * settings.tol
    start.most_passes = settings.max_rounds // 2
    start.deadline = settings.deadline
    start.beta = np.zeros((len(class_costs), rows.shape[0]))
    start.passes = np.zeros(parts_of(len(class_costs), simd().float32.lanes))
    start.shared.rows = &rows[0]
    start.shared.labels = &labels[0]
    start.shared.weights = &weights[0]
    start.shared.first = first_class
    start.shared.constant = gram.kernel.coef0
    start.shared.squared = squared
    start.shared.relaxation = policy.over_relaxation
    with nogil:
        team.spread(run_group, <void *>start, start.passes.shape[0])
    team.finish()
    return np.nan_to_num(start.beta, copy=False, posinf=0, neginf=0), <Index>ceil(np.max(start.passes))
