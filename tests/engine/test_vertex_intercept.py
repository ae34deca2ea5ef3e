"""With every variable at a bound, the intercept is the middle of its optimal range, however the sums round."""

import itertools

import numpy as np
import pytest
from reference import gram

from fastsmo import SVC, OneClassSVM

pytestmark = pytest.mark.filterwarnings("error")


def middle(outputs, signs):
    """Every row is inside the margin, so b may go from the last negative row's to the first positive row's."""
    return ((-1 - outputs[signs < 0]).max() + (1 - outputs[signs > 0]).min()) / 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("table", ["plain", "equal rows", "weighted", "many classes"])
def test_balanced_classes_at_a_tiny_c(table, kernel, seed):
    rng = np.random.default_rng(seed)
    n, n_classes = (1500, 9) if table == "many classes" else (3001, 2)
    y = rng.choice(n_classes, n, p=rng.dirichlet(np.full(n_classes, 4)))
    X = rng.normal(size=(n, 3)) + y[:, None] % 3 + 5
    X = np.round(X / 2) if table == "equal rows" else X
    weights, class_weight = np.ones(n), "balanced"
    if table == "weighted":  # balanced by the caller
        weights, class_weight = rng.choice([0.1, 0.7], n), None
        weights *= n / np.bincount(y, weights)[y]
    for order in np.arange(n), rng.permutation(n):
        model = SVC(kernel=kernel, gamma=0.3, C=1e-6, class_weight=class_weight, decision_function_shape="ovo")
        model.fit(X[order], y[order], weights[order])
        outputs = (model.decision_function(X) - model.intercept_).reshape(n, -1)
        for pair, (a, b) in enumerate(itertools.combinations(range(n_classes), 2)):
            signs = ((y == a) * 1.0 - (y == b)) * (-1 if n_classes == 2 else 1)
            assert model.intercept_[pair] == pytest.approx(middle(outputs[:, pair], signs), abs=1e-6)


def test_one_class_whose_total_fills_whole_rows():
    X = np.random.default_rng(0).normal(size=(3000, 2)) * np.repeat([1e-3, 1], [2700, 300])[:, None]
    X[2700:] *= 5 / np.linalg.norm(X[2700:], axis=1, keepdims=True)
    model = OneClassSVM(kernel="rbf", gamma=0.02, nu=0.1).fit(X, sample_weight=np.full(3000, 0.01))
    assert sorted(model.support_) == list(range(2700, 3000))
    sums = gram(X, X[model.support_], gamma=0.02) @ model.dual_coef_[0]
    assert model.offset_[0] == pytest.approx((sums[2700:].max() + sums[:2700].min()) / 2, abs=1e-3)
