"""A short run of benchmarks/sweep.py, and proof that it can tell a wrong answer."""

import signal
from collections import Counter

import pytest
from reference import from_sweep

sweep, fits, problems = map(from_sweep, ["sweep", "sweep_fits", "sweep_problems"])


def small_problems(seed, count):
    drawn = ((number, problems.draw([seed, number])) for number in range(count))
    return [(number, p) for number, p in drawn if len(p.X) <= 600 and "device" not in p.solver]


def test_no_answer_is_falsely_optimal():
    counts = Counter()
    for number, problem in small_problems(1, 400):
        outcome, _, remark = sweep.run_problem(problem)
        assert outcome not in sweep.FAILURES, f"problem {number}: {problem}: {remark}"
        counts[outcome] += 1
    assert counts["certified"] > 0.8 * counts.total()


RARE_PROBLEMS = {
    "NuSVR's pulls cancel a little, at a small tol": (0, 51088),
    "NuSVR's pulls cancel a little, at a large C": (0, 63870),
    "a float32 tile claims gains that the sums do not show": (0, 25961),
    "Newton's start diverges": (0, 60692),
    "Newton's start overflows": (1, 92702),
}


@pytest.mark.parametrize("seed", RARE_PROBLEMS.values(), ids=RARE_PROBLEMS)
def test_rare_problems_end_with_a_true_status(seed):
    outcome, _, remark = sweep.run_problem(problems.draw(list(seed)))
    assert outcome not in sweep.FAILURES, remark


@pytest.mark.filterwarnings("ignore")
def test_the_oracle_sees_the_violation_of_a_rough_answer():
    caught = set()
    for _, problem in small_problems(2, 200):
        problem.solver["tol"] = 0.05
        if problem.C < 1e3 and problem.route == "cold" and problem.model not in caught:
            ((optimal, ask_oracle),) = fits.fits_of(problem)
            caught |= {problem.model} if optimal and 1e-3 < ask_oracle() <= 0.05 else set()
    assert caught == set(problems.MODELS)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a CPU timer")
def test_a_worker_that_runs_out_of_time_is_a_hang():
    number = next(k for k in range(10_000) if len(problems.draw([0, k]).X) > 1000)
    assert [result[:2] for result in sweep.sweep(0, range(number, number + 1), 1, 1e-6)] == [(number, "hang")]
