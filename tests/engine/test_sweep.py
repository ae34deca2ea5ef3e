"""A short run of benchmarks/sweep.py, and proof that it can tell a wrong answer."""

import signal
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from reference import from_sweep

from fastsmo import KKTReport

sweep, fits, problems, store = map(from_sweep, ["sweep", "sweep_fits", "sweep_problems", "sweep_store"])
RARE_PROBLEMS = sorted((Path(__file__).parent / "rare_problems").glob("*.npz"))  # from sweep.py --keep


def small_problems(seed, count):
    drawn = ((number, problems.draw([seed, number])) for number in range(count))
    return ((number, p) for number, p in drawn if len(p.X) <= 600 and p.solver.get("device") != "torch:cpu")


def test_no_answer_is_falsely_optimal():
    counts = Counter()
    for number, problem in small_problems(1, 400):
        outcome, _, remark = sweep.run_problem(problem)
        assert outcome not in sweep.FAILURES, f"problem {number}: {problem}: {remark}"
        counts[outcome] += 1
    assert counts["certified"] > 0.8 * counts.total()


@pytest.mark.parametrize("path", RARE_PROBLEMS, ids=lambda path: path.stem)
def test_rare_problems_end_with_a_true_status(path):
    outcome, _, remark = sweep.run_problem(store.load(path))
    assert outcome not in sweep.FAILURES, remark


@pytest.mark.filterwarnings("ignore")
def test_the_oracle_sees_the_violation_of_a_rough_answer():
    caught = set()
    for _, problem in small_problems(2, 1000):
        problem.solver["tol"] = 0.05
        if problem.C < 1e3 and problem.route == "cold" and problem.model not in caught:
            (answer,) = fits.fits_of(problem)
            caught |= (
                {problem.model} if answer.optimal and answer.tol / 50 < answer.violation() <= answer.tol else set()
            )
    assert caught == set(problems.MODELS)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ["SVC", "SVR", "LinearSVC", "LinearSVR"])
def test_the_oracle_sees_a_report_that_is_not_the_models(model, monkeypatch):
    ordinary = (p for _, p in small_problems(3, 600) if 0.1 < p.C < 10 and abs(p.X).max() < 10 and abs(p.y).max() < 10)
    problem = next(p for p in ordinary if p.model == model)
    true_objective = KKTReport.primal_objective.fget
    monkeypatch.setattr(KKTReport, "primal_objective", property(lambda report: 0.9 * true_objective(report)))
    assert sweep.run_problem(problem)[0] == "false report"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a CPU timer")
def test_a_worker_that_runs_out_of_time_is_a_hang():
    number = next(k for k in range(10_000) if len(problems.draw([0, k]).X) > 1000)
    assert [result[:2] for result in sweep.sweep(0, range(number, number + 1), 1, 1e-6)] == [(number, "hang")]


@pytest.mark.parametrize("model", ["SVC", "SVR"])
def test_equal_rows_far_from_the_origin_keep_their_intercept(model):
    """Their merged coefficient is shared out with rounding, which the offset magnifies."""
    for seed in range(40):
        random = np.random.default_rng(seed)
        X = random.normal(size=(25, 8))[random.integers(25, size=70)] + 2e5
        y, weights, C = random.integers(2, size=70), random.uniform(0.5, 1.5, 70), 10 ** random.uniform(8, 10)
        kernel = {"kernel": "linear", "gamma": 1.0, "degree": 3, "coef0": 0.0}
        loss = {"epsilon": 0.1} if model == "SVR" else {}
        problem = problems.Problem(model, "cold", "dense", X, y, weights, C, kernel, loss, {"tol": 1e-3}, random)
        outcome, _, remark = sweep.run_problem(problem)
        assert outcome not in sweep.FAILURES, f"seed {seed}: {remark}"
