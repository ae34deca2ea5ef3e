"""The engine's double-double sums and the oracle's, each against Python's decimals."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.sparse as sp
from reference import from_sweep

from fastsmo._engine._features import FeatureGram
from fastsmo._engine._gram import multiply
from fastsmo._engine._linear import LinearGram
from fastsmo._engine._runtime import Team
from fastsmo._engine._supplied import CallableGram, SparseGram
from fastsmo._engine._tables import MatrixGram
from fastsmo._kernels.kernels import KERNELS
from fastsmo._kernels.layout import arrange

oracle, arithmetic = map(from_sweep, ["sweep_oracle", "sweep_arithmetic"])

NAMED = [name for name, kind in KERNELS.items() if kind.has_features]
DEGREE, COEF0 = 3, -0.3
decimals = np.vectorize(Decimal, otypes=[object])


@pytest.fixture(autouse=True)
def many_digits():
    with localcontext(prec=80):
        yield


def true_value(name, x, z, gamma):
    x, z, gamma = decimals(x), decimals(z), Decimal(gamma)
    base = gamma * (x @ z) + Decimal(COEF0)
    return {
        "linear": lambda: x @ z,
        "poly": lambda: base**DEGREE,
        "sigmoid": lambda: 1 - 2 / ((2 * base).exp() + 1),
        "rbf": lambda: (-gamma * ((x - z) ** 2).sum()).exp(),
        "laplacian": lambda: (-gamma * abs(x - z).sum()).exp(),
        "chi2": lambda: (-gamma * sum((a - b) ** 2 / (a + b) for a, b in zip(x, z, strict=True) if a + b)).exp(),
        "intersection": lambda: np.minimum(x, z).sum(),
        "tanimoto": lambda: x @ z / (x @ x + z @ z - x @ z),
        "cosine": lambda: x @ z / ((x @ x) * (z @ z)).sqrt(),
    }[name]()


def rows(scale=1.0):
    """Of unlike sizes, so that their differences are not doubles. The first feature is never zero."""
    random = np.random.default_rng(0)
    X = random.random((40, 5)) * 2.0 ** random.integers(-6, 2, (40, 5))
    X[:, 1:] *= random.random((40, 4)) < 0.7
    return scale * X


def assert_cancelling_sums_are_bounded(gram, values, size):
    """Each sum is of two terms that cancel, so its rounding to a double hides none of their error."""
    for first in range(1, len(values) - 1):
        weights = np.array([float(values[first + 1]), -float(values[first])])
        weights /= abs(weights).max()
        ids = np.array([first, first + 1], np.intp)
        (found,), (bound,) = multiply(gram, np.zeros(1, np.intp), ids, weights, Team(1), "extended")
        assert abs(Decimal(found) - values[ids] @ decimals(weights)) <= Decimal(bound) <= Decimal(size * 1e-18)


def assert_kernel_is_bounded(name, X, gamma, container=np.asarray):
    kernel = KERNELS[name](gamma, DEGREE, COEF0)
    gram = FeatureGram(arrange(container(X), kernel, Team(1), centred=kernel.shift_invariant), kernel)
    values = np.array([true_value(name, X[0], z, gamma) for z in X])
    assert_cancelling_sums_are_bounded(gram, values, gram.largest**2)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("name", [name for name in NAMED if name != "linear"])
def test_the_engines_kernel_values(name, container):
    for gamma in [1e-9, 0.03, 0.7, 3.0]:
        assert_kernel_is_bounded(name, rows(), gamma, container)


@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid", "laplacian", "chi2"])
def test_a_huge_gamma_does_not_magnify_underflow(name):
    assert_kernel_is_bounded(name, rows(1e-307 if name in ("laplacian", "chi2") else 3e-154), 1e307)


@pytest.mark.parametrize("form", ["asymmetric", "function", "sparse"])
def test_the_engines_sums_of_given_values(form):
    K = np.random.default_rng(0).random((30, 30))
    K = K if form == "asymmetric" else K + K.T
    grams = {
        "asymmetric": lambda: MatrixGram(K, Team(1)),
        "function": lambda: CallableGram(lambda ids: K[ids], len(K)),
        "sparse": lambda: SparseGram(sp.csr_matrix(K)),
    }
    assert_cancelling_sums_are_bounded(grams[form](), (decimals(K[0]) + decimals(K[:, 0])) / 2, 1)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_the_engines_linear_sums_where_w_cancels(container):
    X, kernel, ids = rows(), KERNELS["linear"](1.0, DEGREE, 0.0), np.arange(40, dtype=np.intp)
    weights = np.linalg.svd(X.T)[2][-1].copy()
    gram = LinearGram(arrange(container(X), kernel, Team(1), centred=False), kernel)
    sums, bounds = multiply(gram, ids, ids, weights, Team(1), "extended")
    errors = abs(decimals(sums) - decimals(X) @ (decimals(weights) @ decimals(X)))
    assert (errors <= decimals(bounds)).all() and bounds.max() < 1e-19


def whole(wide):
    return decimals(wide.rounded) + decimals(wide.rest)


@pytest.mark.parametrize("name", NAMED)
def test_the_oracles_kernel_values(name):
    X = rows()
    for gamma in [1e-9, 0.03, 30.0]:
        values = np.array([true_value(name, X[0], z, gamma) for z in X])
        found = whole(oracle.kernel_values(X[:1], X, name, gamma, DEGREE, COEF0))[0]
        assert (abs(found - values) <= Decimal(oracle.ROUNDING / 64) * abs(values)).all()


def test_the_oracles_long_sums():
    random = np.random.default_rng(0)
    a, b = np.sort(random.normal(size=3000)), np.exp(5 * random.normal(size=3000))
    error = whole(arithmetic.product(a, b).sum()) - decimals(a) @ decimals(b)
    assert abs(error) <= Decimal(oracle.ROUNDING / 64 * (abs(a) @ b))
