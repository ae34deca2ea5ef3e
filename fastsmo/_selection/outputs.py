"""OneVsRestClassifier and MultiOutputRegressor, whose outputs share the kernel and then their support vectors."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn import multiclass, multioutput
from sklearn.utils.metaestimators import available_if

from fastsmo._checks.typing import Floats
from fastsmo._estimators.base import all_or_nothing
from fastsmo._model.probabilities import probabilities
from fastsmo._selection.interception import sharing
from fastsmo._selection.pooled import fit_outputs, pooled_outputs
from fastsmo._selection.questions import Answers

_fit_classes = sharing(multiclass.OneVsRestClassifier.fit, "_fit_binary", fit_outputs)
_fit_targets = sharing(multioutput.MultiOutputRegressor.fit, "_fit_estimator", fit_outputs)


def _estimators_have(method: str) -> Any:
    return available_if(lambda self: bool(getattr(getattr(self, "estimators_", [self.estimator])[0], method)))


class OneVsRestClassifier(multiclass.OneVsRestClassifier):
    """scikit-learn's OneVsRestClassifier. With a fastsmo kernel model, the classes share their work and memory."""

    __module__ = "fastsmo"  # where pickles find it

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """As in scikit-learn. If it fails or is interrupted, the estimator stays as it was."""
        with all_or_nothing(self):
            return _fit_classes(self, X, y, **fit_params)

    def predict(self, X: Any) -> Any:
        """The class with the largest decision value or, for several labels, those with positive ones."""
        return super(OneVsRestClassifier, self._answering(X)).predict(X)

    @_estimators_have("decision_function")
    def decision_function(self, X: Any) -> Floats:
        """Each class's decision value."""
        return super(OneVsRestClassifier, self._answering(X)).decision_function(X)

    @_estimators_have("predict_proba")
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability."""
        return super(OneVsRestClassifier, self._answering(X, with_probabilities=True)).predict_proba(X)

    def _answering(self, X: Any, with_probabilities: bool = False) -> Self:
        """A copy whose estimators already know their responses to X, from one pass over the support vectors."""
        answering, estimators = copy(self), list(getattr(self, "estimators_", ()))
        for k, output in pooled_outputs(estimators, X, self.n_jobs).items():
            svm, responses = estimators[k], {"predict": output}
            if hasattr(svm, "classes_"):
                responses = {"decision_function": 0.0 - output}
            if with_probabilities and svm._platt is None:
                return self
            if with_probabilities:
                responses["predict_proba"] = probabilities(output[None], svm._platt, 2)
            estimators[k] = Answers(svm, getattr(svm, "classes_", None), responses)
            answering.estimators_ = estimators
        return answering


class MultiOutputRegressor(multioutput.MultiOutputRegressor):
    """scikit-learn's MultiOutputRegressor. With a fastsmo kernel model, the outputs share their work and memory."""

    __module__ = "fastsmo"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """As in scikit-learn. If it fails or is interrupted, the estimator stays as it was."""
        with all_or_nothing(self):
            return _fit_targets(self, X, y, sample_weight, **fit_params)

    def predict(self, X: Any) -> Floats:
        """One column for each output."""
        estimators = getattr(self, "estimators_", [])
        outputs = (
            {} if any(hasattr(svm, "classes_") for svm in estimators) else pooled_outputs(estimators, X, self.n_jobs)
        )
        return np.array(list(outputs.values())).T if 0 < len(outputs) == len(estimators) else super().predict(X)
