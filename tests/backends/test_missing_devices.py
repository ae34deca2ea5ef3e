"""A device that is not there is an error in a fit, and no obstacle to a prediction."""

import sys

import pytest
import reference
from numpy.testing import assert_array_equal

import fastsmo
from fastsmo._kernels import backends

X, y = reference.blobs(60)


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "CUDA", "torch", None, 0])
def test_a_bad_name(name):
    with pytest.raises(ValueError, match="device must be"):
        fastsmo.SVC(device=name).fit(X, y)


@pytest.mark.parametrize(("device", "library"), [("cuda", "torch"), ("dask", "distributed")])
def test_a_missing_library(monkeypatch, device, library):
    model = fastsmo.SVC().fit(X, y)
    expected = model.decision_function(X)
    for module in ("pytorch", "cluster", "cluster_tasks"):
        monkeypatch.delitem(sys.modules, f"{backends.__name__}.{module}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.setattr(backends, "SETUP_TO_PREDICT", 0)

    with pytest.raises(ImportError, match=f"pip install .*{library}"):
        model.set_params(device=device).fit(X[:30], y[:30])
    assert_array_equal(model.decision_function(X), expected)
