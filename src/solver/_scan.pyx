"""One pass over the active points, for the violation and for the violators to work on next.

The points are dealt into buckets like cards, which needs no sort. In each direction, a bucket
offers its first violator that is bad enough, or else its worst.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from fastsmo._engine._policy cimport policy
from fastsmo._engine._simd cimport simd, parts_of

cdef Index ROTATION = 7919  # a prime, to start each pass somewhere new
cdef Index POINTS_PER_PART = 8192


cdef inline Leaders from_bucket(Leaders leaders, Index bucket) noexcept nogil:
    return Leaders(leaders.scores + bucket, leaders.places + bucket)


cdef inline void merge(Leaders leaders, Index bucket, Index later, double enough) noexcept nogil:
    if (leaders.scores[later] > leaders.scores[bucket]) & (leaders.scores[bucket] < enough):
        leaders.scores[bucket] = leaders.scores[later]
        leaders.places[bucket] = leaders.places[later]


cdef void scan_part(void *context, Index part) noexcept nogil:
    (<Scan>context).run_part(part)


cdef class Scan:

    def __init__(self, Iterate iterate, Index most_points):
        self.iterate = iterate
        self.arena = Arena()
        self.most_parts = min(iterate.gram.team.threads, parts_of(most_points, POINTS_PER_PART))
        cdef Index room = self.most_parts * MOST_CANDIDATES
        self.worst = Leaders(self.arena.doubles(room), <int64_t *>self.arena.take(room, sizeof(int64_t)))
        self.offers = Leaders(self.arena.doubles(room), <int64_t *>self.arena.take(room, sizeof(int64_t)))

    cdef double run(self, Index n_candidates, bint varied, Index seed) noexcept nogil:
        """Return m - M. `varied` needs an earlier scan of the same problem, to say what is bad enough."""
        cdef Index part, lane, bucket, best, n_lanes = 2 * self.iterate.problem.n_groups
        cdef double[4] tops = [-INFINITY, -INFINITY, -INFINITY, -INFINITY]
        cdef double slack, bad_enough = policy.bad_enough_per_root / sqrt(self.iterate.problem.n_points)
        cdef int group
        bad_enough = min(max(bad_enough, policy.bad_enough), 0.5)
        self.n_buckets = min(n_candidates // n_lanes // 8 * 8, self.iterate.n_active)
        self.rotation = seed * ROTATION % parts_of(self.iterate.n_active, self.n_buckets)
        for group in range(2):
            self.enough[2 * group] = self.enough[2 * group + 1] = INFINITY
            if varied and self.m[group] > self.M[group]:
                slack = (1 - bad_enough) * (self.m[group] - self.M[group]) / 2
                self.enough[2 * group], self.enough[2 * group + 1] = self.m[group] - slack, -self.M[group] - slack

        # Merging the parts in order gives what a single pass would, however many there are.
        self.n_parts = min(self.most_parts, parts_of(self.iterate.n_active, POINTS_PER_PART))
        if self.n_parts == 1:
            self.run_part(0)
        else:
            self.iterate.gram.team.spread(scan_part, <void *>self, self.n_parts)
        if self.iterate.gram.team.failed():
            return 0
        for lane in range(n_lanes):
            best = lane * self.n_buckets
            for bucket in range(lane * self.n_buckets, (lane + 1) * self.n_buckets):
                for part in range(1, self.n_parts):
                    merge(self.worst, bucket, bucket + part * MOST_CANDIDATES, INFINITY)
                    merge(self.offers, bucket, bucket + part * MOST_CANDIDATES, self.enough[lane])
                if self.worst.scores[bucket] > tops[lane]:
                    best = bucket
                    tops[lane] = self.worst.scores[bucket]
            self.worst_place[lane] = self.worst.places[best]

        for group in range(2):
            self.m[group], self.M[group] = tops[2 * group], -tops[2 * group + 1]
        if not self.iterate.problem.balanced:
            self.m[0], self.M[0] = max(self.m[0], 0), min(self.M[0], 0)
        return max(self.m[0] - self.M[0], self.m[1] - self.M[1])

    cdef void shrink(self) noexcept nogil:
        """Set aside the points that the latest run found far from violating."""
        cdef double[4] least_scores
        cdef double margin
        cdef int group
        for group in range(2):
            margin = policy.shrink_caution * max(self.m[group] - self.M[group], 0)
            least_scores[2 * group] = self.M[group] - margin
            least_scores[2 * group + 1] = -self.m[group] - margin
        self.iterate.shrink(least_scores, policy.shrink_share)

    cdef void run_part(self, Index part) noexcept nogil:
        cdef Index k, run, first, size = self.n_buckets, n_active = self.iterate.n_active
        cdef Index n_runs = parts_of(n_active, size)
        cdef Leaders worst, offers
        cdef int lane
        for lane in range(2 * self.iterate.problem.n_groups):
            worst = from_bucket(self.worst, part * MOST_CANDIDATES + lane * size)
            offers = from_bucket(self.offers, part * MOST_CANDIDATES + lane * size)
            for k in range(size):
                worst.scores[k] = offers.scores[k] = -INFINITY
                worst.places[k] = offers.places[k] = -1
            for run in range(n_runs * part // self.n_parts + self.rotation,
                             n_runs * (part + 1) // self.n_parts + self.rotation):
                first = (run if run < n_runs else run - n_runs) * size
                simd().deal(self.iterate.limits[lane], self.iterate.values, 1 if lane % 2 else -1, first,
                            min(size, n_active - first), self.enough[lane], worst, offers)
