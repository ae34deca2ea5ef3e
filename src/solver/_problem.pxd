from fastsmo._engine._simd cimport Index

# Minimise beta' K beta / 2 - target' beta, with lower <= beta <= upper and a fixed sum in each group.
#
# A point is one row of K. Regression gives each point two variables, one for each side of the tube:
# variable v belongs to point v % n_points, and K acts on the sum of a point's variables.
cdef struct Problem:
    Index n_points
    int sides                   # variables a point: 1 or 2
    int n_groups                # equality constraints: 1, or 2 for the nu models
    const Index *rows           # by point: its row of K
    const double *target        # by variable, as are the next four
    const double *lower
    const double *upper
    const unsigned char *group  # NULL if there is one group
    double *beta                # the start, and then the answer
    double *sums                # by point: K @ beta, for the start too if the solver was told so
    double totals[2]            # by group: the sum of beta

# What is known about one beta. With F = target - K @ beta, the optimum has a level b in each group
# such that F <= b wherever beta can rise and F >= b wherever it can fall. _batch.FIGURES names these.
cdef struct Figures:
    double level[2]        # b, by group
    double violation       # m - M, in the worse group
    double outward         # how far F passes b where beta could move away from zero
    double inward          # the same where beta could move toward zero
    double outside         # how far beta passes a bound
    double imbalance       # how far a group's sum is from its total
    double mass            # the sum of |beta|
    double linear          # target' beta
    double quadratic       # beta' K beta; NaN unless every term of it was summed in float64
    double gap             # primal minus dual objective, leaving out infinite bounds
    double status
    double steps
    double noise           # the usual size of float64's rounding error in F
    double curved_down     # nonzero if a pair showed that K is not positive semidefinite
    double rounds
    double values[2]       # kernel values computed: by the search, and by the certificate
    double seconds[5]      # in selection, tiles, steps, updates and the certificate

cdef enum:
    OPTIMAL, MAX_ITER, MAX_TIME, STOPPED, STALLED, UNBOUNDED


cdef inline int group_of(const Problem *problem, Index variable) noexcept nogil:
    return problem.group[variable] if problem.group else 0


cdef inline Index point_of(const Problem *problem, Index variable) noexcept nogil:
    return variable if variable < problem.n_points else variable - problem.n_points


cdef inline double net(const Problem *problem, Index point) noexcept nogil:
    """The sum of a point's variables."""
    return problem.beta[point] + (problem.beta[problem.n_points + point] if problem.sides == 2 else 0)


cdef inline double residual(const Problem *problem, Index variable) noexcept nogil:
    """F"""
    return problem.target[variable] - problem.sums[point_of(problem, variable)]


cdef double shortfall(const Problem *problem, int group) noexcept nogil
cdef void make_feasible(Problem *problem) noexcept nogil
cdef void find_extremes(const Problem *problem, const Index *points, Index count, double *m, double *M) noexcept nogil
cdef void measure(const Problem *problem, Figures *figures) noexcept nogil
