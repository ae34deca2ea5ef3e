"""The problems that the benchmarks share: generated ones, and the user's LIBSVM files."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

Table = tuple[Any, np.ndarray]  # X and y
DENSE_SHARE = 0.25  # a file with more nonzero entries than this goes to every library as a dense array


@dataclass(frozen=True)
class Case:
    name: str
    X: Any
    y: np.ndarray
    model: str  # the estimator's name, which is the same in every library
    parameters: dict[str, Any]

    def estimator(self, library: Any) -> Any:
        return getattr(library, self.model)(**self.parameters)


def clusters(rows: int, features: int, classes: int = 2, spread: float = 1.0) -> Table:
    """Six Gaussian clusters a class in up to 12 dimensions, turned into `features` noisy ones."""
    rng = np.random.default_rng(0)
    hidden = min(features, 12)
    centres = rng.normal(size=(6 * classes, hidden))
    cluster = rng.integers(len(centres), size=rows)
    turn = np.linalg.qr(rng.normal(size=(features, hidden)))[0].T * np.sqrt(features / hidden)
    X = (centres[cluster] + spread * rng.normal(size=(rows, hidden))) @ turn
    return X + 0.2 * rng.normal(size=X.shape), cluster % classes


def documents(rows: int, words: int = 30_000, length: int = 60) -> Table:
    """Unit-length word counts with Zipf's frequencies, labelled by a noisy linear rule."""
    rng = np.random.default_rng(0)
    columns = (words ** rng.random(rows * length)).astype(np.int32) - 1
    X = sp.csr_matrix((np.ones(len(columns)), (np.arange(rows).repeat(length), columns)), shape=(rows, words))
    X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
    scores = X @ rng.normal(size=words) + 0.1 * rng.normal(size=rows)
    return X, (scores > np.median(scores)).astype(int)


def surface(rows: int, features: int = 8) -> Table:
    """A smooth function with noise, for regression."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.2 * rng.normal(size=rows)


# name: (data of so many rows, rows at full size, model, parameters)
GENERATED: dict[str, tuple[Callable[[int], Table], int, str, dict[str, Any]]] = {
    "two-class": (partial(clusters, features=10), 20_000, "SVC", {}),
    "large-C": (partial(clusters, features=10), 10_000, "SVC", {"C": 100}),
    "polynomial": (partial(clusters, features=10), 15_000, "SVC", {"kernel": "poly", "coef0": 1}),
    "wide": (partial(clusters, features=500), 6_000, "SVC", {}),
    "many-classes": (partial(clusters, features=16, classes=20, spread=0.7), 12_000, "SVC", {}),
    "sparse": (documents, 6_000, "SVC", {"gamma": 1}),
    "regression": (surface, 12_000, "SVR", {}),
    "one-class": (partial(clusters, features=10), 20_000, "OneClassSVM", {"nu": 0.1}),
    "linear": (partial(clusters, features=20), 12_000, "SVC", {"kernel": "linear"}),
}


def generate(name: str, size: float = 1.0) -> Case:
    make, rows, model, parameters = GENERATED[name]
    return Case(name, *make(round(rows * size)), model, parameters)


def read(path: Path, model: str, parameters: dict[str, Any]) -> Case:
    X, y = load_svmlight_file(path)
    # The reader gives 64-bit indices, which scikit-learn's SVMs refuse; the constructor narrows them.
    X = sp.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)
    return Case(path.name, X.toarray() if X.nnz > DENSE_SHARE * X.shape[0] * X.shape[1] else X, y, model, parameters)


def add_case_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, help="data in LIBSVM's format, instead of generated data")
    generated = parser.add_argument_group("generated data")
    generated.add_argument("--cases", nargs="+", choices=GENERATED, default=list(GENERATED))
    generated.add_argument("--size", type=float, default=1.0, help="multiplies the number of rows")
    files = parser.add_argument_group("the model for files, with scikit-learn's defaults")
    files.add_argument("--model", choices=["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"], default="SVC")
    files.add_argument("--kernel", choices=["linear", "poly", "rbf", "sigmoid"])
    for name in ("-C", "--gamma", "--nu"):
        files.add_argument(name, type=float)


def chosen_cases(arguments: argparse.Namespace) -> Iterator[Case]:
    if not arguments.files:
        return (generate(name, arguments.size) for name in arguments.cases)
    given = {name: value for name in ("kernel", "C", "gamma", "nu") if (value := getattr(arguments, name)) is not None}
    return (read(path, arguments.model, given) for path in arguments.files)
