"""to_sklearn(): a copy of a pipeline, search or ensemble with scikit-learn's objects in place of ours."""

import io
import pickle
from copy import deepcopy
from types import FunctionType, ModuleType
from typing import Any

from sklearn import svm
from sklearn.model_selection import GridSearchCV

from fastsmo._estimators.base import Estimator
from fastsmo._estimators.export import unfitted_linear_svm
from fastsmo._estimators.linear import LinearSVC, LinearSVR
from fastsmo._selection import outputs, searches
from fastsmo._selection.grid import UNIT_CS
from fastsmo._selection.svccv import SVCCV

WRAPPERS = searches.GridSearchCV, searches.RandomizedSearchCV, outputs.OneVsRestClassifier, outputs.MultiOutputRegressor


def to_sklearn(estimator: Any) -> Any:
    """A copy of an estimator, pipeline, search or ensemble, with each fastsmo object replaced by scikit-learn's.

    It makes the same predictions, and suits tools that accept no other classes, such as skl2onnx and m2cgen.
    """
    if not hasattr(estimator, "get_params") or isinstance(estimator, type):
        raise TypeError(f"to_sklearn takes an estimator, such as a fitted Pipeline; got {type(estimator).__name__}.")
    if isinstance(estimator, Estimator):
        estimator._require_fitted()
    return _Converter().copy(estimator)


class _Converter:
    """Pickling visits everything that an object holds, and lets us put something else in any part's place."""

    def __init__(self) -> None:
        self.replaced: dict[int, tuple[Any, Any]] = {}  # by id: the object, so that the id stays its own, and its copy

    def copy(self, value: Any) -> Any:
        converter, stream = self, io.BytesIO()

        class Writer(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                return converter.replace(part)

        class Reader(pickle.Unpickler):
            def persistent_load(self, key: int) -> Any:
                return converter.replaced[key][1]

        Writer(stream, pickle.HIGHEST_PROTOCOL).dump(value)
        stream.seek(0)
        return Reader(stream).load()

    def replace(self, part: Any) -> int | None:
        if not isinstance(part, (type, FunctionType, ModuleType, Estimator, *WRAPPERS)):
            return None
        if id(part) in self.replaced:
            return id(part)
        if isinstance(part, WRAPPERS):
            theirs: Any = object.__new__(
                next(kind for kind in type(part).__mro__ if kind.__module__.startswith("sklearn."))
            )
            self.replaced[id(part)] = part, theirs
            theirs.__setstate__(theirs.__getstate__() | self.copy(vars(part)))
        else:  # code is not copied, so it need not be picklable
            self.replaced[id(part)] = part, _counterpart(part) if isinstance(part, Estimator) else part
        return id(part)


def _counterpart(ours: Any) -> Any:
    if ours._has_state():
        return ours.to_sklearn()
    if isinstance(ours, LinearSVC | LinearSVR):
        return unfitted_linear_svm(ours)
    if isinstance(ours, SVCCV):
        grid = {"C": list(UNIT_CS) if ours.Cs is None else ours.Cs} | (
            {} if ours.gammas is None else {"gamma": ours.gammas}
        )
        return GridSearchCV(_counterpart(ours._svc()), grid, cv=ours.cv, scoring=ours.scoring, refit=ours.refit)
    theirs = getattr(svm, ours._sklearn_name)()
    names = theirs.get_params().keys() & ours.get_params().keys()
    # scikit-learn has other defaults for these two, which mean the same.
    names -= {name for name, same in (("probability", False), ("max_iter", None)) if getattr(ours, name, same) is same}
    return theirs.set_params(**{name: deepcopy(getattr(ours, name)) for name in names})
