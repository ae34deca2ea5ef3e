"""Inputs for the back ends' tests, and their kernel values in double-double, from the definitions."""

import numpy as np
import scipy.sparse as sp
from reference import from_sweep

from fastsmo._checks.settings import make_settings
from fastsmo._engine._gram import multiply
from fastsmo._kernels.data import prepare
from fastsmo._kernels.kernels import KERNELS

oracle = from_sweep("sweep_oracle")

NAMES = ["rbf", "poly", "sigmoid", "laplacian", "chi2", "intersection", "tanimoto", "cosine"]
LAYOUTS = ["dense", "float32", "mostly zero", "csr", "wide csr"]
PARAMETERS = {"gamma": 0.05, "degree": 3, "coef0": 0.25}


def rows_for(name, layout, n=150, width=40, seed=0):
    """X and two classes. Row 3 is empty."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    X = np.abs(X) if name in ("chi2", "intersection") else X
    if layout not in ("dense", "float32"):
        X *= rng.random(X.shape) < 0.15
    X[3] = 0
    score = X @ rng.normal(size=width) + rng.normal(size=n)
    y = (score > np.median(score)).astype(int)
    if "csr" in layout:
        X, gap = sp.csr_matrix(X), (2**31 - 1) // width if layout == "wide csr" else 1
        X = sp.csr_matrix((X.data, X.indices * gap, X.indptr), shape=(n, width * gap))
    return X.astype(np.float32) if layout == "float32" else X, y


def true_gram(X, Z, name, gamma, degree=3, coef0=0.0):
    if sp.issparse(X):
        both = sp.vstack([X, sp.csr_matrix(Z)], "csr")
        both = sp.csr_matrix((both.data, np.unique(both.indices, return_inverse=True)[1], both.indptr)).toarray()
        X, Z = both[: X.shape[0]], both[X.shape[0] :]
    return oracle.kernel_values(X, Z, name, gamma, degree, coef0)


def product_errors(X, name, device, precision, **parameters):
    """For some rows' sums on a device: their true errors, their bounds, and the sums of their terms' sizes."""
    rng, parameters = np.random.default_rng(1), PARAMETERS | parameters
    n = X.shape[0]
    rows, ids = np.append(rng.integers(n, size=n - 10), 3), np.append(rng.permutation(n)[: n // 2], 3)
    weights = rng.normal(size=len(ids))
    settings = make_settings(tol=1e-3, cache_size=1, max_iter=-1, max_time=None, n_jobs=1, device=device)
    with prepare(X, KERNELS[name](**parameters), settings) as data:
        sums, bounds = multiply(data.gram(), rows, ids, weights, settings.team(), precision)
    K = true_gram(X[rows], X[ids], name, **parameters)
    return abs(sums - K @ weights).rounded, bounds, np.abs(K.rounded).max() * np.abs(weights).sum()


def far_rows(name, layout):
    """Two tight clumps, so far apart that one is far from any centre; and some rows between near and far."""
    X = np.abs(rows_for(name, "dense" if layout == "dense" else "mostly zero")[0])
    X[:60, 0] += 1e7
    X[60:80, 0] += np.linspace(50, 70, 20) ** (1 if name == "rbf" else 2)
    return X if layout == "dense" else sp.csr_matrix(X)
