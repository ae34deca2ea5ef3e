"""The variables of one round of splitting, and their rows of its factor."""

cimport cython

from fastsmo._engine._problem cimport n_variables, point_of


cdef void sift_down(Candidate *heap, Index count, Candidate sinking) noexcept nogil:
    """Replace the top of the heap."""
    cdef Index place = 0, child = 1
    while child < count:
        child += child + 1 < count and heap[child + 1].key > heap[child].key
        if not heap[child].key > sinking.key:
            break
        heap[place] = heap[child]
        place = child
        child = 2 * place + 1
    heap[place] = sinking


@cython.final
cdef class SplitSet:

    def __init__(self, Index capacity, Index most_variables):
        self.capacity = capacity
        self.arena = Arena()
        self.variables = self.arena.indices(capacity)
        self.row_of = self.arena.indices(capacity)
        self.points = self.arena.indices(capacity)
        self.ids = self.arena.indices(capacity)
        self.member_of = self.arena.indices(most_variables)
        self.heap = <Candidate *>self.arena.take(capacity, sizeof(Candidate))

    cdef void clear(self, const Problem *problem) noexcept nogil:
        cdef Index v
        self.count = self.n_rows = 0
        for v in range(n_variables(problem)):
            self.member_of[v] = -1

    cdef void add(self, const Problem *problem, Index variable) noexcept nogil:
        cdef Index point = point_of(problem, variable), partner = -1
        if problem.sides == 2:
            partner = self.member_of[point + problem.n_points if variable == point else point]
        if partner >= 0:
            self.row_of[self.count] = self.row_of[partner]
        else:
            self.row_of[self.count] = self.n_rows
            self.points[self.n_rows] = point
            self.ids[self.n_rows] = problem.rows[point]
            self.n_rows += 1
        self.variables[self.count] = variable
        self.member_of[variable] = self.count
        self.count += 1

    cdef void invite(self, Index room) noexcept nogil:
        """Get ready to admit this many more: those that are offered with the least keys."""
        self.room = min(room, self.capacity - self.count)
        self.n_candidates = 0

    cdef void offer(self, Index variable, double key) noexcept nogil:
        cdef Index place = self.n_candidates
        if place < self.room:
            while place and self.heap[(place - 1) // 2].key < key:
                self.heap[place] = self.heap[(place - 1) // 2]
                place = (place - 1) // 2
            self.heap[place] = Candidate(key, variable)
            self.n_candidates += 1
        elif place and key < self.heap[0].key:
            sift_down(self.heap, place, Candidate(key, variable))

    cdef void admit(self, const Problem *problem) noexcept nogil:
        """In the order of their keys."""
        cdef Candidate top
        cdef Index k
        for k in reversed(range(1, self.n_candidates)):
            top = self.heap[0]
            sift_down(self.heap, k, self.heap[k])
            self.heap[k] = top
        for k in range(self.n_candidates):
            self.add(problem, self.heap[k].variable)
