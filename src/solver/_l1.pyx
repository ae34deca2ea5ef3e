"""Minimises ||w||_1 + sum of cost * max(0, 1 - y * x.w)^2, for many sets of signs y. Nothing here is certified.

Each round takes a proximal Newton step on a working set of columns: the nonzero weights, and the best violators.
The step's model leaves out the rows that are clear of the margin, so it is a small lasso; see _lasso.pyx.
"""

import numpy as np

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from fastsmo._engine._lasso cimport Lasso, l1_violation
from fastsmo._engine._problem cimport MAX_ITER, MAX_TIME, STALLED, Status
from fastsmo._engine._rows cimport view_matrix
from fastsmo._engine._runtime cimport Arena, Team, count_up, now
from fastsmo._engine._simd cimport Index, Matrix, simd

cdef double GOAL = 0.4           # of tol, for each weight: the violation is the sum of the worst on either side
cdef double STEP_GOAL = 0.1      # a step solves its model to this share of the violation, in each column's own units
cdef double RESCAN = 0.2         # every column is looked at again once the violation has fallen to this share
cdef Index LEAST_NEW_COLUMNS = 32
# C rises to its value by this factor at a time, each time that the violation is this small. Starting at a large C
# would take in far too many columns, and drop and regain the rows a few at a time.
cdef double C_GROWTH = 4, ROUGH_GOAL = 0.5
cdef Index IDLE_ROUNDS = 8       # in a row, that gain no more than rounding could
cdef Index SLOW_ROUNDS = 200     # that do not halve the violation
cdef double FAR_START = 100      # a start with a violation this large is slower than none
cdef double SUFFICIENT = 0.1     # of the gain that its slope promises: a whole step that gains this is taken
cdef int BISECTIONS = 60


@cython.final
cdef class Newton:
    """Holds the memory for one problem after another."""

    cdef Team team
    cdef Arena arena
    cdef Lasso lasso
    cdef const Matrix *columns
    cdef const double *lengths  # by column
    cdef Index n_rows, n_columns
    cdef double *w              # by column, as is the next
    cdef double *scores
    cdef Index *chosen          # the working set
    cdef Index n_chosen
    cdef const double *reach    # by row, as are the rest: its sign times its cost
    cdef double *outputs
    cdef double *beta           # minus the loss's derivative
    cdef double *change         # in the outputs, along the step
    cdef double share           # of C, so far
    cdef double noise           # the rounding error of the gradient, for a column of length 1
    cdef double steepest        # the largest violation, for a column of length 1
    cdef Index rounds

    def __init__(self, Batch batch):
        self.team = batch.team
        self.columns = &batch.columns
        self.lengths = &batch.lengths[0]
        self.n_rows = batch.reach.shape[1]
        self.n_columns = batch.w.shape[1]
        arena = self.arena = Arena()
        self.scores = arena.doubles(self.n_columns)
        self.chosen = arena.indices(self.n_columns)
        self.outputs = arena.doubles(self.n_rows)
        self.beta = arena.doubles(self.n_rows)
        self.change = arena.doubles(self.n_rows)
        self.lasso = Lasso(self.n_rows, self.n_columns, self.team)

    cdef Status solve(self, double tol, Index most_rounds, double deadline) noexcept nogil:
        """Improve w. Returns why it stopped, which is STALLED if it can do no better or need not."""
        cdef bint warm = self.refresh() > 0
        cdef Status status = STALLED
        self.share = 1
        self.rounds = 0
        cdef double violation = self.scan()
        if warm and not violation < FAR_START:
            memset(self.w, 0, self.n_columns * sizeof(double))
            warm = self.refresh() > 0
            violation = self.scan()
        if not warm and C_GROWTH < violation < INFINITY:
            self.share = 1 / (violation + 1)  # the largest at which w = 0 is optimal
        while self.share * C_GROWTH < 1 and status == STALLED:
            self.share *= C_GROWTH
            status = self.converge(self.scan(), ROUGH_GOAL, most_rounds, deadline)
        if status != STALLED:
            return status
        if self.share < 1:
            self.share = 1
            violation = self.scan()
        return self.converge(violation, GOAL * tol, most_rounds, deadline)

    cdef Status converge(self, double violation, double goal, Index most_rounds, double deadline) noexcept nogil:
        """At the present share of C, from a scan that found this violation."""
        cdef double scanned, lowest = violation
        cdef Index idle = 0, last_round = self.rounds + SLOW_ROUNDS
        while violation > goal and idle < IDLE_ROUNDS and self.rounds < last_round:
            scanned = violation
            self.team.report(violation)
            while violation > max(RESCAN * scanned, goal) and idle < IDLE_ROUNDS and self.rounds < last_round:
                if self.rounds >= most_rounds:
                    return MAX_ITER
                if self.team.halted() or now() >= deadline:
                    return MAX_TIME
                idle = 0 if self.step(violation, goal / 2, deadline) else idle + 1
                self.rounds += 1
                self.differentiate()
                violation = self.chosen_violation()
            self.refresh()
            violation = self.scan()
            if violation < lowest / 2:
                lowest = violation
                last_round = self.rounds + SLOW_ROUNDS
        return STALLED

    cdef Index refresh(self) noexcept nogil:
        """Compute the outputs from w, and make its nonzero weights the working set. Returns their number."""
        cdef Index column
        memset(self.outputs, 0, self.n_rows * sizeof(double))
        self.n_chosen = 0
        for column in range(self.n_columns):
            if self.w[column] != 0:
                simd().add_row(self.columns, column, self.w[column], self.outputs)
                self.chosen[self.n_chosen] = column
                self.n_chosen += 1
        return self.n_chosen

    cdef inline double shortfall(self, Index row) noexcept nogil:
        return 1 - self.outputs[row] if self.reach[row] > 0 else 1 + self.outputs[row]

    cdef void differentiate(self) noexcept nogil:
        cdef double squares = 0, size = 1
        cdef Index k
        for k in range(self.n_rows):
            self.beta[k] = 2 * self.share * self.reach[k] * max(self.shortfall(k), 0)
            squares += self.reach[k] * self.reach[k] * (self.beta[k] != 0)
        for k in range(self.n_chosen):
            size += fabs(self.w[self.chosen[k]]) * self.lengths[self.chosen[k]] / sqrt(self.n_rows)
        self.noise = 2 * DBL_EPSILON * self.share * sqrt(squares) * size
        self.steepest = 0

    cdef inline double violation_of(self, Index column) noexcept nogil:
        """Beyond what rounding can explain. It raises `steepest`."""
        cdef double slope = simd().row_dot(self.columns, column, self.beta)
        cdef double violation = l1_violation(self.w[column], slope) - self.noise * self.lengths[column]
        if violation > self.steepest * self.lengths[column] and self.lengths[column] > 0:
            self.steepest = violation / self.lengths[column]
        return violation

    cdef double chosen_violation(self) noexcept nogil:
        cdef double worst = 0
        cdef Index k
        for k in range(self.n_chosen):
            worst = max(worst, self.violation_of(self.chosen[k]))
        return worst

    cdef double scan(self) noexcept nogil:
        """Choose the working set from all the columns, and return the largest violation."""
        cdef double violation, worst = 0, largest = 0
        cdef Index k, column, n_nonzero = 0, count = 0
        self.differentiate()
        for column in range(self.n_columns):
            if column % 1024 == 0 and self.team.halted():
                break
            if self.w[column] == 0 and self.lengths[column] == 0:
                continue
            violation = self.violation_of(column)
            worst = max(worst, violation)
            if self.w[column] != 0:
                self.scores[count] = INFINITY
                n_nonzero += 1
            elif violation > 0:
                self.scores[count] = violation / self.lengths[column]
                largest = max(largest, self.scores[count])
            else:
                continue
            self.chosen[count] = column
            count += 1
        cdef double least = cutoff(self.scores, count, n_nonzero + max(n_nonzero, LEAST_NEW_COLUMNS), largest)
        self.n_chosen = 0
        for k in range(count):
            if self.scores[k] >= least:
                self.chosen[self.n_chosen] = self.chosen[k]
                self.n_chosen += 1
        return worst

    cdef bint step(self, double violation, double goal, double deadline) noexcept nogil:
        """Returns whether it gained more than rounding could."""
        cdef const double *moved = self.lasso.w
        cdef double length = 1, scale = 0, gain, size
        cdef Index k, column
        self.lasso.clear_rows()
        for k in range(self.n_rows):
            if self.beta[k] != 0:
                self.lasso.add_row(k, 2 * self.share * fabs(self.reach[k]), self.beta[k])
        if not self.lasso.load(self.columns, self.chosen, self.n_chosen, self.w):
            return False
        for k in range(self.n_chosen):
            size = self.lengths[self.chosen[k]]
            self.lasso.slack[k] = max(self.noise * size / 2, STEP_GOAL * min(self.steepest * size, violation))
        self.lasso.solve(goal, deadline)

        memset(self.change, 0, self.n_rows * sizeof(double))
        for k in range(self.n_chosen):
            column = self.chosen[k]
            if moved[k] != self.w[column]:
                simd().add_row(self.columns, column, moved[k] - self.w[column], self.change)
                scale += fabs(moved[k] - self.w[column]) * self.lengths[column]
        gain = self.gain(1)
        if not gain > -SUFFICIENT * self.slope(0):
            length = self.best_length()
            gain = self.gain(length)
        if not gain > 0:
            return False
        for k in range(self.n_chosen):
            column = self.chosen[k]
            self.w[column] = moved[k] if length == 1 else self.w[column] + length * (moved[k] - self.w[column])
        for k in range(self.n_rows):
            self.outputs[k] += length * self.change[k]
        return gain > self.noise * length * scale

    cdef double gain(self, double length) noexcept nogil:
        """The fall in the objective, summed from differences so that it keeps its digits."""
        cdef double before, after, fall, start, total = 0
        cdef Index k
        for k in range(self.n_rows):
            before = self.shortfall(k)
            fall = length * self.change[k] if self.reach[k] > 0 else -length * self.change[k]
            after = before - fall
            if before > 0 and after > 0:
                total += fabs(self.reach[k]) * fall * (before + after)
            elif before > 0 or after > 0:
                total += fabs(self.reach[k]) * (before * before if before > 0 else -after * after)
        total *= self.share
        for k in range(self.n_chosen):
            start = self.w[self.chosen[k]]
            total += fabs(start) - fabs(start + length * (self.lasso.w[k] - start))
        return total

    cdef double slope(self, double length) noexcept nogil:
        """Of the objective along the step. At 0, the penalty's mean slope over the whole step stands for its own."""
        cdef double fall, start, move, total = 0
        cdef Index k
        for k in range(self.n_rows):
            fall = self.change[k] if self.reach[k] > 0 else -self.change[k]
            total -= fabs(self.reach[k]) * fall * max(self.shortfall(k) - length * fall, 0)
        total *= 2 * self.share
        for k in range(self.n_chosen):
            start = self.w[self.chosen[k]]
            move = self.lasso.w[k] - start
            if length == 0:
                total += fabs(self.lasso.w[k]) - fabs(start)
            else:
                total += move if start + length * move > 0 else -move
        return total

    cdef double best_length(self) noexcept nogil:
        """Just past the least objective, so that the rows which end the step are in the next one's model."""
        cdef double low = 0, high = 1, middle
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            if self.slope(middle) < 0:
                low = middle
            else:
                high = middle
            if high - low < high / 32 and self.gain(high) > 0:
                break
        return high


cdef double cutoff(const double *scores, Index count, Index wanted, double largest) noexcept nogil:
    """A score that about so many of these reach, and never fewer."""
    cdef double low = 0, high = largest, middle
    cdef Index k, reaching = count
    for _ in range(BISECTIONS):
        if reaching <= wanted + wanted // 8:
            break
        middle = (low + high) / 2
        reaching = 0
        for k in range(count):
            reaching += scores[k] >= middle
        if reaching >= wanted:
            low = middle
        else:
            high = middle
            reaching = count
    return low


cdef class Batch:
    cdef Team team
    cdef Matrix columns
    cdef const double[::1] lengths
    cdef const double[:, ::1] reach
    cdef double[:, ::1] w
    cdef Index[:, ::1] endings
    cdef double tol, deadline
    cdef Index most_rounds, taken
    cdef void **solvers


cdef void solve_problems(void *context, Index solver) noexcept nogil:
    cdef void *newton = (<Batch>context).solvers[solver]
    cdef Index k = count_up(&(<Batch>context).taken)
    while k < (<Batch>context).w.shape[0] and not (<Batch>context).team.failed():
        (<Newton>newton).w = &(<Batch>context).w[k, 0]
        (<Newton>newton).reach = &(<Batch>context).reach[k, 0]
        (<Batch>context).endings[k, 0] = (<Newton>newton).solve(
            (<Batch>context).tol, (<Batch>context).most_rounds, (<Batch>context).deadline)
        (<Batch>context).endings[k, 1] = (<Newton>newton).rounds
        count_up(&(<Batch>context).team.finished)
        k = count_up(&(<Batch>context).taken)


def minimise_l1(columns, const double[::1] lengths, const double[:, ::1] reach, double[:, ::1] w, settings, Team team):
    """Improve w[problem, column] in place. Returns [problem, 2]: the status if it is not optimal, and the rounds.

    Args:
        columns: X transposed, as a C-ordered array or a CSR matrix.
        lengths: Each column's.
        reach: [problem, row]: its sign times its cost.
    """
    cdef Batch batch = Batch()
    cdef Arena arena = Arena()
    cdef Index k, n_solvers = min(w.shape[0], team.threads)
    _alive = view_matrix(columns, &batch.columns)
    batch.team = team
    batch.lengths = lengths
    batch.reach = reach
    batch.w = w
    batch.tol = settings.tol
    batch.deadline = settings.deadline
    batch.most_rounds = settings.max_rounds
    batch.endings = np.zeros((w.shape[0], 2), np.intp)
    solvers = [Newton(batch) for _ in range(n_solvers)]
    batch.solvers = <void **>arena.take(n_solvers, sizeof(void *))
    for k in range(n_solvers):
        batch.solvers[k] = <void *>solvers[k]
    with nogil:
        team.spread(solve_problems, <void *>batch, n_solvers)
    team.finish()
    return batch.endings.base
