"""Races fastsmo against the installed SVM libraries, and audits every answer.

Every library gets the same data and parameters, its default threads and a process of its own. The
speed-up is over the fastest peer, whether or not that peer's answer passes the audit.
"""

import argparse
import importlib
import importlib.util
import math
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cases import Case, add_case_arguments, chosen_cases
from timing import best_time, in_fresh_process

import fastsmo

TOL = 1e-3
PREDICTED_ROWS = 5000
OURS = "fastsmo"
# name: (module, the precision of its input)
CONTENDERS = {
    OURS: ("fastsmo", "float64"),
    "scikit-learn": ("sklearn.svm", "float64"),
    "intelex float64": ("sklearnex.svm", "float64"),
    "intelex float32": ("sklearnex.svm", "float32"),
}


@dataclass
class Result:
    """A time that ran past the limit is recorded as the limit, which understates our lead."""

    fit: float = math.nan
    predict: float = math.nan
    violation: float = math.nan
    verdict: str = ""


Results = dict[str, Result]  # by contender


def compete(contender: str, case: Case) -> Iterator[Any]:
    """Yields None when ready (or why not), then the fit's time, the prediction's time, and the audit's findings."""
    module, precision = CONTENDERS[contender]
    library = importlib.import_module(module)
    if not hasattr(library, case.model):
        yield "not offered"
        return
    model = case.estimator(library).set_params(tol=TOL)
    X = case.X.astype(precision)
    queries = X[:PREDICTED_ROWS]
    yield None
    yield best_time(lambda: model.fit(X, case.y))
    yield best_time(lambda: model.predict(queries))
    report = fastsmo.audit(model, X, case.y, tol=TOL)
    yield report.violation, "passes" if report.ok else "fails"


def run(contender: str, case: Case, limit: float) -> Result:
    result = Result()
    with in_fresh_process(compete, contender, case) as next_result:
        try:
            if refusal := next_result():
                return Result(verdict=refusal)
            for stage in ("fit", "predict"):
                setattr(result, stage, next_result(limit))
            result.violation, result.verdict = next_result()
        except TimeoutError:
            setattr(result, stage, limit)
            result.verdict = f"{stage} timed out"
        except EOFError:
            result.verdict = "crashed"
    return result


def speed_up(results: Results, stage: str) -> float:
    peers = [getattr(result, stage) for name, result in results.items() if name != OURS]
    return min(filter(math.isfinite, peers), default=math.nan) / getattr(results[OURS], stage)


def print_case(case: Case, results: Results) -> None:
    print(f"\n{case.name}: {case.X.shape[0]:,} x {case.X.shape[1]:,}, {case.estimator(fastsmo)}")
    print(f"  {'':16}{'fit (s)':>10}{'predict (s)':>13}{'violation':>11}  audit at tol={TOL:g}")
    for name, result in results.items():
        print(f"  {name:16}{result.fit:10.4f}{result.predict:13.4f}{result.violation:11.2e}  {result.verdict}")
    print(f"  {'speed-up':16}{speed_up(results, 'fit'):9.1f}x{speed_up(results, 'predict'):12.1f}x", flush=True)


def draw_chart(races: dict[str, Results], path: Path) -> None:
    """Fit times as dots on a logarithmic axis, where bars would have no natural start."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(8, 1.5 + 0.4 * len(races)), layout="constrained")
    axes = figure.subplots()
    for name, marker in zip(next(iter(races.values())), "os^v", strict=False):
        times = [results[name].fit for results in races.values()]
        axes.plot(times, range(len(races)), marker, label=name, markersize=9 if name == OURS else 7)
    axes.set_yticks(range(len(races)), list(races))
    axes.set(xscale="log", xlabel="seconds to fit (less is better)", ylim=(len(races) - 0.5, -0.5))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3)
    leads = axes.secondary_yaxis("right")
    leads.set_yticks(range(len(races)), [f"{speed_up(results, 'fit'):.1f}×" for results in races.values()])
    axes.set_title("at right: the speed-up over the fastest peer", loc="right", fontsize="small")
    figure.legend(loc="outside upper center", ncols=len(CONTENDERS), frameon=False)
    figure.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_case_arguments(parser)
    parser.add_argument("--limit", type=float, default=60, help="seconds allowed for each fit or prediction")
    parser.add_argument("--chart", type=Path, help="where to draw the fit times, as .png or .svg (needs matplotlib)")
    arguments = parser.parse_args()
    if arguments.chart and not importlib.util.find_spec("matplotlib"):
        parser.error("--chart needs matplotlib")

    installed = [name for name, (module, _) in CONTENDERS.items() if importlib.util.find_spec(module.split(".")[0])]
    fastsmo.show_config()
    if "intelex float64" in installed:
        print(f"scikit-learn-intelex {version('scikit-learn-intelex')}")
    races = {}
    for case in chosen_cases(arguments):
        races[case.name] = {name: run(name, case, arguments.limit) for name in installed}
        print_case(case, races[case.name])

    print()
    for stage in ("fit", "predict"):
        if leads := list(filter(math.isfinite, (speed_up(results, stage) for results in races.values()))):
            mean = statistics.geometric_mean(leads)
            print(f"{stage}: geometric mean {mean:.1f}x over {len(leads)} cases, least {min(leads):.1f}x")
    if arguments.chart:
        draw_chart(races, arguments.chart)
    if failed := [name for name, results in races.items() if results[OURS].verdict != "passes"]:
        sys.exit(f"fastsmo has no audited answer for: {', '.join(failed)}")


if __name__ == "__main__":
    main()
