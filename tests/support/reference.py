"""Independent answers for the tests. Nothing here shares code with fastsmo."""

import itertools
import sys
from importlib import import_module
from pathlib import Path

import clarabel
import numpy as np
import scipy.sparse as sp


def from_sweep(name):
    """One of the sweep's modules, such as its double-double oracle."""
    folder = str(Path(__file__).parents[2] / "benchmarks")
    sys.path.extend({folder} - set(sys.path))
    return import_module(name)


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X, dtype=float)


def gram(X, Z=None, kernel="rbf", gamma=1.0, degree=3, coef0=0.0):
    """The kernel matrix in plain float64, with RBF distances by subtraction."""
    X = dense(X)
    Z = X if Z is None else dense(Z)
    if kernel == "rbf":
        return np.exp(-gamma * np.array([((Z - x) ** 2).sum(axis=1) for x in X]))
    if kernel == "laplacian":
        return np.exp(-gamma * np.array([np.abs(Z - x).sum(axis=1) for x in X]))
    dots = X @ Z.T
    if kernel == "linear":
        return dots
    return (gamma * dots + coef0) ** degree if kernel == "poly" else np.tanh(gamma * dots + coef0)


def gram_of(model, X):
    """The training kernel matrix that an estimator's parameters describe."""
    if callable(model.kernel):
        return dense(model.kernel(X, X))
    X = dense(X)
    if model.kernel == "precomputed":
        return X
    spread = np.abs(X - X.mean(axis=0)).mean() if model.kernel == "laplacian" else X.var()
    gamma = {"scale": 1 / (X.shape[1] * spread or 1), "auto": 1 / X.shape[1]}.get(model.gamma, model.gamma)
    return gram(X, None, model.kernel, gamma, model.degree, model.coef0)


def blobs(n=200, d=4, classes=2, gap=1.5, seed=0):
    """Overlapping Gaussian classes, with labels 0, 1..."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % classes)
    centres = rng.normal(size=(classes, d))
    centres *= gap / np.linalg.norm(centres[0] - centres[1])
    return rng.normal(size=(n, d)) + centres[y], y


def extremes(beta, lower, upper, rising, falling=None):
    """(m, M): the largest F that can rise and the smallest that can fall. Asserts that beta is in bounds."""
    slack = 1e-12 * np.abs(beta).max()
    assert (beta <= upper + slack).all() and (beta >= lower - slack).all(), "a coefficient is out of bounds"
    falling = rising if falling is None else falling
    return rising[beta < upper - slack].max(initial=-np.inf), falling[beta > lower + slack].min(initial=np.inf)


def gap(m, M, b=0.0):
    """The violation m - M, or how far the intercept lies outside [M, m] if that is more."""
    return max(m - M, m - b, b - M)


def fit_violation(fit, K, y, C, weights=1.0):
    """The violation of a result of solve()."""
    signs = np.where(np.asarray(y) == np.unique(y)[1], 1.0, -1.0)
    beta, reach = fit.alpha * signs, signs * np.where(np.asarray(weights) > 0, C, 0) * weights
    assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum(), "the coefficients do not balance"
    return gap(*extremes(beta, np.minimum(reach, 0), np.maximum(reach, 0), signs - K @ beta), fit.b)


def _classifier_violations(model, K, y, weights):
    labels = np.searchsorted(model.classes_, y)
    weights = weights * model.class_weight_[labels]
    flip = -1 if len(model.classes_) == 2 else 1
    coef = np.zeros((len(model.classes_) - 1, len(y)))
    coef[:, model.support_] = flip * dense(model.dual_coef_)
    for pair, (a, b) in enumerate(itertools.combinations(range(len(model.classes_)), 2)):
        intercept = model.intercept_[pair]
        first, second = (labels == a) & (weights > 0), (labels == b) & (weights > 0)
        if not (first.any() and second.any()):
            continue
        beta, signs = first * coef[b - 1] + second * coef[a], 1.0 * first - second
        assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum(), "the coefficients do not balance"
        F, scale, groups, C = signs - K @ beta - flip * intercept, 1.0, [first | second], getattr(model, "C", 1.0)
        if hasattr(model, "nu"):
            nu = model.nu if getattr(model, "nu_", None) is None else model.nu_[pair]
            scale, groups = nu * weights[first | second].sum() / np.abs(beta).sum(), [first, second]
        for rows in groups:
            reach = signs[rows] * C * weights[rows]
            bounds = np.minimum(reach, 0), np.maximum(reach, 0)
            yield gap(*extremes(scale * beta[rows], *bounds, scale * F[rows])), scale * beta


def _regressor_violation(model, F, beta, cost):
    assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum(), "the coefficients do not balance"
    if not hasattr(model, "nu"):
        tube = model.epsilon
        return gap(
            *extremes(beta, -cost, cost, F - np.where(beta >= 0, tube, -tube), F + np.where(beta <= 0, tube, -tube))
        )
    spent = np.abs(beta).sum() / (model.nu * cost.sum())
    assert spent <= 1 + 1e-9, "the coefficients exceed what nu allows"
    if spent < 1 - 1e-9:  # optimal only if the tube has closed; each side of it may then be off by tol
        return gap(*extremes(beta, -cost, cost, F)) / 2
    above, below = extremes(np.maximum(beta, 0), 0, cost, F), extremes(np.minimum(beta, 0), -cost, 0, F)
    return max(above[0] - above[1], below[0] - below[1], (above[0] + below[0]) / 2, -(above[1] + below[1]) / 2)


def violation(model, X, y=None, sample_weight=None):
    """A fitted estimator's largest violation, less the rounding error that this check itself may make."""
    K = gram_of(model, X)
    weights = np.ones(len(K)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if hasattr(model, "classes_"):
        results = list(_classifier_violations(model, K, np.asarray(y), weights))
    else:
        beta = np.zeros(len(K))
        beta[model.support_] = dense(model.dual_coef_).ravel()
        decision = K @ beta + model.intercept_[0]
        if hasattr(model, "C"):
            cost = np.where(weights > 0, model.C, 0) * weights
            results = [(_regressor_violation(model, y - decision, beta, cost), beta)]
        else:
            assert abs(beta.sum() / (model.nu * weights.sum()) - 1) < 1e-9, "the coefficients miss nu"
            results = [(gap(*extremes(beta, 0, weights, -decision)), beta)]
    return max(found - 8 * np.finfo(float).eps * (np.abs(K) @ np.abs(beta)).max() for found, beta in results)


def qp(Q, p, y, lower, upper, delta=0.0):
    """Clarabel's minimiser and minimum of a'Qa/2 + p'a, with y'a = delta and lower <= a <= upper."""
    n = len(p)
    limits = np.concatenate([np.broadcast_to(upper, n), -np.broadcast_to(lower, n)])
    finite = np.isfinite(limits)
    A = sp.vstack([sp.csr_matrix(np.asarray(y, float)), sp.vstack([sp.eye(n), -sp.eye(n)], "csr")[finite]], "csc")
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(int(finite.sum()))]
    answer = clarabel.DefaultSolver(
        sp.triu(sp.csc_array(Q), format="csc"), p, A, np.append(delta, limits[finite]), cones, settings
    ).solve()
    assert "Solved" in str(answer.status), answer.status
    return np.array(answer.x), answer.obj_val
