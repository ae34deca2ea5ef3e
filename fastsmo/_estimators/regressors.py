"""SVR and NuSVR."""

from collections.abc import Callable
from typing import Any

from sklearn.base import RegressorMixin

from fastsmo._checks.inputs import as_vector, cost, number
from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats
from fastsmo._estimators.base import BaseSVM
from fastsmo._kernels.data import Data
from fastsmo._training.training import Trained, train_regressor


class BaseSVR(RegressorMixin, BaseSVM):
    C: Any

    def _read_targets(self, y: Any, n_rows: int) -> Floats:
        return as_vector("y", self._column(y), n_rows)

    def predict(self, X: Any) -> Floats:
        """The fitted function at each row, in float64."""
        return self._decision(X)[:, 0]


class SVR(BaseSVR):
    """ε-support vector regression: a drop-in for sklearn.svm.SVR.

    It takes scikit-learn's parameters, and also `n_jobs`, `max_time` and `warm_start`. `C=inf` asks
    for a tube that holds every point. The fitted `kkt_` is the float64 certificate.
    """

    epsilon: Any
    _sklearn_name = "SVR"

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
    ) -> None:
        self._keep_parameters(locals())

    def _read_targets(self, y: Any, n_rows: int) -> Floats:
        cost(self.C)
        number("epsilon", self.epsilon, 0, inclusive="low")
        return super()._read_targets(y, n_rows)

    def _train(self, data: Data, y: Floats, weights: Floats, settings: Settings, start: Floats | None) -> Trained:
        return train_regressor(data, y, weights, settings, C=float(self.C), epsilon=float(self.epsilon), start=start)


class NuSVR(BaseSVR):
    """ν-support vector regression: a drop-in for sklearn.svm.NuSVR.

    It takes scikit-learn's parameters, and also `n_jobs`, `max_time` and `warm_start`. The fitted
    `kkt_` is the float64 certificate.
    """

    nu: Any
    _sklearn_name = "NuSVR"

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
    ) -> None:
        self._keep_parameters(locals())

    def _read_targets(self, y: Any, n_rows: int) -> Floats:
        number("C", self.C, 0)
        number("nu", self.nu, 0, 1, inclusive="high")
        return super()._read_targets(y, n_rows)

    def _train(self, data: Data, y: Floats, weights: Floats, settings: Settings, start: Floats | None) -> Trained:
        return train_regressor(data, y, weights, settings, C=float(self.C), nu=float(self.nu), start=start)
