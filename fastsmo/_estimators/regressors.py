"""SVR and NuSVR."""

from collections.abc import Callable
from typing import Any

from sklearn.base import RegressorMixin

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
        """The fitted function at each row, in float64."""
        return self._decision(X, lambda outputs: outputs[0])


class SVR(BaseSVR):
    """ε-support vector regression: a drop-in for sklearn.svm.SVR.

    It takes scikit-learn's parameters, and also `n_jobs`, `max_time`, `warm_start` and `device`. `C=inf` asks
    for a tube that holds every point. The fitted `kkt_` is the float64 certificate.
    """

    epsilon: Any
    _is_public, _sklearn_name, _svm_type = True, "SVR", EpsilonSvr.svm_type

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


class NuSVR(BaseSVR):
    """ν-support vector regression: a drop-in for sklearn.svm.NuSVR.

    It takes scikit-learn's parameters, and also `n_jobs`, `max_time`, `warm_start` and `device`. The fitted
    `kkt_` is the float64 certificate.
    """

    nu: Any
    _is_public, _sklearn_name, _svm_type = True, "NuSVR", NuSvr.svm_type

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
