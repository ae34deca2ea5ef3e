"""Reads and writes LIBSVM's model files."""

import re
import sys
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import MOST_CLASSES, MOST_ROWS, integer, number
from fastsmo._checks.typing import Floats, Indices
from fastsmo._checks.warn import warn
from fastsmo._files.atomic import FilePath, atomic_write
from fastsmo._files.libsvm_data import MODEL, Table, blaming, excerpt, kind_of, parse_table, read_text, serial_numbers
from fastsmo._kernels.kernels import KERNELS, Function, Kernel
from fastsmo._model.listed import ListedModel, dense_if_full, reorder_classes, reorder_sigmoids, with_listing
from fastsmo._model.model import Model
from fastsmo._model.record import SVM_TYPES, Record, portable

LIBSVM_KERNELS = {kind.libsvm_name: kind for kind in KERNELS.values() if kind.libsvm_name}
KEYWORDS = {"svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho", "label", "nr_sv"}
KEYWORDS |= {"probA", "probB", "prob_density_marks"}
LARGEST_INT = 2**31 - 1
DENSITY_MARKS = 10


def save_libsvm(model: Any, path: FilePath, *, zero_based: bool = False) -> None:
    """Write a fitted estimator or a `solve` result as a model file that LIBSVM's programs read.

    Parameters
    ----------
    model : estimator, search or Fit
        One of the five kernel estimators. Of a search, the best model is written. A classifier's probabilities are
        included. Where large columns would cost LIBSVM a linear kernel's digits, each w is written as one vector.
    path : str or path-like
        No suffix is added. If this fails, an earlier file there stays as it was.
    zero_based : bool, default=False
        Whether column 0 is written as index 0. Otherwise it is index 1.

    Raises
    ------
    ValueError
        If the format cannot hold the model: labels that are not 32-bit integers, a kernel that LIBSVM lacks, or
        ``break_ties=True`` with more than two classes.

    Examples
    --------
    >>> from pathlib import Path
    >>> import fastsmo
    >>> fastsmo.save_libsvm(fastsmo.SVC(kernel="linear").fit([[0, 0], [1, 1]], [-1, 1]), "model.txt")
    >>> Path("model.txt").read_text().splitlines()[:2]
    ['svm_type c_svc', 'kernel_type linear']
    """
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "_record"):
        kind = f"{type(model).__module__}.{type(model).__name__}"
        raise TypeError(f"Expected a fitted fastsmo kernel estimator or a result of solve; got {kind}.")
    write_model(model._record(), path, zero_based=zero_based)


def write_model(record: Record, path: FilePath, *, zero_based: bool) -> None:
    lines = model_lines(record, zero_based=zero_based)
    with atomic_write(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def model_lines(record: Record, *, zero_based: bool) -> Iterator[str]:
    model = record.model
    sigmoids = record.sigmoids
    if isinstance(model.kernel, Function):
        raise ValueError("A LIBSVM file cannot hold a callable kernel. Train with kernel='precomputed', or pickle it.")
    if model.kernel.libsvm_name is None:
        raise ValueError(f"LIBSVM has no {model.kernel.name} kernel. Use fastsmo.save, or pickle the model.")
    labels = None if record.classes is None else as_int_labels(record.classes)
    if labels is not None and isinstance(model, ListedModel):
        labels = labels[model.listed]
        sigmoids = None if sigmoids is None else reorder_sigmoids(sigmoids, model.listed)
        model = reorder_classes(model, model.listed)
    model = portable(model)
    return chain(_header_lines(record, model, labels, sigmoids), _vector_lines(model, 0 if zero_based else 1))


def as_int_labels(classes: np.ndarray) -> Indices:
    for label in classes.tolist():
        if not (isinstance(label, (int, float)) and -LARGEST_INT - 1 <= label <= LARGEST_INT and label == int(label)):
            raise ValueError(f"A LIBSVM model's labels must be 32-bit integers, and {label!r} is not one.")
    return classes.astype(np.intp)


def _words(*values: Any) -> str:
    """Python's shortest form of a float reads back as the same bits."""
    return " ".join(str(value).removesuffix(".0") for value in values)


def _header_lines(record: Record, model: Model, labels: Indices | None, sigmoids: Floats | None) -> Iterator[str]:
    n_classes = 2 if labels is None else len(labels)
    n_pairs = n_classes * (n_classes - 1) // 2
    yield f"svm_type {record.svm_type}"
    yield f"kernel_type {model.kernel.libsvm_name}"
    for name in model.kernel.parameters:
        yield _words(name, getattr(model.kernel, name))
    yield f"nr_class {n_classes}"
    yield f"total_sv {len(model.support)}"
    yield _words("rho", *(0.0 - model.intercept[:n_pairs]).tolist())
    if labels is not None:
        yield _words("label", *labels.tolist())
    if sigmoids is not None:
        yield _words("probA", *sigmoids[0, :n_pairs].tolist())
        yield _words("probB", *sigmoids[1, :n_pairs].tolist())
    if record.noise_scale is not None:
        yield _words("probA", record.noise_scale)
    if record.density_marks is not None:
        yield _words("prob_density_marks", *record.density_marks.tolist())
    if labels is not None:
        yield _words("nr_sv", *model.counts.tolist())
    yield "SV"


def _vector_lines(model: Model, first_index: int) -> Iterator[str]:
    rows = sp.csr_array(model.vectors)
    for v, coef in enumerate(model.coef.T):
        if model.kernel.has_features:
            span = slice(rows.indptr[v], rows.indptr[v + 1])
            pairs = zip(rows.indices[span].tolist(), rows.data[span].tolist(), strict=True)
            entries = [f"{column + first_index}:{value}" for column, value in pairs]
        else:
            entries = [f"0:{model.support[v] + 1}"]
        yield _words(*coef.tolist(), *entries)


def read_model(path: FilePath, *, zero_based: bool) -> Record:
    with blaming(path):
        text = read_text(path)
        record = parse_model(text, zero_based=zero_based)
    # A cut within the last line leaves no other trace.
    if len(record.model.support) and text.rstrip(b" \t")[-1:] not in b"\r\n":
        warn(f"{path}: the last line has no line end, so the file may be cut short. If it is whole, add one.")
    return record


def parse_model(text: bytes, *, zero_based: bool) -> Record:
    header = _Header(text)
    svm_type = header.choice("svm_type", SVM_TYPES)
    kernel = _read_kernel(header)
    has_classes = svm_type.endswith("svc")
    n_classes = header.integer("nr_class", 1, MOST_CLASSES) if has_classes else header.integer("nr_class", 2, 2)
    total = header.integer("total_sv", 0, MOST_ROWS if n_classes > 1 else 0)
    counts = header.integers("nr_sv", n_classes, 0) if has_classes else np.array([total], np.intp)
    if counts.sum() != total:
        raise ValueError(f"nr_sv adds up to {counts.sum()}, but total_sv is {total}.")
    intercept = _read_intercept(header, svm_type, n_classes)
    table = _read_vectors(text[header.length :], header.n_lines, max(n_classes - 1, 1), total)
    coef = np.ascontiguousarray(table.leading.T)
    if kernel.has_features:
        vectors = _as_columns(table, zero_based)
        model = Model(kernel, np.arange(total), vectors, counts, coef, intercept, vectors.shape[1])
    else:
        support = serial_numbers(table, MOST_ROWS) - 1
        model = Model(kernel, support, np.empty((0, 0)), counts, coef, intercept, int(support.max(initial=0)) + 1)
    return _with_classes(svm_type, model, header) if has_classes else _without_classes(svm_type, model, header)


class _Header:
    """The lines before "SV". Nothing is sized by what they claim, only by what the file holds."""

    def __init__(self, text: bytes) -> None:
        self.words: dict[str, list[str]] = {}
        for self.n_lines, match in enumerate(re.finditer(rb"([^\r\n]*)(?:\r\n|\r|\n|$)", text), 1):  # noqa: B020
            line = match[1].decode()
            self.length = match.end(1)
            keyword, *words = line.split() or ["#"]
            if keyword == "SV" and not words:
                return
            if keyword.startswith("#"):
                continue
            if keyword not in KEYWORDS:
                kind = kind_of(text)
                cause = "" if kind in (MODEL, None) else f" This is {kind}."
                raise ValueError(f"line {self.n_lines}: {excerpt(line)} is no part of a LIBSVM model's header.{cause}")
            if keyword in self.words:
                raise ValueError(f"line {self.n_lines}: a second {keyword} line.")
            self.words[keyword] = words
        raise ValueError(f"the file ends before its SV line: it is {'cut short' if self.words else 'empty'}.")

    def values(self, keyword: str, count: int, convert: Callable[[str], Any]) -> list[Any]:
        if keyword not in self.words:
            raise ValueError(f"the header has no {keyword} line.")
        if len(self.words[keyword]) != count:
            raise ValueError(f"the {keyword} line has {len(self.words[keyword])} values; expected {count}.")
        try:
            return [convert(word) for word in self.words[keyword]]
        except ValueError as error:
            raise ValueError(f"the {keyword} line has a bad value: {str(error)[:120]}") from None

    def choice(self, keyword: str, choices: Collection[str]) -> str:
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


def _read_kernel(header: _Header) -> Kernel:
    kind = LIBSVM_KERNELS[header.choice("kernel_type", LIBSVM_KERNELS)]
    used = kind.parameters
    return kind(
        gamma=number("gamma", float(header.floats("gamma", 1)[0]), 0, inclusive="low") if "gamma" in used else 0.0,
        degree=header.integer("degree", 0, LARGEST_INT) if "degree" in used else 3,
        coef0=float(header.floats("coef0", 1)[0]) if "coef0" in used else 0.0,
    )


def _read_intercept(header: _Header, svm_type: str, n_classes: int) -> Floats:
    if n_classes == 1:
        return np.ones(1)  # one output, which always votes for the class
    if svm_type.endswith("svr"):
        return 0.0 - header.floats("rho", 1)
    # With no free support vector, as at nu = 1, LIBSVM's rho is infinite or NaN. Its outputs then have one sign.
    rho = np.array(header.values("rho", n_classes * (n_classes - 1) // 2, float))
    return 0.0 - np.nan_to_num(rho, nan=sys.float_info.max)


def _read_vectors(text: bytes, first_line: int, n_coefficients: int, total: int) -> Table:
    table = parse_table(text, n_coefficients, first_line, any_order=True)
    if len(table.y) > total:
        raise ValueError(f"{table.where(total)}: more support vectors than total_sv, which is {total}.")
    if len(table.y) < total:
        raise ValueError(f"the file is cut short: it has {len(table.y)} support vectors, but total_sv is {total}.")
    if np.isnan(table.y).any():
        raise ValueError(f"{table.where(np.isnan(table.y).argmax())} does not begin with a coefficient.")
    return table


def _as_columns(table: Table, zero_based: bool) -> Any:
    X = table.X
    if not zero_based:
        if not X.indices.all():
            raise ValueError("the model has a feature with index 0. If that is X's first column, pass zero_based=True.")
        X = sp.csr_array((X.data, X.indices - 1, X.indptr), shape=(X.shape[0], max(X.shape[1] - 1, 1)))
    X.eliminate_zeros()
    return dense_if_full(X)


def _with_classes(svm_type: str, model: Model, header: _Header) -> Record:
    labels = header.integers("label", len(model.counts), -LARGEST_INT - 1)
    sigmoids = None
    classes, order = np.unique(labels, return_index=True)
    if len(order) != len(labels):
        raise ValueError("the label line lists a label twice.")
    if "probA" in header.words or "probB" in header.words:
        n_pairs = len(order) * (len(order) - 1) // 2
        sigmoids = np.array([header.floats(keyword, n_pairs) for keyword in ("probA", "probB")])
        sigmoids = reorder_sigmoids(sigmoids, order) if n_pairs else np.zeros((2, 1))
    return Record(svm_type, with_listing(reorder_classes(model, order), order.argsort()), classes, sigmoids)


def _without_classes(svm_type: str, model: Model, header: _Header) -> Record:
    listed = with_listing(model, np.zeros(1, np.intp))
    if svm_type.endswith("svr"):
        return Record(
            svm_type, listed, noise_scale=header.values("probA", 1, float)[0] if "probA" in header.words else None
        )
    has_marks = len(header.words.get("prob_density_marks", ())) == DENSITY_MARKS
    marks = np.array(header.values("prob_density_marks", DENSITY_MARKS, float)) if has_marks else None
    return Record(svm_type, listed, density_marks=marks)
