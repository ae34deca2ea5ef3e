# The vector code, as src/vector/vector.h declares and explains it.
from libc.stdint cimport int32_t, int64_t

cdef extern from "vector/vector.h" nogil:
    ctypedef Py_ssize_t Index

    enum:
        PACK_ROWS, PACK_PADDING, SCAN_PADDING, FEATURE_BLOCK, PANEL_FEATURES
        STREAM_ROWS, COLUMN_BLOCK, FAR_EXPONENT, SCRATCH_BYTES
        KERNEL_LINEAR, KERNEL_POLY, KERNEL_RBF, KERNEL_SIGMOID
        SINK_ROWS, SINK_COLUMNS, SINK_SUMS

    ctypedef struct Kernel:
        int kind, degree
        double gamma, coef0

    ctypedef struct Matrix:
        Index width
        const double *values
        const int32_t *columns
        const int64_t *starts
        const double *centre
        const float *rounded
        const double *norms

    ctypedef struct Pack:
        Index count, padded
        void *memory[2]

    ctypedef struct Sink:
        int kind
        void *out
        Index stride
        const void *weights
        Index weight_stride, n_sums
        const Index *targets

    ctypedef struct Partner:
        Index position
        double gain, violation

    ctypedef struct Ops:
        int real_size, lanes
        double epsilon, closed
        int (*pack)(Pack *, const Kernel *, const Matrix *, const Index *, Index) noexcept nogil
        void (*tile)(const Pack *, const Matrix *, const Index *, Index, Index, const Sink *, void *) noexcept nogil
        void (*combine)(void **, const double *, Index, Index, Index, double *) noexcept nogil
        Index (*update_and_find_top)(void *, const void *, double, const void *, double, const void *,
                                     Index) noexcept nogil
        Partner (*find_partner)(const void *, double, const void *, const void *, double, double, const void *,
                                Index) noexcept nogil

    ctypedef struct Level:
        const char *name
        const Ops *single
        const Ops *exact
        double (*dot)(const double *, const double *, Index) noexcept nogil
        void (*project)(const Matrix *, const Index *, Index, Index, const double *, double *) noexcept nogil


cdef const Level *level() noexcept nogil


# An array of "reals" holds float32 or float64, whichever its Ops table works in.

cdef inline bint is_exact(const Ops *ops) noexcept nogil:
    return ops.real_size == sizeof(double)


cdef inline double read(const Ops *ops, const void *reals, Index k) noexcept nogil:
    return (<const double *>reals)[k] if is_exact(ops) else (<const float *>reals)[k]


cdef inline void write(const Ops *ops, void *reals, Index k, double value) noexcept nogil:
    if is_exact(ops):
        (<double *>reals)[k] = value
    else:
        (<float *>reals)[k] = <float>value


cdef inline void *skip(const Ops *ops, const void *reals, Index count) noexcept nogil:
    return <char *>reals + count * ops.real_size


cdef inline Index round_up(Index count, Index unit) noexcept nogil:
    return (count + unit - 1) // unit * unit
