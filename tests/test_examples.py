"""The programs in examples/ run, and give right answers."""

import re
import runpy
from pathlib import Path

import numpy as np
import reference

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
