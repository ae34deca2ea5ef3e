"""SVR and NuSVR."""

from collections.abc import Callable
from typing import Any

from sklearn.base import RegressorMixin

from fastsmo._checks.docstrings import shared_docs
from fastsmo._checks.inputs import as_vector, number
from fastsmo._checks.typing import Floats
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._estimators.tensors import ScoresTensors
from fastsmo._training.formulations import EpsilonSvr, NuSvr


class BaseSVR(ScoresTensors, RegressorMixin, KernelSVM):
    C: Any

    def _read_targets(self, y: Any, n_rows: int) -> Floats:
        return as_vector("y", self._column(y), n_rows)

    def predict(self, X: Any) -> Floats:
        """The fitted function at each row, in float64.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._decision(X, lambda outputs: outputs[0])


@shared_docs
class SVR(BaseSVR):
    """Support vector regression: a drop-in for `sklearn.svm.SVR`, whose every fit is certified.

    It finds a smooth function, and charges `C` for each unit by which a target lies outside a tube around it. `C` and
    `epsilon` are in the units of the targets, so the defaults suit targets whose spread is near 1.

    Parameters
    ----------
    {C}
    epsilon : float, default=0.1
        Half the width of the tube, inside which an error costs nothing.
    {kernel parameters}
    {estimator parameters}

    Attributes
    ----------
    {kernel attributes}

    See Also
    --------
    NuSVR : Chooses the tube's width for you.
    LinearSVR : For a linear function of many features.

    Examples
    --------
    >>> import numpy as np
    >>> from fastsmo import SVR
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> model = SVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(1)
    array([1.])
    """

    epsilon: Any
    _is_public = True
    _sklearn_name = "SVR"
    _svm_type = EpsilonSvr.svm_type

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int | None = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    def _formulation(self) -> EpsilonSvr:
        return EpsilonSvr(number("epsilon", self.epsilon, 0, inclusive="low"))


@shared_docs
class NuSVR(BaseSVR):
    """ν-support vector regression: a drop-in for `sklearn.svm.NuSVR`, whose every fit is certified.

    It is `SVR` with the tube's width chosen by the fit, so that at most a share `nu` of the targets lie outside it.

    Parameters
    ----------
    {nu}
    C : float, default=1.0
        The cost of an error, in the units of the targets. It must be finite.
    {kernel parameters}
    {estimator parameters}

    Attributes
    ----------
    {kernel attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastsmo import NuSVR
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = NuSVR(nu=0.25, C=100).fit(X, y)
    >>> len(model.support_) >= 0.25 * len(X)
    True
    """

    nu: Any
    _is_public = True
    _sklearn_name = "NuSVR"
    _svm_type = NuSvr.svm_type

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int | None = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        self._keep_parameters(locals())

    def _formulation(self) -> NuSvr:
        return NuSvr(number("nu", self.nu, 0, 1, inclusive="high"))

    def _cost(self) -> float:
        return number("C", self.C, 0)
