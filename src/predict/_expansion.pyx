"""Prediction: weighted sums of kernel values against packed support vectors."""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from fastsmo._engine._bounds cimport ErrorBound, kernel_size, row_share, summing_share
from fastsmo._engine._outputs cimport Outputs
from fastsmo._engine._rows cimport Rows
from fastsmo._engine._runtime cimport Arena, Team, count_up
from fastsmo._engine._simd cimport (
    LINK_COSINE, LINK_RATIO, PACK_PADDING, SCRATCH_BYTES, Index, Kernel, Matrix, Ops, Pack, Sink, simd, parts_of,
    round_up, skip, to_columns, to_sums, write,
)
from fastsmo._engine._tiles cimport as_struct, fits_single, pack_rows, release, stream, value_cost
from fastsmo._engine._votes cimport BALLOT_ROWS, Ballot, cast, count_votes, open_ballot

cdef Index PANEL_BYTES = 1 << 23  # a thread's kernel values, for several outputs; or else 16 rows of them


def has_single(Rows rows, kernel):
    """Whether float32 sums over these rows come with a valid error bound."""
    cdef Kernel description = as_struct(kernel)
    return fits_single(&description, rows)


cdef struct Prediction:
    void *expansion
    void *team
    const Matrix *matrix
    const Index *ids
    Index count, chunk
    Index taken              # chunks
    char *memory             # each thread's panel, and its ballot
    Index thread_bytes
    double *sums             # [output, row]; or NULL, to vote
    const double *intercept
    const double *row_terms  # [2, row]; or NULL, if the sums are in float64
    Index n_classes
    Index *winners


cdef void predict_chunks(void *context, Index thread) noexcept nogil:
    cdef Prediction *job = <Prediction *>context
    cdef Index first
    while not (<Team>job.team).halted():
        first = count_up(&job.taken) * job.chunk
        if first >= job.count:
            break
        (<Expansion>job.expansion).predict_chunk(job, first, job.memory + thread * job.thread_bytes)


cdef class Expansion:
    """Sums of weight * K(x, vector) for each output, packed once in one precision. Threads may share it.

    One output is summed as its kernel values are made. Several share a panel of them.
    """

    cdef Rows vectors
    cdef Outputs outputs
    cdef Kernel kernel
    cdef const Ops *ops
    cdef Arena arena
    cdef Pack *packs      # not the arena's, since __dealloc__ reads it
    cdef Index n_packs, step
    cdef void *weights    # reals, by vector, if there is one output
    cdef ErrorBound *bounds  # by output

    def __init__(self, Rows vectors, kernel, Outputs outputs, bint in_float64, Team team):
        cdef Index k, count = vectors.count
        self.vectors = vectors
        self.kernel = as_struct(kernel)
        self.outputs = outputs
        self.arena = Arena()
        self.ops = simd().float64 if in_float64 else simd().float32
        self.step = pack_rows(self.ops, &vectors.matrix)
        self.packs = <Pack *>calloc(parts_of(count, self.step), sizeof(Pack))
        if not self.packs:
            raise MemoryError
        self.n_packs = parts_of(count, self.step)
        self.bounds = <ErrorBound *>self.arena.take(outputs.count, sizeof(ErrorBound))
        if outputs.count == 1:
            self.weights = self.arena.take(round_up(count, PACK_PADDING), self.ops.real_size)
            memset(self.weights, 0, round_up(count, PACK_PADDING) * self.ops.real_size)
            for k in range(outputs.starts[1]):
                write(self.ops, self.weights, outputs.vectors[k], outputs.weights[k])
        cdef const Index[::1] ids = np.arange(count)
        cdef Prediction job
        job.expansion = <void *>self
        job.team = <void *>team
        job.ids = &ids[0]
        with nogil:
            team.split(pack_vectors, &job, self.n_packs, 2 * self.step * vectors.mean_entries, 1)
        team.finish()
        if not in_float64:
            self.bound_outputs()

    def __dealloc__(self):
        cdef Index k
        for k in range(self.n_packs):
            release(self.packs + k)
        free(self.packs)

    cdef double size(self, double norm) noexcept nogil:
        """The floor keeps the error bound true for values that underflow in float32."""
        return max(kernel_size(&self.kernel, norm), 1e-9 * kernel_size(&self.kernel, self.vectors.largest_norm))

    cdef int bound_outputs(self) except -1:
        cdef const Matrix *matrix = &self.vectors.matrix
        cdef Arena arena = Arena()
        cdef double *sizes = arena.doubles(self.vectors.count)
        cdef double *shares = arena.doubles(self.vectors.count)
        cdef double term, summing = summing_share(self.ops, self.vectors.count if self.weights else 0)
        cdef Index k, v, entry
        summing += self.vectors.count * DBL_EPSILON / self.ops.epsilon
        for v in range(self.vectors.count):
            sizes[v] = self.size(matrix.norms[v])
            shares[v] = row_share(self.ops, &self.kernel, matrix, v) + summing
        for k in range(self.outputs.count):
            self.bounds[k] = ErrorBound(0, 0)
            for entry in range(self.outputs.starts[k], self.outputs.starts[k + 1]):
                v = self.outputs.vectors[entry]
                term = self.ops.epsilon * fabs(self.outputs.weights[entry]) * sizes[v]
                self.bounds[k].fixed += term * shares[v]
                self.bounds[k].per_share += term
        return 0

    cdef object row_terms(self, Rows rows):
        """[2, row]: what an output's error bound is multiplied by. NaN where float32 may overflow or underflow."""
        cdef double[:, ::1] terms = np.empty((2, rows.count))
        cdef double norm, least = 1e-20 if self.kernel.link in (LINK_RATIO, LINK_COSINE) else 0
        cdef Index r
        for r in range(rows.count):
            norm = rows.matrix.norms[r]
            terms[0, r] = self.size(norm)
            if norm > 1e24 or 0 < norm < least or terms[0, r] > 1e12:
                terms[0, r] = NAN
            terms[1, r] = terms[0, r] * row_share(self.ops, &self.kernel, &rows.matrix, r)
        return np.asarray(terms)

    def errors(self, Rows rows):
        """[output, row]: bounds on the errors of float32 sums."""
        return np.asarray(<double[:self.outputs.count, :2]><double *>self.bounds) @ self.row_terms(rows)

    def sums(self, Rows rows, Team team):
        """[output, row], for rows that are laid out like the vectors."""
        cdef double[:, ::1] out = np.zeros((self.outputs.count, rows.count))
        cdef Prediction job
        memset(&job, 0, sizeof(job))
        job.sums = &out[0, 0]
        self.predict(&job, rows, team)
        return np.asarray(out)

    def winners(self, Rows rows, const double[::1] intercept, Index n_classes, Team team):
        """The class that each row votes for; or -1 where the error bound, or an overflow, leaves it open."""
        cdef Index[::1] out = np.empty(rows.count, np.intp)
        cdef const double[:, ::1] terms
        cdef Prediction job
        memset(&job, 0, sizeof(job))
        job.intercept = &intercept[0]
        job.n_classes = n_classes
        job.winners = &out[0]
        if self.ops == simd().float32:
            terms = self.row_terms(rows)
            job.row_terms = &terms[0, 0]
        self.predict(&job, rows, team)
        return np.asarray(out)

    cdef int predict(self, Prediction *job, Rows rows, Team team) except -1:
        cdef const Index[::1] ids = np.arange(rows.count)
        cdef Arena arena = Arena()
        cdef double cost = value_cost(rows, self.kernel.overlap)
        job.expansion = <void *>self
        job.team = <void *>team
        job.matrix = &rows.matrix
        job.ids = &ids[0]
        job.count = rows.count
        if self.weights:
            return self.predict_alone(job, arena, cost, team)

        cdef Index row_bytes = self.vectors.count * self.ops.real_size
        job.chunk = min(max(PANEL_BYTES // row_bytes // 16 * 16, 16), 48 if cost > 4 else <Index>BALLOT_ROWS)
        job.chunk = min(job.chunk, rows.count)
        job.thread_bytes = round_up(job.chunk * row_bytes, 64) + 2 * job.n_classes * BALLOT_ROWS * sizeof(double)
        cdef Index threads = min(team.threads, parts_of(rows.count, job.chunk))
        if rows.count * (self.vectors.count * cost + self.outputs.count) < 1e5:
            threads = 1
        job.memory = <char *>arena.take(threads, job.thread_bytes)
        with nogil:
            team.spread(predict_chunks, job, threads)
        return team.finish()

    cdef int predict_alone(self, Prediction *job, Arena arena, double cost, Team team) except -1:
        cdef Sink *sinks = <Sink *>arena.take(self.n_packs, sizeof(Sink))
        cdef double *sums = job.sums if job.sums else arena.doubles(job.count)
        cdef double[4 * BALLOT_ROWS] memory
        cdef Ballot ballot
        cdef Index k, first = 0
        with nogil:
            memset(sums, 0, job.count * sizeof(double))
            for k in range(self.n_packs):
                sinks[k] = to_sums(sums, skip(self.ops, self.weights, k * self.step))
            stream(team, self.ops, &self.kernel, self.packs, sinks, self.n_packs, job.matrix, job.ids, job.count, cost)
            while job.winners and first < job.count:
                ballot = open_ballot(memory, 2, min(job.count - first, <Index>BALLOT_ROWS))
                self.cast_output(job, &ballot, 0, first, sums + first)
                count_votes(&ballot, job.winners + first)
                first += BALLOT_ROWS
        return team.finish()

    cdef void cast_output(self, const Prediction *job, Ballot *ballot, Index output, Index first,
                          double *sums) noexcept nogil:
        cdef double[BALLOT_ROWS] errors
        cdef double intercept = job.intercept[output]
        cdef ErrorBound bound
        cdef Index r
        for r in range(ballot.n_rows):
            errors[r] = 0 * sums[r]  # NaN unless the sum is finite
            sums[r] += intercept
        if job.row_terms:
            bound = self.bounds[output]
            for r in range(ballot.n_rows):
                errors[r] += bound.fixed * job.row_terms[first + r]
                errors[r] += bound.per_share * job.row_terms[job.count + first + r]
        cast(ballot, sums, errors)

    cdef void predict_chunk(self, const Prediction *job, Index first, char *panel) noexcept nogil:
        cdef void *scratch = (<Team>job.team).scratch(SCRATCH_BYTES)
        cdef Index k, start, n_rows = min(job.chunk, job.count - first)
        cdef double[BALLOT_ROWS] own_sums
        cdef double *sums = own_sums
        cdef Ballot ballot
        cdef Sink sink
        if not scratch:
            return
        for k in range(self.n_packs):
            sink = to_columns(skip(self.ops, panel, k * self.step * job.chunk), job.chunk)
            self.ops.tile(self.packs + k, &self.kernel, job.matrix, job.ids + first, 0, n_rows, &sink, scratch)
        if job.winners:
            ballot = open_ballot(<double *>(panel + job.thread_bytes) - 2 * job.n_classes * BALLOT_ROWS,
                                 job.n_classes, n_rows)
        for k in range(self.outputs.count):
            if job.winners:
                memset(sums, 0, n_rows * sizeof(double))
            else:
                sums = job.sums + k * job.count + first
            start = self.outputs.starts[k]
            self.ops.combine(panel, job.chunk, self.outputs.vectors + start, self.outputs.weights + start,
                             self.outputs.starts[k + 1] - start, 0, n_rows, sums)
            if job.winners:
                self.cast_output(job, &ballot, k, first, sums)
        if job.winners:
            count_votes(&ballot, job.winners + first)

    cdef void pack(self, Index k, const Index *ids, Team team) noexcept nogil:
        cdef Index count = min(self.step, self.vectors.count - k * self.step)
        if self.ops.pack(self.packs + k, &self.kernel, &self.vectors.matrix, ids + k * self.step, count):
            team.fail_for_memory()


cdef void pack_vectors(void *context, Index first, Index last) noexcept nogil:
    cdef Prediction *job = <Prediction *>context
    cdef Index k
    for k in range(first, last):
        (<Expansion>job.expansion).pack(k, job.ids, <Team>job.team)
