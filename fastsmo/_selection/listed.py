"""The listed cases, which the fast path takes. Any other job is run by scikit-learn's own tool, inside a scope.

An argument that is at all unusual is left for scikit-learn to judge, so its messages stay its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.metrics import get_scorer_names
from sklearn.pipeline import Pipeline

from fastsmo._checks.inputs import count_rows
from fastsmo._estimators.classifiers import SVC, NuSVC
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._estimators.linear import LinearSVC, LinearSVR
from fastsmo._estimators.one_class import OneClassSVM
from fastsmo._estimators.regressors import SVR, NuSVR
from fastsmo._kernels.scope import current_store, open_store, preferring_threads
from fastsmo._selection.trials import svm_of

SVMS = {SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR}  # a subclass may fit in a way of its own
SEVERAL = list, tuple, dict  # the types of `scoring` that name several metrics
WIDE = 100  # features; from about here a store keeps tables, which only threads can share
USUAL_CACHE_SIZE = 200.0
USUAL_INPUT = Pipeline([]).transform_input  # the default depends on scikit-learn's version


def is_listed(estimator: Any, X: Any, y: Any, metadata: dict[str, Any], n_jobs: Any, verbose: Any) -> bool:
    """A plain estimator, one target a row, and no metadata but groups and the SVM's weights, which are not routed."""
    if not is_plain(estimator) or (metadata and get_config()["enable_metadata_routing"]):
        return False
    if metadata.keys() - {"groups", weights_name(estimator)}:
        return False
    if not (getattr(X, "shape", ()) or isinstance(X, list)) or not count_rows(X):
        return False
    columns = y, metadata.get(weights_name(estimator))
    if not all(column is None or _is_column(column, count_rows(X)) for column in columns):
        return False
    is_quiet = is_count(verbose, 0) and verbose <= 1  # a higher one asks for a line about each fit, as it is made
    return is_quiet and (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0))


def is_plain(estimator: Any) -> bool:
    """One of our seven estimators, bare or ending a Pipeline that has no options and no callbacks."""
    if type(svm_of(estimator)) not in SVMS or type(estimator) is not Pipeline:
        return type(estimator) in SVMS
    if estimator.memory is not None or estimator.verbose or estimator.transform_input != USUAL_INPUT:
        return False
    names = [name for name, _ in estimator.steps]
    if len(set(names)) < len(names) or any("__" in name for name in names):
        return False
    return not any(map(has_callbacks, [estimator, *estimator.get_params().values()]))


def weights_name(estimator: Any) -> str:
    """The argument of its `fit` that takes the SVM's weights."""
    return f"{estimator.steps[-1][0]}__sample_weight" if type(estimator) is Pipeline else "sample_weight"


def has_callbacks(estimator: Any) -> bool:
    return hasattr(estimator, "_skl_callbacks")  # scikit-learn has a public way to set them, but none to ask


def is_unwrapped(method: Any) -> bool:
    """A library that has wrapped one of scikit-learn's methods, as a logger does, expects to see every call."""
    return getattr(method, "__globals__", {}).get("__name__", "").startswith("sklearn.")


def is_usual_scoring(scoring: Any, error_score: Any = "raise") -> bool:
    if not (isinstance(error_score, Real) or (isinstance(error_score, str) and error_score == "raise")):
        return False
    if not isinstance(scoring, SEVERAL):
        return scoring is None or _is_metric(scoring)
    are_named = all(isinstance(name, str) for name in scoring) and len({*scoring}) == len(scoring) > 0
    return are_named and all(map(_is_metric, scoring.values() if isinstance(scoring, dict) else scoring))


def is_count(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _is_metric(metric: Any) -> bool:
    return callable(metric) or (isinstance(metric, str) and metric in get_scorer_names())


def _is_column(values: Any, n_rows: int) -> bool:
    if isinstance(values, list):
        return len(values) == n_rows and all(map(np.isscalar, values))
    return getattr(values, "shape", None) == (n_rows,) and (isinstance(values, np.ndarray) or hasattr(values, "iloc"))


@contextmanager
def scope_for(estimator: Any, X: Any) -> Iterator[None]:
    """The scope in which scikit-learn's own tool runs. Unless one is open, it has the SVM's own cache_size."""
    has_parts = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    parts = estimator, *(estimator.get_params().values() if has_parts else ())
    svms = [part for part in parts if isinstance(part, KernelSVM)]
    sizes: list[Any] = [svm.cache_size for svm in svms if isinstance(svm.cache_size, Real)]
    size = max((size for size in sizes if 0 < size < np.inf), default=USUAL_CACHE_SIZE)
    is_wide = getattr(X, "ndim", 0) == 2 and X.shape[1] >= WIDE
    with open_store(None if current_store() else size), preferring_threads() if svms and is_wide else nullcontext():
        yield
