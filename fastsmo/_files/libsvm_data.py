"""Reads rows in LIBSVM's text form through scikit-learn's reader, and says where a bad file goes wrong."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from fastsmo._checks.inputs import MOST_COLUMNS
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._files.atomic import FilePath

Lines = Iterator[tuple[int, str]]  # each with its number in the file


class Table(NamedTuple):
    X: Matrix  # CSR; column j holds index j, as LIBSVM allows an index 0
    y: Floats
    line_numbers: list[int]  # by row


@contextmanager
def text_lines(path: FilePath) -> Iterator[Lines]:
    """The lines that hold more than a comment. A ValueError in the block is given the file's name."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            yield ((number, line) for number, line in enumerate(file, 1) if line.lstrip()[:1] not in ("", "#"))
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text. Is it compressed, binary or in another encoding?") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def excerpt(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:40] + "...")


def read_data(path: FilePath) -> Table:
    with text_lines(path) as lines:
        table = parse_rows(lines)
        if not len(table.y):
            raise ValueError("the file has no rows.")
    return table


class _Feed(io.BufferedIOBase):
    """A file for scikit-learn's reader, which remembers how far the reader got. The reader only iterates."""

    def __init__(self, lines: Iterable[tuple[int, str]]) -> None:
        self.lines = lines
        self.numbers: list[int] = []
        self.unfinished: str | None = None

    def __iter__(self) -> Iterator[bytes]:
        for number, line in self.lines:
            self.numbers.append(number)
            self.unfinished = line
            yield line.encode()
            self.unfinished = None


def parse_rows(lines: Iterable[tuple[int, str]]) -> Table:
    feed = _Feed(lines)
    try:
        X, y = load_svmlight_file(feed, zero_based=True)
    except (ValueError, OverflowError) as error:
        if feed.unfinished is None:
            raise
        raise ValueError(f"line {feed.numbers[-1]}: {_cause(error, feed.unfinished)}") from None
    if X.shape[1] > MOST_COLUMNS:
        raise ValueError(f"indices must be below {MOST_COLUMNS:,}.")
    rows_of_bad_values = np.searchsorted(X.indptr, np.flatnonzero(~np.isfinite(X.data)), side="right") - 1
    bad_rows = np.append(rows_of_bad_values, np.flatnonzero(~np.isfinite(y)))
    if len(bad_rows):
        raise ValueError(f"line {feed.numbers[bad_rows.min()]}: a number is NaN or infinite.")
    return Table(sp.csr_matrix(X), y, feed.numbers)


def _cause(error: Exception, line: str) -> str:
    if isinstance(error, OverflowError):
        return f"indices must be below {MOST_COLUMNS:,}."
    if "sorted and unique" in str(error):
        return "indices must rise along a row, with none repeated."
    if "Invalid index" in str(error):
        return "an index is negative."
    if ":" not in line:
        return f"expected 'label index:value ...', but found {excerpt(line)}. A CSV or other table must be converted."
    return f"expected 'label index:value ...' in plain numbers, but found {excerpt(line)} ({str(error)[:80]})."
