"""From a classifier's outputs to its decision values and classes. Estimators, predictors and searches all use these."""

from collections.abc import Callable

import numpy as np

from fastsmo._checks.typing import Floats, Indices
from fastsmo._model.pairs import class_scores


def pair_decisions(outputs: Floats, n_classes: int, by_pair: bool) -> Floats:
    """A kernel model's decision_function, from its [pair, row]."""
    if n_classes == 2:
        return 0.0 - outputs[0]
    return outputs.T if by_pair else class_scores(outputs, n_classes)


def pair_classes(
    n_classes: int, by_pair: bool, break_ties: bool, decisions: Callable[[], Floats], winners: Callable[[], Indices]
) -> Indices:
    """Each row's class, by votes. Only breaking ties needs the decision values, which cost more."""
    if break_ties and by_pair:
        raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
    return decisions().argmax(axis=1) if break_ties and n_classes > 2 else winners()


def plane_decisions(outputs: Floats) -> Floats:
    """A linear model's decision_function, from its [plane, row]."""
    return outputs[0] if len(outputs) == 1 else np.ascontiguousarray(outputs.T)


def plane_classes(outputs: Floats) -> Indices:
    return (outputs[0] > 0).astype(np.intp) if len(outputs) == 1 else outputs.argmax(axis=0)
