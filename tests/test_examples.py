"""The programs in examples/ run, and give right answers."""

import re
import runpy
from pathlib import Path

import numpy as np
import reference

import fastsmo

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_svdd_finds_the_ball_that_clarabel_does(capsys):
    example = runpy.run_path(str(EXAMPLES / "svdd.py"), run_name="__main__")
    shown = capsys.readouterr().out
    assert 4.5 <= float(re.search(r"ball: ([\d.]+)%", shown)[1]) <= 5 and "[ True False]" in shown

    X = example["X"][:90]
    K = reference.gram(X, kernel="poly", degree=2, coef0=1)
    alpha = reference.qp(2 * K, -K.diagonal(), np.ones(90), 0, 1 / 9.9, delta=1)[0]
    distances = K.diagonal() - 2 * K @ alpha + alpha @ K @ alpha
    on_sphere = np.abs(alpha - 0.5 / 9.9).argmin()
    np.testing.assert_allclose(example["fit_svdd"](X, 0.11)(X), distances[on_sphere] - distances, atol=1e-4)


def test_the_custom_kernel_finds_the_motif(capsys):
    runpy.run_path(str(EXAMPLES / "custom_kernel.py"), run_name="__main__")
    shown = capsys.readouterr().out
    assert float(re.search(r"accuracy: ([\d.]+)", shown)[1]) > 0.85 and "KKT conditions hold" in shown


def test_quantile_regression_finds_the_curves_that_clarabel_does(capsys):
    example = runpy.run_path(str(EXAMPLES / "quantile_regression.py"), run_name="__main__")
    shares = re.findall(r"([\d.]+)% of new targets", capsys.readouterr().out)
    np.testing.assert_allclose(np.array(shares, float), [10, 50, 90], atol=2)

    X, y = example["X"][:85], example["y"][:85]
    K = reference.gram(X, gamma=0.5)
    alpha = reference.qp(K, -y, np.ones(85), -0.3, 2.7)[0]
    on_curve = np.abs(alpha - 1.2).argmin()
    curve = example["fit_quantile"](fastsmo.KernelMatrix(X, gamma=0.5), y, 0.9, C=3)
    np.testing.assert_allclose(curve(X), K @ alpha + (y - K @ alpha)[on_curve], atol=5e-3)
