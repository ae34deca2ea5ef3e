# The vector code, as vector.h declares and explains it.
from libc.stdint cimport int32_t, int64_t

cdef extern from "vector/vector.h" nogil:
    ctypedef Py_ssize_t Index

    enum:
        PACK_ROWS, INDEX_ROWS, PACK_PADDING, SCAN_PADDING, FEATURE_BLOCK, PANEL_FEATURES
        STREAM_ROWS, COLUMN_BLOCK, FACTOR_WIDTH, MOST_LANES, FAR_EXPONENT, SCRATCH_BYTES
        OVERLAP_PRODUCT, OVERLAP_MINIMUM, OVERLAP_SHARED, OVERLAP_HARMONIC
        LINK_IDENTITY, LINK_POWER, LINK_TANH, LINK_DECAY, LINK_RATIO, LINK_COSINE
        LAYOUT_DENSE, LAYOUT_SPARSE, LAYOUT_TABLE
        SINK_ROWS, SINK_ADD, SINK_COLUMNS, SINK_SUMS, SINK_MUTUAL

    ctypedef struct Kernel:
        int overlap, link, degree
        double gamma, coef0

    ctypedef struct Matrix:
        int layout
        Index width, stride
        const float *singles
        const double *doubles
        const int32_t *columns
        const int64_t *starts
        const double *centre
        const float *rounded
        const Index *places
        const double *norms

    ctypedef struct Pack:
        Index count, padded
        Index *ids
        void *memory[2]

    ctypedef struct Sink:
        int kind
        void *out
        Index stride
        const Index *slots
        const Index *places
        const void *weights
        const double *row_weights
        double *pack_sums

    ctypedef struct Partner:
        Index position
        double gain, violation

    ctypedef struct Ops:
        int real_size, lanes
        double epsilon, closed
        int (*pack)(Pack *, const Kernel *, const Matrix *, const Index *, Index) noexcept nogil
        void (*tile)(const Pack *, const Kernel *, const Matrix *, const Index *, Index, Index, const Sink *,
                     void *) noexcept nogil
        void (*transpose)(const void *, Index, Index, Index, void *, Index) noexcept nogil
        void (*combine)(const void *, Index, const Index *, const double *, Index, Index, Index,
                        double *) noexcept nogil
        void (*compare_mirrored)(const void *, Index, Index, Index, Index, Index, double *) noexcept nogil
        Index (*update_and_find_top)(void *, const void *, double, const void *, double, const void *,
                                     Index) noexcept nogil
        Partner (*find_partner)(const void *, double, const void *, const void *, double, double, const void *,
                                Index) noexcept nogil
        int (*eliminate)(const void *, void *, Index) noexcept nogil
        void (*substitute)(const void *, int, void *) noexcept nogil
        void (*subtract_down)(const void *, const void *, Index, Index, void *) noexcept nogil
        void (*subtract_across)(const void *, const void *, Index, Index, void *) noexcept nogil

    ctypedef struct Leaders:
        double *scores
        int64_t *places

    ctypedef struct Classes:
        const Index *rows
        const Index *labels
        const double *weights
        Index first
        int squared
        double constant, clearance, relaxation
        float *alpha
        float *w
        float[MOST_LANES] own_costs, rest_costs, rising, falling

    ctypedef struct InstructionSet:
        const char *name
        const Ops *float32
        const Ops *float64
        double (*dot)(const double *, const double *, Index) noexcept nogil
        double (*row_dot)(const Matrix *, Index, const double *) noexcept nogil
        void (*add_row)(const Matrix *, Index, double, double *) noexcept nogil
        void (*row_moments)(const Matrix *, Index, double *) noexcept nogil
        double (*row_norm)(const Matrix *, Index, int) noexcept nogil
        void (*round_row)(const Matrix *, Index, float *) noexcept nogil
        void (*deal)(const double *, const double *, double, Index, Index, double, Leaders, Leaders) noexcept nogil
        Index (*sweep_classes)(const Matrix *, Classes *, Index *, Index, Index, Index) noexcept nogil

    double value_at(const Matrix *matrix, Index entry)
    void prefetch_row(const Matrix *matrix, Index row)


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address) noexcept nogil


cdef const InstructionSet *simd() noexcept nogil


# An array of "reals" holds float32 or float64, whichever its Ops table works in.

cdef inline bint is_float64(const Ops *ops) noexcept nogil:
    return ops.real_size == sizeof(double)


cdef inline double read(const Ops *ops, const void *reals, Index k) noexcept nogil:
    return (<const double *>reals)[k] if is_float64(ops) else (<const float *>reals)[k]


cdef inline void write(const Ops *ops, void *reals, Index k, double value) noexcept nogil:
    if is_float64(ops):
        (<double *>reals)[k] = value
    else:
        (<float *>reals)[k] = <float>value


cdef inline void *skip(const Ops *ops, const void *reals, Index count) noexcept nogil:
    return <char *>reals + count * ops.real_size


cdef inline Index round_up(Index count, Index unit) noexcept nogil:
    return (count + unit - 1) // unit * unit


cdef inline Index parts_of(Index count, Index size) noexcept nogil:
    """How many runs of this size it takes to cover the count."""
    return (count + size - 1) // size


cdef inline Matrix slab_of(const Matrix *dense, Index first, Index most) noexcept nogil:
    """Up to so many of its features, from the first on."""
    cdef Matrix slab = dense[0]
    slab.width = min(most, dense.width - first)
    slab.singles = slab.singles + first if slab.singles else NULL
    slab.doubles = slab.doubles + first if slab.doubles else NULL
    slab.centre = slab.centre + first if slab.centre else NULL
    slab.rounded = NULL
    return slab


cdef inline Sink to_slots(int kind, void *out, Index stride, const Index *slots) noexcept nogil:
    return Sink(kind, out, stride, slots, NULL, NULL, NULL, NULL)


cdef inline Sink to_rows(void *out, Index stride) noexcept nogil:
    return to_slots(SINK_ROWS, out, stride, NULL)


cdef inline Sink to_columns(void *out, Index stride) noexcept nogil:
    return to_slots(SINK_COLUMNS, out, stride, NULL)


cdef inline Sink to_sums(double *out, const void *weights) noexcept nogil:
    return Sink(SINK_SUMS, out, 1, NULL, NULL, weights, NULL, NULL)
