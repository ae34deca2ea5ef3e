"""to_sklearn() and from_sklearn(): a copy of a pipeline, search or ensemble with the other library's SVMs."""

from copy import deepcopy
from typing import Any

from sklearn import svm
from sklearn.model_selection import GridSearchCV
from sklearn.utils.validation import check_is_fitted

from fastsmo._checks.warn import warn
from fastsmo._estimators.adoption import COUNTERPARTS, adopt
from fastsmo._estimators.base import Estimator
from fastsmo._estimators.copying import Copier
from fastsmo._estimators.export import unfitted_linear_svm
from fastsmo._estimators.linear import LinearSVC, LinearSVR
from fastsmo._selection import outputs, searches
from fastsmo._selection.grid import UNIT_CS
from fastsmo._selection.svccv import SVCCV

WRAPPERS = searches.GridSearchCV, searches.RandomizedSearchCV, outputs.OneVsRestClassifier, outputs.MultiOutputRegressor


def to_sklearn(estimator: Any) -> Any:
    """A copy of an estimator, pipeline, search or ensemble, with each fastsmo object replaced by scikit-learn's.

    It makes the same predictions, and suits tools that accept no other classes, such as skl2onnx and m2cgen.

    Parameters
    ----------
    estimator : estimator
        One of ours, fitted, or anything that holds some. It is not changed.

    Returns
    -------
    estimator
        The copy. Its SVMs have no `kkt_`, `n_jobs`, `max_time`, `warm_start` or `device`. A kernel model is sure to
        take sparse rows only after a sparse fit.

    Notes
    -----
    Two-class probabilities can differ by up to 0.01, because scikit-learn approximates them by iteration. If the
    installed scikit-learn has no `probability` option, they are left out, with a warning.

    A kernel that scikit-learn's SVMs lack becomes a kernel function, which converters such as skl2onnx cannot take.
    For "laplacian" and "cosine" the function is scikit-learn's own, and for the others the model still needs fastsmo.
    With a kernel function scikit-learn checks no column names, and a search predicts but cannot be refitted.

    Where large columns, such as dates, would cost scikit-learn a linear kernel's digits, each w becomes one support
    vector.

    Examples
    --------
    >>> from sklearn import svm
    >>> import fastsmo
    >>> theirs = fastsmo.to_sklearn(fastsmo.SVC().fit([[0, 0], [1, 1]], ["no", "yes"]))
    >>> type(theirs) is svm.SVC, theirs.predict([[2, 2]]).tolist()
    (True, ['yes'])
    """
    _require_estimator("to_sklearn", estimator)
    if isinstance(estimator, Estimator):
        estimator._require_fitted()
    return _Exporter().copy(estimator)


def from_sklearn(estimator: Any) -> Any:
    """A copy of a fitted model, pipeline, search or ensemble, with each of scikit-learn's SVMs replaced by ours.

    Nothing is refitted. Labels, decision values and probabilities are the original's, to rounding.

    Parameters
    ----------
    estimator : estimator
        One of the seven estimators of `sklearn.svm`, or anything that holds some. It is not changed. A subclass of
        one of the seven may predict in its own way, so it is copied as it is, with a warning. So is a classifier in
        whose fit a class had no weight, because scikit-learn then mislabels the others.

    Returns
    -------
    estimator
        The copy. Its SVMs have no certificate, so their `kkt_` is None. `audit` judges the original.

    Examples
    --------
    >>> from sklearn import svm
    >>> import fastsmo
    >>> theirs = svm.SVC().fit([[0, 0], [1, 1]], ["no", "yes"])
    >>> ours = fastsmo.from_sklearn(theirs)
    >>> type(ours) is fastsmo.SVC, ours.predict([[2, 2]]).tolist()
    (True, ['yes'])
    """
    _require_estimator("from_sklearn", estimator)
    if type(estimator) in COUNTERPARTS:
        check_is_fitted(estimator)
    return _Adopter().copy(estimator)


def _require_estimator(function: str, estimator: Any) -> None:
    if not hasattr(estimator, "get_params") or isinstance(estimator, type):
        raise TypeError(f"{function} takes an estimator, such as a fitted Pipeline; got {type(estimator).__name__}.")


class _Exporter(Copier):
    def replaces(self, part: Any) -> bool:
        return isinstance(part, (Estimator, *WRAPPERS))

    def replacement(self, part: Any) -> Any:
        if isinstance(part, Estimator):
            return _counterpart(part)
        theirs: Any = object.__new__(
            next(kind for kind in type(part).__mro__ if kind.__module__.startswith("sklearn."))
        )
        self.remember(part, theirs)  # its state may refer back to it
        theirs.__setstate__(theirs.__getstate__() | self.copy(vars(part)))
        return theirs


class _Adopter(Copier):
    def replaces(self, part: Any) -> bool:
        if not isinstance(part, Estimator) and any(base in COUNTERPARTS for base in type(part).__mro__[1:]):
            warn(f"{type(part).__name__} is a subclass that may predict in its own way, so it was not converted.")
        return type(part) in COUNTERPARTS

    def replacement(self, part: Any) -> Any:
        return adopt(part)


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
