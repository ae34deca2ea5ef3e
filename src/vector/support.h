/* Scalar helpers that depend on neither the instruction set nor the precision. */
#ifndef FASTSMO_SUPPORT_H
#define FASTSMO_SUPPORT_H

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "scalar.h"

#define INLINE static inline __attribute__((always_inline))
#define APART static __attribute__((noinline))
#define UNROLLED _Pragma("GCC unroll 16") for
#define LOG2_E 1.4426950408889634
#define CACHE_LINE 64

/* Of groups of postings: a queue is full at its length, but has room for the longest list after that. */
enum { POSTING_GROUP = 4, QUEUE_STEP = 4, QUEUE_LENGTH = 128 };
enum { QUEUE_ROOM = QUEUE_LENGTH + INDEX_ROWS / POSTING_GROUP + QUEUE_STEP };

INLINE Index least(Index a, Index b) { return a < b ? a : b; }

INLINE Index round_up(Index count, Index unit) { return (count + unit - 1) / unit * unit; }

/* Calls function(constant, ...) with the constant that equals `kind`, so that each gets code of its own. */
#define CASE(constant, function, ...) case constant: function(constant, __VA_ARGS__); break;
#define BY_OVERLAP(kind, ...)                                                 \
    switch (kind) {                                                           \
        CASE(OVERLAP_PRODUCT, __VA_ARGS__) CASE(OVERLAP_MINIMUM, __VA_ARGS__) \
        CASE(OVERLAP_SHARED, __VA_ARGS__) CASE(OVERLAP_HARMONIC, __VA_ARGS__) \
    default: abort();                                                         \
    }
#define BY_LINK(kind, ...)                                                                          \
    switch (kind) {                                                                                 \
        CASE(LINK_IDENTITY, __VA_ARGS__) CASE(LINK_POWER, __VA_ARGS__) CASE(LINK_TANH, __VA_ARGS__) \
        CASE(LINK_DECAY, __VA_ARGS__) CASE(LINK_RATIO, __VA_ARGS__) CASE(LINK_COSINE, __VA_ARGS__)  \
    default: abort();                                                                               \
    }

INLINE Index place_of(const Matrix *table, Index row) { return table->places ? table->places[row] : row; }

/* A row's norm, as the link takes it. */
INLINE double norm_term(int link, const Matrix *matrix, Index row)
{
    if (link == LINK_COSINE) return matrix->norms[row] > 0 ? 1 / sqrt(matrix->norms[row]) : 0;
    return link == LINK_DECAY ? matrix->norms[row] / 2 : link == LINK_RATIO ? matrix->norms[row] : 0;
}

/* One of the pack's two blocks, aligned and at least this large; NULL if memory runs out. */
static inline char *reserve(Pack *pack, int block, size_t bytes)
{
    if (pack->capacity[block] < bytes + CACHE_LINE) {
        free(pack->memory[block]);
        pack->memory[block] = malloc(bytes + CACHE_LINE);
        pack->capacity[block] = pack->memory[block] ? bytes + CACHE_LINE : 0;
    }
    char *memory = pack->memory[block];
    return memory ? memory + (-(uintptr_t)memory & (CACHE_LINE - 1)) : NULL;
}

/* The column's bucket, or the empty one where it would go. */
INLINE Bucket *find_bucket(const Pack *pack, int32_t column)
{
    if (!pack->bucket_shift) return pack->buckets + column;
    uint32_t mask = UINT32_MAX >> pack->bucket_shift;
    uint32_t place = (uint32_t)column * 2654435769u >> pack->bucket_shift; /* Fibonacci hashing */
    while (pack->buckets[place].column != column && pack->buckets[place].column >= 0)
        place = (place + 1) & mask;
    return pack->buckets + place;
}

/* Sorts a wide sparse pack's features into common ones, which get a slot in the panels, and rare
 * ones, which get a list of postings. Memory follows the entries, never the columns.
 * Returns the number of groups of postings, or -1 if memory runs out. */
static inline Index index_features(Pack *pack, const Index *ids, int lanes, size_t group_bytes)
{
    /* In panel entries, which go a vector at a time. A large pack's panels are far from the CPU. */
    const Index posting_cost = pack->count > PACK_ROWS ? 3 * lanes / 2 : 3 * lanes;
    const Matrix *matrix = pack->matrix;
    Index entries = 0, size = 16;
    for (Index c = 0; c < pack->count; c++)
        entries += matrix->starts[ids[c] + 1] - matrix->starts[ids[c]];
    if (entries > INT32_MAX / 4) return -1;
    for (pack->bucket_shift = 28; size <= 2 * entries; size *= 2) pack->bucket_shift--;
    if (matrix->width <= 2 * size) { /* a bucket for every column needs no hashing */
        size = matrix->width;
        pack->bucket_shift = 0;
    }

    char *memory = reserve(pack, 1, size * sizeof(Bucket) + entries * group_bytes);
    if (!memory) return -1;
    pack->buckets = (Bucket *)memory;
    pack->postings = pack->buckets + size;
    for (Index b = 0; b < size; b++) pack->buckets[b] = (Bucket){-1, -1, 0, 0};
    for (Index c = 0; c < pack->count; c++)
        for (int64_t e = matrix->starts[ids[c]]; e < matrix->starts[ids[c] + 1]; e++) {
            Bucket *bucket = find_bucket(pack, matrix->columns[e]);
            bucket->column = matrix->columns[e];
            bucket->count++;
        }

    int32_t groups = 0;
    pack->depth = 0;
    for (Bucket *bucket = pack->buckets; bucket < pack->buckets + size; bucket++) {
        if (bucket->count * posting_cost > pack->padded && pack->depth < PANEL_FEATURES) {
            bucket->slot = (int32_t)pack->depth++;
        } else {
            bucket->first = groups;
            groups += (bucket->count + POSTING_GROUP - 1) / POSTING_GROUP;
        }
        bucket->count = 0; /* counts up again as the postings are written */
    }
    return groups;
}

#endif
