"""check_kkt() accepts optima and nothing else, and a fit's own report agrees with it."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs, extremes, gram, qp

from fastsmo import check_kkt, solve
from fastsmo._training import devices as _training

C = 2.0
CONDITIONS = ("stationarity", "primal_feasibility", "dual_feasibility", "complementary_slackness")
OBJECTIVES = ("primal_objective", "dual_objective", "duality_gap")
X, y = blobs(120)
SIGNS = 2.0 * y - 1


@pytest.fixture(scope="module")
def optimum():
    return solve(X, y, C=C, tol=1e-9)


def feasible_alpha(seed):
    alpha = np.random.default_rng(seed).uniform(0, C, len(y))
    totals = np.bincount(y, alpha)
    return alpha * (totals.min() / totals)[y]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_weak_duality_and_the_figures_of_a_feasible_alpha(kernel, seed):
    K, alpha = gram(X, kernel=kernel, gamma=0.5), feasible_alpha(seed)
    report = check_kkt(X, y, alpha, C=C, b=0.3, kernel=kernel, gamma=0.5)
    best = -qp(K * np.outer(SIGNS, SIGNS), -np.ones(len(y)), SIGNS, 0, C)[1]
    assert not report.ok
    assert report.dual_objective < best < report.primal_objective

    beta = alpha * SIGNS
    m, M = extremes(beta, np.minimum(C * SIGNS, 0), np.maximum(C * SIGNS, 0), SIGNS - K @ beta)
    margins, half_norm = SIGNS * (K @ beta + 0.3), beta @ K @ beta / 2
    assert report.violation == pytest.approx(m - M)
    assert report.primal_feasibility == pytest.approx((1 - margins).max())
    assert report.complementary_slackness == pytest.approx((margins - 1).max())
    assert report.dual_objective == pytest.approx(alpha.sum() - half_norm)
    assert report.primal_objective == pytest.approx(half_norm + C * np.maximum(1 - margins, 0).sum())
    assert report.duality_gap == pytest.approx(report.primal_objective - report.dual_objective)


def test_the_gap_closes_at_the_optimum(optimum):
    report = check_kkt(X, y, optimum.alpha, C=C, b=optimum.b, w=optimum.w, tol=1e-8)
    assert report.ok
    assert abs(report.duality_gap) <= 1e-8 * report.dual_objective
    assert max(getattr(report, name) for name in CONDITIONS) <= 1e-8


def test_accepts_an_optimum_worked_out_by_hand():
    report = check_kkt([[3, 3], [4, 3], [1, 1]], [1, 1, -1], [0.25, 0, 0.25], C=np.inf, b=-2, w=[0.5, 0.5], tol=1e-12)
    assert report.ok
    assert (report.primal_objective, report.dual_objective) == pytest.approx((0.25, 0.25))


@pytest.mark.parametrize(
    ("spoil", "broken"),
    [
        pytest.param(lambda fit: {"alpha": 0.9 * fit.alpha}, "violation", id="scaled down"),
        pytest.param(lambda fit: {"alpha": 1.1 * fit.alpha}, "dual_feasibility", id="scaled up"),
        pytest.param(lambda fit: {"alpha": fit.alpha * (1 - 0.01 * y)}, "stationarity", id="unbalanced"),
        pytest.param(lambda fit: {"alpha": -fit.alpha}, "dual_feasibility", id="negated"),
        pytest.param(lambda fit: {"alpha": 0 * fit.alpha}, "primal_feasibility", id="zero"),
        pytest.param(lambda fit: {"b": fit.b + 0.01}, "complementary_slackness", id="b too high"),
        pytest.param(lambda fit: {"b": fit.b - 0.01}, "primal_feasibility", id="b too low"),
        pytest.param(lambda fit: {"w": fit.w + [0, 0.01, 0, 0]}, "stationarity", id="wrong w"),
    ],
)
def test_rejects_a_spoiled_optimum_and_names_the_condition(optimum, spoil, broken):
    report = check_kkt(X, y, C=C, **{"alpha": optimum.alpha} | spoil(optimum))
    assert not report.ok
    assert getattr(report, broken) > 1e-3
    assert "do NOT hold" in str(report)


def test_a_report_prints_each_figure_by_name():
    report = check_kkt(X, y, feasible_alpha(0), C=C)
    printed = dict(line.strip().rsplit(maxsplit=1) for line in str(report).splitlines()[1:])
    for name in ("violation", *CONDITIONS, *OBJECTIVES):
        assert float(printed[name.replace("_", " ")]) == pytest.approx(getattr(report, name), rel=1e-2)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_screened_certificate_equals_the_full_one(kernel, container, monkeypatch):
    batches, solve_batch = [], _training.solve_batch
    monkeypatch.setattr(_training, "solve_batch", lambda *given: batches.append(solve_batch(*given)) or batches[-1])
    X, y = blobs(5000, d=6, gap=2.5)
    problem = {"C": 1.0, "kernel": kernel, "gamma": 0.1, "coef0": 1.0}
    fit = solve(container(X), y, **problem)
    certificate_values = batches[-1][2]["certificate_values"].sum()
    assert 0 < certificate_values < len(y) * len(fit.support) / 2, "the certificate did not screen"

    full = check_kkt(X, y, fit.alpha, b=fit.b, **problem)
    assert fit.kkt.ok and full.ok
    for name in ("violation", *CONDITIONS):
        assert getattr(fit.kkt, name) == pytest.approx(getattr(full, name), abs=1e-9), name
    for name in OBJECTIVES:
        assert getattr(fit.kkt, name) == pytest.approx(getattr(full, name), abs=1e-10 * full.dual_objective), name
