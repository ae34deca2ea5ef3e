"""A model as other libraries hold it."""

from dataclasses import dataclass

import numpy as np

from fastsmo._checks.typing import Floats
from fastsmo._engine._passes import row_moments
from fastsmo._engine._runtime import Team
from fastsmo._model.model import Model

SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")  # in the order of svm-train's numbers for them
NOTICEABLE_ROUNDING = 1e-3  # in an output, whose margins lie at ±1


@dataclass(frozen=True)
class Record:
    """Everything in a LIBSVM model file."""

    svm_type: str
    model: Model
    classes: np.ndarray | None = None  # sorted
    # What -b 1 adds, by the type of model.
    sigmoids: Floats | None = None  # [A or B, pair]
    noise_scale: float | None = None  # of a Laplace distribution of a regression's errors
    density_marks: Floats | None = None  # ten quantiles of a one-class model's outputs

    @property
    def is_regression(self) -> bool:
        return self.svm_type.endswith("svr")

    @property
    def has_probabilities(self) -> bool:
        return not (self.sigmoids is None and self.noise_scale is None and self.density_marks is None)


def portable(model: Model) -> Model:
    """An equal model that other libraries can evaluate. They sum kernel values, which large columns would swamp."""
    if model.held_w is not None:
        return model.with_w_as_vectors()
    if not (model.kernel.is_linear and len(model.support)):
        return model
    vectors = model.vectors
    lengths = np.sqrt(row_moments(vectors, Team(1)) ** [2, 1] @ [1 / vectors.shape[1], 1])
    rounding = np.finfo(float).eps * lengths.max() * np.hypot.reduce(model.coef * lengths, axis=1).max()
    return model.with_w_as_vectors() if rounding > NOTICEABLE_ROUNDING else model
