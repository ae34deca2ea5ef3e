"""Reads and writes LIBSVM's model files."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import MOST_CLASSES, MOST_ROWS, integer, number
from fastsmo._checks.typing import Floats, Indices
from fastsmo._estimators.classifiers import SVC, NuSVC
from fastsmo._estimators.one_class import OneClassSVM
from fastsmo._estimators.regressors import SVR, NuSVR
from fastsmo._files.atomic import FilePath, atomic_write
from fastsmo._files.libsvm_data import Lines, Table, excerpt, parse_rows, text_lines
from fastsmo._functions.solve import Fit
from fastsmo._kernels.kernels import Kernel
from fastsmo._model.listed import LibsvmModel, dense_if_full, reorder_classes, reorder_sigmoids, with_listing
from fastsmo._model.model import Model

# Both are in the order of svm-train's numbers for them.
ESTIMATORS: dict[str, Any] = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "one_class": OneClassSVM,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
}
KERNELS = {"linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid", "precomputed": "precomputed"}
KERNEL_PARAMETERS = {"poly": ("degree", "gamma", "coef0"), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
KEYWORDS = {"svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label", "nr_sv"}
KEYWORDS |= {"probA", "probB", "prob_density_marks"}
LARGEST_INT = 2**31 - 1


def save_libsvm(model: Any, path: FilePath, *, zero_based: bool = False) -> None:
    """Write a fitted estimator or a `solve` result as a model file that LIBSVM's programs read.

    Column j is written as index j + 1, or as index j if `zero_based`.

    Raises:
        ValueError: If the format cannot hold the model, as with text labels or a kernel function.
    """
    classes: np.ndarray | None
    if isinstance(model, Fit):
        svm_type, classes, platt = "c_svc", model.classes, None
    else:
        model = getattr(model, "best_estimator_", model)
        svm_type = _svm_type(model)
        model._require_fitted()
        classes, platt = getattr(model, "classes_", None), getattr(model, "_platt", None)
    core = model._model
    if core.kernel.function is not None:
        raise ValueError("A LIBSVM file cannot hold a callable kernel. Train with kernel='precomputed', or pickle it.")
    if getattr(model, "break_ties", False) and len(core.counts) > 2:
        raise ValueError("A LIBSVM file cannot hold break_ties=True, as LIBSVM gives ties to the first label.")
    labels = None if classes is None else as_int_labels(classes)
    if labels is not None and isinstance(core, LibsvmModel):
        labels, platt = labels[core.listed], None if platt is None else reorder_sigmoids(platt, core.listed)
        core = reorder_classes(core, core.listed)
    with atomic_write(path) as file:
        for line in chain(_header_lines(svm_type, core, labels, platt), _vector_lines(core, 0 if zero_based else 1)):
            file.write(f"{line}\n".encode())


def _svm_type(estimator: Any) -> str:
    for svm_type, kind in ESTIMATORS.items():
        if isinstance(estimator, kind):
            return svm_type
    kind = type(estimator)
    raise TypeError(f"Expected a fitted fastsmo estimator or a result of solve; got {kind.__module__}.{kind.__name__}.")


def as_int_labels(classes: np.ndarray) -> Indices:
    for label in classes.tolist():
        if not (isinstance(label, (int, float)) and -LARGEST_INT - 1 <= label <= LARGEST_INT and label == int(label)):
            raise ValueError(f"A LIBSVM model's labels must be 32-bit integers, and {label!r} is not one.")
    return classes.astype(np.intp)


def _words(*values: Any) -> str:
    """Python's shortest form of a float reads back as the same bits."""
    return " ".join(str(value).removesuffix(".0") for value in values)


def _header_lines(svm_type: str, model: Model, labels: Indices | None, platt: Floats | None) -> Iterator[str]:
    yield f"svm_type {svm_type}"
    yield f"kernel_type {next(word for word, name in KERNELS.items() if name == model.kernel.name)}"
    for name in KERNEL_PARAMETERS.get(model.kernel.name, ()):
        yield _words(name, getattr(model.kernel, name))
    yield f"nr_class {max(len(model.counts), 2)}"
    yield f"total_sv {len(model.support)}"
    yield _words("rho", *(0.0 - model.intercept).tolist())
    if labels is not None:
        yield _words("label", *labels.tolist())
        if platt is not None:
            yield _words("probA", *platt[0].tolist())
            yield _words("probB", *platt[1].tolist())
        yield _words("nr_sv", *model.counts.tolist())
    yield "SV"


def _vector_lines(model: Model, first_index: int) -> Iterator[str]:
    rows = sp.csr_matrix(model.vectors)
    for v, coef in enumerate(model.coef.T):
        if model.kernel.name == "precomputed":
            entries = [f"0:{model.support[v] + 1}"]
        else:
            span = slice(rows.indptr[v], rows.indptr[v + 1])
            pairs = zip(rows.indices[span].tolist(), rows.data[span].tolist(), strict=True)
            entries = [f"{column + first_index}:{value}" for column, value in pairs]
        yield _words(*coef.tolist(), *entries)


def load_libsvm(path: FilePath, *, zero_based: bool = False) -> Any:
    """Read a LIBSVM model file as a fitted SVC, NuSVC, OneClassSVM, SVR or NuSVR that predicts as LIBSVM does.

    Index j + 1 is column j; with `zero_based`, index j is. X may have any number of columns, and
    those that it or the model lacks count as zeros. The file has no C, ν, ε or certificate, so those
    parameters keep their defaults, and `kkt_` is None.

    Raises:
        ValueError: If the file is cut short, inconsistent or not a model.
    """
    with text_lines(path) as lines:
        header = _Header(lines)
        kind = ESTIMATORS[header.choice("svm_type", ESTIMATORS)]
        kernel = _read_kernel(header)
        n_classes = header.integer("nr_class", 2, MOST_CLASSES if kind in (SVC, NuSVC) else 2)
        n_pairs, total = n_classes * (n_classes - 1) // 2, header.integer("total_sv", 0, MOST_ROWS)
        intercept = 0.0 - header.floats("rho", n_pairs)
        counts = header.integers("nr_sv", n_classes, 0) if kind in (SVC, NuSVC) else np.array([total], np.intp)
        if counts.sum() != total:
            raise ValueError(f"nr_sv adds up to {counts.sum()}, but total_sv is {total}.")
        coef, table = _read_vectors(lines, n_classes - 1, total)
        if kernel.name == "precomputed":
            support = serial_numbers(table, MOST_ROWS) - 1
            model = Model(kernel, support, np.empty((0, 0)), counts, coef, intercept, int(support.max(initial=0)) + 1)
        else:
            vectors = _as_columns(table, zero_based)
            model = Model(kernel, np.arange(total), vectors, counts, coef, intercept, vectors.shape[1])
        return _as_estimator(kind, model, header)


class _Header:
    """The lines before "SV". Nothing is sized by what they claim, only by what the file holds."""

    def __init__(self, lines: Lines) -> None:
        self.words: dict[str, list[str]] = {}
        for line_number, line in lines:
            keyword, *words = line.split()
            if keyword == "SV" and not words:
                _require_line_end(line_number, line)
                return
            if keyword not in KEYWORDS:
                raise ValueError(f"line {line_number}: {excerpt(line)} is no part of a LIBSVM model's header.")
            if keyword in self.words:
                raise ValueError(f"line {line_number}: a second {keyword} line.")
            self.words[keyword] = words
        raise ValueError("the file ends before its SV line: it is empty or cut short.")

    def values(self, keyword: str, count: int, convert: Callable[[str], Any]) -> list[Any]:
        if keyword not in self.words:
            raise ValueError(f"the header has no {keyword} line.")
        if len(self.words[keyword]) != count:
            raise ValueError(f"the {keyword} line has {len(self.words[keyword])} values; expected {count}.")
        try:
            return [convert(word) for word in self.words[keyword]]
        except ValueError as error:
            raise ValueError(f"the {keyword} line has a bad value: {str(error)[:120]}") from None

    def choice(self, keyword: str, choices: dict[str, Any]) -> str:
        (word,) = self.values(keyword, 1, str)
        if word not in choices:
            raise ValueError(f"{keyword} must be one of {', '.join(choices)}; got {excerpt(word)}.")
        return word

    def integer(self, keyword: str, low: int, high: int) -> int:
        return integer(keyword, self.values(keyword, 1, int)[0], low, high)

    def integers(self, keyword: str, count: int, low: int) -> Indices:
        values = self.values(keyword, count, int)
        return np.array([integer(keyword, value, low, LARGEST_INT) for value in values], np.intp)

    def floats(self, keyword: str, count: int) -> Floats:
        values = np.array(self.values(keyword, count, float))
        if not np.isfinite(values).all():
            raise ValueError(f"the {keyword} line has a number that is NaN or infinite.")
        return values


def _require_line_end(line_number: int, line: str) -> None:
    """A cut within the last line leaves no other trace."""
    if not line.endswith("\n"):
        raise ValueError(f"line {line_number} has no line end, so the file seems cut short. If it is whole, add one.")


def _read_kernel(header: _Header) -> Kernel:
    name = KERNELS[header.choice("kernel_type", KERNELS)]
    used = KERNEL_PARAMETERS.get(name, ())
    return Kernel(
        name,
        gamma=number("gamma", float(header.floats("gamma", 1)[0]), 0, inclusive="low") if "gamma" in used else 0.0,
        degree=header.integer("degree", 0, LARGEST_INT) if "degree" in used else 3,
        coef0=float(header.floats("coef0", 1)[0]) if "coef0" in used else 0.0,
    )


def _read_vectors(lines: Lines, n_coefficients: int, total: int) -> tuple[Floats, Table]:
    """Each line is its coefficients and then its features. Less all but the last coefficient, it is a data row."""
    leading: list[Floats] = []

    def as_data_rows() -> Lines:
        for line_number, line in lines:
            _require_line_end(line_number, line)
            if len(leading) == total:
                raise ValueError(f"line {line_number}: more support vectors than total_sv, which is {total}.")
            *coefficients, row = line.split(None, n_coefficients - 1)
            try:
                values = np.array(coefficients, float)
                valid = len(values) == n_coefficients - 1 and np.isfinite(values).all() and not row.startswith("#")
            except ValueError:
                valid = False
            if not valid:
                raise ValueError(f"line {line_number} does not begin with {n_coefficients} finite coefficients.")
            leading.append(values)
            yield line_number, row

    table = parse_rows(as_data_rows())
    if len(table.y) != total:
        raise ValueError(f"the file is cut short: it has {len(table.y)} support vectors, but total_sv is {total}.")
    return np.ascontiguousarray(np.vstack([np.reshape(leading, (total, n_coefficients - 1)).T, table.y])), table


def serial_numbers(table: Table, most: int) -> Indices:
    """With a precomputed kernel, index 0 says which training row this is, counting from 1."""
    serials = table.X[:, :1].toarray()[:, 0]
    bad = np.flatnonzero((serials < 1) | (serials > most) | (serials != np.rint(serials)))
    if len(bad):
        raise ValueError(
            f"line {table.line_numbers[bad[0]]}: with a precomputed kernel, a row's first entry must be "
            f"0:n, where n is its serial number, from 1 to {most}."
        )
    return serials.astype(np.intp)


def _as_columns(table: Table, zero_based: bool) -> Any:
    X = table.X
    if not zero_based:
        if not X.indices.all():
            raise ValueError("the model has a feature with index 0. If that is X's first column, pass zero_based=True.")
        X = sp.csr_matrix((X.data, X.indices - 1, X.indptr), shape=(X.shape[0], max(X.shape[1] - 1, 1)))
    X.eliminate_zeros()
    return dense_if_full(X)


def _as_estimator(kind: Any, model: Model, header: _Header) -> Any:
    kernel, order = model.kernel, np.zeros(1, np.intp)
    parameters = {name: getattr(kernel, name) for name in KERNEL_PARAMETERS.get(kernel.name, ())}
    estimator = kind(kernel=kernel.name, **parameters)
    if kind in (SVC, NuSVC):
        labels = header.integers("label", len(model.counts), -LARGEST_INT - 1)
        estimator.classes_, order = np.unique(labels, return_index=True)
        if len(order) != len(labels):
            raise ValueError("the label line lists a label twice.")
        estimator.class_weight_, estimator._platt = np.ones(len(order)), None
        if "probA" in header.words or "probB" in header.words:
            platt = np.array([header.floats(keyword, len(model.intercept)) for keyword in ("probA", "probB")])
            estimator.probability, estimator._platt = True, reorder_sigmoids(platt, order)
    model = with_listing(reorder_classes(model, order), order.argsort())
    n_rows = model.n_features if kernel.name == "precomputed" else len(model.support)
    estimator._adopt(model, None, np.zeros(len(model.intercept), np.int32), 0, (n_rows, model.n_features))
    return estimator
