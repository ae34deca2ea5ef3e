/* The contract between the Cython modules and the vector code.
 *
 * isa.h is the one source of that code. Each isa_*.c compiles it for one instruction set,
 * once in float32 and once in float64. Below, "real" is whichever of the two a table was built for.
 */
#ifndef FASTSMO_VECTOR_H
#define FASTSMO_VECTOR_H

#include <stddef.h>
#include <stdint.h>

typedef ptrdiff_t Index;

enum {
    PACK_ROWS = 512,      /* a pack's kernel values for a few streamed rows fit in L1 */
    INDEX_ROWS = 4096,    /* a table's or a wide sparse pack may have so many, if its sink is SINK_ROWS */
    PACK_PADDING = 64,    /* four of the widest vectors: no pack is padded further */
    SCAN_PADDING = 32,    /* two of the widest vectors: scans take multiples of this */
    SCAN_LIMIT = 2048,    /* scans carry a position in 11 low bits */
    FEATURE_BLOCK = 128,  /* features summed at a time; bounds both L1 use and rounding error */
    PANEL_FEATURES = 512, /* the most features that a sparse pack holds in dense form */
    STREAM_ROWS = 48,     /* rows that share one pass over a wide pack */
    COLUMN_BLOCK = 16,    /* stored columns summed in "real" before the sum moves to float64 */
    FACTOR_WIDTH = 48,    /* columns in a panel of a Cholesky factor: three of the widest vectors */
    MOST_LANES = 16,
    FAR_EXPONENT = 256,   /* past this, |x|^2 + |z|^2 - 2x.z cancels too much: subtract instead */
    SCRATCH_BYTES = STREAM_ROWS * (PACK_ROWS + 2 * PANEL_FEATURES + 16) * sizeof(double)
};

/* A kernel is link(s, a, b), where s sums the overlap of two rows' features, and a and b are the rows' norms:
 * their overlaps with themselves. An overlap with 0 is 0, so sparse rows meet only where both have entries. */
enum {
    OVERLAP_PRODUCT,  /* x z */
    OVERLAP_MINIMUM,  /* min(x, z), for x, z >= 0 */
    OVERLAP_SHARED,   /* (|x| + |z| - |x - z|) / 2 */
    OVERLAP_HARMONIC, /* 2 x z / (x + z), for x, z >= 0 */
};

enum {
    LINK_IDENTITY, /* s + coef0 */
    LINK_POWER,    /* (gamma s + coef0)^degree */
    LINK_TANH,     /* tanh(gamma s + coef0) */
    LINK_DECAY,    /* exp(-gamma (a + b - 2 s)) */
    LINK_RATIO,    /* s / (a + b - s) */
    LINK_COSINE,   /* s / sqrt(a b) */
};

typedef struct {
    int overlap, link, degree;
    double gamma, coef0;
} Kernel;

enum { LAYOUT_DENSE, LAYOUT_SPARSE, LAYOUT_TABLE };

/* Rows of features, seen from a centre; or a square table of their overlaps. */
typedef struct {
    int layout;
    Index width, stride;    /* the stride is from one row to the next, unless the layout is sparse */
    const float *singles;   /* the values: one of these two is NULL */
    const double *doubles;
    const int32_t *columns; /* sparse: ascending within a row */
    const int64_t *starts;
    const double *centre;   /* dense, optional: to subtract from the values */
    const float *rounded;   /* dense, optional: values minus centre, in float32 */
    const Index *places;    /* table, optional: where each row, and its column, stands */
    const double *norms;    /* by row */
} Matrix;

/* One feature of a wide sparse pack. */
typedef struct {
    int32_t column; /* -1 in an empty bucket */
    int32_t slot;   /* its place in the panels, or -1 if it is rare and has postings instead */
    int32_t first;  /* its first group of postings */
    int32_t count;  /* of postings */
} Bucket;

/* Some rows, transposed so that one vector holds one feature of many rows.
 * It serves any kernel with the same overlap and link. */
typedef struct {
    const Matrix *matrix; /* borrowed */
    Index count, padded;
    Index *ids;      /* for a table, their places */
    int in_a_run;    /* a table's places follow one another */
    Index depth;     /* features held in the panels */
    void *panels;    /* real[panel][feature][row] */
    void *terms;     /* real[row]: each norm, as the link takes it */
    Bucket *buckets; /* NULL unless the pack is sparse and wide */
    int bucket_shift; /* of the hash; 0 if each column has its own bucket */
    void *postings;
    void *memory[2]; /* owned, and reused by the next packing */
    size_t capacity[2];
} Pack;

/* Where K(streamed row r, packed row c) goes. */
enum {
    SINK_ROWS,    /* ((real *)out)[slots[r] * stride + c] = K */
    SINK_ADD,     /* the same, with += */
    SINK_COLUMNS, /* ((real *)out)[slots[c] * stride + places[r]] = K */
    SINK_SUMS,    /* ((double *)out)[r] += the sum of weights[c] * K; the pack's padding needs weights of zero */
    SINK_MUTUAL,  /* the same, and pack_sums[c] += the sum of row_weights[r] * K, for the padding too */
};

typedef struct {
    int kind;
    void *out;
    Index stride;
    const Index *slots, *places; /* NULL stands for 0, 1, 2... */
    const void *weights;
    const double *row_weights;
    double *pack_sums;
} Sink;

typedef struct {
    Index position;
    double gain;      /* ranks pairs: grows with the drop in the objective */
    double violation; /* the largest F_i - F_j over the variables j that can fall */
} Partner;

typedef struct {
    int real_size, lanes;
    double epsilon;
    double closed; /* added to hide a variable from a scan */

    /* Returns -1 if memory runs out. */
    int (*pack)(Pack *pack, const Kernel *kernel, const Matrix *matrix, const Index *ids, Index count);
    /* Streams rows ids[first..last), laid out like the pack's; scratch holds SCRATCH_BYTES. */
    void (*tile)(const Pack *pack, const Kernel *kernel, const Matrix *matrix, const Index *ids, Index first,
                 Index last, const Sink *sink, void *scratch);
    /* to[c * to_stride + r] = from[r * from_stride + c] */
    void (*transpose)(const void *from, Index from_stride, Index rows, Index columns, void *to, Index to_stride);
    /* out[r] += sum over c of weights[c] * reals[slots[c] * stride + r], for r in [first, last). */
    void (*combine)(const void *reals, Index stride, const Index *slots, const double *weights, Index count,
                    Index first, Index last, double *out);
    /* Of rows [top, bottom) and columns [left, right) of a square matrix, and their mirror image:
     * raises found[0] to the largest size, and found[1] to the largest difference between the two. NaN is infinite. */
    void (*compare_mirrored)(const void *reals, Index stride, Index top, Index bottom, Index left, Index right,
                             double *found);
    /* F -= step_i * row_i + step_j * row_j; returns the position of the largest F - closed. */
    Index (*update_and_find_top)(void *F, const void *row_i, double step_i, const void *row_j,
                                 double step_j, const void *closed, Index count);
    /* The j with the largest (F_i - F_j)^2 / (K_ii + K_jj - 2 K_ij), to within 7%. */
    Partner (*find_partner)(const void *F, double F_i, const void *row_i, const void *half_diagonal,
                            double half_diagonal_i, double least_curvature, const void *closed,
                            Index count);

    /* An upper triangle is held in panels: real[row][FACTOR_WIDTH], down to the end of the diagonal block. A factor's
     * diagonal holds reciprocals, and each diagonal block is followed by its transpose. Rows come in whole blocks.
     *
     * Turns the block of `panel` that begins at row `top` from A's into U's. `left` is the panel whose diagonal block
     * begins there. That block, unless it is the one to turn, and the rows above `top` must be U's already.
     * Returns -1 if A is not positive definite. */
    int (*eliminate)(const void *left, void *panel, Index top);
    /* Solves U'x = x, or if `backward` Ux = x, for one diagonal block. */
    void (*substitute)(const void *block, int backward, void *x);
    /* out[c] -= the sum of panel[k][c] * x[k], over k in [first, last). */
    void (*subtract_down)(const void *panel, const void *x, Index first, Index last, void *out);
    /* out[k] -= the sum of panel[k][c] * x[c], for k in [first, last). */
    void (*subtract_across)(const void *panel, const void *x, Index first, Index last, void *out);
} Ops;

/* The best scores in each of some buckets, and where they were found. */
typedef struct {
    double *scores;
    int64_t *places;
} Leaders;

/* Linear models of some classes against the rest, one class in each float32 lane. */
typedef struct {
    const Index *rows, *labels; /* by point, as are the weights */
    const double *weights;
    Index first;      /* the class in the first lane */
    int squared;      /* the loss */
    double constant;  /* the square of the intercept's feature */
    double clearance; /* a point that is further than this from moving, in every lane, is shrunk */
    double relaxation; /* multiplies each step */
    float *alpha, *w; /* [point][lane] and [feature][lane] */
    float own_costs[MOST_LANES], rest_costs[MOST_LANES], intercepts[MOST_LANES]; /* a spare lane's costs are 0 */
    float rising[MOST_LANES], falling[MOST_LANES];                               /* the largest violations so far */
} Classes;

/* The functions on rows take them minus the centre, and work in float64. */
typedef struct {
    const char *name;
    const Ops *float32, *float64;
    double (*dot)(const double *a, const double *b, Index count);
    double (*row_dot)(const Matrix *matrix, Index row, const double *w);
    /* w += weight * row */
    void (*add_row)(const Matrix *matrix, Index row, double weight, double *w);
    /* The sum of the row's features, and the sum of its squared distances from its mean. */
    void (*row_moments)(const Matrix *matrix, Index row, double *moments);
    /* The row's overlap with itself. */
    double (*row_norm)(const Matrix *matrix, Index row, int overlap);
    void (*round_row)(const Matrix *matrix, Index row, float *out);
    /* Deals the scores limits[k] + sign * sums[k], for k from `first`, one to each of `count` buckets.
     * `worst` takes any higher score; `offers` takes one only while its own is under `enough`. */
    void (*deal)(const double *limits, const double *sums, double sign, Index first, Index count, double enough,
                 Leaders worst, Leaders offers);
    /* A step for each of the points order[first..last), on rows with no centre. Those that are not shrunk move to
     * order[kept...]; returns where they then end. */
    Index (*sweep_classes)(const Matrix *matrix, Classes *classes, Index *order, Index first, Index last, Index kept);
} InstructionSet;

/* The rank-th best instruction set that this CPU runs, or NULL past the last. */
const InstructionSet *fastsmo_instruction_set(int rank);

static inline double value_at(const Matrix *matrix, Index entry)
{
    return matrix->doubles ? matrix->doubles[entry] : matrix->singles[entry];
}

/* Starts to load the beginning of a row, for a loop that takes rows in random order. */
static inline __attribute__((always_inline)) void prefetch_row(const Matrix *matrix, Index row)
{
    const Index first = matrix->starts ? matrix->starts[row] : row * matrix->stride;
    const Index end = matrix->starts ? matrix->starts[row + 1] : first + matrix->width;
    const Index last = end < first + 128 ? end : first + 128;
    for (Index k = first; k < last; k += 8)
        __builtin_prefetch(matrix->doubles ? (const void *)(matrix->doubles + k) : (const void *)(matrix->singles + k));
    for (Index k = first; matrix->starts && k < last; k += 16) __builtin_prefetch(matrix->columns + k);
}

#endif
