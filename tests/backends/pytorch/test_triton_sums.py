"""The fused kernel: run by Triton's interpreter, and compiled for GPUs that need not be present."""

import pytest
import reference
import torch

import fastsmo
from fastsmo._kernels.backends import pytorch
from fastsmo._kernels.kernels import KERNELS

triton = pytest.importorskip("triton")
triton_sums = pytest.importorskip("fastsmo._kernels.backends.triton_sums")

POINTERS = {"X": "*fp32", "norms": "*fp64", "rows": "*i64", "ids": "*i64", "weights": "*fp64", "out": "*fp64"}
SIGNATURE = POINTERS | {"n_rows": "i32", "n_ids": "i32", "gamma": "fp32", "coef0": "fp32"}
LEAST_SHARED_MEMORY = 99 << 10  # of any card from sm_80 on


def test_in_the_interpreter(run_python):
    """Rows, columns and features each fill one block and a part of the next."""
    code = """
        import warnings

        import reference
        from device_cases import NAMES, product_errors, rows_for

        import fastsmo
        from fastsmo._kernels.backends import triton_sums

        warnings.simplefilter("error", UserWarning)  # as when the kernel is given up
        launches, fused = [], triton_sums.weighted_sums
        triton_sums.weighted_sums = lambda *arguments: launches.append(1) or fused(*arguments)

        cases = [(name, {}) for name in NAMES] + [("poly", {"degree": 0}), ("poly", {"degree": 6, "coef0": -0.5})]
        for name, parameters in cases:
            triton_sums.ENOUGH_PROGRAMS = 1 if len(launches) % 4 else 1024  # one share of the columns, or two
            X = rows_for(name, "dense", width=9 if name in ("laplacian", "chi2", "intersection") else 40)[0]
            errors, _, size = product_errors(X, name, "torch:cpu", "single", **parameters)
            assert errors.max() < 1e-6 * size, (name, errors.max(), size)
        assert len(launches) == 2 * len(cases)

        X, y = reference.blobs(600, gap=3)
        model = fastsmo.SVC(device="torch:cpu").fit(X, y)
        assert len(launches) > 2 * len(cases) + 1 and reference.violation(model, X, y) <= model.tol
    """
    run_python(code, TRITON_INTERPRET="1", OMP_NUM_THREADS="1")


@pytest.mark.parametrize(
    ("capability", "name", "width"),
    [
        *[(80, "rbf", 768), (80, "poly", 3), (80, "laplacian", 40), (80, "cosine", 33), (80, "intersection", 1)],
        *[(90, "rbf", 768), (90, "rbf", 32), (90, "sigmoid", 57), (90, "chi2", 40), (90, "tanimoto", 1024)],
    ],
)
def test_it_compiles(tmp_path, monkeypatch, capability, name, width):
    from triton.backends.compiler import GPUTarget

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel = KERNELS[name]()
    constants = triton_sums.constants(kernel, width)
    aligned = {(k,): [["tt.divisibility", 16]] for k in range(len(POINTERS))}  # as a launch finds the pointers to be
    signature = SIGNATURE | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(triton_sums.fused_sums, signature, constants, aligned)
    compiled = triton.compile(source, target=GPUTarget("cuda", capability, 32), options=triton_sums.LAUNCH)
    assert compiled.asm["cubin"] and f".target sm_{capability}" in compiled.asm["ptx"]
    assert ("mma" in compiled.asm["ptx"]) == (kernel.overlap == "product")
    assert "fma.rn.f32" not in compiled.asm["ptx"]
    assert compiled.metadata.shared <= LEAST_SHARED_MEMORY


def fail_to_compile(*_):
    raise RuntimeError("Failed to find C compiler.")


def give_wrong_sums(kernel, X, norms, rows, ids, weights):
    return torch.full_like(rows, 100, dtype=torch.float64)


@pytest.mark.parametrize(("fault", "words"), [(fail_to_compile, "C compiler"), (give_wrong_sums, "sums differ")])
def test_plain_pytorch_replaces_a_faulty_kernel(device, monkeypatch, fault, words):
    monkeypatch.setattr(pytorch, "can_fuse", lambda device: True)
    monkeypatch.setattr(triton_sums, "weighted_sums", fault)
    X, y = reference.blobs(700)
    with pytest.warns(UserWarning, match=words):
        model = fastsmo.SVC(device=device).fit(X, y)
    assert reference.violation(model, X, y) <= model.tol
