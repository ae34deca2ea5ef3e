"""What load_predictor returns: each kind of model with its estimator's methods of prediction, and no others."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np

from fastsmo._checks.columns import as_table
from fastsmo._checks.inputs import as_matrix, flag, integer, require_width
from fastsmo._checks.sparse import issparse
from fastsmo._checks.state import State, floats, restore_classes, restore_columns, restore_matrix
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._runtime import Team
from fastsmo._kernels.kernels import as_samples
from fastsmo._model.labels import pair_classes, pair_decisions, plane_classes, plane_decisions
from fastsmo._model.listed import restore_model
from fastsmo._model.planes import in_product_order, linear_outputs
from fastsmo._model.predictors import Hardware
from fastsmo._model.scalers import Scaler, scale


class Served(ABC):
    """A saved model and its scalers, ready to predict. Threads may share it.

    X is an array, a list of rows, a sparse matrix, a data frame, or a list of dicts from column name to value.

    Attributes
    ----------
    classes_ : ndarray
        A classifier's labels, sorted.
    n_features_in_ : int or None
        The number of columns that X must have. None for a model from a LIBSVM file, which takes any.
    feature_names_in_ : ndarray or None
        Their names, if it was fitted to a data frame.
    n_jobs : int or None
        The threads that one call may use.
    """

    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        self.n_features_in_, self.feature_names_in_ = restore_columns(state)
        self.n_jobs: int | None = None
        self._scalers: list[Scaler] = []

    @abstractmethod
    def predict(self, X: Any) -> np.ndarray: ...

    def _put_first(self, scaler: Scaler) -> None:
        if scaler.width is not None:  # a Normalizer need not have been fitted
            if self.n_features_in_ not in (None, scaler.width):
                raise ValueError(f"a scaler gives {scaler.width} features to a step that takes {self.n_features_in_}.")
            self.n_features_in_ = scaler.width
            self.feature_names_in_ = scaler.names
        self._scalers.insert(0, scaler)

    def _table(self, X: Any) -> Any:
        X = as_table(X, self.feature_names_in_)
        return scale(X, self._scalers) if self._scalers else X

    def _team(self) -> Team:
        return Team(thread_count(self.n_jobs))

    def __repr__(self) -> str:
        steps = ", ".join(type(step).__name__ for step in (*self._scalers, self))
        return f"<fastsmo predictor: {steps}>"


class _KernelModel(Served):
    def __init__(self, parameters: dict[str, Any], state: State, n_classes: int = 1) -> None:
        super().__init__(parameters, state)
        self._model = restore_model(state["model"], n_classes, state["shape_fit"][0], bare=True)
        if self.n_features_in_ not in (None, self._model.n_features):
            raise ValueError("n_features_in is not the model's number of features.")

    def _samples(self, X: Any) -> Matrix:
        return as_samples(self._table(X), self._model.kernel.argument, finite=False)

    def _decision(self, X: Any, finish: Any = lambda outputs: outputs[0]) -> Floats:
        return self._model.decision(self._samples(X), Hardware(self._team()), finish)

    def _winners(self, X: Any) -> Indices:
        return self._model.winners(self._samples(X), Hardware(self._team()))


class Regressor(_KernelModel):
    def predict(self, X: Any) -> Floats:
        """The fitted function at each row."""
        return self._decision(X)


class OutlierDetector(_KernelModel):
    def predict(self, X: Any) -> np.ndarray:
        """+1 for a row inside the region, and −1 for an outlier."""
        return 1 - 2 * self._winners(X)

    def decision_function(self, X: Any) -> Floats:
        """Positive inside the region, and negative outside."""
        return self._decision(X)

    def score_samples(self, X: Any) -> Floats:
        """The decision function without its offset."""
        return self._decision(X) - self._model.intercept


class Classifier(_KernelModel):
    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        self.classes_ = restore_classes(state)
        super().__init__(parameters, state, len(self.classes_))
        self._by_pair = parameters.get("decision_function_shape") == "ovo"
        self._breaks_ties = flag("break_ties", parameters.get("break_ties", False))

    def predict(self, X: Any) -> np.ndarray:
        """The class that wins the most pairs."""
        rule = len(self.classes_), self._by_pair, self._breaks_ties
        return self.classes_[pair_classes(*rule, partial(self.decision_function, X), partial(self._winners, X))]

    def decision_function(self, X: Any) -> Floats:
        """One value a row for two classes; otherwise one a class ("ovr") or a pair ("ovo")."""
        return self._decision(X, partial(pair_decisions, n_classes=len(self.classes_), by_pair=self._by_pair))


class ProbabilisticClassifier(Classifier):
    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        super().__init__(parameters, state)
        self._sigmoids = floats(state, "sigmoids", (2, len(self._model.intercept)))

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, in the order of `classes_`."""
        return self._decision(X, partial(self._model.probabilities, sigmoids=self._sigmoids))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


class _LinearModel(Served):
    def __init__(self, parameters: dict[str, Any], state: State, n_outputs: int = 1) -> None:
        super().__init__(parameters, state)
        coef = restore_matrix(state, "coef", n_outputs, integer("width", state["width"], 1), bare=True)
        if self.n_features_in_ not in (None, coef.shape[1]):
            raise ValueError("n_features_in is not the model's number of features.")
        self._coef = coef if issparse(coef) else in_product_order(coef)
        self._intercept = floats(state, "intercept", (n_outputs,) if np.ndim(state["intercept"]) else ())

    def _outputs(self, X: Any) -> Floats:
        """[output, row]"""
        team = self._team()
        X = as_matrix(self._table(X), finite=False, team=team)
        require_width(X, self._coef.shape[1])
        return linear_outputs(X, self._coef, self._intercept, team)


class LinearRegressor(_LinearModel):
    def predict(self, X: Any) -> Floats:
        """The fitted function at each row."""
        return self._outputs(X)[0]


class LinearClassifier(_LinearModel):
    def __init__(self, parameters: dict[str, Any], state: State) -> None:
        self.classes_ = restore_classes(state)
        super().__init__(parameters, state, 1 if len(self.classes_) == 2 else len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest decision value."""
        return self.classes_[plane_classes(self._outputs(X))]

    def decision_function(self, X: Any) -> Floats:
        """One value a row for two classes, and otherwise one a class."""
        return plane_decisions(self._outputs(X))
