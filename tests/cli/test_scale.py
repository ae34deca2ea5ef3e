"""fastsmo scale, against svm-scale."""

from pathlib import Path

import numpy as np
import pytest
from libsvm_tools import libsvm, needs_libsvm, sample, write_data

from fastsmo._cli import scale


def awkward(seed):
    """With a constant column, an empty one, a positive one, a negative one, a column of flags and an empty row."""
    X, y = sample(None, seed=seed, width=8)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4], X[:, 5] = 5, 0, 1e6 + X[:, 3], -np.abs(X[:, 4]), X[:, 5] > 0
    X[7] *= seed
    return X * 10.0 ** np.arange(-6, 10, 2), y


@needs_libsvm
@pytest.mark.parametrize("flags", ["", "-l 0", "-l -3 -u 0", "-l 0.125 -u 1e3", "-y 0 1", "-y -2 -1 -l 0"])
@pytest.mark.parametrize("seed", [0, 1])
def test_the_same_bytes_as_svm_scale(run, monkeypatch, flags, seed):
    monkeypatch.setattr(scale, "VALUES_AT_A_TIME", 100)
    write_data("train", *awkward(seed)), write_data("test", *sample(None, seed=2, width=6 + 4 * seed))
    assert run(f"scale {flags} -s ours train") == libsvm("scale", *flags.split(), "-s", "theirs", "train")
    assert Path("ours").read_text() == Path("theirs").read_text()
    warning, rows = run("scale -l -9 -r theirs test").split("\n", 1)
    assert warning.endswith(f"so they are dropped: {'2, 3, 9, 10' if seed else '3'}.")
    assert rows == libsvm("scale", "-l", -9, "-r", "ours", "test")


@needs_libsvm
def test_labels_are_scaled_afresh_if_the_file_has_no_range_for_them(run):
    run(f"scale -s range {write_data('data', *sample(None))}")
    assert run("scale -y 0 1 -r range data") == libsvm("scale", "-y", 0, 1, "-r", "range", "data")


def test_a_lone_row_is_told_of_a_dropped_feature(run):
    Path("range").write_text("x\n0 1\n1 0 4\n"), Path("data").write_text("1 1:1 2:3 3:0\n")
    assert run("scale -r range data").endswith("dropped: 2.\n1 1:0.25 \n")


@pytest.mark.parametrize(("rows", "cause"), [(1, "has only one row"), (3, "has the same values in every row")])
@pytest.mark.parametrize("flags", ["", "-q", "-s range"])
def test_rows_that_give_no_range_get_a_warning(run, rows, cause, flags):
    Path("data").write_text("1 1:1 2:3\n" * rows)
    warning, scaled = run(f"scale {flags} data").split("\n", 1)
    assert cause in warning and "-r FILE" in warning and scaled == "1 \n" * rows


def test_sparse_data(run):
    Path("data").write_text("1 1:2\n2 5:4\n3 2000000000:8\n4\n")
    assert run("scale -l 0 data") == "1 1:1 \n2 5:1 \n3 2000000000:1 \n4 \n"
    assert "turned 3 entries into 12" in run("scale data") and "warning" not in run("scale -q data")


@pytest.mark.parametrize(
    ("ranges", "cause"),
    [
        ("", "not a range file"),
        ("x\n", "cut short"),
        ("y\n0 1\n2 5\n", "cut short"),
        ("y\n0 1\nx\n0 1\n", "line 3: expected 'least most'"),
        ("x\n0 1\n1 5 2\n", "line 3: expected 'index least most' in rising order"),
        ("x\n0 1\n1 0 nan\n", "line 3"),
        ("x\n0 1\n1 0 1\n1 0 2\n", "none repeated"),
        ("x\n0 1\n1.5 0 1\n", "whole numbers"),
        ("x\n0 1\n1 0 1e-300\n", "overflows"),
    ],
)
def test_a_bad_range_file_prints_no_rows(run, ranges, cause):
    Path("range").write_text(ranges), Path("data").write_text("1 1:0\n1 1:1e300\n")
    assert cause in run("scale -r range data", 1)
