"""Minimises ||w||_1 + ||residuals||^2 / 2, where the residuals fall by A times the change in w.

Coordinate descent finds which weights are zero, and the signs of the rest. With those fixed the problem is a
quadratic, and conjugate gradients cross the narrow valleys that correlated columns make. If they are slow, they get a
Cholesky factor as their preconditioner, and so become Newton's method.
"""

cimport cython
from libc.math cimport INFINITY, copysign, hypot, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memmove, memset

from fastsmo._engine._runtime cimport now
from fastsmo._engine._simd cimport LAYOUT_DENSE, LAYOUT_SPARSE, simd, value_at

cdef int SWEEPS = 3          # of coordinate descent, between runs of conjugate gradients
cdef int MOST_CYCLES = 20    # of both; the caller's next step goes on from there
cdef Index EXTRA_STEPS = 20  # of conjugate gradients, beyond the number of weights
cdef Index MOST_FACTORED = 1024
cdef double DAMPING = 1e-14  # of the diagonal: a singular face then gives a long step, which some weight's zero ends


@cython.final
cdef class Lasso:
    """A is some rows and columns of a matrix of this size."""

    def __init__(self, Index n_rows, Index n_columns, Team team):
        self.team = team
        self.all_rows = n_rows
        arena = self.arena = Arena()
        self.places = arena.indices(n_rows)
        self.rows = arena.indices(n_rows)
        self.scales = arena.doubles(n_rows)
        self.residuals = arena.doubles(n_rows)
        self.change = arena.doubles(n_rows)
        self.w = arena.doubles(n_columns)
        self.squares = arena.doubles(n_columns)
        self.slack = arena.doubles(n_columns)
        self.direction = arena.doubles(n_columns)
        self.slopes = arena.doubles(n_columns)
        self.scaled = arena.doubles(n_columns)
        self.face = arena.indices(n_columns)
        self.factor = arena.doubles(min(n_columns, MOST_FACTORED) * min(n_columns, MOST_FACTORED))

    def __dealloc__(self):
        free(self.memory)

    cdef void clear_rows(self) noexcept nogil:
        self.n_rows = 0
        memset(self.places, 0xFF, self.all_rows * sizeof(Index))

    cdef void add_row(self, Index row, double curvature, double slope) noexcept nogil:
        """With its loss's curvature and downhill slope."""
        self.places[row] = self.n_rows
        self.rows[self.n_rows] = row
        self.scales[self.n_rows] = sqrt(curvature)
        self.residuals[self.n_rows] = slope / self.scales[self.n_rows]
        self.n_rows += 1

    cdef bint reserve(self, Index entries) noexcept nogil:
        """Room for each entry's value and row, and each column's start."""
        cdef Index size = (entries + 1) * (sizeof(double) + sizeof(int32_t)) + (self.n_columns + 1) * sizeof(int64_t)
        if size > self.capacity:
            free(self.memory)
            self.memory = malloc(size + size // 4)
            self.capacity = size + size // 4 if self.memory else 0
        if not self.memory:
            self.team.fail_for_memory()
        return self.memory != NULL

    cdef bint load(self, const Matrix *columns, const Index *chosen, Index count, const double *w) noexcept nogil:
        """Copy the rows that were added, from the chosen columns. False if there is no memory for that."""
        cdef Index j, k, entry, place, first, filled = 0, entries = 0
        for j in range(count):
            entries += columns.starts[chosen[j] + 1] - columns.starts[chosen[j]] if columns.starts else self.n_rows
        self.n_columns = count
        if not self.reserve(entries):
            return False
        cdef int64_t *starts = <int64_t *>self.memory
        cdef double *values = <double *>(starts + count + 1)
        cdef int32_t *rows = <int32_t *>(values + entries + 1)
        for j in range(count):
            first = starts[j] = filled
            if columns.starts:
                for entry in range(columns.starts[chosen[j]], columns.starts[chosen[j] + 1]):
                    place = self.places[columns.columns[entry]]
                    rows[filled] = <int32_t>place
                    values[filled] = value_at(columns, entry)
                    filled += place >= 0  # no branch to mispredict
            else:
                for k in range(self.n_rows):
                    values[first + k] = value_at(columns, chosen[j] * columns.stride + self.rows[k])
                filled += self.n_rows
            for k in range(first, filled):
                values[k] *= self.scales[rows[k] if columns.starts else k - first]
            self.squares[j] = simd().dot(values + first, values + first, filled - first)
            self.w[j] = w[chosen[j]]
        starts[count] = filled

        memset(&self.A, 0, sizeof(Matrix))
        self.A.layout = LAYOUT_SPARSE if columns.starts else LAYOUT_DENSE
        self.A.width = self.A.stride = self.n_rows
        self.A.doubles = values
        if columns.starts:
            self.A.starts = starts
            self.A.columns = rows
        return True

    cdef void solve(self, double goal, double deadline) noexcept nogil:
        self.spent = 0
        for _ in range(MOST_CYCLES):
            for _ in range(SWEEPS):
                if not self.sweep() > goal or self.team.halted() or now() >= deadline:
                    return
            self.list_face()
            if self.face_size <= MOST_FACTORED and self.spent > self.face_size / 2.0:  # it costs about that much
                self.factor_face()
            self.descend_face(goal, deadline)
            if not self.violation() > goal:  # another sweep would only unsettle a long column for a short one's sake
                return

    cdef double violation(self) noexcept nogil:
        cdef double worst = 0
        cdef Index j
        for j in range(self.n_columns):
            worst = max(worst, l1_violation(self.w[j], simd().row_dot(&self.A, j, self.residuals)) - self.slack[j])
        return worst

    cdef double sweep(self) noexcept nogil:
        """Returns the largest violation that it met."""
        cdef double slope, correlation, moved, worst = 0
        cdef Index j
        for j in range(self.n_columns):
            slope = simd().row_dot(&self.A, j, self.residuals)
            worst = max(worst, l1_violation(self.w[j], slope) - self.slack[j])
            correlation = self.w[j] * self.squares[j] + slope
            moved = 0
            if fabs(correlation) > 1 and self.squares[j] > 0:
                moved = self.w[j] + (slope - copysign(1, correlation)) / self.squares[j]
            if moved != self.w[j]:
                simd().add_row(&self.A, j, self.w[j] - moved, self.residuals)
                self.w[j] = moved
        return worst

    cdef void list_face(self) noexcept nogil:
        cdef Index j
        self.face_size = self.stride = 0
        for j in range(self.n_columns):
            if self.w[j] != 0 and self.squares[j] > 0:
                self.face[self.face_size] = j
                self.direction[self.face_size] = 0
                self.face_size += 1

    cdef void factor_face(self) noexcept nogil:
        cdef Index j, k, stride = self.face_size
        cdef double *row
        cdef double least
        for j in range(stride):
            if self.team.halted():
                return
            row = self.factor + j * stride
            least = DAMPING * stride * self.squares[self.face[j]]
            memset(self.change, 0, self.n_rows * sizeof(double))
            simd().add_row(&self.A, self.face[j], 1, self.change)
            for k in range(j):
                row[k] = simd().row_dot(&self.A, self.face[k], self.change)
                row[k] = (row[k] - simd().dot(row, self.factor + k * stride, k)) / self.factor[k * stride + k]
            row[j] = sqrt(max(self.squares[self.face[j]] - simd().dot(row, row, j), 0) + least)
        self.stride = stride

    cdef void leave_face(self, Index place) noexcept nogil:
        """The factor loses that row, and rotations of its columns make it triangular again."""
        cdef Index j, k, stride = self.stride
        cdef double cosine, sine, length, left
        cdef double *pair
        self.face_size -= 1
        memmove(self.face + place, self.face + place + 1, (self.face_size - place) * sizeof(Index))
        if not stride:
            return
        for j in range(place, self.face_size):
            memmove(self.factor + j * stride, self.factor + (j + 1) * stride, (j + 2) * sizeof(double))
        for j in range(place, self.face_size):
            pair = self.factor + j * stride + j
            length = hypot(pair[0], pair[1])
            cosine = pair[0] / length
            sine = pair[1] / length
            for k in range(j, self.face_size):
                pair = self.factor + k * stride + j
                left = pair[0]
                pair[0] = cosine * left + sine * pair[1]
                pair[1] = cosine * pair[1] - sine * left

    cdef void precondition(self) noexcept nogil:
        cdef Index j, k
        cdef const double *row
        if not self.stride:
            for j in range(self.face_size):
                self.scaled[j] = self.slopes[j] / self.squares[self.face[j]]
            return
        for j in range(self.face_size):
            row = self.factor + j * self.stride
            self.scaled[j] = (self.slopes[j] - simd().dot(row, self.scaled, j)) / row[j]
        for j in range(self.face_size - 1, -1, -1):
            row = self.factor + j * self.stride
            self.scaled[j] /= row[j]
            for k in range(j):
                self.scaled[k] -= row[k] * self.scaled[j]

    cdef void descend_face(self, double goal, double deadline) noexcept nogil:
        """Conjugate gradients on the nonzero weights. One that reaches zero leaves them."""
        cdef Index j, k, blocker
        cdef double size, worst, length, last_size = INFINITY
        for _ in range(self.face_size + EXTRA_STEPS):
            worst = 0
            for k in range(self.face_size):
                j = self.face[k]
                self.slopes[k] = simd().row_dot(&self.A, j, self.residuals) - copysign(1, self.w[j])
                worst = max(worst, fabs(self.slopes[k]) - self.slack[j])
            if not worst > goal / 2 or self.team.halted() or now() >= deadline:
                return
            self.precondition()
            self.spent += 1
            size = simd().dot(self.slopes, self.scaled, self.face_size)
            memset(self.change, 0, self.n_rows * sizeof(double))
            for k in range(self.face_size):
                self.direction[k] = self.scaled[k] + size / last_size * self.direction[k]
                simd().add_row(&self.A, self.face[k], self.direction[k], self.change)
            length = simd().dot(self.direction, self.slopes, self.face_size)
            length /= simd().dot(self.change, self.change, self.n_rows)
            blocker = -1
            last_size = size
            for k in range(self.face_size):
                j = self.face[k]
                if self.direction[k] * copysign(1, self.w[j]) < 0 and -self.w[j] / self.direction[k] <= length:
                    length = -self.w[j] / self.direction[k]
                    blocker = k
            if not 0 < length < INFINITY:
                return
            for k in range(self.face_size):
                self.w[self.face[k]] += length * self.direction[k]
            for k in range(self.n_rows):
                self.residuals[k] -= length * self.change[k]
            if blocker >= 0:
                self.w[self.face[blocker]] = 0
                self.leave_face(blocker)
                last_size = INFINITY
