"""What `predict` and `decision_function` would say of rows of the Gram matrix, with no model built."""

from typing import Any

import numpy as np

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._votes import vote
from fastsmo._model.pairs import class_scores
from fastsmo._training.solutions import Solutions

FROM_OUTPUTS = {"predict", "decision_function"}
OUTPUTS_AT_A_TIME = 1 << 21


def held_out_responses(
    solutions: Solutions, svm: Any, n_classes: int | None, methods: Any, queries: Indices, starts: Indices
) -> dict[str, np.ndarray]:
    """By method: [step, query, ...], for each fit's queries laid end to end. A class is given by its index."""
    length = max(OUTPUTS_AT_A_TIME // (solutions.Cs.shape[1] * solutions.samples.n_outputs), 16)
    parts: dict[str, list[np.ndarray]] = {method: [] for method in methods}
    for first in range(0, len(queries), length):
        some = queries[first : first + length]
        outputs = solutions.held_out(some, (starts - first).clip(0, len(some)))
        if not np.isfinite(outputs).all():
            raise ValueError("The held-out outputs are not finite.")
        for method, found in parts.items():
            found.append(np.array([_response(svm, n_classes, method, at_step) for at_step in outputs]))
    return {method: np.concatenate(found, axis=1) for method, found in parts.items()}


def _response(svm: Any, n_classes: int | None, method: str, outputs: Floats) -> np.ndarray:
    """From a Model's [output, row]."""
    if n_classes is None:
        finds_outliers = method == "predict" and hasattr(svm, "decision_function")
        return 1 - 2 * vote(outputs, 2) if finds_outliers else outputs[0]
    by_pair = svm.decision_function_shape == "ovo"
    if method == "decision_function":
        return 0.0 - outputs[0] if n_classes == 2 else outputs.T if by_pair else class_scores(outputs, n_classes)
    if svm.break_ties and by_pair:
        raise ValueError("break_ties needs decision_function_shape='ovr'.")
    return (
        class_scores(outputs, n_classes).argmax(axis=1)
        if svm.break_ties and n_classes > 2
        else vote(outputs, n_classes)
    )
