"""Another package's extension, as test_capi.py builds it: a linear SVM whose rows are computed in C."""

from libc.math cimport NAN

from fastsmo cimport capi

cdef extern from "Python.h":
    int PyGILState_Check() nogil

cdef struct Samples:
    const double *signed_rows  # y[i] * X[i]
    Py_ssize_t n, d
    int calls, calls_with_gil, failing_call


cdef int rows_of_q(void *context, const Py_ssize_t *rows, Py_ssize_t count, double *out) noexcept nogil:
    cdef Samples *samples = <Samples *>context
    cdef Py_ssize_t k, j, f, d = samples.d
    samples.calls += 1
    samples.calls_with_gil += PyGILState_Check()
    for k in range(count):
        for j in range(samples.n):
            out[k * samples.n + j] = 0
            for f in range(d):
                out[k * samples.n + j] += samples.signed_rows[rows[k] * d + f] * samples.signed_rows[j * d + f]
    if samples.calls == -samples.failing_call:
        out[0] = NAN
    return samples.calls == samples.failing_call


cdef double *values(array):
    """Memoryviews would make this file several times slower to compile."""
    return <double *><size_t>array.ctypes.data


def solve(signed_rows, p, y, lower, upper, alpha, delta=0, bint warm_start=False, int max_iter=-1, failing_call=0):
    """A negative `failing_call` makes that call return NaN."""
    cdef Samples samples = Samples(values(signed_rows), len(p), signed_rows.shape[1], 0, 0, failing_call)
    cdef capi.Problem problem = capi.Problem(len(p), rows_of_q, &samples, values(p), values(y), values(lower),
                                             values(upper), delta)
    cdef double *answer = values(alpha)
    cdef capi.Options options
    cdef capi.Result result
    with nogil:
        options = capi.default_options()
        options.tol, options.warm_start, options.max_iter = 1e-8, warm_start, max_iter
        capi.solve_qp(&problem, &options, answer, &result)
    status = {capi.OPTIMAL: "optimal", capi.MAX_ITER: "max_iter"}[result.status]
    return dict(result, status=status, calls=samples.calls, calls_with_gil=samples.calls_with_gil)
