"""Runs scikit-learn's own tools, but takes over the list of fits that each hands to joblib.

So arguments, splits, routing, results and messages are all theirs, in whatever version is installed. Nothing of
scikit-learn is changed: we run a copy of the function in which the name `Parallel` means our class.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial, update_wrapper
from itertools import islice
from types import CellType, FunctionType
from typing import Any, Self

from sklearn.utils.parallel import Parallel

from fastsmo._checks.inputs import count_rows

Arguments = dict[str, Any]
# Takes calls' arguments, n_jobs and verbose. Returns each call's result, or None for one that it leaves undone.
Sharer = Callable[[list[Arguments], Any, Any], list[Any]]

ROWS_AT_A_TIME = 1 << 23  # over the calls in hand, each of which has indices or targets of its own
LEAST_CALLS = 32


def with_names(function: Any, **names: Any) -> Any:
    """A copy of a function, with its decorators, that finds these values under these global names."""
    inner, scope, closure = getattr(function, "__wrapped__", None), function.__globals__, function.__closure__
    if inner is None:
        scope = scope | names
    else:
        closure = tuple(
            CellType(with_names(inner, **names)) if cell.cell_contents is inner else cell for cell in closure
        )
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return update_wrapper(copy, function)


def sharing(function: Any, task: str, sharer: Sharer) -> Any:
    """A copy of scikit-learn's function, whose parallel calls of the function named `task` go to `sharer`."""
    return with_names(function, Parallel=partial(_SharingParallel, task, sharer))


class _SharingParallel:
    def __init__(self, task: str, sharer: Sharer, **options: Any) -> None:
        self.task, self.sharer, self.options = task, sharer, options

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __call__(self, calls: Iterable[Any]) -> list[Any]:
        results: list[Any] = []
        for some in _in_runs(iter(calls)):
            found = [None] * len(some)
            if some[0][0].__name__ == self.task:
                arguments = [_by_name(*call) for call in some]
                found = self.sharer(
                    arguments, self.options.get("n_jobs"), self.options.get("verbose") or arguments[0].get("verbose")
                )
            undone = [k for k, result in enumerate(found) if result is None]
            for k, result in zip(
                undone, Parallel(**self.options)(some[k] for k in undone) if undone else (), strict=True
            ):
                found[k] = result
            results += found
        return results


def _in_runs(calls: Iterator[Any]) -> Iterator[list[Any]]:
    for first in calls:
        _, (_, X, *_), named = first
        n_rows = count_rows(X) if hasattr(X, "__len__") else 1
        # A search's candidates share their folds' indices, so they all fit.
        more = None if named.get("parameters") is not None else max(ROWS_AT_A_TIME // (n_rows + 1), LEAST_CALLS)
        yield [first, *islice(calls, more)]


@cache
def _parameter_names(function: Any) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def _by_name(function: Any, positional: tuple[Any, ...], named: Arguments) -> Arguments:
    return dict(zip(_parameter_names(function.__wrapped__), positional, strict=False)) | named
