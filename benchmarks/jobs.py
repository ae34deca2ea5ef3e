"""Times whole jobs on generated data: fastsmo's tools against scikit-learn's, on its SVMs and on ours.

In the last two jobs, the tools are scikit-learn's in every case, and fastsmo's part is a sharing scope around them.
scikit-learn's tools get n_jobs=-1, with their workers already started. "Difference" is the mean absolute difference
between the job's figures and those of the last contender.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import joblib
import numpy as np
from cases import clusters, documents, surface
from sklearn import model_selection, multiclass, multioutput, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import best_time, in_fresh_process, time_and_peak

import fastsmo

CS = np.logspace(-1, 2, 4)
THEIR_TOOLS = SimpleNamespace(**vars(model_selection) | vars(multiclass) | vars(multioutput), sharing=nullcontext)
# name: (where the tools come from, where the SVMs come from)
CONTENDERS = {"fastsmo": (fastsmo, fastsmo), "their tools": (THEIR_TOOLS, fastsmo), "scikit-learn": (THEIR_TOOLS, svm)}
Job = Callable[[Any, Any, float], Callable[[], Any]]  # (tools, SVMs, size) -> the part to time


def search(tools: Any, estimator: Any, grid: dict[str, Any], X: Any, y: Any) -> Callable[[], Any]:
    return lambda: tools.GridSearchCV(estimator, grid, n_jobs=-1).fit(X, y).cv_results_["mean_test_score"]


def narrow_grid(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    return search(tools, svms.SVC(), {"C": CS, "gamma": [0.01, 0.03, 0.1]}, *clusters(round(3000 * size), 10))


def wide_grid(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    return search(tools, svms.SVC(), {"C": CS, "gamma": [3e-4, 1e-3]}, *clusters(round(1500 * size), 500, 5))


def pipeline_grid(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    pipeline = make_pipeline(StandardScaler(), svms.SVR())
    return search(tools, pipeline, {"svr__C": CS[:3], "svr__gamma": [0.03, 0.1]}, *surface(round(2000 * size)))


def text_grid(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    return search(tools, svms.LinearSVC(), {"C": CS / 10}, *documents(round(20_000 * size)))


def leave_one_out(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    X, y = clusters(round(600 * size), 10)
    return lambda: tools.cross_val_score(svms.SVC(), X, y, cv=model_selection.LeaveOneOut(), n_jobs=-1)


def permutations(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    X, y = clusters(round(100 * size), 2000)
    return lambda: tools.permutation_test_score(svms.SVC(), X, y, n_permutations=200, n_jobs=-1)[1]


def many_outputs(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    X = clusters(round(2000 * size), 220)[0]
    A = X[:, 20:].copy()
    Y = X[:, :20]
    return lambda: tools.MultiOutputRegressor(svms.SVR(), n_jobs=-1).fit(A, Y).predict(A[:200])


def one_against_rest(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    X, y = clusters(round(3000 * size), 300, 10)
    return lambda: tools.OneVsRestClassifier(svms.SVC(), n_jobs=-1).fit(X, y).decision_function(X[:200])


def calibration(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    X, y = clusters(round(3000 * size), 500, 5)

    def run() -> Any:
        with tools.sharing():
            return CalibratedClassifierCV(svms.SVC(), ensemble=False, n_jobs=-1).fit(X, y).predict_proba(X[:200])

    return run


def own_loop(tools: Any, svms: Any, size: float) -> Callable[[], Any]:
    """As Optuna and its kin tune: each trial is a call of its own, here to scikit-learn's function."""
    X, y = clusters(round(1500 * size), 500, 5)
    draws = 10 ** np.random.default_rng(0).uniform([-1, -4], [2, -2.5], size=(10, 2))

    def run() -> Any:
        models = (make_pipeline(StandardScaler(), svms.SVC(C=C, gamma=gamma)) for C, gamma in draws)
        with tools.sharing():
            return np.array([model_selection.cross_val_score(model, X, y, cv=3, n_jobs=-1) for model in models])

    return run


JOBS: dict[str, Job] = {
    job.__name__.replace("_", "-"): job
    for job in (
        narrow_grid,
        wide_grid,
        pipeline_grid,
        text_grid,
        leave_one_out,
        permutations,
        many_outputs,
        one_against_rest,
        calibration,
        own_loop,
    )
}


def measure_once(name: str, size: float) -> Iterator[tuple[float, int]]:
    yield time_and_peak(JOBS[name](fastsmo, fastsmo, size))


def race(name: str, size: float, contenders: list[str]) -> list[float]:
    """Prints one line, and returns each other contender's time over ours."""
    seconds = []
    answers = []
    for contender in contenders:
        call = JOBS[name](*CONTENDERS[contender], size)
        seconds.append(best_time(lambda: answers.append(call())))  # noqa: B023
    with in_fresh_process(measure_once, name, size) as next_result:
        peak = next_result()[1]
    ratios = [other / seconds[0] for other in seconds[1:]]
    cells = "".join(f"{ratio:13.1f}x" for ratio in ratios)
    print(
        f"{name:18}{seconds[0]:9.3f}{peak / 1e6:9.0f}{cells}{np.abs(answers[0] - answers[-1]).mean():12.1e}", flush=True
    )
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--size", type=float, default=1.0, help="multiplies the number of rows")
    parser.add_argument(
        "--skip-sklearn", action="store_true", help="leave out its SVMs, which take hours at large sizes"
    )
    arguments = parser.parse_args()
    contenders = list(CONTENDERS)[: 2 if arguments.skip_sklearn else 3]

    fastsmo.show_config()
    joblib.Parallel(-1)(joblib.delayed(fastsmo.SVC)() for _ in range(4 * joblib.cpu_count()))
    print(f"\n{'':18}{'seconds':>9}{'peak MB':>9}{''.join(f'{name:>14}' for name in contenders[1:])}{'difference':>12}")
    ratios = [race(name, arguments.size, contenders) for name in arguments.jobs]
    means = "".join(f"{statistics.geometric_mean(column):13.1f}x" for column in zip(*ratios, strict=True))
    print(f"{'geometric mean':36}{means}")


if __name__ == "__main__":
    main()
