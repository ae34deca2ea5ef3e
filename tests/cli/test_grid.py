"""fastsmo grid, against LIBSVM's grid.py."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from libsvm_tools import libsvm, needs_libsvm, sample, write_data, write_kernel


def table(path):
    return [[(name, float(value)) for name, value in re.findall(r"(\w+)=(\S+)", line)] for line in Path(path).open()]


@needs_libsvm
@pytest.mark.parametrize(
    "flags",
    [
        "-log2c 6,-2,-2 -log2g -4,1,2.5 -w1 2",
        "-log2c null -log2g 1,-5,-1 -s 1 -n 0.4",
        "-log2c -3,3,1 -log2g null -t 4",
        "-log2c -1,3,2 -log2g 0,1,1 -t 0",
        "-log2c 0,1,1 -log2g -3,0,1 -s 2 -n 0.3",
    ],
)
def test_leaving_one_out_gives_grid_pys_rates_order_and_choice(run, flags):
    X, y = sample(rows=24)
    write_kernel("data", X @ X.T, y) if "-t 4" in flags else write_data("data", X, y)
    flags += " -v 24 -e 1e-7 -gnuplot null"
    theirs = libsvm("grid", *flags.split(), "-svmtrain", shutil.which("svm-train"), "-out", "theirs", "data")
    assert run(f"grid {flags} data").splitlines()[-1] == theirs.splitlines()[-1]
    assert table("data.out") == table("theirs")
    assert sorted(os.listdir()) == ["data", "data.out", "theirs"]


def test_the_default_grid_has_the_rates_of_train(run):
    write_data("data", *sample((3, 1, 2)))
    C, gamma, rate = run("grid -q -png null data").split()
    cells = np.array([[value for _, value in row] for row in table("data.out")])
    assert sorted(cells[:, :2].tolist()) == [[c, g] for c in range(-5, 16, 2) for g in range(-15, 4, 2)]
    assert float(rate) == cells[:, 2].max()
    for c, g, percent in [(np.log2(float(C)), np.log2(float(gamma)), float(rate)), *cells[::25]]:
        assert run(f"train -v 5 -c {2**c} -g {2**g} data") == f"Cross Validation Accuracy = {percent:g}%\n"


@needs_libsvm
@pytest.mark.parametrize("flags", ["-s 3 -log2p -4,-1,3", "-s 3 -log2p null -p 0.3", "-s 4 -n 0.3"])
def test_a_regression_has_the_errors_of_svm_train(run, flags):
    write_data("data", *sample(None, rows=24))
    best = run(f"grid -q -log2c -1,3,4 -log2g -4,0,4 -v 24 -e 1e-7 -png null {flags} data").split()
    cells = [dict(row) for row in table("data.out")]
    assert len(cells) == (8 if "-4,-1,3" in flags else 4)
    for cell in cells:
        own = [word for name in cell if name != "mse" for word in (f"-{name[-1]}", 2 ** cell[name])]
        theirs = libsvm("train", *re.sub(r"-log2p \S+", "", flags).split(), *own, "-v", 24, "-e", 1e-7, "data")
        assert cell["mse"] == pytest.approx(float(re.search(r"error = (\S+)", theirs)[1]), rel=1e-4)
    *exponents, least = min(cells, key=lambda cell: cell["mse"]).values()
    assert list(map(float, best)) == [*np.exp2(exponents), least]


@pytest.mark.parametrize("kind", [3, 4])
def test_a_regressions_default_grid_follows_the_units_of_its_labels(run, kind):
    X, y = sample(None)
    found = []
    for unit in (1, 2.0**-24, 2.0**17):
        write_data("data", X, y * unit)
        C, gamma, *epsilon, error = map(float, run(f"grid -q -s {kind} -log2g -5,1,2 -png null data").split())
        found.append([C / unit, gamma, *np.divide(epsilon, unit), error / unit**2])
    assert found[0][-1] < y.var() / 10
    np.testing.assert_allclose(found[1:], found[:1] * 2, rtol=0.05)


def test_a_model_with_no_epsilon_ignores_its_range(run):
    write_data("data", *sample(None))
    flags = "-q -s 4 -log2c 0,1,1 -log2g null"
    warning, best = run(f"grid {flags} -log2p -3,-1,1 data").splitlines(keepends=True)
    assert "-log2p is ignored" in warning and best == run(f"grid {flags} data")


@pytest.mark.parametrize("flags", ["", "-s 1", "-t 0", "-b 1"])
def test_the_bar_counts_every_fit(run, monkeypatch, flags):
    write_data("data", *sample())
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    fits = 6 if flags == "-t 0" else 12
    assert f"{fits}/{fits}" in run(f"grid -log2c 0,2,1 -log2g 0,1,1 -v 2 -out null -png null {flags} data")
    assert os.listdir() == ["data"]


@pytest.mark.parametrize(("flags", "name"), [("-log2g 0,1,1 -s 3", "data.png"), ("-log2g null -png line", "line")])
def test_the_picture(run, flags, name):
    pytest.importorskip("matplotlib")
    run(f"grid -log2c 0,2,1 {flags} {write_data('data', *sample())}")
    assert Path(name).read_bytes().startswith(b"\x89PNG")
