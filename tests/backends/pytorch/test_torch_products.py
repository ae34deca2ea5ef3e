"""PyTorch's sums and their error bounds, against double-double."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from device_cases import LAYOUTS, NAMES, far_rows, product_errors, rows_for
from torch.overrides import TorchFunctionMode


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", NAMES)
def test_sums_lie_within_their_bounds(device, small_tiles, name, layout):
    X = rows_for(name, layout, n=80)[0]
    errors, bounds, size = product_errors(X, name, device, "double")
    assert (errors <= bounds).all() and bounds.max() < 1e-11 * size

    errors, bounds, size = product_errors(X, name, device, "single")
    assert 1e-12 * size < errors.max() < 1e-5 * size
    assert bounds.min() > size, "a float32 sum must claim nothing"


@pytest.mark.parametrize("layout", ["dense", "csr"])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "chi2"])
def test_far_rows_do_not_cancel(device, name, layout):
    errors, bounds, size = product_errors(far_rows(name, layout), name, device, "double")
    assert (errors <= bounds).all() and bounds.max() < 1e-9 * size
    errors, _, size = product_errors(far_rows(name, layout), name, device, "single")
    assert errors.max() < 1e-4 * size


@pytest.mark.parametrize("name", ["rbf", "poly", "cosine"])
def test_the_bound_holds_on_wide_rows_whose_terms_share_a_sign(device, name):
    X = 1 + np.random.default_rng(0).random((24, 6000))
    errors, bounds, _ = product_errors(X, name, device, "double", gamma=1e-3)
    assert (errors <= bounds).all()


def test_an_offset_changes_nothing(device):
    errors, bounds, size = product_errors(rows_for("rbf", "dense")[0] + 1e8, "rbf", device, "double")
    assert (errors <= bounds).all() and errors.max() < 1e-14 * size


@pytest.mark.parametrize("degree", [0, 1, 2, 7])
def test_degrees(device, degree):
    errors, bounds, _ = product_errors(rows_for("poly", "dense")[0], "poly", device, "double", degree=degree, coef0=-1)
    assert (errors <= bounds).all()


def test_a_sparse_matrix_with_no_entries(device):
    errors, bounds, _ = product_errors(sp.csr_matrix(([1.0], ([0], [2])), (20, 5)), "rbf", device, "double")
    assert (errors <= bounds).all()


class LargestTensor(TorchFunctionMode):
    values = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor):
            self.values = max(self.values, result.numel())
        return result


@pytest.mark.parametrize("layout", ["dense", "wide csr"])
@pytest.mark.parametrize("name", ["rbf", "chi2"])
def test_no_tensor_is_larger_than_x_or_a_tile(device, small_tiles, name, layout):
    X = rows_for(name, layout, n=300, width=8)[0]
    with LargestTensor() as largest:
        product_errors(X, name, device, "double", gamma=50.0)
    assert 300 <= largest.values <= 300 * 8
