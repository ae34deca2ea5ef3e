"""solve() reaches the optimum that a closed form or a general QP solver gives."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs, fit_violation, gram, qp

from fastsmo import solve

pytestmark = pytest.mark.filterwarnings("error")

KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    "rbf": {"kernel": "rbf", "gamma": 0.3},
}


def test_three_points_give_the_closed_form():
    X, y = np.array([[3.0, 3], [4, 3], [1, 1]]), np.array([1, 1, -1])
    fit = solve(X, y, C=np.inf)
    assert fit.status == "optimal"
    assert fit.w == pytest.approx([0.5, 0.5])
    assert fit.b == pytest.approx(-2)
    assert fit.alpha == pytest.approx([0.25, 0, 0.25])
    assert fit.margin == pytest.approx(np.sqrt(2))
    assert fit.support.tolist() == [0, 2]
    assert fit.support_vectors.tolist() == [[3, 3], [1, 1]]
    assert fit.decision_function([[2, 2], [4, 3]]) == pytest.approx([0, 1.5], abs=1e-12)


def test_both_textbook_intercepts_agree_with_ours():
    X, labels = blobs(150, gap=9)
    y = 2 * labels - 1
    fit = solve(X, y, C=np.inf, tol=1e-9)
    scores = X @ fit.w
    assert (y - scores)[fit.support] == pytest.approx(fit.b, abs=1e-8)
    assert -(scores[y < 0].max() + scores[y > 0].min()) / 2 == pytest.approx(fit.b, abs=1e-8)


@pytest.mark.parametrize("C", [0.1, 30])
@pytest.mark.parametrize("name", KERNELS)
def test_objective_matches_clarabel(name, C):
    X, y = blobs(200)
    K, signs = gram(X, **KERNELS[name]), 2.0 * y - 1
    alpha, minimum = qp(K * np.outer(signs, signs), -np.ones(len(y)), signs, 0, C)
    fit = solve(X, y, C=C, tol=1e-8, **KERNELS[name])
    beta = fit.alpha * signs
    assert fit.alpha.sum() - beta @ K @ beta / 2 == pytest.approx(-minimum, rel=1e-6)
    assert fit.kkt.dual_objective == pytest.approx(-minimum, rel=1e-6)
    assert fit.kkt.primal_objective == pytest.approx(-minimum, rel=1e-6)
    assert fit.decision_function(X) - fit.b == pytest.approx(K @ (alpha * signs), abs=1e-3)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("kernel", [*KERNELS.values(), {"kernel": "sigmoid", "gamma": 0.05, "coef0": -0.5}], ids=str)
def test_weighted_fit_of_several_working_sets_meets_tol(kernel, container):
    X, y = blobs(1300, d=5)
    weights = np.random.default_rng(0).integers(0, 4, len(y)) / 2
    fit = solve(container(X), y, C=2, sample_weight=weights, **kernel)
    assert fit.converged
    assert fit_violation(fit, gram(X, **kernel), y, 2, weights) <= 1e-3


def test_the_larger_label_is_positive():
    fit = solve([[0.0], [2.0]], ["yes", "no"], C=np.inf)
    assert (fit.w[0], fit.b) == pytest.approx((-1, 1))
    assert fit.predict([[-1], [3]]).tolist() == ["yes", "no"]


def test_a_fit_prints_its_figures():
    printed = " ".join(str(solve([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=np.inf)).split())
    for part in ("linear kernel: optimal", "support vectors 2 of 3", "w [0.5 0.5]", "b -2 ", "margin 1.414213562"):
        assert part in printed
    assert "KKT conditions hold at tol=0.001" in printed
