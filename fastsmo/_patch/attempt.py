"""Tries a fit on our estimator, and says whether its answer can stand for scikit-learn's."""

import math
from contextvars import ContextVar
from typing import Any

import numpy as np

from fastsmo._checks.typing import Floats, Matrix
from fastsmo._checks.warn import held_warnings, warn
from fastsmo._estimators.classifiers import SVC
from fastsmo._estimators.regressors import SVR
from fastsmo._patch.log import logger

verbosity = ContextVar("verbosity", default=0)  # scikit-learn gives it to an engine just before each fit


def attempt(ours: Any, X: Matrix, y: Floats, sample_weight: Floats) -> bool:
    """If it returns False, scikit-learn's engine is to run the fit, and we have neither warned nor raised."""
    warnings: list[Warning] = []
    before = held_warnings.set(warnings)
    try:
        ours.fit(X, y, sample_weight if len(sample_weight) else None)
        reason = _objection(ours)
    except ValueError as error:
        if _libsvm_would_not_end(ours):
            raise
        reason = f"fastsmo refuses it: {error}"
    finally:
        held_warnings.reset(before)

    if reason:
        logger.info("%s on %d x %d: scikit-learn ran the fit, as %s", type(ours).__name__, *X.shape, reason)
        return False
    ending = "stopped short" if ours.fit_status_ else "certified it"
    logger.info("%s on %d x %d: fastsmo ran the fit, and %s at tol=%g", type(ours).__name__, *X.shape, ending, ours.tol)
    for warning in warnings:
        warn(str(warning), type(warning))
    return True


def _objection(ours: Any) -> str | None:
    # Our iterations are not scikit-learn's, so only its own engine can say where the limit falls.
    if ours.max_iter != -1 and np.max(ours.n_iter_) >= ours.max_iter:
        return f"fastsmo reached max_iter={ours.max_iter}, which counts scikit-learn's iterations"
    if hasattr(ours, "nu_") and (ours.nu_ != ours.nu).any():
        return f"nu={ours.nu:g} leaves no margin, and fastsmo would fit a larger one"
    return None


def _libsvm_would_not_end(ours: Any) -> bool:
    """We refuse an infinite C where no model fits every row. LIBSVM would search for one for ever."""
    return isinstance(ours, SVC | SVR) and math.isinf(ours.C) and ours.max_iter == -1
