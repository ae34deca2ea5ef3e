"""The experimental cimport interface. fastsmo/capi.pxd is its contract."""

import numpy as np

from fastsmo._kernels.kernels import LARGEST_VALUE
from fastsmo._functions.qp import minimise, signed_problem
from fastsmo._checks.settings import make_settings

from libc.math cimport INFINITY, fabs

from fastsmo._engine._supplied cimport SuppliedGram
from fastsmo._engine._simd cimport Index

cdef double LARGEST = LARGEST_VALUE

cdef struct Source:
    const Problem *problem
    bint out_of_range  # a row held a value that the solver cannot take


cdef int signed_rows(void *context, const Index *ids, Index count, double *out) noexcept nogil:
    """Rows of Q * yy', which is what the solver works on."""
    cdef Source *source = <Source *>context
    cdef const Problem *problem = source.problem
    cdef Index k, column
    if problem.rows(problem.context, <const Py_ssize_t *>ids, count, out):
        return -1
    for k in range(count):
        for column in range(problem.n):
            source.out_of_range |= not fabs(out[column]) <= LARGEST
            out[column] *= problem.y[ids[k]] * problem.y[column]
        out += problem.n
    return source.out_of_range


cdef object view(const double *values, Py_ssize_t count):
    if values == NULL:
        raise ValueError("p, y, lower, upper and alpha must not be NULL.")
    cdef double[::1] view = <double[:count]><double *>values
    return np.asarray(view)


cdef Options default_options() noexcept nogil:
    return Options(tol=1e-3, cache_size=200, max_iter=-1, max_time=INFINITY, warm_start=False)


cdef int solve_qp(const Problem *problem, const Options *options, double *alpha, Result *result) except -1 nogil:
    with gil:
        return run(problem, options, alpha, result)


cdef int run(const Problem *problem, const Options *options, double *alpha, Result *result) except -1:
    """Holds the GIL, which the solver releases for its search."""
    if problem == NULL or options == NULL or result == NULL or problem.rows == NULL:
        raise ValueError("The problem, its row function, the options and the result must not be NULL.")
    cdef Py_ssize_t n = problem.n
    if n < 1:
        raise ValueError(f"n must be at least 1; got {n}.")
    settings = make_settings(tol=options.tol, cache_size=options.cache_size, max_iter=options.max_iter,
                             max_time=options.max_time, n_jobs=1)
    answer = view(alpha, n)
    signs, signed = signed_problem(view(problem.p, n), view(problem.y, n), view(problem.lower, n),
                                   view(problem.upper, n), problem.delta, answer if options.warm_start else None)
    cdef Source source = Source(problem, False)
    cdef SuppliedGram gram = SuppliedGram()
    gram.connect(n, signed_rows, &source)
    try:
        found = minimise(gram, signs, signed, settings)[0]
    except RuntimeError:
        if source.out_of_range:
            raise ValueError(f"A row of Q holds NaN, or a value over {LARGEST:g} in size.") from None
        raise
    answer[:] = found.alpha
    result.status = {"optimal": OPTIMAL, "max_iter": MAX_ITER, "max_time": MAX_TIME, "stalled": STALLED}[found.status]
    result.b = found.b
    result.objective = found.objective
    result.violation = found.violation
    result.n_iter = found.n_iter
    return 0
