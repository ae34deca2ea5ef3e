# fastsmo.solve_qp for Cython code. Experimental: it may change in any release, so build an extension
# against the version of fastsmo that it will run with.

# Writes row rows[k] of Q to out[k * n : (k + 1) * n], for each k below count. An index may repeat.
# Returns 0, or anything else to abandon the fit. It runs on the caller's thread, without the GIL.
ctypedef int (*RowFunction)(void *context, const Py_ssize_t *rows, Py_ssize_t count, double *out) noexcept nogil

# Minimise alpha' Q alpha / 2 + p' alpha, with y' alpha = delta and lower <= alpha <= upper.
cdef struct Problem:
    Py_ssize_t n         # variables, and the length of each array
    RowFunction rows     # of Q, which is trusted to be symmetric
    void *context        # handed to `rows`
    const double *p
    const double *y      # +1 or -1
    const double *lower  # may be infinite, as may upper
    const double *upper
    double delta

cdef struct Options:
    double tol
    double cache_size    # MiB
    Py_ssize_t max_iter  # -1 for no limit
    double max_time      # seconds; infinite for no limit
    bint warm_start      # start from what alpha holds, repaired if it is infeasible

cdef enum Status:
    OPTIMAL, MAX_ITER, MAX_TIME, STALLED

cdef struct Result:
    Status status
    double b             # (Q alpha + p)[i] + b * y[i] = 0 wherever alpha[i] is between its bounds
    double objective
    double violation
    Py_ssize_t n_iter

cdef Options default_options() noexcept nogil

# Fills in alpha[0:n] and the result, or leaves both alone and raises: ValueError if the problem is
# invalid, infeasible or unbounded, and RuntimeError if `rows` fails. The caller need not hold the GIL.
# It is taken to set up, to finish, and for a moment now and then to look for Ctrl-C.
cdef int solve_qp(const Problem *problem, const Options *options, double *alpha, Result *result) except -1 nogil
