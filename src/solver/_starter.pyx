"""A starter is another method, which moves beta close to the optimum where SMO would be slow.

It hands back only a feasible beta. SMO goes on from there, and the gate judges the end, so a starter needs no proof.
"""

from libc.math cimport INFINITY, fabs

from fastsmo._engine._problem cimport n_variables


cdef Shape shape_of(const Problem *problem) noexcept nogil:
    cdef Shape shape = Shape(True, False, problem.totals[0] == problem.totals[1] == 0, False, 0, 0)
    cdef double lower, upper
    cdef Index v
    for v in range(n_variables(problem)):
        shape.star &= (problem.lower[v] <= 0) & (problem.upper[v] >= 0)
        lower, upper = fabs(problem.lower[v]), fabs(problem.upper[v])
        shape.cold &= problem.beta[v] == 0
        shape.open |= lower + upper == INFINITY
        shape.finite_mass += (lower if lower < INFINITY else 0) + (upper if upper < INFINITY else 0)
        shape.largest_target = max(shape.largest_target, fabs(problem.target[v]))
    shape.open &= not problem.ridge
    shape.cone = shape.open and shape.star and shape.finite_mass == 0
    return shape


cdef class Starter:
    """This one never runs."""

    cdef void serve(self, void *solver, StopTest must_stop, double tol, Limits limits) noexcept:
        self.solver = solver
        self.must_stop = must_stop
        self.tol = tol
        self.limits = limits

    cdef bint begin(self, const Problem *problem, Shape shape, bint follows) noexcept nogil:
        """Take up a problem, which `follows` the last if it is the same at another C. True to run before SMO does."""
        return False

    cdef void note_start(self) noexcept nogil:
        """The iterate has just been loaded."""

    cdef void note_round(self, Index steps) noexcept nogil:
        """SMO has finished a round of so many steps."""

    cdef bint is_due(self, double violation) noexcept nogil:
        """Whether to run now, in place of SMO's next round."""
        return False

    cdef Start run(self, Problem *problem, Index most_rounds) noexcept nogil:
        """Overwrite the problem's beta with a better one."""
        return Start(0, False, False)
