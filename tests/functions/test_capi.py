"""A separate Cython extension, built against the package as it is imported."""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import reference

import fastsmo

X, LABELS = reference.blobs(100)
Y = 2.0 * LABELS - 1
PROBLEM = X * Y[:, None], -np.ones(100), Y, np.zeros(100), np.ones(100)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    shutil.copy(Path(__file__).with_name("capi_client.pyx"), folder)
    environment = os.environ | {"PYTHONPATH": str(Path(fastsmo.__file__).parents[1]), "CFLAGS": "-O0 -g0"}
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-3", "--inplace", "capi_client.pyx"]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    built = folder / f"capi_client{sysconfig.get_config_var('EXT_SUFFIX')}"
    spec = importlib.util.spec_from_file_location("capi_client", built)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_declarations_need_no_other_file():
    lines = Path(fastsmo.__file__).with_name("capi.pxd").read_text().splitlines()
    assert not [line for line in lines if "cimport" in line.partition("#")[0] or line.startswith("include")]


def test_it_agrees_with_clarabel_and_never_holds_the_gil_in_a_row(client):
    alpha = np.full(100, np.nan)
    result = client.solve(*PROBLEM, alpha)
    expected, minimum = reference.qp(PROBLEM[0] @ PROBLEM[0].T, *PROBLEM[1:])
    assert result["status"] == "optimal" and result["violation"] <= 1e-8
    assert result["objective"] == pytest.approx(minimum)
    np.testing.assert_allclose(alpha, expected, atol=1e-5)
    assert result["b"] == pytest.approx(fastsmo.solve(X, Y, tol=1e-8).b, abs=1e-6)
    assert result["calls"] > 0 and result["calls_with_gil"] == 0
    assert client.solve(*PROBLEM, alpha, warm_start=True)["n_iter"] == 0 < result["n_iter"]


def test_a_limit_shows_in_the_status(client):
    result = client.solve(*PROBLEM, np.zeros(100), max_iter=2)
    assert (result["status"], result["n_iter"]) == ("max_iter", 2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"delta": 1000}, ValueError, "infeasible"),
        ({"failing_call": 2}, RuntimeError, "row function"),
        ({"failing_call": -2}, ValueError, "NaN"),
    ],
)
def test_a_failure_raises_and_leaves_alpha_alone(client, options, error, message):
    alpha = np.full(100, 7.0)
    with pytest.raises(error, match=message):
        client.solve(*PROBLEM, alpha, **options)
    assert (alpha == 7).all()
