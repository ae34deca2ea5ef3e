/* The contract between the Cython modules and the vector code.
 *
 * level.h is the one source of that code. Each level_*.c compiles it for one instruction set,
 * once in float32 and once in float64. Below, "real" is whichever of the two a table was built for.
 */
#ifndef FASTSMO_VECTOR_H
#define FASTSMO_VECTOR_H

#include <stddef.h>
#include <stdint.h>

typedef ptrdiff_t Index;

enum {
    PACK_ROWS = 512,     /* a pack's kernel values for a few streamed rows fit in L1 */
    PACK_PADDING = 64,   /* four of the widest vectors: no pack is padded further */
    SCAN_PADDING = 32,   /* two of the widest vectors: scans take multiples of this */
    SCAN_LIMIT = 2048,   /* scans carry a position in 11 low bits */
    FEATURE_BLOCK = 128, /* features summed at a time; bounds both L1 use and rounding error */
    PANEL_FEATURES = 512, /* the most features that a sparse pack holds in dense form */
    STREAM_ROWS = 24,    /* rows that share one pass over a wide pack */
    COLUMN_BLOCK = 16,   /* cached columns summed in "real" before the sum moves to float64 */
    FAR_EXPONENT = 256,  /* past this, |x|^2 + |z|^2 - 2x.z cancels too much: subtract instead */
    SCRATCH_BYTES = STREAM_ROWS * (PACK_ROWS + 2 * PANEL_FEATURES) * sizeof(double) + 64
};

enum { KERNEL_LINEAR, KERNEL_POLY, KERNEL_RBF, KERNEL_SIGMOID };

typedef struct {
    int kind, degree;
    double gamma, coef0;
} Kernel;

/* A data matrix, seen from a centre. */
typedef struct {
    Index width;
    const double *values;   /* dense: row-major, as given; sparse: CSR data, centre subtracted */
    const int32_t *columns; /* sparse only: ascending within a row */
    const int64_t *starts;  /* NULL when dense */
    const double *centre;   /* dense only */
    const float *rounded;   /* optional, dense only: values minus centre, in float32 */
    const double *norms;    /* squared distance of each row from the centre */
} Matrix;

/* One feature of a wide sparse pack. */
typedef struct {
    int32_t column; /* -1 in an empty bucket */
    int32_t slot;   /* its place in the panels, or -1 if it is rare and has postings instead */
    int32_t first, count;
} Bucket;

/* Up to PACK_ROWS rows, transposed so that one vector holds one feature of many rows. */
typedef struct {
    Kernel kernel;
    const Matrix *matrix;
    const Index *ids; /* borrowed */
    Index count, padded;
    Index depth;   /* features held in the panels */
    double scale;  /* folded into the packed values */
    void *panels;  /* real[panel][feature][row] */
    void *offsets; /* real[row], added to each dot product */
    Bucket *buckets; /* NULL unless the pack is sparse and wide */
    int bucket_shift; /* of the hash; 0 if each column has its own bucket */
    int32_t *posting_rows;
    void *posting_values;
    void *memory[2]; /* owned, and reused by the next packing */
    size_t capacity[2];
} Pack;

enum { SINK_ROWS, SINK_COLUMNS, SINK_SUMS };

/* Where K(streamed row r, packed row c) goes. */
typedef struct {
    int kind;
    void *out;
    Index stride;
    /* ROWS: ((real *)out)[r * stride + c] = K.
     * COLUMNS: ((real **)out)[c][targets ? targets[r] : r] = K.
     * SUMS: ((double *)out)[r * stride + targets[k]] += sum over c of weights[k][c] * K.
     * Weights are read up to the pack's padding; a lone row of them must be zero there. */
    const void *weights;
    Index weight_stride, n_sums;
    const Index *targets;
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
    void (*tile)(const Pack *pack, const Matrix *matrix, const Index *ids, Index first, Index last,
                 const Sink *sink, void *scratch);
    /* out[r] += sum over c of weights[c] * columns[c][r], for r in [first, last). */
    void (*combine)(void *const *columns, const double *weights, Index count, Index first,
                    Index last, double *out);
    /* F -= step_i * row_i + step_j * row_j; returns the position of the largest F - closed. */
    Index (*update_and_find_top)(void *F, const void *row_i, double step_i, const void *row_j,
                                 double step_j, const void *closed, Index count);
    /* The j with the largest (F_i - F_j)^2 / (K_ii + K_jj - 2 K_ij), to within 7%. */
    Partner (*find_partner)(const void *F, double F_i, const void *row_i, const void *half_diagonal,
                            double half_diagonal_i, double least_curvature, const void *closed,
                            Index count);
} Ops;

typedef struct {
    const char *name;
    const Ops *single, *exact;
    double (*dot)(const double *a, const double *b, Index count);
    /* out[r] += (row ids[r] - centre) . w, for r in [first, last). */
    void (*project)(const Matrix *matrix, const Index *ids, Index first, Index last,
                    const double *w, double *out);
} Level;

/* The rank-th best level that this CPU runs, or NULL past the last. */
const Level *fastsmo_level(int rank);

#endif
