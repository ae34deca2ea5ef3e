"""Knows rows by their content: a hash to find them by, and a comparison to be sure."""

import numpy as np

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcmp, memcpy

from fastsmo._engine._rows cimport view_matrix
from fastsmo._engine._runtime cimport Team
from fastsmo._engine._simd cimport Index, Matrix

cdef Index GLANCE_RUNS = 16, GLANCE_BYTES = 128  # a glance at a long dense row reads so many runs, of this length
GLANCED_BYTES = GLANCE_RUNS * GLANCE_BYTES


cdef struct Bytes:
    const char *start
    Index length


cdef inline Bytes values_of(const Matrix *matrix, Index row) noexcept nogil:
    cdef Index first = matrix.starts[row] if matrix.starts else row * matrix.width
    cdef Index count = matrix.starts[row + 1] - first if matrix.starts else matrix.width
    if matrix.doubles:
        return Bytes(<const char *>(matrix.doubles + first), 8 * count)
    return Bytes(<const char *>(matrix.singles + first), 4 * count)


cdef inline Bytes columns_of(const Matrix *matrix, Index row) noexcept nogil:
    if not matrix.starts:
        return Bytes(NULL, 0)
    return Bytes(<const char *>(matrix.columns + matrix.starts[row]), 4 * (matrix.starts[row + 1] - matrix.starts[row]))


cdef inline uint64_t stir(uint64_t state, uint64_t word) noexcept nogil:
    """Round numbers differ only in their high bits, which a product alone would never bring down."""
    state = (state ^ word ^ (word >> 32)) * 0x9E3779B97F4A7C15ULL
    return (state << 29) | (state >> 35)


cdef uint64_t hash_bytes(uint64_t state, Bytes data) noexcept nogil:
    """Four chains at once, to hide the latency of a product."""
    cdef uint64_t a = state, b = 1, c = 2, d = 3, last
    cdef uint64_t[4] words
    cdef Index at = 0
    while at + 32 <= data.length:
        memcpy(words, data.start + at, 32)
        a = stir(a, words[0])
        b = stir(b, words[1])
        c = stir(c, words[2])
        d = stir(d, words[3])
        at += 32
    while at < data.length:
        last = 0
        memcpy(&last, data.start + at, 4)
        a = stir(a, last)
        at += 4
    return stir(stir(stir(stir(a, b), c), d), data.length)


cdef struct Hashing:
    Matrix matrix
    bint glance
    uint64_t *out


cdef void hash_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Hashing *job = <Hashing *>context
    cdef Index row, run
    cdef uint64_t state
    cdef Bytes values
    for row in range(first, last):
        values = values_of(&job.matrix, row)
        state = hash_bytes(0, columns_of(&job.matrix, row)) if job.matrix.starts else 0
        if job.glance and not job.matrix.starts and values.length > GLANCE_RUNS * GLANCE_BYTES:
            for run in range(GLANCE_RUNS):
                state = hash_bytes(state, Bytes(values.start + values.length // GLANCE_RUNS * run, GLANCE_BYTES))
        else:
            state = hash_bytes(state, values)
        job.out[row] = state


def row_hashes(X, Team team, bint glance=False):
    """64 bits for each row of a C-ordered array or a canonical CSR matrix. A `glance` reads a part of long rows."""
    cdef Hashing job
    cdef uint64_t[::1] out = np.empty(X.shape[0], np.uint64)
    views = view_matrix(X, &job.matrix)
    cdef double cost = 30 + <double>views[0].size / max(out.shape[0], 1)
    job.glance = glance
    job.out = &out[0]
    with nogil:
        team.split(hash_rows, &job, out.shape[0], cost, 1)
    team.finish()
    return np.asarray(out)


cdef struct Comparing:
    Matrix matrix, known
    Index *places


cdef inline bint differ(Bytes a, Bytes b) noexcept nogil:
    return a.length != b.length or (a.length and memcmp(a.start, b.start, a.length))


cdef void compare_rows(void *context, Index first, Index last) noexcept nogil:
    cdef Comparing *job = <Comparing *>context
    cdef Index row, place
    for row in range(first, last):
        place = job.places[row]
        if place >= 0 and (differ(values_of(&job.matrix, row), values_of(&job.known, place))
                           or differ(columns_of(&job.matrix, row), columns_of(&job.known, place))):
            job.places[row] = -1


def confirm_places(X, known, Index[::1] places, Team team):
    """Set places[row] to -1 unless X[row] has the bytes of known[places[row]]. Both have one layout and type."""
    cdef Comparing job
    views = view_matrix(X, &job.matrix) + view_matrix(known, &job.known)
    cdef double cost = 30 + <double>views[0].size / max(places.shape[0], 1)
    job.places = &places[0]
    with nogil:
        team.split(compare_rows, &job, places.shape[0], cost, 1)
    team.finish()


cdef struct Note:
    uint64_t hash
    float work     # spent on the row so far
    int32_t seen   # when it was last met


cdef Note some_note
NOTE = np.asarray(<Note[:1]>&some_note).dtype


def note_rows(Note[::1] notes, const uint64_t[::1] hashes, double work, int32_t now):
    """Share this work among some rows, each of which takes the note at its hash. There are a power of two of them.

    Returns the work that the rows had before, and the mean time at which those that had a note were last met.
    """
    cdef double earlier = 0, times = 0
    cdef Index row, known = 0, count = hashes.shape[0]
    cdef Note *note
    for row in range(count):
        note = &notes[hashes[row] & (notes.shape[0] - 1)]
        if note.hash != hashes[row]:
            note[0] = Note(hashes[row], 0, now)
        elif note.seen == now:  # it equals an earlier one of these rows
            continue
        else:
            earlier += note.work
            times += note.seen
            known += 1
        note.work = max(note.work + work / count, 0)
        note.seen = now
    return earlier, times / known if known else 0.0
