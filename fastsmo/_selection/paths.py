"""Which trials can be fitted together. A path is those that differ only in C, in ascending order."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from fastsmo._checks.inputs import flag
from fastsmo._checks.typing import Indices
from fastsmo._estimators.linear import LinearSVM
from fastsmo._selection.trials import Split, T, Trial, grouped

OF_GRAM = ("kernel", "degree", "coef0", "cache_size", "device")  # the parameters that one Gram matrix fixes
COEFFICIENTS_ON_A_PATH = 1 << 22


def unless_refused(step: Callable[..., T], *arguments: Any) -> T | None:
    """None if a check refuses. The trial is then left to its own `fit`, which raises that error where it belongs."""
    try:
        return step(*arguments)
    except (ValueError, TypeError):
        return None


def gram_key(svm: Any) -> Hashable:
    return type(svm), *(_value_key(getattr(svm, name, None)) for name in OF_GRAM)


def key_without(svm: Any, names: Iterable[str]) -> Hashable:
    return tuple(_value_key(getattr(svm, name)) for name in svm._get_param_names() if name not in names)


def _value_key(value: Any) -> Hashable:
    """With its type, since 3 may be valid where 3.0 is not."""
    if isinstance(value, dict):
        return tuple((key, _value_key(item)) for key, item in value.items())
    return (type(value), value) if isinstance(value, Hashable) and not isinstance(value, tuple) else id(value)


def usable(trials: list[Trial], n_rows: int) -> list[Trial]:
    """Those with valid parameters, and rows that compiled code can trust."""

    @cache
    def has_indices(split: Split) -> bool:
        train, test = _distinct(split.train, n_rows), _distinct(split.test, n_rows)
        if train is None or test is None or not len(train):
            return False
        split.train, split.test = train, test
        return True

    is_valid = cache(lambda svm: unless_refused(_check, svm, trials[0].split.y, n_rows))
    return [trial for trial in trials if is_valid(trial.candidate) and has_indices(trial.split)]


def _check(svm: Any, y: Any, n_rows: int) -> bool:
    """The checks of `fit` that no later step repeats for each candidate."""
    svm._settings(), svm._cost(), flag("warm_start", svm.warm_start)
    if not isinstance(svm, LinearSVM):
        svm._formulation(), clone(svm)._read_targets(y, n_rows)
    if getattr(svm, "_calibrates", False):
        check_random_state(svm.random_state)
    return True


def _distinct(rows: Any, n_rows: int) -> Indices | None:
    """None if they are repeated or out of range."""
    rows = np.asarray(rows)
    if rows.ndim != 1 or rows.dtype.kind not in "biu":
        return None
    if not len(rows):
        return np.empty(0, np.intp)
    if rows.dtype == np.intp and 0 <= rows[0] <= rows[-1] < n_rows and not np.count_nonzero(rows[1:] <= rows[:-1]):
        return np.ascontiguousarray(rows)
    if len(rows) != n_rows if rows.dtype == bool else not -n_rows <= rows.min() <= rows.max() < n_rows:
        return None
    rows = np.arange(n_rows)[rows]
    return rows if np.bincount(rows).max(initial=0) <= 1 else None


def along_C(trials: list[Trial], is_warm: Callable[[Any], bool], size: Callable[[Split], int]) -> list[list[Trial]]:
    """The paths. `size` is the number of coefficients in one answer, which limits their length."""
    key = cache(lambda svm: (key_without(svm, ("C",)), svm._cost() < np.inf and is_warm(svm) or id(svm)))
    cost = cache(lambda svm: svm._cost())
    paths = []
    for path in grouped(trials, lambda trial: (key(trial.candidate), trial.split)):
        path.sort(key=lambda trial: cost(trial.candidate))
        length = max(COEFFICIENTS_ON_A_PATH // size(path[0].split), 1)
        paths += [path[first : first + length] for first in range(0, len(path), length)]
    return paths
