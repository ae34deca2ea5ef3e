"""Reads rows in LIBSVM's text form, and says where a bad file goes wrong."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from xopen import xopen

from fastsmo._checks.inputs import MOST_COLUMNS
from fastsmo._checks.sparse import csr_array
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._parser import RowError, parse_rows
from fastsmo._files.atomic import FilePath

# How the files that get mistaken for each other begin.
DATA = "a data file"
MODEL = "a LIBSVM model"
RANGES = "a range file from scale -s"
BEGINNINGS = {
    DATA: rb"(\S+[ \t]+)?(qid|\d+):",
    MODEL: rb"svm_type\s",
    RANGES: rb"[xy][ \t]*([\r\n]|$)",
    "a LIBLINEAR model": rb"solver_type\s",
    "a list of scores from grid": rb"log2[cgp]=",
}


class Table(NamedTuple):
    X: Matrix  # CSR, if it is from a file; column j holds index j, as LIBSVM allows an index 0
    leading: Floats  # [row, place]: a label, or a support vector's coefficients
    line_numbers: Indices | None = None  # by row, if it is from a file

    @property
    def y(self) -> Floats:
        """NaN if the rows have no labels."""
        return self.leading[:, 0]

    def where(self, row: int | np.integer) -> str:
        return f"row {row}" if self.line_numbers is None else f"line {self.line_numbers[row]}"


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """A ValueError in the block is given the file's name."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_text(path: FilePath) -> bytes:
    """A file's UTF-8 text, decompressed if need be."""
    with open(path, "rb") as file:
        return as_text(file.read())


def as_text(content: bytes) -> bytes:
    text = _decompressed(content)
    if text.startswith(b"PK\3\4"):
        raise ValueError("this is a zip archive, not text. Unpack it or, if fastsmo.save wrote it, use fastsmo.load.")
    try:
        text.isascii() or text.decode()
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text. Is it binary, or in another encoding?") from None
    return text.removeprefix(codecs.BOM_UTF8)


def _decompressed(content: bytes) -> bytes:
    """By its first bytes, since a pipe has no suffix, and browsers unpack a download without renaming it."""
    try:
        with xopen(io.BytesIO(content), "rb", threads=0) as file:
            return file.read()
    except MemoryError:
        raise
    except Exception as error:  # each format has its own kinds
        raise ValueError(f"its compressed data is cut short or damaged ({error}).") from None


def excerpt(text: str) -> str:
    text = text.strip(" \t")  # other kinds of space may be the very fault
    return repr(text if len(text) <= 40 else text[:40] + "...")


def kind_of(text: bytes) -> str | None:
    """What a file is, if its first line tells."""
    beginning = re.sub(rb"#[^\r\n]*", b"", text[:4096]).lstrip()
    return next((kind for kind, pattern in BEGINNINGS.items() if re.match(pattern, beginning)), None)


def read_data(path: FilePath, *, labelled: bool = True) -> Table:
    """Unless `labelled`, the rows may all go without labels."""
    with blaming(path):
        return parse_data(read_text(path), labelled=labelled)


def parse_data(text: bytes, *, labelled: bool = True, any_order: bool = False) -> Table:
    kind = kind_of(text)
    if kind not in (DATA, None):
        advice = " To scale data with it, give it after -r." if kind == RANGES else ""
        raise ValueError(f"this is not {DATA}, but {kind}.{advice}")
    table = parse_table(text, any_order=any_order)
    if not len(table.y):
        raise ValueError("the file has no rows." if text else "the file is empty: it has no rows.")
    missing = np.isnan(table.y)
    if missing.any() and (labelled or not missing.all()):
        others = "" if labelled else ", though other rows have one"
        raise ValueError(f"{table.where(missing.argmax())}: the row has no label{others}.")
    return table


def parse_table(text: bytes, n_leading: int = 1, first_line: int = 1, *, any_order: bool = False) -> Table:
    try:
        leading, (values, columns, starts), lines = parse_rows(text, n_leading, first_line)
    except RowError as error:
        cause, number, line, word = error.args
        raise ValueError(f"line {number}{_explain(cause, line, word, n_leading)}") from None
    X = csr_array((values, columns, starts), shape=(len(lines), int(columns.max(initial=0)) + 1))
    if any_order:
        X.sort_indices()
    if not X.has_canonical_format:
        rows = np.arange(len(lines)).repeat(np.diff(starts))
        at = np.flatnonzero((np.diff(X.indices) <= 0) & (np.diff(rows) == 0))[0]
        before, after = (f"'{X.indices[k]}:{X.data[k]:g}'" for k in (at, at + 1))
        rule = "an index is repeated" if any_order else "indices must rise along a row, with none repeated"
        raise ValueError(f"line {lines[rows[at]]}: {rule}, but {after} follows {before}.")
    return Table(X, leading, lines)


def _explain(cause: str, line: str, word: str, n_leading: int) -> str:
    form = f": expected '{'label' if n_leading == 1 else 'coefficients'} index:value ...'"
    has_entries = re.search(r"(^|\s)[-+]?\d+:[^:\s]*(\s|$)", line) is not None
    if cause == "form" and not has_entries and re.search(r"[,;]|\s[^:\s]+(\s|$)", line.strip()):
        return f"{form}, but found {excerpt(line)}. A CSV or other table must be converted."
    return {
        "form": f"{form} in plain numbers, but found {excerpt(word)}.",
        "leading": f" does not begin with {n_leading} finite coefficients.",
        "negative": f": an index is negative, in {excerpt(word)}.",
        "large": f": indices must be below {MOST_COLUMNS:,}, but found {excerpt(word)}.",
        "finite": f": a number is NaN or infinite, in {excerpt(word)}.",
        "binary": " has a NUL byte, so this is not UTF-8 text. Is it binary, or in another encoding?",
    }[cause]


def serial_numbers(table: Table, most: int) -> Indices:
    """With a precomputed kernel, index 0 says which training row this is, counting from 1."""
    serials = sp.csr_array(table.X[:, :1]).toarray()[:, 0]
    bad = np.flatnonzero((serials < 1) | (serials > most) | (serials != np.rint(serials)))
    if len(bad):
        raise ValueError(
            f"{table.where(bad[0])}: with a precomputed kernel, a row's first entry must be "
            f"0:n, where n is its serial number, from 1 to {most}."
        )
    return serials.astype(np.intp)
