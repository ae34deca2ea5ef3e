"""The pytest-benchmark suite. Each group has fastsmo beside scikit-learn, on the same problem."""

from functools import cache
from typing import Any

import pytest
import sklearn.svm
from cases import GENERATED, Case, generate
from sklearn.datasets import load_digits

import fastsmo

SIZE = 0.25  # of the race's rows, so that scikit-learn can repeat each fit

pytestmark = [
    pytest.mark.parametrize("library", [fastsmo, sklearn.svm], ids=["fastsmo", "scikit-learn"]),
    pytest.mark.benchmark(min_rounds=3, max_time=0.5),
]
PREDICTED = ["two-class", "wide", "many-classes", "sparse", "regression", "linear"]


@cache
def case_named(name: str) -> Case:
    if name == "digits":
        X, y = load_digits(return_X_y=True)
        return Case(name, X, y, "SVC", {})
    return generate(name, SIZE)


@cache
def fitted(name: str, library: Any) -> Any:
    case = case_named(name)
    return case.estimator(library).fit(case.X, case.y)


def assert_close_to_scikit_learn(predictions: Any, name: str, X: Any) -> None:
    """Both stop at tol, so rows near a boundary may differ."""
    differing = abs(predictions - fitted(name, sklearn.svm).predict(X)) > 0.01
    assert differing.mean() <= 0.02


@pytest.mark.parametrize("name", [*GENERATED, "digits"])
def test_fit(benchmark: Any, name: str, library: Any) -> None:
    benchmark.group = f"fit {name}"
    case = case_named(name)
    model = benchmark(case.estimator(library).fit, case.X, case.y)
    assert_close_to_scikit_learn(model.predict(case.X[:500]), name, case.X[:500])


@pytest.mark.parametrize("name", PREDICTED)
@pytest.mark.parametrize("rows", [1000, 1])
def test_predict(benchmark: Any, rows: int, name: str, library: Any) -> None:
    benchmark.group = f"predict {name}, {rows} at a time"
    X = case_named(name).X[:rows]
    assert_close_to_scikit_learn(benchmark(fitted(name, library).predict, X), name, X)
