"""Other units, or another order of the rows, give the same model: for every model and named kernel."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone, is_regressor

from fastsmo import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from fastsmo._kernels.kernels import KERNELS

pytestmark = pytest.mark.filterwarnings("ignore:The classes overlap")

# K(sx, sz) = s^power K(x, z), with the default gamma.
POWERS = {"linear": 2, "intersection": 1, "precomputed": 1}
KERNEL_MODELS = [SVC(), SVC(C=1e-3, class_weight="balanced"), NuSVC(nu=0.4), SVR(), NuSVR(), OneClassSVM(nu=0.3)]
MODELS = [
    *(clone(model).set_params(kernel=kernel) for model in KERNEL_MODELS for kernel in KERNELS),
    *(LinearSVC(loss=loss) for loss in ("hinge", "squared_hinge")),
    LinearSVC(penalty="l1"),
    LinearSVC(multi_class="crammer_singer"),
    *(LinearSVR(loss=loss, epsilon=0.1) for loss in ("epsilon_insensitive", "squared_epsilon_insensitive")),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: "".join(str(model).split()))
SEEDS = range(4)
ALIKE = 0.03  # of the outputs' spread, at the default tol


def table(model, seed):
    """Rows with no negative value, their targets and weights, and a generator for the test's own draws."""
    random = np.random.default_rng(seed)
    n, width = random.integers(40, 140), random.integers(3, 9)
    X = random.gamma(2, 0.5, (n, width)) * (random.random((n, width)) < random.choice([0.7, 1]))
    y = X[:, 0] - X[:, 1] + 0.3 * random.normal(size=n)
    if not is_regressor(model):
        y = np.searchsorted(np.quantile(y, [0.45] if seed % 2 else [0.3, 0.65]), y)
    weights = random.uniform(0.5, 2, n) if seed % 4 == 3 else np.ones(n)
    if kernel_of(model) == "precomputed":
        return (1 + X @ X.T / width) ** 2, y, weights, random
    return sp.csr_matrix(X) if seed % 4 >= 2 else X, y, weights, random


def kernel_of(model):
    return getattr(model, "kernel", "linear")


def fitted(model, X, y, weights, **changes):
    model = clone(model).set_params(**changes)
    if hasattr(model, "decision_function_shape"):
        model.set_params(decision_function_shape="ovo")
    if kernel_of(model) == "sigmoid":  # where it is nearly linear, so that there is one optimum
        model.set_params(gamma=0.01 / X.shape[1] / X.mean() ** 2)
    return model.fit(X, y, weights)


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_alike(found, expected, tol=1e-3):
    assert_allclose(found, expected, rtol=0, atol=ALIKE * expected.std() + 3 * tol)


@every_model
def test_other_units_of_x(model):
    for seed in SEEDS:
        X, y, weights, random = table(model, seed)
        plain, unit = fitted(model, X, y, weights), 10 ** random.uniform(*[(-9, -2), (1, 4)][seed // 2])
        factor = unit ** (1 if getattr(model, "penalty", "") == "l1" else POWERS.get(kernel_of(model), 0))
        changes = {"C": model.C / factor} if "C" in model.get_params() else {}
        if hasattr(model, "intercept_scaling"):
            changes["intercept_scaling"] = unit
        scaled = fitted(model, unit * X, y, weights, **changes)
        assert plain.kkt_.ok and scaled.kkt_.ok
        own_unit = factor if isinstance(model, OneClassSVM) else 1
        assert_alike(outputs(scaled, unit * X) / own_unit, outputs(plain, X))


@pytest.mark.parametrize("model", filter(is_regressor, MODELS), ids=lambda model: "".join(str(model).split()))
def test_other_units_of_y(model):
    for seed in SEEDS:
        X, y, weights, random = table(model, seed)
        plain, unit = fitted(model, X, y, weights), 10 ** random.uniform(*[(-12, -2), (1, 6)][seed % 2])
        changes = {} if "squared" in getattr(model, "loss", "") else {"C": unit * model.C}
        if "epsilon" in model.get_params():
            changes["epsilon"] = unit * model.epsilon
        scaled = fitted(model, X, unit * y, weights, **changes)
        assert scaled.kkt_.ok
        assert_alike(scaled.predict(X) / unit, plain.predict(X))


@every_model
def test_other_units_of_the_weights(model):
    for seed in SEEDS:
        X, y, weights, random = table(model, seed)
        plain, unit = fitted(model, X, y, weights), 10 ** random.uniform(*[(-9, -2), (1, 4)][seed % 2])
        changes = {"C": model.C / unit} if "C" in model.get_params() else {}
        scaled = fitted(model, X, y, unit * weights, **changes)
        assert scaled.kkt_.ok
        assert_alike(outputs(scaled, X) / (unit if isinstance(model, OneClassSVM) else 1), outputs(plain, X))


@every_model
def test_another_order_of_the_rows(model):
    for seed in SEEDS:
        X, y, weights, random = table(model, seed)
        order = random.permutation(len(y))
        queries = X[:, order] if kernel_of(model) == "precomputed" else X
        plain, shuffled = fitted(model, X, y, weights), fitted(model, queries[order], y[order], weights[order])
        assert_alike(outputs(shuffled, queries), outputs(plain, X))
        assert_allclose(shuffled.intercept_, plain.intercept_, rtol=ALIKE, atol=ALIKE * outputs(plain, X).std() + 3e-3)
