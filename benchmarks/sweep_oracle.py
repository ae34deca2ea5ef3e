"""Judges answers in double-double, from their coefficients alone. It shares no code with fastsmo.

Each function returns the least tol at which an answer is optimal: infinite if it is infeasible. The oracle's own
rounding counts in the answer's favour, so a figure over tol proves that "optimal" was false.
"""

import itertools
import math

import numpy as np
from sweep_arithmetic import Wide, difference, product

EPSILON = np.finfo(float).eps
ROUNDING = 2.0**-76  # of the terms' total size
FLOAT64 = 1e4 * EPSILON  # the same, for a sum that a report has made in float64
STORED = 4 * EPSILON  # of a coefficient: what it may lose in being stored
MISMATCH_SHARE = 1e-6  # of tol × Σ|β|: what a model's own w may add to the duality gap
BALANCE = 2e-13  # of the coefficients' total size: what an equality may miss by


def ratio(top, bottom):
    """0/0 is 0."""
    return top / np.where(bottom != 0, bottom, 1)


def summed(term, X, Z):
    """The sum of term(x, z) over the features, for each row of X and of Z. Blocks stay in the CPU's cache."""
    shared = X.any(axis=0) | Z.any(axis=0)
    X, Z, total = X.T[shared], Z.T[shared], Wide(np.zeros((len(X), len(Z))))
    step = 8000 // (Z.size + 1) + 1
    for first in range(0, X.shape[1], step):
        total[first : first + step] = term(X[:, first : first + step, None], Z[:, None]).sum(axis=0)
    return total


def square(values):
    return values * values


def kernel_values(X, Z, kernel, gamma=1.0, degree=3, coef0=0.0):
    """K(x, z) for each row of X and of Z. Distances are found by subtraction."""
    X = X.astype(float)
    Z = Z.astype(float)
    distances = {
        "rbf": lambda x, z: square(difference(x, z)),
        "laplacian": lambda x, z: abs(difference(x, z)),
        "chi2": lambda x, z: square(difference(x, z)) / difference(x, -z),
    }
    if kernel in distances:
        return (gamma * summed(distances[kernel], X, Z)).decay()
    if kernel == "intersection":
        return summed(lambda x, z: Wide(np.minimum(x, z)), X, Z)
    dots = summed(product, X, Z)
    own = product(X, X).sum()[:, None]
    other = product(Z, Z).sum()
    return {
        "linear": lambda: dots,
        "poly": lambda: math.prod([gamma * dots + coef0] * degree, start=Wide(np.ones((len(X), len(Z))))),
        "sigmoid": lambda: (gamma * dots + coef0).tanh(),
        "tanimoto": lambda: dots / (own + other - dots),
        "cosine": lambda: dots / (own.sqrt() * other.sqrt()),
    }[kernel]()


class Gram:
    """Products with one kernel matrix. A column is computed when it is first needed."""

    def __init__(self, X, kernel, **parameters):
        self.X = X
        self.kernel = kernel
        self.parameters = parameters
        self.known = np.zeros(len(X), bool)
        self.columns = None if kernel == "linear" else Wide(np.zeros((len(X), len(X))))

    def outputs(self, beta, b=0.0, rounding=ROUNDING):
        """K @ beta + b; the error bound of its entries' differences; and the further one of its intercept."""
        used = np.flatnonzero(beta)
        if self.kernel == "linear":
            return self._linear_outputs(used, beta[used], b, rounding)
        new = used[~self.known[used]]
        if len(new) and self.kernel == "precomputed":
            self.columns[new] = difference(self.X[new] / 2, self.X[:, new].T / -2)
        elif len(new):
            self.columns[new] = kernel_values(self.X[new], self.X, self.kernel, **self.parameters)
        self.known[new] = True
        terms = self.columns[used] * beta[used, None]
        error = rounding * (abs(terms.rounded).sum(axis=0).max() + abs(b))
        if self.kernel == "sigmoid" and rounding == FLOAT64:  # near 0, the library's tanh errs as it does near 1
            error += 16 * EPSILON * abs(beta).sum()
        return terms.sum(axis=0) + b, error, 0.0

    def _linear_outputs(self, used, weights, b, rounding):
        """With x = u + c, so that a large offset c does not swamp the sums. That subtraction is exact.

        Weights that sum to zero do so only up to rounding, and a model forms its w from centred rows.
        So what the rest of their sum would add, by way of the centre, is error too.
        """
        centre = self.X[0] * (abs(self.X[0]) > 2 * np.ptp(self.X, axis=0))
        U = self.X - centre
        total = math.fsum(weights)
        whole = Wide(total) + math.fsum([*weights, -total])
        w = product(U[used].T, weights).sum() + whole * centre
        outputs = (w * U).sum() + (w @ centre + b)
        sizes = abs(weights) @ abs(U[used])
        error = rounding * ((abs(U) @ sizes).max() + abs(outputs.rounded).max())
        rest = 0 if misses(weights) else abs(total)
        far = abs(self.X).max(axis=0)
        intercept_error = rounding * (abs(centre) @ sizes + abs(b)) + rest * (far @ far)
        return outputs, error + rest * (abs(U) @ abs(centre)).max(), intercept_error


class HeldPlanes:
    """Stands for the Gram of a linear kernel's model that holds its own w for each β and b."""

    def __init__(self, X, betas, coefs, intercepts):
        self.X = X
        self.planes = list(zip(betas, coefs, intercepts, strict=True))

    def w_of(self, beta, b):
        return next(w for own, w, own_b in self.planes if own_b == b and (own == beta).all())

    def outputs(self, beta, b, rounding=ROUNDING):
        return *plane_outputs(self.X, self.w_of(beta, b), b, rounding), 0.0

    def mismatches(self):
        """For each plane, the least tol that allows its distance from X'β."""
        return [
            mismatch_tol(mismatch_gap(self.X, beta, w, 0, 0, abs(math.fsum(beta))), beta) for beta, w, _ in self.planes
        ]


def at_least(rounded):
    """No more than the number that was rounded to this double."""
    return rounded * (1 - EPSILON * np.sign(rounded))


def extremes(beta, lower, upper, rising, falling=None, slack=0.0):
    """(m, M): the largest F that can rise and the smallest that can fall. Infinitely apart if beta is out of bounds."""
    if not ((lower - slack <= beta) & (beta <= upper + slack)).all():
        return np.inf, -np.inf
    m = rising.rounded[beta < upper - slack].max(initial=-np.inf)
    M = (rising if falling is None else falling).rounded[beta > lower + slack].min(initial=np.inf)
    return at_least(m), -at_least(-M)


def misses(beta, total=0.0):
    return not abs(math.fsum(beta) - total) <= BALANCE * (abs(beta).sum() + abs(total))


def one_intercept(m, M, error, intercept_error):
    """F is measured from b, which must lie between m − tol and M + tol."""
    return float(max(m - M - 2 * error, max(m, -M) - error - intercept_error))


def two_intercepts(first, second, error, intercept_error):
    """Each group has its (m, M), and b lies midway between their intercepts."""
    (m1, M1), (m2, M2) = first, second
    return float(max(max(m1 - M1, m2 - M2) - 2 * error, max(m1 + m2, -M1 - M2) / 2 - error - intercept_error))


def program(gram, beta, b, target, lower, upper, total=0.0):
    """Minimise β'Kβ/2 − target'β, within bounds and with a fixed sum."""
    outputs, *errors = gram.outputs(beta, b)
    return np.inf if misses(beta, total) else one_intercept(*extremes(beta, lower, upper, target - outputs), *errors)


def pairs_of(coef, labels, costs):
    """Each pair's β and signs, which are 0 outside it. `coef` is [other class, row]; the first class is positive."""
    for i, j in itertools.combinations(range(len(coef) + 1), 2):
        beta = np.where(labels == i, coef[j - 1], 0) + np.where(labels == j, coef[i], 0)
        yield beta, (1.0 * (labels == i) - (labels == j)) * (costs > 0)


def classifier(gram, coef, intercept, labels, costs, nu=None):
    """The worst pair. `nu` is one number, or one for each pair."""
    worst = -np.inf
    for k, ((beta, signs), b) in enumerate(zip(pairs_of(coef, labels, costs), intercept, strict=True)):
        first, second = signs > 0, signs < 0
        lower, upper = np.where(second, -costs, 0), np.where(first, costs, 0)
        if nu is None:
            worst = max(worst, program(gram, beta, b, 1.0 * first - second, lower, upper))
            continue
        # The model holds the answer divided by its margin, so its bounds are known only to within rounding.
        scale = np.broadcast_to(nu, len(intercept))[k] * (upper - lower).sum() / abs(beta).sum()
        outputs, *errors = gram.outputs(beta, b)
        groups = (
            extremes(scale * beta[own], lower[own], upper[own], -scale * outputs[own], slack=1e-12 * costs[own])
            for own in (first, ~first)
        )
        worst = max(worst, np.inf if misses(beta) else two_intercepts(*groups, *(scale * error for error in errors)))
    return worst


def margins(coef, labels, costs, nus):
    """What each pair of a ν classifier was divided by."""
    pairs = zip(pairs_of(coef, labels, costs), nus, strict=True)
    return np.array([nu * costs[signs != 0].sum() / abs(beta).sum() for (beta, signs), nu in pairs])


def tube_extremes(beta, lower, upper, F, epsilon):
    rising, falling = F - np.where(beta >= 0, epsilon, -epsilon), F + np.where(beta <= 0, epsilon, -epsilon)
    return extremes(beta, lower, upper, rising, falling)


def regressor(gram, beta, b, y, costs, epsilon=0.0, nu=None):
    """With `nu`, either α and α* add up to what it allows, or they are less and the tube has closed."""
    outputs, *errors = gram.outputs(beta, b)
    F = y - outputs
    spent = 0 if nu is None else abs(beta).sum() / (nu * costs.sum())
    if misses(beta) or spent > 1 + 1e-12:
        return np.inf
    closed = one_intercept(*tube_extremes(beta, -costs, costs, F, epsilon), *errors)
    if spent < 1 - 1e-11:
        return closed
    groups = extremes(np.maximum(beta, 0), 0, costs, F), extremes(np.minimum(beta, 0), -costs, 0, F)
    return min(closed, two_intercepts(*groups, *errors))


def plane_outputs(X, coef, b, rounding=ROUNDING):
    """X @ coef + b, and the error bound of it."""
    terms = product(X, coef)
    return terms.sum() + b, rounding * (abs(terms.rounded).sum(axis=1).max() + abs(b))


def implied_weights(X, beta, scaling):
    """X'β, with the intercept's feature last, and what the rounding of β may have done to it."""
    terms = product(np.c_[X, np.full(len(X), scaling)].T, beta)
    return terms.sum(), STORED * abs(terms.rounded).sum(axis=1)


def mismatch_gap(X, beta, coef, b, scaling, imbalance=0.0):
    """What the distance from the model's weights to X'β adds to the duality gap. β may lack some of a fixed sum."""
    implied, error = implied_weights(X, beta, scaling)
    error[:-1] += imbalance * abs(X).max(axis=0)
    return ((abs(np.append(coef, ratio(b, scaling)) - implied).rounded - error).clip(0) ** 2).sum() / 2


def mismatch_tol(gap, beta):
    return float(gap / (MISMATCH_SHARE * abs(beta).sum() + 1e-300))


def plane(X, beta, coef, b, y, lower, upper, ridge, epsilon, scaling, l1=False):
    """LinearSVC or LinearSVR: the dual's projected gradient at the model's own w and b, and how well they match X'β.

    With the l1 penalty, X'β must be a subgradient of it.
    """
    outputs, error = plane_outputs(X, coef, b)
    m, M = tube_extremes(beta, lower, upper, y - ridge * beta - outputs, epsilon)
    if l1:
        (slopes, slope_error), w = implied_weights(X, beta, scaling), np.append(coef, b)
        mismatch = ((abs(slopes - np.sign(w)) - 1.0 * (w == 0)).rounded - slope_error).max()
    else:
        mismatch = mismatch_tol(mismatch_gap(X, beta, coef, b, scaling), beta)
    return float(max(max(m, 0) - min(M, 0) - 2 * error, mismatch))


def joint_slopes(X, coefs, intercepts, labels, rounding=ROUNDING):
    """[class, row]: whether it is the row's own class, and its slope F less the own class's. And F's error bound."""
    own = labels == np.arange(len(coefs))[:, None]
    F = Wide(1.0 * own)
    errors = []
    for k, (coef, b) in enumerate(zip(coefs, intercepts, strict=True)):
        outputs, error = plane_outputs(X, coef, b, rounding)
        F[k] -= outputs
        errors.append(error)
    return own, (F - F[labels, np.arange(len(X))]).rounded, max(errors) + rounding


def joint(X, coefs, intercepts, labels, costs, scaling, betas):
    """Crammer and Singer's problem: each row's variables sum to zero, and only its own class's may be positive."""
    own, F, error = joint_slopes(X, coefs, intercepts, labels)
    if (betas > own * costs).any() or any(map(misses, betas.T)):
        return np.inf
    rising = np.where(betas < own * costs, F, -np.inf).max(axis=0)
    violation = (at_least(rising) + at_least(-F.min(axis=0))).max() - 2 * error
    gap = sum(mismatch_gap(X, *one, scaling) for one in zip(betas, coefs, intercepts, strict=True))
    return float(max(violation, mismatch_tol(gap, betas)))


def total_loss(shortfalls, costs, power, error):
    """The least and the most that the loss can be, if each shortfall is off by so much."""
    used = costs > 0
    return np.array([costs[used] @ (shortfalls[used] + shift).clip(0) ** power for shift in (-error, error)])


def kernel_objectives(gram, beta, b, y, costs, epsilon=None):
    """The ranges in which float64 may find the primal and the dual objective. A classifier has no `epsilon`."""
    outputs, error, intercept_error = gram.outputs(beta, b, FLOAT64)
    error += intercept_error + FLOAT64 * abs(y).max()
    quadratic = ((outputs - b) @ beta).rounded
    slack = error * abs(beta).sum() * np.array([-1, 1])
    shortfalls = (1 - y * outputs if epsilon is None else abs(y - outputs) - epsilon).rounded
    if isinstance(gram, HeldPlanes):  # its dual is that of a β with more digits than the model keeps
        primal = (gram.w_of(beta, b) ** 2).sum() / 2 + total_loss(shortfalls, costs, 1, error) + slack
        return primal, (-np.inf, primal[1])
    dual = beta @ y - (epsilon or 0) * abs(beta).sum() - quadratic / 2
    return quadratic / 2 + slack + total_loss(shortfalls, costs, 1, error), dual + slack


def plane_objective(X, coef, b, y, costs, power, epsilon, scaling, l1=False):
    """The same range for a linear model's primal objective, from its weights alone."""
    outputs, error = plane_outputs(X, coef, b, FLOAT64)
    shortfalls = (1 - y * outputs if epsilon is None else abs(y - outputs) - epsilon).rounded
    weights = np.append(coef, ratio(b, scaling))
    penalty = abs(weights).sum() if l1 else weights @ weights / 2
    return penalty + total_loss(shortfalls, costs, power, error + FLOAT64 * abs(y).max())


def joint_objective(X, coefs, intercepts, labels, costs, scaling):
    own, F, error = joint_slopes(X, coefs, intercepts, labels, FLOAT64)
    shortfalls = -np.where(own, np.inf, F).min(axis=0)
    penalty = (np.c_[coefs, ratio(intercepts, scaling)] ** 2).sum() / 2
    return penalty + total_loss(shortfalls, costs, 1, error)
