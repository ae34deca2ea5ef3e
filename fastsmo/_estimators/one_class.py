"""OneClassSVM."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from fastsmo._checks.docstrings import shared_docs
from fastsmo._checks.inputs import number
from fastsmo._checks.typing import Floats
from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._training.formulations import OneClass


@shared_docs
class OneClassSVM(OutlierMixin, KernelSVM):
    """Novelty and outlier detection: a drop-in for `sklearn.svm.OneClassSVM`, whose every fit is certified.

    It finds a region that holds most of the training rows, and needs no labels.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]. At most this share of the training rows lie outside the region, and at least this share are
        support vectors.
    {kernel parameters}
    {estimator parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `score_samples` less `decision_function`. It is taken so that rows on the boundary are inliers.
    {kernel attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastsmo import OneClassSVM
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> model = OneClassSVM(nu=0.2).fit(X)
    >>> model.predict([[0, 0.5], [5, 5]]).tolist()
    [1, -1]
    """

    nu: Any
    _is_public = True
    _sklearn_name = "OneClassSVM"
    _svm_type = OneClass.svm_type

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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

    @shared_docs
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the region. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        {X}
        y : None, default=None
            It is ignored.
        {sample_weight}

        Returns
        -------
        self
        """
        return super().fit(X, y, sample_weight)

    def _formulation(self) -> OneClass:
        return OneClass(number("nu", self.nu, 0, 1, inclusive="high"))

    def _read_targets(self, y: Any, n_rows: int) -> None:
        return None

    @property
    def offset_(self) -> Floats:
        """`score_samples` less `decision_function`."""
        self._require_fitted()
        return -self.intercept_

    def decision_function(self, X: Any) -> Floats:
        """Positive inside the region and negative outside, in float64."""
        return self._decision(X, lambda outputs: outputs[0])

    def score_samples(self, X: Any) -> Floats:
        """The decision function without its offset."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 for a row inside the region, and −1 for an outlier."""
        return 1 - 2 * self._winners(X)
