"""Stands in for `sklearn.svm._libsvm_sparse`, which takes every argument by position, and each matrix in parts."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.svm import _libsvm_sparse

from fastsmo._checks.typing import Floats, Matrix
from fastsmo._patch.attempt import verbosity
from fastsmo._patch.kernel_fits import fit_kernel_model
from fastsmo._patch.kernel_predictions import Held, Method, labels, outputs, predict_with, probabilities

KERNELS = "linear", "poly", "rbf", "sigmoid", "precomputed"  # by LIBSVM's numbers
# The arguments that follow the matrices.
FIT_ARGUMENTS = (
    *("y", "svm_type", "kernel", "degree", "gamma", "coef0", "tol", "C", "class_weight", "sample_weight", "nu"),
    *("cache_size", "epsilon", "shrinking", "probability", "max_iter", "random_seed"),
)
PREDICT_ARGUMENTS = (
    *("coef", "intercept", "svm_type", "kernel", "degree", "gamma", "coef0", "tol", "C", "class_weight", "nu"),
    *("epsilon", "shrinking", "probability", "counts", "prob_a", "prob_b"),
)


def set_verbosity_wrap(level: int) -> None:
    verbosity.set(level)
    _libsvm_sparse.set_verbosity_wrap(level)


def libsvm_sparse_train(width: int, *arguments: Any) -> tuple[Any, ...]:
    fitted = fit_kernel_model(_matrix(arguments[:3], width), **_by_name(FIT_ARGUMENTS, arguments[3:]))
    if fitted is None:
        return _libsvm_sparse.libsvm_sparse_train(width, *arguments)
    support, vectors, counts, coef, intercept, *others = fitted
    return support, vectors, coef.ravel(), intercept, counts, *others


def _predict(method: Method, theirs: Any, *arguments: Any) -> Floats:
    rows = arguments[:3]
    vectors = arguments[3:6]
    width = 1 + int(max(rows[1].max(initial=0), vectors[1].max(initial=0)))  # LIBSVM is not told it
    given = _by_name(PREDICT_ARGUMENTS, arguments[6:])
    held = Held(_matrix(vectors, width), **{name: given[name] for name in given.keys() & Held.__dataclass_fields__})
    result = predict_with(method, held, _matrix(rows, width))
    return theirs(*arguments) if result is None else result


def _matrix(parts: tuple[np.ndarray, ...], width: int) -> Matrix:
    return sp.csr_array(parts, shape=(len(parts[2]) - 1, width))


def _by_name(names: tuple[str, ...], arguments: tuple[Any, ...]) -> dict[str, Any]:
    given = dict(zip(names, arguments, strict=True))
    return given | {"kernel": KERNELS[given["kernel"]]}


libsvm_sparse_predict = partial(_predict, labels, _libsvm_sparse.libsvm_sparse_predict)
libsvm_sparse_decision_function = partial(_predict, outputs, _libsvm_sparse.libsvm_sparse_decision_function)
libsvm_sparse_predict_proba = partial(_predict, probabilities, _libsvm_sparse.libsvm_sparse_predict_proba)
