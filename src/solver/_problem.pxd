from fastsmo._engine._simd cimport Index

# Minimise beta' K beta / 2 - target' beta, with lower <= beta <= upper and a fixed sum in each group.
#
# A point is one row of K. Regression gives each point two variables, one for each side of the tube:
# variable v belongs to point v % n_points, and K acts on the sum of a point's variables.
cdef struct Problem:
    Index n_points
    int sides                   # variables a point: 1 or 2
    int n_groups                # 1, or 2 for the nu models
    bint balanced               # False if the one group's sum is free; its intercept is then 0
    const Index *rows           # by point: its row of K
    const double *ridge         # by point: added to K's diagonal, for squared losses; or NULL
    const double *target        # by variable, as are the rest
    const double *lower
    const double *upper
    const unsigned char *group  # NULL if there is one group
    double *beta                # the start, and then the answer
    double totals[2]            # by group: the sum of beta

# What is known about one beta. With F = target - K @ beta, the optimum has an intercept b in each group
# such that F <= b wherever beta can rise and F >= b wherever it can fall. Python sees these fields by name.
cdef struct Figures:
    double intercept[2]    # b, by group
    double violation   # m - M, in the worse group; NaN, as are the figures that need F, if time ran out first
    double outward     # how far F passes b where beta could move away from zero
    double inward      # the same where beta could move toward zero
    double outside     # how far beta passes a bound
    double imbalance   # how far a group's sum is from its total
    double mass        # the sum of |beta|
    double linear      # target' beta
    double quadratic   # beta' K beta; NaN unless every term of it was summed in float64
    double gap         # primal minus dual objective, leaving out infinite bounds
    double primal      # the primal objective, of a held w: the gap may then be too large to add to the dual
    double mean_fit    # the mean of K @ beta + b over the points
    double shift       # what the sums lost when the rows were centred; `intercept` allows for it
    double noise       # the usual size of float64's rounding error in F
    double shift_noise  # and in the model's outputs, by way of the centre
    Index steps
    Index sampled      # 0, unless time allowed only a sample of the fit's rows: then, how many
    int rounds
    int plane          # 0 if w is X' beta. Otherwise the figures are those of a w that is held, and this is its number
    signed char status
    signed char curved_down  # a pair showed that K is not positive semidefinite

cdef enum Status:
    OPTIMAL, MAX_ITER, MAX_TIME, STOPPED, STALLED, UNBOUNDED


cdef inline Index n_variables(const Problem *problem) noexcept nogil:
    return problem.n_points * problem.sides


cdef inline int group_of(const Problem *problem, Index variable) noexcept nogil:
    return problem.group[variable] if problem.group else 0


cdef inline Index point_of(const Problem *problem, Index variable) noexcept nogil:
    return variable if variable < problem.n_points else variable - problem.n_points


cdef inline bint is_free(const Problem *problem, Index variable) noexcept nogil:
    return (problem.lower[variable] < problem.beta[variable]) & (problem.beta[variable] < problem.upper[variable])


cdef inline double net(const Problem *problem, Index point) noexcept nogil:
    """The sum of a point's variables."""
    return problem.beta[point] + (problem.beta[problem.n_points + point] if problem.sides == 2 else 0)


cdef inline double own_part(const Problem *problem, Index point) noexcept nogil:
    """The ridge's part of a point's sum."""
    return problem.ridge[point] * net(problem, point) if problem.ridge else 0


cdef inline double residual(const Problem *problem, const double *sums, Index variable) noexcept nogil:
    """F, from the sums K @ beta by point."""
    cdef Index point = point_of(problem, variable)
    return problem.target[variable] - own_part(problem, point) - sums[point]


cdef list view_problem(single, Problem *problem)
cdef double shortfall(const Problem *problem, int group, double *mass) noexcept nogil
cdef bint cancel_sides(Problem *problem) noexcept nogil
cdef void make_feasible(Problem *problem) noexcept nogil
cdef void find_extremes(const Problem *problem, const double *sums, double *m, double *M) noexcept nogil
cdef double find_intercept(const Problem *problem, const double *sums, int group, double m, double M) noexcept nogil
cdef void measure(const Problem *problem, const double *sums, const double *intercepts, Figures *figures) noexcept nogil
