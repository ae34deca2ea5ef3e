"""One pass over the active variables, for the violation and for the violators to work on next.

The variables are dealt into buckets like cards, which needs no sort. In each direction, a bucket
offers its first violator that is bad enough, or else its worst.
"""

from libc.math cimport INFINITY

from fastsmo._engine._iterate cimport CAN_FALL, CAN_RISE
from fastsmo._engine._problem cimport Problem, group_of

# For a varied choice, a violator this far from the middle toward the worst is as good as any. The
# very worst lie close together, so moving a few of them satisfies the rest, and a round achieves little.
cdef double BAD_ENOUGH = 0.05
cdef Index ROTATION = 7919  # a prime, to start each pass somewhere new
cdef Index VARIABLES_PER_THREAD = 4096

cdef double[2] HIDDEN = [INFINITY, 0]  # by whether a variable can move


cdef inline void consider(Candidate candidate, double enough, Candidate *best) noexcept nogil:
    if (candidate.score > best.score) & (best.score < enough):
        best[0] = candidate


cdef void scan_task(void *context, Index part) noexcept nogil:
    (<Survey>context).scan(part)


cdef class Survey:

    def __init__(self, Iterate iterate, int threads):
        self.iterate, self.threads, self.arena = iterate, threads, Arena()
        self.findings = <Findings *>self.arena.take(threads, sizeof(Findings))

    cdef double run(self, Index n_candidates, bint varied, Index seed) noexcept nogil:
        """Return m - M. `varied` needs an earlier survey of the same problem, to say what is bad enough."""
        cdef Index part, lane, k, n_lanes = 2 * self.iterate.problem.n_groups
        cdef Findings *found = self.findings
        cdef double slack
        cdef int group
        self.n_buckets = n_candidates // n_lanes - 1  # one place in each lane is for its worst
        self.rotation = seed * ROTATION % self.iterate.n_active
        for group in range(2):
            self.enough[2 * group] = self.enough[2 * group + 1] = INFINITY
            if varied and self.m[group] > self.M[group]:
                slack = (1 - BAD_ENOUGH) * (self.m[group] - self.M[group]) / 2
                self.enough[2 * group], self.enough[2 * group + 1] = self.m[group] - slack, -self.M[group] - slack

        # Merging the parts in order gives what a single pass would, however many there are.
        self.n_parts = min(self.threads, self.iterate.n_active * self.iterate.problem.sides // VARIABLES_PER_THREAD + 1)
        self.iterate.gram.team.spread(scan_task, <void *>self, self.n_parts)
        if self.iterate.gram.team.halted():
            return 0
        for part in range(1, self.n_parts):
            for lane in range(n_lanes):
                consider(found[part].worst[lane], INFINITY, found.worst + lane)
                for k in range(lane * self.n_buckets, (lane + 1) * self.n_buckets):
                    consider(found[part].offers[k], self.enough[lane], found.offers + k)

        for group in range(2):
            self.m[group], self.M[group] = found.worst[2 * group].score, -found.worst[2 * group + 1].score
        return max(self.m[0] - self.M[0], self.m[1] - self.M[1])

    cdef void scan(self, Index part) noexcept nogil:
        # Local copies, which the compiler can keep in registers across the stores below.
        cdef Problem problem = self.iterate.problem
        cdef const Index *active = self.iterate.active
        cdef const unsigned char *freedom = self.iterate.freedom
        cdef Index n_active = self.iterate.n_active, buckets = self.n_buckets
        cdef double[4] enough = self.enough

        cdef Index k, v, point, lane
        cdef Index first = n_active * part // self.n_parts, last = n_active * (part + 1) // self.n_parts
        cdef Index bucket = first % buckets
        cdef Findings *found = self.findings + part
        cdef Candidate rise, fall
        cdef double F
        cdef int side
        for lane in range(4):
            found.worst[lane] = Candidate(-INFINITY, -1)
        for k in range(2 * problem.n_groups * buckets):
            found.offers[k] = Candidate(-INFINITY, -1)
        for k in range(self.rotation + first, self.rotation + last):
            point = active[k if k < n_active else k - n_active]
            for side in range(problem.sides):
                v = side * problem.n_points + point
                F, lane = problem.target[v] - problem.sums[point], 2 * group_of(&problem, v)
                rise = Candidate(F - HIDDEN[freedom[v] & CAN_RISE], v)
                fall = Candidate(-F - HIDDEN[freedom[v] // CAN_FALL], v)
                consider(rise, INFINITY, found.worst + lane)
                consider(fall, INFINITY, found.worst + lane + 1)
                consider(rise, enough[lane], found.offers + lane * buckets + bucket)
                consider(fall, enough[lane + 1], found.offers + (lane + 1) * buckets + bucket)
            bucket = bucket + 1 if bucket + 1 < buckets else 0
