"""What every estimator shares: checking X and y, and fitting whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import validate_data

from fastsmo._checks.columns import has_columns, plain_values
from fastsmo._checks.inputs import encode_labels, on_host, require_finite
from fastsmo._checks.state import State, restore_columns
from fastsmo._checks.stored import Stored
from fastsmo._checks.typing import Floats, Indices
from fastsmo._model.model import Compression

COLUMN_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
PLAIN_TYPES = {type(None), bool, int, float, str, np.float64}
KEPT_TYPES = [np.float64, np.float32, np.int16, np.uint16, np.int8, np.uint8]  # any other becomes the first


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Put the estimator back as it was if the block fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def is_plain_table(X: Any) -> bool:
    """Whether scikit-learn's validation, which can take longer than a small fit, has nothing to add to ours."""
    plain = type(X) in (np.ndarray, np.memmap) or sp.issparse(X)
    return plain and X.ndim == 2 and 0 not in X.shape and X.dtype.kind in "fiub"


def as_csr(matrix: Any) -> Any:
    """In the sparse container that scikit-learn is set to use."""
    return (sp.csr_array if get_config().get("sparse_interface") == "sparray" else sp.csr_matrix)(matrix)


class Estimator(Stored, BaseEstimator):
    _sklearn_name: ClassVar[str]  # the class in scikit-learn that this one stands in for

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """Reading the signature anew would make each clone slower than a small fit."""
        return super()._get_param_names()

    def __sklearn_clone__(self) -> Any:
        """With nothing but plain values to copy, the constructor is enough. A job may clone thousands of times."""
        own = vars(self)
        ours = vars(type(self)).get("_is_public")
        if ours and own.keys() == set(self._get_param_names()) and {*map(type, own.values())} <= PLAIN_TYPES:
            return type(self)(**own)
        return super().__sklearn_clone__()

    def get_metadata_routing(self) -> Any:
        """What the methods ask a router for. From scikit-learn 1.10, that includes `sample_weight` by default."""
        routing = super().get_metadata_routing()
        for method in routing.fit, routing.score:
            if hasattr(method, "add_auto_request") and "sample_weight" in method.requests:
                method.add_auto_request("sample_weight")
        return routing

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's locals(), unchanged, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _table(self, X: Any, *, reset: bool) -> Any:
        """X as an array or a sparse matrix. `reset` records its columns; otherwise they must be those recorded."""
        X = on_host(X)
        if not reset and has_columns(X, getattr(self, "feature_names_in_", None)):
            values = plain_values(X)  # scikit-learn takes many times longer over a frame than one row's prediction
            if is_plain_table(values) and X.shape[1] == getattr(self, "n_features_in_", None):
                return values
        quick = is_plain_table(X) and not hasattr(self, "feature_names_in_")
        if quick and reset:
            self.n_features_in_ = X.shape[1]
        elif not (quick and X.shape[1] == getattr(self, "n_features_in_", None)):
            # A sparse matrix is left to as_matrix, since converting its type here could reorder the caller's.
            # A plain table is here for its wrong width, and scikit-learn names NaN before that.
            options = {"accept_sparse": True, "dtype": KEPT_TYPES, "ensure_all_finite": quick}
            X = validate_data(self, X, reset=reset, skip_check_array=sp.issparse(X), **options)
        return X

    def _column(self, y: Any) -> np.ndarray:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(on_host(y), warn=True)

    def _read_labels(self, y: Any, n_rows: int) -> tuple[np.ndarray, Indices]:
        """The classes, and each row's index among them."""
        y = self._column(y)
        _refuse_continuous(y)
        return encode_labels(y, n_rows)

    def _describe_columns(self) -> State:
        return {name[:-1]: getattr(self, name, None) for name in COLUMN_ATTRIBUTES}

    def _restore_columns(self, state: State) -> None:
        width, names = restore_columns(state)
        if width is not None:
            self.n_features_in_ = width
        if names is not None:
            self.feature_names_in_ = names

    @property
    def compression_(self) -> Compression:
        """What `compress` did to make this model, and the agreement that it measured. Other models have none."""
        compression = getattr(vars(self).get("_model"), "compression", None)
        if compression is None:
            raise AttributeError("compression_ is only available on a model that compress returned")
        return compression

    def _require_fitted(self) -> None:
        if not self._has_state():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def __sklearn_is_fitted__(self) -> bool:
        return self._has_state()


def class_weights(class_weight: Any, classes: np.ndarray, labels: Indices) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    weights = compute_class_weight(class_weight, classes=classes, y=classes[labels])
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative; got {class_weight!r}.")
    return weights


def _refuse_continuous(y: np.ndarray) -> None:
    """Labels may be of any type, but fractions mean that a regressor was wanted."""
    if y.dtype.kind == "O":
        y = np.array([label for label in y if isinstance(label, (float, np.floating))])
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must be real.")
    if y.dtype.kind == "f" and np.count_nonzero(np.rint(y) != y):
        require_finite("y", y)
        raise ValueError("Unknown label type: continuous. y has fractions, so use SVR, or turn the labels into text.")
