"""LIBSVM's own programs, and small data files for them."""

import shutil
import subprocess

import numpy as np
import pytest

needs_libsvm = pytest.mark.skipif(
    not (shutil.which("svm-train") and shutil.which("svm-predict")),
    reason="LIBSVM's svm-train and svm-predict are not installed (Debian: libsvm-tools)",
)


def libsvm(program, *arguments):
    command = [f"svm-{program}", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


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
