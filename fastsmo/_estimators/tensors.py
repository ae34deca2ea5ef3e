"""PyTorch tensors, for the methods that pass their arguments on to scikit-learn, which cannot read a GPU's memory."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from fastsmo._checks.inputs import on_host
from fastsmo._estimators.base import Estimator

Function = TypeVar("Function", bound=Callable[..., Any])


class ScoresTensors:
    """A mixin, to stand before the class that has `score`."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier's predictions for X, or the R² of a regressor's."""
        return super().score(X, on_host(y), on_host(sample_weight))  # type: ignore[misc]


def takes_tensors(function: Function) -> Function:
    """For a function whose first argument is an estimator: if that ends in one of ours, tensors go to the host.

    A pipeline's X stays where it is, for its first step.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def on_the_host(*arguments: Any, **options: Any) -> Any:
        if "torch" not in sys.modules:
            return function(*arguments, **options)
        call = signature.bind(*arguments, **options)
        estimator = next(iter(call.arguments.values()))
        kept = set()
        while not isinstance(estimator, Estimator):
            if hasattr(estimator, "estimator"):
                estimator = estimator.estimator
            elif isinstance(getattr(estimator, "steps", None), list) and estimator.steps:
                estimator = estimator.steps[-1][-1]
                kept = {"X"}
            else:
                return function(*arguments, **options)
        for name in call.arguments.keys() - kept:
            value = call.arguments[name]
            is_metadata = name.endswith("params") and isinstance(value, dict)
            call.arguments[name] = {key: on_host(one) for key, one in value.items()} if is_metadata else on_host(value)
        return function(*call.args, **call.kwargs)

    return cast(Function, on_the_host)
