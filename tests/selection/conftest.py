import pytest

from fastsmo._estimators.kernel_svm import KernelSVM
from fastsmo._estimators.linear import LinearSVM


@pytest.fixture
def lone_fits(monkeypatch):
    """Our estimators that were fitted alone. A tool falls back on that, which would hide a fault in the sharing."""
    fitted = []
    for kind in (KernelSVM, LinearSVM):

        def fit(self, X, y, sample_weight=None, fit=kind.fit):
            fitted.append(self)
            return fit(self, X, y, sample_weight)

        monkeypatch.setattr(kind, "fit", fit)
    return fitted
