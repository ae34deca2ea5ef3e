"""Fits and predictions through PyTorch: certified by the reference, and equal to the CPU's."""

import pickle
import signal

import numpy as np
import pytest
import reference
import scipy.sparse as sp
import torch
from device_cases import NAMES, PARAMETERS, rows_for, true_gram
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastsmo
from fastsmo._kernels.backends import pytorch

X, LABELS = reference.blobs(700, d=6)
TARGETS = np.sin(X[:, 0]) + X[:, 1] / 2


@pytest.mark.parametrize("kind", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_each_model(device, kind):
    y = TARGETS if "R" in kind else LABELS
    model, local = getattr(fastsmo, kind)(device=device).fit(X, y), getattr(fastsmo, kind)().fit(X, y)
    assert model.kkt_.ok and reference.violation(model, X, y) <= model.tol
    assert model.kkt_.dual_objective == pytest.approx(local.kkt_.dual_objective, rel=1e-4)
    decide = "predict" if "R" in kind else "decision_function"
    assert_allclose(getattr(model, decide)(X), getattr(local, decide)(X), atol=0.05 if kind == "NuSVC" else 0.01)


@pytest.mark.parametrize("layout", ["float32", "wide csr"])
@pytest.mark.parametrize("name", NAMES)
def test_each_kernel(device, name, layout):
    X, y = rows_for(name, layout, n=400, width=12)
    fit, K = fastsmo.solve(X, y, kernel=name, device=device, **PARAMETERS), true_gram(X, X, name, **PARAMETERS).rounded
    assert fit.converged and reference.fit_violation(fit, K, y, 1.0) <= 1e-3
    assert_allclose(fit.decision_function(X), (K @ (fit.alpha * (2 * y - 1)) + fit.b).astype(float), atol=1e-10)


@pytest.mark.parametrize("trained_on", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("asked_about", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("offset", [0, 3])
def test_many_classes_predict_as_on_the_cpu(device, small_tiles, trained_on, asked_about, offset):
    X = rows_for("rbf", "mostly zero")[0] + offset
    local = fastsmo.SVC(decision_function_shape="ovo").fit(trained_on(X[:100]), np.arange(100) % 4)
    expected, winners = local.decision_function(asked_about(X)), local.predict(asked_about(X))
    local.set_params(device=device)
    assert_allclose(local.decision_function(asked_about(X)), expected, atol=1e-11)
    assert_array_equal(local.predict(asked_about(X)), winners)


def test_bad_queries_are_refused(device):
    model = fastsmo.SVC(kernel="poly", degree=9, device=device).fit(X, LABELS)
    for predict in (model.predict, model.decision_function):
        with pytest.raises(ValueError, match="NaN"):
            predict(np.full((3, 6), np.nan))
        with pytest.raises(ValueError, match="overflows"):
            predict(X * 1e100)


def test_many_classes_with_probabilities(device):
    X, y = reference.blobs(900, classes=3)
    model = fastsmo.SVC(probability=True, random_state=0, device=device).fit(X, y)
    assert reference.violation(model, X, y) <= model.tol
    assert_allclose(model.predict_proba(X), clone(model).set_params(device="cpu").fit(X, y).predict_proba(X), atol=0.01)


def test_solve_many(device):
    ys, Cs = [LABELS, TARGETS > 0, LABELS], [1.0, 3.0, 10.0]
    K = reference.gram(X, gamma=0.2)
    for fit, y, C in zip(fastsmo.solve_many(X, ys, C=Cs, kernel="rbf", gamma=0.2, device=device), ys, Cs, strict=True):
        assert fit.converged and reference.fit_violation(fit, K, y, C) <= 1e-3


@pytest.mark.parametrize("gamma", [[0.02, 0.5], ["scale"]])
def test_a_grid_search_gives_each_fit_its_own_gamma(device, gamma):
    spread = X * np.linspace(0.3, 3, len(X))[:, None]  # so "scale" differs from fold to fold
    grid = {"C": [0.5, 2], "gamma": gamma}
    found, expected = (
        fastsmo.GridSearchCV(fastsmo.SVR(device=where), grid, cv=3).fit(spread, TARGETS) for where in (device, "cpu")
    )
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], atol=1e-3)


def test_svccv(device):
    found, expected = (
        fastsmo.SVCCV(Cs=[0.5, 2], gammas=[0.02, 0.5], cv=3, device=where).fit(X, LABELS) for where in (device, "cpu")
    )
    assert_allclose(found.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"], atol=0.005)


@pytest.mark.parametrize(
    "convert",
    [
        lambda tensor: tensor,
        lambda tensor: tensor.requires_grad_(),
        lambda tensor: tensor.bfloat16(),
        lambda tensor: tensor.to_sparse(),
        torch.nn.Parameter,
    ],
)
def test_tensors_as_input(device, convert):
    where, values = device.removeprefix("torch:"), np.round(X[:400] * 8) / 8  # which bfloat16 holds exactly
    tensor = convert(torch.tensor(values, device=where))
    model = fastsmo.SVC(device=device).fit(tensor, torch.tensor(LABELS[:400], device=where))
    assert reference.violation(model, values, LABELS[:400]) <= model.tol
    assert_allclose(model.decision_function(tensor), model.decision_function(values), atol=1e-12)


def test_read_only_input_gives_no_warning(device, recwarn):
    frozen = X.copy()
    frozen.flags.writeable = False
    fastsmo.SVC(device=device).fit(frozen, LABELS).predict(frozen)
    assert not recwarn.list


def test_autocast_changes_nothing(device):
    expected = fastsmo.SVC(device=device).fit(X, LABELS)
    with torch.autocast(device.removeprefix("torch:"), dtype=torch.bfloat16):
        assert_array_equal(fastsmo.SVC(device=device).fit(X, LABELS).dual_coef_, expected.dual_coef_)


def test_the_certificate_survives_coarse_float32_products(device, monkeypatch):
    """bfloat16 has three bits fewer than TF32."""
    matmul, calls = torch.Tensor.__matmul__, []

    def coarse(a, b):
        if a.dtype == torch.float32:
            a, b = a.bfloat16().float(), b.bfloat16().float()
            calls.append(a.shape)
        return matmul(a, b)

    monkeypatch.setattr(torch.Tensor, "__matmul__", coarse)
    monkeypatch.setattr(pytorch, "can_fuse", lambda device: False)
    model = fastsmo.SVC(C=10, device=device).fit(X, LABELS)
    assert calls and model.kkt_.ok and reference.violation(model, X, LABELS) <= model.tol


def run_out_of_memory():
    raise torch.cuda.OutOfMemoryError("CUDA out of memory.")


@pytest.mark.parametrize(
    ("mishap", "error", "words"),
    [
        (lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt, None),
        (run_out_of_memory, MemoryError, "too little free memory"),
    ],
)
def test_a_mishap_leaves_the_estimator_as_it_was(device, monkeypatch, mishap, error, words):
    model = fastsmo.SVC(device=device).fit(X[:100], LABELS[:100])
    before, sums, users = pickle.dumps(model), pytorch.TorchProducts._sums, []

    def failing(products, *arguments):
        users.append(products)
        monkeypatch.setattr(pytorch, "weighted_sums", lambda *_: mishap())
        return sums(products, *arguments)

    monkeypatch.setattr(pytorch.TorchProducts, "_sums", failing)
    with pytest.raises(error, match=words):
        model.fit(X, LABELS)
    assert pickle.dumps(model) == before
    assert users[0].active is None, "the rows are still on the device"


def test_a_stored_model_predicts_without_pytorch(device, tmp_path, run_python):
    model = fastsmo.SVC(device=device).fit(X, LABELS)
    fastsmo.save(model, tmp_path / "model.npz")
    (tmp_path / "all.pickle").write_bytes(pickle.dumps((model, X, model.decision_function(X))))
    run_python("""
        import importlib.abc, pickle, sys

        class NoPyTorch(importlib.abc.MetaPathFinder):
            def find_spec(self, name, path, target=None):
                if name == "torch":
                    raise ModuleNotFoundError(name)

        sys.meta_path.insert(0, NoPyTorch())
        import fastsmo

        model, X, expected = pickle.load(open("all.pickle", "rb"))
        for one in (model, fastsmo.load("model.npz")):
            assert one.device != "cpu" and abs(one.decision_function(X) - expected).max() < 1e-10
        assert "torch" not in sys.modules
    """)


@pytest.mark.parametrize(("gpus", "name", "words"), [(0, "cuda", "needs a GPU"), (2, "cuda:2", "finds 2 GPU")])
def test_a_missing_gpu(monkeypatch, gpus, name, words):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    model = fastsmo.SVC(device=name)
    with pytest.raises(RuntimeError, match=words):
        model.fit(X, LABELS)
    assert vars(model) == vars(fastsmo.SVC(device=name))
