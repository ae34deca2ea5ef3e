"""LIBSVM's own programs, and small data files for them."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

NUMBER = r"-?\d+\.?\d*(?:e-?\d+)?"
needs_libsvm = pytest.mark.skipif(
    not all(shutil.which(f"svm-{name}") for name in ("train", "predict", "scale", "grid")),
    reason="LIBSVM's programs are not installed (Debian: libsvm-tools)",
)


def libsvm(program, *arguments):
    # svm-grid is a script that asks for "python", which not every system has.
    start = [sys.executable, shutil.which("svm-grid")] if program == "grid" else [f"svm-{program}"]
    command = [*start, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


def assert_same_text(ours, theirs):
    assert re.sub(NUMBER, "#", ours) == re.sub(NUMBER, "#", theirs)
    numbers = [np.array(re.findall(NUMBER, text), float) for text in (ours, theirs)]
    np.testing.assert_allclose(*numbers, rtol=0, atol=1e-4)


def write_data(path, X, y, first_index=1, keep_zeros=False):
    with open(path, "w") as file:
        for row, label in zip(X.tolist(), np.asarray(y).tolist(), strict=True):
            entries = [f"{j}:{value!r}" for j, value in enumerate(row, first_index) if value or keep_zeros]
            print(label, *entries, file=file)
    return path


def write_kernel(path, K, y, serials=None):
    serials = np.arange(1, len(K) + 1) if serials is None else serials
    return write_data(path, np.column_stack([serials, K]), y, first_index=0, keep_zeros=True)


def sample(labels=(1, -1), rows=60, seed=0, width=4):
    """Overlapping classes whose labels first appear in the given order; with no labels, a regression."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width)) * (random.random((rows, width)) < 0.8)
    if labels is None:
        return X, np.sin(X[:, 0]) + X[:, 1] / 2
    codes = np.arange(rows) % len(labels)
    X[:, :2] += np.column_stack([np.cos(2 * codes), np.sin(2 * codes)])
    return X, np.array(labels)[codes]
