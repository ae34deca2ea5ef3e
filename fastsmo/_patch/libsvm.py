"""Stands in for `sklearn.svm._libsvm`, which serves the kernel models on dense rows."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.svm import _libsvm

from fastsmo._checks.typing import Floats
from fastsmo._patch.attempt import verbosity
from fastsmo._patch.kernel_fits import fit_kernel_model
from fastsmo._patch.kernel_predictions import Held, Method, labels, outputs, predict_with, probabilities


def set_verbosity_wrap(level: int) -> None:
    verbosity.set(level)
    _libsvm.set_verbosity_wrap(level)


def fit(X: Floats, y: Floats, **parameters: Any) -> tuple[Any, ...]:
    return fit_kernel_model(X, y, **parameters) or _libsvm.fit(X, y, **parameters)


def _predict(
    method: Method, theirs: Any, X: Floats, support: np.ndarray, *arrays: Any, cache_size: float, **parameters: Any
) -> Floats:
    result = predict_with(method, Held(*arrays, **parameters), X)
    return theirs(X, support, *arrays, cache_size=cache_size, **parameters) if result is None else result


predict = partial(_predict, labels, _libsvm.predict)
decision_function = partial(_predict, outputs, _libsvm.decision_function)
predict_proba = partial(_predict, probabilities, _libsvm.predict_proba)
